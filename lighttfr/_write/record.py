"""One example as a payload.

A payload is its features' *entries*, sorted by name, behind a short prefix. A writer sees the same names, dtypes and
shapes over and over, so all that follows from those is worked out once and cached, at two levels:

- A *packer* turns one feature's value into its entries. It is made for a name and a *signature*, which is all that the
  plan depends on: the type of a scalar, or the dtype and shape of an array.
- A *layout* is the packers of a whole example, with the order in which their entries go on the wire.

A usual record thus costs one lookup, a call for each feature and a join. Other values, such as lists, are converted to
arrays or `Value`s first, and then use the same caches. For the commonest values a packer is a *shortcut*: it puts a
cached head before the value's bytes, and so gives the same entries as `lists` would with less work.
"""

import struct
import sys
from bisect import bisect_left
from collections.abc import Callable, Mapping
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from .._errors import TFRecordError, locate
from .._records.framing import check_size
from .._schema import numbers, ragged
from .._schema.companions import FLOAT64, STEPS
from .._schema.dtypes import NON_NUMERIC_KINDS
from .._schema.ragged import Nested
from .._schema.values import Value, as_value
from .._wire import entries, varint
from .._wire.encode import encode_steps
from .._wire.entries import FIELD_1, FIELD_2, prefix
from .._wire.lists import Kind
from .._wire.tensor import START as _TENSOR_START
from . import lists
from .doubles import MOST_IN_A_FEATURE, Doubles, joint_packer
from .inputs import as_example, is_group, total_bytes
from .plan import FeaturePlan, WritePlanner

Entries = tuple[bytes, ...]
Pack = Callable[[Any], Entries]

# Types that serve as a signature, because they say all there is to say about a value's dtype and shape.
_SCALARS = {type(None), bool, int, float, complex, bytes, str, *(np.dtype(code).type for code in "?bBhHiIlLqQefdFD")}
_ARRAY = np.ndarray
_bytes_of_double = struct.Struct("<d").pack
# A cache is emptied at this size, so that ever new shapes cannot fill the memory.
_MOST_LAYOUTS = 2048
_MOST_PACKERS = 1 << 14
_MOST_HEADS = 256
# Vectorising saves a call for each step, and costs some more copies.
_FEWEST_STEPS_TO_VECTORISE, _LONG_STEP = 24, 2048
# Put before a sort key, these order the context before the feature lists.
_IN_CONTEXT, _IN_LISTS = b"0", b"1"


class _NeedsConversionError(Exception):
    """Raised by a packer for a value that needs other companions than its signature implies.

    It is a Python int that needs uint64, or bytes that could pass for a tensor. Both need an `x:dtype` that the other
    values of their type do not have.
    """


class _Packer(NamedTuple):
    """How one feature is encoded, for values of one signature.

    `constants` are the entries that are the same for every value, and `pack` gives the others. `constant_keys` and
    `keys` are their sort keys. `plan` is None for a feature that is missing or has no kind. With `doubles`, it can
    be packed together with others.
    """

    plan: FeaturePlan | None
    constant_keys: list[bytes]
    constants: list[bytes]
    keys: list[bytes]
    pack: Pack
    doubles: Doubles | None = None


class _Layout(NamedTuple):
    """How a whole example is encoded, for one combination of names and signatures.

    Its entries are `constants` and then what each of `packs` gives for the value at its position. From that list,
    `pick_context` and `pick_lists` take those of the context and of the feature lists, in wire order. `pack_doubles`
    does the work of the first packs at once, and leaves `other_packs`.
    """

    constants: list[bytes]
    packs: list[tuple[int, Pack]]
    pack_doubles: Callable[[list[Any]], list[bytes] | None] | None
    other_packs: list[tuple[int, Pack]]
    pick_context: Callable[[list[bytes]], Entries]
    pick_lists: Callable[[list[bytes]], Entries] | None


