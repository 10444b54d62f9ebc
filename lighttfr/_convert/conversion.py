"""`convert`: from any format to any other.

Every route leads through TFRecord, so each format needs only one way in and one way out:

    other format --import--> TFRecord --edit--> --export--> other format
                                                --distribute--> TFRecord files, shuffled, split and sharded

A TFRecord source skips the import. An import that needs no edits, into one TFRecord file in order, is the only step.
"""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, NamedTuple

from .. import RecordWriter, TFRecordError, Writer, count
from .._records.urls import StorageOptions
from ..images import read_folder
from . import json_lines, numpy_files, parquet
from .columns import expecting_widening
from .conditions import Condition
from .distribute import Distribution, Layout, WrittenFile
from .editing import EditedRecords, Edits, Predicate
from .errors import InapplicableOptionError, OptionError
from .formats import FILE_FORMATS, SOURCE_FORMATS, infer_source_format, infer_target_format, list_files
from .like import Template
from .progress import SILENT, Progress
from .selection import Selection
from .sources import (
    AnyLocation,
    Location,
    Sources,
    as_locations,
    as_names,
    as_target,
    display_name,
    listed,
    shared_options,
)
from .targets import Targets

# Writes the chosen features of some sources to a path, and returns the number of records.
_Export = Callable[[Sources, str, list[str] | None, Progress], int]
_EXPORTERS: dict[str, _Export] = {
    "jsonl": json_lines.export_records,
    "npy": numpy_files.export_npy,
    "npz": numpy_files.export_npz,
    "parquet": parquet.export_records,
}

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
    split_name: str | None
    name: str | None
    like: list[Location] | None
    resize: tuple[int, int] | None
    labels: Mapping[str, int] | None
    storage_options: StorageOptions | None

    @property
    def display_name(self) -> str:
        return ", ".join(map(display_name, self.locations))


@dataclass(frozen=True)
class _Output:
    """The target of `convert`, and the options that say how to write it."""

    location: Location
    format: str
    layout: Layout
    nested_lists: bool


def convert(
    source: AnyLocation | Sequence[AnyLocation],
    target: AnyLocation,
    *,
    force: bool = False,
    source_format: str | None = None,
    target_format: str | None = None,
    split_name: str | None = None,
    features: str | Iterable[str] | None = None,
    drop: str | Iterable[str] | None = None,
    rename: Mapping[str, str] | None = None,
    where: Predicate | str | Iterable[Predicate | str] | None = None,
    n: int | None = None,
    like: AnyLocation | Sequence[AnyLocation] | None = None,
    name: str | None = None,
    nested_lists: bool = False,
    compression: str | None = "infer",
    compression_level: int | Literal["fast"] | None = None,
    shards: int | None = None,
    max_size: int | None = None,
    shuffle: bool = False,
    split: Mapping[str, float] | None = None,
    seed: int = 0,
    resize: tuple[int, int] | None = None,
    labels: Mapping[str, int] | None = None,
    storage_options: StorageOptions | None = None,
    _progress: Progress = SILENT,
) -> Conversion:
    """Convert between TFRecord, NumPy's files, JSON Lines and Parquet, or from a folder of images. All or nothing.

    Returns what was written: its `files` are pairs of a `path` and a number of `records`.

    source: a path, pattern, folder, URL or binary file object, or a list of these. target: a path, URL or file object.
    force: replace targets that exist. One that a writer holds is still refused.
    source_format, target_format: "tfrecord", "jsonl", "npy", "npz" or "parquet", or "images" for a source. By default
        they go by suffix, and a file object holds TFRecords.
    split_name: of a TFDS folder, only this split, as `lighttfr.tfds.load` takes it.
    features, drop, rename: keep only these features, leave these out, and give these new names. Between TFRecord files,
        all else keeps its stored form. Every option names a feature as the source does.
    where: keep the records that meet this condition, or all of these. A condition is a function from a batch of all
        features to a bool for each record, or a text such as "label>=3".
    n: keep only the first n records that `where` leaves.
    like: a TFRecord source whose dtypes, shapes, encodings and feature lists a JSON source is to get.
    name: the feature that a plain .npy array becomes.
    nested_lists: give Parquet nested lists in place of tensors, which Hugging Face `datasets` cannot load.
    compression, compression_level: those of `Writer`.
    shards, max_size: write this many even files, or files of at most this many bytes before compression.
    shuffle, split, seed: put the records in random order, and deal them at random into named shares.
    resize, labels: those of `lighttfr.images.read_folder`.
    storage_options: for the URLs among the sources and the target.
    """
    sources, templates = listed(source), [] if like is None else listed(like)
    locations, destination = as_locations(sources), as_target(target)
    storage_options = shared_options([*sources, *templates, target], storage_options)
    if rename is not None and not isinstance(rename, Mapping):
        raise TypeError(f"rename= takes a dict such as {{'old': 'new'}}, not {rename!r}")
    if not locations:
        raise OptionError("the list of sources is empty")
    source_format = source_format or infer_source_format(locations)
    target_format = target_format or infer_target_format(destination)
    edits = Edits(
        features=None if features is None else as_names(features),
        drop=[] if drop is None else as_names(drop),
        rename=dict(rename or {}),
        where=_as_predicates(where),
        limit=n,
    )
    template = None if like is None else as_locations(templates)
    input_ = _Input(locations, source_format, split_name, name, template, resize, labels, storage_options)
    layout = Layout(shards, max_size, shuffle, split, seed, compression, compression_level)
    output = _Output(destination, target_format, layout, nested_lists)
    _check_options(input_, output)
    with expecting_widening(), Targets(force, storage_options=storage_options) as targets:
        targets.look_up(destination)
        return _write_drafts(input_, edits, output, targets, _progress)


