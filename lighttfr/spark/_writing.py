"""Writing: a shard for each Spark partition, committed as Spark's own formats do it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import Any

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql.datasource import DataSourceArrowWriter, WriterCommitMessage
from pyspark.sql.types import StructType

from .. import RecordReader, RecordWriter, SchemaError, TFRecordError, encode
from .._cluster import STAGING_PREFIX, StagedShardJob, TaskWriter
from .._records.names import is_side_file
from ._from_spark import BatchConverter
from ._options import Options
from ._types import check_payload_schema, column_types

_SUCCESS = "_SUCCESS"
# Hadoop, and so spark-tfrecord, knows a zlib stream only by this suffix.
_HADOOP_SUFFIXES: dict[str | None, str] = {"zlib": ".deflate"}
# What earlier jobs leave in a folder: parts of any format with their checksums, partitions, and work that was cut off.
_JOB_FILE = re.compile(rf"\.?part-.*|\.{_SUCCESS}\.crc")
_JOB_FOLDER = re.compile(rf"[^=]+=.*|_temporary|{re.escape(STAGING_PREFIX)}[0-9a-f]+")


@dataclass
class _Written(WriterCommitMessage):
    """What a task that has succeeded tells the driver."""

    report: str | None


class _PayloadWriter(RecordWriter):
    """A `RecordWriter` for batches of one binary column."""

    def write_batch(self, batch: pa.RecordBatch) -> None:
        if batch[0].null_count:
            raise SchemaError("a null is no record; filter it out", feature=batch.schema.names[0])
        for payload in batch[0].to_pylist():
            self.write(payload)


class SparkWriter(DataSourceArrowWriter):
    """Checks the schema on the driver, writes a shard in each task, and commits on the driver.

    Each of those runs in a process of its own, on a copy that was pickled before the first task.
    """

    def __init__(self, options: Options, schema: StructType, overwrite: bool) -> None:
        self._overwrite = overwrite
        self._storage_options = options.storage_options
        self._converter: BatchConverter | None = None
        writer_options: dict[str, Any] = {"compression": options.compression, "storage_options": self._storage_options}
        if options.record_type == "ByteArray":
            check_payload_schema(schema)
        else:
            self._converter = BatchConverter(column_types(schema), options.record_type == "SequenceExample")
            # A name that writers refuse fails here, not in every task.
            encode({name: [] for name in self._converter.fields}, plain=options.plain)
            writer_options |= {"schema": self._converter.fields, "plain": options.plain}
        writer_class = TaskWriter if self._converter else _PayloadWriter
        suffix = _HADOOP_SUFFIXES.get(options.compression)
        self._job = StagedShardJob(options.paths[-1], writer_options, writer_class, suffix)

    def write(self, iterator: Iterator[pa.RecordBatch]) -> _Written:
        batches = filter(len, iterator)
        columns = chain.from_iterable(map(self._converter.convert, batches)) if self._converter else batches
        return _Written(self._job.write(TaskContext.get().partitionId(), columns))

    def commit(self, messages: list[_Written]) -> None:
        """The marker is away for as long as the folder holds neither all the old data nor all the new."""
        folder = self._job.folder
        earlier = folder.files()
        was_marked = _SUCCESS in earlier
        if was_marked:
            folder.remove([_SUCCESS])
        try:
            self._job.commit(message.report for message in messages)
        except Exception:
            if was_marked:
                folder.touch(_SUCCESS)
            raise
        if self._overwrite:
            folder.remove(filter(self._is_data, earlier))
            for name in filter(_JOB_FOLDER.fullmatch, folder.subfolders()):
                folder.remove_subfolder(name)
        folder.touch(_SUCCESS)

    def abort(self, messages: list[_Written | None]) -> None:
        self._job.abort()

    def _is_data(self, name: str) -> bool:
        """Whether overwriting removes this file: a job wrote it, or a reader of the folder would read it."""
        if name == _SUCCESS:
            return False
        return bool(_JOB_FILE.fullmatch(name)) or not is_side_file(name, self._holds_records)

    def _holds_records(self, name: str) -> bool:
        path = self._job.folder.path_of(name)
        with suppress(TFRecordError), RecordReader(path, storage_options=self._storage_options) as reader:
            return next(iter(reader), None) is not None
        return False
