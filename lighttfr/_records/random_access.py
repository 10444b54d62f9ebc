"""Any record of many files by its number, from any thread or process.

Opening finds where each record starts, at eight bytes of memory a record. A plain file is then read at that offset. A
compressed one is inflated from the nearest checkpoint, which is a copy of zlib's state that an earlier read left.
"""

import os
import shutil
import tempfile
import weakref
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np

from .._bytes import Array, Spans, offsets_of
from .._errors import CorruptRecordError, TFRecordError, locate
from . import framing
from .compression import Inflater
from .files import AnyFile, File, read_range
from .framing import FOOTER, HEADER, OVERHEAD
from .index import bounds_from_index, find_bounds, index_beside
from .scan import Block, OnLoss, scan
from .window import BLOCK_SIZE

_MOST_OPEN_FILES = 32
# A checkpoint takes about 50 kB. They lie as close together as their number allows.
_MOST_CHECKPOINTS = 1024
_CLOSEST_CHECKPOINTS = 1 << 17
_INFLATE_INPUT = 1 << 13
# How many entries of the index files, in all, are compared with the records at the outset.
_PROBES = 1 << 16


@dataclass
class _Handle:
    """An open file, and for a compressed one where the last read ended. One thread has it at a time."""

    stream: Any
    inflater: Inflater | None = None

    def __del__(self) -> None:
        self.stream.close()


