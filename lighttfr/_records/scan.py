"""Reading a file from front to back, as blocks of payloads whose checksums have passed.

A block is a few megabytes, checked in one pass. Only where that check fails are its records checked one by one, to
find the damage, and then either raise an error or step over it.
"""

from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._advice import worded
from .._buffers import BufferPool
from .._bytes import PADDING, Array, Spans
from .._errors import CorruptRecordError, FileChangedError, Loss, TFRecordError, TruncatedRecordError, locate
from . import foreign, framing
from .background import read_ahead
from .downloads import RemoteFile
from .files import AnyFile, File, OpenFile
from .framing import HEADER, MAX_RECORD_SIZE, OVERHEAD
from .pacing import Pace
from .salvage import Salvager
from .window import Window

OnLoss = Callable[[Loss], None]

GONE_OR_CHANGED = (FileNotFoundError, FileChangedError)

# Tiny records get smaller blocks than a read has.
_MOST_RECORDS = 16_384
_SMALL_FILE, _MOST_RECORDS_OF_A_SMALL_FILE = 1 << 18, 100

BAD_PAYLOAD = "the payload fails its checksum"
_ADVICE = "`lighttfr repair` keeps every intact record"


@dataclass(frozen=True)
class Block:
    """Payloads that lie in one buffer, and where each came from. `indexes` is None where numbers are unknown."""

    payloads: Spans
    path: str
    offsets: Array
    indexes: Array | None

    def __len__(self) -> int:
        return len(self.offsets)

    def select(self, which: Array | slice) -> "Block":
        indexes = None if self.indexes is None else self.indexes[which]
        return replace(self, payloads=self.payloads.select(which), offsets=self.offsets[which], indexes=indexes)

    def place(self, row: int) -> dict[str, Any]:
        """Where a record is, as keywords for `locate`."""
        index = None if self.indexes is None else int(self.indexes[row])
        return {"path": self.path, "index": index, "offset": int(self.offsets[row])}

    def framed(self) -> memoryview:
        """The frames of a block as `scan` gave it, whose records follow each other."""
        start = int(self.payloads.starts[0]) - HEADER
        return self.payloads.data[start : start + self.end - int(self.offsets[0])].data

    @property
    def extent(self) -> int:
        """The bytes from the start of the first payload to the end of the last, in a block that `scan` gave."""
        _, starts, sizes = self.payloads
        extent: int = starts.item(-1) + sizes.item(-1) - starts.item(0)
        return extent

    @property
    def end(self) -> int:
        """The offset just after the last record."""
        return int(self.offsets[-1] + self.payloads.sizes[-1]) + OVERHEAD


def ignore(loss: Loss) -> None:
    """An `on_loss` for a pass whose losses another pass reports."""


def scan(
    file: AnyFile,
    limit: int = MAX_RECORD_SIZE,
    on_loss: OnLoss | None = None,
    start: int = 0,
    end: int | None = None,
    buffers: BufferPool | None = None,
    pace: Pace | None = None,
    ahead: bool = True,
) -> Generator[Block, None, None]:
    """The blocks of a file, or of its bytes from `start` to `end`. With `on_loss`, damage is reported and skipped.

    A caller that reads several files gives them the same `buffers` and `pace`. One that reads ahead by itself turns
    `ahead` off.
    """
    reached, pace = start, pace or Pace()
    try:
        file = file.pinned(thorough=False)
        if isinstance(file, File) and (start, end) == (0, None) and (whole := _scan_if_small(file, limit)):
            pace.count(whole.payloads.sizes + OVERHEAD)
            yield whole
            return
        for block in _scan(file, limit, on_loss, start, end, buffers, pace, ahead):
            reached = block.end
            yield block
    except GONE_OR_CHANGED as error:
        lose_rest(file, reached, end, error, on_loss)


