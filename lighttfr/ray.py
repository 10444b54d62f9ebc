"""TFRecord files in and out of Ray Data, with no TensorFlow on the workers.

Ray's file-based datasource gives a task whole files and inflates them by suffix, and its file-based datasink writes
under the final name. So these build on the plain `Datasource` and `Datasink`, and lighttfr opens the files.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from . import Field, Ragged, Reader, SchemaError
from ._cluster import MOST_TASK_BYTES, ShardJob, plan_tasks, source_bytes
from ._errors import require
from ._records.urls import StorageOptions, name_as_text
from ._secrets import hide_in_path

if not TYPE_CHECKING:
    require("ray.data")

import pyarrow as pa
from ray.data import Dataset, Datasink, Datasource, ReadTask, read_datasource
from ray.data.block import BlockAccessor, BlockMetadata
from ray.data.extensions import ArrowPythonObjectType, ArrowTensorTypeV2, ArrowVariableShapedTensorType

from .arrow import from_arrow, to_arrow

__all__ = ["read_tfrecords", "write_tfrecords"]

_BATCH_RECORDS = 1 << 20
_BATCH_BYTES = 16 << 20


def read_tfrecords(
    source: Any,
    *,
    schema: Mapping[str, Field] | None = None,
    features: Iterable[str] | None = None,
    on_error: str = "raise",
    max_record_size: int | None = None,
    storage_options: StorageOptions | None = None,
    **ray_options: Any,
) -> Dataset:
    """A Ray dataset with a row for each record. The options are those of `Reader`, and every node must see the files.

    ray_options: for `ray.data.read_datasource`, such as `override_num_blocks` and `concurrency`.
    """
    reader = Reader(
        source,
        schema=schema,
        features=features,
        on_error=on_error,
        max_record_size=max_record_size,
        storage_options=storage_options,
    )
    datasource = _TFRecordDatasource(reader, ray_options.get("override_num_blocks"))
    if ray_options.get("override_num_blocks") is None:
        ray_options["override_num_blocks"] = max(1, len(datasource.parts))
    return read_datasource(datasource, **ray_options)


class _TFRecordDatasource(Datasource):
    """A `Reader` as Ray read tasks, one for each of its parts."""

    def __init__(self, reader: Reader, tasks: int | None) -> None:
        super().__init__()
        with reader:
            first = next(reader.batches(1), {})
        self._inferred = _to_block(first, reader.schema).schema
        self._size = source_bytes(reader)
        self.parts = plan_tasks(reader, tasks, self._size)

    def estimate_inmemory_data_size(self) -> int:
        # Told of larger tasks, Ray would cut each of their blocks, which are small already, into many.
        return min(self._size, len(self.parts) * MOST_TASK_BYTES)

    def get_read_tasks(
        self, parallelism: int, per_task_row_limit: int | None = None, data_context: Any = None
    ) -> list[ReadTask]:
        return [
            ReadTask(
                partial(_read_blocks, part, self._inferred),
                BlockMetadata(
                    num_rows=None, size_bytes=self._size // len(self.parts), exec_stats=None, input_files=part.paths
                ),
                self._inferred,
                per_task_row_limit,
            )
            for part in self.parts
        ]


def _read_blocks(reader: Reader, inferred: pa.Schema) -> Iterator[pa.Table]:
    """Ray joins blocks with other columns or with nulls, but not blocks in which a column has another type."""
    known = {field.name: field for field in inferred}
    with reader:
        for columns in reader.batches(_BATCH_RECORDS, max_bytes=_BATCH_BYTES):
            schema = reader.schema
            block = _to_block(columns, schema)
            for field in block.schema:
                if not field.equals(known.setdefault(field.name, field), check_metadata=True):
                    raise SchemaError(
                        "it is wider here than in the first records, and a Ray column has one type; declare a Field "
                        f"that covers all records, such as schema={{{field.name!r}: {schema[field.name]!r}}}",
                        path=reader.paths[0] if len(reader.paths) == 1 else None,
                        feature=field.name,
                    )
            yield block


def _to_block(columns: dict[str, Any], schema: dict[str, Field]) -> pa.Table:
    # Optional arrays become lists, which Ray's tensors are made of. A missing one then changes no type.
    lenient = {name: field if field.shape == () else replace(field, optional=True) for name, field in schema.items()}
    batch = to_arrow(columns, lenient)
    arrays = [_as_ray_tensors(batch[name], column, schema.get(name, Field())) for name, column in columns.items()]
    fields = [field.with_type(array.type) for field, array in zip(batch.schema, arrays, strict=True)]
    return pa.Table.from_arrays(arrays, schema=pa.schema(fields))


def _as_ray_tensors(array: pa.Array, column: Any, field: Field) -> pa.Array:
    """Ray's own tensor types reach a user's function as NumPy arrays with their dtype and shape."""
    # Complex numbers have their two parts on a last axis.
    parts = (2,) if column.dtype.kind == "c" or getattr(field.dtype, "kind", "") == "c" else ()
    if isinstance(column, Ragged):
        inner: tuple[Any, ...] = (*column.shape[2:], *parts)
        if not inner or None in inner or 0 in inner:
            return array
        splits = column.row_splits
        data = pa.LargeListArray.from_arrays(splits * np.prod(inner), array.values.storage.values)
        shapes = np.column_stack([np.diff(splits), np.broadcast_to(inner, (len(column), len(inner)))])
        rank = 1 + len(inner)
        shape = pa.FixedSizeListArray.from_arrays(shapes.reshape(-1), rank)
        storage = pa.StructArray.from_arrays([data, shape], ["data", "shape"])
        values, kind = data.type.value_type, ArrowVariableShapedTensorType(data.type.value_type, rank)
    elif pa.types.is_struct(array.type) and isinstance(field.shape, tuple):
        storage, values = array, array.type["data"].type.value_type
        kind = ArrowVariableShapedTensorType(values, len(field.shape) + len(parts))
    elif pa.types.is_list(array.type) or pa.types.is_large_list(array.type):
        storage, values = array, array.type.value_type
        kind = ArrowTensorTypeV2((*column.shape[1:], *parts), values)
    else:
        return array
    # Ray reads a tensor's buffer as NumPy would lay it out, which text and 32-bit dates are not.
    if not pa.types.is_primitive(values) or pa.types.is_date(values):
        return array
    return kind.wrap_array(storage.cast(kind.storage_type))


def write_tfrecords(
    dataset: Dataset,
    path: str | os.PathLike[str],
    mode: str = "w",
    *,
    concurrency: int | None = None,
    ray_remote_args: dict[str, Any] | None = None,
    **writer_options: Any,
) -> list[str]:
    """Write a shard for each task into the folder or URL `path`, which every node must see. Returns the shards' paths.

    mode: what happens to the shards of earlier calls. "w" removes them once all is written, "a" keeps them, and
        "x" refuses to start. Other files are left alone.
    writer_options: those of `Writer`.
    """
    if mode not in ("w", "a", "x"):
        raise ValueError(f"mode must be 'w', 'a' or 'x'; got {mode!r}")
    job = ShardJob(path, writer_options)
    earlier = job.earlier_shards()
    if earlier and mode == "x":
        advice = "pass mode='w' to replace them, or 'a' to add to them"
        raise FileExistsError(f"{hide_in_path(name_as_text(path))} holds shards already; {advice}")
    datasink = _TFRecordDatasink(job, earlier if mode == "w" else [])
    dataset.write_datasink(datasink, concurrency=concurrency, ray_remote_args=ray_remote_args)
    return datasink.paths


class _TFRecordDatasink(Datasink[str | None]):
    """A `ShardJob` as Ray write tasks. The shards that are `replaced` go once it is committed."""

    def __init__(self, job: ShardJob, replaced: list[str]) -> None:
        self._job = job
        self._replaced = replaced
        self.paths: list[str] = []

    def write(self, blocks: Iterable[Any], ctx: Any) -> str | None:
        return self._job.write(ctx.task_idx, map(_from_block, filter(len, blocks)))

    def on_write_complete(self, write_result: Any) -> None:
        folder = self._job.folder
        self.paths = list(map(folder.path_of, self._job.commit(write_result.write_returns)))
        folder.remove(self._replaced)

    def on_write_failed(self, error: Exception) -> None:
        # Once older shards are being removed, the new ones are the only whole copy.
        if not self.paths:
            self._job.abort()


def _from_block(block: Any) -> dict[str, Any]:
    table = BlockAccessor.for_block(block).to_arrow()
    own = {field.name: _rows(table[field.name]) for field in table.schema if _only_ray_reads(field.type)}
    if not isinstance(block, pa.Table):
        # Arrow would take a DataFrame's NaN and NaT for missing values.
        plain = (name for name, dtype in block.dtypes.items() if isinstance(dtype, np.dtype) and dtype.kind in "fmM")
        own |= {str(name): block[name].to_numpy() for name in plain}
    return from_arrow(table.drop_columns(list(own))) | own


def _only_ray_reads(kind: pa.DataType) -> bool:
    """Python objects, and tensors of NumPy's fixed-width str."""
    is_tensor = getattr(kind, "extension_name", "").startswith("ray.data.") and hasattr(kind, "shape")
    return isinstance(kind, ArrowPythonObjectType) or (is_tensor and pa.types.is_fixed_size_binary(kind.value_type))


def _rows(column: pa.ChunkedArray) -> list[Any]:
    return [row for chunk in column.chunks for row in chunk.to_numpy(zero_copy_only=False)]
