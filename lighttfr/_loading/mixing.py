"""The payloads of some lanes in shuffled order, as blocks for the decoder.

Nothing is decoded here, and what is shuffled is only an array of row numbers. Which records make a pool depends on the
lanes' cursors alone, and never on where a read happened to end, so a pool can be drawn again after a restart.
"""

import math
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import count
from typing import Any

import numpy as np

from .._buffers import BufferPool
from .._bytes import Array, offsets_of
from .._errors import Loss
from .._records.background import map_concurrently
from .._records.downloads import with_read_ahead
from .._records.files import OpenFile, are_concurrent
from .._records.framing import OVERHEAD
from .._records.pacing import Pace
from .._records.parts import is_worth_a_thread
from .._records.scan import GONE_OR_CHANGED, Block, OnLoss, lose_rest, scan
from .._records.skimming import Skimmer
from .catalog import Catalog, Scan
from .plan import Lane, Plan, Share
from .pool import Origins, Pool, without_slack
from .position import Cursor, Position

# Drawing and decoding have a fixed cost, so a pool has this many bytes however small `shuffle` is.
_SMALLEST_POOL = 1 << 21
_SMALLEST_UNMIXED_POOL = 1 << 17
# A lane reads what it owes to a pool in about four steps, if those have a size in this range.
_READS_FOR_A_POOL = 4
_SMALLEST_READ, _LARGEST_READ = 1 << 19, 1 << 22
_THREADS_IN_A_STORE = 16
# A block for the decoder has about this many records, if they take a number of bytes in this range.
_RECORDS_IN_A_BLOCK = 512
_SMALLEST_BLOCK, _LARGEST_BLOCK = 1 << 21, 1 << 23


@dataclass(frozen=True)
class MixedBlock(Block):
    """Records of the pool that begins at `start`. Its `offsets` are their turns in it, and `order` has their rows."""

    start: Position
    order: Array
    origins: Origins

    def place(self, row: int) -> dict[str, Any]:
        return self.origins.place(int(self.order[self.offsets[row]]))


class _LaneReader:
    """Reads one lane from a cursor on. It may run on any thread, so it only collects what it skips, in `losses`."""

    def __init__(self, plan: Plan, lane: Lane, cursor: Cursor, scan_file: Scan, skipping: bool) -> None:
        self.cursor = cursor
        self.size = sum(map(plan.catalog.bytes_in, lane))
        self.losses: list[Loss] = []
        self._lane = lane
        self._is_alone = not plan.shuffle
        self._on_loss = self.losses.append if skipping else None
        if skipping:
            scan_file = partial(scan_file, on_loss=self._on_loss)
        self._blocks = self._read(plan.catalog, cursor, scan_file)
        self._waiting: tuple[int, Block] | None = None

    @property
    def has_ended(self) -> bool:
        return self.cursor.stretch >= len(self._lane)

    def take_blocks(self) -> list[Block]:
        """The next block as it was read, or several if they are too small to be decoded alone."""
        taken, goal = [], self.cursor.size + _SMALLEST_UNMIXED_POOL
        while self.cursor.size < goal and (waiting := self._peek()):
            taken.append(self._take(len(waiting)))
        return taken

    def take(self, records: int, size: int) -> list[Block]:
        """The fewest next records that reach both this number and this size, or all that are left."""
        taken = []
        while (records > 0 or size > 0) and (waiting := self._peek()):
            sizes_so_far = np.cumsum(waiting.payloads.sizes + OVERHEAD, dtype=np.int64)
            wanted = max(records, int(np.searchsorted(sizes_so_far, size)) + 1)
            taken.append(self._take(wanted))
            records -= len(taken[-1])
            size -= int(sizes_so_far[len(taken[-1]) - 1])
        return taken

    def close(self) -> None:
        self._blocks.close()

    def _peek(self) -> Block | None:
        self._waiting = self._waiting or next(self._blocks, None)
        if self._waiting is None:
            self.cursor = self.cursor._replace(stretch=len(self._lane), offset=0)
            return None
        return self._waiting[1]

    def _take(self, most: int) -> Block:
        assert self._waiting is not None
        stretch, block = self._waiting
        self._waiting = (stretch, block.select(slice(most, None))) if most < len(block) else None
        block = block.select(slice(most))
        size = int(block.payloads.sizes.sum()) + OVERHEAD * len(block)
        self.cursor = Cursor(stretch, block.end, self.cursor.records + len(block), self.cursor.size + size)
        return block

    def _read(self, catalog: Catalog, start: Cursor, scan_file: Scan) -> Generator[tuple[int, Block], None, None]:
        """Each block, with the number of its stretch."""
        stretches = self._lane[start.stretch :]
        offsets = [start.offset if number == 0 else 0 for number in range(len(stretches))]
        files = iter([catalog.files[stretch.entry] for stretch in stretches])
        if self._is_alone:
            # Many lanes keep a store busy by their number. One has to ask ahead.
            are_whole = [catalog.is_whole_file(own) and not at for own, at in zip(stretches, offsets, strict=True)]
            files = with_read_ahead(zip(files, are_whole, strict=True))
        for number, stretch, offset, file in zip(count(start.stretch), stretches, offsets, files):
            try:
                for block in catalog.blocks(stretch, offset, partial(scan_file, file)):
                    yield number, without_slack(block)
            except GONE_OR_CHANGED as error:
                lose_rest(file, offset, offset + catalog.bytes_in(stretch), error, self._on_loss)


