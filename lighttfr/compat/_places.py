"""A name on a disk or in a store, behind the few calls that `tf.io.gfile` is built from.

Failures are Python's own `OSError`s here. The callers turn them into TensorFlow's.
"""

import errno
import io
import os
import posixpath
import shutil
import stat
from contextlib import suppress
from typing import Any, NamedTuple

from .._errors import MissingFileError, StoreError
from .._records.downloads import RemoteFile
from .._records.stores import Store
from .._records.targets import published
from .._records.uploads import open_upload
from .._records.urls import locate_path, name_as_text
from ._tensors import Tensor
from .errors import FailedPreconditionError, InvalidArgumentError

_READ_SIZE = 1 << 19


class FileStatistics(NamedTuple):
    """What `stat` gives."""

    length: int
    mtime_nsec: int
    is_directory: bool


def plain_name(name: Any) -> Any:
    """A name that may have come as a string tensor."""
    if not isinstance(name, Tensor):
        return name
    if name.ndim or name.dtype != "string":
        raise InvalidArgumentError(f"a file name is one string; got {name.dtype.name} of shape {name.shape}")
    return name.numpy()


def text_of(name: Any) -> str:
    return name_as_text(plain_name(name))


def place_of(name: Any) -> "LocalPlace | RemotePlace":
    store, path = locate_path(plain_name(name))
    return LocalPlace(path) if store is None else RemotePlace(store, path)


class LocalPlace:
    """A path on the local disk."""

    def __init__(self, path: str) -> None:
        self.path = path

    def exists(self) -> bool:
        return os.path.exists(self.path)

    def is_folder(self) -> bool:
        return os.path.isdir(self.path)

    def stat(self) -> FileStatistics:
        status = os.stat(self.path)
        return FileStatistics(status.st_size, status.st_mtime_ns, stat.S_ISDIR(status.st_mode))

    def children(self) -> list[str]:
        """In the disk's own order, as in TensorFlow, so that a script writes its records in the same order."""
        return os.listdir(self.path or os.curdir)

    def open_to_read(self) -> Any:
        return open(self.path, "rb")

    def open_to_write(self, append: bool) -> Any:
        return open(self.path, "ab" if append else "wb")

    def make_folder(self, with_parents: bool) -> None:
        if not self.path:
            return
        try:
            (os.makedirs if with_parents else os.mkdir)(self.path)
        except FileExistsError:
            if with_parents and not self.is_folder():
                raise NotADirectoryError(errno.ENOTDIR, os.strerror(errno.ENOTDIR), self.path) from None

    def remove_file(self) -> None:
        # Only Linux names this cause.
        if self._is_real_folder():
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), self.path)
        os.remove(self.path)

    def remove_tree(self) -> None:
        (shutil.rmtree if self._is_real_folder() else os.remove)(self.path)

    def is_same(self, other: "Place") -> bool:
        return isinstance(other, LocalPlace) and other.exists() and os.path.samefile(self.path, other.path)

    def copy_to(self, target: "Place") -> None:
        is_new = isinstance(target, LocalPlace) and not target.exists()
        _copy_content(self, target)
        if is_new:
            shutil.copymode(self.path, target.path)

    def move_to(self, target: "Place") -> None:
        if isinstance(target, LocalPlace):
            os.replace(self.path, target.path)
        else:
            self.copy_to(target)
            self.remove_file()

    def _is_real_folder(self) -> bool:
        return self.is_folder() and not os.path.islink(self.path)


