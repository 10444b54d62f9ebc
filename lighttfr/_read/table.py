"""Decoded records before a schema has shaped them. A feature takes room only in the records that have it."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np

from .._bytes import Array
from .._schema.ragged import Nested
from .record import DecodedRecord
from .types import FeatureType, merge


@dataclass(slots=True)
class Column:
    """`data` has an item for each of `rows`, which ascend. A list holds values that were restored one by one."""

    rows: Array
    data: Nested | list[Any]
    trait: FeatureType


@dataclass(slots=True)
class Table:
    size: int
    columns: dict[str, Column] = field(default_factory=dict)
    kindless: dict[str, Array] = field(default_factory=dict)

    def cut(self, start: int, stop: int) -> "Table":
        """These records, for a batch. There a feature with no kind is simply missing."""
        if (start, stop) == (0, self.size):
            return self
        result, every = Table(stop - start), np.arange(stop - start)
        for name, column in self.columns.items():
            if len(column.rows) == self.size:
                result.columns[name] = Column(every, column.data[start:stop], column.trait)
            else:
                first, last = column.rows.searchsorted([start, stop]).tolist()
                if first < last:
                    result.columns[name] = Column(
                        column.rows[first:last] - start, column.data[first:last], column.trait
                    )
        return result

    def add(self, records: Iterable[tuple[int, DecodedRecord]]) -> None:
        """Take in values that were restored a record at a time, given with their rows."""
        cells: dict[str, dict[int, Any]] = defaultdict(dict)
        traits: dict[str, set[FeatureType]] = defaultdict(set)
        kindless: dict[str, list[int]] = defaultdict(list)
        for row, record in records:
            for name, value in record.values.items():
                cells[name][row] = value
                traits[name].add(record.traits[name])
            for name in record.kindless:
                kindless[name].append(row)
        for name, values in cells.items():
            if known := self.columns.get(name):
                values.update(zip(known.rows.tolist(), known.data, strict=True))
                traits[name].add(known.trait)
            rows = sorted(values)
            # Sorted, because a set's order differs between processes.
            trait = reduce(merge, sorted(traits[name], key=repr))
            self.columns[name] = Column(np.array(rows), [values[row] for row in rows], trait)
        for name, rows in kindless.items():
            self.kindless[name] = np.union1d(self.kindless.get(name, rows), rows)
