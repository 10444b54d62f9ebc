"""Decoded records as a dict each, shaped by the settled schema."""

from collections.abc import Iterable, Iterator
from itertools import repeat
from typing import Any

from .._schema.ragged import Ragged
from .record import DecodedRecord
from .schema import InferredSchema
from .table import Column, Table
from .types import FeatureType, conform, depth, empty_value, reshapes


def to_example(record: DecodedRecord, settled: InferredSchema) -> dict[str, Any]:
    """One record, which the schema covers already."""
    values = record.values
    for name, own in record.traits.items():
        trait = settled.traits.get(name, own)
        if trait is not own and reshapes(own, trait):
            values[name] = conform(values[name], trait)
    for name in (*record.kindless, *settled.defaults):
        if name not in values and (value := _stand_in(name, settled, name in record.kindless)) is not None:
            values[name] = value
    return {name: values[name] for name in sorted(values)}


def to_examples(table: Table, settled: InferredSchema) -> Iterator[dict[str, Any]]:
    names = sorted({*table.columns, *table.kindless, *settled.defaults})
    columns = [table.columns.get(name) for name in names]
    if names and all(column and len(column.rows) == table.size for column in columns):
        values = [_values(table.columns[name], settled.traits.get(name)) for name in names]
        return map(dict, map(zip, repeat(names), zip(*values, strict=True)))
    examples: list[dict[str, Any]] = [{} for _ in range(table.size)]
    for name, column in zip(names, columns, strict=True):
        if column:
            for row, value in zip(column.rows.tolist(), _values(column, settled.traits.get(name)), strict=True):
                examples[row][name] = value
        kindless = set(table.kindless[name].tolist() if name in table.kindless else ())
        if name in settled.defaults or (kindless and _stand_in(name, settled, True) is not None):
            for row in range(table.size) if name in settled.defaults else kindless:
                if name not in examples[row]:
                    examples[row][name] = _stand_in(name, settled, row in kindless)
    return iter(examples)


def _values(column: Column, trait: FeatureType | None) -> Iterable[Any]:
    trait, data = trait or column.trait, column.data
    if isinstance(data, Ragged) or not reshapes(column.trait, trait):
        return data
    if isinstance(data, list):
        return [conform(value, trait) for value in data]
    return data if data.ndim > 1 else data[:, None]


def _stand_in(name: str, settled: InferredSchema, kindless: bool) -> Any:
    trait = settled.trait(name)
    if name in settled.defaults:
        return settled.default(name, trait)
    return empty_value(trait) if kindless and depth(trait) else None
