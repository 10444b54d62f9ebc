"""Spreading records over numbered shards, each of which takes its name only when it is complete.

`RollingSink` does that, as plain sequential code on the worker. `RollingBuffer` adds what happens around each roll:
watching a shard's age, calling `on_shard`, and deleting old shards.

`on_shard` is the user's code. It may be slow, fail, or use the writer. So it never runs on the worker: it runs on the
thread whose call finished the shard, or on one that the timer starts, and on one thread at a time. Other threads write
on meanwhile.
"""

import math
import os
import threading
import time
from bisect import bisect_right
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, groupby
from typing import Any

from .._errors import Loss, TFRecordError, list_names, warn
from .buffer import WriteBuffer
from .compression import choose
from .deflating import Effort
from .files import File
from .framing import OVERHEAD, Frames
from .opening import Inspect, open_sink
from .outputs import LocalOutput
from .scan import ignore, scan
from .shard_folder import Counts, ShardFolder, continued_path
from .sink import Room, Sink
from .system import delete, delete_unless_in_use, rename, sync_folder
from .urls import check_slashes, is_url, locate_path, name_as_text

_POLL_SECONDS = 0.01


@dataclass(frozen=True)
class Limits:
    """The most records, bytes before compression and seconds of one shard."""

    records: float = math.inf
    size: float = math.inf
    seconds: float = math.inf

    @property
    def bound_the_size(self) -> bool:
        return min(self.records, self.size) < math.inf


