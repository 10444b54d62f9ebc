"""What has been seen of a feature, and what follows when more is seen."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from .._schema import dtypes, ragged
from .._schema.field import Shape
from .._wire.tensor import numpy_dtype

# Of a feature list with no values, which says nothing about it.
ANY_ENCODING = ""


class FeatureType(NamedTuple):
    """A None is something that differs between records. A feature list's shape starts with None for its steps."""

    dtype: str | None
    shape: Shape | None
    encoding: str | None
    sequence: bool = False


@lru_cache(maxsize=4096)
def merge(a: FeatureType, b: FeatureType) -> FeatureType:
    """The narrowest trait that covers both."""
    if a.sequence != b.sequence or a.shape is None or b.shape is None:
        shape = None
    else:
        steps = int(a.sequence)
        inner = _merge_shapes(a.shape[steps:], b.shape[steps:])
        shape = None if inner is None else a.shape[:steps] + inner
    encodings = {a.encoding, b.encoding} - {ANY_ENCODING} or {ANY_ENCODING}
    return FeatureType(
        _merge_dtypes(a, b), shape, encodings.pop() if len(encodings) == 1 else None, a.sequence or b.sequence
    )


def _merge_shapes(a: Shape, b: Shape) -> Shape | None:
    if len(a) != len(b):
        return (None,) if len(a) + len(b) == 1 else None
    return tuple(x if x == y else None for x, y in zip(a, b, strict=True))


def _merge_dtypes(a: FeatureType, b: FeatureType) -> str | None:
    has_no_kind = [trait.encoding == ANY_ENCODING and trait.shape == (None, 0) for trait in (a, b)]
    if any(has_no_kind):
        return b.dtype if has_no_kind[0] else a.dtype
    # An empty object array cannot tell its writer that it is one of str.
    untold = a if a.dtype == "bytes" else b
    if {a.dtype, b.dtype} == set(dtypes.TEXT) and (0 in (untold.shape or ()) or untold.encoding == ANY_ENCODING):
        return "str"
    return dtypes.promote(a.dtype, b.dtype) if a.dtype and b.dtype else None


@lru_cache(maxsize=4096)
def depth(trait: FeatureType) -> int | None:
    """How many levels of Ragged a column of this trait has. None means an object array."""
    if trait.shape is None or trait.dtype is None:
        return None
    levels = trait.shape.count(None)
    return levels if levels <= 1 + trait.sequence and None not in trait.shape[levels:] else None


@lru_cache(maxsize=4096)
def reshapes(own: FeatureType, settled: FeatureType) -> bool:
    """Whether values that have their `own` trait may have to change to fit the settled one."""
    if settled.sequence:
        return depth(settled) == 2
    return settled.shape == (None,) and (own.shape is None or own.shape in ((), (None,)))


def conform(value: Any, settled: FeatureType) -> Any:
    """A scalar as the list of one that it is in other records; even steps as the Ragged that they are in others."""
    if settled.sequence:
        if depth(settled) != 2 or not isinstance(value, np.ndarray):
            return value
        return ragged.from_dense(value if value.size else value.astype(numpy_dtype(settled.dtype)))
    if settled.shape != (None,) or isinstance(value, np.ndarray):
        return value
    return value.reshape(1) if isinstance(value, np.generic) else ragged.objects([value])


def empty_value(trait: FeatureType) -> Any:
    """A value in which every dimension that varies is 0."""
    assert trait.shape is not None and trait.dtype is not None
    empty = np.empty([size or 0 for size in trait.shape], numpy_dtype(trait.dtype))
    return conform(empty, trait)
