"""JSON Lines, out and in. Reading takes two passes, since a feature's last value may be what makes it a float."""

import base64
import gzip
import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .. import Field, Ragged, Reader, SchemaError, Writer
from ._columns import expect_widening
from ._sources import Sources
from ._terminal import printable, progress

_BYTES, _FLOAT = "$base64", "$float"
_NOT_FINITE = ("NaN", "Infinity", "-Infinity")
_EXACT_IN_FLOAT64 = 2**53

# For each dtype, the kinds of value that it holds. The first that holds all of a feature's is chosen.
_DTYPES = {
    "bool": {"true or false"},
    "int64": {"an integer", "a negative integer", "a long integer", "a long negative integer"},
    "uint64": {"an integer", "a long integer", "an integer past int64"},
    "float64": {"an integer", "a negative integer", "a float"},
    "str": {"a string"},
    "bytes": {"a string", "bytes"},
}
_KINDS = {bool: "true or false", float: "a float", str: "a string", bytes: "bytes"}
_UNEVEN = "lists of unequal length"


def to_line(example: dict[str, Any]) -> str:
    line = json.dumps({name: _to_json(value) for name, value in example.items()}, ensure_ascii=False, allow_nan=False)
    return printable(line, json.dumps)


def export_records(sources: Sources, path: str, features: list[str] | None) -> int:
    expect_widening()
    total = 0
    with (gzip.open if _is_gzip(path) else open)(path, "wb") as file:
        for example in progress(Reader(sources.rewound(), features=features)):
            file.write(to_line(example).encode() + b"\n")
            total += 1
    return total


def import_records(sources: Sources, open_writer: Callable[..., Writer], features: list[str] | None) -> None:
    first_places: dict[str, dict[str, str]] = defaultdict(dict)
    for place, example in progress(_examples(sources, features)):
        for name, value in example.items():
            for kind in _kinds_in(value):
                first_places[name].setdefault(kind, place)
    for name in set(features or ()) - first_places.keys():
        raise SchemaError("no line has a value for it", feature=name)
    with open_writer(schema={name: _field(name, places) for name, places in first_places.items()}) as writer:
        as_bytes = [name for name, places in first_places.items() if "bytes" in places]
        for place, example in progress(_examples(sources, features)):
            try:
                writer.write(example | {name: _encoded(example[name]) for name in as_bytes if name in example})
            except SchemaError as error:
                error.path = place
                raise


def _is_gzip(name: str) -> bool:
    return name.lower().endswith(".gz")


def _to_json(value: Any) -> Any:
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return {_BYTES: base64.b64encode(value).decode()}
    if isinstance(value, float):
        return value if math.isfinite(value) else {_FLOAT: json.dumps(value)}
    if isinstance(value, Ragged | list):
        return list(map(_to_json, value))
    kind = value.dtype.kind
    if kind in "biu":
        return value.tolist()
    if kind == "c":
        return _to_json(np.stack([value.real, value.imag], axis=-1))
    if kind in "mM":
        return np.asarray(value).astype(str if kind == "M" else np.int64).tolist()
    if kind == "O":
        return _to_json(value.tolist())
    with np.errstate(invalid="ignore"):  # Signalling NaNs.
        items = value.astype(np.float64).tolist()
    return items if isinstance(items, list) and np.isfinite(value).all() else _to_json(items)


def _examples(sources: Sources, features: list[str] | None) -> Iterator[tuple[str, dict[str, Any]]]:
    """The place and the features of each line that is not blank."""
    decoder = json.JSONDecoder(object_pairs_hook=_flatten)
    for name, stream in sources.files():
        for number, line in enumerate(gzip.open(stream) if _is_gzip(name) else stream, 1):  # noqa: SIM115
            place = f"{name}, line {number}"
            try:
                text = line.decode("utf-8-sig").rstrip()
                if not text:
                    continue
                example = decoder.decode(text)
            except UnicodeDecodeError:
                raise SchemaError("the text is not UTF-8; save the file as UTF-8", path=place) from None
            except json.JSONDecodeError as error:
                cause = f"not valid JSON at column {error.colno} ({error.msg}); each line must hold one whole object"
                raise SchemaError(cause + _advice(text), path=place) from None
            except RecursionError:
                raise SchemaError("the line is nested too deeply", path=place) from None
            except ValueError as error:
                raise SchemaError(str(error), path=place) from None
            if not isinstance(example, dict):
                raise SchemaError('each line must hold one object, as in {"x": 1}' + _advice(text), path=place)
            yield place, example if features is None else {key: example[key] for key in features if key in example}


def _advice(line: str) -> str:
    return ". `jq -c '.[]'` turns a JSON array into such lines" if line.startswith("[") else ""


def _flatten(pairs: list[tuple[str, Any]]) -> Any:
    """An object, whose inner objects have been through here already, as features or as the value that it stands for."""
    if len(pairs) == 1 and isinstance(text := pairs[0][1], str):
        if pairs[0][0] == _BYTES:
            return base64.b64decode(text, validate=True)
        if pairs[0][0] == _FLOAT and text in _NOT_FINITE:
            return float(text)
    flat: dict[str, Any] = {}
    for key, value in pairs:
        if type(value) is list and value and all(type(item) is dict for item in value):
            value = _transpose(key, value)
        for name, leaf in [(f"{key}/{k}", v) for k, v in value.items()] if type(value) is dict else [(key, value)]:
            if name in flat:
                raise ValueError(f"the name {name!r} occurs twice")
            flat[name] = leaf
    return flat


def _transpose(key: str, objects: list[dict[str, Any]]) -> dict[str, Any]:
    if any(item.keys() != objects[0].keys() for item in objects):
        raise ValueError(f"the objects in the list {key!r} differ in their keys, so their values would not line up")
    return {name: [item[name] for item in objects] for name in objects[0]}


def _kinds_in(value: Any) -> set[str]:
    if type(value) is int:
        if value < 0:
            return {"a negative integer" if value >= -_EXACT_IN_FLOAT64 else "a long negative integer"}
        return {
            "an integer past int64"
            if value >= 2**63
            else "a long integer"
            if value > _EXACT_IN_FLOAT64
            else "an integer"
        }
    if type(value) is not list:
        return {_KINDS[type(value)]} if type(value) in _KINDS else set()
    types = set(map(type, value))
    if types == {int}:
        return _kinds_in(min(value)) | _kinds_in(max(value))
    if types <= _KINDS.keys():
        return {_KINDS[kind] for kind in types}
    kinds = {kind for item in value for kind in _kinds_in(item)}
    return kinds | {_UNEVEN} if types == {list} and len(set(map(len, value))) > 1 else kinds


def _field(name: str, first_places: dict[str, str]) -> Field:
    seen: list[str] = []
    dtype = None
    for kind, place in first_places.items():
        if kind != _UNEVEN:
            dtype = _dtype_for({*seen, kind})
            if dtype is None:
                other = next(earlier for earlier in seen if not _dtype_for({earlier, kind}))
                cause = f"{kind} here, but {other} at {first_places[other]}; no dtype holds both exactly"
                raise SchemaError(cause, path=place, feature=name)
            seen.append(kind)
    return Field(dtype, sequence=_UNEVEN in first_places)


def _dtype_for(kinds: set[str]) -> str | None:
    return next((dtype for dtype, held in _DTYPES.items() if kinds <= held), None)


def _encoded(value: Any) -> Any:
    if type(value) is list:
        return list(map(_encoded, value))
    return value.encode() if type(value) is str else value
