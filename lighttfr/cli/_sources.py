"""The sources named on the command line, for commands that read them once and for those that read them again."""

import io
import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from typing import Any

from .._errors import require
from ._terminal import UsageError

_CHUNK = 1 << 20


def remote(name: str) -> Any:
    """The fsspec file system and path of a URL, or None for a local name."""
    if "://" not in name or os.path.lexists(name):
        return None
    return require("fsspec.core", "fsspec").url_to_fs(name)


def is_pipe(path: str) -> bool:
    """Devices count too."""
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


def streamed(names: Sequence[str]) -> list[Any]:
    """A source for the library, to be read once."""
    if names.count("-") > 1:
        raise UsageError("standard input can be named only once")
    return [sys.stdin.buffer if name == "-" else name for name in names]


class Sources(ExitStack):
    """Sources that can be read again: what has come through a pipe is kept in a temporary file."""

    def __init__(self, names: Sequence[str]) -> None:
        super().__init__()
        self._items = [self._rereadable(item) for item in streamed(names)]

    def rewound(self) -> list[Any]:
        """A source for the library, from its start."""
        for item in self._items:
            if isinstance(item, _Spool):
                item.seek(0)
        return self._items

    def files(self) -> Iterator[tuple[str, Any]]:
        """The name of each source and its bytes, open until the next is asked for."""
        for item in self.rewound():
            with _open(item) as stream:
                yield getattr(item, "name", item), stream

    def piped_size(self, name: str) -> int:
        """How many bytes come through the pipe of this name, if there is one."""
        return sum(item.seek(0, os.SEEK_END) for item in self._items if isinstance(item, _Spool) and item.name == name)

    def _rereadable(self, item: Any) -> Any:
        if isinstance(item, str) and not is_pipe(item):
            return item
        stream = self.enter_context(open(item, "rb")) if isinstance(item, str) else item  # noqa: SIM115
        copy = self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        return _Spool(stream, copy, item if isinstance(item, str) else "<stdin>")


def _open(item: Any) -> AbstractContextManager[Any]:
    if isinstance(item, _Spool):
        return nullcontext(io.BufferedReader(item))
    url = remote(item)
    stream: AbstractContextManager[Any] = url[0].open(url[1], "rb") if url else open(item, "rb")  # noqa: SIM115
    return stream


class _Spool(io.RawIOBase):
    """A pipe that can seek. It fetches no more than is asked for, so `head` does not wait for the end."""

    def __init__(self, pipe: Any, copy: Any, name: str) -> None:
        self.name = name
        self._pipe, self._copy = pipe, copy
        self._position = self._fetched = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def close(self) -> None:
        """Stay open for the next pass."""

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence == os.SEEK_END:
            self._fetch(sys.maxsize)
        self._position = offset + (0, self._position, self._fetched)[whence]
        return self._position

    def readinto(self, target: Any) -> int:
        self._fetch(self._position + len(target))
        self._copy.seek(self._position)
        size: int = self._copy.readinto(target)
        self._position += size
        return size

    def _fetch(self, end: int) -> None:
        self._copy.seek(self._fetched)
        while self._fetched < end and (data := self._pipe.read(min(_CHUNK, end - self._fetched))):
            self._fetched += self._copy.write(data)
