"""The records that are mixed with each other, of which any can be had side by side in one buffer."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._buffers import BufferPool
from .._bytes import PADDING, Array, Spans, offsets_of
from .._errors import CorruptRecordError, locate
from .._records.framing import HEADER, OVERHEAD
from .._records.scan import BAD_PAYLOAD, Block, with_advice
from .._records.skimming import SkimmedBlock, read_frames

# A pool of up to this size is copied into one buffer. A larger one would then be in memory twice.
_LARGEST_JOINED_POOL = 1 << 24


class Origins:
    """Where each record of a pool came from. It is kept apart from the payloads, which are freed sooner."""

    def __init__(self, blocks: list[Block]) -> None:
        self._blocks = [(block.path, block.offsets, block.indexes) for block in blocks]
        self._firsts = offsets_of(np.array(list(map(len, blocks)), np.int64))
        self.size = int(self._firsts[-1])

    def find(self, rows: Any) -> Any:
        """The number of the block that has each row."""
        return np.searchsorted(self._firsts, rows, "right") - 1

    def place(self, row: int) -> dict[str, Any]:
        number = int(self.find(row))
        path, offsets, indexes = self._blocks[number]
        row -= int(self._firsts[number])
        return {"path": path, "index": None if indexes is None else int(indexes[row]), "offset": int(offsets[row])}


class Pool:
    """Rows are counted through the blocks that they were read in. Those that were skimmed are still in their files."""

    def __init__(self, blocks: list[Block], buffers: BufferPool) -> None:
        self.origins = Origins(blocks)
        self.sizes = np.concatenate([block.payloads.sizes for block in blocks])
        self._buffers = buffers
        self._files = {number: block.source for number, block in enumerate(blocks) if isinstance(block, SkimmedBlock)}
        self._is_skimmed = np.array([number in self._files for number in range(len(blocks))])
        payloads = [block.payloads for block in blocks]
        if len(payloads) > 1 and not self._files and self.sizes.sum() <= _LARGEST_JOINED_POOL:
            payloads = [self._join(payloads)]
        self._data = [spans.data for spans in payloads]
        self._starts = np.concatenate([spans.starts for spans in payloads])

    def payloads(self, rows: Array) -> Spans:
        """These records in one buffer."""
        sizes = self.sizes[rows]
        if len(self._data) == 1 and not self._files:
            return Spans(self._data[0], self._starts[rows], sizes)
        # Those from files come first, as whole frames, so that one pass can check them.
        is_skimmed = self._is_skimmed[self.origins.find(rows)]
        order, skimmed = np.argsort(~is_skimmed, kind="stable"), np.count_nonzero(is_skimmed)
        bounds = offsets_of(sizes[order] + OVERHEAD)
        data = self._buffers.borrow(int(bounds[-1]) + PADDING)
        starts = np.empty(len(rows), np.int64)
        starts[order] = bounds[:-1] + HEADER
        if skimmed:
            self._read(rows[is_skimmed], data, bounds[: skimmed + 1])
        if skimmed < len(rows):
            self._copy(rows[~is_skimmed], data, starts[~is_skimmed])
        return Spans(data, starts, sizes)

    def _read(self, rows: Array, data: Array, bounds: Array) -> None:
        files = [self._files[number] for number in self.origins.find(rows).tolist()]
        damaged = read_frames(files, self._starts[rows] - HEADER, data, bounds)
        if damaged is not None:
            raise locate(with_advice(CorruptRecordError(BAD_PAYLOAD)), **self.origins.place(rows.item(damaged)))

    def _copy(self, rows: Array, data: Array, positions: Array) -> None:
        target, sources = data.data, [source.data for source in self._data]
        copies = (self.origins.find(rows), self._starts[rows], positions, self.sizes[rows])
        for source, start, position, size in zip(*(array.tolist() for array in copies), strict=True):
            target[position : position + size] = sources[source][start : start + size]

    def _join(self, payloads: list[Spans]) -> Spans:
        ranges = list(map(_bytes_spanned, payloads))
        bounds = offsets_of(np.array(list(map(len, ranges)), np.int64))
        data = self._buffers.borrow(int(bounds[-1]) + PADDING)
        np.concatenate(ranges, out=data[:-PADDING])
        starts = [spans.starts + (bound - spans.starts[0]) for spans, bound in zip(payloads, bounds, strict=False)]
        return Spans(data, np.concatenate(starts), self.sizes)


def _bytes_spanned(payloads: Spans) -> Array:
    """From the first to the last of payloads that follow each other."""
    return payloads.data[payloads.starts[0] : payloads.starts[-1] + payloads.sizes[-1]]


def without_slack(block: Block) -> Block:
    """A copy of a block that takes up little of its buffer, or a pool would hold a buffer for each small file."""
    if isinstance(block, SkimmedBlock):
        return block
    payloads = block.payloads
    used = _bytes_spanned(payloads)
    if 2 * (len(used) + PADDING) >= len(payloads.data):
        return block
    data = np.concatenate([used, np.zeros(PADDING, np.uint8)])
    return replace(block, payloads=Spans(data, payloads.starts - payloads.starts[0], payloads.sizes))
