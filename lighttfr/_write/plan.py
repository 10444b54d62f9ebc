"""Choosing how a value is stored, so that no feature changes its kind of list."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from .._bytes import Array
from .._errors import SchemaError, TFRecordError, locate, warn
from .._schema import companions, dtypes, ragged
from .._schema.field import (
    UNDECLARED,
    Field,
    Schema,
    Shape,
    check_encoding,
    check_present,
    check_schema,
    dimension_names,
    dtype_name,
    is_required,
    matches,
)
from .._schema.values import Value, as_value
from .._wire.lists import Kind
from .._wire.tensor import MOST_DIMENSIONS


class Form(NamedTuple):
    """`rounding` is whether the cast to `dtype` was asked for, and so may round."""

    dtype: str
    encoding: str
    sequence: bool
    plain: bool
    rounding: bool

    @property
    def kind(self) -> Kind:
        return dtypes.list_kind(self.dtype) if self.encoding == "list" else Kind.BYTES

    @property
    def has_float64(self) -> bool:
        return self.encoding == "list" and dtypes.is_double(self.dtype) and not self.plain


class CommittedKind(NamedTuple):
    """What a feature was first written as."""

    kind: Kind
    double: bool
    sequence: bool


class WritePlanner:
    def __init__(self, schema: Schema | None, encoding: str | None, plain: bool) -> None:
        self.schema = check_schema(schema)
        self._shape_holders = {name for field in self.schema.values() for name in dimension_names(field)}
        self.has_named_dimensions = bool(self._shape_holders)
        self.held: dict[str, CommittedKind] = {}
        self._encoding = check_encoding(encoding)
        self._plain = plain
        self._required = [name for name, field in self.schema.items() if is_required(field)]
        self._warned = False

    def field(self, name: str) -> Field:
        return self.schema.get(name, UNDECLARED)

    def is_sequence(self, name: str) -> bool:
        return self.field(name).sequence or (name in self.held and self.held[name].sequence)

    def choose(self, name: str, dtype: str | None, shape: Shape, sequence: bool) -> Form | None:
        """The form for values of this dtype and shape, or None for a feature with no kind. See also `hold`."""
        self._check_name(name)
        field, held = self.field(name), self.held.get(name)
        sequence = sequence or self.is_sequence(name)
        _check_shape(field, shape, sequence, untyped=dtype is None)
        declared = dtype_name(field)
        dtype = declared or dtype
        if dtype is None:
            return None
        if held and held.kind is Kind.FLOAT and not declared and dtypes.is_integer(dtype):
            dtype = "float64" if held.double or self._plain else "float32"
        encoding = self._choose_encoding(name, dtype, len(shape) == int(sequence), held)
        form = Form(dtype, encoding, sequence, self._plain, rounding=bool(declared))
        if held and (held.kind, held.sequence) != (form.kind, sequence):
            raise _changed_kind(name, held, form)
        return form

    def hold(self, forms: Iterable[tuple[str, Form | None]]) -> None:
        """These forms were written."""
        for name, form in forms:
            if form and name not in self.held:
                self.held[name] = CommittedKind(form.kind, dtypes.is_double(form.dtype), form.sequence)

    def check_required(self, present: Iterable[str]) -> None:
        if self._required:
            check_present(self._required, set(present))

    def add_dimensions(self, example: Mapping[str, Any]) -> dict[str, Any]:
        """Fill in the features that a Field names as holding its shape, or check them if they are there."""
        result = dict(example)
        for name, field in self.schema.items():
            try:
                value = as_value(example.get(name), field.sequence) if dimension_names(field) else None
                for holder, size in _named_sizes(field, self.shape_empty(name, value).data.shape) if value else ():
                    given = as_value(result.get(holder))
                    if given is None:
                        result[holder] = size
                    elif ragged.leaves(given.data).ravel().tolist() != size.ravel().tolist():
                        raise SchemaError(f"its shape makes {holder!r} {size}, but {holder!r} says {given.data}")
            except TFRecordError as error:
                raise locate(error, feature=name) from None
        return result

    def shape_empty(self, name: str, value: Value) -> Value:
        """`[]` as no rows of the declared shape."""
        field = self.field(name)
        if value.dtype or value.data.shape != (0,) or field.dtype is None or not isinstance(field.shape, tuple):
            return value
        return value._replace(data=np.empty([0, *(size if isinstance(size, int) else 0 for size in field.shape[1:])]))

    def warn_of_overflow(self, name: str) -> None:
        if not self._warned:
            self._warned = True
            kept = "is lost" if self._plain else "is kept exactly, but TensorFlow's FixedLenFeature sees inf"
            warn(f"feature {name!r}: a value too large for float32 {kept}; encoding='raw' stores doubles as they are")

    def _choose_encoding(self, name: str, dtype: str, scalar: bool, held: CommittedKind | None) -> str:
        field = self.field(name)
        if name in self._shape_holders:
            return "list"
        if dtype in dtypes.TEXT:
            return "tensor" if field.encoding == "tensor" else "list"
        # TensorFlow has no tensors of times.
        general = None if self._encoding == "tensor" and dtypes.is_time(dtype) else self._encoding
        continues_list = held is not None and held.kind == dtypes.list_kind(dtype)
        return field.encoding or general or ("list" if continues_list else dtypes.default_encoding(dtype, scalar))

    def _check_name(self, name: str) -> None:
        if not isinstance(name, str) or name.encode(errors="replace").decode() != name:
            raise SchemaError(f"a feature's name must be a str that UTF-8 can hold; got {name!r}")
        if name.endswith(companions.SUFFIXES) and not self._plain:
            raise SchemaError("this ending is reserved for companions; rename the feature, or pass plain=True")


def convert(value: Value, form: Form) -> Value:
    return value.cast(form.dtype, rounding=form.rounding)


def _named_sizes(field: Field, shape: Shape) -> list[tuple[str, Array]]:
    if None in shape:
        raise SchemaError("steps of unequal length have no shape for other features to hold")
    if isinstance(field.shape, str):
        return [(field.shape, np.array(shape, np.int64))]
    pairs = zip(field.shape or (), shape, strict=False)
    return [(holder, np.array(size, np.int64)) for holder, size in pairs if isinstance(holder, str)]


def _check_shape(field: Field, shape: Shape, sequence: bool, untyped: bool) -> None:
    if sequence and (not shape or None in shape[2:]):
        raise SchemaError("a feature list needs a first axis of steps, which may differ only in their own first axis")
    if sequence and None in shape and 0 in shape[2:]:
        raise SchemaError("the lengths of uneven steps cannot be stored if their rows hold no values")
    if len(shape) > MOST_DIMENSIONS:
        raise SchemaError(f"a value has {len(shape)} dimensions, and the limit is {MOST_DIMENSIONS}")
    if isinstance(field.shape, tuple):
        pattern = tuple(size if isinstance(size, int) else None for size in field.shape)
        # `[]` is no rows of any shape.
        if not matches(shape, pattern[:1] if untyped and shape == (0,) else pattern):
            raise SchemaError(f"the value has shape {shape}, but the Field declares {field.shape}")


def _changed_kind(name: str, held: CommittedKind, form: Form) -> SchemaError:
    if held.sequence != form.sequence:
        was, now, field = "plain feature", "feature list", Field(sequence=True)
    else:
        raw = "raw" if Kind.BYTES in (held.kind, form.kind) and form.dtype not in dtypes.TEXT else None
        was, now, field = str(held.kind), f"{form.kind} ({form.dtype})", Field(form.dtype, encoding=raw)
    return SchemaError(
        f"this value would change it from {was} to {now}, and TensorFlow cannot parse a file that mixes "
        f"them; convert the value, or write the whole file with schema={{{name!r}: {field!r}}}"
    )
