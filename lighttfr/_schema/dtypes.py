"""The dtypes that can be stored, and the rules for going from one to another.

A dtype is passed around as its name, such as "float32". A name can stand for "bytes" and "str", for which NumPy has no
dtype that keeps trailing NULs, and for "bfloat16" without its optional package. It is also what `x:dtype` stores.
"""

import re
from collections.abc import Collection
from functools import lru_cache
from typing import Any

import numpy as np

from .._advice import with_python_advice
from .._bytes import Array
from .._errors import SchemaError
from .._wire.lists import Kind
from .._wire.tensor import DTYPE_NAMES, numpy_dtype

TEXT = ("bytes", "str")
# NumPy's kinds of dtype whose items are text or Python objects.
NON_NUMERIC_KINDS = "OSUT"
# NumPy's own choice is int32 on 32-bit machines, and on Windows before NumPy 2.
PYTHON_INT = np.dtype(np.int64)
_NUMPY_NARROWS_INTS = np.dtype(int) != PYTHON_INT
_NARROW = ("int8", "uint8", "int16", "uint16", "float16", "bfloat16")
# The dtypes that an integer is promoted to, in order of preference.
PROMOTION_TARGETS = ("float64", "float32", "complex128", "complex64")
_TIME = re.compile(r"(datetime|timedelta)64(\[([1-9][0-9]{0,8})?(Y|M|W|D|h|m|s|ms|us|ns|ps|fs|as)\])?")


def is_known(name: str) -> bool:
    """Whether this dtype can be stored. A name from a file is never handed to NumPy unless it passes this."""
    return name in DTYPE_NAMES or name == "str" or bool(_TIME.fullmatch(name))


@lru_cache(maxsize=256)
def name_of(dtype: np.dtype[Any]) -> str:
    """The name of a numeric or time dtype. One that cannot be stored is refused."""
    if not is_known(dtype.name) or dtype.kind in "SU":
        raise SchemaError(f"values of dtype {dtype} cannot be stored; convert them to numbers, bytes or str")
    return dtype.name


def to_array(value: Any) -> Array:
    """`np.asarray`, with Python's integers as int64 on every platform."""
    array = np.asarray(value)
    if _NUMPY_NARROWS_INTS and array.dtype == np.int32 and _contains_python_int(value):
        return array.astype(PYTHON_INT)
    return array


def _contains_python_int(value: Any) -> bool:
    """Whether a Python int is anywhere in `value`, which is an integer, an array, or nested sequences of these."""
    if isinstance(value, int):
        return not isinstance(value, bool)
    return not _has_own_dtype(value) and any(map(_contains_python_int, value))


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
    """Whether values are made of float64s, which a float list cannot keep exactly."""
    return name in ("float64", "complex128")


def list_kind(name: str) -> Kind:
    """The kind of list that values of this dtype go into with the encoding "list"."""
    if name in TEXT:
        return Kind.BYTES
    if is_integer(name) or is_time(name):
        return Kind.INT64
    return Kind.FLOAT


def default_encoding(name: str, scalar: bool) -> str:
    """Raw for complex numbers, and for arrays of 8- and 16-bit numbers, which a list would make larger."""
    if is_complex(name):
        return "raw"
    if name in _NARROW and not scalar:
        return "raw"
    return "list"


def promote_for_writing(name: str, others: Collection[str | None]) -> str:
    """The dtype that a value is written as, given the dtypes of the feature's other values.

    Integers among floats or complex numbers take their dtype, and every other value keeps its own. This is the one
    rule for the items of a list, the rows of a column and the records of a writer, which differ only in the `others`
    that they can see. The cast that follows must be exact.
    """
    if is_integer(name):
        for target in PROMOTION_TARGETS:
            if target in others:
                return target
    return name


def promote(a: str, b: str) -> str | None:
    """For reading: the dtype that holds every value of both and has their kind of list, if there is one."""
    if a == b:
        return a
    if list_kind(a) != list_kind(b) or a in TEXT or is_time(a) or is_time(b):
        return None
    # NumPy has no promotion rules for bfloat16.
    names = ["float32" if name == "bfloat16" else name for name in (a, b)]
    common = np.result_type(*names).name
    return common if list_kind(common) == list_kind(a) else None


def cast(array: Array, source: str, target: str, *, rounding: bool = True) -> Array:
    """Values as another dtype. With `rounding` they may become the nearest float; otherwise none may change."""
    if source == target:
        return array
    if not array.size:
        return np.empty(array.shape, numpy_dtype(target))
    if not _can_cast(source, target):
        raise _cannot_cast(source, target)
    # Between a time and an integer, the ticks are what is cast.
    if is_time(source) and not is_time(target):
        return cast(array.astype(np.int64), "int64", target)
    if is_time(target) and not is_time(source):
        return cast(array, source, "int64").astype(np.int64).view(target)
    with np.errstate(all="ignore"):
        try:
            result = array.astype(numpy_dtype(target))
        except OverflowError:
            raise _cannot_cast(source, target) from None
        if rounding and list_kind(target) is Kind.FLOAT:
            unfit = np.isinf(result) & np.isfinite(array)
        else:
            unfit = _changed(array, result, source, target)
    if unfit.any():
        cause = f"the value {array[unfit][0]} does not fit {target}"
        raise SchemaError(with_python_advice(cause, "declare a Field of a wider dtype"))
    return result


def _can_cast(source: str, target: str) -> bool:
    if source in TEXT or target in TEXT:
        return False
    if is_complex(source):
        return is_complex(target)
    if is_time(source) and is_time(target):
        return source.startswith("datetime") == target.startswith("datetime")
    if is_time(source) or is_time(target):
        return is_integer(source) or is_integer(target)
    return True


def _cannot_cast(source: str, target: str) -> SchemaError:
    return SchemaError(f"{source} values cannot be taken as {target}")


def _changed(array: Array, result: Array, source: str, target: str) -> Array:
    """Which values of `array` are different in `result`, its cast."""
    # NumPy warns of a cast from complex to real, even if all imaginary parts are zero.
    restorable = result.real if is_complex(target) and not is_complex(source) else result
    changed: Array = restorable.astype(array.dtype) != array
    if is_time(source):
        changed &= ~np.isnat(array)
    elif is_integer(target):
        # A wrap between signed and unsigned survives the cast back.
        changed |= (result < 0) != (array < 0)
    changed |= _is_past_largest(array, result.dtype) | _is_past_largest(result, array.dtype)
    return changed


def _is_past_largest(values: Array, dtype: np.dtype[Any]) -> Array | bool:
    """Which floats lie above an integer dtype. Arm casts those to its largest value, so casting back can hide it."""
    if dtype.kind not in "iu" or list_kind(name_of(values.dtype)) is not Kind.FLOAT:
        return False
    past: Array = values.real.astype(np.float64) >= float(np.iinfo(dtype).max + 1)
    return past
