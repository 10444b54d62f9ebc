"""Telling what a crash leaves at the end of a file from other damage.

A crash leaves a record that is not whole, and a power cut may leave zeros after it. Appending cuts those off, and
following waits until they are cut off. Anything else is damage.
"""

import os

from .._errors import TFRecordError, TruncatedRecordError
from .files import AnyFile
from .scan import scan
from .window import Window

_CHUNK = 1 << 16


def is_merely_torn(file: AnyFile, intact_until: int, compressed: bool) -> bool:
    """Whether the file, without the zeros at its end, is at worst cut short. Its records are whole up to the offset."""
    start = 0 if compressed else intact_until
    # If a compressed stream is sound, the zeros at its end are its own.
    end = None if compressed and _inflates(file) else max(start, end_of_data(file))
    try:
        for _ in scan(file, start=start, end=end):
            pass
    except TFRecordError as error:
        return isinstance(error, TruncatedRecordError)
    return True


def end_of_data(file: AnyFile) -> int:
    """The size of a file without the zeros at its end."""
    with file.open() as stream:
        end: int = stream.seek(0, os.SEEK_END)
        while end:
            start = stream.seek(max(0, end - _CHUNK))
            if data := stream.read(end - start).rstrip(b"\0"):
                return int(start) + len(data)
            end = start
    return 0


def _inflates(file: AnyFile) -> bool:
    with file.open() as stream:
        window = Window(stream)
        while window.hold(window.stop, window.stop + 1):
            pass
    return window.fault is None
