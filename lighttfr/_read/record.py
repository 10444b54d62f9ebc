"""One record's lists as values: the companions are folded in, and each value gets its dtype and shape.

This path takes every record, and raises every error about a value, because it knows which record and feature it is at.
It defines what is right: `block` is a shortcut that must agree with it.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .._bytes import Array, offsets_of
from .._errors import DecodeError, SchemaError, TFRecordError, locate
from .._schema import numbers, ragged
from .._schema.companions import (
    NO_COMPANIONS,
    SUFFIXES,
    UNEVEN,
    Companions,
    can_have_companions,
    name_of_feature_list,
    owner_of,
    with_companion,
)
from .._schema.field import UNDECLARED, Field, Schema, Shape, literal_shape, matches, resolve_shape
from .._schema.ragged import Ragged
from .._wire import tensor
from .._wire.lists import Kind, Record, Stored, kind_of
from .plan import Plan, as_declared, declared_shape, empty_means_missing, keeps_raw_bytes, plan_for
from .table import DecodedRecord
from .types import ANY_ENCODING, SCALAR_TYPES, FeatureType


def read_record(record: Record, declared: Schema) -> DecodedRecord:
    """The values of all features and feature lists of a record."""
    features = dict(record.features)
    feature_lists = {name_of_feature_list(key, features): steps for key, steps in record.feature_lists.items()}
    companions_of = take_companions(features, feature_lists)
    decoded = DecodedRecord({}, {}, set())
    values, types, kindless = decoded
    try:
        for name, stored in features.items():
            if stored is None:
                kindless.add(name)
                continue
            if type(stored) is np.ndarray and len(stored) == 1 and name not in companions_of and name not in declared:
                # A lone number is the commonest feature, and needs no plan.
                values[name], types[name] = stored[0], SCALAR_TYPES[stored.dtype.kind]
                continue
            companions, field = companions_of.get(name, NO_COMPANIONS), declared.get(name, UNDECLARED)
            if not len(stored) and empty_means_missing(kind_of(stored), companions, field, record.features):
                kindless.add(name)
            else:
                values[name], types[name] = read_feature(stored, companions, field, record.features)

        for name, steps in feature_lists.items():
            companions, field = companions_of.get(name, NO_COMPANIONS), declared.get(name, UNDECLARED)
            if not steps and companions.dtype is None:
                kindless.add(name)
            else:
                values[name], types[name] = read_feature_list(steps, companions, field, record.features)
    except TFRecordError as error:
        raise locate(error, feature=name) from None
    return decoded


def take_companions(features: dict[str, Stored], feature_lists: Mapping[str, list[Stored]]) -> dict[str, Companions]:
    """Remove the valid companions from `features`, and return them by the name of the feature that they describe."""
    companions_of: dict[str, Companions] = {}
    for key in [key for key in features if key.endswith(SUFFIXES)]:
        owner = owner_of(key)
        if not can_have_companions(owner):
            continue
        if owner in feature_lists:
            owner_kind = _kind_of_steps(feature_lists[owner])
        elif features.get(owner) is not None:
            owner_kind = kind_of(features[owner])
        else:
            continue
        companions = with_companion(companions_of.get(owner, NO_COMPANIONS), key, features[key], owner_kind)
        if companions is not None:
            companions_of[owner] = companions
            del features[key]
    return companions_of


def read_feature(
    stored: Array | list[bytes], companions: Companions, field: Field, features: Mapping[str, Stored]
) -> tuple[Any, FeatureType]:
    """One feature's value and type. `features` is the whole record, which may hold dimensions of the Field's shape."""
    plan = plan_for(kind_of(stored), companions, field)
    array = _tensor_in(stored, plan)
    stored_shape: tuple[int, ...] | None
    if array is not None:
        plan, stored_shape = Plan(tensor.name_of(array), "tensor"), array.shape
    else:
        array = _flat_values(stored, plan, companions)
        stored_shape = None if keeps_raw_bytes(plan, companions) else companions.shape
        if stored_shape is not None:
            array = tensor.reshape(array, stored_shape)

    array, dtype = as_declared(array, plan.dtype, field)
    if stored_shape is None or field.shape is not None:
        array = tensor.reshape(array, resolve_shape(array.size, stored_shape, declared_shape(field, features)))
    literal = literal_shape(field)
    # Indexing with () turns an array of shape () into a scalar, and leaves any other as it is.
    return array[()], FeatureType(dtype, array.shape if literal is None else literal, plan.encoding)


def _tensor_in(stored: Stored, plan: Plan) -> Array | None:
    """The array in a list that is to be read as a serialized tensor, or None if it is not."""
    if not isinstance(stored, list) or len(stored) != 1:
        if plan.encoding == "tensor":
            raise SchemaError("it is not one bytes value, so it holds no serialized tensor")
        return None
    if plan.encoding == "tensor":
        return tensor.parse(stored[0])
    return tensor.parse_exact(stored[0]) if plan.maybe_tensor else None


def _flat_values(stored: Array | list[bytes], plan: Plan, companions: Companions) -> Array:
    """A list as a writable 1-D array of the plan's dtype. Text stays bytes."""
    if isinstance(stored, np.ndarray):
        if companions.float64 is not None:
            stored = numbers.join_doubles(stored, np.frombuffer(bytearray(companions.float64), np.uint8))
        return numbers.from_list(stored, plan.dtype)
    if plan.encoding == "raw":
        return tensor.from_raw(np.frombuffer(bytearray().join(stored), np.uint8), tensor.numpy_dtype(plan.dtype))
    return ragged.objects(stored)


