"""Dealing records into TFRecord files: shuffled, split and sharded.

Payloads are copied without being decoded, so any records will do and their bytes stay the same. Memory holds a few
numbers for each record, and never the records themselves.
"""

import math
import os
import re
import tempfile
from array import array
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from numbers import Integral, Real
from typing import IO, Any, NamedTuple

import numpy as np

from .. import RecordWriter, shard_paths
from .._records.framing import OVERHEAD
from .._records.names import split_suffix
from .editing import EditedRecords
from .errors import InvalidSplitError, OptionError, SeveralFilesError
from .progress import Progress
from .sources import Location, display_name
from .targets import Targets

# The name of the one split that takes all records when none are asked for.
UNSPLIT = ""


class WrittenFile(NamedTuple):
    """A file that a conversion made."""

    path: str
    records: int


@dataclass(frozen=True)
class Layout:
    """The options of `convert` that say how records are laid out in TFRecord files."""

    shards: int | None
    max_size: int | None
    shuffle: bool
    split: Mapping[str, float] | None
    seed: int
    compression: str | None
    compression_level: int | str | None

    def __post_init__(self) -> None:
        if self.shards is not None and self.max_size is not None:
            raise OptionError("give either a number of shards or a size in bytes for each, not both")
        for option, unit, limit in (("shards", "files", self.shards), ("max_size", "bytes", self.max_size)):
            if limit is not None and not (isinstance(limit, Integral) and limit >= 1):
                raise OptionError(f"{option}= is a whole number of {unit}, 1 or more; got {limit!r}")
        if not (isinstance(self.seed, Integral) and 0 <= self.seed < 2**32):
            raise OptionError(f"seed= is a whole number from 0 to 2**32 - 1; got {self.seed!r}")
        if self.split is not None:
            check_split(self.split)

    @property
    def is_sharded(self) -> bool:
        return bool(self.shards or self.max_size)

    @property
    def is_one_file_in_order(self) -> bool:
        return not (self.split or self.is_sharded or self.shuffle)

    @property
    def writer_options(self) -> dict[str, Any]:
        return {"compression": self.compression, "compression_level": self.compression_level}


def check_split(split: Mapping[str, float]) -> None:
    """Raise unless the names can go into file names, and the shares are fractions or percentages of the whole."""
    if not isinstance(split, Mapping):
        # `tfds.load` calls the choice of a split by this very name.
        advice = "; to read one split of a TFDS folder, pass split_name=" if isinstance(split, str) else ""
        raise TypeError(f"split= takes shares such as {{'train': 0.9, 'val': 0.1}}, not {split!r}{advice}")
    for name, share in split.items():
        if not (isinstance(name, str) and re.fullmatch(r"[\w-]+", name) and isinstance(share, Real) and share > 0):
            raise InvalidSplitError("each split needs a plain name and a share above 0")
    total = sum(split.values())
    if not any(math.isclose(total, whole, rel_tol=0.001) for whole in (1, 100)):
        raise OptionError(f"the shares must add up to 1 or to 100, not to {total:g}")


class Distribution:
    """The files that a `Layout` makes of one target. Creating it checks those whose names are known already."""

    def __init__(self, target: Location, layout: Layout, targets: Targets) -> None:
        if not isinstance(target, str) and (layout.split or layout.is_sharded):
            raise SeveralFilesError
        shares = layout.split or {UNSPLIT: 1.0}
        self.split_names = list(shares)
        self._shares = list(shares.values())
        self._layout = layout
        self._targets = targets
        self._splits = [_SplitWriter(_split_target(target, name), layout, targets) for name in shares]
        # For each record of the source, the index of its split. None if there are no splits.
        self._assignments: Any = None

    def scratch(self) -> str:
        """A path for a temporary file, on the disk that the files go to."""
        return self._targets.scratch(self._splits[0].target)

    def write(self, source: EditedRecords, progress: Progress) -> list[WrittenFile]:
        """Copy every record of the source into the draft of its file."""
        # Unlike NumPy's newer generators, this one gives the same numbers in every version.
        random = np.random.RandomState(self._layout.seed)
        if self._layout.split or self._layout.shards:
            with progress.working("counting"):
                total = source.count()
            self._assign_records(total, random)
        payloads = progress.track(source.payloads())
        with ExitStack() as stack:
            records: Iterable[tuple[int, bytes]] = enumerate(payloads)
            if self._layout.shuffle:
                copy = stack.enter_context(tempfile.TemporaryFile(dir=os.path.dirname(self.scratch())))
                records = progress.track(_shuffled(payloads, copy, random))
            for split in self._splits:
                stack.callback(split.close)
            for number, payload in records:
                self._splits[self._split_index(number)].write(payload)
            return [file for split in self._splits for file in split.finish()]

    def split_of(self, number: int) -> str:
        """The name of the split that took the record with this number in the source."""
        return self.split_names[self._split_index(number)]

    def _split_index(self, number: int) -> int:
        return 0 if self._assignments is None else int(self._assignments[number])

    def _assign_records(self, total: int, random: np.random.RandomState) -> None:
        """Decide how many records each split takes, and which."""
        sizes = _apportion(total, self._shares)
        for split, size in zip(self._splits, sizes, strict=True):
            split.expected_records = size
        if self._layout.split:
            in_order = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
            self._assignments = random.permutation(in_order)


