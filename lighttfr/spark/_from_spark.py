"""Spark's Arrow batches as columns to write.

How a column is stored follows from its Spark type and the record type alone, never from its values. So all shards of a
job agree, and one TensorFlow feature spec parses them.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .. import Field, Ragged, SchemaError
from .._bytes import Array, offsets_of
from .._schema import ragged
from ..arrow import from_arrow
from ._types import ColumnType

# Sparse vectors are stored dense, so a batch of them is cut to about this many values.
_MOST_VECTOR_VALUES = 1 << 22


class BatchConverter:
    """Turns batches of one Spark schema into columns for a `Writer` that is given `fields` as its schema.

    with_feature_lists: arrays of arrays become feature lists, and not features of several dimensions.
    """

    def __init__(self, columns: list[ColumnType], with_feature_lists: bool) -> None:
        self._columns = [column for column in columns if column.dtype is not None]
        # TensorFlow's users expect lists, also of the narrow integers that would be raw bytes by default.
        self.fields = {
            column.name: Field(column.dtype, encoding="list", sequence=with_feature_lists and column.depth > 1)
            for column in self._columns
        }

    def convert(self, batch: pa.RecordBatch) -> Iterator[dict[str, Any]]:
        rows = self._rows_at_a_time(batch)
        for start in range(0, batch.num_rows, rows):
            part = batch.slice(start, rows)
            columns = {column.name: self._column(column, part[column.name]) for column in self._columns}
            # A row with no values is a record too.
            yield columns or {"nothing": [None] * part.num_rows}

    def _rows_at_a_time(self, batch: pa.RecordBatch) -> int:
        sizes = (pc.struct_field(batch[column.name], "size") for column in self._columns if column.is_vector)
        values_in_a_row = sum(pc.max(size).as_py() or 0 for size in sizes)
        return max(1, _MOST_VECTOR_VALUES // max(1, values_in_a_row))

    def _column(self, column: ColumnType, array: pa.Array) -> Any:
        if not column.depth:
            return _scalars(column, array)
        present = array.drop_null()
        lists = _dense_vectors(present) if column.is_vector else _lists(column, present, column.depth)
        values = _as_stored(column, lists, self.fields[column.name].sequence)
        if not array.null_count:
            return values
        with_gaps = np.full(len(array), None)
        with_gaps[array.is_valid().to_numpy(zero_copy_only=False)] = ragged.objects(values)
        return with_gaps


def _scalars(column: ColumnType, array: pa.Array) -> Any:
    if pa.types.is_decimal(array.type):
        # Arrow's own cast may miss the nearest double.
        array = array.cast(pa.string()).cast(pa.float64())
    return from_arrow(pa.record_batch([array], [column.name]))[column.name]


def _lists(column: ColumnType, array: pa.Array, depth: int) -> Any:
    """Arrays within `depth` levels of lists as as many levels of `Ragged`."""
    if array.null_count:
        raise SchemaError("an array holds a null, which a record cannot; fill or drop it", feature=column.name)
    if not depth:
        return _scalars(column, array)
    return Ragged(_lists(column, array.flatten(), depth - 1), offsets_of(array.value_lengths().to_numpy()))


def _dense_vectors(vectors: pa.StructArray) -> Ragged:
    """MLlib's vectors with all their values. Only a sparse one has a size and indices."""
    _, sizes, indices, values = vectors.flatten()
    counts = values.value_lengths().to_numpy()
    is_sparse = sizes.is_valid().to_numpy(zero_copy_only=False)
    splits = offsets_of(np.where(is_sparse, sizes.fill_null(0).to_numpy(), counts))
    places = np.arange(counts.sum()) - np.repeat(offsets_of(counts)[:-1], counts)
    places[np.repeat(is_sparse, counts)] = indices.flatten().to_numpy()
    dense = np.zeros(splits[-1])
    dense[np.repeat(splits[:-1], counts) + places] = values.flatten().to_numpy()
    return Ragged(dense, splits)


def _as_stored(column: ColumnType, lists: Ragged, is_sequence: bool) -> Any:
    """Lists in a form that a writer takes: as one column where the rows are alike, and otherwise a value for each."""
    # Rows may differ in length, and so may the steps of a feature list.
    uneven_levels = 2 if is_sequence else 1
    whole = _rectangular(lists, uneven_levels)
    if whole is not None and 0 not in whole.shape[2:]:
        return whole
    rows = [_rectangular(row, uneven_levels - 1) for row in lists]
    if any(row is None for row in rows):
        advice = "; recordType SequenceExample stores an array of such arrays" if not is_sequence else ""
        raise SchemaError(f"the arrays within one value differ in length{advice}", feature=column.name)
    return rows


def _rectangular(values: Array | Ragged, uneven_levels: int) -> Any:
    """Lists as an array, with no more than the outermost `uneven_levels` left `Ragged`. None if that cannot be."""
    if not isinstance(values, Ragged):
        return values
    inner = _rectangular(values.values, max(0, uneven_levels - 1))
    if inner is None:
        return None
    lengths = np.diff(values.row_splits)
    width = int(lengths.max(initial=0))
    if not isinstance(inner, Ragged) and (lengths == width).all():
        return inner.reshape(len(values), width, *inner.shape[1:])
    return Ragged(inner, values.row_splits) if uneven_levels else None
