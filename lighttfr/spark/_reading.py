"""Reading: a Spark partition for each part of the source, and an Arrow batch for each block of its records."""

from collections.abc import Iterator

import pyarrow as pa
from pyspark.sql.datasource import DataSourceReader, InputPartition
from pyspark.sql.types import BinaryType, StructField, StructType

from .. import Field, RecordReader, SchemaError
from .._cluster import plan_tasks, source_bytes
from .._read.decoder import DecodedBlock, Decoder
from .._records.scan import Block, OnLoss
from .._schema.dtypes import TEXT
from ._inference import infer_schema
from ._options import Options
from ._paths import sources_of
from ._to_spark import ColumnConverter
from ._types import PAYLOAD_COLUMN, check_payload_schema, column_types


def schema_of(options: Options) -> StructType:
    if options.record_type == "ByteArray":
        return StructType([StructField(PAYLOAD_COLUMN, BinaryType())])
    return infer_schema(_open(options))


def _open(options: Options) -> RecordReader:
    storage_options = options.storage_options
    sources = [source for path in options.paths for source in sources_of(path, storage_options)]
    return RecordReader(sources, on_error=options.on_error, storage_options=storage_options)


class SparkReader(DataSourceReader):
    """Plans the partitions on the driver, and reads one in each task."""

    def __init__(self, options: Options, schema: StructType, is_inferred: bool) -> None:
        self._options = options
        is_raw = options.record_type == "ByteArray"
        self._batcher = _PayloadBatcher(schema) if is_raw else _ExampleBatcher(schema, is_inferred)

    def partitions(self) -> list[InputPartition]:
        reader = _open(self._options)
        return list(map(InputPartition, plan_tasks(reader, self._options.partitions, source_bytes(reader))))

    def read(self, partition: InputPartition) -> Iterator[pa.RecordBatch]:
        with partition.value as reader:
            blocks, on_loss = reader._start_pass()
            for block in blocks:
                yield from self._batcher.batches(block, on_loss)


class _PayloadBatcher:
    """Makes a row of each payload, whatever it holds."""

    def __init__(self, schema: StructType) -> None:
        check_payload_schema(schema)
        self._schema = pa.schema([pa.field(schema[0].name, pa.binary(), schema[0].nullable)])

    def batches(self, block: Block, on_loss: OnLoss | None) -> Iterator[pa.RecordBatch]:
        yield pa.record_batch([pa.array(block.payloads.to_list(), pa.binary())], schema=self._schema)


class _ExampleBatcher:
    """Makes a row of each Example or SequenceExample."""

    def __init__(self, schema: StructType, is_inferred: bool) -> None:
        columns = column_types(schema)
        self._converters = {
            column.name: ColumnConverter(column, field.nullable, is_inferred)
            for column, field in zip(columns, schema, strict=True)
        }
        # Arrow takes text as bytes, and checks it faster than Python would decode it.
        text = {column.name: Field("bytes") for column in columns if column.dtype in TEXT}
        # With an inferred schema all features are decoded, so that one which the sample lacked is noticed.
        self._decoder = Decoder(text, None if is_inferred else self._converters)

    def batches(self, block: Block, on_loss: OnLoss | None) -> Iterator[pa.RecordBatch]:
        for decoded in self._decoder.tables(block, on_loss):
            self._refuse_unknown_features(decoded)
            yield self._to_batch(decoded)

    def _refuse_unknown_features(self, decoded: DecodedBlock) -> None:
        for name, column in decoded.table.columns.items():
            if name not in self._converters:
                raise SchemaError(
                    "the sample that the schema was inferred from lacks it; give a schema, with or without it",
                    feature=name,
                    **decoded.block.place(int(column.rows[0])),
                )

    def _to_batch(self, decoded: DecodedBlock) -> pa.RecordBatch:
        converters = self._converters.values()
        if not converters:
            # Records with no features still count as rows.
            return pa.record_batch({"rows": pa.nulls(decoded.table.size)}).select([])
        schema = pa.schema([converter.field for converter in converters])
        return pa.record_batch([converter.convert(decoded) for converter in converters], schema=schema)
