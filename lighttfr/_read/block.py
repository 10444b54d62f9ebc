"""A block's lists as columns, vectorised, for the features that are stored alike in all its records.

This is a shortcut for `record`, and must agree with it. It never reports an error: as soon as a feature is irregular or
wrong it gives up on that feature, and the decoder hands it to `record`, which can say in which record the fault lies.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from .._bytes import Array, Spans, as_indexes, common, offsets_of
from .._errors import TFRecordError
from .._schema import dtypes, numbers, ragged
from .._schema.companions import (
    DTYPE,
    FLOAT64,
    NO_COMPANIONS,
    SHAPE,
    SUFFIXES,
    Companions,
    can_have_companions,
    owner_of,
    with_companion,
)
from .._schema.field import UNDECLARED, Field, Schema, Shape, dimension_names, literal_shape, resolve_shape
from .._schema.ragged import Nested
from .._wire import tensor
from .._wire.decode import BlockLists
from .._wire.lists import Lists, Stored, kind_of
from .plan import Plan, as_declared, empty_means_missing, keeps_raw_bytes, plan_for
from .table import Column
from .types import SCALAR_TYPES, FeatureType


class _IrregularError(Exception):
    """A feature cannot be read vectorised in this block."""


class _FlatColumn(NamedTuple):
    """A feature before it is shaped: the values of all records end to end, and how many of them each record has.

    `shapes` has the stored shape of each record as a row, or one row for all of them. It is None if none is stored.
    """

    values: Array
    counts: Array
    shapes: Array | None
    plan: Plan


def read_block(block: BlockLists, declared: Schema) -> tuple[dict[str, Column], set[str]]:
    """The columns of the regular features, and the keys of all others, which are left for `record`."""
    columns = {}
    leftover = block.lists.keys() | block.mixed
    owners = {owner_of(key) for key in leftover if key.endswith(SUFFIXES)}
    for name, lists in block.lists.items():
        if not can_have_companions(name):
            # This is either read along with its owner, or left over.
            continue
        if lists.are_single and isinstance(lists.values, np.ndarray) and name not in owners and name not in declared:
            # A lone number is the commonest feature, and needs no plan.
            columns[name] = Column(lists.rows, lists.values, SCALAR_TYPES[lists.values.dtype.kind])
            leftover.remove(name)
            continue

        keys = {suffix: name + suffix for suffix in SUFFIXES if name + suffix in leftover} if name in owners else {}
        if not block.mixed.isdisjoint(keys.values()):
            continue
        companion_lists = {suffix: block.lists[key] for suffix, key in keys.items()}
        try:
            columns[name] = _read_column(lists, companion_lists, declared.get(name, UNDECLARED))
        except (_IrregularError, TFRecordError):
            continue
        leftover.difference_update([name, *keys.values()])
    return columns, leftover


def _require(condition: object) -> None:
    if not condition:
        raise _IrregularError


def _read_column(lists: Lists, companion_lists: dict[str, Lists], field: Field) -> Column:
    """One feature. `companion_lists` has the features that are named as its companions, by their suffix."""
    _require(not dimension_names(field))
    kind = kind_of(lists.values)
    companions = _shared_companions(lists, companion_lists)
    if empty_means_missing(kind, companions, field, {}) and not lists.counts.all():
        _require(not companion_lists)
        lists = _without_empty(lists)
    plan = plan_for(kind, companions, field)
    _require(not keeps_raw_bytes(plan, companions))

    values, counts, shapes, plan = _flatten(lists, companion_lists, plan)
    values, dtype = as_declared(values, plan.dtype, field)
    if SHAPE in companion_lists and shapes is None:
        _require_only_lists_of_one(companion_lists[SHAPE], lists.rows, counts)

    declared = literal_shape(field)
    data: Nested
    if (count := common(counts)) is not None:
        data = _shape_dense(values, len(counts), count, shapes, declared)
    else:
        data = _shape_ragged(values, counts, shapes, declared)
    return Column(lists.rows, data, FeatureType(dtype, data.shape[1:] if declared is None else declared, plan.encoding))


def _without_empty(lists: Lists) -> Lists:
    has_values = lists.counts > 0
    _require(has_values.any())
    return Lists(lists.rows[has_values], lists.counts[has_values], lists.values)


# Companions


def _shared_companions(lists: Lists, companion_lists: dict[str, Lists]) -> Companions:
    """The companions as the first record that has each gives them, provided that they are valid in all records.

    They are if they are valid in the first, and the others have as many values and name the same dtype.
    """
    companions = NO_COMPANIONS
    for suffix, companion in companion_lists.items():
        _require(companion.are_single or common(companion.counts))
        # Only the shape may be left out in some records: see `_require_only_lists_of_one`.
        _require(suffix == SHAPE or np.array_equal(companion.rows, lists.rows))
        extended = with_companion(companions, suffix, _first_list(companion), kind_of(lists.values))
        if extended is None:
            raise _IrregularError
        companions = extended
        if suffix == DTYPE:
            # Gives up unless all records name the same dtype.
            _common_row(_as_matrix(_one_string_each(companion)))
    return companions


def _first_list(lists: Lists) -> Stored:
    values, count = lists.values, lists.counts.item(0)
    if isinstance(values, np.ndarray):
        return values[:count]
    _require(count == 1)
    start = values.starts.item(0)
    return [values.data[start : start + values.sizes.item(0)].tobytes()]


def _stored_shapes(shape_lists: Lists | None, rows: Array) -> Array | None:
    """The `x:shape` of each record as a row, or None unless all records have one."""
    if shape_lists is None or not np.array_equal(shape_lists.rows, rows):
        return None
    return np.asarray(shape_lists.values).reshape(len(rows), -1)


def _require_only_lists_of_one(shape_lists: Lists, rows: Array, counts: Array) -> None:
    """Accept an `x:shape` in only some records if it is the (1,) that marks a list of one among other lengths.

    The column is then Ragged in any case, so the companion changes nothing.
    """
    all_say_one = common(shape_lists.counts) == 1 and common(np.asarray(shape_lists.values)) == 1
    _require(all_say_one and common(counts) is None)
    _require(np.isin(shape_lists.rows, rows[counts == 1]).all())


# Values


def _flatten(lists: Lists, companion_lists: dict[str, Lists], plan: Plan) -> _FlatColumn:
    stored, counts = lists.values, lists.counts
    if isinstance(stored, np.ndarray):
        if FLOAT64 in companion_lists:
            stored = _doubles(stored, counts, _one_string_each(companion_lists[FLOAT64]))
        values = numbers.from_list(stored, plan.dtype)
        if dtypes.is_complex(plan.dtype):
            counts = _divide_exactly(counts, 2)
    elif plan.encoding == "tensor" or (plan.maybe_tensor and _has_tensors(stored, counts)):
        tensors = _stack_tensors(_one_string_each(lists))
        shape = np.array([tensors.shape[1:]], np.int64)
        return _FlatColumn(
            tensors.reshape(-1), counts * tensors[0].size, shape, Plan(tensor.name_of(tensors), "tensor")
        )
    elif plan.encoding == "raw":
        values = tensor.from_raw(_one_string_each(lists).join(), tensor.numpy_dtype(plan.dtype))
        counts = _divide_exactly(stored.sizes, values.itemsize)
    else:
        values = ragged.objects(stored.to_list())
    return _FlatColumn(values, counts, _stored_shapes(companion_lists.get(SHAPE), lists.rows), plan)


def _doubles(singles: Array, counts: Array, float64: Spans) -> Array:
    """Float64 values. Each record's `x:float64` has either 4-byte corrections or the 8-byte doubles themselves."""
    has_corrections = float64.sizes == 4 * counts
    if has_corrections.all():
        return numbers.join_doubles(singles, float64.join())
    _require((has_corrections | (float64.sizes == 8 * counts)).all())
    doubles = np.empty(len(singles))
    for records in (has_corrections, ~has_corrections):
        their_values = np.repeat(records, as_indexes(counts))
        doubles[their_values] = numbers.join_doubles(singles[their_values], float64.select(records).join())
    return doubles


