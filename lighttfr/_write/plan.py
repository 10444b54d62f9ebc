"""Deciding how each feature is stored: its dtype, its encoding, and whether it is a feature list.

TensorFlow cannot parse a file in which a feature changes its kind of list, so a writer must remember what it has
written. Planning and committing are separate steps: `plan` changes nothing, and `commit` follows once a record has
been encoded, so that a refused record leaves no trace. A writer that appends first commits what the file has.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from .._advice import with_python_advice, worded
from .._bytes import Array, Spans
from .._errors import DecodeError, SchemaError, TFRecordError, locate, warn
from .._records.scan import Block
from .._schema import companions, dtypes, ragged
from .._schema.companions import DTYPE, FLOAT64, NO_COMPANIONS, name_of_feature_list, with_companion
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
from .._wire import reference, tensor
from .._wire.decode import decode_block
from .._wire.lists import Kind, Lists, Stored, kind_of
from .._wire.tensor import MOST_DIMENSIONS


class FeaturePlan(NamedTuple):
    """How a feature's values of one dtype and shape are stored.

    dtype: what they are cast to.
    encoding: "list", "raw" or "tensor".
    sequence: whether they are stored as a feature list.
    with_companions: false for a writer with `plain=True`.
    declared: whether a Field asked for the dtype. Only then may the cast round.
    """

    dtype: str
    encoding: str
    sequence: bool
    with_companions: bool
    declared: bool

    @property
    def kind(self) -> Kind:
        """The kind of list that the record gets."""
        return dtypes.list_kind(self.dtype) if self.encoding == "list" else Kind.BYTES

    @property
    def has_float64(self) -> bool:
        """Whether the record gets an `x:float64`."""
        return self.encoding == "list" and dtypes.is_double(self.dtype) and self.with_companions

    def cast(self, value: Value) -> Value:
        """The value in the planned dtype. One that does not fit is refused."""
        return value.cast(self.dtype, rounding=self.declared)


class CommittedKind(NamedTuple):
    """What a feature was first written as, which binds its later values.

    `dtype` is what later integers are promoted by. It is None if a file that is appended to does not say.
    """

    kind: Kind
    dtype: str | None
    sequence: bool


class WritePlanner:
    """One writer's options and the kinds that it has committed to, from which it plans each feature."""

    def __init__(self, schema: Schema | None, encoding: str | None, plain: bool) -> None:
        self.schema = check_schema(schema)
        self._dimension_features = {name for field in self.schema.values() for name in dimension_names(field)}
        self.has_named_dimensions = bool(self._dimension_features)
        self.committed: dict[str, CommittedKind] = {}
        self._encoding = check_encoding(encoding)
        self._plain = plain
        self._required = [name for name, field in self.schema.items() if is_required(field)]
        self._warned_of_overflow = False
        self._planned_names: set[str] = set()

    def field(self, name: str) -> Field:
        return self.schema.get(name, UNDECLARED)

    def is_sequence(self, name: str) -> bool:
        """Whether this feature is declared as a feature list, or has been written as one."""
        return self.field(name).sequence or (name in self.committed and self.committed[name].sequence)

    def plan(self, name: str, dtype: str | None, shape: Shape, sequence: bool) -> FeaturePlan | None:
        """Plan values of this dtype and shape, or refuse them. None is for an untyped `[]`, which has no kind."""
        self._check_name(name)
        self._planned_names.add(name)
        field, committed = self.field(name), self.committed.get(name)
        sequence = sequence or self.is_sequence(name)
        _check_shape(field, shape, sequence, untyped=dtype is None)
        declared = dtype_name(field)
        if declared:
            dtype = declared
        elif dtype is None:
            return None
        elif committed:
            dtype = dtypes.promote_for_writing(dtype, [committed.dtype])
        value_shape = shape[1:] if sequence else shape
        encoding = self._choose_encoding(name, dtype, value_shape == (), committed)
        plan = FeaturePlan(dtype, encoding, sequence, with_companions=not self._plain, declared=bool(declared))
        if committed and (committed.kind, committed.sequence) != (plan.kind, sequence):
            raise _changed_kind(name, committed, plan)
        return plan

    def commit(self, plans: Iterable[tuple[str, FeaturePlan | None]]) -> None:
        """Record each feature's kind of list, so that later writes cannot change it."""
        for name, plan in plans:
            if plan and name not in self.committed:
                self._commit(name, plan.kind, plan.dtype, plan.sequence)

    def commit_existing(self, block: Block) -> None:
        """Record the kind of each feature in these records, which the writer is to continue."""
        decoded = decode_block(block.payloads)
        for name, lists in decoded.lists.items():
            if name not in self.committed:
                self._commit(name, kind_of(lists.values), _dtype_in_block(name, decoded.lists), False)
        rows = np.arange(len(block))
        if not decoded.mixed and None not in decoded.feature_lists.values():
            # One record with steps shows what a feature list is.
            with_steps = [lists.rows[lists.counts > 0][:1] for lists in filter(None, decoded.feature_lists.values())]
            rows = np.unique(np.concatenate([decoded.unusual, *with_steps]))
        for row, payload in zip(rows.tolist(), block.payloads.select(rows).views(), strict=True):
            try:
                features, feature_lists = reference.parse(payload)
            except DecodeError as error:
                raise locate(error, **block.place(row)) from None
            self._commit_existing_record(features, feature_lists)

    def check_required(self, present: Iterable[str]) -> None:
        """Refuse a record that has only these features, if the schema requires another."""
        if self._required:
            check_present(self._required, set(present))

    def add_dimensions(self, example: dict[str, Any]) -> dict[str, Any]:
        """A copy of the example with the features that Fields name as dimensions. Those that it has are checked."""
        result = dict(example)
        for name, field in self.schema.items():
            if not dimension_names(field):
                continue
            try:
                value = as_value(example.get(name), field.sequence)
                if value is not None:
                    _fill_dimensions(result, field, self.shape_empty_list(name, value).data.shape)
            except TFRecordError as error:
                raise locate(error, feature=name) from None
        return result

    def shape_empty_list(self, name: str, value: Value) -> Value:
        """Give `[]` the declared shape, with no rows. Any other value is returned as it is."""
        field = self.field(name)
        is_empty_list = value.dtype is None and value.data.shape == (0,)
        if not is_empty_list or field.dtype is None or not isinstance(field.shape, tuple):
            return value
        row_shape = [size if isinstance(size, int) else 0 for size in field.shape[1:]]
        return value._replace(data=np.empty([0, *row_shape]))

    def unused_names(self) -> set[str]:
        """The names in the schema that no record has had. While there is no record, that says nothing."""
        used = self._planned_names | self.committed.keys()
        return self.schema.keys() - used if used else set()

    def warn_of_overflow(self, name: str) -> None:
        """Warn, once for each writer, that a finite value has become inf in a float list."""
        if not self._warned_of_overflow:
            self._warned_of_overflow = True
            kept = "is lost" if self._plain else "is kept exactly, but TensorFlow's FixedLenFeature sees inf"
            cause = f"feature {name!r}: a value too large for float32 {kept}"
            warn(with_python_advice(cause, "encoding='raw' stores doubles as they are"))

    def _commit(self, name: str, kind: Kind, dtype: str | None, sequence: bool) -> None:
        if kind is Kind.FLOAT and not (dtype and dtypes.is_complex(dtype)):
            # A float list has float32s whatever narrower dtype went in. A plain writer rounds doubles, and so may
            # round integers too.
            dtype = "float64" if dtype == "float64" or self._plain else "float32"
        self.committed[name] = CommittedKind(kind, dtype, sequence)

    def _commit_existing_record(self, features: dict[str, Stored], feature_lists: dict[str, list[Stored]]) -> None:
        found = [(name, stored, False) for name, stored in features.items()]
        for list_name, steps in feature_lists.items():
            name = name_of_feature_list(list_name, features)
            found += [(name, step, True) for step in steps]
        for name, stored, sequence in found:
            if stored is not None and name not in self.committed:
                strings = {suffix: _only_string(features.get(name + suffix)) for suffix in (DTYPE, FLOAT64)}
                dtype = _stored_dtype(kind_of(stored), _only_string(stored), strings)
                self._commit(name, kind_of(stored), dtype, sequence)

    def _choose_encoding(self, name: str, dtype: str, scalar: bool, committed: CommittedKind | None) -> str:
        field = self.field(name)
        if name in self._dimension_features:
            return "list"
        if dtype in dtypes.TEXT:
            return "tensor" if field.encoding == "tensor" else "list"
        if field.encoding:
            return field.encoding
        # TensorFlow has no tensors of times.
        if self._encoding and not (self._encoding == "tensor" and dtypes.is_time(dtype)):
            return self._encoding
        # An array that would be raw by default continues the list that the feature began as.
        if committed and committed.kind == dtypes.list_kind(dtype):
            return "list"
        return dtypes.default_encoding(dtype, scalar)

    def _check_name(self, name: str) -> None:
        if not isinstance(name, str) or name.encode(errors="replace").decode() != name:
            raise SchemaError(f"a feature's name must be a str that UTF-8 can hold; got {name!r}")
        if name.endswith(companions.SUFFIXES) and not self._plain:
            cause = "this ending is reserved for companions; rename the feature"
            raise SchemaError(worded(f"{cause}, or pass plain=True", cause))


