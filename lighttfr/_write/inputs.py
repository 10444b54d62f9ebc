"""What users hand us, brought into one form: an example as a dict, and columns as `InputColumn`s.

A column may be an array, a masked array, a `Ragged`, a list, or a pandas, Arrow or Polars column. Those libraries are
recognised by their attributes, so that none has to be imported. A numeric array is not copied here, so a memory-mapped
column is read only as its blocks are encoded.
"""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from .._bytes import Array, common, offsets_of
from .._errors import SchemaError, TFRecordError, locate
from .._schema import dtypes, integers, ragged
from .._schema.dtypes import NON_NUMERIC_KINDS
from .._schema.ragged import Nested, Ragged
from .._schema.values import (
    Value,
    as_array,
    as_value,
    differ_only_in_length,
    is_listlike,
    is_masked_array,
    promote_together,
)

# Scalar types that fix a dtype. Those of times do not, since the unit varies.
_SCALARS = (int, float, complex, bytes, str, np.bool_, np.floating, np.complexfloating, np.integer)
# The tag and length that a short string takes in a bytes list.
_STRING_OVERHEAD = 2
# The commonest values, which need no closer look to tell that they have no named parts.
_FLAT_TYPES = frozenset({type(None), bool, int, float, bytes, str, list, np.ndarray, np.int64, np.float32, np.float64})
_DEEPEST_NESTING = 32


def is_example(value: Any) -> bool:
    """Whether this has names and values, as a mapping and a row of a structured array do."""
    return hasattr(type(value), "items") or (isinstance(value, np.void) and _is_structured(value))


def is_frame(value: Any) -> bool:
    """Whether this is a DataFrame. A database's query has columns and dtypes too, but its rows are yet to come."""
    return not hasattr(type(value), "fetchall") and hasattr(value, "columns") and hasattr(value, "dtypes")


def as_example(example: Any) -> dict[str, Any]:
    """A new dict of an example's flat names and values, from a mapping or a row of a structured array."""
    if type(example) is dict and _FLAT_TYPES.issuperset(map(type, example.values())):
        return example.copy()
    if hasattr(example, "items") or is_example(example):
        return _flatten(example)
    advice = "RecordWriter takes serialized records" if isinstance(example, bytes) else "name it, as in {'x': value}"
    raise SchemaError(f"an example is a mapping of names to values, not {type(example).__name__}; {advice}")


def is_group(value: Any) -> bool:
    """Whether this is no value, but has named parts that are: a mapping, an HDF5 group or a structured row."""
    if type(value) in _FLAT_TYPES:
        return False
    if isinstance(value, Mapping):
        return not hasattr(value, "__array__")
    return isinstance(value, np.void) and _is_structured(value)


def _is_structured(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.void) and bool(value.dtype.names)


def _flatten(group: Any, has_parts: Callable[[Any], bool] = is_group) -> dict[str, Any]:
    """The values of a group by name, where the part `b` of `a` is "a/b"."""
    flat: dict[str, Any] = {}
    _add_parts(flat, group, (), has_parts)
    return flat


# Not a closure: one that calls itself is a cycle, and would keep each chunk of a stream until the collector runs.
def _add_parts(flat: dict[str, Any], parts: Any, parents: tuple[Any, ...], has_parts: Callable[[Any], bool]) -> None:
    if len(parents) > _DEEPEST_NESTING:
        raise SchemaError(f"it is nested over {_DEEPEST_NESTING} deep, or contains itself", feature=parents[0])
    pairs = [(name, parts[name]) for name in parts.dtype.names] if _is_structured(parts) else parts.items()
    for key, value in pairs:
        names = (*parents, key)
        if has_parts(value):
            _add_parts(flat, value, names, has_parts)
            continue
        name = _joined(names) if parents else key
        if name in flat:
            raise SchemaError("two values have this name; rename one", feature=name)
        flat[name] = value


def _joined(names: tuple[Any, ...]) -> str:
    for name in names:
        if not isinstance(name, str):
            raise SchemaError(f"a name must be a str; got {name!r}", feature="/".join(map(str, names)))
    return "/".join(names)


