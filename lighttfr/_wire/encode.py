"""A block of records, written a feature at a time.

A record is a row of segments. Their sizes add up to the record's, a running sum places the records, and each segment
is then copied into all records at once. A segment is copied at the width of its longest instance: what a shorter one
spills is overwritten by the segments after it, or lands in the gap between two records.

The steps of a feature list are made in the same way, as if each were a record, and then form one segment.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from .._buffers import BufferPool
from .._bytes import PADDING, Array, Spans, bytes_of, common, items_at, offsets_of, put_items, take
from . import entries, varint
from .lists import Constant, FeatureLists, Kind, Lists, kind_of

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

    def __init__(self, count: int, features: list[tuple[str, Lists | FeatureLists | Constant]]) -> None:
        context: list[_Segment] = []
        feature_lists: list[_Segment] = []
        for name, lists in sorted(features, key=lambda feature: entries.sort_key(feature[0])):
            if not len(lists.rows):
                continue
            if isinstance(lists, FeatureLists):
                feature_lists += _list_entry(name, lists)
            else:
                context += _entry(name, lists)
        sizes = _total_sizes(count, context)
        opening = _by_size(np.arange(count), sizes, partial(entries.prefix, entries.FIELD_1))
        segments = [opening, *context]
        self.sizes: Array = sizes + opening.sizes
        if feature_lists:
            sizes = _total_sizes(count, feature_lists)
            rows = np.flatnonzero(sizes)
            opening = _by_size(rows, sizes[rows], partial(entries.prefix, entries.FIELD_2))
            segments += [opening, *feature_lists]
            self.sizes += sizes
            _advance(self.sizes, opening)
        self._segments = list(_merge(segments))

    def write(self, before: int, after: int, buffers: BufferPool) -> tuple[Array, Array]:
        """A buffer in which each payload has this much room around it, and the bounds of these slots."""
        assert before + after >= _MOST_SPILL
        bounds = offsets_of(self.sizes + (before + after))
        data = buffers.borrow(int(bounds[-1]) + PADDING)
        _copy_segments(self._segments, data, bounds[:-1] + before)
        return data, bounds


def encode_steps(steps: Lists) -> tuple[Array, Array | int]:
    """The steps of feature lists end to end, and the size of each, which is one number if all have the same."""
    count = len(steps.counts)
    head, body = _head_and_body(Lists(np.arange(count), steps.counts, steps.values), entries.step_head)
    if isinstance(body.sizes, int):
        heads = np.broadcast_to(head.content, (count, len(head.content[0])))
        matrix = np.concatenate([heads, body.content], axis=1)
        return matrix.reshape(-1), matrix.shape[1]
    sizes = body.sizes.astype(np.int64) + head.sizes
    slots = offsets_of(sizes + _MOST_SPILL)
    spaced = np.empty(slots[-1], np.uint8)
    _copy_segments([head, body], spaced, slots[:-1].copy())
    return Spans(spaced, slots[:-1], sizes).join(), sizes


def _copy_segments(segments: list[_Segment], data: Array, cursors: Array) -> None:
    """Write each record's segments from its cursor on, which moves along."""
    for segment in segments:
        positions = cursors if len(segment.rows) == len(cursors) else cursors[segment.rows]
        if isinstance(segment.content, Spans):
            segment.content.scatter(data, positions)
        elif segment.content.shape[1]:
            item = f"V{segment.content.shape[1]}"
            put_items(data, positions, segment.content.view(item).reshape(-1))
        _advance(cursors, segment)


def _total_sizes(count: int, segments: list[_Segment]) -> Array:
    sizes = np.zeros(count, np.int64)
    for segment in segments:
        _advance(sizes, segment)
    return sizes


def _advance(cursors: Array, segment: _Segment) -> None:
    if len(segment.rows) == len(cursors):
        cursors += segment.sizes
    else:
        cursors[segment.rows] += segment.sizes


def _entry(name: str, lists: Lists | Constant) -> list[_Segment]:
    """The segments of one feature."""
    if isinstance(lists, Constant):
        return [_constant(lists.rows, entries.entry(name, lists.stored))]
    return _head_and_body(lists, partial(entries.head, name))


def _list_entry(name: str, lists: FeatureLists) -> list[_Segment]:
    """The segments of one feature list: its head, and all its steps."""
    assert lists.steps is not None
    data, step_sizes = encode_steps(lists.steps)
    sizes = lists.counts * step_sizes if isinstance(step_sizes, int) else _sum_runs(step_sizes, lists.counts)
    body = _runs(lists.rows, data, sizes)
    return [_by_size(lists.rows, body.sizes, partial(entries.entry_head, name)), body]


def _sum_runs(sizes: Array, counts: Array) -> Array:
    """The bytes of each record, from the size of each step and the number of steps in each record."""
    return np.diff(offsets_of(sizes)[offsets_of(counts)])


def _head_and_body(lists: Lists, make_head: Callable[[Kind, int, bool], bytes]) -> list[_Segment]:
    kind = kind_of(lists.values)
    are_numbers = kind is not Kind.BYTES
    single_strings = not are_numbers and common(lists.counts) == 1
    body = _strings(lists, single_strings) if isinstance(lists.values, Spans) else _numbers(lists, lists.values)

    def head(size: int) -> bytes:
        return make_head(kind, size, size > 0 if are_numbers else single_strings)

    return [_by_size(lists.rows, body.sizes, head), body]


def _numbers(lists: Lists, values: Array) -> _Segment:
    if values.dtype.kind == "f":
        return _runs(lists.rows, bytes_of(values), 4 * lists.counts)
    if common(lists.counts) == 1:
        matrix, sizes = varint.spread(values)
        return _Segment(lists.rows, matrix, 1 if matrix.shape[1] == 1 else sizes)
    packed, bounds = varint.pack(values, offsets_of(lists.counts))
    return _runs(lists.rows, packed, np.diff(bounds))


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
    if high - low < _NARROW_RANGE:
        distinct, choice = np.arange(low, high + 1), sizes - low
    else:
        distinct, choice = np.unique(sizes, return_inverse=True)
    options = list(map(make, distinct.tolist()))
    widths = np.fromiter(map(len, options), np.int64, len(options))
    width = len(options[-1])
    table = np.array(options, f"S{width}").view(np.uint8).reshape(-1, width)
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
