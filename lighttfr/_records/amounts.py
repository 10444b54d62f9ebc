"""Checking the options that are numbers. A collector often takes them from a configuration, where they are text."""

from typing import Any


def check_amount(option: str, value: Any, unit: str, *, least: int | None = None) -> None:
    """Refuse all but None and a number that is positive, or that is `least` or more if that is given."""
    try:
        is_enough = value is None or (value > 0 if least is None else value >= least)
    except TypeError:
        raise TypeError(f"{option} is a number of {unit}; got {value!r}") from None
    if not is_enough:
        bound = "positive" if least is None else f"{least} or more"
        raise ValueError(f"{option} must be {bound}; got {value!r}")
