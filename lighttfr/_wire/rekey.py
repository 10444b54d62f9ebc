"""One record as its keyed entries, so that some can be dropped or renamed while all other bytes stay as they are.

Protobuf would reorder the keys and repack the numbers, so this module walks the outer fields itself. It expects a
payload that `reference.parse` has accepted.
"""

from collections.abc import Iterator, Mapping
from itertools import pairwise

from .._errors import DecodeError
from . import varint
from .entries import FIELD_1, FIELD_2, prefix, sort_key

# For each key that stays, the key that it gets.
NewKeys = Mapping[str, str]

_VARINT = 0
_LENGTH_DELIMITED = 2
_FIXED_SIZES = {1: 8, 5: 4}


def rekey(payload: bytes, features: NewKeys, feature_lists: NewKeys) -> bytes:
    """The record with only these features and feature lists, under their new keys."""
    pieces = []
    for tag, whole, content in _fields(payload):
        if tag == FIELD_1[0]:
            pieces.append(_field(FIELD_1, _rekey_map(content, features)))
        elif tag != FIELD_2[0]:
            pieces.append(whole)
        elif (kept := _rekey_map(content, feature_lists)) or not content:
            # A record that loses all its feature lists becomes a plain Example.
            pieces.append(_field(FIELD_2, kept))
    return b"".join(pieces)


def _rekey_map(data: bytes, new_keys: NewKeys) -> bytes:
    old_order: list[str] = []
    kept: list[tuple[str, bytes]] = []
    unknown_fields = []
    is_renamed = False
    for tag, whole, entry in _fields(data):
        if tag != FIELD_1[0]:
            unknown_fields.append(whole)
            continue
        key = _key_of(entry)
        new_key = new_keys.get(key)
        if new_key is None:
            continue
        old_order.append(key)
        if new_key == key:
            kept.append((key, whole))
        else:
            kept.append((new_key, _renamed(entry, new_key)))
            is_renamed = True
    # A record in protobuf's deterministic order stays in it, and so has the bytes that a writer would give it.
    if is_renamed and all(a <= b for a, b in pairwise(map(sort_key, old_order))):
        kept.sort(key=lambda item: sort_key(item[0]))
    return b"".join([*(whole for _, whole in kept), *unknown_fields])


def _key_of(entry: bytes) -> str:
    """As in protobuf, the last key counts, and an entry without one has the empty key."""
    key = b""
    for tag, _, content in _fields(entry):
        if tag == FIELD_1[0]:
            key = content
    return key.decode()


def _renamed(entry: bytes, key: str) -> bytes:
    value = b"".join(whole for tag, whole, _ in _fields(entry) if tag != FIELD_1[0])
    return _field(FIELD_1, _field(FIELD_1, key.encode()) + value)


def _field(tag: bytes, content: bytes) -> bytes:
    return prefix(tag, len(content)) + content


def _fields(message: bytes) -> Iterator[tuple[int, bytes, bytes]]:
    """The tag, all the bytes and the content of each field."""
    start = 0
    while start < len(message):
        tag, content_start = _varint_at(message, start)
        wire_type = tag & 7
        if wire_type == _LENGTH_DELIMITED:
            size, content_start = _varint_at(message, content_start)
            end = content_start + size
        elif wire_type == _VARINT:
            _, end = _varint_at(message, content_start)
        elif wire_type in _FIXED_SIZES:
            end = content_start + _FIXED_SIZES[wire_type]
        else:
            raise DecodeError("the record holds a protobuf group, which no Example has, so it cannot be edited")
        yield tag, message[start:end], message[content_start:end]
        start = end


def _varint_at(message: bytes, position: int) -> tuple[int, int]:
    byte = message[position]
    return (byte, position + 1) if byte < varint.MORE else varint.decode(message, position)
