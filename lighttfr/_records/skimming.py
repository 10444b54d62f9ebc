"""Reading only the headers of large records, and each payload when its turn comes.

Shuffling needs many records at hand. Copying large ones into fresh memory takes several times as long as reading them,
and the system has them in its page cache already. So *skimming* notes where they lie, and asks the system to fetch them
in file order. Reading them in any other order then costs no seek.

Only Linux can be asked so, and only of a local disk is it sure to help. All else is scanned.
"""

import os
import weakref
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from .._buffers import BufferPool
from .._bytes import Array, Spans
from .._errors import changed_error
from . import framing
from .files import AnyFile, File
from .framing import HEADER, OVERHEAD
from .pacing import LARGE_RECORD, Pace
from .scan import Block, scan
from .system import is_on_local_disk, read_at

_MOST_OPEN_FILES = 64
_FEWEST_RECORDS = 8
# Linux cuts a larger request down to the disk's read-ahead, which by default is this.
_REQUEST = 1 << 17
_BYTES_AHEAD = 1 << 20
_NO_DATA = np.empty(0, np.uint8)


class SkimmedFile:
    """An open file, which closes with the last block of it. Threads can share it, since no read moves its position."""

    def __init__(self, file: File, stream: Any) -> None:
        self.file = file
        self.stream = stream
        self.descriptor: int = stream.fileno()

    def __del__(self) -> None:
        self.stream.close()

    def follow_headers(self, position: int, end: int, limit: int) -> Iterator[int]:
        """The end of each frame up to the first that is unsound, too large or not whole."""
        requested, descriptor, previous, frame_size = position, self.descriptor, None, 0
        while position < end:
            if requested < position + _BYTES_AHEAD:
                requested = self._request(requested, min(position + 2 * _BYTES_AHEAD, end))
            # In records of one size, all headers are the same.
            if (header := read_at(descriptor, position, HEADER)) != previous:
                length = framing.read_length(header) if len(header) == HEADER else None
                if length is None or length > limit:
                    return
                previous, frame_size = header, length + OVERHEAD
            position += frame_size
            if position <= end:
                yield position

    def read_into(self, target: memoryview, offset: int) -> None:
        # One call reads just under 2 GiB at most.
        while (count := os.preadv(self.descriptor, [target], offset)) < len(target):
            if not count:
                raise changed_error(self.file.path, self.stream.version.size, offset)
            target, offset = target[count:], offset + count

    def _request(self, start: int, stop: int) -> int:
        """Have the system fetch these bytes into its cache, without waiting for them. Returns `stop`."""
        for offset in range(start, stop, _REQUEST):
            os.posix_fadvise(self.descriptor, offset, min(_REQUEST, stop - offset), os.POSIX_FADV_WILLNEED)
        return stop


@dataclass(frozen=True)
class SkimmedBlock(Block):
    """Records of which only the headers were read and checked. Its `payloads` have their sizes, but no data."""

    source: SkimmedFile


class Skimmer:
    """A `scan` for the files of one pass that skims where it pays. Either way, the records are the same."""

    def __init__(self, limit: int, pace: Pace) -> None:
        self._limit, self._pace = limit, pace
        self._buffers = BufferPool()
        self._open: weakref.WeakValueDictionary[File, SkimmedFile] = weakref.WeakValueDictionary()

    def blocks(self, file: AnyFile, start: int = 0, end: int | None = None) -> Iterator[Block]:
        if source := self._open_if_worthwhile(file):
            goal = source.stream.version.size if end is None else end
            start = yield from self._skim(source, start, goal)
            if start == goal:
                return
        # The scanner is also the one to inflate a file, and to say what is wrong with a header.
        yield from scan(file, self._limit, None, start, end, self._buffers, self._pace)

    def _open_if_worthwhile(self, file: AnyFile) -> SkimmedFile | None:
        if not isinstance(file, File) or not file.version or self._are_records_small():
            return None
        if (source := self._open.get(file)) is not None:
            return source
        if len(self._open) >= _MOST_OPEN_FILES or not is_on_local_disk(file.location):
            return None
        source = self._open[file] = SkimmedFile(file, file.open())
        return source

    def _are_records_small(self) -> bool:
        return 0 < self._pace.frame_size < LARGE_RECORD

    def _skim(self, source: SkimmedFile, position: int, end: int) -> Generator[Block, None, int]:
        """Blocks for as long as the records are large and their headers sound. Returns where they end."""
        frame_ends = source.follow_headers(position, end, self._limit)
        are_numbered, done = position == 0, 0
        while ends := list(islice(frame_ends, self._records_in_a_block())):
            source.stream.check()
            bounds = np.array([position, *ends], np.int64)
            offsets, frame_sizes = bounds[:-1], np.diff(bounds)
            self._pace.count(frame_sizes)
            if self._are_records_small():
                break
            indexes = np.arange(done, done + len(ends), dtype=np.int64) if are_numbered else None
            payloads = Spans(_NO_DATA, offsets + HEADER, frame_sizes - OVERHEAD)
            yield SkimmedBlock(payloads, source.file.path, offsets, indexes, source)
            position, done = ends[-1], done + len(ends)
        return position

    def _records_in_a_block(self) -> int:
        frame_size = self._pace.frame_size
        return max(self._pace.block_size() // frame_size if frame_size else 0, _FEWEST_RECORDS)


def read_frames(sources: list[SkimmedFile], offsets: Array, data: Array, bounds: Array) -> int | None:
    """Read a frame from each source into its bounds in `data`. Returns the number of the first damaged one, if any."""
    view, edges = data.data, bounds.tolist()
    for source, offset, start, stop in zip(sources, offsets.tolist(), edges, edges[1:], strict=False):
        source.read_into(view[start:stop], offset)
    for source in set(sources):
        source.stream.check()
    if framing.are_frames(data, bounds):
        return None
    return next(n for n in range(len(sources)) if not framing.are_frames(data, bounds[n : n + 2]))