def _has_tensors(strings: Spans, counts: Array) -> bool:
    """Whether any record's list is exactly one serialized tensor."""
    lone_strings = strings
    if len(counts) != len(strings.sizes) or not counts.all():
        first_of_each_record = offsets_of(counts)[:-1]
        lone_strings = strings.select(first_of_each_record[counts == 1])
    candidates = lone_strings.select(np.flatnonzero(tensor.start_like_tensors(lone_strings)))
    return any(tensor.parse_exact(bytes(view)) is not None for view in candidates.views())


def _stack_tensors(strings: Spans) -> Array:
    """Numeric tensors of one dtype and shape as one array. Only the first is parsed: the others must share its head."""
    matrix = _as_matrix(strings)
    first = tensor.parse_exact(matrix[0].tobytes())
    if first is None or first.dtype == object:
        raise _IrregularError
    head_size = matrix.shape[1] - first.nbytes
    # Gives up unless all heads are equal.
    _common_row(matrix[:, :head_size])
    values = tensor.from_raw(matrix[:, head_size:].flatten(), first.dtype)
    return tensor.reshape(values, (len(matrix), *first.shape))


# Shapes


def _shape_dense(values: Array, records: int, count: int, shapes: Array | None, declared: Shape | None) -> Array:
    """Records that all have `count` values, as an array."""
    stored = None
    if shapes is not None:
        stored = tuple(_common_row(shapes).tolist())
        _require(math.prod(stored) == count and min(stored, default=0) >= 0)
    return tensor.reshape(values, (records, *resolve_shape(count, stored, declared)))


def _shape_ragged(values: Array, counts: Array, shapes: Array | None, declared: Shape | None) -> ragged.Ragged:
    """Records that differ in their first dimension alone, as a Ragged."""
    inner: tuple[Any, ...] = ()
    if shapes is not None:
        inner = tuple(_common_row(shapes[:, 1:]).tolist())
    elif declared:
        inner = declared[1:]
    _require(declared in (None, (None, *inner)) and None not in inner)
    lengths = _divide_exactly(counts, math.prod(inner)) if inner else counts
    _require(shapes is None or np.array_equal(shapes[:, 0], lengths))
    splits = offsets_of(lengths)
    return ragged.unchecked(tensor.reshape(values, (int(splits[-1]), *inner)), splits)


# Each of these gives up on the feature if its records are not as the name says.


def _one_string_each(lists: Lists) -> Spans:
    if not isinstance(lists.values, Spans) or not (lists.are_single or common(lists.counts) == 1):
        raise _IrregularError
    return lists.values


def _as_matrix(strings: Spans) -> Array:
    """Strings of one size, which is not 0, as rows of bytes."""
    _require(common(strings.sizes))
    return strings.join().reshape(len(strings.sizes), -1)


def _common_row(matrix: Array) -> Array:
    """The row that all rows are equal to."""
    flat, width = matrix.reshape(-1), matrix.shape[1]
    # Comparing each row with the one before it is a single flat pass, which is faster than broadcasting short rows.
    _require(np.array_equal(flat[width:], flat[: len(flat) - width]))
    row: Array = matrix[0]
    return row


def _divide_exactly(counts: Array, divisor: int) -> Array:
    # The divisor may come from a stored shape, and must fit int64.
    _require(0 < divisor < 2**62)
    quotients = counts // divisor
    _require(np.array_equal(quotients * divisor, counts))
    return quotients
