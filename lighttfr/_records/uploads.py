"""Writing an object in a store, so that a failure leaves the old object and nothing else.

On S3 and Cloud Storage an upload goes to its final key, and shows only once it is committed. Other file systems have
no such step. There a file that must appear whole is written under a hidden name and renamed, or, if they cannot even
rename, is kept on the local disk until it is finished.
"""

import os
import tempfile
from contextlib import suppress
from typing import Any

from .._errors import StoreError, TFRecordError, require, warn
from .._secrets import hide_in_path
from .outputs import Output, temporary_name
from .stores import Store, exists_error
from .urls import doubled_slash_fault


def open_upload(store: Store, location: str, mode: str, atomic: bool) -> Output:
    if mode == "a":
        raise TFRecordError("only a local file can be appended to; write a new shard", path=store.url_of(location))
    _warn_if_files_get_hidden(store, location)
    with store.errors(location):
        if store.is_object_store:
            return _CommittedUpload(store, location, mode)
        if not atomic:
            return _Upload(store, location, mode, store.filesystem.open(location, "wb"))
        return (_RenamedUpload if _can_rename(store.filesystem) else _SpooledUpload)(store, location, mode)


def _warn_if_files_get_hidden(store: Store, location: str) -> None:
    """This goes by the name alone. To ask the store would triple the requests for a small object."""
    url = store.url_of(location)
    if store.was_named_as_folder(location):
        warn(
            f"{hide_in_path(url)}/ names a folder, but is written as one file, which hides any "
            "files under that name from readers; add a name such as data.tfrecord"
        )
    if fault := doubled_slash_fault(url):
        warn(fault)


def move_object(store: Store, source: str, target: str) -> None:
    """Give an object another name. Where there is no renaming, the store makes a copy, which shows only when whole."""
    filesystem = store.filesystem
    with store.errors(target):
        if _can_rename(filesystem):
            filesystem.mv(source, target)
        else:
            filesystem.cp_file(source, target)
            filesystem.rm_file(source)
        filesystem.invalidate_cache(target)


def _can_rename(filesystem: Any) -> bool:
    """fsspec's own `mv` copies and deletes, and takes brackets in a name for a pattern."""
    return not filesystem.async_impl and type(filesystem).mv is not require("fsspec").AbstractFileSystem.mv


class _Upload(Output):
    """A file of fsspec's, written in place."""

    is_own = is_remote = True

    def __init__(self, store: Store, location: str, mode: str, stream: Any) -> None:
        super().__init__(stream, store.url_of(location))
        self._store, self._location, self._exclusive = store, location, mode == "x"
        # Such a file sends whole blocks only, and most stores show nothing before the last.
        self.shows_only_on_close = isinstance(stream, require("fsspec.spec").AbstractBufferedFile)

    def write(self, data: Any) -> None:
        with self._store.errors(self._location):
            self.stream.write(bytes(data))

    def flush(self, sync: bool) -> None:
        with self._store.errors(self._location):
            super().flush(sync)

    def finish(self) -> None:
        with self._store.errors(self._location):
            self.stream.close()

    def discard(self) -> None:
        with suppress(Exception):
            self.stream.close()

    def disown(self) -> None:
        # fsspec uploads a file that is collected while it is open.
        with suppress(AttributeError):
            self.stream.closed = True

    def _check_still_absent(self) -> None:
        if self._exclusive and self._store.exists(self._location):
            raise exists_error(self.path)


class _CommittedUpload(_Upload):
    """An upload to S3 or Cloud Storage. In mode "x" the store itself refuses the commit if the key is taken."""

    def __init__(self, store: Store, location: str, mode: str) -> None:
        super().__init__(store, location, mode, store.filesystem.open(location, mode + "b"))
        self._is_over = False

    def finish(self) -> None:
        """Closing is what commits, and for a small object takes one request in all. So it waits for `publish`."""

    def set_aside(self) -> None:
        if self.stream.tell():
            self.stream.autocommit = False
            super().finish()

    def publish(self) -> None:
        try:
            with self._store.errors(self._location):
                self._commit()
        except StoreError:
            # Stores word a failed condition in several ways.
            with suppress(StoreError):
                self._check_still_absent()
            raise
        self._is_over = True

    def _commit(self) -> None:
        filesystem = self._store.filesystem
        if not self.stream.tell():
            # s3fs stores an empty file without the condition.
            self.disown()
            filesystem.pipe_file(self._location, b"", mode="create" if self._exclusive else "overwrite")
        elif self.stream.autocommit:
            self.stream.close()
        else:
            self.stream.commit()
        filesystem.invalidate_cache(self._location)

    def discard(self) -> None:
        if self._is_over:
            return
        self._is_over = True
        self.disown()
        try:
            with self._store.errors(self._location):
                self.stream.discard()
        except (OSError, TFRecordError) as error:
            warn(f"an unfinished upload could not be aborted, and takes space until the store expires it: {error}")


class _RenamedUpload(_Upload):
    """A file that has a hidden name until it is published."""

    def __init__(self, store: Store, location: str, mode: str) -> None:
        folder, slash, name = location.rpartition("/")
        self._temporary: str | None = folder + slash + temporary_name(name)
        super().__init__(store, location, mode, store.filesystem.open(self._temporary, "wb"))

    def publish(self) -> None:
        self._check_still_absent()
        with self._store.errors(self._location):
            self._store.filesystem.mv(self._temporary, self._location)
        self._temporary = None

    def discard(self) -> None:
        super().discard()
        temporary, self._temporary = self._temporary, None
        if temporary:
            with self._store.errors(temporary):
                self._store.filesystem.rm_file(temporary)


class _SpooledUpload(_Upload):
    """A file on the local disk, which is uploaded when it is published."""

    def __init__(self, store: Store, location: str, mode: str) -> None:
        descriptor, self._spool = tempfile.mkstemp(prefix="lighttfr-")
        super().__init__(store, location, mode, open(descriptor, "wb", buffering=0))  # noqa: SIM115

    def write(self, data: Any) -> None:
        Output.write(self, data)

    def publish(self) -> None:
        self._check_still_absent()
        with self._store.errors(self._location):
            self._store.filesystem.put_file(self._spool, self._location)

    def discard(self) -> None:
        super().discard()
        with suppress(FileNotFoundError):
            os.unlink(self._spool)
