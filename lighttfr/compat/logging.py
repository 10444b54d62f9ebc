"""`tf.logging`: Python's own logging, to the logger that scripts know as "tensorflow"."""

import logging
import sys
from collections import Counter
from functools import cache, partial
from logging import DEBUG, ERROR, FATAL, INFO, WARN
from typing import Any

from . import _scope

__all__ = [
    "DEBUG",
    "ERROR",
    "FATAL",
    "INFO",
    "WARN",
    "debug",
    "error",
    "fatal",
    "get_verbosity",
    "info",
    "log",
    "log_every_n",
    "log_first_n",
    "log_if",
    "set_verbosity",
    "vlog",
    "warn",
    "warning",
]
__getattr__ = _scope.refuser("tf.logging")

# How often each line of a script has asked to log.
_calls: Counter[tuple[str, int]] = Counter()


@cache
def get_logger() -> logging.Logger:
    """The logger. If the program has not set up logging, it writes to stderr."""
    logger = logging.getLogger("tensorflow")
    if not logger.hasHandlers():
        handler = logging.StreamHandler()
        handler.setFormatter(logging.Formatter(logging.BASIC_FORMAT))
        logger.addHandler(handler)
    return logger


def set_verbosity(v: int | str) -> None:
    get_logger().setLevel(v)


def get_verbosity() -> int:
    return get_logger().getEffectiveLevel()


def log(level: int, msg: object, *args: object, **kwargs: Any) -> None:
    get_logger().log(level, msg, *args, **{"stacklevel": 2, **kwargs})


vlog = log
debug, info, error, fatal = partial(log, DEBUG), partial(log, INFO), partial(log, ERROR), partial(log, FATAL)
warn = warning = partial(log, WARN)


def log_if(level: int, msg: object, condition: object, *args: object) -> None:
    if condition:
        log(level, msg, *args, stacklevel=3)


def log_every_n(level: int, msg: object, n: int, *args: object) -> None:
    """Log the first call from this line, and then every nth."""
    if _count_call() % n == 0:
        log(level, msg, *args, stacklevel=3)


def log_first_n(level: int, msg: object, n: int, *args: object) -> None:
    """Log only the first n calls from this line."""
    if _count_call() < n:
        log(level, msg, *args, stacklevel=3)


def _count_call() -> int:
    """The number of earlier calls from the script's line."""
    frame = sys._getframe(2)
    line = frame.f_code.co_filename, frame.f_lineno
    _calls[line] += 1
    return _calls[line] - 1
