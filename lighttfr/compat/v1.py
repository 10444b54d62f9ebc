"""`tf.compat.v1`. The package has the spellings of both versions, so this is another name for all of it."""

from . import _scope

__getattr__ = _scope.forwarder("tf.compat.v1")
