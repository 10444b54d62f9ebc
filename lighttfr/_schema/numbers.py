"""How numbers of any dtype map to a float or int64 list and back, `x:float64` included."""

import struct

import numpy as np

from .._bytes import Array, bytes_of
from .._errors import DecodeError
from .._wire.lists import Kind
from .._wire.tensor import numpy_dtype
from . import dtypes
from .companions import DTYPE, FLOAT64

# TensorFlow flushes float32 values below this to zero, so a correction to them would mean nothing there.
_SMALLEST_NORMAL = 2.0**-126
_LARGEST_SINGLE = float(np.finfo(np.float32).max)
_SINGLE, _DOUBLE, _CORRECTION = struct.Struct("<f"), struct.Struct("<d"), struct.Struct("<i")


def real_values(array: Array, dtype: str) -> Array:
    """Flat and in native order, with a complex number as two."""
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


def corrections(doubles: Array, singles: Array) -> tuple[Array, Array]:
    """What to add to the bits of each widened single to get its double, and where that will not do."""
    with np.errstate(invalid="ignore"):
        wide = _bit_differences(doubles, singles)
    narrow = wide.astype(np.int32)
    return narrow, (narrow != wide) | (np.abs(doubles) < _SMALLEST_NORMAL) & (doubles != 0)


def exact_bytes(doubles: Array, singles: Array) -> bytes:
    """One record's `x:float64`."""
    narrow, unfit = corrections(doubles, singles)
    return bytes_of(doubles if np.count_nonzero(unfit) else narrow).tobytes()


def split_float(value: float) -> tuple[bytes, bytes] | None:
    """A float's list and `x:float64` with no arrays, if it is in the normal range of a float32."""
    if not (_SMALLEST_NORMAL <= abs(value) <= _LARGEST_SINGLE or value == 0):
        return None
    single = _SINGLE.pack(value)
    widened = _DOUBLE.pack(_SINGLE.unpack(single)[0])
    return single, _CORRECTION.pack(int.from_bytes(_DOUBLE.pack(value), "little") - int.from_bytes(widened, "little"))


def split_floats(doubles: Array) -> tuple[bytes, bytes] | None:
    """The same for an array, in fewer steps than `to_list` and `corrections` take."""
    sizes = np.abs(doubles)
    if np.count_nonzero((sizes >= _SMALLEST_NORMAL) & (sizes <= _LARGEST_SINGLE)) != np.count_nonzero(sizes):
        return None
    singles = doubles.astype(np.float32)
    return singles.tobytes(), _bit_differences(doubles, singles).astype(np.int32).tobytes()


def _bit_differences(doubles: Array, singles: Array) -> Array:
    differences: Array = doubles.view(np.int64) - singles.astype(np.float64).view(np.int64)
    return differences


def restore_doubles(singles: Array, exact: Array) -> Array:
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
