"""Records that are equal outside their values, as those of arrays with fixed shapes are.

The offsets of the first record's values then serve for all: the bytes between them are compared, and the values are
copied with a stride. The offsets come from `decode`, so this is no further parser. A block that differs anywhere from
its first record is left to `decode`.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from .._bytes import PADDING, Array, Spans, column_of_items, common, even_stride, items_at
from .decode import locate_values
from .lists import BlockLists, Kind, Lists
from .spans import UnusualError, WireSpans
from .values import read_lists, read_scalar_integers, unpack_integers
from .varint import LONGEST

# A template takes about as long to make as so few records take to decode. Large ones come in many blocks of few.
_FEWEST_RECORDS = 8
_SMALLEST_IN_ANY_NUMBER = 1 << 16
_LARGEST_TO_LINE_UP = 1024


class Slot(NamedTuple):
    """Where one feature's values lie in each record: the offset and size of its run of numbers, or of each string."""

    name: str
    kind: int
    runs: list[tuple[int, int]]


class Template(NamedTuple):
    """All of a record but its values. `skeleton` has the offset and the bytes of each stretch between two values."""

    size: int
    slots: list[Slot]
    skeleton: list[tuple[int, bytes]]

    @staticmethod
    def of(record: Spans) -> "Template | None":
        """The template of the one record in `record`. None unless it is an Example of the usual form."""
        data, starts, sizes = record
        start, size = starts.item(), sizes.item()
        try:
            located = locate_values(WireSpans(data, np.zeros(1, np.int64), starts, starts + sizes))
            slots = [Slot(name, kind, _runs_in(body, kind, start)) for name, (kind, body) in located.items()]
        except UnusualError:
            return None
        skeleton, position = [], 0
        for offset, run_size in [*sorted(run for slot in slots for run in slot.runs), (size, 0)]:
            if position < offset:
                skeleton.append((position, data[start + position : start + offset].tobytes()))
            position = offset + run_size
        return Template(size, slots, skeleton)

    def fits(self, payload: memoryview) -> bool:
        stretches = self.skeleton
        return len(payload) == self.size and all(payload[at : at + len(part)] == part for at, part in stretches)


def _runs_in(body: WireSpans, kind: int, record_start: int) -> list[tuple[int, int]]:
    runs = read_lists(kind, body).values if kind == Kind.BYTES else body.as_strings()
    assert isinstance(runs, Spans)
    return list(zip((runs.starts - record_start).tolist(), runs.sizes.tolist(), strict=True))


class UniformDecoder:
    """Decodes the blocks that are uniform. It keeps the last template, which the next block most likely fits too."""

    def __init__(self) -> None:
        self._template: Template | None = None

    def decode(self, payloads: Spans, wanted: Collection[str] | None) -> BlockLists | None:
        """What `decode_block` gives, or None if the block is not uniform."""
        sizes = payloads.sizes
        size = common(sizes)
        if not size or (len(sizes) < _FEWEST_RECORDS and size < _SMALLEST_IN_ANY_NUMBER):
            return None
        template, first = self._template, payloads.select(slice(1))
        if template is None or not template.fits(first.views()[0]):
            template = self._template = Template.of(first)
        # Each stretch costs a few calls, so many strings in few records are read quicker a feature at a time.
        if template is None or len(template.skeleton) > len(template.slots) + len(sizes):
            return None
        records = _Records(payloads)
        if not all(records.all_have(offset, part) for offset, part in template.skeleton):
            return None
        try:
            return records.read([slot for slot in template.slots if wanted is None or slot.name in wanted])
        except UnusualError:
            return None


class _Records:
    """Payloads of one size, from which the same stretch of each is taken."""

    def __init__(self, payloads: Spans) -> None:
        self._data, self._starts, sizes = payloads
        self._stride = even_stride(self._starts)
        if self._stride is None and sizes.item(0) <= _LARGEST_TO_LINE_UP:
            self._line_up(sizes.item(0))
        self._count = len(self._starts)
        self._rows = np.arange(self._count, dtype=np.int64)

    def all_have(self, offset: int, part: bytes) -> bool:
        return self._items(offset, len(part)).tobytes() == part * self._count

    def read(self, slots: list[Slot]) -> BlockLists:
        block = BlockLists()
        for slot in slots:
            if slot.kind == Kind.NONE:
                block.kindless[slot.name] = self._rows
            elif slot.kind == Kind.BYTES:
                block.lists[slot.name] = self._strings(slot.runs)
            elif slot.kind == Kind.FLOAT:
                block.lists[slot.name] = self._floats(*slot.runs[0])
            else:
                block.lists[slot.name] = self._integers(*slot.runs[0])
        return block

    def _line_up(self, size: int) -> None:
        """Copy scattered records side by side, so that each is fetched from memory once, and not for each stretch."""
        as_padding = np.full(PADDING // size + 1, self._starts[0])
        self._data = items_at(self._data, np.concatenate([self._starts, as_padding]), f"V{size}").view(np.uint8)
        self._starts, self._stride = np.arange(len(self._starts), dtype=np.int64) * size, size

    def _items(self, offset: int, size: int) -> Array:
        """This stretch of each record as one item, in a view if the records lie at equal distances."""
        if self._stride is None:
            return items_at(self._data[offset:], self._starts, f"V{size}")
        return column_of_items(self._data[self._starts.item(0) + offset :], self._count, self._stride, f"V{size}")

    def _joined(self, offset: int, size: int) -> Array:
        if not size:
            return np.empty(0, np.uint8)
        items = self._items(offset, size)
        return (items if items.base is None else items.copy()).view(np.uint8)

    def _each(self, count: int, values: Array | Spans) -> Lists:
        return Lists(self._rows, np.full(self._count, count, np.int64), values, are_single=count == 1)

    def _floats(self, offset: int, size: int) -> Lists:
        return self._each(size // 4, self._joined(offset, size).view("<f4"))

    def _strings(self, runs: list[tuple[int, int]]) -> Lists:
        offsets, sizes = np.array(runs, np.int64).reshape(-1, 2).T
        starts = (self._starts[:, None] + offsets).reshape(-1)
        return self._each(len(runs), Spans(self._data, starts, np.tile(sizes, self._count)))

    def _integers(self, offset: int, size: int) -> Lists:
        packed = self._joined(offset, size)
        all_are_one_byte = packed.max(initial=0) < 0x80
        if all_are_one_byte:
            return self._each(size, packed.astype(np.int64))
        if size <= LONGEST:
            starts = self._starts + offset
            if scalars := read_scalar_integers(WireSpans(self._data, self._rows, starts, starts + size)):
                return scalars
        return unpack_integers(self._rows, packed, np.arange(self._count + 1, dtype=np.int64) * size)
