"""The records of a growing file, or of a `ShardWriter`'s shards, as they arrive.

This polls, because that works on every system and on network mounts. An idle poll is a few calls to `stat`.

A collector that restarts changes what was read already: it cuts off a torn tail, and may compress the file anew. Its
whole records stay as they were. So each read first checks the bytes just before it, and if they differ, goes back and
finds the last record that was handed out. If that is gone too, the file holds other data, which is an error.
"""

import math
import os
from collections.abc import Generator
from contextlib import closing, suppress
from time import monotonic, sleep
from typing import Any

import numpy as np

from .._bytes import PADDING, Array, Spans
from .._errors import (
    CorruptRecordError,
    FileChangedError,
    MissingFileError,
    TFRecordError,
    TruncatedRecordError,
    locate,
    warn,
)
from . import framing
from .compression import SUFFIXES, Inflater, detect
from .files import OpenFile
from .framing import HEADER, MAX_RECORD_SIZE, OVERHEAD
from .scan import Block, scan
from .shard_folder import ShardFolder, continued_path
from .sources import resolve
from .system import OPEN_FILES_ARE_PINNED, read_at, when_not_in_use
from .torn import is_merely_torn
from .urls import is_name, is_url, locate_path, name_as_text
from .window import BLOCK_SIZE

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.005, 0.1

# Gives a block whenever there is one, and None whenever there is none yet. It never ends.
_Polls = Generator[Block | None, None, None]
# How many bytes are compared to recognise a place. They include the checksum of the record that ends there.
_ANCHOR_SIZE = 256


def check_followable(name: Any) -> str:
    """The absolute path that `name` stands for."""
    if not is_name(name):
        raise TypeError(f"follow takes the path of a file or of a ShardWriter, not {type(name).__name__}")
    if is_url(name):
        raise TFRecordError("only local files can be followed", path=name_as_text(name))
    _, path = locate_path(name)
    advice = "name the file, or the path that the collector names its shards after"
    # Taken for a name that is yet to appear, a pattern would be waited for in silence.
    if not os.path.exists(path) and _find_shards(path) is None and _is_pattern(path):
        raise TFRecordError(f"a pattern cannot be followed; {advice}", path=path)
    if os.path.exists(path) and not os.path.isfile(path) and _find_shards(path) is None:
        raise TFRecordError(f"a folder or a pipe cannot be followed; {advice}", path=path)
    return os.path.abspath(path)


def _is_pattern(path: str) -> bool:
    """Brackets and "@2" may be part of a name that is yet to appear, so those count only if they match files."""
    if "*" in path or "?" in os.path.basename(path):
        return True
    if "[" not in path and "@" not in path:
        return False
    with suppress(MissingFileError):
        # The very file may have appeared just now.
        return any(file.path != path for file in resolve(path))
    return False


def follow_blocks(path: str, timeout: float | None) -> Generator[Block, None, None]:
    """Ends once it has waited `timeout` seconds for a record."""
    patience = math.inf if timeout is None else float(timeout)
    with closing(_poll(path)) as polls:
        idle_since, pause = monotonic(), _SHORTEST_PAUSE
        for block in polls:
            if block:
                yield block
                idle_since, pause = monotonic(), _SHORTEST_PAUSE
                continue
            seconds_left = idle_since + patience - monotonic()
            if seconds_left <= 0:
                return
            sleep(min(pause, seconds_left))
            pause = min(2 * pause, _LONGEST_PAUSE)


def _poll(path: str) -> _Polls:
    """The collector may not have started yet."""
    while not os.path.isfile(path):
        if shards := _find_shards(path):
            yield from _poll_shards(shards)
        yield None
    yield from _poll_file(path)


def _find_shards(path: str) -> ShardFolder | None:
    if os.path.basename(path) in ("", os.curdir, os.pardir):
        return None
    path = continued_path(path)
    # A writer that was told its compression adds the suffix for it.
    candidates = [ShardFolder(path, compression) for compression in dict.fromkeys([None, *SUFFIXES.values()])]
    for shards in candidates:
        if os.path.exists(shards.counter_path):
            return shards
    if os.path.isdir(candidates[0].folder):
        return next((shards for shards in candidates if shards.finished_numbers()), None)
    return None


def _poll_file(path: str) -> _Polls:
    with closing(_Tail()) as tail:
        while True:
            block = tail.next_block() if tail.open(path) or tail.is_open else None
            tail.pause()
            yield block


