"""Syncing, locking and nameless files: all that differs between operating systems."""

import errno
import os
import stat
import sys
from contextlib import suppress
from typing import Any


def sync_folder(path: str) -> None:
    """Make a file's name survive a power cut. Windows has no way to, and no need."""
    if sys.platform != "win32":
        descriptor = os.open(os.path.dirname(path) or os.curdir, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def sync_file(descriptor: int) -> None:
    os.fsync(descriptor)
    if sys.platform == "darwin":
        import fcntl

        # There, fsync stops at the drive's cache. Some file systems offer no more than that.
        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)


def regular_descriptor(stream: Any) -> int | None:
    try:
        descriptor: int = stream.fileno()
    except (AttributeError, OSError):
        return None
    return descriptor if stat.S_ISREG(os.fstat(descriptor).st_mode) else None


def open_unnamed(folder: str) -> int | None:
    if sys.platform == "linux" and os.path.isdir("/proc/self/fd"):
        with suppress(OSError):
            return os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666)
    return None


def lock_file(descriptor: int) -> None:
    """Raises BlockingIOError, or on Windows PermissionError, if another writer holds the lock."""
    try:
        import fcntl
    except ImportError:
        _lock_windows(descriptor)
        return
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        # Some network and FUSE file systems have no locks. Writing there must still work.
        if error.errno not in (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP):
            raise


def _lock_windows(descriptor: int) -> None:
    if sys.platform == "win32":
        import msvcrt

        # Windows locks keep readers out too, so lock a byte far past any data.
        os.lseek(descriptor, 2**43, os.SEEK_SET)
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        os.lseek(descriptor, 0, os.SEEK_SET)


def unlock_file(descriptor: int) -> None:
    # Closing is not enough while a forked child still has the descriptor.
    with suppress(ImportError, OSError):
        import fcntl

        fcntl.flock(descriptor, fcntl.LOCK_UN)
