"""One file to read: on disk, or open already. With `downloads.RemoteFile`, all three kinds have the same methods.

A file may grow while it is read, since a writer may be appending, and what it held before stays valid. Any other
change would mix two versions, or pass off a shrunken file as a finished one. So each read checks the file's `Version`.
Size and modification time tell most changes. The bytes at both ends tell an append from a longer rewrite, and catch a
rewrite within one tick of the clock.
"""

import io
import os
import stat
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

from .._errors import TFRecordError, changed_error
from .compression import detect
from .downloads import Download, RemoteFile
from .framing import HEADER
from .system import is_standard_file, machine_name, read_at, read_each_at, regular_descriptor

_SAMPLE_SIZE = 4096
_PAUSES_FOR_AN_APPEND = (0.001, 0.01, 0.1)


@dataclass(frozen=True)
class Version:
    """What a file was like at one moment. `ends` is a checksum of its first and last bytes, if it was opened."""

    size: int
    modified: int
    inode: int
    machine: str
    ends: int | None = None

    @staticmethod
    def of(status: os.stat_result) -> "Version":
        return Version(status.st_size, status.st_mtime_ns, status.st_ino, machine_name())

    def with_ends(self, descriptor: int) -> "Version":
        return replace(self, ends=_checksum_of_ends(descriptor, self.size))

    def check(self, descriptor: int, path: str) -> os.stat_result:
        """Raise unless the open file still holds this version, perhaps with more after it. Returns its status."""
        now = self._steady_status(descriptor)
        has_shrunk = now.st_size < self.size
        if has_shrunk or not self._fits(now) or not self._has_same_ends(descriptor):
            raise changed_error(path, self.size, now.st_size)
        return now

    def _has_same_ends(self, descriptor: int) -> bool:
        return self.ends is None or self.ends == _checksum_of_ends(descriptor, self.size)

    def _steady_status(self, descriptor: int) -> os.stat_result:
        """An append sets the time before the size, so for a moment it looks like a rewrite."""
        now = os.fstat(descriptor)
        for pause in _PAUSES_FOR_AN_APPEND:
            if now.st_size != self.size or self._fits(now):
                break
            time.sleep(pause)
            now = os.fstat(descriptor)
        return now

    def _fits(self, now: os.stat_result) -> bool:
        if self.machine != machine_name():
            # A pickled reader may find a copy of its file there.
            return True
        # Inodes are a last resort, because FAT and FUSE mounts number their files anew as they go.
        return now.st_mtime_ns == self.modified if now.st_size == self.size else now.st_ino == self.inode


class Watch:
    """Holds an open file to one version. To be checked after each read, before the bytes are used."""

    def __init__(self, descriptor: int, path: str, version: Version | None = None) -> None:
        self._descriptor, self._path = descriptor, path
        status = version.check(descriptor, path) if version else os.fstat(descriptor)
        self._last_seen = (status.st_size, status.st_mtime_ns)
        here = replace(Version.of(status), size=version.size if version else status.st_size)
        self.version = here.with_ends(descriptor)

    def check(self) -> None:
        status = os.fstat(self._descriptor)
        if (status.st_size, status.st_mtime_ns) != self._last_seen:
            status = self.version.check(self._descriptor, self._path)
            self._last_seen = (status.st_size, status.st_mtime_ns)


def _checksum_of_ends(descriptor: int, size: int) -> int:
    length = min(size, _SAMPLE_SIZE)
    checksum = zlib.crc32(read_at(descriptor, 0, length))
    return checksum if size == length else zlib.crc32(read_at(descriptor, size - length, length), checksum)


def name_of(stream: Any) -> str:
    """What to call a file object in a message. Refuses one in text mode."""
    if isinstance(stream, io.TextIOBase):
        raise TypeError("a TFRecord file is binary: open it with 'rb' or 'wb', or use sys.stdin.buffer")
    name = getattr(stream, "name", None)
    return name if isinstance(name, str) else "<stream>"


@dataclass(frozen=True)
class File:
    """A local file. `path` is what users see; `location` is what opens it.

    With a `version`, it ends where that version did, and reading it fails if it has changed in any way but by growing.
    """

    path: str
    location: str
    is_copy: bool = False
    version: Version | None = None

    is_remote = False

    @staticmethod
    def local(path: str) -> "File":
        return File(path, os.path.abspath(path))

    def pinned(self, *, thorough: bool = True) -> "File":
        """This file, held to the version that it has now. Unless `thorough`, that is done without opening it.

        A file that is gone stays as it is, for reading to meet in its turn.
        """
        if self.version:
            return self
        try:
            if not thorough:
                return replace(self, version=Version.of(os.stat(self.location)))
            with self.open() as stream:
                return replace(self, version=stream.version)
        except FileNotFoundError:
            return self

    def open(self, *, seeking: bool = False, end: int | None = None) -> Any:
        """The options say how it will be read, which matters only in a store."""
        return _open_local(self)

    def read_if_small(self, most: int) -> bytes | None:
        """All bytes of a pinned file of up to `most`, in the fewest calls. None if it is larger or was touched."""
        version = self.version
        if version is None or version.size > most or version.ends is not None:
            return None
        with io.FileIO(self.location) as stream:
            content = stream.read(version.size)
            now = os.fstat(stream.fileno())
        is_untouched = (now.st_size, now.st_mtime_ns) == (len(content), version.modified)
        return content if is_untouched and len(content) == version.size else None

    def can_seek(self) -> bool:
        return True

    def size(self) -> int | None:
        """Bytes on disk, if the file can tell."""
        if self.version:
            return self.version.size
        status = os.stat(self.location)
        return status.st_size if stat.S_ISREG(status.st_mode) else None

    def compression(self) -> str | None:
        with self.open() as stream:
            return detect(read_exactly(stream, HEADER))

    def keep_for_replay(self) -> Any:
        """A context in which reading does not use the file up."""
        return nullcontext()


