"""Keeping integers exact where `np.asarray` would turn them into floats without a word.

That happens in three ways. NumPy takes float64 for a list that mixes integers with floats, or int64 with uint64. A
table does the same for its columns. And pandas, Arrow and Polars take floats so that NaN can stand for a null. A
float64 holds integers only up to 2**53, so every array that is made from a user's object is compared with it here.

Those libraries are recognised by their attributes, so that none of them has to be imported.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .._advice import with_python_advice
from .._bytes import Array
from .._errors import SchemaError

_EXACT_IN_FLOAT64 = 2**53
_DOUBLES = (np.dtype(np.float64), np.dtype(np.complex128))
_INEXACT = with_python_advice("no dtype holds all these numbers exactly", "pass an array of the dtype you mean")


def keep_exact(source: Any, array: Array) -> Array:
    """Return `array`, which was made from `source`, or a uint64 array if only that is exact. Otherwise refuse."""
    if array is source or array.dtype.kind not in "fcO":
        return array
    if isinstance(source, Sequence):
        return _from_python_numbers(source, array) if array.dtype in _DOUBLES else array
    if _is_table(source):
        _check_table(source, array)
    elif _is_nullable(source):
        _check_nullable(source, array)
    return array


def _from_python_numbers(items: Sequence[Any], array: Array) -> Array:
    # A rounded integer is at least this large, so the items of most lists need not be looked at.
    if not np.count_nonzero(np.abs(array.real) >= _EXACT_IN_FLOAT64):
        return array
    originals = list(_numbers_in(items))
    integers = [int(number) for number in originals if isinstance(number, int | np.integer)]
    if len(integers) == len(originals):
        if min(integers) < 0:
            raise SchemaError(_INEXACT)
        return np.array(integers, np.uint64).reshape(array.shape)
    _check_fit_float64(integers)
    return array


def _numbers_in(item: Any) -> Iterator[Any]:
    """The numbers in nested sequences and arrays, each with the type that it was given in."""
    if isinstance(item, int | float | complex | np.generic):
        yield item
    elif isinstance(item, list | tuple | range):
        for inner in item:
            yield from _numbers_in(inner)
    else:
        array = np.asarray(item)
        if _is_table(item) or _is_nullable(item):
            keep_exact(item, array)
        elif isinstance(item, Sequence):
            array = np.array(item, object)
        yield from array.reshape(-1).tolist()


def _check_fit_float64(integers: list[int]) -> None:
    if any(int(float(integer)) != integer for integer in integers):
        raise SchemaError(_INEXACT)


def _is_table(source: Any) -> bool:
    return hasattr(source, "columns") and hasattr(source, "shape")


def _check_table(table: Any, array: Array) -> None:
    if array.dtype == object:
        return
    # Arrow's `columns` are the data, and those of the others are names.
    for name in getattr(table, "column_names", table.columns):
        column = table[name]
        values = np.asarray(column)
        if values.dtype.kind in "iu":
            _check_fit_float64(values[np.abs(values) >= _EXACT_IN_FLOAT64].tolist())
        elif values.ndim == 1:
            keep_exact(column, values)


def _is_nullable(source: Any) -> bool:
    """Whether this is a pandas, Arrow or Polars column of one type, which can have nulls."""
    if isinstance(getattr(source, "dtype", None), np.dtype):
        return False
    return hasattr(source, "isna") or hasattr(source, "null_count")


def _check_nullable(column: Any, array: Array) -> None:
    if isinstance(_first_present(column), int | np.integer) and _has_floats(array):
        raise SchemaError(
            "a null is among its integers; only a whole record's value can be missing, so fill or drop it"
        )


def _first_present(item: Any) -> Any:
    """The first number or string at any depth, which shows the type of them all. None if there is none."""
    if hasattr(item, "as_py"):
        item = item.as_py()
    if isinstance(item, int | str | bytes | np.integer):
        return item
    if isinstance(item, float | np.floating):
        return None if np.isnan(item) else item
    if not np.iterable(item):
        return None
    return next((found for found in map(_first_present, item) if found is not None), None)


def _has_floats(array: Array) -> bool:
    """Whether this is an array of floats, or an object array with such arrays in it."""
    if array.dtype != object:
        return array.dtype.kind == "f"
    return any(_has_floats(row) for row in array.flat if isinstance(row, np.ndarray))
