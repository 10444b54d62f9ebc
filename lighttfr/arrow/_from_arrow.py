"""A record batch, table or stream, whoever made it, as columns to write."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import Ragged, SchemaError, TFRecordError, decode
from .._write.inputs import shape_arrow_tensors
from ._dtypes import as_complex, from_flat, is_time, pa
from ._notes import Note


def from_arrow(table: Any) -> dict[str, Any]:
    """A `pyarrow.RecordBatch` or `Table` as columns for `save` and `write_batch`. A struct's members become "a/b"."""
    if not isinstance(table, pa.RecordBatch | pa.Table):
        raise TypeError(f"expected a pyarrow RecordBatch or Table, not {type(table).__name__}")
    return columns_of(table, lambda name, column: True)


def columns_of(table: Any, is_wanted: Callable[[str, str], bool]) -> dict[str, Any]:
    """`from_arrow` for some features. `is_wanted` gets the name of each, and that of the column that holds it."""
    columns: dict[str, Any] = {}
    for field, data in zip(table.schema, table.columns, strict=True):
        name = field.name
        try:
            whole, note = _without_ray_type(_whole(data), Note.of(field))
            for suffix, array in [("", whole)] if note.rows else _members(whole):
                name = field.name + suffix
                if not is_wanted(name, field.name):
                    continue
                if name in columns:
                    raise SchemaError("two columns have this name; rename one")
                columns[name] = _column(array, note)
        except (TFRecordError, TypeError, ValueError, pa.ArrowException) as error:
            raise SchemaError(error.args[0], feature=name) from None
    return columns


def tables_of(data: Any) -> Any:
    """An iterable of a table or record batch itself, or of the batches of any other `__arrow_c_stream__`."""
    if isinstance(data, pa.RecordBatch | pa.Table):
        return [data]
    # Through the C interface, an exception from the generator behind a reader would lose its type.
    if isinstance(data, pa.RecordBatchReader):
        return data
    try:
        return pa.RecordBatchReader.from_stream(data)
    except pa.ArrowInvalid as error:
        advice = "name a single column, as in {'x': column}"
        raise SchemaError(f"this {type(data).__name__} is no table ({error}); {advice}") from None


def depends_on_other_rows(field: Any) -> bool:
    """Whether lists of any length lie within a column's lists, so that other rows decide what a row becomes."""
    return _has_inner_lists(field.type, in_list=False)


def _has_inner_lists(kind: Any, in_list: bool) -> bool:
    is_list = pa.types.is_nested(kind) and not pa.types.is_struct(kind)
    if in_list and is_list and not pa.types.is_fixed_size_list(kind):
        return True
    return any(_has_inner_lists(kind.field(index).type, in_list or is_list) for index in range(kind.num_fields))


def with_files_embedded(table: Any, features: Mapping[str, Any]) -> Any:
    """A table of a Hugging Face dataset, with the bytes of the images and sounds for which it has only a path."""
    columns = [_embedded(_whole(table[name]), features[name]) for name in table.column_names]
    return pa.table(columns, names=table.column_names)


def _embedded(array: Any, feature: Any) -> Any:
    if hasattr(feature, "embed_storage") and getattr(feature, "decode", False):
        return feature.embed_storage(array)
    if isinstance(feature, Mapping) and feature:
        names = [field.name for field in array.type]
        members = [_embedded(member, feature[name]) for name, member in zip(names, array.flatten(), strict=True)]
        return pa.StructArray.from_arrays(members, names)
    if hasattr(feature, "feature") and _is_list(array) and pa.types.is_struct(array.type.value_type):
        items = _embedded(array.flatten(), feature.feature)
        return pa.LargeListArray.from_arrays(_row_splits(array), items, mask=array.is_null())
    return array


def _whole(data: Any) -> Any:
    if not isinstance(data, pa.ChunkedArray):
        return data
    if data.num_chunks == 1:
        return data.chunk(0)
    # Chunks of text may add up to more than 32-bit offsets reach.
    large = {"string": pa.large_string(), "binary": pa.large_binary()}.get(str(data.type))
    chunks = (data.cast(large) if large else data).chunks
    return pa.concat_arrays(chunks) if chunks else pa.nulls(0, data.type)


def _without_ray_type(array: Any, note: Note) -> tuple[Any, Note]:
    """Ray's tensors are laid out like ours, with what we would note in their type."""
    name = getattr(array.type, "extension_name", "")
    if name in ("ray.data.arrow_tensor", "ray.data.arrow_tensor_v2"):
        return array.storage, replace(note, shape=tuple(array.type.shape), ragged=0)
    if name == "ray.data.arrow_variable_shaped_tensor":
        return array.storage, replace(note, rows="shaped")
    return array, note


def _plain(array: Any) -> Any:
    """The same values without the encoding that their outermost type has."""
    kind = array.type
    if pa.types.is_dictionary(kind):
        return _plain(_plain(array.dictionary).take(array.indices))
    if pa.types.is_run_end_encoded(kind):
        rows = np.arange(len(array)) + array.offset
        return _plain(_plain(array.values).take(np.searchsorted(array.run_ends.to_numpy(), rows, "right")))
    if pa.types.is_map(kind):
        return array.cast(pa.list_(pa.struct([("key", kind.key_type), ("value", kind.item_type)])))
    if str(kind) in ("string_view", "binary_view"):
        return array.cast(pa.large_string() if str(kind) == "string_view" else pa.large_binary())
    extension = getattr(kind, "extension_name", "")
    # Hugging Face's Array2D to Array5D are lists of lists.
    if extension in ("arrow.json", "arrow.uuid") or extension.startswith("datasets.features."):
        return _plain(array.storage)
    return array


