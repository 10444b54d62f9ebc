"""Talking to a person. Every line passes through `printable`, so no file can send the terminal a control code."""

import importlib.util
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from .._errors import require

_Item = TypeVar("_Item")


class UsageError(Exception):
    """The command line is wrong, whatever the files hold."""


def printable(text: str, escape: Callable[[str], str] = ascii) -> str:
    """`escape` gives the quoted form of one character."""
    return text if text.isprintable() else "".join(c if c.isprintable() else escape(c)[1:-1] for c in text)


def say(line: str = "") -> None:
    print(printable(line))


def tell(line: str) -> None:
    """Say something beside the output proper."""
    print(printable(line), file=sys.stderr)


def table(rows: Sequence[Sequence[object]]) -> list[str]:
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def byte_size(size: int) -> str:
    for power, unit in ((4, "TB"), (3, "GB"), (2, "MB"), (1, "kB")):
        if size >= 1000**power:
            return f"{size / 1000**power:.1f} {unit}"
    return counted(size, "byte")


def progress(items: Iterable[_Item], records_in: Callable[[_Item], int] = lambda _: 1) -> Iterator[_Item]:
    """Pass items on, and count their records on a terminal."""
    if not _shows_progress():
        yield from items
        return
    with _bar(unit=" records", unit_scale=True) as bar:
        for item in items:
            yield item
            bar.update(records_in(item))


@contextmanager
def working(doing: str) -> Iterator[None]:
    """Show on a terminal for how long a call has run that reports no progress of its own."""
    if not _shows_progress():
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


def _shows_progress() -> bool:
    return sys.stderr.isatty() and importlib.util.find_spec("tqdm") is not None


def _bar(**options: Any) -> Any:
    return require("tqdm", "cli").tqdm(delay=1, leave=False, **options)
