"""Reading the next files on threads of their own while the first is in use.

One compressed file can only be inflated from front to back, so more threads help only across files. Their blocks then
wait in memory until their turn, which bounds how far ahead they can be.
"""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from queue import SimpleQueue

from .background import Task
from .scan import Block

# For each worker but the first.
_MOST_BYTES_AHEAD = 48 << 20
# The file that is in use may be this far ahead, whatever the others hold.
_BYTES_AHEAD_OF_CURRENT = 4 << 20

Scan = Generator[Block, None, None]


def chain_ahead(scans: Iterable[tuple[Scan, bool]], workers: int) -> Scan:
    """The blocks of these scans, in order. Each is given with whether it is slow enough to be worth a thread."""
    budget = _Budget(_MOST_BYTES_AHEAD * (workers - 1))
    begun: deque[Iterator[Block] | _Prefetcher] = deque()
    try:
        for scan, is_slow in scans:
            begun.append(_Prefetcher(scan, budget) if is_slow else scan)
            if len(begun) == workers:
                yield from begun.popleft()
        while begun:
            yield from begun.popleft()
    finally:
        for prefetcher in budget.users:
            prefetcher.stop()


class _Budget:
    """The memory that the prefetchers of one pass share."""

    def __init__(self, most: int) -> None:
        self.most = most
        # Replaced and never changed, since other threads go through it.
        self.users: tuple[_Prefetcher, ...] = ()

    def has_room(self) -> bool:
        return sum(user.bytes_ahead for user in self.users) < self.most


class _Prefetcher:
    """One scan on a thread. Each counter is written by one thread only, so there is no lock for a fork to inherit."""

    def __init__(self, scan: Scan, budget: _Budget) -> None:
        self._scan, self._budget = scan, budget
        self._blocks: SimpleQueue[Block | None] = SimpleQueue()
        self._bell: SimpleQueue[None] = SimpleQueue()
        self._produced = self._consumed = 0
        self._is_current = self._is_stopped = False
        budget.users += (self,)
        self._task = Task.on_thread(self._produce)

    @property
    def bytes_ahead(self) -> int:
        return self._produced - self._consumed

    def __iter__(self) -> Iterator[Block]:
        if self._task is None:
            yield from self._scan
        else:
            self._is_current = True
            self._bell.put(None)
            while (block := self._blocks.get()) is not None:
                self._consumed += block.extent
                for user in self._budget.users:
                    user._bell.put(None)
                yield block
            self._task.result()
        self._budget.users = tuple(user for user in self._budget.users if user is not self)

    def stop(self) -> None:
        self._is_stopped = True
        self._bell.put(None)
        if self._task:
            self._task.wait()

    def _produce(self) -> None:
        try:
            with closing(self._scan):
                while self._wait_for_room() and (block := next(self._scan, None)) is not None:
                    self._produced += block.extent
                    self._blocks.put(block)
        finally:
            self._blocks.put(None)

    def _wait_for_room(self) -> bool:
        """False if the pass has ended meanwhile."""
        while not self._is_stopped:
            has_room = self.bytes_ahead < _BYTES_AHEAD_OF_CURRENT if self._is_current else self._budget.has_room()
            if has_room:
                return True
            self._bell.get()
        return False
