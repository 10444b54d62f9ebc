"""Whatever a user hands over as one value, made into a `Value`: a dtype name and an array.

`np.asarray` does most of this. The rest of the module covers the cases in which it would lose something without a
word: dtypes S and U drop trailing NULs, masks vanish, times overflow on the way to one unit, integers are rounded,
a mapping gives its keys, and a palette image its indexes.
"""

from array import array as TypedArray
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._advice import with_python_advice
from .._bytes import Array
from .._errors import SchemaError, TFRecordError
from . import dtypes, integers, ragged, times
from .dtypes import NON_NUMERIC_KINDS
from .ragged import Nested, Ragged

_STRINGS = (bytes, str, bytearray, memoryview)
_PLAIN_ITEMS = {int, float, np.ndarray}


class Value(NamedTuple):
    """One record's value of a feature, or a whole column of them, in the one form that the encoders take.

    dtype: its name, or None for an empty list, whose type is unknown.
    data: the values. Text is an object array of bytes, so a str is encoded already.
    sequence: whether it must be stored as a feature list.
    """

    dtype: str | None
    data: Nested
    sequence: bool = False

    def cast(self, target: str, *, rounding: bool = True) -> "Value":
        """This value as another dtype, checked as by `dtypes.cast`."""
        if self.dtype == target:
            return self
        values = ragged.leaves(self.data)
        if self.dtype in dtypes.TEXT and target in dtypes.TEXT:
            if target == "str":
                decode_text(values)  # Only to check that the bytes are UTF-8.
        else:
            values = dtypes.cast(values, self.dtype or "", target, rounding=rounding)
        return Value(target, ragged.with_leaves(self.data, values), self.sequence)


def is_masked_array(value: Any) -> bool:
    # Asked this way, numpy.ma is not imported for programs that never use it.
    return isinstance(value, np.ndarray) and hasattr(value, "mask")


def is_listlike(value: Any) -> bool:
    """Whether this is a sequence of Python objects, which NumPy would make into dtype S or U if they are text."""
    return isinstance(value, Sequence) and not isinstance(value, (*_STRINGS, range, TypedArray))


