"""Large buffers that are used again and again.

An allocator hands a large buffer back to the system when it is freed, and the next one then pays a page fault for
every 4 kB. For a block of records that is about as much as decoding it. So each pass and each batch keeps its buffers.
"""

import weakref
from dataclasses import dataclass

import numpy as np

from ._bytes import Array

# Smaller buffers the allocator keeps by itself. Larger ones are rare, and would stay for the rest of the pass.
_SMALLEST, _LARGEST = 1 << 17, 1 << 25
_ALIGNMENT = 64
# One block is in use, one is being filled, and one may be waiting between two threads.
_MOST_BUFFERS = 3
# Buffers of the usual size are cut from one allocation.
_LARGEST_ALLOCATION = 14 << 20


@dataclass
class _Buffer:
    """Some memory, and the array as which it was last lent."""

    memory: Array
    loan: "weakref.ref[Array] | None" = None

    @property
    def is_free(self) -> bool:
        return self.loan is None or self.loan() is None


class BufferPool:
    """Lends byte arrays. One comes back by itself, once nothing refers to it or to any view of it."""

    def __init__(self) -> None:
        self._buffers: list[_Buffer] = []

    def borrow(self, size: int) -> Array:
        """`size` bytes with any content."""
        if not _SMALLEST <= size <= _LARGEST:
            return np.empty(size, np.uint8)
        self._buffers = [buffer for buffer in self._buffers if len(buffer.memory) >= size]
        buffer = next((buffer for buffer in self._buffers if buffer.is_free), None) or self._allocate(size)
        # Made through a memoryview, this array and not the memory is what NumPy takes as the base of its views.
        loan = np.frombuffer(buffer.memory.data, np.uint8, size)
        buffer.loan = weakref.ref(loan)
        return loan

    def _allocate(self, size: int) -> _Buffer:
        # Some room to spare, since the next block is rarely of just the same size.
        size = (size + size // 8) // _ALIGNMENT * _ALIGNMENT
        is_first = not self._buffers
        count = _MOST_BUFFERS if is_first and _MOST_BUFFERS * size <= _LARGEST_ALLOCATION else 1
        new = [_Buffer(memory) for memory in np.empty((count, size), np.uint8)]
        self._buffers = [*self._buffers, *new][-_MOST_BUFFERS:]
        return new[0]
