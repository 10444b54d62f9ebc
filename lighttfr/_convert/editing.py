"""Choosing records, and dropping and renaming their features, on the way from one TFRecord file to another.

Records are decoded only to test conditions, in a pass of its own. The copy is made from their bytes, so whatever is not
edited keeps its stored form. All names are those of the source, whatever is renamed or dropped.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import compress, islice
from numbers import Integral
from typing import Any, TypeVar

import numpy as np

from .. import SchemaError, TFRecordError
from .._errors import locate
from .._records.scan import Block
from .._schema.companions import STEPS, SUFFIXES, can_have_companions, name_of_feature_list, owner_of
from .._schema.field import dtype_name
from .._wire.rekey import NewKeys, rekey
from .columns import Columns, Scan, rows_in
from .conditions import Condition
from .errors import OptionError
from .progress import Progress
from .sources import Sources
from .stored_names import StoredNames

# From a batch to a bool for each of its records.
Predicate = Callable[[Columns], Any]

_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Edits:
    """The options of `convert` that choose records and features.

    unwanted: features and companions that are dropped if they occur, and need not.
    """

    features: list[str] | None = None
    drop: list[str] = field(default_factory=list)
    rename: Mapping[str, str] = field(default_factory=dict)
    where: list[Predicate] = field(default_factory=list)
    limit: int | None = None
    unwanted: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        if self.limit is not None and not (isinstance(self.limit, Integral) and self.limit >= 0):
            raise OptionError(f"the number of records to keep is a whole number, 0 or more; got {self.limit!r}")
        for old, new in self.rename.items():
            if not self.keeps(old):
                raise OptionError(f"{old!r} is renamed, but is not among the features that are kept")
            if not isinstance(new, str) or not new or new.encode(errors="replace").decode() != new:
                raise OptionError(f"the new name of {old!r} must be text that UTF-8 can hold; got {new!r}")
            if not can_have_companions(new):
                raise OptionError(f"the ending of {new!r} is reserved for companions; choose another name")

    def keeps(self, name: str) -> bool:
        is_dropped = name in self.drop or name in self.unwanted
        return not is_dropped and (self.features is None or name in self.features)

    def of_stored_keys(self, keys: Mapping[str, list[str]]) -> "Edits":
        """The same edits, where each of these features is stored under several keys that start with its name."""

        def stored(names: Iterable[str]) -> list[str]:
            return [key for name in names for key in keys.get(name, [name])]

        rename = {key: new + key.removeprefix(old) for old, new in self.rename.items() for key in stored([old])}
        features = None if self.features is None else stored(self.features)
        return replace(self, features=features, drop=stored(self.drop), rename=rename)

    @property
    def changes_features(self) -> bool:
        return self.features is not None or bool(self.drop or self.rename or self.unwanted)

    @property
    def only_selects_features(self) -> bool:
        """Whether there is no edit but `features`, if that."""
        return self == Edits(self.features)

    @property
    def tested_features(self) -> list[str] | None:
        """The features that `where` looks at, or None if it has a function, which may look at any."""
        names = [test.feature for test in self.where if isinstance(test, Condition)]
        return names if len(names) == len(self.where) else None


class EditedRecords:
    """The records of some sources after their edits. Creating it checks the names and tests the conditions."""

    def __init__(self, sources: Sources, edits: Edits, progress: Progress) -> None:
        self._sources = sources
        self._edits = edits
        # What a TFDS folder's features are after the edits.
        self.tfds = sources.tfds
        if sources.tfds:
            keys = sources.tfds.stored_keys()
            self._edits = edits.of_stored_keys(keys)
            self.tfds = sources.tfds.edited({name: edits.rename.get(name, name) for name in keys if edits.keeps(name)})
        # Most sources have few different sets of names.
        self._new_keys = lru_cache(maxsize=256)(self._plan_keys)
        sources.check_names([*(edits.features or ()), *edits.drop, *edits.rename])
        # Whether each record meets the conditions, as far as the limit needs. None if there are none.
        self._mask = _test_records(sources, edits, progress) if edits.where else None

    def chosen(self, items: Iterator[_Item]) -> Iterator[_Item]:
        """Of an item for each record of the source, those of the records that are kept."""
        matching = items if self._mask is None else compress(items, self._mask)
        return islice(matching, self._edits.limit)

    def count(self) -> int:
        if self._mask is None and self._edits.limit is None:
            return self._sources.count()
        return sum(1 for _ in self.chosen(iter(self._sources.payloads() if self._mask is None else self._mask)))

    def payloads(self) -> Iterator[bytes]:
        if not self._edits.changes_features:
            with self._sources.payloads() as reader:
                yield from self.chosen(iter(reader))
            return
        with self._sources.blocks() as blocks:
            records = ((block, *record) for block in blocks for record in enumerate(block.payloads.to_list()))
            for block, row, payload in self.chosen(records):
                yield self._edit(block, row, payload)

    def _edit(self, block: Block, row: int, payload: bytes) -> bytes:
        try:
            return rekey(payload, *self._new_keys(StoredNames.of(payload)))
        except TFRecordError as error:
            raise locate(error, **block.place(row)) from None

    def _plan_keys(self, stored: StoredNames) -> tuple[NewKeys, NewKeys]:
        """The new keys of a record's features, with their companions, and of its feature lists."""
        edits = self._edits
        new_names = {name: edits.rename.get(name, name) for name in stored.visible if edits.keeps(name)}
        _check_distinct(new_names)
        features = {name: new_names[name] for name in stored.features if name in new_names}
        context = set(features.values())
        feature_lists = {}
        for key, name in stored.feature_lists:
            if name in new_names:
                feature_lists[key] = _key_of_list(new_names[name], context) if name in edits.rename else key
                # A list that shared its key with a feature loses its ":steps" when that feature goes.
                new_names[name] = name_of_feature_list(feature_lists[key], context)
        for key in stored.companions - edits.unwanted - set(edits.drop):
            owner = owner_of(key)
            if key in edits.rename:
                features[key] = edits.rename[key]
            elif owner in new_names:
                features[key] = new_names[owner] + key.removeprefix(owner)
            elif key in (edits.features or ()):
                features[key] = key
        _check_distinct(features)
        _check_distinct(feature_lists)
        return features, feature_lists


