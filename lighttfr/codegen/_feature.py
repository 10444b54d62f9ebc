"""One feature: what to ask TensorFlow's parser for, and the expression that restores the value from that."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .. import Field, decode
from .._schema.companions import SHAPE, STEPS
from ._source import is_time, list_name, literal, tf_name

_ONE_STRING = "tf.io.FixedLenFeature([], tf.string)"
# decode_raw refuses these, so they are read as signed and bit-cast.
_SIGNED = {"uint32": "int32", "uint64": "int64"}


@dataclass
class Request:
    """The specs that the features of one schema need, by stored name."""

    schema: Mapping[str, Field]
    features: dict[str, str] = field(default_factory=dict)
    feature_lists: dict[str, str] = field(default_factory=dict)

    def feature(self, key: str, spec: str) -> str:
        self.features[key] = spec
        return f"stored[{literal(key)}]"

    def feature_list(self, key: str, spec: str) -> str:
        self.feature_lists[key] = spec
        return f"lists[{literal(key)}]"

    def sizes(self, key: str) -> str:
        """Integers that hold a shape. If they are a feature in their own right, its spec will do."""
        return self.feature(key, self.features.get(key, any_count("int64")))


def any_count(kind: str) -> str:
    # For one record this gives a dense vector, and unlike FixedLenSequenceFeature it is allowed in a context.
    return f"tf.io.RaggedFeature(tf.{kind})"


def is_fixed(shape: Any) -> bool:
    return isinstance(shape, tuple) and all(isinstance(size, int) for size in shape)


def has_names(shape: Any) -> bool:
    return isinstance(shape, str) or any(isinstance(size, str) for size in shape or ())


class Feature:
    """A feature of an Example, or of a context."""

    def __init__(self, name: str, field: Field, request: Request) -> None:
        self.name, self.field, self.request = name, field, request
        self.shape: Any = field.shape
        self.dtype, self.kind = tf_name(field), list_name(field)
        self.encoding = "list" if self.dtype == "string" and field.stored_as == "raw" else field.stored_as

    def restore(self) -> tuple[str, str | None]:
        """The value, and whether the record has it, if the value would not show that."""
        may_lack = self.field.optional or self.field.default is not None
        if not may_lack and self.encoding == "list" and self.fits_spec(self.shape):
            spec = f"tf.io.FixedLenFeature({literal(self.shape)}, tf.{self.kind})"
            return self.from_list(self.request.feature(self.name, spec)), None
        may_lack = may_lack or (isinstance(self.shape, tuple) and None in self.shape)
        is_one_string = self.encoding != "list" and not may_lack
        stored = self.request.feature(self.name, _ONE_STRING if is_one_string else any_count(self.kind))
        if self.encoding == "list":
            value = self.shaped(self.from_list(stored))
        else:
            data = stored if is_one_string else f"tf.strings.reduce_join({stored})"
            value = self.shaped(self.from_raw(data)) if self.encoding == "raw" else self.from_tensor(data)
        if not may_lack or (self.field.default is None and self.empty_list_will_do()):
            return value, None
        needs_flag = self.field.default is None and is_fixed(self.shape) and 0 not in self.shape
        return (
            f"if_present({stored}, lambda: {value}, {self.default()})",
            f"tf.size({stored}) > 0" if needs_flag else None,
        )

    def fits_spec(self, shape: Any) -> bool:
        """Whether a FixedLen spec of this shape reads the list."""
        return is_fixed(shape) and 0 not in shape and "complex" not in self.dtype

    def empty_list_will_do(self) -> bool:
        """Whether restoring no values gives the empty result that a missing feature should have."""
        is_open = self.shape is None or (not has_names(self.shape) and None in self.shape)
        return is_open and self.encoding != "tensor"

    def default(self) -> str:
        if self.field.default is None:
            sizes = self.shape if isinstance(self.shape, tuple) else [0]
            return f"tf.zeros({literal([size if isinstance(size, int) else 0 for size in sizes])}, tf.{self.dtype})"
        value = decode(b"", schema={self.name: self.field})[self.name]
        array = np.asarray(value, object if self.dtype == "string" else None)
        items = (array.astype(np.int64) if is_time(self.field) else array).reshape(-1).tolist()
        values = items[0] if len(set(map(literal, items))) == 1 else items
        return f"tf.constant({literal(values)}, tf.{self.dtype}, {literal(array.shape)})"

    def companion(self, suffix: str, default: str) -> str:
        key = self.name + suffix
        if key in self.request.schema:
            return literal(default)
        return self.request.feature(key, f"tf.io.FixedLenFeature([], tf.string, {literal(default)})")

    def stored_shape(self) -> str:
        key = self.name + SHAPE
        return "tf.zeros([0], tf.int64)" if key in self.request.schema else self.request.sizes(key)

    def from_list(self, values: str) -> str:
        if self.dtype in ("float64", "complex128"):
            values = f"exact_float64({values}, {self.companion(':float64', '')})"
        if "complex" in self.dtype:
            return f"tf.bitcast(tf.reshape({values}, [-1, 2]), tf.{self.dtype})"
        if self.dtype in (self.kind, "float64"):
            return values
        return f"tf.{'bitcast' if self.dtype == 'uint64' else 'cast'}({values}, tf.{self.dtype})"

    def from_raw(self, data: str) -> str:
        # A fixed shape checks the item size by itself.
        if not is_fixed(self.shape[1:] if self.field.sequence and self.shape else self.shape):
            expected = str(self.field.dtype)
            data = f"check_dtype({data}, {self.companion(':dtype', expected)}, {literal(expected)})"
        values = f"tf.io.decode_raw({data}, tf.{_SIGNED.get(self.dtype, self.dtype)})"
        return f"tf.bitcast({values}, tf.{self.dtype})" if self.dtype in _SIGNED else values

    def from_tensor(self, data: str) -> str:
        tensor = f"tf.io.parse_tensor({data}, tf.{self.dtype})"
        if self.shape is None:
            return tensor
        if has_names(self.shape):
            return self.shaped(tensor)
        if self.shape == (None,):
            return f"tf.reshape({tensor}, [-1])"
        return f"tf.ensure_shape({tensor}, {literal(self.shape)})"

    def shaped(self, values: str) -> str:
        if self.shape is None:
            return f"any_rank({values}, {self.stored_shape()})"
        if self.shape == (None,):
            return values
        if is_fixed(self.shape):
            return f"tf.reshape({values}, {literal(self.shape)})"
        if has_names(self.shape):
            return self.with_static_shape(f"tf.reshape({values}, {self.named_sizes(self.shape)})")
        can_divide = self.shape.count(None) == 1 and 0 not in self.shape
        fallback = [(-1 if can_divide else 0) if size is None else size for size in self.shape]
        return self.with_static_shape(f"tf.reshape({values}, shape_or({self.stored_shape()}, {literal(fallback)}))")

    def named_sizes(self, shape: Any) -> str:
        sizes = [shape] if isinstance(shape, str) else [-1 if size is None else size for size in shape]
        return f"join_sizes({', '.join(self.request.sizes(s) if isinstance(s, str) else str(s) for s in sizes)})"

    def with_static_shape(self, value: str) -> str:
        if isinstance(self.shape, str):
            return value
        return f"tf.ensure_shape({value}, {literal([size if isinstance(size, int) else None for size in self.shape])})"


class FeatureList(Feature):
    """A feature list. One that a record lacks has no steps."""

    def restore(self) -> tuple[str, None]:
        step = self.shape[1:] if isinstance(self.shape, tuple) else self.shape
        if self.encoding == "list" and self.fits_spec(step):
            return self.from_list(self.steps(self.dense_spec(step))), None
        rows = self.flat_rows()
        if step in (None, (None,)):
            return rows, None
        if isinstance(step, str):
            return f"even_steps({rows}, {self.named_sizes(step)}[1:])", None
        if step[:1] == (None,):
            return f"uneven_steps({rows}, {self.sizes_from(2)})", None
        return self.with_static_shape(f"even_steps({rows}, {self.sizes_from(1)})"), None

    def dense_spec(self, step: Any = ()) -> str:
        return f"tf.io.FixedLenSequenceFeature({literal(step)}, tf.{self.kind}, allow_missing=True)"

    def steps(self, spec: str) -> str:
        steps = self.request.feature_list(self.name, spec)
        base = self.name.removesuffix(STEPS)
        if base == self.name or self.request.schema.get(base, Field()).sequence:
            return steps
        # The schema does not say whether the suffix is stored, or was added because the context has that name too.
        return f"tf.concat([{self.request.feature_list(base, spec)}, {steps}], 0)"

    def flat_rows(self) -> str:
        """A RaggedTensor with the values of each step in a row."""
        if self.encoding != "list":
            value = self.from_raw("step") if self.encoding == "raw" else f"tf.io.parse_tensor(step, tf.{self.dtype})"
            return f"decode_steps({self.steps(self.dense_spec())}, lambda step: {value}, tf.{self.dtype})"
        steps = self.steps(f"tf.io.RaggedFeature(tf.{self.kind}, row_splits_dtype=tf.int64)")
        values = self.from_list(f"{steps}.values")
        if "complex" in self.dtype:
            return f"tf.RaggedTensor.from_row_splits({values}, {steps}.row_splits // 2)"
        return steps if self.dtype == self.kind else f"{steps}.with_values({values})"

    def sizes_from(self, axis: int) -> str:
        if is_fixed(self.shape[axis:]):
            return literal(self.shape[axis:])
        if has_names(self.shape):
            return self.named_sizes(self.shape[axis:])
        stored = self.stored_shape()
        if self.encoding == "tensor":
            stored = f"shape_of_tensors({self.steps(self.dense_spec())}, tf.{self.dtype}, {stored})"
        return f"shape_or({stored}, {literal([size or 0 for size in self.shape])})[{axis}:]"
