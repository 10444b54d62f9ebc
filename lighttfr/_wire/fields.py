"""Protobuf's length-delimited fields, opened for many records at once. Every tag and length is checked."""

from dataclasses import dataclass

import numpy as np

from .._bytes import Array, Spans, take

# Below this many records, the fixed cost of the array steps is more than protobuf takes.
FEWEST_RECORDS = 6


class UnusualError(Exception):
    """These records deviate from the plain layout."""

    def __init__(self, rows: Array) -> None:
        self.rows = rows


@dataclass(slots=True)
class WireSpans:
    """Stretches of a buffer, and the record that each lies in."""

    data: Array
    rows: Array
    starts: Array
    ends: Array

    def select(self, which: Array | slice) -> "WireSpans":
        if isinstance(which, slice):
            return WireSpans(self.data, self.rows[which], self.starts[which], self.ends[which])
        return WireSpans(self.data, take(self.rows, which), take(self.starts, which), take(self.ends, which))

    def joined(self, parts: list[slice]) -> "WireSpans":
        if len(parts) == 1:
            return self.select(parts[0])
        arrays = (self.rows, self.starts, self.ends)
        return WireSpans(self.data, *(np.concatenate([array[part] for part in parts]) for array in arrays))

    def spans(self) -> Spans:
        return Spans(self.data, self.starts, self.ends - self.starts)

    def require(self, holds: Array) -> None:
        if np.count_nonzero(holds) < len(holds):
            raise UnusualError(self.rows[~holds])

    def tags(self) -> Array:
        return take(self.data, self.starts, mode="clip")

    def first(self, tag: int | None) -> "WireSpans":
        """The content of the field at each start. Its end is for the caller to check."""
        if tag is not None:
            self.require(self.tags() == tag)
        starts = self.starts + 1
        byte = take(self.data, starts, mode="clip")
        lengths, shift = byte.astype(np.int64), 7
        starts += 1
        while np.count_nonzero(more := byte >= 0x80):
            byte = take(self.data, starts, mode="clip") * more
            # A length may be neither padded with zeros nor longer than five bytes.
            self.require(~more if shift > 28 else (byte > 0) == more)
            # Subtracting 1 takes back the "more follows" bit of the byte before.
            lengths += (byte - more).astype(np.int64) << shift
            starts += more
            shift += 7
        lengths += starts
        return WireSpans(self.data, self.rows, starts, lengths)

    def only(self, tag: int | None) -> "WireSpans":
        """The content of the one field that fills each stretch. An empty stretch stays as it is."""
        filled = self.starts < self.ends
        if np.count_nonzero(filled) < len(filled):
            which, starts = np.flatnonzero(filled), self.starts.copy()
            starts[which] = self.select(which).only(tag).starts
            return WireSpans(self.data, self.rows, starts, self.ends)
        inner = self.first(tag)
        self.require(inner.ends == self.ends)
        return inner

    def split(self) -> tuple["WireSpans", list[Array]]:
        """The fields in each stretch, whole and with their tags unchecked: every first, then every second, and so on.

        Also returns, for each of these steps, the records that had a field.
        """
        lengths = self.data[1:]
        rows, cursors, limits = self.rows, self.starts, self.ends
        steps, starts, ends = [rows[:0]], [rows[:0]], [rows[:0]]
        while True:
            if np.count_nonzero(unfinished := cursors < limits) < len(rows):
                WireSpans(self.data, rows, cursors, limits).require(cursors <= limits)
                rows, cursors, limits = (array.compress(unfinished) for array in (rows, cursors, limits))
            if len(rows) < FEWEST_RECORDS:
                if not len(rows):
                    return WireSpans(self.data, *map(np.concatenate, (steps, starts, ends))), steps[1:]
                if len(steps) > 64:
                    raise UnusualError(rows)
            steps.append(rows)
            starts.append(cursors)
            short = take(lengths, cursors)
            if short[short.argmax()] < 0x80:
                cursors = cursors + (short + 2)
            else:
                cursors = WireSpans(self.data, rows, cursors, limits).first(None).ends
            ends.append(cursors)
