"""`ShardWriter`, for writing that goes on for months: a new shard whenever the last is large or old enough.

It is a `Writer` with another buffer. The rolling is in `_records`, and one encoder serves all shards, so that a feature
has the same kind of list in each.
"""

import math
import os
from collections.abc import Callable, Mapping
from typing import Any

from ._options import Settings, Unpack, WriterOptions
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
        if keep_bytes is not None and not keep_bytes > 0:
            raise ValueError(f"keep_bytes must be positive; got {keep_bytes!r}")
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
    records = math.inf if max_records is None else math.floor(max_records)
    size = math.inf if max_bytes is None else math.floor(max_bytes)
    seconds = math.inf if max_seconds is None else max_seconds
    if not (records >= 1 and size >= 1 and seconds > 0):
        raise ValueError("max_records, max_bytes and max_seconds must be positive")
    return Limits(records, size, seconds)
