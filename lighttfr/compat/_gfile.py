"""TensorFlow's file object, and whole files as string tensors."""

import io
import os
import weakref
from typing import Any

from ._os_errors import as_tf_errors
from ._places import LocalPlace, place_of
from ._scope import refuse
from ._tensors import Tensor, one_string, string_tensor
from .errors import FailedPreconditionError, InvalidArgumentError, OutOfRangeError, PermissionDeniedError


class GFile:
    """A file at a path or URL. It follows TensorFlow where that differs from Python's `open`:

    - The file is opened at the first read or write, so that is when a missing one is reported.
    - Text is always UTF-8, and sizes and positions count bytes. Either mode takes both str and bytes.
    - `read` and `write` leave line ends alone. Reading by lines drops every carriage return, in binary mode too.
    - Reading and writing each have their own position, and any mode but "a" and "a+" writes the file anew.
    """

    def __init__(self, name: Any, mode: str = "r") -> None:
        self._access = mode.replace("b", "")
        if self._access not in ("r", "w", "a", "r+", "w+", "a+"):
            raise InvalidArgumentError(f"the mode is 'r', 'w', 'a', 'r+', 'w+' or 'a+', with 'b' or not; got {mode!r}")
        self.name, self.mode, self.closed = name, mode, False
        self._reader: Any = None
        self._writer: Any = None
        # Scripts often leave a file for the collector, or the end of the program, to close.
        self._closers: list[weakref.finalize[..., GFile]] = []

    def read(self, n: int | None = -1) -> Any:
        if n is not None and n < -1:
            raise InvalidArgumentError(f"cannot read a negative number of bytes: {n}")
        with as_tf_errors():
            return self._in_mode(self._open_reader().read(n))

    def readline(self) -> Any:
        with as_tf_errors():
            return self._in_mode(self._open_reader().readline().replace(b"\r", b""))

    def readlines(self) -> list[Any]:
        return list(self)

    def write(self, file_content: Any) -> None:
        """Add a str, bytes, or any other buffer, such as pickle gives for an array."""
        data = file_content.encode() if isinstance(file_content, str) else file_content
        with as_tf_errors():
            self._open_writer().write(data if isinstance(data, bytes) else memoryview(data).tobytes())

    def size(self) -> int:
        self.flush()
        with as_tf_errors():
            return place_of(self.name).stat().length

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> None:
        """Move the position for reading."""
        if whence not in (os.SEEK_SET, os.SEEK_CUR, os.SEEK_END):
            raise InvalidArgumentError(f"whence is 0, 1 or 2; got {whence}")
        with as_tf_errors():
            reader = self._open_reader()
            if whence != os.SEEK_SET:
                offset += reader.tell() if whence == os.SEEK_CUR else self.size()
            if offset < 0:
                raise InvalidArgumentError(f"cannot seek to a negative position: {offset}")
            # Reading the byte before shows that the position exists, and spares asking a store for the size.
            reader.seek(max(offset - 1, 0))
            if offset and not reader.read(1):
                raise OutOfRangeError(f"position {offset} is past the end of the file")

    def tell(self) -> int:
        with as_tf_errors():
            return int((self._open_reader() if self._is_readable else self._open_writer()).tell())

    def seekable(self) -> bool:
        return True

    def fileno(self) -> int:
        raise io.UnsupportedOperation("a GFile has no file descriptor")

    def flush(self) -> None:
        if self._writer is not None:
            with as_tf_errors():
                self._writer.flush()

    def close(self) -> None:
        with as_tf_errors():
            try:
                if not self.closed and self._access[0] != "r":
                    # A file that nothing was written to is still made.
                    self._open_writer()
            finally:
                self._reader, self._writer, self.closed = None, None, True
                while self._closers:
                    self._closers.pop()()

    def __enter__(self) -> "GFile":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __iter__(self) -> "GFile":
        return self

    def __next__(self) -> Any:
        if line := self.readline():
            return line
        raise StopIteration

    next = __next__

    def __getattr__(self, name: str) -> Any:
        refuse("tf.io.gfile.GFile", name)

    @property
    def _is_readable(self) -> bool:
        return self._access not in ("w", "a")

    def _in_mode(self, data: bytes) -> bytes | str:
        return data if "b" in self.mode else data.decode()

    def _open_reader(self) -> Any:
        if not self._is_readable:
            raise PermissionDeniedError("the file is not open for reading")
        self.flush()
        if self._reader is None:
            self._reader = self._closed_with_us(place_of(self.name).open_to_read())
        return self._reader

    def _open_writer(self) -> Any:
        if self._access == "r":
            raise PermissionDeniedError("the file is not open for writing")
        append = self._access[0] == "a"
        if self.closed and not append:
            raise FailedPreconditionError("the file is closed, and writing now would drop what it holds")
        if self._writer is None:
            self._writer = self._closed_with_us(place_of(self.name).open_to_write(append))
        return self._writer

    def _closed_with_us(self, stream: Any) -> Any:
        self._closers.append(weakref.finalize(self, _close, stream, os.getpid()))
        return stream


def _close(stream: Any, opener: int) -> None:
    """An upload is for the process that began it to publish, not for a forked child."""
    if isinstance(stream, io.IOBase) or os.getpid() == opener:
        stream.close()


def read_file(filename: Any, name: str | None = None) -> Tensor:
    """A file's content as a scalar string tensor."""
    with GFile(filename, "rb") as file:
        return string_tensor(file.read())


def write_file(filename: Any, contents: Any, name: str | None = None) -> None:
    """Write one string as a file, and make its folder if need be."""
    data, place = one_string(contents, "write_file"), place_of(filename)
    with as_tf_errors():
        if isinstance(place, LocalPlace):
            LocalPlace(os.path.dirname(place.path)).make_folder(with_parents=True)
        with place.open_to_write(append=False) as file:
            file.write(data)
