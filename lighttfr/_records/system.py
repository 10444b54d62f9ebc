"""Syncing, renaming, locking and nameless files: all that differs between operating systems and file systems.

The differences are kept here so that no other module has to know of them.
"""

import errno
import io
import os
import stat
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from itertools import repeat
from typing import Any, TypeVar

from .._advice import worded
from .._errors import CannotRenameError

_Result = TypeVar("_Result")

# How network mounts, FUSE and FAT cards say that they have no such operation.
_UNSUPPORTED = {errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP, errno.EPERM}
# On Windows a file that anyone has open cannot be renamed or deleted.
OPEN_FILES_ARE_PINNED = sys.platform == "win32"
_SECONDS_TO_WAIT_FOR_A_FILE = 2.0
_LOCAL_WITHOUT_A_DEVICE = {b"btrfs", b"overlay", b"tmpfs"}


@contextmanager
def _if_supported() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in {*_UNSUPPORTED, errno.EACCES, errno.EBADF}:
            raise


def sync_folder(path: str) -> None:
    """Make a file's name survive a power cut, where the system has a way to. Windows has none, and needs none."""
    if sys.platform != "win32":
        with _if_supported():
            descriptor = os.open(os.path.dirname(path) or os.curdir, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


def copy_permissions(source: str, target: str) -> None:
    with _if_supported():
        os.chmod(target, stat.S_IMODE(os.stat(source).st_mode))


def rename(source: str, target: str) -> None:
    """Give a file another name in its folder, in one step, in place of any file that has it."""
    try:
        when_not_in_use(lambda: os.replace(source, target))
    except OSError as error:
        if error.errno not in {*_UNSUPPORTED, errno.EXDEV}:
            raise
        cause = f"the file is written aside and then renamed, which this file system refuses ({error.strerror})"
        advice = "name the store by its URL, such as s3://bucket/key"
        refusal = CannotRenameError(
            worded(f"{cause}; write it in place with lighttfr.Writer, or {advice}", f"{cause}; {advice}"),
            path=target,
        )
        refusal.errno = error.errno
        raise refusal from error


def delete(path: str) -> None:
    when_not_in_use(lambda: os.unlink(path))


def delete_unless_in_use(path: str) -> bool:
    try:
        os.unlink(path)
    except PermissionError:
        if not OPEN_FILES_ARE_PINNED:
            raise
        return False
    return True


def when_not_in_use(action: Callable[[], _Result]) -> _Result:
    """Wait for whoever else has the file on Windows: a follower, a virus scanner or a rename takes only a moment."""
    deadline = time.monotonic() + _SECONDS_TO_WAIT_FOR_A_FILE
    while OPEN_FILES_ARE_PINNED and time.monotonic() < deadline:
        with suppress(PermissionError):
            return action()
        time.sleep(0.005)
    return action()


def read_at(descriptor: int, offset: int, size: int) -> bytes:
    """Up to `size` bytes of a regular file, leaving its position as it is."""
    if sys.platform != "win32":
        return os.pread(descriptor, size, offset)
    position = os.lseek(descriptor, 0, os.SEEK_CUR)
    try:
        os.lseek(descriptor, offset, os.SEEK_SET)
        return os.read(descriptor, size)
    finally:
        os.lseek(descriptor, position, os.SEEK_SET)


def read_each_at(descriptor: int, offsets: list[int], sizes: list[int]) -> list[bytes]:
    """`read_at` for many ranges, where it can with no Python code for each."""
    if sys.platform != "win32":
        return list(map(os.pread, repeat(descriptor), sizes, offsets))
    return list(map(read_at, repeat(descriptor), offsets, sizes))


def is_on_local_disk(path: str) -> bool:
    """Whether Linux has a file on a disk of its own or in memory, and not behind a network or FUSE."""
    if sys.platform != "linux":
        return False
    device = os.stat(path).st_dev
    return os.major(device) != 0 or _file_system_of(b"0:%d" % os.minor(device)) in _LOCAL_WITHOUT_A_DEVICE


@cache
def _file_system_of(device: bytes) -> bytes | None:
    with suppress(OSError), open("/proc/self/mountinfo", "rb") as mounts:
        for fields in map(bytes.split, mounts):
            if fields[2] == device:
                return fields[fields.index(b"-") + 1]
    return None


@cache
def machine_name() -> str:
    return os.environ.get("COMPUTERNAME", "") if sys.platform == "win32" else os.uname().nodename


def is_standard_file(stream: Any) -> bool:
    """Whether this is a BytesIO or comes from `open`, so that using it runs none of the user's code."""
    return type(getattr(stream, "raw", stream)) in (io.BytesIO, io.FileIO)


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
