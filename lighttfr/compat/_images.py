"""Images as strings, and strings as images, through Pillow but with TensorFlow's channels, dtypes and refusals.

As in TensorFlow, the content decides the format, so `decode_jpeg` also takes a PNG. Exif rotation is not applied.
"""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._errors import require
from ._dtypes import as_dtype
from ._tensors import Tensor, array_of, constant, one_string, string_tensor
from .errors import InvalidArgumentError, OpError, UnimplementedError

_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "WEBP")
_ANIMATED = ("GIF", "WEBP")
_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}
_JPEG_START = b"\xff\xd8\xff"
# Where a PNG's header has the bits of a sample, and the kind of pixel.
_PNG_DEPTH, _PNG_COLOUR_TYPE = 24, 25
_PNG_CHANNELS = {0: 1, 2: 3, 4: 2, 6: 4}
# libpng's weights for red, green and blue, in 32768ths. Pillow's round differently.
_GREY_WEIGHTS = np.array([9797, 19234, 3737], np.uint32)
_NO_DEEP_COLOUR = "Pillow handles 16-bit PNGs of one channel only"


def decode_jpeg(
    contents: Any,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1,
    dct_method: str = "",
    name: str | None = None,
) -> Tensor:
    """uint8 pixels of shape (height, width, channels), `ratio` times smaller. The other options have no effect."""
    if ratio not in (1, 2, 4, 8):
        raise InvalidArgumentError(f"ratio is 1, 2, 4 or 8; got {ratio}")
    return Tensor(_only_frame(_decode(contents, channels, np.uint8, ratio)))


def decode_png(contents: Any, channels: int = 0, dtype: Any = "uint8", name: str | None = None) -> Tensor:
    """uint8 or uint16 pixels of shape (height, width, channels)."""
    return Tensor(_only_frame(_decode(contents, channels, _one_of(dtype, "uint8", "uint16"))))


def decode_bmp(contents: Any, channels: int = 0, name: str | None = None) -> Tensor:
    """uint8 pixels of shape (height, width, channels)."""
    return decode_png(contents, channels)


def decode_gif(contents: Any, name: str | None = None) -> Tensor:
    """uint8 pixels of shape (frames, height, width, 3)."""
    pixels = _decode(contents, 3, np.uint8)
    return Tensor(pixels if pixels.ndim == 4 else pixels[None])


def decode_image(
    contents: Any,
    channels: int | None = None,
    dtype: Any = "uint8",
    name: str | None = None,
    expand_animations: bool = True,
) -> Tensor:
    """Pixels in any dtype. A GIF or WebP has a first axis of frames, or without `expand_animations` is the first."""
    pixels = _decode(contents, channels or 0, as_dtype(dtype).as_numpy_dtype, all_frames=expand_animations)
    return Tensor(pixels[0] if pixels.ndim == 4 and not expand_animations else pixels)


def extract_jpeg_shape(contents: Any, output_type: Any = "int32", name: str | None = None) -> Tensor:
    """A JPEG's height, width and channels, from its header alone."""
    with _opened(one_string(contents, "extract_jpeg_shape"), ("JPEG",)) as image:
        return constant([image.height, image.width, len(image.getbands())], _one_of(output_type, "int32", "int64"))


def is_jpeg(contents: Any, name: str | None = None) -> Tensor:
    return constant(one_string(contents, "is_jpeg").startswith(_JPEG_START))