def _key_of_list(name: str, context: set[str]) -> str:
    shared_key = name.removesuffix(STEPS)
    return shared_key if shared_key in context else name


def _check_distinct(new_names: Mapping[str, str]) -> None:
    """Refuse a rename that would overwrite another feature, or take one for a companion."""
    old_names: dict[str, str] = {}
    for old, new in sorted(new_names.items()):
        if new in old_names:
            raise SchemaError(f"{old_names[new]!r} and {old!r} would both be named {new!r}; drop or rename one")
        old_names[new] = old
    for new, old in old_names.items():
        for key in (new + suffix for suffix in SUFFIXES):
            if new != old and old_names.get(key) == key:
                raise SchemaError(f"{key!r} would be read as a companion of {new!r}; drop or rename it", feature=old)


def _test_records(sources: Sources, edits: Edits, progress: Progress) -> bytearray:
    """A byte for each record, which is 1 if it meets all conditions."""
    scan = Scan(sources, edits.tested_features, progress)
    if edits.tested_features is None:
        scan.settle_schema()
    with scan.reader:
        dtypes_before = _dtypes_of(scan)
        mask = _test_batches(scan, edits)
        if _dtypes_of(scan) != dtypes_before:
            # A condition rounds its number to the feature's dtype. Test again, so that all records meet the final one.
            mask = _test_batches(scan, edits)
    return mask


def _dtypes_of(scan: Scan) -> dict[str, str | None]:
    return {name: dtype_name(known) for name, known in scan.reader.schema.items()}


def _test_batches(scan: Scan, edits: Edits) -> bytearray:
    mask = bytearray()
    matches = 0
    for batch in scan:
        if not batch:
            raise SchemaError("the records have no features for a condition to test")
        meets_all = np.logical_and.reduce([_mask_from(test, batch) for test in edits.where])
        mask += meets_all.tobytes()
        matches += int(meets_all.sum())
        if edits.limit is not None and matches >= edits.limit:
            break
    return mask


def _mask_from(test: Predicate, batch: Columns) -> Any:
    """A masked answer, as a comparison with a missing value gives, counts as false."""
    mask = np.ma.filled(np.asanyarray(test(batch)), False)
    if mask.dtype != bool or mask.shape != (rows_in(batch),):
        got = f"{mask.dtype} of shape {mask.shape}"
        raise OptionError(f"where= must return a bool for each of the batch's {rows_in(batch)} records; got {got}")
    return mask
