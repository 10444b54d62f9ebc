"""Values as short text, for the samples in a description and for showing records.

A file's content is untrusted. Strings are shown by their `repr`, and `printable` escapes what is left, so that no
control character gets through.
"""

from collections.abc import Callable
from itertools import islice
from typing import Any

import numpy as np

from .. import Ragged

_IMAGE_SIGNATURES = {b"\xff\xd8\xff": "JPEG", b"\x89PNG\r\n\x1a\n": "PNG", b"GIF87a": "GIF", b"GIF89a": "GIF"}


def printable(text: str, escape: Callable[[str], str] = ascii) -> str:
    """The text with each unprintable character escaped. `escape` gives one character's form, in quotes."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else escape(character)[1:-1] for character in text)


def counted(number: int, noun: str) -> str:
    """Such as "1 record" or "2 records"."""
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def byte_size(size: int) -> str:
    """Such as "12 bytes" or "1.5 MB"."""
    for power, unit in ((4, "TB"), (3, "GB"), (2, "MB"), (1, "kB")):
        if size >= 1000**power:
            return f"{size / 1000**power:.1f} {unit}"
    return counted(size, "byte")


def image_format(data: bytes) -> str | None:
    """Pillow's name for the format of an encoded image, or None if the bytes are not one."""
    if data[:4] == b"RIFF" and data[8:12] == b"WEBP":
        return "WEBP"
    if data[:2] == b"BM" and int.from_bytes(data[2:6], "little") == len(data):
        return "BMP"
    for signature, name in _IMAGE_SIGNATURES.items():
        if data.startswith(signature):
            return name
    return None


def type_of(value: Any) -> str:
    """Such as "float32", "bytes" or "uint8 (28, 28)"."""
    if isinstance(value, bytes | str):
        return type(value).__name__
    name = str(value.dtype)
    if value.dtype == object:
        leaves = value
        while isinstance(leaves, Ragged):
            leaves = leaves.values
        name = type_of(next(leaves.flat, b""))
    return f"{name} {value.shape}" if value.shape else name


def abridge(value: Any, width: int) -> str:
    """The start of a value, in about `width` characters. An array is flattened."""
    if isinstance(value, bytes | str):
        return _abridge_string(value, width)
    if isinstance(value, Ragged):
        return _abridge_list(value, len(value), width)
    if np.ndim(value):
        return _abridge_list(value.flat, value.size, width)
    return str(value)


def _abridge_list(items: Any, total: int, width: int) -> str:
    shown: list[str] = []
    for item in islice(items, width):
        text = abridge(item, width * 2 // 3)
        if shown and len(", ".join([*shown, text])) > width:
            break
        shown.append(text)
    ellipsis = ", ..." if len(shown) < total else ""
    return f"[{', '.join(shown)}{ellipsis}]"


def _abridge_string(value: bytes | str, width: int) -> str:
    if isinstance(value, bytes) and (kind := image_format(value)):
        return f"<{kind}, {byte_size(len(value))}>"
    start = value[:width]
    while len(start) > 1 and len(repr(start)) > width:
        start = start[:-1]
    if len(start) == len(value):
        return repr(value)
    length = byte_size(len(value)) if isinstance(value, bytes) else f"{len(value)} characters"
    return f"{start!r}... ({length})"
