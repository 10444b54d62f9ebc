"""One record's lists as values. This takes every record, and `restore_block` must agree with it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .._bytes import Array
from .._errors import TFRecordError, locate
from .._schema import companions
from .._schema.companions import DTYPE, FLOAT64, SHAPE, STEPS
from .._schema.field import UNDECLARED, Field, Schema, literal_shape, resolve_shape
from .._wire import tensor
from .._wire.lists import Kind, Record, Stored, kind_of
from .plan import Companions, Plan, as_declared, declared_shape, flat_values, plan_for, stored_shape, tensor_in
from .steps import kind_of_steps, restore_steps
from .types import FeatureType


class DecodedRecord(NamedTuple):
    """A record's values and their traits, and the names that it has with no kind."""

    values: dict[str, Any]
    traits: dict[str, FeatureType]
    kindless: set[str]


_NO_NOTES = Companions()
SCALAR_TRAITS = {"f": FeatureType("float32", (), "list"), "i": FeatureType("int64", (), "list")}


def restore_record(record: Record, schema: Schema) -> DecodedRecord:
    features = dict(record.features)
    lists = {name + STEPS if name in features else name: steps for name, steps in record.feature_lists.items()}
    notes = _take_companions(features, lists)
    values, traits, kindless = restored = DecodedRecord({}, {}, set())
    try:
        for name, stored in features.items():
            if stored is None:
                kindless.add(name)
            elif type(stored) is np.ndarray and len(stored) == 1 and name not in notes and name not in schema:
                values[name], traits[name] = stored[0], SCALAR_TRAITS[stored.dtype.kind]
            else:
                field = schema.get(name, UNDECLARED)
                values[name], traits[name] = _value(stored, notes.get(name, _NO_NOTES), field, record.features)
        for name, steps in lists.items():
            note = notes.get(name, _NO_NOTES)
            if not steps and note.dtype is None:
                kindless.add(name)
            else:
                values[name], traits[name] = restore_steps(steps, note, schema.get(name, UNDECLARED), record.features)
    except TFRecordError as error:
        raise locate(error, feature=name) from None
    return restored


def _take_companions(features: dict[str, Stored], lists: Mapping[str, list[Stored]]) -> dict[str, Companions]:
    """Remove the companions from `features`. One that is not well-formed is just a feature, and stays."""
    notes: dict[str, Companions] = {}
    for key in [key for key in features if key.endswith(companions.SUFFIXES)]:
        name, stored = key.rpartition(":")[0], features[key]
        if stored is None or name.endswith(companions.SUFFIXES) or (features.get(name) is None and name not in lists):
            continue
        kind = kind_of_steps(lists[name]) if name in lists else kind_of(features[name])
        note = notes.get(name, _NO_NOTES)
        string = stored[0] if isinstance(stored, list) and len(stored) == 1 else None
        if key.endswith(SHAPE) and kind_of(stored) is Kind.INT64:
            notes[name] = Companions(note.dtype, note.exact, tuple(np.asarray(stored).tolist()))
        elif key.endswith(FLOAT64) and string is not None and kind in (Kind.FLOAT, Kind.NONE):
            notes[name] = Companions(note.dtype, string, note.shape)
        elif key.endswith(DTYPE) and string and (dtype := companions.honoured_dtype(string, kind)):
            notes[name] = Companions(dtype, note.exact, note.shape)
        else:
            continue
        del features[key]
    return notes


def _value(
    stored: Array | list[bytes], notes: Companions, field: Field, features: Mapping[str, Stored]
) -> tuple[Any, FeatureType]:
    plan = plan_for(kind_of(stored), notes.dtype, notes.exact is not None, notes.shape is not None, field)
    array = tensor_in(stored, plan)
    if array is None:
        array, shape = flat_values(stored, plan, notes.exact), stored_shape(notes, plan)
        if shape is not None:
            array = tensor.reshape(array, shape)
    else:
        plan, shape = Plan(tensor.name_of(array), "tensor"), array.shape
    array, dtype = as_declared(array, plan.dtype, field)
    if shape is None or field.shape is not None:
        array = tensor.reshape(array, resolve_shape(array.size, shape, declared_shape(field, features)))
    declared = literal_shape(field)
    return array[()], FeatureType(dtype, array.shape if declared is None else declared, plan.encoding)
