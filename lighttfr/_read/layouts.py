"""Single records as examples, quickly, for random access.

A source has few combinations of features, so what follows from one is worked out once, as when writing. A *layout* is a
`Pattern` that finds a record's values, and a *converter* for each feature. It is made from a record that took the way
of `record`, and holds until the schema widens. Any record that it cannot vouch for takes that way too.
"""

import math
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._errors import TFRecordError
from .._schema.companions import DTYPE, FLOAT64, NO_COMPANIONS, SHAPE, SUFFIXES, Companions
from .._schema.field import UNDECLARED, Field, dimension_names
from .._wire import reference, tensor, varint
from .._wire.lists import Kind, Stored, kind_of
from .._wire.pattern import Pattern
from .plan import plan_for
from .record import read_feature, take_companions
from .results import to_example
from .schema import SchemaTracker
from .types import FeatureType, conform, merge

# From the bodies of a record's open entries to one feature's value.
Converter = Callable[[list[bytes]], Any]

# Each is tried in turn, so many would slow down the records that fit none.
_MOST_LAYOUTS = 4
_MOST_ATTEMPTS = 8


class _MismatchError(Exception):
    """A record has the entries of a layout, but a value that the schema does not cover."""


class _Layout(NamedTuple):
    pattern: Pattern
    converters: list[tuple[str, Converter]]


class Layouts:
    """The layouts of one source. Threads can share them."""

    def __init__(self, tracker: SchemaTracker) -> None:
        self._tracker = tracker
        self._start_over()

    def __reduce__(self) -> tuple[Any, ...]:
        # Converters are closures, which cannot be pickled.
        return Layouts, (self._tracker,)

    def read_if_known(self, payload: bytes) -> dict[str, Any] | None:
        """The example, if the record has the layout of an earlier one."""
        if self._widenings != self._tracker.schema.widenings:
            self._start_over()
        for pattern, converters in self._layouts:
            bodies = pattern.bodies(payload)
            if bodies is not None:
                try:
                    return {name: convert(bodies) for name, convert in converters}
                except (_MismatchError, TFRecordError):
                    pass
        return None

    def learn(self, payload: bytes) -> None:
        """Make a layout from a record that was read without an error, and which the schema covers."""
        if self._widenings != self._tracker.schema.widenings:
            self._start_over()
        if self._attempts < _MOST_ATTEMPTS and len(self._layouts) < _MOST_LAYOUTS:
            self._attempts += 1
            layouts = self._layouts
            if layout := _make_layout(payload, self._tracker):
                layouts.append(layout)

    def _start_over(self) -> None:
        self._layouts: list[_Layout] = []
        self._attempts = 0
        self._widenings = self._tracker.schema.widenings


def _make_layout(payload: bytes, tracker: SchemaTracker) -> _Layout | None:
    """None for a record with feature lists, stand-ins or shapes that other features hold."""
    stored, feature_lists = reference.parse(payload)
    declared, schema = tracker.decoder.declared, tracker.schema
    record = tracker.decoder.record(payload)
    names = sorted(record.values)
    if feature_lists or not names or list(to_example(record, schema)) != names:
        return None
    if any(name.endswith(SUFFIXES) or name not in schema.types for name in names):
        return None
    if any(dimension_names(field) for field in declared.values()):
        return None

    without_companions = dict(stored)
    companions_of = take_companions(without_companions, {})
    constant = {name for name, value in stored.items() if value is None or not len(value)}
    string_lists = {name for name, value in stored.items() if isinstance(value, list) and len(value) != 1}
    for name in names:
        shape = schema.types[name].shape
        is_shape_fixed = shape is not None and None not in shape
        constant.update([name + DTYPE, name + SHAPE] if is_shape_fixed else [name + DTYPE])
        if any(name + suffix in without_companions for suffix in SUFFIXES):
            # That is no valid companion here, but in another record it might be.
            return None
        if shape != () and kind_of(stored[name]) is Kind.BYTES and record.types[name].encoding == "list":
            string_lists.add(name)
    pattern = Pattern(payload, stored, constant, string_lists)
    if not constant.isdisjoint(names) or pattern.bodies(payload) is None:
        return None

    places = {name: place for place, name in enumerate(pattern.open_names)}
    converters = []
    for name in names:
        feature = _Feature(
            kind_of(stored[name]),
            name in string_lists,
            companions_of.get(name, NO_COMPANIONS),
            declared.get(name, UNDECLARED),
            schema.types[name],
            *(places.get(name + suffix) for suffix in ("", SHAPE, FLOAT64)),  # type: ignore[arg-type]
        )
        general = _general_converter(feature)
        converters.append((name, _shortcut(feature, record.types[name], general) or general))
    return _Layout(pattern, converters)


