"""Reading an object in a store, with no more requests and bytes than the job needs.

A request takes tens of milliseconds whatever its size, and each byte may be paid for. So a read that seeks fetches just
its range, a stream fetches megabytes at a time, and a whole pass keeps several requests under way: within a large
object, and across small ones. How far it runs ahead grows with what has been used, so a pass that stops early has
wasted little.
"""

import io
import os
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

from .._errors import AccessDeniedError, FileChangedError, MissingFileError, StoreError
from .background import Task
from .compression import detect
from .framing import HEADER
from .stores import Connection, ObjectInfo, Store

_File = TypeVar("_File")

# An object of up to this size is streamed in one request.
_SMALL_OBJECT = 4 << 20
_SMALLEST_CHUNK, _LARGEST_CHUNK = 2 << 20, 8 << 20
_MOST_BYTES_AHEAD = 32 << 20
_FIRST_BYTES_AHEAD = 8 << 20
_MOST_OBJECTS_AHEAD = 16
# A chunk is tried once, and again after each of these.
_PAUSES_BEFORE_RETRIES = (0.0, 0.2, 1.0, 2.0)


@dataclass(frozen=True)
class RemoteFile:
    """An object in a store. `path` is its URL, and `info` what was last known of it.

    If it `is_pinned`, any other version is an error. Otherwise a stream starts on the version that it finds.
    """

    path: str = field(repr=False)
    location: str = field(repr=False)
    store: Store
    info: ObjectInfo | None = None
    is_pinned: bool = False
    reads_ahead: bool = False
    # A stream whose first request is under way. The first `open` takes it.
    opening: "list[Task[Download]]" = field(default_factory=list, compare=False)

    is_remote = True
    is_copy = False

    def current_info(self) -> ObjectInfo:
        info = self.store.describe(self.location)
        if info is None:
            raise MissingFileError("this is a folder, not a file", path=self.path)
        return info

    def pinned(self, *, thorough: bool = True) -> "RemoteFile":
        """This file, held to one version. Unless `thorough`, no request is worth it, and it stays as it is."""
        if self.is_pinned or not thorough:
            return self
        try:
            return replace(self, info=self.info or self.current_info(), is_pinned=True)
        except MissingFileError:
            return self

    def open(self, *, seeking: bool = False, end: int | None = None) -> "Download":
        """`seeking` is for short reads at any place. `end` is where a stream will stop."""
        if self.opening and not seeking and end is None:
            return self.opening.pop().result()
        return Download(self, seeking, end)

    def size(self) -> int | None:
        return (self.info or self.current_info()).size

    def can_seek(self) -> bool:
        return self.store.can_seek(self.location, self.info or self.current_info())

    def compression(self) -> str | None:
        with self.open(seeking=True) as stream:
            return detect(stream.read(HEADER))

    def keep_for_replay(self) -> AbstractContextManager[None]:
        return nullcontext()


class _Chunk(NamedTuple):
    """A range of an object that has been fetched, or is being fetched."""

    start: int
    stop: int
    content: bytes | Task[bytes]

    def data(self) -> bytes:
        return self.content if isinstance(self.content, bytes) else self.content.result()


