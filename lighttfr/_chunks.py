"""Whatever `save` takes, as chunks of bounded size: columns for a run of records, or single examples.

Other libraries are recognised by the attributes of their types, so that none is imported but PyArrow, and that only
for data that comes as Arrow.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sized
from typing import Any, NamedTuple

import numpy as np

from ._errors import SchemaError, TFRecordError, list_names, locate
from ._records.sources import is_reader
from ._schema.values import as_value
from ._write.inputs import as_example, is_example, is_frame, named_columns

_CHUNK_BYTES = 1 << 23
_MOST_CHUNK_ROWS = 1 << 16
# For rows whose size is not known before they are read.
_ROWS_OF_UNKNOWN_SIZE = 64
# Examples become columns unless that takes this many times more cells than they have values.
_MOST_CELLS_A_VALUE = 16


class Chunk(NamedTuple):
    """Values by flat name: columns as `Writer.write_batch` takes them, or one example as `Writer.write` does."""

    values: dict[str, Any]
    is_example: bool = False


def chunks_of(data: Any) -> Iterator[Chunk]:
    """The records of `data`, in order. Columns that are in memory already are one chunk.

    Use each chunk before asking for the next: a generator may fill the same array again.
    """
    columns = columns_in_memory(data)
    if columns is not None:
        yield Chunk(columns)
    elif isinstance(data, Mapping):
        yield from _from_hdf5(named_columns(data))
    elif is_reader(data):
        yield from _from_items(_with_feature_lists(data))
    elif _has(data, "collect_batches"):
        # A Polars LazyFrame.
        yield from _from_items(data.collect_batches())
    elif _is_hugging_face(data) and data.format["type"] != "custom":
        yield from _from_hugging_face(data)
    elif _has(data, "__arrow_c_stream__"):
        yield from _from_arrow(data)
    else:
        yield from _from_items(iterate(data))


def columns_in_memory(data: Any) -> dict[str, Any] | None:
    """All of `data` as flat columns, or None if it has to be read a chunk at a time. A stream is not touched."""
    if isinstance(data, list | tuple):
        return _transposed(data)
    if isinstance(data, Mapping):
        columns = named_columns(data)
        if any(map(_is_hugging_face, columns.values())):
            raise SchemaError(f"these are several datasets; save each by itself: {list_names(columns)}")
        return None if _are_in_hdf5(columns) else columns
    if _has(data, "collect_batches"):
        return None
    if is_frame(data):
        return _from_frame(data)
    is_stream = _has(data, "__arrow_c_stream__") or _is_iterable(data)
    if is_stream and not isinstance(data, np.ndarray | str | bytes | os.PathLike):
        return None
    return named_columns(data)


def is_table(data: Any) -> bool:
    """Whether this holds rows, though it may have `items` as an example does."""
    if type(data) is dict:
        return False
    return is_frame(data) or (_has(data, "__arrow_c_stream__") and not is_example(data))


def iterate(items: Any) -> Iterator[Any]:
    """`iter`, but a map-style dataset ends at its length, since it need not raise IndexError past it."""
    if isinstance(items, Iterable) or not _is_iterable(items):
        iterator: Iterator[Any] = iter(items)
        return iterator
    return (items[index] for index in range(len(items)))


def _is_iterable(data: Any) -> bool:
    return isinstance(data, Iterable) or (isinstance(data, Sized) and _has(data, "__getitem__"))


def _has(data: Any, attribute: str) -> bool:
    # The type is asked, because tables give their columns as attributes.
    return hasattr(type(data), attribute)


def _rows_a_chunk(size: int, rows: int) -> int:
    """How many rows make a chunk, if `rows` of them take `size` bytes."""
    return max(1, min(_CHUNK_BYTES * rows // max(size, 1), _MOST_CHUNK_ROWS))


def _from_items(items: Iterable[Any]) -> Iterator[Chunk]:
    """Each item is an example, or a table of several."""
    for index, item in enumerate(items):
        if is_table(item):
            yield from chunks_of(item)
        else:
            yield Chunk(_example_at(index, item), is_example=True)


def _with_feature_lists(reader: Any) -> Iterator[dict[str, Any]]:
    """An example does not show which of its arrays are feature lists. Its reader's schema does, once it has one."""
    names: set[str] = set()
    feature_lists: set[str] = set()
    for example in iterate(reader):
        if not names.issuperset(example):
            names.update(example)
            feature_lists = {name for name, field in reader.schema.items() if field.sequence}
        for name in feature_lists.intersection(example):
            if value := as_value(example[name], is_sequence=True):
                example[name] = value._replace(sequence=True)
        yield example


