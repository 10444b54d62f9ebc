"""Finding the images and the object-detection boxes of an example, for the preview page.

A record does not say which features are images, so they are recognised: bytes by their signature, arrays by their dtype
and shape, and boxes by the names that the Object Detection API and TFDS give them.
"""

import base64
import io
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._convert.text import image_format
from .._errors import require

_LONGEST_SIDE = 480
_MOST_FRAMES = 8
_MOST_BOXES = 200
_SMALLEST_ARRAY_SIDE = 8
_CHANNELS = (1, 3, 4)
_CORNERS = ("xmin", "ymin", "xmax", "ymax")


class Picture(NamedTuple):
    """An image for the page. `url` holds a small copy, or is empty if there is none. The size is the original's."""

    url: str
    width: int
    height: int
    caption: str


class Box(NamedTuple):
    """A labelled bounding box, with its edges as fractions of the picture."""

    left: float
    top: float
    right: float
    bottom: float
    label: str


def pictures_in(value: Any) -> list[Picture]:
    """The pictures in a feature's value. Of many frames, a few are taken evenly from first to last."""
    frames = _frames(value)
    chosen = np.linspace(0, len(frames) - 1, min(len(frames), _MOST_FRAMES)).round().astype(int)
    return [_picture(frames[i], f"[{i}] " if len(frames) > 1 else "") for i in chosen]


def blank_picture(example: dict[str, Any]) -> Picture:
    """A frame for the boxes of a record that holds no image."""
    sizes = [example.get(f"image/{side}") for side in ("width", "height")]
    width, height = (int(size) if isinstance(size, np.integer) and size > 0 else 100 for size in sizes)
    return Picture("", width, height, "no image")


def boxes_in(example: dict[str, Any], width: int, height: int) -> list[Box]:
    """The first set of boxes in an example, for a picture of this size."""
    for corners, label_names in _box_layouts(example):
        # Fractions may stray a little past the edge; anything larger counts pixels.
        if np.nan_to_num(corners).max(initial=0) > 2:
            corners = corners / [width, height, width, height]
        labels = _labels(example, label_names, len(corners))
        rows = zip(corners[:_MOST_BOXES].clip(0, 1).tolist(), labels, strict=False)
        return [Box._make([*edges, label]) for edges, label in rows if np.isfinite(edges).all()]
    return []


def _box_layouts(example: dict[str, Any]) -> Iterator[tuple[Any, list[str]]]:
    """Each set of boxes as rows of `_CORNERS`, with the features that may hold their labels, best first."""
    for name in example:
        stem, found, rest = name.rpartition("bbox")
        if found and rest == "/xmin":  # The Object Detection API
            edges = [_numbers(example.get(f"{stem}bbox/{corner}")) for corner in _CORNERS]
            if len(set(map(len, edges))) == 1:
                yield np.stack(edges, axis=1), [f"{stem}class/text", f"{stem}class/label"]
        elif found and not rest:  # TFDS: ymin, xmin, ymax, xmax, always as fractions
            flat = _numbers(example[name])
            if len(flat) % 4 == 0 and (flat <= 1).all():
                yield flat.reshape(-1, 4)[:, [1, 0, 3, 2]], [f"{stem}label"]


def _numbers(value: Any) -> Any:
    is_numeric = isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "iuf"
    return np.ravel(value).astype(np.float64) if is_numeric else np.empty(0)


def _labels(example: dict[str, Any], names: list[str], count: int) -> list[str]:
    """A label for each of `count` boxes, from the first of the features `names` that has one for it."""
    labels = [""] * count
    for name in reversed(names):
        values = np.array(example.get(name, []), object).reshape(-1).tolist()
        if len(values) == count:
            texts = [value.decode(errors="replace") if isinstance(value, bytes) else str(value) for value in values]
            labels = [text[:40] or label for text, label in zip(texts, labels, strict=True)]
    return labels


def _frames(value: Any) -> Any:
    """The images in a value: encoded ones, or arrays of height, width and channels. Empty if it holds none."""
    if isinstance(value, bytes):
        return [value] if image_format(value) else []
    if not isinstance(value, np.ndarray):
        return []
    if value.dtype == object:
        has_image = any(isinstance(item, bytes) and image_format(item) for item in value.flat)
        return list(value.flat) if has_image else []
    if value.dtype != np.uint8 or not 2 <= value.ndim <= 4:
        return []
    pixels = _channels_last(value)
    frames = pixels[None] if pixels.ndim == 3 else pixels
    if frames.ndim != 4 or min(frames.shape[1:3]) < _SMALLEST_ARRAY_SIDE:
        return []
    return frames


def _channels_last(pixels: Any) -> Any:
    if pixels.ndim > 2 and pixels.shape[-1] in _CHANNELS:
        return pixels
    if pixels.ndim > 2 and pixels.shape[-3] in _CHANNELS:
        return np.moveaxis(pixels, -3, -1)
    return pixels[..., None]


def _picture(frame: Any, prefix: str) -> Picture:
    pillow = require("PIL.Image")
    try:
        if isinstance(frame, bytes):
            image = pillow.open(io.BytesIO(frame), formats=[image_format(frame) or "PNG"])
        else:
            image = pillow.fromarray(frame[..., 0] if frame.shape[-1] == 1 else frame)
        width, height = image.size
        is_photo = image.format in ("JPEG", "MPO")
        if image.mode.startswith("I"):  # 16-bit depth maps, which a plain conversion would turn white
            levels = np.asarray(image, np.float64)
            image = pillow.fromarray((levels * 255 / max(levels.max(), 1)).astype(np.uint8))
        image = image.convert("RGB" if is_photo else "RGBA")
        image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
        kind = "jpeg" if is_photo else "png"
        encoded = io.BytesIO()
        image.save(encoded, kind, quality=85)
    except Exception:  # Pillow's decoders have no common error, and one bad image should not cost the page.
        return Picture("", 1, 1, f"{prefix}unreadable image")
    url = f"data:image/{kind};base64,{base64.b64encode(encoded.getvalue()).decode()}"
    return Picture(url, width, height, f"{prefix}{width} x {height}")
