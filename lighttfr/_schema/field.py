"""`Field`, which is what a user declares about a feature, and the questions that writers and readers ask of one.

The questions are functions and not methods, because `Field` is public and they are not.
"""

import math
import operator
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from .._advice import worded
from .._errors import SchemaError, list_names
from .._wire.tensor import numpy_dtype
from . import dtypes
from .ragged import Ragged

# None is a dimension that varies.
Shape: TypeAlias = tuple[int | None, ...]

_ENCODINGS = (None, "list", "raw", "tensor")


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Field:
    """What is known about one feature. Whatever is left as None is inferred.

    dtype: a NumPy dtype, "bytes" or "str". Values are cast to it; one that does not fit is an error.
    shape: of one record's value. None is a dimension that varies. A string names the feature that holds a dimension,
        as in ("height", "width", 3), or the whole shape, as in "x_shape".
    encoding: "list", "raw" or "tensor".
    default: what a record that lacks the feature is read as.
    optional: whether a record may lack the feature although its shape is fixed and it has no default.
    sequence: store it as a feature list, whose steps are the value's first axis. The shape then starts with None,
        which is put there if it is left out.
    """

    # Results hold these, and may be pickled before anything has asked the package for the name.
    __module__ = "lighttfr"

    dtype: Any
    shape: tuple[int | str | None, ...] | str | None
    encoding: str | None
    default: Any
    optional: bool
    sequence: bool

    def __init__(
        self,
        dtype: Any = None,
        shape: Any = None,
        *,
        encoding: str | None = None,
        default: Any = None,
        optional: bool = False,
        sequence: bool = False,
    ) -> None:
        dtype, shape = _parse_dtype(dtype), _parse_shape(shape)
        if sequence and _lacks_axis_of_steps(shape):
            shape = (None, *shape)
        # The class is frozen, so plain assignment is refused.
        vars(self).update(dtype=dtype, shape=shape, encoding=check_encoding(encoding), default=default)
        vars(self).update(optional=bool(optional), sequence=bool(sequence))

    @property
    def stored_as(self) -> str | None:
        """`encoding`, or else the encoding that this dtype and shape have by default."""
        name = dtype_name(self)
        if self.encoding or name is None:
            return self.encoding
        scalar_shape = (None,) if self.sequence else ()
        return dtypes.default_encoding(name, self.shape == scalar_shape)

    def __repr__(self) -> str:
        arguments = [repr(dtype_name(self))]
        if self.shape is not None:
            arguments.append(repr(self.shape))
        if self.encoding is not None:
            arguments.append(f"encoding={self.encoding!r}")
        default = self.default.tolist() if isinstance(self.default, np.ndarray | np.generic) else self.default
        if default is not None:
            arguments.append(f"default={default!r}")
        if self.optional:
            arguments.append("optional=True")
        if self.sequence:
            arguments.append("sequence=True")
        return f"Field({', '.join(arguments)})"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Field) or _declaration(self) != _declaration(other):
            return False
        return bool(_comparable(self.default) == _comparable(other.default))

    def __hash__(self) -> int:
        # The default is left out, since it may be a large or mutable array.
        return hash(_declaration(self))


def _declaration(field: Field) -> tuple[Any, ...]:
    return dtype_name(field), field.shape, field.encoding, field.optional, field.sequence


def _comparable(default: Any) -> Any:
    """A default in a form for `==`: an array equals the list of its values, NaN equals NaN, and 0 is not 0.0."""
    if isinstance(default, Ragged):
        return Ragged, _comparable(default.to_list())
    if hasattr(default, "tolist"):
        default = default.tolist()
    if isinstance(default, list | tuple):
        return type(default), [_comparable(item) for item in default]
    if isinstance(default, float | complex):
        return type(default), default.real.hex(), default.imag.hex()
    return type(default), default


def _lacks_axis_of_steps(shape: Any) -> bool:
    return isinstance(shape, tuple) and (not shape or isinstance(shape[0], int))


Schema: TypeAlias = Mapping[str, Field]


def check_encoding(encoding: str | None) -> str | None:
    if encoding not in _ENCODINGS:
        raise SchemaError(f"encoding must be 'list', 'raw' or 'tensor'; got {encoding!r}")
    return encoding


