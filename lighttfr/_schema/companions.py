"""The features that carry what an Example cannot say: `x:shape`, `x:dtype` and `x:float64`.

This module says when a writer adds a companion, and when a reader accepts one. Other programs may use the same names
for features of their own, so a feature that is not a valid companion is never an error. It is read like any other.
"""

from collections.abc import Container
from typing import NamedTuple

import numpy as np

from .._wire.lists import Kind, Stored, kind_of
from . import dtypes

SHAPE = ":shape"
DTYPE = ":dtype"
FLOAT64 = ":float64"
SUFFIXES = (SHAPE, DTYPE, FLOAT64)
# Added to the name of a feature list if the context has that name too.
STEPS = ":steps"
# In the shape of a feature list, this stands for steps of unequal length.
UNEVEN = -1

# No dtype's name is this long, so no more of a stored name has to be decoded.
_LONGEST_DTYPE_NAME = 40


class Companions(NamedTuple):
    """The contents of one feature's companions in one record. None stands for a companion that it does not have."""

    dtype: str | None = None
    float64: bytes | None = None
    shape: tuple[int, ...] | None = None


NO_COMPANIONS = Companions()


def needs_shape(shape: tuple[int, ...]) -> bool:
    """Whether to write `x:shape`. Without it, one value is read as a scalar and any other count as 1-D."""
    return len(shape) > 1 or shape == (1,)


def needs_dtype(dtype: str, encoding: str) -> bool:
    """Whether to write `x:dtype`. A tensor names its own dtype, and a list implies one of four."""
    return encoding == "raw" or (encoding == "list" and dtype not in ("float32", "float64", "int64", "bytes"))


def can_have_companions(name: str) -> bool:
    """A feature that is named like a companion has none of its own."""
    return not name.endswith(SUFFIXES)


def owner_of(key: str) -> str:
    """The name of the feature that a key with one of the `SUFFIXES` would describe."""
    return key.rpartition(":")[0]


def name_of_feature_list(key: str, context: Container[str]) -> str:
    """What users call the feature list that is stored under this key."""
    return key + STEPS if key in context else key


def with_companion(known: Companions, key: str, stored: Stored, owner_kind: Kind) -> Companions | None:
    """`known` plus the content of the feature `key`, or None if that is not a valid companion.

    `owner_kind` is the kind of list that it would describe. It is NONE for a feature list with no values.
    """
    if key.endswith(SHAPE):
        if kind_of(stored) is not Kind.INT64:
            return None
        return Companions(known.dtype, known.float64, tuple(np.asarray(stored).tolist()))

    if not isinstance(stored, list) or len(stored) != 1:
        return None
    if key.endswith(FLOAT64):
        if owner_kind not in (Kind.FLOAT, Kind.NONE):
            return None
        return Companions(known.dtype, stored[0], known.shape)

    dtype = stored[0][:_LONGEST_DTYPE_NAME].decode("ascii", "replace")
    # A bytes list can hold any dtype, as raw values.
    if not dtypes.is_known(dtype) or owner_kind not in (Kind.BYTES, Kind.NONE, dtypes.list_kind(dtype)):
        return None
    return Companions(dtype, known.float64, known.shape)
