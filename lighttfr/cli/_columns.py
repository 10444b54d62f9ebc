"""Going through a source a batch at a time, and looking into the columns whatever their form."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from .. import Ragged, Reader
from ._sources import Sources
from ._terminal import progress

Columns = dict[str, Any]

_BATCH_BYTES = 1 << 24
_MOST_BATCH_RECORDS = 4096


def batch_size(record_bytes: int) -> int:
    return max(1, min(_MOST_BATCH_RECORDS, _BATCH_BYTES // max(1, record_bytes)))


def rows_in(columns: Columns) -> int:
    return len(next(iter(columns.values()), ()))


class Scan:
    """Passes over the columns of a source. After one pass `reader.schema` covers every record."""

    def __init__(self, sources: Sources, features: list[str] | None = None) -> None:
        self.reader = Reader(sources.rewound(), features=features)

    def __iter__(self) -> Iterator[Columns]:
        expect_widening()
        return progress(self.reader.batches(_MOST_BATCH_RECORDS, max_bytes=_BATCH_BYTES), rows_in)


def expect_widening() -> None:
    """The advice to declare a Field is for programs. A command that looks at every record has no use for it."""
    warnings.filterwarnings("ignore", "(?s).*is wider from here on")


def present_rows(column: Any) -> Any:
    """Which records have a value. A column does not tell an empty list from a missing one."""
    if isinstance(column, Ragged):
        return np.diff(column.row_splits) > 0
    if np.ma.isMaskedArray(column):
        return ~np.ma.getmaskarray(column).any(axis=tuple(range(1, column.ndim)))
    if column.dtype == object and column.ndim == 1:
        return np.array([value is not None for value in column], bool)
    return np.ones(len(column), bool)


def numbers_in(column: Any) -> Iterator[Any]:
    """The real numbers of a column, as flat arrays."""
    if isinstance(column, Ragged):
        yield from numbers_in(column.values)
    elif column.dtype == object:
        for value in column if column.ndim == 1 and not np.ma.isMaskedArray(column) else ():
            if isinstance(value, Ragged | np.ndarray | np.number):
                yield from numbers_in(value)
    elif column.dtype.kind in "biuf" or column.dtype.name == "bfloat16":
        values = column.compressed() if np.ma.isMaskedArray(column) else column.reshape(-1)
        yield values.astype(np.float32) if values.dtype.name == "bfloat16" else values
