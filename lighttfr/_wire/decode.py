"""A block of records as flat lists, read a feature at a time and not a record at a time.

1. All records are split into their entries (`spans`).
2. Each entry gets its key and kind (`heads`).
3. The entries are ordered by key (`keys`), so that those of one feature lie side by side.
4. Each feature's values are gathered from all its entries at once (`values`).

The feature lists of a SequenceExample go through `steps`. Only the usual form that `entries` shows is understood, in
any key order. A record that deviates in any way is left to `reference`, which defines what is right. So is a whole
block of very few and short records.
"""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from .._bytes import Array, Spans, as_indexes, take
from . import varint
from .heads import Heads, read_heads
from .keys import group_by_key, slices_by_key
from .lists import BlockLists, Kind, Lists
from .spans import FIELD_1, FIELD_2, UnusualError, WireSpans
from .steps import read_feature_lists
from .values import is_one_integer, read_floats, read_lists

# Below both of these, the fixed cost of the NumPy calls is more than protobuf takes.
_FEWEST_RECORDS, _FEWEST_BYTES = 6, 1 << 18
# An attempt stops at the first check that some records fail, and the next goes without them.
_MOST_ATTEMPTS = 6
# By kind, the most bytes that one value takes.
_LONGEST_VALUE = np.array([0, np.inf, 4, varint.LONGEST])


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
        if len(rows) < _FEWEST_RECORDS and payloads.sizes[rows].sum() < _FEWEST_BYTES:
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


def locate_values(records: WireSpans) -> dict[str, tuple[int, WireSpans]]:
    """For Examples that agree on each feature's kind: that kind, and the bodies of its lists, by name."""
    if (found := _find_entries(records.only_field(FIELD_1), None)) is None:
        return {}
    entries, heads = found
    kinds = _kind_of_each_key(heads).tolist()
    bodies = _bodies(entries, heads, could_be_scalar=np.zeros(len(kinds), bool))
    return {heads.names[key]: (kinds[key], bodies.select(part)) for key, part in _slices_by_key(entries, heads)}


def _decode(records: WireSpans, wanted: Collection[str] | None) -> BlockLists:
    block = BlockLists()
    contexts, list_holders = _split_records(records)
    if list_holders is not None:
        block.feature_lists = read_feature_lists(list_holders, wanted)
    if (found := _find_entries(contexts, wanted)) is None:
        return block
    entries, heads = found
    if not heads.kinds.all():
        has_kind = entries.look_up(heads.kinds != Kind.NONE)
        block.kindless = _rows_by_name(entries.select(np.flatnonzero(~has_kind)), heads)
        entries = entries.select(np.flatnonzero(has_kind))
    _read_values(block, entries, heads)
    return block


def _split_records(records: WireSpans) -> tuple[WireSpans, WireSpans | None]:
    """The features of each record, and its feature lists if any record has some. Either may be empty."""
    data, rows, starts, ends = records.data, records.rows, records.starts, records.ends
    has_context = (starts < ends) & (records.tags() == FIELD_1)
    if has_context.all():
        contexts = records.first_field(None)
    else:
        contexts, chosen = WireSpans(data, rows, starts.copy(), starts.copy()), np.flatnonzero(has_context)
        found = records.select(chosen).first_field(None)
        contexts.starts[chosen], contexts.ends[chosen] = found.starts, found.ends
    if np.array_equal(contexts.ends, ends):
        return contexts, None
    records.require(contexts.ends <= ends)
    return contexts, WireSpans(data, rows, contexts.ends, ends).only_field(FIELD_2)


def _find_entries(contexts: WireSpans, wanted: Collection[str] | None) -> tuple[_Entries, Heads] | None:
    """The entries in the order of their keys, and their heads. None if no record has any."""
    spans = contexts.split_fields()
    if not len(spans.rows):
        return None
    head_numbers, heads = read_heads(spans)
    entries = _Entries(spans, head_numbers)
    if wanted is not None:
        entries = _keep_wanted(entries, heads, wanted)
    return _order_by_key(entries, heads), heads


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
    return slices_by_key(entries.look_up(heads.keys), len(heads.names))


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
        elif is_candidate[key] and (kind != Kind.INT64 or is_one_integer(bodies, part.start)):
            scalars[kind][name] = part
        else:
            block.lists[name] = read_lists(kind, bodies.select(part))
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


def _read_scalars(kind: int, bodies: WireSpans, parts: dict[str, slice]) -> dict[str, Lists]:
    """Features of one kind that seem to be scalars. They are read together, because a table may have a thousand."""
    runs = bodies.select_all(list(parts.values())).as_strings()
    values: Array | Spans = runs
    is_single = None
    if kind == Kind.FLOAT:
        values = read_floats(runs)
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
            lists[name] = read_lists(kind, bodies.select(part))
    return lists
