"""JSON Lines, out and in.

The output is strict JSON. What JSON lacks is written as an object with one special key: "$base64" for bytes that are
not UTF-8, and "$float" for NaN and the infinities.

JSON has no dtypes, and a feature's last value may be the one that makes it a float. So reading takes two passes: the
first notes which kinds of value each feature has and chooses a dtype that holds them all, and the second writes. A
`Template` settles that for the features that it has. A file that is one array of objects is read like their lines.
"""

import base64
import gzip
import json
import math
import zlib
from collections import defaultdict
from collections.abc import Callable, Container, Iterator
from functools import cache
from typing import IO, Any

import numpy as np

from .. import Field, Ragged, SchemaError, TFRecordError, Writer
from .._errors import list_names, locate, warn
from .._records.names import is_gzip_name
from .._schema.field import is_required
from .json_array import ArrayReader, starts_array
from .like import Template, from_json, map_leaves, text_to_bytes
from .progress import Progress
from .selection import Selection
from .sources import Sources
from .text import printable

_BYTES_KEY = "$base64"
_FLOAT_KEY = "$float"
_NOT_FINITE = ("NaN", "Infinity", "-Infinity")
_EXACT_IN_FLOAT64 = 2**53

# The kinds of value, as an error words them. A "long" integer is one that a float64 may not hold exactly.
_BOOL = "true or false"
_INTEGER = "an integer"
_NEGATIVE = "a negative integer"
_LONG = "a long integer"
_LONG_NEGATIVE = "a long negative integer"
_PAST_INT64 = "an integer past int64"
_FLOAT = "a float"
_STRING = "a string"
_BYTES = "bytes"
# This one has no bearing on the dtype: it makes the feature a feature list.
_UNEVEN = "lists of unequal length"

_KIND_OF_TYPE = {bool: _BOOL, float: _FLOAT, str: _STRING, bytes: _BYTES}
# In order of preference: a feature gets the first dtype that holds all its kinds.
_KINDS_HELD = {
    "bool": {_BOOL},
    "int64": {_INTEGER, _NEGATIVE, _LONG, _LONG_NEGATIVE},
    "uint64": {_INTEGER, _LONG, _PAST_INT64},
    "float64": {_INTEGER, _NEGATIVE, _FLOAT},
    "str": {_STRING},
    "bytes": {_STRING, _BYTES},
}


def export_records(sources: Sources, path: str, features: list[str] | None, progress: Progress) -> int:
    """Write a line for each record, and return their number."""
    open_file = gzip.open if is_gzip_name(path) else open
    total = 0
    with open_file(path, "wb") as file:
        for example in progress.track(sources.examples(features)):
            file.write(to_line(example).encode() + b"\n")
            total += 1
    return total


def to_line(example: dict[str, Any]) -> str:
    """An example as one line of JSON, with every unprintable character escaped."""
    values = {name: _to_json(value) for name, value in example.items()}
    return printable(json.dumps(values, ensure_ascii=False, allow_nan=False), json.dumps)


def _to_json(value: Any) -> Any:
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return {_BYTES_KEY: base64.b64encode(value).decode()}
    if isinstance(value, float):
        return value if math.isfinite(value) else {_FLOAT_KEY: json.dumps(value)}
    if isinstance(value, Ragged | list):
        return list(map(_to_json, value))
    return _numpy_to_json(value)


def _numpy_to_json(value: Any) -> Any:
    """A NumPy array or scalar."""
    kind = value.dtype.kind
    if kind in "biu":
        return value.tolist()
    if kind == "c":
        return _to_json(np.stack([value.real, value.imag], axis=-1))
    if kind == "M":
        return np.asarray(value).astype(str).tolist()
    if kind == "m":
        return np.asarray(value).astype(np.int64).tolist()
    if kind == "O":
        return _to_json(value.tolist())
    with np.errstate(invalid="ignore"):  # Casting a signalling NaN would warn.
        floats = value.astype(np.float64).tolist()
    if isinstance(floats, list) and np.isfinite(value).all():
        return floats
    return _to_json(floats)


