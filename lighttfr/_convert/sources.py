"""Sources that can be read more than once.

Most conversions take two passes: one to count the records or to find their types, and one to write. A file is simply
opened again. What comes through a pipe or a file object is copied to a temporary file as it is read.
"""

import io
import os
import sys
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from itertools import chain
from typing import IO, Any, TypeAlias

from .. import Field, Reader, RecordReader, count, decode
from .._errors import locate
from .._records.scan import Block
from .._records.sources import check_is_no_reader, name_file
from .._records.urls import StorageOptions, check_is_no_bare_bucket, is_name, is_url, name_as_text, options_for
from .._secrets import hide_in_path
from .errors import OptionError
from .stored_names import names_at, search, unknown_name
from .tfds_folders import open_tfds

# A path, a pattern or a URL, or an open binary file.
Location: TypeAlias = str | IO[bytes]
AnyLocation: TypeAlias = Location | os.PathLike[str]

_CHUNK = 1 << 20


def as_target(target: AnyLocation) -> Location:
    location = _as_location(target, "write", "a target is a path, a URL or a binary file object")
    if isinstance(location, str):
        check_is_no_bare_bucket(location, OptionError)
    return location


def listed(source: AnyLocation | Iterable[AnyLocation]) -> list[Any]:
    """One source or several, as a list."""
    check_is_no_reader(source)
    # A file object is iterable too, by lines, and so are the columns that belong in `save`.
    is_one = hasattr(source, "read") or is_name(source) or isinstance(source, bytes | Mapping)
    return list(source) if isinstance(source, Iterable) and not is_one else [source]


def as_locations(items: list[Any]) -> list[Location]:
    expected = "a source is a path, a URL, a binary file object or a list of these"
    return [_as_location(item, "read", expected) for item in items]


def shared_options(items: list[Any], storage_options: StorageOptions | None) -> StorageOptions | None:
    """The options for all URLs of a call. A location is plain text, so those of each `UPath` are gathered here."""
    options = [options_for(item, storage_options) for item in items if is_name(item) and is_url(item)]
    if any(other != options[0] for other in options):
        # One store's credentials must not be sent to another.
        raise OptionError("the URLs of one call need the same storage options; go through a local file")
    return options[0] if options else options_for(None, storage_options)


def _as_location(item: Any, method: str, expected: str) -> Location:
    if is_name(item):
        return name_as_text(item)
    if not hasattr(item, method):
        raise TypeError(f"{expected}, not {type(item).__name__}")
    location: Location = item
    return location


def as_names(names: str | Iterable[str]) -> list[str]:
    """One name or several, as a list."""
    given = [names] if isinstance(names, str) or not isinstance(names, Iterable) else list(names)
    for name in given:
        if not isinstance(name, str):
            raise TypeError(f"the name of a feature is a str; got {name!r}")
    return given


def display_name(location: Location) -> str:
    """What to call a source or a target in messages and results."""
    name = location if isinstance(location, str) else getattr(location, "name", None)
    return hide_in_path(name) if isinstance(name, str) else "<stream>"


def is_pipe(path: str) -> bool:
    """Whether a local path is a named pipe or a device."""
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


