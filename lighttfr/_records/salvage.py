"""Finding the next record after a damaged one.

A payload may itself hold TFRecord frames, and those are not records of this file. So wherever the damaged record's
extent can be established, it is stepped over; only otherwise is every offset searched for a header.
"""

from collections.abc import Iterator

from . import framing
from .framing import HEADER, MAX_RECORD_SIZE, OVERHEAD
from .window import Window

# How far ahead a guess at a damaged header's length is followed up.
_LONGEST_GUESS = 1 << 24
_FIRST_SEARCH = 1 << 10
_LONGEST_SEARCH = 1 << 18
# Headers can claim the same bytes over and over. Checks that fail get this budget, which keeps time linear.
_WASTE_FACTOR = 16
_WASTE_ALLOWANCE = 1 << 26


class Salvager:
    """Finds where to go on after each damaged record of one pass, in time linear in the file."""

    def __init__(self, window: Window, limit: int) -> None:
        self._window = window
        self._limit = limit
        self._wasted = 0

    def can_afford(self, position: int, length: int) -> bool:
        """Whether the budget for failed checks allows one of this length."""
        return self._wasted + length <= _WASTE_FACTOR * (position + length) + _WASTE_ALLOWANCE

    def resume_after(self, position: int) -> int:
        """Where reading goes on after the damaged record at `position`: a sound header, or the end of the file."""
        window = self._window
        end = self._known_end(position) if window.hold(position, position + HEADER) else None
        if end is None:
            end = next(self._headers(position + 1), None)
        if end is None or not window.hold(end, end):
            assert window.end is not None
            return window.end
        return end

    def _known_end(self, position: int) -> int | None:
        """Where the damaged record ends, if its header tells, or can be made to."""
        window = self._window
        length = self._length_at(position)
        if length is None:
            for guess in framing.likely_lengths(window.data.data, position - window.start):
                fits = guess <= _LONGEST_GUESS and self._lines_up(position, guess)
                if fits and framing.payload_is_intact(window.data.data, position - window.start, guess):
                    return position + guess + OVERHEAD
            return None
        end = position + length + OVERHEAD
        if length > self._limit:
            return end if length <= MAX_RECORD_SIZE else None
        return self._overlaid_records(position, end) if self._lines_up(position, length) else None

    def _lines_up(self, position: int, length: int) -> bool:
        """Whether a record of this length would be followed by a sound header, or by the end of the file."""
        end = position + length + OVERHEAD
        if not self.can_afford(position, length) or not self._window.hold(position, end):
            return False
        self._wasted += length
        if not self._window.hold(position, end + HEADER):
            return self._window.end == end
        return self._length_at(end) is not None

    def _overlaid_records(self, position: int, end: int) -> int:
        """`end`, unless the record was torn and later ones happen to fill its claim exactly: then the first of those.

        Frames inside a payload cannot do that, because the outer record's footer comes after them.
        """
        followed = position
        for candidate in self._headers(position + HEADER, end):
            if candidate > followed:
                reached = candidate
                while reached + HEADER <= end and (length := self._length_at(reached)) is not None:
                    followed, reached = reached, reached + length + OVERHEAD
                if reached == end:
                    return candidate
        return end

    def _length_at(self, position: int) -> int | None:
        return framing.read_length(self._window.data.data, position - self._window.start)

    def _headers(self, start: int, end: int | None = None) -> Iterator[int]:
        size = _FIRST_SEARCH
        while True:
            stretch = self._window.bytes_at(start, size if end is None else min(size, end - start))
            yield from (start + framing.find_headers(stretch)).tolist()
            if len(stretch) < size:
                return
            start += size - HEADER + 1
            size = min(2 * size, _LONGEST_SEARCH)
