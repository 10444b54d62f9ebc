"""Joining the blocks of small files. Decoding has a fixed cost for each block, which a few records do not repay."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._bytes import PADDING, Array, Spans, offsets_of
from .scan import Block

# A block is small if it is below both of these. Small ones are joined until they reach either, several times over.
_SMALL_RECORDS, _SMALL_BYTES = 256, 1 << 18
_TIMES_OVER = 4
_UNKNOWN = -1


def join_small(blocks: Iterable[Block]) -> Iterator[Block]:
    """The same records, with small blocks that follow each other made into one. An error comes in its turn."""
    waiting: list[Block] = []
    records = size = 0
    try:
        for block in blocks:
            count, extent = len(block), block.extent
            is_small = count < _SMALL_RECORDS and extent < _SMALL_BYTES
            if is_small:
                waiting.append(block)
                records, size = records + count, size + extent
            is_enough = records >= _TIMES_OVER * _SMALL_RECORDS or size >= _TIMES_OVER * _SMALL_BYTES
            if waiting and (is_enough or not is_small):
                full, waiting, records, size = waiting, [], 0, 0
                yield _join(full)
            if not is_small:
                yield block
    except Exception:
        if waiting:
            yield _join(waiting)
        raise
    if waiting:
        yield _join(waiting)


def _join(blocks: list[Block]) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    counts = np.array([len(block) for block in blocks], np.intp)
    firsts = [block.payloads.starts.item(0) for block in blocks]
    extents = [block.extent for block in blocks]
    stretches = [
        block.payloads.data[first : first + extent]
        for block, first, extent in zip(blocks, firsts, extents, strict=True)
    ]
    shifts = offsets_of(np.array(extents, np.int64))[:-1] - firsts
    payloads = Spans(
        np.concatenate([*stretches, np.zeros(PADDING, np.uint8)]),
        np.concatenate([block.payloads.starts for block in blocks]) + np.repeat(shifts, counts),
        np.concatenate([block.payloads.sizes for block in blocks]),
    )
    offsets = np.concatenate([block.offsets for block in blocks])
    indexes = [np.full(len(block), _UNKNOWN) if block.indexes is None else block.indexes for block in blocks]
    paths = np.repeat(np.array([block.path for block in blocks], object), counts)
    return _Joined(payloads, blocks[0].path, offsets, np.concatenate(indexes), paths)


@dataclass(frozen=True)
class _Joined(Block):
    """Records of several files. `paths` has the file of each."""

    paths: Array

    def select(self, which: Array | slice) -> "Block":
        return replace(super().select(which), paths=self.paths[which])  # type: ignore[call-arg]

    def place(self, row: int) -> dict[str, Any]:
        place = super().place(row) | {"path": self.paths[row]}
        return place | {"index": None} if place["index"] == _UNKNOWN else place