class RecordEncoder:
    """Encodes one writer's examples, and caches their packers and layouts.

    A packer is cached only after its kind is committed, so a cached one needs none of the planner's checks again.
    """

    def __init__(self, planner: WritePlanner, limit: int) -> None:
        self._planner = planner
        self._limit = limit
        self._layouts: dict[Any, _Layout] = {}
        self._packers: dict[Any, _Packer] = {}

    def clear_caches(self) -> None:
        """Drop all packers and layouts. This must come before the planner takes back any committed kind."""
        self._layouts.clear()
        self._packers.clear()

    def encode(self, example: Mapping[str, Any]) -> bytes:
        """The payload for an example. One that is refused commits and caches nothing."""
        if type(example) is not dict or self._planner.has_named_dimensions:
            example = self._planner.add_dimensions(as_example(example))
        names, values = tuple(example), list(example.values())
        # This is `_signature` without a call for each value. A type that is no signature matches nothing in the caches.
        signatures = tuple([(value.dtype, value.shape) if type(value) is _ARRAY else type(value) for value in values])
        try:
            layout = self._layouts.get((names, signatures))
            if layout is None:
                layout = self._layout_from_cached_packers(names, signatures, values)
            if layout:
                return self._fill(layout, names, values)
            if any(map(is_group, values)):
                return self.encode(as_example(example))
            converted = [
                value if type(value) in _SCALARS or _is_numeric_array(value) else self._convert(name, value)
                for name, value in zip(names, values, strict=True)
            ]
            return self._encode_converted(names, converted)
        except _NeedsConversionError:
            return self._encode_converted(names, list(map(self._convert, names, values)))

    def _fill(self, layout: _Layout, names: tuple[str, ...], values: list[Any]) -> bytes:
        """Pack the values, and join all entries into a payload."""
        constants, packs, pack_doubles, other_packs, pick_context, pick_lists = layout
        packed = constants.copy()
        if pack_doubles and (of_doubles := pack_doubles(values)):
            packed += of_doubles
            packs = other_packs
        try:
            for position, pack in packs:
                packed += pack(values[position])
        except TFRecordError as error:
            raise locate(error, feature=names[position]) from None
        context = pick_context(packed)
        payload = b"".join((prefix(FIELD_1, sum(map(len, context))), *context))
        if pick_lists:
            feature_lists = b"".join(pick_lists(packed))
            payload += prefix(FIELD_2, len(feature_lists)) + feature_lists
        if len(payload) > self._limit:
            check_size(len(payload), self._limit)
        return payload

    def _layout_from_cached_packers(
        self, names: tuple[str, ...], signatures: tuple[Any, ...], values: list[Any]
    ) -> _Layout | None:
        """A layout for features that have each been written before, though not in this combination."""
        packers: list[Any] = list(map(self._packers.get, zip(names, signatures, strict=True)))
        if not all(packers):
            return None
        layout = self._new_layout(names, values, packers)
        self._cache_layout(names, signatures, layout)
        return layout

    def _encode_converted(self, names: tuple[str, ...], values: list[Any]) -> bytes:
        """Encode values that all have a signature, and make the packers and the layout if they are new."""
        signatures = tuple(map(self._signature, names, values))
        if layout := self._layouts.get((names, signatures)):
            return self._fill(layout, names, values)
        example = dict(zip(names, values, strict=True))
        keys = list(zip(names, signatures, strict=True))
        packers = [self._packers.get((name, signature)) or self._new_packer(name, example) for name, signature in keys]
        layout = self._new_layout(names, values, packers)
        payload = self._fill(layout, names, values)
        # Kinds are committed before anything is cached, since an interrupt may come between the two.
        self._planner.commit(zip(names, (packer.plan for packer in packers), strict=True))
        self._cache_layout(names, signatures, layout)
        self._cache_packers(keys, packers)
        return payload

    def _convert(self, name: str, given: Any) -> Any:
        """Any value as None, a numeric array or a `Value`."""
        try:
            value = as_value(given, self._planner.is_sequence(name))
            if value is None:
                return None
            value = self._planner.shape_empty_list(name, value)
        except TFRecordError as error:
            raise locate(error, feature=name) from None
        # A bare array can take a shortcut, which a `Value` cannot.
        if value.dtype and not value.sequence and _is_numeric_array(value.data):
            return value.data
        return value

    def _signature(self, name: str, value: Any) -> Any:
        """All about a converted value that its packer depends on."""
        if type(value) is Value:
            sequence = value.sequence or self._planner.is_sequence(name)
            return value.dtype, value.data.shape, sequence, lists.could_pass_for_tensor(value.data, sequence)
        if type(value) is np.ndarray:
            return value.dtype, value.shape
        return type(value)

    def _new_packer(self, name: str, example: dict[str, Any]) -> _Packer:
        list_name = self._list_name(name, example)
        try:
            return _make_packer(self._planner, name, list_name, example[name], self._limit)
        except TFRecordError as error:
            raise locate(error, feature=name) from None

    def _list_name(self, name: str, example: dict[str, Any]) -> str:
        """A feature's name if it is stored as a feature list: `x:steps` is the list `x`, if the context has an `x`."""
        base = str(name).removesuffix(STEPS)
        other = example.get(base)
        if other is None or getattr(other, "sequence", False) or self._planner.is_sequence(base):
            return name
        return base

    def _new_layout(self, names: tuple[str, ...], values: list[Any], packers: list[_Packer]) -> _Layout:
        self._planner.check_required(name for name, value in zip(names, values, strict=True) if value is not None)
        return _arrange(packers)

    def _cache_layout(self, names: tuple[str, ...], signatures: tuple[Any, ...], layout: _Layout) -> None:
        if len(self._layouts) >= _MOST_LAYOUTS:
            self._layouts.clear()
        self._layouts[names, signatures] = layout

    def _cache_packers(self, keys: list[tuple[str, Any]], packers: list[_Packer]) -> None:
        if len(self._packers) >= _MOST_PACKERS:
            self._packers.clear()
        for (name, signature), packer in zip(keys, packers, strict=True):
            # Where `x:steps` goes depends on the rest of the example.
            if not str(name).endswith(STEPS):
                self._packers[name, signature] = packer


