"""Checking files, and saving what is intact in damaged ones.

Both are a reading pass that steps over damage. Neither decodes, so they work for any payloads.
"""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ._errors import Loss, TFRecordError
from ._records.downloads import RemoteFile
from ._records.files import AnyFile, File
from ._records.framing import size_limit
from ._records.opening import open_sink
from ._records.parts import scan_files
from ._records.scan import Block
from ._records.sources import Source, Target, resolve
from ._records.urls import StorageOptions, is_name, locate_path


@dataclass(frozen=True)
class Report:
    """How many `records` are intact, and the gaps between them as `losses`."""

    records: int
    losses: list[Loss]


def verify(
    source: Source, *, max_record_size: int | None = None, storage_options: StorageOptions | None = None
) -> Report:
    """Check every checksum of a source. Damage is reported, not raised."""
    losses: list[Loss] = []
    return Report(sum(map(len, _intact(resolve(source, storage_options), max_record_size, losses))), losses)


def repair(
    source: Source,
    target: Target,
    *,
    mode: str = "w",
    compression: str | None = "infer",
    compression_level: int | None = None,
    max_record_size: int | None = None,
    storage_options: StorageOptions | None = None,
) -> Report:
    """Copy the intact records of a source to a new file, all or nothing. The options are those of `Writer`."""
    files = resolve(source, storage_options)
    for file in files:
        if target is source or _is_same(file, target, storage_options):
            raise TFRecordError("repair never overwrites its input; choose another target", path=file.path)
    losses: list[Loss] = []
    blocks = _intact(files, max_record_size, losses)
    sink = open_sink(target, mode, compression, compression_level, atomic=True, storage_options=storage_options)
    return Report(sink.copy_and_close(blocks), losses)


def _intact(files: list[AnyFile], max_record_size: int | None, losses: list[Loss]) -> Iterator[Block]:
    return scan_files(files, size_limit(max_record_size), losses.append)


def _is_same(file: AnyFile, target: Any, storage_options: StorageOptions | None) -> bool:
    name = target if is_name(target) else getattr(target, "name", None)
    if not is_name(name):
        return False
    store, path = locate_path(name, storage_options)
    if isinstance(file, RemoteFile):
        return store is not None and store.url_of(path) == file.path
    own = file.location if isinstance(file, File) else file.path
    return store is None and os.path.exists(path) and os.path.exists(own) and os.path.samefile(path, own)