class RollingSink:
    """The open shard of a `ShardWriter`, and the counter file, which doubles as the lock on all its shards.

    Making one finishes whatever an earlier run left open. `inspect` is then shown the records of the newest shard.
    """

    allows_threads = True
    shows_only_on_close = False
    how_to_go_on = "open a new ShardWriter on the same path to go on"

    def __init__(self, path: Any, limits: Limits, compression: str | None, effort: Effort, inspect: Inspect) -> None:
        if is_url(path):
            raise TFRecordError("shards roll in a local folder; upload each from on_shard", path=name_as_text(path))
        check_slashes(name_as_text(path))
        self.path = continued_path(locate_path(path)[1])
        self._compression, self._effort = choose(compression, self.path), effort
        self.folder = ShardFolder(self.path, self._compression)
        self.limits = limits
        self.paths: list[str] = []
        self.finished = self.accepted = 0
        self._sink: Sink | None = None
        self._records = self._size = 0
        self._deadline = math.inf
        os.makedirs(self.folder.folder, exist_ok=True)
        self._counter = LocalOutput(self.folder.counter_path, "a")
        try:
            self._recover(inspect)
        except BaseException:
            self.unlock()
            raise

    def room(self) -> Room:
        if self._sink is None:
            # A shard's age counts from its first record, so that record must not wait in a buffer.
            return Room(records=1)
        return Room(self.limits.records - self._records, self.limits.size - self._size)

    def seconds_left(self) -> float:
        """A time within which no shard gets too old, be it the open one or the next."""
        return max(0.0, min(self._deadline - time.monotonic(), self.limits.seconds))

    def stage(self, records: list[Any]) -> None:
        """Stage each of these `Records` in its shard, and finish the shards that are full or old."""
        for kind, run in groupby(records, type):
            if kind is Frames:
                for frames in run:
                    self._spread(frames, frames.bounds)
            else:
                payloads = list(run)
                self._spread(payloads, list(accumulate([len(payload) + OVERHEAD for payload in payloads], initial=0)))
        if time.monotonic() >= self._deadline:
            self._roll()

    def push(self) -> None:
        if self._sink:
            self._sink.push()

    def flush(self, sync: bool) -> None:
        if self._sink:
            self._sink.flush(sync)

    def finish(self) -> None:
        self._roll()

    def close(self, sync: bool) -> None:
        """Finish the open shard. A finished shard is always synced."""
        self._roll()

    def discard(self) -> None:
        """Leave the open shard as it is, for the next run to recover."""
        if self._sink:
            self._sink.discard()

    def unlock(self) -> None:
        self._counter.discard()

    def mark_accepted(self, number: int) -> None:
        """Remember that `on_shard` has returned for this shard. A crash before this repeats the call."""
        self.accepted = max(self.accepted, number + 1)
        self._store_counts(sync=False)

    def delete_oldest(self, keep_bytes: float, spared: int | None) -> list[int]:
        """Delete finished shards but for one, oldest first, until the rest fit. Returns their numbers."""
        sizes = {}
        for number in self.folder.finished_numbers():
            with suppress(FileNotFoundError):
                sizes[number] = os.path.getsize(self.folder.finished_path(number))
        total, deleted = sum(sizes.values()), []
        for number, size in sizes.items():
            if total <= keep_bytes:
                break
            total -= size
            if number == spared:
                continue
            with suppress(FileNotFoundError):
                if delete_unless_in_use(self.folder.finished_path(number)):
                    deleted.append(number)
        return deleted

    def _spread(self, records: Frames | list[bytes], bounds: Any) -> None:
        """`bounds` is where the frame of each record would start in one file, and then the end of the last."""
        first, total = 0, len(bounds) - 1
        while first < total:
            if self._size + int(bounds[first + 1] - bounds[first]) > self.limits.size:
                self._roll()
            stop = first + self._count_fitting(bounds, first)
            if isinstance(records, Frames):
                self._open_shard().stage([Frames(records.data, bounds[first : stop + 1])])
            else:
                self._open_shard().stage(records[first:stop])
            self._records += stop - first
            self._size += int(bounds[stop] - bounds[first])
            if self._records >= self.limits.records or self._size >= self.limits.size:
                self._roll()
            first = stop

    def _count_fitting(self, bounds: Sequence[int], first: int) -> int:
        """How many records from `first` on go into the open shard. One that fits no shard gets one of its own."""
        by_size = bisect_right(bounds, int(bounds[first]) + self.limits.size - self._size) - 1 - first
        return int(min(max(by_size, 1), self.limits.records - self._records))

    def _open_shard(self) -> Sink:
        if self._sink is None:
            self._sink = open_sink(self.folder.open_path(self.finished), "x", self._compression, self._effort)
            self._deadline = time.monotonic() + self.limits.seconds
        return self._sink

    def _roll(self) -> None:
        if self._sink is not None:
            self._sink.close(sync=True)
            self._publish(self.finished)
            self._sink, self._records, self._size, self._deadline = None, 0, 0, math.inf

    def _publish(self, number: int) -> None:
        path = self.folder.finished_path(number)
        finished = max(self.finished, number + 1)
        # The count goes first: once a shard has its name it may vanish, and its number must not come again.
        self._store_counts(sync=True, finished=finished)
        if os.path.lexists(path):
            raise TFRecordError("another program made this shard; it is not overwritten", path=path)
        rename(self.folder.open_path(number), path)
        sync_folder(path)
        self.paths.append(path)
        # Other threads take every shard below this count to have its name.
        self.finished = finished

    def _store_counts(self, sync: bool, finished: int | None = None) -> None:
        self._counter.stream.seek(0)
        self._counter.write(Counts(finished or self.finished, self.accepted).to_bytes())
        self._counter.flush(sync)

    def _recover(self, inspect: Inspect) -> None:
        folder = self.folder
        counts, named = folder.read_counts(), folder.finished_numbers()
        self.finished = max(counts.finished if counts else 0, named[-1] + 1 if named else 0)
        self.accepted = counts.accepted if counts else self.finished
        for number in folder.open_numbers():
            if self._mend(folder.open_path(number)):
                free = self.finished if number in named else number
                if free != number:
                    rename(folder.open_path(number), folder.open_path(free))
                self.accepted = min(self.accepted, free)
                self._publish(free)
        for newest in folder.finished_numbers()[-1:]:
            for block in scan(File.local(folder.finished_path(newest)), on_loss=ignore):
                inspect(block)

    def _mend(self, path: str) -> bool:
        """Make a shard that was left open whole. If it has no records, remove it and return False."""
        losses: list[Loss] = []
        records = sum(map(len, scan(File.local(path), on_loss=losses.append)))
        if dropped := sum(loss.size for loss in losses):
            warn(f"{path}: dropped {dropped} damaged bytes from the shard that was left open; {records} records kept")
        if not records:
            delete(path)
        elif losses:
            sink = open_sink(path, "w", self._compression, self._effort, atomic=True)
            sink.copy_and_close(scan(File.local(path), on_loss=ignore))
        return records > 0


class _Turn:
    """A lock that is never waited for, and that an interrupt cannot leave held."""

    def __init__(self) -> None:
        self._claims: dict[None, list[int]] = {}

    def is_taken(self) -> bool:
        return bool(self._claims)

    def is_this_threads(self) -> bool:
        return self._claims.get(None) == [threading.get_ident()]

    def run_if_free(self, call: Callable[[], None]) -> bool:
        claim = [threading.get_ident()]
        # Not `finally`, whose own first line an interrupt could skip.
        try:
            # `setdefault` tests and claims in one step.
            is_free = self._claims.setdefault(None, claim) is claim
            if is_free:
                call()
            self._drop(claim)
        except BaseException:
            self._drop(claim)
            raise
        return is_free

    def _drop(self, claim: list[int]) -> None:
        if self._claims.get(None) is claim:
            del self._claims[None]


