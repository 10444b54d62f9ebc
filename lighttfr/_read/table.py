"""Decoded values, as `record` and `block` give them and before a schema has shaped them.

A table is sparse: a feature takes room only in the records that have it. Defaults and masks for the others are added
last, by `results`, because they depend on the schema and on whether examples or columns are wanted.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from .._bytes import Array
from .._schema.ragged import Nested
from .types import FeatureType, merge


class DecodedRecord(NamedTuple):
    """One record's values and their types, by name. `kindless` are the names that it lists without giving a value."""

    values: dict[str, Any]
    types: dict[str, FeatureType]
    kindless: set[str]


@dataclass(slots=True)
class Column:
    """One feature of a table: `data[i]` is its value in record `rows[i]`, and `type` covers them all. Rows ascend.

    `data` is an array or a Ragged if it was decoded vectorised, and a list if it was decoded a record at a time.
    """

    rows: Array
    data: Nested | list[Any]
    type: FeatureType


@dataclass(slots=True)
class Table:
    """`size` decoded records, by feature. `kindless` has the rows that list a name without giving a value."""

    size: int
    columns: dict[str, Column] = field(default_factory=dict)
    kindless: dict[str, Array] = field(default_factory=dict)

    def cut(self, start: int, stop: int) -> "Table":
        """A range of the records, for a batch. It may lack `kindless`, since columns treat those as missing."""
        if (start, stop) == (0, self.size):
            return self
        part = Table(stop - start)
        every_row = np.arange(part.size, dtype=np.int64)
        for name, column in self.columns.items():
            if len(column.rows) == self.size:
                part.columns[name] = Column(every_row, column.data[start:stop], column.type)
                continue
            first, last = column.rows.searchsorted([start, stop]).tolist()
            if first < last:
                part.columns[name] = Column(column.rows[first:last] - start, column.data[first:last], column.type)
        return part

    def add(self, records: Iterable[tuple[int, DecodedRecord]]) -> None:
        """Add records that were decoded one at a time, each given with its row."""
        values: dict[str, dict[int, Any]] = defaultdict(dict)
        # The inner dicts serve as sets that keep their order, so every process merges the types alike.
        types: dict[str, dict[FeatureType, None]] = defaultdict(dict)
        kindless: dict[str, list[int]] = defaultdict(list)
        for row, record in records:
            for name, value in record.values.items():
                values[name][row] = value
                types[name][record.types[name]] = None
            for name in record.kindless:
                kindless[name].append(row)

        for name, value_by_row in values.items():
            self._add_values(name, value_by_row, reduce(merge, types[name]))
        for name, rows in kindless.items():
            self.kindless[name] = np.union1d(self.kindless.get(name, rows), rows)

    def _add_values(self, name: str, value_by_row: dict[int, Any], feature_type: FeatureType) -> None:
        if existing := self.columns.get(name):
            value_by_row.update(zip(existing.rows.tolist(), existing.data, strict=True))
            feature_type = merge(existing.type, feature_type)
        rows = sorted(value_by_row)
        self.columns[name] = Column(np.array(rows, np.int64), [value_by_row[row] for row in rows], feature_type)
