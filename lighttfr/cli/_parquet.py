"""Parquet files, a row group at a time."""

from contextlib import ExitStack

from .. import SchemaError, TFRecordError, Writer
from .._errors import require
from ._columns import Scan, batch_size, rows_in
from ._sources import Sources
from ._terminal import progress


def import_records(sources: Sources, writer: Writer, features: list[str] | None) -> None:
    parquet = require("pyarrow.parquet", "arrow")
    from ..arrow import from_arrow

    for path, stream in sources.files():
        try:
            file = parquet.ParquetFile(stream)
            for name in set(features or ()).difference(file.schema_arrow.names):
                raise SchemaError(f"there is no such column among {file.schema_arrow.names}", feature=name)
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            size = batch_size(max((group.total_byte_size // max(1, group.num_rows) for group in groups), default=0))
            for batch in progress(file.iter_batches(size, columns=features), len):
                writer.write_batch(from_arrow(batch))
        except TFRecordError as error:
            error.path = path
            raise
        except require("pyarrow", "arrow").ArrowInvalid as error:
            raise TFRecordError(str(error), path=path) from None


def export_records(sources: Sources, path: str, features: list[str] | None) -> int:
    parquet = require("pyarrow.parquet", "arrow")
    from ..arrow import to_arrow

    # A Parquet file has one schema, so a first pass lets every record widen it.
    scan, names = Scan(sources, features), set[str]()
    for columns in scan:
        names.update(columns)
    schema, total = scan.reader.schema, 0
    for name in names - schema.keys():
        raise SchemaError("too many new names appear late in the source; convert to JSON Lines", feature=name)
    for name in (name for name, field in schema.items() if field.dtype is None):
        raise SchemaError(
            "its type differs between records, and a Parquet column has one; convert to JSON Lines", feature=name
        )
    if not schema:
        raise TFRecordError("the source has no features, and a Parquet file needs a column")
    with ExitStack() as stack:
        writer = None
        for columns in scan:
            batch = to_arrow(columns, schema)
            writer = writer or stack.enter_context(parquet.ParquetWriter(path, batch.schema))
            writer.write_batch(batch)
            total += rows_in(columns)
    return total
