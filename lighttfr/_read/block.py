"""A block's lists as columns, for features that are stored alike in all its records.

Anything else, every error included, is left to `restore`, which takes a record at a time and can say where.
"""

import math

import numpy as np

from .._bytes import Array, Spans, as_indexes, common, offsets_of
from .._errors import TFRecordError
from .._schema import companions, dtypes, numbers, ragged
from .._schema.companions import DTYPE, FLOAT64, SHAPE, SUFFIXES
from .._schema.field import UNDECLARED, Field, Schema, Shape, dimension_names, literal_shape, resolve_shape
from .._schema.ragged import Nested
from .._wire import tensor
from .._wire.decode import BlockLists
from .._wire.lists import Kind, Lists, kind_of
from .plan import Plan, as_declared, plan_for
from .record import SCALAR_TRAITS
from .table import Column
from .types import FeatureType


class _IrregularError(Exception):
    pass


def _require(holds: object) -> None:
    if not holds:
        raise _IrregularError


def restore_columns(decoded: BlockLists, schema: Schema) -> tuple[dict[str, Column], set[str]]:
    """The columns, and the keys that remain."""
    columns = {}
    remaining = decoded.lists.keys() | decoded.mixed
    noted = {key.rpartition(":")[0] for key in remaining if key.endswith(SUFFIXES)}
    for name, lists in decoded.lists.items():
        is_bare = lists.are_single and name not in noted and name not in schema and not name.endswith(SUFFIXES)
        if is_bare and isinstance(lists.values, np.ndarray):
            columns[name] = Column(lists.rows, lists.values, SCALAR_TRAITS[lists.values.dtype.kind])
            remaining.remove(name)
            continue
        keys = {suffix: name + suffix for suffix in SUFFIXES if name + suffix in remaining} if name in noted else {}
        if name.endswith(SUFFIXES) or not decoded.mixed.isdisjoint(keys.values()):
            continue
        notes = {suffix: decoded.lists[key] for suffix, key in keys.items()}
        try:
            columns[name] = _column(lists, notes, schema.get(name, UNDECLARED))
        except (_IrregularError, TFRecordError):
            continue
        remaining.difference_update([name, *keys.values()])
    return columns, remaining


def _column(lists: Lists, notes: dict[str, Lists], field: Field) -> Column:
    _require(not dimension_names(field))
    kind, noted = kind_of(lists.values), None
    if DTYPE in notes:
        names = _uniform_rows(_one_string_each(notes[DTYPE], lists))
        noted = companions.honoured_dtype(_the_row(names).tobytes(), kind)
        _require(noted)
    _require(FLOAT64 not in notes or kind is Kind.FLOAT)
    plan = plan_for(kind, noted, FLOAT64 in notes, SHAPE in notes, field)
    _require(plan.dtype != "bytes" or noted in (None, *dtypes.TEXT))
    shapes = _shapes(notes[SHAPE], lists) if SHAPE in notes else None

    counts = lists.counts
    if isinstance(lists.values, np.ndarray):
        values = _doubles(lists, notes[FLOAT64]) if FLOAT64 in notes else lists.values
        values = numbers.from_list(values, plan.dtype)
        if dtypes.is_complex(plan.dtype):
            counts = _divide(counts, 2)
    elif plan.encoding == "tensor" or (plan.maybe_tensor and _has_tensors(lists.values, counts)):
        tensors = _tensors(_one_string_each(lists, lists))
        plan, shapes = Plan(tensor.name_of(tensors), "tensor"), np.array([tensors.shape[1:]], np.int64)
        values, counts = tensors.reshape(-1), counts * tensors[0].size
    elif plan.encoding == "raw":
        values = tensor.from_raw(_one_string_each(lists, lists).join(), tensor.numpy_dtype(plan.dtype))
        counts = _divide(lists.values.sizes, values.itemsize)
    else:
        values = ragged.objects(lists.values.to_list())

    values, dtype = as_declared(values, plan.dtype, field)
    if SHAPE in notes and shapes is None:
        _check_lists_of_one(notes[SHAPE], lists.rows, counts)
    declared = literal_shape(field)
    data = _shape(values, counts, shapes, declared)
    return Column(lists.rows, data, FeatureType(dtype, data.shape[1:] if declared is None else declared, plan.encoding))


