"""The answer to a TensorFlow name that is not here."""

import sys
from collections.abc import Callable
from typing import Any, NoReturn


def refuse(owner: str, name: str) -> NoReturn:
    raise AttributeError(
        f"{owner}.{name} is not available: lighttfr.compat covers TFRecord I/O only. "
        "Use NumPy or TensorFlow itself for the rest"
    )


def refuser(owner: str) -> Callable[[str], NoReturn]:
    """A module's `__getattr__`."""
    return lambda name: refuse(owner, name)


def forwarder(owner: str) -> Callable[[str], Any]:
    """The `__getattr__` of a module that is another name for the whole package."""

    def forward(name: str) -> Any:
        package = sys.modules["lighttfr.compat"]
        if name.startswith("_") and name not in ("__all__", "__version__"):
            refuse(owner, name)
        return getattr(package, name)

    return forward
