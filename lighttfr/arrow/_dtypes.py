"""Flat NumPy arrays as Arrow arrays and back. A dtype that Arrow lacks takes the nearest type that loses nothing."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import Field, SchemaError
from .._errors import require
from .._schema.dtypes import NON_NUMERIC_KINDS

pa = require("pyarrow")

_TIME = re.compile(r"(datetime|timedelta)64(\[([1-9][0-9]{0,8})?(Y|M|W|D|h|m|s|ms|us|ns|ps|fs|as)\])?")
_COMPLEX = {"complex64": np.float32, "complex128": np.float64}
# Parquet has no timestamps in seconds.
_TIMESTAMP_UNITS = dict.fromkeys(("h", "m", "s", "ms"), "ms") | {"us": "us", "ns": "ns"}
_DURATION_UNITS = dict.fromkeys(("W", "D", "h", "m", "s"), "s") | {"ms": "ms", "us": "us", "ns": "ns"}
_NAT_DAY = np.iinfo(np.int32).min


def as_real(array: NDArray[Any]) -> NDArray[Any]:
    """Complex numbers get a last axis of their two parts."""
    return np.stack([array.real, array.imag], axis=-1) if array.dtype.kind == "c" else array


def as_complex(array: NDArray[Any], dtype: str) -> NDArray[Any]:
    if dtype not in _COMPLEX or array.dtype != _COMPLEX[dtype] or array.shape[1:][-1:] != (2,):
        return array
    return np.ascontiguousarray(array).view(dtype)[..., 0]


def noted_name(dtype: np.dtype[Any]) -> str:
    return dtype.name if dtype.kind in "cmM" or dtype.name == "bfloat16" else ""


def to_flat(values: NDArray[Any], nulls: NDArray[Any] | None, text: str | None) -> Any:
    """`text` is the declared dtype, which decides between str and bytes where no value does."""
    if values.dtype.kind in NON_NUMERIC_KINDS:
        return _to_text(values, nulls, text)
    values = values.astype(Field(values.dtype).dtype, copy=False)
    if values.dtype.kind in "mM":
        return _to_time(values, nulls)
    if values.dtype.name == "bfloat16":
        values = (values.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    return pa.array(values, mask=nulls)


def _to_text(values: NDArray[Any], nulls: NDArray[Any] | None, text: str | None) -> Any:
    items = values.astype(object, copy=False)
    first = next(iter(items if nulls is None else items[~nulls]), None)
    is_declared_str = text == "str" or values.dtype.kind in "UT"
    is_str = is_declared_str if first is None else isinstance(first, str)
    array = pa.array(items, pa.large_string() if is_str else pa.large_binary(), mask=nulls)
    return array.cast(pa.string() if is_str else pa.binary()) if array.nbytes < 2**31 else array


def _to_time(values: NDArray[Any], nulls: NDArray[Any] | None) -> Any:
    """Times that no Arrow type reaches, in range or in precision, stay ticks."""
    unit = np.datetime_data(values.dtype)[0]
    is_date = values.dtype.kind == "M" and unit in ("Y", "M", "W", "D")
    units, make_type = (_TIMESTAMP_UNITS, pa.timestamp) if values.dtype.kind == "M" else (_DURATION_UNITS, pa.duration)
    target = "D" if is_date else units.get(unit)
    times = _in_unit(values, np.dtype(f"{values.dtype.kind}8[{target}]")) if target else None
    if times is not None and not is_date:
        return pa.array(times.view(np.int64), mask=nulls).view(make_type(target))
    if times is not None and (np.isnat(times) | (np.abs(times.view(np.int64)) < 2**31)).all():
        days = np.where(np.isnat(times), _NAT_DAY, times.view(np.int64))
        return pa.array(days.astype(np.int32), mask=nulls).view(pa.date32())
    return pa.array(values.view(np.int64), mask=nulls)


def _in_unit(times: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any] | None:
    """None if a value would change."""
    if times.dtype == dtype:
        return times
    try:
        result = times.astype(dtype)
        return result if np.array_equal(result.astype(times.dtype).view(np.int64), times.view(np.int64)) else None
    except OverflowError:
        return None


def is_time(kind: Any, dtype: str) -> bool:
    """Whether values of this Arrow type and noted dtype are times, which have NaT to stand for a null."""
    if kind == pa.int64():
        return bool(_TIME.fullmatch(dtype))
    return bool(pa.types.is_timestamp(kind) or pa.types.is_date(kind) or pa.types.is_duration(kind))


def from_flat(array: Any, dtype: str) -> NDArray[Any]:
    """Only times may have nulls. A noted `dtype` that the values have outgrown, in some other program, is ignored."""
    kind = array.type
    if is_time(kind, dtype):
        return _from_time(array, dtype)
    if pa.types.is_null(kind):
        return np.empty(0, np.float32)
    is_text = pa.types.is_fixed_size_binary(kind) or re.fullmatch(r"(large_)?(string|binary)(_view)?", str(kind))
    if not (is_text or pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)):
        raise SchemaError(f"Arrow values of type {kind} cannot be stored; cast them to numbers, binary or string")
    values: NDArray[Any] = array.to_numpy(zero_copy_only=False, writable=True)
    if not len(values) and "string" in str(kind):
        return values.astype(str)  # An empty object array would be taken for bytes.
    if dtype == "bfloat16" and values.dtype == np.float32 and not (values.view(np.uint32) & 0xFFFF).any():
        values = (values.view(np.uint32) >> 16).astype(np.uint16).view(Field(dtype).dtype)
    return values


def _from_time(array: Any, dtype: str) -> NDArray[Any]:
    kind, nat = array.type, np.iinfo(np.int64).min
    if kind == pa.date32():
        days = array.view(pa.int32()).fill_null(_NAT_DAY).to_numpy().astype(np.int64)
        times = np.where(days == _NAT_DAY, nat, days).view("M8[D]")
    else:
        own = f"{'m' if pa.types.is_duration(kind) else 'M'}8[{getattr(kind, 'unit', 'ms')}]"
        times = array.view(pa.int64()).fill_null(nat).to_numpy().copy().view(dtype if kind == pa.int64() else own)
    is_noted = _TIME.fullmatch(dtype) and np.dtype(dtype).kind == times.dtype.kind
    noted = _in_unit(times, np.dtype(dtype)) if is_noted else None
    return times if noted is None else noted
