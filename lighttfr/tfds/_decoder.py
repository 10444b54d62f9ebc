"""Decoding a folder's records. The core reads the stored lists, and `_values` finishes those that need it."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np

from .._errors import SchemaError, TFRecordError, list_names, locate, warn
from .._read.decoder import Decoder, _can_skip
from .._read.schema import SchemaTracker
from .._read.table import Column, DecodedRecord, Table
from .._read.types import FeatureType
from .._records.scan import Block, OnLoss
from .._schema.field import Field, Schema, check_schema, dtype_name, literal_shape
from ._features import Description, Feature
from ._values import as_text, assemble, field_of, keeps_its_parts, needs_assembly, stored_fields


class FeatureDecoder(Decoder):
    """Gives the features of a folder as TFDS does. `declared` has their final Fields, not those of the stored lists.

    schema, selected: the user's options. A feature with a Field in `schema` is read by that, as in any file.
    limit: the most bytes that a value may inflate to.
    with_parts: whether to give the parts of the features that `keeps_its_parts` is true of.
    """

    def __init__(
        self, features: list[Feature], schema: Schema, selected: set[str] | None, limit: int, with_parts: bool
    ) -> None:
        self._with_parts = with_parts
        self._limit = limit
        self._assembled: list[Feature] = []
        self._texts: list[str] = []
        self._types: dict[str, FeatureType] = {}
        final: dict[str, Field] = {}
        stored: dict[str, Field] = {}
        schema = _without_repeats(schema, features)
        for feature in features:
            if feature.name not in schema and (keeps_its_parts(feature) or schema.keys().isdisjoint(feature.keys)):
                self._plan(feature, final, stored, selected is None or feature.name in selected)
        self.described = set(final)
        super().__init__({**final, **schema}, selected)

        parts = {key for feature in self._assembled for key in feature.keys}
        self._stored = Decoder({**stored, **schema}, None if selected is None else selected | parts)
        # The parts that are read only to be put together.
        if selected is None:
            self._scaffolding = {key for one in self._assembled if not self._shows_parts(one) for key in one.keys}
        else:
            self._scaffolding = parts - selected
        self._scaffolding -= {feature.name for feature in self._assembled}

    @property
    def changes_values(self) -> bool:
        """Whether any value is other than the core reads by `declared`."""
        return bool(self._texts or self._assembled)

    @property
    def assembled_names(self) -> list[str]:
        """The features that are put together from stored lists of other names or types."""
        return [feature.name for feature in self._assembled]

    def names_that_must_occur(self) -> set[str]:
        """The folder's own names are no mistakes, even if no record has them."""
        return super().names_that_must_occur() - self.described

    def record(self, payload: bytes | memoryview, keys: Collection[str] | None = None) -> DecodedRecord:
        record = self._stored.record(payload, keys)
        values, types, kindless = record
        for name in self._texts:
            if name in values:
                values[name], types[name] = as_text(values[name]), self._types[name]
        for feature in self._assembled:
            value = self._assemble(feature, values)
            if value is not None:
                values[feature.name], types[feature.name] = value, self._types[feature.name]
        self._remove_scaffolding(values, types)
        kindless -= self._scaffolding
        return record

    def _decode(self, block: Block, on_loss: OnLoss | None) -> tuple[Table, dict[int, TFRecordError]]:
        table, errors = self._stored._decode(block, on_loss)
        for name in self._texts:
            if column := table.columns.get(name):
                table.columns[name] = Column(column.rows, as_text(column.data), self._types[name])
        for feature in self._assembled:
            self._assemble_column(feature, table, errors)
        self._remove_scaffolding(table.columns, table.kindless)
        return table, _up_to_first_fatal(errors, on_loss)

    def _plan(self, feature: Feature, final: dict[str, Field], stored: dict[str, Field], is_wanted: bool) -> None:
        """Add a feature's Field to `final`, and those of its lists to `stored`."""
        field = final[feature.name] = field_of(feature)
        self._types[feature.name] = FeatureType(feature.dtype, literal_shape(field), "list", field.sequence)
        if self._shows_parts(feature):
            final |= stored_fields(feature)
            stored |= stored_fields(feature)
        if not is_wanted:
            return
        if needs_assembly(feature):
            self._assembled.append(feature)
            stored |= stored_fields(feature)
        elif feature.dtype == "str":
            self._texts.append(feature.name)
            stored[feature.name] = Field("bytes", field.shape, optional=True)
        else:
            stored[feature.name] = field

    def _shows_parts(self, feature: Feature) -> bool:
        return self._with_parts and keeps_its_parts(feature)

    def _assemble(self, feature: Feature, lists: Mapping[str, Any]) -> Any:
        """A feature's value, or None if the record lacks it and may."""
        try:
            if feature.values_key in lists:
                return assemble(feature, lists, self._limit)
            if feature.optional or None in feature.lengths:
                return None
            raise SchemaError(f"missing. The features present are: {list_names(lists)}")
        except TFRecordError as error:
            raise locate(error, feature=feature.name) from None

    def _assemble_column(self, feature: Feature, table: Table, errors: dict[int, TFRecordError]) -> None:
        """Give a table the column of this feature, and add its faults to the errors by row."""
        records: list[dict[str, Any]] = [{} for _ in range(table.size)]
        for key in feature.keys:
            if column := table.columns.get(key):
                for row, stored in zip(column.rows.tolist(), column.data, strict=True):
                    records[row][key] = stored
        values = {}
        for row, lists in enumerate(records):
            try:
                if row not in errors and (value := self._assemble(feature, lists)) is not None:
                    values[row] = value
            except TFRecordError as error:
                errors[row] = error
        if values:
            rows = np.array(list(values), np.int64)
            table.columns[feature.name] = Column(rows, list(values.values()), self._types[feature.name])

    def _remove_scaffolding(self, *mappings: dict[str, Any]) -> None:
        for mapping in mappings:
            for key in self._scaffolding:
                mapping.pop(key, None)


