"""What the entries of a block say before their values: key, kind and lengths.

A block has many entries but few distinct heads. So entries are first told apart by the bytes of their heads, and only
one of each sort is parsed and checked.
"""

from typing import NamedTuple

import numpy as np

from .._bytes import Array, Spans, take
from .fields import UnusualError, WireSpans
from .keys import identify
from .lists import Kind

FIELD_1 = 0x0A
_FIELD_2 = 0x12
_KIND_OF_TAG = np.zeros(256, np.uint8)
_KIND_OF_TAG[[kind << 3 | 2 for kind in Kind if kind]] = [kind for kind in Kind if kind]

# In an entry of up to this size every length is one byte, so its head is its key and ten bytes more.
_SHORT = 129
_KEY_SIZE_AT = 3
_AROUND_KEY = 10


class Heads(NamedTuple):
    """For each distinct head: its key, its kind, and where its list and the list's first content start in the entry.

    `is_one_run` says that this content, of `run_sizes` bytes, is all that the list has.
    """

    names: list[str]
    keys: Array
    kinds: Array
    list_offsets: Array
    run_offsets: Array
    run_sizes: Array
    is_one_run: Array


def read_heads(entries: WireSpans) -> tuple[Array, Heads]:
    """Which head each entry has, and the heads."""
    numbers, examples = _distinct(entries)
    sample = entries.select(examples)
    sample.rows = np.arange(len(examples))
    try:
        return numbers, _parse(sample)
    except UnusualError as error:
        raise UnusualError(entries.rows[np.isin(numbers, error.rows)]) from None


def _distinct(entries: WireSpans) -> tuple[Array, Array]:
    data, starts, sizes = entries.spans()
    if sizes.max() <= _SHORT:
        key_sizes = take(data[_KEY_SIZE_AT:], starts).astype(np.int64)
        numbers, examples = identify(Spans(data, starts, np.minimum(sizes, key_sizes + _AROUND_KEY)))
        entries.require(numbers >= 0)
        return numbers, examples
    # Long entries are few for their size, and each is taken as a head of its own.
    short, long = np.flatnonzero(sizes <= _SHORT), np.flatnonzero(sizes > _SHORT)
    numbers = np.arange(len(sizes))
    if len(short) < 4096:
        return numbers, numbers
    numbers[short], examples = _distinct(entries.select(short))
    numbers[long] = np.arange(len(long)) + len(examples)
    return numbers, np.concatenate([short[examples], long])


def _parse(entries: WireSpans) -> Heads:
    contents = entries.only(FIELD_1)
    keys = contents.first(FIELD_1)
    entries.require((keys.ends < entries.ends) & (keys.ends - keys.starts < 0x80))
    features = WireSpans(entries.data, entries.rows, keys.ends, entries.ends).only(_FIELD_2)
    has_kind = features.starts < features.ends
    kinds = take(_KIND_OF_TAG, features.tags()) * has_kind
    entries.require((kinds > 0) == has_kind)

    lists = features.only(None)
    filled = np.flatnonzero(lists.starts < lists.ends)
    runs = lists.select(filled).first(FIELD_1)
    run_starts, is_one_run = lists.starts.copy(), np.zeros(len(kinds), bool)
    run_starts[filled], is_one_run[filled] = runs.starts, runs.ends == lists.ends[filled]
    run_sizes = lists.ends - run_starts
    # Numbers come as one packed run, or as none.
    entries.require(is_one_run | (lists.starts == lists.ends) | (kinds == Kind.BYTES))
    entries.require((kinds != Kind.FLOAT) | (run_sizes & 3 == 0))
    offsets = lists.starts - entries.starts, run_starts - entries.starts
    return Heads(*_names(keys), kinds, *offsets, run_sizes, is_one_run)


def _names(keys: WireSpans) -> tuple[list[str], Array]:
    spans = keys.spans()
    numbers, examples = identify(spans)
    keys.require(numbers >= 0)
    # Numbered by where they stand, the keys of records that keep one order need no sorting.
    order = np.argsort(examples)
    encoded = spans.select(examples[order]).to_list()
    numbers = take(np.argsort(order), numbers)
    names = [key.decode(errors="replace") for key in encoded]
    is_utf8 = [name.encode() == key for name, key in zip(names, encoded, strict=True)]
    if not all(is_utf8):
        keys.require(take(np.array(is_utf8), numbers))
    return names, numbers
