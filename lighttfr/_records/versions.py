"""Noticing that a local file is no longer the one that reading began on.

A file may grow while it is read, since a writer may be appending, and what it held before stays valid. Any other
change would mix two versions, or pass off a shrunken file as a finished one. Size and modification time tell most
changes. The bytes at both ends tell an append from a longer rewrite, and catch a rewrite within one tick of the clock.
"""

import os
import time
import zlib
from dataclasses import dataclass, replace

from .._errors import changed_error
from .system import machine_name, read_at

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
