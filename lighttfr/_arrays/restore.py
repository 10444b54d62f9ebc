"""One record's lists as values. These are the rules of reading; `restore_block` applies them to whole blocks."""

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from .._bytes import Array, offsets_of
from .._errors import DecodeError, SchemaError, TFRecordError, locate
from .._wire import tensor
from .._wire.lists import Kind, Record, Stored, kind_of
from . import companions, dtypes, ragged
from .companions import DTYPE, FLOAT64, SHAPE, STEPS, UNEVEN
from .field import UNDECLARED, Field, Schema, Shape, dtype_name, literal_shape, resolve_shape
from .ragged import Ragged
from .traits import ANY_ENCODING, Trait
from .values import decode_text


class Restored(NamedTuple):
    """A record's values and their traits, and the names that it has with no kind."""

    values: dict[str, Any]
    traits: dict[str, Trait]
    kindless: list[str]


class Notes(NamedTuple):
    """What a feature's companions say."""

    dtype: str | None = None
    exact: bytes | None = None
    shape: tuple[int, ...] | None = None


class Plan(NamedTuple):
    """How a list is read: as `dtype` in `encoding`, unless it is one serialized tensor and `maybe_tensor` is set."""

    dtype: str
    encoding: str
    maybe_tensor: bool = False


_NO_NOTES = Notes()
SCALAR_TRAITS = {"f": Trait("float32", (), "list"), "i": Trait("int64", (), "list")}


def plan_for(kind: Kind, noted: str | None, has_exact: bool, has_shape: bool, field: Field) -> Plan:
    declared = dtype_name(field)
    if kind is not Kind.BYTES:
        return Plan(noted or _listed_dtype(kind, has_exact, declared), "list")
    if noted and noted not in dtypes.TEXT:
        return Plan("bytes", "list") if declared == "bytes" else Plan(noted, "raw")
    if field.encoding == "tensor":
        return Plan(declared or "bytes", "tensor")
    maybe_tensor = not (noted or has_shape or field.encoding or declared in dtypes.TEXT)
    if declared is None or declared in dtypes.TEXT:
        return Plan(declared or noted or "bytes", "list", maybe_tensor)
    # Any eight bytes are an int64. So raw needs a sign: the dtype is usually raw, or the shape will check the size.
    is_raw = field.stored_as == "raw" or (field.encoding is None and bool(field.shape) and not noted)
    return Plan(declared, "raw", maybe_tensor) if is_raw else Plan("bytes", "list", maybe_tensor)


@lru_cache(maxsize=256)
def _listed_dtype(kind: Kind, has_exact: bool, declared: str | None) -> str:
    """With no companion, a Field may say how the list is meant: as bits, ticks or pairs."""
    if declared and dtypes.list_kind(declared) is kind:
        is_pairs = dtypes.is_complex(declared) and not has_exact
        if is_pairs or declared == "uint64" or dtypes.is_time(declared):
            return declared
    return "int64" if kind is Kind.INT64 else "float64" if has_exact else "float32"


def as_declared(values: Array, dtype: str, field: Field) -> tuple[Array, str]:
    """Values in the Field's dtype, if it has one. Text comes in as bytes, whatever `dtype` says."""
    target = dtype_name(field) or dtype
    if dtype in dtypes.TEXT and target in dtypes.TEXT:
        return decode_text(values) if target == "str" else values, target
    if dtype in dtypes.TEXT and values.size:
        raise SchemaError(f"it holds bytes, not {target}; if they are an array's, add encoding='raw' to the Field")
    return dtypes.cast(values, dtype, target), target


def restore_record(record: Record, schema: Schema) -> Restored:
    features = dict(record.features)
    lists = {name + STEPS if name in features else name: steps for name, steps in record.feature_lists.items()}
    notes = _take_companions(features, lists)
    values, traits, kindless = restored = Restored({}, {}, [])
    try:
        for name, stored in features.items():
            if stored is None:
                kindless.append(name)
            elif type(stored) is np.ndarray and len(stored) == 1 and name not in notes and name not in schema:
                values[name], traits[name] = stored[0], SCALAR_TRAITS[stored.dtype.kind]
            else:
                field = schema.get(name, UNDECLARED)
                values[name], traits[name] = _value(stored, notes.get(name, _NO_NOTES), field, record.features)
        for name, steps in lists.items():
            note = notes.get(name, _NO_NOTES)
            if note.dtype is None and all(step is None for step in steps) and not (steps and note.shape):
                kindless.append(name)
            else:
                values[name], traits[name] = _steps(steps, note, schema.get(name, UNDECLARED), record.features)
    except TFRecordError as error:
        raise locate(error, feature=name) from None
    return restored


