"""Telling many short byte strings apart, and ordering a block's entries by key.

`np.unique` and `np.argsort` would do both, but sorting is most of the time that a block takes. A hash table and a grid
need no sort. Every hash match is then compared exactly, so a collision costs time and never gives a wrong answer.
"""

from itertools import pairwise

import numpy as np

from .._bytes import Array, Spans, take

# 2^64 divided by the golden ratio, the usual multiplier for hashing.
_MULTIPLIER = 0x9E3779B97F4A7C15
_MOST_ROUNDS = 8
_MOST_TABLE_BITS = 17
# A grid may have this many cells for each entry.
_SPARSEST_GRID = 4


def number_distinct(strings: Spans) -> tuple[Array, Array]:
    """A number for each string, equal where the strings are, and for each number one string that has it.

    Strings that collide with a different one go into another round, with another hash. Any left at the end get -1.
    """
    words, sizes = strings.words(), strings.sizes
    numbers, representatives, collided = _hash_round(words, sizes, 0)
    for attempt in range(1, _MOST_ROUNDS):
        if not len(collided):
            break
        new_numbers, new_representatives, collided_again = _hash_round(words[collided], sizes[collided], attempt)
        numbers[collided] = new_numbers + len(representatives)
        representatives = np.concatenate([representatives, collided[new_representatives]])
        collided = collided[collided_again]
    numbers[collided] = -1
    return numbers, representatives


def _hash_round(words: Array, sizes: Array, attempt: int) -> tuple[Array, Array, Array]:
    """Numbers and representatives by hash alone, and the strings that differ from their representative."""
    bits = min(len(sizes).bit_length() + 2, _MOST_TABLE_BITS)
    slots = (_hashes(words, sizes, attempt) >> np.uint64(64 - bits)).view(np.int64)
    # The last string to land in a slot stands for all in it.
    table = np.full(1 << bits, -1, np.int32)
    table[slots] = np.arange(len(slots), dtype=np.int32)
    representatives = np.sort(table.compress(table >= 0)).astype(np.int64)
    table[slots[representatives]] = np.arange(len(representatives))
    numbers = take(table, slots).astype(np.int64)

    word_differs = take(words[representatives], numbers, axis=0) != words
    differs = take(sizes[representatives], numbers) != sizes
    if word_differs.any():
        differs[np.flatnonzero(word_differs) // words.shape[1]] = True
    return numbers, representatives, np.flatnonzero(differs)


def _hashes(words: Array, sizes: Array, attempt: int) -> Array:
    multiplier = np.uint64(pow(_MULTIPLIER, attempt + 1, 1 << 64))
    hashes = sizes.astype(np.uint64)
    for column in words.T:
        hashes += column
        hashes *= multiplier
        if attempt:
            # Multiplying alone is quicker, but never carries a difference in high bits down.
            hashes ^= hashes >> np.uint64(29)
    return hashes


def group_by_key(keys: Array, rows: Array) -> tuple[Array | None, Array]:
    """The order of entries by key and then by record, or None if they have it; and the records with a key twice."""
    no_rows = rows[:0]
    # Each entry has a cell in a grid with a line for each key and a column for each record.
    width = int(rows.max(initial=0)) + 1
    cells = keys.astype(np.int64, copy=False) * width + rows
    if (cells[1:] > cells[:-1]).all():
        return None, no_rows
    grid_size = (int(keys.max()) + 1) * width
    if grid_size <= _SPARSEST_GRID * len(cells):
        grid = np.full(grid_size, -1, np.int32)
        grid[cells] = np.arange(len(cells), dtype=np.int32)
        order = grid.compress(grid >= 0).astype(np.int64)
        no_cell_is_shared = len(order) == len(cells)
        if no_cell_is_shared:
            return order, no_rows
    order = np.argsort(cells)
    ordered = cells[order]
    shared_cells = ordered[1:][ordered[1:] == ordered[:-1]]
    return order, shared_cells % width


def slices_by_key(ordered_keys: Array, key_count: int) -> list[tuple[int, slice]]:
    """For entries that are ordered by key: each key that occurs, and where its entries stand."""
    cuts = ordered_keys.searchsorted(np.arange(key_count + 1)).tolist()
    return [(key, slice(start, stop)) for key, (start, stop) in enumerate(pairwise(cuts)) if start < stop]
