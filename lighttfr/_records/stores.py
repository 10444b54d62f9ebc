"""File systems that fsspec reaches, behind the few calls that reading needs: describe, list, and read a range.

fsspec's defaults suit other jobs. It caches listings, so it misses what other clients write. It reads 50 MB ahead, and
a forked child cannot use its connections. So each listing here is fresh, each read asks for just its range, and each
process makes its own connection. S3, Cloud Storage and HTTP each have their way to tie a read to one version of an
object, and that is all that their subclasses add.
"""

import errno
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from .._errors import AccessDeniedError, MissingFileError, StoreError, TFRecordError, changed_error, require
from .._secrets import hide_in_path, hide_secrets, secrets_in
from .system import is_standard_file

# Where file systems put what changes with an object's content, the most telling first.
_TAG_NAMES = ("generation", "ETag", "etag", "Last-Modified", "mtime", "last_modified", "created")
_SKIP_SIZE = 1 << 20

# A child that let go of an inherited file system would close the sockets that its parent still uses.
_ever_used: dict[int, Any] = {}


class MissingBucketError(MissingFileError):
    """Unlike a missing folder, this is not mended by writing to it."""


class ObjectInfo(NamedTuple):
    """One version of an object. A web server need not tell either part."""

    size: int | None
    tag: str | None

    @staticmethod
    def of(details: Any) -> "ObjectInfo":
        tag = next((details[name] for name in _TAG_NAMES if details.get(name)), None)
        return ObjectInfo(details.get("size"), None if tag is None else str(tag).removeprefix("W/"))


class Connection:
    """A way to read one version of one object. This one keeps a file of fsspec's open."""

    def __init__(self, store: "Store", location: str, info: ObjectInfo) -> None:
        self._store, self._location, self._info = store, location, info
        self._stream: Any = None

    def read(self, start: int, stop: int, until: int | None) -> bytes:
        """Bytes from `start` to `stop`, or the first of them. `until` is where later calls are expected to end."""
        if self._stream is None:
            self._store.check_unchanged(self._location, self._info)
            self._stream = self._open()
        # The memory file system gives all readers one file object, and so one position.
        if self._stream.tell() != start:
            self._stream.seek(start)
        return bytes(self._stream.read(stop - start))

    def _open(self) -> Any:
        filesystem = self._store.filesystem
        stream = filesystem.open(self._location, "rb")
        # A caching file system describes the object as it is, but may open its copy of an older version.
        is_cached = hasattr(filesystem, "pop_from_cache") and self._info.size is not None
        if not is_cached or stream.seek(0, os.SEEK_END) == self._info.size:
            return stream
        stream.close()
        filesystem.pop_from_cache(self._location)
        # simplecache keeps no list to pop from: its copy is just this local file.
        if is_standard_file(stream) and os.path.dirname(stream.name) == os.path.normpath(filesystem.storage[-1]):
            with suppress(FileNotFoundError):
                os.unlink(stream.name)
        stream = filesystem.open(self._location, "rb")
        if stream.seek(0, os.SEEK_END) != self._info.size:
            stream.close()
            raise StoreError(
                "the cached copy has another size than the object", path=self._store.url_of(self._location)
            )
        return stream

    def close(self) -> None:
        stream, self._stream = self._stream, None
        if stream is not None:
            stream.close()


