"""`tf.random`: only the seed, which makes `shuffle` repeatable."""

from . import _scope
from ._shuffle import set_seed

__all__ = ["set_seed"]
__getattr__ = _scope.refuser("tf.random")
