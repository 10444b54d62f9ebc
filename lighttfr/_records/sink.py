"""Framed records on their way to an output: buffered, compressed, and never written past a failure."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from .._errors import TFRecordError
from . import framing
from .background import Task
from .compression import Deflater
from .framing import Frames
from .outputs import Output
from .scan import Block

# Small enough to stay in cache.
_BUFFER_SIZE = 1 << 19
# Its frame, and the Python object that holds it.
_COST_OF_A_RECORD = 64


class Sink:
    """`resumable` ends a compressed file on a flush, so that the next append need not rewrite it."""

    def __init__(self, output: Output, deflater: Deflater | None, *, resumable: bool = False) -> None:
        self.output = output
        self.path = output.path
        self._deflater = deflater
        self._resumable = resumable
        self._buffer: list[bytes] = []
        self._buffered = 0
        self._task: Task[None] | None = None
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

    def write(self, payload: bytes) -> None:
        if self._refusal:
            raise self._refusal()
        self._buffer.append(payload)
        self._buffered += len(payload) + _COST_OF_A_RECORD
        if self._buffered >= _BUFFER_SIZE:
            self.write_framed(b"")

    def write_frames(self, frames: Frames) -> None:
        self.write_framed(frames.data[frames.bounds[0] : frames.bounds[-1]].data)

    def write_framed(self, data: Any) -> None:
        """`data` must not change afterwards: it may be written while the caller goes on."""
        self.check_open()
        with self._failing_for_good():
            # Only compressing is slow enough to pay for a thread. The user's own objects stay on the user's.
            is_slow = self._deflater is not None and self._buffered + len(data) >= _BUFFER_SIZE
            self._drain(data, wait=not (is_slow and self.output.is_own))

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
        self._let_go()

    def _let_go(self) -> None:
        if self._task:
            self._task.wait()
        self.output.discard()

    def _drain_to_flush_point(self) -> None:
        self._drain()
        if self._deflater and self._unflushed:
            self.output.write(self._deflater.flush())
            self._unflushed = False

    def _drain(self, more: Any = b"", *, wait: bool = True) -> None:
        """An error of a write that was not waited for is raised by the next."""
        pieces = list(filter(len, [*framing.frame_all(self._buffer, self._buffered), more]))
        self._buffer, self._buffered = [], 0
        if self._task:
            self._task.result()
            self._task = None
        self._unflushed |= bool(pieces)
        if wait:
            self._put(pieces)
        else:
            self._task = Task(partial(self._put, pieces))

    def _put(self, pieces: list[Any]) -> None:
        for data in pieces:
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
                self._let_go()
            raise
