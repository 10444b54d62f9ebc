"""Reading ahead: inflating and downloading free the GIL, so they can overlap with the caller's work."""

import threading
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

_Result = TypeVar("_Result")


class Task(Generic[_Result]):
    """A call on a thread of its own. No thread outlives its call, so an idle reader or writer holds none."""

    def __init__(self, call: Callable[[], _Result]) -> None:
        self._error: BaseException | None = None
        self._thread: threading.Thread | None = threading.Thread(target=self._run, args=[call], name="lighttfr")
        try:
            self._thread.start()
        except RuntimeError:  # No more threads, as when Python shuts down.
            self._thread = None
            self._run(call)

    def wait(self) -> None:
        # The garbage collector may get here on any thread, this one too.
        if self._thread and self._thread is not threading.current_thread():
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
