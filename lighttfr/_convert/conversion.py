"""`convert`: from any format to any other.

Every route leads through TFRecord, so each format needs only one way in and one way out:

    other format --import--> TFRecord --export--> other format
                                      --distribute--> TFRecord files, shuffled, split and sharded

A TFRecord source skips the import. An import whose target is one TFRecord file in order skips the second step.
"""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from .. import Writer, count
from .._records.urls import StorageOptions
from ..images import read_folder
from . import json_lines, numpy_files, parquet
from .columns import expecting_widening
from .distribute import Distribution, Layout, WrittenFile
from .errors import InapplicableOptionError, OptionError
from .formats import FILE_FORMATS, SOURCE_FORMATS, infer_source_format, infer_target_format, list_files
from .progress import SILENT, Progress
from .sources import AnyLocation, Location, Sources, as_location, as_locations, display_name
from .targets import Targets

_EXPORTERS = {
    "jsonl": json_lines.export_records,
    "npy": numpy_files.export_npy,
    "npz": numpy_files.export_npz,
    "parquet": parquet.export_records,
}
# These sources come in whole. The others leave out the features that are not chosen as they are imported.
_IMPORTED_WHOLE = ("tfrecord", "images")

# An image's label, and the name of its class.
_Labelled = tuple[int, bytes]


class ImageClass(NamedTuple):
    """A class of a folder of images. `counts` has its images in each split, or under "" if there are no splits."""

    name: str
    label: int
    counts: dict[str, int]


class Conversion(NamedTuple):
    """What `convert` wrote. `classes` is in order of label, and is empty unless the source was a folder of images."""

    files: list[WrittenFile]
    classes: list[ImageClass]


@dataclass(frozen=True)
class _Input:
    """The sources of `convert`, and the options that say how to read them."""

    locations: list[Location]
    format: str
    features: list[str] | None
    name: str | None
    resize: tuple[int, int] | None
    labels: Mapping[str, int] | None
    storage_options: StorageOptions | None


def convert(
    source: AnyLocation | Sequence[AnyLocation],
    target: AnyLocation,
    *,
    force: bool = False,
    source_format: str | None = None,
    target_format: str | None = None,
    features: Iterable[str] | None = None,
    name: str | None = None,
    compression: str | None = "infer",
    compression_level: int | None = None,
    shards: int | None = None,
    max_size: int | None = None,
    shuffle: bool = False,
    split: Mapping[str, float] | None = None,
    seed: int = 0,
    resize: tuple[int, int] | None = None,
    labels: Mapping[str, int] | None = None,
    storage_options: StorageOptions | None = None,
    progress: Progress = SILENT,
) -> Conversion:
    """Convert between TFRecord, NumPy's files, JSON Lines and Parquet, or from a folder of images. All or nothing.

    force: replace targets that exist. One that a writer holds is still refused.
    source_format, target_format: "tfrecord", "jsonl", "npy", "npz" or "parquet", or "images" for a source. By default
        they go by suffix, and a file object holds TFRecords.
    features: keep only these. name: the feature that a plain .npy array becomes.
    compression, compression_level: those of `Writer`.
    shards, max_size: write this many even files, or files of at most this many bytes before compression.
    shuffle, split, seed: put the records in random order, and deal them at random into named shares.
    resize, labels: those of `lighttfr.images.read_folder`.
    storage_options: for the URLs among the sources and the target.
    """
    locations = as_locations(source)
    destination = as_location(target)
    if not locations:
        raise OptionError("the list of sources is empty")
    source_format = source_format or infer_source_format(locations)
    target_format = target_format or infer_target_format(destination)
    chosen = None if features is None else list(features)
    input_ = _Input(locations, source_format, chosen, name, resize, labels, storage_options)
    layout = Layout(shards, max_size, shuffle, split, seed, compression, compression_level)
    _check_options(input_, target_format, layout)
    with expecting_widening(), Targets(force, storage_options=storage_options) as targets:
        return _write_drafts(input_, destination, target_format, layout, targets, progress)


