"""What a loader says to someone who has given it a TFDS folder as plain files, or the options of another loader."""

import os
import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from typing import Any

from .._errors import TFRecordError, list_names, warn
from .._records.files import AnyFile
from .._records.sources import name_file
from .._records.urls import StorageOptions, is_name, name_as_text, options_for
from .._secrets import hide_in_path

_TFDS_SHARD = re.compile(r".+-(?P<split>[^-.]+)\.tfrecord-\d+-of-\d+")
_INSTEAD = {
    "split": "for a TFDS folder, the source is lighttfr.tfds.load(folder, split)",
    "num_workers": "a DataLoader takes num_workers, and workers= is the number of threads",
}


def check_options(options: Iterable[str], known: Collection[str]) -> None:
    """Python's own error would blame the `Reader` or `Dataset` that the options are passed on to."""
    if unknown := set(options).difference(known):
        advice = "".join(f"; {_INSTEAD[name]}" for name in sorted(unknown) if name in _INSTEAD)
        raise TypeError(f"there is no option {list_names(unknown)}{advice}")


def warn_of_tfds_folder(source: Any, files: Sequence[AnyFile], storage_options: StorageOptions | None) -> None:
    """Warn if the source is a TFDS folder, or a pattern for several of its splits. A list is taken to be meant."""
    # The names come first, so that other sources cost a store no request.
    matches = [_TFDS_SHARD.fullmatch(os.path.basename(file.path)) for file in files] if is_name(source) else []
    splits = {match["split"] for match in matches if match}
    if not splits:
        return
    is_mixed = len(splits) > 1
    folder = (os.path.dirname(files[0].path) or os.curdir) if is_mixed else name_as_text(source)
    if _has_dataset_info(folder, options_for(source, storage_options)):
        mixed = f"its splits {list_names(splits)} are mixed, and " if is_mixed else ""
        split = "train" if "train" in splits else min(splits)
        warn(
            f"this TFDS folder is read as plain files: {mixed}its features come as stored, not in their dtypes and "
            f"shapes; make lighttfr.tfds.load({hide_in_path(folder)!r}, {split!r}) the source, or list the files"
        )


def _has_dataset_info(folder: str, storage_options: StorageOptions | None) -> bool:
    with suppress(OSError, TFRecordError):
        with name_file(f"{folder.rstrip('/')}/dataset_info.json", storage_options).open(end=1) as stream:
            stream.read(1)
        return True
    return False
