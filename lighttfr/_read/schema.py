"""The schema of a source: what was declared, completed from a sample, and widened by what is read later.

One record cannot show that its single value is a list in others, or that others lack it. So the first records are
decoded as a sample before any is handed out, and all get the types that cover the sample. A later record that
contradicts those widens them from that very record on, wherever blocks happen to end.

`InferredSchema` is what is known. `SchemaTracker` decides when it learns, and every way of reading goes through it.
"""

import math
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from enum import Enum, auto
from itertools import chain, pairwise
from typing import Any

import numpy as np

from .._bytes import Array
from .._errors import DecodeError, SchemaError, TFRecordError, WideningWarning, list_names, locate, warn
from .._records.scan import Block, OnLoss, ignore
from .._schema.field import UNDECLARED, Field, Schema, Shape, check_present, dtype_name, literal_shape
from .._schema.ragged import leaves
from .._schema.values import as_value, decode_text
from .._wire.tensor import numpy_dtype
from .decoder import DecodedBlock, Decoder, names_in
from .table import DecodedRecord, Table
from .types import FeatureType, merge, ragged_depth

# The sample ends with the record that reaches either of these.
SAMPLE_RECORDS = 1000
_SAMPLE_BYTES = 1 << 24
# Names that first appear after the sample join the schema up to this number. Further ones appear only where they
# occur, or a file with a new name in each record would make every batch wider than the last.
_MOST_LATE_NAMES = 256


class ResultForm(Enum):
    """The form in which the user gets records. It decides which widenings they notice, and so are warned of."""

    EXAMPLES = auto()
    COLUMNS = auto()


