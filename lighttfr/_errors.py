"""What goes wrong, and where. Inner layers say why; outer layers add the place as the error passes through."""

import importlib
import os
import sys
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from types import FrameType, ModuleType
from typing import Any

from ._advice import in_both_wordings
from ._secrets import hide_in_path, hide_secrets


class TFRecordError(Exception):
    """The base of every error about a file or its data.

    `path`, `index` (the record's number in its file), `offset` (the record's first byte, counted after decompression)
    and `feature` are None where unknown.
    """

    def __init__(
        self,
        message: str,
        *,
        path: str | None = None,
        index: int | None = None,
        offset: int | None = None,
        feature: str | None = None,
    ) -> None:
        super().__init__(in_both_wordings(hide_secrets, message))
        self.path = path
        self.index = index
        self.offset = offset
        self.feature = feature

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, hide_in_path(value) if name == "path" and isinstance(value, str) else value)

    def __str__(self) -> str:
        places = [("{}", self.path), ("record {}", self.index), ("offset {}", self.offset)]
        places.append(("feature {!r}", self.feature))
        where = ", ".join(form.format(value) for form, value in places if value is not None)
        return f"{where}: {self.args[0]}" if where else str(self.args[0])


class CorruptRecordError(TFRecordError):
    """A checksum failed, a record is past the size limit, or the file is not a TFRecord file."""


class TruncatedRecordError(TFRecordError):
    """The file ends in the middle of a record or of a compressed stream."""


class DecodeError(TFRecordError):
    """A payload is intact, but is not a well-formed Example, SequenceExample or tensor."""


class SchemaError(TFRecordError, ValueError):
    """A value cannot be stored, or does not agree with its `Field`."""


class MissingFileError(TFRecordError, FileNotFoundError):
    """A source names nothing, or one of its shards is absent."""


class FileChangedError(TFRecordError):
    """A file was replaced or rewritten while it was being read."""


class FileShrankError(FileChangedError, TruncatedRecordError):
    """A file is shorter than it was when reading began."""


class StoreError(TFRecordError, OSError):
    """A request to the store behind a URL failed."""


class AccessDeniedError(StoreError, PermissionError):
    """A store refused the credentials, or does not allow what was asked."""


class CannotRenameError(TFRecordError, OSError):
    """The file system cannot rename, so a file cannot be written aside and then put in its place."""


class TFRecordWarning(UserWarning):
    """The work went on, but something happened that you should know of."""


class WideningWarning(TFRecordWarning):
    """A feature's type became wider in the middle of a pass."""


@dataclass(frozen=True)
class Loss:
    """A gap in a file: `size` bytes from `offset` that were skipped, and the `cause`."""

    path: str
    offset: int
    size: int
    cause: str

    def __post_init__(self) -> None:
        object.__setattr__(self, "path", hide_in_path(str(self.path)))

    def __str__(self) -> str:
        return f"{self.path}: {self.size} bytes at offset {self.offset}: {self.cause}"


def changed_error(path: str, old_size: int | None, new_size: int | None) -> FileChangedError:
    advice = "open it again to read what it holds now"
    if old_size is not None and new_size is not None and new_size < old_size:
        sizes = f"it had {old_size} bytes, and now has {new_size}"
        return FileShrankError(f"the file changed after it was opened: {sizes}; {advice}", path=path)
    return FileChangedError(f"the file changed after it was opened; {advice}", path=path)


def locate(error: TFRecordError, **place: Any) -> TFRecordError:
    """Fill in the parts of an error's place that it does not know yet."""
    for name, value in place.items():
        if getattr(error, name) is None:
            setattr(error, name, value)
    return error


def warn(message: str, category: type[Warning] = TFRecordWarning) -> None:
    """Warn at the caller's own line, however deep in this package we are."""
    package = os.path.dirname(__file__) + os.sep
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(in_both_wordings(hide_secrets, message), category, stacklevel=level)


def list_names(names: Iterable[str], most: int = 50) -> str:
    """Names for a message: quoted, so that control characters stay text, and cut short."""
    ordered = sorted(names)
    more = f" and {len(ordered) - most} more" if len(ordered) > most else ""
    return ", ".join(map(repr, ordered[:most])) + more or "none"


# What to install, where that is not called as the module is.
_PACKAGES = {"PIL": "pillow", "absl": "absl-py", "fsspec": '"fsspec[http]"', "ray": '"ray[data]"'}


def require(module: str) -> ModuleType:
    """Import an optional package, or say what to install."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        name = module.partition(".")[0]
        advice = f"this needs {name}, which failed to import: pip install {_PACKAGES.get(name, name)}"
        raise ImportError(advice, name=module) from error
