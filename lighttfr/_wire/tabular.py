"""Records that have the same short features in the same order, as the rows of a table do.

One cursor a record steps from entry to entry. The first record suggests which feature comes next, and each record's
head is then compared with the one that `entries` would write, so nothing is parsed, hashed or sorted. A block in which
any record differs is left to `decode`.
"""

from collections.abc import Collection
from functools import lru_cache

import numpy as np

from .._bytes import Array, Spans, items_at, take
from . import entries
from .heads import KEY_SIZE_AT, LONGEST_SHORT_ENTRY
from .lists import KIND_OF_TAG, BlockLists, Kind
from .spans import FIELD_1, UnusualError, WireSpans
from .values import read_runs

# Each feature costs a few dozen NumPy calls, which fewer records do not repay.
_FEWEST_RECORDS = 512
# A failed attempt can take a third of what `decode` does, and the next blocks are likely to fail too.
_BLOCKS_TO_SIT_OUT = 7
# In what follows the key of a short entry.
_KIND_TAG_AT, _HEAD_AFTER_KEY = 2, 6


class TabularDecoder:
    """Decodes the blocks that are tabular."""

    def __init__(self) -> None:
        self._sitting_out = 0

    def decode(self, payloads: Spans, wanted: Collection[str] | None) -> BlockLists | None:
        """What `decode_block` gives, or None if the block is not tabular."""
        data, starts, sizes = payloads
        if len(sizes) < _FEWEST_RECORDS:
            return None
        if self._sitting_out > 0:
            self._sitting_out -= 1
            return None
        records = WireSpans(data, np.arange(len(sizes), dtype=np.int64), starts, starts + sizes)
        try:
            return _read_in_step(records.only_field(FIELD_1), wanted)
        except UnusualError:
            self._sitting_out = _BLOCKS_TO_SIT_OUT
            return None


def _read_in_step(rest: WireSpans, wanted: Collection[str] | None) -> BlockLists:
    """`rest` has each record's entries that are still to be read."""
    block, seen = BlockLists(), set()
    while rest.starts.item(0) < rest.ends.item(0):
        name, kind = _guess_next_feature(rest)
        if kind is None or name in seen:
            raise UnusualError(rest.rows)
        seen.add(name)
        runs = _next_runs(rest, _heads_by_size(name, kind))
        if wanted is None or name in wanted:
            block.lists[name] = read_runs(kind, runs)
        rest = WireSpans(rest.data, rest.rows, runs.ends, rest.ends)
    rest.require(rest.starts == rest.ends)
    return block


def _guess_next_feature(rest: WireSpans) -> tuple[str, Kind | None]:
    """The name and kind of the first record's next entry, if that is short and sound. Nothing is checked here."""
    start = rest.starts.item(0)
    entry = rest.data[start : start + LONGEST_SHORT_ENTRY].tobytes()
    key_end = KEY_SIZE_AT + 1 + entry[KEY_SIZE_AT]
    key, value = entry[KEY_SIZE_AT + 1 : key_end], entry[key_end:]
    # A name that is not UTF-8 comes out shorter, and then no head matches.
    name = key.decode(errors="ignore")
    return name, KIND_OF_TAG.get(value[_KIND_TAG_AT]) if len(value) >= _HEAD_AFTER_KEY else None


def _next_runs(rest: WireSpans, heads_by_size: Array) -> WireSpans:
    """The run in each record's next entry, which must have one of these heads."""
    head_size = heads_by_size.itemsize
    heads = items_at(rest.data, rest.starts, heads_by_size.dtype)
    # A head ends with the size of its run.
    sizes = heads.view(np.uint8)[head_size - 1 :: head_size].astype(np.int64)
    if heads.tobytes() != take(heads_by_size, sizes).tobytes():
        raise UnusualError(rest.rows)
    starts = rest.starts + head_size
    runs = WireSpans(rest.data, rest.rows, starts, starts + sizes)
    runs.require(runs.ends <= rest.ends)
    return runs


@lru_cache(maxsize=1024)
def _heads_by_size(name: str, kind: Kind) -> Array:
    """For each byte, the head of a short entry whose run has that size. It is zeros if there is no such entry."""
    empty = np.frombuffer(entries.head(name, kind, 0, True), np.uint8)
    heads = np.zeros((256, len(empty)), np.uint8)
    sizes = np.arange(0, LONGEST_SHORT_ENTRY + 1 - len(empty), 4 if kind is Kind.FLOAT else 1)
    heads[sizes] = empty
    if len(sizes) > 1:
        # Each length that includes the run is one byte, and grows with it.
        growth = np.frombuffer(entries.head(name, kind, 1, True), np.uint8) - empty
        heads[sizes] += sizes.astype(np.uint8)[:, None] * growth
    return heads.view(f"V{len(empty)}").reshape(-1)
