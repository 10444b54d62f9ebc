"""Which files of a source disagree on the type of a feature.

A reader merges the types of all records, so an int32 file among int64 ones leaves no trace in its schema. `TypeReader`
notes each file's own types as it goes, which takes no second pass.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import reduce
from typing import Any

from .. import Reader
from .._read.decoder import DecodedBlock
from .._read.types import ANY_ENCODING, FeatureType, merge
from .._records.pacing import NewPace, Pace
from .._records.scan import Block, OnLoss


class TypeReader(Reader):
    """A `Reader` that keeps, for each feature, its type in each file that it has read."""

    def __init__(self, source: Any, **options: Any) -> None:
        super().__init__(source, **options)
        self._type_by_path: dict[str, dict[str, FeatureType]] = defaultdict(dict)

    def files_by_type(self, name: str) -> dict[FeatureType, list[str]]:
        """The files that have each of a feature's types, the commonest type first. Empty if they agree."""
        files = defaultdict(list)
        for path, feature_type in self._type_by_path[name].items():
            if feature_type.encoding != ANY_ENCODING:
                files[feature_type].append(path)
        if len(files) < 2 or _is_one_varying_type(list(files)):
            return {}
        return dict(sorted(files.items(), key=lambda item: -len(item[1])))

    def _start_decoding_pass(self, new_pace: NewPace = Pace) -> tuple[Iterator[Block], OnLoss | None]:
        """Small files are not joined, since a table's types must be those of one file."""
        return self._start_pass(new_pace)

    def _decoded_blocks(self, *arguments: Any, **options: Any) -> Iterator[DecodedBlock]:
        for decoded in super()._decoded_blocks(*arguments, **options):
            path = decoded.block.path
            for name, column in decoded.table.columns.items():
                known = self._type_by_path[name]
                known[path] = merge(known.get(path, column.type), column.type)
            yield decoded


def _is_one_varying_type(types: list[FeatureType]) -> bool:
    """Whether a length varies within some file, and the other files merely happen to have rows of one length."""
    merged = reduce(merge, types)
    differ_only_in_shape = len({feature_type._replace(shape=None) for feature_type in types}) == 1
    return differ_only_in_shape and merged.shape is not None and merged in types