def _scan_if_small(file: File, limit: int) -> Block | None:
    """A small, plain and intact file as one block. For a few records, setting up a scanner is most of the work."""
    content = file.read_if_small(_SMALL_FILE)
    if content is None or len(content) < OVERHEAD or (length := framing.read_length(content)) is None:
        return None
    if (length + OVERHEAD) * _MOST_RECORDS_OF_A_SMALL_FILE < len(content):
        return None
    data = np.frombuffer(content + bytes(PADDING), np.uint8)
    bounds = framing.intact_prefix(data, 0, len(content), limit)
    if bounds.item(-1) < len(content):
        return None
    offsets = bounds[:-1]
    payloads = Spans(data, offsets + HEADER, bounds[1:] - offsets - OVERHEAD)
    return Block(payloads, file.path, offsets, np.arange(len(offsets), dtype=np.int64))


def lose_rest(file: AnyFile, start: int, end: int | None, error: Exception, on_loss: OnLoss | None) -> None:
    """Report what is left of a file that was deleted or changed as one loss. Without `on_loss`, raise the error."""
    if on_loss is None:
        raise locate(error, offset=start) if isinstance(error, TFRecordError) else error
    if end is None:
        end = _last_known_size(file)
    cause = error.args[0] if isinstance(error, FileChangedError) else "the file was deleted after it was listed"
    on_loss(Loss(file.path, start, max(0, end - start), cause))


def _last_known_size(file: AnyFile) -> int:
    if isinstance(file, RemoteFile) and file.info:
        return file.info.size or 0
    return file.version.size if isinstance(file, File) and file.version else 0


def _scan(
    file: AnyFile,
    limit: int,
    on_loss: OnLoss | None,
    start: int,
    end: int | None,
    buffers: BufferPool | None,
    pace: Pace,
    ahead: bool,
) -> Generator[Block, None, None]:
    if end is None and not file.is_remote:
        end = file.size()
    with file.open(end=end) as stream:
        if start:
            stream.seek(start)
        window = Window(stream, start, end, buffers)
        if isinstance(file, File) and (length := window.first_length()) is not None:
            pace.expect(length + OVERHEAD)
        blocks = _Scanner(window, file.path, limit, on_loss, pace).blocks()
        # Warnings, and the user's own file objects, stay on the user's thread.
        if not ahead or on_loss is not None or isinstance(file, OpenFile):
            yield from blocks
        elif window.compression or (isinstance(file, RemoteFile) and file.reads_ahead):
            yield from read_ahead(blocks, lambda: window.end is None)
        elif isinstance(file, File):
            yield from read_ahead(blocks, lambda: window.is_sure_of_more() and pace.is_worth_reading_ahead())
        else:
            yield from blocks


def with_advice(fault: TFRecordError) -> TFRecordError:
    """The error for damage that is not skipped."""
    cause = fault.args[0]
    return type(fault)(worded(f"{cause}; on_error='skip' or {_ADVICE}", f"{cause}; {_ADVICE}"))


def _limit_name(limit: int) -> str:
    return "the limit of 2 GiB" if limit == MAX_RECORD_SIZE else f"max_record_size, which is {limit}"


