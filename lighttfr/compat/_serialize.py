"""Tensors as strings, and strings as tensors."""

from typing import Any

import numpy as np

import lighttfr

from ._dtypes import as_dtype
from ._tensors import Tensor, array_of, one_string, string_tensor
from .errors import InvalidArgumentError


def serialize_tensor(tensor: Any, name: str | None = None) -> Tensor:
    """A scalar string tensor that holds this tensor's dtype, shape and values."""
    return string_tensor(lighttfr.serialize_tensor(array_of(tensor)))


def parse_tensor(serialized: Any, out_type: Any, name: str | None = None) -> Tensor:
    """The inverse of `serialize_tensor`. `out_type` must be the stored dtype."""
    try:
        tensor = Tensor(lighttfr.parse_tensor(one_string(serialized, "parse_tensor")))
    except lighttfr.DecodeError as error:
        raise InvalidArgumentError(str(error)) from error
    if tensor.dtype != as_dtype(out_type):
        raise InvalidArgumentError(f"the tensor is of {tensor.dtype.name}, not {as_dtype(out_type).name}")
    return tensor


def decode_raw(
    input_bytes: Any,
    out_type: Any,
    little_endian: bool = True,
    fixed_length: int | None = None,
    name: str | None = None,
) -> Tensor:
    """The numbers in each string, along a new last axis. `fixed_length` cuts or zero-pads the strings first."""
    data, dtype = array_of(input_bytes, "string"), as_dtype(out_type)
    if dtype.name in ("uint32", "uint64", "string"):
        raise InvalidArgumentError(f"decode_raw has no {dtype.name}, as in TensorFlow")
    strings = list(data.flat)
    if fixed_length is not None:
        if fixed_length <= 0:
            raise InvalidArgumentError(f"fixed_length must be positive; got {fixed_length}")
        strings = [string[:fixed_length].ljust(fixed_length, b"\0") for string in strings]
    length, *others = set(map(len, strings)) or {fixed_length or 0}
    if others:
        raise InvalidArgumentError(f"the strings differ in length, {length} and {others[0]}; pass fixed_length")
    if length % dtype.size:
        raise InvalidArgumentError(f"{length} bytes are no whole number of {dtype.name} values")
    values = np.frombuffer(b"".join(strings), dtype.as_numpy_dtype).reshape(*data.shape, length // dtype.size)
    return Tensor(values if little_endian == np.little_endian else values.byteswap())
