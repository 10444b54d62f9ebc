"""Python's and pandas's dates, times and durations as NumPy's, in the units that Arrow gives them."""

from datetime import date, datetime, timedelta
from typing import Any

import numpy as np

from .._errors import SchemaError

TYPES = (date, timedelta)


def to_numpy(value: Any) -> Any:
    """A date in days, and a time or a duration in microseconds. A time with a zone is given in UTC.

    pandas's nanoseconds are kept, and its NaT gives None.
    """
    if value != value:
        return None
    if getattr(value, "unit", None) == "ns":
        return value.to_numpy()
    if isinstance(value, timedelta):
        return _from_duration(value)
    if not isinstance(value, datetime):
        return np.datetime64(value, "D")
    # The offset is subtracted in NumPy, whose years do not end at 1 and 9999.
    return np.datetime64(value.replace(tzinfo=None), "us") - _from_duration(value.utcoffset() or timedelta())


def _from_duration(duration: timedelta) -> Any:
    microseconds = (duration.days * 86_400 + duration.seconds) * 1_000_000 + duration.microseconds
    if abs(microseconds) >= 2**63:
        raise SchemaError("a timedelta needs more than 64 bits of microseconds; pass np.timedelta64 in a coarser unit")
    return np.timedelta64(microseconds, "us")
