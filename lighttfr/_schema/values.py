"""What a user hands over as one value, made into an array. Bytes and str never pass through dtypes S or U."""

from array import array as TypedArray
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._bytes import Array
from .._errors import SchemaError, TFRecordError
from . import dtypes, ragged
from .ragged import Nested, Ragged

_STRINGS = (bytes, str, bytearray, memoryview)
_EXACT_IN_FLOAT64 = 2**53


class Value(NamedTuple):
    """Text is an object array of bytes, encoded already. `dtype` is None for an empty list of unknown type."""

    dtype: str | None
    data: Nested
    sequence: bool = False

    def cast(self, target: str, *, rounding: bool = True) -> "Value":
        if self.dtype == target:
            return self
        values = ragged.leaves(self.data)
        if self.dtype in dtypes.TEXT and target in dtypes.TEXT:
            if target == "str":
                decode_text(values)
        else:
            values = dtypes.cast(values, self.dtype or "", target, rounding=rounding)
        return Value(target, ragged.with_leaves(self.data, values), self.sequence)


def is_masked_array(value: Any) -> bool:
    # Asked this way, numpy.ma is not imported for programs that never use it.
    return isinstance(value, np.ndarray) and hasattr(value, "mask")


def is_listlike(value: Any) -> bool:
    """A sequence of Python objects, which NumPy would make into dtype S or U if they are text."""
    return isinstance(value, Sequence) and not isinstance(value, (*_STRINGS, range, TypedArray))


