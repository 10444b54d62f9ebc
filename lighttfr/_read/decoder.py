"""Payloads as tables: vectorised wherever a block is regular, and a record at a time wherever it is not.

A block can be irregular in two directions. An *unusual record* is one whose bytes the vectorised parser does not take,
and all its features go through `record`. A *leftover feature* is one that `block` gives up on, and that feature alone
goes through `record`, in all records. So one odd record or feature does not slow down the rest. In a block that is too
small to be worth vectorising, all records count as unusual.
"""

from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from .._bytes import Array
from .._errors import DecodeError, Loss, TFRecordError, locate
from .._records.framing import OVERHEAD
from .._records.scan import Block, OnLoss
from .._schema.companions import STEPS, SUFFIXES
from .._schema.field import UNDECLARED, Schema, check_present, check_schema, dimension_names, is_required, may_be_absent
from .._wire import reference
from .._wire.decode import decode_block
from .._wire.tabular import TabularDecoder
from .._wire.uniform import UniformDecoder
from .block import read_block
from .record import read_record
from .table import DecodedRecord, Table
from .threads import DecodingThreads


class DecodedBlock(NamedTuple):
    """A block of payloads, and the table that has the same records in the same order."""

    block: Block
    table: Table

    def cut(self, start: int, stop: int) -> "DecodedBlock":
        """A range of the records, for a batch."""
        if (start, stop) == (0, self.table.size):
            return self
        return DecodedBlock(self.block.select(slice(start, stop)), self.table.cut(start, stop))