def _without_repeats(schema: Schema, features: list[Feature]) -> Schema:
    """Leave out Fields that only repeat what an assembled feature comes as. They would not fit its stored lists."""
    own = {feature.name: field_of(feature) for feature in features if needs_assembly(feature)}
    return {
        name: field
        for name, field in schema.items()
        if name not in own or (dtype_name(field), field.shape) != (dtype_name(own[name]), own[name].shape)
    }


def _up_to_first_fatal(errors: dict[int, TFRecordError], on_loss: OnLoss | None) -> dict[int, TFRecordError]:
    """The errors in the order of their rows, ending with the first that cannot be skipped."""
    kept = {}
    for row in sorted(errors):
        kept[row] = errors[row]
        if not _can_skip(errors[row], on_loss):
            break
    return kept


def new_tracker(
    description: Description,
    schema: Schema | None,
    features: Iterable[str] | None,
    limit: int,
    *,
    with_parts: bool = True,
) -> SchemaTracker:
    """What decodes a folder's records with the user's `schema` and `features`. It warns of what stays as stored."""
    schema = check_schema(schema)
    if isinstance(features, str):
        features = [features]
    selected = None if features is None else set(features)
    decoder = FeatureDecoder(description.features, schema, selected, limit, with_parts)
    doubts = {name: why for name, why in description.doubts.items() if name not in schema and _is_read(name, selected)}
    if schema:
        # The nameless doubt is about all features, and some are declared now.
        doubts.pop("", None)
    for name, reason in sorted(doubts.items()):
        subject = f"feature {name!r} comes" if name else "all features come"
        warn(f"{subject} as stored, because {reason}")

    tracker = SchemaTracker(None, None)
    tracker.decoder = decoder
    tracker.schema = tracker._new_schema()
    # With nothing to infer, no sample is taken, so that reading a record opens no other shard than its own.
    is_all_described = bool(decoder.described) and decoder.requested <= decoder.described
    has_parts_to_infer = with_parts and any(map(keeps_its_parts, description.features))
    tracker.has_sample = is_all_described and not description.doubts and not has_parts_to_infer
    return tracker


def _is_read(name: str, selected: set[str] | None) -> bool:
    """Whether the user gets the feature of this name, or any under it."""
    return selected is None or not name or any(f"{key}/".startswith(f"{name}/") for key in selected)
