"""Large buffers that are used again and again.

An allocator hands a large buffer back to the system when it is freed, and the next one then pays a page fault for
every 4 kB. For a block of records that is about as much as decoding it. So each pass and each batch keeps its buffers.
"""

import weakref

import numpy as np

from ._bytes import Array

# Smaller buffers the allocator keeps by itself. Larger ones are rare, and would stay for the rest of the pass.
_SMALLEST, _LARGEST = 1 << 17, 1 << 25
# One block is in use, one is being filled, and one may be waiting between two threads.
_MOST_BUFFERS = 3


class BufferPool:
    """Lends byte arrays. One comes back by itself, once nothing refers to it or to any view of it."""

    def __init__(self) -> None:
        self._loans: list[tuple[Array, weakref.ref[Array]]] = []

    def borrow(self, size: int) -> Array:
        """`size` bytes with any content."""
        if not _SMALLEST <= size <= _LARGEST:
            return np.empty(size, np.uint8)
        memory = self._take_back(size)
        if memory is None:
            # Some room to spare, since the next block is rarely of just the same size.
            memory = np.empty(size + size // 8, np.uint8)
        # Made through a memoryview, this array and not `memory` is what NumPy takes as the base of its views.
        loan = np.frombuffer(memory.data, np.uint8, size)
        self._loans = [*self._loans, (memory, weakref.ref(loan))][-_MOST_BUFFERS:]
        return loan

    def _take_back(self, size: int) -> Array | None:
        """A returned buffer that is large enough. Those that are too small are dropped on the way."""
        for index in reversed(range(len(self._loans))):
            memory, loan = self._loans[index]
            if loan() is None:
                del self._loans[index]
                if len(memory) >= size:
                    return memory
        return None
