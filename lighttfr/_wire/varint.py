"""Protobuf's integers: seven bits a byte, lowest first, with the top bit set on every byte but the last.

Arrays are converted a word at a time. Moving groups of seven bits apart, or together, takes three shifts for the
eight groups of a word; only values of 2^56 and up, negative ones among them, need a second word.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from .._bytes import PADDING, Array, Spans, take, words_at

LONGEST = 10
# The bit that says "more follows".
MORE = 0x80

_U64 = np.uint64
_SMALL = [bytes([value]) for value in range(128)]
# By the size of a varint, the bits that say "more follows".
_MORE_BITS = [int.from_bytes(bytes([MORE]) * (size - 1), "little") for size in range(LONGEST + 2)]
_ALL_MORE_BITS = _MORE_BITS[-1]
_PADDING = np.zeros(PADDING, np.uint8)
# Up to this many values, a Python loop beats the fixed cost of the NumPy calls.
_FEW = 24
# Values in one pass, so that the temporaries stay in cache.
_CHUNK = 1 << 15
# Values below this, as token ids mostly are, are looked up.
_TABLE_SIZE = 1 << 17


class _Move(NamedTuple):
    """One of the shifts that spread the bits of a word into groups of seven."""

    bits: Any
    distance: Any
    # Adding the bits times this moves them by `distance`, with no need to clear them first.
    factor: Any


class _Word:
    """The masks for varints in words of one width."""

    def __init__(self, dtype: str) -> None:
        self.dtype = np.dtype(dtype)
        number, whole_word = self.dtype.type, (1 << 8 * self.dtype.itemsize) - 1
        # First the halves move apart, then the quarters, then the eighths. A narrow word is one half.
        moves = [(0x0FFFC0000FFFC000, 2), (0x3F803F803F803F80, 1)]
        if self.dtype.itemsize == 8:
            moves.insert(0, (0x00FFFFFFF0000000, 4))
        self.moves = [_Move(number(bits & whole_word), number(far), number((1 << far) - 1)) for bits, far in moves]
        # By the size of a varint: the bits of its first word that hold data, and those that say "more follows".
        first_bytes = [((1 << 8 * size) - 1) & whole_word for size in range(LONGEST + 1)]
        self.data_bits = np.array([0x7F7F7F7F7F7F7F7F & mask for mask in first_bytes], dtype)
        self.more_bits = np.array([0x8080808080808080 & mask for mask in [0, *first_bytes[:-1]]], dtype)


_NARROW, _WIDE = _Word("<u4"), _Word("<u8")


def encode(value: int) -> bytes:
    """One integer. A negative one is taken as an int64."""
    if 0 <= value < 0x80:
        return _SMALL[value]
    if 0 <= value < 1 << 14:
        return (value & 0x7F | value << 1 & 0x7F00 | 0x80).to_bytes(2, "little")
    if 0 <= value < 1 << 21:
        return (value & 0x7F | value << 1 & 0x7F00 | value << 2 & 0x7F0000 | 0x8080).to_bytes(3, "little")
    value &= 0xFFFFFFFFFFFFFFFF
    pairs, pieces = _pairs(), b""
    while value >= 1 << 14:
        pieces += pairs[value & 0x3FFF]
        value >>= 14
    return pieces + encode(value)


@cache
def _pairs() -> list[bytes]:
    """Fourteen bits as two bytes that are not the last."""
    low, high = np.arange(1 << 14) & 0x7F, np.arange(1 << 14) >> 7
    pairs: list[bytes] = (low | high << 8 | 0x8080).astype("<u2").view("V2").tolist()
    return pairs


def decode(data: bytes | memoryview, at: int) -> tuple[int, int]:
    """One unsigned integer, and the offset after it. Raises ValueError if there is none."""
    value = 0
    for place, byte in enumerate(data[at : at + LONGEST]):
        value |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return value & 0xFFFFFFFFFFFFFFFF, at + place + 1
    raise ValueError("a varint is cut short or too long")


def decode_only(run: bytes) -> int | None:
    """The int64 in a run of packed integers, or None unless it holds exactly one."""
    size = len(run)
    if size == 1:
        return run[0] if run[0] < MORE else None
    word = int.from_bytes(run, "little")
    if not 1 < size <= LONGEST or word & _ALL_MORE_BITS != _MORE_BITS[size]:
        return None
    value = word & 0x7F | word >> 1 & 0x3F80 | word >> 2 & 0x1FC000 | word >> 3 & 0xFE00000
    if size <= 4:
        return value
    value = decode(run, 0)[0]
    return value - (1 << 64) if value >> 63 else value


def spread(values: Array) -> tuple[Array, Array]:
    """Int64 values as a byte matrix with one varint in each row, filled up with zeros, and their sizes."""
    bits = values.view(_U64)
    largest = _largest(bits)
    if largest < 0x80:
        return bits.astype(np.uint8)[:, None], np.ones(len(bits), np.uint8)
    if largest < _TABLE_SIZE:
        words, sizes = (take(table, values) for table in _tables())
    else:
        words, sizes = _spread(bits, len(encode(largest)))
    return words.view(np.uint8).reshape(len(bits), -1), sizes


def _largest(bits: Array) -> int:
    # On a short array, argmax has a third of the fixed cost of max.
    return int(bits[bits.argmax()]) if len(bits) else 0


@cache
def _tables() -> tuple[Array, Array]:
    """The varint and its size for each small value."""
    return _spread(np.arange(_TABLE_SIZE, dtype=_U64), 3)


def _spread(bits: Array, longest: int) -> tuple[Array, Array]:
    """Each value's varint in one word, or in two if `longest` is more than 8 bytes, and their sizes."""
    word = _NARROW if longest <= 4 else _WIDE
    words = bits.astype(word.dtype)
    sizes = np.ones(len(bits), np.uint8)
    for size in range(1, longest):
        sizes += (words >= word.dtype.type(1 << 7 * size)).view(np.uint8)
    if longest > 8:
        words &= _U64((1 << 56) - 1)
    for move in word.moves:
        words += (words & move.bits) * move.factor
    words |= take(word.more_bits, sizes)
    if longest > 8:
        # The top byte of a value is its own varint: seven bits of data, and "more follows" if the last bit is set.
        words = np.stack([words, bits >> _U64(56) | bits >> _U64(63) << _U64(8)], axis=1)
    return words, sizes


