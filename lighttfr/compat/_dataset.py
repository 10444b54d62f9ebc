"""Datasets as plain Python iteration: in order, on one thread, and anew on each pass."""

import os
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np

from ._files import tf_record_iterator
from ._scope import refuse
from ._tensors import SparseTensor, Tensor, array_of, convert_to_tensor, stack_sparse
from .errors import InvalidArgumentError


class Pipeline:
    """Elements are tensors, or tuples and dicts of them. Arguments that only tune speed are accepted and ignored."""

    def __init__(self, start: Callable[[], Iterator[Any]]) -> None:
        self._start = start

    def __iter__(self) -> Iterator[Any]:
        return self._start()

    def map(
        self,
        map_func: Callable[..., Any],
        num_parallel_calls: int | None = None,
        deterministic: bool | None = None,
        name: str | None = None,
    ) -> "Pipeline":
        """Apply a function to each element. A tuple is passed as separate arguments."""

        def apply(element: Any) -> Any:
            result = map_func(*element) if type(element) is tuple else map_func(element)
            return _map_leaves(_as_tensor, tuple(result) if isinstance(result, list) else result)

        return Pipeline(lambda: (apply(element) for element in self))

    def batch(
        self,
        batch_size: int,
        drop_remainder: bool = False,
        num_parallel_calls: int | None = None,
        deterministic: bool | None = None,
        name: str | None = None,
    ) -> "Pipeline":
        """Stack elements along a new first axis."""
        if batch_size < 1:
            raise InvalidArgumentError(f"a batch needs a size of 1 or more; got {batch_size}")

        def batches() -> Iterator[Any]:
            elements = iter(self)
            while len(group := list(islice(elements, batch_size))) >= (batch_size if drop_remainder else 1):
                yield _map_leaves(_stack, *group)

        return Pipeline(batches)

    def take(self, count: int, name: str | None = None) -> "Pipeline":
        """The first `count` elements; -1 takes all."""
        return Pipeline(lambda: islice(self, None if count < 0 else count))

    def skip(self, count: int, name: str | None = None) -> "Pipeline":
        """All but the first `count` elements; -1 skips all."""
        return self.take(0) if count < 0 else Pipeline(lambda: islice(self, count, None))

    def as_numpy_iterator(self) -> "NumpyIterator":
        """The elements, with NumPy values in place of dense tensors."""
        return NumpyIterator(iter(self))

    def __getattr__(self, name: str) -> Any:
        refuse("tf.data.Dataset", name)


class NumpyIterator(Iterator[Any]):
    """What `as_numpy_iterator` gives."""

    def __init__(self, elements: Iterator[Any]) -> None:
        self._elements = elements

    def __next__(self) -> Any:
        return _map_leaves(lambda x: x.numpy() if isinstance(x, Tensor) else x, next(self._elements))

    next = __next__


class TFRecordDataset(Pipeline):
    """The records of some files, as scalar string tensors. Compression is recognised from each file's content."""

    def __init__(
        self,
        filenames: Any,
        compression_type: str | None = None,
        buffer_size: int | None = None,
        num_parallel_reads: int | None = None,
        name: str | None = None,
    ) -> None:
        paths = _paths(filenames)
        super().__init__(
            lambda: (Tensor(np.array(record, object)) for path in paths for record in tf_record_iterator(path))
        )


def _paths(filenames: Any) -> list[Any]:
    if isinstance(filenames, str | bytes | os.PathLike):
        return [filenames]
    if isinstance(filenames, Tensor | np.ndarray):
        return list(np.asarray(filenames).flat)
    return [path for names in filenames for path in _paths(names)]


def _map_leaves(function: Callable[..., Any], *elements: Any) -> Any:
    """Call a function on the matching tensors of some elements, and keep their structure."""
    first = elements[0]
    if isinstance(first, Mapping):
        return {key: _map_leaves(function, *(element[key] for element in elements)) for key in first}
    if isinstance(first, tuple):
        items = [_map_leaves(function, *parts) for parts in zip(*elements, strict=True)]
        return type(first)(*items) if hasattr(first, "_fields") else tuple(items)
    return None if first is None else function(*elements)


def _as_tensor(value: Any) -> Tensor | SparseTensor:
    return value if isinstance(value, SparseTensor) else convert_to_tensor(value)


def _stack(*tensors: Any) -> Tensor | SparseTensor:
    first = tensors[0]
    if isinstance(first, SparseTensor):
        return stack_sparse(list(tensors), first.shape.rank, first.dtype)
    for tensor in tensors:
        if tensor.shape != first.shape:
            raise InvalidArgumentError(f"cannot batch tensors with different shapes, {first.shape} and {tensor.shape}")
    return Tensor(np.stack([array_of(tensor) for tensor in tensors]))