class Download(io.RawIOBase):
    """One version of an object as a binary file. After a timeout or a dropped connection it goes on by range."""

    def __init__(self, file: RemoteFile, seeking: bool, end: int | None) -> None:
        self._connection: Connection | None = None
        self._file, self._seeking, self._requested_end = file, seeking, end
        self._position = 0
        # Consecutive chunks, and where the reading began that they belong to.
        self._chunks: deque[_Chunk] = deque()
        self._run_start = 0
        self._may_take_another_version = not file.is_pinned
        # An empty object is never fetched, so nothing else would show that it has been replaced.
        is_known = file.info is not None and (file.is_pinned or file.info.size != 0)
        self._take_version(file.info if is_known and file.info else file.current_info())

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._info.size or 0}
        self._position = origins[whence] + offset
        return self._position

    def readinto(self, target: Any) -> int:
        """Fills the target, unless the object ends."""
        view, filled = memoryview(target), 0
        while filled < len(view) and (data := self._peek(len(view) - filled)):
            view[filled : filled + len(data)] = data
            filled += len(data)
            self._position += len(data)
        if self._file.reads_ahead and self._file.store.is_object_store and not self._seeking:
            self._request_ahead()
        return filled

    def readall(self) -> bytes:
        return b"".join(iter(partial(self.read, _LARGEST_CHUNK), b""))

    def read_range(self, start: int, size: int) -> bytes:
        """Just these bytes, in one request."""
        return self._fetch(start, self._clip(start + size))

    def fetch_first_chunk(self) -> "Download":
        self._peek(1)
        return self

    def close(self) -> None:
        """Requests that are under way end by themselves."""
        self._chunks = deque()
        self._disconnect()
        super().close()

    def _take_version(self, info: ObjectInfo) -> None:
        self._disconnect()
        self._info = info
        known_ends = [end for end in (info.size, self._requested_end) if end is not None]
        self._end = min(known_ends, default=None)
        self._connection = self._file.store.connect(self._file.location, info)

    def _clip(self, position: int) -> int:
        return position if self._end is None else min(position, self._end)

    def _peek(self, most: int) -> memoryview:
        """Bytes at the position, as far as one chunk has them. Empty at the end."""
        position = self._position
        if self._clip(position + 1) <= position:
            return memoryview(b"")
        if not (self._chunks and self._chunks[0].start <= position <= self._chunks[-1].stop):
            self._chunks.clear()
            self._run_start = position
        # The chunk before this one stays, for a reader that steps back to the start of a record.
        while len(self._chunks) > 1 and self._chunks[1].stop <= position:
            self._chunks.popleft()
        if not self._chunks or position == self._chunks[-1].stop:
            self._chunks.append(self._fetch_next(most))
        chunk = next((chunk for chunk in self._chunks if position < chunk.stop), self._chunks[-1])
        return memoryview(chunk.data())[position - chunk.start :][:most]

    def _fetch_next(self, wanted: int) -> _Chunk:
        start = self._position
        try:
            data = self._fetch(start, self._clip(start + self._chunk_size(wanted)))
        except FileChangedError:
            if not self._may_take_another_version:
                raise
            # The listing is out of date, but none of the old version has been used.
            # Its tag is not held against it a second time, since a few web servers give a new one each time.
            info = self._file.current_info()
            self._take_version(info if self._file.store.is_object_store else info._replace(tag=None))
            data = self._fetch(start, self._clip(start + self._chunk_size(wanted)))
        self._may_take_another_version = False
        return _Chunk(start, start + len(data), data)

    def _chunk_size(self, wanted: int) -> int:
        if self._seeking:
            # Just what is wanted after a seek, and ever more while the reads follow each other.
            return max(wanted, min(2 * (self._position - self._run_start), _LARGEST_CHUNK))
        is_small = self._end is not None and self._end - self._position <= _SMALL_OBJECT
        return max(wanted, _SMALL_OBJECT if is_small and self._file.reads_ahead else _SMALLEST_CHUNK)

    def _request_ahead(self) -> None:
        used = self._position - self._run_start
        goal = self._clip(self._position + min(used, _MOST_BYTES_AHEAD))
        while self._chunks and (start := self._chunks[-1].stop) < goal:
            stop = self._clip(start + min(max(used, _SMALLEST_CHUNK), _LARGEST_CHUNK))
            self._chunks.append(_Chunk(start, stop, Task(partial(self._fetch, start, stop))))

    def _fetch(self, start: int, stop: int) -> bytes:
        """All these bytes, or as many as there are if the object's size is unknown."""
        pieces: list[bytes] = []
        pauses = list(_PAUSES_BEFORE_RETRIES)
        while start < stop:
            try:
                data = self._read_some(start, stop)
            except (MissingFileError, StoreError) as error:
                self._prepare_retry(error, pauses)
                continue
            if not data:
                break
            pieces.append(data)
            start += len(data)
        return b"".join(pieces)

    def _read_some(self, start: int, stop: int) -> bytes:
        assert self._connection is not None
        until = stop if self._seeking else self._end
        if self._info.size is None:
            # A web server that tells no size is asked for all of the object.
            until = None
        with self._file.store.errors(self._file.location):
            data = self._connection.read(start, stop, until)
        if len(data) > stop - start:
            raise StoreError("the store sent more than the range that was asked for", path=self._file.path)
        if not data and self._info.size is not None:
            raise StoreError(f"the download ended after {start} of {self._info.size} bytes", path=self._file.path)
        return data

    def _prepare_retry(self, error: Exception, pauses: list[float]) -> None:
        """Raise unless the failure may pass, and the object is still the same."""
        self._disconnect()
        if isinstance(error, AccessDeniedError):
            raise error
        # Stores report a replaced object in many ways. If even this question fails, the next read asks again.
        with suppress(StoreError):
            self._file.store.check_unchanged(self._file.location, self._info)
        cannot_detect_change = self._info == (None, None)
        if isinstance(error, MissingFileError) or cannot_detect_change or not pauses or self.closed:
            raise error
        time.sleep(pauses.pop(0))

    def _disconnect(self) -> None:
        if self._connection is not None:
            with suppress(Exception):
                self._connection.close()


def with_read_ahead(files: Iterable[tuple[_File, bool]]) -> Iterator[_File]:
    """The files of a pass, each given with whether it is read from its start.

    Those in a store come out set to read ahead, and with their first request already under way.
    """
    waiting: deque[tuple[Any, int]] = deque()
    bytes_ahead, most_bytes_ahead = 0, _FIRST_BYTES_AHEAD
    for file, is_from_start in files:
        size = 0
        if isinstance(file, RemoteFile):
            size = _first_chunk_size(file)
        while waiting and (bytes_ahead + size > most_bytes_ahead or len(waiting) >= _MOST_OBJECTS_AHEAD):
            first, first_size = waiting.popleft()
            yield first
            bytes_ahead -= first_size
            most_bytes_ahead = min(most_bytes_ahead + first_size, _MOST_BYTES_AHEAD)
        waiting.append((_started(file, is_from_start) if isinstance(file, RemoteFile) else file, size))
        bytes_ahead += size
    while waiting:
        yield waiting.popleft()[0]


def _first_chunk_size(file: RemoteFile) -> int:
    size = file.info.size if file.info else None
    return size if size is not None and size <= _SMALL_OBJECT else _SMALLEST_CHUNK


def _started(file: RemoteFile, is_from_start: bool) -> RemoteFile:
    file = replace(file, reads_ahead=True, opening=[])
    if not (is_from_start and file.store.is_concurrent):
        return file
    return replace(file, opening=[Task(lambda: file.open().fetch_first_chunk())])
