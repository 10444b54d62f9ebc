"""Values in a few words."""

from itertools import islice
from typing import Any

import numpy as np

from .. import Ragged
from ._terminal import byte_size

_IMAGE_SIGNATURES = {b"\xff\xd8\xff": "JPEG", b"\x89PNG\r\n\x1a\n": "PNG", b"GIF87a": "GIF", b"GIF89a": "GIF"}


def image_format(data: bytes) -> str | None:
    """Pillow's name for the format of an encoded image."""
    if data[:4] == b"RIFF" and data[8:12] == b"WEBP":
        return "WEBP"
    if data[:2] == b"BM" and int.from_bytes(data[2:6], "little") == len(data):
        return "BMP"
    return next((name for start, name in _IMAGE_SIGNATURES.items() if data.startswith(start)), None)


def abridge(value: Any, width: int) -> str:
    """The start of a value, in about `width` characters. An array is flattened."""
    if isinstance(value, bytes | str):
        return _abridge_text(value, width)
    if not isinstance(value, Ragged) and not np.ndim(value):
        return str(value)
    items, total = (value, len(value)) if isinstance(value, Ragged) else (value.flat, value.size)
    shown: list[str] = []
    for item in islice(items, width):
        shown.append(abridge(item, width * 2 // 3))
        if len(", ".join(shown)) > width and len(shown) > 1:
            shown.pop()
            break
    return f"[{', '.join(shown)}{', ...' if len(shown) < total else ''}]"


def type_of(value: Any) -> str:
    """Such as "float32", "bytes" or "uint8 (28, 28)"."""
    if isinstance(value, bytes | str):
        return type(value).__name__
    leaves = value
    while isinstance(leaves, Ragged):
        leaves = leaves.values
    name = str(value.dtype) if value.dtype != object else type_of(next(leaves.flat, b""))
    return f"{name} {value.shape}" if value.shape else name


def _abridge_text(value: bytes | str, width: int) -> str:
    if isinstance(value, bytes) and (kind := image_format(value)):
        return f"<{kind}, {byte_size(len(value))}>"
    start = value[:width]
    while len(start) > 1 and len(repr(start)) > width:
        start = start[:-1]
    if len(start) == len(value):
        return repr(value)
    return f"{start!r}... ({byte_size(len(value)) if isinstance(value, bytes) else f'{len(value)} characters'})"