def _example_at(index: int, item: Any) -> dict[str, Any]:
    try:
        return as_example(item)
    except TFRecordError as error:
        raise locate(error, index=index) from None


def _transposed(items: list[Any] | tuple[Any, ...]) -> dict[str, Any] | None:
    """A list of examples as columns, in which integers are promoted by later floats too. None if it does not suit."""
    if any(map(is_table, items)):
        return None
    examples = [_example_at(index, item) for index, item in enumerate(items)]
    names = dict.fromkeys(name for example in examples for name in example)
    if not names or len(names) * len(examples) > _MOST_CELLS_A_VALUE * sum(map(len, examples)):
        return None
    return {name: [example.get(name) for example in examples] for name in names}


def _from_frame(frame: Any) -> dict[str, Any]:
    """A DataFrame's columns. Polars's structs go through Arrow, since NumPy would drop the names of their members."""
    columns = named_columns(frame)
    structs = []
    for name, column in columns.items():
        types = _polars_types(column.dtype) if _has(column, "to_physical") else set()
        if types & {"Int128", "UInt128"}:
            raise SchemaError("128-bit integers cannot be stored; cast them to 64 bits", feature=name)
        if "Struct" in types:
            structs.append(name)
    if not structs:
        return columns
    from .arrow import from_arrow

    members = from_arrow(frame.select(columns.pop(name) for name in structs).to_arrow())
    if repeated := members.keys() & columns.keys():
        raise SchemaError("two columns have this name; rename one", feature=min(repeated))
    return columns | members


def _polars_types(dtype: Any) -> set[str]:
    """The names of a Polars type and of all types within it."""
    inner = [dtype.inner] if hasattr(dtype, "inner") else [field.dtype for field in getattr(dtype, "fields", ())]
    return {type(dtype).__name__}.union(*map(_polars_types, inner))


def _are_in_hdf5(columns: dict[str, Any]) -> bool:
    """Whether some columns are HDF5 datasets, and all are arrays of one length, which can be cut alike."""
    arrays = columns.values()
    if not any(_has(array, "read_direct") for array in arrays):
        return False
    if not all((_has(array, "read_direct") or isinstance(array, np.ndarray)) and array.shape for array in arrays):
        return False
    return len({len(array) for array in arrays}) == 1


def _from_hdf5(columns: dict[str, Any]) -> Iterator[Chunk]:
    arrays = columns.values()
    rows = len(next(iter(arrays)))
    step = _rows_a_chunk(sum(array.size * array.dtype.itemsize for array in arrays), rows)
    if any(array.dtype.hasobject for array in arrays):
        step = min(step, _ROWS_OF_UNKNOWN_SIZE)
    for start in range(0, rows, step):
        yield Chunk(named_columns({name: array[start : start + step] for name, array in columns.items()}))


def _from_arrow(data: Any) -> Iterator[Chunk]:
    from .arrow._from_arrow import depends_on_other_rows, from_arrow, tables_of

    for table in tables_of(data):
        # Whether lists in lists are matrices depends on all rows, so they are not cut.
        is_whole = any(map(depends_on_other_rows, table.schema))
        step = max(1, len(table)) if is_whole else _rows_a_chunk(table.nbytes, len(table))
        for start in range(0, len(table), step):
            yield Chunk(from_arrow(table.slice(start, step)))


def _is_hugging_face(data: Any) -> bool:
    return _has(data, "with_format") and _has(data, "flatten_indices") and not isinstance(data, Mapping)


def _from_hugging_face(dataset: Any) -> Iterator[Chunk]:
    """The rows as the dataset gives them. Its own table lacks what `shuffle`, `select` and `filter` did."""
    from .arrow._from_arrow import from_arrow, with_files_embedded

    shown = None if dataset.format["output_all_columns"] else dataset.format["columns"]
    features = dataset.features
    step = _rows_a_chunk(dataset.data.nbytes, dataset.data.num_rows)
    if any(hasattr(feature, "embed_storage") for feature in features.values()):
        step = min(step, _ROWS_OF_UNKNOWN_SIZE)
    for table in dataset.with_format("arrow", columns=shown).iter(step):
        yield Chunk(from_arrow(with_files_embedded(table, features)))