def _one_string_each(note: Lists, lists: Lists) -> Spans:
    _require(isinstance(note.values, Spans) and np.array_equal(note.rows, lists.rows) and common(note.counts) == 1)
    assert isinstance(note.values, Spans)
    return note.values


def _uniform_rows(strings: Spans) -> Array:
    size = common(strings.sizes)
    _require(size)
    return strings.join().reshape(len(strings.sizes), -1)


def _the_row(matrix: Array) -> Array:
    flat, width = matrix.reshape(-1), matrix.shape[1]
    _require(np.array_equal(flat[width:], flat[: len(flat) - width]))
    row: Array = matrix[0]
    return row


def _divide(counts: Array, size: int) -> Array:
    _require(0 < size < 2**62)
    quotients = counts // size
    _require(np.array_equal(quotients * size, counts))
    return quotients


def _doubles(lists: Lists, note: Lists) -> Array:
    exact, singles = _one_string_each(note, lists), np.asarray(lists.values)
    corrected = exact.sizes == 4 * lists.counts
    if corrected.all():
        return numbers.restore_doubles(singles, exact.join())
    _require((corrected | (exact.sizes == 8 * lists.counts)).all())
    doubles = np.empty(len(singles))
    for rows in (corrected, ~corrected):
        own = np.repeat(rows, as_indexes(lists.counts))
        doubles[own] = numbers.restore_doubles(singles[own], exact.select(rows).join())
    return doubles


def _has_tensors(strings: Spans, counts: Array) -> bool:
    alone = (
        strings
        if len(counts) == len(strings.sizes) and counts.all()
        else strings.select(offsets_of(counts)[:-1][counts == 1])
    )
    suspects = alone.select(np.flatnonzero(tensor.start_like_tensors(alone)))
    return any(tensor.parse_exact(bytes(view)) is not None for view in suspects.views())


def _tensors(strings: Spans) -> Array:
    matrix = _uniform_rows(strings)
    first = tensor.parse_exact(matrix[0].tobytes())
    _require(first is not None and first.dtype != object)
    assert first is not None
    head_size = matrix.shape[1] - first.nbytes
    _the_row(matrix[:, :head_size])
    return tensor.reshape(tensor.from_raw(matrix[:, head_size:].flatten(), first.dtype), (len(matrix), *first.shape))


def _shapes(note: Lists, lists: Lists) -> Array | None:
    """A row for each record, or None if only some records have a shape."""
    rank = common(note.counts)
    _require(kind_of(note.values) is Kind.INT64 and rank)
    return np.asarray(note.values).reshape(len(note.rows), -1) if np.array_equal(note.rows, lists.rows) else None


def _check_lists_of_one(note: Lists, rows: Array, counts: Array) -> None:
    """Among lists of other lengths, those of one value have a shape companion, which then changes nothing."""
    _require(common(note.counts) == 1 and common(np.asarray(note.values)) == 1 and common(counts) is None)
    _require(np.isin(note.rows, rows[counts == 1]).all())


def _shape(values: Array, counts: Array, shapes: Array | None, declared: Shape | None) -> Nested:
    count = common(counts)
    if count is not None:
        stored = None if shapes is None else tuple(_the_row(shapes).tolist())
        _require(stored is None or (math.prod(stored) == count and min(stored, default=0) >= 0))
        return tensor.reshape(values, (len(counts), *resolve_shape(count, stored, declared)))
    inner = tuple(_the_row(shapes[:, 1:]).tolist()) if shapes is not None else declared[1:] if declared else ()
    _require(declared in (None, (None, *inner)) and None not in inner)
    lengths = _divide(counts, math.prod(inner)) if inner else counts  # type: ignore[arg-type]
    _require(shapes is None or np.array_equal(shapes[:, 0], lengths))
    splits = offsets_of(lengths)
    return ragged.unchecked(tensor.reshape(values, (int(splits[-1]), *inner)), splits)  # type: ignore[arg-type]