class Sources(ExitStack):
    """A list of sources for any number of passes. Leaving the `with` block deletes the copies of pipes.

    If the only source is a TFDS folder, `tfds` has its features, and `split_name` may choose among its records.
    """

    def __init__(
        self,
        locations: Sequence[Location],
        storage_options: StorageOptions | None = None,
        split_name: str | None = None,
    ) -> None:
        super().__init__()
        locations, self.tfds = open_tfds(locations, split_name, storage_options)
        self.storage_options = storage_options
        self._items = [self._rereadable(location) for location in locations]
        self._spools = [item for item in self._items if isinstance(item, _Spool)]

    def rewound(self) -> list[Any]:
        """The sources from their start, to pass to a `Reader` or the like."""
        for spool in self._spools:
            spool.seek(0)
        return self._items

    def examples(
        self, features: list[str] | None = None, reader: type[Reader] = Reader, *, is_last_pass: bool = False
    ) -> Reader:
        """A reader that gives these features, however late in the source they first occur."""
        schema = dict.fromkeys(self.check_names(features or ()), Field(optional=True))
        source = self.for_last_pass() if is_last_pass else self.rewound()
        examples = reader(source, features=features, schema=schema, storage_options=self.storage_options)
        if self.tfds:
            examples._tracker = self.tfds.tracker(schema, features)
        return examples

    def decoder(self) -> Callable[[bytes], dict[str, Any]]:
        """A function from one payload to its example."""
        if not self.tfds:
            return decode
        decoder = self.tfds.tracker({}, None).decoder
        return lambda payload: decoder.record(payload).values

    def check_names(self, names: Collection[str]) -> set[str]:
        """Raise if no record has one of these names. Returns those that the first record lacks."""
        if self.tfds:
            names = set(names).difference(*([name, *keys] for name, keys in self.tfds.stored_keys().items()))
        if not names:
            return set()
        with self.blocks() as blocks:
            first = next(blocks, None)
            if first is None:
                return set()
            stored = names_at(first, 0, first.payloads.select(slice(1)).to_list()[0])
            late = set(names) - stored.visible - stored.companions
            # The error is made now, since a block's memory may be reused for the next.
            unknown = unknown_name(first) if late else None
            if unknown and (absent := late - search(chain([first], blocks), late)):
                raise locate(unknown, feature=min(absent))
        return late

    @contextmanager
    def blocks(self) -> Iterator[Iterator[Block]]:
        """The payloads in blocks, which know the place of each."""
        with self.payloads() as reader:
            blocks, _ = reader._start_pass()
            yield blocks

    def for_last_pass(self) -> list[Any]:
        """`rewound`, but the rest of each pipe is read as it comes, and is not copied."""
        return [_Remainder(item) if isinstance(item, _Spool) else item for item in self.rewound()]

    def payloads(self) -> RecordReader:
        return RecordReader(self.rewound(), storage_options=self.storage_options)

    def count(self) -> int:
        return count(self.rewound(), storage_options=self.storage_options)

    def files(self) -> Iterator[tuple[str, Any]]:
        """The name and a seekable stream of each source, which must be one file. It is open until the next comes."""
        for item in self.rewound():
            with _open(item, self.storage_options) as stream:
                yield display_name(item), stream

    def piped_size(self, name: str) -> int:
        """How many bytes come through the pipe of this name, or 0 if there is none. Reads it to its end."""
        return sum(spool.seek(0, os.SEEK_END) for spool in self._spools if spool.name == name)

    def _rereadable(self, location: Location) -> "str | _Spool":
        if not isinstance(location, str):
            pipe = location
        elif is_pipe(location):
            pipe = self.enter_context(open(location, "rb"))  # noqa: SIM115
        else:
            return location
        copy = self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        return _Spool(pipe, copy, display_name(location))


def _open(item: "str | _Spool", storage_options: StorageOptions | None) -> AbstractContextManager[Any]:
    if isinstance(item, _Spool):
        return nullcontext(io.BufferedReader(item))
    if is_url(item):
        download = name_file(item, storage_options).pinned().open(seeking=True)
        return io.BufferedReader(download, _CHUNK)
    return open(item, "rb")


class _Spool(io.RawIOBase):
    """A seekable view of a pipe, backed by a temporary `copy` of what has come so far.

    It fetches no more than is asked for, so that reading the first records does not wait for the pipe's end.
    """

    def __init__(self, pipe: Any, copy: Any, name: str) -> None:
        self.name = name
        self._pipe = pipe
        self._copy = copy
        self._position = 0
        self._fetched = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def close(self) -> None:
        """Stay open for the next pass."""

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence == os.SEEK_END:
            self._fetch_up_to(sys.maxsize)
            self._position = self._fetched + offset
        elif whence == os.SEEK_CUR:
            self._position += offset
        else:
            self._position = offset
        return self._position

    def readinto(self, target: Any) -> int:
        self._fetch_up_to(self._position + len(target))
        self._copy.seek(self._position)
        size: int = self._copy.readinto(target)
        self._position += size
        return size

    def read_without_copying(self, size: int) -> bytes:
        """The next bytes, from the copy while it lasts and then from the pipe. Seeking is over after this."""
        self._copy.seek(self._position)
        data: bytes = self._copy.read(size)
        self._position += len(data)
        return data or self._pipe.read(size)

    def _fetch_up_to(self, end: int) -> None:
        self._copy.seek(self._fetched)
        while self._fetched < end:
            data = self._pipe.read(min(_CHUNK, end - self._fetched))
            if not data:
                return
            self._fetched += self._copy.write(data)


class _Remainder:
    """A spool as a stream that cannot seek."""

    def __init__(self, spool: _Spool) -> None:
        self.name = spool.name
        self.read = spool.read_without_copying