def _take_companions(features: dict[str, Stored], lists: Mapping[str, list[Stored]]) -> dict[str, Notes]:
    """Remove the companions from `features`. One that is not well-formed is just a feature, and stays."""
    notes: dict[str, Notes] = {}
    for key in [key for key in features if key.endswith(companions.SUFFIXES)]:
        name, stored = key.rpartition(":")[0], features[key]
        if stored is None or name.endswith(companions.SUFFIXES) or (features.get(name) is None and name not in lists):
            continue
        kind = _kind_of_steps(lists[name]) if name in lists else kind_of(features[name])
        note = notes.get(name, _NO_NOTES)
        string = stored[0] if isinstance(stored, list) and len(stored) == 1 else None
        if key.endswith(SHAPE) and kind_of(stored) is Kind.INT64:
            notes[name] = Notes(note.dtype, note.exact, tuple(np.asarray(stored).tolist()))
        elif key.endswith(FLOAT64) and string is not None and kind in (Kind.FLOAT, Kind.NONE):
            notes[name] = Notes(note.dtype, string, note.shape)
        elif key.endswith(DTYPE) and string and (dtype := companions.honoured_dtype(string, kind)):
            notes[name] = Notes(dtype, note.exact, note.shape)
        else:
            continue
        del features[key]
    return notes


def _kind_of_steps(steps: list[Stored]) -> Kind:
    return next((kind_of(step) for step in steps if step is not None), Kind.NONE)


def _flat(stored: Array | list[bytes], plan: Plan, exact: bytes | None) -> Array:
    if isinstance(stored, np.ndarray):
        if exact is not None:
            stored = companions.restore_doubles(stored, np.frombuffer(bytearray(exact), np.uint8))
        return companions.from_list(stored, plan.dtype)
    if plan.encoding == "raw":
        return tensor.from_raw(np.frombuffer(bytearray().join(stored), np.uint8), tensor.numpy_dtype(plan.dtype))
    return ragged.objects(stored)


def _tensor_in(stored: Stored, plan: Plan) -> Array | None:
    is_single = isinstance(stored, list) and len(stored) == 1
    if plan.encoding == "tensor":
        if not is_single:
            raise SchemaError("it is not one bytes value, so it holds no serialized tensor")
        return tensor.parse(stored[0])  # type: ignore[index]
    return tensor.parse_exact(stored[0]) if plan.maybe_tensor and is_single else None  # type: ignore[index]


def _stored_shape(notes: Notes, plan: Plan) -> tuple[int, ...] | None:
    kept_as_bytes = plan.dtype == "bytes" and notes.dtype not in (None, *dtypes.TEXT)
    return None if kept_as_bytes else notes.shape


def _value(
    stored: Array | list[bytes], notes: Notes, field: Field, features: Mapping[str, Stored]
) -> tuple[Any, Trait]:
    plan = plan_for(kind_of(stored), notes.dtype, notes.exact is not None, notes.shape is not None, field)
    array = _tensor_in(stored, plan)
    if array is None:
        array, shape = _flat(stored, plan, notes.exact), _stored_shape(notes, plan)
        if shape is not None:
            array = tensor.reshape(array, shape)
    else:
        plan, shape = Plan(tensor.name_of(array), "tensor"), array.shape
    array, dtype = as_declared(array, plan.dtype, field)
    if shape is None or field.shape is not None:
        array = tensor.reshape(array, resolve_shape(array.size, shape, _declared_shape(field, features)))
    declared = literal_shape(field)
    return array[()], Trait(dtype, array.shape if declared is None else declared, plan.encoding)


