"""A folder of TensorFlow Datasets as a source: its `features.json` decodes the records, and a split chooses them.

Without a split, the source is all shards that are there, as in any other folder. With one, it is turned into locations
that every command can read: a path for each whole shard, and a stream for each that is cut.
"""

import io
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import IO, Any, cast

from .. import TFRecordError
from .._errors import warn
from .._read.schema import SchemaTracker
from .._records.framing import MAX_RECORD_SIZE
from .._records.scan import scan
from .._records.urls import StorageOptions, locate_path
from .._schema.field import Schema
from ..tfds._decoder import new_tracker
from ..tfds._features import Description
from ..tfds._folder import INFO_FILE, Folder
from ..tfds._shards import cut_to_range
from ..tfds._splits import ShardRange
from ..tfds._values import needs_assembly
from .errors import InapplicableOptionError


@dataclass(frozen=True)
class TFDSFeatures:
    """What a folder says of its features. `splits` has the number of records of each split."""

    description: Description
    splits: dict[str, int]

    def tracker(self, schema: Schema, features: list[str] | None) -> SchemaTracker:
        """What decodes the records, for a `Reader` with these options."""
        return new_tracker(self.description, schema, features, MAX_RECORD_SIZE, with_parts=False)

    def stored_keys(self) -> dict[str, list[str]]:
        """For each feature, the names that it has in a record."""
        return {feature.name: feature.keys for feature in self.description.features}

    def edited(self, new_names: Mapping[str, str]) -> "TFDSFeatures":
        """Only these features, under their new names."""
        kept = [feature for feature in self.description.features if feature.name in new_names]
        renamed = [replace(feature, path=(new_names[feature.name],)) for feature in kept]
        return replace(self, description=Description(renamed))

    def stored_as_declared(self) -> "TFDSFeatures":
        """Only the features whose Field also says how they are stored, as a generated parser needs."""
        plain = []
        for one in self.description.features:
            is_fixed_sequence_of_raw = one.lengths and None not in one.lengths and one.encoding != "none"
            if not needs_assembly(one) and not is_fixed_sequence_of_raw:
                plain.append(one)
        return replace(self, description=Description(plain))


def open_tfds(
    locations: Sequence[Any], split_name: str | None, storage_options: StorageOptions | None
) -> tuple[list[Any], TFDSFeatures | None]:
    """The locations to read, and their features if the only source is a TFDS folder."""
    if split_name is not None:
        folder = _only_folder(locations, storage_options)
        return _locations_of(folder, split_name), _features_of(folder)
    if len(locations) == 1 and _is_tfds_folder(locations[0], storage_options):
        try:
            return list(locations), _features_of(Folder(locations[0], storage_options))
        except TFRecordError as error:
            warn(f"{error}; the records are read as those of any other folder")
    elif any(isinstance(one, str) and os.path.isfile(os.path.join(one, INFO_FILE)) for one in locations):
        warn("a TFDS folder is read by its features.json only if it is the only source")
    return list(locations), None


def chosen_split(locations: Sequence[Any], split_name: str | None, storage_options: StorageOptions | None) -> list[Any]:
    """The locations to read, for a single pass that decodes nothing."""
    if split_name is None:
        return list(locations)
    return _locations_of(_only_folder(locations, storage_options), split_name)


def _only_folder(locations: Sequence[Any], storage_options: StorageOptions | None) -> Folder:
    if len(locations) != 1 or not isinstance(locations[0], str):
        raise InapplicableOptionError("split_name", "a single TFDS folder")
    return Folder(locations[0], storage_options)


def _is_tfds_folder(location: Any, storage_options: StorageOptions | None) -> bool:
    if not isinstance(location, str):
        return False
    store, path = locate_path(location, storage_options)
    if store is None:
        return os.path.isfile(os.path.join(path, INFO_FILE))
    # Whatever is wrong with the name or the store, reading the source will say.
    with suppress(TFRecordError):
        return store.describe(path) is None and store.exists(f"{path.rstrip('/')}/{INFO_FILE}")
    return False


def _features_of(folder: Folder) -> TFDSFeatures:
    splits = {name: sum(shard.length for shard in shards) for name, shards in folder.splits.items()}
    return TFDSFeatures(folder.description, splits)


def _locations_of(folder: Folder, split_name: str) -> list[str | IO[bytes]]:
    return [_location_of(folder, piece) for piece in folder.ranges_of(split_name)] or [io.BytesIO()]


def _location_of(folder: Folder, piece: ShardRange) -> str | IO[bytes]:
    file = folder.shard_file(piece.shard)
    # A copy that broke off ends inside a record, which reading notices, or is empty, which only counting does.
    if piece.is_whole and (file.is_remote or file.size() != 0):
        return folder.path_of(piece.shard.name)
    frames = (block.framed() for block in cut_to_range(scan(file), piece, file))
    return cast(IO[bytes], _Stream(frames, f"{file.path}[{piece.start}:{piece.stop}]"))


class _Stream(io.RawIOBase):
    """Pieces of memory, one after another, as a file that cannot seek."""

    def __init__(self, pieces: Iterator[memoryview], name: str) -> None:
        self.name = name
        self._pieces = pieces
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, target: Any) -> int:
        self._rest = self._rest or next(self._pieces, self._rest)
        size = min(len(target), len(self._rest))
        target[:size] = self._rest[:size]
        self._rest = self._rest[size:]
        return size
