"""From what a user names to a list of files: paths, globs, folders, `name@10`, URLs, file objects, lists of these."""

import fnmatch
import glob
import os
import re
import weakref
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import IO, Any, TypeAlias

from .._errors import MissingFileError, list_names, warn
from .files import AnyFile, File, OpenFile, locate_path, name_of
from .framing import HEADER, read_length
from .names import Shard, is_side_file, natural_order, split_suffix
from .window import Window

Target: TypeAlias = str | os.PathLike[str] | IO[bytes]
Source: TypeAlias = Target | Iterable[Target]

_SHARD_COUNT = re.compile(r"(.*[^/\\.])@(\d+)(\.[^/\\]*)?", re.DOTALL)


class _LocalFileSystem:
    """The part of fsspec's interface that is needed here."""

    isdir = staticmethod(os.path.isdir)

    def isfile(self, path: str) -> bool:
        return os.path.exists(path) and not os.path.isdir(path)

    def list_files(self, folder: str) -> list[str]:
        with os.scandir(folder) as entries:
            return [entry.path for entry in entries if not entry.is_dir()]

    def glob_files(self, pattern: str) -> list[str]:
        return [path for path in glob.glob(pattern, recursive=True) if not os.path.isdir(path)]

    def file(self, path: str) -> File:
        return File.local(path)


class _RemoteFileSystem:
    def __init__(self, filesystem: Any) -> None:
        self._filesystem = filesystem
        self.isdir = filesystem.isdir

    def isfile(self, path: str) -> bool:
        return not path.endswith("/") and bool(self._filesystem.isfile(path))

    def list_files(self, folder: str) -> list[str]:
        return [entry["name"] for entry in self._filesystem.ls(folder, detail=True) if entry["type"] != "directory"]

    def glob_files(self, pattern: str) -> list[str]:
        found = self._filesystem.glob(pattern, detail=True)
        return [path for path, entry in found.items() if entry["type"] != "directory"]

    def file(self, path: str) -> File:
        return File(self._filesystem.unstrip_protocol(path), path, self._filesystem)


_FileSystem = _LocalFileSystem | _RemoteFileSystem


def resolve(source: Any) -> list[AnyFile]:
    """The files of a source. A list keeps its order; what a name expands to comes in natural order."""
    if hasattr(source, "read"):
        return [OpenFile(source, name_of(source))]
    if isinstance(source, str | os.PathLike):
        return _resolve_name(source)
    if isinstance(source, bytes | bytearray | memoryview) or not isinstance(source, Iterable):
        advice = "; wrap a file's content in io.BytesIO" if isinstance(source, Iterable) else ""
        raise TypeError(f"a source is a path, a binary file object or a list, not {type(source).__name__}{advice}")
    files = [file for item in source for file in resolve(item)]
    if not files:
        raise MissingFileError("the list of sources is empty")
    return files


def name_file(name: Any) -> File:
    """The one file at a path or URL."""
    filesystem, path = _locate(name)
    return filesystem.file(path)


def match_files(pattern: Any) -> list[str]:
    """The paths or URLs of all files that a glob matches, whatever they hold, in natural order."""
    filesystem, path = _locate(pattern)
    return [filesystem.file(found).path for found in sorted(filesystem.glob_files(path), key=natural_order)]


def _locate(name: Any) -> tuple[_FileSystem, str]:
    remote, path = locate_path(name)
    return _LocalFileSystem() if remote is None else _RemoteFileSystem(remote), path


def _resolve_name(name: Any) -> list[AnyFile]:
    filesystem, path = _locate(name)
    if filesystem.isfile(path):
        file = filesystem.file(path)
        if file.filesystem is None and file.size() is None:
            stream = file.open()
            pipe = OpenFile(stream, path)
            weakref.finalize(pipe, stream.close)
            return [pipe]
        return [file]
    try:
        return [filesystem.file(found) for found in sorted(_expand(filesystem, path), key=natural_order)]
    except MissingFileError as error:
        error.path = os.fspath(name)
        raise


def _expand(filesystem: _FileSystem, path: str) -> list[str]:
    pattern = "*"
    if filesystem.isdir(path):
        found = filesystem.list_files(path)
        nothing = "this folder holds no TFRecord files (subfolders are not searched: use a pattern such as '**/*')"
    elif match := _SHARD_COUNT.fullmatch(path):
        found = _numbered_shards(filesystem, match[1], int(match[2]), match[3] or "")
        nothing = f"no shards are named like {Shard(match[1], 0, int(match[2]), match[3] or '')}"
    elif glob.has_magic(path):
        found, pattern = filesystem.glob_files(path), os.path.basename(path)
        nothing = "no TFRecord files match this pattern"
    else:
        raise MissingFileError("no such file or folder")
    paths = [candidate for candidate in found if not is_side_file(candidate, partial(_holds_records, filesystem))]
    if not paths:
        left_out = f"; left out by name: {list_names(map(os.path.basename, found), 5)}" if found else ""
        raise MissingFileError(nothing + left_out)
    _check_complete(paths, pattern)
    return paths


def _holds_records(filesystem: _FileSystem, path: str) -> bool:
    with suppress(OSError), filesystem.file(path).open() as stream:
        start = Window(stream, end=1 << 12).bytes_at(0, HEADER).tobytes()
        return len(start) == HEADER and read_length(start) is not None
    return False


def _numbered_shards(filesystem: _FileSystem, name: str, total: int, suffix: str) -> list[str]:
    """For `a.tfrecord@2`, both `a.tfrecord-00000-of-00002` and `a-00000-of-00002.tfrecord` are right."""
    folder, base = os.path.split(name)
    if not filesystem.isdir(folder or os.curdir):
        return []
    shards = {path: Shard.parse(os.path.basename(path)) for path in filesystem.list_files(folder or os.curdir)}
    counted = {path: shard for path, shard in shards.items() if shard and shard.total == total}
    wanted = {base + suffix, "".join(split_suffix(base + suffix))}
    exact = [path for path, shard in counted.items() if shard.stem + shard.suffix in wanted]
    found = exact or [path for path, shard in counted.items() if shard.stem == base and shard.suffix.endswith(suffix)]
    return found if folder else [os.path.basename(path) for path in found]


def _check_complete(paths: list[str], pattern: str) -> None:
    """Refuse a set of numbered shards with a gap, unless the pattern itself leaves that shard out."""
    sets: dict[Shard, set[int]] = defaultdict(set)
    for shard in filter(None, map(Shard.parse, paths)):
        sets[shard._replace(number=0)].add(shard.number)
    for first, numbers in sets.items():
        # Some tools count from 1. A count that is far too large is not worth enumerating to its end.
        start = int(first.total in numbers and 0 not in numbers)
        expected = range(start, start + min(first.total, len(numbers) + 100_000))
        absent = (os.path.basename(str(first._replace(number=n))) for n in expected if n not in numbers)
        if missing := fnmatch.filter(absent, pattern):
            raise MissingFileError(
                f"{len(missing)} of {first.total} shards are missing: {list_names(missing, 5)}; "
                "to read only those that are there, pass them as a list"
            )
    stems = [first.stem for first in sets]
    if len(set(stems)) < len(stems):
        twice = [str(first) for first in sets if stems.count(first.stem) > 1]
        warn(f"reading several sets of shards with one name, as an older run may leave: {list_names(twice, 5)}")
