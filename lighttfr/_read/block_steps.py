"""A block's feature lists as columns, vectorised. Like `block`, it is a shortcut that must agree with `record`.

The steps of all records are read as if they were the records of one feature, and are then grouped into rows. Only the
companions differ: each describes a whole list.
"""

import math

import numpy as np

from .._bytes import Array, Spans, as_indexes, common, offsets_of
from .._schema import ragged
from .._schema.companions import DTYPE, SHAPE, UNEVEN, Companions
from .._schema.field import Field, Shape, literal_shape
from .._schema.ragged import Nested
from .._wire.lists import FeatureLists, Kind, Lists, kind_of
from .plan import as_declared, keeps_raw_bytes, plan_for
from .record import read_feature_list
from .regular import (
    common_row,
    flatten,
    require,
    require_only_lists_of_one,
    shape_dense,
    shape_ragged,
    shared_companions,
    stored_shapes,
    with_doubles,
)
from .table import Column
from .types import FeatureType


def read_feature_lists(
    lists: FeatureLists, companion_lists: dict[str, Lists], field: Field
) -> tuple[Column | None, Array]:
    """The column of one feature list, if any record has steps, and the records in which it is kindless."""
    if lists.steps is None:
        require(not companion_lists)
        return None, lists.rows
    has_steps = lists.counts > 0
    if has_steps.all():
        return _read_with_steps(lists, lists.steps, companion_lists, field), lists.rows[:0]

    rows, empty_rows = lists.rows[has_steps], lists.rows[~has_steps]
    for companion in companion_lists.values():
        require(np.isin(companion.rows, lists.rows).all())
    filled = FeatureLists(rows, lists.counts[has_steps], lists.steps)
    column = _read_with_steps(filled, lists.steps, _in_rows(companion_lists, rows), field)
    of_empty_lists = _in_rows(companion_lists, empty_rows)
    if not of_empty_lists:
        return column, empty_rows
    _require_same_type(column.type, empty_rows, of_empty_lists, field)
    data = ragged.unchecked(column.data.values, offsets_of(lists.counts))  # type: ignore[union-attr]
    return Column(lists.rows, data, column.type), lists.rows[:0]


def _in_rows(companion_lists: dict[str, Lists], rows: Array) -> dict[str, Lists]:
    """The companions that these records have."""
    selected = {}
    for suffix, lists in companion_lists.items():
        is_kept = np.isin(lists.rows, rows)
        if is_kept.any():
            kept_values = np.repeat(is_kept, as_indexes(lists.counts))
            values = lists.values.select(kept_values) if isinstance(lists.values, Spans) else lists.values[kept_values]
            selected[suffix] = Lists(lists.rows[is_kept], lists.counts[is_kept], values, lists.are_single)
    return selected


def _require_same_type(others: FeatureType, rows: Array, companion_lists: dict[str, Lists], field: Field) -> None:
    """Accept lists with no steps if their companions are all alike, and give them the type that the others have."""
    require(DTYPE in companion_lists)
    companions = shared_companions(rows, Kind.NONE, companion_lists)
    if SHAPE in companion_lists:
        shapes = stored_shapes(companion_lists[SHAPE], rows)
        require(shapes is not None)
        # Gives up unless all are equal.
        common_row(np.asarray(shapes))
    _, own = read_feature_list([], companions, field, {})
    require(own._replace(encoding=others.encoding) == others)


def _read_with_steps(lists: FeatureLists, steps: Lists, companion_lists: dict[str, Lists], field: Field) -> Column:
    """The column of records that each have one step or more."""
    kind = kind_of(steps.values)
    companions = shared_companions(lists.rows, kind, companion_lists)
    # `x:shape` describes the whole value, so it does not rule out that each step is a tensor.
    plan = plan_for(kind, Companions(companions.dtype, companions.float64), field)
    require(not keeps_raw_bytes(plan, companions))

    row_splits = offsets_of(lists.counts)
    if companions.float64 is not None:
        steps = with_doubles(steps, np.diff(offsets_of(steps.counts)[row_splits]), companion_lists)
    values, counts, tensor_shapes, plan = flatten(steps, plan)
    values, dtype = as_declared(values, plan.dtype, field)

    declared = literal_shape(field)
    require(declared is None or (declared and declared[0] in (None, common(lists.counts))))
    declared_step = None if declared is None else declared[1:]
    count = 1 if steps.are_single and counts is steps.counts else common(counts)
    shapes = tensor_shapes
    if shapes is None and SHAPE in companion_lists:
        shapes = _shapes_of_steps(companion_lists[SHAPE], lists, count)

    data: Nested
    is_stored_as_uneven = shapes is not None and bool((shapes[:, :1] == UNEVEN).any())
    if count is not None and not is_stored_as_uneven:
        data = shape_dense(values, len(counts), count, shapes, declared_step)
    else:
        data = _shape_uneven(values, counts, lists.counts, shapes, declared_step)
    step_shape = data.shape[1:] if declared_step is None else declared_step
    feature_type = FeatureType(dtype, (None, *step_shape), plan.encoding, sequence=True)
    return Column(lists.rows, ragged.unchecked(data, row_splits), feature_type)


def _shapes_of_steps(shape_lists: Lists, lists: FeatureLists, count: int | None) -> Array | None:
    """The stored shape of each record's steps as a row, or None if the shapes say nothing about them."""
    shapes = stored_shapes(shape_lists, lists.rows)
    if shapes is None:
        require(count == 1)
        require_only_lists_of_one(shape_lists, lists.rows, lists.counts)
        return None
    require(np.array_equal(shapes[:, 0], lists.counts))
    return shapes[:, 1:]


def _shape_uneven(
    values: Array, counts: Array, steps_by_record: Array, shapes: Array | None, declared: Shape | None
) -> ragged.Ragged:
    """Steps that differ in length. A record whose own steps do not may have their length in its stored shape."""
    if shapes is None:
        return shape_ragged(values, counts, None, declared)
    require(shapes.shape[1])
    row_shape = tuple(common_row(shapes[:, 1:]).tolist())
    require(declared in (None, (None, *row_shape)) and math.prod(row_shape) > 0)
    data = shape_ragged(values, counts, None, (None, *row_shape))
    claimed = np.repeat(shapes[:, 0], as_indexes(steps_by_record))
    require(((claimed == UNEVEN) | (claimed == np.diff(data.row_splits))).all())
    return data
