"""The frame around a payload: u64 length, the length's masked CRC32C, the payload, the payload's masked CRC32C.

Nothing here does I/O. `bounds` is always the offsets at which consecutive frames start, and then the end of the last.
"""

import struct
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from .._bytes import Array, Spans, column_of_items, common, items_at, offsets_of, put_items, take, windows
from .._errors import SchemaError

HEADER = 12
FOOTER = 4
OVERHEAD = HEADER + FOOTER
MAX_RECORD_SIZE = 2**31 - 1

# Framing many payloads at once pays for enough short ones.
_FEWEST_TO_SEAL, _LONGEST_TO_SEAL = 64, 1024
_LARGEST_JOIN = 1 << 24
_PAYLOADS_IN_A_LIST, _LONGEST_TO_COPY = 256, 2047

_ONES = 0xFFFFFFFF
_MASK_DELTA = 0xA282EAD8
_POLYNOMIAL = 0x82F63B78
_LENGTH = struct.Struct("<Q")
_CHECKSUM = struct.Struct("<I")
_HEADER = struct.Struct("<QI")


class Frames(NamedTuple):
    """Whole frames, end to end in `data`."""

    data: Array
    bounds: Array

    def as_bytes(self) -> memoryview:
        return self.data[self.bounds[0] : self.bounds[-1]].data


@cache
def _crc32c() -> Callable[[Any], int]:
    # Importing crc32c takes longer than importing all of this package, so it waits for its first use.
    from crc32c import crc32c

    return crc32c


def _mask(crc: Any) -> Any:
    """The form in which a CRC is stored. For one CRC or an array of them."""
    return ((crc >> 15 | crc << 17) + _MASK_DELTA) & _ONES


def _unmask(stored: Any) -> Any:
    rotated = (stored - _MASK_DELTA) & _ONES
    return (rotated >> 17 | rotated << 15) & _ONES


def _rewind(register: int, bits: int) -> int:
    """The CRC register as it was `bits` zero bits ago."""
    for _ in range(bits):
        register = (register ^ _POLYNOMIAL) << 1 | 1 if register >> 31 else register << 1
    return register


# A chunk followed by `its CRC ^ _RESET` leaves the CRC register as it was before the chunk.
_RESET = _rewind(_ONES, 32) ^ _ONES


def size_limit(max_record_size: int | None) -> int:
    """The limit that a `max_record_size` option stands for."""
    if max_record_size is not None and not 0 <= max_record_size <= 2**31:
        raise ValueError(f"max_record_size can only lower the limit of 2 GiB; got {max_record_size}")
    return MAX_RECORD_SIZE if max_record_size is None else min(max_record_size, MAX_RECORD_SIZE)


def check_size(size: int, limit: int) -> None:
    """Refuse to write a payload that is too large."""
    if size > limit:
        why = "TensorFlow misreads records of 2 GiB" if limit == MAX_RECORD_SIZE else "set by max_record_size"
        raise SchemaError(f"a record of {size} bytes or more is past the limit of {limit} ({why}); split the data")


@lru_cache(maxsize=4096)
def header(length: int) -> bytes:
    return _HEADER.pack(length, _mask(_crc32c()(_LENGTH.pack(length))))


def footer(payload: Any) -> bytes:
    return _CHECKSUM.pack(_mask(_crc32c()(payload)))


def read_length(data: Any, at: int = 0) -> int | None:
    """The length in the header at `at`, or None if the header's checksum fails."""
    length: int = _LENGTH.unpack_from(data, at)[0]
    return length if header(length) == bytes(data[at : at + HEADER]) else None


def payload_is_intact(data: memoryview, at: int, length: int) -> bool:
    end = at + HEADER + length
    return footer(data[at + HEADER : end]) == data[end : end + FOOTER]


def could_start_header(start: bytes) -> bool:
    """Whether fewer than 12 bytes may be a header that was cut short, and not some other small file."""
    if len(start) > 1 and all(32 <= byte < 127 or byte in b"\t\r\n" for byte in start):
        return False
    return header(int.from_bytes(start[:4], "little")).startswith(start)


def likely_lengths(data: Any, at: int) -> set[int]:
    """What a damaged header said, if the damage is only in its checksum or only in its length."""
    length, stored = _HEADER.unpack_from(data, at)
    # A length below 2^32 can be worked out from its CRC, by running the CRC backwards over its eight bytes.
    length_by_checksum = _rewind(_unmask(stored) ^ _ONES, 64) ^ _ONES
    return {length, length_by_checksum}


@cache
def _length_tables() -> Array:
    """A CRC is linear, so that of a 32-bit length is the XOR of one entry for each of its bytes."""
    crc = _crc32c()
    tables = np.array([[crc(_LENGTH.pack(byte << 8 * place)) for byte in range(256)] for place in range(4)], np.uint32)
    tables[1:] ^= tables[0, 0]
    return tables


def _length_checksums(lengths: Array) -> Array:
    crcs = np.zeros(len(lengths), np.uint32)
    for place, table in enumerate(_length_tables()):
        crcs ^= take(table, lengths >> 8 * place & 0xFF)
    return np.asarray(_mask(crcs))


def are_headers(data: Array, starts: Array) -> Array:
    """Which of these offsets hold a sound header."""
    lengths = items_at(data, starts, "<u8")
    checksums = items_at(data, starts + 8, "<u4")
    sound: Array = (lengths <= MAX_RECORD_SIZE) & (checksums == _length_checksums(lengths.astype(np.int64)))
    return sound


