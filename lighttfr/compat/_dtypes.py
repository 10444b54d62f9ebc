"""TensorFlow's dtypes, as names for NumPy's."""

from typing import Any

import numpy as np

from .. import Field
from .._schema.dtypes import NON_NUMERIC_KINDS
from ._scope import refuse


class DType:
    """Stands in for `tf.DType`."""

    def __init__(self, name: str) -> None:
        self.name = name

    @property
    def as_numpy_dtype(self) -> Any:
        return np.object_ if self.name == "string" else Field(self.name).dtype.type

    @property
    def size(self) -> int:
        return int(np.dtype(self.as_numpy_dtype).itemsize)

    @property
    def is_floating(self) -> bool:
        return "float" in self.name

    @property
    def is_integer(self) -> bool:
        return "int" in self.name

    def __eq__(self, other: object) -> bool:
        try:
            return self.name == as_dtype(other).name
        except TypeError:
            return False

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return f"tf.{self.name}"

    def __str__(self) -> str:
        return f"<dtype: {self.name!r}>"

    def __getattr__(self, name: str) -> Any:
        refuse("tf.DType", name)


def as_dtype(dtype: Any) -> DType:
    if isinstance(dtype, DType):
        return dtype
    if isinstance(dtype, str) and dtype in ("string", "bfloat16"):
        return DType(dtype)
    if dtype is int:
        return DType("int64")
    # Python's float means float32 to TensorFlow, and None means float64 to NumPy.
    given = np.dtype(np.float32 if dtype is float else dtype)
    if given.kind in NON_NUMERIC_KINDS:
        return DType("string")
    if dtype is None or not (given.kind in "biufc" or given.name == "bfloat16"):
        raise TypeError(f"cannot convert {dtype!r} to a TensorFlow dtype")
    return DType(given.name)
