"""How numbers of any dtype map to a float or int64 list and back.

An Example has only float32 and int64. Integers and narrow floats fit into those. A float64 is split: the float list
gets the nearest float32, the *single*, which is what TensorFlow reads, and `x:float64` gets a 4-byte *correction*, the
difference between the bits of the double and those of the widened single. If a correction cannot say the difference,
the record's `x:float64` has the doubles themselves.
"""

import struct
from collections.abc import Callable
from functools import cache
from operator import sub

import numpy as np

from .._bytes import Array
from .._errors import DecodeError
from .._wire.lists import Kind
from .._wire.tensor import numpy_dtype
from . import dtypes
from .companions import DTYPE, FLOAT64

# TensorFlow flushes float32 values below this to zero, so a correction to them would mean nothing there.
_SMALLEST_NORMAL = 2.0**-126
_LARGEST_SINGLE = float(np.finfo(np.float32).max)
# The top byte of a double is its sign and most of its exponent. These stand for sizes from 2^-111 up to 2^113.
_USUAL_TOP_BYTES = bytes([*range(0x39, 0x47), *range(0xB9, 0xC7)])
# For so few doubles, NumPy's fixed cost is more than all the work without it.
_MOST_WITHOUT_NUMPY = 48


def real_values(array: Array, dtype: str) -> Array:
    """The values as a flat array in native byte order, with a complex number as its two parts."""
    flat = np.ascontiguousarray(array, numpy_dtype(dtype)).reshape(-1)
    return flat.view(flat.real.dtype) if dtypes.is_complex(dtype) else flat


def to_list(reals: Array, dtype: str) -> tuple[Array, bool]:
    """The float32 or int64 list for some values, and whether a finite one became infinite."""
    if dtypes.list_kind(dtype) is Kind.INT64:
        return reals.astype(np.int64, copy=False), False
    if dtype == "bfloat16":
        return (reals.view(np.uint16).astype(np.uint32) << 16).view(np.float32), False
    if reals.dtype == np.float32:
        return reals, False
    # NumPy reports an overflow during the cast, which saves a pass over the values to look for one.
    flags: list[str] = []
    with np.errstate(all="ignore", over="call", call=lambda flag, _: flags.append(flag)):
        return reals.astype(np.float32), bool(flags)


def from_list(values: Array, dtype: str) -> Array:
    """The inverse of `to_list`, given doubles where there was an `x:float64`."""
    target = numpy_dtype(dtype)
    if values.dtype == target:
        return values
    if dtype == "uint64" or dtypes.is_time(dtype):
        return values.view(target)
    if dtypes.is_integer(dtype):
        narrowed = values.astype(target)
        if np.count_nonzero(narrowed != values):
            raise DecodeError(f"its values do not fit {dtype}, which its {DTYPE} companion names")
        return narrowed
    if dtype == "bfloat16" and values.dtype == np.float32:
        # A cast would give every NaN the same bits.
        return (values.view(np.uint32) >> 16).astype(np.uint16).view(target)
    with np.errstate(all="ignore"):
        if not dtypes.is_complex(dtype):
            return values.astype(target)
        if len(values) % 2:
            raise DecodeError(f"an odd number of floats cannot be {dtype} values")
        return values.astype(f"f{target.itemsize // 2}").view(target)


def split_doubles(doubles: Array) -> tuple[Array, Array, Array | None]:
    """Split float64s into singles and corrections. The third result marks those that a correction cannot restore.

    It is None if all are zero or in the normal range of a float32, where a correction always fits. That is the usual
    case, and it skips `np.errstate`, which costs more than the arithmetic on a small array.
    """
    sizes = np.abs(doubles)
    is_normal = (sizes >= _SMALLEST_NORMAL) & (sizes <= _LARGEST_SINGLE)
    if np.count_nonzero(is_normal) == np.count_nonzero(sizes):
        singles = doubles.astype(np.float32)
        return singles, _bit_differences(doubles, singles).astype(np.int32), None
    with np.errstate(all="ignore"):
        singles = doubles.astype(np.float32)
        differences = _bit_differences(doubles, singles)
    corrections = differences.astype(np.int32)
    is_tiny = (sizes < _SMALLEST_NORMAL) & (sizes != 0)
    return singles, corrections, (corrections != differences) | is_tiny


def splitter_of(count: int) -> Callable[[bytes], tuple[bytes, bytes] | None]:
    """The usual case of `split_doubles` as a function of the bytes of `count` doubles. It gives None for any other."""
    return _split_with_numpy if count > _MOST_WITHOUT_NUMPY else _splitter_of_few(count)


def _split_with_numpy(doubles: bytes) -> tuple[bytes, bytes] | None:
    singles, corrections, is_unfit = split_doubles(np.frombuffer(doubles))
    return (singles.tobytes(), corrections.tobytes()) if is_unfit is None else None


@cache
def _splitter_of_few(count: int) -> Callable[[bytes], tuple[bytes, bytes] | None]:
    as_singles, as_doubles, as_bits, as_corrections = (struct.Struct(f"<{count}{code}") for code in "fdqi")

    def split(doubles: bytes) -> tuple[bytes, bytes] | None:
        values = as_doubles.unpack(doubles)
        has_only_usual_exponents = not doubles[7::8].translate(None, _USUAL_TOP_BYTES)
        if not (has_only_usual_exponents or all(map(_is_usual, values))):
            return None
        singles = as_singles.pack(*values)
        widened = as_doubles.pack(*as_singles.unpack(singles))
        return singles, as_corrections.pack(*map(sub, as_bits.unpack(doubles), as_bits.unpack(widened)))

    return split


def _is_usual(value: float) -> bool:
    return _SMALLEST_NORMAL <= abs(value) <= _LARGEST_SINGLE or value == 0


def _bit_differences(doubles: Array, singles: Array) -> Array:
    differences: Array = doubles.view(np.int64) - singles.astype(np.float64).view(np.int64)
    return differences


def join_doubles(singles: Array, exact: Array) -> Array:
    """Float64 values from a float list and the bytes of its `x:float64`."""
    if len(exact) == 8 * len(singles):
        return exact.view("<f8")
    if len(exact) != 4 * len(singles):
        raise DecodeError(f"its {FLOAT64} companion has {len(exact)} bytes for {len(singles)} values")
    with np.errstate(invalid="ignore"):
        doubles = singles.astype(np.float64)
    bits = doubles.view(np.int64)
    bits += exact.view("<i4")
    return doubles
