"""A feature's value from the lists that TFDS stores for it, where no `Field` can say how to get from one to the other.

That is so for compressed tensors, for items whose shapes vary, for nested sequences, and for text, which TFDS does not
hold to UTF-8. The lists are first read flat, then cut into items, and the items are grouped by their sequences.
"""

import math
import sys
import zlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .._bytes import Array, offsets_of
from .._errors import DecodeError, SchemaError
from .._schema import dtypes, ragged
from .._schema.field import Field, Shape, matches, resolve_shape
from .._schema.ragged import Nested
from .._schema.values import decode_text
from .._wire import tensor
from ._features import Feature

_INTEGERS = Field("int64", (None,))


def needs_assembly(feature: Feature) -> bool:
    """Whether the stored lists must be put together here. Otherwise they are read by `field_of` alone."""
    if feature.is_nested or feature.stores_shapes or feature.encoding == "zlib":
        return True
    # Raw items are joined as they are read, which loses their number and their bounds unless they have one size.
    has_one_size = None not in feature.shape and 0 not in feature.shape
    return feature.encoding == "bytes" and bool(feature.lengths) and not has_one_size


def keeps_its_parts(feature: Feature) -> bool:
    """Whether "x/value" and "x/shape" come beside "x". The first release gave such a tensor under those names."""
    return feature.stores_shapes and feature.encoding == "bytes" and not feature.lengths


def field_of(feature: Feature) -> Field:
    """The dtype and shape that users get."""
    shape = feature.lengths + feature.shape
    optional = feature.optional and feature.dtype != "str"
    if not needs_assembly(feature):
        field = Field(feature.dtype, shape, optional=optional)
        encoding = "raw" if feature.encoding == "bytes" else "list"
        return field if feature.dtype in dtypes.TEXT else replace(field, encoding=encoding)
    ragged_axes = _count_ragged_axes(feature)
    if ragged_axes:
        shape = (None,) * (ragged_axes + 1) + shape[ragged_axes + 1 :]
    # "list" keeps a plain reader that is given this Field from taking compressed bytes for raw values.
    return Field(feature.dtype, shape, encoding="list", optional=optional, sequence=bool(ragged_axes))


def stored_fields(feature: Feature) -> dict[str, Field]:
    """How to read the lists that `assemble` takes."""
    if keeps_its_parts(feature):
        return {feature.values_key: Field(feature.dtype, feature.shapes_key, encoding="raw", optional=feature.optional)}
    is_numbers = feature.encoding == "none" and feature.dtype != "str"
    values = Field(feature.dtype if is_numbers else "bytes", (None,), encoding="list")
    return dict.fromkeys(feature.keys, _INTEGERS) | {feature.values_key: values}


def assemble(feature: Feature, lists: Mapping[str, Array], limit: int) -> Any:
    """One record's value. `limit` is the most bytes that it may inflate to."""
    if absent := [key for key in feature.keys if key not in lists]:
        raise SchemaError(f"the record lacks its part {absent[0]!r}")
    if keeps_its_parts(feature):
        _check_shape(lists[feature.values_key].shape, feature)
        return lists[feature.values_key]
    if feature.encoding == "none":
        return _group(_listed_items(feature, lists), feature, lists)
    items = _encoded_items(feature, lists, limit)
    if feature.lengths:
        return _group(_join(items, feature), feature, lists)
    if len(items) != 1:
        raise SchemaError(f"the record has {len(items)} encoded tensors for it, not one")
    return items[0][()]


def as_text(strings: Any) -> Any:
    """Bytes as str, alone or in an array, a `Ragged` or a list. A string that is not UTF-8 stays bytes."""
    if isinstance(strings, list):
        return list(map(as_text, strings))
    if isinstance(strings, bytes):
        try:
            return strings.decode()
        except UnicodeDecodeError:
            return strings
    leaves = ragged.leaves(strings)
    try:
        decoded = decode_text(leaves)
    except SchemaError:
        decoded = ragged.objects(as_text(leaves.ravel().tolist())).reshape(leaves.shape)
    return ragged.with_leaves(strings, decoded)


