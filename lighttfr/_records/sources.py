"""From what a user names to a list of files: paths, globs, folders, `name@10`, URLs, file objects, lists of these.

The rules are the same on a disk and in a store. Each of the two is seen through a small class that can tell what a
name is, and list files. What a store's listing tells of each object is kept, which spares a request for each.
"""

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

from .._errors import AccessDeniedError, MissingFileError, list_names, warn
from .background import map_concurrently
from .downloads import RemoteFile
from .files import AnyFile, File, NamedFile, OpenFile, name_of
from .framing import HEADER, read_length
from .names import Shard, is_in_work_folder, is_side_file, natural_order, split_suffix
from .stores import MissingBucketError, ObjectInfo, Store
from .urls import StorageOptions, is_name, is_url, locate_path, name_as_text, without_query
from .window import Window

Target: TypeAlias = str | os.PathLike[str] | IO[bytes]
Source: TypeAlias = Target | Iterable[Target]

_SHARD_COUNT = re.compile(r"(.*[^/\\.])@(\d+)(\.[^/\\]*)?", re.DOTALL)
# Enough of a file to see its first header, compressed or not.
_PROBE_SIZE = 1 << 12


class _Disk:
    """Names on the local disk."""

    can_list_for_a_hint = True

    def is_file(self, path: str) -> bool:
        return os.path.exists(path) and not os.path.isdir(path)

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(path)

    def is_pattern(self, path: str) -> bool:
        return glob.has_magic(path)

    def list_files(self, folder: str) -> list[str]:
        """Nothing, if there is no such folder."""
        if not os.path.isdir(folder):
            return []
        with os.scandir(folder) as entries:
            return [entry.path for entry in entries if not entry.is_dir()]

    def glob_files(self, pattern: str) -> list[str]:
        return [path for path in glob.glob(pattern, recursive=True) if not os.path.isdir(path)]

    def file(self, path: str) -> File:
        return File.local(path)

    def explain_absence(self) -> None:
        """Raise the true cause, if a name was not found for another reason than that it is not there."""


