"""Moving many byte ranges at once with NumPy. The framing and the wire format are both built from these steps.

Offsets, sizes and counts are int64 on every platform, so that no sum of them and no length that a file claims can wrap.
NumPy's `take`, `repeat`, `bincount` and `reduceat` refuse int64 on a 32-bit machine, so what goes into those is
narrowed at the last moment, by `as_indexes` or `take`. Indexing with brackets needs neither.
"""

from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]

# A buffer that is read through windows has this many spare bytes at its end, so a window never runs off it.
PADDING = 136
# Above this mean size, one Python slice a range beats one index a byte.
_SLICE_FROM = 48
# Up to this many strings, slicing each one beats the fixed cost of NumPy's calls.
_FEW_STRINGS = 32
_INDEX = np.dtype(np.intp)
# In bytes. A view counts as all its items, even where they overlap.
LARGEST_ARRAY = int(np.iinfo(_INDEX).max)


def as_indexes(values: Array) -> Array:
    """Positions or counts of things that are in memory, in the type that NumPy indexes with."""
    return values.astype(_INDEX, copy=False)


def take(array: Array, indexes: Array, axis: int | None = None, mode: Any = "raise") -> Array:
    """`array.take(indexes)` for int64 indexes too."""
    taken: Array
    if array.ndim == 1 and mode == "raise" and indexes.itemsize == 8:
        # On NumPy 1.24 brackets are up to four times as fast, and on later ones no slower.
        taken = array[indexes]
        return taken
    if mode == "clip" and _INDEX.itemsize < indexes.itemsize:
        # These may lie anywhere, and must not wrap back into the array.
        indexes = indexes.clip(0, array.size)
    taken = array.take(as_indexes(indexes), axis, mode=mode)
    return taken


