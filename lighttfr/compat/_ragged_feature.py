"""`RaggedFeature`: a list of values, cut into rows by other lists of the same example."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._dtypes import as_dtype
from ._ragged import RaggedTensor, splits_of, stack_ragged
from ._specs import lists_of, stored_dtype
from ._tensors import Tensor, array_of
from .errors import InvalidArgumentError


class _RaggedFields(NamedTuple):
    dtype: Any
    value_key: str | None = None
    partitions: Sequence[Any] = ()
    row_splits_dtype: Any = "int32"
    validate: bool = False


class RaggedFeature(_RaggedFields):
    """Any number of values. Each of the `partitions`, from the outermost, adds an axis. They are always validated."""

    class RowSplits(NamedTuple):
        """The feature `key` holds where each row starts, and then where the last one ends."""

        key: str

    class RowLengths(NamedTuple):
        """The feature `key` holds the length of each row."""

        key: str

    class RowStarts(NamedTuple):
        """The feature `key` holds where each row starts."""

        key: str

    class RowLimits(NamedTuple):
        """The feature `key` holds where each row ends."""

        key: str

    class ValueRowIds(NamedTuple):
        """The feature `key` holds the row of each value."""

        key: str

    class UniformRowLength(NamedTuple):
        """All rows have this length."""

        length: int


def parse_ragged(spec: RaggedFeature, name: str, features_named: Callable[[str], list[Any]]) -> RaggedTensor:
    """A row for each example of a batch, or step of a sequence. `features_named` gives one feature of them all."""
    dtype, splits_dtype = stored_dtype(spec.dtype), as_dtype(spec.row_splits_dtype).as_numpy_dtype
    lists = lists_of(features_named(spec.value_key or name), dtype)
    # An empty first row, dropped at the end, gives a batch of no examples its dtype and rank.
    rows: list[Any] = [Tensor(values) for values in (np.empty(0, dtype.as_numpy_dtype), *lists)]
    for partition in reversed(spec.partitions):
        if isinstance(partition, RaggedFeature.UniformRowLength):
            rows = [_cut_evenly(row, partition.length, splits_dtype) for row in rows]
            continue
        cuts = [np.empty(0, np.int64), *lists_of(features_named(partition.key), as_dtype("int64"))]
        if len(cuts) != len(rows):
            raise InvalidArgumentError(f"it has {len(rows) - 1} steps, but {partition.key!r} has {len(cuts) - 1}")
        rows = [
            RaggedTensor(row, splits_of(_row_lengths(partition, numbers, len(row)), splits_dtype))
            for row, numbers in zip(rows, cuts, strict=True)
        ]
    batch = stack_ragged(rows, splits_dtype)
    return RaggedTensor(batch.values, batch.row_splits[1:])


def _cut_evenly(values: Tensor | RaggedTensor, length: int, splits_dtype: Any) -> Tensor | RaggedTensor:
    if length < 1 or len(values) % length:
        raise InvalidArgumentError(f"its {len(values)} values are no whole number of rows of {length}")
    count = len(values) // length
    if isinstance(values, Tensor):
        return Tensor(array_of(values).reshape(count, length, *values.shape[1:]))
    return RaggedTensor(values, splits_of([length] * count, splits_dtype), length)


def _row_lengths(partition: Any, numbers: NDArray[Any], total: int) -> NDArray[Any]:
    misfit = InvalidArgumentError(f"{partition.key!r}, as {type(partition).__name__}, does not fit its {total} values")
    if (numbers < 0).any():
        raise misfit
    if isinstance(partition, RaggedFeature.RowLengths):
        lengths = numbers
    elif isinstance(partition, RaggedFeature.RowSplits):
        lengths = np.diff(numbers)
    elif isinstance(partition, RaggedFeature.RowStarts):
        lengths = np.diff(numbers, append=total)
    elif isinstance(partition, RaggedFeature.RowLimits):
        lengths = np.diff(numbers, prepend=0)
    elif (np.diff(numbers) < 0).any():
        raise misfit
    else:
        lengths = np.bincount(numbers.astype(np.intp))
    starts_late = isinstance(partition, RaggedFeature.RowSplits) and numbers[:1].any()
    if starts_late or ((lengths < 0) | (lengths > total)).any() or lengths.sum() != total:
        raise misfit
    return lengths
