"""Protobuf's length-delimited fields, opened for many records at once.

Such a field is a tag byte, a varint length, and that many bytes of content, which may be fields again. One cursor a
record advances in lock step, so the number of NumPy calls depends on the fields of a record and not on the number of
records. Every tag and length is checked, and a record that fails a check is left to protobuf.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from .._bytes import Array, Spans, take
from .varint import MORE

FIELD_1 = 0x0A
FIELD_2 = 0x12

# Below this many records, the fixed cost of the NumPy calls is more than protobuf takes.
FEWEST_RECORDS = 6
# A few records that have far more fields than the others are not worth this many rounds.
_MOST_ROUNDS_FOR_FEW = 64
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

    def split_fields(self) -> tuple["WireSpans", list[Array]]:
        """All fields of all spans, each with its tag, which is not checked.

        They come in rounds: the first field of each span, then the second of each, and so on. Also returns, for each
        round, the records that had a field in it.
        """
        first_length_bytes = self.data[1:]
        rows, cursors, limits = self.rows, self.starts, self.ends
        nothing = rows[:0]
        rounds, starts, ends = [nothing], [nothing], [nothing]
        while True:
            is_unfinished = cursors < limits
            if np.count_nonzero(is_unfinished) < len(rows):
                WireSpans(self.data, rows, cursors, limits).require(cursors <= limits)
                rows, cursors, limits = (array.compress(is_unfinished) for array in (rows, cursors, limits))
            if not len(rows):
                # One allocation for all three, which the allocator can hand out again for the next block.
                joined = np.concatenate([*rounds, *starts, *ends], dtype=np.int64).reshape(3, -1)
                return WireSpans(self.data, *joined), rounds[1:]
            if len(rows) < FEWEST_RECORDS and len(rounds) > _MOST_ROUNDS_FOR_FEW:
                raise UnusualError(rows)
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