class _WatchedFile(io.FileIO):
    """An open regular file that gives the bytes of one version, or fails."""

    def watch(self, file: File) -> None:
        self._watch = Watch(self.fileno(), file.path, file.version)
        self.version = self._watch.version

    def check(self) -> None:
        """For those who read through the descriptor."""
        self._watch.check()

    def read(self, size: int | None = -1) -> bytes:
        left = max(0, self.version.size - self.tell())
        data = super().read(left if size is None or size < 0 else min(size, left))
        self._watch.check()
        return data

    def read_range(self, start: int, size: int) -> bytes:
        data = read_at(self.fileno(), start, size)
        self._watch.check()
        return data

    def read_ranges(self, starts: list[int], sizes: list[int]) -> list[bytes]:
        pieces = read_each_at(self.fileno(), starts, sizes)
        self._watch.check()
        return pieces

    def readinto(self, target: Any) -> int:
        count = super().readinto(memoryview(target)[: max(0, self.version.size - self.tell())])
        self._watch.check()
        return count


def _open_local(file: File) -> Any:
    if not file.version and not os.path.isfile(file.location):
        return open(file.location, "rb", buffering=0)
    stream = _WatchedFile(file.location)
    try:
        stream.watch(file)
    except BaseException:
        stream.close()
        raise
    return stream


class OpenFile:
    """A file object of the user's, or a pipe. Every pass starts where it stood when we got it."""

    is_remote = False

    def __init__(self, stream: Any, path: str) -> None:
        self.path = path
        self._stream = stream
        seekable = getattr(stream, "seekable", None)
        self._origin: int | None = stream.tell() if seekable and seekable() else None
        # For a stream that cannot seek: how far it was read, and its first bytes if they will be read again.
        self._fetched = 0
        self._kept = bytearray()
        self._keeping = False

    def pinned(self, *, thorough: bool = True) -> "OpenFile":
        return self

    def open(self, *, seeking: bool = False, end: int | None = None) -> "_Pass":
        descriptor = regular_descriptor(self._stream) if is_standard_file(self._stream) else None
        return _Pass(self, None if descriptor is None else Watch(descriptor, self.path))

    def can_seek(self) -> bool:
        """Whether several readers can each seek in it. They would share this one's position."""
        return False

    def size(self) -> None:
        return None

    def compression(self) -> str | None:
        with self.keep_for_replay():
            return detect(read_exactly(self.open(), HEADER))

    @contextmanager
    def keep_for_replay(self) -> Iterator[None]:
        self._keeping = self._fetched == len(self._kept)
        try:
            yield
        finally:
            self._keeping = False

    def measure(self) -> int:
        """The size of one that can seek."""
        self._stream.seek(0, os.SEEK_END)
        return int(self._stream.tell()) - (self._origin or 0)

    def read_at(self, position: int, size: int) -> bytes:
        if self._origin is not None:
            if self._stream.tell() != self._origin + position:
                self._stream.seek(self._origin + position)
            return bytes(self._stream.read(size))
        if position < len(self._kept):
            return bytes(self._kept[position : position + size])
        if position != self._fetched:
            raise TFRecordError("this stream cannot seek and was read already; save it to a file", path=self.path)
        data = bytes(self._stream.read(size))
        self._fetched += len(data)
        if self._keeping:
            self._kept += data
        elif position < HEADER:
            self._kept += data[: HEADER - position]
        return data


class _Pass(io.RawIOBase):
    """One pass over an OpenFile. Closing it leaves the user's object open."""

    def __init__(self, file: OpenFile, watch: Watch | None) -> None:
        self._file = file
        self._watch = watch
        self._position = 0

    def read(self, size: int = -1) -> bytes:
        data = self._file.read_at(self._position, size)
        if self._watch:
            self._watch.check()
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (self._file.measure() if whence == os.SEEK_END else 0)
        return self._position

    def readinto(self, target: Any) -> int:
        data = self.read(len(target))
        target[: len(data)] = data
        return len(data)


NamedFile = File | RemoteFile
AnyFile = NamedFile | OpenFile


def are_concurrent(files: Iterable[AnyFile]) -> bool:
    """Whether it pays, and is safe, to work on several of these at once."""
    return all(isinstance(file, RemoteFile) and file.store.is_concurrent for file in files)


def read_exactly(stream: Any, size: int) -> bytes:
    """`size` bytes, or fewer only where the stream ends."""
    data: bytes = stream.read(size)
    if len(data) == size:
        return data
    pieces = [data]
    while pieces[-1] and (size := size - len(pieces[-1])):
        pieces.append(stream.read(size))
    return b"".join(pieces)


def read_range(stream: Any, start: int, size: int) -> bytes:
    """`size` bytes from `start`, or fewer only where the stream ends."""
    if isinstance(stream, _WatchedFile | Download) and len(data := stream.read_range(start, size)) == size:
        return data
    stream.seek(start)
    return read_exactly(stream, size)