def as_array(value: Any) -> Array:
    """The array for an object that is not list-like, such as a number, a tensor or a pandas column."""
    if type(value) is not np.ndarray:
        _check_is_its_array(value)
    try:
        array = dtypes.to_array(value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise SchemaError(f"NumPy cannot make an array of this {type(value).__name__}: {error}") from None
    if array is value or not array.ndim:
        return array
    return integers.keep_exact(value, array)


def _check_is_its_array(value: Any) -> None:
    """Refuse an object for which NumPy would give something other than its content."""
    if isinstance(value, Mapping) and not hasattr(value, "__array__"):
        raise _unstorable(value)
    # Only the user knows whether a photo's colours are meant, or the classes of a mask.
    if _is_image(type(value)) and value.mode in ("P", "PA"):
        raise SchemaError(
            "a palette image holds indexes, not colours; pass image.convert('RGB') for its colours, "
            "np.asarray(image) for its indexes, or the bytes of its file to keep it encoded"
        )


def _is_image(kind: type) -> bool:
    return hasattr(kind, "getpalette")


def as_value(value: Any, is_sequence: bool = False) -> Value | None:
    """Make a `Value` of any object, or return None if it is missing. In a sequence, items may differ in length."""
    if value is None or type(value) is Value:
        return value
    if isinstance(value, _STRINGS):
        text = _from_strings([value])
        return Value(text.dtype, ragged.leaves(text.data).reshape(()))
    if isinstance(value, Ragged):
        inner = _as_part(value.values)
        return Value(inner.dtype, ragged.unchecked(inner.data, value.row_splits), True)
    if is_listlike(value):
        return _from_sequence(value if isinstance(value, list | tuple) else list(value), is_sequence)
    if is_masked_array(value):
        return _from_masked(value)
    if isinstance(value, times.TYPES):
        return as_value(times.to_numpy(value))
    array = as_array(value)
    if array.dtype.kind not in NON_NUMERIC_KINDS:
        return Value(dtypes.name_of(array.dtype), array)
    # NumPy wraps an object that it does not understand.
    if array.dtype == object and array.ndim == 0 and array[()] is value:
        raise _unstorable(value)
    return _from_objects(array, is_sequence)


def _from_masked(array: Any) -> Value | None:
    mask = np.ma.getmaskarray(array)
    if not mask.any():
        return as_value(array.data)
    if not mask.all():
        raise SchemaError("a value is masked in part; only a whole record's value can be missing, so fill it")
    return None


def _from_objects(array: Array, is_sequence: bool) -> Value:
    """Convert an array of text or of Python objects through the list of its items."""
    if not array.size:
        return Value("str" if array.dtype.kind in "UT" else "bytes", np.empty(array.shape, object))
    items = _from_sequence(array.reshape(-1).tolist(), is_sequence and array.ndim == 1)
    if isinstance(items.data, Ragged):
        return items
    return Value(items.dtype, items.data.reshape(array.shape + items.data.shape[1:]))


def _from_strings(items: Sequence[Any]) -> Value:
    types = set(map(type, items))
    if all(issubclass(kind, str) for kind in types):
        try:
            return Value("str", ragged.objects(list(map(str.encode, items))))
        except UnicodeEncodeError as error:
            raise SchemaError(
                with_python_advice(f"a str cannot be stored as UTF-8 ({error.reason})", "pass bytes")
            ) from None
    if any(issubclass(kind, str) or not issubclass(kind, _STRINGS) for kind in types):
        raise SchemaError(f"the items are of several types: {', '.join(sorted(kind.__name__ for kind in types))}")
    return Value("bytes", ragged.objects(items if types == {bytes} else list(map(bytes, items))))


def decode_text(strings: Array, error: type[TFRecordError] = SchemaError) -> Array:
    """An object array of bytes as one of str. `error` is raised if they are not UTF-8."""
    try:
        return ragged.objects(list(map(bytes.decode, strings.reshape(-1).tolist()))).reshape(strings.shape)
    except UnicodeDecodeError:
        raise error(with_python_advice("the bytes are not UTF-8", "declare Field('bytes')")) from None


def promote_together(values: list[Value]) -> list[Value]:
    """Apply `dtypes.promote_for_writing` to values that belong together. One that it would change is refused."""
    names = {value.dtype for value in values if value.dtype}
    targets: dict[str | None, str] = {name: dtypes.promote_for_writing(name, names) for name in names}
    if all(name == target for name, target in targets.items()):
        return values
    return [value.cast(targets[value.dtype], rounding=False) if value.dtype else value for value in values]


def _unstorable(value: Any) -> SchemaError:
    if isinstance(value, int):
        return SchemaError("an integer needs more than 64 bits; store it as a str or a float")
    advice = "pass numbers, bytes, str, dates, datetimes or timedeltas"
    if isinstance(value, Mapping):
        advice = "give each part a name of its own, such as 'a/b'"
    return SchemaError(with_python_advice(f"a {type(value).__name__} cannot be stored", advice))


def _as_part(item: Any) -> Value:
    """Convert an item of a larger value, which may not be missing."""
    value = as_value(item)
    if value is None:
        raise SchemaError("a value is missing in part; only a whole record's value can be missing")
    return value


def _from_sequence(items: Sequence[Any], is_sequence: bool) -> Value:
    if not items:
        return Value(None, np.empty(0))
    if isinstance(items[0], _STRINGS):
        return _from_strings(items)
    array = _as_numeric_array(items)
    if array is not None:
        return Value(dtypes.name_of(array.dtype), array)
    return _from_parts([_as_part(item) for item in items], is_sequence)


def _as_numeric_array(items: Sequence[Any]) -> Array | None:
    """Convert a list of numbers in one call to NumPy. None if it has to be converted an item at a time."""
    if _needs_checking(items):
        return None
    try:
        array = dtypes.to_array(items)
    except (TypeError, ValueError, RuntimeError):
        return None
    if array.dtype.kind in NON_NUMERIC_KINDS or not array.size:
        return None
    # Bringing times to one unit can overflow without a word.
    if array.dtype.kind in "mM" and any(getattr(item, "dtype", object) != array.dtype for item in items):
        return None
    return integers.keep_exact(items, array)


def _needs_checking(items: Sequence[Any]) -> bool:
    """Whether these nested lists hold anything that NumPy may misread: a masked array, a mapping or an image."""
    types = set(map(type, items)) - _PLAIN_ITEMS
    if any(issubclass(kind, np.ndarray | Mapping) or _is_image(kind) for kind in types):
        return True
    if not types & {list, tuple}:
        return False
    return _needs_checking([inner for item in items if type(item) in (list, tuple) for inner in item])


def _from_parts(parts: list[Value], is_sequence: bool) -> Value:
    """Join the items of a list into an array, or into the steps of a feature list if their lengths differ."""
    parts = promote_together(parts)
    dtype = _common_dtype(parts)
    arrays = _typed_arrays(parts)
    shapes = {array.shape for array in arrays}
    if len(shapes) == 1 and None not in arrays[0].shape:
        return Value(dtype, np.stack(arrays))  # type: ignore[arg-type]
    if not is_sequence:
        advice = "declare Field(sequence=True) to store them as a feature list"
        raise SchemaError(with_python_advice("the items differ in length", advice))
    if not differ_only_in_length(shapes):
        raise SchemaError("the steps of a feature list may differ only in their first dimension")
    return Value(dtype, ragged.from_rows(arrays), True)


def differ_only_in_length(shapes: set[Any]) -> bool:
    """Whether arrays of these shapes can be the rows of one `Ragged`."""
    return () not in shapes and len({shape[1:] for shape in shapes}) == 1


def _common_dtype(parts: list[Value]) -> str | None:
    names = {part.dtype for part in parts if part.dtype}
    if names == set(dtypes.TEXT):
        # An empty object array cannot say that it is one of str.
        names = {part.dtype for part in parts if part.dtype and ragged.leaves(part.data).size} or {"str"}
    if len(names) > 1:
        raise SchemaError(f"the items are of several types: {', '.join(sorted(names))}")
    return names.pop() if names else None


def _typed_arrays(parts: list[Value]) -> list[Nested]:
    """The data of each part, with `[]` given the dtype and the inner dimensions of the others."""
    typed = next((part.data for part in parts if part.dtype), None)
    if typed is None:
        return [part.data for part in parts]
    empty = np.empty((0, *ragged.leaves(typed).shape[1:]), typed.dtype)
    return [part.data if part.dtype else empty for part in parts]
