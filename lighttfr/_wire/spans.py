"""Protobuf's length-delimited fields, opened for many records at once.

Such a field is a tag byte, a varint length, and that many bytes of content, which may be fields again. One cursor a
record advances in lock step, so the number of NumPy calls depends on the fields of a record and not on the number of
records. Every tag and length is checked, and a record that fails a check is left to protobuf.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from .._bytes import Array, Spans, as_indexes, take
from . import varint
from .varint import MORE

FIELD_1 = 0x0A
FIELD_2 = 0x12

# For fewer cursors than this, a Python loop is quicker than the NumPy calls of a round.
_FEWEST_IN_LOCK_STEP = 48
# Protobuf accepts lengths of up to five bytes.
_LAST_LENGTH_SHIFT = 28


class UnusualError(Exception):
    """These records deviate from the usual form."""

    def __init__(self, rows: Array) -> None:
        self.rows = rows


@dataclass(slots=True)
class WireSpans:
    """Spans of one buffer that hold protobuf's bytes. Span `i` is `data[starts[i]:ends[i]]`, in record `rows[i]`."""

    data: Array
    rows: Array
    starts: Array
    ends: Array

    def select(self, which: Array | slice) -> "WireSpans":
        if isinstance(which, slice):
            return WireSpans(self.data, self.rows[which], self.starts[which], self.ends[which])
        return WireSpans(self.data, take(self.rows, which), take(self.starts, which), take(self.ends, which))

    def select_all(self, parts: list[slice]) -> "WireSpans":
        """The spans of these slices, one slice after another."""
        if all(first.stop == second.start for first, second in pairwise(parts)):
            return self.select(slice(parts[0].start, parts[-1].stop))
        arrays = (self.rows, self.starts, self.ends)
        rows, starts, ends = (np.concatenate([array[part] for part in parts]) for array in arrays)
        return WireSpans(self.data, rows, starts, ends)

    def as_strings(self) -> Spans:
        return Spans(self.data, self.starts, self.ends - self.starts)

    def require(self, holds: Array) -> None:
        """Raise UnusualError for the records of the spans for which this does not hold."""
        if np.count_nonzero(holds) < len(holds):
            raise UnusualError(self.rows[~holds])

    def tags(self) -> Array:
        return take(self.data, self.starts, mode="clip")

    def first_field(self, tag: int | None) -> "WireSpans":
        """The content of the field at the start of each span. The caller checks that it ends inside the span."""
        if tag is not None:
            self.require(self.tags() == tag)
        cursors = self.starts + 1
        byte = take(self.data, cursors, mode="clip")
        cursors += 1
        lengths, shift = byte.astype(np.int64), 7
        while np.count_nonzero(goes_on := byte >= MORE):
            # For lengths that have ended, the next byte counts as zero.
            byte = take(self.data, cursors, mode="clip") * goes_on
            is_not_padded = (byte > 0) == goes_on
            self.require(~goes_on if shift > _LAST_LENGTH_SHIFT else is_not_padded)
            # Subtracting 1 takes back the "more follows" bit of the byte before.
            lengths += (byte - goes_on).astype(np.int64) << shift
            cursors += goes_on
            shift += 7
        return WireSpans(self.data, self.rows, cursors, np.add(cursors, lengths, out=lengths))

    def only_field(self, tag: int | None) -> "WireSpans":
        """The content of the one field that fills each span. An empty span stays as it is."""
        is_filled = self.starts < self.ends
        if np.count_nonzero(is_filled) < len(is_filled):
            filled, starts = np.flatnonzero(is_filled), self.starts.copy()
            starts[filled] = self.select(filled).only_field(tag).starts
            return WireSpans(self.data, self.rows, starts, self.ends)
        content = self.first_field(tag)
        self.require(content.ends == self.ends)
        return content

    def split_fields(self) -> "WireSpans":
        """All fields of all spans, each with its tag, which is not checked. Those of one span keep their order."""
        first_length_bytes = self.data[1:]
        rows, cursors, limits = self.rows, self.starts, self.ends
        rounds, starts, ends = [], [], []
        while True:
            is_unfinished = cursors < limits
            if np.count_nonzero(is_unfinished) < len(rows):
                WireSpans(self.data, rows, cursors, limits).require(cursors <= limits)
                rows, cursors, limits = rows[is_unfinished], cursors[is_unfinished], limits[is_unfinished]
            if len(rows) < _FEWEST_IN_LOCK_STEP:
                break
            rounds.append(rows)
            starts.append(cursors)
            lengths = take(first_length_bytes, cursors)
            # On a short array, argmax has a third of the fixed cost of max.
            all_are_one_byte = lengths[lengths.argmax()] < MORE
            if all_are_one_byte:
                cursors = cursors + (lengths + 2)
            else:
                cursors = WireSpans(self.data, rows, cursors, limits).first_field(None).ends
            ends.append(cursors)
        rest = WireSpans(self.data, rows, cursors, limits)._split_one_by_one()
        # One allocation for all three, which the allocator can hand out again for the next block.
        joined = np.concatenate([*rounds, rest.rows, *starts, rest.starts, *ends, rest.ends], dtype=np.int64)
        return WireSpans(self.data, *joined.reshape(3, -1))

    def split_in_order(self) -> tuple["WireSpans", Array]:
        """`split_fields` with the fields of each span side by side, and how many each span has."""
        count = len(self.rows)
        try:
            fields = WireSpans(self.data, np.arange(count, dtype=np.int64), self.starts, self.ends).split_fields()
        except UnusualError as error:
            raise UnusualError(self.rows[error.rows]) from None
        # NumPy sorts 16-bit keys without comparing them.
        order = np.argsort(fields.rows.astype(np.min_scalar_type(count)), kind="stable")
        counts = np.bincount(as_indexes(fields.rows), minlength=count).astype(np.int64, copy=False)
        rows = np.repeat(self.rows, as_indexes(counts))
        return WireSpans(self.data, rows, take(fields.starts, order), take(fields.ends, order)), counts

    def _split_one_by_one(self) -> "WireSpans":
        view = self.data.data
        counts, starts, ends = [], [], []
        is_sound = np.ones(len(self.rows), bool)
        for index, (start, end) in enumerate(zip(self.starts.tolist(), self.ends.tolist(), strict=True)):
            bounds = _field_bounds(view, start, end)
            is_sound[index] = bounds[-1] == end
            counts.append(len(bounds) - 1)
            starts += bounds[:-1]
            ends += bounds[1:]
        self.require(is_sound)
        rows = np.repeat(self.rows, np.array(counts, np.intp))
        return WireSpans(self.data, rows, np.array(starts, np.int64), np.array(ends, np.int64))


def _field_bounds(data: memoryview, position: int, end: int) -> list[int]:
    """Where the fields from `position` on start, and then where the last one ends, which should be at `end`."""
    bounds = [position]
    while position < end:
        length = data[position + 1]
        if length < MORE:
            position += length + 2
        else:
            try:
                length, content = varint.decode(data, position + 1)
            except ValueError:
                break
            position = content + length
        bounds.append(position)
    return bounds
