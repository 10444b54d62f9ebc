"""`tf.io`: writing records, and parsing them."""

from . import _scope
from ._files import TFRecordCompressionType, TFRecordOptions, TFRecordWriter, tf_record_iterator
from ._parsing import parse_example, parse_single_example, parse_single_sequence_example
from ._serialize import decode_raw, parse_tensor, serialize_tensor
from ._specs import FixedLenFeature, FixedLenSequenceFeature, VarLenFeature

__all__ = [
    "FixedLenFeature",
    "FixedLenSequenceFeature",
    "TFRecordCompressionType",
    "TFRecordOptions",
    "TFRecordWriter",
    "VarLenFeature",
    "decode_raw",
    "parse_example",
    "parse_single_example",
    "parse_single_sequence_example",
    "parse_tensor",
    "serialize_tensor",
    "tf_record_iterator",
]
__getattr__ = _scope.refuser("tf.io")
