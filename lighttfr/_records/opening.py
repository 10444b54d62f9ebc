"""Opening a file for writing, which in mode "a" means mending its tail first.

Only what a crash leaves is cut off: a record that is not whole, and zeros. Any other damage is refused.
"""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from .._errors import CorruptRecordError, Loss, TFRecordError, warn
from .compression import choose
from .deflating import LONGEST_ENDING, SYNC_MARKER, Deflater, Effort, Level
from .files import AnyFile, File, OpenFile
from .outputs import AtomicOutput, LocalOutput
from .scan import Block, ignore, scan
from .sink import Sink
from .system import sync_folder
from .targets import open_output
from .torn import end_of_data, is_merely_torn
from .urls import StorageOptions, is_name, name_as_text

Inspect = Callable[[Block], None]

# The last flush is looked for this far from the end of the file.
_FLUSH_SEARCH = 1 << 20


def open_sink(
    target: Any,
    mode: str,
    compression: str | None,
    compression_level: Level | Effort,
    *,
    atomic: bool = False,
    inspect: Inspect | None = None,
    storage_options: StorageOptions | None = None,
    is_known_absent: bool = False,
) -> Sink:
    """A sink for a target. `inspect` is shown the records that it holds already, before anything changes."""
    if mode not in ("w", "x", "a"):
        raise ValueError(f"mode must be 'w', 'x' or 'a'; got {mode!r}")
    if atomic and mode == "a":
        raise ValueError("mode='a' continues one file in place, so it goes with neither atomic=True nor shards")
    effort = compression_level if isinstance(compression_level, Effort) else Effort.of(compression_level)
    chosen = choose(compression, name_as_text(target) if is_name(target) else None)
    if mode == "a" and chosen and hasattr(target, "write"):
        raise ValueError("appending to a compressed file needs its path, not a file object")
    output = open_output(target, mode, atomic, storage_options, is_known_absent)
    try:
        if mode == "a" and isinstance(output, LocalOutput) and os.path.isfile(output.location):
            is_explicit = str(compression).lower() != "infer"
            return _continue(output, chosen, is_explicit, effort, inspect)
        if mode == "a" and hasattr(target, "seekable") and target.seekable():
            _continue_object(target, output.path, inspect)
        return Sink(output, Deflater(chosen, effort) if chosen else None).start()
    except BaseException:
        output.discard()
        raise


@dataclass
class _Survey:
    """What a pass over an existing file found: its whole records end at `end`, and `dropped` bytes follow them.

    For a compressed file, `deflater` has counted those records towards its trailer.
    """

    end: int
    dropped: int
    deflater: Deflater | None

    def warn(self, path: str) -> None:
        if self.dropped:
            warn(f"{path}: dropped {self.dropped} bytes of a torn or zero-filled tail at offset {self.end}")


def _continue_object(stream: Any, path: str, inspect: Inspect | None) -> None:
    """Check a file object's content, through its name if it cannot be read, and leave it at the end."""
    if not stream.seek(0, os.SEEK_END):
        return
    stream.seek(0)
    file = OpenFile(stream, path) if stream.readable() else File.local(path)
    if not (stream.readable() or os.path.isfile(path)) or file.compression():
        raise TFRecordError("this file object is compressed or cannot be read; append by the file's path", path=path)
    survey = _survey(file, None, inspect)
    survey.warn(path)
    if survey.dropped:
        stream.truncate(survey.end)
    stream.seek(survey.end)


def _continue(
    output: LocalOutput, chosen: str | None, is_explicit: bool, effort: Effort, inspect: Inspect | None
) -> Sink:
    """Go on in the compression that the file has. `chosen` is for an empty file, unless it `is_explicit`."""
    file = File(output.path, output.location)
    found = file.compression()
    survey = _survey(file, Deflater(found, effort) if found else None, inspect)
    if survey.end and is_explicit and found != chosen:
        raise TFRecordError(f"this file's compression is {found!r}, so {chosen!r} cannot be appended", path=file.path)
    survey.warn(file.path)
    if not survey.end:
        if found and not is_explicit:
            chosen = found
        output.cut(0)
        return Sink(output, Deflater(chosen, effort) if chosen else None, resumable=True).start()
    position = _flush_point(file, survey.deflater) if survey.deflater else survey.end
    if position is None:
        assert found is not None
        _rewrite(file, output, Deflater(found, effort))
        return open_sink(output.path, "a", found, effort)
    output.cut(position)
    return Sink(output, survey.deflater, resumable=True)


def _survey(file: AnyFile, deflater: Deflater | None, inspect: Inspect | None) -> _Survey:
    losses: list[Loss] = []
    end = 0
    for block in scan(file, on_loss=losses.append):
        if losses:
            raise _refusal(losses[0])
        if inspect:
            inspect(block)
        if deflater:
            deflater.account(block.framed())
        end = block.end
    if losses and not is_merely_torn(file, end, compressed=deflater is not None):
        raise _refusal(losses[0])
    return _Survey(end, sum(loss.size for loss in losses), deflater)


def _refusal(loss: Loss) -> TFRecordError:
    message = f"{loss.cause}. This is no torn tail, so the file is left as it is; `lighttfr repair` saves its records"
    return CorruptRecordError(message, path=loss.path, offset=loss.offset)


def _flush_point(file: File, deflater: Deflater) -> int | None:
    """The offset just after the last flush, if the member can go on from there with every whole record in it."""
    end = end_of_data(file)
    with file.open() as stream:
        start: int = stream.seek(max(0, end - _FLUSH_SEARCH))
        for marker_end in _last_markers(stream.read(end - start)):
            point = start + marker_end
            stream.seek(0)
            # Small pieces, because each may inflate a thousandfold.
            pieces: Iterator[bytes] = (stream.read(min(8192, point - at)) for at in range(0, point, 8192))
            if deflater.can_continue(pieces):
                return point
    return None


def _last_markers(tail: bytes) -> Iterator[int]:
    """Where the last flush may end, latest first.

    A member's ending can hold the bytes of a flush too: at level 0 its last block does, and by chance its trailer.
    """
    marker = tail.rfind(SYNC_MARKER)
    earliest = max(0, marker - LONGEST_ENDING)
    while marker >= 0:
        yield marker + len(SYNC_MARKER)
        marker = tail.rfind(SYNC_MARKER, earliest, marker)


def _rewrite(file: File, locked: LocalOutput, deflater: Deflater) -> None:
    """Replace the file with one member that holds its whole records and ends on a flush.

    A second member would be quicker, but TensorFlow can miss it. Rewriting in place could lose records in a crash.
    """
    sink = Sink(AtomicOutput(file.location, "w", lock=locked), deflater, resumable=True)
    sink.start().copy_and_close(scan(file, on_loss=ignore))
    sync_folder(file.location)
