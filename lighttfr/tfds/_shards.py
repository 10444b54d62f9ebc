"""The records of a split by their numbers, with each shard left unopened until one of its records is read.

`dataset_info.json` says how many records each shard has, so numbering them takes no scan. A shard is held to that
number when it is read: were it wrong, a slice would silently hold other records than it does in TFDS.
"""

from bisect import bisect_right
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import accumulate
from typing import Any

import numpy as np

from .._buffers import BufferPool
from .._bytes import Array
from .._errors import TFRecordError
from .._records.background import map_concurrently
from .._records.downloads import with_read_ahead
from .._records.files import AnyFile, NamedFile, are_concurrent
from .._records.random_access import RandomAccess
from .._records.scan import Block, OnLoss, scan
from .._schema.ragged import objects
from ._splits import ShardInfo, ShardRange

_MOST_OPEN_SHARDS = 32
_MOST_SHARDS_AT_ONCE = 8


class LazyShards:
    """What `RandomAccess` is for a `Dataset`, over ranges of shards.

    files: the file of each shard that the ranges are in.
    indexes: the index file of each of those, or whether to look for any.
    """

    def __init__(
        self, ranges: list[ShardRange], files: dict[ShardInfo, NamedFile], indexes: list[NamedFile] | bool, limit: int
    ) -> None:
        self.ranges = ranges
        self.files = list(files.values())
        self._file_of = files
        self._indexes = indexes if isinstance(indexes, bool) else dict(zip(files, indexes, strict=True))
        self._limit = limit
        self._is_concurrent = are_concurrent(self.files)
        self._firsts = [0, *accumulate(piece.size for piece in ranges)]
        self._first_numbers = np.array(self._firsts, np.int64)
        self._scanned: dict[ShardInfo, RandomAccess] = {}
        # The shards that may hold an open file, from the one that was read longest ago.
        self._recent: dict[ShardInfo, RandomAccess] = {}

    def __len__(self) -> int:
        return self._firsts[-1]

    @property
    def bounds(self) -> Iterator[Array]:
        """`bounds_of` for each of `files`."""
        return map(self.bounds_of, self._file_of)

    def bounds_of(self, shard: ShardInfo) -> Array:
        """Where each record of a shard starts, and the last one ends. The first call for a shard scans it."""
        return self._access(shard).bounds[0]

    def file_of(self, shard: ShardInfo) -> NamedFile:
        return self._file_of[shard]

    def close(self) -> None:
        self._recent = {}
        for access in list(self._scanned.values()):
            access.close()

    def place(self, number: int) -> dict[str, Any]:
        shard, index = self._find(number)
        return self._access(shard).place(index)

    def read(self, number: int) -> bytes:
        """The payload of one record."""
        shard, index = self._find(number)
        return self._access(shard).read(index)

    def read_many(self, numbers: Array) -> list[bytes]:
        """The payloads of these records, in this order."""
        order = np.argsort(numbers, kind="stable")
        # The records of range `i` are those at order[cuts[i] : cuts[i + 1]].
        cuts = np.searchsorted(numbers[order], self._first_numbers)
        payloads = np.empty(len(numbers), object)

        def read_range(which: int) -> None:
            places = order[cuts[which] : cuts[which + 1]]
            shard, start, _ = self.ranges[which]
            found = self._access(shard).read_many(numbers[places] + (start - self._firsts[which]))
            payloads[places] = objects(found)

        map_concurrently(read_range, np.flatnonzero(np.diff(cuts)).tolist(), self._is_concurrent, _MOST_SHARDS_AT_ONCE)
        return list(payloads)

    def blocks(self, numbers: Array) -> Iterator[Block]:
        """These records, in this order."""
        # That method needs only `read_many` and `place`.
        return RandomAccess._blocks_of_payloads(self, numbers)  # type: ignore[arg-type]

    def scan(self) -> Iterator[Block]:
        """All records, in order. This streams the shards, and needs no earlier scan of them."""
        files = with_read_ahead((self._file_of[piece.shard], True) for piece in self.ranges)
        buffers = BufferPool()
        for piece, file in zip(self.ranges, files, strict=True):
            yield from cut_to_range(scan(file, self._limit, buffers=buffers), piece, file)

    def scan_first(self, count: int, on_loss: OnLoss | None = None) -> Iterator[Block]:
        """All records, in order, for a caller that will most likely stop early. No shard is fetched ahead."""
        for piece in self.ranges:
            file = self._file_of[piece.shard]
            # Records that were skipped as damaged are not counted, so the count would blame dataset_info.json.
            yield from cut_to_range(scan(file, self._limit, on_loss), piece, file, check_length=on_loss is None)

    def _find(self, number: int) -> tuple[ShardInfo, int]:
        which = bisect_right(self._firsts, number) - 1
        shard, start, _ = self.ranges[which]
        return shard, start + number - self._firsts[which]

    def _access(self, shard: ShardInfo) -> RandomAccess:
        """Random access to one shard. There is no lock for a fork to inherit, so two threads may both scan it."""
        access = self._scanned.get(shard)
        if access is None:
            file = self._file_of[shard]
            indexes = self._indexes if isinstance(self._indexes, bool) else [self._indexes[shard]]
            access = RandomAccess([file], indexes, self._limit)
            if len(access) != shard.length:
                raise _wrong_length(len(access), shard, file)
            access = self._scanned.setdefault(shard, access)
        recent = self._recent
        recent.pop(shard, None)
        recent[shard] = access
        if len(recent) > _MOST_OPEN_SHARDS:
            for oldest in list(recent)[:-_MOST_OPEN_SHARDS]:
                recent.pop(oldest, None)
                self._scanned[oldest].close()
        return access


def cut_to_range(
    blocks: Generator[Block, None, None], piece: ShardRange, file: AnyFile, *, check_length: bool = True
) -> Iterator[Block]:
    """Of the blocks of a whole shard, the records of one range. What follows the range is not read."""
    count = 0
    with closing(blocks):
        for block in blocks:
            if block.indexes is None or block.indexes[0] != count:
                # Damage was skipped, so the records have no numbers from here on. Only a whole shard needs none.
                if piece.is_whole:
                    yield block
                    yield from blocks
                return
            wanted = block.select(slice(max(0, piece.start - count), max(0, piece.stop - count)))
            count += len(block)
            if len(wanted):
                yield wanted
            if piece.stop <= count and piece.stop < piece.shard.length:
                return
    if check_length and count != piece.shard.length:
        raise _wrong_length(count, piece.shard, file)


def _wrong_length(count: int, shard: ShardInfo, file: AnyFile) -> TFRecordError:
    reason = f"this shard has {count} records, but should have {shard.length}, as dataset_info.json says"
    return TFRecordError(reason, path=file.path)
