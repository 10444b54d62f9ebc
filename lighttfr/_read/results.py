"""What users get: decoded records as examples, as columns, or as batches of columns.

The schema has the last word on the form of a value, so that a feature looks the same in all results however its records
were decoded. This is also where missing values get their defaults, masks or empty rows.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import repeat
from typing import Any, TypeAlias

import numpy as np

from .._advice import worded
from .._bytes import Array, offsets_of
from .._errors import SchemaError, TFRecordError
from .._schema import ragged
from .._schema.ragged import Ragged
from .._wire.tensor import numpy_dtype
from .decoder import DecodedBlock
from .schema import InferredSchema, SchemaTracker
from .table import Column, DecodedRecord, Table
from .types import FeatureType, conform, empty_value, merge, needs_conforming, ragged_depth

# Columns take room for missing values too. That filler may take this many bytes,
_MOST_FILLER = 1 << 32
# or this many if there are very many features,
_MOST_FILLER_OF_MANY_FEATURES = 1 << 28
_MANY_FEATURES = 1000
# or in any case this many times what the values take.
_MOST_FILLER_RATIO = 100

# Small batches are cut from one run of columns, of about this many features times records.
_CELLS_IN_A_RUN = 1 << 20
# A table of more batches than this is not copied just to join it to the end of the table before.
_MOST_BATCHES_TO_COPY = 8

# One feature in consecutive tables: each table's column, with the row of the result at which that table starts.
_Pieces: TypeAlias = list[tuple[int, Column]]


# Examples


def to_example(record: DecodedRecord, schema: InferredSchema) -> dict[str, Any]:
    """One record as a dict. The schema covers it already."""
    values = record.values
    for name, own in record.types.items():
        target = schema.types.get(name, own)
        if target is not own and needs_conforming(own, target):
            values[name] = conform(values[name], target)
    for name in (*record.kindless, *schema.with_default):
        if name not in values and (value := _stand_in(name, schema)) is not None:
            values[name] = value
    return {name: values[name] for name in sorted(values)}


def to_examples(table: Table, schema: InferredSchema) -> Iterator[dict[str, Any]]:
    """Each record of a table as a dict. The schema covers them already."""
    names = sorted({*table.columns, *table.kindless, *schema.with_default})
    columns = table.columns
    values_by_name = {name: _example_values(name, columns[name], schema) for name in names if name in columns}
    cells = sum(len(column.rows) for column in columns.values())
    if names and cells == len(names) * table.size:
        return _zip_examples(names, values_by_name.values())
    if 2 * cells > len(names) * table.size and not table.kindless and not schema.with_default:
        return _examples_with_few_gaps(table, values_by_name)

    examples: list[dict[str, Any]] = [{} for _ in range(table.size)]
    for name in names:
        if column := columns.get(name):
            for row, value in zip(column.rows.tolist(), values_by_name[name], strict=True):
                examples[row][name] = value
        for row in _rows_that_take_a_stand_in(name, table, schema):
            if name not in examples[row]:
                examples[row][name] = _stand_in(name, schema)
    return iter(examples)


def _zip_examples(names: list[str], columns: Iterable[Iterable[Any]]) -> Iterator[dict[str, Any]]:
    """Dicts from columns that have a value in every row, with no Python code for each record."""
    return map(dict, map(zip, repeat(names), zip(*columns, strict=True)))


def _examples_with_few_gaps(table: Table, values_by_name: dict[str, Iterable[Any]]) -> Iterator[dict[str, Any]]:
    """Dicts that first get every name, and then lose those that they lack. So only the gaps cost Python code."""
    lacking: dict[int, list[str]] = defaultdict(list)
    filled = []
    for name, values in values_by_name.items():
        column = table.columns[name]
        if len(column.rows) < table.size:
            has_value = np.zeros(table.size, bool)
            has_value[column.rows] = True
            for row in np.flatnonzero(~has_value).tolist():
                lacking[row].append(name)
            if isinstance(values, np.ndarray) and values.ndim == 1:
                values = _fill_gaps(values, column.rows, table.size, None)
            else:
                # Each row draws from one of two iterators: for a gap, from the one that gives None.
                values = map(next, map((repeat(None), iter(values)).__getitem__, has_value.tolist()))
        filled.append(values)
    for row, example in enumerate(_zip_examples(list(values_by_name), filled)):
        for name in lacking.get(row, ()):
            del example[name]
        yield example


def _example_values(name: str, column: Column, schema: InferredSchema) -> Iterable[Any]:
    """A column's values, one for each of its rows, in the form that the schema calls for."""
    target, data = schema.types.get(name, column.type), column.data
    if not needs_conforming(column.type, target):
        return data
    if isinstance(data, Ragged):
        return _as_ragged(data, target) if target.sequence else data
    if isinstance(data, list):
        return [conform(value, target) for value in data]
    holds_scalars = data.ndim == 1
    return data[:, None] if holds_scalars else data