class InferredSchema:
    """The declared schema plus the types seen so far. It widens as records are read, and never narrows.

    `types` has each feature that some record had, and `with_default` the names whose Field has a default.
    `widenings` counts the changes to `types`.
    """

    def __init__(self, declared: Schema, requested: Collection[str]) -> None:
        self.types: dict[str, FeatureType] = {}
        self.widenings = 0
        self.with_default = {name for name, field in declared.items() if field.default is not None}
        self._declared = declared
        self._requested = requested
        self._sometimes_missing: set[str] = set()
        self._has_seen_records = False
        self._most_names = math.inf
        self._warned_of: set[str] = set()

    def names(self) -> set[str]:
        """The names that every batch has: those seen, and those that the user asked for."""
        return self.types.keys() | self._requested

    def may_lack(self, name: str) -> bool:
        """Whether some record has lacked this feature, or its Field says that one may."""
        if name in self._sometimes_missing:
            return True
        if self._has_seen_records and name not in self.types:
            return True
        return self._declared.get(name, UNDECLARED).optional

    def type_of(self, name: str) -> FeatureType:
        """A feature's type. For one that no record has had yet, this is a guess from its Field."""
        if known := self.types.get(name):
            return known
        field = self._declared.get(name, UNDECLARED)
        default = as_value(field.default)
        dtype, shape = dtype_name(field), literal_shape(field)
        if shape is None and field.sequence:
            shape = (None,)
        if default is not None:
            dtype = dtype or default.dtype
            shape = default.data.shape if shape is None else shape
        return FeatureType(dtype or "float32", shape or (), None, field.sequence)

    def default(self, name: str, feature_type: FeatureType) -> Any:
        """A new copy of a feature's default as a value of this type, or None if it has no default."""
        given = self._declared.get(name, UNDECLARED).default
        try:
            value = as_value(given)
            if value is None:
                return None
            dtype = feature_type.dtype or value.dtype or "float32"
            array = leaves(value.cast(dtype).data)
            array = decode_text(array) if dtype == "str" else array.astype(numpy_dtype(dtype))
            return _fill_shape(array, feature_type.shape)[()]
        except TFRecordError as error:
            raise locate(SchemaError(f"its default {given!r} is unfit: {error}"), feature=name) from None

    def fields(self) -> dict[str, Field]:
        """The schema as users see it."""
        return {name: self._field(name) for name in sorted(self.names())}

    def covers_record(self, record: DecodedRecord) -> bool:
        """Whether widening to this record would change nothing."""
        if record.types == self.types:
            return True
        for name, own in record.types.items():
            known = self.types.get(name)
            if known is None or merge(known, own) != known:
                return False
        return self.types.keys() - record.types.keys() <= self._sometimes_missing

    def rows_that_widen(self, table: Table) -> list[int] | None:
        """The rows at which a feature first goes missing or first occurs. None if a type widens too, at some row."""
        rows = []
        new_names = table.columns.keys() - self.types.keys()
        if new_names and len(self.types) < self._most_names:
            if len(self.types) + len(new_names) > self._most_names or not self._has_seen_records:
                return None
            for name in new_names:
                column = table.columns[name]
                has_stand_ins = name in table.kindless or name in self.with_default
                # In an array, the first record has the type of all.
                if has_stand_ins or not isinstance(column.data, np.ndarray):
                    return None
                rows.append(column.rows.item(0))
        for name, column in table.columns.items():
            known = self.types.get(name)
            if known is not None and known != column.type and merge(known, column.type) != known:
                return None
        return rows + [_first_gap(table, name) for name in self._newly_missing(table)]

    def widen(self, table: Table, results: ResultForm | None = None) -> None:
        """Widen to cover a table. With `results`, warn once for each feature whose results change their type."""
        for name, column in table.columns.items():
            known = self.types.get(name)
            if known is None:
                self._add_name(name, column.type)
                continue
            if known == column.type or (widened := merge(known, column.type)) == known:
                continue
            self.types[name] = widened
            self.widenings += 1
            if results and name not in self._warned_of and _changes_results(known, widened, results):
                self._warn_of_widening(name, known)
        self._sometimes_missing.update(self._newly_missing(table))
        if table.size:
            self._has_seen_records = True

    def end_sample(self) -> None:
        """From here on, only a limited number of new names join."""
        self._most_names = len(self.types) + _MOST_LATE_NAMES

    def _add_name(self, name: str, feature_type: FeatureType) -> None:
        if len(self.types) < self._most_names:
            self.types[name] = feature_type
            self.widenings += 1
            if self._has_seen_records:
                self._sometimes_missing.add(name)

    def _newly_missing(self, table: Table) -> list[str]:
        """The features that all earlier records had, and that some record of this table lacks."""
        if not table.size:
            return []
        always_present = self.types.keys() - self._sometimes_missing
        columns = table.columns
        return [name for name in always_present if name not in columns or len(columns[name].rows) < table.size]

    def _field(self, name: str) -> Field:
        seen, declared = self.type_of(name), self._declared.get(name, UNDECLARED)
        shape = seen.shape if declared.shape is None else declared.shape
        optional = declared.optional or (declared.default is None and self.may_lack(name))
        field = Field(seen.dtype, shape, default=declared.default, optional=optional, sequence=seen.sequence)
        if declared.encoding:
            return replace(field, encoding=declared.encoding)
        if seen.encoding and seen.encoding != field.stored_as:
            return replace(field, encoding=seen.encoding)
        return field

    def _warn_of_widening(self, name: str, before: FeatureType) -> None:
        self._warned_of.add(name)
        field = self._field(name)
        if field.dtype is None:
            advice = "declare a Field whose dtype holds all its values"
        else:
            advice = f"declare schema={{{name!r}: {field!r}}}"
        change = f"feature {name!r} was {before.dtype} of shape {before.shape} so far, and is wider from here on"
        warn(f"{change}. To have one type throughout, {advice}", WideningWarning)


def _first_gap(table: Table, name: str) -> int:
    """The first row that lacks this feature."""
    if name not in table.columns:
        return 0
    rows = table.columns[name].rows
    return int(np.count_nonzero(rows == np.arange(len(rows))))


def _changes_results(before: FeatureType, after: FeatureType, results: ResultForm) -> bool:
    """Whether a widening changes the type of what the user gets."""
    form_changes = ragged_depth(before) != ragged_depth(after)
    if results is ResultForm.COLUMNS:
        is_object_array = ragged_depth(after) is None
        return form_changes or (before.dtype != after.dtype and not is_object_array)
    # An example keeps the dtype and shape that it was written with, but for the two things that `conform` does.
    scalars_become_lists = before.shape == () and after.shape != ()
    steps_become_ragged = after.sequence and form_changes and ragged_depth(after) == 2
    return scalars_become_lists or steps_become_ragged


def _fill_shape(default: Array, shape: Shape | None) -> Array:
    """A default reshaped or repeated to fill a shape. A dimension that varies gets one item, or none if it is empty."""
    if shape is None or (None in shape and default.ndim == len(shape)):
        return default
    varying_size = 1 if default.size else 0
    sizes = [varying_size if size is None else size for size in shape]
    try:
        if default.size == math.prod(sizes):
            return default.reshape(sizes)
        return np.broadcast_to(default, sizes).copy()
    except ValueError:
        raise SchemaError(f"it does not fill the shape {shape}") from None