def find_headers(data: Array) -> Array:
    """Every offset at which a sound header lies, whatever surrounds it."""
    if len(data) < HEADER:
        return np.empty(0, np.int64)
    words = windows(data, "<u4").copy()
    low, high, checksum = words[:-8], words[4:-4], words[8:]
    # No length reaches 2^32, and twelve zeros are no header.
    candidates = np.flatnonzero((high == 0) & ((low | checksum) != 0))
    return candidates[are_headers(data, candidates)].astype(np.int64, copy=False)


def first_header(data: bytes) -> int | None:
    """The first of `find_headers`, quickly where the payloads are compressed images or the like."""
    # The upper half of a length is four zeros, and in such payloads the first zeros are most likely those.
    zeros = data.find(bytes(4))
    if zeros < 0:
        return None
    start = max(0, zeros - 4)
    for at in range(start, min(zeros, len(data) - HEADER) + 1):
        if (length := read_length(data, at)) is not None and length <= MAX_RECORD_SIZE:
            return at
    found = find_headers(np.frombuffer(data, np.uint8, offset=start))
    return start + int(found[0]) if len(found) else None


def walk(data: Array, start: int, stop: int) -> Array:
    """The bounds of the frames that lie whole in `data[start:stop]`, taking each length on trust."""
    view, length_at = data.data, _LENGTH.unpack_from
    if stop - start < OVERHEAD or (first_size := length_at(view, start)[0] + OVERHEAD) > stop - start:
        return np.array([start], np.int64)
    # Frames as long as the first need no loop: their lengths lie at equal distances.
    lengths = windows(data[start : stop - first_size + 8], "<u8", first_size)
    differs = lengths != first_size - OVERHEAD
    like_first = int(differs.argmax()) or len(differs)
    regular = start + first_size * np.arange(like_first + 1, dtype=np.int64)

    position, last_start, others = int(regular[-1]), stop - OVERHEAD, []
    while position <= last_start:
        position += length_at(view, position)[0] + OVERHEAD
        others.append(position)
    if position > stop:
        others.pop()
    return np.concatenate([regular, np.array(others, np.int64)])


def all_intact(data: Array, bounds: Array) -> bool:
    """Check both checksums of every frame, in one pass.

    Each stored checksum is swapped for the word that resets the CRC register if that checksum is right. One CRC over
    all the frames then comes out as zero. A register that is off stays off, so one bad record always shows, and
    several hide each other with the same 1 in 2^32 chance that any damage has of passing a CRC.
    """
    places = np.concatenate([bounds[:-1] + 8, bounds[1:] - FOOTER])
    stored = items_at(data, places, "<u4")
    put_items(data, places, (_unmask(stored) ^ _RESET).astype("<u4", copy=False))
    intact = _crc32c()(data[bounds[0] : bounds[-1]]) == 0
    put_items(data, places, stored)
    return intact


def are_frames(data: Array, bounds: Array) -> bool:
    """`all_intact` for bounds that do not come from the frames' own lengths."""
    lengths = items_at(data, bounds[:-1], "<i8")
    return np.array_equal(lengths, np.diff(bounds) - OVERHEAD) and all_intact(data, bounds)


def intact_prefix(data: Array, start: int, stop: int, limit: int) -> Array:
    """The bounds of the frames before the first that is damaged, too large or not whole, checked one by one."""
    view, bounds = data.data, [start]
    while start + OVERHEAD <= stop:
        length = read_length(view, start)
        if length is None or length > min(limit, stop - start - OVERHEAD) or not payload_is_intact(view, start, length):
            break
        start += length + OVERHEAD
        bounds.append(start)
    return np.array(bounds, np.int64)


def frame_all(payloads: list[bytes]) -> list[Any]:
    """The frames of these payloads, in as few pieces as is worth the copying."""
    size = sum(map(len, payloads))
    if len(payloads) < _FEWEST_TO_SEAL or size > _LONGEST_TO_SEAL * len(payloads):
        pieces = [piece for payload in payloads for piece in (header(len(payload)), payload, footer(payload))]
        return [b"".join(pieces)] if size < _LARGEST_JOIN else pieces
    bounds = offsets_of(np.fromiter(map(len, payloads), np.int64, len(payloads)) + OVERHEAD)
    # Joining leaves room for a footer and a header around each payload. The first footer's room is not needed.
    spaced = bytearray(OVERHEAD).join([b"", *payloads, b""])
    frames = seal(np.frombuffer(spaced, np.uint8)[FOOTER:], bounds)
    return [frames.as_bytes()]


def seal(data: Array, bounds: Array) -> Frames:
    """Write headers and footers into the room that was left around each payload."""
    starts, lengths = bounds[:-1], np.diff(bounds) - OVERHEAD
    payloads = chain.from_iterable(_in_lists(Spans(data, starts + HEADER, lengths)))
    checksums = _mask(np.fromiter(map(_crc32c(), payloads), np.uint32, len(starts)))
    put_items(data, bounds[1:] - FOOTER, checksums.astype("<u4", copy=False))
    headers = np.empty(len(starts), [("length", "<u8"), ("checksum", "<u4")])
    headers["length"], headers["checksum"] = lengths, _length_checksums(lengths)
    put_items(data, starts, headers.view("V12"))
    return Frames(data, bounds)


def _in_lists(payloads: Spans) -> Iterator[list[Any]]:
    """The payloads of consecutive frames, a few at a time, so that each list takes the memory of the one before."""
    data, starts, sizes = payloads
    parts = (slice(first, first + _PAYLOADS_IN_A_LIST) for first in range(0, len(starts), _PAYLOADS_IN_A_LIST))
    size = common(sizes)
    # Short payloads of one size are quicker to copy out at once than to slice one by one.
    if size and size <= _LONGEST_TO_COPY:
        items = column_of_items(data[starts[0] :], len(starts), size + OVERHEAD, f"V{size}")
        return (items[part].tolist() for part in parts)
    return (payloads.select(part).views() for part in parts)
