"""`tf.version`: scripts print it, or choose their spellings by it."""

from . import _scope

__all__ = ["VERSION"]
__getattr__ = _scope.refuser("tf.version")

# The TensorFlow whose behaviour is followed.
VERSION = "2.22.0"
