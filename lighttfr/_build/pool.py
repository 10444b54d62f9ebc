"""A pool of worker processes, whose results come back in the order of the items.

`multiprocessing.Pool` waits for ever for a worker that dies, and neither it nor `ProcessPoolExecutor` can pass on a
result in pieces, as an item with millions of examples needs. `worker` describes the messages.
"""

import multiprocessing
import os
import pickle
import signal
import sys
import tempfile
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import wait
from typing import Any

from .._errors import TFRecordError
from .encoding import Kinds, MainEncoder, Result, Unencoded
from .items import Function, Item
from .worker import LAST, PIECE_BYTES, STARTING, Failure, serve

_MOST_ITEMS_A_TASK = 256
# How far the others may run ahead of a slow item.
_TASKS_A_WORKER = 8
# A dead worker's pipe stays open if a process that it forked has it, so workers are also looked at this often.
_SECONDS_BETWEEN_CHECKS = 0.5
_SECONDS_TO_EXIT = 5
# Windows cannot wait for more pipes at once.
_MOST_WORKERS_ON_WINDOWS = 60


class _Task:
    """Consecutive items, and the pieces of their results that wait for their turn: on disk, if they are many."""

    def __init__(self, items: list[Item], folder: str | None) -> None:
        self.items = items
        self.pieces_received = 0
        self.is_received = False
        self._backlog = tempfile.SpooledTemporaryFile(2 * PIECE_BYTES, dir=folder)  # noqa: SIM115
        self._sizes: deque[int] = deque()
        self._position = 0

    def item(self, number: int) -> Item:
        return self.items[number - self.items[0].number]

    @property
    def has_piece(self) -> bool:
        return bool(self._sizes)

    def put(self, piece: bytes) -> None:
        self._backlog.seek(0, os.SEEK_END)
        self._sizes.append(self._backlog.write(memoryview(piece)[1:]))
        self.pieces_received += 1
        self.is_received = piece.startswith(LAST)

    def take(self) -> Any:
        self._backlog.seek(self._position)
        pickled = self._backlog.read(self._sizes.popleft())
        self._position += len(pickled)
        if not self._sizes:
            self._position = 0
            self._backlog.truncate(0)
        return pickle.loads(pickled)

    def close(self) -> None:
        self._backlog.close()


class _Worker:
    """A worker process, as the main process sees it."""

    def __init__(self, context: Any, function: Function | None, encoder: MainEncoder) -> None:
        self.task: _Task | None = None
        self.connection, self._far_end = context.Pipe()
        self._encoder = encoder
        self._kinds_sent = 0
        self._current_item = context.RawValue("q", STARTING)
        arguments = (self._far_end, self._current_item, function, encoder.options)
        self.process = context.Process(target=serve, args=arguments, name="lighttfr-build")

    def start(self) -> None:
        with self._far_end:
            self.process.start()

    def news(self) -> Kinds:
        """The kinds that this worker has yet to be told."""
        kinds = self._encoder.kinds_after(self._kinds_sent)
        self._kinds_sent += len(kinds)
        return kinds

    @contextmanager
    def talking(self) -> Iterator[Any]:
        """The connection, whose failure means that the worker has died."""
        try:
            yield self.connection
        except (EOFError, OSError):
            raise self.death() from None

    def death(self) -> TFRecordError:
        self.process.join(_SECONDS_BETWEEN_CHECKS)
        how, number = _describe_exit(self.process.exitcode), self._current_item.value
        if number == STARTING:
            advice = "a script must call build under `if __name__ == '__main__':`"
            return TFRecordError(f"a worker process died as it started ({how}); {advice}")
        if self.task is None or number < 0:
            return TFRecordError(f"a worker process died ({how})")
        return TFRecordError(f"{self.task.item(number)}: the worker process died ({how})")


def _describe_exit(code: int | None) -> str:
    if code is None:
        return "it closed its pipe"
    if code >= 0:
        return f"exit code {code}"
    if -code == getattr(signal, "SIGKILL", None):
        return "killed by SIGKILL, perhaps for want of memory"
    return f"signal {-code}, {signal.strsignal(-code)}"


