"""Checking files, and saving what is intact in damaged ones.

Both are a reading pass that steps over damage. Neither decodes, so they work for any payloads.
"""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ._errors import Loss, TFRecordError
from ._records.append import open_sink
from ._records.files import AnyFile, File, locate_path
from ._records.framing import size_limit
from ._records.scan import Block, scan
from ._records.sources import Source, Target, resolve


@dataclass(frozen=True)
class Report:
    """How many `records` are intact, and the gaps between them as `losses`."""

    records: int
    losses: list[Loss]


def verify(source: Source, *, max_record_size: int | None = None) -> Report:
    """Check every checksum of a source. Damage is reported, not raised."""
    losses: list[Loss] = []
    return Report(sum(map(len, _intact(resolve(source), max_record_size, losses))), losses)


def repair(
    source: Source,
    target: Target,
    *,
    mode: str = "w",
    compression: str | None = "infer",
    compression_level: int | None = None,
    max_record_size: int | None = None,
) -> Report:
    """Copy the intact records of a source to a new file, all or nothing. The options are those of `Writer`."""
    files = resolve(source)
    for file in files:
        if target is source or _is_same(file, target):
            raise TFRecordError("repair never overwrites its input; choose another target", path=file.path)
    losses: list[Loss] = []
    blocks = _intact(files, max_record_size, losses)
    return Report(open_sink(target, mode, compression, compression_level, atomic=True).copy_and_close(blocks), losses)


def _intact(files: list[AnyFile], max_record_size: int | None, losses: list[Loss]) -> Iterator[Block]:
    limit = size_limit(max_record_size)
    return (block for file in files for block in scan(file, limit, losses.append))


def _is_same(file: AnyFile, target: Any) -> bool:
    name = target if isinstance(target, str | os.PathLike) else getattr(target, "name", None)
    if not isinstance(name, str | os.PathLike):
        return False
    filesystem, path = locate_path(name)
    own = file.location if isinstance(file, File) else file.path
    if filesystem is not None or file.filesystem is not None:
        return bool(filesystem == file.filesystem and path == own)
    return os.path.exists(path) and os.path.exists(own) and os.path.samefile(path, own)