# Feature lists


class _FlatSteps(NamedTuple):
    """A feature list before it is shaped: the values of all steps end to end, and how many of them each step has."""

    values: Array
    counts: Array
    stored_shape: tuple[int, ...] | None
    plan: Plan


def _kind_of_steps(steps: list[Stored]) -> Kind:
    return next((kind_of(step) for step in steps if step is not None), Kind.NONE)


def read_feature_list(
    steps: list[Stored], companions: Companions, field: Field, features: Mapping[str, Stored]
) -> tuple[Any, FeatureType]:
    """A feature list as one value with the steps on its first axis, and its type."""
    values, counts, stored, plan = _flatten_steps(steps, companions, field)
    values, dtype = as_declared(values, plan.dtype, field)
    declared = declared_shape(field, features)
    if declared is not None and (not declared or declared[0] not in (None, len(steps))):
        raise SchemaError(f"it is a feature list of {len(steps)} steps; declare it with Field(..., sequence=True)")
    if stored is not None and stored[:1] != (len(steps),):
        raise DecodeError(f"the stored shape {stored[:8]} does not fit the {len(steps)} steps")

    stored_step = None if stored is None else stored[1:]
    declared_step = None if declared is None else declared[1:]
    is_stored_as_uneven = stored_step is not None and stored_step[:1] == (UNEVEN,)
    value: Array | Ragged
    if is_stored_as_uneven or len(set(counts.tolist())) > 1:
        value = _shape_uneven_steps(values, counts, stored_step, declared_step)
    else:
        value = _shape_even_steps(values, counts, stored_step, declared_step)
    shape = literal_shape(field) or value.shape
    return value, FeatureType(dtype, (None, *shape[1:]), plan.encoding, sequence=True)


def _flatten_steps(steps: list[Stored], companions: Companions, field: Field) -> _FlatSteps:
    kind = _kind_of_steps(steps)
    if kind is Kind.NONE:
        # With no kind to go by, the dtype is a guess that any other record overrules.
        dtype = companions.dtype or "float32"
        no_values = np.empty(0, tensor.numpy_dtype(dtype))
        return _FlatSteps(no_values, np.zeros(len(steps), np.int64), companions.shape, Plan(dtype, ANY_ENCODING))
    lists = [step for step in steps if step is not None]
    if any(kind_of(step) is not kind for step in lists):
        raise DecodeError("the steps of this feature list are of different kinds")

    # `x:shape` describes the whole value, so it does not rule out that each step is a tensor.
    plan = plan_for(kind, Companions(companions.dtype, companions.float64), field)
    if tensors := _flatten_tensors(steps, plan):
        return tensors
    joined = [string for step in lists for string in step] if kind is Kind.BYTES else np.concatenate(lists)
    values = _flat_values(joined, plan, companions)
    stored_shape = None if keeps_raw_bytes(plan, companions) else companions.shape
    return _FlatSteps(values, _count_values(steps, plan, len(values)), stored_shape, plan)


