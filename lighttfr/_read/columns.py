"""Decoded records as a dict of columns, shaped by the settled schema."""

import math
from functools import reduce
from typing import Any

import numpy as np

from .._bytes import Array, offsets_of
from .._errors import SchemaError
from .._schema import ragged
from .._wire.tensor import numpy_dtype
from .schema import InferredSchema
from .table import Column, Table
from .types import FeatureType, conform, depth, empty_value, merge

# Columns take room for missing values too. They may take this much, less if there are very many, or
# this many times what the values take.
_MOST_FILLER = 1 << 32
_MOST_FILLER_OF_MANY, _MANY = 1 << 28, 1000
_MOST_FILLER_RATIO = 100


def to_columns(tables: list[Table], settled: InferredSchema) -> dict[str, Any]:
    size = 0
    pieces: dict[str, list[tuple[int, Column]]] = {name: [] for name in settled.names()}
    for table in tables:
        for name, column in table.columns.items():
            pieces.setdefault(name, []).append((size, column))
        size += table.size
    # From here each piece is let go as soon as it has been copied.
    tables.clear()
    traits = {name: _trait(name, parts, settled) for name, parts in pieces.items()}
    if any(map(settled.may_lack, pieces)):
        _check_filler(pieces, traits, size)
    return {name: _column(name, pieces.pop(name), traits[name], size, settled) for name in sorted(pieces)}


def _trait(name: str, parts: list[tuple[int, Column]], settled: InferredSchema) -> FeatureType:
    if name in settled.traits or not parts:
        return settled.trait(name)
    return reduce(merge, [column.trait for _, column in parts])


def _check_filler(pieces: dict[str, list[tuple[int, Column]]], traits: dict[str, FeatureType], size: int) -> None:
    filler = held = 0
    for name, parts in pieces.items():
        trait = traits[name]
        cell = 8 * (math.prod(trait.shape) if depth(trait) == 0 else 1)  # type: ignore[arg-type]
        present = sum([len(column.rows) for _, column in parts])
        filler, held = filler + cell * (size - present), held + cell * present
    if filler > max(_MOST_FILLER_OF_MANY if len(pieces) > _MANY else _MOST_FILLER, _MOST_FILLER_RATIO * held):
        raise SchemaError(
            f"{len(pieces)} features over {size} records are so sparse that columns would be nearly all filler; "
            "iterate over a Reader, take smaller batches, or choose some with features=[...]"
        )


def _column(name: str, parts: list[tuple[int, Column]], trait: FeatureType, size: int, settled: InferredSchema) -> Any:
    levels = depth(trait)
    data: Any = [column.data for _, column in parts]
    if levels == 0 and parts and all(column.trait == trait and type(column.data) is np.ndarray for _, column in parts):
        data = np.concatenate(data) if len(data) > 1 else data[0]
    else:
        data = _join(data, trait)
    default = settled.default(name, trait) if name in settled.defaults else None
    if len(data) < size or (levels == 0 and default is None and settled.may_lack(name)):
        rows = np.concatenate([np.empty(0, np.int64), *(column.rows + start for start, column in parts)])
        if levels == 0:
            return _fill_dense(data, rows, size, default)
        if levels and default is None:
            lengths = np.zeros(size, np.int64)
            lengths[rows] = np.diff(data.row_splits)
            data = ragged.unchecked(data.values, offsets_of(lengths))
        else:
            held = dict(zip(rows.tolist(), data, strict=True))
            values = [held[row] if row in held else settled.default(name, trait) for row in range(size)]
            data = _join([values], trait)
    return ragged.unchecked(data.values, data.row_splits, trait.sequence) if levels else data


def _fill_dense(data: Array, rows: Array, size: int, default: Any) -> Array:
    filled = data
    if len(data) < size:
        filled = np.zeros((size, *data.shape[1:]), data.dtype)
        if default is not None:
            filled[...] = ragged.objects([default]) if isinstance(default, bytes | str) else default
        elif data.dtype == object:
            filled.fill("" if len(data) and data.size and isinstance(data.flat[0], str) else b"")
        filled[rows] = data
    if default is not None:
        return filled
    mask = np.ones(filled.shape, bool)
    mask[rows] = False
    return np.ma.MaskedArray(filled, mask)


def _join(parts: list[Any], trait: FeatureType) -> Any:
    """Pieces of a column, as one piece in the form that the trait calls for."""
    levels = depth(trait)
    if levels is None:
        return ragged.objects([None if value is None else conform(value, trait) for part in parts for value in part])
    assert trait.shape is not None and trait.dtype is not None
    dtype = numpy_dtype(trait.dtype)
    if not parts:
        empty = empty_value(trait)
        return ragged.unchecked(empty, np.zeros(1, np.int64)) if levels else np.empty((0, *empty.shape), dtype)
    shaped = [_in_form(part, trait, levels) for part in parts]
    shaped = [
        part if part.dtype == dtype else ragged.with_leaves(part, ragged.leaves(part).astype(dtype)) for part in shaped
    ]
    return shaped[0] if len(shaped) == 1 else ragged.concatenate(shaped)


def _in_form(data: Any, trait: FeatureType, levels: int) -> Any:
    if not isinstance(data, list):
        return ragged.from_dense(data) if levels and isinstance(data, np.ndarray) else data
    if levels:
        return ragged.from_rows([conform(value, trait) for value in data])
    assert trait.dtype is not None
    return ragged.objects(data) if isinstance(data[0], bytes | str) else np.array(data, numpy_dtype(trait.dtype))
