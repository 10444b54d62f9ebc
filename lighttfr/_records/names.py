"""What files are called: shard names, natural order, and the names that plainly hold no records.

Users point at folders and patterns that hold more than records, so this decides what is left out, and in which order
the rest is read.
"""

import os
import re
from collections.abc import Callable
from fnmatch import fnmatch
from itertools import chain
from typing import NamedTuple

from .compression import SUFFIXES, suffix_of

INDEX_SUFFIXES = (".idx", ".index", ".tfindex")
_RECORD_SUFFIXES = (".tfrecord", ".tfrecords", ".tfrec", ".tfr", ".record", ".records")
# These come one a shard. A .spec is a TFRecord file, but of another message. Hadoop marks folders with the last.
_SIDE_SUFFIXES = (*INDEX_SUFFIXES, ".crc", ".md5", ".sha1", ".sha256", ".spec", ".dvc", "_$folder$")
_JSON_LINES = (".jsonl", ".ndjson", ".json")
_GZIP_SUFFIXES = tuple(suffix for suffix, kind in SUFFIXES.items() if kind == "gzip")
# The other formats that can be converted.
FORMAT_SUFFIXES = {
    "jsonl": (*_JSON_LINES, *(suffix + packed for suffix in _JSON_LINES for packed in _GZIP_SUFFIXES)),
    "npy": (".npy",),
    "npz": (".npz",),
    # pandas's manual uses the last for Parquet that is compressed within.
    "parquet": (".parquet", ".parq", ".pq", ".parquet.gzip"),
}
# Whoever names a file like this does not mean a TFRecord file.
FOREIGN_SUFFIXES = (
    *(".csv", ".tsv", ".txt", ".xlsx", ".h5", ".hdf5", ".pkl", ".pt", ".arrow", ".feather", ".zip", ".tar"),
    *(".csv.gz", ".tsv.gz", ".tar.gz"),
)
IMAGE_SUFFIXES = (".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".gif", ".bmp", ".webp", ".tif", ".tiff", ".ppm", ".pgm")
# A folder's file of such a name is read only if it turns out to hold records.
_OTHER_SUFFIXES = (
    *chain.from_iterable(FORMAT_SUFFIXES.values()),
    *FOREIGN_SUFFIXES,
    *IMAGE_SUFFIXES,
    *(".lock", ".log", ".ini", ".db", ".yaml", ".yml", ".toml", ".xml", ".pbtxt", ".labels", ".names"),
    *(".md", ".rst", ".html", ".pdf", ".py", ".ipynb", ".sh"),
)
_MARKER = re.compile(r"_(SUCCESS|(common_)?metadata|(committed|started)_.*)|README|LICEN[SC]E|NOTICE|labels|classes")
_SHARD = re.compile(r"(.*)-(\d{5,})-of-(\d{5,})(.*)", re.DOTALL)


class Shard(NamedTuple):
    """The parts of `stem-00003-of-00010suffix`."""

    stem: str
    number: int
    total: int
    suffix: str

    @staticmethod
    def parse(path: str) -> "Shard | None":
        match = _SHARD.fullmatch(path)
        if match is None or os.path.basename(match[4]) != match[4]:
            return None
        return Shard(match[1], int(match[2]), int(match[3]), match[4])

    def __str__(self) -> str:
        width = max(5, len(str(self.total)))
        return f"{self.stem}-{self.number:0{width}}-of-{self.total:0{width}}{self.suffix}"


def is_gzip_name(path: str) -> bool:
    return path.lower().endswith(_GZIP_SUFFIXES)


def split_suffix(path: str, compression: str | None = None) -> tuple[str, str]:
    """Where a shard's number goes in a path: "a.tfrecord.gz" gives "a" and ".tfrecord.gz". So do "a.gz" and "a"."""
    if os.path.basename(path) in ("", os.curdir, os.pardir):
        raise ValueError(f"shards need a name as well as a folder, such as {os.path.join(path, 'data.tfrecord')!r}")
    stem, packed = os.path.splitext(path)
    if packed.lower() not in SUFFIXES:
        stem, packed = path, ""
    bare, suffix = os.path.splitext(stem)
    if suffix.lower() in _RECORD_SUFFIXES:
        return bare, suffix + packed
    return stem, ".tfrecord" + (packed or suffix_of(compression))


def is_side_file(path: str, holds_records: Callable[[str], bool]) -> bool:
    """Only a name can exclude a file: by content, a shard with a damaged start would be left out too."""
    name = os.path.basename(path)
    if name.startswith(".") or name.lower().endswith(_SIDE_SUFFIXES):
        return True
    sounds_like_other_data = name.lower().endswith(_OTHER_SUFFIXES) or _MARKER.fullmatch(name) is not None
    return sounds_like_other_data and not holds_records(path)


def is_in_work_folder(path: str, pattern: str) -> bool:
    """Whether a wildcard has led into a hidden folder, or into Spark's, where tasks leave copies of their output."""
    named = re.split(r"[/\\]", pattern)
    for folder in re.split(r"[/\\]", path)[:-1]:
        # As in a shell, only a pattern that starts with the same character asks for such a folder.
        is_work_folder = folder.startswith(".") or folder == "_temporary"
        if is_work_folder and not any(
            part[:1] == folder[0] and (part == folder or fnmatch(folder, part)) for part in named
        ):
            return True
    return False


def natural_order(path: str) -> tuple[list[str | int], str]:
    """A sort key under which "part-2" comes before "part-10"."""
    # Splitting puts the numbers at the odd places.
    parts = re.split(r"([0-9]+)", path)
    return [int(part) if place % 2 else part for place, part in enumerate(parts)], path
