"""`tf.python_io`: TensorFlow 1's place for the writer and the reader."""

from . import _scope
from ._files import TFRecordCompressionType, TFRecordOptions, TFRecordWriter, tf_record_iterator

__all__ = ["TFRecordCompressionType", "TFRecordOptions", "TFRecordWriter", "tf_record_iterator"]
__getattr__ = _scope.refuser("tf.python_io")
