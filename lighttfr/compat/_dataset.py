"""Datasets as plain Python iteration: in order, on one thread, and anew on each pass."""

import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any

from . import _elements
from ._elements import TensorSpec, as_element, call_on, leaves_of, map_leaves
from ._glob import matching_files
from ._ragged import RaggedTensor
from ._scope import refuse
from ._shuffle import seeds_of_passes, shuffled
from ._tensors import Tensor, constant
from .errors import InvalidArgumentError, OutOfRangeError

AUTOTUNE = -1
INFINITE_CARDINALITY = -1
UNKNOWN_CARDINALITY = -2


class _RefusesOtherNames(type):
    """Gives the clear error for a static method that is not here."""

    def __getattr__(cls, name: str) -> Any:
        refuse("tf.data.Dataset", name)


class Dataset(metaclass=_RefusesOtherNames):
    """Elements are tensors, or tuples and dicts of them. Arguments that only tune speed are accepted and ignored."""

    def __init__(self, start: Callable[[], Iterable[Any]], length: int = UNKNOWN_CARDINALITY) -> None:
        self._start, self._length = start, length

    @staticmethod
    def from_tensors(tensors: Any, name: str | None = None) -> "Dataset":
        """One element."""
        element = as_element(tensors)
        return Dataset(lambda: [as_element(element)], 1)

    @staticmethod
    def from_tensor_slices(tensors: Any, name: str | None = None) -> "Dataset":
        """An element for each index of the first axis."""
        whole = as_element(tensors)
        count = _elements.count_rows(whole)
        return Dataset(lambda: (_elements.row_of(whole, number) for number in range(count)), count)

    @staticmethod
    def from_generator(
        generator: Callable[..., Iterable[Any]],
        output_types: Any = None,
        output_shapes: Any = None,
        args: Iterable[Any] | None = None,
        output_signature: Any = None,
        name: str | None = None,
    ) -> "Dataset":
        """What a function yields, as tensors of the given dtypes and shapes."""
        if not callable(generator) or (output_signature is None) == (output_types is None):
            raise TypeError("from_generator takes a function, and either output_signature or output_types")
        if output_signature is None:
            shapes = _elements.for_each_leaf(output_types, output_shapes)
            output_signature = map_leaves(lambda dtype, shape: TensorSpec(shape, dtype), output_types, shapes)
        arguments = [constant(argument).numpy() for argument in args or ()]
        convert = partial(map_leaves, _elements.as_specified, output_signature)
        return Dataset(lambda: (convert(value) for value in generator(*arguments)))

    @staticmethod
    def range(*args: int, output_type: Any = "int64", name: str | None = None) -> "Dataset":
        numbers = range(*args)
        return Dataset(lambda: (constant(number, output_type) for number in numbers), len(numbers))

    @staticmethod
    def list_files(
        file_pattern: Any, shuffle: bool | None = None, seed: int | None = None, name: str | None = None
    ) -> "Dataset":
        """The names that match some patterns: shuffled, unless `shuffle` is False, and then sorted."""
        names = Dataset.from_tensor_slices(matching_files(file_pattern))
        if not len(names):
            raise InvalidArgumentError(f"no files match the pattern {file_pattern}")
        return names.shuffle(len(names), seed) if shuffle is None or shuffle else names

    @staticmethod
    def zip(*args: Any, datasets: Any = None, name: str | None = None) -> "Dataset":
        """Elements in the structure that the datasets are given in, until the shortest ends."""
        if datasets is None:
            datasets = args[0] if len(args) == 1 else args
        lengths = [dataset._length for dataset in leaves_of(datasets)]

        def elements() -> Iterator[Any]:
            iterators = map_leaves(iter, datasets)
            while True:
                try:
                    element = map_leaves(next, iterators)
                except StopIteration:
                    return
                yield element

        finite = [length for length in lengths if length != INFINITE_CARDINALITY]
        return Dataset(elements, min(finite, default=INFINITE_CARDINALITY))

    def __iter__(self) -> "DatasetIterator":
        return DatasetIterator(self._start())

    def as_numpy_iterator(self) -> "DatasetIterator":
        """The elements, with NumPy values in place of dense tensors."""
        return DatasetIterator(map(_as_numpy, self))

    def get_single_element(self, name: str | None = None) -> Any:
        elements = list(islice(self, 2))
        if len(elements) != 1:
            raise InvalidArgumentError(f"the dataset has {'more than one' if elements else 'no'} element")
        return elements[0]

    def cardinality(self, name: str | None = None) -> Tensor:
        """The number of elements if it is known without reading them; else -2, or -1 if there is no end."""
        return constant(self._length, "int64")

    def __len__(self) -> int:
        if self._length < 0:
            raise TypeError("the length of this dataset is infinite, or unknown until it is read")
        return self._length

    def __bool__(self) -> bool:
        return True

    def reduce(self, initial_state: Any, reduce_func: Callable[[Any, Any], Any], name: str | None = None) -> Any:
        state = as_element(initial_state)
        for element in self:
            state = as_element(reduce_func(state, element))
        return state

    def apply(self, transformation_func: Callable[["Dataset"], "Dataset"]) -> "Dataset":
        return transformation_func(self)

    def map(
        self,
        map_func: Callable[..., Any],
        num_parallel_calls: int | None = None,
        deterministic: bool | None = None,
        name: str | None = None,
    ) -> "Dataset":
        """Apply a function to each element. A tuple is passed as separate arguments."""

        def apply(element: Any) -> Any:
            result = call_on(map_func, element)
            return as_element(tuple(result) if isinstance(result, list) else result)

        return Dataset(lambda: (apply(element) for element in self), self._length)

    def filter(self, predicate: Callable[..., Any], name: str | None = None) -> "Dataset":
        def is_kept(element: Any) -> bool:
            verdict = constant(call_on(predicate, as_element(element)))
            if verdict.dtype != "bool" or verdict.ndim:
                raise ValueError(f"a predicate returns one bool; got {verdict.dtype.name} of shape {verdict.shape}")
            return bool(verdict)

        return Dataset(lambda: (element for element in self if is_kept(element)))

    def flat_map(self, map_func: Callable[..., "Dataset"], name: str | None = None) -> "Dataset":
        """The elements of the dataset that a function makes of each element."""
        return self.interleave(map_func, cycle_length=1)

    def interleave(
        self,
        map_func: Callable[..., "Dataset"],
        cycle_length: int | None = None,
        block_length: int | None = None,
        num_parallel_calls: int | None = None,
        deterministic: bool | None = None,
        name: str | None = None,
    ) -> "Dataset":
        """As `flat_map`, but `cycle_length` datasets, by default one a core, take turns to give `block_length`."""
        width = (os.cpu_count() or 1) if cycle_length is None or cycle_length == AUTOTUNE else int(cycle_length)
        block = 1 if block_length is None else int(block_length)
        _check_positive(cycle_length=width, block_length=block)
        return Dataset(lambda: _in_turns((iter(call_on(map_func, element)) for element in self), width, block))

    def enumerate(self, start: int = 0, name: str | None = None) -> "Dataset":
        return Dataset(lambda: ((constant(n, "int64"), item) for n, item in enumerate(self, start)), self._length)

    def concatenate(self, dataset: "Dataset", name: str | None = None) -> "Dataset":
        lengths = self._length, dataset._length
        length = sum(lengths) if min(lengths) >= 0 else max(length for length in lengths if length < 0)
        return Dataset(lambda: itertools.chain(self, dataset), length)

    def take(self, count: int, name: str | None = None) -> "Dataset":
        """The first `count` elements; -1 takes all."""
        return self._sliced(0, None if count < 0 else int(count))

    def skip(self, count: int, name: str | None = None) -> "Dataset":
        """All but the first `count` elements; -1 skips all."""
        return self.take(0) if count < 0 else self._sliced(int(count), None)

    def shard(self, num_shards: int, index: int, name: str | None = None) -> "Dataset":
        """Every `num_shards`th element, from the one at `index`."""
        if not 0 <= index < num_shards:
            raise InvalidArgumentError(f"there is no shard {index} of {num_shards}")
        return self._sliced(int(index), None, int(num_shards))

    def shuffle(
        self,
        buffer_size: int,
        seed: int | None = None,
        reshuffle_each_iteration: bool | None = True,
        name: str | None = None,
    ) -> "Dataset":
        """Draw each element from a buffer of the next `buffer_size`. An unknown cardinality as the size buffers all."""
        size = None if buffer_size == UNKNOWN_CARDINALITY else int(buffer_size)
        if size is not None:
            _check_positive(buffer_size=size)
        seeds = seeds_of_passes(seed, reshuffle_each_iteration is None or reshuffle_each_iteration)
        return Dataset(lambda: shuffled(self, size, next(seeds)), self._length)

    def repeat(self, count: int | None = None, name: str | None = None) -> "Dataset":
        """`count` passes, or with None or -1 no end of them."""
        times = -1 if count is None else int(count)

        def elements() -> Iterator[Any]:
            for _ in itertools.count() if times < 0 else range(times):
                is_empty = True
                for element in self:
                    is_empty = False
                    yield element
                if is_empty:
                    return

        if 0 in (times, self._length):
            return Dataset(elements, 0)
        if times < 0:
            return Dataset(elements, INFINITE_CARDINALITY)
        return Dataset(elements, self._length if self._length < 0 else self._length * times)

    def cache(self, filename: Any = "", name: str | None = None) -> "Dataset":
        """Keep the elements of the first whole pass for the later ones. They stay in memory, whatever `filename`."""
        kept: list[Any] | None = None

        def elements() -> Iterator[Any]:
            nonlocal kept
            if kept is not None:
                yield from map(as_element, kept)
                return
            seen = []
            for element in self:
                seen.append(as_element(element))
                yield element
            kept = seen

        return Dataset(elements, self._length)

    def prefetch(self, buffer_size: int, name: str | None = None) -> "Dataset":
        return self

    def with_options(self, options: Any, name: str | None = None) -> "Dataset":
        return self

    def batch(
        self,
        batch_size: int,
        drop_remainder: bool = False,
        num_parallel_calls: int | None = None,
        deterministic: bool | None = None,
        name: str | None = None,
    ) -> "Dataset":
        """Stack elements along a new first axis."""
        return self._grouped(batch_size, drop_remainder, lambda group: map_leaves(_elements.stack_leaves, *group))

    def padded_batch(
        self,
        batch_size: int,
        padded_shapes: Any = None,
        padding_values: Any = None,
        drop_remainder: bool = False,
        name: str | None = None,
    ) -> "Dataset":
        """As `batch`, with each tensor padded to `padded_shapes`, or else to the largest in its batch."""

        def stack(group: list[Any]) -> Any:
            options = [_elements.for_each_leaf(group[0], option) for option in (padded_shapes, padding_values)]
            # The first element goes first too, since it has the structure to keep.
            return map_leaves(lambda _, *parts: _elements.stack_padded(*parts), group[0], *options, *group)

        return self._grouped(batch_size, drop_remainder, stack)

    def unbatch(self, name: str | None = None) -> "Dataset":
        return Dataset(lambda: (row for batch in self for row in Dataset.from_tensor_slices(batch)))

    def __getattr__(self, name: str) -> Any:
        refuse("tf.data.Dataset", name)

    def _sliced(self, start: int, stop: int | None, step: int = 1) -> "Dataset":
        length = self._length
        if length >= 0:
            length = len(range(length)[start:stop:step])
        elif stop is not None and (length == INFINITE_CARDINALITY or stop == 0):
            length = stop
        return Dataset(lambda: islice(self, start, stop, step), length)

    def _grouped(self, batch_size: int, drop_remainder: bool, stack: Callable[[list[Any]], Any]) -> "Dataset":
        size = int(batch_size)
        _check_positive(batch_size=size)
        smallest = size if drop_remainder else 1

        def batches() -> Iterator[Any]:
            elements = iter(self)
            while len(group := list(islice(elements, size))) >= smallest:
                yield stack(group)

        return Dataset(batches, self._length if self._length < 0 else (self._length + size - smallest) // size)


class DatasetIterator(Iterator[Any]):
    """One pass over a dataset."""

    def __init__(self, elements: Iterable[Any]) -> None:
        self._elements = iter(elements)

    def __next__(self) -> Any:
        return next(self._elements)

    def get_next(self) -> Any:
        """As `next`, but the end is an `OutOfRangeError`."""
        try:
            return next(self._elements)
        except StopIteration:
            raise OutOfRangeError("the dataset has no more elements") from None

    def close(self) -> None:
        """End the pass early, and let go of its files."""
        self._elements = iter(())

    next = __next__


def _as_numpy(element: Any) -> Any:
    return map_leaves(lambda x: x.numpy() if isinstance(x, Tensor | RaggedTensor) else x, element)


def _check_positive(**sizes: int) -> None:
    for name, size in sizes.items():
        if size < 1:
            raise InvalidArgumentError(f"{name} must be 1 or more; got {size}")


def _in_turns(waiting: Iterator[Iterator[Any]], width: int, block: int) -> Iterator[Any]:
    """A source that ends gives up its turn, and the next in waiting gets its slot in the next round."""
    slots: list[Iterator[Any] | None] = [None] * width
    is_any_open = True
    while is_any_open:
        is_any_open = False
        for number in range(width):
            source = slots[number] or next(waiting, None)
            if source is None:
                continue
            is_any_open, given = True, 0
            for element in islice(source, block):
                given += 1
                yield element
            slots[number] = source if given == block else None
