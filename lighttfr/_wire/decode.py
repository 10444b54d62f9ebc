"""A block of Examples, read a nesting level at a time: every entry of every record in the same few array steps.

Only the plain layout of `entries` is understood, in any key order. Every tag and length is checked, and a record that
deviates in any way is left to `reference`, which defines what is right.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

import numpy as np

from .._bytes import PADDING, Array, Spans, offsets_of
from . import varint
from .keys import group_by_key, identify
from .lists import Kind, Lists

_FIELD_1 = 0x0A
_FIELD_2 = 0x12
_KIND_OF_TAG = np.zeros(256, np.uint8)
_KIND_OF_TAG[[kind << 3 | 2 for kind in Kind if kind]] = [kind for kind in Kind if kind]

# Below this many records, the fixed cost of the array steps is more than protobuf takes.
_FEWEST_RECORDS = 6
_MOST_ATTEMPTS = 6


@dataclass
class Decoded:
    """`mixed` features change their kind within the block. `unusual` records are in none of the other fields."""

    lists: dict[str, Lists] = field(default_factory=dict)
    kindless: dict[str, Array] = field(default_factory=dict)
    mixed: set[str] = field(default_factory=set)
    unusual: Array = field(default_factory=lambda: np.empty(0, np.int64))


class _UnusualError(Exception):
    def __init__(self, rows: Array) -> None:
        self.rows = rows


@dataclass(slots=True)
class _Fields:
    """Stretches of the buffer, and the record that each lies in."""

    data: Array
    rows: Array
    starts: Array
    ends: Array

    def select(self, which: Array | slice) -> "_Fields":
        return _Fields(self.data, self.rows[which], self.starts[which], self.ends[which])

    def spans(self) -> Spans:
        return Spans(self.data, self.starts, self.ends - self.starts)

    def require(self, holds: Array) -> None:
        if not holds.all():
            raise _UnusualError(self.rows[~holds])

    def first(self, tag: int | None) -> "_Fields":
        """The content of the length-delimited field at each start. Its end is for the caller to check."""
        if tag is not None:
            self.require(self.data.take(self.starts, mode="clip") == tag)
        byte = self.data[1:].take(self.starts, mode="clip")
        starts, lengths = self.starts + 2, byte.astype(np.int64)
        longer, shift = np.flatnonzero(byte >= 0x80), 7
        while len(longer):
            byte = self.data.take(starts[longer], mode="clip")
            if shift > 28 or not byte.all():
                raise _UnusualError(self.rows[longer if shift > 28 else longer[byte == 0]])
            # Subtracting 1 takes back the "more follows" bit of the byte before.
            lengths[longer] += byte.astype(np.int64) - 1 << shift
            starts[longer] += 1
            longer, shift = longer[byte >= 0x80], shift + 7
        lengths += starts
        return _Fields(self.data, self.rows, starts, lengths)

    def only(self, tag: int | None) -> "_Fields":
        """The content of the one field that fills each stretch. An empty stretch stays as it is."""
        empty = self.starts == self.ends
        if empty.any():
            filled, starts = np.flatnonzero(~empty), self.starts.copy()
            starts[filled] = self.select(filled).only(tag).starts
            return _Fields(self.data, self.rows, starts, self.ends)
        inner = self.first(tag)
        self.require(inner.ends == self.ends)
        return inner

    def repeated(self) -> tuple["_Fields", list[Array]]:
        """The contents of all the fields 1 in each stretch: every first, then every second, and so on.

        Also returns, for each of these steps, which stretches had a field.
        """
        rest, owners = self, np.arange(len(self.rows))
        found = [self.select(slice(0))]
        steps: list[Array] = []
        while True:
            unfinished = rest.starts < rest.ends
            if not unfinished.all():
                rest.require(rest.starts <= rest.ends)
                going = np.flatnonzero(unfinished)
                rest, owners = rest.select(going), owners[going]
            if not len(owners):
                break
            if len(owners) < _FEWEST_RECORDS and len(steps) > 64:
                raise _UnusualError(rest.rows)
            found.append(rest.first(_FIELD_1))
            steps.append(owners)
            rest = _Fields(self.data, rest.rows, found[-1].ends, rest.ends)
        rows, starts, ends = (np.concatenate([getattr(f, part) for f in found]) for part in ("rows", "starts", "ends"))
        return _Fields(self.data, rows, starts, ends), steps


def decode_block(payloads: Spans, wanted: Collection[str] | None = None) -> Decoded:
    """Features that are not `wanted` are stepped over unread."""
    usual = np.ones(len(payloads.starts), bool)
    for _ in range(_MOST_ATTEMPTS):
        rows = np.flatnonzero(usual)
        if len(rows) < _FEWEST_RECORDS:
            break
        starts = payloads.starts[rows]
        try:
            decoded = _decode(_Fields(payloads.data, rows, starts, starts + payloads.sizes[rows]), wanted)
        except _UnusualError as error:
            usual[error.rows] = False
        else:
            decoded.unusual = np.flatnonzero(~usual)
            return decoded
    return Decoded(unusual=np.arange(len(usual)))


def _decode(records: _Fields, wanted: Collection[str] | None) -> Decoded:
    entries, _ = records.only(_FIELD_1).repeated()
    if not len(entries.rows):
        return Decoded()
    names, ids, features = _split_entries(entries)
    if wanted is not None:
        chosen = np.flatnonzero(np.array([name in wanted for name in names]).take(ids))
        ids, features = ids[chosen], features.select(chosen)
    order, repeats = group_by_key(ids, features.rows)
    if len(repeats):
        raise _UnusualError(repeats)
    ids, features = ids[order], features.select(order)

    kinds = _KIND_OF_TAG.take(features.data.take(features.starts))
    kindless = features.starts == features.ends
    features.require((kinds > 0) | kindless)
    decoded = Decoded()
    if kindless.any():
        rows = features.rows[kindless]
        decoded.kindless = {names[key]: rows[part] for key, part in _runs(ids[kindless])}
        typed = np.flatnonzero(~kindless)
        ids, kinds, features = ids[typed], kinds[typed], features.select(typed)
    _read_lists(decoded, names, ids, kinds, features.only(None))
    return decoded


def _split_entries(entries: _Fields) -> tuple[list[str], Array, _Fields]:
    """The distinct keys, which of them each entry has, and each entry's Feature."""
    keys = entries.first(_FIELD_1)
    spans = keys.spans()
    entries.require((keys.ends < entries.ends) & (spans.sizes <= PADDING))
    features = _Fields(entries.data, entries.rows, keys.ends, entries.ends).only(_FIELD_2)
    ids, examples = identify(spans)
    entries.require(ids >= 0)
    encoded = spans.select(examples).to_list()
    names = [key.decode(errors="replace") for key in encoded]
    is_utf8 = [name.encode() == key for name, key in zip(names, encoded, strict=True)]
    if not all(is_utf8):
        entries.require(np.array(is_utf8).take(ids))
    return names, ids, features