def _parse_dtype(dtype: Any) -> Any:
    """A dtype as a Field keeps it: None, "bytes", "str" or a NumPy dtype in native byte order."""
    if dtype is None:
        return None
    if dtype is int or (isinstance(dtype, str) and dtype == "int"):
        return dtypes.PYTHON_INT
    try:
        parsed = numpy_dtype(dtype) if isinstance(dtype, str) and dtype == "bfloat16" else np.dtype(dtype)
    except TypeError:
        raise SchemaError(f"a Field's dtype is a NumPy dtype, 'bytes' or 'str'; got {dtype!r}") from None
    if parsed.name in ("datetime64", "timedelta64"):
        raise SchemaError(f"a time needs a unit, as in '{parsed.name}[ns]'")
    if parsed.kind in "SUT":
        return "bytes" if parsed.kind == "S" else "str"
    return numpy_dtype(dtypes.name_of(parsed))


def _parse_shape(shape: Any) -> Any:
    """A shape as a Field keeps it: None, a feature's name, or a tuple in which -1 has become None."""
    if shape is None or isinstance(shape, str):
        return shape
    try:
        sizes = shape if np.iterable(shape) else [shape]
        parsed = tuple(size if size is None or isinstance(size, str) else operator.index(size) for size in sizes)
    except TypeError:
        raise SchemaError(f"a Field's shape holds integers, None or feature names; got {shape!r}") from None
    if any(isinstance(size, int) and size < -1 for size in parsed):
        raise SchemaError(f"a Field's shape has no negative sizes; got {shape!r}")
    return tuple(None if size == -1 else size for size in parsed)


UNDECLARED = Field()


def check_schema(schema: Schema | None) -> dict[str, Field]:
    """Check a user's schema, and return a copy that they cannot change."""
    if schema is not None and not isinstance(schema, Mapping):
        raise SchemaError(f"a schema maps names to Fields, as in {{'x': Field('float32', (2, 10))}}; got {schema!r}")
    for name, field in (schema or {}).items():
        if not isinstance(field, Field):
            raise SchemaError(f"expected a Field, such as Field('float32', (2, 10)); got {field!r}", feature=name)
    return dict(schema or {})


def dtype_name(field: Field) -> str | None:
    if field.dtype is None or isinstance(field.dtype, str):
        return field.dtype
    return dtypes.name_of(field.dtype)


def dimension_names(field: Field) -> list[str]:
    """The features that hold this one's shape."""
    if isinstance(field.shape, str):
        return [field.shape]
    return [size for size in field.shape or () if isinstance(size, str)]


def literal_shape(field: Field) -> Shape | None:
    """The declared shape, unless other features hold it."""
    return None if field.shape is None or dimension_names(field) else field.shape  # type: ignore[return-value]


def may_be_absent(field: Field) -> bool:
    """Whether the Field itself allows a record to lack the feature."""
    shape_varies = isinstance(field.shape, tuple) and None in field.shape
    return field.optional or field.default is not None or shape_varies


def is_required(field: Field) -> bool:
    """Whether every record must have the feature."""
    return field.shape is not None and not may_be_absent(field)


def check_present(required: Iterable[str], present: set[str]) -> None:
    for name in required:
        if name not in present:
            advice = "check the name, or give its Field a default or optional=True"
            others = f"The features present are: {list_names(present)}"
            raise SchemaError(worded(f"missing; {advice}. {others}", f"missing. {others}"), feature=name)


def matches(shape: Shape, pattern: Shape) -> bool:
    """Whether a shape fits a pattern, in which None stands for any size."""
    if len(shape) != len(pattern):
        return False
    return all(wanted is None or size == wanted for size, wanted in zip(shape, pattern, strict=True))


def resolve_shape(count: int, stored: tuple[int, ...] | None, declared: Shape | None) -> tuple[int, ...]:
    """The shape of `count` values, from the shape that was stored with them and the one that is declared."""
    if declared is None:
        if stored is not None:
            return stored
        return () if count == 1 else (count,)
    if stored is not None and len(stored) == len(declared):
        if not matches(stored, declared):
            raise SchemaError(f"the stored shape is {stored}, but the Field declares {declared}")
        return stored
    known = math.prod(size for size in declared if size is not None)
    if declared.count(None) > 1:
        raise SchemaError(f"no shape is stored, and {declared} leaves more than one dimension open")
    shape = tuple(count // max(known, 1) if size is None else size for size in declared)
    if math.prod(shape) != count:
        raise SchemaError(f"the record has {count} values, which do not fill the declared shape {declared}")
    return shape
