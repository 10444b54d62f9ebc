"""A block of Examples as flat lists, read a feature at a time and not a record at a time.

1. All records are split into their entries (`spans`).
2. Each entry gets its key and kind (`heads`).
3. The entries are ordered by key (`keys`), so that those of one feature lie side by side.
4. Each feature's values are gathered from all its entries at once.

Only the usual form that `entries` shows is understood, in any key order. A record that deviates in any way is left to
`reference`, which defines what is right. So is a whole block of very few records.
"""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .._bytes import Array, Spans, as_indexes, offsets_of, take
from . import varint
from .heads import Heads, read_heads
from .keys import group_by_key
from .lists import Kind, Lists
from .spans import FEWEST_RECORDS, FIELD_1, UnusualError, WireSpans

# An attempt stops at the first check that some records fail, and the next goes without them.
_MOST_ATTEMPTS = 6
# By kind, the most bytes that one value takes.
_LONGEST_VALUE = np.array([0, np.inf, 4, varint.LONGEST])


@dataclass
class BlockLists:
    """What was read from a block, and what is left to be read a record at a time."""

    lists: dict[str, Lists] = field(default_factory=dict)
    # For each name, the records that have it with no kind.
    kindless: dict[str, Array] = field(default_factory=dict)
    # Features whose kind differs between records. Their values were not read.
    mixed: set[str] = field(default_factory=set)
    # Records that deviate from the usual form. They are in none of the above.
    unusual: Array = field(default_factory=lambda: np.empty(0, np.int64))


class _Entries(NamedTuple):
    """Entries of a block, and for each the number of its head."""

    spans: WireSpans
    head_numbers: Array

    def select(self, which: Array) -> "_Entries":
        return _Entries(self.spans.select(which), take(self.head_numbers, which))

    def look_up(self, for_each_head: Array) -> Array:
        return take(for_each_head, self.head_numbers)


def decode_block(payloads: Spans, wanted: Collection[str] | None = None) -> BlockLists:
    """The lists of all features, or of the `wanted` ones. The values of others are stepped over unread."""
    is_usual = np.ones(len(payloads.starts), bool)
    for _ in range(_MOST_ATTEMPTS):
        rows = np.flatnonzero(is_usual)
        if len(rows) < FEWEST_RECORDS:
            break
        starts = payloads.starts[rows]
        try:
            block = _decode(WireSpans(payloads.data, rows, starts, starts + payloads.sizes[rows]), wanted)
        except UnusualError as error:
            is_usual[error.rows] = False
        else:
            block.unusual = np.flatnonzero(~is_usual)
            return block
    return BlockLists(unusual=np.arange(len(is_usual)))


def _decode(records: WireSpans, wanted: Collection[str] | None) -> BlockLists:
    block = BlockLists()
    spans, _ = records.only_field(FIELD_1).split_fields()
    if not len(spans.rows):
        return block
    head_numbers, heads = read_heads(spans)
    entries = _Entries(spans, head_numbers)
    if wanted is not None:
        entries = _keep_wanted(entries, heads, wanted)
    entries = _order_by_key(entries, heads)
    if not heads.kinds.all():
        has_kind = entries.look_up(heads.kinds != Kind.NONE)
        block.kindless = _rows_by_name(entries.select(np.flatnonzero(~has_kind)), heads)
        entries = entries.select(np.flatnonzero(has_kind))
    _read_values(block, entries, heads)
    return block


def _keep_wanted(entries: _Entries, heads: Heads, wanted: Collection[str]) -> _Entries:
    is_key_wanted = np.array([name in wanted for name in heads.names])
    is_head_wanted = take(is_key_wanted, heads.keys)
    return entries.select(np.flatnonzero(entries.look_up(is_head_wanted)))


def _order_by_key(entries: _Entries, heads: Heads) -> _Entries:
    order, rows_with_a_key_twice = group_by_key(entries.look_up(heads.keys), entries.spans.rows)
    if len(rows_with_a_key_twice):
        raise UnusualError(rows_with_a_key_twice)
    return entries if order is None else entries.select(order)


def _slices_by_key(entries: _Entries, heads: Heads) -> list[tuple[int, slice]]:
    """For entries that are ordered by key: each key that occurs, and where its entries stand."""
    cuts = entries.look_up(heads.keys).searchsorted(np.arange(len(heads.names) + 1)).tolist()
    return [(key, slice(start, stop)) for key, (start, stop) in enumerate(pairwise(cuts)) if start < stop]


def _rows_by_name(entries: _Entries, heads: Heads) -> dict[str, Array]:
    return {heads.names[key]: entries.spans.rows[part] for key, part in _slices_by_key(entries, heads)}


