"""The steps from one feature's lists in a block to its values and shapes, for features and feature lists alike.

Each step holds only if the feature is stored alike in all the records, and raises `IrregularError` otherwise.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from .._bytes import Array, Spans, as_indexes, common, offsets_of
from .._schema import dtypes, numbers, ragged
from .._schema.companions import DTYPE, FLOAT64, NO_COMPANIONS, SHAPE, Companions, with_companion
from .._schema.field import Shape, resolve_shape
from .._wire import tensor
from .._wire.lists import Kind, Lists, Stored
from .plan import Plan


class IrregularError(Exception):
    """A feature cannot be read vectorised in this block."""


class FlatColumn(NamedTuple):
    """A feature before it is shaped: the values of all records end to end, and how many of them each record has.

    `shapes` has the stored shape of each record as a row, or one row for all of them. It is None if none is stored.
    For a feature list, read "step" for "record".
    """

    values: Array
    counts: Array
    shapes: Array | None
    plan: Plan


def require(condition: object) -> None:
    if not condition:
        raise IrregularError


# Companions


def shared_companions(rows: Array, kind: Kind, companion_lists: dict[str, Lists]) -> Companions:
    """The companions as the first record that has each gives them, provided that they are valid in all records.

    They are if they are valid in the first, and the others have as many values and name the same dtype.
    """
    companions = NO_COMPANIONS
    for suffix, companion in companion_lists.items():
        require(companion.are_single or common(companion.counts))
        # Only the shape may be left out in some records: see `require_only_lists_of_one`.
        require(suffix == SHAPE or np.array_equal(companion.rows, rows))
        extended = with_companion(companions, suffix, _first_list(companion), kind)
        if extended is None:
            raise IrregularError
        companions = extended
        if suffix == DTYPE:
            # Gives up unless all records name the same dtype.
            common_row(_as_matrix(_one_string_each(companion)))
    return companions


def _first_list(lists: Lists) -> Stored:
    values, count = lists.values, lists.counts.item(0)
    if isinstance(values, np.ndarray):
        return values[:count]
    require(count == 1)
    start = values.starts.item(0)
    return [values.data[start : start + values.sizes.item(0)].tobytes()]


def stored_shapes(shape_lists: Lists, rows: Array) -> Array | None:
    """The `x:shape` of each record as a row, or None unless all records have one."""
    if not np.array_equal(shape_lists.rows, rows):
        return None
    return np.asarray(shape_lists.values).reshape(len(rows), -1)


def require_only_lists_of_one(shape_lists: Lists, rows: Array, lengths: Array) -> None:
    """Accept an `x:shape` in only some records if it is the (1,) that marks a list of one among other lengths."""
    require(common(shape_lists.counts) == 1 and common(np.asarray(shape_lists.values)) == 1)
    require(np.isin(shape_lists.rows, rows[lengths == 1]).all())


# Values


def flatten(lists: Lists, plan: Plan) -> FlatColumn:
    """The values that these lists stand for. It has `shapes` only if they are tensors, which bring their own."""
    stored, counts = lists.values, lists.counts
    if isinstance(stored, np.ndarray):
        values = numbers.from_list(stored, plan.dtype)
        if dtypes.is_complex(plan.dtype):
            counts = divide_exactly(counts, 2)
    elif plan.encoding == "tensor" or (plan.maybe_tensor and _has_tensors(stored, counts)):
        tensors = _stack_tensors(_one_string_each(lists))
        shape = np.array([tensors.shape[1:]], np.int64)
        return FlatColumn(tensors.reshape(-1), counts * tensors[0].size, shape, Plan(tensor.name_of(tensors), "tensor"))
    elif plan.encoding == "raw":
        values = tensor.from_raw(_one_string_each(lists).join(), tensor.numpy_dtype(plan.dtype))
        counts = divide_exactly(stored.sizes, values.itemsize)
    else:
        values = ragged.objects(stored.to_list())
    return FlatColumn(values, counts, None, plan)


def with_doubles(lists: Lists, counts_by_record: Array, companion_lists: dict[str, Lists]) -> Lists:
    """These lists with float64 values, if they have an `x:float64`."""
    if FLOAT64 not in companion_lists:
        return lists
    doubles = _doubles(np.asarray(lists.values), counts_by_record, _one_string_each(companion_lists[FLOAT64]))
    return Lists(lists.rows, lists.counts, doubles)


def _doubles(singles: Array, counts: Array, float64: Spans) -> Array:
    """Float64 values. Each record's `x:float64` has either 4-byte corrections or the 8-byte doubles themselves."""
    has_corrections = float64.sizes == 4 * counts
    if has_corrections.all():
        return numbers.join_doubles(singles, float64.join())
    require((has_corrections | (float64.sizes == 8 * counts)).all())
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
        raise IrregularError
    head_size = matrix.shape[1] - first.nbytes
    # Gives up unless all heads are equal.
    common_row(matrix[:, :head_size])
    values = tensor.from_raw(matrix[:, head_size:].flatten(), first.dtype)
    return tensor.reshape(values, (len(matrix), *first.shape))


# Shapes


def shape_dense(values: Array, records: int, count: int, shapes: Array | None, declared: Shape | None) -> Array:
    """Records that all have `count` values, as an array."""
    stored = None
    if shapes is not None:
        stored = tuple(common_row(shapes).tolist())
        require(math.prod(stored) == count and min(stored, default=0) >= 0)
    return tensor.reshape(values, (records, *resolve_shape(count, stored, declared)))


def shape_ragged(values: Array, counts: Array, shapes: Array | None, declared: Shape | None) -> ragged.Ragged:
    """Records that differ in their first dimension alone, as a Ragged."""
    inner: tuple[Any, ...] = ()
    if shapes is not None:
        inner = tuple(common_row(shapes[:, 1:]).tolist())
    elif declared:
        inner = declared[1:]
    require(declared in (None, (None, *inner)) and None not in inner)
    lengths = divide_exactly(counts, math.prod(inner)) if inner else counts
    require(shapes is None or np.array_equal(shapes[:, 0], lengths))
    splits = offsets_of(lengths)
    return ragged.unchecked(tensor.reshape(values, (int(splits[-1]), *inner)), splits)


# Each of these gives up on the feature if its records are not as the name says.


def _one_string_each(lists: Lists) -> Spans:
    if not isinstance(lists.values, Spans) or not (lists.are_single or common(lists.counts) == 1):
        raise IrregularError
    return lists.values


def _as_matrix(strings: Spans) -> Array:
    """Strings of one size, which is not 0, as rows of bytes."""
    require(common(strings.sizes))
    return strings.join().reshape(len(strings.sizes), -1)


def common_row(matrix: Array) -> Array:
    """The row that all rows are equal to."""
    flat, width = matrix.reshape(-1), matrix.shape[1]
    # Comparing each row with the one before it is a single flat pass, which is faster than broadcasting short rows.
    require(np.array_equal(flat[width:], flat[: len(flat) - width]))
    row: Array = matrix[0]
    return row


def divide_exactly(counts: Array, divisor: int) -> Array:
    # The divisor may come from a stored shape, and must fit int64.
    require(0 < divisor < 2**62)
    quotients = counts // divisor
    require(np.array_equal(quotients * divisor, counts))
    return quotients
