"""TFDS's syntax for splits, such as "train[:80%]+test", resolved into ranges of records in shards."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from .._errors import SchemaError, list_names

_TERM = re.compile(r"(?P<name>[\w-]+)(\[(?P<slice>[^][]*)\])?")
_BOUND = re.compile(r"((?P<number>-?[\d_.]+)(?P<unit>%|shard)?)?")
_EXAMPLES = "'train', 'train[:100]', 'train[-10%:]', 'train[2shard]', 'train+test' or 'all'"


class ShardInfo(NamedTuple):
    """A shard as `dataset_info.json` lists it: its file's name, and how many records it has.

    `mean_record_size` is that of the payloads of its whole split, or 0 if the folder does not say.
    """

    name: str
    length: int
    mean_record_size: int


class ShardRange(NamedTuple):
    """The records of a shard from `start` up to `stop`."""

    shard: ShardInfo
    start: int
    stop: int

    @property
    def size(self) -> int:
        return self.stop - self.start

    @property
    def is_whole(self) -> bool:
        return self.size == self.shard.length


def resolve_split(split: str, splits: Mapping[str, list[ShardInfo]]) -> list[ShardRange]:
    """The ranges that a split stands for, in order."""
    if not isinstance(split, str):
        raise TypeError(f"a split is a str, such as {_EXAMPLES}; got {split!r}")
    terms = [split] if split in splits else [term.strip() for term in split.split("+")]
    return [found for term in terms for found in _resolve_term(term, splits)]


def _resolve_term(term: str, splits: Mapping[str, list[ShardInfo]]) -> Iterator[ShardRange]:
    if term in splits or term == "all":
        for name in [term] if term in splits else splits:
            yield from (ShardRange(shard, 0, shard.length) for shard in splits[name])
        return
    match = _TERM.fullmatch(term)
    if match is None:
        raise _malformed(term)
    if match["name"] not in splits:
        reason = "'all' cannot be sliced" if match["name"] == "all" else f"there is no split {match['name']!r}"
        raise SchemaError(f"{reason}; the splits are {list_names(splits)}")
    shards = splits[match["name"]]
    start, stop = _record_bounds(term, match["slice"], [shard.length for shard in shards])
    for shard in shards:
        found = ShardRange(shard, max(start, 0), min(stop, shard.length))
        if found.size > 0:
            yield found
        start, stop = start - shard.length, stop - shard.length


def _record_bounds(term: str, text: str, lengths: list[int]) -> tuple[int, int]:
    """The first record of a slice and the one after its last, counted from the start of the split."""
    start, stop, unit = _parse_slice(term, text)
    if unit == "shard":
        # As in TFDS, an end of 0 is the end of the split, which is what makes "[-1shard]" the last shard.
        return sum(lengths[: int(start or 0)]), sum(lengths[: int(stop) if stop else None])
    total = sum(lengths)

    def position(bound: float) -> int:
        if abs(bound) > (100 if unit == "%" else total):
            raise SchemaError(f"{term!r} reaches beyond the split, which has {total} records")
        # TFDS rounds a half to the even number too.
        records = round(bound * total / 100.0) if unit == "%" else int(bound)
        return records + total if records < 0 else records

    return position(start or 0), total if stop is None else position(stop)


def _parse_slice(term: str, text: str) -> tuple[float | None, float | None, str | None]:
    """The two bounds between the brackets, and their unit. A unit on either bound counts for both."""
    parts = text.split(":")
    bounds = [bound for part in parts if (bound := _BOUND.fullmatch(part.strip()))]
    units = {bound["unit"] for bound in bounds} - {None}
    if len(bounds) != len(parts) or len(units) > 1:
        raise _malformed(term)
    unit = units.pop() if units else None
    parse = float if unit == "%" else int
    try:
        numbers = [parse(bound["number"]) if bound["number"] else None for bound in bounds]
    except ValueError:
        raise _malformed(term) from None
    if len(numbers) == 1 and unit == "shard":
        return numbers[0], (numbers[0] or 0) + 1, unit
    if len(numbers) != 2:
        raise _malformed(term)
    return numbers[0], numbers[1], unit


def _malformed(term: str) -> SchemaError:
    return SchemaError(f"{term!r} is no split; write one like {_EXAMPLES}")
