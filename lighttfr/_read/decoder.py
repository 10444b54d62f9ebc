"""Payloads as tables: by array steps wherever records are regular, and through protobuf wherever they are not."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

import numpy as np

from .._errors import DecodeError, Loss, TFRecordError, locate
from .._records.framing import OVERHEAD
from .._records.scan import Block, OnLoss
from .._schema.companions import STEPS, SUFFIXES
from .._schema.field import Schema, check_present, check_schema, dimension_names, is_required, may_be_absent
from .._wire import reference
from .._wire.decode import decode_block
from .block import restore_columns
from .record import DecodedRecord, restore_record
from .schema import InferredSchema
from .table import Table


class Decoder:
    def __init__(self, schema: Schema | None, features: Iterable[str] | None) -> None:
        self._selected = None if features is None else {features} if isinstance(features, str) else set(features)
        self._schema = {name: field for name, field in check_schema(schema).items() if self._is_selected(name)}
        self._required = [name for name, field in self._schema.items() if is_required(field)]
        self._keys = None if self._selected is None else self._keys_for(self._selected)

    def new_schema(self) -> InferredSchema:
        return InferredSchema(self._schema, self._selected or self._schema.keys() | set())

    def record(self, payload: bytes | memoryview, keys: Collection[str] | None = None) -> DecodedRecord:
        """One record, or with `keys` only those stored features of it."""
        restored = restore_record(reference.parse(payload, keys or self._keys), self._schema)
        for name in self._required:
            if name not in restored.values and (keys is None or name in keys):
                check_present([name], names_in(payload) - {name})
        if self._selected is not None:
            self._drop_unselected(restored.values, restored.traits)
            restored.kindless.intersection_update(self._selected)
        return restored

    def tables(self, block: Block, on_loss: OnLoss | None = None) -> Iterator[tuple[Block, Table]]:
        """The block and its table. If a record is bad, those before it come first; `on_loss` skips it instead."""
        table, errors = self._decode(block, skipping=on_loss is not None)
        if not errors:
            yield block, table
            return
        last = max(errors)
        fatal = on_loss is None or not isinstance(errors[last], DecodeError)
        for row, error in errors.items():
            if on_loss and isinstance(error, DecodeError):
                place, size = block.place(row), int(block.payloads.sizes[row]) + OVERHEAD
                on_loss(Loss(place["path"], place["offset"], size, str(error)))
        good = np.setdiff1d(np.arange(last if fatal else len(block)), list(errors))
        if len(good):
            yield from self.tables(block.select(good))
        if fatal:
            raise locate(errors[last], **block.place(last))

    def must_occur(self, *, selection: bool = True) -> set[str]:
        """Names that are mistakes if no record has them."""
        named = self._schema.keys() | (self._selected or set() if selection else set())
        return {name for name in named if name not in self._schema or not may_be_absent(self._schema[name])}

    def _decode(self, block: Block, skipping: bool) -> tuple[Table, dict[int, TFRecordError]]:
        decoded = decode_block(block.payloads, self._keys)
        columns, remaining = restore_columns(decoded, self._schema)
        unusual = set(decoded.unusual.tolist())
        for name in self._required:
            if name not in columns or len(columns[name].rows) + len(unusual) < len(block):
                columns.pop(name, None)
                remaining.add(name)
        table = Table(len(block), columns, decoded.kindless)
        errors: dict[int, TFRecordError] = {}
        rows = np.arange(len(block)) if remaining else decoded.unusual
        keys = self._keys_for(remaining)
        settled_already = set(columns)

        def one_by_one() -> Iterator[tuple[int, DecodedRecord]]:
            for row, payload in zip(rows.tolist(), block.payloads.select(rows).views(), strict=True):
                try:
                    record = self.record(payload, None if row in unusual else keys)
                except TFRecordError as error:
                    errors[row] = error
                    if not skipping or not isinstance(error, DecodeError):
                        return
                    continue
                for name in () if row in unusual else settled_already & record.values.keys():
                    del record.values[name]
                yield row, record

        table.add(one_by_one())
        if self._selected is not None:
            self._drop_unselected(table.columns, table.kindless)
        return table, errors

    def _keys_for(self, names: Iterable[str]) -> set[str]:
        """The stored features that reading these takes."""
        keys: set[str] = set()
        for name in names:
            keys.update([name, name.removesuffix(STEPS)], [name + suffix for suffix in SUFFIXES])
            keys.update(dimension_names(self._schema[name]) if name in self._schema else ())
        return keys

    def _is_selected(self, name: str) -> bool:
        return self._selected is None or name in self._selected

    def _drop_unselected(self, *mappings: dict[str, Any]) -> None:
        for mapping in mappings:
            for name in [name for name in mapping if not self._is_selected(name)]:
                del mapping[name]


def names_in(payload: bytes | memoryview) -> set[str]:
    return set(restore_record(reference.parse(payload), {}).values)