class _SplitWriter:
    """The writer of one split's files, which it fills one after another.

    They get their names last, because a shard's name holds the number of shards, and `max_size` leaves that open.
    """

    def __init__(self, target: Location, layout: Layout, targets: Targets) -> None:
        self.target = target
        self.expected_records = 0
        self._layout = layout
        self._targets = targets
        self._drafts: list[str] = []
        self._record_counts: list[int] = []
        self._bytes_in_file = 0
        self._writer: Any = None
        if not layout.max_size:
            for name in self._names(layout.shards or 1):
                targets.check(name)

    def write(self, payload: bytes) -> None:
        size = len(payload) + OVERHEAD
        if not self._drafts or self._is_full(size):
            self._start_file()
        self._writer.write(payload)
        self._record_counts[-1] += 1
        self._bytes_in_file += size

    def finish(self) -> list[WrittenFile]:
        """Add the files that got no records, and hand all drafts over for publishing."""
        while len(self._drafts) < (self._layout.shards or 1):
            self._start_file()
        self.close()
        files = []
        names = self._names(len(self._drafts))
        for draft, name, records in zip(self._drafts, names, self._record_counts, strict=True):
            self._targets.assign(draft, name)
            files.append(WrittenFile(display_name(name), records))
        return files

    def close(self) -> None:
        if self._writer is not None:
            self._writer.close()

    def _names(self, files: int) -> list[Location]:
        if self._layout.is_sharded and isinstance(self.target, str):
            return list(shard_paths(self.target, files, compression=self._layout.compression))
        return [self.target]

    def _is_full(self, next_size: int) -> bool:
        """Whether a record of `next_size` bytes belongs in a new file."""
        if self._layout.shards:
            quota, longer_shards = divmod(self.expected_records, self._layout.shards)
            if len(self._drafts) <= longer_shards:
                quota += 1
            return self._record_counts[-1] >= quota
        if self._layout.max_size:
            return self._bytes_in_file + next_size > self._layout.max_size
        return False

    def _start_file(self) -> None:
        self.close()
        draft = self._targets.scratch(self.target)
        self._drafts.append(draft)
        self._record_counts.append(0)
        self._bytes_in_file = 0
        self._writer = RecordWriter(draft, **self._layout.writer_options)


def _split_target(target: Location, split: str) -> Location:
    """The target of one split. Its name replaces "{split}", or else goes where a shard's number would."""
    if split == UNSPLIT or not isinstance(target, str):
        return target
    if "{split}" in target:
        return target.replace("{split}", split)
    stem, suffix = split_suffix(target)
    return f"{stem}-{split}{suffix}"


def _apportion(total: int, shares: list[float]) -> list[int]:
    """Whole numbers that add up to `total`, each within one of its share: the method of largest remainders."""
    exact = np.array(shares) * total / sum(shares)
    sizes = np.floor(exact).astype(np.int64)
    left_over = total - sizes.sum()
    by_largest_remainder = np.argsort(sizes - exact, kind="stable")
    sizes[by_largest_remainder[:left_over]] += 1
    return [int(size) for size in sizes]


def _shuffled(payloads: Iterable[bytes], copy: IO[bytes], random: np.random.RandomState) -> Iterator[tuple[int, bytes]]:
    """Each payload with its number in the source, in random order. All go into `copy` first, to be fetched from it."""
    offsets = array("q", [0])
    for payload in payloads:
        copy.write(payload)
        offsets.append(offsets[-1] + len(payload))
    for number in random.permutation(len(offsets) - 1):
        start, end = offsets[number], offsets[number + 1]
        copy.seek(start)
        yield number, copy.read(end - start)
