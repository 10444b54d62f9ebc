"""What a user hands over as columns, checked and brought into one form that can be cut into blocks."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._bytes import Array
from .._errors import SchemaError, TFRecordError, locate
from .._schema import dtypes, ragged
from .._schema.ragged import Nested, Ragged
from .._schema.values import Value, as_array, as_value, is_listlike, is_masked_array, unify

# Types that have one dtype. Times do not.
_SCALARS = (int, float, complex, bytes, str, np.bool_, np.floating, np.complexfloating, np.integer)


@dataclass
class InputColumn:
    """`data` has an item for each of `rows`, or for each record if that is None. A list holds separate values."""

    size: int
    rows: Array | None
    data: Value | list[Value]

    def cut(self, start: int, stop: int) -> tuple[Array, Value | list[Value]]:
        """The rows that have a value among these records, counted from `start`, and their data."""
        if self.rows is None:
            rows, part = np.arange(stop - start), slice(start, stop)
        else:
            part = slice(*np.searchsorted(self.rows, [start, stop]))
            rows = self.rows[part] - start
        return rows, self.data[part] if isinstance(self.data, list) else self.data._replace(data=self.data.data[part])

    def values(self, start: int, stop: int) -> list[Any]:
        """Each record's value, or None."""
        rows, data = self.cut(start, stop)
        values: list[Any] = [None] * (stop - start)
        for row, value in zip(rows.tolist(), data if isinstance(data, list) else _split(data), strict=True):
            values[row] = value
        return values

    def weights(self) -> Array | int:
        """About how many bytes each record has in this column."""
        if isinstance(self.data, list):
            weights: Array | int = np.array([_weight(value.data) for value in self.data], np.int64)
        else:
            weights = _row_weights(self.data.data)
        if self.rows is None or isinstance(weights, int):
            return weights
        spread = np.zeros(self.size, np.int64)
        spread[self.rows] = weights
        return spread


def _split(column: Value) -> Iterable[Any]:
    dtype, data, sequence = column
    # Numbers and single bytes values say what they are, and are encoded quickest as they are.
    if not sequence and dtype and (data.dtype != object or (dtype == "bytes" and len(data.shape) == 1)):
        return data
    rows = data if isinstance(data, Ragged) else (data[row, ...] for row in range(len(data)))
    return (Value(dtype, row, sequence) for row in rows)


def _weight(data: Nested) -> int:
    values = ragged.leaves(data)
    return values.nbytes + (sum(map(len, values.flat)) if values.dtype.hasobject else 0)


def _row_weights(data: Nested) -> Array | int:
    if isinstance(data, Ragged):
        inner = _row_weights(data.values)
        ends = data.row_splits * inner if isinstance(inner, int) else np.r_[0, np.cumsum(inner)][data.row_splits]
        return np.diff(ends)
    if data.dtype != object or not data.size:
        return data[:1].nbytes
    sizes = np.fromiter(map(len, data.reshape(-1).tolist()), np.int64, data.size) + 2
    weights: Array = sizes.reshape(len(data), -1).sum(axis=1)
    return weights


def stack(values: list[Value]) -> Value | None:
    """Separate values as one array or Ragged, if they are that much alike."""
    first = values[0]
    if first.sequence or any(value.dtype != first.dtype or value.sequence for value in values):
        return None
    arrays = [ragged.leaves(value.data) for value in values]
    shapes = {array.shape for array in arrays}
    if len(shapes) == 1:
        return Value(first.dtype, np.stack(arrays))
    if () in shapes or len({shape[1:] for shape in shapes}) > 1:
        return None
    return Value(first.dtype, ragged.from_rows(arrays))


def as_columns(columns: Any, is_sequence: Callable[[str], bool]) -> tuple[int, dict[str, InputColumn]]:
    """The number of records, and the columns."""
    result = {}
    for name, column in _named(columns):
        try:
            result[name] = _as_column(column, is_sequence(name))
        except TFRecordError as error:
            raise locate(error, feature=name) from None
    sizes = {column.size: name for name, column in result.items()}
    if len(sizes) > 1:
        lengths = " but ".join(f"{name!r} has {size}" for size, name in list(sizes.items())[:4])
        raise SchemaError(f"columns need the same number of rows, one a record: {lengths}")
    return next(iter(sizes), 0), result