def encode_jpeg(
    image: Any,
    format: str = "",
    quality: int = 95,
    progressive: bool = False,
    optimize_size: bool = False,
    chroma_downsampling: bool = True,
    density_unit: str = "in",
    x_density: int = 300,
    y_density: int = 300,
    xmp_metadata: str | bytes = "",
    name: str | None = None,
) -> Tensor:
    """A JPEG of uint8 pixels of shape (height, width, 1 or 3)."""
    # As in TensorFlow, an array is cast, and a tensor must have the dtype.
    pixels = array_of(image, None if isinstance(image, Tensor) else "uint8")
    _one_of(pixels.dtype, "uint8")
    allowed_channels = {"": (1, 3), "grayscale": (1,), "rgb": (3,)}.get(format)
    if allowed_channels is None or density_unit not in ("in", "cm") or not 0 <= quality <= 100:
        raise InvalidArgumentError('format is "", "grayscale" or "rgb", density_unit "in" or "cm", quality 0 to 100')
    options: dict[str, Any] = {"quality": int(quality), "progressive": progressive, "optimize": optimize_size}
    if not chroma_downsampling:
        options["subsampling"] = 0
    if xmp_metadata:
        options["xmp"] = one_string(xmp_metadata, "xmp_metadata")
    data = _encode(pixels, allowed_channels, "JPEG", dpi=(x_density, y_density), **options)
    # Pillow knows only inches. The unit is this byte of the JFIF header.
    return string_tensor(data if density_unit == "in" else data[:13] + b"\2" + data[14:])


def encode_png(image: Any, compression: int = -1, name: str | None = None) -> Tensor:
    """A PNG of uint8 or uint16 pixels of shape (height, width, 1 to 4). Axes before those are a batch."""
    pixels = array_of(image)
    _one_of(pixels.dtype, "uint8", "uint16")
    if not -1 <= compression <= 9:
        raise InvalidArgumentError(f"compression is -1 to 9; got {compression}")
    if pixels.ndim < 3:
        raise ValueError(f"an image has the shape (height, width, channels); got {pixels.shape}")
    if pixels.ndim > 3:
        return constant([encode_png(item, compression) for item in pixels], "string")
    if pixels.dtype == np.uint16 and pixels.shape[2:] > (1,):
        raise UnimplementedError(_NO_DEEP_COLOUR)
    return string_tensor(_encode(pixels, tuple(_MODES), "PNG", compress_level=compression))


def convert_image_dtype(image: Any, dtype: Any, saturate: bool = False, name: str | None = None) -> Tensor:
    """The same picture in another dtype: floats run from 0 to 1, and integers from 0 to their largest value."""
    pixels, target = array_of(image), np.dtype(as_dtype(dtype).as_numpy_dtype)
    from_integers, to_integers = pixels.dtype.kind in "iu", target.kind in "iu"
    if from_integers and to_integers:
        shift = int(np.iinfo(target).max).bit_length() - int(np.iinfo(pixels.dtype).max).bit_length()
        if saturate and target.kind == "u":
            pixels = np.maximum(pixels, 0)
        pixels = pixels.astype(target) << shift if shift > 0 else pixels >> -shift
    elif from_integers:
        pixels = pixels.astype(target) * target.type(1 / np.iinfo(pixels.dtype).max)
    elif to_integers:
        limits = np.iinfo(target)
        pixels = pixels * pixels.dtype.type(limits.max + 0.5)
        pixels = np.clip(pixels, limits.min, limits.max) if saturate else pixels
    return Tensor(np.asarray(pixels).astype(target))


def _one_of(dtype: Any, *names: str) -> Any:
    dtype = as_dtype(dtype)
    if dtype.name not in names:
        raise InvalidArgumentError(f"the dtype here is {' or '.join(names)}, not {dtype.name}")
    return dtype.as_numpy_dtype


def _encode(pixels: NDArray[Any], allowed_channels: tuple[int, ...], kind: str, **options: Any) -> bytes:
    if pixels.ndim != 3 or pixels.shape[2] not in allowed_channels or not pixels.size:
        raise InvalidArgumentError(
            f"an image has the shape (height, width, channels), with channels in {allowed_channels}; got {pixels.shape}"
        )
    image = require("PIL.Image").fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    encoded = io.BytesIO()
    image.save(encoded, kind, **options)
    return encoded.getvalue()


@contextmanager
def _opened(data: bytes, formats: tuple[str, ...]) -> Iterator[Any]:
    pillow = require("PIL.Image")
    try:
        with pillow.open(io.BytesIO(data), formats=formats) as image:
            yield image
    except (OpError, MemoryError):
        raise
    except pillow.UnidentifiedImageError:
        expected = ", ".join(formats)
        raise InvalidArgumentError(f"these {len(data)} bytes are no image of the formats {expected}") from None
    except Exception as error:  # Pillow's decoders have no common error.
        raise InvalidArgumentError(f"cannot decode this image: {error}") from error