@dataclass(frozen=True)
class Mixer:
    """The blocks that one worker of a plan gets in one epoch. Up to `threads` of its lanes are read at a time."""

    plan: Plan
    epoch: int
    worker: Share
    limit: int
    on_loss: OnLoss | None
    threads: int

    def blocks(self, start: Position) -> Generator[MixedBlock, None, None]:
        lanes = self.plan.lanes(self.epoch, self.worker)
        cursors = start.cursors or [Cursor()] * len(lanes)
        if len(cursors) != len(lanes):
            raise ValueError("this state does not fit the files as they are now")
        pace = _LanePace(self.plan.shuffle // max(1, len(lanes))) if self.plan.shuffle else Pace(self.plan.batch_size)
        scan_file: Scan = partial(scan, limit=self.limit, buffers=BufferPool(), pace=pace)
        # Records that are skipped are no part of a pool, so skipping has to check them as they are drawn.
        if self.plan.shuffle and not self.on_loss:
            scan_file = Skimmer(self.limit, pace).blocks
        readers = [
            _LaneReader(self.plan, lane, cursor, scan_file, self.on_loss is not None)
            for lane, cursor in zip(lanes, cursors, strict=True)
        ]
        try:
            yield from self._blocks_of_all_pools(readers, start)
        finally:
            for reader in readers:
                reader.close()

    def _blocks_of_all_pools(self, readers: list[_LaneReader], start: Position) -> Iterator[MixedBlock]:
        buffers = BufferPool()
        number, to_skip, handed_out = start.pool, start.given, 0
        while live := [reader for reader in readers if not reader.has_ended]:
            here = Position(number, tuple(reader.cursor for reader in readers))
            if blocks := self._draw(live):
                pool = Pool(blocks, buffers)
                del blocks
                for block in self._cut(pool, here, to_skip, handed_out):
                    handed_out += len(block)
                    yield block
                # Without shuffling a pool ends with a read, so after a restart it may be shorter than it was.
                to_skip = max(0, to_skip - pool.origins.size)
                del pool
            number += 1

    def _draw(self, readers: list[_LaneReader]) -> list[Block]:
        """The records of the next pool."""
        try:
            if not self.plan.shuffle:
                return readers[0].take_blocks()
            takes = [
                partial(reader.take, *quota)
                for reader, quota in zip(readers, _quotas(readers, self.plan.shuffle), strict=True)
            ]
            threads = self._threads_for_lanes
            taken = map_concurrently(lambda take: take(), takes, threads > 1, threads)
            return [block for blocks in taken for block in blocks]
        finally:
            for reader in readers:
                while self.on_loss and reader.losses:
                    self.on_loss(reader.losses.pop(0))

    @cached_property
    def _threads_for_lanes(self) -> int:
        files = self.plan.catalog.files
        if are_concurrent(files):
            return _THREADS_IN_A_STORE
        # The user's file objects, and the other stores, may not be safe on a second thread.
        if self.threads == 1 or any(file.is_remote or isinstance(file, OpenFile) for file in files):
            return 1
        # The longest file stands for all, as they may be many to open.
        longest = files[int(np.argmax(self.plan.catalog.lengths))]
        return self.threads if is_worth_a_thread(longest) else 1

    def _cut(self, pool: Pool, here: Position, turn: int, handed_out: int) -> Iterator[MixedBlock]:
        """A pool in its order from `turn` on. Where they can, blocks end with a batch, which spares joining them."""
        size, batch_size = pool.origins.size, self.plan.batch_size
        order = np.arange(size, dtype=np.int64)
        if self.plan.shuffle:
            self.plan.random(self.epoch, self.plan.part.number, self.worker.number, here.pool).shuffle(order)
        bounds = offsets_of(pool.sizes[order] + OVERHEAD)
        block_size = min(max(_RECORDS_IN_A_BLOCK * int(bounds[-1]) // size, _SMALLEST_BLOCK), _LARGEST_BLOCK)
        while turn < size:
            records = int(np.searchsorted(bounds, bounds[turn] + block_size)) - turn
            if size - turn <= records * 1.25:
                # A small rest is not worth a block of its own.
                records = size - turn
            elif records >= batch_size:
                records -= (handed_out + records) % batch_size
            turns = np.arange(turn, turn + records, dtype=np.int64)
            yield MixedBlock(pool.payloads(order[turns]), "", turns, None, here, order, pool.origins)
            turn += records
            handed_out += records


class _LanePace(Pace):
    """The pace of all lanes, which goes by the latest records of any. They are too many for large reads, or threads."""

    def __init__(self, records_owed: int) -> None:
        super().__init__()
        self._records_owed = records_owed

    def block_size(self) -> int:
        return min(max(self._records_owed * self.frame_size // _READS_FOR_A_POOL, _SMALLEST_READ), _LARGEST_READ)

    def is_worth_reading_ahead(self) -> bool:
        return False


def _quotas(readers: list[_LaneReader], shuffle: int) -> list[tuple[int, int]]:
    """The records and bytes that each lane owes to a pool. They are in proportion, so that all lanes end together."""
    cursors = [reader.cursor for reader in readers]
    # Records for each byte, once all lanes have shown theirs.
    are_known = all(cursor.records for cursor in cursors)
    densities = [cursor.records / cursor.size if are_known else 1.0 for cursor in cursors]
    records = [reader.size * density for reader, density in zip(readers, densities, strict=True)]
    all_records, all_bytes = math.fsum(records), sum(reader.size for reader in readers)
    return [
        (math.ceil(shuffle * own / all_records), _SMALLEST_POOL * reader.size // all_bytes)
        for reader, own in zip(readers, records, strict=True)
    ]
