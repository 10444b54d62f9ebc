"""What all records of a dataset have in common, which must be known before the first is written.

TFDS stores no shapes or dtypes in a record, so how a value is stored depends on whether any other record differs.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from .._errors import SchemaError, TFRecordError, locate
from .._schema import dtypes, ragged
from .._schema.field import UNDECLARED, Field, Shape, dtype_name, literal_shape, matches
from .._schema.ragged import Ragged
from .._schema.values import Value
from .._write.inputs import InputColumn
from ._images import ImageHeader, covering_header, read_header
from ._marks import Marks


@dataclass
class Profile:
    """What the values of one feature have shown so far.

    dtypes, dtypes_of_empty: those of the values that hold something, and of those that do not.
    shape: covers all values, with None where they differ. It is None itself while all have been `[]`.
    has_no_rows: whether some value was `[]`, which fits any shape whose first dimension varies.
    is_sequence, is_ragged: whether some value was a feature list, and whether its items differed in length.
    """

    declared: Field
    records: int = 0
    dtypes: set[str] = field(default_factory=set)
    dtypes_of_empty: set[str] = field(default_factory=set)
    largest_integer: int = 0
    shape: Shape | None = None
    has_no_rows: bool = False
    is_sequence: bool = False
    is_ragged: bool = False
    image: ImageHeader | None = None

    def dtype(self) -> str:
        """The one dtype of all values."""
        if declared := dtype_name(self.declared):
            return declared
        found = self.dtypes or self.dtypes_of_empty
        if not found:
            raise SchemaError("all its values are [], which has no dtype; declare one with schema={name: Field(dtype)}")
        if found == set(dtypes.TEXT):
            return "bytes"
        if len(found) > 1:
            found = {self._promoted(name, found) for name in found}
        if len(found) > 1:
            raise SchemaError(
                f"its values are {' and '.join(sorted(found))}, but TFDS has one dtype for a feature; "
                "convert them, or declare one with schema={name: Field(dtype)}"
            )
        return next(iter(found))

    def _promoted(self, name: str, others: set[str]) -> str:
        """As in `lighttfr.save`, integers among floats are floats, provided that none changes."""
        target = dtypes.promote_for_writing(name, others)
        is_exact = target == name or self.largest_integer <= 2 ** (np.finfo(target).nmant + 1)
        return target if is_exact else name

    def final_shape(self) -> Shape:
        """The declared shape, or else the one that covers all values."""
        shape = self.shape
        if self.has_no_rows:
            if shape == ():
                raise _differing_ranks((), (0,))
            shape = (None, *(shape or ())[1:])
        declared = literal_shape(self.declared)
        if declared is None:
            return shape or ()
        if self.shape is not None and not matches(shape or (), declared):
            raise SchemaError(f"its values have the shape {shape}, but the Field declares {declared}")
        return declared


class Survey:
    """A `Profile` of each feature, over the `records` that it has been shown."""

    def __init__(self, marks: Marks) -> None:
        self.marks = marks
        self.profiles: dict[str, Profile] = {}
        self.records = 0

    def add_example(self, example: Mapping[str, Value]) -> None:
        self.records += 1
        for name, value in example.items():
            self._add(name, value, value.data.shape, 1)

    def add_columns(self, size: int, columns: Mapping[str, InputColumn]) -> None:
        self.records += size
        for name, column in columns.items():
            if isinstance(column.data, list):
                for value in column.data:
                    self._add(name, value, value.data.shape, 1)
            # A column that is missing throughout is no feature, but one of an empty split still shows its type.
            elif len(column.data.data) or not size:
                self._add(name, column.data, column.data.data.shape[1:], len(column.data.data))

    def _add(self, name: str, value: Value, shape: Shape, records: int) -> None:
        """Take in the values of this many records, which all have this shape."""
        if name not in self.profiles:
            self.profiles[name] = Profile(self.marks.schema.get(name, UNDECLARED))
        profile = self.profiles[name]
        profile.records += records
        try:
            _add_dtype(profile, value)
            self._add_shape(name, profile, value, shape)
            if name in self.marks.class_counts:
                _check_labels(value, self.marks.class_counts[name])
            if name in self.marks.images:
                _add_images(profile, value)
        except TFRecordError as error:
            raise locate(error, feature=name) from None

    def _add_shape(self, name: str, profile: Profile, value: Value, shape: Shape) -> None:
        is_step = self.marks.is_step(name)
        if is_step and not shape:
            raise SchemaError("it needs a value for each step; keep what belongs to a whole episode outside the steps")
        profile.is_sequence |= value.sequence
        profile.is_ragged |= isinstance(value.data, Ragged) and None in shape[1:]
        if shape == (0,) and (is_step or value.dtype is None):
            profile.has_no_rows = True
        elif profile.shape is None:
            profile.shape = shape
        elif len(shape) != len(profile.shape):
            raise _differing_ranks(profile.shape, shape)
        elif shape != profile.shape:
            profile.shape = tuple(a if a == b else None for a, b in zip(shape, profile.shape, strict=True))


def _add_dtype(profile: Profile, value: Value) -> None:
    if value.dtype is None:
        return
    values = ragged.leaves(value.data)
    (profile.dtypes if values.size else profile.dtypes_of_empty).add(value.dtype)
    if values.size and values.dtype.kind in "iu":
        extremes = (values.min(), values.max()) if values.ndim else (values,)
        profile.largest_integer = max(profile.largest_integer, *(abs(int(extreme)) for extreme in extremes))


def _differing_ranks(a: Shape, b: Shape) -> SchemaError:
    return SchemaError(f"its values have the shapes {a} and {b}, but TFDS has one number of dimensions for a feature")


def _check_labels(value: Value, classes: int) -> None:
    numbers = ragged.leaves(value.data)
    if not numbers.size:
        return
    if numbers.dtype.kind not in "iub":
        raise SchemaError(f"a label is an integer, or a name if `classes` lists those; got {value.dtype}")
    # TFDS gives -1 to a record that has no label.
    for extreme in (int(numbers.min()), int(numbers.max())):
        if not -1 <= extreme < classes:
            raise SchemaError(f"the label {extreme} is none of its {classes} classes")


def _add_images(profile: Profile, value: Value) -> None:
    images = ragged.leaves(value.data)
    if images.size and value.dtype != "bytes":
        raise SchemaError(
            f"an image is the bytes of a PNG or JPEG file, not {value.dtype}; "
            "encode it, or leave it out of `images` to store it as it is"
        )
    for header in set(map(read_header, images.flat)):
        profile.image = covering_header(profile.image or header, header)