class Pool:
    """Runs a function in processes of the program's start method. None of them outlives the `with` block."""

    def __init__(self, encoder: MainEncoder) -> None:
        self._encoder = encoder
        self._workers: list[_Worker] = []
        self._tasks: deque[_Task] = deque()
        self._items_a_task = 1

    def start(self, function: Function, count: int) -> None:
        context = multiprocessing.get_context()
        is_forked = context.get_start_method() == "fork"
        # Sent through our own pipe: as an argument, a large one would block for ever if the worker died at its start.
        pickled = None if is_forked else _pickled(function)
        for _ in range(min(count, _MOST_WORKERS_ON_WINDOWS) if sys.platform == "win32" else count):
            self._workers.append(_Worker(context, function if is_forked else None, self._encoder))
            self._workers[-1].start()
        if pickled is not None:
            for worker in self._workers:
                with worker.talking() as connection:
                    connection.send_bytes(pickled)

    def results(self, items: Iterator[Item], scratch_folder: str | None) -> Generator[Result, None, None]:
        """The results of the items, in order. Those that come early may wait in `scratch_folder`."""
        try:
            yield from self._results(items, scratch_folder)
        finally:
            # On Windows their files would keep the scratch folder from being removed.
            for task in self._tasks:
                task.close()

    def _results(self, items: Iterator[Item], scratch_folder: str | None) -> Iterator[Result]:
        self._assign(items, scratch_folder)
        while self._tasks:
            oldest = self._tasks[0]
            self._receive(timeout=0 if oldest.has_piece else _SECONDS_BETWEEN_CHECKS)
            self._assign(items, scratch_folder)
            if oldest.has_piece:
                yield from self._results_in_piece(oldest)
            if oldest.is_received and not oldest.has_piece:
                self._tasks.popleft().close()
                self._assign(items, scratch_folder)

    def __enter__(self) -> "Pool":
        return self

    def __exit__(self, failure: object, *details: object) -> None:
        started = [worker for worker in self._workers if worker.process.pid is not None]
        try:
            if failure is None:
                _let_exit(started)
        finally:
            for worker in started:
                worker.process.kill()
            for worker in started:
                worker.process.join()
                worker.connection.close()

    def _assign(self, items: Iterator[Item], scratch_folder: str | None) -> None:
        """Give each idle worker a task."""
        for worker in self._workers:
            if worker.task is not None or len(self._tasks) >= _TASKS_A_WORKER * len(self._workers):
                continue
            taken, pickled = _take(items, self._items_a_task)
            if not taken:
                return
            worker.task = _Task(taken, scratch_folder)
            self._tasks.append(worker.task)
            with worker.talking() as connection:
                connection.send((taken[0].number, pickled, worker.news()))

    def _receive(self, timeout: float) -> None:
        """Take a piece from each worker that has one."""
        ready = wait([worker.connection for worker in self._workers if worker.task], timeout)
        for worker in self._workers:
            task = worker.task
            if task is None or worker.connection not in ready:
                if task and not worker.process.is_alive():
                    raise worker.death()
                continue
            with worker.talking() as connection:
                piece = connection.recv_bytes()
                if not piece.startswith(LAST):
                    connection.send(worker.news())
            task.put(piece)
            if task.is_received:
                worker.task = None
                self._resize_tasks(task)

    def _resize_tasks(self, finished: _Task) -> None:
        """Aim at one piece a task: enough work to pay for its messages, and little enough to share out evenly."""
        size = len(finished.items)
        self._items_a_task = min(2 * size, _MOST_ITEMS_A_TASK) if finished.pieces_received == 1 else max(1, size // 2)

    def _results_in_piece(self, task: _Task) -> Iterator[Result]:
        for number, content in task.take():
            if isinstance(content, Failure):
                raise content.error from content.cause()
            if isinstance(content, Unencoded):
                content = self._encoder.encode(pickle.loads(content.pickled), task.item(number))
            yield number, content


def _take(items: Iterator[Item], most: int) -> tuple[list[Item], list[bytes]]:
    """The items of one task, and their pickles. Large items make a task of fewer."""
    taken: list[Item] = []
    pickled: list[bytes] = []
    size = 0
    for item in items:
        taken.append(item)
        pickled.append(item.pickled())
        size += len(pickled[-1])
        if len(taken) == most or size >= PIECE_BYTES:
            break
    return taken, pickled


def _let_exit(workers: list[_Worker]) -> None:
    """Let idle workers end by themselves, so that what they printed is flushed."""
    for worker in workers:
        with suppress(OSError):
            worker.connection.send(None)
    for worker in workers:
        worker.process.join(_SECONDS_TO_EXIT)


def _pickled(function: Function) -> bytes:
    try:
        return pickle.dumps(function)
    except Exception as error:
        advice = "define it at the top level of a module, and bind its arguments with functools.partial"
        raise TFRecordError(f"the function cannot be pickled for the workers ({error}); {advice}") from error
