"""The options of `save` that say what a feature is, and the user's values brought into line with them.

Class names become their numbers, and the steps of an episode become one value for each feature, with the steps on its
first axis. All else is left for the core to convert.
"""

import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from .._chunks import Chunk
from .._errors import SchemaError, TFRecordError, list_names, locate
from .._schema import ragged
from .._schema.field import UNDECLARED, Field, Schema, check_schema, literal_shape
from .._schema.values import Value, as_value, is_listlike
from .._write.inputs import as_columns, as_example, is_example


class Marks:
    """Which features are class labels, encoded images or parts of steps, and which have a Field.

    `class_names` has the names of each label that has any, and `class_counts` the number of classes of all.
    """

    def __init__(
        self,
        classes: Mapping[str, Sequence[str] | int] | None,
        images: Iterable[str] | str | None,
        steps: str | None,
        schema: Schema | None,
    ) -> None:
        if not isinstance(classes, Mapping | None):
            raise TypeError("classes has the class names of each feature, as in {'label': ['cat', 'dog']}")
        if not isinstance(steps, str | None):
            raise TypeError(f"steps is the name under which each episode has its steps, such as 'steps'; got {steps!r}")
        self.steps = steps
        self.images = {images} if isinstance(images, str) else set(images or ())
        self.class_names: dict[str, list[str]] = {}
        self.class_counts: dict[str, int] = {}
        for name, given in (classes or {}).items():
            if isinstance(given, int | np.integer):
                self.class_counts[name] = operator.index(given)
            else:
                self.class_names[name] = _check_class_names(name, given)
                self.class_counts[name] = len(self.class_names[name])
        self._class_numbers = {
            name: {text.encode(): number for number, text in enumerate(names)}
            for name, names in self.class_names.items()
        }
        # How a value is stored is for TFDS's rules to decide.
        self.schema = {
            name: Field(
                None if name in self.class_counts else field.dtype, literal_shape(field), sequence=field.sequence
            )
            for name, field in check_schema(schema).items()
        }

    def is_step(self, name: str) -> bool:
        return self.steps is not None and isinstance(name, str) and name.startswith(self.steps + "/")

    def is_sequence(self, name: str) -> bool:
        """Whether the items of one value may differ in length."""
        return self.is_step(name) or self.schema.get(name, UNDECLARED).sequence

    def check_all_occur(self, names: Iterable[str]) -> None:
        """Refuse an option that names no feature."""
        names = set(names)
        present = f"The features are: {list_names(names)}"
        for option, marked in (("classes", self.class_counts), ("images", self.images), ("schema", self.schema)):
            if unknown := set(marked) - names:
                raise SchemaError(f"{option} names {list_names(unknown)}, which no record has. {present}")
        if self.steps is not None and not any(map(self.is_step, names)):
            raise SchemaError(f"no record has any steps under {self.steps!r}. {present}")

    def apply(self, chunk: Chunk) -> Chunk:
        """The same records. In an example, all values are converted already, and those that are missing left out."""
        values = _without_parts(chunk.values)
        if not chunk.is_example:
            self._spread_column_of_steps(values)
            return Chunk({name: self._column(name, column) for name, column in values.items()})
        if self.steps in values:
            values = as_example({**values, self.steps: self._transposed(values[self.steps])})
        converted = {name: self._value(name, value) for name, value in values.items()}
        return Chunk({name: value for name, value in converted.items() if value is not None}, is_example=True)

    def _value(self, name: str, given: Any) -> Value | None:
        try:
            value = as_value(given, self.is_sequence(name))
            if value is None:
                return None
            value = self._numbered(name, value)
        except TFRecordError as error:
            raise locate(error, feature=name) from None
        # As a feature list, one episode's steps may be alike and the next one's differ in length.
        return value._replace(sequence=True) if self.is_step(name) and value.data.shape else value

    def _column(self, name: str, column: Any) -> Any:
        if self.is_step(name) and is_listlike(column):
            return [self._value(name, item) for item in column]
        if name not in self._class_numbers:
            return column
        size, columns = as_columns({name: column}, self.is_sequence)
        converted = columns[name]
        if converted.rows is None and isinstance(converted.data, Value):
            return self._numbered(name, converted.data).data
        return [self._value(name, item) for item in converted.values(0, size)]

    def _numbered(self, name: str, value: Value) -> Value:
        """A value with the names of classes replaced by their numbers."""
        if name not in self._class_numbers or value.dtype not in ("str", "bytes"):
            return value
        numbers, texts = self._class_numbers[name], ragged.leaves(value.data)
        try:
            found = np.array([numbers[text] for text in texts.flat], np.int64).reshape(texts.shape)
        except KeyError as error:
            unknown, known = error.args[0].decode(errors="replace"), list_names(self.class_names[name])
            raise SchemaError(f"{unknown!r} is none of its classes, which are {known}", feature=name) from None
        return Value("int64", ragged.with_leaves(value.data, found), value.sequence)

    def _spread_column_of_steps(self, columns: dict[str, Any]) -> None:
        """Replace a column of whole episodes' steps by a column for each of their features."""
        if self.steps is None or self.steps not in columns:
            return
        episodes = [as_example({self.steps: self._transposed(steps)}) for steps in columns.pop(self.steps)]
        for name in dict.fromkeys(name for episode in episodes for name in episode):
            # In a list of examples, some may have given their steps by feature already.
            given = columns.get(name, [None] * len(episodes))
            columns[name] = [episode.get(name, other) for episode, other in zip(episodes, given, strict=True)]

    def _transposed(self, steps: Any) -> Any:
        """One episode's steps as a mapping with a list for each feature."""
        if steps is None or is_example(steps):
            return steps or {}
        try:
            if not isinstance(steps, Iterable):
                raise SchemaError(f"steps are a list of mappings or a mapping of arrays, not {type(steps).__name__}")
            # A generator may fill the same array again.
            rows = [{name: _own(value) for name, value in as_example(step).items()} for step in steps]
        except TFRecordError as error:
            raise locate(error, feature=self.steps) from None
        for number, row in enumerate(rows):
            if differing := row.keys() ^ rows[0].keys():
                reason = f"step {number} and step 0 differ in {list_names(differing)}, but all need the same features"
                raise SchemaError(reason, feature=self.steps)
        return {name: [row[name] for row in rows] for name in rows[0]} if rows else {}


