"""`tf.data.experimental`: older names that scripts still use."""

from .. import _scope
from .._dataset import AUTOTUNE, INFINITE_CARDINALITY, UNKNOWN_CARDINALITY
from .._dataset import Dataset as _Dataset
from .._file_datasets import DatasetWriter as TFRecordWriter

__all__ = [
    "AUTOTUNE",
    "INFINITE_CARDINALITY",
    "UNKNOWN_CARDINALITY",
    "TFRecordWriter",
    "cardinality",
    "get_single_element",
]
__getattr__ = _scope.refuser("tf.data.experimental")

cardinality = _Dataset.cardinality
get_single_element = _Dataset.get_single_element
