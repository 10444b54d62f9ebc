"""Columns as the records that TFDS parses. This is the reverse of `_values`.

A feature that is one plain list or one raw string is left to the core, which encodes it vectorised. If any is not, the
records go one at a time. Those are episodes and the like, which are large enough for that not to matter.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._bytes import bytes_of
from .._errors import SchemaError, TFRecordError, locate
from .._records.sink import Records
from .._schema import ragged
from .._schema.field import Field
from .._schema.ragged import Nested, Ragged
from .._schema.values import Value, as_value
from .._wire.tensor import numpy_dtype
from .._write.encoder import Encoder
from .._write.inputs import InputColumn, as_columns
from ._features import Feature
from ._layout import Layout
from ._marks import Marks

_RECORDS_AT_A_TIME = 256


class Encodable(NamedTuple):
    """A run of `size` records, and a function that encodes those from a start up to a stop."""

    size: int
    encode: Callable[[int, int], Iterator[Records]]


class FeatureEncoder:
    """Encodes columns that have been surveyed, by the layouts that were chosen for them."""

    def __init__(self, layouts: list[Layout], marks: Marks) -> None:
        self._marks = marks
        self._taken_apart = [layout.feature for layout in layouts if _must_be_taken_apart(layout.feature, marks)]
        self._plain = [layout.feature for layout in layouts if not _must_be_taken_apart(layout.feature, marks)]
        self._encoder = Encoder({feature.name: _stored_field(feature) for feature in self._plain}, "list", plain=True)

    def prepare(self, columns: dict[str, Any]) -> Encodable:
        if not self._taken_apart:
            batch = self._encoder.batch(columns)
            return Encodable(batch.size, batch.encode)
        size, converted = as_columns(columns, self._marks.is_sequence)
        return Encodable(size, partial(self._encode_one_by_one, converted))

    def _encode_one_by_one(self, columns: dict[str, InputColumn], start: int, stop: int) -> Iterator[bytes]:
        for first in range(start, stop, _RECORDS_AT_A_TIME):
            values = [column.values(first, min(first + _RECORDS_AT_A_TIME, stop)) for column in columns.values()]
            for index, row in enumerate(zip(*values, strict=True), first):
                try:
                    yield self._encoder.encode(self._stored_example(dict(zip(columns, row, strict=True))))
                except TFRecordError as error:
                    raise locate(error, index=index) from None

    def _stored_example(self, example: dict[str, Any]) -> dict[str, Any]:
        stored = {feature.name: example[feature.name] for feature in self._plain}
        step_counts = {}
        for feature in self._taken_apart:
            try:
                data = _as_data(example.get(feature.name), feature)
                stored |= _take_apart(data, feature)
            except TFRecordError as error:
                raise locate(error, feature=feature.name) from None
            if self._marks.is_step(feature.name):
                step_counts[len(data)] = feature.name
        if len(step_counts) > 1:
            counts = " but ".join(f"{name!r} has {count}" for count, name in list(step_counts.items())[:2])
            raise SchemaError(f"all features of an episode need the same number of steps: {counts}")
        return stored


def _must_be_taken_apart(feature: Feature, marks: Marks) -> bool:
    has_raw_items = bool(feature.lengths) and feature.encoding == "bytes"
    return marks.is_step(feature.name) or feature.is_nested or feature.stores_shapes or has_raw_items


def _stored_field(feature: Feature) -> Field:
    encoding = "raw" if feature.encoding == "bytes" else "list"
    return Field(feature.dtype, feature.lengths + feature.shape, encoding=encoding)


def _as_data(given: Any, feature: Feature) -> Nested:
    """One record's value in the feature's dtype. None and `[]` are no rows."""
    value = as_value(given)
    shape = feature.lengths + feature.shape
    if value is None or value.data.shape == (0,):
        return np.empty([0, *(size or 0 for size in shape[1:])], numpy_dtype(feature.dtype))
    return value.cast(feature.dtype).data


def _take_apart(data: Nested, feature: Feature) -> dict[str, Value]:
    """The lists that TFDS stores for one record's value."""
    level_lengths = []
    for _ in feature.lengths[1:]:
        rows = data if isinstance(data, Ragged) else ragged.from_dense(data)
        level_lengths.append(Value("int64", np.diff(rows.row_splits)))
        data = rows.values
    lists = dict(zip(feature.lengths_keys, level_lengths, strict=True))

    if feature.encoding == "none":
        return lists | {feature.values_key: Value(feature.dtype, ragged.leaves(data).reshape(-1))}

    items: list[Any] = [data]
    if feature.lengths:
        items = list(data) if isinstance(data, Ragged) else [data[item, ...] for item in range(len(data))]
    lists[feature.values_key] = Value("bytes", ragged.objects([bytes_of(item).tobytes() for item in items]))
    if feature.stores_shapes:
        lists[feature.shapes_key] = Value("int64", np.array([item.shape for item in items], np.int64).reshape(-1))
    return lists