def _is_numeric_array(value: Any) -> bool:
    return type(value) is np.ndarray and value.dtype.kind not in NON_NUMERIC_KINDS


def _arrange(packers: list[_Packer]) -> _Layout:
    """Sort the entries of these packers into a layout."""
    doubles = {position: packer.doubles for position, packer in enumerate(packers) if packer.doubles}
    if len(doubles) < 2:
        doubles = {}
    positions = [*doubles, *(position for position in range(len(packers)) if position not in doubles)]
    packs = [(position, packers[position].pack) for position in positions]

    # An `itemgetter` of one index gives no tuple. So entry 0 is empty and sorts first, and each getter picks it extra.
    constants = [b"", *[entry for packer in packers for entry in packer.constants]]
    keys = [b"", *[key for packer in packers for key in packer.constant_keys]]
    keys += [key for position in positions for key in packers[position].keys]
    order = sorted(range(len(keys)), key=keys.__getitem__)
    first_list = bisect_left(order, _IN_LISTS, key=keys.__getitem__)
    in_context, in_lists = order[:first_list], order[first_list:]
    pick_lists = itemgetter(0, *in_lists) if in_lists else None
    pack_doubles = joint_packer(doubles) if doubles else None
    return _Layout(constants, packs, pack_doubles, packs[len(doubles) :], itemgetter(0, *in_context), pick_lists)


