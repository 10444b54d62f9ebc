"""How a stored list is to be read, given its companions and its Field.

The same bytes list can be text, raw numbers or a serialized tensor, and the same int64 list can be integers, bits or
times. `record` and `block` both take that decision from here, so they can differ in speed but not in meaning.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .._bytes import Array
from .._errors import DecodeError, SchemaError
from .._schema import dtypes
from .._schema.companions import Companions
from .._schema.field import Field, Shape, dtype_name
from .._schema.values import decode_text
from .._wire.lists import Kind, Stored


class Plan(NamedTuple):
    """The way to read one list: as values of `dtype` that were stored in `encoding`.

    With `maybe_tensor`, a list that turns out to be exactly one serialized tensor is read as that tensor instead.
    """

    dtype: str
    encoding: str
    maybe_tensor: bool = False


def plan_for(kind: Kind, companions: Companions, field: Field) -> Plan:
    """The plan for a list of this kind. The companions say what was written, and the Field fills in the rest."""
    if kind is Kind.BYTES:
        return _plan_for_bytes(companions, field)
    if companions.dtype:
        return Plan(companions.dtype, "list")
    return _plan_for_numbers(kind, companions.float64 is not None, dtype_name(field))


@lru_cache(maxsize=256)
def _plan_for_numbers(kind: Kind, has_float64: bool, declared: str | None) -> Plan:
    """With no `x:dtype`, a Field may say that the numbers are a uint64's bits, a time's ticks or complex pairs."""
    if declared and dtypes.list_kind(declared) is kind:
        is_pairs = dtypes.is_complex(declared) and not has_float64
        if is_pairs or declared == "uint64" or dtypes.is_time(declared):
            return Plan(declared, "list")
    if kind is Kind.INT64:
        return Plan("int64", "list")
    return Plan("float64" if has_float64 else "float32", "list")


def _plan_for_bytes(companions: Companions, field: Field) -> Plan:
    written, declared = companions.dtype, dtype_name(field)
    if written and written not in dtypes.TEXT:
        if declared == "bytes":
            return Plan("bytes", "list")
        return Plan(written, "raw")
    if field.encoding == "tensor":
        return Plan(declared or "bytes", "tensor")

    # A tensor is written with no companions, so any other word on what the bytes are rules one out.
    is_explained = written or companions.shape is not None or field.encoding or declared in dtypes.TEXT
    maybe_tensor = not is_explained
    if declared is None or declared in dtypes.TEXT:
        return Plan(declared or written or "bytes", "list", maybe_tensor)

    # Any eight bytes would pass for an int64. So bytes are taken as raw numbers only if the Field's dtype is usually
    # stored that way, or if its shape will check their size.
    shape_checks_size = field.encoding is None and bool(field.shape) and not written
    if field.stored_as == "raw" or shape_checks_size:
        return Plan(declared, "raw", maybe_tensor)
    return Plan("bytes", "list", maybe_tensor)


def keeps_raw_bytes(plan: Plan, companions: Companions) -> bool:
    """Whether `Field("bytes")` asks for a raw array's bytes. Its `x:shape` then does not describe the result."""
    return plan.dtype == "bytes" and companions.dtype is not None and companions.dtype not in dtypes.TEXT


def as_declared(values: Array, dtype: str, field: Field) -> tuple[Array, str]:
    """Values of `dtype` cast to the Field's dtype, if it has one, and the name of the dtype that they then have.

    Text comes in as bytes, even if `dtype` is "str".
    """
    target = dtype_name(field) or dtype
    if dtype in dtypes.TEXT:
        if target == "bytes":
            return values, target
        if target == "str":
            # Bad UTF-8 is the record's fault if only its companion calls it text, and otherwise the Field's.
            return decode_text(values, DecodeError if field.dtype is None else SchemaError), target
        if values.size:
            raise SchemaError(f"it holds bytes, not {target}; if they are an array's, add encoding='raw' to the Field")
    return dtypes.cast(values, dtype, target), target


def empty_means_missing(kind: Kind, companions: Companions, field: Field, features: Mapping[str, Stored]) -> bool:
    """Whether an empty list stands for a missing value, which is how many programs write one.

    It does if the Field allows the feature to be missing, and no value that the Field describes is an empty list.
    """
    if field.default is None and not field.optional:
        return False
    if companions.shape is not None:
        return False
    if kind is Kind.BYTES and field.encoding == "tensor":
        return True
    try:
        shape = declared_shape(field, features)
    except SchemaError:
        # The features that would hold its shape are missing along with it.
        return True
    return shape is not None and None not in shape and 0 not in shape


def declared_shape(field: Field, features: Mapping[str, Stored]) -> Shape | None:
    """The Field's shape, with each name in it replaced by what that feature holds in this record."""
    if field.shape is None:
        return None
    if isinstance(field.shape, str):
        return tuple(_sizes_in(features, field.shape, count=None))
    return tuple(_sizes_in(features, size, count=1)[0] if isinstance(size, str) else size for size in field.shape)


def _sizes_in(features: Mapping[str, Stored], name: str, count: int | None) -> list[int]:
    stored = features.get(name)
    if not isinstance(stored, np.ndarray) or stored.dtype.kind != "i" or count not in (None, len(stored)):
        raise SchemaError(f"its shape is declared to be in {name!r}, which this record lacks, or not as integers")
    sizes: list[int] = stored.tolist()
    return sizes