class _Scanner:
    """One pass over the frames in a window. Damage that follows other damage is reported with it, as one gap."""

    def __init__(self, window: Window, path: str, limit: int, on_loss: OnLoss | None, pace: Pace) -> None:
        window.block_size = pace.block_size()
        self._window = window
        self._path = path
        self._limit = limit
        self._on_loss = on_loss
        self._pace = pace
        self._salvager = Salvager(window, limit)
        self._position = window.start
        self._index = 0 if window.start == 0 else None
        # Up to here lies damage that a joint check has met, so frames are checked one by one.
        self._suspect_until = 0
        self._has_put_off_frames = False
        self._gap: Loss | None = None
        self._gap_faults: list[TFRecordError] = []

    def blocks(self) -> Generator[Block, None, None]:
        window = self._window
        while window.hold(self._position, self._position + 1):
            if self._has_put_off_frames:
                window.hold(self._position, window.stop + 1)
                self._has_put_off_frames = False
            fault = self._load_frame()
            if fault is None:
                bounds = self._intact_frames()
                if len(bounds) > 1:
                    self._report_gap()
                    for first in range(0, len(bounds) - 1, _MOST_RECORDS):
                        yield self._take(bounds[first : first + _MOST_RECORDS + 1])
                    continue
                fault = CorruptRecordError(BAD_PAYLOAD)
            self._raise_unless_skipping(fault)
            self._skip(self._salvager.resume_after(self._position) - self._position, fault)
        if window.fault:
            self._raise_unless_skipping(window.fault)
            self._skip(window.count_unreadable(), window.fault)
        self._report_gap()

    def _load_frame(self) -> TFRecordError | None:
        """Bring the next frame into the window, or say why not. Its length is checked before any is allocated."""
        window, position = self._window, self._position
        header = window.bytes_at(position, HEADER).tobytes()
        if len(header) < HEADER:
            if position == 0 and not window.fault and not framing.could_start_header(header):
                return self._not_a_tfrecord()
            return window.fault or TruncatedRecordError(f"the file ends {len(header)} bytes into a record's header")
        length = framing.read_length(header)
        if length is None:
            if not any(header):
                return CorruptRecordError("there are zeros where a record should start, as a power cut leaves them")
            return self._not_a_tfrecord() if position == 0 else CorruptRecordError("the length fails its checksum")
        if length > self._limit:
            return CorruptRecordError(f"a record of {length} bytes is past {_limit_name(self._limit)}")
        if not self._salvager.can_afford(position, length):
            return CorruptRecordError("the record overlaps too many damaged ones")
        if not window.hold(position, position + length + OVERHEAD):
            assert window.end is not None
            cut = f"the file ends {window.end - position} bytes into a record of {length + OVERHEAD}"
            return window.fault or TruncatedRecordError(cut)
        return None

    def _intact_frames(self) -> Array:
        """The bounds in the window of the sound frames that come next."""
        window = self._window
        start, stop = self._position - window.start, window.stop - window.start
        if self._position >= self._suspect_until:
            bounds = self._end_with_a_batch(framing.walk(window.data, start, stop))
            if np.diff(bounds).max() - OVERHEAD <= self._limit and framing.all_intact(window.data, bounds):
                return bounds
            self._suspect_until = window.start + int(bounds[-1])
        return framing.intact_prefix(window.data, start, stop, self._limit)

    def _end_with_a_batch(self, bounds: Array) -> Array:
        """Put off a few frames to the next block, if this one then ends after a whole batch."""
        surplus = self._pace.surplus(len(bounds) - 1) if self._window.is_sure_of_more() else 0
        self._has_put_off_frames = surplus > 0
        return bounds[: len(bounds) - surplus]

    def _take(self, bounds: Array) -> Block:
        """These frames as a block. Reading goes on after them."""
        window, count = self._window, len(bounds) - 1
        indexes = None
        if self._index is not None:
            indexes = np.arange(self._index, self._index + count, dtype=np.int64)
            self._index += count
        self._position = window.start + int(bounds[-1])
        frame_sizes = np.diff(bounds)
        self._pace.count(frame_sizes)
        window.block_size = self._pace.block_size()
        payloads = Spans(window.data, bounds[:-1] + HEADER, frame_sizes - OVERHEAD)
        return Block(payloads, self._path, bounds[:-1].astype(np.int64) + window.start, indexes)

    def _not_a_tfrecord(self) -> TFRecordError:
        start = self._window.bytes_at(0, foreign.START_SIZE).tobytes()
        if other_format := foreign.recognise(start):
            return other_format
        return CorruptRecordError(f"not a TFRecord file, or its first header is damaged: it starts {start[:12]!r}")

    def _raise_unless_skipping(self, fault: TFRecordError) -> None:
        if self._on_loss is not None:
            return
        error = fault if isinstance(fault, foreign.OtherFormatError) else with_advice(fault)
        raise locate(error, path=self._path, index=self._index, offset=self._position)

    def _skip(self, size: int, fault: TFRecordError) -> None:
        if self._gap is None:
            self._gap, self._gap_faults = Loss(self._path, self._position, 0, fault.args[0]), [fault]
        elif fault is self._window.fault and fault not in self._gap_faults:
            # That the stream itself is damaged explains why the gap lasts to the end.
            self._gap = replace(self._gap, cause=f"{self._gap.cause}, and {fault.args[0]}")
            self._gap_faults.append(fault)
        self._gap = replace(self._gap, size=self._gap.size + size)
        self._position += size

    def _report_gap(self) -> None:
        gap, self._gap = self._gap, None
        if gap and self._on_loss:
            self._on_loss(gap)
