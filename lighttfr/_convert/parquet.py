"""Parquet files, read and written a batch at a time.

`lighttfr.arrow` maps the types. PyArrow is optional, so it and that module are imported only when they are needed.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any

from .. import Field, Ragged, SchemaError, TFRecordError, Writer
from .._errors import require
from .columns import Columns, Scan, batch_size, rows_in, write_rows
from .progress import Progress
from .selection import Selection
from .sources import Sources


def import_records(
    sources: Sources, open_writer: Callable[..., Writer], selection: Selection, progress: Progress
) -> None:
    """Write a record for each row of each file, to the writer that `open_writer(schema=...)` returns."""
    schema = dict.fromkeys(_find_feature_lists(sources, selection, progress), Field(sequence=True))
    with open_writer(schema=schema) as writer:
        for path, stream in sources.files():
            with _opened(path, stream) as file:
                first = 0
                names = selection.columns_to_read(file.schema_arrow.names, "column")
                for rows, columns in _batches(file, names, selection, progress):
                    write_rows(writer, columns, rows, first)
                    first += rows


@contextmanager
def _opened(path: str, stream: IO[bytes]) -> Iterator[Any]:
    """A `ParquetFile`, whose path every error in the block gets."""
    parquet, pyarrow = require("pyarrow.parquet"), require("pyarrow")
    try:
        yield parquet.ParquetFile(stream)
    except TFRecordError as error:
        error.path = path
        raise
    except pyarrow.ArrowInvalid as error:
        raise TFRecordError(str(error), path=path) from None


def _batches(file: Any, names: list[str], selection: Selection, progress: Progress) -> Iterator[tuple[int, Columns]]:
    """The number of rows and the features of each batch of these columns."""
    from ..arrow._from_arrow import columns_of

    for batch in progress.track(file.iter_batches(batch_size(_row_bytes(file)), columns=names), len):
        yield len(batch), columns_of(batch, selection.reads)


def _find_feature_lists(sources: Sources, selection: Selection, progress: Progress) -> set[str]:
    """The features whose inner lists differ in length somewhere. Earlier batches would pass for matrices."""
    require("pyarrow")
    from ..arrow._from_arrow import depends_on_other_rows

    found = set()
    for path, stream in sources.files():
        with _opened(path, stream) as file:
            chosen = selection.columns_to_read(file.schema_arrow.names, "column")
            names = [field.name for field in file.schema_arrow if field.name in chosen and depends_on_other_rows(field)]
            for _, columns in _batches(file, names, selection, progress) if names else ():
                found |= {name for name, column in columns.items() if _has_ragged_rows(column)}
    return found


def _has_ragged_rows(column: Any) -> bool:
    if isinstance(column, Ragged):
        return isinstance(column.values, Ragged)
    return column.dtype == object and any(isinstance(row, Ragged) for row in column)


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
