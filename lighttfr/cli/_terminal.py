"""The standard streams: what "-" stands for, printing, and progress bars.

Every line passes through `printable`, so no file can send the terminal a control code.
"""

import importlib.util
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from .._convert.progress import Item, Progress
from .._convert.sources import Location
from .._convert.text import printable
from .._errors import require
from .._secrets import hide_secrets

STANDARD_STREAM = "-"


class UsageError(Exception):
    """The command line is wrong, whatever the files hold."""


def sources_named(names: Sequence[str]) -> list[Location]:
    """The sources for the library, with standard input in place of "-"."""
    if names.count(STANDARD_STREAM) > 1:
        raise UsageError("standard input can be named only once")
    return [sys.stdin.buffer if name == STANDARD_STREAM else name for name in names]


def target_named(name: str) -> Location:
    """The target for the library, with standard output in place of "-"."""
    return sys.stdout.buffer if name == STANDARD_STREAM else name


def say(line: str = "") -> None:
    """Print a line to standard output."""
    print(printable(line))


def tell(line: str) -> None:
    """Print a line to standard error."""
    print(printable(hide_secrets(line)), file=sys.stderr)


class _ProgressBars(Progress):
    """Progress as tqdm's bars, if tqdm is installed and standard error is a terminal. A bar appears after a second."""

    def track(self, items: Iterable[Item], records_in: Callable[[Item], int] | None = None) -> Iterator[Item]:
        if not _shows_bars():
            yield from items
            return
        with _bar(unit=" records", unit_scale=True) as bar:
            for item in items:
                yield item
                bar.update(records_in(item) if records_in else 1)

    @contextmanager
    def working(self, doing: str) -> Iterator[None]:
        """Show the time that has passed. A thread updates it, since the step itself never calls back."""
        if not _shows_bars():
            yield
            return
        done = threading.Event()

        def tick() -> None:
            with _bar(desc=doing, bar_format="{desc} [{elapsed}]") as bar:
                while not done.wait(0.5):
                    bar.update()

        ticker = threading.Thread(target=tick)
        ticker.start()
        try:
            yield
        finally:
            done.set()
            ticker.join()


PROGRESS = _ProgressBars()


def _shows_bars() -> bool:
    return sys.stderr.isatty() and importlib.util.find_spec("tqdm") is not None


def _bar(**options: Any) -> Any:
    return require("tqdm").tqdm(delay=1, leave=False, **options)