def _poll_shards(shards: ShardFolder) -> _Polls:
    number = counted = 0
    finished = max(shards.finished_numbers(), default=-1) + 1
    tail = _Tail()
    try:
        while True:
            # Counted before looking, or a shard that comes and goes in between would seem deleted.
            if (number >= finished or not counted) and (counts := shards.read_counts()):
                if counts.finished < counted:
                    raise FileChangedError("the shards were cleared, and are numbered anew", path=shards.folder)
                counted, finished = counts.finished, max(finished, counts.finished)
            name = _open_shard(tail, shards, number)
            is_finished = name == shards.finished_path(number)
            is_deleted = name is None and number < finished
            can_read = tail.is_open
            block = tail.next_block() if can_read else None
            if is_finished and not block:
                tail.check_finished()
            tail.pause()
            if block or not (is_finished or is_deleted):
                yield block
                continue
            number = number + 1 if can_read else _skip_deleted(shards, number, finished, tail.records)
            tail.close()
            tail = _Tail()
    finally:
        tail.close()


def _open_shard(tail: "_Tail", shards: ShardFolder, number: int) -> str | None:
    """The name that the shard has now, if any."""
    finished_path = shards.finished_path(number)
    # It may take its final name between the first two looks.
    return next(filter(tail.open, [finished_path, shards.open_path(number), finished_path]), None)


def _skip_deleted(shards: ShardFolder, number: int, finished: int, records_read: int) -> int:
    """Warn of the deleted shards from `number` on, and return the number after them."""
    remaining = [*shards.open_numbers(), *shards.finished_numbers(), finished]
    following = min(other for other in remaining if other > number)
    first, last = shards.finished_path(number), os.path.basename(shards.finished_path(following - 1))
    names = first if following == number + 1 else f"{first} to {last}"
    partly = f", but for the first {records_read} records" if records_read else ""
    warn(f"{names}: deleted before being read{partly}; following goes on with the next shard")
    return following


class _RewrittenError(Exception):
    """Bytes that were read from the file have changed."""


class _Cursor:
    """Reads on from a place in a file, inflating if need be, for as long as the bytes before that place stay."""

    def __init__(self, compression: str | None, position: int) -> None:
        self.is_compressed = compression is not None
        self._inflater = Inflater(compression) if compression else None
        self._position = position
        self._anchor = b""

    @property
    def may_end_here(self) -> bool:
        return self._inflater is None or self._inflater.is_at_end_of_member

    def read(self, descriptor: int) -> bytes:
        """The next bytes. Empty if there are none yet."""
        if self._inflater is None:
            return self._read_raw(descriptor, BLOCK_SIZE)
        try:
            return self._inflater.inflate(lambda most: self._read_raw(descriptor, most), BLOCK_SIZE)
        except TruncatedRecordError:
            return b""

    def _read_raw(self, descriptor: int, most: int) -> bytes:
        known = len(self._anchor)
        data = read_at(descriptor, self._position - known, known + most)
        if not data.startswith(self._anchor):
            raise _RewrittenError
        self._position += len(data) - known
        self._anchor = data[-_ANCHOR_SIZE:]
        return data[known:]