def _flatten_tensors(steps: list[Stored], plan: Plan) -> _FlatSteps | None:
    """Steps that are all serialized tensors and differ at most in their first dimension, or None for other steps."""
    if _tensor_in(steps[0], plan) is None:
        return None
    arrays = [array for step in steps if (array := _tensor_in(step, plan)) is not None]
    step_types = {(array.dtype, array.ndim, array.shape[1:]) for array in arrays}
    if len(arrays) < len(steps) or len(step_types) > 1:
        if plan.encoding == "tensor":
            raise SchemaError("its tensors differ in dtype or in a later dimension; read them with Field('bytes')")
        return None

    step_shape = arrays[0].shape
    if any(array.shape != step_shape for array in arrays):
        step_shape = (UNEVEN, *step_shape[1:])
    values = np.concatenate([array.reshape(-1) for array in arrays])
    counts = np.array([array.size for array in arrays], np.int64)
    return _FlatSteps(values, counts, (len(steps), *step_shape), Plan(tensor.name_of(values), "tensor"))


def _count_values(steps: list[Stored], plan: Plan, total: int) -> Array:
    """How many of the `total` values each step has. A value may take several items: raw bytes, or two floats."""
    if plan.encoding == "raw":
        items = np.array([sum(map(len, step or ())) for step in steps], np.int64)
    else:
        items = np.array([0 if step is None else len(step) for step in steps], np.int64)
    items_per_value = int(items.sum()) // total if total else 1
    counts: Array
    counts, left_over = np.divmod(items, items_per_value)
    if left_over.any():
        raise DecodeError(f"a step is no whole number of {plan.dtype} values")
    return counts


def _shape_even_steps(values: Array, counts: Array, stored: tuple[int, ...] | None, declared: Shape | None) -> Array:
    """Steps of one length as an array. The `stored` and `declared` shapes are those of one step."""
    if stored is not None:
        values = tensor.reshape(values, (len(counts), *stored))
    if len(counts):
        return tensor.reshape(values, (len(counts), *resolve_shape(int(counts[0]), stored, declared)))
    if declared is None or (stored is not None and matches(stored, declared)):
        return values
    return values.reshape(0, *(size or 0 for size in declared))


def _shape_uneven_steps(values: Array, counts: Array, stored: tuple[int, ...] | None, declared: Shape | None) -> Ragged:
    """Steps whose first dimension varies as a Ragged. The `stored` and `declared` shapes are those of one step."""
    if stored is not None and stored[:1] != (UNEVEN,):
        raise DecodeError(f"the steps differ in length, which the stored step shape {stored[:8]} does not allow")
    if declared is not None and declared[:1] != (None,):
        raise SchemaError(f"its steps differ in length; declare the shape (None, None), not {(None, *declared)}")

    row_shape: tuple[Any, ...] = ()
    if declared and None not in declared[1:]:
        row_shape = declared[1:]
    elif stored:
        row_shape = stored[1:]
    row_size = max(1, math.prod(row_shape))
    # A stored shape may claim more than int64 holds, so this divides Python's integers.
    if any(count % row_size for count in counts.tolist()):
        raise SchemaError(f"a step does not divide into rows of shape {row_shape}")
    lengths = np.array([count // row_size for count in counts.tolist()], np.int64)
    rows = tensor.reshape(values, (len(values) // row_size, *row_shape))
    return ragged.unchecked(rows, offsets_of(lengths))
