"""`tf.app`: how a TensorFlow 1 script starts."""

import sys
from collections.abc import Callable
from typing import Any

from .._errors import require
from . import _scope, flags

__all__ = ["flags", "run"]
__getattr__ = _scope.refuser("tf.app")


def run(main: Callable[[list[str]], Any] | None = None, argv: list[str] | None = None) -> None:
    """Parse the flags, call the script's `main` with the other arguments, and exit with its result."""
    require("absl.app").run(
        main or sys.modules["__main__"].main,
        argv,
        # Unlike absl, TensorFlow passes on a flag that it does not know.
        flags_parser=lambda arguments: flags.FLAGS(arguments, known_only=True),
    )
