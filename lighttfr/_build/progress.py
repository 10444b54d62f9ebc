"""A progress bar on standard error, if that is a terminal. It is drawn here, so that `build` needs no extra."""

import shutil
import sys
import time
from collections.abc import Generator, Iterable
from datetime import timedelta

from .encoding import Result

_SECONDS_BETWEEN_DRAWS = 0.2
_BAR_WIDTH = 20


def with_progress(results: Iterable[Result], first: int, count: int | None) -> Generator[Result, None, None]:
    """Pass on the results, which begin at item `first` of `count`."""
    if not (hasattr(sys.stderr, "isatty") and sys.stderr.isatty()):
        yield from results
        return
    started = drawn = time.monotonic()
    done = first
    _draw(done, first, count, 0)
    try:
        for result in results:
            number, payload = result
            done = number + (payload is None)
            if (now := time.monotonic()) > drawn + _SECONDS_BETWEEN_DRAWS:
                drawn = now
                _draw(done, first, count, now - started)
            yield result
    finally:
        _draw(done, first, count, time.monotonic() - started)
        print(file=sys.stderr)


def _draw(done: int, first: int, count: int | None, seconds: float) -> None:
    line = f"{done} items"
    if count:
        line = f"{100 * done // count:3}% |{'#' * (_BAR_WIDTH * done // count):{_BAR_WIDTH}}| {done}/{count} items"
    line += f", {timedelta(seconds=round(seconds))}"
    if count and first < done < count:
        line += f", {timedelta(seconds=round(seconds * (count - done) / (done - first)))} left"
    # Padding covers a longer line before it, and a line that wrapped could not be drawn over.
    width = shutil.get_terminal_size().columns - 1
    print(f"\r{line:{width}.{width}}", end="", file=sys.stderr, flush=True)
