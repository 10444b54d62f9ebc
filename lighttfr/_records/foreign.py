"""Recognising a file that is not a TFRecord file by its first bytes, so that it is named and not called damaged."""

import re
import struct

from .._advice import worded
from .._errors import CorruptRecordError

START_SIZE = 32


class OtherFormatError(CorruptRecordError):
    """The file starts as one of another format does, so skipping and repairing would be bad advice."""


class PackedRecordsError(OtherFormatError):
    """The file's records are in a compression or a container that cannot be read.

    Some of them may show through whole, so a search for intact frames would find a part and call the rest lost.
    """


_PACKED = {
    rb"BZh[1-9](1AY&SY|\x17rE8P\x90)": "bzip2 data; decompress it first, with `bzip2 -d`",
    rb"\xfd7zXZ\x00": "xz data; decompress it first, with `xz -d`",
    rb"\x5d\x00\x00..\xff{8}": "LZMA data; decompress it first, with `xz -d`",
    rb"\x28\xb5\x2f\xfd": "Zstandard data; decompress it first, with `zstd -d`",
    rb"\x04\x22\x4d\x18": "LZ4 data; decompress it first, with `lz4 -d`",
    rb"\xff\x06\x00\x00sNaPpY": "Snappy data in its framing format; decompress it first",
    rb"\x1f\x8b\x08": "data that was compressed twice; decompress it once",
    rb"\x83\xaf\x70\xd1\x0d\x88\x4a\x3f": (
        "an ArrayRecord or Riegeli file; copy its records to a TFRecord file with the package that wrote it, "
        "such as array_record"
    ),
}
_HADOOP_SNAPPY = "Hadoop's Snappy data; decompress it first, with `hadoop fs -text`, or have the job write gzip"
_TENSORFLOW_SNAPPY = "TensorFlow's Snappy data; have TensorFlow write it again, with gzip or no compression"
_OTHER = {
    rb"version https://git-lfs": "a Git LFS pointer; fetch the real file with `git lfs pull`",
    rb"<": "HTML or XML, such as the error page of a failed download",
    rb"(\xef\xbb\xbf)?(\{|\[\s*\{)": "JSON; `lighttfr convert` turns it into one",
    rb"\x93NUMPY": "a .npy file; `lighttfr convert` turns it into one",
    rb"PK\x03\x04": "a zip or .npz file; `lighttfr convert` turns an .npz into one",
    rb"PAR1": "Parquet; `lighttfr convert` turns it into one",
    rb"\x89HDF\r\n": "an HDF5 file",
    rb"([\t\r\n -~]|[\xc2-\xf4][\x80-\xbf]{1,3}){8,}[\xc2-\xf4]?\Z": "text, such as CSV",
}
_PREFIX = "not a TFRecord file: it looks like "


def recognise(start: bytes) -> OtherFormatError | None:
    """The error for a file with this start, if that is the start of a known format."""
    # These bytes are zero in every TFRecord file, also in most whose first header is damaged.
    if not any(start[4:8]):
        return None
    if packing := _describe(start, _PACKED) or _describe_snappy(start):
        return PackedRecordsError(_PREFIX + packing)
    if other := _describe(start, _OTHER):
        return OtherFormatError(_PREFIX + other)
    if start.startswith(b"\x0a"):
        cause = f"{_PREFIX}an Example with no frame"
        return OtherFormatError(worded(f"{cause}, which lighttfr.decode reads", cause))
    return None


def _describe(start: bytes, signatures: dict[bytes, str]) -> str | None:
    return next((text for pattern, text in signatures.items() if re.match(pattern, start, re.DOTALL)), None)


def _describe_snappy(start: bytes) -> str | None:
    """Neither form has a signature. TensorFlow writes sized blocks, and Hadoop puts the plain size before each."""
    if len(start) < 12:
        return None
    (first_word,) = struct.unpack_from(">I", start)
    if first_word and _plain_size_of_snappy_block(start[4:]) == first_word:
        return _HADOOP_SNAPPY
    return _TENSORFLOW_SNAPPY if _plain_size_of_snappy_block(start) else None


def _plain_size_of_snappy_block(data: bytes) -> int | None:
    """A block is its size as four big-endian bytes, its plain size as a varint, and then the tag of a literal."""
    match = re.match(rb"(.{4})([\x80-\xff]{0,3}[\x01-\x7f])(.)", data, re.DOTALL)
    if match is None:
        return None
    size = int.from_bytes(match[1], "big")
    plain_size = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(match[2]))
    starts_with_literal = match[3][0] & 3 == 0
    # Snappy's best case is 3 bytes for 64, and its worst adds a sixth.
    is_possible = plain_size // 22 <= size <= 32 + plain_size + plain_size // 6
    return plain_size if starts_with_literal and is_possible else None
