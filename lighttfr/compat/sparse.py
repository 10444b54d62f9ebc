"""`tf.sparse`: what a `VarLenFeature` gives."""

from . import _scope
from ._tensors import SparseTensor, to_dense

__all__ = ["SparseTensor", "to_dense"]
__getattr__ = _scope.refuser("tf.sparse")
