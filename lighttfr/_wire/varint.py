"""Protobuf's integers: seven bits a byte, lowest first, with the top bit set on every byte but the last.

Arrays are converted a word at a time. Moving groups of seven bits apart, or together, takes three steps for the
eight groups of a word; only values of 2^56 and up, negative ones among them, need a second word.
"""

import numpy as np

from .._bytes import PADDING, Array, Spans, windows

LONGEST = 10

_U64 = np.uint64
# For each step from dense to spread: the bits that move, and how far.
_STEPS = [(0x00FFFFFFF0000000, 4), (0x0FFFC0000FFFC000, 2), (0x3F803F803F803F80, 1)]
# By the size of a varint: the bits of its first word that hold data, and those that say "more follows".
_DATA_BITS = np.array([0x7F7F7F7F7F7F7F7F & (1 << 8 * size) - 1 for size in range(LONGEST + 1)], _U64)
_MORE_BITS = np.array([0x8080808080808080 & (1 << 8 * max(size - 1, 0)) - 1 for size in range(LONGEST + 1)], _U64)
_SMALL = [bytes([value]) for value in range(128)]
# Up to this many values, a Python loop beats the fixed cost of the array steps.
_FEW = 40
# Values in one pass, so that the temporaries stay in cache.
_CHUNK = 1 << 15


def encode(value: int) -> bytes:
    """One integer. A negative one is taken as an int64."""
    if 0 <= value < 0x80:
        return _SMALL[value]
    if 0 <= value < 1 << 14:
        return (value & 0x7F | value << 1 & 0x7F00 | 0x80).to_bytes(2, "little")
    if 0 <= value < 1 << 21:
        return (value & 0x7F | value << 1 & 0x7F00 | value << 2 & 0x7F0000 | 0x8080).to_bytes(3, "little")
    value &= 0xFFFFFFFFFFFFFFFF
    groups = bytearray()
    while value > 0x7F:
        groups.append(value & 0x7F | 0x80)
        value >>= 7
    groups.append(value)
    return bytes(groups)


def decode(data: bytes | memoryview, at: int) -> tuple[int, int]:
    """One unsigned integer, and the offset after it. Raises ValueError if there is none."""
    value = 0
    for place, byte in enumerate(data[at : at + LONGEST]):
        value |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return value & 0xFFFFFFFFFFFFFFFF, at + place + 1
    raise ValueError("a varint is cut short or too long")


def spread(values: Array) -> tuple[Array, Array]:
    """Int64 values as a byte matrix with one varint in each row, filled up with zeros, and their sizes."""
    bits = values.view(_U64)
    longest = len(encode(int(bits.max(initial=0))))
    if longest == 1:
        return bits.astype(np.uint8)[:, None], np.ones(len(bits), np.uint8)
    word = np.dtype("<u4" if longest <= 4 else "<u8")
    words = bits.astype(word)
    sizes = np.ones(len(bits), np.uint8)
    for size in range(1, longest):
        sizes += (words >= word.type(1 << 7 * size)).view(np.uint8)
    if longest > 8:
        words &= _U64((1 << 56) - 1)
    for moving, distance in _steps(word):
        # Adding x * (2^d - 1) to x moves it d bits up.
        words += (words & moving) * word.type((1 << distance) - 1)
    words |= _MORE_BITS.astype(word).take(sizes)
    if longest > 8:
        # The top byte of a value is its own varint: seven bits of data, and "more follows" if the last bit is set.
        words = np.stack([words, bits >> _U64(56) | bits >> _U64(63) << _U64(8)], axis=1)
    return words.view(np.uint8).reshape(len(bits), -1), sizes


def pack(values: Array) -> tuple[Array, Array]:
    """Int64 values as varints end to end, and the size of each."""
    if len(values) > _CHUNK:
        chunks = [pack(values[start : start + _CHUNK]) for start in range(0, len(values), _CHUNK)]
        return np.concatenate([packed for packed, _ in chunks]), np.concatenate([sizes for _, sizes in chunks])
    matrix, sizes = spread(values)
    if matrix.shape[1] == 1:
        return matrix.reshape(-1), sizes
    # No byte of a varint is zero, except the only byte of the value zero.
    used = matrix != 0
    used[:, 0] = True
    return matrix.reshape(-1).compress(used.reshape(-1)), sizes


def pack_to_bytes(values: Array) -> bytes:
    return b"".join(map(encode, values.tolist())) if len(values) <= _FEW else pack(values)[0].tobytes()


def are_single(spans: Spans) -> Array:
    """Which spans of up to 10 bytes hold exactly one varint."""
    data, starts, sizes = spans
    single: Array = _words_at(data, starts, "<u8") & _MORE_BITS.take(sizes) == _MORE_BITS.take(sizes)
    single &= (data.take(starts + sizes - 1) < 0x80) & (sizes > 0)
    if sizes.max() == LONGEST:
        single &= (sizes < LONGEST) | (data.take(starts + 8) >= 0x80)
    return single


def read(spans: Spans) -> Array:
    """The int64 in each span, which holds one varint."""
    data, starts, sizes = spans
    longest = sizes.max(initial=0)
    word = np.dtype("<u4" if longest <= 4 else "<u8")
    words = _words_at(data, starts, word)
    words &= _DATA_BITS.astype(word).take(sizes)
    for moving, distance in reversed(_steps(word)):
        words -= (words >> word.type(distance) & moving) * word.type((1 << distance) - 1)
    if longest > 8:
        ninth = data.take(starts + 8) & 0x7F
        tenth = data.take(starts + 9) << 7
        words |= (ninth * (sizes > 8) | tenth * (sizes > 9)).astype(_U64) << _U64(56)
    return words.astype(np.int64)


def unpack(data: Array, cuts: Array) -> tuple[Array, Array]:
    """The int64 values in `data`, and how many lie before each offset in `cuts`. Raises ValueError if malformed."""
    if data.max(initial=0) < 0x80:
        return data.astype(np.int64), cuts
    is_last = data < 0x80
    if not is_last[-1] or not is_last[cuts[cuts > 0] - 1].all():
        raise ValueError("a varint is cut short")
    values, before = np.empty(np.count_nonzero(is_last), np.int64), np.zeros(len(cuts), np.int64)
    padded = np.concatenate([data, np.zeros(PADDING, np.uint8)])
    done = start = 0
    while start < len(data):
        ends = np.flatnonzero(is_last[start : start + 2 * _CHUNK])
        ends += 1
        starts = np.concatenate([[0], ends[:-1]])
        if not len(ends) or (sizes := ends - starts).max() > LONGEST:
            raise ValueError("a varint is too long")
        stop = start + int(ends[-1])
        values[done : done + len(ends)] = read(Spans(padded[start : stop + PADDING], starts, sizes))
        inside = slice(*np.searchsorted(cuts, [start, stop], "right"))
        before[inside] = done + np.searchsorted(ends, cuts[inside] - start, "right")
        done, start = done + len(ends), stop
    return values, before


def _steps(word: np.dtype[np.unsignedinteger]) -> list[tuple[np.unsignedinteger, int]]:
    fitting = _STEPS if word.itemsize == 8 else _STEPS[1:]
    return [(word.type(moving & (1 << 8 * word.itemsize) - 1), distance) for moving, distance in fitting]


def _words_at(data: Array, starts: Array, word: np.dtype[np.unsignedinteger] | str) -> Array:
    # Gathering unaligned words is slow. Where they lie close together, aligning all of them first is quicker.
    dense = len(data) < 6 * len(starts)
    words: Array = windows(data, word).copy().take(starts) if dense else windows(data, word)[starts]
    return words
