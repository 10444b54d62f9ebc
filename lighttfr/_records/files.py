"""One file to read, wherever it is: on disk, behind an fsspec URL, or open already."""

import io
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

from .._errors import TFRecordError, require
from .compression import detect
from .framing import HEADER
from .system import is_standard_file, read_at, regular_descriptor
from .versions import Version, Watch

_URL = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]+(://|::.*://)")


def is_url(name: Any) -> bool:
    """Whether a name is for fsspec. One that exists on disk never is, whatever it looks like."""
    path = os.fsdecode(name)
    return bool(_URL.match(path)) and not path.startswith("file://") and not os.path.lexists(path)


def locate_path(name: Any) -> tuple[Any, str]:
    """The fsspec file system of a path or URL (None for a local one), and the path in it."""
    path = os.fsdecode(name)
    if is_url(path):
        filesystem, inner = require("fsspec.core", "fsspec").url_to_fs(path)
        return filesystem, inner
    if os.path.lexists(path):
        return None, path
    if path.startswith("file://"):
        return None, path.removeprefix("file://")
    return None, os.path.expanduser(path)


def name_of(stream: Any) -> str:
    """What to call a file object in a message. Refuses one in text mode."""
    if isinstance(stream, io.TextIOBase):
        raise TypeError("a TFRecord file is binary: open it with 'rb' or 'wb', or use sys.stdin.buffer")
    name = getattr(stream, "name", None)
    return name if isinstance(name, str) else "<stream>"


@dataclass(frozen=True)
class File:
    """A file with a name. `path` is what users see; `location` is what opens it.

    With a `version`, it ends where that version did, and reading it fails if it has changed in any way but by growing.
    """

    path: str
    location: str
    filesystem: Any = None
    is_copy: bool = False
    version: Version | None = None

    @staticmethod
    def local(path: str) -> "File":
        return File(path, os.path.abspath(path))

    @property
    def always_seeks(self) -> bool:
        """Streaming works with every web server; ranges only with some."""
        return not self.location.startswith(("http://", "https://"))

    def pinned(self, *, thorough: bool = True) -> "File":
        """This file, held to the version that it has now. Unless `thorough`, that is done without opening it.

        A file that is gone stays as it is, for reading to meet in its turn.
        """
        if self.version or self.filesystem is not None:
            return self
        try:
            if not thorough:
                return replace(self, version=Version.of(os.stat(self.location)))
            with self.open() as stream:
                return replace(self, version=stream.version)
        except FileNotFoundError:
            return self

    def open(self, *, seeking: bool = False) -> Any:
        if self.filesystem is None:
            return _open_local(self)
        return self.filesystem.open(self.location, "rb", **({} if seeking or self.always_seeks else {"block_size": 0}))

    def can_seek(self) -> bool:
        if not self.always_seeks:
            try:
                with self.open(seeking=True) as stream:
                    stream.seek(1)
                    stream.read(1)
            except ValueError:  # How fsspec says that the server ignores ranges.
                return False
        return True

    def size(self) -> int | None:
        """Bytes on disk, if the file can tell."""
        if self.version:
            return self.version.size
        if self.filesystem is not None:
            size: int | None = self.filesystem.size(self.location)
            return size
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

    def read(self, size: int | None = -1) -> bytes:
        left = max(0, self.version.size - self.tell())
        data = super().read(left if size is None or size < 0 else min(size, left))
        self._watch.check()
        return data

    def read_range(self, start: int, size: int) -> bytes:
        data = read_at(self.fileno(), start, size)
        self._watch.check()
        return data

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

    filesystem = None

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

    def open(self, *, seeking: bool = False) -> "_Pass":
        descriptor = regular_descriptor(self._stream) if is_standard_file(self._stream) else None
        return _Pass(self, None if descriptor is None else Watch(descriptor, self.path))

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


AnyFile = File | OpenFile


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
    if type(stream) is _WatchedFile and len(data := stream.read_range(start, size)) == size:
        return data
    stream.seek(start)
    return read_exactly(stream, size)