def as_array(value: Any) -> Array:
    try:
        return dtypes.to_array(value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise SchemaError(f"NumPy cannot make an array of this {type(value).__name__}: {error}") from None


def as_value(value: Any, steps: bool = False) -> Value | None:
    """None if the value is missing. `steps` allows a list whose items differ in length."""
    if value is None or type(value) is Value:
        return value
    if isinstance(value, _STRINGS):
        text = from_strings([value])
        return Value(text.dtype, ragged.leaves(text.data).reshape(()))
    if isinstance(value, Ragged):
        inner = _present(value.values)
        return Value(inner.dtype, ragged.unchecked(inner.data, value.row_splits), True)
    if is_listlike(value):
        return _from_sequence(value if isinstance(value, list | tuple) else list(value), steps)
    if is_masked_array(value):
        mask = np.ma.getmaskarray(value)
        if mask.any() and not mask.all():
            raise SchemaError("a value is masked in part; only a whole record's value can be missing, so fill it")
        return None if mask.any() else as_value(value.data)
    array = as_array(value)
    if array.dtype.kind not in "OSUT":
        return Value(dtypes.name_of(array.dtype), array)
    if array.dtype == object and array.ndim == 0 and array[()] is value:
        raise _unstorable(value)
    if not array.size:
        return Value("str" if array.dtype.kind in "UT" else "bytes", np.empty(array.shape, object))
    items = _from_sequence(array.reshape(-1).tolist(), steps and array.ndim == 1)
    if isinstance(items.data, Ragged):
        return items
    return Value(items.dtype, items.data.reshape(array.shape + items.data.shape[1:]))


def from_strings(items: Sequence[Any]) -> Value:
    types = set(map(type, items))
    if all(issubclass(kind, str) for kind in types):
        try:
            return Value("str", ragged.objects(list(map(str.encode, items))))
        except UnicodeEncodeError as error:
            raise SchemaError(f"a str cannot be stored as UTF-8 ({error.reason}); pass bytes") from None
    if any(issubclass(kind, str) or not issubclass(kind, _STRINGS) for kind in types):
        raise SchemaError(f"the items are of several types: {', '.join(sorted(kind.__name__ for kind in types))}")
    return Value("bytes", ragged.objects(items if types == {bytes} else list(map(bytes, items))))


def decode_text(strings: Array, error: type[TFRecordError] = SchemaError) -> Array:
    try:
        return ragged.objects(list(map(bytes.decode, strings.reshape(-1).tolist()))).reshape(strings.shape)
    except UnicodeDecodeError:
        raise error("the bytes are not UTF-8; declare Field('bytes')") from None


def unify(values: list[Value]) -> list[Value]:
    """Integers among floats become floats, as they do when they follow one in a Writer."""
    names = {value.dtype for value in values if value.dtype}
    floats = sorted(names & {"float32", "float64"}) or sorted(filter(dtypes.is_complex, names))
    if not floats or not any(map(dtypes.is_integer, names)):
        return values
    return [v.cast(floats[-1], rounding=False) if v.dtype and dtypes.is_integer(v.dtype) else v for v in values]


def _unstorable(value: Any) -> SchemaError:
    if isinstance(value, int):
        return SchemaError("an integer needs more than 64 bits; store it as a str or a float")
    advice = "pass numbers, bytes, str, np.datetime64 or np.timedelta64"
    if isinstance(value, Mapping):
        advice = "give each part a name of its own, such as 'a/b'"
    return SchemaError(f"a {type(value).__name__} cannot be stored; {advice}")


def _present(item: Any) -> Value:
    value = as_value(item)
    if value is None:
        raise SchemaError("a value is missing in part; only a whole record's value can be None or masked")
    return value


def _from_sequence(items: Sequence[Any], steps: bool) -> Value:
    if not items:
        return Value(None, np.empty(0))
    if isinstance(items[0], _STRINGS):
        return from_strings(items)
    array = _numbers(items)
    return _from_parts([_present(item) for item in items], steps) if array is None else _present(array)


def _numbers(items: Sequence[Any]) -> Array | None:
    """The array that NumPy makes of a list, if that is one of numbers and none has changed on the way."""
    if _may_be_masked(items):
        return None
    try:
        array = dtypes.to_array(items)
    except (TypeError, ValueError, RuntimeError):
        return None
    if array.dtype.kind in "OSUT" or not array.size:
        return None
    # Bringing times to one unit can overflow without a word.
    if array.dtype.kind in "mM" and any(getattr(item, "dtype", object) != array.dtype for item in items):
        return None
    if array.dtype == np.float64 and np.count_nonzero(np.abs(array) >= _EXACT_IN_FLOAT64):
        originals = np.array(items, object).reshape(-1).tolist()
        integers = [int(item) for item in originals if isinstance(item, int | np.integer)]
        if len(integers) == len(originals) and min(integers) >= 0:
            return np.array(integers, np.uint64).reshape(array.shape)
        if len(integers) == len(originals) or any(int(float(item)) != item for item in integers):
            raise SchemaError("no dtype holds all these numbers exactly; pass an array of the dtype you mean")
    return array


def _may_be_masked(items: Sequence[Any]) -> bool:
    types = set(map(type, items))
    if any(issubclass(kind, np.ndarray) and kind is not np.ndarray for kind in types):
        return True
    return bool(types & {list, tuple}) and _may_be_masked(
        [x for item in items if type(item) in (list, tuple) for x in item]
    )


def _from_parts(parts: list[Value], steps: bool) -> Value:
    parts = unify(parts)
    names = {part.dtype for part in parts if part.dtype}
    if names == set(dtypes.TEXT):
        # An empty object array cannot say that it is one of str.
        names = {part.dtype for part in parts if part.dtype and ragged.leaves(part.data).size} or {"str"}
    if len(names) > 1:
        raise SchemaError(f"the items are of several types: {', '.join(sorted(names))}")
    dtype = names.pop() if names else None
    like = next((part.data for part in parts if part.dtype), parts[0].data)
    empty = np.empty((0, *ragged.leaves(like).shape[1:]), like.dtype)
    arrays = [part.data if part.dtype or not dtype else empty for part in parts]
    shapes = {array.shape for array in arrays}
    if len(shapes) == 1 and None not in arrays[0].shape:
        return Value(dtype, np.stack(arrays))  # type: ignore[arg-type]
    if not steps:
        raise SchemaError("the items differ in length; declare Field(sequence=True) to store them as a feature list")
    if () in shapes or len({shape[1:] for shape in shapes}) > 1:
        raise SchemaError("the steps of a feature list may differ only in their first dimension")
    return Value(dtype, ragged.from_rows(arrays), True)