def _rows_that_take_a_stand_in(name: str, table: Table, schema: InferredSchema) -> Iterable[int]:
    """The rows that get a `_stand_in` for this feature unless they have a value."""
    if name in schema.with_default:
        return range(table.size)
    if name in table.kindless and ragged_depth(schema.type_of(name)):
        rows: list[int] = table.kindless[name].tolist()
        return rows
    return ()


def _stand_in(name: str, schema: InferredSchema) -> Any:
    """What an example has for a feature with no value: its default, an empty value if its length varies, or None."""
    feature_type = schema.type_of(name)
    if name in schema.with_default:
        return schema.default(name, feature_type)
    return empty_value(feature_type) if ragged_depth(feature_type) else None


# Columns


def to_columns(tables: list[Table], schema: InferredSchema) -> dict[str, Any]:
    """Consecutive tables as one dict of columns. The schema covers them already.

    This empties `tables`, so that each piece is freed as soon as it has been copied.
    """
    size = 0
    pieces_of: dict[str, _Pieces] = {name: [] for name in schema.names()}
    for table in tables:
        for name, column in table.columns.items():
            pieces_of.setdefault(name, []).append((size, column))
        size += table.size
    tables.clear()

    types = {name: _column_type(name, pieces, schema) for name, pieces in pieces_of.items()}
    if any(map(schema.may_lack, pieces_of)):
        _check_filler(pieces_of, types, size)
    return {name: _to_column(name, pieces_of.pop(name), types[name], size, schema) for name in sorted(pieces_of)}


def _column_type(name: str, pieces: _Pieces, schema: InferredSchema) -> FeatureType:
    if name in schema.types or not pieces:
        return schema.type_of(name)
    # The name came too late to join the schema.
    return reduce(merge, [column.type for _, column in pieces])


def _check_filler(pieces_of: dict[str, _Pieces], types: dict[str, FeatureType], size: int) -> None:
    """Refuse columns whose missing values would exhaust the memory. Every value is reckoned at 8 bytes."""
    filler_bytes = value_bytes = 0
    for name, pieces in pieces_of.items():
        row_bytes = 8
        if ragged_depth(types[name]) == 0:
            row_bytes *= math.prod(types[name].shape)  # type: ignore[arg-type]
        present = sum([len(column.rows) for _, column in pieces])
        value_bytes += row_bytes * present
        filler_bytes += row_bytes * (size - present)
    allowed = _MOST_FILLER_OF_MANY_FEATURES if len(pieces_of) > _MANY_FEATURES else _MOST_FILLER
    if filler_bytes > max(allowed, _MOST_FILLER_RATIO * value_bytes):
        cause = f"{len(pieces_of)} features over {size} records are so sparse that columns would be nearly all filler"
        advice = "iterate over a Reader, take smaller batches, or choose some with features=[...]"
        raise SchemaError(worded(f"{cause}; {advice}", f"{cause}; `lighttfr convert --features` keeps only some"))


