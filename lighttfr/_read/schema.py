"""The schema of a source: what was declared, completed by what has been seen, and widened by what is seen later."""

import math
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from .._errors import SchemaError, TFRecordError, locate, warn
from .._schema.field import UNDECLARED, Field, Schema, dtype_name, literal_shape
from .._schema.ragged import leaves
from .._schema.values import as_value, decode_text
from .._wire.tensor import numpy_dtype
from .table import Table
from .types import FeatureType, depth, merge

# Names that first appear after the sample join the schema up to this number. Further ones appear only where they
# occur, or a file with a new name in each record would make every batch wider than the last.
_MOST_LATE_NAMES = 256


class InferredSchema:
    """`expected` names are in every result, seen or not."""

    def __init__(self, declared: Schema, expected: Collection[str]) -> None:
        self.declared = declared
        self.traits: dict[str, FeatureType] = {}
        self.optional: set[str] = set()
        self.defaults = {name for name in expected if declared.get(name, UNDECLARED).default is not None}
        self._expected = expected
        self._records = 0
        self._room = float("inf")
        self._warned: set[str] = set()

    def end_sample(self) -> None:
        self._room = len(self.traits) + _MOST_LATE_NAMES

    def names(self) -> set[str]:
        return self.traits.keys() | self._expected

    def may_lack(self, name: str) -> bool:
        return (
            name in self.optional
            or (self._records > 0 and name not in self.traits)
            or self.declared.get(name, UNDECLARED).optional
        )

    def covers_record(self, traits: dict[str, FeatureType]) -> bool:
        known = self.traits
        if traits == known:
            return True
        fits = all(name in known and merge(known[name], own) == known[name] for name, own in traits.items())
        return fits and known.keys() - traits.keys() <= self.optional

    def covers(self, table: Table) -> bool:
        """Whether seeing this table would change nothing."""
        for name, column in table.columns.items():
            known = self.traits.get(name)
            if len(self.traits) < self._room if known is None else merge(known, column.trait) != known:
                return False
        return not self._newly_optional(table)

    def see(self, table: Table, results: str | None = None) -> None:
        """Widen to cover a table. `results` is what the user is getting, "examples" or "columns", if they are."""
        for name, column in table.columns.items():
            known = self.traits.get(name)
            if known is not None:
                self.traits[name] = merge(known, column.trait)
                if results and name not in self._warned and _changes_type(known, self.traits[name], results):
                    self._warn(name, known)
            elif len(self.traits) < self._room:
                self.traits[name] = column.trait
                if self._records:
                    self.optional.add(name)
        self.optional.update(self._newly_optional(table))
        self._records += table.size

    def trait(self, name: str) -> FeatureType:
        """For a feature that no record has had yet, this is a guess from its Field."""
        if known := self.traits.get(name):
            return known
        field = self.declared.get(name, UNDECLARED)
        default, shape = as_value(field.default), literal_shape(field)
        if shape is None:
            shape = (None,) if field.sequence else default.data.shape if default else ()
        return FeatureType(dtype_name(field) or (default and default.dtype) or "float32", shape, None, field.sequence)

    def default(self, name: str, trait: FeatureType) -> Any:
        """A new copy of what stands in for a missing value, or None."""
        given = self.declared.get(name, UNDECLARED).default
        try:
            value = as_value(given)
            if value is None:
                return None
            dtype = trait.dtype or value.dtype or "float32"
            array = leaves(value.cast(dtype).data)
            array = decode_text(array) if dtype == "str" else array.astype(numpy_dtype(dtype))
            return _fit_default(array, trait)[()]
        except TFRecordError as error:
            raise locate(SchemaError(f"its default {given!r} is unfit: {error}"), feature=name) from None

    def fields(self) -> dict[str, Field]:
        return {name: self._field(name) for name in sorted(self.names())}

    def _field(self, name: str) -> Field:
        trait, declared = self.trait(name), self.declared.get(name, UNDECLARED)
        shape = trait.shape if declared.shape is None else declared.shape
        optional = declared.optional or (declared.default is None and self.may_lack(name))
        field = Field(trait.dtype, shape, default=declared.default, optional=optional, sequence=trait.sequence)
        encoding = declared.encoding or (None if trait.encoding == field.stored_as else trait.encoding)
        return replace(field, encoding=encoding or None)

    def _newly_optional(self, table: Table) -> list[str]:
        return [
            name
            for name in (self.traits.keys() - self.optional if table.size else ())
            if name not in table.columns or len(table.columns[name].rows) < table.size
        ]

    def _warn(self, name: str, before: FeatureType) -> None:
        self._warned.add(name)
        field = self._field(name)
        advice = f"To have one type throughout, declare schema={{{name!r}: {field!r}}}"
        if field.dtype is None:
            advice = "To have one type throughout, declare a Field whose dtype holds all its values"
        warn(f"feature {name!r} was {before.dtype} of shape {before.shape} so far, and is wider from here on. {advice}")


def _changes_type(before: FeatureType, after: FeatureType, results: str) -> bool:
    if results == "columns":
        return depth(before) != depth(after) or (depth(after) is not None and before.dtype != after.dtype)
    scalar_to_array = before.shape == () and after.shape != ()
    return scalar_to_array or (after.sequence and depth(before) != depth(after) == 2)


def _fit_default(array: Any, trait: FeatureType) -> Any:
    shape = trait.shape
    if shape is None or (None in shape and array.ndim == len(shape)):
        return array
    sizes = [(1 if array.size else 0) if size is None else size for size in shape]
    try:
        return array.reshape(sizes) if array.size == math.prod(sizes) else np.broadcast_to(array, sizes).copy()
    except ValueError:
        raise SchemaError(f"it does not fill the shape {shape}") from None
