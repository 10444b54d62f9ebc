"""The size and channels of encoded images, from their headers. TFDS must be told them before it decodes any."""

import struct
from typing import NamedTuple

from .._errors import SchemaError

_PNG_START = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
_CHANNELS_OF_PNG_COLOUR_TYPE = {0: 1, 2: 3, 3: 3, 4: 2, 6: 4}
_JPEG_START = b"\xff\xd8\xff"
# The markers that start a frame. The three gaps are tables and a reserved marker.
_JPEG_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}


class ImageHeader(NamedTuple):
    """What an image decodes to. A height or width of None varies, and a format of None is either of the two."""

    format: str | None = None
    height: int | None = None
    width: int | None = None
    channels: int = 3
    dtype: str = "uint8"


def read_header(image: bytes) -> ImageHeader:
    try:
        if image.startswith(_PNG_START):
            width, height, depth, colour_type = struct.unpack_from(">IIBB", image, len(_PNG_START))
            channels = _CHANNELS_OF_PNG_COLOUR_TYPE[colour_type]
            return ImageHeader("png", height, width, channels, "uint16" if depth == 16 else "uint8")
        if image.startswith(_JPEG_START):
            return _read_jpeg_header(image)
    except (struct.error, KeyError, ValueError):
        raise SchemaError("the header of an image is damaged") from None
    raise SchemaError(f"TFDS's images are PNG or JPEG files, but one starts with {image[:12]!r}")


def _read_jpeg_header(image: bytes) -> ImageHeader:
    position = 2
    while True:
        position = image.index(b"\xff", position)
        marker, size = struct.unpack_from(">BH", image, position + 1)
        if marker in _JPEG_FRAMES:
            height, width, components = struct.unpack_from(">HHB", image, position + 5)
            # TensorFlow decodes CMYK to RGB.
            return ImageHeader("jpeg", height, width, 1 if components == 1 else 3)
        # A marker may be padded with further bytes of 0xFF.
        position += 1 if marker == 0xFF else 2 + size


def covering_header(a: ImageHeader, b: ImageHeader) -> ImageHeader:
    """One header for the images of both, with the fewest channels that lose nothing."""
    if a.dtype != b.dtype:
        raise SchemaError("it mixes images of 8 and 16 bits, and TFDS has one dtype for a feature")
    file_format = a.format if a.format == b.format else None
    height = a.height if a.height == b.height else None
    width = a.width if a.width == b.width else None
    has_colour = max(a.channels, b.channels) >= 3
    has_alpha = a.channels in (2, 4) or b.channels in (2, 4)
    if has_alpha and file_format != "png":
        raise SchemaError("it mixes JPEGs with PNGs that have an alpha channel, which TFDS cannot decode alike")
    return ImageHeader(file_format, height, width, (3 if has_colour else 1) + has_alpha, a.dtype)