@dataclass
class InputColumn:
    """One feature's values for a run of records, ready to be cut into blocks.

    size: the number of records.
    rows: the records that have a value, in ascending order, or None if all do.
    data: an item for each of those. It is one `Value` whose first axis is the items, or a list of separate ones.
    """

    size: int
    rows: Array | None
    data: Value | list[Value]

    def cut(self, start: int, stop: int) -> tuple[Array, Value | list[Value]]:
        """The rows that have a value among these records, counted from `start`, and their data."""
        if self.rows is None:
            items = slice(start, stop)
            rows = np.arange(stop - start)
        else:
            items = slice(*np.searchsorted(self.rows, [start, stop]))
            rows = self.rows[items] - start
        if isinstance(self.data, list):
            return rows, self.data[items]
        return rows, self.data._replace(data=self.data.data[items])

    def values(self, start: int, stop: int) -> list[Any]:
        """The value of each of these records, or None where it has none."""
        rows, data = self.cut(start, stop)
        items = data if isinstance(data, list) else _unstack(data)
        values: list[Any] = [None] * (stop - start)
        for row, item in zip(rows.tolist(), items, strict=True):
            values[row] = item
        return values

    def estimate_bytes(self) -> Array | int:
        """About how many bytes each record has in this column: one number, if that is the same for all."""
        if isinstance(self.data, list):
            sizes: Array | int = np.array([total_bytes(value.data) for value in self.data], np.int64)
        else:
            sizes = _row_bytes(self.data.data)
        if self.rows is None or isinstance(sizes, int):
            return sizes
        by_record = np.zeros(self.size, np.int64)
        by_record[self.rows] = sizes
        return by_record


def stack(values: list[Value]) -> Value | None:
    """Join separate values into one array or `Ragged`. None if they are too unlike for that, or are feature lists."""
    names, arrays, are_sequences = zip(*values, strict=True)
    if len(set(names)) > 1 or any(are_sequences):
        return None
    dtype = names[0]
    shapes = {array.shape for array in arrays}
    if len(shapes) == 1:
        return Value(dtype, np.stack(arrays))
    if differ_only_in_length(shapes):
        return Value(dtype, ragged.from_rows(arrays))
    return None


def _unstack(column: Value) -> Iterable[Any]:
    """The rows of a column, each in a form that the record encoder takes."""
    dtype, data, sequence = column
    # Numbers and single bytes values show their dtype, and are encoded quickest without a `Value` around them.
    is_numeric = dtype is not None and data.dtype != object
    is_single_bytes = dtype == "bytes" and len(data.shape) == 1
    if not sequence and (is_numeric or is_single_bytes):
        return data
    rows = data if isinstance(data, Ragged) else (data[row, ...] for row in range(len(data)))
    return (Value(dtype, row, sequence) for row in rows)


def total_bytes(data: Nested) -> int:
    values = ragged.leaves(data)
    if values.dtype.hasobject:
        return values.nbytes + sum(map(len, values.flat))
    return values.nbytes


def _row_bytes(data: Nested) -> Array | int:
    if isinstance(data, Ragged):
        inner = _row_bytes(data.values)
        if isinstance(inner, int):
            return np.diff(data.row_splits) * inner
        return np.diff(offsets_of(inner)[data.row_splits])
    if data.dtype != object or not data.size:
        return data[:1].nbytes
    lengths = np.fromiter(map(len, data.reshape(-1).tolist()), np.int64, data.size)
    sizes: Array = (lengths + _STRING_OVERHEAD).reshape(len(data), -1).sum(axis=1)
    return sizes


def as_columns(columns: Any, is_sequence: Callable[[str], bool]) -> tuple[int, dict[str, InputColumn]]:
    """Convert and check what `save` was given. Returns the number of records, and the columns by name."""
    result = {}
    for name, column in named_columns(columns).items():
        try:
            result[name] = _as_column(column, is_sequence(name))
        except TFRecordError as error:
            raise locate(error, feature=name) from None
    names_by_size = {column.size: name for name, column in result.items()}
    if len(names_by_size) > 1:
        lengths = " but ".join(f"{name!r} has {size}" for size, name in list(names_by_size.items())[:4])
        raise SchemaError(f"columns need the same number of rows, one a record: {lengths}")
    return next(iter(names_by_size), 0), result