class RemotePlace:
    """A location in a store. fsspec's `rm`, `mv` and `copy` take brackets in a name for a pattern, so none is used."""

    def __init__(self, store: Store, path: str) -> None:
        self.store, self.path = store, path

    def exists(self) -> bool:
        try:
            self.store.describe(self.path)
        except MissingFileError:
            return False
        return True

    def is_folder(self) -> bool:
        try:
            return self.store.describe(self.path) is None
        except MissingFileError:
            return False

    def stat(self) -> FileStatistics:
        info = self.store.describe(self.path)
        if info is None:
            return FileStatistics(0, 0, True)
        seconds = 0.0
        with self.store.errors(self.path), suppress(NotImplementedError):
            seconds = self.store.filesystem.modified(self.path).timestamp()
        if info.size is None:
            raise StoreError("the server does not tell this file's size", path=self._url)
        return FileStatistics(info.size, int(seconds * 1e9), False)

    def children(self) -> list[str]:
        with self.store.errors(self.path):
            self.store.filesystem.invalidate_cache()
            paths = {path.rstrip("/") for path in self.store.filesystem.ls(self.path, detail=False)}
        # An empty object may mark the folder itself.
        return sorted(map(posixpath.basename, paths - {self.path.rstrip("/")}))

    def open_to_read(self) -> Any:
        info = self.store.describe(self.path)
        if info is None:
            raise FailedPreconditionError("this is a folder", path=self._url)
        return io.BufferedReader(RemoteFile(self._url, self.path, self.store, info).open(), _READ_SIZE)

    def open_to_write(self, append: bool) -> Any:
        old_content = b""
        if append and self.exists():
            # An object cannot grow, so it is written anew.
            with self.open_to_read() as old:
                old_content = old.read()
        upload = _Upload(self.store, self.path)
        upload.write(old_content)
        return upload

    def make_folder(self, with_parents: bool) -> None:
        # An object store has no folders, and s3fs would make a bucket.
        if not self.store.is_object_store:
            with self.store.errors(self.path):
                self.store.filesystem.makedirs(self.path, exist_ok=True)

    def remove_file(self) -> None:
        if self.store.describe(self.path) is None:
            raise FailedPreconditionError("this is a folder", path=self._url)
        with self.store.errors(self.path):
            self.store.filesystem.rm_file(self.path)

    def remove_tree(self) -> None:
        if not self.is_folder():
            self.remove_file()
            return
        for name in self.children():
            self._child(name).remove_tree()
        if not self.store.is_object_store and self.exists():
            with self.store.errors(self.path):
                self.store.filesystem.rmdir(self.path)

    def is_same(self, other: "Place") -> bool:
        return isinstance(other, RemotePlace) and self._url == other._url

    def copy_to(self, target: "Place") -> None:
        is_in_same_store = isinstance(target, RemotePlace) and target.store.filesystem is self.store.filesystem
        if is_in_same_store and self.store.is_object_store:
            with self.store.errors(self.path):
                self.store.filesystem.cp_file(self.path, target.path)
        else:
            _copy_content(self, target)

    def move_to(self, target: "Place") -> None:
        if self.is_same(target):
            return
        if isinstance(target, RemotePlace) and self.is_folder():
            self._move_folder(target)
        else:
            self.copy_to(target)
            self.remove_file()

    def _move_folder(self, target: "RemotePlace") -> None:
        if target._url.startswith(self._url.rstrip("/") + "/"):
            raise InvalidArgumentError("a folder cannot be moved into itself", path=self._url)
        target.make_folder(with_parents=True)
        for name in self.children():
            self._child(name).move_to(target._child(name))
        if self.exists():
            self.remove_tree()

    def _child(self, name: str) -> "RemotePlace":
        return RemotePlace(self.store, posixpath.join(self.path, name))

    @property
    def _url(self) -> str:
        return self.store.url_of(self.path)


Place = LocalPlace | RemotePlace


class _Upload:
    """An upload with the methods of a file. Closing publishes it, and leaving its block on an error does not."""

    def __init__(self, store: Store, path: str) -> None:
        self._output = open_upload(store, path, "w", atomic=False)
        self._size = 0

    def write(self, data: bytes) -> None:
        self._output.write(data)
        self._size += len(data)

    def tell(self) -> int:
        return self._size

    def flush(self) -> None:
        self._output.flush(sync=False)

    def close(self) -> None:
        with published(self._output):
            pass

    def __enter__(self) -> "_Upload":
        return self

    def __exit__(self, error_type: type[BaseException] | None, *details: object) -> None:
        if error_type is None:
            self.close()
        else:
            self._output.discard()


def _copy_content(source: Place, target: Place) -> None:
    with source.open_to_read() as reader, target.open_to_write(append=False) as writer:
        shutil.copyfileobj(reader, writer, _READ_SIZE)
