"""The type of a feature, and how two types merge into one that covers both.

A record has no schema, so each decoded value brings its own type. Merging those gives the type of a block's column, and
merging these the type of the feature in a whole source. Types are small hashable values, and a source has few distinct
ones, so the functions that take only types are cached.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from .._schema import dtypes, ragged
from .._schema.field import Shape
from .._wire.tensor import numpy_dtype

# The encoding of a feature list with no values. It gives way to any other in a merge.
ANY_ENCODING = ""


class FeatureType(NamedTuple):
    """The dtype, shape and encoding that a feature has in one record, or in all of several.

    None stands for whatever differs between the records: a dimension, the rank, the dtype or the encoding. `sequence`
    marks a feature list, whose shape always starts with None for its steps.
    """

    dtype: str | None
    shape: Shape | None
    encoding: str | None
    sequence: bool = False


# The types of a lone number with no companions and no Field, by NumPy's letter for the kind of its dtype.
SCALAR_TYPES = {"f": FeatureType("float32", (), "list"), "i": FeatureType("int64", (), "list")}


@lru_cache(maxsize=4096)
def merge(a: FeatureType, b: FeatureType) -> FeatureType:
    """The narrowest type that covers both."""
    return FeatureType(_merge_dtypes(a, b), _merge_shapes(a, b), _merge_encodings(a, b), a.sequence or b.sequence)


def _merge_dtypes(a: FeatureType, b: FeatureType) -> str | None:
    if _has_only_kindless_steps(a):
        return b.dtype
    if _has_only_kindless_steps(b):
        return a.dtype
    # An empty object array cannot tell its writer that it is one of str, so it was written as bytes.
    if (a.dtype == "str" and _is_empty_bytes(b)) or (b.dtype == "str" and _is_empty_bytes(a)):
        return "str"
    if a.dtype is None or b.dtype is None:
        return None
    return dtypes.promote(a.dtype, b.dtype)


def _has_only_kindless_steps(feature_type: FeatureType) -> bool:
    return feature_type.encoding == ANY_ENCODING and feature_type.shape == (None, 0)


def _is_empty_bytes(feature_type: FeatureType) -> bool:
    is_empty = 0 in (feature_type.shape or ()) or feature_type.encoding == ANY_ENCODING
    return feature_type.dtype == "bytes" and is_empty


def _merge_shapes(a: FeatureType, b: FeatureType) -> Shape | None:
    if a.sequence != b.sequence or a.shape is None or b.shape is None:
        return None
    step_axis: Shape = (None,) if a.sequence else ()
    first, second = a.shape[len(step_axis) :], b.shape[len(step_axis) :]
    if len(first) == len(second):
        return step_axis + tuple(x if x == y else None for x, y in zip(first, second, strict=True))
    if {len(first), len(second)} == {0, 1}:
        # A list of one value looks like a scalar.
        return (*step_axis, None)
    return None


def _merge_encodings(a: FeatureType, b: FeatureType) -> str | None:
    if a.encoding == ANY_ENCODING:
        return b.encoding
    if b.encoding in (ANY_ENCODING, a.encoding):
        return a.encoding
    return None


@lru_cache(maxsize=4096)
def ragged_depth(feature_type: FeatureType) -> int | None:
    """The form of a column of this type: 0 for a plain array, 1 or 2 levels of Ragged, or None for an object array."""
    if feature_type.shape is None or feature_type.dtype is None:
        return None
    varying = feature_type.shape.count(None)
    most_varying = 2 if feature_type.sequence else 1
    only_leading_vary = None not in feature_type.shape[varying:]
    return varying if varying <= most_varying and only_leading_vary else None


@lru_cache(maxsize=4096)
def needs_conforming(own: FeatureType, target: FeatureType) -> bool:
    """Whether `conform` may change values of the type `own`. It spares a call for each value where it would not."""
    if target.sequence:
        return ragged_depth(target) == 2
    may_hold_scalars = own.shape in (None, (), (None,))
    return target.shape == (None,) and may_hold_scalars


def conform(value: Any, target: FeatureType) -> Any:
    """One record's value in the form that the feature has in other records.

    A scalar becomes a list of one, and steps of equal length become a Ragged. Anything else stays as it is.
    """
    if target.sequence:
        if ragged_depth(target) != 2 or not isinstance(value, np.ndarray):
            return value
        if not value.size:
            # The dtype of steps with no values was only a guess.
            value = value.astype(numpy_dtype(target.dtype))
        return ragged.from_dense(value)
    if target.shape != (None,) or isinstance(value, np.ndarray):
        return value
    if isinstance(value, np.generic):
        return value.reshape(1)
    return ragged.objects([value])


def empty_value(feature_type: FeatureType) -> Any:
    """A value in which every dimension that varies is 0."""
    assert feature_type.shape is not None and feature_type.dtype is not None
    empty = np.empty([size or 0 for size in feature_type.shape], numpy_dtype(feature_type.dtype))
    return conform(empty, feature_type)
