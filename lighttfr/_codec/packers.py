"""Functions that turn one feature's value into its entries, each made once for a name, dtype and shape."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._arrays import companions, store
from .._arrays.companions import FLOAT64
from .._arrays.forms import Chooser, Form, convert
from .._arrays.values import Value, as_value
from .._records.framing import check_size
from .._wire import entries, varint
from .._wire.lists import Kind

Pieces = tuple[bytes, ...]
Pack = Callable[[Any], Pieces]


class OutOfTheOrdinaryError(Exception):
    """This value needs other companions than its type suggests."""


class Packer(NamedTuple):
    """`pack` gives two pieces for each of `keys`, and then for the feature list, if there is one."""

    form: Form | None
    constants: dict[bytes, bytes]
    keys: list[bytes]
    list_key: bytes | None
    pack: Pack


def make_packer(chooser: Chooser, name: str, list_name: str, sample: Any, limit: int) -> Packer:
    """A packer for values like `sample`. `list_name` is its name as a feature list."""
    value = as_value(sample)
    if value is None:
        return Packer(None, {}, [], None, lambda _: ())
    form = chooser.choose(name, value.dtype, value.data.shape, value.sequence)
    if form is None:
        return _kindless(name, list_name, value, chooser.is_sequence(name))
    check_size(store.fewest_bytes(form, value.data.shape), limit)
    is_plain_bytes = (form.dtype, form.encoding, form.plain) == ("bytes", "list", False)
    marked = is_plain_bytes and type(sample) is Value and store.could_pass_for_tensor(value.data, form.sequence)
    stored = store.constant_companions(name, form, value.data.shape, marked)
    constants = {entries.sort_key(key): b"".join(entries.entry(key, content)) for key, content in stored.items()}
    keys = [name + FLOAT64] * form.has_float64 + [name] * (not form.sequence)
    pack = partial(_pack, name, list_name, form, partial(chooser.warn_of_overflow, name))
    quick = _shortcut(name, form, sample, pack) if form.dtype == value.dtype or type(sample) is str else None
    list_key = entries.sort_key(list_name) if form.sequence else None
    return Packer(form, constants, list(map(entries.sort_key, keys)), list_key, quick or pack)


def _kindless(name: str, list_name: str, value: Value, sequence: bool) -> Packer:
    if sequence or value.sequence:
        pieces = entries.list_entry(list_name, [None] * len(value.data))
        return Packer(None, {}, [], entries.sort_key(list_name), lambda _: pieces)
    return Packer(None, {entries.sort_key(name): b"".join(entries.entry(name, None))}, [], None, lambda _: ())


def _pack(name: str, list_name: str, form: Form, on_overflow: store.OnOverflow, given: Any) -> Pieces:
    value = as_value(given)
    assert value is not None
    if type(given) is int and value.dtype == "uint64" and not form.rounding:
        raise OutOfTheOrdinaryError
    data = convert(value, form).data
    if type(given) is not Value and store.could_pass_for_tensor(data, False):
        raise OutOfTheOrdinaryError
    if form.sequence:
        steps, exact = store.store_steps(data, form, on_overflow)
        pieces = entries.list_entry(list_name, steps)
    else:
        stored, exact = store.store_value(np.asarray(data), form, on_overflow)
        pieces = entries.entry(name, stored)
    return pieces if exact is None else (*entries.entry(name + FLOAT64, [exact]), *pieces)


class _Heads(dict[int, bytes]):
    """An entry's head by the size of its body."""

    def __init__(self, name: str, kind: Kind) -> None:
        self._name, self._kind = name, kind

    def __missing__(self, size: int) -> bytes:
        head = entries.head(self._name, self._kind, size, size > 0 or self._kind is Kind.BYTES)
        if len(self) < 256:
            self[size] = head
        return head


def _shortcut(name: str, form: Form, sample: Any, general: Pack) -> Pack | None:
    """For the commonest values, the same pieces as `general` gives, with less work."""
    if form.sequence or form.encoding == "tensor" or type(sample) is Value or sys.byteorder != "little":
        return None
    heads, is_array = _Heads(name, form.kind), type(sample) is np.ndarray
    encode_integer, pack_integers, split_float = varint.encode, varint.pack_to_bytes, companions.split_float

    def array_as_it_is(value: Any) -> Pieces:
        body = value.tobytes()
        return heads[len(body)], body

    def int64_array(value: Any) -> Pieces:
        body = pack_integers(value.ravel())
        return heads[len(body)], body

    def integer(value: Any) -> Pieces:
        body = encode_integer(int(value))
        return heads[len(body)], body

    def python_integer(value: int) -> Pieces:
        if not -(2**63) <= value < 2**63:
            return general(value)
        body = encode_integer(value)
        return heads[len(body)], body

    def single(value: Any) -> Pieces:
        return heads[4], b"".join((value, b""))

    def double(value: float) -> Pieces:
        parts = split_float(float(value))
        return general(value) if parts is None else (exact_head, parts[1], heads[4], parts[0])

    def string(value: Any) -> Pieces:
        try:
            body = value if type(value) is bytes else value.encode()
        except UnicodeEncodeError:
            return general(value)
        return general(value) if body[:1] == b"\x08" else (heads[len(body)], body)

    if is_array and not sample.dtype.isnative:
        return None
    if is_array and (form.encoding == "raw" or form.dtype == "float32"):
        return array_as_it_is
    if is_array or form.encoding == "raw":
        return int64_array if is_array and form.dtype == "int64" else None
    if type(sample) in (bytes, str):
        return string if form.kind is Kind.BYTES else None
    if form.kind is Kind.INT64:
        return python_integer if type(sample) is int else integer
    exact_head = entries.head(name + FLOAT64, Kind.BYTES, 4, True)
    return single if form.dtype == "float32" else double if form.dtype == "float64" and form.has_float64 else None
