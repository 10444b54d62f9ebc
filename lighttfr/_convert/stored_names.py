"""The names in a record as it is stored: which are features, which are feature lists, and which are companions."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import NamedTuple

from .. import DecodeError, SchemaError
from .._errors import list_names, locate
from .._read.record import take_companions
from .._read.schema import SAMPLE_RECORDS
from .._records.scan import Block
from .._schema.companions import STEPS, name_of_feature_list
from .._wire import reference


class StoredNames(NamedTuple):
    """The keys of one record. `feature_lists` pairs each key with the name that users know it by."""

    features: frozenset[str]
    feature_lists: frozenset[tuple[str, str]]
    companions: frozenset[str]

    @staticmethod
    def of(payload: bytes) -> "StoredNames":
        record = reference.parse(payload)
        features = dict(record.features)
        list_names = {key: name_of_feature_list(key, features) for key in record.feature_lists}
        take_companions(features, {list_names[key]: steps for key, steps in record.feature_lists.items()})
        companions = record.features.keys() - features.keys()
        return StoredNames(frozenset(features), frozenset(list_names.items()), frozenset(companions))

    @property
    def visible(self) -> frozenset[str]:
        """The names that a reader gives."""
        return self.features | {name for _, name in self.feature_lists}


def names_at(block: Block, row: int, payload: bytes) -> StoredNames:
    """The names of a block's record, or an error that says where it is."""
    try:
        return StoredNames.of(payload)
    except DecodeError as error:
        raise locate(error, **block.place(row)) from None


def search(blocks: Iterable[Block], names: Collection[str]) -> set[str]:
    """Those of these names and companions that some record has. Reads no further than it must."""
    # A record can have a name only if it holds these bytes, so few records need to be parsed.
    unseen = {name: name.removesuffix(STEPS).encode(errors="replace") for name in names}
    for block in blocks:
        for row, payload in enumerate(block.payloads.to_list()):
            if any(key in payload for key in unseen.values()):
                stored = names_at(block, row, payload)
                for name in stored.visible | stored.companions:
                    unseen.pop(name, None)
            if not unseen:
                return set(names)
    return set(names) - unseen.keys()


def unknown_name(first_block: Block) -> SchemaError:
    """The error for a name that no record of a source has."""
    present: set[str] = set()
    for payload in first_block.payloads.select(slice(SAMPLE_RECORDS)).to_list():
        with suppress(DecodeError):
            present |= StoredNames.of(payload).visible
    cause = f"no record has it; check the name. The first records have: {list_names(present)}"
    return SchemaError(cause, path=first_block.path)
