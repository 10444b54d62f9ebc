"""A split as a `Loader` plans with it: by the counts in `dataset_info.json`, so that planning opens no shard."""

from collections.abc import Generator, Iterator
from dataclasses import replace
from typing import Any, cast

from .._loading.catalog import Catalog, Scan, Stretch, mark_of
from .._loading.plan import PLACES
from .._records.files import File
from .._records.framing import OVERHEAD
from .._records.scan import Block
from ._shards import LazyShards, cut_to_range
from ._splits import ShardRange

# For a folder that does not give its sizes. They only decide how much is read at a time.
_NOMINAL_RECORD_SIZE = 1 << 10


class SplitCatalog(Catalog):
    """An entry for each range of a split. Its length is in records."""

    def __init__(self, shards: LazyShards) -> None:
        self._shards = shards
        files = [shards.file_of(piece.shard) for piece in shards.ranges]
        super().__init__(list(files), [piece.size for piece in shards.ranges])

    def can_cut(self, entry: int) -> bool:
        # A cut takes a scan of the shard, which in a store is a second download. Enough shards mix well without cuts.
        if self.files[entry].is_remote and len(self.files) >= PLACES:
            return False
        return super().can_cut(entry)

    def is_whole_file(self, stretch: Stretch) -> bool:
        return self._range_of(stretch).is_whole

    def bytes_in(self, stretch: Stretch) -> int:
        shard = self._shards.ranges[stretch.entry].shard
        return stretch.length * ((shard.mean_record_size or _NOMINAL_RECORD_SIZE) + OVERHEAD)

    def identity(self) -> list[Any]:
        # Only the outermost two shards are looked at.
        files = [replace(file, version=None) if isinstance(file, File) else file for file in self.files]
        return [*self._shards.ranges, *(mark_of(file.pinned()) for file in files[:1] + files[-1:])]

    def blocks(self, stretch: Stretch, offset: int, scan: Scan) -> Iterator[Block]:
        if self.is_whole_file(stretch) and not offset:
            # This holds the shard to its length.
            return self._own_records(stretch, scan())
        return super().blocks(stretch, offset, scan)

    def _byte_range(self, stretch: Stretch, offset: int) -> tuple[int, int]:
        shard, start, stop = self._range_of(stretch)
        bounds = self._shards.bounds_of(shard)
        return offset or int(bounds[start]), int(bounds[stop])

    def _own_records(self, stretch: Stretch, blocks: Iterator[Block]) -> Iterator[Block]:
        scanned = cast(Generator[Block, None, None], blocks)
        return cut_to_range(scanned, self._range_of(stretch), self.files[stretch.entry])

    def _range_of(self, stretch: Stretch) -> ShardRange:
        shard, start, _ = self._shards.ranges[stretch.entry]
        return ShardRange(shard, start + stretch.begin, start + stretch.end)
