"""A block's lists as columns, vectorised, for the features that are stored alike in all its records.

This is a shortcut for `record`, and must agree with it. It never reports an error: as soon as a feature is irregular or
wrong it gives up on that feature, and the decoder hands it to `record`, which can say in which record the fault lies.
"""

from typing import Any

import numpy as np

from .._bytes import Array, common
from .._errors import TFRecordError
from .._schema.companions import SHAPE, STEPS, SUFFIXES, can_have_companions, owner_of
from .._schema.field import UNDECLARED, Field, Schema, dimension_names, literal_shape
from .._schema.ragged import Nested
from .._wire.lists import BlockLists, FeatureLists, Lists, kind_of
from .block_steps import read_feature_lists
from .plan import as_declared, empty_means_missing, keeps_raw_bytes, plan_for
from .regular import (
    IrregularError,
    flatten,
    require,
    require_only_lists_of_one,
    shape_dense,
    shape_ragged,
    shared_companions,
    stored_shapes,
    with_doubles,
)
from .table import Column, Table
from .types import SCALAR_TYPES, FeatureType


def read_block(block: BlockLists, size: int, declared: Schema) -> tuple[Table, set[str]]:
    """A table of the regular features of `size` records, and the names of all others, which are left for `record`."""
    table = Table(size, kindless=block.kindless)
    feature_lists, ambiguous = _name_feature_lists(block)
    leftover = block.lists.keys() | block.mixed | feature_lists.keys() | ambiguous
    owners = {owner_of(key) for key in leftover if key.endswith(SUFFIXES)}
    everything: dict[str, Any] = block.lists | feature_lists
    for name, lists in everything.items():
        if not can_have_companions(name) or name in ambiguous:
            # This is either read along with its owner, or left over.
            continue
        if name not in owners and name not in declared and _are_lone_numbers(lists):
            # That is the commonest feature, and needs no plan.
            table.columns[name] = Column(lists.rows, lists.values, SCALAR_TYPES[lists.values.dtype.kind])
            leftover.remove(name)
            continue

        keys = {suffix: name + suffix for suffix in SUFFIXES if name + suffix in leftover} if name in owners else {}
        if not all(key in block.lists and key not in ambiguous for key in keys.values()):
            continue
        companion_lists = {suffix: block.lists[key] for suffix, key in keys.items()}
        try:
            _read_into(table, name, lists, companion_lists, declared.get(name, UNDECLARED))
        except (IrregularError, TFRecordError):
            continue
        leftover.difference_update([name, *keys.values()])
    return table, leftover


def _are_lone_numbers(lists: Lists | FeatureLists) -> bool:
    return type(lists) is Lists and lists.are_single and isinstance(lists.values, np.ndarray)


def _name_feature_lists(block: BlockLists) -> tuple[dict[str, FeatureLists], set[str]]:
    """The feature lists by what users call them, and the names that do not stand for one thing in all records."""
    named: dict[str, FeatureLists] = {}
    ambiguous: set[str] = set()
    for key, lists in block.feature_lists.items():
        # See `name_of_feature_list`, which decides this for each record.
        name = key + STEPS if _is_in_context(block, key) else key
        if lists is not None and (name == key or _can_rename(block, key, lists)):
            named[name] = lists
        else:
            ambiguous.update([key, name])
    return named, ambiguous


def _can_rename(block: BlockLists, key: str, lists: FeatureLists) -> bool:
    """Whether each record that has this feature list has its key in the context too, and the new name is free."""
    is_free = not _is_in_context(block, key + STEPS) and key + STEPS not in block.feature_lists
    return is_free and bool(np.isin(lists.rows, _rows_in_context(block, key)).all())


def _is_in_context(block: BlockLists, key: str) -> bool:
    return key in block.lists or key in block.kindless or key in block.mixed


def _rows_in_context(block: BlockLists, key: str) -> Array:
    """The records that are known to have this key in their context."""
    none = np.empty(0, np.int64)
    return np.concatenate([block.lists[key].rows if key in block.lists else none, block.kindless.get(key, none)])


def _read_into(
    table: Table, name: str, lists: Lists | FeatureLists, companion_lists: dict[str, Lists], field: Field
) -> None:
    """Add one feature. `companion_lists` has the features that are named as its companions, by their suffix."""
    require(not dimension_names(field))
    if isinstance(lists, Lists):
        table.columns[name] = _read_column(lists, companion_lists, field)
        return
    column, kindless_rows = read_feature_lists(lists, companion_lists, field)
    if column is not None:
        table.columns[name] = column
    if len(kindless_rows):
        table.kindless[name] = kindless_rows


def _read_column(lists: Lists, companion_lists: dict[str, Lists], field: Field) -> Column:
    kind = kind_of(lists.values)
    companions = shared_companions(lists.rows, kind, companion_lists)
    if empty_means_missing(kind, companions, field, {}) and not lists.counts.all():
        require(not companion_lists)
        lists = _without_empty(lists)
    plan = plan_for(kind, companions, field)
    require(not keeps_raw_bytes(plan, companions))

    values, counts, shapes, plan = flatten(with_doubles(lists, lists.counts, companion_lists), plan)
    values, dtype = as_declared(values, plan.dtype, field)
    count = 1 if lists.are_single and counts is lists.counts else common(counts)
    if shapes is None and SHAPE in companion_lists:
        shapes = stored_shapes(companion_lists[SHAPE], lists.rows)
        if shapes is None:
            # The column is then Ragged in any case, so the companion changes nothing.
            require(count is None)
            require_only_lists_of_one(companion_lists[SHAPE], lists.rows, counts)

    declared = literal_shape(field)
    data: Nested
    if count is not None:
        data = shape_dense(values, len(counts), count, shapes, declared)
    else:
        data = shape_ragged(values, counts, shapes, declared)
    return Column(lists.rows, data, FeatureType(dtype, data.shape[1:] if declared is None else declared, plan.encoding))


def _without_empty(lists: Lists) -> Lists:
    has_values = lists.counts > 0
    require(has_values.any())
    return Lists(lists.rows[has_values], lists.counts[has_values], lists.values)
