"""The answer to a TensorFlow name that is not here."""

from collections.abc import Callable
from typing import NoReturn


def refuse(owner: str, name: str) -> NoReturn:
    raise AttributeError(
        f"{owner}.{name} is not available: lighttfr.compat covers TFRecord I/O only. "
        "Use NumPy or TensorFlow itself for the rest"
    )


def refuser(owner: str) -> Callable[[str], NoReturn]:
    """A module's `__getattr__`."""
    return lambda name: refuse(owner, name)
