"""A split of a folder as a `Dataset`."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, cast

from .._dataset import Dataset, _one_for_each
from .._loader import catalog_of
from .._loading.catalog import Catalog
from .._read.layouts import Layouts
from .._records.files import NamedFile
from .._records.framing import size_limit
from .._records.sources import Target, name_file
from .._records.urls import StorageOptions
from .._schema.field import Field, Schema
from .._secrets import hide_in_path
from ._catalog import SplitCatalog
from ._decoder import FeatureDecoder, new_tracker
from ._folder import Folder, read_class_names
from ._shards import LazyShards


class _SplitSchema(dict[str, Field]):
    """A schema that tells `codegen.tf_parser` which of its Fields do not describe what is stored."""

    _assembled: Sequence[str] = ()


class Split(Dataset):
    """The records of a split, decoded by the folder's `features.json`. See `load`.

    It is a `Dataset` with its own two halves: shards that open when they are read, and a decoder that knows TFDS.
    """

    def __init__(
        self,
        directory: Any,
        split: str,
        *,
        schema: Schema | None = None,
        features: Iterable[str] | None = None,
        index: Target | Sequence[Target] | bool = True,
        max_record_size: int | None = None,
        storage_options: StorageOptions | None = None,
    ) -> None:
        folder, limit = Folder(directory, storage_options), size_limit(max_record_size)
        ranges = folder.ranges_of(split)
        files = {piece.shard: folder.shard_file(piece.shard) for piece in ranges}
        indexes: list[NamedFile] | bool
        if isinstance(index, bool):
            indexes = index
        else:
            indexes = [name_file(name, folder.storage_options) for name in _one_for_each(index, len(files))]
        self._folder_name, self._split = hide_in_path(folder.path), split
        self._storage_options = folder.storage_options
        self._shards = LazyShards(ranges, files, indexes, limit)
        self._records = self._shards  # type: ignore[assignment]
        description = folder.description
        self._tracker = new_tracker(description, schema, features, limit)
        if not cast(FeatureDecoder, self._tracker.decoder).changes_values:
            self._layouts = Layouts(self._tracker)
        self._labels_files = {one.name: folder.file(one.labels_file) for one in description.features if one.has_classes}

    @property
    def schema(self) -> dict[str, Field]:
        """A `Field` for each feature, as it is given."""
        fields = _SplitSchema(super().schema)
        fields._assembled = cast(FeatureDecoder, self._tracker.decoder).assembled_names
        return fields

    @cached_property
    def class_names(self) -> dict[str, list[str]]:
        """The names of the classes, in the order of their numbers, for each feature that the folder has them for."""
        found = {name: read_class_names(file) for name, file in sorted(self._labels_files.items())}
        return {name: names for name, names in found.items() if names is not None}

    def __repr__(self) -> str:
        # Grain compares this between processes before it restores a checkpoint.
        are_whole_files = len(self._shards.ranges) == len(self.paths) and all(
            one.is_whole for one in self._shards.ranges
        )
        if self.paths and are_whole_files:
            return super().__repr__()
        return f"Dataset({self._folder_name!r}, {self._split!r}, {len(self)} records)"


@catalog_of.register
def _catalog_of_split(split: Split) -> Catalog:
    return SplitCatalog(split._shards)
