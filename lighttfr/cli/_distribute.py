"""Dealing payloads, untouched, into TFRecord files: shuffled, split and sharded."""

import os
import tempfile
from argparse import Namespace
from array import array
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import Any

import numpy as np

from .. import RecordReader, RecordWriter, count, shard_paths
from ._sources import Sources
from ._targets import Targets
from ._terminal import UsageError, progress, working

_FRAMING_BYTES = 16


class Distribution:
    """The files that the options ask for. Their names are checked before any work is done."""

    def __init__(self, arguments: Namespace, targets: Targets) -> None:
        self._arguments, self._targets = arguments, targets
        self._shares: dict[str, float] = arguments.split or {"": 1.0}
        self.is_plain = not (arguments.split or arguments.shards or arguments.max_size or arguments.shuffle)
        if arguments.target == "-" and (arguments.split or arguments.shards or arguments.max_size):
            raise UsageError("--split, --shards and --max-size make several files, so the target cannot be -")
        self._parts = [_Part(_split_path(arguments.target, name), arguments, targets) for name in self._shares]
        self.first_name = self._parts[0].name
        self._splits: Any = None

    def write(self, sources: Sources) -> list[tuple[str, int]]:
        """Returns the name and the number of records of each file."""
        arguments = self._arguments
        # Unlike NumPy's newer generators, this one gives the same numbers in every version.
        random = np.random.RandomState(arguments.seed)
        if arguments.split or arguments.shards:
            with working("counting"):
                sizes = _apportion(count(sources.rewound()), list(self._shares.values()))
            for part, size in zip(self._parts, sizes, strict=True):
                part.expected = size
            if arguments.split:
                self._splits = random.permutation(np.repeat(np.arange(len(sizes), dtype=np.int32), sizes))
        payloads = RecordReader(sources.rewound())
        with ExitStack() as stack:
            records: Iterable[tuple[int, bytes]] = enumerate(payloads)
            if arguments.shuffle:
                folder = os.path.dirname(self._targets.scratch(self.first_name))
                records = _shuffled(payloads, stack.enter_context(tempfile.TemporaryFile(dir=folder)), random)
            for part in self._parts:
                stack.callback(part.close)
            for number, payload in progress(records):
                self._parts[0 if self._splits is None else self._splits[number]].write(payload)
            return [file for part in self._parts for file in part.finish()]

    def split_of(self, number: int) -> str:
        """Where a record of the source went."""
        return "" if self._splits is None else list(self._shares)[int(self._splits[number])]


def compression_options(arguments: Namespace) -> dict[str, Any]:
    compression = {None: "infer", "none": None}.get(arguments.compression, arguments.compression)
    return {"compression": compression, "compression_level": arguments.compression_level}


class _Part:
    """The files of one split, filled one after another."""

    def __init__(self, name: str, arguments: Namespace, targets: Targets) -> None:
        self.name = name
        self.expected = 0
        self._targets, self._options = targets, compression_options(arguments)
        self._shards, self._max_size = arguments.shards, arguments.max_size
        self._drafts: list[str] = []
        self._counts: list[int] = []
        self._size = 0
        self._writer: Any = None
        for known in [] if self._max_size else self._names(self._shards):
            targets.check(known)

    def write(self, payload: bytes) -> None:
        size = len(payload) + _FRAMING_BYTES
        if not self._drafts or self._is_full(size):
            self._start_file()
        self._writer.write(payload)
        self._counts[-1] += 1
        self._size += size

    def finish(self) -> list[tuple[str, int]]:
        while len(self._drafts) < (self._shards or 1):
            self._start_file()
        self.close()
        names = self._names(len(self._drafts))
        for draft, name in zip(self._drafts, names, strict=True):
            self._targets.assign(draft, name)
        return list(zip(names, self._counts, strict=True))

    def close(self) -> None:
        if self._writer:
            self._writer.close()

    def _names(self, files: int) -> list[str]:
        if self._shards or self._max_size:
            return shard_paths(self.name, files, compression=self._options["compression"])
        return [self.name]

    def _is_full(self, next_size: int) -> bool:
        if self._shards:
            even, extra = divmod(self.expected, self._shards)
            return bool(self._counts[-1] >= even + (len(self._counts) <= extra))
        return bool(self._max_size and self._size + next_size > self._max_size)

    def _start_file(self) -> None:
        self.close()
        self._drafts.append(self._targets.scratch(self.name))
        self._counts.append(0)
        self._size = 0
        self._writer = RecordWriter(self._drafts[-1], **self._options)


def _split_path(target: str, split: str) -> str:
    if not split:
        return target
    if "{split}" in target:
        return target.replace("{split}", split)
    # The name goes where a shard's number would.
    stem, _, suffix = shard_paths(target, 1)[0].rpartition("-00000-of-00001")
    return f"{stem}-{split}{suffix}"


def _apportion(total: int, shares: list[float]) -> list[int]:
    """Whole numbers that add up to `total`, each within one of its share."""
    exact = np.array(shares) * total / sum(shares)
    sizes = np.floor(exact).astype(np.int64)
    sizes[np.argsort(sizes - exact, kind="stable")[: total - sizes.sum()]] += 1
    return list(map(int, sizes))


def _shuffled(payloads: Iterable[bytes], scratch: Any, random: Any) -> Iterator[tuple[int, bytes]]:
    """Each payload with its number in the source. Memory holds only their places."""
    bounds = array("q", [0])
    for payload in progress(payloads):
        bounds.append(bounds[-1] + scratch.write(payload))
    for number in random.permutation(len(bounds) - 1):
        scratch.seek(bounds[number])
        yield number, scratch.read(bounds[number + 1] - bounds[number])
