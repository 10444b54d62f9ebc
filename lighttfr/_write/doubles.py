"""The short float64 values of one example, packed together.

Splitting doubles into singles and corrections is nearly all fixed cost, and a collector's reading is mostly a few such
values. So those of all features are split in one call, and the result is cut into their entries.
"""

import struct
from collections.abc import Callable
from operator import add
from typing import Any, NamedTuple

from .._schema import numbers

# Above this, the copies that joining takes cost more than it saves.
MOST_IN_A_FEATURE = 256


class Doubles(NamedTuple):
    """A feature that always has this many doubles, and the heads of its entry and of its `x:float64`."""

    size: int
    to_bytes: Callable[[Any], bytes]
    singles_head: bytes
    corrections_head: bytes


def joint_packer(features: dict[int, Doubles]) -> Callable[[list[Any]], list[bytes] | None]:
    """A function from an example's values to the two entries of each feature that is at one of these positions.

    It gives None if any value is unusual, such as NaN.
    """
    converters = [(position, feature.to_bytes) for position, feature in features.items()]
    heads = [head for feature in features.values() for head in (feature.singles_head, feature.corrections_head)]
    split = numbers.splitter_of(sum(feature.size for feature in features.values()))
    cut = struct.Struct("".join(f"{4 * feature.size}s" for feature in features.values())).unpack

    def pack(values: list[Any]) -> list[bytes] | None:
        parts = split(b"".join([to_bytes(values[position]) for position, to_bytes in converters]))
        if parts is None:
            return None
        bodies = heads.copy()
        bodies[::2], bodies[1::2] = cut(parts[0]), cut(parts[1])
        return list(map(add, heads, bodies))

    return pack