def _as_predicates(where: Any) -> list[Predicate]:
    if where is None:
        return []
    conditions = [where] if isinstance(where, str) or not isinstance(where, Iterable) else list(where)
    for condition in conditions:
        if not (isinstance(condition, str) or callable(condition)):
            raise TypeError(f"where= takes functions and texts such as 'label>=3', not {type(condition).__name__}")
    return [Condition.parse(condition) if isinstance(condition, str) else condition for condition in conditions]


def _check_options(input_: _Input, output: _Output) -> None:
    """Refuse every option that would have no effect, so that none is ignored silently."""
    target_format, layout = output.format, output.layout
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
    if input_.format != "tfrecord":
        _refuse("a single TFDS folder", split_name=input_.split_name is not None)
    if input_.format != "images":
        _refuse("a folder of images", resize=input_.resize is not None, labels=input_.labels is not None)
    if input_.format != "npy":
        _refuse("a .npy source", name=input_.name is not None)
    if input_.format != "jsonl":
        _refuse("a JSON source", like=input_.like is not None)
    if target_format != "parquet":
        _refuse("a Parquet target", nested_lists=output.nested_lists)
    is_one_path = len(input_.locations) == 1 and isinstance(input_.locations[0], str)
    if input_.format == "images" and not is_one_path:
        raise OptionError("name one folder of images, which has one subfolder a class")


def _refuse(applies_to: str, **is_given: bool) -> None:
    for option, given in is_given.items():
        if given:
            raise InapplicableOptionError(option, applies_to)


def _write_drafts(input_: _Input, edits: Edits, output: _Output, targets: Targets, progress: Progress) -> Conversion:
    """Take the route that the module's docstring draws. The sources are closed again when this returns."""
    target, layout = output.location, output.layout
    distribution = Distribution(target, layout, targets)
    records = input_.locations
    images: list[_Labelled] = []

    if input_.format != "tfrecord":
        template = _read_template(input_, progress)
        selection = Selection(edits)
        edits = _left_after_import(edits, input_, template)
        draft = distribution.scratch()
        if output.format == "tfrecord" and layout.is_one_file_in_order and edits == Edits():
            images = _import(input_, selection, template, partial(Writer, draft, **layout.writer_options), progress)
            targets.assign(draft, target)
            return Conversion([WrittenFile(display_name(target), count(draft))], _classes(images, distribution))
        images = _import(input_, selection, template, partial(Writer, draft, compression=None), progress)
        edits = replace(edits, unwanted=edits.unwanted | selection.only_tested)
        records = [draft]

    with _blaming_the_source(input_, records), Sources(records, input_.storage_options, input_.split_name) as sources:
        edited = EditedRecords(sources, edits, progress)
        if output.format == "tfrecord":
            files = distribution.write(edited, progress)
            targets.warn_if_read_among(records)
        elif edits.only_selects_features:
            files = [_export(sources, edits.features, output, targets, progress)]
        else:
            with Sources([_save_edited(edited, distribution.scratch(), progress)]) as copy:
                copy.tfds = edited.tfds
                files = [_export(copy, None, output, targets, progress)]
    return Conversion(files, _classes(list(edited.chosen(iter(images))), distribution))


@contextmanager
def _blaming_the_source(input_: _Input, records: list[Location]) -> Iterator[None]:
    """An error in the imported copy names the source, since the user knows of no copy."""
    try:
        yield
    except TFRecordError as error:
        if input_.format != "tfrecord" and error.path in records:
            error.path, error.offset = input_.display_name, None
        raise


def _read_template(input_: _Input, progress: Progress) -> Template | None:
    if input_.like is None:
        return None
    with Sources(input_.like, input_.storage_options) as sources:
        return Template.of(sources, progress)


def _left_after_import(edits: Edits, input_: _Input, template: Template | None) -> Edits:
    """The edits that the imported records still need."""
    if input_.format != "images":
        edits = replace(edits, features=None, drop=[])
    return replace(edits, unwanted=template.absent_companions) if template else edits


def _save_edited(edited: EditedRecords, path: str, progress: Progress) -> str:
    with RecordWriter(path, compression=None) as writer:
        for payload in progress.track(edited.payloads()):
            writer.write(payload)
    return path


def _export(
    sources: Sources, features: list[str] | None, output: _Output, targets: Targets, progress: Progress
) -> WrittenFile:
    export = partial(parquet.export_records, nested_lists=True) if output.nested_lists else _EXPORTERS[output.format]
    total = export(sources, targets.add(output.location), features, progress)
    return WrittenFile(display_name(output.location), total)


def _import(
    input_: _Input,
    selection: Selection,
    template: Template | None,
    open_writer: Callable[..., Writer],
    progress: Progress,
) -> list[_Labelled]:
    """Write the sources as records. Returns the class of each record if they are images, and else an empty list."""
    if input_.format == "images":
        return _import_images(input_, open_writer, progress)
    files = list_files(input_.locations, input_.format, input_.storage_options)
    with Sources(files, input_.storage_options) as sources:
        # These two open the writer themselves, once a first pass has found the schema.
        if input_.format == "jsonl":
            json_lines.import_records(sources, open_writer, selection, template, progress)
        elif input_.format == "parquet":
            parquet.import_records(sources, open_writer, selection, progress)
        else:
            with open_writer() as writer:
                if input_.format == "npy":
                    name = input_.name or numpy_files.default_feature_name(files[0])
                    numpy_files.import_npy(sources, writer, selection, name, progress)
                else:
                    numpy_files.import_npz(sources, writer, selection, progress)
    selection.check_names(input_.display_name)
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
