"""The bytes around a feature's values. Both encoders take them from here.

    Example   0a <size>  entries...
    entry     0a <size>  0a <size> key  12 <size> Feature
    Feature   <kind tag> <size>  list
    list      0a <size> packed numbers,  or  0a <size> bytes  for each value

A feature list is an entry in field 2 of the record, whose value is `0a <size> Feature` for each step.
"""

from functools import lru_cache

import numpy as np

from .._bytes import bytes_of
from . import varint
from .lists import Kind, Stored, kind_of

FIELD_1 = b"\x0a"
FIELD_2 = b"\x12"


def sort_key(name: str) -> bytes:
    """Protobuf's deterministic order is by bytes, except that a key comes after those that extend it."""
    return name.encode() + b"\xff"


@lru_cache(maxsize=1 << 12)
def prefix(tag: bytes, size: int) -> bytes:
    """What comes before the content of a field."""
    return tag + varint.encode(size)


def _feature_head(kind: Kind, size: int, one_run: bool) -> bytes:
    if kind is Kind.NONE:
        return b""
    run = prefix(FIELD_1, size) if one_run else b""
    return prefix(bytes([kind.tag]), len(run) + size) + run


@lru_cache(maxsize=1 << 12)
def step_head(kind: Kind, size: int, one_run: bool) -> bytes:
    """All of a step that comes before its body. The arguments are those of `head`."""
    inner = _feature_head(kind, size, one_run)
    return prefix(FIELD_1, len(inner) + size) + inner


@lru_cache(maxsize=1 << 14)
def entry_head(name: str, value_size: int) -> bytes:
    """All of an entry that comes before its value, which is a Feature or the steps of a feature list."""
    key = name.encode()
    inner = prefix(FIELD_1, len(key)) + key + prefix(FIELD_2, value_size)
    return prefix(FIELD_1, len(inner) + value_size) + inner


@lru_cache(maxsize=1 << 14)
def head(name: str, kind: Kind, size: int, one_run: bool) -> bytes:
    """All of an entry that comes before its body of `size` bytes.

    With `one_run` the body is packed numbers or one bytes value. Without, it is empty or `join_strings` made it.
    """
    inner = _feature_head(kind, size, one_run)
    return entry_head(name, len(inner) + size) + inner


def join_strings(strings: list[bytes]) -> bytes:
    return b"".join([piece for string in strings for piece in (prefix(FIELD_1, len(string)), string)])


def _body(stored: Stored) -> tuple[bytes, bool]:
    """The body of a list, and whether it is one run."""
    if isinstance(stored, np.ndarray):
        body = bytes_of(stored).tobytes() if stored.dtype.kind == "f" else varint.pack_to_bytes(stored)
        return body, bool(body)
    if stored is not None and len(stored) == 1:
        return stored[0], True
    return join_strings(stored or []), False


def entry(name: str, stored: Stored) -> bytes:
    """One feature of an Example, or of a SequenceExample's context."""
    body, one_run = _body(stored)
    return head(name, kind_of(stored), len(body), one_run) + body


def list_entry(name: str, steps: list[Stored]) -> bytes:
    """One feature list of a SequenceExample."""
    pieces = []
    for step in steps:
        body, one_run = _body(step)
        pieces += [step_head(kind_of(step), len(body), one_run), body]
    joined = b"".join(pieces)
    return entry_head(name, len(joined)) + joined
