"""Waiting for several things at once. Inflating and downloading free the GIL, so they overlap with other work."""

import operator
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from functools import partial
from typing import Generic, TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_MOST_THREADS = 16


class Task(Generic[_Result]):
    """A call on a thread of its own. No thread outlives its call, so an idle reader or writer holds none."""

    def __init__(self, call: Callable[[], _Result], *, needs_thread: bool = False) -> None:
        self._error: BaseException | None = None
        self._thread: threading.Thread | None = threading.Thread(
            target=self._run, args=[call], name="lighttfr", daemon=True
        )
        try:
            self._thread.start()
        except RuntimeError:  # No more threads, as when Python shuts down.
            self._thread = None
            if not needs_thread:
                self._run(call)

    @staticmethod
    def on_thread(call: Callable[[], _Result]) -> "Task[_Result] | None":
        """A task for a call that waits for its caller, and so cannot run in its place. None if there is no thread."""
        task = Task(call, needs_thread=True)
        return task if task._thread else None

    def wait(self) -> None:
        # The garbage collector may get here on any thread, this one too, and when other threads no longer run.
        if self._thread and self._thread is not threading.current_thread() and not sys.is_finalizing():
            self._thread.join()

    def result(self) -> _Result:
        self.wait()
        if self._error:
            raise self._error
        return self._result

    def _run(self, call: Callable[[], _Result]) -> None:
        try:
            self._result = call()
        except BaseException as error:
            self._error = error


def read_ahead(items: Iterator[_Result], is_worthwhile: Callable[[], bool]) -> Iterator[_Result]:
    """Fetch the next item while one is in use."""
    item = next(items, None)
    while item is not None:
        task = Task(lambda: next(items, None)) if is_worthwhile() else None
        try:
            yield item
        finally:
            if task:
                task.wait()
        item = task.result() if task else next(items, None)


def check_workers(workers: int) -> int:
    """The number of threads that a `workers` option stands for. 0 and 1 both leave the work on the caller's."""
    if not hasattr(workers, "__index__"):
        raise TypeError(f"workers is a whole number of threads, such as 2; got {workers!r}")
    if isinstance(workers, bool) or operator.index(workers) < 0:
        raise ValueError(f"workers is a number of threads, such as 2; got {workers!r}")
    return max(1, operator.index(workers))


def has_gil() -> bool:
    return bool(getattr(sys, "_is_gil_enabled", lambda: True)())


def map_ahead(
    function: Callable[[_Item], _Result],
    items: Iterable[_Item],
    workers: int,
    is_worthwhile: Callable[[], bool] = lambda: True,
) -> Generator[_Result, None, None]:
    """A lazy `map` that works on up to `workers` items at a time. Results and errors come in the order of the items.

    `is_worthwhile` is asked for each item. If it says no, that item is worked on in the caller's thread.
    """
    if workers <= 1:
        yield from map(function, items)
        return
    tasks: deque[Task[_Result]] = deque()
    remaining = iter(items)
    failure = None
    try:
        while True:
            try:
                item = next(remaining)
            except StopIteration:
                break
            except Exception as error:
                failure = error
                break
            if is_worthwhile():
                finished = [tasks.popleft().result()] if len(tasks) == workers else []
                tasks.append(Task(partial(function, item)))
                yield from finished
            else:
                while tasks:
                    yield tasks.popleft().result()
                yield function(item)
        while tasks:
            yield tasks.popleft().result()
        if failure:
            raise failure
    finally:
        for task in tasks:
            task.wait()


def map_concurrently(
    function: Callable[[_Item], _Result], items: Sequence[_Item], concurrently: bool, threads: int = _MOST_THREADS
) -> list[_Result]:
    """`map`, on threads if `concurrently`. After a failure no more items are begun."""
    if not concurrently or len(items) < 2:
        return list(map(function, items))
    waiting = deque(enumerate(items))
    results: dict[int, _Result] = {}

    def work() -> None:
        try:
            while True:
                try:
                    number, item = waiting.popleft()
                except IndexError:
                    return
                results[number] = function(item)
        finally:
            waiting.clear()

    try:
        for task in [Task(work) for _ in range(min(threads, len(items)))]:
            task.result()
    finally:
        waiting.clear()
    return [results[number] for number in range(len(items))]
