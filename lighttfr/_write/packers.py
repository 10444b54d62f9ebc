"""Functions that turn one feature's value into its entries, each made once for a name, dtype and shape."""

import sys
from collections.abc import Callable
from functools import partial
from itertools import starmap
from typing import Any, NamedTuple

import numpy as np

from .._records.framing import check_size
from .._schema import numbers
from .._schema.companions import FLOAT64
from .._schema.values import Value, as_value
from .._wire import entries, varint
from .._wire.lists import Kind
from . import lists as store
from .plan import Form, WritePlanner, convert

Entries = tuple[bytes, ...]
Pack = Callable[[Any], Entries]

# Put before a sort key, these order the context before the feature lists.
IN_CONTEXT, IN_LISTS = b"0", b"1"


class OutOfTheOrdinaryError(Exception):
    """This value needs other companions than its type suggests."""


class Packer(NamedTuple):
    """`constants` are the entries that are the same for every value, and `pack` gives the others."""

    form: Form | None
    constant_keys: list[bytes]
    constants: list[bytes]
    keys: list[bytes]
    pack: Pack


def make_packer(chooser: WritePlanner, name: str, list_name: str, sample: Any, limit: int) -> Packer:
    """A packer for values like `sample`. `list_name` is its name as a feature list."""
    value = as_value(sample)
    if value is None:
        return Packer(None, [], [], [], lambda _: ())
    form = chooser.choose(name, value.dtype, value.data.shape, value.sequence)
    sequence = value.sequence or chooser.is_sequence(name)
    key = IN_LISTS + entries.sort_key(list_name) if sequence else _context_key(name)
    if form is None:
        kindless = entries.list_entry(list_name, [None] * len(value.data)) if sequence else entries.entry(name, None)
        return Packer(None, [key], [kindless], [], lambda _: ())
    check_size(store.fewest_bytes(form, value.data.shape), limit)
    is_plain_bytes = (form.dtype, form.encoding, form.plain) == ("bytes", "list", False)
    marked = is_plain_bytes and type(sample) is Value and store.could_pass_for_tensor(value.data, sequence)
    constants = store.constant_companions(name, form, value.data.shape, marked)
    pack = partial(_pack, name, list_name, form, partial(chooser.warn_of_overflow, name))
    quick = _shortcut(name, form, sample, pack) if form.dtype == value.dtype or type(sample) is str else None
    keys = [key, _context_key(name + FLOAT64)] if form.has_float64 else [key]
    return Packer(
        form, list(map(_context_key, constants)), list(starmap(entries.entry, constants.items())), keys, quick or pack
    )


def _context_key(name: str) -> bytes:
    return IN_CONTEXT + entries.sort_key(name)


def _pack(name: str, list_name: str, form: Form, on_overflow: store.OnOverflow, given: Any) -> Entries:
    value = as_value(given)
    assert value is not None
    if type(given) is int and value.dtype == "uint64" and not form.rounding:
        raise OutOfTheOrdinaryError
    data = convert(value, form).data
    if type(given) is not Value and store.could_pass_for_tensor(data, False):
        raise OutOfTheOrdinaryError
    if form.sequence:
        steps, exact = store.store_steps(data, form, on_overflow)
        entry = entries.list_entry(list_name, steps)
    else:
        stored, exact = store.store_value(np.asarray(data), form, on_overflow)
        entry = entries.entry(name, stored)
    return (entry,) if exact is None else (entry, entries.entry(name + FLOAT64, [exact]))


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
    """For the commonest values, the same entries as `general` gives, with less work."""
    if form.sequence or form.encoding == "tensor" or type(sample) is Value or sys.byteorder != "little":
        return None
    heads, exact_heads = _Heads(name, form.kind), _Heads(name + FLOAT64, Kind.BYTES)
    if type(sample) is np.ndarray:
        return _array_shortcut(form, sample.nbytes, heads, exact_heads, general) if sample.dtype.isnative else None
    return _scalar_shortcut(form, type(sample), heads, exact_heads, general) if form.encoding == "list" else None


def _array_shortcut(form: Form, size: int, heads: _Heads, exact_heads: _Heads, general: Pack) -> Pack | None:
    head = heads[size]

    def as_it_is(value: Any) -> Entries:
        return (head + value.tobytes(),)

    def integers(value: Any) -> Entries:
        body = varint.pack_to_bytes(value.astype(np.int64, copy=False).ravel())
        return (heads[len(body)] + body,)

    def doubles(value: Any) -> Entries:
        parts = numbers.split_floats(value.ravel())
        return (heads[len(parts[0])] + parts[0], exact_heads[len(parts[1])] + parts[1]) if parts else general(value)

    if form.encoding == "raw" or form.dtype == "float32":
        return as_it_is
    return integers if form.kind is Kind.INT64 else doubles if form.dtype == "float64" and form.has_float64 else None


def _scalar_shortcut(form: Form, given: type, heads: _Heads, exact_heads: _Heads, general: Pack) -> Pack | None:
    encode_integer, split_float = varint.encode, numbers.split_float

    def integer(value: Any) -> Entries:
        body = encode_integer(int(value))
        return (heads[len(body)] + body,)

    def python_integer(value: int) -> Entries:
        if not -(2**63) <= value < 2**63:
            return general(value)
        body = encode_integer(value)
        return (heads[len(body)] + body,)

    def single(value: Any) -> Entries:
        # Through the buffer protocol: a scalar's own `tobytes` is five times slower.
        return (b"".join((heads[4], value)),)

    def double(value: float) -> Entries:
        parts = split_float(float(value))
        return (heads[4] + parts[0], exact_heads[4] + parts[1]) if parts else general(value)

    def string(value: Any) -> Entries:
        try:
            body = value if type(value) is bytes else value.encode()
        except UnicodeEncodeError:
            return general(value)
        return general(value) if body[:1] == b"\x08" else (heads[len(body)] + body,)

    if given in (bytes, str):
        return string if form.kind is Kind.BYTES else None
    if form.kind is Kind.INT64:
        return python_integer if given is int else integer
    return single if form.dtype == "float32" else double if form.has_float64 and form.dtype == "float64" else None