def _declared_shape(field: Field, features: Mapping[str, Stored]) -> Shape | None:
    def held_by(name: str, count: int | None) -> list[int]:
        stored = features.get(name)
        if not isinstance(stored, np.ndarray) or stored.dtype.kind != "i" or count not in (None, len(stored)):
            raise SchemaError(f"its shape is declared to be in {name!r}, which this record lacks, or not as integers")
        sizes: list[int] = stored.tolist()
        return sizes

    if isinstance(field.shape, str):
        return tuple(held_by(field.shape, None))
    if field.shape is None:
        return None
    return tuple(held_by(size, 1)[0] if isinstance(size, str) else size for size in field.shape)


def _steps(steps: list[Stored], notes: Notes, field: Field, features: Mapping[str, Stored]) -> tuple[Any, Trait]:
    values, counts, shape, plan = _flat_steps(steps, notes, field)
    values, dtype = as_declared(values, plan.dtype, field)
    declared = _declared_shape(field, features)
    if declared is not None and (not declared or declared[0] not in (None, len(steps))):
        raise SchemaError(f"it is a feature list of {len(steps)} steps; declare it with Field(..., sequence=True)")
    if shape is not None and shape[:1] != (len(steps),):
        raise DecodeError(f"the stored shape {shape[:8]} does not fit the {len(steps)} steps")
    value = _shape_steps(values, counts, None if shape is None else shape[1:], declared and declared[1:])
    literal = literal_shape(field)
    return value, Trait(dtype, (None, *(literal or value.shape)[1:]), plan.encoding, True)


def _flat_steps(steps: list[Stored], notes: Notes, field: Field) -> tuple[Array, Array, tuple[int, ...] | None, Plan]:
    """The values of all steps, how many each step has, their stored shape, and how they were read."""
    kind = _kind_of_steps(steps)
    typed = [step for step in steps if step is not None]
    counts = np.array([0 if step is None else len(step) for step in steps], np.int64)
    if any(kind_of(step) is not kind for step in typed):
        raise DecodeError("the steps of this feature list are of different kinds")
    if not typed:
        dtype = notes.dtype or "float32"
        return np.empty(0, tensor.numpy_dtype(dtype)), counts, notes.shape, Plan(dtype, ANY_ENCODING)
    plan = plan_for(kind, notes.dtype, notes.exact is not None, False, field)
    if _tensor_in(steps[0], plan) is not None:
        arrays = [array for step in steps if (array := _tensor_in(step, plan)) is not None]
        if len(arrays) == len(steps) and len({(array.dtype, array.ndim, array.shape[1:]) for array in arrays}) == 1:
            first = arrays[0].shape if len({array.shape for array in arrays}) == 1 else (UNEVEN, *arrays[0].shape[1:])
            values = np.concatenate([array.reshape(-1) for array in arrays])
            counts = np.array([array.size for array in arrays])
            return values, counts, (len(steps), *first), Plan(tensor.name_of(values), "tensor")
        if plan.encoding == "tensor":
            raise SchemaError("its tensors differ in dtype or in a later dimension; read them with Field('bytes')")
    joined = [string for step in typed for string in step] if kind is Kind.BYTES else np.concatenate(typed)
    values = _flat(joined, plan, notes.exact)
    if plan.encoding == "raw":
        counts = np.array([sum(map(len, step or ())) for step in steps], np.int64)
    counts, rest = np.divmod(counts, max(1, int(counts.sum()) // max(1, len(values))))
    if rest.any():
        raise DecodeError(f"a step is no whole number of {plan.dtype} values")
    return values, counts, _stored_shape(notes, plan), plan


def _shape_steps(
    values: Array, counts: Array, stored: tuple[int, ...] | None, declared: Shape | None
) -> Array | Ragged:
    """Shapes here are those of one step."""
    is_even = len(set(counts.tolist())) <= 1
    if is_even and not (stored and stored[0] == UNEVEN):
        if stored is not None:
            values = tensor.reshape(values, (len(counts), *stored))
        if not len(counts):
            step = stored or () if declared is None else tuple(size or 0 for size in declared)
            return values.reshape(0, *step)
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