class SchemaTracker:
    """Decodes the records of one source, and keeps its `InferredSchema` covering all that it has handed out.

    A schema begins with a sample, which is one of:

        sample, sample_around_damage   the first records, read for that purpose alone
        read_from_start                the first records of a pass, which wait until the sample is complete
        read_live                      the same, but handed out as they come
        read_all_as_sample             all records
        read_single_record             the only record

    After that, `read`, `read_for_one_batch` and `widen_to_record` widen it. Shape each table with `schema` before
    taking the next, which may widen it further.
    """

    def __init__(self, schema: Schema | None, features: Iterable[str] | None, workers: int = 1) -> None:
        self.decoder = Decoder(schema, features, workers)
        self.schema = self._new_schema()
        self.has_sample = False

    def sample(self, blocks: Iterable[Block], on_loss: OnLoss | None) -> None:
        """Infer the schema from the first of these blocks."""
        self._adopt(self._take_sample(blocks, on_loss).schema)

    def sample_around_damage(self, scan: Callable[[OnLoss | None], Iterable[Block]]) -> None:
        """Infer the schema from the first good records, so that a bad one is an error only for those who ask for it."""
        sample = self._take_sample(scan(ignore), ignore)
        if not sample.schema.types:
            # If that is because all records are bad, this raises the reason.
            sample = self._take_sample(scan(None), None)
        self._adopt(sample.schema)

    def read_from_start(
        self, blocks: Iterator[Block], on_loss: OnLoss | None, results: ResultForm, batch_size: int = 1
    ) -> Iterator[DecodedBlock]:
        """`sample` and then `read`, without reading or decoding the sample twice."""
        sample = _Sample(self.decoder, self._new_schema())
        waiting = deque(sample.take(blocks, on_loss))
        self._adopt(sample.schema)
        sampled = sum(decoded.table.size for decoded in waiting)
        while waiting:
            yield waiting.popleft()
        if sample.error:
            raise sample.error
        yield from self.read(chain(sample.rest_of_block, blocks), on_loss, results, batch_size, sampled)

    def read_live(self, blocks: Iterator[Block], results: ResultForm) -> Iterator[DecodedBlock]:
        """`read_from_start` for records that are still being written, where a whole sample cannot be waited for."""
        sample = _Sample(self.decoder, self._new_schema())
        self._adopt(sample.schema)
        yield from sample.decode(sample.first_records(blocks), None)
        sample.end()
        yield from self.read(chain(sample.rest_of_block, blocks), None, results)

    def read_all_as_sample(self, blocks: Iterable[Block], on_loss: OnLoss | None) -> list[Table]:
        """The tables of all blocks, with all of them as the sample."""
        sample = _Sample(self.decoder, self._new_schema())
        tables = [decoded.table for decoded in sample.decode(blocks, on_loss)]
        sample.end()
        self._adopt(sample.schema)
        return tables

    def read_single_record(self, payload: bytes) -> DecodedRecord:
        """A record that is a whole source. A name that is only selected may be absent, as it may in any one record."""
        record = self.decoder.record(payload)
        if self.decoder.declared:
            must_occur = self.decoder.names_that_must_occur().intersection(self.decoder.declared)
            if absent := must_occur.difference(record.values, record.kindless):
                check_present(sorted(absent), names_in(payload))
        self.schema.types = record.types
        self.has_sample = True
        return record

    def read(
        self, blocks: Iterable[Block], on_loss: OnLoss | None, results: ResultForm, batch_size: int = 1, done: int = 0
    ) -> Iterator[DecodedBlock]:
        """The tables of these blocks, cut so that the schema widens with the very result that contradicts it.

        For columns, a result is a batch of `batch_size` records, of which `done` came before these blocks.
        """
        for decoded in self.decoder.tables_of(blocks, on_loss):
            size = decoded.table.size
            rows = self.schema.rows_that_widen(decoded.table) if size > 1 else []
            if rows is None:
                # A table does not say which record made its types wider, so that one is found by bisection.
                yield from self.read(_halves(decoded.block), None, results, batch_size, done)
            else:
                # An example is the same whatever other records lack, but a batch is not.
                cuts = {max(0, row - (done + row) % batch_size) for row in rows if results is ResultForm.COLUMNS}
                for start, stop in pairwise(sorted({0, *cuts, size})):
                    piece = decoded.cut(start, stop)
                    self.schema.widen(piece.table, results)
                    yield piece
            done += size

    def read_for_one_batch(self, blocks: Iterable[Block]) -> list[Table]:
        """The tables of blocks that make one dict of columns, in which it does not matter which record widens."""
        tables = [decoded.table for block in blocks for decoded in self.decoder.tables(block)]
        for table in tables:
            self.schema.widen(table, ResultForm.COLUMNS)
        return tables

    def widen_to_record(self, record: DecodedRecord) -> None:
        """Cover one record from `decoder.record`, which is to be an example."""
        if not self.schema.covers_record(record):
            table = Table(1)
            table.add([(0, record)])
            self.schema.widen(table, ResultForm.EXAMPLES)

    def _new_schema(self) -> InferredSchema:
        return InferredSchema(self.decoder.declared, self.decoder.requested)

    def _take_sample(self, blocks: Iterable[Block], on_loss: OnLoss | None) -> "_Sample":
        # It grows in a schema of its own, so that neither another thread nor a second attempt sees half a sample.
        sample = _Sample(self.decoder, self._new_schema())
        # No table is kept, so that the next can use its memory.
        deque(sample.take(blocks, on_loss), maxlen=0)
        return sample

    def _adopt(self, schema: InferredSchema) -> None:
        self.schema = schema
        self.has_sample = True


