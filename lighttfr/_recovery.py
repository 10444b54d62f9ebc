"""Checking files, and saving what is intact in damaged ones.

Both are a reading pass that steps over damage. Neither decodes, so they work for any payloads.
"""

import os
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from ._errors import Loss, TFRecordError
from ._records.deflating import Level
from ._records.downloads import RemoteFile
from ._records.files import AnyFile, File
from ._records.foreign import OtherFormatError, PackedRecordsError
from ._records.framing import size_limit
from ._records.opening import open_sink
from ._records.parts import scan_files
from ._records.scan import Block, scan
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
    compression_level: Level = None,
    max_record_size: int | None = None,
    storage_options: StorageOptions | None = None,
) -> Report:
    """Copy the intact records of a source to a new file, all or nothing. The options are those of `Writer`.

    A file of another format is not damaged, and is refused.
    """
    files = resolve(source, storage_options)
    for file in files:
        if target is source or _is_same(file, target, storage_options):
            raise TFRecordError("repair never overwrites its input; choose another target", path=file.path)
    losses: list[Loss] = []
    blocks = _refusing_other_formats(files, _intact(files, max_record_size, losses))
    sink = open_sink(target, mode, compression, compression_level, atomic=True, storage_options=storage_options)
    return Report(sink.copy_and_close(blocks), losses)


def _intact(files: list[AnyFile], max_record_size: int | None, losses: list[Loss]) -> Iterator[Block]:
    return scan_files(files, size_limit(max_record_size), losses.append)


def _refusing_other_formats(files: list[AnyFile], blocks: Iterator[Block]) -> Iterator[Block]:
    """The blocks, unless a file is of another format. Damage can imitate a short signature, so records overrule one."""
    suspicions = [error for error in map(_other_format, files) if error]
    for error in suspicions:
        if isinstance(error, PackedRecordsError):
            raise error
    has_records = False
    for block in blocks:
        has_records = True
        yield block
    if suspicions and not has_records:
        raise suspicions[0]


def _other_format(file: AnyFile) -> OtherFormatError | None:
    try:
        with file.keep_for_replay(), closing(scan(file)) as blocks:
            next(blocks, None)
    except OtherFormatError as error:
        return error
    except (TFRecordError, FileNotFoundError):
        pass  # The copy meets this too, and reports it.
    return None


def _is_same(file: AnyFile, target: Any, storage_options: StorageOptions | None) -> bool:
    name = target if is_name(target) else getattr(target, "name", None)
    if not is_name(name):
        return False
    store, path = locate_path(name, storage_options)
    if isinstance(file, RemoteFile):
        return store is not None and store.url_of(path) == file.path
    own = file.location if isinstance(file, File) else file.path
    return store is None and os.path.exists(path) and os.path.exists(own) and os.path.samefile(path, own)