def import_records(
    sources: Sources,
    open_writer: Callable[..., Writer],
    selection: Selection,
    template: Template | None,
    progress: Progress,
) -> None:
    """Write a record for each object, to the writer that `open_writer(schema=...)` returns."""
    # For each feature, the kinds of value that it has, and the line where each first occurs.
    first_places: dict[str, dict[str, str]] = defaultdict(dict)
    has_records = False
    for place, example in progress.track(_examples(sources, selection)):
        has_records = True
        for name, value in example.items():
            for kind in _kinds_in(value):
                first_places[name].setdefault(kind, place)
            if template and value is not None:
                # An empty list has no kind of its own, but gets one from the template.
                first_places.setdefault(name, {})
    for name in selection.features or ():
        if name not in first_places and selection.keeps(name):
            raise SchemaError("no line has a value for it", feature=name)
    given = template.fields if template else {}
    if has_records:
        _warn_of_absent({name: field for name, field in given.items() if selection.keeps(name)}, first_places)
    schema = {name: _choose_field(name, places, given.get(name)) for name, places in first_places.items()}
    bytes_features = {name for name, places in first_places.items() if _BYTES in places}

    with open_writer(schema=schema) as writer:
        for place, example in progress.track(_examples(sources, selection)):
            try:
                writer.write(_for_writer(example, given, bytes_features))
            except SchemaError as error:
                error.path = place
                raise


def _warn_of_absent(given: dict[str, Field], present: Container[str]) -> None:
    if absent := [name for name, field in given.items() if is_required(field) and name not in present]:
        warn(f"no line has these features of the schema, so they are left out: {list_names(absent)}")


def _for_writer(example: dict[str, Any], given: dict[str, Field], bytes_features: set[str]) -> dict[str, Any]:
    for name in example.keys() & (given.keys() | bytes_features):
        try:
            if name in bytes_features:
                example[name] = map_leaves(text_to_bytes, example[name])
            if name in given:
                example[name] = from_json(example[name], given[name])
        except SchemaError as error:
            raise locate(error, feature=name) from None
    return example


def _examples(sources: Sources, selection: Selection) -> Iterator[tuple[str, dict[str, Any]]]:
    """The place and the features of each object."""
    decoder = json.JSONDecoder(object_pairs_hook=_from_object)
    reads = cache(selection.reads)
    for name, stream in sources.files():
        text: Any = gzip.GzipFile(fileobj=stream, mode="rb") if is_gzip_name(name) else stream
        try:
            read_objects = _objects_in_array if starts_array(text) else _objects_on_lines
            for place, example in read_objects(text, name, decoder):
                yield place, {key: value for key, value in example.items() if reads(key)}
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise TFRecordError(f"it cannot be read as gzip: {error}", path=name) from None


def _objects_in_array(stream: IO[bytes], name: str, decoder: json.JSONDecoder) -> Iterator[tuple[str, Any]]:
    items = ArrayReader(stream, name, decoder)
    try:
        for item in items:
            if not isinstance(item, dict):
                raise SchemaError('each line, or each item of one array, must be one object, as in {"x": 1}')
            yield items.place, item
    except (ValueError, RecursionError) as error:
        raise _unreadable(error, items.place) from None


def _objects_on_lines(stream: IO[bytes], name: str, decoder: json.JSONDecoder) -> Iterator[tuple[str, Any]]:
    for number, line in enumerate(stream, 1):
        place = f"{name}, line {number}"
        try:
            text = line.decode("utf-8-sig").rstrip()
            if not text:
                continue
            example = decoder.decode(text)
        except (ValueError, RecursionError) as error:
            raise _unreadable(error, place) from None
        if not isinstance(example, dict):
            raise SchemaError('each line must hold one object, as in {"x": 1}', path=place)
        yield place, example


