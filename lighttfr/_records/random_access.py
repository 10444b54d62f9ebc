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
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from itertools import accumulate, chain
from typing import Any, NamedTuple

import numpy as np

from .._bytes import PADDING, Array, Spans, common, offsets_of
from .._errors import CorruptRecordError, TFRecordError, locate
from . import framing
from .background import map_concurrently
from .compression import Inflater
from .downloads import RemoteFile
from .files import AnyFile, File, NamedFile, OpenFile, are_concurrent, read_range
from .framing import FOOTER, HEADER, OVERHEAD
from .index import bounds_from_index, find_bounds, indexes_beside
from .parts import scan_files
from .scan import Block, OnLoss, scan
from .window import BLOCK_SIZE

_MOST_OPEN_FILES = 32
# A checkpoint takes about 50 kB. They lie as close together as their number allows.
_MOST_CHECKPOINTS = 1024
_CLOSEST_CHECKPOINTS = 1 << 17
_INFLATE_INPUT, _INFLATE_INPUT_IN_A_STORE = 1 << 13, 1 << 16
# How many entries of the index files, in all, are compared with the records at the outset.
_PROBES = 1 << 16
_PROBES_IN_A_STORE = 3
_MOST_FILES_SCANNED = 8
# In a store, fetching the bytes between two records is cheaper than another request, up to about this many.
_WIDEST_GAP = 1 << 12
_LONGEST_SPAN = 1 << 23


@dataclass
class _Handle:
    """An open file, and for a compressed one where the last read ended. One thread has it at a time."""

    stream: Any
    inflater: Inflater | None = None

    def __del__(self) -> None:
        self.stream.close()


class _Span(NamedTuple):
    """Records of one file that are read together: the number, start and end of each."""

    file: int
    frames: list[tuple[int, int, int]]

    @property
    def start(self) -> int:
        return self.frames[0][1]

    @property
    def end(self) -> int:
        return self.frames[-1][2]

    def reaches(self, start: int, end: int) -> bool:
        """Whether a later record is near enough to come in the same request."""
        return start - self.end <= _WIDEST_GAP and end - self.start <= _LONGEST_SPAN


