"""Streaming for PyTorch. For random access, give a `lighttfr.Dataset` to a DataLoader as it is."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from . import Dataset, Reader
from ._errors import require

if TYPE_CHECKING:
    import torch
else:
    torch = require("torch", "torch")

__all__ = ["StreamingDataset"]

# With `even`, records are fetched this many at a time.
_RUN = 256


class StreamingDataset(torch.utils.data.IterableDataset[dict[str, Any]]):
    """Streams examples, each to exactly one worker of one rank in an epoch. It needs no index.

    shuffle: the size of each worker's shuffle buffer; 0 keeps file order. The order of the files is shuffled too.
    seed: with the epoch (see `set_epoch`), decides the order. All ranks must have the same.
    rank, world_size: by default those of `torch.distributed`, if that is initialised when this is created.
    even: give every rank the same number of records, by leaving out fewer than `world_size` of them each epoch. The
        source is counted first, and `len` then works.
    The other options are those of `lighttfr.Reader`, or with `even` those of `lighttfr.Dataset`.
    """

    def __init__(
        self,
        source: Any,
        *,
        shuffle: int = 0,
        seed: int = 0,
        rank: int | None = None,
        world_size: int | None = None,
        even: bool = False,
        **options: Any,
    ) -> None:
        if isinstance(shuffle, bool) or shuffle < 0:
            raise ValueError(f"shuffle is the size of the buffer, such as 10_000, or 0 for none; got {shuffle}")
        distributed = torch.distributed.is_available() and torch.distributed.is_initialized()
        if rank is None:
            rank = torch.distributed.get_rank() if distributed else 0
        if world_size is None:
            world_size = torch.distributed.get_world_size() if distributed else 1
        self._rank, self._ranks = rank, world_size
        if not 0 <= self._rank < self._ranks:
            raise ValueError(f"rank must be from 0 to world_size - 1; got {self._rank} of {self._ranks}")
        self._shuffle, self._seed = shuffle, seed
        # In shared memory, so that persistent workers see it change.
        self._epoch = torch.zeros((), dtype=torch.int64).share_memory_()  # type: ignore[no-untyped-call]
        self._data = (Dataset if even else Reader)(source, **options)
        # Inferred here, the schema is the same in every worker.
        _ = self._data.schema

    def set_epoch(self, epoch: int) -> None:
        """Call this before each epoch, on every rank, to get another order."""
        self._epoch.fill_(epoch)

    def __len__(self) -> int:
        if not isinstance(self._data, Dataset):
            raise TypeError("a StreamingDataset knows its length only with even=True")
        return len(self._data) // self._ranks

    def __iter__(self) -> Iterator[dict[str, Any]]:
        info = torch.utils.data.get_worker_info()
        worker, workers = (info.id, info.num_workers) if info else (0, 1)
        epoch = int(self._epoch)
        # All workers draw the same numbers from this one, so they agree on who reads what.
        shared = np.random.default_rng([self._seed, epoch])
        if isinstance(self._data, Dataset):
            examples = self._counted_share(self._data, worker, workers, epoch, shared)
        else:
            examples = self._streamed_share(self._data, self._rank * workers + worker, self._ranks * workers, shared)
        own = np.random.default_rng([self._seed, epoch, self._rank, worker + 1])
        return _through_buffer(examples, self._shuffle, own) if self._shuffle else examples

    def _streamed_share(self, reader: Reader, own: int, readers: int, shared: np.random.Generator) -> Iterator[Any]:
        each = max(1, len(reader.paths) // readers) if self._shuffle else 1
        parts = reader.split(readers * each)
        order = shared.permutation(len(parts)) if self._shuffle else np.arange(len(parts))
        return chain.from_iterable(parts[number] for number in order[own::readers])

    def _counted_share(
        self, dataset: Dataset, worker: int, workers: int, epoch: int, shared: np.random.Generator
    ) -> Iterator[Any]:
        total, share = len(dataset), len(self)
        # Starting elsewhere each epoch changes which records are left out.
        origin = int(shared.integers(max(total, 1))) if self._shuffle else epoch * share * self._ranks
        start, stop = (origin + self._rank * share + share * n // workers for n in (worker, worker + 1))
        runs = np.arange(start, stop, _RUN)
        for first in shared.permutation(runs) if self._shuffle else runs:
            yield from dataset.__getitems__((np.arange(first, min(first + _RUN, stop)) % total).tolist())


def _through_buffer(examples: Iterable[Any], size: int, random: np.random.Generator) -> Iterator[Any]:
    buffer: list[Any] = []
    slots = chain.from_iterable(iter(lambda: random.integers(size, size=1024).tolist(), None))
    for example in examples:
        if len(buffer) < size:
            buffer.append(example)
        else:
            slot = next(slots)
            yield buffer[slot]
            buffer[slot] = example
    for slot in random.permutation(len(buffer)):
        yield buffer[slot]
