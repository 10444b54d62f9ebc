"""Reading a source a batch at a time, and looking into its columns.

Batches are limited in records and in bytes, so a source may be larger than memory. A column may be a plain array, a
masked array, an array of objects or a `Ragged`; `present_rows` and `numbers_in` hide the difference.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from .. import Field, Ragged, Reader, SchemaError, Writer
from .._errors import WideningWarning
from .progress import Progress
from .sources import Sources

Columns = dict[str, Any]

_BATCH_BYTES = 1 << 24
_MOST_BATCH_RECORDS = 4096


class Scan:
    """The batches of a source, as often as it is iterated. After one pass, `reader.schema` covers every record."""

    def __init__(
        self, sources: Sources, features: list[str] | None, progress: Progress, reader: type[Reader] = Reader
    ) -> None:
        self.reader = sources.examples(features, reader)
        self._progress = progress

    def __iter__(self) -> Iterator[Columns]:
        batches = self.reader.batches(_MOST_BATCH_RECORDS, max_bytes=_BATCH_BYTES)
        return self._progress.track(batches, rows_in)

    def settle_schema(self) -> dict[str, Field]:
        """Take a pass only for the schema. In later passes, every batch has every feature in the same form."""
        for _ in self:
            pass
        return self.reader.schema

    def names_of_mixed_encoding(self) -> set[str]:
        """The features that had one dtype so far, but not one encoding. `reader.schema` does not show this."""
        types = self.reader._tracker.schema.types
        return {name for name, seen in types.items() if seen.dtype is not None and seen.encoding is None}


@contextmanager
def expecting_widening() -> Iterator[None]:
    """Ignore `WideningWarning` inside the block. Its advice, to declare a Field, is for callers that pass a schema."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", WideningWarning)
        yield


def batch_size(record_bytes: int) -> int:
    """How many records of this size go in one batch."""
    fitting = _BATCH_BYTES // max(1, record_bytes)
    return max(1, min(_MOST_BATCH_RECORDS, fitting))


def rows_in(columns: Columns) -> int:
    """The number of records in a batch, or 0 if it has no features to tell by."""
    first_column = next(iter(columns.values()), ())
    return len(first_column)


def write_rows(writer: Writer, columns: Columns, rows: int, first: int) -> None:
    """Write a batch of `rows` records, even if it has no features. A refusal counts its record from `first`."""
    try:
        if columns:
            writer.write_batch(columns)
        else:
            for _ in range(rows):
                writer.write({})
    except SchemaError as error:
        if error.index is not None:
            error.index += first
        raise


def present_rows(column: Any) -> Any:
    """A bool array of which records have a value. An empty list counts as missing: a column stores both alike."""
    if isinstance(column, Ragged):
        return np.diff(column.row_splits) > 0
    if np.ma.isMaskedArray(column):
        inner_axes = tuple(range(1, column.ndim))
        return ~np.ma.getmaskarray(column).any(axis=inner_axes)
    if column.dtype == object and column.ndim == 1:
        return np.array([value is not None for value in column], bool)
    return np.ones(len(column), bool)


def numbers_in(column: Any) -> Iterator[Any]:
    """The real numbers of a column, as flat arrays."""
    if isinstance(column, Ragged):
        yield from numbers_in(column.values)
        return
    is_masked = np.ma.isMaskedArray(column)
    is_bfloat16 = column.dtype.name == "bfloat16"
    if column.dtype == object and column.ndim == 1 and not is_masked:
        for value in column:
            if isinstance(value, Ragged | np.ndarray | np.number):
                yield from numbers_in(value)
    elif column.dtype.kind in "biuf" or is_bfloat16:
        values = column.compressed() if is_masked else column.reshape(-1)
        yield values.astype(np.float32) if is_bfloat16 else values
