"""`Ragged` and masked columns as plain arrays, each with a mask that is true where it holds a value."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from .._bytes import Array, offsets_of
from .._errors import SchemaError, list_names
from .._schema import ragged
from .._schema.ragged import Ragged
from .position import whole_number

_MASK = ":mask"


class Padding:
    """The options `pad` and `pad_to`. Other columns are filled with `default`, or without one stay as they are."""

    def __init__(self, pad: Any, pad_to: Mapping[str, int] | None, default: Any) -> None:
        if not isinstance(pad_to, Mapping | None):
            raise TypeError(f"pad_to has a length for each name, such as {{'tokens': 128}}; got {pad_to!r}")
        if isinstance(pad, bool):
            # As a switch, True would fill with 1, and False would pad all the same.
            raise TypeError(f"pad is the fill value, such as 0, or a dict with one for each name; got {pad}")
        self._lengths = {name: whole_number(f"pad_to[{name!r}]", size) for name, size in (pad_to or {}).items()}
        self._fills = {name: fill for name, fill in pad.items() if fill is not None} if isinstance(pad, Mapping) else {}
        self._fill: Any = default if isinstance(pad, Mapping | None) else pad
        for fill in (self._fill, *self._fills.values()):
            if np.asarray(fill).ndim or callable(fill):
                raise TypeError(f"pad is one fill value, or a dict with one for each name; got {fill!r}")

    def __bool__(self) -> bool:
        return self._fill is not None or bool(self._fills or self._lengths)

    def __str__(self) -> str:
        fills = sorted((name, f"{fill}") for name, fill in self._fills.items())
        return f"{self._fill} {fills} {sorted(self._lengths.items())}"

    def check_names(self, features: Collection[str]) -> None:
        # An empty source cannot show that a name is misspelt.
        if features and (unknown := {*self._fills, *self._lengths}.difference(features)):
            raise ValueError(f"there is no feature {list_names(unknown)} to pad; there are {list_names(features)}")

    def apply(self, columns: dict[str, Any], str_names: Collection[str]) -> dict[str, Any]:
        padded = {}
        for name, column in columns.items():
            fill = self._fills.get(name, self._fill)
            has_gaps = isinstance(column, Ragged | np.ma.MaskedArray)
            if name not in self._lengths and (fill is None or not has_gaps):
                padded[name] = column
                continue
            if name + _MASK in columns:
                raise SchemaError(f"its mask would replace the feature {name + _MASK!r}", feature=name)
            if _holds_arrays(column):
                raise SchemaError(
                    "it cannot be padded: its dtype or more than its first dimension varies", feature=name
                )
            try:
                fill = _fitting(fill, column.dtype, name in str_names)
                padded[name], padded[name + _MASK] = _pad(column, fill, self._lengths.get(name))
            except (ValueError, TypeError) as error:
                advice = "pad takes a dict with a fill value for each name"
                raise SchemaError(f"it cannot be padded: {error}; {advice}", feature=name) from None
        return padded


def _holds_arrays(column: Any) -> bool:
    """Whether this is an object array of anything but text."""
    if isinstance(column, Ragged) or column.dtype.kind != "O":
        return False
    return not all(isinstance(value, str | bytes) for value in np.asarray(column).flat)


def _fitting(fill: Any, dtype: np.dtype[Any], is_str: bool) -> Any:
    """The fill value for one column. One value serves features of all kinds: a number means empty text."""
    if dtype.kind == "b" and fill not in (None, 0, 1):
        # NumPy would make it True.
        raise ValueError(f"bool cannot hold the fill value {fill!r}")
    if dtype.kind != "O":
        return 0 if fill is None else fill
    if isinstance(fill, str):
        return fill if is_str else fill.encode()
    if isinstance(fill, bytes):
        return fill.decode() if is_str else fill
    return "" if is_str else b""


def _pad(column: Any, fill: Any, length: int | None) -> tuple[Array, Array]:
    if isinstance(column, Ragged):
        return ragged.pad(column, fill, length)
    values = np.asarray(column)
    # A record has a feature or lacks it, so a mask is the same throughout a row.
    is_present: Any = ~np.ma.getmaskarray(column).any(axis=tuple(range(1, values.ndim)))
    if values.ndim == 1 and length is None:
        filled = ragged.full(values.shape, fill, values.dtype)
        np.copyto(filled, values, where=is_present)
        return filled, is_present
    width = values.shape[1] if values.ndim > 1 else 1
    rows = ragged.unchecked(ragged.from_dense(values[is_present]).values, offsets_of(is_present * width))
    return ragged.pad(rows, fill, width if length is None else length)
