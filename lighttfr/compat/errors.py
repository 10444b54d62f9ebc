"""`tf.errors`: the errors that TFRecord code catches."""

from typing import Any as _Any

from .. import TFRecordError as _TFRecordError
from ._scope import refuser as _refuser

__all__ = [
    "AlreadyExistsError",
    "DataLossError",
    "FailedPreconditionError",
    "InvalidArgumentError",
    "NotFoundError",
    "OpError",
    "OutOfRangeError",
    "PermissionDeniedError",
    "ResourceExhaustedError",
    "UnimplementedError",
    "UnknownError",
]
__getattr__ = _refuser("tf.errors")


class OpError(_TFRecordError):
    """The base of the errors here. It takes a message, or TensorFlow's `(node_def, op, message)`."""

    def __init__(
        self, *arguments: _Any, node_def: _Any = None, op: _Any = None, message: str | None = None, **place: _Any
    ) -> None:
        super().__init__(arguments[-1] if message is None else message, **place)

    @property
    def message(self) -> str:
        return str(self)


class AlreadyExistsError(OpError, FileExistsError):
    """A file is in the way."""


class DataLossError(OpError):
    """A file is corrupt or cut short."""


class FailedPreconditionError(OpError):
    """A file is closed, or a name is a folder where a file is needed, or the reverse."""


class InvalidArgumentError(OpError):
    """A record, tensor or image is not what was asked for."""


class NotFoundError(OpError, FileNotFoundError):
    """A file or its folder does not exist."""


class OutOfRangeError(OpError):
    """A position is past the end of a file, or an iterator has ended."""


class PermissionDeniedError(OpError, PermissionError):
    """The system, the store or the mode of an open file does not allow it."""


class ResourceExhaustedError(OpError, OSError):
    """The disk is full, or too many files are open."""


class UnimplementedError(OpError):
    """The arguments are well formed, but this case is not supported."""


class UnknownError(OpError, OSError):
    """The system or the store failed in another way."""
