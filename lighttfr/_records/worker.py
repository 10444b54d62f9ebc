"""Running calls where no signal handler can interrupt them.

An exception from a signal handler, such as KeyboardInterrupt, can arrive between any two lines. Compressing, writing
and renaming cannot be resumed from just anywhere. But Python runs handlers only on the main thread, so those steps run
on another, and all that an interrupt can cut short is the wait for them.

The caller's side must itself be safe to abandon at any line, and to enter again from a handler. That rules out
`threading.Thread` and `Event`, which are written in Python, so it uses bare threads and locks.
"""

import _thread
import sys
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

# Waking a thread takes a fraction of the time of starting one, so it stays for this long after its last call.
_LINGER_SECONDS = 0.25


class _Job:
    """One call, and its outcome. The lock `done` is held until the call has ended."""

    def __init__(self, call: Callable[[], Any]) -> None:
        self._call = call
        self.result: Any = None
        self.error: BaseException | None = None
        self.done = _thread.allocate_lock()
        self.done.acquire()

    def run(self) -> None:
        try:
            self.result = self._call()
        except BaseException as error:
            self.error = error
        self.done.release()


class Worker:
    """Runs calls one at a time, in the order in which they came. An idle worker holds no thread.

    While `threaded` is false, or when Python can start no more threads, they run on the caller's thread, unprotected.
    """

    def __init__(self, *, threaded: bool = True) -> None:
        self.threaded = threaded
        self._jobs: deque[_Job] = deque()
        # Wakes the thread: True for more work, and False for none to come.
        self._bell: SimpleQueue[bool] = SimpleQueue()
        self._has_thread = False
        self._turn = _thread.RLock()
        self._working_thread: int | None = None

    def is_current_thread(self) -> bool:
        """Whether the caller is inside one of the calls. The garbage collector and signal handlers can get there."""
        return self._working_thread == _thread.get_ident()

    def run(self, call: Callable[[], Any], then: Callable[[], None] | None = None) -> Any:
        """Wait for `call`, and return its result. `then` runs after it while the caller goes on, and must not raise.

        A call that comes from inside another cannot wait. It runs when that one ends, and None is returned.
        """
        jobs = [_Job(call)] if then is None else [_Job(call), _Job(then)]
        self._jobs.extend(jobs)
        if self.is_current_thread():
            return None
        if not self._wake_thread():
            self._work()
        jobs[0].done.acquire()
        for job in jobs:
            # `then` can have an error only if it ran on this thread, and was interrupted.
            if job.error is not None:
                raise job.error
        return jobs[0].result

    def dismiss(self) -> None:
        """No more calls are expected, so the thread need not linger."""
        self._bell.put(False)

    def _wake_thread(self) -> bool:
        if not self.threaded or sys.is_finalizing():
            return False
        if self._has_thread:
            self._bell.put(True)
            return True
        try:
            _thread.start_new_thread(self._serve, ())
        except RuntimeError:
            return False
        return True

    def _serve(self) -> None:
        self._has_thread = True
        with suppress(Empty):
            self._work()
            while self._bell.get(timeout=_LINGER_SECONDS):
                self._work()
        self._has_thread = False
        # A caller may have counted on this thread a moment ago.
        self._work()

    def _work(self) -> None:
        with self._turn:
            # Not `finally`, whose own first line an interrupt could skip.
            try:
                self._working_thread = _thread.get_ident()
                while self._jobs:
                    self._jobs.popleft().run()
                self._working_thread = None
            except BaseException:
                self._working_thread = None
                raise
