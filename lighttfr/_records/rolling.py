"""A sink that spreads records over numbered shards, each of which takes its name only when it is complete.

Like `Sink`, this is plain sequential code. `rolling_buffer` adds the timer and the calls to `on_shard`.
"""

import math
import os
import time
from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate, groupby
from typing import Any

from .._errors import Loss, TFRecordError, warn
from .append import Inspect, open_sink
from .compression import check_level, choose
from .files import File
from .framing import OVERHEAD, Frames
from .outputs import LocalOutput
from .scan import ignore, scan
from .shard_folder import Counts, ShardFolder
from .sink import Room, Sink
from .system import delete, delete_unless_in_use, rename, sync_folder
from .urls import is_url, locate_path, name_as_text


@dataclass(frozen=True)
class Limits:
    """The most records, bytes before compression and seconds of one shard."""

    records: float = math.inf
    size: float = math.inf
    seconds: float = math.inf


class RollingSink:
    """The open shard of a `ShardWriter`, and the counter file, which doubles as the lock on all its shards.

    Making one finishes whatever an earlier run left open. `inspect` is then shown the records of the newest shard.
    """

    allows_threads = True
    shows_only_on_close = False

    def __init__(self, path: Any, limits: Limits, compression: str | None, level: int | None, inspect: Inspect) -> None:
        if is_url(path):
            raise TFRecordError("shards roll in a local folder; upload each from on_shard", path=name_as_text(path))
        _, self.path = locate_path(path)
        self._compression, self._level = choose(compression, self.path), check_level(level)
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

    def delete_oldest(self, keep_bytes: float) -> list[int]:
        """Delete finished shards, oldest first, until the rest fit. Returns their numbers."""
        sizes = {}
        for number in self.folder.finished_numbers():
            with suppress(FileNotFoundError):
                sizes[number] = os.path.getsize(self.folder.finished_path(number))
        total, deleted = sum(sizes.values()), []
        for number, size in sizes.items():
            if total <= keep_bytes:
                break
            total -= size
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
            self._sink = open_sink(self.folder.open_path(self.finished), "x", self._compression, self._level)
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
            sink = open_sink(path, "w", self._compression, self._level, atomic=True)
            sink.copy_and_close(scan(File.local(path), on_loss=ignore))
        return records > 0
