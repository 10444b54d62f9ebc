"""Folders of TensorFlow Datasets (TFDS), RLDS robot episodes among them, read and written without TensorFlow.

_folder     dataset_info.json, and the other files beside the shards
_features   features.json as a list of features
_splits     "train[:80%]" as ranges of records in shards
_split      the `Dataset` that `load` gives, which joins the next two
_shards     the records of those ranges
_decoder    their values, with `_values` for those that no `Field` can describe
"""

import os
from typing import Any

from ._split import Split as _Split

__all__ = ["load"]


def load(directory: str | os.PathLike[str], split: str = "train", **options: Any) -> _Split:
    """A split of the folder that holds `dataset_info.json`, as a `Dataset` with the dtypes and shapes that TFDS gives.

    split: in TFDS's syntax, such as "train", "train[:80%]", "test[-100:]", "train+test" or "all".
    options: those of `lighttfr.Dataset`. A Field in `schema` overrides the folder's.

    Nested names are joined as "a/b", and a sequence adds a first axis. Images, audio files and video frames stay
    encoded. A feature that is not understood comes as stored, with a warning. The result also has `class_names`.
    No shard is opened until it is read.
    """
    return _Split(directory, split, **options)
