"""`Ragged`, the public type for rows of unequal length, and functions that treat it and a plain array alike.

All rows share one array of values, so that a column is cast, cut or stored without a Python loop over its rows.
"""

import operator
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from .._bytes import Array, as_indexes, offsets_of, take
from . import dtypes, integers

# From this mean length, one Python slice a row beats one index a value.
_SLICE_FROM = 256


class Ragged:
    """Rows of unequal length: row `i` is `values[row_splits[i]:row_splits[i + 1]]`.

    The layout is that of `tf.RaggedTensor` and of Arrow lists. `values` may have further axes, or be a `Ragged` itself.
    `sequence` marks a column whose rows are the steps of a feature list, so that it is written as one again.
    """

    # Results hold these, and may be pickled before anything has asked the package for the name.
    __module__ = "lighttfr"
    __slots__ = ("row_splits", "sequence", "values")

    def __init__(self, values: Any, row_splits: Any, *, sequence: bool = False) -> None:
        if not isinstance(values, Ragged | np.ndarray):
            array = dtypes.to_array(values)
            # Dtypes S and U drop trailing NULs.
            values = np.array(values, object) if array.dtype.kind in "SU" else integers.keep_exact(values, array)
        splits = np.asarray(row_splits)
        if splits.ndim != 1 or splits.dtype.kind not in "iu" or not values.shape:
            raise ValueError("row_splits must be a 1-D array of integers, and values must have a first axis")
        if not len(splits) or splits[0] != 0 or splits[-1] != len(values) or (splits[1:] < splits[:-1]).any():
            raise ValueError(f"row_splits must ascend from 0 to the number of values, {len(values)}")
        self.values: Any = values
        self.row_splits: Array = splits.astype(np.int64, copy=False)
        self.sequence = sequence

    @property
    def dtype(self) -> np.dtype[Any]:
        """The dtype of the values."""
        dtype: np.dtype[Any] = self.values.dtype
        return dtype

    @property
    def shape(self) -> tuple[int | None, ...]:
        """The number of rows, None, and the further dimensions of the values."""
        return (len(self), None, *self.values.shape[1:])

    def __len__(self) -> int:
        return len(self.row_splits) - 1

    def __iter__(self) -> Iterator[Any]:
        values = self.values
        return (values[start:stop] for start, stop in pairwise(self.row_splits.tolist()))

    def __getitem__(self, index: Any) -> Any:
        """A row, or for a slice, an index array or a mask, a `Ragged` of those rows."""
        if isinstance(index, slice) and index.step in (None, 1):
            start, stop, _ = index.indices(len(self))
            splits = self.row_splits[start : max(start, stop) + 1]
            return unchecked(self.values[splits[0] : splits[-1]], splits - splits[0], self.sequence)
        if isinstance(index, slice) or np.ndim(index):
            return self._select(index)
        row = range(len(self))[operator.index(index)]
        return self.values[self.row_splits[row] : self.row_splits[row + 1]]

    def to_list(self) -> list[Any]:
        """Nested Python lists."""
        return [row.to_list() if isinstance(row, Ragged) else row.tolist() for row in self]

    def to_padded(self, fill: Any = 0, length: int | None = None) -> Array:
        """An array in which every row is filled up to the length of the longest, or is filled or cut to `length`."""
        return pad(self, fill, length)[0]

    def _select(self, index: Any) -> "Ragged":
        starts, stops = self.row_splits[:-1][index], self.row_splits[1:][index]
        if starts.ndim != 1:
            raise TypeError("index a Ragged with an integer, a slice, a 1-D array of integers or a mask")
        return _from_ranges(self, starts, stops - starts)

    def __repr__(self) -> str:
        return f"Ragged({self.values!r}, {self.row_splits!r}{', sequence=True' if self.sequence else ''})"


Nested: TypeAlias = Array | Ragged


