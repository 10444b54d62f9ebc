"""Reading any record by its number."""

import operator
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ._bytes import Array
from ._errors import TFRecordError, locate
from ._read.columns import to_columns
from ._read.decoder import Decoder
from ._read.examples import to_example, to_examples
from ._read.sample import Sample
from ._read.schema import InferredSchema
from ._read.table import Table
from ._records.forks import only_in_this_process
from ._records.framing import size_limit
from ._records.index import format_index
from ._records.outputs import open_output
from ._records.random_access import RandomAccess
from ._records.scan import ignore
from ._records.sources import Source, Target, name_file, resolve
from ._schema.field import Field, Schema

# For fewer records than this, decoding one at a time is quicker.
_FEWEST_FOR_A_TABLE = 16


class Dataset:
    """Random access to the records of a source, for a PyTorch DataLoader, Grain, or plain indexing.

    `dataset[i]` is a dict. A slice, an index array or a mask gives a dict of columns. It can be pickled, and shared by
    threads and forked processes. Opening it finds where each record starts, from index files if there are any.

    source, schema, features, max_record_size: as for `Reader`.
    index: an `offset size` index file for each file of the source. True looks for one beside each file, and
        False uses none.
    """

    def __init__(
        self,
        source: Source,
        *,
        schema: Schema | None = None,
        features: Iterable[str] | None = None,
        index: Target | Sequence[Target] | bool = True,
        max_record_size: int | None = None,
    ) -> None:
        self._decoder = Decoder(schema, features)
        files = resolve(source)
        indexes = index if isinstance(index, bool) else list(map(name_file, _one_for_each(index, len(files))))
        self._records = RandomAccess(files, indexes, size_limit(max_record_size))
        self._settled: InferredSchema | None = None

    @property
    def paths(self) -> list[str]:
        """The files, in order."""
        return [file.path for file in self._records.files]

    @property
    def schema(self) -> dict[str, Field]:
        """A `Field` for each feature: as declared, completed from the first records, widened by those read since."""
        return self._settle().fields()

    def __len__(self) -> int:
        return len(self._records)

    def __getitem__(self, index: Any) -> dict[str, Any]:
        if isinstance(index, int | np.integer) or getattr(index, "ndim", None) == 0:
            return self._example(operator.index(index))
        return to_columns(self._tables(self._numbers(index), "columns"), self._settle())

    def __getitems__(self, indexes: Sequence[int]) -> list[dict[str, Any]]:
        """Several examples at once. PyTorch's DataLoader and Grain call this."""
        numbers = self._numbers(indexes)
        if len(numbers) < _FEWEST_FOR_A_TABLE:
            return list(map(self._example, numbers.tolist()))
        return [row for table in self._tables(numbers, "examples") for row in to_examples(table, self._settle())]

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return only_in_this_process(self._examples_in_order())

    def _examples_in_order(self) -> Iterator[dict[str, Any]]:
        for block in self._records.scan():
            for _, table in self._decoder.tables(block):
                self._settle().see(table, "examples")
                yield from to_examples(table, self._settle())

    def __repr__(self) -> str:
        # Grain compares this between processes before it restores a checkpoint.
        paths = self.paths
        names = repr(paths[0]) if len(paths) == 1 else f"{paths[0]!r} to {paths[-1]!r}, {len(paths)} files"
        return f"Dataset({names}, {len(self)} records)"

    def write_index(self, targets: Target | Sequence[Target] | None = None) -> list[str]:
        """Write an `offset size` index for each file, by default to its path plus ".idx". Returns the paths."""
        files = self._records.files
        if targets is None and any(file.is_copy for file in files):
            raise ValueError("a file object has no path to put an index beside; pass a target")
        defaults = [(file.path if file.filesystem else file.location) + ".idx" for file in files]
        written = []
        for target, bounds in zip(_one_for_each(targets or defaults, len(files)), self._records.bounds, strict=True):
            output = open_output(target, "w", atomic=True)
            try:
                for lines in format_index(bounds):
                    output.write(lines)
                output.finish()
                output.publish()
            finally:
                output.discard()
            written.append(output.path)
        return written

    def close(self) -> None:
        """Close the open files. They open again if more is read."""
        self._records.close()

    def __enter__(self) -> "Dataset":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _settle(self) -> InferredSchema:
        if self._settled is None:
            # A bad record is an error only for those who ask for it, unless the sample has no other.
            settled = Sample(self._decoder).take(self._records.scan(ignore), ignore)
            self._settled = settled if settled.traits else Sample(self._decoder).take(self._records.scan(), None)
        return self._settled

    def _example(self, index: int) -> dict[str, Any]:
        size = len(self._records)
        if not -size <= index < size:
            raise IndexError(f"there is no record {index} among {size}")
        try:
            record = self._decoder.record(self._records.read(index % size))
        except TFRecordError as error:
            raise locate(error, **self._records.place(index % size)) from None
        settled = self._settle()
        if not settled.covers_record(record.traits):
            table = Table(1)
            table.add([(0, record)])
            settled.see(table, "examples")
        return to_example(record, settled)

    def _numbers(self, index: Any) -> Array:
        size = len(self)
        if isinstance(index, slice):
            return np.arange(*index.indices(size))
        numbers = np.asarray(index)
        if numbers.dtype == bool and numbers.shape == (size,):
            return np.flatnonzero(numbers)
        if numbers.ndim != 1 or (numbers.size and numbers.dtype.kind not in "iu"):
            advice = "; lighttfr.load gives a feature's column" if isinstance(index, str) else ""
            raise TypeError(f"index a Dataset with an integer, a slice, a 1-D array of integers or a mask{advice}")
        if numbers.size and not -size <= int(numbers.min()) <= int(numbers.max()) < size:
            raise IndexError(f"records {numbers.min()} to {numbers.max()} are not all among {size}")
        return numbers.astype(np.int64) % max(size, 1)

    def _tables(self, numbers: Array, results: str) -> list[Table]:
        settled = self._settle()
        tables = [table for block in self._records.blocks(numbers) for _, table in self._decoder.tables(block)]
        for table in tables:
            settled.see(table, results)
        return tables


def _one_for_each(names: Any, count: int) -> list[Any]:
    listed = [names] if isinstance(names, str | os.PathLike) or hasattr(names, "write") else list(names)
    if len(listed) != count:
        raise ValueError(f"the source has {count} files, so it takes as many index files; got {len(listed)}")
    return listed
