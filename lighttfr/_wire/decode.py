"""A block of Examples, with every entry of every record read in the same few array steps.

Only the plain layout of `entries` is understood, in any key order. A record that deviates in any way is left to
`reference`, which defines what is right.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .._bytes import Array, Spans, as_indexes, offsets_of, take
from . import varint
from .fields import FEWEST_RECORDS, UnusualError, WireSpans
from .heads import FIELD_1, Heads, read_heads
from .keys import group_by_key
from .lists import Kind, Lists

_MOST_ATTEMPTS = 6


@dataclass
class BlockLists:
    """`mixed` features change their kind within the block. `unusual` records are in none of the other fields."""

    lists: dict[str, Lists] = field(default_factory=dict)
    kindless: dict[str, Array] = field(default_factory=dict)
    mixed: set[str] = field(default_factory=set)
    unusual: Array = field(default_factory=lambda: np.empty(0, np.int64))


class _Features(NamedTuple):
    """For each key: its kind, or NONE if it has several, and whether each of its lists could be one value."""

    kinds: Array
    could_be_scalar: Array


def decode_block(payloads: Spans, wanted: Collection[str] | None = None) -> BlockLists:
    """The values of features that are not `wanted` are stepped over unread."""
    usual = np.ones(len(payloads.starts), bool)
    for _ in range(_MOST_ATTEMPTS):
        rows = np.flatnonzero(usual)
        if len(rows) < FEWEST_RECORDS:
            break
        starts = payloads.starts[rows]
        try:
            decoded = _decode(WireSpans(payloads.data, rows, starts, starts + payloads.sizes[rows]), wanted)
        except UnusualError as error:
            usual[error.rows] = False
        else:
            decoded.unusual = np.flatnonzero(~usual)
            return decoded
    return BlockLists(unusual=np.arange(len(usual)))


def _decode(records: WireSpans, wanted: Collection[str] | None) -> BlockLists:
    decoded = BlockLists()
    entries, _ = records.only(FIELD_1).split()
    if not len(entries.rows):
        return decoded
    numbers, heads = read_heads(entries)
    if wanted is not None:
        chosen = np.flatnonzero(take(take(np.array([name in wanted for name in heads.names]), heads.keys), numbers))
        entries, numbers = entries.select(chosen), take(numbers, chosen)
    order, repeats = group_by_key(take(heads.keys, numbers), entries.rows)
    if len(repeats):
        raise UnusualError(repeats)
    if order is not None:
        entries, numbers = entries.select(order), take(numbers, order)

    if not heads.kinds.all():
        has_kind = take(heads.kinds > 0, numbers)
        kindless, typed = np.flatnonzero(~has_kind), np.flatnonzero(has_kind)
        rows = entries.rows[kindless]
        decoded.kindless = {heads.names[key]: rows[part] for key, part in _by_key(heads, numbers[kindless])}
        entries, numbers = entries.select(typed), take(numbers, typed)

    features = _summarise(heads)
    # Lists of several strings are still to be split. Of all others, the one run is what counts.
    is_list = (heads.kinds == Kind.BYTES) & ~take(features.could_be_scalar, heads.keys)
    entries.starts = entries.starts + take(np.where(is_list, heads.list_offsets, heads.run_offsets), numbers)
    _read_values(decoded, heads.names, features, entries, _by_key(heads, numbers))
    return decoded


def _by_key(heads: Heads, numbers: Array) -> list[tuple[int, slice]]:
    """Each key of entries that are sorted by key, and where it stands."""
    cuts = take(heads.keys, numbers).searchsorted(np.arange(len(heads.names) + 1)).tolist()
    return [(key, slice(start, stop)) for key, (start, stop) in enumerate(pairwise(cuts)) if start < stop]


def _summarise(heads: Heads) -> _Features:
    def any_head(holds: Array) -> Array:
        return np.bincount(as_indexes(heads.keys.compress(holds)), minlength=len(heads.names)) > 0

    has = np.array([any_head(heads.kinds == kind) for kind in (Kind.BYTES, Kind.FLOAT, Kind.INT64)])
    longest = take(np.array([0, np.inf, 4, varint.LONGEST]), heads.kinds)
    is_short = heads.is_one_run & (heads.run_sizes <= longest) & ((heads.run_sizes > 0) | (heads.kinds == Kind.BYTES))
    return _Features((has.argmax(axis=0) + 1) * (has.sum(axis=0) == 1), ~any_head(~is_short & (heads.kinds > 0)))


def _read_values(
    decoded: BlockLists, names: list[str], features: _Features, bodies: WireSpans, parts: list[tuple[int, slice]]
) -> None:
    """Scalars of one kind are read together, because a table may have a thousand."""
    kinds, could_be_scalar = features.kinds.tolist(), features.could_be_scalar.tolist()
    scalars: dict[int, dict[str, slice]] = {}
    data = bodies.data.data
    for key, part in parts:
        name, kind = names[key], kinds[key]
        if kind == Kind.NONE:
            decoded.mixed.add(name)
        elif could_be_scalar[key] and (kind != Kind.INT64 or _starts_with_one_integer(data, bodies, part.start)):
            scalars.setdefault(kind, {})[name] = part
        else:
            decoded.lists[name] = _read_lists(kind, bodies.select(part))

    for kind, members in scalars.items():
        spans = bodies.joined(list(members.values())).spans()
        single, values = varint.read_if_single(spans) if kind == Kind.INT64 else (None, _as_kind(kind, spans))
        all_single, ones, start = single is None or single.all(), np.ones(len(spans.sizes), np.int64), 0
        for name, part in members.items():
            own = slice(start, start := start + part.stop - part.start)
            if all_single or single[own].all():  # type: ignore[index]
                own_values = values.select(own) if isinstance(values, Spans) else values[own]
                decoded.lists[name] = Lists(bodies.rows[part], ones[own], own_values, are_single=True)
            else:
                decoded.lists[name] = _read_lists(kind, bodies.select(part))


def _starts_with_one_integer(data: memoryview, bodies: WireSpans, index: int) -> bool:
    return min(data[bodies.starts[index] : bodies.ends[index] - 1], default=0x80) >= 0x80


def _as_kind(kind: int, spans: Spans) -> Array | Spans:
    return spans if kind == Kind.BYTES else spans.join().view("<f4")


def _read_lists(kind: int, bodies: WireSpans) -> Lists:
    if kind == Kind.BYTES:
        return _read_strings(bodies)
    runs = bodies.spans()
    if kind == Kind.FLOAT:
        return Lists(bodies.rows, runs.sizes >> 2, _as_kind(kind, runs))
    try:
        values, before = varint.unpack(runs.join(), offsets_of(runs.sizes))
    except ValueError:
        raise UnusualError(bodies.rows) from None
    return Lists(bodies.rows, np.diff(before), values)


def _read_strings(lists: WireSpans) -> Lists:
    whole, steps = lists.split()
    strings = whole.only(FIELD_1)
    counts = np.bincount(as_indexes(whole.rows), minlength=lists.rows[-1] + 1).astype(np.int64, copy=False)
    if len(steps) > 1:
        firsts, order = offsets_of(counts), np.empty(len(strings.rows), np.int64)
        order[np.concatenate([firsts[rows] + step for step, rows in enumerate(steps)])] = np.arange(len(order))
        strings = strings.select(order)
    return Lists(lists.rows, counts[lists.rows], strings.spans())
