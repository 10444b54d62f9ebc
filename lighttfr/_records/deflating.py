"""Compressing into one gzip or zlib member, because TensorFlow can silently stop at the end of a member.

Header and trailer are made here around a raw deflate stream, so that an existing member can be continued. A deflate
stream may be joined from pieces that each end on a flush, and that is how several threads share one member.
"""

import struct
import zlib
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any, Literal, NamedTuple, TypeAlias

from .._errors import require
from .background import Task, check_workers

Level: TypeAlias = int | Literal["fast"] | None

# What every flush ends with. The stream can be continued from just after it.
SYNC_MARKER = b"\x00\x00\xff\xff"
_EMPTY_LAST_BLOCK = b"\x03\x00"
# The most bytes between a member's last flush and its end: an empty stored block, and gzip's trailer.
LONGEST_ENDING = 5 + 8

# A negative size of the window asks for a stream with no header.
_RAW_STREAM = -15
_WINDOW_SIZE = 1 << 15
# TensorFlow's setting. Python's default of 8 gives other bytes.
_MEMORY_LEVEL = 9
_DEFAULT_LEVEL, _ISAL_LEVEL = 6, 1
# A piece has to take far longer to compress than to hand to a thread, and ISA-L is about ten times as fast as zlib.
_PIECE_SIZE, _ISAL_PIECE_SIZE = 1 << 19, 1 << 22


class Effort(NamedTuple):
    """How to compress: at which level, whether through ISA-L in place of zlib, and on how many threads."""

    level: int = _DEFAULT_LEVEL
    uses_isal: bool = False
    workers: int = 1

    @staticmethod
    def of(level: Level, workers: int = 1) -> "Effort":
        """What the options `compression_level` and `workers` stand for."""
        threads = check_workers(workers)
        if level == "fast":
            effort = Effort(_ISAL_LEVEL, True, threads)
            # A missing extra is reported before any file is touched.
            effort.library()
            return effort
        if level is not None and level not in range(-1, 10):
            raise ValueError(f"compression_level must be from 0 to 9, or 'fast'; got {level!r}")
        return Effort(_DEFAULT_LEVEL if level is None or level == -1 else int(level), False, threads)

    def library(self) -> Any:
        """zlib, or ISA-L's module with the same interface."""
        return require("isal.isal_zlib") if self.uses_isal else zlib

    def new_compressor(self, history: bytes = b"") -> Any:
        """A compressor whose stream follows that of `history`, and may refer back to it."""
        dictionary = {"zdict": history} if history else {}
        return self.library().compressobj(self.level, zlib.DEFLATED, _RAW_STREAM, _MEMORY_LEVEL, **dictionary)


class Deflater:
    """Makes the bytes of one member. `size` counts what has gone into it."""

    def __init__(self, compression: str, effort: Effort) -> None:
        self._gzip = compression == "gzip"
        self._effort = effort
        self._compressor: Any = _ThreadedCompressor(effort) if effort.workers > 1 else effort.new_compressor()
        library = effort.library()
        self._update_checksum: Callable[[Any, int], int] = library.crc32 if self._gzip else library.adler32
        self._checksum = 0 if self._gzip else 1
        self.size = 0

    def header(self) -> bytes:
        if self._gzip:
            # As TensorFlow writes it: no name, no time, a hint at the level, and Unix as the system.
            level_hint = {0: 4, 1: 4, 9: 2}.get(self._effort.level, 0)
            return b"\x1f\x8b\x08\x00\x00\x00\x00\x00" + bytes([level_hint, 3])
        return zlib.compress(b"", self._effort.level)[:2]

    def account(self, data: Any) -> None:
        """Count bytes of the member towards its trailer."""
        self._checksum = self._update_checksum(data, self._checksum)
        self.size += len(data)

    def compress(self, data: Any) -> bytes:
        self.account(data)
        compressed: bytes = self._compressor.compress(data)
        return compressed

    def flush(self) -> bytes:
        compressed: bytes = self._compressor.flush(zlib.Z_SYNC_FLUSH)
        return compressed

    def finish(self) -> bytes:
        # Only zlib on one thread can give TensorFlow's bytes. The others end so that an append need not rewrite them.
        if self._effort.uses_isal or self._effort.workers > 1:
            return self.flush() + _EMPTY_LAST_BLOCK + self._trailer()
        last_block: bytes = self._compressor.flush()
        return last_block + self._trailer()

    def can_continue(self, chunks: Any) -> bool:
        """Whether `chunks` are one unfinished member that holds just the bytes accounted for, and ends on a flush."""
        inflater = zlib.decompressobj(31 if self._gzip else 15)
        try:
            for chunk in chunks:
                inflater.decompress(chunk)
                if inflater.eof:
                    return False
            return not inflater.decompress(_EMPTY_LAST_BLOCK + self._trailer()) and inflater.eof
        except zlib.error:
            return False

    def _trailer(self) -> bytes:
        if self._gzip:
            return struct.pack("<II", self._checksum, self.size & 0xFFFFFFFF)
        return struct.pack(">I", self._checksum)


class _ThreadedCompressor:
    """Stands in for zlib's compressor, and gives each piece of the input to a thread.

    Each piece may refer back to the end of the one before, so the stream is hardly larger. Pieces have a fixed size,
    so the bytes do not depend on the number of threads.
    """

    def __init__(self, effort: Effort) -> None:
        self._effort = effort
        self._piece_size = _ISAL_PIECE_SIZE if effort.uses_isal else _PIECE_SIZE
        self._begun_piece = bytearray()
        self._history = b""
        self._tasks: deque[Task[bytes]] = deque()
        # Making a compressor costs more than a small flush, so flushes that follow each other share one.
        self._flush_compressor: Any = None

    def compress(self, data: Any) -> bytes:
        finished = []
        rest = memoryview(data)
        while len(rest) >= (missing := self._piece_size - len(self._begun_piece)):
            self._begun_piece += rest[:missing]
            rest = rest[missing:]
            # One more than there are threads would only wait for a core.
            if len(self._tasks) == self._effort.workers:
                finished.append(self._tasks.popleft().result())
            compressor = self._effort.new_compressor(self._history)
            self._tasks.append(Task(partial(_compress_piece, compressor, self._end_piece())))
            self._flush_compressor = None
        self._begun_piece += rest
        return b"".join(finished)

    def flush(self, mode: int) -> bytes:
        assert mode == zlib.Z_SYNC_FLUSH
        self._flush_compressor = self._flush_compressor or self._effort.new_compressor(self._history)
        last = _compress_piece(self._flush_compressor, self._end_piece())
        finished = [task.result() for task in self._tasks]
        self._tasks.clear()
        return b"".join([*finished, last])

    def _end_piece(self) -> bytearray:
        piece, self._begun_piece = self._begun_piece, bytearray()
        self._history = (self._history + piece[-_WINDOW_SIZE:])[-_WINDOW_SIZE:]
        return piece


def _compress_piece(compressor: Any, piece: bytearray) -> bytes:
    compressed: bytes = compressor.compress(piece) + compressor.flush(zlib.Z_SYNC_FLUSH)
    return compressed
