"""`tf.compat.v1`. The package has the spellings of both versions, so this is another name for all of it."""

import sys as _sys
from typing import Any as _Any

from . import _scope


def __getattr__(name: str) -> _Any:
    if name.startswith("_"):
        _scope.refuse("tf.compat.v1", name)
    return getattr(_sys.modules["lighttfr.compat"], name)
