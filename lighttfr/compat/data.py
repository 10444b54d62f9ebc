"""`tf.data`: reading records."""

from . import _scope
from ._dataset import TFRecordDataset

__all__ = ["AUTOTUNE", "TFRecordDataset"]
__getattr__ = _scope.refuser("tf.data")

AUTOTUNE = -1
