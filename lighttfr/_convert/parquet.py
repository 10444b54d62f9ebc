"""Parquet files, read and written a batch at a time.

`lighttfr.arrow` maps the types. PyArrow is optional, so it and that module are imported only when they are needed.
"""

from contextlib import ExitStack
from typing import Any

from .. import Field, SchemaError, TFRecordError, Writer
from .._errors import require
from .columns import Scan, batch_size, rows_in
from .progress import Progress
from .sources import Sources


def import_records(sources: Sources, writer: Writer, features: list[str] | None, progress: Progress) -> None:
    """Write a record for each row of each file."""
    parquet = require("pyarrow.parquet")
    pyarrow = require("pyarrow")
    from ..arrow import from_arrow

    for path, stream in sources.files():
        try:
            file = parquet.ParquetFile(stream)
            names = file.schema_arrow.names
            for name in features or ():
                if name not in names:
                    raise SchemaError(f"there is no such column among {names}", feature=name)
            batches = file.iter_batches(batch_size(_row_bytes(file)), columns=features)
            for batch in progress.track(batches, len):
                writer.write_batch(from_arrow(batch))
        except TFRecordError as error:
            error.path = path
            raise
        except pyarrow.ArrowInvalid as error:
            raise TFRecordError(str(error), path=path) from None


def export_records(
    sources: Sources, path: str, features: list[str] | None, progress: Progress, nested_lists: bool = False
) -> int:
    """Write a row for each record, and return their number."""
    parquet = require("pyarrow.parquet")
    from ..arrow import to_arrow

    scan = Scan(sources, features, progress)
    schema = _schema_of_all_records(scan)
    total = 0
    with ExitStack() as stack:
        writer = None
        for columns in scan:
            batch = to_arrow(columns, schema, nested_lists=nested_lists)
            if writer is None:
                writer = stack.enter_context(parquet.ParquetWriter(path, batch.schema))
            writer.write_batch(batch)
            total += rows_in(columns)
    return total


def _row_bytes(file: Any) -> int:
    """The mean size of a row, in the row group where that is largest."""
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    return max((group.total_byte_size // max(1, group.num_rows) for group in groups), default=0)


def _schema_of_all_records(scan: Scan) -> dict[str, Field]:
    """A Parquet file has one schema, so take a pass in which every record can widen it."""
    names: set[str] = set()
    for columns in scan:
        names.update(columns)
    schema = scan.reader.schema
    if left_out := names - schema.keys():
        raise SchemaError("too many new names appear late in the source; convert to JSON Lines", feature=min(left_out))
    for name, field in schema.items():
        if field.dtype is None:
            cause = "its type differs between records, and a Parquet column has one; convert to JSON Lines"
            raise SchemaError(cause, feature=name)
    if not schema:
        raise TFRecordError("no record with a feature is there to write, and a Parquet file needs a column")
    return schema
