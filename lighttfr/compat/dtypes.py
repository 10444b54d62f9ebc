"""`tf.dtypes`: the dtypes, which are also at the top."""

from . import _scope
from ._conversions import cast
from ._dtypes import DType, as_dtype

__all__ = [
    "DType",
    "as_dtype",
    "bfloat16",
    "bool",
    "cast",
    "complex64",
    "complex128",
    "double",
    "float16",
    "float32",
    "float64",
    "half",
    "int8",
    "int16",
    "int32",
    "int64",
    "string",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
]
__getattr__ = _scope.refuser("tf.dtypes")

bool, string = DType("bool"), DType("string")
int8, int16, int32, int64 = DType("int8"), DType("int16"), DType("int32"), DType("int64")
uint8, uint16, uint32, uint64 = DType("uint8"), DType("uint16"), DType("uint32"), DType("uint64")
bfloat16, float16, float32, float64 = DType("bfloat16"), DType("float16"), DType("float32"), DType("float64")
complex64, complex128 = DType("complex64"), DType("complex128")
half, double = float16, float64
