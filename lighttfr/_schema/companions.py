"""The features that carry what an Example cannot say: `x:shape`, `x:dtype` and `x:float64`."""

from .._wire.lists import Kind
from . import dtypes

SHAPE = ":shape"
DTYPE = ":dtype"
FLOAT64 = ":float64"
SUFFIXES = (SHAPE, DTYPE, FLOAT64)
# Added to the name of a feature list if the context has that name too.
STEPS = ":steps"
# In the shape of a feature list, this stands for steps of unequal length.
UNEVEN = -1


def needs_shape(shape: tuple[int, ...]) -> bool:
    return len(shape) > 1 or shape == (1,)


def needs_dtype(dtype: str, encoding: str) -> bool:
    return encoding == "raw" or (encoding == "list" and dtype not in ("float32", "float64", "int64", "bytes"))


def honoured_dtype(stored: bytes, kind: Kind) -> str | None:
    """The name in an `x:dtype`, if it is in the table and this kind of list can hold it."""
    name = stored[:40].decode("ascii", "replace")
    fits = dtypes.is_known(name) and kind in (Kind.BYTES, Kind.NONE, dtypes.list_kind(name))
    return name if fits else None
