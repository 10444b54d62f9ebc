"""A dataset's elements, which are tensors or tuples and dicts of them, and how Python's values become such."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._ragged import RaggedTensor, stack_ragged
from ._tensors import (
    SparseTensor,
    Tensor,
    array_of,
    check_shape,
    constant,
    convert_to_tensor,
    filled,
    has_unknown_rank,
    stack_sparse,
)
from .errors import InvalidArgumentError


@dataclass
class TensorSpec:
    """The shape and dtype of what a generator yields. None stands for any size, or any shape."""

    shape: Any
    dtype: Any = "float32"
    name: str | None = None


def map_leaves(function: Callable[..., Any], *elements: Any) -> Any:
    """Call a function on the matching tensors of some elements, and keep the structure of the first."""
    first = elements[0]
    if isinstance(first, Mapping):
        return {key: map_leaves(function, *(element[key] for element in elements)) for key in first}
    if isinstance(first, tuple):
        items = [map_leaves(function, *parts) for parts in zip(*elements, strict=True)]
        return type(first)(*items) if hasattr(first, "_fields") else tuple(items)
    return None if first is None else function(*elements)


def leaves_of(element: Any) -> list[Any]:
    leaves: list[Any] = []
    map_leaves(leaves.append, element)
    return leaves


def is_tensor(x: Any) -> bool:
    """Whether this is a tensor: dense, sparse or ragged."""
    return isinstance(x, Tensor | SparseTensor | RaggedTensor)


def as_element(value: Any) -> Any:
    """The same structure, built anew, with tensors in it. A list is one tensor."""
    return map_leaves(lambda x: x if is_tensor(x) else convert_to_tensor(x), value)


def call_on(function: Callable[..., Any], element: Any) -> Any:
    """A tuple is passed as separate arguments."""
    return function(*element) if type(element) is tuple else function(element)


def count_rows(element: Any) -> int:
    """The size of the first axis, which all tensors must share."""
    sizes = {leaf.shape[:1] for leaf in leaves_of(element)}
    if len(sizes) != 1 or () in sizes:
        shapes = ", ".join(str(leaf.shape) for leaf in leaves_of(element))
        raise ValueError(f"to be sliced, all tensors need a first axis of one size; got the shapes {shapes}")
    return int(sizes.pop()[0])


def row_of(element: Any, number: int) -> Any:
    def row(leaf: Any) -> Any:
        if not isinstance(leaf, SparseTensor):
            return leaf[number]
        chosen = array_of(leaf.indices)[:, 0] == number
        return SparseTensor(leaf.indices[chosen, 1:], leaf.values[chosen], leaf.dense_shape[1:])

    return map_leaves(row, element)


def stack_leaves(*tensors: Any) -> Tensor | SparseTensor | RaggedTensor:
    first = tensors[0]
    if isinstance(first, SparseTensor):
        return stack_sparse(list(tensors), first.shape.rank, first.dtype)
    if isinstance(first, RaggedTensor):
        return stack_ragged(tensors, first.row_splits.dtype.as_numpy_dtype)
    for tensor in tensors:
        if tensor.shape != first.shape:
            raise InvalidArgumentError(f"cannot batch tensors with different shapes, {first.shape} and {tensor.shape}")
    return Tensor(np.stack([array_of(tensor) for tensor in tensors]))


def stack_padded(shape: Any, value: Any, *tensors: Any) -> Tensor:
    """Pad to `shape`, in which None or -1 stands for the largest size among the tensors."""
    if not isinstance(tensors[0], Tensor):
        raise TypeError(f"only dense tensors can be padded, not a {type(tensors[0]).__name__}")
    sizes = np.max([tensor.shape for tensor in tensors], axis=0).astype(int).tolist()
    if not has_unknown_rank(shape):
        wanted = np.ravel(np.array(shape, object)).tolist()
        if len(wanted) != len(sizes):
            raise ValueError(f"the padded shape {shape} does not have the rank of the shape {tuple(sizes)}")
        largest, sizes = sizes, [size if to in (None, -1) else to for size, to in zip(sizes, wanted, strict=True)]
        if np.any(np.greater(largest, sizes)):
            raise InvalidArgumentError(f"cannot pad the shape {tuple(largest)} to the smaller {tuple(sizes)}")
    batch = filled((len(tensors), *sizes), tensors[0].dtype, value)
    for number, tensor in enumerate(tensors):
        corner: tuple[Any, ...] = (number, *map(slice, tensor.shape), ...)
        batch[corner] = array_of(tensor)
    return Tensor(batch)


def for_each_leaf(element: Any, option: Any) -> Any:
    """An option in the structure of an element. A single value holds for all its tensors."""
    is_nested = isinstance(element, Mapping | tuple) and isinstance(option, Mapping | tuple)
    is_nested = is_nested and not has_unknown_rank(option)
    return option if is_nested else map_leaves(lambda _: option, element)


def as_specified(spec: TensorSpec, value: Any) -> Tensor:
    tensor = constant(value, spec.dtype)
    check_shape(tensor, spec.shape, InvalidArgumentError)
    return tensor


def py_function(func: Callable[..., Any], inp: Sequence[Any], Tout: Any, name: str | None = None) -> Any:
    """Call a function on tensors, and give its results as tensors of the dtypes `Tout`."""
    results = func(*map(as_element, inp))
    if not isinstance(Tout, list | tuple):
        return constant(results, Tout)
    if not isinstance(results, list | tuple):
        results = [] if results is None else [results]
    if len(results) != len(Tout):
        raise InvalidArgumentError(f"the function returned {len(results)} values, but Tout has {len(Tout)}")
    return list(map(constant, results, Tout))


def numpy_function(
    func: Callable[..., Any], inp: Sequence[Any], Tout: Any, stateful: bool = True, name: str | None = None
) -> Any:
    """As `py_function`, but the function gets NumPy values."""
    results = py_function(lambda *tensors: func(*(tensor.numpy() for tensor in tensors)), inp, Tout)
    return results[0] if isinstance(results, list) and len(results) == 1 else results
