"""The feature lists of a block of SequenceExamples, read a list at a time and not a step at a time.

A feature list is a list of lists. So its steps in all records are found first, and are then read as the entries of one
feature are. Steps of one size lie at equal distances. Others are found by one cursor a record, in lock step.
"""

from collections.abc import Collection
from functools import cache

import numpy as np

from .._bytes import Array, as_indexes, items_at, offsets_of, take
from . import entries
from .heads import decode_keys, open_features, split_entries
from .keys import group_by_key, slices_by_key
from .lists import KIND_OF_TAG, FeatureLists, Kind, Lists
from .spans import FIELD_1, UnusualError, WireSpans
from .values import read_lists, read_runs

# In a step of up to this size every length is one byte, so its head follows from its kind and its size.
_LONGEST_SHORT_STEP = 129
_SHORT_HEAD_SIZE = 6
_SHORT_HEAD_BITS = np.uint64((1 << 8 * _SHORT_HEAD_SIZE) - 1)
_KIND_TAG_AT = 2


def read_feature_lists(holders: WireSpans, wanted: Collection[str] | None) -> dict[str, FeatureLists | None]:
    """The feature lists in each record's `FeatureLists` message, by key. None is for one whose steps differ in kind."""
    list_entries = holders.split_fields()
    if not len(list_entries.rows):
        return {}
    keys, bodies = split_entries(list_entries)
    names, key_numbers = decode_keys(keys)
    order, rows_with_a_key_twice = group_by_key(key_numbers, bodies.rows)
    if len(rows_with_a_key_twice):
        raise UnusualError(rows_with_a_key_twice)
    if order is not None:
        bodies, key_numbers = bodies.select(order), take(key_numbers, order)
    return {
        names[key]: _read_one(bodies.select(part))
        for key, part in slices_by_key(key_numbers, len(names))
        if wanted is None or names[key] in wanted
    }


def _read_one(bodies: WireSpans) -> FeatureLists | None:
    if np.array_equal(bodies.starts, bodies.ends):
        return FeatureLists(bodies.rows, np.zeros(len(bodies.rows), np.int64), None)
    even = _split_even_steps(bodies)
    steps, counts = even or bodies.split_in_order()
    lists = _read_short_steps(steps) or (even and _read_like_first(steps)) or _read_any_steps(steps)
    return None if lists is None else FeatureLists(bodies.rows, counts, lists)


def _split_even_steps(bodies: WireSpans) -> tuple[WireSpans, Array] | None:
    """The steps and their number in each record, if all have the size of the first."""
    data, body_starts, body_sizes = bodies.as_strings()
    first_body = bodies.select(np.flatnonzero(body_sizes)[:1])
    first_step = first_body.first_field(FIELD_1)
    start = first_body.starts.item()
    size = first_step.ends.item() - start
    counts = body_sizes // size
    if not np.array_equal(counts * size, body_sizes):
        return None

    repeats, steps_before = as_indexes(counts), offsets_of(counts)
    starts = np.repeat(body_starts - steps_before[:-1] * size, repeats)
    starts += np.arange(0, steps_before[-1] * size, size, dtype=np.int64)
    for place in range(1, first_step.starts.item() - start):
        has_other_length = take(data[place:], starts) != data[start + place]
        if has_other_length.any():
            return None
    return WireSpans(data, np.repeat(bodies.rows, repeats), starts, starts + size), counts


def _read_short_steps(steps: WireSpans) -> Lists | None:
    """A shortcut for steps that are all short, and each one run of one kind: their heads are compared, not parsed."""
    data, starts, sizes = steps.as_strings()
    kind = KIND_OF_TAG.get(data.item(starts.item(0) + _KIND_TAG_AT))
    if kind is None or sizes.max() > _LONGEST_SHORT_STEP:
        return None
    heads = items_at(data, starts, "<u8") & _SHORT_HEAD_BITS
    if not np.array_equal(heads, take(_short_heads(kind), sizes)):
        return None
    return read_runs(kind, WireSpans(data, steps.rows, starts + _SHORT_HEAD_SIZE, steps.ends))


@cache
def _short_heads(kind: Kind) -> Array:
    """By the size of a short step, its head as a word. A size that no such step has gets a word that no head is."""
    heads = np.full(_LONGEST_SHORT_STEP + 1, ~np.uint64(0))
    for size in range(_SHORT_HEAD_SIZE, len(heads), 4 if kind is Kind.FLOAT else 1):
        heads[size] = int.from_bytes(entries.step_head(kind, size - _SHORT_HEAD_SIZE, True), "little")
    return heads


def _read_like_first(steps: WireSpans) -> Lists | None:
    """A shortcut for steps of one size that are each one run: the first is parsed, and the others' heads compared."""
    kinds, _, run_starts, is_one_run = open_features(steps.select(slice(1)).only_field(FIELD_1))
    if not is_one_run.item():
        return None
    head_size = run_starts.item() - steps.starts.item(0)
    heads = items_at(steps.data, steps.starts, f"V{head_size}").tobytes()
    if heads != heads[:head_size] * len(steps.rows):
        return None
    return read_runs(kinds.item(), WireSpans(steps.data, steps.rows, steps.starts + head_size, steps.ends))


def _read_any_steps(steps: WireSpans) -> Lists | None:
    """None if the steps differ in kind. One that has no kind counts as an empty list."""
    kinds, list_starts, run_starts, is_one_run = open_features(steps.only_field(FIELD_1))
    has_kind = kinds != Kind.NONE
    if not has_kind.all():
        # A record in which no step has a kind has a type of its own.
        kindless_rows = np.setdiff1d(steps.rows[~has_kind], steps.rows[has_kind])
        if len(kindless_rows):
            raise UnusualError(kindless_rows)
    kind = kinds.max()
    if (has_kind & (kinds != kind)).any():
        return None
    if kind == Kind.BYTES and not is_one_run.all():
        return read_lists(kind, WireSpans(steps.data, steps.rows, list_starts, steps.ends))
    return read_runs(kind, WireSpans(steps.data, steps.rows, run_starts, steps.ends))