class RandomAccess:
    """The payloads of some files, numbered through. `indexes` are their index files, or whether to look for any."""

    def __init__(self, files: list[AnyFile], indexes: list[NamedFile] | bool, limit: int) -> None:
        self._limit = limit
        self._is_concurrent = are_concurrent(files)
        self.files = map_concurrently(self._seekable, files, self._is_concurrent)
        self._compressions = map_concurrently(lambda file: file.compression(), self.files, self._is_concurrent)
        self._is_remote = any(file.is_remote for file in self.files)
        self.bounds = self._find_all_bounds(indexes)
        self._firsts = [0, *accumulate(len(bounds) - 1 for bounds in self.bounds)]
        self._first_numbers = np.array(self._firsts, np.int64)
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
        """The payload of one record."""
        file, index = self._find(number)
        start, end = self.bounds[file][index : index + 2].tolist()
        try:
            self._check_size(end - start)
            return _payload_in(self._read_bytes(file, start, end - start), end - start)
        except TFRecordError as error:
            raise locate(error, **self.place(number)) from None

    def read_many(self, numbers: Array) -> list[bytes]:
        """The payloads of these records, in this order."""
        # Forwards is the cheap direction in a compressed file, and brings neighbours together.
        ascending = np.unique(numbers).tolist()
        payloads: Iterator[bytes]
        if self._is_remote:
            spans = self._spans(ascending)
            payloads = chain.from_iterable(map_concurrently(self._read_span, spans, self._is_concurrent))
        else:
            payloads = map(self.read, ascending)
        by_number = dict(zip(ascending, payloads, strict=True))
        return [by_number[number] for number in numbers.tolist()]

    def scan(self, on_loss: OnLoss | None = None) -> Iterator[Block]:
        """All records, in order."""
        return scan_files(self.files, self._limit, on_loss)

    def scan_first(self, count: int, on_loss: OnLoss | None = None) -> Iterator[Block]:
        """All records, in order, for a caller that will most likely stop after `count`. No more are fetched ahead."""
        for file, bounds, compression in zip(self.files, self.bounds, self._compressions, strict=True):
            if compression or not 0 < count < len(bounds) - 1:
                yield from scan(file, self._limit, on_loss)
            else:
                yield from scan(file, self._limit, on_loss, end=int(bounds[count]))
                yield from scan(file, self._limit, on_loss, start=int(bounds[count]))
            count -= len(bounds) - 1

    def blocks(self, numbers: Array) -> Iterator[Block]:
        """These records, in this order."""
        if self._is_remote or any(self._compressions):
            return self._blocks_of_payloads(numbers)
        return self._blocks_of_frames(numbers)

    def _blocks_of_payloads(self, numbers: Array) -> Iterator[Block]:
        """All are read first, so that each file is gone through once, forwards."""
        payloads = self.read_many(numbers)
        for part in _runs_of_block_size(np.fromiter(map(len, payloads), np.int64, len(payloads))):
            yield _Gathered(Spans.of(payloads[part]), "", numbers[part], None, self)
            payloads[part] = [b""] * (part.stop - part.start)

    def _blocks_of_frames(self, numbers: Array) -> Iterator[Block]:
        """For plain local files: a call to read each frame, and one pass over all their checksums."""
        files = np.searchsorted(self._first_numbers, numbers, "right") - 1
        starts, ends = np.empty((2, len(numbers)), np.int64)
        for file, places in _places_by_file(files):
            indexes = numbers[places] - self._firsts[file]
            starts[places], ends[places] = self.bounds[file][indexes], self.bounds[file][indexes + 1]
        sizes = ends - starts
        for part in _runs_of_block_size(sizes):
            payloads = self._read_frames(files[part], starts[part], sizes[part])
            if payloads is None:
                # Reading them one by one says which is at fault.
                payloads = Spans.of(self.read_many(numbers[part]))
            yield _Gathered(payloads, "", numbers[part], None, self)

    def _read_frames(self, files: Array, starts: Array, sizes: Array) -> Spans | None:
        """The payloads of these frames, or None unless all are sound."""
        if sizes.max() - OVERHEAD > self._limit or sizes.min() < OVERHEAD:
            return None
        # Frames that follow each other in their file are read together.
        is_first_of_run = np.ones(len(starts), bool)
        is_first_of_run[1:] = (starts[1:] != (starts + sizes)[:-1]) | (files[1:] != files[:-1])
        firsts, bounds = np.flatnonzero(is_first_of_run), offsets_of(sizes)
        run_starts, run_sizes = starts[firsts], np.diff(bounds[firsts], append=bounds[-1])
        runs = np.empty(len(firsts), object)
        for file, places in _places_by_file(files[firsts]):
            handle = self._take_handle(file)
            try:
                pieces = handle.stream.read_ranges(run_starts[places].tolist(), run_sizes[places].tolist())
            except TFRecordError:
                return None
            self._give_back(file, handle)
            runs[places] = np.fromiter(pieces, object, len(pieces))
        data = np.frombuffer(bytearray().join([*runs.tolist(), bytes(PADDING)]), np.uint8)
        if len(data) != bounds[-1] + PADDING or not framing.are_frames(data, bounds):
            return None
        return Spans(data, bounds[:-1] + HEADER, sizes - OVERHEAD)

    def _find(self, number: int) -> tuple[int, int]:
        file = bisect_right(self._firsts, number) - 1
        return file, number - self._firsts[file]

    def _seekable(self, file: AnyFile) -> NamedFile:
        file = file.pinned()
        return file if not isinstance(file, OpenFile) and file.can_seek() else self._copy_to_disk(file)

    def _find_all_bounds(self, indexes: list[NamedFile] | bool) -> list[Array]:
        plain = [number for number, compression in enumerate(self._compressions) if compression is None]
        index_of: dict[int, NamedFile | None] = {}
        if indexes is True:
            index_of = dict(zip(plain, indexes_beside([self.files[number] for number in plain]), strict=True))
        elif indexes:
            index_of = {number: indexes[number] for number in plain}

        def find(number: int) -> Array:
            file = self.files[number]
            if isinstance(file, RemoteFile) and len(self.files) == 1:
                file = replace(file, reads_ahead=True)
            if index := index_of.get(number):
                probes = _PROBES_IN_A_STORE if file.is_remote else max(8, _PROBES // len(self.files))
                # An index that nobody asked for must not keep the data from being read.
                with suppress(PermissionError, FileNotFoundError) if indexes is True else nullcontext():
                    return bounds_from_index(file, index, probes, self._limit)
            return find_bounds(file, self._compressions[number] is None, self._limit)

        return map_concurrently(find, range(len(self.files)), self._is_concurrent, _MOST_FILES_SCANNED)

    def _check_size(self, frame_size: int) -> None:
        if frame_size - OVERHEAD > self._limit:
            raise CorruptRecordError(f"the record is past max_record_size, which is {self._limit}")

    def _spans(self, ascending: list[int]) -> list[_Span]:
        """These records, grouped into what one request, or one run of inflating, is to read."""
        spans: list[_Span] = []
        for number in ascending:
            file, index = self._find(number)
            start, end = self.bounds[file][index : index + 2].tolist()
            try:
                self._check_size(end - start)
            except TFRecordError as error:
                raise locate(error, **self.place(number)) from None
            is_same_file = bool(spans) and spans[-1].file == file
            joins_last = is_same_file and (self._compressions[file] or spans[-1].reaches(start, end))
            if not joins_last:
                spans.append(_Span(file, []))
            spans[-1].frames.append((number, start, end))
        return spans

    def _read_span(self, span: _Span) -> list[bytes]:
        if self._compressions[span.file] or len(span.frames) == 1:
            return [self.read(number) for number, _, _ in span.frames]
        number, payloads = span.frames[0][0], []
        try:
            data = self._read_bytes(span.file, span.start, span.end - span.start)
            for number, start, end in span.frames:  # noqa: B007
                payloads.append(_payload_in(data[start - span.start : end - span.start], end - start))
        except TFRecordError as error:
            raise locate(error, **self.place(number)) from None
        return payloads

    def _read_bytes(self, file: int, start: int, size: int) -> bytes:
        handle = self._take_handle(file)
        if compression := self._compressions[file]:
            data = self._inflate(handle, file, compression, start, size)
        else:
            data = read_range(handle.stream, start, size)
        self._give_back(file, handle)
        return data

    def _take_handle(self, file: int) -> _Handle:
        """Taking a handle out of the dict is what makes it this thread's. There is no lock for a fork to inherit."""
        if self._process != os.getpid():
            # An inherited file shares its position with the parent.
            self._handles, self._process = {}, os.getpid()
        return self._handles.pop(file, None) or _Handle(self.files[file].open(seeking=True))

    def _give_back(self, file: int, handle: _Handle) -> None:
        handles = self._handles
        handles[file] = handle
        if len(handles) > _MOST_OPEN_FILES:
            for oldest in list(handles)[:-_MOST_OPEN_FILES]:
                handles.pop(oldest, None)

    def _inflate(self, handle: _Handle, file: int, compression: str, start: int, size: int) -> bytes:
        """Inflate from the nearest checkpoint or the last read, and leave checkpoints on the way."""
        inflater = self._inflater_before(handle, file, compression, start)
        input_size = _INFLATE_INPUT_IN_A_STORE if self.files[file].is_remote else _INFLATE_INPUT
        pieces = []
        while (position := inflater.produced) < start + size:
            # Each call stops at the record's start, at its end, and at the next place for a checkpoint.
            next_checkpoint = (position // self._spacing + 1) * self._spacing
            goal = min(start if position < start else start + size, next_checkpoint)
            data = inflater.inflate(lambda _: handle.stream.read(input_size), goal - position)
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


def _runs_of_block_size(sizes: Array) -> Iterator[slice]:
    """Records of these sizes, cut into runs that each make a block."""
    offsets, first = offsets_of(sizes), 0
    while first < len(sizes):
        stop = min(int(offsets.searchsorted(offsets[first] + BLOCK_SIZE)), len(sizes))
        yield slice(first, stop)
        first = stop


def _places_by_file(files: Array) -> Iterator[tuple[int, Array | slice]]:
    """Each file that occurs, and where."""
    if (only := common(files)) is not None:
        yield only, slice(None)
    elif len(files):
        order = np.argsort(files, kind="stable")
        for places in np.split(order, np.flatnonzero(np.diff(files[order])) + 1):
            yield files.item(places.item(0)), places


def _payload_in(frame: bytes, expected_size: int) -> bytes:
    payload = frame[HEADER:-FOOTER]
    if len(frame) != expected_size or not frame.startswith(framing.header(len(payload))):
        raise CorruptRecordError("the record is not where the index says: the index is stale, or the file bad")
    if not frame.endswith(framing.footer(payload)):
        raise CorruptRecordError("the payload fails its checksum; `lighttfr repair` keeps every intact record")
    return payload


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