def _from_ranges(source: Ragged, starts: Array, lengths: Array) -> Ragged:
    """A `Ragged` whose rows are these ranges of another's values."""
    values, splits = source.values, offsets_of(lengths)
    if isinstance(values, np.ndarray) and splits[-1] > _SLICE_FROM * len(lengths):
        ranges = zip(starts.tolist(), (starts + lengths).tolist(), strict=True)
        return from_rows([values[start:stop] for start, stop in ranges], source.sequence)
    positions = np.repeat(starts - splits[:-1], as_indexes(lengths))
    positions += np.arange(splits[-1], dtype=np.int64)
    chosen = take(values, positions, axis=0) if type(values) is np.ndarray else values[positions]
    return unchecked(chosen, splits, source.sequence)


def pad(rows: Ragged, fill: Any, length: int | None) -> tuple[Array, Array]:
    """`Ragged.to_padded`, and which places hold values. That mask has an axis for the rows and each ragged one."""
    lengths = np.diff(rows.row_splits)
    longest = int(lengths.max(initial=0))
    if length is None:
        length = longest
    elif operator.index(length) < 0:
        raise ValueError(f"a row's length is 0 or more; got {length}")
    elif length < longest:
        lengths = np.minimum(lengths, length)
        rows = _from_ranges(rows, rows.row_splits[:-1], lengths)

    # Narrow integers are compared several times as fast.
    narrow = np.min_scalar_type(length)
    mask = np.arange(length, dtype=narrow) < lengths.astype(narrow)[:, None]
    if not isinstance(rows.values, Ragged):
        return _spread(rows.values, mask, fill), mask
    values, inner_mask = pad(rows.values, fill, None)
    return _spread(values, mask, fill), _spread(inner_mask, mask, False)


def _spread(values: Array, mask: Array, fill: Any) -> Array:
    """An array with `values` where the mask is true, and `fill` elsewhere."""
    padded = full((*mask.shape, *values.shape[1:]), fill, values.dtype)
    padded[mask] = values
    return padded


def full(shape: tuple[int, ...], fill: Any, dtype: np.dtype[Any]) -> Array:
    """As `np.full`, but it refuses a number that an integer dtype would change, and keeps a string's trailing NULs."""
    if dtype.kind in "iu" and not _fits_integer_dtype(fill, dtype):
        raise ValueError(f"{dtype} cannot hold the fill value {fill!r}")
    array = np.empty(shape, dtype)
    array.fill(fill)
    return array


def _fits_integer_dtype(number: Any, dtype: np.dtype[Any]) -> bool:
    limits = np.iinfo(dtype)
    return not isinstance(number, str | bytes) and bool(limits.min <= number <= limits.max and number % 1 == 0)


def unchecked(values: Nested, row_splits: Array, sequence: bool = False) -> Ragged:
    """Make a `Ragged` without the constructor's checks, from parts that are known to be sound."""
    ragged = object.__new__(Ragged)
    ragged.values, ragged.row_splits, ragged.sequence = values, row_splits, sequence
    return ragged


def from_rows(rows: Sequence[Nested], sequence: bool = False) -> Ragged:
    """Join one or more separate rows into a `Ragged`."""
    lengths = np.fromiter(map(len, rows), np.int64, len(rows))
    return unchecked(concatenate(rows), offsets_of(lengths), sequence)


def from_dense(array: Array) -> Ragged:
    """The rows of an array as a `Ragged`. Scalars become rows of one value."""
    width = array.shape[1] if array.ndim > 1 else 1
    splits = np.arange(len(array) + 1, dtype=np.int64) * width
    return unchecked(array.reshape(len(array) * width, *array.shape[2:]), splits)


def concatenate(parts: Sequence[Any]) -> Any:
    """Join arrays, or `Ragged`s, along their first axis."""
    if not isinstance(parts[0], Ragged):
        return np.concatenate(parts)
    lengths = np.concatenate([np.diff(part.row_splits) for part in parts])
    return unchecked(concatenate([part.values for part in parts]), offsets_of(lengths))


def leaves(nested: Nested) -> Array:
    """The innermost array, which has all the values."""
    return leaves(nested.values) if isinstance(nested, Ragged) else nested


def with_leaves(nested: Nested, values: Array) -> Any:
    """The same rows around another innermost array."""
    if isinstance(nested, Ragged):
        return unchecked(with_leaves(nested.values, values), nested.row_splits, nested.sequence)
    return values


def objects(items: Sequence[Any]) -> Array:
    """A 1-D object array, whatever the items are."""
    return np.fromiter(items, object, len(items))
