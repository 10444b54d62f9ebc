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


class _Loan(weakref.ref[Array]):
    """A weak reference to a lent array, which knows the memory under it."""

    memory: Array


class BufferPool:
    """Lends byte arrays, to any thread. One comes back by itself, once nothing refers to it or to any view of it.

    It keeps as many as were in use at one time.
    """

    def __init__(self) -> None:
        self._ended: deque[_Loan] = deque()
        self._never_lent: deque[Array] = deque()
        # A weak reference calls back only while it lives itself.
        self._loans: dict[int, _Loan] = {}

    def borrow(self, size: int) -> Array:
        """`size` bytes with any content."""
        if not _SMALLEST <= size <= _LARGEST:
            return np.empty(size, np.uint8)
        memory = self._take_free(size)
        # Made through a memoryview, this array and not the memory is what NumPy takes as the base of its views.
        lent = np.frombuffer(memory.data, np.uint8, size)
        # The callback runs no Python code, in which a Ctrl-C would be printed and then ignored.
        loan = _Loan(lent, self._ended.append)
        loan.memory = memory
        self._loans[id(memory)] = loan
        return lent

    def _take_free(self, size: int) -> Array:
        with suppress(IndexError):
            # The latest to come back is the likeliest to be in cache.
            while len(memory := self._ended.pop().memory) < size:
                self._loans.pop(id(memory), None)
            return memory
        with suppress(IndexError):
            while len(memory := self._never_lent.pop()) < size:
                pass
            return memory
        # Some room to spare, since the next block is rarely of just the same size.
        size = (size + size // 8) // _ALIGNMENT * _ALIGNMENT
        memory, *others = np.empty((math.ceil(_SMALLEST_ALLOCATION / size), size), np.uint8)
        self._never_lent.extend(others)
        return memory