def _named(columns: Any) -> list[tuple[Any, Any]]:
    if isinstance(columns, np.ndarray) and columns.dtype.names:
        return [(name, columns[name]) for name in columns.dtype.names]
    if isinstance(columns, Mapping):
        try:
            return list(columns.items())
        except ValueError as error:
            raise SchemaError(f"a column cannot be loaded: {error}") from None
    if hasattr(columns, "columns") and hasattr(columns, "dtypes"):
        if len(set(columns.columns)) < len(columns.columns):
            raise SchemaError("two columns have the same name; rename one")
        return [(name, columns[name]) for name in columns.columns]
    advice = "give examples to Writer.write one by one" if isinstance(columns, list) else "name it, as in {'x': array}"
    if isinstance(columns, str | os.PathLike):
        raise TypeError("the path comes first, and then the columns")
    raise SchemaError(f"columns are a mapping, structured array or DataFrame, not {type(columns).__name__}; {advice}")


def _as_column(column: Any, steps: bool) -> InputColumn:
    if hasattr(column, "isna") and hasattr(column, "dtype"):
        column = _from_pandas(column)
    elif hasattr(column, "null_count") and hasattr(column, "is_null"):
        column = _from_nullable(column)
    if is_listlike(column):
        return _from_list(list(column), steps)
    if isinstance(column, Ragged):
        value = as_value(column)
        assert value is not None
        return InputColumn(len(column), None, value._replace(sequence=column.sequence or None in column.shape[2:]))
    array = column if is_masked_array(column) else as_array(column)
    if array.ndim == 0:
        as_value(column)  # A dict or another object gets its own message.
        raise SchemaError("a column has a first axis of records; use Writer.write for a single example")
    size, rows = len(array), None
    if is_masked_array(array):
        rows, array = _unmask(array)
    if array.dtype == object and array.ndim == 1:
        inner = _from_list(array.tolist(), steps)
        kept = inner.rows if rows is None else rows if inner.rows is None else rows[inner.rows]
        return InputColumn(size, kept, inner.data)
    return InputColumn(size, rows, as_value(array) or [])


def _unmask(array: Any) -> tuple[Array | None, Array]:
    mask = np.ma.getmaskarray(array)
    if not mask.any():
        return None, array.data
    mask = mask.reshape(len(array), -1)
    missing = mask.all(axis=1)
    if (mask.any(axis=1) != missing).any():
        raise SchemaError("a row is masked in part; only a whole record's value can be missing, so fill it")
    rows = np.flatnonzero(~missing)
    return rows, array.data[rows]


def _from_pandas(series: Any) -> Any:
    """In a plain float column NaN is a value. Elsewhere, what pandas calls missing is missing."""
    if isinstance(series.dtype, np.dtype) and series.dtype != object:
        return series.to_numpy()
    dtype = np.dtype(getattr(series.dtype, "numpy_dtype", object))
    values = series.to_numpy(dtype, na_value=0) if dtype.kind in "biuf" else series.to_numpy(object)
    return np.ma.masked_array(values, np.asarray(series.isna()))


def _from_nullable(series: Any) -> Any:
    """A Polars or Arrow column, whose integers would turn into floats around a null."""
    missing = np.asarray(series.is_null())
    if not missing.any():
        return np.asarray(series)
    present = np.asarray(series.filter(~missing))
    column = np.ma.MaskedArray(np.empty((len(missing), *present.shape[1:]), present.dtype), True)
    column[~missing] = present
    return column


def _from_list(items: Any, steps: bool) -> InputColumn:
    size, types = len(items), set(map(type, items))
    rows = None
    if type(None) in types:
        rows = np.flatnonzero([item is not None for item in items])
        items = [item for item in items if item is not None]
        types.remove(type(None))
    if types == {int, float} or (len(types) == 1 and isinstance(items[0], _SCALARS) and np.timedelta64 not in types):
        return InputColumn(size, rows, as_value(items) or [])
    if types == {np.ndarray} and len({item.dtype for item in items}) == 1 and items[0].dtype.kind not in "OSUT":
        dtype = dtypes.name_of(items[0].dtype)
        return InputColumn(size, rows, [Value(dtype, item) for item in items])
    values = [as_value(item, steps) for item in items]
    present = [value for value in values if value is not None]
    if len(present) < len(values):
        kept = np.flatnonzero([value is not None for value in values])
        rows = kept if rows is None else rows[kept]
    if any(value.sequence for value in present):
        present = [value._replace(sequence=True) for value in present]
    return InputColumn(size, rows, unify(present))
