"""Tensors whose rows differ in length, as a `RaggedFeature` gives them."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._dtypes import DType
from ._scope import refuse
from ._tensors import Tensor, TensorShape, array_of, filled


class RaggedTensor:
    """Row i is `values[row_splits[i]:row_splits[i + 1]]`. The values may be ragged too."""

    def __init__(self, values: "Tensor | RaggedTensor", row_splits: Tensor, row_length: int | None = None) -> None:
        self.values, self.row_splits = values, row_splits
        # Known if the spec says that all rows have one length.
        self._row_length = row_length

    @property
    def dtype(self) -> DType:
        return self.values.dtype

    @property
    def shape(self) -> TensorShape:
        return TensorShape((len(self), self._row_length, *self.values.shape[1:]))

    @property
    def flat_values(self) -> Tensor:
        return self.values.flat_values if isinstance(self.values, RaggedTensor) else self.values

    def nrows(self) -> Tensor:
        return Tensor(np.array(len(self), self._splits.dtype))

    def row_lengths(self) -> Tensor:
        return Tensor(np.diff(self._splits))

    def to_list(self) -> list[Any]:
        values = self.values.to_list() if isinstance(self.values, RaggedTensor) else array_of(self.values).tolist()
        return [values[start:stop] for start, stop in pairwise(self._splits)]

    def numpy(self) -> NDArray[Any]:
        """An array of arrays, or a plain one if the rows have one length."""
        values = self.values.numpy()
        lengths = set(np.diff(self._splits).tolist())
        if len(lengths) <= 1:
            return np.reshape(values, (len(self), max(lengths, default=0), *values.shape[1:]))
        rows = np.empty(len(self), object)
        for number, (start, stop) in enumerate(pairwise(self._splits)):
            rows[number] = values[start:stop]
        return rows

    def to_tensor(self, default_value: Any = None, name: str | None = None) -> Tensor:
        """A dense tensor, padded with `default_value`, or else 0 or b""."""
        values = array_of(
            self.values.to_tensor(default_value) if isinstance(self.values, RaggedTensor) else self.values
        )
        lengths = np.diff(self._splits)
        longest = lengths.max(initial=0)
        dense = filled((len(self), longest, *values.shape[1:]), self.dtype, default_value)
        dense[np.arange(longest) < lengths[:, None]] = values
        return Tensor(dense)

    def __len__(self) -> int:
        return len(self._splits) - 1

    def __iter__(self) -> Iterator["Tensor | RaggedTensor"]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: Any) -> "Tensor | RaggedTensor":
        """One row, or a run of rows."""
        if isinstance(index, tuple) or (isinstance(index, slice) and index.step not in (None, 1)):
            raise TypeError("a RaggedTensor here takes one row or a run of rows; call to_tensor() or to_list() first")
        rows = range(len(self))[index]
        if isinstance(rows, int):
            return self.values[self._splits[rows] : self._splits[rows + 1]]
        splits = self._splits[rows.start : rows.start + len(rows) + 1]
        return RaggedTensor(self.values[splits[0] : splits[-1]], Tensor(splits - splits[0]), self._row_length)

    def __repr__(self) -> str:
        return f"<tf.RaggedTensor {self.to_list()}>"

    def __getattr__(self, name: str) -> Any:
        refuse("tf.RaggedTensor", name)

    @property
    def _splits(self) -> NDArray[Any]:
        return array_of(self.row_splits)


def splits_of(lengths: Any, dtype: Any) -> Tensor:
    return Tensor(np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)]).astype(dtype))


def stack_ragged(rows: Sequence[Any], splits_dtype: Any, row_length: int | None = None) -> RaggedTensor:
    """One or more tensors, ragged or not, as the rows of a ragged one."""
    return RaggedTensor(_concatenate(rows), splits_of([len(row) for row in rows], splits_dtype), row_length)


def _concatenate(parts: Sequence[Any]) -> Tensor | RaggedTensor:
    first = parts[0]
    if isinstance(first, Tensor):
        return Tensor(np.concatenate([array_of(part) for part in parts]))
    lengths = np.concatenate([array_of(part.row_lengths()) for part in parts])
    splits = splits_of(lengths, first.row_splits.dtype.as_numpy_dtype)
    return RaggedTensor(_concatenate([part.values for part in parts]), splits, first.shape[1])
