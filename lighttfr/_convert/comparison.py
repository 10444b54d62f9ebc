"""`compare`: how two sources differ, in their features, types, counts and values.

Records are compared by position. Those with the same bytes are equal, and only the others are decoded, so the order of
keys, the compression and the number of files make no difference.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .. import Ragged
from .progress import Progress
from .sources import Sources
from .stored_names import StoredNames
from .summary import TYPE_KEYS, Description, describe_sources

# The name that a whole record goes by if it is not an Example.
PAYLOAD = "payload"


@dataclass
class ValueDifference:
    """In how many `records` a feature differs, the `first` of them, and its two values there. None is missing."""

    first: int
    values: tuple[Any, Any]
    records: int = 0


class Pair(NamedTuple):
    """Something of each source."""

    a: Any
    b: Any


@dataclass
class Comparison:
    """The differences between two sources.

    only_in: the descriptions, by name, of the features that one source has and the other lacks.
    types: for each feature whose type differs, its two descriptions.
    records: the two counts, if they differ.
    values: by feature, over the records that both sources have.
    """

    are_examples: Pair
    only_in: Pair
    types: dict[str, Pair]
    records: Pair | None = None
    values: dict[str, ValueDifference] = field(default_factory=dict)

    @property
    def differs(self) -> bool:
        kinds_differ = self.are_examples.a != self.are_examples.b
        return kinds_differ or any(self.only_in) or bool(self.types or self.records or self.values)

    @property
    def first_record(self) -> int | None:
        """The first record that differs, or that only one source has."""
        if self.values:
            return min(difference.first for difference in self.values.values())
        return min(self.records) if self.records else None


def compare(a: Sources, b: Sources, types_only: bool, progress: Progress) -> Comparison:
    first, second = (describe_sources(sources, False, None, progress) for sources in (a, b))
    comparison = _compare_types(first, second)
    if types_only:
        return comparison
    if first["records"] != second["records"]:
        comparison.records = Pair(first["records"], second["records"])
    decoders = (a.decoder(), b.decoder()) if all(comparison.are_examples) else None
    feature_lists = {name for name, feature in first["features"].items() if feature["sequence"]}
    with a.payloads() as payloads_a, b.payloads() as payloads_b:
        for number, payloads in enumerate(progress.track(zip(payloads_a, payloads_b, strict=False))):
            for name, values in _differing_values(*payloads, decoders, feature_lists):
                comparison.values.setdefault(name, ValueDifference(number, values)).records += 1
    return comparison


def _compare_types(first: Description, second: Description) -> Comparison:
    a, b = first["features"], second["features"]
    only_in = Pair({name: a[name] for name in a if name not in b}, {name: b[name] for name in b if name not in a})
    types = {
        name: Pair(a[name], b[name])
        for name in a
        if name in b and any(a[name][key] != b[name][key] for key in TYPE_KEYS)
    }
    return Comparison(Pair(not first["payloads"], not second["payloads"]), only_in, types)


def _differing_values(
    a: bytes, b: bytes, decoders: tuple[Any, Any] | None, feature_lists: set[str]
) -> Iterator[tuple[str, tuple[Any, Any]]]:
    """`decoders` has that of each source, or is None if the records are not Examples."""
    if a == b:
        return
    if decoders is None:
        yield PAYLOAD, (a, b)
        return
    first, second = decoders[0](a), decoders[1](b)
    for name in sorted(first.keys() | second.keys()):
        values = first.get(name), second.get(name)
        if _are_equal(*values, is_feature_list=name in feature_lists):
            continue
        if not (_is_listed_empty(name, values[0], a) and _is_listed_empty(name, values[1], b)):
            yield name, values


def _is_listed_empty(name: str, value: Any, payload: bytes) -> bool:
    """Whether a record has an empty list, or the name with no kind of list. A reader gives the same for both."""
    if value is None:
        return name in StoredNames.of(payload).visible
    return isinstance(value, np.ndarray) and value.shape == (0,)


def first_unequal_item(a: Any, b: Any) -> tuple[int, ...] | None:
    """The index of the first item in which two arrays of one shape differ. None for any other two values."""
    if not (isinstance(a, np.ndarray) and isinstance(b, np.ndarray) and a.shape == b.shape and a.ndim):
        return None
    flat_index = int(np.argmin(_equal_items(a.reshape(-1), b.reshape(-1))))
    return tuple(map(int, np.unravel_index(flat_index, a.shape)))


def _are_equal(a: Any, b: Any, is_feature_list: bool = False) -> bool:
    """Whether two values have the same shape and items. Their dtypes are compared elsewhere, for the whole source."""
    if a is None or b is None:
        return a is b
    if isinstance(a, Ragged) or isinstance(b, Ragged):
        have_steps = all(getattr(value, "shape", ()) for value in (a, b))
        return have_steps and len(a) == len(b) and all(map(_are_equal, a, b))
    a, b = (np.asarray(value, object if isinstance(value, bytes | str) else None) for value in (a, b))
    have_one_shape = _shape_as_stored(a, is_feature_list) == _shape_as_stored(b, is_feature_list)
    return have_one_shape and bool(np.all(_equal_items(a.reshape(-1), b.reshape(-1))))


def _shape_as_stored(array: Any, is_feature_list: bool) -> tuple[int, ...]:
    """Without a companion, a list of one value looks like a scalar, and so does a step of one value."""
    shape: tuple[int, ...] = array.shape
    of_one_list = shape[1:] if is_feature_list else shape
    return shape[:-1] if of_one_list == (1,) else shape


def _equal_items(a: Any, b: Any) -> Any:
    """A bool for each item of two flat arrays. NaN equals NaN, and a str equals its UTF-8."""
    are_times = a.dtype.kind == b.dtype.kind and a.dtype.kind in "mM"
    if not are_times and (a.dtype != b.dtype or a.dtype == object):
        # Python compares numbers of different types exactly, where NumPy would round the large ones.
        a, b = (np.fromiter(map(_comparable, array.tolist()), object, len(array)) for array in (a, b))
    with np.errstate(invalid="ignore"):
        return (a == b) | ((a != a) & (b != b))


def _comparable(item: Any) -> Any:
    return item.encode() if isinstance(item, str) else item