def _to_column(name: str, pieces: _Pieces, feature_type: FeatureType, size: int, schema: InferredSchema) -> Any:
    """One feature as a column of `size` rows: first the values that are there, and then the gaps between them."""
    depth = ragged_depth(feature_type)
    parts: list[Any] = [column.data for _, column in pieces]
    are_ready = all(column.type == feature_type and type(column.data) is np.ndarray for _, column in pieces)
    data: Any
    if depth == 0 and parts and are_ready:
        data = np.concatenate(parts) if len(parts) > 1 else parts[0]
    else:
        data = _join(parts, feature_type)
    default = schema.default(name, feature_type) if name in schema.with_default else None
    has_gaps = len(data) < size

    if depth == 0:
        # A feature that may be missing is masked even where it is not, so that all batches have one type.
        if default is None and (has_gaps or schema.may_lack(name)):
            return _mask_gaps(data, _rows_of(pieces), size)
        return _fill_gaps(data, _rows_of(pieces), size, default) if has_gaps else data

    if has_gaps and depth and default is None:
        data = _with_empty_rows(data, _rows_of(pieces), size)
    elif has_gaps:
        value_by_row = dict(zip(_rows_of(pieces).tolist(), data, strict=True))
        values = [
            value_by_row[row] if row in value_by_row else schema.default(name, feature_type) for row in range(size)
        ]
        data = _join([values], feature_type)
    if depth is None:
        return data
    return ragged.unchecked(data.values, data.row_splits, feature_type.sequence)


def _rows_of(pieces: _Pieces) -> Array:
    """The rows of the result that have a value."""
    return np.concatenate([np.empty(0, np.int64), *(column.rows + start for start, column in pieces)])


def _fill_gaps(data: Array, rows: Array, size: int, fill: Any) -> Array:
    """An array with `data` in these rows, and in all others `fill`, or zeros if that is None."""
    filled = np.zeros((size, *data.shape[1:]), data.dtype)
    if isinstance(fill, bytes | str):
        # NumPy would make a fixed-width string of it, and drop its trailing NULs.
        filled[...] = ragged.objects([fill])
    elif fill is not None:
        filled[...] = fill
    filled[rows] = data
    return filled


def _mask_gaps(data: Array, rows: Array, size: int) -> Array:
    """A masked array with `data` in these rows. Under the mask are zeros, or empty text."""
    if len(data) < size:
        fill: str | bytes | None = None
        if data.dtype == object:
            fill = "" if data.size and isinstance(data.flat[0], str) else b""
        data = _fill_gaps(data, rows, size, fill)
    mask = np.ones(data.shape, bool)
    mask[rows] = False
    return np.ma.MaskedArray(data, mask)


def _with_empty_rows(data: Ragged, rows: Array, size: int) -> Ragged:
    lengths = np.zeros(size, np.int64)
    lengths[rows] = np.diff(data.row_splits)
    return ragged.unchecked(data.values, offsets_of(lengths))


def _join(parts: list[Any], feature_type: FeatureType) -> Any:
    """The data of several `Column`s as one array or Ragged, in the form and dtype that the type calls for."""
    depth = ragged_depth(feature_type)
    if depth is None:
        values = [value for part in parts for value in part]
        return ragged.objects([None if value is None else conform(value, feature_type) for value in values])
    dtype = numpy_dtype(feature_type.dtype)
    if not parts:
        empty = empty_value(feature_type)
        return ragged.unchecked(empty, np.zeros(1, np.int64)) if depth else np.empty((0, *empty.shape), dtype)

    converted = []
    for part in parts:
        part = _as_ragged(part, feature_type) if depth else _as_array(part, dtype)
        if part.dtype != dtype:
            part = ragged.with_leaves(part, ragged.leaves(part).astype(dtype))
        converted.append(part)
    return converted[0] if len(converted) == 1 else ragged.concatenate(converted)