def named_columns(columns: Any) -> dict[str, Any]:
    """The columns of a mapping, a structured array or a DataFrame by their flat names, not yet converted."""
    if isinstance(columns, Mapping) or _is_structured(columns):
        try:
            return _flatten(columns, lambda column: is_group(column) or _is_structured(column))
        except SchemaError:
            raise
        except ValueError as error:
            raise SchemaError(f"a column cannot be loaded: {error}") from None
    if is_frame(columns):
        if len(set(columns.columns)) < len(columns.columns):
            raise SchemaError("two columns have the same name; rename one")
        return {name: columns[name] for name in columns.columns}
    if isinstance(columns, str | os.PathLike):
        raise TypeError("the path comes first, and then the columns")
    advice = "give examples to Writer.write one by one" if isinstance(columns, list) else "name it, as in {'x': array}"
    raise SchemaError(f"columns are a mapping, structured array or DataFrame, not {type(columns).__name__}; {advice}")


def _as_column(column: Any, is_sequence: bool) -> InputColumn:
    """`is_sequence` says that the feature is a feature list, so that the items of one value may differ in length."""
    if hasattr(column, "isna") and hasattr(column, "dtype"):
        column = _from_pandas(column)
    elif hasattr(column, "null_count") and hasattr(column, "is_null"):
        column = _from_arrow_or_polars(column)
    if is_listlike(column):
        return _from_list(list(column), is_sequence)
    if isinstance(column, Ragged):
        return _from_ragged(column)
    array = column if is_masked_array(column) else as_array(column)
    if array.ndim == 0:
        as_value(column)  # A dict or another object gets its own message.
        raise SchemaError("a column has a first axis of records; use Writer.write for a single example")
    return _from_array(array, is_sequence)


def _from_ragged(column: Ragged) -> InputColumn:
    value = as_value(column)
    assert value is not None
    # Rows that are ragged themselves can only be stored as feature lists.
    sequence = column.sequence or None in column.shape[2:]
    return InputColumn(len(column), None, value._replace(sequence=sequence))


def _from_array(array: Array, is_sequence: bool) -> InputColumn:
    size, rows = len(array), None
    if is_masked_array(array):
        rows, array = _unmask(array)
    if array.dtype == object and array.ndim == 1:
        try:
            unmasked = _from_list(array.tolist(), is_sequence)
        except TFRecordError as error:
            if rows is not None and error.index is not None:
                error.index = int(rows[error.index])
            raise
        return InputColumn(size, _select(rows, unmasked.rows), unmasked.data)
    return InputColumn(size, rows, as_value(array) or [])


def _select(rows: Array | None, kept: Array | None) -> Array | None:
    """`rows[kept]`, where None stands for all in both."""
    if rows is None:
        return kept
    if kept is None:
        return rows
    selected: Array = rows[kept]
    return selected


def _unmask(array: Any) -> tuple[Array | None, Array]:
    """The rows that are not masked, or None if that is all of them, and their data."""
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
    """A pandas column as an array. NaN in a plain float column is a value; other missing values are masked."""
    if isinstance(series.dtype, np.dtype) and series.dtype != object:
        return series.to_numpy()
    if _is_arrow_tensor(getattr(series.dtype, "pyarrow_dtype", None)):
        return _from_arrow_or_polars(series.array.__arrow_array__())
    missing = np.asarray(series.isna())
    if getattr(series.dtype, "tz", None) is not None:
        # Asked for NumPy's dtype, pandas gives the times in UTC.
        return np.ma.masked_array(series.to_numpy(series.dtype.base), missing)
    dtype = np.dtype(getattr(series.dtype, "numpy_dtype", object))
    if dtype.kind in "biuf":
        return np.ma.masked_array(series.to_numpy(dtype, na_value=0), missing)
    present = series[~missing]
    return _with_gaps(integers.keep_exact(present, present.to_numpy(object)), missing)


def _from_arrow_or_polars(series: Any) -> Any:
    """An Arrow or Polars column as an array, with its nulls masked."""
    to_array = _tensors_as_array if _is_arrow_tensor(getattr(series, "type", None)) else as_array
    missing = np.asarray(series.is_null())
    if not missing.any():
        return to_array(series)
    return _with_gaps(to_array(series.filter(~missing)), missing)