class _Feature(NamedTuple):
    """One feature of a layout: how the sample stores it, its type in the schema, and where its bodies are."""

    kind: Kind
    is_string_list: bool
    companions: Companions
    field: Field
    target: FeatureType
    place: int
    shape_place: int | None
    float64_place: int | None

    def stored(self, body: bytes) -> Stored:
        if self.kind is Kind.FLOAT:
            return np.frombuffer(bytearray(body), "<f4")
        if self.kind is Kind.INT64:
            return reference.parse_integers(body)
        return reference.parse_strings(body) if self.is_string_list else [body]


def _general_converter(feature: _Feature) -> Converter:
    _, _, sample_companions, field, target, place, shape_place, float64_place = feature

    def convert(bodies: list[bytes]) -> Any:
        dtype, float64, shape = sample_companions
        if shape_place is not None:
            shape = tuple(reference.parse_integers(bodies[shape_place]).tolist())
        if float64_place is not None:
            float64 = bodies[float64_place]
        stored = feature.stored(bodies[place])
        if stored is None or not len(stored):
            raise _MismatchError
        value, own = read_feature(stored, Companions(dtype, float64, shape), field, {})
        if own != target and merge(target, own) != target:
            raise _MismatchError
        return conform(value, target)

    return convert


def _shortcut(feature: _Feature, own: FeatureType, general: Converter) -> Converter | None:
    """A quicker function than `general` for the commonest values, with the same results. None if there is none.

    It is for values that need no cast, and calls `general` for any that are not like the sample.
    """
    plan = plan_for(feature.kind, feature.companions, feature.field)
    is_as_stored = (own.dtype, own.encoding) == (plan.dtype, plan.encoding) and not feature.is_string_list
    has_varying_companions = feature.shape_place is not None or feature.float64_place is not None
    if not is_as_stored or has_varying_companions or sys.byteorder != "little":
        return None
    shape, place = feature.target.shape, feature.place
    if plan.dtype == "bytes" and shape == () and plan.encoding == "list":
        return lambda bodies: general(bodies) if bodies[place][:1] == tensor.START else bodies[place]
    if plan == ("int64", "list", False):
        return _integer_shortcut(shape, place, general)
    is_own_bytes = plan == ("float32", "list", False) or (plan.encoding == "raw" and not plan.maybe_tensor)
    if is_own_bytes and plan.dtype != "bool":
        return _own_bytes_shortcut(tensor.numpy_dtype(plan.dtype), shape, place, general)
    return None


def _integer_shortcut(shape: Any, place: int, general: Converter) -> Converter | None:
    parse, decode, int64 = reference.parse_integers, varint.decode_only, np.int64

    def scalar(bodies: list[bytes]) -> Any:
        value = decode(bodies[place])
        return general(bodies) if value is None else int64(value)

    def fixed(bodies: list[bytes]) -> Any:
        values = parse(bodies[place])
        return values.reshape(shape) if len(values) == count else general(bodies)

    if shape == ():
        return scalar
    if shape == (None,):
        return lambda bodies: parse(bodies[place])
    if shape is None or None in shape:
        return None
    count = math.prod(shape)
    return fixed


def _own_bytes_shortcut(dtype: np.dtype[Any], shape: Any, place: int, general: Converter) -> Converter | None:
    array = np.ndarray

    def scalar(bodies: list[bytes]) -> Any:
        body = bodies[place]
        return array((), dtype, body)[()] if len(body) == size else general(bodies)

    def fixed(bodies: list[bytes]) -> Any:
        body = bodies[place]
        return array(shape, dtype, body).copy() if len(body) == size else general(bodies)

    def any_length(bodies: list[bytes]) -> Any:
        count, left_over = divmod(len(bodies[place]), dtype.itemsize)
        return general(bodies) if left_over else array(count, dtype, bodies[place]).copy()

    if shape == (None,):
        return any_length
    if shape is None or None in shape:
        return None
    size = math.prod(shape) * dtype.itemsize
    return fixed if shape else scalar
