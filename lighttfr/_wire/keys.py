"""Telling many short byte strings apart (hash, then compare exactly), and sorting entries by their keys."""

import numpy as np

from .._bytes import Array, Spans, take

_MULTIPLIER = 0x9E3779B97F4A7C15
_ROUNDS = 8


def identify(keys: Spans) -> tuple[Array, Array]:
    """A number for each key, equal where the keys are, and for each number one key that has it.

    Keys that share a hash with a different key go into another round. Any left after the last get -1.
    """
    words, sizes = keys.words(), keys.sizes
    ids = sizes[:0]
    examples: list[Array] = []
    pending: Array | None = None
    for attempt in range(_ROUNDS):
        numbers, own = _by_hash(words, sizes, attempt)
        if pending is None:
            ids = numbers
        else:
            ids[pending] = numbers + sum(map(len, examples))
        examples.append(own if pending is None else pending[own])

        word_differs, size_differs = take(words[own], numbers, axis=0) != words, take(sizes[own], numbers) != sizes
        if not (word_differs.any() or size_differs.any()):
            break
        size_differs[np.flatnonzero(word_differs) // words.shape[1]] = True
        wrong = np.flatnonzero(size_differs)
        pending = wrong if pending is None else pending[wrong]
        ids[pending] = -1
        words, sizes = words[wrong], sizes[wrong]
    return ids, np.concatenate(examples)


def _by_hash(words: Array, sizes: Array, attempt: int) -> tuple[Array, Array]:
    """A number for each key, equal where the hashes are, and for each number one key, in the order of the keys."""
    multiplier = np.uint64(pow(_MULTIPLIER, attempt + 1, 1 << 64))
    hashes = sizes.astype(np.uint64)
    for column in words.T:
        hashes += column
        hashes *= multiplier
        if attempt:
            # Multiplying alone is quicker, but never carries a difference in high bits down.
            hashes ^= hashes >> np.uint64(29)
    bits = min(len(sizes).bit_length() + 2, 17)
    slots = (hashes >> np.uint64(64 - bits)).view(np.int64)
    table = np.full(1 << bits, -1, np.int32)
    table[slots] = np.arange(len(slots), dtype=np.int32)
    own = np.sort(table.compress(table >= 0)).astype(np.int64)
    table[slots[own]] = np.arange(len(own))
    return take(table, slots).astype(np.int64), own


def group_by_key(ids: Array, rows: Array) -> tuple[Array | None, Array]:
    """The order by key and then by record, or None if that holds already; and the records that have a key twice."""
    width = int(rows.max(initial=0)) + 1
    cells = ids.astype(np.int64, copy=False) * width + rows
    if (cells[1:] > cells[:-1]).all():
        return None, rows[:0]
    size = (int(ids.max()) + 1) * width
    if size <= 4 * len(cells):
        grid = np.full(size, -1, np.int32)
        grid[cells] = np.arange(len(cells), dtype=np.int32)
        order = grid.compress(grid >= 0).astype(np.int64)
        if len(order) == len(cells):
            return order, rows[:0]
    order = np.argsort(cells)
    ordered = cells[order]
    return order, ordered[1:][ordered[1:] == ordered[:-1]] % width
