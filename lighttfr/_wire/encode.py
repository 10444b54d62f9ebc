"""A block of Examples, written a feature at a time.

A record is a row of segments. Their sizes add up to the record's, a running sum places the records, and each segment
is then copied into all records at once. A segment is copied at the width of its longest instance: what a shorter one
spills is overwritten by the segments after it, or lands in the gap between two records.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from .._buffers import BufferPool
from .._bytes import PADDING, Array, Spans, as_indexes, bytes_of, common, items_at, offsets_of, put_items, take
from . import entries, varint
from .lists import Constant, Kind, Lists, kind_of

# The gap between two payloads must be at least this wide.
_MOST_SPILL = 16
# For sizes within such a range, making a segment for each is quicker than finding those that occur.
_NARROW_RANGE = 32


@dataclass(slots=True)
class _Segment:
    """The same stretch of each record in `rows`, such as one feature's head or its values.

    `content` is a byte matrix with a row for each record or one row for all, or strings of very unequal size.
    """

    rows: Array
    content: Array | Spans
    sizes: Array | int


class BlockEncoder:
    """The payloads of `count` records with these features. Their `sizes` are known at once; `write` makes them."""

    def __init__(self, count: int, features: list[tuple[str, Lists | Constant]]) -> None:
        ordered = sorted(features, key=lambda feature: entries.sort_key(feature[0]))
        segments = [segment for name, lists in ordered if len(lists.rows) for segment in _entry(name, lists)]
        self._count = count
        self.sizes = np.zeros(count, np.int64)
        for segment in segments:
            self._advance(self.sizes, segment)
        outer = _by_size(np.arange(count), self.sizes, lambda size: entries.prefix(entries.FIELD_1, size))
        self.sizes += outer.sizes
        self._segments = list(_merge([outer, *segments]))

    def write(self, before: int, after: int, buffers: BufferPool) -> tuple[Array, Array]:
        """A buffer in which each payload has this much room around it, and the bounds of these slots."""
        assert before + after >= _MOST_SPILL
        bounds = offsets_of(self.sizes + (before + after))
        data = buffers.borrow(int(bounds[-1]) + PADDING)
        cursors = bounds[:-1] + before
        for segment in self._segments:
            positions = cursors if len(segment.rows) == self._count else cursors[segment.rows]
            if isinstance(segment.content, Spans):
                segment.content.scatter(data, positions)
            elif segment.content.shape[1]:
                item = f"V{segment.content.shape[1]}"
                put_items(data, positions, segment.content.view(item).reshape(-1))
            self._advance(cursors, segment)
        return data, bounds

    def _advance(self, cursors: Array, segment: _Segment) -> None:
        if len(segment.rows) == self._count:
            cursors += segment.sizes
        else:
            cursors[segment.rows] += segment.sizes


def _entry(name: str, lists: Lists | Constant) -> list[_Segment]:
    """The segments of one feature: its head, and its values."""
    rows = lists.rows
    if isinstance(lists, Constant):
        return [_constant(rows, entries.entry(name, lists.stored))]
    kind = kind_of(lists.values)
    single_strings = kind is Kind.BYTES and common(lists.counts) == 1
    body = _strings(lists, single_strings) if isinstance(lists.values, Spans) else _numbers(lists, lists.values)

    def head(size: int) -> bytes:
        return entries.head(name, kind, size, single_strings if kind is Kind.BYTES else size > 0)

    return [_by_size(rows, body.sizes, head), body]


def _numbers(lists: Lists, values: Array) -> _Segment:
    if values.dtype.kind == "f":
        return _runs(lists.rows, bytes_of(values), 4 * lists.counts)
    if common(lists.counts) == 1:
        matrix, sizes = varint.spread(values)
        return _Segment(lists.rows, matrix, 1 if matrix.shape[1] == 1 else sizes)
    packed, sizes = varint.pack(values)
    all_are_one_byte = len(packed) == len(values)
    return _runs(lists.rows, packed, lists.counts if all_are_one_byte else _sum_runs(sizes, lists.counts))


def _sum_runs(sizes: Array, counts: Array) -> Array:
    """The bytes of each record, from the size of each value and the number of values in each record."""
    sums, filled = np.zeros(len(counts), np.int64), counts > 0
    sums[filled] = np.add.reduceat(sizes, as_indexes(offsets_of(counts)[:-1][filled]), dtype=np.int64)
    return sums


def _strings(lists: Lists, single: bool) -> _Segment:
    spans = lists.values
    assert isinstance(spans, Spans)
    if not single:
        strings = spans.to_list()
        cuts = offsets_of(lists.counts).tolist()
        spans = Spans.of([entries.join_strings(strings[start:stop]) for start, stop in pairwise(cuts)])
    return _runs(lists.rows, spans.data, spans.sizes)


def _runs(rows: Array, data: Array, sizes: Array) -> _Segment:
    """Bodies that lie end to end in `data`."""
    size = common(sizes)
    if size is not None:
        return _Segment(rows, data[: size * len(rows)].reshape(len(rows), size), size)
    longest = int(sizes.max())
    if longest - sizes.min() > _MOST_SPILL:
        return _Segment(rows, Spans.packed(data, sizes), sizes)
    padded = np.concatenate([data, np.zeros(_MOST_SPILL, np.uint8)])
    matrix = items_at(padded, offsets_of(sizes)[:-1], f"V{longest}").view(np.uint8).reshape(-1, longest)
    return _Segment(rows, matrix, sizes)


def _constant(rows: Array, content: bytes) -> _Segment:
    return _Segment(rows, np.frombuffer(content, np.uint8)[None], len(content))


def _by_size(rows: Array, sizes: Array | int, make: Callable[[int], bytes]) -> _Segment:
    """A segment that depends on a size alone, and so is made once for each size that occurs."""
    if isinstance(sizes, int):
        return _constant(rows, make(sizes))
    low, high = int(sizes.min()), int(sizes.max())
    if low == high:
        return _constant(rows, make(low))
    distinct: Iterable[int]
    if high - low < _NARROW_RANGE:
        distinct, choice = range(low, high + 1), sizes - low
    else:
        distinct, choice = np.unique(sizes, return_inverse=True)
    options = [make(int(size)) for size in distinct]
    widths = np.fromiter(map(len, options), np.int64, len(options))
    width = len(options[-1])
    table = np.frombuffer(b"".join([option.ljust(width) for option in options]), np.uint8).reshape(-1, width)
    assert width - widths[0] <= _MOST_SPILL
    return _Segment(rows, take(table, choice, axis=0), width if widths[0] == width else take(widths, choice))


def _merge(segments: list[_Segment]) -> Iterator[_Segment]:
    """Join each constant to the constant before it."""
    last = segments[0]
    for segment in segments[1:]:
        if _is_constant(last) and _is_constant(segment) and np.array_equal(last.rows, segment.rows):
            last = _constant(last.rows, bytes(last.content) + bytes(segment.content))
        else:
            yield last
            last = segment
    yield last


def _is_constant(segment: _Segment) -> bool:
    return isinstance(segment.sizes, int) and len(segment.content) == 1
