"""Accepting records for a sink, so that each is written exactly once whatever interrupts the caller.

A record is accepted by one `list.append`, which has either happened or not. Only the worker takes records from that
list, and only the worker touches the sink. So an interrupt leaves nothing half done, and a signal handler that calls
`flush` or `close` is just one more caller.
"""

import math
import sys
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any, Protocol

from .._errors import TFRecordError, warn
from .._secrets import hide_in_path
from . import framing
from .amounts import check_amount
from .forks import disown_after_fork
from .sink import Records, Room
from .worker import Worker

# Small enough to stay in cache.
_BUFFER_SIZE = 1 << 20
# Its frame, and the Python object that holds it.
_COST_OF_A_RECORD = 64


class AnySink(Protocol):
    """What a buffer needs of a `Sink` or a `RollingSink`."""

    path: str
    allows_threads: bool
    shows_only_on_close: bool
    # The advice to give after a failure.
    how_to_go_on: str

    def room(self) -> Room: ...
    def stage(self, records: list[Any]) -> None: ...
    def push(self) -> None: ...
    def flush(self, sync: bool) -> None: ...
    def finish(self) -> None: ...
    def close(self, sync: bool) -> None: ...
    def discard(self) -> None: ...


def check_flush_seconds(seconds: float | None) -> None:
    check_amount("flush_seconds", seconds, "seconds")


