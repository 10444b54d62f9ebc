"""`tf.gfile`: TensorFlow 1's names for `tf.io.gfile`, and for its arguments."""

from collections.abc import Iterator
from typing import Any

from . import _scope
from ._gfile import GFile
from ._places import FileStatistics
from .io import gfile as _gfile

__all__ = [
    "Copy",
    "DeleteRecursively",
    "Exists",
    "FastGFile",
    "GFile",
    "Glob",
    "IsDirectory",
    "ListDirectory",
    "MakeDirs",
    "MkDir",
    "Open",
    "Remove",
    "Rename",
    "Stat",
    "Walk",
]
__getattr__ = _scope.refuser("tf.gfile")

FastGFile = Open = GFile


def Exists(filename: Any) -> bool:
    return _gfile.exists(filename)


def IsDirectory(dirname: Any) -> bool:
    return _gfile.isdir(dirname)


def Stat(filename: Any) -> FileStatistics:
    return _gfile.stat(filename)


def Glob(filename: Any) -> list[str]:
    return _gfile.glob(filename)


def ListDirectory(dirname: Any) -> list[str]:
    return _gfile.listdir(dirname)


def Walk(top: Any, in_order: bool = True) -> Iterator[tuple[str, list[str], list[str]]]:
    return _gfile.walk(top, in_order)


def MkDir(dirname: Any) -> None:
    _gfile.mkdir(dirname)


def MakeDirs(dirname: Any) -> None:
    _gfile.makedirs(dirname)


def Remove(filename: Any) -> None:
    _gfile.remove(filename)


def DeleteRecursively(dirname: Any) -> None:
    _gfile.rmtree(dirname)


def Copy(oldpath: Any, newpath: Any, overwrite: bool = False) -> None:
    _gfile.copy(oldpath, newpath, overwrite)


def Rename(oldname: Any, newname: Any, overwrite: bool = False) -> None:
    _gfile.rename(oldname, newname, overwrite)
