"""The dtypes that can be stored, by name, and casts between them that lose nothing unasked."""

import re
from functools import lru_cache
from typing import Any

import numpy as np

from .._bytes import Array
from .._errors import SchemaError
from .._wire.lists import Kind
from .._wire.tensor import DTYPE_NAMES, numpy_dtype

TEXT = ("bytes", "str")
# NumPy's own choice is int32 on 32-bit machines, and on Windows before NumPy 2.
PYTHON_INT = np.dtype(np.int64)
_NUMPY_NARROWS_INTS = np.dtype(int) != PYTHON_INT
_NARROW = ("int8", "uint8", "int16", "uint16", "float16", "bfloat16")
_TIME = re.compile(r"(datetime|timedelta)64(\[([1-9][0-9]{0,8})?(Y|M|W|D|h|m|s|ms|us|ns|ps|fs|as)\])?")


def is_known(name: str) -> bool:
    """The fixed table: a name from a file is never handed to NumPy unless it is in here."""
    return name in DTYPE_NAMES or name == "str" or bool(_TIME.fullmatch(name))


@lru_cache(maxsize=256)
def name_of(dtype: np.dtype[Any]) -> str:
    if not is_known(dtype.name) or dtype.kind in "SU":
        raise SchemaError(f"values of dtype {dtype} cannot be stored; convert them to numbers, bytes or str")
    return dtype.name


def to_array(value: Any) -> Array:
    """`np.asarray`, with Python's integers as int64 on every platform."""
    array = np.asarray(value)
    if _NUMPY_NARROWS_INTS and array.dtype == np.int32 and _holds_python_int(value):
        return array.astype(PYTHON_INT)
    return array


def _holds_python_int(value: Any) -> bool:
    """For an integer, an array, or sequences of these."""
    if isinstance(value, int):
        return not isinstance(value, bool)
    return not _has_own_dtype(value) and any(map(_holds_python_int, value))


def _has_own_dtype(value: Any) -> bool:
    if any(hasattr(value, name) for name in ("__array__", "__array_interface__", "__array_struct__")):
        return True
    try:
        memoryview(value)
    except TypeError:
        return False
    return True


def is_time(name: str) -> bool:
    return name.startswith(("datetime", "timedelta"))


def is_complex(name: str) -> bool:
    return name.startswith("complex")


def is_integer(name: str) -> bool:
    return name == "bool" or "int" in name


def is_double(name: str) -> bool:
    return name in ("float64", "complex128")


def list_kind(name: str) -> Kind:
    if name in TEXT:
        return Kind.BYTES
    return Kind.INT64 if is_integer(name) or is_time(name) else Kind.FLOAT


def default_encoding(name: str, scalar: bool) -> str:
    return "raw" if is_complex(name) or (name in _NARROW and not scalar) else "list"


def promote(a: str, b: str) -> str | None:
    """The dtype that holds every value of both, if there is one."""
    if a == b:
        return a
    if list_kind(a) != list_kind(b) or a in TEXT or is_time(a) or is_time(b):
        return None
    name = np.result_type(*("float32" if name == "bfloat16" else name for name in (a, b))).name
    return name if list_kind(name) == list_kind(a) else None


def cast(array: Array, source: str, target: str, *, rounding: bool = True) -> Array:
    """Values as another dtype. With `rounding` they may become the nearest float; otherwise none may change."""
    if source == target:
        return array
    if not array.size:
        return np.empty(array.shape, numpy_dtype(target))
    if source in TEXT or target in TEXT or is_complex(source) > is_complex(target):
        raise SchemaError(f"{source} values cannot be taken as {target}")
    if (is_time(source) or is_time(target)) and source[:4] != target[:4]:
        if list_kind(source) != list_kind(target) or (is_time(source) and is_time(target)):
            raise SchemaError(f"{source} values cannot be taken as {target}")
        ticks = array.astype(np.int64) if is_time(source) else cast(array, source, "int64")
        return cast(ticks, "int64", target) if is_time(source) else ticks.astype(np.int64).view(target)
    with np.errstate(all="ignore"):
        try:
            result = array.astype(numpy_dtype(target))
        except OverflowError:
            raise SchemaError(f"{source} values cannot be taken as {target}") from None
        if rounding and list_kind(target) is Kind.FLOAT:
            changed = np.isinf(result) & np.isfinite(array)
        else:
            changed = result.astype(array.dtype) != array
            if is_time(source):
                changed &= ~np.isnat(array)
            elif is_integer(target):
                changed |= (result < 0) != (array < 0)
            changed |= _is_past_largest(array, result.dtype) | _is_past_largest(result, array.dtype)
    if changed.any():
        raise SchemaError(f"the value {array[changed][0]} does not fit {target}; declare a Field of a wider dtype")
    return result


def _is_past_largest(values: Array, dtype: np.dtype[Any]) -> Array | bool:
    """Which floats lie above an integer dtype. Arm casts those to its largest value, so casting back can hide it."""
    if dtype.kind not in "iu" or list_kind(name_of(values.dtype)) is not Kind.FLOAT:
        return False
    past: Array = values.real.astype(np.float64) >= float(np.iinfo(dtype).max + 1)
    return past