def _is_list(array: Any) -> bool:
    return type(array).__name__.endswith(("ListArray", "ListViewArray"))


def _nulls(array: Any) -> NDArray[Any]:
    nulls: NDArray[Any] = array.is_null().to_numpy(zero_copy_only=False)
    return nulls


def _row_splits(lists: Any) -> NDArray[Any]:
    return np.concatenate([[0], np.cumsum(lists.value_lengths().fill_null(0).to_numpy(), dtype=np.int64)])


def _members(array: Any) -> Iterator[tuple[str, Any]]:
    """Arrays that hold no struct, each with the end of its name. A list of structs gives a list for each member."""
    array = _plain(array)
    if pa.types.is_struct(array.type):
        for field, member in zip(array.type, array.flatten(), strict=True):
            yield from ((f"/{field.name}{suffix}", part) for suffix, part in _members(member))
    elif _is_list(array) and pa.types.is_nested(array.type.value_type):
        for suffix, part in _members(array.flatten()):
            if suffix:
                part = pa.LargeListArray.from_arrays(_row_splits(array), part, mask=array.is_null())
            yield suffix, part if suffix else array
    else:
        yield "", array


def _column(array: Any, note: Note) -> Any:
    if pa.types.is_null(array.type):
        return np.full(len(array), None)
    has_gaps = array.null_count and not (note.nat and is_time(array.type, note.dtype))
    present = array.drop_null() if has_gaps else array
    if note.rows:
        rows = _objects(present, note)
        if note.sequence and rows:
            lengths = np.zeros(len(array) + 1, np.int64)
            lengths[1:][~_nulls(array)] = [len(row) for row in rows]
            return Ragged(np.concatenate(rows), np.cumsum(lengths), sequence=True)
        return _with_gaps(rows, _nulls(array))
    values = _values(present, note, 0)
    if _is_list(array) and pa.types.is_null(array.type.value_type):
        return _with_gaps([[] for _ in range(len(present))], _nulls(array))
    if not has_gaps:
        return values
    if isinstance(values, Ragged):
        # An object array could not say that its rows are steps. A missing feature list reads as an empty one anyway.
        if note.sequence:
            return Ragged(values.values, _row_splits(array), sequence=True)
        return _with_gaps(values, _nulls(array))
    data, mask = np.zeros((len(array), *values.shape[1:]), values.dtype), np.ones((len(array), *values.shape[1:]), bool)
    if data.dtype == object:
        data.fill(type(values.flat[0])() if values.size else b"")
    held = ~_nulls(array)
    data[held], mask[held] = values, False
    return np.ma.MaskedArray(data, mask)


def _with_gaps(rows: Any, missing: NDArray[Any]) -> NDArray[Any]:
    column = np.full(len(missing), None)
    column[~missing] = np.fromiter(rows, object, len(rows))
    return column


def _values(array: Any, note: Note, level: int) -> Any:
    """An array or `Ragged`, for what lies within `level` lists."""
    array = _plain(array)
    if array.null_count and not is_time(array.type, note.dtype):
        raise SchemaError("a list holds a null; only a whole record's value can be missing, so fill or drop it")
    if isinstance(array.type, pa.FixedShapeTensorType):
        return as_complex(shape_arrow_tensors(_values(array.storage.flatten(), note, level + 1), array), note.dtype)
    if not _is_list(array):
        return from_flat(array, note.dtype)
    values, splits = _values(array.flatten(), note, level + 1), _row_splits(array)
    if level >= note.ragged and not isinstance(values, Ragged):
        shape = _row_shape(array, np.diff(splits), values.shape[1:], note, level)
        if shape is not None:
            return as_complex(values.reshape(len(array), *shape), note.dtype)
    return Ragged(values, splits, sequence=note.sequence and not level)


def _row_shape(lists: Any, lengths: Any, inner: tuple[int, ...], note: Note, level: int) -> tuple[int, ...] | None:
    """The shape that all rows have, if they are to be an array. Even lists within a list are a matrix."""
    if note.shape and not inner and (lengths == math.prod(note.shape)).all():
        return note.shape
    if pa.types.is_fixed_size_list(lists.type):
        return (lists.type.list_size, *inner)
    return (lengths[0], *inner) if level and len(lengths) and (lengths == lengths[0]).all() else None


def _objects(array: Any, note: Note) -> list[Any]:
    if note.rows == "encoded" and str(array.type) in ("binary", "large_binary"):
        return [decode(payload).get("value") for payload in array.to_pylist()]
    members = dict(_members(array))
    if note.rows != "shaped" or list(members) != ["/data", "/shape"] or not all(map(_is_list, members.values())):
        raise SchemaError(f"its metadata does not agree with its type, {array.type}")
    data, shapes = _values(members["/data"], Note(note.dtype, ragged=1), 0), _values(members["/shape"], Note(), 0)
    if shapes.dtype != np.int64:
        raise SchemaError(f"its shapes are {shapes.dtype}, not int64")
    return [_reshaped(row, shape, note.dtype) for row, shape in zip(data, shapes, strict=True)]


def _reshaped(values: NDArray[Any], shape: NDArray[Any], dtype: str) -> Any:
    return as_complex(values.reshape(1, *shape), dtype)[0]