class Decoder:
    """Decodes payloads as a user's `schema` and `features` options ask.

    `declared` has the Fields of the features that are read. `requested` has the names that the user asked for: those in
    `features` if that is given, and otherwise those in `schema`.
    """

    def __init__(self, schema: Schema | None, features: Iterable[str] | None, workers: int = 1) -> None:
        if isinstance(features, str):
            features = [features]
        self._selected = None if features is None else set(features)
        self.declared = {name: field for name, field in check_schema(schema).items() if self._is_selected(name)}
        self.requested = set(self.declared) if self._selected is None else self._selected
        self._required = [name for name, field in self.declared.items() if is_required(field)]
        self._selected_keys = None if self._selected is None else self._keys_for(self._selected)
        self._uniform = UniformDecoder()
        self._tabular = TabularDecoder()
        self._workers = workers
        self.threads = DecodingThreads()

    def names_that_must_occur(self) -> set[str]:
        """The requested names that are taken for mistakes if no record has them."""
        return {name for name in self.requested if name not in self.declared or not may_be_absent(self.declared[name])}

    def record(self, payload: bytes | memoryview, keys: Collection[str] | None = None) -> DecodedRecord:
        """One record. With `keys`, only those of its stored features are read."""
        record = read_record(reference.parse(payload, keys or self._selected_keys), self.declared)
        for name in self._required:
            if name not in record.values and (keys is None or name in keys):
                check_present([name], names_in(payload) - {name})
        if self._selected is not None:
            self._drop_unselected(record.values, record.types)
            record.kindless.intersection_update(self._selected)
        return record

    def tables_of(self, blocks: Iterable[Block], on_loss: OnLoss | None) -> Iterator[DecodedBlock]:
        """`tables` for each block in turn."""
        # Losses are reported in order, so skipping reads nothing ahead.
        workers = 1 if on_loss else self._workers
        for block, decoded in self.threads.map(lambda block: (block, self._decode(block, on_loss)), blocks, workers):
            yield from self._good_tables(block, *decoded, on_loss)

    def tables(self, block: Block, on_loss: OnLoss | None = None) -> Iterator[DecodedBlock]:
        """The good records of a block with their table, if there are any.

        With `on_loss`, a record that cannot be decoded is reported to it and left out. Any other bad record is raised
        as an error, after the records before it have been given.
        """
        return self._good_tables(block, *self._decode(block, on_loss), on_loss)

    def _good_tables(
        self, block: Block, table: Table, errors: dict[int, TFRecordError], on_loss: OnLoss | None
    ) -> Iterator[DecodedBlock]:
        if not errors:
            yield DecodedBlock(block, table)
            return

        fatal_row = None
        for row, error in errors.items():
            if on_loss and _can_skip(error, on_loss):
                on_loss(_loss_of(block, row, error))
            else:
                fatal_row = row
        # The table has parts of the bad records in it, so the good ones are decoded again.
        end = len(block) if fatal_row is None else fatal_row
        good_rows = np.setdiff1d(np.arange(end, dtype=np.int64), list(errors))
        if len(good_rows):
            yield from self.tables(block.select(good_rows))
        if fatal_row is not None:
            raise locate(errors[fatal_row], **block.place(fatal_row))

    def _decode(self, block: Block, on_loss: OnLoss | None) -> tuple[Table, dict[int, TFRecordError]]:
        """A block's table, and the errors by row, up to the first that cannot be skipped."""
        payloads, wanted = block.payloads, self._selected_keys
        by_shortcut = self._uniform.decode(payloads, wanted) or self._tabular.decode(payloads, wanted)
        lists = by_shortcut or decode_block(payloads, wanted)
        table, leftover = read_block(lists, len(block), self.declared)
        columns = table.columns

        # If a required feature is missing somewhere, the record path is the one to say where.
        usual_records = len(block) - len(lists.unusual)
        for name in self._required:
            if name not in columns or len(columns[name].rows) < usual_records:
                columns.pop(name, None)
                leftover.add(name)

        errors: dict[int, TFRecordError] = {}
        if leftover or len(lists.unusual):
            errors = self._complete_by_record(table, block, lists.unusual, leftover, on_loss)
        if self._selected is not None:
            self._drop_unselected(table.columns, table.kindless)
        return table, errors

    def _complete_by_record(
        self, table: Table, block: Block, unusual: Array, leftover: set[str], on_loss: OnLoss | None
    ) -> dict[int, TFRecordError]:
        """Add the unusual records and the leftover features to a table. Returns the errors by row."""
        rows = np.arange(len(block), dtype=np.int64) if leftover else unusual
        unusual_rows = set(unusual.tolist())
        leftover_keys = self._keys_for(leftover)
        vectorised = set(table.columns)
        errors: dict[int, TFRecordError] = {}

        def good_records() -> Iterator[tuple[int, DecodedRecord]]:
            for row, payload in zip(rows.tolist(), block.payloads.select(rows).views(), strict=True):
                try:
                    if row in unusual_rows:
                        yield row, self.record(payload)
                    else:
                        yield row, _without(self.record(payload, leftover_keys), vectorised)
                except TFRecordError as error:
                    errors[row] = error
                    if not _can_skip(error, on_loss):
                        return

        table.add(good_records())
        return errors

    def _keys_for(self, names: Iterable[str]) -> set[str]:
        """The stored features that are needed to read these: themselves, their companions and their dimensions."""
        keys: set[str] = set()
        for wanted in names:
            # A feature and a feature list can share a key, and then neither can be read without the other.
            base = wanted.removesuffix(STEPS)
            for name in (base, base + STEPS, wanted + STEPS):
                keys.update([name, *(name + suffix for suffix in SUFFIXES)])
                keys.update(dimension_names(self.declared.get(name, UNDECLARED)))
        return keys

    def _is_selected(self, name: str) -> bool:
        return self._selected is None or name in self._selected

    def _drop_unselected(self, *mappings: dict[str, Any]) -> None:
        """Remove the features that were read only because a selected one needs them."""
        for mapping in mappings:
            for name in [name for name in mapping if not self._is_selected(name)]:
                del mapping[name]


def names_in(payload: bytes | memoryview) -> set[str]:
    """The names that have a value in a record, for an error message."""
    return set(read_record(reference.parse(payload), {}).values)


def _without(record: DecodedRecord, names: set[str]) -> DecodedRecord:
    """Remove values that the table has already, such as the dimensions that a leftover feature needed."""
    for name in names & record.values.keys():
        del record.values[name]
    return record


def _can_skip(error: TFRecordError, on_loss: OnLoss | None) -> bool:
    """A malformed record can be skipped. One that only disagrees with the schema is sound data, and cannot."""
    return on_loss is not None and isinstance(error, DecodeError)


def _loss_of(block: Block, row: int, error: TFRecordError) -> Loss:
    place = block.place(row)
    return Loss(place["path"], place["offset"], int(block.payloads.sizes[row]) + OVERHEAD, str(error))
