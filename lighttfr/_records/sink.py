"""Records on their way into one file: framed, compressed, and written to an output.

A sink is plain sequential code. Buffering, threads and what follows a failure are the job of `buffer.WriteBuffer`.
"""

import math
from collections.abc import Iterable
from itertools import groupby
from typing import Any, NamedTuple, TypeAlias

from . import framing
from .deflating import Deflater
from .framing import Frames
from .outputs import Output
from .scan import Block

# One payload, or many records that are framed already.
Records: TypeAlias = bytes | Frames


class Room(NamedTuple):
    """How many more records, and how many more bytes of them, fit into a file."""

    records: float = math.inf
    size: float = math.inf


class Sink:
    """One file that is being written. Records are first staged, which is quick, and then pushed, which may be slow.

    `resumable` ends a compressed file on a flush, so that the next append need not rewrite it.
    """

    how_to_go_on = "open the file again with mode='a' to continue it"

    def __init__(self, output: Output, deflater: Deflater | None, *, resumable: bool = False) -> None:
        self.output = output
        self.path = output.path
        self.allows_threads = output.allows_threads
        self.shows_only_on_close = output.shows_only_on_close
        self._deflater = deflater
        self._resumable = resumable
        self._staged: list[Any] = []
        self._needs_flush_point = False

    def start(self) -> "Sink":
        """Begin a new file."""
        if self._deflater:
            self.output.write(self._deflater.header())
        return self

    def room(self) -> Room:
        return Room()

    def stage(self, records: list[Any]) -> None:
        """Frame these `Records`, and keep them for the next `push`."""
        for kind, run in groupby(records, type):
            if kind is Frames:
                self._staged += [frames.as_bytes() for frames in run]
            else:
                self._staged += framing.frame_all(list(run))

    def push(self) -> None:
        """Compress and write what is staged."""
        staged, self._staged = self._staged, []
        for data in staged:
            self._needs_flush_point = True
            self.output.write(self._deflater.compress(data) if self._deflater else data)

    def flush(self, sync: bool = False) -> None:
        self._push_to_flush_point()
        self.output.flush(sync)

    def finish(self, sync: bool = False) -> None:
        """Write the end of the file. An atomic output is still to be published."""
        if self._resumable:
            self._push_to_flush_point()
        self.push()
        if self._deflater:
            self.output.write(self._deflater.finish())
        if sync:
            self.output.flush(sync)
        self.output.finish()

    def close(self, sync: bool = False) -> None:
        """Finish the file, and put it in its place."""
        try:
            self.finish(sync)
            self.output.publish()
        finally:
            self.discard()

    def copy_and_close(self, blocks: Iterable[Block]) -> int:
        """Write these records as they were framed, and count them."""
        records = 0
        try:
            for block in blocks:
                self._staged.append(block.framed())
                self.push()
                records += len(block)
            self.close()
        finally:
            self.discard()
        return records

    def discard(self) -> None:
        """Let go of the file without finishing it."""
        self._staged = []
        self.output.discard()

    def _push_to_flush_point(self) -> None:
        self.push()
        if self._deflater and self._needs_flush_point:
            self.output.write(self._deflater.flush())
            self._needs_flush_point = False