class _Remote:
    """Names in a store, with what has been learnt of them."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._infos: dict[str, ObjectInfo | None] = {}
        self._folders: set[str] = set()
        self._denial: AccessDeniedError | MissingBucketError | None = None

    def is_file(self, path: str) -> bool:
        try:
            info = self._store.describe(path)
        except (AccessDeniedError, MissingBucketError) as error:
            # S3 may deny access to a key that does not exist too, and the name may yet be a pattern.
            self._denial = error
            return False
        except MissingFileError:
            return False
        # Some tools mark a folder with an empty object of the same name.
        is_marker = info is not None and info.size == 0 and self._store.is_object_store and self._has_files_under(path)
        if info is None or is_marker:
            self._folders.add(path)
            return False
        self._infos[path] = info
        return True

    @property
    def can_list_for_a_hint(self) -> bool:
        """A web server has no true listing, and one that succeeds would make us forget a denial."""
        return self._store.is_object_store and self._denial is None

    def is_folder(self, path: str) -> bool:
        """Known once `is_file` has been asked."""
        return path in self._folders

    def is_pattern(self, path: str) -> bool:
        return glob.has_magic(without_query(path))

    def list_files(self, folder: str) -> list[str]:
        try:
            return self._remember(self._store.list_files(folder), but=folder)
        except MissingFileError:
            return []

    def glob_files(self, pattern: str) -> list[str]:
        return self._remember(self._store.glob_files(pattern))

    def file(self, path: str) -> RemoteFile:
        return RemoteFile(self._store.url_of(path), path, self._store, self._infos.get(path))

    def explain_absence(self) -> None:
        if self._denial:
            raise self._denial

    def _has_files_under(self, path: str) -> bool:
        with suppress(AccessDeniedError):
            return bool(self.list_files(path))
        return False

    def _remember(self, infos: dict[str, ObjectInfo | None], but: str | None = None) -> list[str]:
        self._denial = None
        self._infos |= infos
        return [path for path in infos if path != but]


_Names = _Disk | _Remote


def resolve(source: Any, storage_options: StorageOptions | None = None) -> list[AnyFile]:
    """The files of a source. A list keeps its order; what a name expands to comes in natural order."""
    if hasattr(source, "read"):
        return [OpenFile(source, name_of(source))]
    if is_name(source):
        return _resolve_name(source, storage_options)
    check_is_no_reader(source)
    if isinstance(source, bytes | bytearray | memoryview) or not isinstance(source, Iterable):
        advice = "; wrap a file's content in io.BytesIO" if isinstance(source, Iterable) else ""
        raise TypeError(f"a source is a path, a binary file object or a list, not {type(source).__name__}{advice}")
    items = list(source)
    if not items:
        raise MissingFileError("the list of sources is empty")
    resolve_item = partial(resolve, storage_options=storage_options)
    resolved = map_concurrently(resolve_item, items, all(_is_concurrent(item, storage_options) for item in items))
    return [file for files in resolved for file in files]


def is_reader(value: Any) -> bool:
    """Whether this is a `Reader` or a `Dataset`."""
    return hasattr(type(value), "paths") and hasattr(type(value), "schema")


def check_is_no_reader(source: Any) -> None:
    """A reader or dataset is iterable, so its examples would be taken for a list of names."""
    if is_reader(source):
        raise TypeError("a source names files, but this reads them already; use it as it is, or pass its `paths`")


def name_file(name: Any, storage_options: StorageOptions | None = None) -> NamedFile:
    """The one file at a path or URL."""
    names, path = _locate(name, storage_options)
    return names.file(path)


def match_files(pattern: Any, storage_options: StorageOptions | None = None) -> list[str]:
    """The paths or URLs of all files that a glob matches, whatever they hold, in natural order."""
    names, path = _locate(pattern, storage_options)
    return [names.file(found).path for found in sorted(_glob(names, path), key=natural_order)]


def _is_concurrent(item: Any, storage_options: StorageOptions | None) -> bool:
    store = locate_path(item, storage_options)[0] if is_name(item) and is_url(item) else None
    return store is not None and store.is_concurrent


def _locate(name: Any, storage_options: StorageOptions | None) -> tuple[_Names, str]:
    store, path = locate_path(name, storage_options)
    return _Disk() if store is None else _Remote(store), path


def _resolve_name(name: Any, storage_options: StorageOptions | None) -> list[AnyFile]:
    names, path = _locate(name, storage_options)
    if names.is_file(path):
        file = names.file(path)
        is_pipe = not file.is_remote and file.size() is None
        return [_open_pipe(file, path) if is_pipe else file]
    try:
        return [names.file(found) for found in sorted(_expand(names, path), key=natural_order)]
    except MissingFileError as error:
        names.explain_absence()
        error.path = name_as_text(name)
        raise


def _open_pipe(file: NamedFile, path: str) -> OpenFile:
    """A pipe cannot be opened a second time."""
    stream = file.open()
    pipe = OpenFile(stream, path)
    weakref.finalize(pipe, stream.close)
    return pipe


def _expand(names: _Names, path: str) -> list[str]:
    pattern = "*"
    if names.is_folder(path):
        found = names.list_files(path)
        nothing = "this folder holds no TFRecord files (subfolders are not searched: use a pattern such as '**/*')"
    elif match := _SHARD_COUNT.fullmatch(path):
        stem, total, suffix = match[1], int(match[2]), match[3] or ""
        found = _numbered_shards(names, stem, total, suffix)
        nothing = f"no shards are named like {Shard(stem, 0, total, suffix)}"
    elif names.is_pattern(path):
        found, pattern = _glob(names, path), os.path.basename(path)
        nothing = "no TFRecord files match this pattern"
    else:
        raise MissingFileError("no such file or folder" + _hint_of_shards(names, path))
    paths = [candidate for candidate in found if not is_side_file(candidate, partial(_holds_records, names))]
    if not paths:
        left_out = f"; left out by name: {list_names(map(os.path.basename, found), 5)}" if found else ""
        raise MissingFileError(nothing + left_out)
    _check_complete(paths, pattern)
    return paths


def _hint_of_shards(names: _Names, path: str) -> str:
    """The name that a writer of shards was given is no file, though it is the one that a user knows."""
    folder, base = os.path.split(path)
    if names.can_list_for_a_hint:
        with suppress(OSError, ValueError):
            stem, suffix = split_suffix(base)
            for name in sorted(map(os.path.basename, names.list_files(folder or os.curdir))):
                if (shard := Shard.parse(name)) and (shard.stem, shard.suffix) == (stem, suffix):
                    return f"; for the shards of that name, end it in '{stem}@{shard.total}{suffix}'"
                if name.removeprefix(f"{stem}-").removesuffix(suffix).isdigit() and name.startswith(f"{stem}-"):
                    return f"; for the shards of that name, end it in '{stem}-*{suffix}'"
    return ""


def _glob(names: _Names, pattern: str) -> list[str]:
    return [path for path in names.glob_files(pattern) if not is_in_work_folder(path, pattern)]


def _holds_records(names: _Names, path: str) -> bool:
    with suppress(FileNotFoundError, PermissionError), names.file(path).open(end=_PROBE_SIZE) as stream:
        start = Window(stream, end=_PROBE_SIZE).bytes_at(0, HEADER).tobytes()
        return len(start) == HEADER and read_length(start) is not None
    return False


def _numbered_shards(names: _Names, name: str, total: int, suffix: str) -> list[str]:
    """For `a.tfrecord@2`, both `a.tfrecord-00000-of-00002` and `a-00000-of-00002.tfrecord` are right."""
    folder, base = os.path.split(name)
    shards = {path: Shard.parse(os.path.basename(path)) for path in names.list_files(folder or os.curdir)}
    counted = {path: shard for path, shard in shards.items() if shard and shard.total == total}
    unnumbered_names = {base + suffix, "".join(split_suffix(base + suffix))}
    found = [path for path, shard in counted.items() if shard.stem + shard.suffix in unnumbered_names]
    if not found:
        found = [path for path, shard in counted.items() if shard.stem == base and shard.suffix.endswith(suffix)]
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
                "to read only those that are there, list them one by one"
            )
    stems = [first.stem for first in sets]
    if len(set(stems)) < len(stems):
        twice = [str(first) for first in sets if stems.count(first.stem) > 1]
        warn(f"reading several sets of shards with one name, as an older run may leave: {list_names(twice, 5)}")
