"""A folder of images, with one subfolder a class, as the examples that TensorFlow's image pipelines read."""

import io
import os
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sized
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

from . import TFRecordError, TFRecordWarning, Writer
from ._errors import require
from ._records.names import IMAGE_SUFFIXES, natural_order
from ._records.urls import is_url, name_as_text

__all__ = ["convert_folder", "read_folder"]

# Pillow goes by content, and some of its other decoders start programs.
_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "WEBP", "TIFF", "PPM")
_IMAGES_IN_MEMORY = 64


class _File(NamedTuple):
    """An image file, and the class that it belongs to."""

    path: Path
    class_folder: Path
    label: int


def read_folder(
    folder: str | os.PathLike[str], *, labels: Mapping[str, int] | None = None, resize: tuple[int, int] | None = None
) -> Iterator[dict[str, Any]]:
    """An example for each image, class by class, and in natural order of file name within each. Needs Pillow.

    labels: the number of each class. By default the sorted names of the subfolders count from 0.
    resize: `(width, height)`. Images are turned upright, scaled, and stored as JPEG if they were one, else as PNG.
        Without it the bytes of each file are kept.
    """
    require("PIL.Image")
    if resize is not None and not _is_size(resize):
        raise ValueError(f"resize is (width, height), both whole numbers of 1 or more; got {resize!r}")
    if labels is not None and not hasattr(labels, "get"):
        raise TypeError(f"labels is a dict such as {{'cat': 0, 'dog': 1}}, not {type(labels).__name__}")
    if is_url(folder):
        raise TFRecordError("a folder of images must be on a local disk; copy or mount it", path=name_as_text(folder))
    return _examples(_list_images(Path(folder).expanduser(), labels), resize)


def convert_folder(
    folder: str | os.PathLike[str],
    target: str | os.PathLike[str] | IO[bytes],
    *,
    labels: Mapping[str, int] | None = None,
    resize: tuple[int, int] | None = None,
    **options: Any,
) -> dict[str, int]:
    """Write the examples of `read_folder`, all or nothing, and count them by class. Takes the options of `Writer`."""
    examples = read_folder(folder, labels=labels, resize=resize)
    counts: Counter[str] = Counter()
    with Writer(target, **{"atomic": True, **options}) as writer:
        for example in examples:
            writer.write(example)
            counts[os.fsdecode(example["image/class/text"])] += 1
    return dict(counts)


def _is_size(size: Any) -> bool:
    is_pair = isinstance(size, Sized) and len(size) == 2
    return is_pair and all(hasattr(side, "__index__") and side >= 1 for side in size)


def _list_images(folder: Path, labels: Mapping[str, int] | None) -> list[_File]:
    entries = _visible(folder)
    # Labels count in plain string order, "10" before "2", as Keras and torchvision number their classes.
    classes = sorted((entry for entry in entries if entry.is_dir()), key=lambda entry: entry.name)
    if labels is None:
        labels = {entry.name: number for number, entry in enumerate(classes)}
    images = []
    others = [entry for entry in entries if not entry.is_dir()]
    for class_folder in classes:
        label = labels.get(class_folder.name)
        if label is None:
            raise TFRecordError(f"the labels give no number for class {class_folder.name!r}", path=str(folder))
        for path in _files_under(class_folder):
            if path.suffix.lower() in IMAGE_SUFFIXES:
                images.append(_File(path, class_folder, label))
            else:
                others.append(path)
    if not images:
        raise TFRecordError(
            "no images in subfolders; expected one subfolder a class, as in cat/1.jpg", path=str(folder)
        )
    if others:
        message = f"left out {len(others)} file(s) that are not images in a class folder, such as {str(others[0])!r}"
        warnings.warn(message, TFRecordWarning, stacklevel=3)
    return images


def _visible(folder: Path) -> list[Path]:
    names = sorted(os.listdir(folder), key=natural_order)
    return [folder / name for name in names if not name.startswith(".") and name not in ("__MACOSX", "Thumbs.db")]


def _files_under(folder: Path) -> Iterator[Path]:
    for entry in _visible(folder):
        if not entry.is_dir():
            yield entry
        elif entry.is_symlink() and any(map(entry.samefile, entry.parents)):
            raise TFRecordError("this link leads back to a folder that holds it", path=str(entry))
        else:
            yield from _files_under(entry)


def _examples(files: list[_File], resize: tuple[int, int] | None) -> Iterator[dict[str, Any]]:
    # This import fails once Python is shutting down, and `convert` must still load in an exit handler.
    from concurrent.futures import ThreadPoolExecutor

    # Pillow frees the GIL while it decodes, scales and encodes.
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for start in range(0, len(files), _IMAGES_IN_MEMORY):
            yield from pool.map(partial(_example, resize=resize), files[start : start + _IMAGES_IN_MEMORY])


def _example(file: _File, resize: tuple[int, int] | None) -> dict[str, Any]:
    pillow = require("PIL.Image")
    data = file.path.read_bytes()
    try:
        image = pillow.open(io.BytesIO(data), formats=_FORMATS)
        # Phones save JPEGs with a second picture inside, which Pillow calls MPO.
        kind = "jpeg" if image.format == "MPO" else image.format.lower()
        width, height = resize or image.size
        if resize:
            kind = "jpeg" if kind == "jpeg" else "png"
            data = _resized(image, (width, height), kind)
        else:
            # Only decoding finds a file that is cut short, and a JPEG decodes quickest at its smallest scale.
            image.draft(None, (1, 1))
            image.load()
    except Exception as error:  # Pillow's decoders have no common error.
        cause = "its content is in no known format" if isinstance(error, pillow.UnidentifiedImageError) else error
        raise TFRecordError(f"cannot read this image: {cause}", path=str(file.path)) from error
    return {
        "image/class/label": file.label,
        "image/class/text": os.fsencode(file.class_folder.name),
        "image/encoded": data,
        "image/filename": os.fsencode(file.path.relative_to(file.class_folder).as_posix()),
        "image/format": kind.encode(),
        "image/height": height,
        "image/width": width,
    }


def _resized(image: Any, size: tuple[int, int], kind: str) -> bytes:
    image = require("PIL.ImageOps").exif_transpose(image)
    if image.mode.startswith("I;16"):
        image = image.convert("I").resize(size).convert("I;16")
    elif image.mode in ("I", "F"):
        raise ValueError("PNG cannot hold its 32-bit pixels; convert without resizing")
    elif image.mode in ("L", "LA", "RGB", "RGBA"):
        image = image.resize(size)
    else:
        image = image.convert("RGBA" if "transparency" in image.info else "RGB").resize(size)
    encoded = io.BytesIO()
    image.save(encoded, kind, quality=95)
    return encoded.getvalue()