class RollingBuffer(WriteBuffer):
    """The buffer of a `ShardWriter`. Making one offers `on_shard` the shards that earlier runs left unaccepted."""

    def __init__(
        self,
        shards: RollingSink,
        on_shard: Callable[[str], object] | None,
        keep_bytes: float | None,
        flush_seconds: float | None,
    ) -> None:
        super().__init__(shards, flush_seconds)
        self.shards = shards
        self._on_shard = on_shard
        self._keep_bytes = keep_bytes
        self._turn = _Turn()
        # Shards below this number are to be offered to `on_shard`.
        self._offer_until = 0
        # After `on_shard` has failed, it is not tried again while this many shards are finished.
        self._failed_at: int | None = None
        self._late_error: BaseException | None = None
        self._close_is_deferred = False
        try:
            # An error of `on_shard` waits here too: a collector must be able to start while its network is down.
            self._after_roll()
        except BaseException:
            self.discard()
            self._worker.run(shards.unlock)
            raise
        if shards.limits.seconds < math.inf:
            self._start_timer(shards.seconds_left, self._roll_if_old)

    def raise_late_error(self) -> None:
        """An error of `on_shard` waits until the records in hand are all accepted."""
        if self._late_error is not None and not self._turn.is_this_threads():
            error, self._late_error = self._late_error, None
            raise error

    def close(self) -> None:
        super().close()
        if not self.is_disowned:
            self.raise_late_error()

    def _hand_over(self) -> None:
        has_rolled = self._worker.run(partial(self._attempt, self._stage_and_report_roll), then=self._push)
        self._check_none_left_behind()
        if has_rolled and not self.closed:
            self._after_roll()
            self._finish_deferred_close()

    def _stage_and_report_roll(self) -> bool:
        before = self.shards.finished
        self._stage()
        return self.shards.finished > before

    def _roll_if_old(self) -> None:
        self._run(self._stage)
        # The timer must be free for the next shard, however long `on_shard` takes.
        if self.shards.accepted < self.shards.finished:
            with suppress(RuntimeError):  # Python is shutting down, and `close` does the rest.
                threading.Thread(target=self._after_timed_roll, name="lighttfr", daemon=True).start()

    def _after_timed_roll(self) -> None:
        try:
            if not self.closed:
                self._after_roll()
                self._finish_deferred_close()
        except BaseException as error:
            self._late_error = error

    def _after_roll(self) -> bool:
        """Offer the new shards, and then delete old ones. False if another call is still offering."""
        # Shards that `on_shard` itself has filled wait for the next roll, or it could keep itself going for ever.
        if self.closed or not self._turn.is_this_threads():
            self._offer_until = self.shards.finished
        has_offered = self._turn.run_if_free(self._offer_shards)
        if has_offered or not (self.closed or self._turn.is_this_threads()):
            self._delete_old_shards()
        return has_offered

    def _offer_shards(self) -> None:
        while (number := self.shards.accepted) < self._offer_until and self._failed_at != self.shards.finished:
            path = self.shards.folder.finished_path(number)
            if self._on_shard and os.path.exists(path):
                try:
                    self._on_shard(path)
                except Exception as error:
                    self._late_error, self._failed_at = error, self.shards.finished
                    return
            self._worker.run(partial(self.shards.mark_accepted, number))

    def _delete_old_shards(self) -> None:
        if self._keep_bytes is None:
            return
        # `on_shard` may be at work on this one, on another thread.
        spared = self.shards.accepted if self._turn.is_taken() else None
        deleted = self._worker.run(partial(self.shards.delete_oldest, self._keep_bytes, spared))
        unaccepted = [self.shards.folder.finished_path(number) for number in deleted if number >= self.shards.accepted]
        if self._on_shard and unaccepted:
            warn(f"keep_bytes deleted shards that on_shard had not accepted: {list_names(unaccepted, 5)}")
        elif not self._on_shard and self.shards.finished - 1 in deleted and not self.shards.limits.bound_the_size:
            warn(f"{self.path}: keep_bytes deleted even the newest shard, which alone was larger; set max_bytes too")

    def _close_and_wait(self) -> None:
        if self._turn.is_this_threads():
            # From inside `on_shard`. The last shard is finished now, and the lock is kept until it has been offered.
            self._worker.run(self._close)
            self._offer_until = self.shards.finished
            self._close_is_deferred = True
        else:
            super()._close_and_wait()

    def _finish_deferred_close(self) -> None:
        if self._close_is_deferred:
            self._close_and_wait()

    def _after_close(self) -> None:
        # The garbage collector may close a forgotten writer on the worker. The next run then offers the last shard.
        while not self._worker.is_current_thread() and not self._after_roll():
            # This wait frees the guard, which an `on_shard` that writes would need.
            threading.Condition(self.guard).wait(_POLL_SECONDS)
        self._worker.run(self.shards.unlock)
