"""`tf.io.gfile`: files and folders, at paths and URLs."""

import os
import posixpath
from collections.abc import Callable, Iterator
from typing import Any

from .. import _scope
from .._gfile import GFile
from .._glob import glob
from .._os_errors import as_tf_errors
from .._places import FileStatistics, Place, place_of, text_of
from ..errors import AlreadyExistsError, InvalidArgumentError, NotFoundError

__all__ = [
    "GFile",
    "copy",
    "exists",
    "glob",
    "isdir",
    "join",
    "listdir",
    "makedirs",
    "mkdir",
    "remove",
    "rename",
    "rmtree",
    "stat",
    "walk",
]
__getattr__ = _scope.refuser("tf.io.gfile")


@as_tf_errors()
def exists(path: Any) -> bool:
    return place_of(path).exists()


@as_tf_errors()
def isdir(path: Any) -> bool:
    return place_of(path).is_folder()


@as_tf_errors()
def stat(path: Any) -> FileStatistics:
    return place_of(path).stat()


@as_tf_errors()
def listdir(path: Any) -> list[str]:
    """The names in a folder. They are not sorted."""
    place = place_of(path)
    if not place.is_folder():
        raise NotFoundError("no such folder", path=text_of(path))
    return place.children()


def walk(
    top: Any, topdown: bool = True, onerror: Callable[[NotFoundError], object] | None = None
) -> Iterator[tuple[str, list[str], list[str]]]:
    """As `os.walk`, but it follows links."""
    top = text_of(top)
    try:
        names = listdir(top)
    except NotFoundError as error:
        if onerror:
            onerror(error)
        return
    folders: list[str] = []
    files: list[str] = []
    for name in names:
        (folders if isdir(join(top, name)) else files).append(name)
    if topdown:
        yield top, folders, files
    for folder in folders:
        yield from walk(join(top, folder), topdown, onerror)
    if not topdown:
        yield top, folders, files


def join(path: Any, *paths: Any) -> str:
    """As `os.path.join`, but a URL gets forward slashes on every system."""
    first, *rest = map(text_of, (path, *paths))
    return posixpath.join(first, *rest) if "://" in first else os.path.join(first, *rest)


@as_tf_errors()
def mkdir(path: Any) -> None:
    """Make a folder, unless it exists."""
    place_of(path).make_folder(with_parents=False)


@as_tf_errors()
def makedirs(path: Any) -> None:
    """Make a folder and its parents, unless they exist."""
    place_of(path).make_folder(with_parents=True)


@as_tf_errors()
def remove(path: Any) -> None:
    place_of(path).remove_file()


@as_tf_errors()
def rmtree(path: Any) -> None:
    """Remove a folder with all that is in it, or a file."""
    place_of(path).remove_tree()


@as_tf_errors()
def copy(src: Any, dst: Any, overwrite: bool = False) -> None:
    """Copy one file. `dst` is its new name, not a folder to put it in."""
    source, target = place_of(src), _target(dst, overwrite)
    if source.is_folder():
        raise InvalidArgumentError("only a file can be copied, and this is a folder", path=text_of(src))
    if not source.is_same(target):
        source.copy_to(target)


@as_tf_errors()
def rename(src: Any, dst: Any, overwrite: bool = False) -> None:
    """Move a file or a folder."""
    place_of(src).move_to(_target(dst, overwrite))


def _target(name: Any, overwrite: bool) -> Place:
    target = place_of(name)
    if not overwrite and target.exists():
        raise AlreadyExistsError("the file already exists; pass overwrite=True to replace it", path=text_of(name))
    return target