class WriteBuffer:
    """The records that a writer has accepted, and the worker that takes them to its sink.

    After a failure the file may end in half a record, and whatever followed would be unreadable. So the first failure
    is final.

    `protected=False` gives up the protection against interrupts, for a file that is discarded after one anyway. The
    worker then gets its thread only once there is enough to write in the background.
    """

    def __init__(self, sink: AnySink, flush_seconds: float | None = None, *, protected: bool = True) -> None:
        self.path = sink.path
        self._guard = threading.RLock()
        self.closed = False
        self.is_disowned = False
        self._sink = sink
        self._worker = Worker(threaded=protected and sink.allows_threads)
        self._waiting: list[Records] = []
        self._waiting_size = self._staged_size = 0
        self._measure_room()
        self._refuses = False
        self._has_unsynced_records = False
        self._syncs_on_close = flush_seconds is not None
        self._close_has_ended = False
        self._failure: Exception | None = None
        self._failure_was_raised = False
        self._possible_interrupt: Exception | None = None
        self._stop_timers = threading.Event()
        disown_after_fork(self)
        # A first import from inside a signal handler can meet the very import that it interrupted.
        framing.header(0)
        self._has_warned_of_flushing = False
        if flush_seconds is not None:
            self._warn_if_flushing_is_futile()
            self._start_timer(lambda: flush_seconds, lambda: self._run(self._sync_new_records))

    # These methods run on the caller's thread, and may be interrupted at any line.

    @property
    def guard(self) -> "threading.RLock":
        """A lock for callers that need several steps to stay together."""
        # A finalizer may use the writer on the worker, which the lock's holder is then waiting for.
        return threading.RLock() if self._worker.is_current_thread() else self._guard

    def check_open(self) -> None:
        if self._refuses:
            self._check_usable()
            raise self._closed_error()

    def write(self, payload: bytes) -> None:
        if self._refuses:
            self.check_open()
        self._waiting.append(payload)
        self._waiting_size += len(payload) + _COST_OF_A_RECORD
        # Closing leaves no room, so a record that came too late for it is noticed here too.
        if self._waiting_size >= self._room_size or len(self._waiting) >= self._room_records:
            self._hand_over()

    def write_all(self, encoded: Iterable[Records]) -> None:
        """Accept payloads and blocks of frames, in order. Frames must not change afterwards: they are not copied."""
        for records in encoded:
            if isinstance(records, bytes):
                self.write(records)
            else:
                self.check_open()
                self._waiting.append(records)
                self._waiting_size += int(records.bounds[-1] - records.bounds[0])
                if self._waiting_size >= self._room_size or self._room_records < math.inf:
                    self._hand_over()

    def flush(self, sync: bool = False) -> None:
        self._check_usable()
        if self._close_has_ended:
            raise self._closed_error()
        self._run(partial(self._flush, sync))
        self._check_usable()
        self._warn_if_flushing_is_futile()

    def finish(self, then: Callable[[], None] | None = None) -> None:
        """Write the end of the file, and call `then` on the worker. The caller is left to publish the file."""
        self._run(partial(self._finish, then))
        self._check_usable()

    def close(self) -> None:
        """Write all that was accepted, and finish the file. An interrupt is raised only after that."""
        if self.is_disowned:
            return
        try:
            self._close_and_wait()
        except BaseException:
            self._close_and_wait()
            raise
        # A write may have failed in the background, unseen.
        if self._failure is not None and not self._failure_was_raised:
            self._failure_was_raised = True
            raise self._failure
        # If that exception is what ends the `with` block, it is left to speak for itself.
        suspect, self._possible_interrupt = self._possible_interrupt, None
        if suspect is not None and suspect is not sys.exc_info()[1]:
            raise self._loss_error(suspect)

    def discard(self) -> None:
        """Close without finishing the file."""
        if not self.is_disowned:
            self._worker.run(self._abandon)
            self._failure_was_raised = self._close_has_ended = True
            self._possible_interrupt = None
            self._worker.dismiss()

    def disown(self) -> None:
        self.is_disowned = self._refuses = True
        # Another of the parent's threads may have held it at the fork.
        self._guard = threading.RLock()

    def _hand_over(self) -> None:
        """Wait until the worker has taken the waiting records. It compresses and writes them in the background."""
        self._worker.threaded = self._sink.allows_threads
        self._worker.run(partial(self._attempt, self._stage), then=self._push)
        self._check_none_left_behind()

    def _check_none_left_behind(self) -> None:
        if self._refuses:
            # Closing may be under way on another thread, and may yet take them.
            self._worker.run(lambda: None)
            self._check_usable()
            if self._waiting:
                raise self._closed_error()

    def _close_and_wait(self) -> None:
        if not self._close_has_ended:
            with self.guard:
                self._worker.run(self._close)
                self._after_close()
                self._close_has_ended = True
            self._worker.dismiss()

    def _after_close(self) -> None:
        """What a subclass has left to do once the sink is closed."""

    def _run(self, step: Callable[[], None]) -> None:
        self._worker.run(partial(self._attempt, step))

    def _check_usable(self) -> None:
        if self.is_disowned:
            raise TFRecordError(
                "this writer belongs to the process that opened it, and a forked child cannot use it; "
                "send the records to that process, or open a writer on another file in the child",
                path=self.path,
            )
        if self._failure is None:
            return
        if not self._failure_was_raised:
            self._failure_was_raised = True
            raise self._failure
        raise TFRecordError(f"an earlier write failed ({self._failure!r}); {self._sink.how_to_go_on}", path=self.path)

    def _warn_if_flushing_is_futile(self) -> None:
        if self._sink.shows_only_on_close and not self._has_warned_of_flushing:
            self._has_warned_of_flushing = True
            advice = "to survive a crash, write with a ShardWriter and upload each shard from on_shard"
            warn(f"{self.path}: flushing stores nothing at a URL, only `close` does; {advice}")

    def _loss_error(self, cause: BaseException) -> TFRecordError:
        return TFRecordError(f"{cause!r} cut a write short, so records are missing", path=self.path)

    def _closed_error(self) -> ValueError:
        return ValueError(f"{hide_in_path(self.path)}: the writer is closed")

    def _start_timer(self, interval: Callable[[], float], tick: Callable[[], None]) -> None:
        def repeat() -> None:
            while not self._stop_timers.wait(min(float(interval()), threading.TIMEOUT_MAX)):
                tick()

        threading.Thread(target=repeat, name="lighttfr", daemon=True).start()

    # These methods run on the worker.

    def _attempt(self, step: Callable[[], Any]) -> Any:
        """Take a step with the sink, if it is still open. A failure is kept for the next caller."""
        if self._refuses:
            return None
        try:
            return step()
        except Exception as error:
            is_io_error = isinstance(error, OSError) and not isinstance(error, TimeoutError | InterruptedError)
            if not (self._sink.allows_threads or is_io_error):
                # A signal handler may have raised it, and the caller would then take it for harmless.
                self._possible_interrupt = error
            self._fail(error)
            return None
        except BaseException as interrupt:
            # Only a worker with no thread can be interrupted. The interrupt alone would not tell of the loss.
            self._fail(self._loss_error(interrupt))
            raise

    def _fail(self, error: Exception) -> None:
        self._failure = error
        self._refuse_more()
        with suppress(Exception):
            self._sink.discard()

    def _stage(self) -> None:
        self._stage_waiting()
        self._measure_room()
        # A record that came meanwhile was compared with the room as it was before.
        if len(self._waiting) >= self._room_records:
            self._stage_waiting()
            self._measure_room()

    def _stage_waiting(self) -> None:
        self._staged_size += self._waiting_size
        self._waiting_size = 0
        # Callers may append at any moment, so the list is cut and never replaced.
        records = self._waiting[:]
        del self._waiting[: len(records)]
        self._has_unsynced_records |= bool(records)
        self._sink.stage(records)

    def _push(self) -> None:
        if self._staged_size >= _BUFFER_SIZE:
            self._staged_size = 0
            self._attempt(self._sink.push)

    def _measure_room(self) -> None:
        room = self._sink.room()
        self._room_records, self._room_size = room.records, int(min(room.size, _BUFFER_SIZE))

    def _flush(self, sync: bool) -> None:
        self._stage()
        self._sink.flush(sync)
        self._staged_size = 0
        if sync:
            self._has_unsynced_records = False

    def _sync_new_records(self) -> None:
        if self._waiting or self._has_unsynced_records:
            self._flush(sync=True)

    def _finish(self, then: Callable[[], None] | None) -> None:
        self._stage()
        self._sink.finish()
        if then:
            then()

    def _close(self) -> None:
        def write_the_rest() -> None:
            self.closed = True
            self._refuse_more()
            self._stage_waiting()
            self._sink.close(self._syncs_on_close)

        self._attempt(write_the_rest)
        self.closed = True

    def _abandon(self) -> None:
        self.closed = True
        self._refuse_more()
        self._sink.discard()

    def _refuse_more(self) -> None:
        self._refuses = True
        self._room_size = 0
        self._stop_timers.set()