def pack(values: Array, cuts: Array) -> tuple[Array, Array]:
    """Int64 values as varints end to end, and how many bytes lie before each value in `cuts`. See also `unpack`."""
    largest = _largest(values.view(_U64))
    if largest < 0x80:
        return values.astype(np.uint8), cuts
    chunks, before, done = [], np.zeros(len(cuts), np.int64), 0
    for start in range(0, len(values), _CHUNK):
        matrix = _as_matrix(values[start : start + _CHUNK], largest)
        used = _used_places(matrix)
        chunks.append(take(matrix, used))
        cuts_in_chunk = slice(*cuts.searchsorted([start, start + len(matrix)], "right"))
        before[cuts_in_chunk] = done + used.searchsorted((cuts[cuts_in_chunk] - start) * matrix.shape[1])
        done += len(used)
    return np.concatenate(chunks), before


def _as_matrix(values: Array, largest: int) -> Array:
    """`spread` without the sizes, which for small values spares half the work."""
    if largest < _TABLE_SIZE:
        return take(_tables()[0], values).view(np.uint8).reshape(len(values), -1)
    return spread(values)[0]


def _used_places(matrix: Array) -> Array:
    """The flat positions of the bytes that are no filling."""
    # No byte of a varint is zero, except the only byte of the value zero.
    is_used = matrix.reshape(-1).astype(bool)
    is_used[:: matrix.shape[1]] = True
    places: Array = is_used.nonzero()[0]
    return places


def pack_to_bytes(values: Array) -> bytes:
    """The varints of one record's int64 values."""
    if len(values) <= _FEW:
        return b"".join(map(encode, values.tolist()))
    largest = _largest(values.view(_U64))
    if largest < 0x80:
        return values.astype(np.uint8).tobytes()
    if len(values) > _CHUNK:
        return pack(values, np.zeros(1, np.int64))[0].tobytes()
    matrix = _as_matrix(values, largest)
    return matrix.take(_used_places(matrix)).tobytes()