def _runs(ids: Array) -> list[tuple[int, slice]]:
    """Each id of a grouped array, and where it stands."""
    cuts = [0, *(np.flatnonzero(ids[1:] != ids[:-1]) + 1).tolist(), len(ids)] if len(ids) else [0]
    return list(zip(ids[cuts[:-1]].tolist(), map(slice, cuts, cuts[1:]), strict=True))


def _read_lists(decoded: Decoded, names: list[str], ids: Array, kinds: Array, lists: _Fields) -> None:
    runs = _runs(ids)
    if not runs:
        return
    firsts = np.array([part.start for _, part in runs])
    is_mixed = np.minimum.reduceat(kinds, firsts) != np.maximum.reduceat(kinds, firsts)
    longest = np.maximum.reduceat(lists.ends - lists.starts, firsts)
    # Features that look like scalars are read together: a table may have a thousand.
    is_scalar = _look_scalar(lists.select(firsts), kinds[firsts], longest)
    groups: dict[tuple[int, int], list[tuple[str, slice]]] = {}
    for (key, part), kind, mixed, scalar in zip(runs, kinds[firsts].tolist(), is_mixed, is_scalar, strict=True):
        if mixed:
            decoded.mixed.add(names[key])
        else:
            groups.setdefault((kind, -1 if scalar else key), []).append((names[key], part))

    for (kind, _), members in groups.items():
        parts = [part for _, part in members]
        group = lists.select(parts[0] if len(parts) == 1 else np.r_[tuple(parts)])
        counts, values = _READERS[kind](group)
        cuts = offsets_of(np.array([part.stop - part.start for part in parts]))
        value_cuts = offsets_of(np.add.reduceat(counts, cuts[:-1])).tolist()
        for n, (name, part) in enumerate(members):
            own = slice(value_cuts[n], value_cuts[n + 1])
            own_values = values.select(own) if isinstance(values, Spans) else values[own]
            decoded.lists[name] = Lists(lists.rows[part], counts[cuts[n] : cuts[n + 1]], own_values)


def _look_scalar(lists: _Fields, kinds: Array, longest: Array) -> Array:
    """A guess from each feature's first list and its longest. It only decides what is read together."""
    run = Spans(lists.data, lists.starts + 2, (lists.ends - lists.starts - 2).clip(0, varint.LONGEST))
    one_integer = (kinds == Kind.INT64) & (longest <= 2 + varint.LONGEST) & varint.read_if_single(run)[0]
    scalar: Array = one_integer | (kinds == Kind.FLOAT) & (longest == 6) | (kinds == Kind.BYTES) & (longest < 64)
    return scalar


def _read_floats(lists: _Fields) -> tuple[Array, Array]:
    runs = lists.only(_FIELD_1).spans()
    lists.require(runs.sizes & 3 == 0)
    return runs.sizes >> 2, runs.join().view("<f4")


def _read_integers(lists: _Fields) -> tuple[Array, Array]:
    runs = lists.only(_FIELD_1).spans()
    if runs.sizes.max() <= varint.LONGEST and runs.sizes.min() > 0:
        single, values = varint.read_if_single(runs)
        if single.all():
            return np.ones(len(runs.sizes), np.int64), values
    try:
        values, before = varint.unpack(runs.join(), offsets_of(runs.sizes))
    except ValueError:
        raise _UnusualError(lists.rows) from None
    return np.diff(before), values


def _read_strings(lists: _Fields) -> tuple[Array, Spans]:
    strings, steps = lists.repeated()
    counts = np.bincount(np.concatenate([np.empty(0, np.int64), *steps]), minlength=len(lists.rows))
    if len(steps) > 1:
        firsts, order = offsets_of(counts), np.empty(len(strings.rows), np.int64)
        order[np.concatenate([firsts[owners] + step for step, owners in enumerate(steps)])] = np.arange(len(order))
        strings = strings.select(order)
    return counts, strings.spans()


_READERS: dict[int, Callable[[_Fields], tuple[Array, Array | Spans]]] = {
    Kind.BYTES: _read_strings,
    Kind.FLOAT: _read_floats,
    Kind.INT64: _read_integers,
}