def _decode(contents: Any, channels: int, dtype: Any, ratio: int = 1, all_frames: bool = True) -> NDArray[Any]:
    """Pixels with a last axis of channels, and a first of frames if the format can have several."""
    if channels not in (0, 1, 3, 4):
        raise InvalidArgumentError(f"channels is 0, 1, 3 or 4; got {channels}")
    data = one_string(contents, "an image decoder")
    with _opened(data, _FORMATS) as image:
        if image.format in _ANIMATED:
            pixels = _frames(image, channels, image.n_frames if all_frames else 1)
        elif data.startswith(_JPEG_START):
            pixels = _jpeg_pixels(image, channels, ratio)
        elif image.format == "PNG":
            pixels = _png_pixels(image, data, channels, is_deep=dtype is not np.uint8)
        else:
            pixels = _pixels(image, channels or _natural_channels(image))
    return array_of(convert_image_dtype(pixels, dtype))


def _only_frame(pixels: NDArray[Any]) -> NDArray[Any]:
    if pixels.ndim == 4 and len(pixels) > 1:
        raise InvalidArgumentError(f"this image has {len(pixels)} frames; use decode_gif or decode_image")
    return pixels.reshape(pixels.shape[-3:])


def _natural_channels(image: Any) -> int:
    if image.mode == "P":
        return 4 if "transparency" in image.info else 3
    return len(image.getbands())


def _pixels(image: Any, channels: int) -> NDArray[Any]:
    if channels == 1 and image.mode in ("P", "RGB", "RGBA"):
        grey = _pixels(image, 3) @ _GREY_WEIGHTS >> 15
        return np.asarray(grey[..., None], np.uint8)
    if image.mode == "P":
        # Pillow warns if a palette's transparency is dropped in one step.
        image = image.convert("RGBA")
    return np.atleast_3d(np.asarray(image.convert(_MODES[channels])))


def _frames(image: Any, channels: int, count: int) -> NDArray[Any]:
    natural = 3 if image.format == "GIF" else _natural_channels(image)
    if channels not in (0, 3, natural):
        raise InvalidArgumentError(f"this {image.format} cannot be decoded to {channels} channels")
    frames = []
    for number in range(count):
        image.seek(number)
        frames.append(_pixels(image, channels or natural))
    return np.stack(frames)


def _jpeg_pixels(image: Any, channels: int, ratio: int) -> NDArray[Any]:
    if channels == 4:
        raise InvalidArgumentError("a JPEG cannot be decoded to 4 channels")
    mode = "L" if channels == 1 or (channels == 0 and image.mode == "L") else "RGB"
    size = tuple((side + ratio - 1) // ratio for side in image.size)
    # This has libjpeg itself drop the colour and scale down, as TensorFlow does.
    image.draft(mode, tuple(max(side // ratio, 1) for side in image.size))
    # Only an image with a side shorter than the ratio is left to resize.
    return np.atleast_3d(np.asarray(image.convert(mode).resize(size)))


def _png_pixels(image: Any, data: bytes, channels: int, is_deep: bool) -> NDArray[Any]:
    """uint16 if `is_deep`, and else uint8."""
    stored_channels = _PNG_CHANNELS.get(data[_PNG_COLOUR_TYPE]) or _natural_channels(image)
    channels = channels or stored_channels
    if data[_PNG_DEPTH] == 16 and stored_channels == 1:
        grey = np.asarray(image).astype(np.uint16)
        pixels = np.stack([grey, grey, grey, np.full_like(grey, 0xFFFF)][:channels], axis=-1)
        return pixels if is_deep else (pixels >> 8).astype(np.uint8)
    if data[_PNG_DEPTH] == 16 and is_deep:
        raise UnimplementedError(f"{_NO_DEEP_COLOUR}; this one can be decoded to uint8")
    pixels = _pixels(image, channels)
    return pixels.astype(np.uint16) * 0x101 if is_deep else pixels
