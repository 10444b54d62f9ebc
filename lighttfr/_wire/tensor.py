"""TensorProto, as `tf.io.serialize_tensor` writes it and `tf.io.parse_tensor` reads it.

It is parsed by hand. Its schema pulls in much of TensorFlow's, and only four of its fields matter here: the dtype, the
shape, and the values, either as raw bytes or in the one typed list that belongs to the dtype.
"""

import math
import struct
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from .._bytes import LARGEST_ARRAY, Array, Spans, bytes_of, take
from .._errors import DecodeError, SchemaError, require
from . import varint
from .entries import FIELD_2, prefix

# Name: TensorFlow's number for it, and the field that holds its values one by one.
_TYPES = {
    "float32": (1, 5),
    "float64": (2, 6),
    "int32": (3, 7),
    "uint8": (4, 7),
    "int16": (5, 7),
    "int8": (6, 7),
    "bytes": (7, 8),
    "complex64": (8, 9),
    "int64": (9, 10),
    "bool": (10, 11),
    "bfloat16": (14, 13),
    "uint16": (17, 7),
    "complex128": (18, 12),
    "float16": (19, 13),
    "uint32": (22, 16),
    "uint64": (23, 17),
}
DTYPE_NAMES = frozenset(_TYPES)
_NAMES = {number: name for name, (number, _) in _TYPES.items()}
_FIXED_WIDTH = {5: "<f4", 6: "<f8", 9: "<f4", 12: "<f8"}
_DTYPE, _SHAPE, _CONTENT = 1, 2, 4
_VARINT, _FIXED64, _DELIMITED, _FIXED32 = 0, 1, 2, 5

# The tag of the dtype, with which every serialized tensor starts.
START = b"\x08"

MOST_DIMENSIONS = 32
# TensorFlow repeats the last value of a list that is too short. We do so up to this many values.
MOST_REPEATS = 1 << 20


@lru_cache(maxsize=256)
def numpy_dtype(name: str) -> np.dtype[Any]:
    known = require("ml_dtypes").bfloat16 if name == "bfloat16" else name
    dtype: np.dtype[Any] = np.dtype(object if name in ("bytes", "str") else known)
    return dtype


def from_raw(data: Array, dtype: np.dtype[Any]) -> Array:
    """Little-endian bytes as values."""
    if len(data) % dtype.itemsize:
        raise DecodeError(f"{len(data)} bytes are no whole number of {dtype} values")
    if dtype.kind == "b" and data.max(initial=0) > 1:
        raise DecodeError("a bool is stored as a byte other than 0 or 1")
    return data.view(dtype) if np.little_endian else data.view(dtype.newbyteorder("<")).astype(dtype)


