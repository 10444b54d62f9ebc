"""Which of TensorFlow's errors stands for each failure of a disk, a store or a record file."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from .. import CorruptRecordError, TFRecordError, TruncatedRecordError
from . import errors

_BY_CLASS: dict[type[OSError], type[errors.OpError]] = {
    FileNotFoundError: errors.NotFoundError,
    FileExistsError: errors.AlreadyExistsError,
    PermissionError: errors.PermissionDeniedError,
}
_BY_NUMBER: dict[int | None, type[errors.OpError]] = {
    errno.EROFS: errors.PermissionDeniedError,
    **dict.fromkeys((errno.EISDIR, errno.ENOTDIR, errno.ENOTEMPTY), errors.FailedPreconditionError),
    **dict.fromkeys((errno.EINVAL, errno.ENAMETOOLONG), errors.InvalidArgumentError),
    **dict.fromkeys((errno.ENOSPC, errno.EDQUOT, errno.EMFILE), errors.ResourceExhaustedError),
}


@contextmanager
def as_tf_errors(os_errors: tuple[type[OSError], ...] = (OSError,)) -> Iterator[None]:
    """Raise damage, and these errors of the system, as TensorFlow would."""
    try:
        yield
    except errors.OpError:
        raise
    except (CorruptRecordError, TruncatedRecordError) as error:
        raise errors.DataLossError(error.args[0], path=error.path, index=error.index, offset=error.offset) from error
    except os_errors as error:
        raise _translated(error) from error


def _translated(error: OSError) -> TFRecordError:
    by_class = (ours for theirs, ours in _BY_CLASS.items() if isinstance(error, theirs))
    translated = next(by_class, _BY_NUMBER.get(error.errno, errors.UnknownError))(str(error))
    if isinstance(translated, OSError):
        translated.errno = error.errno
    return translated
