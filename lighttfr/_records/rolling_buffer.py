"""What a `ShardWriter` does around each roll: watching a shard's age, calling `on_shard`, and deleting old shards.

`on_shard` is the user's code. It may be slow, fail, or use the writer. So it never runs on the worker: it runs on the
thread whose call finished the shard, or on the timer's, and on one thread at a time. Other threads write on meanwhile.
"""

import math
import os
import threading
from collections.abc import Callable
from functools import partial

from .._errors import list_names, warn
from .buffer import WriteBuffer
from .rolling import RollingSink

_POLL_SECONDS = 0.01


class _Turn:
    """A lock that is never waited for, and that an interrupt cannot leave held."""

    def __init__(self) -> None:
        self._claims: dict[None, list[int]] = {}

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
            self._after_roll()
            self.raise_late_error()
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
        try:
            self._run(self._stage)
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
        deleted = self._worker.run(partial(self.shards.delete_oldest, self._keep_bytes))
        unaccepted = [self.shards.folder.finished_path(number) for number in deleted if number >= self.shards.accepted]
        if self._on_shard and unaccepted:
            warn(f"keep_bytes deleted shards that on_shard had not accepted: {list_names(unaccepted, 5)}")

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
