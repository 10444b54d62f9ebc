"""Framed records on their way to an output: buffered, compressed, and never written past a failure."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from .._errors import TFRecordError
from . import framing
from .compression import Deflater
from .framing import Frames
from .outputs import Output
from .scan import Block

_BUFFER_SIZE = 1 << 18
# From this size a payload goes to the output as it is, with no copy.
_DIRECT_SIZE = 1 << 15


class Sink:
    """`resumable` ends a compressed file on a flush, so that the next append need not rewrite it."""

    def __init__(self, output: Output, deflater: Deflater | None, *, resumable: bool = False) -> None:
        self.output = output
        self.path = output.path
        self._deflater = deflater
        self._resumable = resumable
        self._buffer = bytearray()
        self._unflushed = False
        self._refusal: Callable[[], Exception] | None = None
        self.closed = False

    def start(self) -> "Sink":
        """Begin a new file."""
        if self._deflater:
            with self._failing_for_good():
                self.output.write(self._deflater.header())
        return self

    @property
    def refuses(self) -> bool:
        return self._refusal is not None

    def check_open(self) -> None:
        if self._refusal:
            raise self._refusal()

    def write(self, payload: Any) -> None:
        if self._refusal:
            raise self._refusal()
        if len(payload) < _DIRECT_SIZE:
            # One step, so that an interrupt cannot leave half a record in the buffer.
            self._buffer += b"".join((framing.header(len(payload)), payload, framing.footer(payload)))
            if len(self._buffer) >= _BUFFER_SIZE:
                self.write_framed(b"")
            return
        footer = framing.footer(payload)
        with self._failing_for_good():
            self._buffer += framing.header(len(payload))
            self._drain(payload)
            self._buffer += footer

    def write_frames(self, frames: Frames) -> None:
        self.write_framed(frames.data[frames.bounds[0] : frames.bounds[-1]].data)

    def write_framed(self, data: Any) -> None:
        self.check_open()
        with self._failing_for_good():
            self._drain(data)

    def flush(self, sync: bool = False) -> None:
        self.check_open()
        with self._failing_for_good():
            self._drain_to_flush_point()
            self.output.flush(sync)

    def finish(self, sync: bool = False) -> None:
        """Write the end of the file. An atomic output is still to be published."""
        self.check_open()
        with self._failing_for_good():
            if self._resumable:
                self._drain_to_flush_point()
            self._drain()
            if self._deflater:
                self.output.write(self._deflater.finish())
            if sync:
                self.output.flush(sync)
            self.output.finish()

    def close(self) -> None:
        try:
            if not self._refusal:
                self.finish()
                self.output.publish()
        finally:
            self.discard()

    def copy_and_close(self, blocks: Iterable[Block]) -> int:
        """Write these records as they were framed, and count them."""
        records = 0
        try:
            for block in blocks:
                self.write_framed(block.framed())
                records += len(block)
            self.close()
        finally:
            self.discard()
        return records

    def discard(self) -> None:
        self.closed = True
        self._refusal = self._refusal or (lambda: ValueError(f"{self.path}: the writer is closed"))
        self.output.discard()

    def _drain_to_flush_point(self) -> None:
        self._drain()
        if self._deflater and self._unflushed:
            self.output.write(self._deflater.flush())
            self._unflushed = False

    def _drain(self, more: Any = b"") -> None:
        buffered, self._buffer = self._buffer, bytearray()
        for data in (buffered, more):
            if len(data):
                self._unflushed = True
                self.output.write(self._deflater.compress(data) if self._deflater else data)

    @contextmanager
    def _failing_for_good(self) -> Iterator[None]:
        """After a failure the file may end in half a record, and whatever followed that would be unreadable."""
        try:
            yield
        except BaseException as error:
            message = f"an earlier write failed ({error!r}); open the file again with mode='a' to continue it"
            self._refusal = lambda: TFRecordError(message, path=self.path)
            with suppress(Exception):
                self.output.discard()
            raise
