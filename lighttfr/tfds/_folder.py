"""The files of a folder beside its shards: `dataset_info.json`, `features.json` and the names of classes."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from .._errors import MissingFileError, SchemaError, TFRecordError, locate
from .._records.files import NamedFile
from .._records.sources import name_file
from .._records.system import delete
from .._records.urls import StorageOptions, locate_path, name_as_text, options_for
from ._features import Description, describe
from ._splits import ShardInfo, ShardRange, resolve_split

INFO_FILE = "dataset_info.json"
FEATURES_FILE = "features.json"
DEFAULT_TEMPLATE = "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}"


class Folder:
    """A folder on a disk or in a store. Nothing is read until it is asked for."""

    def __init__(self, directory: Any, storage_options: StorageOptions | None) -> None:
        self.path = name_as_text(directory).rstrip("/") if name_as_text(directory) else "."
        self.storage_options = options_for(directory, storage_options)

    def path_of(self, name: str) -> str:
        return f"{self.path}/{name}"

    def file(self, name: str) -> NamedFile:
        return name_file(self.path_of(name), self.storage_options)

    def shard_file(self, shard: ShardInfo) -> NamedFile:
        """A shard, unopened. On a disk it costs nothing to see that it is missing, and to hold it to its version."""
        file = self.file(shard.name)
        if not file.is_remote and not os.path.isfile(file.location):
            raise MissingFileError("the split needs this shard, which is not there", path=file.path)
        return file.pinned(thorough=False)

    def ranges_of(self, split: str) -> list[ShardRange]:
        """The records that a split in TFDS's syntax stands for."""
        try:
            return resolve_split(split, self.splits)
        except TFRecordError as error:
            raise locate(error, path=self.path) from None

    @cached_property
    def splits(self) -> dict[str, list[ShardInfo]]:
        """The shards of each split."""
        info = self._info
        try:
            return _shards_by_split(info)
        except (KeyError, TypeError, AttributeError, ValueError, OverflowError) as error:
            reason = error if isinstance(error, SchemaError) else f"this is not as TFDS writes it ({error!r})"
            raise TFRecordError(str(reason), path=self.path_of(INFO_FILE)) from None

    @cached_property
    def description(self) -> Description:
        """The features. Early versions of TFDS did not write them down, and then there are none."""
        tree = self._read_json(FEATURES_FILE)
        if tree is None and isinstance(self._info, dict):
            tree = self._info.get("features")
        return Description(doubts={"": f"the folder has no {FEATURES_FILE}"}) if tree is None else describe(tree)

    def list_dataset(self) -> set[str]:
        """The names of the shards and labels files that belong to the dataset here, and lie in the folder itself."""
        names = {shard.name for shards in self.splits.values() for shard in shards}
        names |= {one.labels_file for one in self.description.features if one.has_classes}
        return {name for name in names if os.path.basename(name) == name}

    def remove(self, name: str) -> None:
        """Remove a file, if it is there."""
        store, location = locate_path(self.path_of(name), self.storage_options)
        with suppress(FileNotFoundError):
            if store is None:
                delete(location)
            elif store.exists(location):
                with store.errors(location):
                    store.filesystem.rm_file(location)

    @contextmanager
    def made(self) -> Iterator[None]:
        """Make the folder and its parents. On a disk, those that were made go again if the block fails."""
        store, location = locate_path(self.path, self.storage_options)
        new_folders = []
        if store is None:
            path = Path(location).absolute()
            new_folders = [folder for folder in (path, *path.parents) if not folder.exists()]
            path.mkdir(parents=True, exist_ok=True)
        elif not store.is_object_store:
            with store.errors(location):
                store.filesystem.makedirs(location, exist_ok=True)
        try:
            yield
        except BaseException:
            with suppress(OSError):
                for folder in new_folders:
                    folder.rmdir()
            raise

    @cached_property
    def _info(self) -> Any:
        info = self._read_json(INFO_FILE)
        if info is None:
            advice = "name the version's folder, such as 'mnist/3.0.1', or read the files with lighttfr.Dataset"
            raise MissingFileError(f"there is no {INFO_FILE} here; {advice}", path=self.path)
        return info

    def _read_json(self, name: str) -> Any:
        content = read_if_there(self.file(name))
        try:
            return None if content is None else json.loads(content)
        except (ValueError, RecursionError) as error:
            raise TFRecordError(f"not valid JSON: {error}", path=self.path_of(name)) from None


def read_if_there(file: NamedFile) -> bytes | None:
    try:
        with file.open() as stream:
            content: bytes = stream.read()
            return content
    except (FileNotFoundError, NotADirectoryError):
        return None


def read_class_names(file: NamedFile) -> list[str] | None:
    """The names in a labels file, or None if there is no such file. Like TFDS, this drops blank lines and padding."""
    content = read_if_there(file)
    if content is None:
        return None
    try:
        names = [line.decode("utf-8-sig").strip() for line in content.splitlines()]
    except UnicodeDecodeError:
        raise TFRecordError("the class names are not UTF-8", path=file.path) from None
    return [name for name in names if name]


def shard_names(dataset: str, split: str, count: int, template: str = DEFAULT_TEMPLATE) -> list[str]:
    """The file names of a split's shards."""
    width = max(5, len(str(count)))
    template = template.replace("{SHARD_X_OF_Y}", "{SHARD_INDEX}-of-{NUM_SHARDS}")
    parts = {"DATASET": dataset, "SPLIT": split, "FILEFORMAT": "tfrecord", "NUM_SHARDS": f"{count:0{width}}"}
    for key, text in parts.items():
        template = template.replace(f"{{{key}}}", text)
    return [template.replace("{SHARD_INDEX}", f"{number:0{width}}") for number in range(count)]


def _shards_by_split(info: Any) -> dict[str, list[ShardInfo]]:
    file_format = info.get("fileFormat") or "tfrecord"
    if "tfrecord" not in (file_format, *info.get("alternativeFileFormats", ())):
        raise SchemaError(f"the files are {file_format!r}, not TFRecords")
    return {entry["name"]: _shards_of(info["name"], entry) for entry in info["splits"]}


def _shards_of(dataset: str, entry: Any) -> list[ShardInfo]:
    # A split with no shards has no list of them. One that only counts its shards is from before TFDS listed them.
    lengths = list(map(int, entry["shardLengths"] if "numShards" in entry else entry.get("shardLengths", ())))
    if min(lengths, default=0) < 0 or sum(lengths) >= 2**63:
        raise SchemaError(f"the shardLengths of split {entry['name']!r} are no numbers of records")
    names = shard_names(dataset, entry["name"], len(lengths), entry.get("filepathTemplate") or DEFAULT_TEMPLATE)
    mean_record_size = max(0, int(entry.get("numBytes", 0))) // max(1, sum(lengths))
    return [ShardInfo(name, length, mean_record_size) for name, length in zip(names, lengths, strict=True)]