def windows(data: Array, dtype: Any, step: int = 1) -> Array:
    """A view whose item `i` is the `dtype` that starts at byte `i * step`."""
    item = np.dtype(dtype)
    return np.ndarray(((len(data) - item.itemsize) // step + 1,), item, data, strides=(step,))


def even_stride(starts: Array) -> int | None:
    """The distance between these offsets, if they ascend by equal steps."""
    if len(starts) < 2:
        return None
    stride = starts.item(1) - starts.item(0)
    if stride <= 0 or starts.item(-1) - starts.item(0) != stride * (len(starts) - 1):
        return None
    return None if np.count_nonzero(starts[1:] - starts[:-1] != stride) else stride


def column_of_items(data: Array, count: int, stride: int, dtype: Any) -> Array:
    """A view of `count` items, one every `stride` bytes."""
    return np.ndarray((count,), dtype, data, strides=(stride,))


def items_at(data: Array, starts: Array, dtype: Any) -> Array:
    """The `dtype` that starts at each of these bytes, in a new array."""
    item = np.dtype(dtype)
    if len(data) * item.itemsize <= LARGEST_ARRAY:
        items: Array = windows(data, item)[starts]
        return items
    strings = Spans(data, starts, np.full(len(starts), item.itemsize)).views()
    return np.frombuffer(bytearray().join(strings), item)


def put_items(data: Array, starts: Array, items: Array) -> None:
    """Write each item at its byte, or one item at all of them."""
    size = items.itemsize
    if len(data) * size <= LARGEST_ARRAY:
        windows(data, items.dtype)[starts] = items
        return
    view, strings = data.data, np.broadcast_to(items.view(f"V{size}"), len(starts)).tolist()
    for start, string in zip(starts.tolist(), strings, strict=True):
        view[start : start + size] = string


def words_at(data: Array, starts: Array, dtype: np.dtype[Any]) -> Array:
    """`items_at` for unsigned words, by aligned reads, which are faster. `data` is padded."""
    size = dtype.itemsize
    if len(data) < 6 * len(starts):
        return take(windows(data, dtype).copy(), starts)
    aligned = data[: len(data) // size * size].view(dtype)
    # Each word lies across two aligned ones, and takes the high bytes of the first and the low bytes of the second.
    indexes = starts >> (size.bit_length() - 1)
    shifts = (starts.astype(dtype) & dtype.type(size - 1)) << dtype.type(3)
    words: Array = take(aligned, indexes) >> shifts
    # In NumPy, shifting by a word's whole width gives zero.
    words |= take(aligned[1:], indexes) << (dtype.type(8 * size) - shifts)
    return words


def bytes_of(array: Array) -> Array:
    """An array's items as flat little-endian bytes in C order, copied only if they are not laid out so already."""
    if array.dtype.byteorder == ">" or not np.little_endian:
        array = array.astype(array.dtype.newbyteorder("<"))
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def offsets_of(sizes: Array) -> Array:
    """Where each item starts when all are laid end to end, and then the total."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, dtype=np.int64, out=offsets[1:])
    return offsets


def common(values: Array) -> int | None:
    """The one value that every item has, if there is one."""
    return int(values[0]) if len(values) and not np.count_nonzero(values != values[0]) else None


@lru_cache
def _prefix_masks(words: int) -> Array:
    """Row `n` has this many words, in which the first `n` bytes are ones."""
    keep = np.arange(8 * words) < np.arange(8 * words + 1)[:, None]
    return (keep * np.uint8(0xFF)).view("<u8")


class Spans(NamedTuple):
    """Byte strings that lie in one buffer: string `i` is the `sizes[i]` bytes of `data` from `starts[i]`."""

    data: Array
    starts: Array
    sizes: Array

    @staticmethod
    def packed(data: Array, sizes: Array) -> "Spans":
        """Strings that lie end to end."""
        return Spans(data, offsets_of(sizes)[:-1], sizes)

    @staticmethod
    def of(strings: list[bytes]) -> "Spans":
        sizes = np.fromiter(map(len, strings), np.int64, len(strings))
        return Spans.packed(np.frombuffer(b"".join([*strings, bytes(PADDING)]), np.uint8), sizes)

    def select(self, which: Array | slice) -> "Spans":
        return Spans(self.data, self.starts[which], self.sizes[which])

    def words(self) -> Array:
        """Strings of up to PADDING bytes as rows of 64-bit words, filled up with zeros."""
        count = max(1, (int(self.sizes.max()) + 7) // 8)
        rows: Array = items_at(self.data, self.starts, f"V{8 * count}").view("<u8").reshape(-1, count)
        rows &= take(_prefix_masks(count), self.sizes, axis=0)
        return rows

    def views(self) -> list[memoryview]:
        view = self.data.data
        return [view[a:b] for a, b in zip(self.starts.tolist(), (self.starts + self.sizes).tolist(), strict=True)]

    def to_list(self) -> list[bytes]:
        if len(self.sizes) <= _FEW_STRINGS or self.sizes.max() > PADDING:
            return list(map(bytes, self.views()))
        if size := common(self.sizes):
            of_one_size: list[bytes] = items_at(self.data, self.starts, f"V{size}").tolist()
            return of_one_size
        # Dtype S takes the filling off again, but also any NUL in which a string itself ends.
        rows = self.words()
        strings: list[bytes] = rows.view(f"S{8 * rows.shape[1]}").reshape(-1).tolist()
        ends_in_nul = np.flatnonzero((take(self.data, self.starts + self.sizes - 1) == 0) & (self.sizes > 0))
        for position, view in zip(ends_in_nul.tolist(), self.select(ends_in_nul).views(), strict=True):
            strings[position] = bytes(view)
        return strings

    def join(self) -> Array:
        """The strings end to end, in a new array."""
        size = common(self.sizes)
        if size == 4 and len(self.sizes) > 1000:
            return words_at(self.data, self.starts, np.dtype("<u4")).view(np.uint8)
        if size:
            return items_at(self.data, self.starts, f"V{size}").view(np.uint8)
        if self._are_short():
            return take(self.data, _byte_positions(self.starts, self.sizes))
        return np.frombuffer(bytearray().join(self.views()), np.uint8)

    def scatter(self, target: Array, positions: Array) -> None:
        """Copy each string to its position in `target`."""
        if self._are_short():
            target[_byte_positions(positions, self.sizes)] = self.join()
            return
        view = target.data
        for position, string in zip(positions.tolist(), self.views(), strict=True):
            view[position : position + len(string)] = string

    def _are_short(self) -> bool:
        return bool(self.sizes.sum(dtype=np.int64) <= _SLICE_FROM * len(self.sizes))


def _byte_positions(starts: Array, sizes: Array) -> Array:
    """The position of each byte of each range."""
    offsets = offsets_of(sizes)
    positions = np.repeat(starts - offsets[:-1], as_indexes(sizes))
    positions += np.arange(offsets[-1])
    return positions
