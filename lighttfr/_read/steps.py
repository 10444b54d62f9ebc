"""A feature list as one value, with the steps on its first axis."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._bytes import Array, offsets_of
from .._errors import DecodeError, SchemaError
from .._schema import ragged
from .._schema.companions import UNEVEN
from .._schema.field import Field, Shape, literal_shape, matches, resolve_shape
from .._schema.ragged import Ragged
from .._wire import tensor
from .._wire.lists import Kind, Stored, kind_of
from .plan import Companions, Plan, as_declared, declared_shape, flat_values, plan_for, stored_shape, tensor_in
from .types import ANY_ENCODING, FeatureType


def kind_of_steps(steps: list[Stored]) -> Kind:
    return next((kind_of(step) for step in steps if step is not None), Kind.NONE)


def restore_steps(
    steps: list[Stored], notes: Companions, field: Field, features: Mapping[str, Stored]
) -> tuple[Any, FeatureType]:
    values, counts, shape, plan = _flat_steps(steps, notes, field)
    values, dtype = as_declared(values, plan.dtype, field)
    declared = declared_shape(field, features)
    if declared is not None and (not declared or declared[0] not in (None, len(steps))):
        raise SchemaError(f"it is a feature list of {len(steps)} steps; declare it with Field(..., sequence=True)")
    if shape is not None and shape[:1] != (len(steps),):
        raise DecodeError(f"the stored shape {shape[:8]} does not fit the {len(steps)} steps")
    value = _shape_steps(values, counts, None if shape is None else shape[1:], declared and declared[1:])
    literal = literal_shape(field)
    return value, FeatureType(dtype, (None, *(literal or value.shape)[1:]), plan.encoding, True)


def _flat_steps(
    steps: list[Stored], notes: Companions, field: Field
) -> tuple[Array, Array, tuple[int, ...] | None, Plan]:
    """The values of all steps, how many each step has, their stored shape, and how they were read."""
    kind = kind_of_steps(steps)
    typed = [step for step in steps if step is not None]
    counts = np.array([0 if step is None else len(step) for step in steps], np.int64)
    if any(kind_of(step) is not kind for step in typed):
        raise DecodeError("the steps of this feature list are of different kinds")
    if not typed:
        # With no kind to go by, the dtype is a guess that any other record overrules.
        dtype = notes.dtype or "float32"
        return np.empty(0, tensor.numpy_dtype(dtype)), counts, notes.shape, Plan(dtype, ANY_ENCODING)
    plan = plan_for(kind, notes.dtype, notes.exact is not None, False, field)
    if tensor_in(steps[0], plan) is not None:
        arrays = [array for step in steps if (array := tensor_in(step, plan)) is not None]
        if len(arrays) == len(steps) and len({(array.dtype, array.ndim, array.shape[1:]) for array in arrays}) == 1:
            first = arrays[0].shape if len({array.shape for array in arrays}) == 1 else (UNEVEN, *arrays[0].shape[1:])
            values = np.concatenate([array.reshape(-1) for array in arrays])
            counts = np.array([array.size for array in arrays], np.int64)
            return values, counts, (len(steps), *first), Plan(tensor.name_of(values), "tensor")
        if plan.encoding == "tensor":
            raise SchemaError("its tensors differ in dtype or in a later dimension; read them with Field('bytes')")
    joined = [string for step in typed for string in step] if kind is Kind.BYTES else np.concatenate(typed)
    values = flat_values(joined, plan, notes.exact)
    if plan.encoding == "raw":
        counts = np.array([sum(map(len, step or ())) for step in steps], np.int64)
    counts, rest = np.divmod(counts, max(1, int(counts.sum()) // max(1, len(values))))
    if rest.any():
        raise DecodeError(f"a step is no whole number of {plan.dtype} values")
    return values, counts, stored_shape(notes, plan), plan


def _shape_steps(
    values: Array, counts: Array, stored: tuple[int, ...] | None, declared: Shape | None
) -> Array | Ragged:
    """Shapes here are those of one step."""
    is_even = len(set(counts.tolist())) <= 1
    if is_even and not (stored and stored[0] == UNEVEN):
        if stored is not None:
            values = tensor.reshape(values, (len(counts), *stored))
        if not len(counts):
            keeps_stored = declared is None or (stored is not None and matches(stored, declared))
            return values if keeps_stored else values.reshape(0, *(size or 0 for size in declared or ()))
        return tensor.reshape(values, (len(counts), *resolve_shape(int(counts[0]), stored, declared)))
    if stored is not None and stored[:1] != (UNEVEN,):
        raise DecodeError(f"the steps differ in length, which the stored step shape {stored[:8]} does not allow")
    if declared is not None and declared[:1] != (None,):
        raise SchemaError(f"its steps differ in length; declare the shape (None, None), not {(None, *declared)}")
    inner = declared[1:] if declared and None not in declared[1:] else stored[1:] if stored else ()
    row_size = max(1, math.prod(inner))  # type: ignore[arg-type]
    if any(count % row_size for count in counts.tolist()):
        raise SchemaError(f"a step does not divide into rows of shape {inner}")
    rows = tensor.reshape(values, (len(values) // row_size, *inner))  # type: ignore[arg-type]
    return ragged.unchecked(rows, offsets_of(np.array([count // row_size for count in counts.tolist()], np.int64)))
