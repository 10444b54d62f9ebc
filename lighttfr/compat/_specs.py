"""The feature specs, and how each turns stored lists into a tensor. As in TensorFlow, nothing is cast."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..example_pb2 import Feature
from ._dtypes import DType, as_dtype
from ._tensors import SparseTensor, Tensor, array_of, filled, has_unknown_rank, sizes_of, stack_sparse
from .errors import InvalidArgumentError

_KINDS = {"float32": "float_list", "int64": "int64_list", "string": "bytes_list"}


class FixedLenFeature(NamedTuple):
    """A feature of a fixed shape. It is required unless it has a `default_value`."""

    shape: Any
    dtype: Any
    default_value: Any = None


class FixedLenSequenceFeature(NamedTuple):
    """Any number of items of a fixed shape. A batch is padded with `default_value`."""

    shape: Any
    dtype: Any
    allow_missing: bool = False
    default_value: Any = None


class VarLenFeature(NamedTuple):
    """Any number of values, as a `SparseTensor`."""

    dtype: Any


def parse_features(spec: Any, features: list[Feature | None], in_context: bool) -> Tensor | SparseTensor:
    """One feature of each example in a batch."""
    dtype = _dtype(spec)
    if isinstance(spec, VarLenFeature):
        return _sparse(lists_of(features, dtype), dtype)
    shape = _shape(spec)
    if isinstance(spec, FixedLenSequenceFeature):
        if in_context or not spec.allow_missing:
            raise ValueError(
                "a FixedLenSequenceFeature is for a feature list, or for an Example with allow_missing=True"
            )
        fill = _default(spec, ())
        return _padded(lists_of(features, dtype), shape, dtype, fill)
    if 0 in shape and not in_context:
        raise InvalidArgumentError(f"a FixedLenFeature has no size of 0; got the shape {shape}")
    default = _default(spec, shape)
    lists = lists_of(features, dtype)
    for row, feature in enumerate(features):
        # TensorFlow takes a feature with no kind as missing from an Example, but as empty in a context.
        if feature is None or not (in_context or feature.WhichOneof("kind")):
            if default is None:
                raise InvalidArgumentError("it is required but could not be found; give the spec a default_value")
            lists[row] = default
    return _dense(lists, shape, dtype)


def parse_steps(spec: Any, steps: list[Feature] | None) -> Tensor | SparseTensor:
    """One feature list."""
    if isinstance(spec, FixedLenFeature):
        raise ValueError("a feature list takes a FixedLenSequenceFeature or a VarLenFeature, not a FixedLenFeature")
    dtype = _dtype(spec)
    if isinstance(spec, VarLenFeature):
        return _sparse(lists_of(steps or [], dtype), dtype)
    shape = _shape(spec)
    if spec.default_value is not None:
        raise ValueError("the spec of a feature list takes no default_value")
    if steps is None and not spec.allow_missing:
        raise InvalidArgumentError("this feature list is required but could not be found; pass allow_missing=True")
    return _dense(lists_of(steps or [], dtype), shape, dtype)


def _dtype(spec: Any) -> DType:
    if not isinstance(spec, FixedLenFeature | FixedLenSequenceFeature | VarLenFeature):
        raise ValueError(f"expected a spec such as FixedLenFeature, VarLenFeature or RaggedFeature; got {spec!r}")
    return stored_dtype(spec.dtype)


def stored_dtype(given: Any) -> DType:
    dtype = as_dtype(given)
    if dtype.name not in _KINDS:
        raise InvalidArgumentError(f"a list holds tf.float32, tf.int64 or tf.string, not {dtype!r}")
    return dtype


def _shape(spec: FixedLenFeature | FixedLenSequenceFeature) -> tuple[int, ...]:
    sizes = [None] if has_unknown_rank(spec.shape) else np.ravel(np.array(spec.shape, object))
    if any(size is None or size < 0 for size in sizes):
        raise ValueError(f"every size in a spec's shape must be known; got {spec.shape}")
    return sizes_of(spec.shape)


def _default(spec: FixedLenFeature | FixedLenSequenceFeature, shape: tuple[int, ...]) -> NDArray[Any] | None:
    if spec.default_value is None:
        return None
    values = array_of(spec.default_value, spec.dtype).reshape(-1)
    if len(values) != math.prod(shape):
        raise InvalidArgumentError(f"its default_value has {len(values)} values, but the shape is {shape}")
    return values


def lists_of(features: Sequence[Feature | None], dtype: DType) -> list[NDArray[Any]]:
    """The values of each feature. One that is missing or has no kind has none."""
    lists = []
    for feature in features:
        kind = None if feature is None else feature.WhichOneof("kind")
        if kind not in (None, _KINDS[dtype.name]):
            raise InvalidArgumentError(f"data types don't match: it is stored as {kind}, but the spec says {dtype!r}")
        values = list(getattr(feature, kind).value) if kind else []
        if kind == "float_list":
            # They were parsed as their bits.
            lists.append(np.array(values, np.uint32).view(np.float32))
        else:
            lists.append(np.array(values, dtype.as_numpy_dtype))
    return lists


def _dense(lists: list[NDArray[Any]], shape: tuple[int, ...], dtype: DType) -> Tensor:
    for values in lists:
        if len(values) != math.prod(shape):
            raise InvalidArgumentError(f"it has {len(values)} values, but the shape {shape} takes {math.prod(shape)}")
    return Tensor(np.array(lists, dtype.as_numpy_dtype).reshape(len(lists), *shape))


def _padded(lists: list[NDArray[Any]], shape: tuple[int, ...], dtype: DType, fill: Any) -> Tensor:
    size, longest = math.prod(shape), max(map(len, lists), default=0)
    rows = filled((len(lists), longest), dtype, fill)
    for row, values in zip(rows, lists, strict=True):
        if not size or len(values) % size:
            raise InvalidArgumentError(f"its {len(values)} values are no whole number of items of shape {shape}")
        row[: len(values)] = values
    return Tensor(rows.reshape(len(lists), longest // max(size, 1), *shape))


def _sparse(lists: list[NDArray[Any]], dtype: DType) -> SparseTensor:
    rows = [SparseTensor(Tensor(np.arange(len(x))[:, None]), Tensor(x), Tensor(np.array(x.shape))) for x in lists]
    return stack_sparse(rows, 1, dtype)