def _read_values(block: BlockLists, entries: _Entries, heads: Heads) -> None:
    could_be_scalar = _keys_that_could_be_scalars(heads)
    bodies = _bodies(entries, heads, could_be_scalar)
    kinds, is_candidate = _kind_of_each_key(heads).tolist(), could_be_scalar.tolist()
    scalars: dict[int, dict[str, slice]] = defaultdict(dict)
    for key, part in _slices_by_key(entries, heads):
        name, kind = heads.names[key], kinds[key]
        if kind == Kind.NONE:
            block.mixed.add(name)
        elif is_candidate[key] and (kind != Kind.INT64 or _is_one_integer(bodies, part.start)):
            scalars[kind][name] = part
        else:
            block.lists[name] = _read_lists(kind, bodies.select(part))
    for kind, parts in scalars.items():
        block.lists.update(_read_scalars(kind, bodies, parts))


def _keys_with(heads: Heads, is_chosen: Array) -> Array:
    """For each key, whether one of the chosen heads has it."""
    return np.bincount(as_indexes(heads.keys.compress(is_chosen)), minlength=len(heads.names)) > 0


def _kind_of_each_key(heads: Heads) -> Array:
    """NONE for a key that has several kinds."""
    kinds = [Kind.BYTES, Kind.FLOAT, Kind.INT64]
    has_kind = np.array([_keys_with(heads, heads.kinds == kind) for kind in kinds])
    has_one_kind = has_kind.sum(axis=0) == 1
    first_kind = take(np.array(kinds), has_kind.argmax(axis=0))
    return np.where(has_one_kind, first_kind, Kind.NONE)


def _keys_that_could_be_scalars(heads: Heads) -> Array:
    """For each key, whether all its lists have the size of one value. A few small integers have that size too."""
    fits_one_value = heads.run_sizes <= take(_LONGEST_VALUE, heads.kinds)
    # An empty run is a string, but is no number.
    holds_a_value = (heads.run_sizes > 0) | (heads.kinds == Kind.BYTES)
    could_be_scalar = heads.is_one_run & fits_one_value & holds_a_value
    return ~_keys_with(heads, ~could_be_scalar & (heads.kinds != Kind.NONE))


def _bodies(entries: _Entries, heads: Heads, could_be_scalar: Array) -> WireSpans:
    """Each entry without its head: the one run, or for a list of strings the whole list, which is still to be split."""
    is_list_of_strings = (heads.kinds == Kind.BYTES) & ~take(could_be_scalar, heads.keys)
    head_sizes = np.where(is_list_of_strings, heads.list_offsets, heads.run_offsets)
    spans = entries.spans
    # In place, since the heads have been read.
    spans.starts += entries.look_up(head_sizes)
    return spans


def _is_one_integer(bodies: WireSpans, index: int) -> bool:
    """A look at one body, which spares most lists of small integers a vain attempt to read them as scalars."""
    all_but_last_byte = bodies.data.data[bodies.starts[index] : bodies.ends[index] - 1]
    return min(all_but_last_byte, default=varint.MORE) >= varint.MORE


def _read_scalars(kind: int, bodies: WireSpans, parts: dict[str, slice]) -> dict[str, Lists]:
    """Features of one kind that seem to be scalars. They are read together, because a table may have a thousand."""
    runs = bodies.select_all(list(parts.values())).as_strings()
    values: Array | Spans = runs
    is_single = None
    if kind == Kind.FLOAT:
        values = _floats(runs)
    elif kind == Kind.INT64:
        is_single, values = varint.read_if_single(runs)
        if is_single.all():
            is_single = None

    ones = np.ones(len(runs.sizes), np.int64)
    lists, stop = {}, 0
    for name, part in parts.items():
        start, stop = stop, stop + part.stop - part.start
        own = slice(start, stop)
        if is_single is None or is_single[own].all():
            own_values = values.select(own) if isinstance(values, Spans) else values[own]
            lists[name] = Lists(bodies.rows[part], ones[own], own_values, are_single=True)
        else:
            lists[name] = _read_lists(kind, bodies.select(part))
    return lists


def _floats(runs: Spans) -> Array:
    return runs.join().view("<f4")


def _read_lists(kind: int, bodies: WireSpans) -> Lists:
    if kind == Kind.BYTES:
        return _read_strings(bodies)
    runs = bodies.as_strings()
    if kind == Kind.FLOAT:
        return Lists(bodies.rows, runs.sizes >> 2, _floats(runs))
    try:
        values, values_before_each_run = varint.unpack(runs.join(), offsets_of(runs.sizes))
    except ValueError:
        raise UnusualError(bodies.rows) from None
    return Lists(bodies.rows, np.diff(values_before_each_run), values)


def _read_strings(lists: WireSpans) -> Lists:
    fields, rounds = lists.split_fields()
    strings = fields.only_field(FIELD_1)
    counts = np.bincount(as_indexes(fields.rows), minlength=lists.rows[-1] + 1).astype(np.int64, copy=False)
    if len(rounds) > 1:
        strings = strings.select(_order_by_record(rounds, counts))
    return Lists(lists.rows, counts[lists.rows], strings.as_strings())


def _order_by_record(rounds: list[Array], counts: Array) -> Array:
    """For strings that came in rounds, the order that puts those of each record together."""
    firsts = offsets_of(counts)
    places = np.concatenate([firsts[rows] + number for number, rows in enumerate(rounds)])
    order = np.empty(len(places), np.int64)
    order[places] = np.arange(len(places))
    return order
