"""`ShardWriter`, for writing that goes on for months: a new shard whenever the last is large or old enough.

It is a `Writer` with another buffer. The rolling is in `_records`, and one encoder serves all shards, so that a feature
has the same kind of list in each.
"""

import math
import os
from collections.abc import Callable, Mapping
from typing import Any

from ._options import Settings, Unpack, WriterOptions
from ._records.amounts import check_amount
from ._records.buffer import check_flush_seconds
from ._records.deflating import Effort
from ._records.rolling import Limits, RollingBuffer, RollingSink
from ._writer import ExampleWriter


class ShardWriter(ExampleWriter):
    """A `Writer` that rolls over to a new file: "log.tfrecord" gives "log-00000.tfrecord", "log-00001.tfrecord", ...

    A shard is hidden until it is complete, and none is empty. After a crash, a new ShardWriter on the same path
    finishes the shard that was open and numbers on, even if earlier shards have been deleted.

    max_records, max_bytes, max_seconds: the limits of one shard. Bytes count before compression, and seconds from its
        first record.
    on_shard: called with the path of each finished shard; from a timer thread if its age finished it.
    keep_bytes: after each roll, delete the oldest finished shards until the rest take no more than this on disk.
    The other options are those of `Writer`.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        max_records: int | None = None,
        max_bytes: int | None = None,
        max_seconds: float | None = None,
        on_shard: Callable[[str], object] | None = None,
        workers: int = 1,
        flush_seconds: float | None = None,
        keep_bytes: int | None = None,
        **options: Unpack[WriterOptions],
    ) -> None:
        settings = Settings.of("ShardWriter", options)
        limits = _check_limits(max_records, max_bytes, max_seconds)
        if isinstance(keep_bytes, bool):
            # As a number, True would have every shard deleted.
            raise TypeError(f"keep_bytes is a number of bytes, or None to keep all shards; got {keep_bytes}")
        check_amount("keep_bytes", keep_bytes, "bytes")
        if on_shard and not callable(on_shard):
            raise TypeError(f"on_shard is a function that takes the path of a shard; got {on_shard!r}")
        check_flush_seconds(flush_seconds)
        encoder = settings.new_encoder()
        effort = Effort.of(settings.compression_level, workers)
        self._shards = RollingSink(path, limits, settings.compression, effort, encoder.commit_existing)
        self._rolling = RollingBuffer(self._shards, on_shard, keep_bytes, flush_seconds)
        super().__init__(self._rolling, encoder)

    def write(self, example: Mapping[str, Any]) -> None:
        """As in `Writer`. If `on_shard` fails, its error is raised after the record is written."""
        super().write(example)
        self._rolling.raise_late_error()

    def write_batch(self, columns: Any) -> None:
        """As in `Writer`. If `on_shard` fails, its error is raised after all the records are written."""
        super().write_batch(columns)
        self._rolling.raise_late_error()

    @property
    def paths(self) -> list[str]:
        """The shards that this writer has finished, a recovered one included."""
        return list(self._shards.paths)


def _check_limits(max_records: int | None, max_bytes: int | None, max_seconds: float | None) -> Limits:
    """The limits of one shard, with infinity for those that are not set."""
    check_amount("max_records", max_records, "records")
    check_amount("max_bytes", max_bytes, "bytes")
    check_amount("max_seconds", max_seconds, "seconds")
    seconds = math.inf if max_seconds is None else float(max_seconds)
    return Limits(_whole("max_records", max_records), _whole("max_bytes", max_bytes), seconds)


def _whole(option: str, limit: float | None) -> float:
    if limit is None or limit == math.inf:
        return math.inf
    if limit < 1:
        raise ValueError(f"{option} must be 1 or more; got {limit!r}")
    return math.floor(limit)
