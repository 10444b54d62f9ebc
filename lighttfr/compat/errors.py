"""`tf.errors`: the errors that TFRecord code catches."""

from .. import TFRecordError as _TFRecordError
from ._scope import refuser as _refuser

__all__ = ["DataLossError", "FailedPreconditionError", "InvalidArgumentError", "NotFoundError", "OpError"]
__getattr__ = _refuser("tf.errors")


class OpError(_TFRecordError):
    """The base of the errors here."""

    @property
    def message(self) -> str:
        return str(self)


class DataLossError(OpError):
    """A file is corrupt or cut short."""


class FailedPreconditionError(OpError):
    """The writer is closed."""


class InvalidArgumentError(OpError):
    """A record or tensor is not what was asked for."""


class NotFoundError(OpError, FileNotFoundError):
    """A file or its folder does not exist."""