def _is_arrow_tensor(arrow_type: Any) -> bool:
    return getattr(arrow_type, "extension_name", None) == "arrow.fixed_shape_tensor"


def _tensors_as_array(tensors: Any) -> Array:
    """NumPy alone would get each tensor as a flat list."""
    whole = tensors.combine_chunks() if hasattr(tensors, "chunks") else tensors
    return shape_arrow_tensors(as_array(whole.storage.flatten()), whole)


def shape_arrow_tensors(values: Array, tensors: Any) -> Array:
    """The flat values of an Arrow array of fixed-shape tensors, with a first axis of rows and then their own axes."""
    stored = values.reshape(len(tensors), *tensors.type.shape)
    order = tensors.type.permutation or range(stored.ndim - 1)
    return stored.transpose(0, *(axis + 1 for axis in order))


def _with_gaps(present: Array, missing: Array) -> Any:
    """Spread values over the rows that are not `missing`, as a masked array.

    Missing rows are dropped before a column is converted and put back here, because integers that are converted
    together with a null become floats.
    """
    column: Any = np.ma.MaskedArray(np.empty((len(missing), *present.shape[1:]), present.dtype), True)
    column[~missing] = present
    return column


def _from_list(items: list[Any], is_sequence: bool) -> InputColumn:
    """Convert a list with a value or None for each record.

    The values are promoted together, so an integer becomes a float even before the first float. If that would change
    one, they are left as they are, and each is then accepted or refused just as by `Writer.write`.
    """
    size, rows = len(items), None
    types = set(map(type, items))
    if type(None) in types:
        rows, items = _drop_missing(items)
        types.remove(type(None))
    if _are_like_scalars(types):
        with suppress(SchemaError):
            return InputColumn(size, rows, as_value(items) or [])
    if types == {np.ndarray} and _have_one_numeric_dtype(items):
        dtype = dtypes.name_of(items[0].dtype)
        return InputColumn(size, rows, [Value(dtype, item) for item in items])
    if types == {list} and (strings := _from_lists_of_strings(items)):
        return InputColumn(size, rows, strings)
    # A masked item turns out to be missing only now.
    unmasked, values = _drop_missing(_as_values(items, rows, is_sequence))
    if any(value.sequence for value in values):
        values = [value._replace(sequence=True) for value in values]
    with suppress(SchemaError):
        values = promote_together(values)
    return InputColumn(size, _select(rows, unmasked), values)


def _from_lists_of_strings(lists: list[list[Any]]) -> Value | None:
    """Lists of bytes, or of str, converted in one call. None for any others, and if one is empty and so has no type."""
    if not all(lists) or type(lists[0][0]) not in (bytes, str):
        return None
    try:
        strings = as_value(list(chain.from_iterable(lists)))
    except SchemaError:
        return None
    assert strings is not None and isinstance(strings.data, np.ndarray)
    lengths = np.fromiter(map(len, lists), np.int64, len(lists))
    if common(lengths):
        return strings._replace(data=strings.data.reshape(len(lists), -1))
    return strings._replace(data=ragged.unchecked(strings.data, offsets_of(lengths)))


def _as_values(items: list[Any], rows: Array | None, is_sequence: bool) -> list[Value | None]:
    values: list[Value | None] = []
    try:
        for item in items:
            values.append(as_value(item, is_sequence))
    except TFRecordError as error:
        raise locate(error, index=len(values) if rows is None else int(rows[len(values)])) from None
    return values


def _drop_missing(items: list[Any]) -> tuple[Array | None, list[Any]]:
    """The positions of the items that are not None, or None if that is all of them, and those items."""
    present = [item for item in items if item is not None]
    if len(present) == len(items):
        return None, items
    return np.flatnonzero([item is not None for item in items]), present


def _are_like_scalars(types: set[type]) -> bool:
    """Whether a list of items of these types can be converted in one call, as if it were a single value."""
    if types == {int, float}:
        return True
    # NumPy counts timedelta64 among the integers.
    if len(types) != 1 or np.timedelta64 in types:
        return False
    return issubclass(next(iter(types)), _SCALARS)


def _have_one_numeric_dtype(arrays: list[Array]) -> bool:
    return len({array.dtype for array in arrays}) == 1 and arrays[0].dtype.kind not in NON_NUMERIC_KINDS
