"""A sink that spreads records over numbered shards, each of which takes its name only when it is complete.

The open shard is hidden. So is a small counter file, which doubles as the lock: it remembers how many shards were
finished and how many announced, since finished shards may be uploaded and deleted at any time.
"""

import math
import os
import re
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._errors import Loss, TFRecordError, warn
from .append import Inspect, open_sink
from .compression import check_level, choose
from .files import File, locate_path
from .framing import OVERHEAD, Frames
from .names import split_suffix
from .outputs import LocalOutput
from .scan import ignore, scan
from .sink import Sink
from .system import sync_folder


@dataclass(frozen=True)
class Limits:
    records: float = math.inf
    size: float = math.inf
    seconds: float = math.inf


class RollingSink:
    def __init__(
        self,
        path: Any,
        limits: Limits,
        on_shard: Callable[[str], object] | None,
        compression: str | None,
        level: int | None,
        inspect: Inspect,
    ) -> None:
        filesystem, self.path = locate_path(path)
        if filesystem is not None:
            raise TFRecordError("shards roll in a local folder; upload each from on_shard", path=os.fspath(path))
        self._compression, self._level = choose(compression, self.path), check_level(level)
        stem, self._suffix = split_suffix(self.path, self._compression)
        self._folder, self._stem = os.path.split(os.path.abspath(stem))
        self._limits, self._on_shard = limits, on_shard
        self.paths: list[str] = []
        self.closed = False
        self._sink: Sink | None = None
        self._records = self._size = 0
        self._finished = self._announced = 0
        self._deadline = math.inf
        self._timer: threading.Timer | None = None
        self._late_error: BaseException | None = None
        self._guard = threading.RLock()
        os.makedirs(self._folder, exist_ok=True)
        self._counter = LocalOutput(os.path.join(self._folder, f".{self._stem}{self._suffix}.count"), "a")
        try:
            self._recover(inspect)
        except BaseException:
            self._counter.discard()
            raise

    def check_open(self) -> None:
        if self.closed:
            raise ValueError(f"{self.path}: the writer is closed")
        if self._sink:
            self._sink.check_open()

    def write(self, payload: Any) -> None:
        with self._guard:
            self._sink_with_room(len(payload) + OVERHEAD).write(payload)
            self._count(1, len(payload) + OVERHEAD)

    def write_frames(self, frames: Frames) -> None:
        bounds = frames.bounds
        with self._guard:
            while len(bounds) > 1:
                sink = self._sink_with_room(int(bounds[1] - bounds[0]))
                fitting = int(np.searchsorted(bounds, bounds[0] + self._limits.size - self._size, "right")) - 1
                count = int(min(max(fitting, 1), self._limits.records - self._records))
                sink.write_frames(Frames(frames.data, bounds[: count + 1]))
                self._count(count, int(bounds[count] - bounds[0]))
                bounds = bounds[count:]

    def flush(self, sync: bool = False) -> None:
        with self._guard:
            self.check_open()
            if self._sink:
                self._sink.flush(sync)

    def close(self) -> None:
        with self._guard:
            if self.closed:
                return
            try:
                self._roll()
                self.raise_late_error()
            finally:
                self.discard()

    def discard(self) -> None:
        self.closed = True
        if self._timer:
            self._timer.cancel()
        if self._sink:
            self._sink.discard()
        self._counter.discard()

    def _sink_with_room(self, size: int) -> Sink:
        self.check_open()
        if self._size + size > self._limits.size or time.monotonic() >= self._deadline:
            self._roll()
        if self._sink is None:
            self._sink = open_sink(self._open_name(self._finished), "x", self._compression, self._level)
            if self._limits.seconds < math.inf:
                self._deadline = time.monotonic() + self._limits.seconds
                self._timer = threading.Timer(self._limits.seconds, self._roll_when_idle, [self._sink])
                self._timer.daemon = True
                self._timer.start()
        return self._sink

    def _count(self, records: int, size: int) -> None:
        self._records += records
        self._size += size
        if self._records >= self._limits.records or self._size >= self._limits.size:
            self._roll()

    def _roll(self) -> None:
        # After a failure the shard stays open, for the next run to recover.
        if self._sink is None or self._sink.refuses:
            return
        if self._timer:
            self._timer.cancel()
        self._sink.finish(sync=True)
        self._sink.discard()
        self._publish(self._finished)
        self._sink, self._records, self._size, self._deadline = None, 0, 0, math.inf
        try:
            self._announce()
        except Exception as error:
            self._late_error = error

    def _roll_when_idle(self, sink: Sink) -> None:
        with self._guard:
            try:
                if sink is self._sink:
                    self._roll()
            except BaseException as error:
                self._late_error = error

    def raise_late_error(self) -> None:
        """An error of `on_shard` or of the timer waits until the records in hand are all written."""
        error, self._late_error = self._late_error, None
        if error:
            raise error

    def _publish(self, number: int) -> None:
        # The count goes first: once a shard has its name it may vanish, and its number must not come again.
        self._finished = max(self._finished, number + 1)
        self._store_counts()
        if os.path.lexists(self._name(number)):
            raise TFRecordError("another program made this shard; it is not overwritten", path=self._name(number))
        os.rename(self._open_name(number), self._name(number))
        sync_folder(self._name(number))
        self.paths.append(self._name(number))

    def _announce(self) -> None:
        """A shard counts as announced when `on_shard` has returned, so a crash repeats a call and never drops one."""
        while self._announced < self._finished:
            if self._on_shard and os.path.exists(self._name(self._announced)):
                self._on_shard(self._name(self._announced))
            self._announced += 1
            self._store_counts(sync=False)

    def _store_counts(self, sync: bool = True) -> None:
        self._counter.stream.seek(0)
        self._counter.write(b"%20d %20d\n" % (self._finished, self._announced))
        self._counter.flush(sync)

    def _recover(self, inspect: Inspect) -> None:
        with open(self._counter.location, "rb") as counter:
            counts = [int(number) for number in re.findall(rb"\d+", counter.read(64))]
        named, left_open = self._numbers_in_folder("", ""), self._numbers_in_folder(".", ".open")
        self._finished = max([*counts[:1], *(number + 1 for number in named)], default=0)
        self._announced = counts[1] if len(counts) == 2 else self._finished
        for number in left_open:
            if self._mend(self._open_name(number)):
                free = self._finished if number in named else number
                os.rename(self._open_name(number), self._open_name(free))
                self._announced = min(self._announced, free)
                self._publish(free)
        for number in self._numbers_in_folder("", "")[-1:]:
            with suppress(FileNotFoundError):
                for block in scan(File.local(self._name(number)), on_loss=ignore):
                    inspect(block)
        self._announce()

    def _mend(self, path: str) -> bool:
        """Make a shard that was left open whole. If it has no records, remove it and return False."""
        losses: list[Loss] = []
        records = sum(map(len, scan(File.local(path), on_loss=losses.append)))
        if dropped := sum(loss.size for loss in losses):
            warn(f"{path}: dropped {dropped} damaged bytes from the shard that was left open; {records} records kept")
        if not records:
            os.unlink(path)
        elif losses:
            sink = open_sink(path, "w", self._compression, self._level, atomic=True)
            sink.copy_and_close(scan(File.local(path), on_loss=ignore))
        return records > 0

    def _numbers_in_folder(self, prefix: str, ending: str) -> list[int]:
        pattern = re.compile(re.escape(prefix + self._stem) + r"-(\d{5,})" + re.escape(self._suffix + ending))
        return sorted(int(match[1]) for match in map(pattern.fullmatch, os.listdir(self._folder)) if match)

    def _name(self, number: int) -> str:
        return os.path.join(self._folder, f"{self._stem}-{number:05}{self._suffix}")

    def _open_name(self, number: int) -> str:
        return os.path.join(self._folder, f".{os.path.basename(self._name(number))}.open")
