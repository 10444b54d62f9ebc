"""Folders of TensorFlow Datasets (TFDS), RLDS robot episodes among them, read and written without TensorFlow.

_folder     dataset_info.json, and the other files beside the shards
_features   features.json as a list of features
_splits     "train[:80%]" as ranges of records in shards
_split      the `Dataset` that `load` gives, which joins the next two
_shards     the records of those ranges
_decoder    their values, with `_values` for those that no `Field` can describe
_catalog    the same records, for a `Loader`

_save       writing, which runs through the next four
_marks      labels, images and steps, as the user names them
_survey     the dtypes and shapes of all records, with `_images` for those of encoded images
_layout     the class and encoding that each feature gets
_encoder    the records
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from .._records.urls import StorageOptions, check_slashes, name_as_text
from .._schema.field import Schema
from ._folder import Folder
from ._marks import Marks
from ._save import save_folder
from ._split import Split

__all__ = ["load", "save"]


def load(directory: str | os.PathLike[str], split: str = "train", **options: Any) -> Split:
    """A split of the folder that holds `dataset_info.json`, as a `Dataset` with the dtypes and shapes that TFDS gives.

    split: in TFDS's syntax, such as "train", "train[:80%]", "test[-100:]", "train+test" or "all".
    options: those of `lighttfr.Dataset`. A Field in `schema` overrides the folder's.

    Nested names are joined as "a/b", and a sequence adds a first axis. Images, audio files and video frames stay
    encoded. A feature that is not understood comes as stored, with a warning. The result also has `class_names`.
    No shard is opened until it is read.
    """
    return Split(directory, split, **options)


def save(
    directory: str | os.PathLike[str],
    splits: Mapping[str, Any],
    *,
    name: str,
    version: str = "1.0.0",
    shards: int | Mapping[str, int] | None = None,
    classes: Mapping[str, Sequence[str] | int] | None = None,
    images: Iterable[str] | str | None = None,
    steps: str | None = None,
    schema: Schema | None = None,
    storage_options: StorageOptions | None = None,
) -> None:
    """Write a folder that `tfds.builder_from_directory` opens. It replaces a dataset there, unless anything fails.

    splits: for the name of each split, what `lighttfr.save` takes. A slash in a feature's name nests it.
    shards: how many files each split has, or a dict of that by split. By default, one for each 256 MiB.
    classes: for each feature that is a label, the names of its classes, or their count. Values may be those names.
    images: the features that hold the bytes of PNG or JPEG files, which TFDS is to decode.
    steps: the name under which each record has the steps of an RLDS episode, as a list of mappings or a mapping of
        arrays.
    schema: `Field`s whose dtype and shape override those that the values have.
    """
    check_slashes(name_as_text(directory))
    marks = Marks(classes, images, steps, schema)
    save_folder(Folder(directory, storage_options), splits, name, version, shards, marks)
