"""Conditions on records, such as `label>=3`: a feature, a comparison and a value.

The text is matched against one pattern and is never evaluated. The value stays text until it meets the feature, whose
dtype decides whether it is a number, a time or a string.
"""

import math
import operator
import re
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import Ragged, SchemaError
from .columns import Columns, present_rows
from .errors import OptionError

_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_QUOTED = r""""[^"]*"|'[^']*'"""
_CONDITION = re.compile(
    rf"""(?P<feature>(?:{_QUOTED})\s*|[^<>=!"']+)(?P<comparison>[<>=!]=|[<>=])\s*"""
    rf"""(?P<value>{_QUOTED}|[^\s<>=!"'()&|]+)"""
)
_BOOLS = {"true": 1, "false": 0}
# NumPy would take any number for a year, such as 20240531 or a count of seconds.
_DATE = re.compile(r"\d{4}$|-?\d{4,}-")
_SECONDS = {"W": 604_800, "D": 86_400, "h": 3600, "m": 60}
_ATTOSECONDS = {unit: 1000**power for power, unit in enumerate(("as", "fs", "ps", "ns", "us", "ms", "s"))}
_ATTOSECONDS |= {unit: seconds * _ATTOSECONDS["s"] for unit, seconds in _SECONDS.items()}


@dataclass(frozen=True)
class Condition:
    """A function from a batch to the mask of the records that meet it. One that lacks the feature never does."""

    feature: str
    comparison: str
    value: str
    is_quoted: bool

    @staticmethod
    def parse(text: str) -> "Condition":
        match = _CONDITION.fullmatch(text.strip())
        if match is None:
            raise OptionError(
                "a condition is one feature, one of == != < <= > >=, and one value, as in label>=3 or "
                f'city=="New York"; got {text!r}'
            )
        value = _unquoted(match["value"])
        return Condition(_unquoted(match["feature"].strip()), match["comparison"], value, value != match["value"])

    def __call__(self, batch: Columns) -> Any:
        column = batch[self.feature]
        present = present_rows(column)
        mask = np.zeros(len(column), bool)
        if not present.any():
            return mask
        if isinstance(column, Ragged) or column.dtype == object:
            mask[present] = [self._test(self._one_value(column[row]))[0] for row in np.flatnonzero(present).tolist()]
        else:
            self._check_size(math.prod(column.shape[1:]))
            mask[present] = self._test(np.asarray(column)[present].reshape(-1))
        return mask

    def _one_value(self, value: Any) -> Any:
        """One record's value, as an array of one item."""
        while isinstance(value, Ragged):
            value = value.values
        array = np.asarray(value, object if isinstance(value, bytes | str) else None)
        self._check_size(array.size)
        return array.reshape(1)

    def _check_size(self, size: int) -> None:
        if size != 1:
            raise self._refusal(f"a record has {size} values of it, and a condition compares a single one")

    def _test(self, values: Any) -> Any:
        compare = _COMPARISONS[self.comparison]
        kind = values.dtype.kind
        if kind == "O":
            text = self._as_text()
            return [compare(value.encode() if isinstance(value, str) else value, text) for value in values]
        if kind == "c":
            raise self._refusal("it is complex, and a condition compares real numbers, times and text")
        if kind in "mM" and self.value.lower() == "nat":
            return self._test_for_nan(values)
        number = self._as_instant() if kind == "M" else self._as_number()
        if kind not in "biumM":
            number = _rounded(number, values.dtype)
            values = values.astype(np.float64)
        if isinstance(number, float) and math.isnan(number):
            return self._test_for_nan(values)
        # Python compares integers and floats exactly, where NumPy would round the large ones.
        return [compare(value, number) for value in (_time_counts(values) if kind in "mM" else values.tolist())]

    def _test_for_nan(self, values: Any) -> Any:
        if self._is_ordering:
            raise self._refusal(f"nothing is less or more than {self.value}; compare with == or !=")
        return _COMPARISONS[self.comparison](np.isnan(values), True)

    @property
    def _is_ordering(self) -> bool:
        return self.comparison[0] in "<>"

    def _as_text(self) -> bytes:
        if self._is_ordering and not self.is_quoted and _parse_number(self.value) is not None:
            raise self._refusal(f'it is text, in which "10" is less than "9"; to compare so, write "{self.value}"')
        return self.value.encode(errors="surrogateescape")

    def _as_instant(self) -> float:
        if _DATE.match(self.value):
            with suppress(ValueError), warnings.catch_warnings():
                # NumPy warns of a time zone as it converts to UTC, which is how times are stored.
                warnings.simplefilter("ignore")
                return _time_counts(np.array([np.datetime64(self.value)]))[0]
        raise self._refusal(f"it is a time, and {self.value!r} is not one like 2024-05-31T12:00")

    def _as_number(self) -> float:
        number = None if self.is_quoted else _BOOLS.get(self.value.lower(), _parse_number(self.value))
        if number is None:
            raise self._refusal(f"it holds numbers, and cannot be compared with the text {self.value!r}")
        return number

    def _refusal(self, cause: str) -> SchemaError:
        return SchemaError(cause, feature=self.feature)


def _unquoted(text: str) -> str:
    return text[1:-1] if text[0] in "\"'" else text


def _parse_number(text: str) -> float | None:
    for parse in (int, float):
        try:
            return parse(text)
        except ValueError:
            continue
    return None


def _time_counts(times: Any) -> list[float]:
    """Durations as counts of their unit, instants as attoseconds since 1970, and NaT as NaN.

    NumPy compares two instants in the finer of their units, where a date as near as 2263 wraps around.
    """
    scale = 1
    if times.dtype.kind == "M":
        if np.datetime_data(times.dtype)[0] not in _ATTOSECONDS:
            times = times.astype("M8[D]")
        unit, multiple = np.datetime_data(times.dtype)
        scale = multiple * _ATTOSECONDS[unit]
    ticks, are_nat = times.astype(np.int64).tolist(), np.isnat(times).tolist()
    return [math.nan if is_nat else tick * scale for tick, is_nat in zip(ticks, are_nat, strict=True)]


def _rounded(number: float, dtype: Any) -> float:
    """The number as a feature of this dtype would store it, so that `==0.1` finds a float32 0.1."""
    # `float` refuses an integer of this size.
    if abs(number) > sys.float_info.max:
        return number
    with np.errstate(over="ignore", under="ignore"):
        rounded = float(np.array(float(number)).astype(dtype))
    is_out_of_range = math.isinf(rounded) or rounded == 0
    return number if is_out_of_range else rounded
