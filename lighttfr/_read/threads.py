"""The rule for when blocks are decoded on several threads. It decides the speed, and never what a reader gives."""

import time
from collections.abc import Callable, Generator, Iterable
from typing import TypeVar

from .._records.background import has_gil, map_ahead
from .._records.scan import Block

_Block = TypeVar("_Block", bound=Block)
_Result = TypeVar("_Result")

# Decoding that is faster than this, in bytes a second, is mostly copying. Other threads copy more slowly, as the block
# is in this core's cache, and each block in flight needs fresh memory.
_SPEED_OF_COPYING = 1e9
# One slow block says little: the first pays for what is set up once, and any may meet fresh memory.
_SLOW_BLOCKS_FOR_THREADS = 2


class DecodingThreads:
    """Decodes several blocks at once where that pays: without the GIL, and while decoding is slow."""

    def __init__(self) -> None:
        self._slow_blocks_in_a_row = 0

    def map(
        self, decode: Callable[[_Block], _Result], blocks: Iterable[_Block], workers: int
    ) -> Generator[_Result, None, None]:
        def timed(block: _Block) -> _Result:
            start = time.perf_counter()
            result = decode(block)
            was_slow = time.perf_counter() - start > block.payloads.sizes.sum() / _SPEED_OF_COPYING
            self._slow_blocks_in_a_row = self._slow_blocks_in_a_row + 1 if was_slow else 0
            return result

        # Under the GIL threads would only take turns.
        if workers <= 1 or has_gil():
            return map_ahead(decode, blocks, 1)
        return map_ahead(timed, blocks, workers, lambda: self._slow_blocks_in_a_row >= _SLOW_BLOCKS_FOR_THREADS)
