"""`tf.flags`: absl's flags, which are imported at the first use, with TensorFlow 1's two additions.

Reading a flag parses the command line if nothing has yet, and the `DEFINE_` functions take their old keywords too.
"""

import sys
from collections.abc import Callable, Iterator
from functools import wraps
from types import ModuleType
from typing import Any

from .._errors import require
from ._scope import refuse

_OLD_KEYWORDS = {"flag_name": "name", "default_value": "default", "docstring": "help"}


def _absl() -> ModuleType:
    flags = require("absl.flags")
    # So that --help lists a flag under the script that defines it, and not under this module.
    flags.disclaim_key_flags()
    return flags


class _ParsedOnFirstRead:
    """Stands for absl's `FLAGS`."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") and name.endswith("__"):
            raise AttributeError(name)
        values = _absl().FLAGS
        if name in values and not values.is_parsed():
            values(sys.argv)
        return getattr(values, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(_absl().FLAGS, name, value)

    def __delattr__(self, name: str) -> None:
        delattr(_absl().FLAGS, name)

    def __getitem__(self, name: str) -> Any:
        return _absl().FLAGS[name]

    def __setitem__(self, name: str, flag: Any) -> None:
        _absl().FLAGS[name] = flag

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return _absl().FLAGS(*arguments, **options)

    def __iter__(self) -> Iterator[str]:
        yield from _absl().FLAGS

    def __len__(self) -> int:
        return len(_absl().FLAGS)

    def __dir__(self) -> list[str]:
        return dir(_absl().FLAGS)

    def __str__(self) -> str:
        return str(_absl().FLAGS)


FLAGS: Any = _ParsedOnFirstRead()


def _with_old_keywords(define: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(define)
    def define_flag(*arguments: Any, **options: Any) -> Any:
        return define(*arguments, **{_OLD_KEYWORDS.get(name, name): value for name, value in options.items()})

    return define_flag


def __getattr__(name: str) -> Any:
    if name.startswith("_") or not hasattr(_absl(), name):
        refuse("tf.flags", name)
    value = getattr(_absl(), name)
    return _with_old_keywords(value) if name.startswith("DEFINE_") else value
