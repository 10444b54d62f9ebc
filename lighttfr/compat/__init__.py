"""TensorFlow's names for TFRecord I/O, without TensorFlow: `from lighttfr import compat as tf`."""

from . import _scope, compat, data, errors, io, python_io, sparse, train
from ._dtypes import DType
from ._tensors import SparseTensor, Tensor, constant, convert_to_tensor, reshape

# TensorFlow 1 had these at the top.
from .io import (
    FixedLenFeature,
    FixedLenSequenceFeature,
    VarLenFeature,
    decode_raw,
    parse_example,
    parse_single_example,
    parse_single_sequence_example,
    parse_tensor,
    serialize_tensor,
)
from .sparse import to_dense as sparse_tensor_to_dense

__all__ = [
    "DType",
    "FixedLenFeature",
    "FixedLenSequenceFeature",
    "SparseTensor",
    "Tensor",
    "VarLenFeature",
    "bfloat16",
    "bool",
    "compat",
    "complex64",
    "complex128",
    "constant",
    "convert_to_tensor",
    "data",
    "decode_raw",
    "double",
    "errors",
    "float16",
    "float32",
    "float64",
    "half",
    "int8",
    "int16",
    "int32",
    "int64",
    "io",
    "parse_example",
    "parse_single_example",
    "parse_single_sequence_example",
    "parse_tensor",
    "python_io",
    "reshape",
    "serialize_tensor",
    "sparse",
    "sparse_tensor_to_dense",
    "string",
    "train",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
]
__getattr__ = _scope.refuser("tf")

bool, string = DType("bool"), DType("string")
int8, int16, int32, int64 = DType("int8"), DType("int16"), DType("int32"), DType("int64")
uint8, uint16, uint32, uint64 = DType("uint8"), DType("uint16"), DType("uint32"), DType("uint64")
bfloat16, float16, float32, float64 = DType("bfloat16"), DType("float16"), DType("float32"), DType("float64")
complex64, complex128 = DType("complex64"), DType("complex128")
half, double = float16, float64