def _unreadable(error: Exception, place: str) -> SchemaError:
    if isinstance(error, UnicodeDecodeError):
        cause = "the text is not UTF-8; save the file as UTF-8"
    elif isinstance(error, json.JSONDecodeError):
        cause = f"not valid JSON at column {error.colno} ({error.msg}); each line must hold one whole object"
    elif isinstance(error, RecursionError):
        cause = "the line is nested too deeply for the recursion limit"
    else:
        cause = str(error)
    return SchemaError(cause, path=place)


def _from_object(pairs: list[tuple[str, Any]]) -> Any:
    """Turn a JSON object into the bytes or float that it stands for, or else into a flat dict of features.

    The decoder calls this from the inside out, so the objects within this one are flat already.
    """
    if len(pairs) == 1:
        key, value = pairs[0]
        if key == _BYTES_KEY and isinstance(value, str):
            return base64.b64decode(value, validate=True)
        if key == _FLOAT_KEY and value in _NOT_FINITE:
            return float(value)
    flat: dict[str, Any] = {}
    for key, value in pairs:
        for name, leaf in _features_under(key, value):
            if name in flat:
                raise ValueError(f"the name {name!r} occurs twice")
            flat[name] = leaf
    return flat


def _features_under(key: str, value: Any) -> list[tuple[str, Any]]:
    """The names and values that one member of an object becomes: "a/b" for `{"a": {"b": 1}}`."""
    if type(value) is list and value and all(type(item) is dict for item in value):
        value = _transpose(key, value)
    if type(value) is dict:
        return [(f"{key}/{inner_key}", leaf) for inner_key, leaf in value.items()]
    return [(key, value)]


def _transpose(key: str, objects: list[dict[str, Any]]) -> dict[str, Any]:
    """Turn a list of objects into an object of lists."""
    if any(item.keys() != objects[0].keys() for item in objects):
        raise ValueError(f"the objects in the list {key!r} differ in their keys, so their values would not line up")
    return {name: [item[name] for item in objects] for name in objects[0]}


def _kinds_in(value: Any) -> set[str]:
    """The kinds of value in a scalar or in nested lists. A null has none."""
    if type(value) is int:
        return {_kind_of_integer(value)}
    if type(value) in _KIND_OF_TYPE:
        return {_KIND_OF_TYPE[type(value)]}
    if type(value) is not list:
        return set()
    # Flat lists are the long ones, so they are judged without a call for each item.
    types = set(map(type, value))
    if types == {int}:
        return {_kind_of_integer(min(value)), _kind_of_integer(max(value))}
    if types <= _KIND_OF_TYPE.keys():
        return {_KIND_OF_TYPE[item_type] for item_type in types}
    kinds = {kind for item in value for kind in _kinds_in(item)}
    if types == {list} and len(set(map(len, value))) > 1:
        kinds.add(_UNEVEN)
    return kinds


def _kind_of_integer(value: int) -> str:
    if value < -_EXACT_IN_FLOAT64:
        return _LONG_NEGATIVE
    if value < 0:
        return _NEGATIVE
    if value <= _EXACT_IN_FLOAT64:
        return _INTEGER
    if value < 2**63:
        return _LONG
    return _PAST_INT64


def _choose_field(name: str, first_places: dict[str, str], given: Field | None) -> Field:
    """The given Field, or one that holds all of a feature's kinds. If none does, the error names two lines."""
    if given and given.dtype is not None:
        return given
    seen: list[str] = []
    dtype = None
    for kind, place in first_places.items():
        if kind == _UNEVEN:
            continue
        dtype = _dtype_for({*seen, kind})
        if dtype is None:
            other = next(earlier for earlier in seen if not _dtype_for({earlier, kind}))
            cause = f"{kind} here, but {other} at {first_places[other]}; no dtype holds both exactly"
            raise SchemaError(cause, path=place, feature=name)
        seen.append(kind)
    return Field(dtype, sequence=_UNEVEN in first_places or bool(given and given.sequence))


def _dtype_for(kinds: set[str]) -> str | None:
    for dtype, held in _KINDS_HELD.items():
        if kinds <= held:
            return dtype
    return None
