"""The head of an entry: all that it says before its values, which is its key, its kind and their lengths.

A block has many entries but few distinct heads. So entries are first told apart by the bytes of their heads, and only
one entry for each distinct head is parsed and checked. `entries` shows the layout.
"""

from typing import NamedTuple

import numpy as np

from .._bytes import Array, Spans, take
from .keys import number_distinct
from .lists import KIND_OF_TAG, Kind
from .spans import FIELD_1, FIELD_2, UnusualError, WireSpans

_KIND_OF_BYTE = np.array([KIND_OF_TAG.get(byte, Kind.NONE) for byte in range(256)], np.uint8)

# In an entry of up to this size every length is one byte, so its head is its key and ten bytes more.
LONGEST_SHORT_ENTRY = 129
KEY_SIZE_AT = 3
_BYTES_AROUND_KEY = 10
_LONGEST_KEY = 127
# Among long entries, fewer short ones than this are quicker to parse than to tell apart.
_FEWEST_SHORT_ENTRIES = 4096


class Heads(NamedTuple):
    """The distinct heads of a block. Each array has an item for each head, and offsets count from the entry's start.

    A run is the content of one field of a list: packed numbers, or one byte string.
    """

    names: list[str]
    # Which of the `names` it has.
    keys: Array
    kinds: Array
    list_offsets: Array
    # Of the list's first run.
    run_offsets: Array
    # From there to the end of the list.
    run_sizes: Array
    is_one_run: Array


def read_heads(entries: WireSpans) -> tuple[Array, Heads]:
    """For each entry the number of its head, and the heads."""
    head_numbers, representatives = _number_heads(entries)
    distinct = entries.select(representatives)
    # An error then names the heads that are unusual, and through them all records that have one.
    distinct.rows = np.arange(len(representatives))
    try:
        return head_numbers, _parse(distinct)
    except UnusualError as error:
        raise UnusualError(entries.rows[np.isin(head_numbers, error.rows)]) from None


def _number_heads(entries: WireSpans) -> tuple[Array, Array]:
    """For each entry the number of its head, and for each number one entry that has it."""
    data, starts, sizes = entries.as_strings()
    if sizes.max() <= LONGEST_SHORT_ENTRY:
        key_sizes = take(data[KEY_SIZE_AT:], starts).astype(np.int64)
        head_sizes = np.minimum(sizes, key_sizes + _BYTES_AROUND_KEY)
        numbers, representatives = number_distinct(Spans(data, starts, head_sizes))
        entries.require(numbers >= 0)
        return numbers, representatives
    # Long entries are few for their size, so each is taken as a head of its own.
    short, long = np.flatnonzero(sizes <= LONGEST_SHORT_ENTRY), np.flatnonzero(sizes > LONGEST_SHORT_ENTRY)
    numbers = np.arange(len(sizes))
    if len(short) < _FEWEST_SHORT_ENTRIES:
        return numbers, numbers
    numbers[short], representatives = _number_heads(entries.select(short))
    numbers[long] = np.arange(len(long)) + len(representatives)
    return numbers, np.concatenate([short[representatives], long])


def _parse(entries: WireSpans) -> Heads:
    keys, features = split_entries(entries)
    kinds, list_starts, run_starts, is_one_run = open_features(features)
    names, key_numbers = decode_keys(keys)
    list_offsets, run_offsets = list_starts - entries.starts, run_starts - entries.starts
    return Heads(names, key_numbers, kinds, list_offsets, run_offsets, entries.ends - run_starts, is_one_run)


def split_entries(entries: WireSpans) -> tuple[WireSpans, WireSpans]:
    """The key and the value of each entry."""
    keys = entries.only_field(FIELD_1).first_field(FIELD_1)
    is_followed_by_value = keys.ends < entries.ends
    entries.require(is_followed_by_value & (keys.ends - keys.starts <= _LONGEST_KEY))
    return keys, WireSpans(entries.data, entries.rows, keys.ends, entries.ends).only_field(FIELD_2)


class OpenFeatures(NamedTuple):
    """For each of some `Feature`s: its kind, and where its list and the list's first run start."""

    kinds: Array
    list_starts: Array
    run_starts: Array
    is_one_run: Array


def open_features(features: WireSpans) -> OpenFeatures:
    has_kind = features.starts < features.ends
    kinds = take(_KIND_OF_BYTE, features.tags()) * has_kind
    features.require((kinds != Kind.NONE) == has_kind)

    lists = features.only_field(None)
    run_starts, is_one_run = _first_runs(lists)
    # Only strings may come in several runs. Numbers are packed into one, or there are none.
    features.require(is_one_run | (lists.starts == lists.ends) | (kinds == Kind.BYTES))
    features.require((kinds != Kind.FLOAT) | ((lists.ends - run_starts) & 3 == 0))
    return OpenFeatures(kinds, lists.starts, run_starts, is_one_run)


def _first_runs(lists: WireSpans) -> tuple[Array, Array]:
    """Where the first run of each list starts, and whether it is the only one. An empty list has none."""
    filled = np.flatnonzero(lists.starts < lists.ends)
    runs = lists.select(filled).first_field(FIELD_1)
    starts, is_only = lists.starts.copy(), np.zeros(len(lists.starts), bool)
    starts[filled] = runs.starts
    is_only[filled] = runs.ends == lists.ends[filled]
    return starts, is_only


def decode_keys(keys: WireSpans) -> tuple[list[str], Array]:
    """The distinct keys as names, and for each key the number of its name."""
    strings = keys.as_strings()
    numbers, representatives = number_distinct(strings)
    keys.require(numbers >= 0)
    # If names are numbered by where they stand, the entries of records that keep one order need no sorting later.
    order = np.argsort(representatives)
    numbers = take(np.argsort(order), numbers)
    encoded = strings.select(representatives[order]).to_list()
    names = [key.decode(errors="replace") for key in encoded]
    is_utf8 = [name.encode() == key for name, key in zip(names, encoded, strict=True)]
    if not all(is_utf8):
        keys.require(take(np.array(is_utf8), numbers))
    return names, numbers
