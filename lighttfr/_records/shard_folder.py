"""The files of a `ShardWriter` in their folder, as its writer and its followers both see them.

For the path `log.tfrecord`:

    log-00000.tfrecord          a finished shard
    .log-00001.tfrecord.open    the shard that is being written
    .log.tfrecord.count         how many shards were finished, and how many `on_shard` has accepted

The counts are needed because finished shards may be uploaded and deleted at any time.
"""

import os
import re
from typing import NamedTuple

from .compression import SUFFIXES
from .names import split_suffix


class Counts(NamedTuple):
    """What the counter file holds."""

    finished: int
    accepted: int

    def to_bytes(self) -> bytes:
        # Of one width, so that each write covers the last.
        return b"%20d %20d\n" % self


class ShardFolder:
    """The names that belong to one `ShardWriter` path."""

    def __init__(self, path: str, compression: str | None) -> None:
        stem, self._suffix = split_suffix(path, compression)
        self.folder, self._stem = os.path.split(os.path.abspath(stem))
        self.counter_path = os.path.join(self.folder, f".{self._stem}{self._suffix}.count")

    def finished_path(self, number: int) -> str:
        return os.path.join(self.folder, f"{self._stem}-{number:05}{self._suffix}")

    def open_path(self, number: int) -> str:
        return os.path.join(self.folder, f".{self._stem}-{number:05}{self._suffix}.open")

    def finished_numbers(self) -> list[int]:
        return self._numbers("", "")

    def open_numbers(self) -> list[int]:
        return self._numbers(".", ".open")

    def read_counts(self) -> Counts | None:
        """None if the counter file is missing or holds none."""
        try:
            with open(self.counter_path, "rb") as counter:
                numbers = re.findall(rb"\d+", counter.read(64))
        except FileNotFoundError:
            return None
        return Counts(*map(int, numbers)) if len(numbers) == 2 else None

    def _numbers(self, prefix: str, ending: str) -> list[int]:
        pattern = re.compile(re.escape(prefix + self._stem) + r"-(\d{5,})" + re.escape(self._suffix + ending))
        return sorted(int(match[1]) for match in map(pattern.fullmatch, os.listdir(self.folder)) if match)


def continued_path(path: str) -> str:
    """The path whose names go on with the shards that version 1.0 began for `path`; otherwise `path` itself.

    That version took ".gzip" and ".deflate" for part of the stem. Under other names, its open shard would stay hidden.
    """
    if path.lower().endswith((".gzip", ".deflate")):
        for packed in ("", *SUFFIXES):
            older = f"{path}.tfrecord{packed}"
            if os.path.exists(ShardFolder(older, None).counter_path):
                return older
    return path