def _fill_dimensions(example: dict[str, Any], field: Field, shape: Shape) -> None:
    for name, size in _named_sizes(field, shape):
        given = as_value(example.get(name))
        if given is None:
            example[name] = size
        elif ragged.leaves(given.data).ravel().tolist() != size.ravel().tolist():
            raise SchemaError(f"its shape makes {name!r} {size}, but {name!r} says {given.data}")


def _named_sizes(field: Field, shape: Shape) -> list[tuple[str, Array]]:
    """Each feature that the Field names in its shape, with the value that `shape` gives it."""
    if None in shape:
        raise SchemaError("steps of unequal length have no shape for other features to hold")
    if isinstance(field.shape, str):
        return [(field.shape, np.array(shape, np.int64))]
    pairs = zip(field.shape or (), shape, strict=False)
    return [(name, np.array(size, np.int64)) for name, size in pairs if isinstance(name, str)]


def _check_shape(field: Field, shape: Shape, sequence: bool, untyped: bool) -> None:
    if sequence and (not shape or None in shape[2:]):
        raise SchemaError("a feature list needs a first axis of steps, which may differ only in their own first axis")
    if sequence and None in shape and 0 in shape[2:]:
        raise SchemaError("the lengths of uneven steps cannot be stored if their rows hold no values")
    if len(shape) > MOST_DIMENSIONS:
        raise SchemaError(f"a value has {len(shape)} dimensions, and the limit is {MOST_DIMENSIONS}")
    if isinstance(field.shape, tuple):
        pattern = tuple(size if isinstance(size, int) else None for size in field.shape)
        if untyped and shape == (0,):
            pattern = pattern[:1]  # `[]` is no rows of any shape.
        if not matches(shape, pattern):
            cause = f"the value has shape {shape}, but the"
            raise SchemaError(worded(f"{cause} Field declares {field.shape}", f"{cause} schema has {field.shape}"))