class Store:
    """Any fsspec file system, with the options that reach it. It can be pickled, and used after a fork."""

    # Several objects can be read at once, on threads.
    is_concurrent = False
    # Each read is a request of its own, listings tell versions, and an upload shows only once it is committed.
    is_object_store = False
    connection_class = Connection

    def __init__(self, url: str, options: dict[str, Any], filesystem: Any) -> None:
        self._url, self._options = url, options
        self._filesystem, self._process = filesystem, os.getpid()

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_filesystem": None, "_process": None}

    @property
    def filesystem(self) -> Any:
        if self._process != os.getpid():
            self._filesystem, _ = _connect(self._url, self._options)
            self._process = os.getpid()
        return self._filesystem

    def was_named_as_folder(self, location: str) -> bool:
        """Whether the URL is this location and a slash, which fsspec drops."""
        return self._url.endswith(location + "/")

    def url_of(self, location: str) -> str:
        url: str = self.filesystem.unstrip_protocol(location)
        return url

    def describe(self, location: str) -> ObjectInfo | None:
        """The object as it is now, or None for a folder. Raises MissingFileError if there is neither."""
        with self.errors(location):
            self.filesystem.invalidate_cache(location)
            details = self.filesystem.info(location)
        return None if details["type"] == "directory" else ObjectInfo.of(details)

    def exists(self, location: str) -> bool:
        """Whether there is an object here, as far as we are allowed to know."""
        try:
            return self.describe(location) is not None
        except (MissingFileError, AccessDeniedError):
            return False

    def is_folder(self, location: str) -> bool:
        """Whether there is a folder here, as far as we are allowed to know. A missing bucket is raised."""
        try:
            return self.describe(location) is None
        except MissingBucketError:
            raise
        except (MissingFileError, AccessDeniedError):
            return False

    def list_files(self, folder: str) -> dict[str, ObjectInfo | None]:
        """The objects directly in a folder, each with its version if the listing tells it."""
        return self._listed(folder, lambda: self.filesystem.ls(folder, detail=True))

    def glob_files(self, pattern: str) -> dict[str, ObjectInfo | None]:
        return self._listed(pattern, lambda: self.filesystem.glob(pattern, detail=True).values())

    def connect(self, location: str, info: ObjectInfo) -> Connection:
        return self.connection_class(self, location, info)

    def can_seek(self, location: str, info: ObjectInfo) -> bool:
        return info.size is not None

    def check_unchanged(self, location: str, info: ObjectInfo) -> None:
        now = self.describe(location)
        if now is None:
            raise MissingFileError("no such file", path=self.url_of(location))
        if now != info:
            raise changed_error(self.url_of(location), info.size, now.size)

    @contextmanager
    def errors(self, location: str) -> Iterator[None]:
        """Raise whatever the file system raises as one of our errors, with no credential in it or in its traceback."""
        try:
            yield
        except (TFRecordError, ImportError):
            raise
        except Exception as error:
            raise self._translate(error, self.url_of(location)) from None

    def _translate(self, error: BaseException, url: str) -> Exception:
        status = getattr(error, "status", None) or getattr(error, "code", None)
        text = hide_secrets(f"{type(error).__name__}: {error}", secrets_in(self._url, self._options))
        if isinstance(error, FileNotFoundError) or status in (404, 410):
            return MissingFileError("no such file or folder", path=url)
        if isinstance(error, FileExistsError):
            return exists_error(url)
        if isinstance(error, PermissionError) or status in (401, 403):
            return AccessDeniedError(f"access was denied ({text}); check the credentials", path=url)
        return StoreError(text, path=url)

    def _listed(self, name: str, list_details: Callable[[], Any]) -> dict[str, ObjectInfo | None]:
        with self.errors(name):
            self.filesystem.invalidate_cache()
            # Consoles make a folder by storing an empty object whose name ends in a slash.
            files = [entry for entry in list_details() if entry["type"] != "directory" and entry["name"][-1:] != "/"]
        return {entry["name"]: ObjectInfo.of(entry) if self.is_object_store else None for entry in files}


class _S3Connection(Connection):
    """Reads ranges of one S3 object, held to its ETag."""

    def read(self, start: int, stop: int, until: int | None) -> bytes:
        filesystem, (size, tag) = self._store.filesystem, self._info
        # Told the size, s3fs spares the request that would ask for it, but then sets no condition by itself.
        with filesystem.open(self._location, "rb", size=size, cache_type="none") as file:
            file.details = {"name": self._location, "size": size, "type": "file", "ETag": tag}
            if tag and not getattr(filesystem, "local_expiry_check", False):
                getattr(file, "read_kw", file.req_kw)["IfMatch"] = tag
            file.seek(start)
            return bytes(file.read(stop - start))


class _S3Store(Store):
    """S3, through s3fs."""

    is_concurrent = is_object_store = True
    connection_class = _S3Connection

    def _translate(self, error: BaseException, url: str) -> Exception:
        response = getattr(error.__cause__, "response", None)
        if isinstance(response, dict) and response.get("Error", {}).get("Code") == "NoSuchBucket":
            return MissingBucketError("no such bucket; check its name and the endpoint, or create it", path=url)
        return super()._translate(error, url)


class _CloudStorageConnection(Connection):
    """Reads ranges of one generation of an object."""

    def read(self, start: int, stop: int, until: int | None) -> bytes:
        return bytes(self._store.filesystem.cat_file(self._location, start, stop, generation=self._info.tag))


