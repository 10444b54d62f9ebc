"""Keeping records on disk until all have come, for when they must be counted first or cannot be taken back."""

import os
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from typing import IO, Any

import numpy as np

from .buffer import WriteBuffer
from .files import OpenFile
from .framing import Frames
from .outputs import Output
from .scan import scan
from .sink import Records, Sink
from .urls import is_name, is_url, locate_path


def scratch_file(near: Any) -> IO[bytes]:
    """A file that goes when it is closed. It is on a local target's disk, since the temporary folder may be memory."""
    import tempfile

    if not is_name(near) or is_url(near):
        return tempfile.TemporaryFile()
    _, path = locate_path(near)
    is_device = os.path.exists(path) and not os.path.isfile(path)
    try:
        return tempfile.TemporaryFile(prefix=".", dir=None if is_device else os.path.dirname(os.path.realpath(path)))
    except OSError as error:
        raise type(error)(error.errno, error.strerror, path) from None


class Spool:
    """Records in a scratch file, uncompressed. All are written first, and then taken in order. `size` counts them."""

    def __init__(self, near: Any) -> None:
        self.size = 0
        self._file = scratch_file(near)
        self._buffer = WriteBuffer(Sink(Output(self._file, "a temporary file"), None), protected=False)
        self._blocks = self._read()
        self._rest: Frames | None = None

    def write(self, payload: bytes) -> None:
        self._buffer.write(payload)
        self.size += 1

    def write_all(self, encoded: Iterable[Records]) -> None:
        self._buffer.write_all(self._counted(encoded))

    def take(self, count: int) -> Iterator[Frames]:
        """The next `count` records."""
        while count:
            data, bounds = self._rest or next(self._blocks)
            taken = min(count, len(bounds) - 1)
            self._rest = Frames(data, bounds[taken:]) if taken < len(bounds) - 1 else None
            count -= taken
            yield Frames(data, bounds[: taken + 1])

    def close(self) -> None:
        self._blocks.close()
        self._buffer.discard()
        self._file.close()

    def _counted(self, encoded: Iterable[Records]) -> Iterator[Records]:
        for records in encoded:
            self.size += 1 if isinstance(records, bytes) else len(records.bounds) - 1
            yield records

    def _read(self) -> Generator[Frames, None, None]:
        self._buffer.finish()
        self._file.seek(0)
        with closing(scan(OpenFile(self._file, self._buffer.path))) as blocks:
            for block in blocks:
                data = np.frombuffer(block.framed(), np.uint8)
                yield Frames(data, np.append(block.offsets, block.end) - block.offsets[0])