def _halves(block: Block) -> Iterator[Block]:
    middle = len(block) // 2
    yield block.select(slice(middle))
    yield block.select(slice(middle, None))


class _Sample:
    """The records that a schema is first inferred from, while they are being read.

    `error` is what cut it short, if anything did. `rest_of_block` has what remains of the block in which it ended.
    """

    def __init__(self, decoder: Decoder, schema: InferredSchema) -> None:
        self.schema = schema
        self.error: TFRecordError | None = None
        self.rest_of_block: list[Block] = []
        self._decoder = decoder
        self._records = 0
        self._unseen_names = decoder.names_that_must_occur()
        # Kept only while a name is unseen, so that the error can list the names that are there.
        self._first_block: Block | None = None

    def take(self, blocks: Iterable[Block], on_loss: OnLoss | None) -> Iterator[DecodedBlock]:
        """Decode the whole sample. An error after the first record is kept, for reading to meet in its turn."""
        try:
            yield from self.decode(self.first_records(blocks), on_loss)
        except TFRecordError as error:
            if not self._records:
                raise
            self.error = error
        self.end()

    def first_records(self, blocks: Iterable[Block]) -> Iterator[Block]:
        """The blocks up to the sample's limits. No block beyond those is asked for."""
        records_left, bytes_left = SAMPLE_RECORDS, _SAMPLE_BYTES
        for block in blocks:
            bytes_so_far = np.cumsum(block.payloads.sizes, dtype=np.int64)
            records_to_fill = int(np.searchsorted(bytes_so_far, bytes_left)) + 1
            count = min(len(block), records_left, records_to_fill)
            if count < len(block):
                self.rest_of_block = [block.select(slice(count, None))]
            yield block.select(slice(count))
            records_left -= count
            bytes_left -= int(bytes_so_far[count - 1])
            if records_left <= 0 or bytes_left <= 0:
                return

    def decode(self, blocks: Iterable[Block], on_loss: OnLoss | None) -> Iterator[DecodedBlock]:
        """Decode these blocks as part of the sample, which widens the schema without a warning."""
        for decoded in self._decoder.tables_of(blocks, on_loss):
            self.schema.widen(decoded.table)
            self._records += decoded.table.size
            self._tick_off_names(decoded)
            yield decoded

    def end(self) -> None:
        """Close the sample. If it was read to its end, a requested name that it lacks is most likely misspelt."""
        if self._first_block is not None and self.error is None:
            raise _unknown_name(min(self._unseen_names), self._first_block, self._records)
        self.schema.end_sample()

    def _tick_off_names(self, decoded: DecodedBlock) -> None:
        if self._unseen_names:
            self._unseen_names.difference_update(decoded.table.columns, decoded.table.kindless)
        if not self._unseen_names:
            self._first_block = None
        elif self._first_block is None:
            self._first_block = decoded.block


def _unknown_name(name: str, first_block: Block, records: int) -> SchemaError:
    present: set[str] = set()
    for payload in first_block.payloads.select(slice(SAMPLE_RECORDS)).views():
        with suppress(DecodeError):
            present |= names_in(payload)
    return SchemaError(
        f"none of the first {records} records has it; check the name, or declare it with Field(optional=True). "
        f"The features present are: {list_names(present)}",
        path=first_block.place(0)["path"],
        feature=name,
    )