class _CloudStorageStore(Store):
    """Google Cloud Storage, through gcsfs."""

    is_concurrent = is_object_store = True
    connection_class = _CloudStorageConnection


class _HttpConnection(Connection):
    """One response, read for as long as the calls follow each other. That works where a server ignores ranges too."""

    _position = 0
    _until: int | None = None

    def read(self, start: int, stop: int, until: int | None) -> bytes:
        if self._stream is None or start != self._position or start == self._until:
            # A server that ignores ranges starts from the beginning.
            self._position = start if self.request(start, until) else 0
            while self._position < start and (data := self._stream.read(min(start - self._position, _SKIP_SIZE))):
                self._position += len(data)
        data = self._stream.read(stop - start)
        self._position += len(data)
        return bytes(data)

    def request(self, start: int, until: int | None) -> bool:
        """Ask for a range. Returns whether the answer is that range."""
        self.close()
        filesystem = self._store.filesystem
        headers = {**filesystem.kwargs.get("headers", {}), "Accept-Encoding": "identity"}
        if until is not None and (start, until) != (0, self._info.size):
            headers["Range"] = f"bytes={start}-{until - 1}"
        # No block size makes it a plain response, and any size spares the request that would ask for it.
        self._stream = filesystem.open(self._location, "rb", block_size=0, size=1, headers=headers)
        self._until = until
        response = self._stream.r
        if self._is_other_version(response):
            self._store.check_unchanged(self._location, self._info)
            raise changed_error(self._location, None, None)
        return bool(response.status == 206)

    def _is_other_version(self, response: Any) -> bool:
        size, tag = self._info
        if response.status == 206:
            total = response.headers.get("Content-Range", "").rpartition("/")[2]
        else:
            total = "" if "Content-Encoding" in response.headers else response.headers.get("Content-Length", "")
        tag_now = ObjectInfo.of(response.headers).tag
        if tag_now == response.headers.get("Date"):
            # A server that makes its answers on demand calls each one just modified.
            tag_now = None
        has_other_size = size is not None and total.isdecimal() and int(total) != size
        return has_other_size or (None not in (tag, tag_now) and tag != tag_now)


class _HttpStore(Store):
    """A web server, which may or may not serve ranges."""

    is_concurrent = True
    connection_class = _HttpConnection
    _serves_ranges: bool | None = None

    def describe(self, location: str) -> ObjectInfo | None:
        is_folder = location.endswith("/") and "?" not in location
        info = None if is_folder else super().describe(location)
        # Some servers answer HEAD with a length of 0, whatever the file.
        return info._replace(size=None) if info and info.size == 0 else info

    def can_seek(self, location: str, info: ObjectInfo) -> bool:
        if info.size is None or info.size < 2:
            return info.size is not None
        if self._serves_ranges is None:
            connection = _HttpConnection(self, location, info)
            try:
                with self.errors(location):
                    self._serves_ranges = connection.request(1, 2)
            finally:
                connection.close()
        return self._serves_ranges

    def _translate(self, error: BaseException, url: str) -> Exception:
        # Asked to describe a file, fsspec calls every failure "not found", with the true one as its cause.
        is_wrapped = isinstance(error, FileNotFoundError) and error.__cause__ is not None
        return super()._translate(error.__cause__ if is_wrapped and error.__cause__ else error, url)


_STORES = {"s3fs": _S3Store, "gcsfs": _CloudStorageStore, "fsspec.implementations.http": _HttpStore}


def open_store(url: str, options: dict[str, Any]) -> tuple[Store, str]:
    """The store that a URL is in, and its location there."""
    filesystem, location = _connect(url, options)
    module = type(filesystem).__module__
    kind = _STORES.get(module) or _STORES.get(module.partition(".")[0], Store)
    return kind(url, options, filesystem), location


def exists_error(path: str) -> FileExistsError:
    return FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), hide_in_path(path))


def _connect(url: str, options: dict[str, Any]) -> tuple[Any, str]:
    core = require("fsspec.core")
    try:
        filesystem, location = core.url_to_fs(url, **options)
    except ImportError:
        raise
    except Exception as error:
        text = hide_secrets(str(error), secrets_in(url, options))
        if text == str(error):
            raise
        raise StoreError(f"{type(error).__name__}: {text}", path=url) from None
    if getattr(filesystem, "async_impl", False):
        _ever_used[id(filesystem)] = filesystem
    return filesystem, location
