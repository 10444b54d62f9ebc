"""Columns as a record batch. A column's type follows from its form and its Field, so batches agree with each other."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import Field, Ragged, SchemaError, encode
from ._dtypes import as_real, noted_name, pa, to_flat
from ._notes import Note


def to_arrow(
    columns: Mapping[str, Any], schema: Mapping[str, Field] | None = None, *, nested_lists: bool = False
) -> Any:
    """Columns, as `load` and `Reader.batches` give them, as a `pyarrow.RecordBatch`. It may share their memory.

    schema: the reader's. It keeps the types the same in a batch whose values are all missing or empty.
    nested_lists: give a list within a list for each axis, in place of the tensor type, which some programs refuse.
    """
    fields: list[Any] = []
    arrays: list[Any] = []
    for name, column in columns.items():
        note = Note()
        try:
            array = _column(column, (schema or {}).get(name, Field()), note, nested_lists)
            if arrays and len(array) != len(arrays[0]):
                raise SchemaError(f"it has {len(array)} rows, but {fields[0].name!r} has {len(arrays[0])}")
        except (SchemaError, pa.ArrowInvalid, pa.ArrowTypeError) as error:
            raise SchemaError(error.args[0], feature=name) from None
        fields.append(pa.field(name, array.type, metadata=note.to_metadata()))
        arrays.append(array)
    return pa.RecordBatch.from_arrays(arrays, schema=pa.schema(fields))


def _column(column: Any, field: Field, note: Note, nested_lists: bool) -> Any:
    if isinstance(column, Ragged):
        note.sequence = column.sequence
        return _nested(column, field, note, nested_lists)
    array = np.fromiter(column, object, len(column)) if isinstance(column, list | tuple) else _as_array(column)
    if array.ndim == 0:
        raise SchemaError("a column has a first axis of records")
    missing = _missing_rows(array) if np.ma.isMaskedArray(array) else None
    array = np.asarray(array)
    if array.dtype == object and array.ndim == 1:
        return _objects(array if missing is None else np.where(missing, np.array(None), array), field, note)
    if missing is None and field.optional:
        missing = np.zeros(len(array), bool)
    note.nat = missing is None and array.ndim == 1 and array.dtype.kind in "mM"
    return _dense(array, missing, field, note, nested_lists)


def _as_array(value: Any) -> NDArray[Any]:
    array: NDArray[Any] = np.asanyarray(value)
    if array.dtype == np.int32 and array is not value:
        # These may be Python's integers, which Ragged takes as int64 on every platform.
        array = Ragged([value], [0, 1]).values[0, ...]
    return array


def _missing_rows(array: Any) -> NDArray[Any]:
    mask, axes = np.ma.getmaskarray(array), tuple(range(1, array.ndim))
    missing = np.asarray(mask.any(axis=axes))
    if not mask[missing].all():
        raise SchemaError("a row is masked in part; only a whole record's value can be missing, so fill it")
    return missing


def _nested(values: Any, field: Field, note: Note, nested_lists: bool) -> Any:
    if not isinstance(values, Ragged):
        return _dense(values, None, field, note, nested_lists)
    note.ragged += 1
    return _lists(values.row_splits, _nested(values.values, field, note, nested_lists))


def _dense(array: NDArray[Any], missing: NDArray[Any] | None, field: Field, note: Note, nested_lists: bool) -> Any:
    """`missing` is None where no row can be, in this batch or any other."""
    note.dtype = noted_name(array.dtype)
    array = as_real(array)
    shape, size = array.shape[1:], math.prod(array.shape[1:])
    if not shape and missing is not None:
        return to_flat(array, missing, _text(field))
    present = array if missing is None or not missing.any() else array[~missing]
    flat = _leaves(present.reshape(-1), field)
    if not shape:
        return flat
    if nested_lists and size and (missing is None or len(shape) > 1):
        return _lists_for_axes(flat, shape, missing)
    if missing is None and size:
        storage = pa.FixedSizeListArray.from_arrays(flat, size)
        return pa.ExtensionArray.from_storage(pa.fixed_shape_tensor(flat.type, shape), storage)
    # Parquet readers fail on fixed-size lists that are empty, and many on those that are null.
    note.shape = shape
    return _lists(_splits(np.full(len(array), size) if missing is None else size * ~missing), flat, missing)


def _lists_for_axes(flat: Any, shape: tuple[int, ...], missing: NDArray[Any] | None) -> Any:
    """Lists of fixed sizes. If rows may be missing, the outermost is an ordinary list, since that can be null."""
    values = flat
    for size in reversed(shape[1:]):
        values = pa.FixedSizeListArray.from_arrays(values, size)
    if missing is None:
        return pa.FixedSizeListArray.from_arrays(values, shape[0])
    return _lists(_splits(shape[0] * ~missing), values, missing)


def _leaves(values: NDArray[Any], field: Field) -> Any:
    return to_flat(values, np.isnat(values) if values.dtype.kind in "mM" else None, _text(field))


def _text(field: Field) -> str | None:
    return field.dtype if isinstance(field.dtype, str) else None


def _splits(lengths: Any) -> NDArray[Any]:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def _lists(splits: NDArray[Any], values: Any, missing: NDArray[Any] | None = None) -> Any:
    lists, width = (pa.ListArray, np.int32) if len(values) < 2**31 else (pa.LargeListArray, np.int64)
    mask = None if missing is None else pa.array(missing)
    return lists.from_arrays(pa.array(splits.astype(width)), values, mask=mask)


def _objects(rows: NDArray[Any], field: Field, note: Note) -> Any:
    """Text, arrays of one dtype, or else anything that a record can hold."""
    missing = np.fromiter((row is None for row in rows), bool, len(rows))
    present = rows[~missing].tolist()
    types = set(map(type, present))
    is_declared = field != Field()
    if (types <= {bytes} or types <= {str}) and (not is_declared or (_text(field) and field.shape == ())):
        return to_flat(rows, missing, _text(field))
    if not field.sequence and (field.dtype is not None or not (is_declared or types - {np.ndarray})):
        arrays = _of_one_dtype(present, field)
        if arrays is not None:
            return _shaped(arrays, missing, field, note)
    note.rows = "encoded"
    payloads = (None if row is None else encode({"value": row}) for row in rows)
    return to_flat(np.fromiter(payloads, object, len(rows)), missing, "bytes")


def _of_one_dtype(rows: list[Any], field: Field) -> list[NDArray[Any]] | None:
    if any(isinstance(row, Ragged) for row in rows):
        return None
    arrays = [np.asarray(row, object) if isinstance(row, bytes | str) else np.asarray(_as_array(row)) for row in rows]
    dtypes = {array.dtype for array in arrays}
    if field.dtype is not None and not _text(field) and all(np.can_cast(dtype, field.dtype) for dtype in dtypes):
        return [array.astype(field.dtype, copy=False) for array in arrays]
    texts = {type(array.flat[0]) for array in arrays if array.dtype == object and array.size}
    return arrays if len(dtypes) <= 1 and len(texts) <= 1 else None


def _shaped(arrays: list[NDArray[Any]], missing: NDArray[Any], field: Field, note: Note) -> Any:
    empty = np.empty(0, arrays[0].dtype if arrays else object if _text(field) else field.dtype)
    note.dtype, note.rows = noted_name(empty.dtype), "shaped"
    arrays = list(map(as_real, arrays))
    flat = np.concatenate([array.reshape(-1) for array in arrays or [as_real(empty)]])
    sizes, ranks = np.zeros((2, len(missing)), np.int64)
    sizes[~missing], ranks[~missing] = [array.size for array in arrays], [array.ndim for array in arrays]
    data = _lists(_splits(sizes), _leaves(flat, field))
    shapes = _lists(_splits(ranks), pa.array([size for array in arrays for size in array.shape], pa.int64()))
    return pa.StructArray.from_arrays([data, shapes], ["data", "shape"], mask=pa.array(missing))
