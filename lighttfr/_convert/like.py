"""The schema of an existing file, for JSON that is to be stored as that file is.

JSON keeps neither dtypes nor feature lists. `Template` brings them back, and undoes what `json_lines.to_line` did to
the values that JSON has no type for.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .. import Field, SchemaError, TFRecordError
from .._schema.companions import SUFFIXES
from .._schema.field import dtype_name
from .columns import Scan
from .progress import Progress
from .sources import Sources
from .stored_names import search


@dataclass(frozen=True)
class Template:
    """The Fields of a file's features, and the companions that a writer might add but that the file never has."""

    fields: dict[str, Field]
    absent_companions: frozenset[str]

    @staticmethod
    def of(sources: Sources, progress: Progress) -> "Template":
        scan = Scan(sources, None, progress)
        fields = scan.settle_schema()
        if not fields:
            raise TFRecordError("it has no features to take a schema from", path=next(iter(scan.reader.paths), None))
        if sources.tfds:
            # A copy has no features.json, so it needs companions to keep these types.
            return Template(fields, frozenset())
        possible = {name + suffix for name in fields for suffix in SUFFIXES}
        with sources.blocks() as blocks:
            return Template(fields, frozenset(possible - search(blocks, possible)))


def from_json(value: Any, field: Field) -> Any:
    """A value from JSON in the form that a writer takes for this Field."""
    name = dtype_name(field)
    if value is None or name is None:
        return value
    if name == "bytes":
        value = map_leaves(text_to_bytes, value)
    elif name.startswith("complex"):
        value = _to_complex(value)
    elif name.startswith(("datetime", "timedelta")):
        value = map_leaves(partial(_to_time, dtype=field.dtype), value)
    elif "float" in name:
        # Tools such as jq write a whole float as an integer.
        value = map_leaves(lambda leaf: _to_float(leaf) if type(leaf) is int else leaf, value)
    # A list of one value is read as a scalar until a longer one has been seen.
    if field.shape == (None,) and not field.sequence:
        return _as_list(value)
    if field.shape == (None, None) and field.sequence and type(value) is list:
        return list(map(_as_list, value))
    return value


def map_leaves(change: Callable[[Any], Any], value: Any) -> Any:
    """Nested lists, with each item that is not a list changed."""
    if type(value) is list:
        return [map_leaves(change, item) for item in value]
    return change(value)


def text_to_bytes(leaf: Any) -> Any:
    try:
        return leaf.encode() if type(leaf) is str else leaf
    except UnicodeEncodeError as error:
        raise SchemaError(f"a string cannot be stored as UTF-8 ({error.reason})") from None


def _as_list(value: Any) -> list[Any]:
    return value if type(value) is list else [value]


def _to_float(number: float) -> float:
    try:
        return float(number)
    except OverflowError:
        raise SchemaError("an integer is too large for any float") from None


def _to_complex(value: Any) -> Any:
    if type(value) is list and all(type(item) is list for item in value):
        return list(map(_to_complex, value))
    if type(value) is not list or len(value) != 2 or not all(type(part) in (int, float) for part in value):
        raise SchemaError("a complex number is written as [real, imaginary]")
    return complex(*map(_to_float, value))


def _to_time(leaf: Any, dtype: Any) -> Any:
    """A timedelta64 is a count of its unit. A datetime64 keeps the unit of its text, so that the writer checks it."""
    try:
        if dtype.kind == "M" and type(leaf) is str:
            time = np.datetime64(leaf)
            return time.astype(dtype) if np.isnat(time) else time
        if dtype.kind == "m" and type(leaf) is int:
            return np.array(leaf, np.int64).view(dtype)[()]
    except (ValueError, OverflowError):
        pass
    raise SchemaError(f"{leaf!r:.60} is not a {dtype}")
