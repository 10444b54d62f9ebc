"""`tf.io`: files, records, parsing and images."""

from .. import _scope
from .._files import TFRecordCompressionType, TFRecordOptions, TFRecordWriter, tf_record_iterator
from .._gfile import read_file, write_file
from .._glob import matching_files
from .._images import (
    decode_bmp,
    decode_gif,
    decode_image,
    decode_jpeg,
    decode_png,
    encode_jpeg,
    encode_png,
    extract_jpeg_shape,
    is_jpeg,
)
from .._parsing import parse_example, parse_sequence_example, parse_single_example, parse_single_sequence_example
from .._ragged_feature import RaggedFeature
from .._serialize import decode_raw, parse_tensor, serialize_tensor
from .._specs import FixedLenFeature, FixedLenSequenceFeature, VarLenFeature
from . import gfile

__all__ = [
    "FixedLenFeature",
    "FixedLenSequenceFeature",
    "RaggedFeature",
    "TFRecordCompressionType",
    "TFRecordOptions",
    "TFRecordWriter",
    "VarLenFeature",
    "decode_bmp",
    "decode_gif",
    "decode_image",
    "decode_jpeg",
    "decode_png",
    "decode_raw",
    "encode_jpeg",
    "encode_png",
    "extract_jpeg_shape",
    "gfile",
    "is_jpeg",
    "matching_files",
    "parse_example",
    "parse_sequence_example",
    "parse_single_example",
    "parse_single_sequence_example",
    "parse_tensor",
    "read_file",
    "serialize_tensor",
    "tf_record_iterator",
    "write_file",
]
__getattr__ = _scope.refuser("tf.io")
