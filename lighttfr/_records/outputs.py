"""Where written bytes go: a locked local file, a file that appears only when whole, or the user's object.

All have the same steps: write, flush, finish, and then publish or discard. `uploads` adds the outputs for URLs.
"""

import io
import os
from contextlib import suppress
from typing import Any

from .._errors import TFRecordError
from .forks import disown_after_fork
from .stores import exists_error
from .system import (
    OPEN_FILES_ARE_PINNED,
    copy_permissions,
    is_standard_file,
    lock_file,
    open_unnamed,
    regular_descriptor,
    rename,
    sync_file,
    sync_folder,
    unlock_file,
)

_BINARY = getattr(os, "O_BINARY", 0)


class Output:
    """A file object of the user's, which stays open. Subclasses own what they write to."""

    is_own = False
    is_remote = False
    shows_only_on_close = False

    def __init__(self, stream: Any, path: str) -> None:
        self.stream = stream
        self.path = path
        # An object of the user's own making may be tied to the user's thread. A pipe can block for ever, and then
        # only an interrupt gets the program out.
        self.allows_threads = self.is_remote or (is_standard_file(stream) and _never_blocks(stream))
        disown_after_fork(self)

    def write(self, data: Any) -> None:
        view = memoryview(data)
        while view:
            # The user's object may keep what it is given, or take only bytes.
            written = self.stream.write(view if self.is_own else bytes(view))
            view = view[len(view) if written is None else written :]
        if not self.is_own and is_standard_file(self.stream):
            # What stayed in the file's buffer, a forked child would write once more as it exits.
            self.stream.flush()

    def flush(self, sync: bool) -> None:
        if hasattr(self.stream, "flush"):
            self.stream.flush()
        if sync and (descriptor := regular_descriptor(self.stream)) is not None:
            sync_file(descriptor)

    def finish(self) -> None:
        """All is written."""
        self.flush(sync=False)

    def set_aside(self) -> None:
        """Free the memory of a finished file that is to be published later, together with others."""

    def publish(self) -> None:
        """Put a finished file in its place."""

    def discard(self) -> None:
        """Let go without finishing. Does nothing after `publish`."""

    def disown(self) -> None:
        """Let go in a forked child, leaving the file to the parent."""


class LocalOutput(Output):
    """A local file, locked against other writers before anything in it changes."""

    is_own = True

    def __init__(self, path: str, mode: str, *, create: bool = True) -> None:
        flags = {"w": os.O_WRONLY, "x": os.O_WRONLY | os.O_EXCL, "a": os.O_RDWR}[mode] | (os.O_CREAT if create else 0)
        self.location = os.path.realpath(path)
        self._entry_synced = False
        while True:
            super().__init__(open(os.open(path, flags | _BINARY, 0o666), "wb", buffering=0), path)  # noqa: SIM115
            self._locked = regular_descriptor(self.stream) is not None
            if not self._locked:
                return
            try:
                lock_file(self.stream.fileno())
            except (BlockingIOError, PermissionError):
                self.stream.close()
                raise TFRecordError("another writer has this file open; close it first", path=path) from None
            # The writer before us may have put a new file under this name since we opened it.
            with suppress(FileNotFoundError):
                if os.path.samestat(os.fstat(self.stream.fileno()), os.stat(path)):
                    return
            self.stream.close()

    def cut(self, size: int) -> None:
        """Drop all after `size` bytes, and write on from there."""
        if self._locked:
            # Truncating sets the file's time even if it cuts nothing, and readers would take that for a rewrite.
            if os.fstat(self.stream.fileno()).st_size != size or not size:
                self.stream.truncate(size)
            self.stream.seek(size)

    def flush(self, sync: bool) -> None:
        super().flush(sync)
        if sync and self._locked and not self._entry_synced:
            sync_folder(self.location)
            self._entry_synced = True

    def finish(self) -> None:
        self.discard()

    def discard(self) -> None:
        if self._locked and not self.stream.closed:
            unlock_file(self.stream.fileno())
        self.stream.close()

    def disown(self) -> None:
        # While the child had the descriptor, the lock would outlive a parent that is killed.
        self.stream.close()


class AtomicOutput(LocalOutput):
    """Written beside the target and renamed over it, so that the old file stays whole until the new one is.

    Where the system allows, the new file has no name until it is finished, and even a killed process leaves nothing.
    `lock` is the old file, if the caller holds it already.
    """

    def __init__(self, path: str, mode: str, *, lock: LocalOutput | None = None) -> None:
        self.path = path
        self.location = os.path.realpath(path)
        folder, name = os.path.split(self.location)
        self._temporary = os.path.join(folder, temporary_name(name))
        self._locked = False
        self._exclusive = mode == "x"
        self._lock = lock
        self._replaces = os.path.exists(self.location)
        if self._replaces and not lock:
            claim(self.location, path, self._exclusive).discard()
        try:
            descriptor = open_unnamed(folder)
            self._named = descriptor is None
            if descriptor is None:
                descriptor = os.open(self._temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL | _BINARY, 0o666)
        except OSError as error:
            raise type(error)(error.errno, error.strerror, path) from None
        Output.__init__(self, open(descriptor, "wb", buffering=0), path)  # noqa: SIM115

    def finish(self) -> None:
        # Without this, a power cut could leave neither the old content nor the new.
        self.flush(sync=self._replaces)
        if not self._named:
            # Passing a descriptor makes Python use linkat, which follows the link in /proc.
            descriptor = self.stream.fileno()
            os.link(f"/proc/self/fd/{descriptor}", self._temporary, src_dir_fd=descriptor)
        self.stream.close()

    def publish(self) -> None:
        rename_over(self._temporary, self.location, self.path, self._exclusive, self._lock)

    def discard(self) -> None:
        self.stream.close()
        with suppress(FileNotFoundError):
            os.unlink(self._temporary)


def _never_blocks(stream: Any) -> bool:
    return isinstance(stream, io.BytesIO) or regular_descriptor(stream) is not None


def rename_over(draft: str, location: str, path: str, exclusive: bool, lock: LocalOutput | None = None) -> None:
    """Rename a draft to `location`, holding the lock of any file that is there. `path` is for messages."""
    if not os.path.exists(location):
        rename(draft, location)
        return
    old = lock or claim(location, path, exclusive)
    try:
        copy_permissions(location, draft)
        if OPEN_FILES_ARE_PINNED:
            old.discard()
        rename(draft, location)
    finally:
        old.discard()


def claim(location: str, path: str, exclusive: bool) -> LocalOutput:
    """Lock a file that is to be replaced. Raises if it is being written, is read-only, or must not exist."""
    if exclusive:
        raise exists_error(path)
    try:
        return LocalOutput(location, "w", create=False)
    except TFRecordError as error:
        error.path = path
        raise


def temporary_name(name: str) -> str:
    return f".{name[:50]}.{os.urandom(6).hex()}.tmp"
