"""Examples as columns in the forms that a reader gives, for those who have their records one by one."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._bytes import offsets_of
from .._schema import dtypes, ragged
from .._schema.ragged import Nested, Ragged


def stack(examples: Sequence[Mapping[str, Any]]) -> tuple[dict[str, Any], set[str]]:
    """A column for each name that any example has, and the names of those that hold str."""
    columns, str_names = {}, set()
    for name in dict.fromkeys(name for example in examples for name in example):
        given = [example.get(name) for example in examples]
        values = [None if value is None else _as_nested(value) for value in given]
        column = _column(values)
        columns[name] = ragged.objects(given) if column is None else column
        leaves = ragged.leaves(columns[name])
        if leaves.dtype == object and any(isinstance(item, str) for item in np.asarray(leaves).flat):
            str_names.add(name)
    return columns, str_names


def _as_nested(value: Any) -> Nested:
    if isinstance(value, Ragged):
        return value
    array = np.array(value, object) if isinstance(value, str | bytes) else dtypes.to_array(value)
    # Dtypes S and U drop trailing NULs.
    return np.array(value, object) if array.dtype.kind in "SU" else array


def _column(values: list[Nested | None]) -> Any:
    """An array, a masked array or a Ragged, or None if the values are too unlike for any of them."""
    present = [value for value in values if value is not None]
    # An empty value may not show the dtype and the further dimensions that it would have had.
    telling = [value for value in present if value.shape[:1] != (0,)] or present
    dtype = _common_dtype({value.dtype for value in telling})
    if dtype is None:
        return None
    shapes = {value.shape for value in present}
    if len(shapes) == 1 and len(present) == len(values) and not isinstance(present[0], Ragged):
        return np.stack(present).astype(dtype, copy=False)  # type: ignore[arg-type]
    if shapes == {()}:
        column = np.ma.MaskedArray(np.full(len(values), present[0], dtype), True)
        column[np.array([value is not None for value in values])] = np.stack(present)  # type: ignore[arg-type]
        return column
    return _ragged_column(values, telling, dtype)


def _ragged_column(values: list[Nested | None], telling: list[Nested], dtype: np.dtype[Any]) -> Ragged | None:
    # A list of one value looks like a scalar.
    rows: list[Any] = [row.reshape(1) if isinstance(row, np.ndarray) and not row.ndim else row for row in telling]
    if any(isinstance(row, Ragged) for row in rows):
        rows = [row if isinstance(row, Ragged) else ragged.from_dense(row) for row in rows]
    if len({row.shape[1:] for row in rows}) > 1:
        return None
    lengths = [0 if value is None else (*value.shape, 1)[0] for value in values]
    joined = ragged.concatenate(rows)
    joined = ragged.with_leaves(joined, ragged.leaves(joined).astype(dtype, copy=False))
    return ragged.unchecked(joined, offsets_of(np.array(lengths, np.int64)))


def _common_dtype(found: set[np.dtype[Any]]) -> np.dtype[Any] | None:
    """The dtype that a reader would give a column of these, if there is one."""
    if len(found) <= 1:
        return next(iter(found), None)
    if any(dtype.kind == "O" for dtype in found):
        return None
    first, *others = (dtype.name for dtype in found)
    name: str | None = first
    for other in others:
        name = name and dtypes.promote(name, other)
    return None if name is None else np.dtype(name)
