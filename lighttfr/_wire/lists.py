"""The three kinds of list that an Example holds, for one record and for a block of records.

These types are all that passes between the wire format and the layers above it.
"""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple, TypeAlias

import numpy as np

from .._bytes import Array, Spans


class Kind(IntEnum):
    """Which list a feature has, if any. The values are the field numbers in protobuf's `Feature`."""

    NONE = 0
    BYTES = 1
    FLOAT = 2
    INT64 = 3

    @property
    def tag(self) -> int:
        """The byte that starts this kind of list."""
        return self << 3 | 2

    def __str__(self) -> str:
        return f"{self.name.lower()} list"


KIND_OF_TAG = {kind.tag: kind for kind in Kind if kind}

# One feature of one record: a float32 or int64 array, byte strings, or None if it has no kind.
Stored: TypeAlias = Array | list[bytes] | None


def kind_of(stored: Stored | Spans) -> Kind:
    if isinstance(stored, np.ndarray):
        return Kind.FLOAT if stored.dtype.kind == "f" else Kind.INT64
    return Kind.NONE if stored is None else Kind.BYTES


class Record(NamedTuple):
    """An Example, or the context and the feature lists of a SequenceExample."""

    features: dict[str, Stored]
    feature_lists: dict[str, list[Stored]]


@dataclass(slots=True)
class Lists:
    """One feature of a block: record `rows[i]` has `counts[i]` of the `values`. Rows ascend.

    `are_single` is set where all counts are known to be 1.
    """

    rows: Array
    counts: Array
    values: Array | Spans
    are_single: bool = False


@dataclass(slots=True)
class FeatureLists:
    """One feature list of a block: record `rows[i]` has `counts[i]` of the `steps`. Rows ascend.

    `steps` has a row for each step, and is None if there are none. Its own `rows` mean nothing.
    """

    rows: Array
    counts: Array
    steps: Lists | None


@dataclass(slots=True)
class Constant:
    """A feature that is the same in all these records."""

    rows: Array
    stored: Stored


@dataclass
class BlockLists:
    """What was read from a block, and what is left to be read a record at a time."""

    lists: dict[str, Lists] = field(default_factory=dict)
    # For each name, the records that have it with no kind.
    kindless: dict[str, Array] = field(default_factory=dict)
    # Features whose kind differs between records. Their values were not read.
    mixed: set[str] = field(default_factory=set)
    # None stands for a feature list whose steps differ in kind.
    feature_lists: dict[str, FeatureLists | None] = field(default_factory=dict)
    # Records that deviate from the usual form. They are in none of the above.
    unusual: Array = field(default_factory=lambda: np.empty(0, np.int64))