class _Tail:
    """The place that a follower has reached in one file, whatever that file is called by now."""

    def __init__(self) -> None:
        self.records = 0
        self._stream: Any = None
        self._path = ""
        self._inode: int | None = None
        # The file's size and time when there was last nothing more to read.
        self._idle_at: tuple[int, int] | None = None
        self._cursor: _Cursor | None = None
        # Offsets from here on count after decompression. The records handed out end at `_end`, with `_last_bytes`.
        self._end = 0
        self._last_bytes = b""
        self._pending = bytearray()
        self._pending_start = 0

    @property
    def is_open(self) -> bool:
        """If so, the rest of the file can be read even after it has been deleted."""
        return self._stream is not None

    def open(self, path: str) -> bool:
        """Read from the file that has this name now. False if there is none."""
        try:
            if not (self._stream and os.stat(path).st_ino == self._inode):
                stream = when_not_in_use(lambda: open(path, "rb", buffering=0))  # noqa: SIM115
                self.close()
                self._stream = stream
        except FileNotFoundError:
            return False
        self._path, inode = path, os.fstat(self._stream.fileno()).st_ino
        if inode != self._inode:
            self._inode, self._idle_at, self._cursor = inode, None, None
        return True

    def close(self) -> None:
        if self._stream:
            self._stream.close()
        self._stream = None

    def pause(self) -> None:
        """To be called before waiting, or handing out records. An open file would stop the writer on Windows."""
        if OPEN_FILES_ARE_PINNED:
            self.close()

    def next_block(self) -> Block | None:
        """The next whole records, or None if there are none yet."""
        status = os.fstat(self._stream.fileno())
        if self._idle_at == (status.st_size, status.st_mtime_ns):
            return None
        while True:
            try:
                block = self._read_block()
                break
            except _RewrittenError:
                self._cursor = None
        self._idle_at = None if block else (status.st_size, status.st_mtime_ns)
        return block

    def check_finished(self) -> None:
        """Raise unless the file ends where its last record does, as a finished one must."""
        if self._pending or self._cursor is None or not self._cursor.may_end_here:
            self._raise_damage()

    def _read_block(self) -> Block | None:
        cursor = self._cursor = self._cursor or self._find_place()
        while cursor:
            try:
                data = cursor.read(self._stream.fileno())
            except CorruptRecordError:
                self._raise_unless_torn(cursor)
                break
            self._pending += data
            if self._pending_start < self._end and not self._skip_known_bytes():
                if data:
                    continue
                raise self._changed()
            if block := self._take_whole_records():
                return block
            if not self._may_become_a_record():
                self._raise_unless_torn(cursor)
                break
            if not data:
                if self._pending and not cursor.is_compressed:
                    # A restart may cut these bytes off, and put others with the same end in their place.
                    self._cursor = None
                break
        return None

    def _find_place(self) -> _Cursor | None:
        """A cursor that comes to `_last_bytes`. None while the file is too short to show its format."""
        start = read_at(self._stream.fileno(), 0, HEADER)
        if len(start) < HEADER:
            if self.records:
                raise self._changed()
            return None
        compression = detect(start)
        self._pending = bytearray()
        self._pending_start = 0 if compression else self._end - len(self._last_bytes)
        return _Cursor(compression, self._pending_start)

    def _skip_known_bytes(self) -> bool:
        """Drop what was handed out before. False if more must be read first."""
        unchecked = min(len(self._pending), self._end - len(self._last_bytes) - self._pending_start)
        del self._pending[:unchecked]
        self._pending_start += unchecked
        if self._pending_start + len(self._pending) < self._end:
            return False
        if not self._pending.startswith(self._last_bytes):
            raise self._changed()
        del self._pending[: len(self._last_bytes)]
        self._pending_start = self._end
        return True

    def _first_length(self) -> int | None:
        return framing.read_length(self._pending) if len(self._pending) >= HEADER else None

    def _may_become_a_record(self) -> bool:
        length = self._first_length()
        if length is None:
            return len(self._pending) < HEADER
        return length <= MAX_RECORD_SIZE and len(self._pending) < length + OVERHEAD

    def _take_whole_records(self) -> Block | None:
        length = self._first_length()
        if length is None or len(self._pending) < length + OVERHEAD:
            return None
        data = np.frombuffer(self._pending + bytes(PADDING), np.uint8)
        bounds = _intact_frames(data, len(self._pending))
        count, size = len(bounds) - 1, int(bounds[-1])
        if not count:
            return None
        payloads = Spans(data, bounds[:-1] + HEADER, np.diff(bounds) - OVERHEAD)
        offsets = bounds[:-1].astype(np.int64) + self._end
        block = Block(payloads, self._path, offsets, np.arange(count, dtype=np.int64) + self.records)
        self._last_bytes = bytes(self._pending[max(0, size - _ANCHOR_SIZE) : size])
        del self._pending[:size]
        self._pending_start = self._end = self._end + size
        self.records += count
        return block

    def _raise_unless_torn(self, cursor: _Cursor) -> None:
        """The next bytes are no record. If a crash left them, the collector's restart will cut them off."""
        self._cursor = None
        if not is_merely_torn(self._as_file(), self._end, cursor.is_compressed):
            # These two mean that a restart is mending the file at this very moment.
            with suppress(FileChangedError, TruncatedRecordError):
                self._raise_damage()

    def _raise_damage(self) -> None:
        """Have a plain reading pass say what is wrong, and where."""
        file = self._as_file()
        try:
            for _ in scan(file, start=0 if file.compression() else self._end):
                pass
        except TFRecordError as error:
            raise locate(error, index=self.records) from None

    def _as_file(self) -> OpenFile:
        self._stream.seek(0)
        return OpenFile(self._stream, self._path)

    def _changed(self) -> FileChangedError:
        message = f"the file changed: it no longer holds the {self.records} records that were read from it"
        return FileChangedError(f"{message}; a collector should append to it", path=self._path)


def _intact_frames(data: Array, size: int) -> Array:
    bounds = framing.walk(data, 0, size)
    return bounds if framing.all_intact(data, bounds) else framing.intact_prefix(data, 0, size, MAX_RECORD_SIZE)
