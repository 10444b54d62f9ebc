"""The same values in another dtype or shape: what a script does between parsing a record and using it."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ._dtypes import as_dtype
from ._ragged import RaggedTensor
from ._tensors import SparseTensor, Tensor, array_of, check_shape, constant, convert_to_tensor, sizes_of
from .errors import InvalidArgumentError, UnimplementedError


def cast(x: Any, dtype: Any, name: str | None = None) -> Any:
    """Floats are cut towards zero, and integers that do not fit wrap around."""
    if isinstance(x, SparseTensor):
        return SparseTensor(x.indices, cast(x.values, dtype), x.dense_shape)
    if isinstance(x, RaggedTensor):
        return RaggedTensor(cast(x.values, dtype), x.row_splits, x.shape[1])
    tensor, target = convert_to_tensor(x), as_dtype(dtype)
    if tensor.dtype == target:
        return tensor
    if "string" in (tensor.dtype.name, target.name):
        raise UnimplementedError(f"cannot cast {tensor.dtype.name} to {target.name}")
    values = array_of(tensor)
    if values.dtype.kind == "c" and np.dtype(target.as_numpy_dtype).kind not in "cb":
        values = values.real
    with np.errstate(over="ignore", invalid="ignore"):
        return Tensor(values.astype(target.as_numpy_dtype))


def shape(input: Any, out_type: Any = None, name: str | None = None) -> Tensor:
    sizes = (input if isinstance(input, SparseTensor) else convert_to_tensor(input)).shape
    return constant(list(sizes), out_type or "int32")


def ensure_shape(x: Any, shape: Any, name: str | None = None) -> Tensor:
    """The tensor itself, if it has this shape, in which None stands for any size."""
    tensor = convert_to_tensor(x)
    check_shape(tensor, shape, InvalidArgumentError)
    return tensor


def reshape(tensor: Any, shape: Any, name: str | None = None) -> Tensor:
    """The same values in another shape, in which one size may be -1."""
    sizes = sizes_of(shape)
    if min(sizes, default=0) < -1:
        raise InvalidArgumentError(f"only -1 may be negative in the shape {sizes}")
    return _rearranged(np.reshape, array_of(tensor), sizes)


def squeeze(input: Any, axis: Any = None, name: str | None = None) -> Tensor:
    return _rearranged(np.squeeze, array_of(input), None if axis is None else sizes_of(axis) or None)


def expand_dims(input: Any, axis: int, name: str | None = None) -> Tensor:
    return _rearranged(np.expand_dims, array_of(input), int(axis))


def stack(values: Iterable[Any], axis: int = 0, name: str | None = None) -> Tensor:
    """Tensors of one shape along a new axis. Python's numbers take the dtype of the tensors beside them."""
    values = list(values)
    dtype = next((value.dtype for value in values if isinstance(value, Tensor)), None)
    return _rearranged(np.moveaxis, array_of(values, dtype), 0, axis)


def _rearranged(function: Callable[..., Any], *arguments: Any) -> Tensor:
    try:
        return Tensor(function(*arguments))
    except ValueError as error:
        raise InvalidArgumentError(str(error)) from None