def read_if_single(spans: Spans) -> tuple[Array, Array]:
    """For spans of up to 10 bytes: which hold exactly one varint, and its value where they do."""
    data, starts, sizes = spans
    longest = sizes.max(initial=0)
    word = _NARROW if longest <= 4 else _WIDE
    words = words_at(data, starts, word.dtype)
    data_bits = take(word.data_bits, sizes)
    top_bits = (data_bits << word.dtype.type(1)) & ~data_bits
    only_last_byte_ends = (words & top_bits) == take(word.more_bits, sizes)
    is_single = only_last_byte_ends & (sizes > 0)
    words &= data_bits
    values = _squeeze(words, word)
    if longest > 8:
        # The ninth and tenth bytes lie outside the word.
        last_byte_ends = take(data, starts + sizes - 1) < MORE
        ninth_byte_goes_on = take(data, starts + 8) >= MORE
        is_single &= ((sizes < 9) | last_byte_ends) & ((sizes < 10) | ninth_byte_goes_on)
        values |= _top_bytes(spans)
    return is_single, values.astype(np.int64)


def _squeeze(words: Array, word: _Word) -> Array:
    """From the data bits of each varint's first word to their value, in place."""
    for move in reversed(word.moves):
        moved = words >> move.distance
        moved &= move.bits
        if move.factor != 1:
            moved *= move.factor
        words -= moved
    return words


def _top_bytes(spans: Spans) -> Array:
    """What the ninth and tenth bytes add to each value."""
    data, starts, sizes = spans
    ninth, tenth = take(data, starts + 8) & 0x7F, take(data, starts + 9) << 7
    top: Array = (ninth * (sizes > 8) | tenth * (sizes > 9)).astype(_U64) << _U64(56)
    return top


def unpack(data: Array, cuts: Array) -> tuple[Array, Array]:
    """The int64 values in `data`, and how many lie before each offset in `cuts`. Raises ValueError if malformed."""
    if data.max(initial=0) < MORE:
        return data.astype(np.int64), cuts
    # A varint starts after each byte that ends one.
    is_start = np.empty(len(data) + 1, bool)
    is_start[0] = True
    np.less(data, MORE, out=is_start[1:])
    if not is_start[-1] or not is_start[cuts].all():
        raise ValueError("a varint is cut short")
    values = np.empty(np.count_nonzero(is_start) - 1, np.int64)
    before = np.zeros(len(cuts), np.int64)
    done = 0
    for start in range(0, len(data), 2 * _CHUNK):
        stop = min(start + 2 * _CHUNK, len(data))
        starts = np.flatnonzero(is_start[start:stop])
        chunk = data[start : stop + PADDING]
        if stop + PADDING > len(data):
            chunk = np.concatenate([chunk, _PADDING])
        values[done : done + len(starts)] = _read_from(chunk, starts)
        cuts_in_chunk = slice(*cuts.searchsorted([start, stop], "right"))
        before[cuts_in_chunk] = done + starts.searchsorted(cuts[cuts_in_chunk] - start)
        done += len(starts)
    return values, before


def _read_from(data: Array, starts: Array) -> Array:
    """The varints at these offsets, in the narrowest word that holds them all."""
    for word in (_NARROW, _WIDE):
        words = words_at(data, starts, word.dtype)
        # The top bit of each byte that ends a varint.
        end_bits = ~words & word.more_bits[-1]
        all_end_in_word = np.count_nonzero(end_bits) == len(words)
        if all_end_in_word:
            break
    # Subtracting 1 flips the lowest of those bits and all below it, which are the bytes of the first varint.
    own_bytes = (end_bits - word.dtype.type(1)) ^ end_bits
    own_bytes &= word.data_bits[-1]
    words &= own_bytes
    values = _squeeze(words, word)
    if not all_end_in_word:
        has_ninth_byte = end_bits == 0
        has_tenth_byte = has_ninth_byte & (take(data, starts + 8) >= MORE)
        if (has_tenth_byte & (take(data, starts + 9) >= MORE)).any():
            raise ValueError("a varint is too long")
        values |= _top_bytes(Spans(data, starts, 8 + has_ninth_byte + has_tenth_byte))
    return values
