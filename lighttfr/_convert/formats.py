"""Which format a name stands for, and which files.

A format goes by suffix, not by content, because a target has no content yet. TFRecord files go by any name, so they
are the default.
"""

import glob
import json
import os
import re
import shlex

from .. import RecordReader, TFRecordError
from .._errors import warn
from .._records.compression import SUFFIXES, UNSUPPORTED_SUFFIXES
from .._records.names import FOREIGN_SUFFIXES, FORMAT_SUFFIXES, IMAGE_SUFFIXES, natural_order
from .._records.sources import match_files
from .._records.urls import StorageOptions, is_url, locate_path, without_query
from .._secrets import hide_in_path
from .errors import OptionError, UnknownFormatError
from .sources import Location

FILE_FORMATS = ("tfrecord", "jsonl", "npy", "npz", "parquet")
SOURCE_FORMATS = (*FILE_FORMATS, "images")

_DELIMITED_TEXT = re.compile(r"\.(csv|tsv)(\.(gz|bz2|xz|zst|zip))?$")


def infer_target_format(target: Location) -> str:
    return _format_by_suffix(target, "target_format")


def infer_source_format(sources: list[Location]) -> str:
    """The one format that all the sources have."""
    formats = set()
    for source in sources:
        by_suffix = _format_by_suffix(source, "source_format")
        if by_suffix == "tfrecord" and _is_image_folder(source):
            formats.add("images")
        else:
            formats.add(by_suffix)
    if len(formats) > 1:
        raise OptionError(f"the sources must be of one format, but are {' and '.join(sorted(formats))}")
    return formats.pop()


def list_files(sources: list[Location], file_format: str, storage_options: StorageOptions | None) -> list[Location]:
    """Replace each pattern and folder by its files, in natural order. Not for TFRecords, which `Reader` finds."""
    files: list[Location] = []
    for source in sources:
        if not isinstance(source, str):
            files.append(source)
        elif found := _files_named_by(source, file_format, storage_options):
            files += found
        else:
            raise TFRecordError(f"no such {file_format} file", path=source)
    return files


def _format_by_suffix(location: Location, option: str) -> str:
    """`option` is the one that would override the suffix."""
    if not isinstance(location, str):
        return "tfrecord"
    # The query of a signed URL comes after the suffix.
    name = without_query(location) if is_url(location) else location
    name = name.lower().rstrip("/")
    if table := _DELIMITED_TEXT.search(name):
        raise _use_pandas(location, is_source=option == "source_format", has_tabs=table[1] == "tsv")
    if name.endswith(UNSUPPORTED_SUFFIXES):
        # Under a TFRecord file's name, the reader and the writer say what is wrong with this compression.
        inner_name, packed = os.path.splitext(name)
        if _format_by_suffix(inner_name, option) != "tfrecord":
            raise OptionError(f"{hide_in_path(location)}: {packed} is neither read nor written; use a plain file")
    if name.endswith(FOREIGN_SUFFIXES):
        raise UnknownFormatError(location, FILE_FORMATS, option)
    for file_format, suffixes in FORMAT_SUFFIXES.items():
        if name.endswith(suffixes):
            return file_format
    inner_name, packed = os.path.splitext(name)
    if packed in SUFFIXES and _format_by_suffix(inner_name, option) != "tfrecord":
        raise UnknownFormatError(location, FILE_FORMATS, option)
    return "tfrecord"


def _use_pandas(location: str, is_source: bool, has_tabs: bool) -> OptionError:
    """CSV has no types and many dialects, so it is left to a library that has the options for them."""
    shown = hide_in_path(location)
    arguments = json.dumps(shown, ensure_ascii=False) + (r', sep="\t"' if has_tabs else "")
    if is_source:
        advice = "CSV is not read; make Parquet of it, and convert that"
        code = f'pandas.read_csv({arguments}).to_parquet("table.parquet")'
    else:
        advice = "CSV is not written; convert to table.parquet, and then run"
        code = f'pandas.read_parquet("table.parquet").to_csv({arguments}, index=False)'
    return OptionError(f"{shown}: {advice}: python -c {shlex.quote(f'import pandas; {code}')}")


def _is_image_folder(source: Location) -> bool:
    """Whether this is a folder with subfolders or images, and with no records of its own."""
    if not isinstance(source, str) or not os.path.isdir(source):
        return False
    subfolders = glob.glob(os.path.join(glob.escape(source), "*", ""))
    if not subfolders and not _has_images(source):
        return False
    if not _has_records(source):
        return True
    if any(map(_has_images, subfolders)):
        advice = "to choose, name the source's format: images or tfrecord"
        warn(f"{source} has images in subfolders too, but only its TFRecord files are read; {advice}")
    return False


def _has_images(folder: str) -> bool:
    names = glob.iglob(os.path.join(glob.escape(folder), "*"))
    return any(name.lower().endswith(IMAGE_SUFFIXES) for name in names)


def _has_records(folder: str) -> bool:
    try:
        with RecordReader(folder) as payloads:
            return next(iter(payloads), None) is not None
    except TFRecordError:
        return False


def _files_named_by(name: str, file_format: str, storage_options: StorageOptions | None) -> list[str]:
    store, path = locate_path(name, storage_options)
    if store is not None:
        # The "?" of a query looks like a pattern, so a URL that exists is taken as it is.
        is_pattern = glob.has_magic(path) and not store.exists(path)
        return match_files(name, storage_options) if is_pattern else [name]
    if os.path.isdir(path):
        return _files_in_folder(path, file_format)
    if os.path.exists(path):
        return [path]
    return match_files(name)


def _files_in_folder(folder: str, file_format: str) -> list[str]:
    names = sorted(os.listdir(folder), key=natural_order)
    visible = [os.path.join(folder, name) for name in names if not name.startswith((".", "_"))]
    if any(map(os.path.isdir, visible)):
        raise TFRecordError("subfolders are not searched; use a pattern such as '**/*'", path=folder)
    return [path for path in visible if path.lower().endswith(FORMAT_SUFFIXES[file_format])]
