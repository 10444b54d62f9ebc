"""The files of a source as a list of *entries*, each with a length, so that a plan can cut them with plain integers.

A `SizedCatalog` knows only how large the files are, and its lengths are bytes. A `CountedCatalog` knows where each
record starts, and its lengths are records.
"""

import os
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._bytes import Spans
from .._records import parts
from .._records.downloads import RemoteFile
from .._records.files import AnyFile, File, read_exactly
from .._records.random_access import RandomAccess
from .._records.scan import GONE_OR_CHANGED, Block
from .._records.urls import without_query

# `scan`, with some of its arguments given.
Scan = Callable[..., Iterator[Block]]

# A stream has no size. It counts as this many bytes, so that it can be shared out.
_NOMINAL_SIZE = 1 << 20
_STREAM_MARK_SIZE = 1 << 12
_FILES_ALWAYS_OPENED = 16


class Stretch(NamedTuple):
    """A share of one entry, from `begin` to `end` of its length."""

    entry: int
    begin: int
    end: int

    @property
    def length(self) -> int:
        return self.end - self.begin


class Catalog(ABC):
    """For each entry, its pinned file in `files` and its length in `lengths`."""

    def __init__(self, files: list[AnyFile], lengths: list[int]) -> None:
        self.files = files
        self.lengths = lengths
        self._can_cut: dict[int, bool] = {}

    def can_cut(self, entry: int) -> bool:
        """Whether a stretch of this entry can be read alone, by seeking."""
        if entry not in self._can_cut:
            file = self.files[entry]
            try:
                self._can_cut[entry] = parts.Piece(file, size=file.size()).is_byte_range()
            except GONE_OR_CHANGED:
                # Reading meets that in its turn.
                return False
        return self._can_cut[entry]

    def is_out_of_date(self) -> bool:
        """Whether a new epoch should read other versions of the files. Records that were counted stay as they are."""
        return False

    def is_whole_file(self, stretch: Stretch) -> bool:
        return stretch.length == self.lengths[stretch.entry]

    @abstractmethod
    def bytes_in(self, stretch: Stretch) -> int:
        """About how many bytes its records take after decompression."""

    @abstractmethod
    def identity(self) -> list[Any]:
        """What tells this source from others, wherever it has been copied to."""

    def blocks(self, stretch: Stretch, offset: int, scan: Scan) -> Iterator[Block]:
        """The records of a stretch that start at or after `offset`, which is 0 or the end of one of them.

        `scan` has been given the stretch's file already.
        """
        is_whole = self.is_whole_file(stretch)
        if is_whole and not offset:
            yield from scan()
        elif self.can_cut(stretch.entry):
            start, end = self._byte_range(stretch, offset)
            if start < end:
                yield from scan(start=start, end=end)
        else:
            for block in scan() if is_whole else self._own_records(stretch, scan()):
                first = int(np.searchsorted(block.offsets, offset))
                if first < len(block):
                    yield block.select(slice(first, None))

    @abstractmethod
    def _byte_range(self, stretch: Stretch, offset: int) -> tuple[int, int]:
        """Where the rest of a stretch lies in a plain file."""

    @abstractmethod
    def _own_records(self, stretch: Stretch, blocks: Iterator[Block]) -> Iterator[Block]:
        """Of all the blocks of a file that cannot be cut, what belongs to this stretch."""


class SizedCatalog(Catalog):
    """An entry for each file. `large_record` is the size of the largest record that is known."""

    def __init__(self, files: list[AnyFile], large_record: int) -> None:
        self._unpinned = files
        self._stamps = self._take_stamps()
        # Of very many files, `weigh` opens none, and then nothing of their content would be in the identity.
        opened = [file if file.is_remote else file.pinned() for file in files[:_FILES_ALWAYS_OPENED]]
        files, self._sizes, weights = parts.weigh(opened + files[_FILES_ALWAYS_OPENED:])
        lengths = [_NOMINAL_SIZE if size is None else weight for size, weight in zip(self._sizes, weights, strict=True)]
        super().__init__(files, lengths)
        self._large_record = large_record
        self._found: dict[tuple[int, int], int] = {}

    def is_out_of_date(self) -> bool:
        return self._take_stamps() != self._stamps

    def bytes_in(self, stretch: Stretch) -> int:
        return stretch.length

    def identity(self) -> list[Any]:
        return [(mark_of(file), size) for file, size in zip(self.files, self._sizes, strict=True)]

    def _take_stamps(self) -> list[Any]:
        return [file.pinned(thorough=False).version for file in self._unpinned if isinstance(file, File)]

    def _byte_range(self, stretch: Stretch, offset: int) -> tuple[int, int]:
        return offset or self._record_from(stretch.entry, stretch.begin), self._record_from(stretch.entry, stretch.end)

    def _record_from(self, entry: int, cut: int) -> int:
        """Most cuts end one stretch and begin another, so each is looked for once."""
        if (entry, cut) not in self._found:
            self._found[entry, cut] = parts.record_from(self.files[entry], self.lengths[entry], cut, self._large_record)
        return self._found[entry, cut]

    def _own_records(self, stretch: Stretch, blocks: Iterator[Block]) -> Iterator[Block]:
        length = self.lengths[stretch.entry]
        for block in blocks:
            rows = parts.rows_in_share(block, stretch.begin / length, stretch.end / length)
            if len(rows):
                own = block.select(rows)
                # A copy, or the records of all other shares would stay in memory with these.
                yield replace(own, payloads=Spans.of(own.payloads.to_list()))


class CountedCatalog(Catalog):
    """An entry for each file of a `Dataset`."""

    def __init__(self, records: RandomAccess) -> None:
        super().__init__(list(records.files), [len(bounds) - 1 for bounds in records.bounds])
        self._records = records

    def bytes_in(self, stretch: Stretch) -> int:
        start, end = self._byte_range(stretch, 0)
        return end - start

    def identity(self) -> list[Any]:
        return [(mark_of(file), file.size(), length) for file, length in zip(self.files, self.lengths, strict=True)]

    def _byte_range(self, stretch: Stretch, offset: int) -> tuple[int, int]:
        bounds = self._records.bounds[stretch.entry]
        return offset or int(bounds[stretch.begin]), int(bounds[stretch.end])

    def _own_records(self, stretch: Stretch, blocks: Iterator[Block]) -> Iterator[Block]:
        start, end = self._byte_range(stretch, 0)
        for block in blocks:
            first, stop = np.searchsorted(block.offsets, [start, end]).tolist()
            if first < stop:
                yield block.select(slice(first, stop))
            if block.end >= end:
                return


def mark_of(file: AnyFile) -> tuple[str, Any]:
    """A file's name without its folder, and what is known of its content without reading it through."""
    if isinstance(file, RemoteFile):
        return os.path.basename(without_query(file.path)), file.info and file.info.tag
    if isinstance(file, File):
        return os.path.basename(file.path), file.version and file.version.ends
    with file.keep_for_replay():
        return os.path.basename(file.path), zlib.crc32(read_exactly(file.open(), _STREAM_MARK_SIZE))