def _check_options(input_: _Input, target_format: str, layout: Layout) -> None:
    """Refuse every option that would have no effect, so that none is ignored silently."""
    for given, known in ((input_.format, SOURCE_FORMATS), (target_format, FILE_FORMATS)):
        if given not in known:
            raise OptionError(f"the formats are {', '.join(known)}; got {given!r}")
    if target_format != "tfrecord":
        _refuse(
            "a TFRecord target",
            shards=layout.shards is not None,
            max_size=layout.max_size is not None,
            shuffle=layout.shuffle,
            split=layout.split is not None,
            compression=layout.compression != "infer",
            compression_level=layout.compression_level is not None,
        )
    if input_.format != "images":
        _refuse("a folder of images", resize=input_.resize is not None, labels=input_.labels is not None)
    if input_.format != "npy":
        _refuse("a .npy source", name=input_.name is not None)
    if target_format == "tfrecord" and input_.format in _IMPORTED_WHOLE:
        _refuse("JSON Lines, NumPy and Parquet", features=input_.features is not None)
    is_one_path = len(input_.locations) == 1 and isinstance(input_.locations[0], str)
    if input_.format == "images" and not is_one_path:
        raise OptionError("name one folder of images, which has one subfolder a class")


def _refuse(applies_to: str, **is_given: bool) -> None:
    for option, given in is_given.items():
        if given:
            raise InapplicableOptionError(option, applies_to)


def _write_drafts(
    input_: _Input, target: Location, target_format: str, layout: Layout, targets: Targets, progress: Progress
) -> Conversion:
    """Take the route that the module's docstring draws. The sources are closed again when this returns."""
    distribution = Distribution(target, layout, targets)
    records = input_.locations
    images: list[_Labelled] = []

    if input_.format != "tfrecord":
        draft = distribution.scratch()
        if target_format == "tfrecord" and layout.is_one_file_in_order:
            images = _import(input_, partial(Writer, draft, **layout.writer_options), progress)
            targets.assign(draft, target)
            return Conversion([WrittenFile(display_name(target), count(draft))], _classes(images, distribution))
        images = _import(input_, partial(Writer, draft, compression=None), progress)
        records = [draft]

    with Sources(records, input_.storage_options) as sources:
        if target_format == "tfrecord":
            files = distribution.write(sources, progress)
        else:
            features = input_.features if input_.format in _IMPORTED_WHOLE else None
            total = _EXPORTERS[target_format](sources, targets.add(target), features, progress)
            files = [WrittenFile(display_name(target), total)]
    return Conversion(files, _classes(images, distribution))


def _import(input_: _Input, open_writer: Callable[..., Writer], progress: Progress) -> list[_Labelled]:
    """Write the sources as records. Returns the class of each record if they are images, and else an empty list."""
    if input_.format == "images":
        return _import_images(input_, open_writer, progress)
    files = list_files(input_.locations, input_.format, input_.storage_options)
    with Sources(files, input_.storage_options) as sources:
        if input_.format == "jsonl":
            # It opens the writer itself, once its first pass has found the schema.
            json_lines.import_records(sources, open_writer, input_.features, progress)
            return []
        with open_writer() as writer:
            if input_.format == "npy":
                name = input_.name or numpy_files.default_feature_name(files[0])
                numpy_files.import_npy(sources, writer, input_.features, name, progress)
            elif input_.format == "npz":
                numpy_files.import_npz(sources, writer, input_.features, progress)
            else:
                parquet.import_records(sources, writer, input_.features, progress)
    return []


def _import_images(input_: _Input, open_writer: Callable[..., Writer], progress: Progress) -> list[_Labelled]:
    folder = str(input_.locations[0])
    images = []
    with open_writer() as writer:
        for example in progress.track(read_folder(folder, labels=input_.labels, resize=input_.resize)):
            writer.write(example)
            images.append((example["image/class/label"], example["image/class/text"]))
    return images


def _classes(images: list[_Labelled], distribution: Distribution) -> list[ImageClass]:
    """Count the images by class and split."""
    totals = Counter((labelled, distribution.split_of(number)) for number, labelled in enumerate(images))
    classes = []
    for label, name in sorted(set(images)):
        counts = {split: totals[(label, name), split] for split in distribution.split_names}
        classes.append(ImageClass(os.fsdecode(name), label, counts))
    return classes
