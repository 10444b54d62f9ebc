"""Telling the keys of a block's entries apart, in whatever order each record has them: hash, then compare exactly."""

import numpy as np

from .._bytes import Array, Spans

_MULTIPLIER = 0x9E3779B97F4A7C15
_ROUNDS = 8


def identify(keys: Spans) -> tuple[Array, Array]:
    """A number for each key, equal where the keys are, and for each number one key that has it.

    Keys that share a hash with a different key go into another round. Any left after the last get -1.
    """
    words, sizes = keys.words(), keys.sizes
    ids = np.full(len(sizes), -1)
    examples: list[Array] = []
    pending: Array | None = None
    for attempt in range(_ROUNDS):
        twins = _twins(words, sizes, attempt)
        own = np.flatnonzero(twins == np.arange(len(twins)))
        numbers = np.empty(len(twins), np.int64)
        numbers[own] = np.arange(len(own)) + sum(map(len, examples))
        examples.append(own if pending is None else pending[own])
        ids[slice(None) if pending is None else pending] = numbers.take(twins)

        word_differs, size_differs = words.take(twins, axis=0) != words, sizes.take(twins) != sizes
        if not (word_differs.any() or size_differs.any()):
            break
        wrong = np.union1d(np.flatnonzero(word_differs) // words.shape[1], np.flatnonzero(size_differs))
        pending = wrong if pending is None else pending[wrong]
        ids[pending] = -1
        words, sizes = words[wrong], sizes[wrong]
    return ids, np.concatenate(examples)


def _twins(words: Array, sizes: Array, attempt: int) -> Array:
    """For each key, one key with the same hash, which is the same one for all of them."""
    multiplier = np.uint64(pow(_MULTIPLIER, attempt + 1, 1 << 64))
    hashes = sizes.astype(np.uint64)
    for column in words.T:
        hashes ^= hashes >> np.uint64(29)
        hashes += column
        hashes *= multiplier
    bits = min(len(sizes).bit_length() + 2, 18)
    slots = (hashes >> np.uint64(64 - bits)).view(np.int64)
    table = np.empty(1 << bits, np.int64)
    table[slots] = np.arange(len(slots))
    return table.take(slots)


def group_by_key(ids: Array, rows: Array) -> tuple[Array | slice, Array]:
    """The order that sorts entries by key and then by record, and the records that have some key twice."""
    width = int(rows.max(initial=0)) + 1
    cells = ids * width + rows
    if (cells[1:] > cells[:-1]).all():
        return slice(None), rows[:0]
    size = (int(ids.max()) + 1) * width
    if size <= 4 * len(cells):
        grid = np.full(size, -1)
        grid[cells] = np.arange(len(cells))
        order = grid.compress(grid >= 0)
        if len(order) == len(cells):
            return order, rows[:0]
    order = np.argsort(cells)
    ordered = cells[order]
    return order, ordered[1:][ordered[1:] == ordered[:-1]] % width