def _without_parts(values: Mapping[str, Any]) -> dict[str, Any]:
    """Drop the "x/value" and "x/shape" that `load` gives beside "x", so that what it gives can be saved again."""
    kept = dict(values)
    for name in values:
        value_key, shape_key = f"{name}/value", f"{name}/shape"
        if value_key in kept and shape_key in kept and _are_same_arrays(values[name], values[value_key]):
            del kept[value_key], kept[shape_key]
    return kept


def _are_same_arrays(a: Any, b: Any) -> bool:
    """Whether two arrays of numbers, or two columns of them, have the same bits."""
    if all(isinstance(one, np.ndarray) and not one.dtype.hasobject for one in (a, b)):
        return bool((a.dtype, a.shape, a.tobytes()) == (b.dtype, b.shape, b.tobytes()))
    are_columns = all(isinstance(one, list | np.ndarray | ragged.Ragged) for one in (a, b))
    return are_columns and len(a) == len(b) and all(map(_are_same_arrays, a, b))


def _own(value: Any) -> Any:
    return value.copy() if isinstance(value, np.ndarray) else value


def _check_class_names(feature: str, classes: Any) -> list[str]:
    """TFDS keeps a name on each line of a file, and strips them when it reads that."""
    if isinstance(classes, str | set | frozenset | Mapping) or not isinstance(classes, Iterable):
        raise SchemaError("its classes are a list of names in the order of their numbers, or a count", feature=feature)
    names = list(classes)
    for name in names:
        if not isinstance(name, str) or not name or name != name.strip() or "\n" in name or "\r" in name:
            raise SchemaError(
                f"a class name is one line of text with no space around it; got {name!r}", feature=feature
            )
    if len(set(names)) < len(names):
        raise SchemaError("two of its classes have the same name", feature=feature)
    return list(map(str, names))