def _make_packer(planner: WritePlanner, name: str, list_name: str, sample: Any, limit: int) -> _Packer:
    """Plan a feature, and make the packer for all values with the signature of `sample`."""
    value = as_value(sample)
    if value is None:
        return _Packer(None, [], [], [], _pack_nothing)
    plan = planner.plan(name, value.dtype, value.data.shape, value.sequence)
    sequence = value.sequence or planner.is_sequence(name)
    key = _IN_LISTS + entries.sort_key(list_name) if sequence else _context_key(name)
    if plan is None:
        kindless = entries.list_entry(list_name, [None] * len(value.data)) if sequence else entries.entry(name, None)
        return _Packer(None, [key], [kindless], [], _pack_nothing)
    check_size(lists.fewest_bytes(plan, value.data.shape), limit)

    # Only the signature of a `Value` says whether it could pass for a tensor. For bare bytes, `_pack` finds out.
    mark_bytes = (
        type(sample) is Value and lists.marks_false_tensors(plan) and lists.could_pass_for_tensor(value.data, sequence)
    )
    companions = lists.constant_companions(name, plan, value.data.shape, mark_bytes)
    constant_keys = [_context_key(companion) for companion in companions]
    constants = [entries.entry(companion, stored) for companion, stored in companions.items()]

    keys = [key, _context_key(name + FLOAT64)] if plan.has_float64 else [key]
    pack: Pack = partial(_pack, name, list_name, plan, partial(planner.warn_of_overflow, name))
    # A shortcut does not cast. A str needs none to be stored as bytes.
    if (plan.dtype == value.dtype or type(sample) is str) and (shortcut := _shortcut(name, plan, sample, pack)):
        return _Packer(plan, constant_keys, constants, keys, shortcut, _as_doubles(name, plan, sample))
    return _Packer(plan, constant_keys, constants, keys, pack)


def _as_doubles(name: str, plan: FeaturePlan, sample: Any) -> Doubles | None:
    """For a value that has a shortcut: how it is packed together with others, if it is a few doubles."""
    size = np.size(sample) if plan.has_float64 else 0
    if not 0 < size <= MOST_IN_A_FEATURE:
        return None
    to_bytes: Any = np.ndarray.tobytes if type(sample) is np.ndarray else _bytes_of_double
    return Doubles(size, to_bytes, _Heads(name, plan.kind)[4 * size], _Heads(name + FLOAT64, Kind.BYTES)[4 * size])


def _context_key(name: str) -> bytes:
    return _IN_CONTEXT + entries.sort_key(name)


def _pack_nothing(_: Any) -> Entries:
    return ()


def _pack(name: str, list_name: str, plan: FeaturePlan, on_overflow: lists.OnOverflow, given: Any) -> Entries:
    """The general way to pack a value: its entry, and that of its `x:float64` if the plan has one."""
    value = as_value(given)
    assert value is not None
    if type(given) is int and value.dtype == "uint64" and not plan.declared:
        raise _NeedsConversionError
    data = plan.cast(value).data
    if type(given) is not Value and lists.could_pass_for_tensor(data, False):
        raise _NeedsConversionError
    if plan.sequence:
        entry, float64 = _pack_feature_list(list_name, data, plan, on_overflow)
    else:
        stored, float64 = lists.store_value(np.asarray(data), plan, on_overflow)
        entry = entries.entry(name, stored)
    if float64 is None:
        return (entry,)
    return entry, entries.entry(name + FLOAT64, [float64])


def _pack_feature_list(
    name: str, data: Nested, plan: FeaturePlan, on_overflow: lists.OnOverflow
) -> tuple[bytes, bytes | None]:
    """A feature list's entry, and the content of its `x:float64`. Many short steps are encoded vectorised."""
    if len(data) >= _FEWEST_STEPS_TO_VECTORISE and total_bytes(data) < _LONG_STEP * len(data):
        one_row = ragged.unchecked(data, np.array([0, len(data)], np.int64))
        if stored := lists.store_all_steps(one_row, plan, on_overflow):
            step_lists, corrections = stored
            body = encode_steps(step_lists)[0].tobytes()
            return entries.entry_head(name, len(body)) + body, None if corrections is None else corrections.to_list()[0]
    steps, float64 = lists.store_steps(data, plan, on_overflow)
    return entries.list_entry(name, steps), float64


