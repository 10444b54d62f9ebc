"""The stretch of a file's decompressed bytes that is in memory.

It lets the scanner ask for bytes by their offset in the file, without minding compression, short reads, or a record
that lies across two reads.
"""

from typing import Any

import numpy as np

from .._buffers import BufferPool
from .._bytes import PADDING, Array
from .._errors import CorruptRecordError, FileChangedError, TFRecordError, TruncatedRecordError
from .compression import Inflater, detect
from .files import read_exactly
from .framing import HEADER, read_length

BLOCK_SIZE = 1 << 21


class Window:
    """A view of a file that slides forwards: `data` holds its bytes from `start` to `stop`. `end` is None until known.

    Each refill takes a buffer that is not in use, so earlier blocks stay valid.

    `stream` stands at `start`, and is read up to `end` if that is given. Only a window from 0 looks for compression.
    A fault of the compressed stream counts as its end, and is kept in `fault`.
    """

    def __init__(self, stream: Any, start: int = 0, end: int | None = None, buffers: BufferPool | None = None) -> None:
        self.data: Array = np.empty(PADDING, np.uint8)
        self.start = self.stop = start
        self.block_size = BLOCK_SIZE
        self.fault: TFRecordError | None = None
        self._stream = stream
        self._buffers = buffers or BufferPool()
        self._unread = None if end is None else end - start
        # The first bytes, read ahead of their turn to find the format.
        self._ahead = b""
        if start == 0:
            self._ahead = read_exactly(stream, HEADER if end is None else min(HEADER, end))
        self.compression = detect(self._ahead)
        self._inflater = Inflater(self.compression) if self.compression else None
        self.end = None if self.compression else end

    def hold(self, start: int, stop: int) -> bool:
        """Bring these bytes into `data`, dropping earlier ones if need be. False if the file ends before `stop`."""
        while stop > self.stop:
            if self.end is not None and stop > self.end:
                return False
            self._refill(min(start, self.stop), stop - start)
        return True

    def bytes_at(self, start: int, most: int) -> Array:
        """Up to `most` bytes from `start`."""
        while not self.hold(start, start + most):
            assert self.end is not None
            most = self.end - start
        return self.data[start - self.start : start - self.start + max(most, 0)]

    def first_length(self) -> int | None:
        """Before anything is held: the length in a plain file's first header, if the window starts there."""
        return read_length(self._ahead) if len(self._ahead) == HEADER else None

    def is_sure_of_more(self) -> bool:
        """Whether the file is known to go on after `stop`."""
        return self.end is not None and self.stop < self.end

    def count_unreadable(self) -> int:
        """How many compressed bytes follow a fault."""
        if self._inflater is None:
            return 0
        count = self._inflater.fetched - self._inflater.consumed
        while data := self._read(BLOCK_SIZE):
            count += len(data)
        return count

    def _refill(self, start: int, needed: int) -> None:
        """Move the window to `start`, and fill it with at least `needed` bytes, or towards that."""
        kept = self.data[start - self.start : self.stop - self.start]
        # Reading ahead in proportion keeps the copying of `kept` linear.
        capacity = max(self.block_size, needed + min(needed, len(kept)) // 4)
        if self.end is None:
            # Nothing vouches for a claimed length yet, so grow only as data arrives.
            capacity = min(capacity, max(self.block_size, 2 * len(kept)))
        else:
            capacity = min(capacity, self.end - start)
        self.data = self._buffers.borrow(capacity + PADDING)
        self.data[: len(kept)] = kept
        self.start, full = start, start + capacity
        while self.stop < full:
            count = self._read_into(self.data.data[self.stop - start : capacity])
            if not count:
                self.end = self.stop
                break
            self.stop += count

    def _read_into(self, target: memoryview) -> int:
        if self._inflater is None and not self._ahead:
            count: int = self._stream.readinto(target)
            return count
        try:
            data = self._inflater.inflate(self._read, len(target)) if self._inflater else self._read(len(target))
        except FileChangedError:
            raise
        except (CorruptRecordError, TruncatedRecordError) as fault:
            self.fault = fault
            return 0
        target[: len(data)] = data
        return len(data)

    def _read(self, most: int) -> bytes:
        if self._unread is not None:
            most = min(most, self._unread)
        data = self._ahead[:most] or self._stream.read(most)
        self._ahead = self._ahead[most:]
        if self._unread is not None:
            self._unread -= len(data)
        return data
