"""`tf.data`: datasets."""

from types import SimpleNamespace as _SimpleNamespace
from typing import NoReturn as _NoReturn

from .. import _scope
from .._dataset import AUTOTUNE, INFINITE_CARDINALITY, UNKNOWN_CARDINALITY, Dataset
from .._file_datasets import TextLineDataset, TFRecordDataset
from . import experimental

__all__ = [
    "AUTOTUNE",
    "INFINITE_CARDINALITY",
    "UNKNOWN_CARDINALITY",
    "Dataset",
    "Options",
    "TFRecordDataset",
    "TextLineDataset",
    "experimental",
]
__getattr__ = _scope.refuser("tf.data")


class Options(_SimpleNamespace):
    """Takes settings such as `deterministic = False`. They allow another order for speed, and have no effect here."""

    def __getattr__(self, name: str) -> _NoReturn:
        _scope.refuse("tf.data.Options", name)