class RandomAccess:
    """The payloads of some files, numbered through. `indexes` are their index files, or whether to look for any."""

    def __init__(self, files: list[AnyFile], indexes: list[File] | bool, limit: int) -> None:
        self.files = [
            file.pinned() if isinstance(file, File) and file.can_seek() else self._copy_to_disk(file) for file in files
        ]
        self._limit = limit
        self._compressions = [file.compression() for file in self.files]
        self.bounds = [self._find_bounds(number, indexes) for number in range(len(files))]
        self._firsts = [0, *accumulate(len(bounds) - 1 for bounds in self.bounds)]
        inflated = sum(int(bounds[-1]) for bounds, kind in zip(self.bounds, self._compressions, strict=True) if kind)
        self._spacing = max(_CLOSEST_CHECKPOINTS, inflated // _MOST_CHECKPOINTS)
        self._checkpoints: dict[tuple[int, int], Inflater] = {}
        self._handles: dict[int, _Handle] = {}
        self._process = os.getpid()

    def __len__(self) -> int:
        return self._firsts[-1]

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_checkpoints": {}, "_handles": {}}

    def close(self) -> None:
        self._handles = {}

    def place(self, number: int) -> dict[str, Any]:
        file, index = self._find(number)
        return {"path": self.files[file].path, "index": index, "offset": int(self.bounds[file][index])}

    def read(self, number: int) -> bytes:
        file, index = self._find(number)
        start, end = self.bounds[file][index : index + 2].tolist()
        try:
            if end - start - OVERHEAD > self._limit:
                raise CorruptRecordError(f"the record is past max_record_size, which is {self._limit}")
            frame = self._read_bytes(file, start, end - start)
            payload = frame[HEADER:-FOOTER]
            if len(frame) != end - start or not frame.startswith(framing.header(len(payload))):
                raise CorruptRecordError("the record is not where the index says: the index is stale, or the file bad")
            if not frame.endswith(framing.footer(payload)):
                raise CorruptRecordError("the payload fails its checksum; `lighttfr repair` keeps every intact record")
        except TFRecordError as error:
            raise locate(error, **self.place(number)) from None
        return payload

    def scan(self, on_loss: OnLoss | None = None) -> Iterator[Block]:
        """All records, in order."""
        return (block for file in self.files for block in scan(file, self._limit, on_loss))

    def blocks(self, numbers: Array) -> Iterator[Block]:
        """These records, in this order."""
        payloads = [b""] * len(numbers)
        # Forwards is the cheap direction in a compressed file.
        order = np.argsort(numbers)
        for row, number in zip(order.tolist(), numbers[order].tolist(), strict=True):
            payloads[row] = self.read(number)
        offsets = offsets_of(np.fromiter(map(len, payloads), np.int64, len(payloads)))
        first = 0
        while first < len(numbers):
            last = min(int(np.searchsorted(offsets, offsets[first] + BLOCK_SIZE)), len(numbers))
            yield _Gathered(Spans.of(payloads[first:last]), "", numbers[first:last], None, self)
            payloads[first:last] = [b""] * (last - first)
            first = last

    def _find(self, number: int) -> tuple[int, int]:
        file = bisect_right(self._firsts, number) - 1
        return file, number - self._firsts[file]

    def _find_bounds(self, number: int, indexes: list[File] | bool) -> Array:
        file, plain = self.files[number], self._compressions[number] is None
        index = None
        if plain and indexes:
            index = index_beside(file) if indexes is True else indexes[number]
        if index:
            probes = 3 if file.filesystem else max(8, _PROBES // len(self.files))
            return bounds_from_index(file, index, probes, self._limit)
        return find_bounds(file, plain, self._limit)

    def _read_bytes(self, file: int, start: int, size: int) -> bytes:
        if self._process != os.getpid():
            # An inherited file shares its position with the parent.
            self._handles, self._process = {}, os.getpid()
        # Taking a handle out of the dict is what makes it this thread's. There is no lock for a fork to inherit.
        handles = self._handles
        handle = handles.pop(file, None) or _Handle(self.files[file].open(seeking=True))
        if compression := self._compressions[file]:
            data = self._inflate(handle, file, compression, start, size)
        else:
            data = read_range(handle.stream, start, size)
        handles[file] = handle
        if len(handles) > _MOST_OPEN_FILES:
            for oldest in list(handles)[:-_MOST_OPEN_FILES]:
                handles.pop(oldest, None)
        return data

    def _inflate(self, handle: _Handle, file: int, compression: str, start: int, size: int) -> bytes:
        """Inflate from the nearest checkpoint or the last read, and leave checkpoints on the way."""
        inflater = self._inflater_before(handle, file, compression, start)
        pieces = []
        while (position := inflater.produced) < start + size:
            # Each call stops at the record's start, at its end, and at the next place for a checkpoint.
            next_checkpoint = (position // self._spacing + 1) * self._spacing
            goal = min(start if position < start else start + size, next_checkpoint)
            data = inflater.inflate(lambda _: handle.stream.read(_INFLATE_INPUT), goal - position)
            if not data:
                break
            if position >= start:
                pieces.append(data)
            slot, past = divmod(inflater.produced, self._spacing)
            if not past and (file, slot) not in self._checkpoints:
                self._checkpoints[file, slot] = inflater.checkpoint()
        return b"".join(pieces)

    def _inflater_before(self, handle: _Handle, file: int, compression: str, start: int) -> Inflater:
        """The handle's inflater, moved to the nearest checkpoint before `start` unless it is nearer already."""
        slot = start // self._spacing
        while slot and (file, slot) not in self._checkpoints:
            slot -= 1
        if handle.inflater is None or not slot * self._spacing <= handle.inflater.produced <= start:
            handle.inflater = self._checkpoints[file, slot].checkpoint() if slot else Inflater(compression)
            handle.stream.seek(handle.inflater.consumed)
        return handle.inflater

    def _copy_to_disk(self, file: AnyFile) -> File:
        """A file object cannot be shared between processes, and some web servers cannot seek. A copy can do both."""
        with file.open() as source, tempfile.NamedTemporaryFile(prefix="lighttfr-", delete=False) as copy:
            weakref.finalize(self, _remove_own, copy.name, os.getpid())
            shutil.copyfileobj(source, copy)
        return File(file.path, copy.name, is_copy=True)


def _remove_own(path: str, process: int) -> None:
    if process == os.getpid():
        with suppress(OSError):
            os.unlink(path)


@dataclass(frozen=True)
class _Gathered(Block):
    """Records from anywhere. Its `offsets` are their numbers among `records`."""

    records: RandomAccess

    def place(self, row: int) -> dict[str, Any]:
        return self.records.place(int(self.offsets[row]))
