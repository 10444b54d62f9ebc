"""Reading any record by its number.

`_records/random_access` finds and checks the payloads. They are decoded and shaped as a `Reader`'s are, with the same
sample, so both give the same values. A single record skips the tables, whose fixed cost pays only for many.
"""

import operator
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from ._bytes import Array
from ._errors import TFRecordError, locate
from ._read.layouts import Layouts
from ._read.results import to_columns, to_example, to_examples
from ._read.schema import SAMPLE_RECORDS, ResultForm, SchemaTracker
from ._records.downloads import RemoteFile
from ._records.files import NamedFile
from ._records.forks import only_in_this_process
from ._records.framing import size_limit
from ._records.index import format_index
from ._records.outputs import Output
from ._records.random_access import RandomAccess
from ._records.scan import Block
from ._records.sources import Source, Target, name_file, resolve
from ._records.targets import open_output, published
from ._records.uploads import open_upload
from ._records.urls import StorageOptions, index_name, is_name
from ._schema.field import Field, Schema
from ._secrets import hide_in_path

# For fewer records than this, decoding one at a time is quicker.
_FEWEST_FOR_A_TABLE = 16


class Dataset:
    """Random access to the records of a source, for a PyTorch DataLoader, Grain, or plain indexing.

    `dataset[i]` is a dict. A slice, an index array or a mask gives a dict of columns. It can be pickled, and shared by
    threads and forked processes. Opening it finds where each record starts, from index files if there are any.

    source, schema, features, max_record_size, storage_options: as for `Reader`.
    index: an `offset size` index file for each file of the source. True looks for one beside each file, and
        False uses none.
    """

    # A subclass with a decoder of its own has none.
    _layouts: Layouts | None = None

    def __init__(
        self,
        source: Source,
        *,
        schema: Schema | None = None,
        features: Iterable[str] | None = None,
        index: Target | Sequence[Target] | bool = True,
        max_record_size: int | None = None,
        storage_options: StorageOptions | None = None,
    ) -> None:
        self._tracker = SchemaTracker(schema, features)
        self._layouts = Layouts(self._tracker)
        self._storage_options = storage_options
        files = resolve(source, storage_options)
        indexes: list[NamedFile] | bool
        if isinstance(index, bool):
            indexes = index
        else:
            indexes = [name_file(name, storage_options) for name in _one_for_each(index, len(files))]
        self._records = RandomAccess(files, indexes, size_limit(max_record_size))

    @property
    def paths(self) -> list[str]:
        """The files, in order."""
        return [file.path for file in self._records.files]

    @property
    def schema(self) -> dict[str, Field]:
        """A `Field` for each feature: as declared, completed from the first records, widened by those read since."""
        return self._sampled_tracker().schema.fields()

    def __len__(self) -> int:
        return len(self._records)

    def __getitem__(self, index: Any) -> dict[str, Any]:
        if isinstance(index, int | np.integer) or getattr(index, "ndim", None) == 0:
            return self._example(operator.index(index))
        numbers = self._record_numbers(index)
        tracker = self._sampled_tracker()
        tables = tracker.read_for_one_batch(self._records.blocks(numbers))
        return to_columns(tables, tracker.schema)

    def __getitems__(self, indexes: Sequence[int]) -> list[dict[str, Any]]:
        """Several examples at once. PyTorch's DataLoader calls this."""
        numbers = self._record_numbers(indexes)
        if len(numbers) < _FEWEST_FOR_A_TABLE:
            return list(map(self._decode, numbers.tolist(), self._records.read_many(numbers)))
        return list(self._examples(self._records.blocks(numbers)))

    def _getitems(self, indexes: Sequence[int]) -> list[dict[str, Any]]:
        """Grain's name for `__getitems__`."""
        return self.__getitems__(indexes)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return only_in_this_process(self._examples(self._records.scan()))

    def __repr__(self) -> str:
        # Grain compares this between processes before it restores a checkpoint.
        paths = list(map(hide_in_path, self.paths))
        names = repr(paths[0]) if len(paths) == 1 else f"{paths[0]!r} to {paths[-1]!r}, {len(paths)} files"
        return f"Dataset({names}, {len(self)} records)"

    def write_index(self, targets: Target | Sequence[Target] | None = None) -> list[str]:
        """Write an `offset size` index for each file, by default to its path plus ".idx". Returns the paths."""
        files = self._records.files
        if targets is None and any(file.is_copy for file in files):
            raise ValueError("a file object has no path to put an index beside; pass a target")
        names = _one_for_each(targets, len(files)) if targets else [None] * len(files)
        written = []
        for file, name, bounds in zip(files, names, self._records.bounds, strict=True):
            with published(self._open_index(file, name)) as output:
                for lines in format_index(bounds):
                    output.write(lines)
            written.append(output.path)
        return written

    def close(self) -> None:
        """Close the open files. They open again if more is read."""
        self._records.close()

    def __enter__(self) -> "Dataset":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _open_index(self, file: NamedFile, name: Any) -> Output:
        if name is None and isinstance(file, RemoteFile):
            suffix = index_name(file.path).removeprefix(file.path)
            return open_upload(file.store, file.location + suffix, "w", atomic=True)
        return open_output(index_name(file.location) if name is None else name, "w", True, self._storage_options)

    def _sampled_tracker(self) -> SchemaTracker:
        """The tracker, which takes its sample on first use, so that opening and `len` decode nothing."""
        if not self._tracker.has_sample:
            self._tracker.sample_around_damage(partial(self._records.scan_first, SAMPLE_RECORDS))
        return self._tracker

    def _example(self, index: int) -> dict[str, Any]:
        size = len(self._records)
        if not -size <= index < size:
            raise IndexError(f"there is no record {index} among {size}")
        number = index % size
        return self._decode(number, self._records.read(number))

    def _decode(self, number: int, payload: bytes) -> dict[str, Any]:
        layouts = self._layouts
        if layouts and (example := layouts.read_if_known(payload)):
            return example
        try:
            record = self._tracker.decoder.record(payload)
        except TFRecordError as error:
            raise locate(error, **self._records.place(number)) from None
        tracker = self._sampled_tracker()
        tracker.widen_to_record(record)
        if layouts:
            layouts.learn(payload)
        return to_example(record, tracker.schema)

    def _examples(self, blocks: Iterable[Block]) -> Iterator[dict[str, Any]]:
        tracker = self._sampled_tracker()
        for decoded in tracker.read(blocks, None, ResultForm.EXAMPLES):
            yield from to_examples(decoded.table, tracker.schema)

    def _record_numbers(self, index: Any) -> Array:
        """The records that a slice, a mask or an array of indexes stands for, counted from 0."""
        size = len(self)
        if isinstance(index, slice):
            return np.arange(*index.indices(size), dtype=np.int64)
        numbers = np.asarray(index)
        if numbers.dtype == bool and numbers.shape == (size,):
            return np.flatnonzero(numbers)
        if numbers.shape == (0,):
            # An empty list has no integer dtype to show.
            return np.empty(0, np.int64)
        if numbers.ndim != 1 or numbers.dtype.kind not in "iu":
            advice = "; lighttfr.load gives a feature's column" if isinstance(index, str) else ""
            raise TypeError(f"index a Dataset with an integer, a slice, a 1-D array of integers or a mask{advice}")
        lowest, highest = int(numbers.min()), int(numbers.max())
        if lowest < -size or highest >= size:
            raise IndexError(f"records {lowest} to {highest} are not all among {size}")
        return numbers.astype(np.int64) % size


def _one_for_each(names: Any, count: int) -> list[Any]:
    """One index file or several as a list, which must have one for each of `count` files."""
    is_one = is_name(names) or hasattr(names, "write")
    listed = [names] if is_one else list(names)
    if len(listed) != count:
        raise ValueError(f"the source has {count} files, so it takes as many index files; got {len(listed)}")
    return listed