def reshape(values: Array, shape: tuple[int, ...]) -> Array:
    """Give values a shape that a file claims for them."""
    # Even an array with no values must have a size in bytes that NumPy can count, were its empty axes left out.
    most_values = min(2**48 - 1, LARGEST_ARRAY // values.itemsize)
    is_sane = len(shape) <= MOST_DIMENSIONS and min(shape, default=0) >= 0
    is_sane = is_sane and math.prod(filter(None, shape)) <= most_values
    if not is_sane or math.prod(shape) != values.size:
        raise DecodeError(f"the stored shape {shape[:MOST_DIMENSIONS]} does not fit the {values.size} values")
    return values.reshape(shape)


@lru_cache(maxsize=1024)
def head(dtype: str, shape: tuple[int, ...]) -> bytes:
    """All of a tensor that comes before its values."""
    if dtype not in _TYPES:
        raise SchemaError(f"TensorFlow has no tensors of {dtype}; store it with encoding='list'")
    sizes = [b"\x08" + varint.encode(size) if size else b"" for size in shape]
    dimensions = b"".join(prefix(FIELD_2, len(size)) + size for size in sizes)
    content = 0 if dtype == "bytes" else math.prod(shape) * numpy_dtype(dtype).itemsize
    start = START + varint.encode(_TYPES[dtype][0]) + prefix(FIELD_2, len(dimensions)) + dimensions
    return start + (prefix(b"\x22", content) if content else b"")


def serialize(array: Array) -> bytes:
    """An object array must hold bytes."""
    if array.dtype == object:
        return head("bytes", array.shape) + b"".join(prefix(b"\x42", len(item)) + item for item in array.flat)
    return b"".join([head(array.dtype.name, array.shape), bytes_of(array).data])


def name_of(array: Array) -> str:
    return "bytes" if array.dtype == object else array.dtype.name


def start_like_tensors(strings: Spans) -> Array:
    """Which strings are worth giving to `parse_exact`."""
    data, starts, _ = strings
    alike: Array = (take(data, starts) == START[0]) & (take(data, starts + 2) == FIELD_2[0])
    return alike


def parse_exact(data: bytes) -> Array | None:
    """The array, if these bytes are just what `serialize` gives for it."""
    if data[:1] != START or data[2:3] != FIELD_2:
        return None
    try:
        array = parse(data, most_repeats=0)
    except DecodeError:
        return None
    start = head(name_of(array), array.shape)
    if array.dtype == object:
        return array if serialize(array) == data else None
    return array if data.startswith(start) and len(start) + array.nbytes == len(data) else None


def parse(data: bytes, most_repeats: int = MOST_REPEATS) -> Array:
    try:
        return _parse(memoryview(data), most_repeats)
    except ValueError as error:
        raise DecodeError(f"not a serialized tensor: {error}") from None


def _parse(data: memoryview, most_repeats: int) -> Array:
    number, content = 0, data[:0]
    shape: list[int] = []
    for field, wire_type, value in _fields(data):
        if (field, wire_type) == (_DTYPE, _VARINT):
            number = _integer(value)
        elif (field, wire_type) == (_SHAPE, _DELIMITED):
            shape += [_dimension(dim) for field, wire_type, dim in _fields(value) if (field, wire_type) == (2, 2)]
            if len(shape) > MOST_DIMENSIONS:
                raise ValueError(f"it has more than {MOST_DIMENSIONS} dimensions")
        elif (field, wire_type) == (_CONTENT, _DELIMITED):
            content = value
    if number not in _NAMES:
        raise ValueError(f"its dtype is number {number}, which is none of {', '.join(_TYPES)}")
    name, count = _NAMES[number], math.prod(shape)
    if not count:
        values = np.empty(0, numpy_dtype(name))
    elif not content:
        values = _repeat_last(_listed_values(data, name), count, most_repeats)
    elif name == "bytes":
        values = _strings_in_content(content, count)
    else:
        values = from_raw(np.frombuffer(bytearray(content), np.uint8), numpy_dtype(name))
    return reshape(values, tuple(shape))


def _fields(data: memoryview) -> Iterator[tuple[int, int, memoryview]]:
    """Each field's number, wire type and bytes."""
    position = 0
    while position < len(data):
        tag, start = varint.decode(data, position)
        field, wire_type = tag >> 3, tag & 7
        if not field or wire_type not in (_VARINT, _FIXED64, _DELIMITED, _FIXED32):
            raise ValueError("it is no protobuf message")
        if wire_type == _VARINT:
            position = varint.decode(data, start)[1]
        elif wire_type == _DELIMITED:
            size, start = varint.decode(data, start)
            position = start + size
        else:
            position = start + (8 if wire_type == _FIXED64 else 4)
        if position > len(data):
            raise ValueError("a field is cut short")
        yield field, wire_type, data[start:position]


def _integer(data: memoryview) -> int:
    return int(struct.unpack("<q", struct.pack("<Q", varint.decode(data, 0)[0]))[0])


def _dimension(data: memoryview) -> int:
    sizes = [0, *(_integer(value) for field, wire_type, value in _fields(data) if (field, wire_type) == (1, _VARINT))]
    if sizes[-1] < 0:
        raise ValueError("a dimension is unknown")
    return sizes[-1]


def _listed_values(data: memoryview, name: str) -> Array:
    """The values in the typed list of this dtype."""
    wanted, dtype = _TYPES[name][1], numpy_dtype(name)
    fixed = np.dtype(_FIXED_WIDTH[wanted]) if wanted in _FIXED_WIDTH else None
    wire_types = (_DELIMITED, _unpacked_wire_type(name, fixed))
    pieces = [value for field, wire_type, value in _fields(data) if field == wanted and wire_type in wire_types]
    if name == "bytes":
        return np.array([bytes(piece) for piece in pieces], object)
    joined = np.frombuffer(bytearray().join(pieces), np.uint8)
    if fixed is not None:
        return from_raw(joined, dtype)
    integers = varint.unpack(joined, np.cumsum([0, *map(len, pieces)], dtype=np.int64))[0]
    is_16_bit_float = name in ("float16", "bfloat16")
    return integers.astype(np.uint16).view(dtype) if is_16_bit_float else integers.astype(dtype)


def _unpacked_wire_type(name: str, fixed: np.dtype[Any] | None) -> int:
    """How a value comes if it is a field of its own, and not in a packed run."""
    if fixed is not None:
        return _FIXED32 if fixed.itemsize == 4 else _FIXED64
    return _DELIMITED if name == "bytes" else _VARINT


def _repeat_last(values: Array, count: int, most_repeats: int) -> Array:
    if count <= len(values):
        return values[:count]
    if count - len(values) > most_repeats:
        raise ValueError(f"it claims {count} values and holds {len(values)}")
    filled = np.empty(count, values.dtype)
    filled[: len(values)] = values
    if len(values):
        filled[len(values) :] = values[-1:]
    else:
        filled[:] = b"" if values.dtype == object else 0
    return filled


def _strings_in_content(content: memoryview, count: int) -> Array:
    sizes, position = [], 0
    for _ in range(count):
        size, position = varint.decode(content, position)
        sizes.append(size)
    if position + sum(sizes) != len(content):
        raise ValueError("the sizes of its strings do not add up")
    ends = position + np.cumsum(sizes, dtype=np.int64)
    return np.array([bytes(content[end - size : end]) for size, end in zip(sizes, ends, strict=True)], object)