def _as_ragged(data: Any, feature_type: FeatureType) -> Any:
    if isinstance(data, list):
        return ragged.from_rows([conform(value, feature_type) for value in data])
    if isinstance(data, np.ndarray):
        return ragged.from_dense(data)
    if feature_type.sequence:
        # The steps of all rows are conformed as those of one record would be.
        return ragged.unchecked(conform(data.values, feature_type), data.row_splits)
    return data


def _as_array(data: Any, dtype: np.dtype[Any]) -> Any:
    if not isinstance(data, list):
        return data
    return ragged.objects(data) if isinstance(data[0], bytes | str) else np.array(data, dtype)


# Batches


def to_batches(
    blocks: Iterable[DecodedBlock], tracker: SchemaTracker, size: int, drop_last: bool, max_bytes: float
) -> Iterator[dict[str, Any]]:
    """The blocks that `tracker` reads, as dicts of columns with `size` records each.

    A batch also ends with the block that brings it to `max_bytes`. The records before an error make a last batch, as
    those before the end do.
    """
    batcher = _Batcher(tracker, size, max_bytes)
    try:
        for decoded in blocks:
            yield from batcher.add(decoded)
    except TFRecordError:
        if not drop_last:
            yield from batcher.finish()
        raise
    if not drop_last:
        yield from batcher.finish()


class _Batcher:
    """Cuts tables of any size into batches, and keeps the records that do not fill one until the next table comes.

    `to_columns` has a cost for each feature, whatever the number of records. So it is called for a *run* of several
    batches, and those are slices of its result.
    """

    def __init__(self, tracker: SchemaTracker, size: int, max_bytes: float) -> None:
        self._tracker = tracker
        self._size = size
        self._max_bytes = max_bytes
        self._waiting: list[Table] = []
        self._waiting_records = 0
        self._waiting_bytes = 0

    def add(self, decoded: DecodedBlock) -> Iterator[dict[str, Any]]:
        """The batches that this block completes."""
        block, table = decoded
        start = 0
        while batches := self._batches_in_next_run(table, start):
            stop = start + batches * self._size - self._waiting_records
            self._waiting.append(table.cut(start, stop))
            yield from self._slice_run(self._take_columns(), batches)
            start = stop

        if start < table.size:
            self._waiting.append(table.cut(start, table.size))
            self._waiting_records += table.size - start
            self._waiting_bytes += int(block.payloads.sizes[start:].sum())
        if self._waiting_bytes >= self._max_bytes:
            yield from self.finish()

    def finish(self) -> Iterator[dict[str, Any]]:
        """The waiting records as a short batch, if there are any."""
        if self._waiting:
            yield self._take_columns()

    def _batches_in_next_run(self, table: Table, start: int) -> int:
        """How many batches to make at once from the waiting records and the table's from `start` on."""
        available = (self._waiting_records + table.size - start) // self._size
        if self._waiting and table.size > _MOST_BATCHES_TO_COPY * self._size:
            # Joining tables copies the whole run. If the begun batch is finished alone, the others can be views.
            return min(available, 1)
        cells_in_a_batch = self._size * max(1, len(table.columns))
        return min(available, max(1, _CELLS_IN_A_RUN // cells_in_a_batch))

    def _take_columns(self) -> dict[str, Any]:
        tables = self._waiting
        self._waiting, self._waiting_records, self._waiting_bytes = [], 0, 0
        return to_columns(tables, self._tracker.schema)

    def _slice_run(self, columns: dict[str, Any], batches: int) -> Iterator[dict[str, Any]]:
        if batches == 1:
            yield columns
            return
        for start in range(0, batches * self._size, self._size):
            rows = slice(start, start + self._size)
            yield {name: column[rows] for name, column in columns.items()}
