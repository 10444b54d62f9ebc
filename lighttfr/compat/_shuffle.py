"""Shuffling through a buffer, with TensorFlow's random numbers, so that a seeded script makes the same split.

The generator is Philox 4x32 with 10 rounds (Salmon and others, 2011). Its state is a pair of seeds: the key, and the
upper half of the counter.
"""

import random
from collections.abc import Iterable, Iterator
from itertools import count, islice, repeat
from typing import Any

Seeds = tuple[int, int]

_WORD = 0xFFFFFFFF
_MULTIPLIERS = 0xD2511F53, 0xCD9E8D57
_KEY_STEPS = 0x9E3779B9, 0xBB67AE85
_MAX_SEED = 2**31 - 1
_DEFAULT_GLOBAL_SEED = 87654321

# The seed that `set_seed` was given, and the source of a seed for each shuffle that has none of its own.
_global: tuple[int, random.Random] | None = None


def set_seed(seed: int | None) -> None:
    """Make the shuffles that follow repeatable."""
    global _global
    _global = None if seed is None else (int(seed), random.Random(int(seed)))


def seeds_of_passes(seed: int | None, reshuffle: bool) -> Iterator[Seeds]:
    """The seeds for each pass over one shuffled dataset."""
    seeds = _first_seeds(seed)
    if not reshuffle:
        return repeat(seeds)
    numbers = _philox(seeds)
    return zip(numbers, numbers, strict=True)


def shuffled(elements: Iterable[Any], buffer_size: int | None, seeds: Seeds) -> Iterator[Any]:
    """Give a random element of the buffer, move the oldest into its place, and add the next. None buffers all."""
    numbered, numbers = enumerate(elements), _philox(seeds)
    buffer = dict(islice(numbered, buffer_size))
    oldest = 0
    while buffer:
        chosen = oldest + next(numbers) % len(buffer)
        yield buffer[chosen]
        buffer[chosen] = buffer[oldest]
        del buffer[oldest]
        oldest += 1
        buffer.update(islice(numbered, 1))


def _first_seeds(seed: int | None) -> Seeds:
    if _global is not None:
        first, source = _global
    elif seed is not None:
        first = _DEFAULT_GLOBAL_SEED
    else:
        # Not Python's shared generator, whose later numbers a script may depend on.
        source = random.Random()
        first = source.getrandbits(31)
    second = source.randint(0, _MAX_SEED) if seed is None else int(seed)
    seeds = first % _MAX_SEED, second % _MAX_SEED
    return (0, _MAX_SEED) if seeds == (0, 0) else seeds


def _philox(seeds: Seeds) -> Iterator[int]:
    """Random 32-bit numbers, from seeds of 32 bits."""
    keys = [((seeds[0] + turn * _KEY_STEPS[0]) & _WORD, turn * _KEY_STEPS[1] & _WORD) for turn in range(10)]
    for counter in count():
        words = counter & _WORD, counter >> 32, seeds[1], 0
        for low_key, high_key in keys:
            left, right = words[0] * _MULTIPLIERS[0], words[2] * _MULTIPLIERS[1]
            words = right >> 32 ^ words[1] ^ low_key, right & _WORD, left >> 32 ^ words[3] ^ high_key, left & _WORD
        yield from words