class _Heads(dict[int, bytes]):
    """A cache of one feature's entry heads, by the size of the body. The head is all that comes before the values."""

    def __init__(self, name: str, kind: Kind) -> None:
        self._name, self._kind = name, kind

    def __missing__(self, size: int) -> bytes:
        # An empty string is still a value, but no bytes of numbers are an empty list.
        has_values = size > 0 or self._kind is Kind.BYTES
        head = entries.head(self._name, self._kind, size, has_values)
        if len(self) < _MOST_HEADS:
            self[size] = head
        return head


def _shortcut(name: str, plan: FeaturePlan, sample: Any, general: Pack) -> Pack | None:
    """A quicker function than `general` for the commonest values, with the same results. None if there is none.

    A shortcut puts a cached head before the value's bytes, and calls `general` for any value that needs more.
    """
    if plan.sequence or plan.encoding == "tensor" or type(sample) is Value or sys.byteorder != "little":
        return None
    heads, float64_heads = _Heads(name, plan.kind), _Heads(name + FLOAT64, Kind.BYTES)
    if type(sample) is np.ndarray:
        if sample.dtype.isnative:
            return _array_shortcut(plan, sample.nbytes, heads, float64_heads, general)
    elif plan.encoding == "list":
        return _scalar_shortcut(plan, type(sample), heads, float64_heads, general)
    return None


def _array_shortcut(plan: FeaturePlan, size: int, heads: _Heads, float64_heads: _Heads, general: Pack) -> Pack | None:
    head = heads[size]

    def pack_own_bytes(value: Any) -> Entries:
        return (head + value.tobytes(),)

    def pack_integers(value: Any) -> Entries:
        body = varint.pack_to_bytes(value.astype(np.int64, copy=False).ravel())
        return (heads[len(body)] + body,)

    def pack_doubles(value: Any) -> Entries:
        singles, corrections, is_unfit = numbers.split_doubles(value.ravel())
        if is_unfit is not None:
            return general(value)
        body = singles.tobytes()
        return heads[len(body)] + body, float64_heads[len(body)] + corrections.tobytes()

    def pack_few_doubles(value: Any) -> Entries:
        parts = split_few(value.tobytes())
        if parts is None:
            return general(value)
        return singles_head + parts[0], corrections_head + parts[1]

    if plan.encoding == "raw" or plan.dtype == "float32":
        return pack_own_bytes
    if plan.kind is Kind.INT64:
        return pack_integers
    if plan.dtype != "float64" or not plan.has_float64:
        return None
    if size > 8 * MOST_IN_A_FEATURE:
        return pack_doubles
    split_few = numbers.splitter_of(size // 8)
    singles_head, corrections_head = heads[size // 2], float64_heads[size // 2]
    return pack_few_doubles


def _scalar_shortcut(
    plan: FeaturePlan, given: type, heads: _Heads, float64_heads: _Heads, general: Pack
) -> Pack | None:
    encode_integer, split_one = varint.encode, numbers.splitter_of(1)

    def pack_integer(value: Any) -> Entries:
        body = encode_integer(int(value))
        return (heads[len(body)] + body,)

    def pack_python_integer(value: int) -> Entries:
        if not -(2**63) <= value < 2**63:
            return general(value)
        body = encode_integer(value)
        return (heads[len(body)] + body,)

    def pack_single(value: Any) -> Entries:
        # Through the buffer protocol: a scalar's own `tobytes` is five times slower.
        return (b"".join((heads[4], value)),)

    def pack_double(value: float) -> Entries:
        parts = split_one(_bytes_of_double(value))
        if parts is None:
            return general(value)
        single, correction = parts
        return heads[4] + single, float64_heads[4] + correction

    def pack_string(value: Any) -> Entries:
        try:
            body = value if type(value) is bytes else value.encode()
        except UnicodeEncodeError:
            return general(value)
        if body[:1] == _TENSOR_START:
            return general(value)
        return (heads[len(body)] + body,)

    if given in (bytes, str):
        return pack_string if plan.kind is Kind.BYTES else None
    if plan.kind is Kind.INT64:
        return pack_python_integer if given is int else pack_integer
    if plan.dtype == "float32":
        return pack_single
    if plan.dtype == "float64" and plan.has_float64:
        return pack_double
    return None
