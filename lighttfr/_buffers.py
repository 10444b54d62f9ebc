"""Large buffers that are used again and again.

An allocator hands a large buffer back to the system when it is freed, and the next one then pays a page fault for
every 4 kB. For a block of records that is about as much as decoding it. So each pass and each batch keeps its buffers.
"""

import math
import weakref
from collections import deque
from contextlib import suppress

import numpy as np

from ._bytes import Array

# Smaller buffers the allocator keeps by itself. Larger ones are rare, and would stay for the rest of the pass.
_SMALLEST, _LARGEST = 1 << 17, 1 << 25
_ALIGNMENT = 64
# NumPy asks the system for huge pages from this size on, so smaller buffers are cut from one such allocation.
_SMALLEST_ALLOCATION = 6 << 20


class BufferPool:
    """Lends byte arrays, to any thread. One comes back by itself, once nothing refers to it or to any view of it.

    It keeps as many as were in use at one time.
    """

    def __init__(self) -> None:
        self._free: deque[Array] = deque()
        # A weak reference calls back only while it lives itself.
        self._loans: dict[int, weakref.ref[Array]] = {}

    def borrow(self, size: int) -> Array:
        """`size` bytes with any content."""
        if not _SMALLEST <= size <= _LARGEST:
            return np.empty(size, np.uint8)
        memory = self._take_free(size)
        # Made through a memoryview, this array and not the memory is what NumPy takes as the base of its views.
        loan = np.frombuffer(memory.data, np.uint8, size)
        give_back = self._free.append
        self._loans[id(memory)] = weakref.ref(loan, lambda _: give_back(memory))
        return loan

    def _take_free(self, size: int) -> Array:
        with suppress(IndexError):
            # The latest to come back is the likeliest to be in cache.
            while len(memory := self._free.pop()) < size:
                self._loans.pop(id(memory), None)
            return memory
        # Some room to spare, since the next block is rarely of just the same size.
        size = (size + size // 8) // _ALIGNMENT * _ALIGNMENT
        memory, *others = np.empty((math.ceil(_SMALLEST_ALLOCATION / size), size), np.uint8)
        self._free.extend(others)
        return memory