def _dtype_in_block(name: str, lists: dict[str, Lists]) -> str | None:
    """`_stored_dtype` for the first record of a block that has this feature."""
    row = lists[name].rows[0]
    strings = {suffix: _first_string(lists.get(name + suffix), row) for suffix in (DTYPE, FLOAT64)}
    return _stored_dtype(kind_of(lists[name].values), _first_string(lists[name], row), strings)


def _first_string(lists: Lists | None, row: int) -> bytes | None:
    """The first value of these lists, if it belongs to `row` and is its only bytes value."""
    if lists is None or not isinstance(lists.values, Spans) or lists.rows[0] != row or lists.counts[0] != 1:
        return None
    return lists.values.select(np.zeros(1, np.int64)).to_list()[0]


def _only_string(stored: Stored) -> bytes | None:
    return stored[0] if isinstance(stored, list) and len(stored) == 1 else None


def _stored_dtype(kind: Kind, string: bytes | None, companion_strings: dict[str, bytes | None]) -> str | None:
    """The dtype of a stored value, if later integers are promoted to it.

    `string` is its only bytes value, and `companion_strings` has that of each would-be companion, by suffix.
    """
    companions = NO_COMPANIONS
    for suffix, content in companion_strings.items():
        if content is not None:
            companions = with_companion(companions, suffix, [content], kind) or companions
    for dtype in dtypes.PROMOTION_TARGETS:
        if companions.dtype == dtype:
            return dtype
        if companions.dtype is None and string is not None and _is_tensor_of(dtype, string):
            return dtype
    return None if companions.float64 is None else "float64"


def _is_tensor_of(dtype: str, string: bytes) -> bool:
    dtype_field = tensor.head(dtype, ())[:2]
    return string.startswith(dtype_field) and tensor.parse_exact(string) is not None


def _changed_kind(name: str, committed: CommittedKind, plan: FeaturePlan) -> SchemaError:
    if committed.sequence != plan.sequence:
        was, now = "plain feature", "feature list"
        field = Field(sequence=True)
    else:
        was, now = str(committed.kind), f"{plan.kind} ({plan.dtype})"
        needs_raw = Kind.BYTES in (committed.kind, plan.kind) and plan.dtype not in dtypes.TEXT
        field = Field(plan.dtype, encoding="raw" if needs_raw else None)
    cause = f"this value would change it from {was} to {now}, and TensorFlow cannot parse a file that mixes them"
    advice = f"convert the value, or write the whole file with schema={{{name!r}: {field!r}}}"
    return SchemaError(with_python_advice(cause, advice))
