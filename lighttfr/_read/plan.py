"""How a stored list is to be read, given its companions and its Field. Every way of reading asks here."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .._bytes import Array
from .._errors import DecodeError, SchemaError
from .._schema import dtypes, numbers, ragged
from .._schema.field import Field, Shape, dtype_name
from .._schema.values import decode_text
from .._wire import tensor
from .._wire.lists import Kind, Stored


class Companions(NamedTuple):
    """What a feature's companions say."""

    dtype: str | None = None
    exact: bytes | None = None
    shape: tuple[int, ...] | None = None


class Plan(NamedTuple):
    """How a list is read: as `dtype` in `encoding`, unless it is one serialized tensor and `maybe_tensor` is set."""

    dtype: str
    encoding: str
    maybe_tensor: bool = False


def plan_for(kind: Kind, noted: str | None, has_exact: bool, has_shape: bool, field: Field) -> Plan:
    declared = dtype_name(field)
    if kind is not Kind.BYTES:
        return Plan(noted or _listed_dtype(kind, has_exact, declared), "list")
    if noted and noted not in dtypes.TEXT:
        return Plan("bytes", "list") if declared == "bytes" else Plan(noted, "raw")
    if field.encoding == "tensor":
        return Plan(declared or "bytes", "tensor")
    maybe_tensor = not (noted or has_shape or field.encoding or declared in dtypes.TEXT)
    if declared is None or declared in dtypes.TEXT:
        return Plan(declared or noted or "bytes", "list", maybe_tensor)
    # Any eight bytes are an int64. So raw needs a sign: the dtype is usually raw, or the shape will check the size.
    is_raw = field.stored_as == "raw" or (field.encoding is None and bool(field.shape) and not noted)
    return Plan(declared, "raw", maybe_tensor) if is_raw else Plan("bytes", "list", maybe_tensor)


@lru_cache(maxsize=256)
def _listed_dtype(kind: Kind, has_exact: bool, declared: str | None) -> str:
    """With no companion, a Field may say how the list is meant: as bits, ticks or pairs."""
    if declared and dtypes.list_kind(declared) is kind:
        is_pairs = dtypes.is_complex(declared) and not has_exact
        if is_pairs or declared == "uint64" or dtypes.is_time(declared):
            return declared
    return "int64" if kind is Kind.INT64 else "float64" if has_exact else "float32"


def as_declared(values: Array, dtype: str, field: Field) -> tuple[Array, str]:
    """Values in the Field's dtype, if it has one. Text comes in as bytes, whatever `dtype` says."""
    target = dtype_name(field) or dtype
    if dtype in dtypes.TEXT and target in dtypes.TEXT:
        error = DecodeError if field.dtype is None else SchemaError
        return decode_text(values, error) if target == "str" else values, target
    if dtype in dtypes.TEXT and values.size:
        raise SchemaError(f"it holds bytes, not {target}; if they are an array's, add encoding='raw' to the Field")
    return dtypes.cast(values, dtype, target), target


def flat_values(stored: Array | list[bytes], plan: Plan, exact: bytes | None) -> Array:
    if isinstance(stored, np.ndarray):
        if exact is not None:
            stored = numbers.restore_doubles(stored, np.frombuffer(bytearray(exact), np.uint8))
        return numbers.from_list(stored, plan.dtype)
    if plan.encoding == "raw":
        return tensor.from_raw(np.frombuffer(bytearray().join(stored), np.uint8), tensor.numpy_dtype(plan.dtype))
    return ragged.objects(stored)


def tensor_in(stored: Stored, plan: Plan) -> Array | None:
    if isinstance(stored, list) and len(stored) == 1:
        if plan.encoding == "tensor":
            return tensor.parse(stored[0])
        return tensor.parse_exact(stored[0]) if plan.maybe_tensor else None
    if plan.encoding == "tensor":
        raise SchemaError("it is not one bytes value, so it holds no serialized tensor")
    return None


def stored_shape(notes: Companions, plan: Plan) -> tuple[int, ...] | None:
    kept_as_bytes = plan.dtype == "bytes" and notes.dtype not in (None, *dtypes.TEXT)
    return None if kept_as_bytes else notes.shape


def declared_shape(field: Field, features: Mapping[str, Stored]) -> Shape | None:
    def held_by(name: str, count: int | None) -> list[int]:
        stored = features.get(name)
        if not isinstance(stored, np.ndarray) or stored.dtype.kind != "i" or count not in (None, len(stored)):
            raise SchemaError(f"its shape is declared to be in {name!r}, which this record lacks, or not as integers")
        sizes: list[int] = stored.tolist()
        return sizes

    if isinstance(field.shape, str):
        return tuple(held_by(field.shape, None))
    if field.shape is None:
        return None
    return tuple(held_by(size, 1)[0] if isinstance(size, str) else size for size in field.shape)