def _has_ragged_items(feature: Feature) -> bool:
    """Whether the items of its sequences can differ in their first dimension, and in that alone."""
    only_first_varies = feature.shape[:1] == (None,) and not feature.stores_shapes
    return only_first_varies and bool(feature.lengths) and feature.encoding != "none"


def _count_ragged_axes(feature: Feature) -> int:
    """How many levels of `Ragged` one record's value has."""
    if _has_ragged_items(feature):
        return len(feature.lengths)
    return max((level for level, length in enumerate(feature.lengths) if length is None), default=0)


def _listed_items(feature: Feature, lists: Mapping[str, Array]) -> Array:
    """The items of nested sequences, along the first axis."""
    values = lists[feature.values_key]
    count = sum(lists[feature.lengths_keys[-1]].tolist())
    values = tensor.reshape(values, resolve_shape(len(values), None, (count, *feature.shape)))
    return as_text(values) if feature.dtype == "str" else values


def _encoded_items(feature: Feature, lists: Mapping[str, Array], limit: int) -> list[Array]:
    strings = lists[feature.values_key].tolist()
    shapes: list[Any] = [feature.shape] * len(strings)
    if feature.stores_shapes:
        shapes = list(
            map(tuple, tensor.reshape(lists[feature.shapes_key], (len(strings), len(feature.shape))).tolist())
        )
    dtype = tensor.numpy_dtype(feature.dtype)
    items = []
    for string, shape in zip(strings, shapes, strict=True):
        _check_shape(shape, feature)
        if feature.encoding == "zlib":
            size = limit if None in shape else math.prod(shape) * dtype.itemsize
            string = _inflate(string, max(0, min(size, limit)))
            limit -= len(string)
        values = tensor.from_raw(np.frombuffer(bytearray(string), np.uint8), dtype)
        items.append(tensor.reshape(values, resolve_shape(len(values), None, shape)))
    return items


def _check_shape(shape: Shape, feature: Feature) -> None:
    if not matches(shape, feature.shape):
        raise SchemaError(f"the stored shape is {shape}, but the folder declares {feature.shape}")


def _inflate(data: bytes, most: int) -> bytes:
    inflater = zlib.decompressobj()
    try:
        content = inflater.decompress(data, min(most + 1, sys.maxsize))
    except zlib.error as error:
        raise DecodeError(f"its zlib stream is damaged ({error})") from None
    if len(content) > most:
        raise DecodeError(f"it inflates to more than the {most} bytes that its shape and max_record_size allow")
    if not inflater.eof:
        raise DecodeError("its zlib stream is cut short")
    return content


def _join(items: list[Array], feature: Feature) -> Nested:
    """Separate items along a first axis: as a `Ragged`, else as one array if they are alike, else as objects."""
    if not items:
        empty = np.empty([0, *(size or 0 for size in feature.shape)], tensor.numpy_dtype(feature.dtype))
        return ragged.from_dense(empty) if _has_ragged_items(feature) else empty
    if _has_ragged_items(feature):
        return ragged.from_rows(items)
    return np.stack(items) if len({item.shape for item in items}) == 1 else ragged.objects(items)


def _group(items: Nested, feature: Feature, lists: Mapping[str, Array]) -> Nested:
    """Put items into the sequences around them, from the innermost out."""
    for key, declared in reversed(list(zip(feature.lengths_keys, feature.lengths[1:], strict=True))):
        lengths = lists[key]
        if lengths.min(initial=0) < 0 or sum(lengths.tolist()) != len(items):
            raise DecodeError(f"the lengths in {key!r} do not add up to its {len(items)} items")
        if declared is not None and (lengths != declared).any():
            raise SchemaError(f"the lengths in {key!r} are not all {declared}, as the folder declares")
        if declared is not None and isinstance(items, np.ndarray):
            items = items.reshape(len(lengths), declared, *items.shape[1:])
        else:
            items = ragged.unchecked(items, offsets_of(lengths))
    if feature.lengths[0] not in (None, len(items)):
        raise SchemaError(f"the sequence has {len(items)} items, but the folder declares {feature.lengths[0]}")
    return items
