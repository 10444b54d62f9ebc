"""Where each record of a file starts: found from the headers, or read from an `offset size` index file.

The format of an index file is NVIDIA DALI's. It has no checksum and does not name its file, so it is believed only
after some of its entries have been compared with the headers that they point to.
"""

import io
import os
from array import array
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import compress
from typing import Any

import numpy as np

from .._bytes import Array
from .._errors import AccessDeniedError, StoreError, warn
from . import framing
from .background import map_concurrently
from .downloads import RemoteFile
from .files import File, NamedFile, are_concurrent, read_exactly, read_range
from .framing import HEADER, OVERHEAD
from .names import INDEX_SUFFIXES
from .scan import scan
from .stores import ObjectInfo
from .urls import without_query

_Listing = dict[str, ObjectInfo | None]

# From this length it is cheaper to seek over a payload than to read it.
_SEEK_FROM = 1 << 15
_STRETCH = 1 << 18


def follow_headers(stream: Any, position: int, size: int, stretch: int = _STRETCH) -> Iterator[Array]:
    """The ends of a plain file's frames from `position` on, up to the first that is unsound or not whole."""
    while position + OVERHEAD <= size:
        stream.seek(position)
        length = framing.read_length(read_exactly(stream, HEADER))
        if length is None or position + length + OVERHEAD > size:
            return
        if length >= min(_SEEK_FROM, stretch // 8):
            ends = np.array([position + length + OVERHEAD], np.int64)
        else:
            stream.seek(position)
            data = np.frombuffer(read_exactly(stream, min(stretch, size - position)), np.uint8)
            bounds = framing.walk(data, 0, len(data))
            sound = np.logical_and.accumulate(framing.are_headers(data, bounds[:-1]))
            ends = position + bounds[1:][sound]
        yield ends
        position = int(ends[-1])


def find_bounds(file: NamedFile, plain: bool, limit: int) -> Array:
    """The bounds of all frames. A plain file's payloads are left to be checked when they are read."""
    bounds = array("q", [0])
    size = file.size() if plain else None
    if size is not None:
        # As a stream: in a store, a request for each header would take longer than the bytes between them.
        with file.open() as stream:
            for ends in follow_headers(stream, 0, size):
                bounds.frombytes(ends.tobytes())
    if bounds[-1] != size:
        # In a plain file this only goes over the ground again to say what is wrong, and where.
        bounds = array("q", [0])
        for block in scan(file, limit):
            bounds.frombytes((block.offsets + block.payloads.sizes + OVERHEAD).tobytes())
    return np.array(bounds, np.int64)


def indexes_beside(files: list[NamedFile]) -> list[NamedFile | None]:
    """For each file, such as `a.tfrecord`, its index: `a.tfrecord.idx`, `a.idx`, or one with another index suffix."""
    listings = _list_folders([file for file in files if isinstance(file, RemoteFile)])

    def find(file: NamedFile) -> NamedFile | None:
        if isinstance(file, RemoteFile):
            return _remote_index(file, listings.get(_folder_of(file)))
        return next(map(File.local, filter(os.path.isfile, _index_names(file.location))), None)

    return map_concurrently(find, files, are_concurrent(files))


def _index_names(location: str) -> list[str]:
    stem, suffix = os.path.splitext(location)
    # In `a.tfrecord-00000-of-00002`, the stem is that of all shards.
    names = [location] if "-of-" in suffix or not suffix else [location, stem]
    return [name + ending for name in names for ending in INDEX_SUFFIXES]


def _folder_of(file: RemoteFile) -> str:
    return file.path.rpartition("/")[0]


def _list_folders(files: list[RemoteFile]) -> dict[str, _Listing]:
    """One listing for each folder that has several of the files. For a single file, asking by name is safer."""
    counts = Counter(map(_folder_of, files))
    listings = {}
    for folder, file in {_folder_of(file): file for file in files}.items():
        if counts[folder] > 1 and file.store.is_object_store:
            with suppress(AccessDeniedError):
                listings[folder] = file.store.list_files(file.location.rpartition("/")[0])
    return listings


def _remote_index(file: RemoteFile, listing: _Listing | None) -> RemoteFile | None:
    # A signature is good for one name only.
    names = [] if without_query(file.path) != file.path else _index_names(file.location)
    if listing is None:
        listing = {}
        # Web servers have many ways to refuse a name that they do not know.
        with suppress(StoreError):
            exist = map_concurrently(file.store.exists, names, file.store.is_concurrent)
            listing = dict.fromkeys(compress(names, exist))
    found = (RemoteFile(file.store.url_of(name), name, file.store, listing[name]) for name in names if name in listing)
    return next(found, None)


def bounds_from_index(file: NamedFile, index: NamedFile, probes: int, limit: int) -> Array:
    """The bounds of a plain file by its index, if that fits it; otherwise by the file itself, with a warning."""
    claimed = _parse(index)
    if claimed is not None and not _is_older(index, file) and _fits(file, claimed, probes):
        return claimed
    bounds = find_bounds(file, True, limit)
    if claimed is None or not np.array_equal(claimed, bounds):
        warn(f"{index.path} is stale or is no index of {file.path}, and is ignored; `lighttfr index` writes a new one")
    return bounds


def format_index(bounds: Array) -> Iterator[bytes]:
    for first in range(0, len(bounds) - 1, 1 << 16):
        part = bounds[first : first + (1 << 16) + 1]
        yield b"".join(b"%d %d\n" % line for line in zip(part[:-1].tolist(), np.diff(part).tolist(), strict=True))


def _parse(index: NamedFile) -> Array | None:
    """The bounds that an index claims, if its records follow each other from offset 0."""
    with index.open() as stream:
        text = stream.read().decode("utf-8-sig", "replace")
    if not text.strip():
        return np.zeros(1, np.int64)
    try:
        offsets, sizes = np.loadtxt(io.StringIO(text, newline=None), np.int64, ndmin=2, comments=None).T
    except (ValueError, OverflowError):
        return None
    bounds = np.concatenate([[0], offsets + sizes])
    return bounds if np.array_equal(bounds[:-1], offsets) and sizes.min() >= OVERHEAD else None


def _is_older(index: NamedFile, file: NamedFile) -> bool:
    # In a store, times tell only in which order the two were uploaded.
    are_local = not (index.is_remote or file.is_remote)
    return are_local and os.stat(index.location).st_mtime_ns < os.stat(file.location).st_mtime_ns


def _fits(file: NamedFile, bounds: Array, probes: int) -> bool:
    if bounds[-1] != file.size():
        return False
    count = len(bounds) - 1
    chosen = np.linspace(0, count - 1, min(count, probes)).round().astype(np.int64)
    with file.open(seeking=True) as stream:
        for start, end in zip(bounds[chosen].tolist(), bounds[chosen + 1].tolist(), strict=True):
            if read_range(stream, start, HEADER) != framing.header(end - start - OVERHEAD):
                return False
    return True
