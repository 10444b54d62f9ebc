"""Reading examples and columns in file order."""

import copy
import math
import operator
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from ._errors import TFRecordError
from ._read.columns import to_columns
from ._read.decoder import Decoder
from ._read.examples import to_examples
from ._read.sample import Sample
from ._read.schema import InferredSchema
from ._read.table import Table
from ._record_reader import BlockReader
from ._records.forks import only_in_this_process
from ._records.parts import Piece
from ._records.scan import Block, ignore
from ._records.sources import Source
from ._schema.field import Field, Schema

# Small batches are cut from one run of columns, of about this many features times records.
_RUN_CELLS = 1 << 20


class Reader(BlockReader):
    """Iterates over the Examples or SequenceExamples of a source as dicts, in file order, as often as you like.

    source: a path, glob, folder, `name@10`, fsspec URL, binary file object, or a list of these.
    schema: `Field`s for some or all features. The rest is inferred from the first 1,000 records or 16 MiB.
    features: read only these.
    part: `(i, n)` reads the i-th of n parts, which together hold each record exactly once.
    on_error: "raise", or "skip" to step over damaged and undecodable records, warn, and list them in `losses`.
    max_record_size: lowers the limit of 2 GiB.
    """

    def __init__(
        self,
        source: Source,
        *,
        schema: Schema | None = None,
        features: Iterable[str] | None = None,
        part: tuple[int, int] | None = None,
        on_error: str = "raise",
        max_record_size: int | None = None,
    ) -> None:
        self._decoder = Decoder(schema, features)
        self._settled: InferredSchema | None = None
        super().__init__(source, part, on_error, max_record_size)

    @property
    def schema(self) -> dict[str, Field]:
        """A `Field` for each feature: as declared, completed from the first records, widened by those read since."""
        return self._settle().fields()

    def __iter__(self) -> Iterator[dict[str, Any]]:
        tables = self._tables("examples")
        return only_in_this_process(chain.from_iterable(to_examples(table, self._settle()) for _, table in tables))

    def batches(self, size: int, drop_last: bool = False, *, max_bytes: int | None = None) -> Iterator[dict[str, Any]]:
        """Dicts of columns with `size` records each. The last may be shorter, unless `drop_last` leaves it out.

        With `max_bytes`, a batch also ends once its records have about that size, give or take a block of up to 16 MiB.
        """
        size = operator.index(size)
        if size < 1:
            raise ValueError(f"a batch needs a size of 1 or more; got {size}")
        return only_in_this_process(self._batches(size, drop_last, max_bytes or math.inf))

    def _batches(self, size: int, drop_last: bool, max_bytes: float) -> Iterator[dict[str, Any]]:
        pending: list[Table] = []
        missing, weight = size, 0
        try:
            for block, table in self._tables("columns", size):
                start = 0
                run = size * max(1, _RUN_CELLS // (size * max(1, len(table.columns))))
                while start < table.size:
                    # Finishing a batch alone spares the others a copy, which pays if there are many.
                    more = 0 if pending and 8 * size < table.size else run - size
                    more = min(more, max(0, table.size - start - missing) // size * size)
                    stop = min(start + missing + more, table.size)
                    pending.append(table.cut(start, stop))
                    missing, start = missing - (stop - start), stop
                    if missing <= 0:
                        yield from _cut(to_columns(pending, self._settle()), size, size + more)
                        pending, missing, weight = [], size, 0
                weight += int(block.payloads.sizes[table.size - pending[-1].size :].sum()) if pending else 0
                if weight >= max_bytes:
                    yield to_columns(pending, self._settle())
                    pending, missing, weight = [], size, 0
        except TFRecordError:
            if pending and not drop_last:
                yield to_columns(pending, self._settle())
            raise
        if pending and not drop_last:
            yield to_columns(pending, self._settle())

    def _settle(self) -> InferredSchema:
        if self._settled is None:
            with self._preview() as blocks:
                self._settled = Sample(self._decoder).take(blocks, ignore if self._skipping else None)
        return self._settled

    def _for_part(self, part: list[Piece]) -> "Reader":
        reader = super()._for_part(part)
        reader._settled = copy.deepcopy(self._settle())
        return reader

    def _tables(self, results: str, batch_size: int = 1) -> Iterator[tuple[Block, Table]]:
        blocks, on_loss = self._start_pass(batch_size)
        if self._settled is None and self._part is None:
            # The sample is the start of this very pass, and need not be read twice.
            sample = Sample(self._decoder)
            self._settled = sample.take(blocks, on_loss)
            yield from sample.hand_over()
            blocks = chain(sample.rest, blocks)
        settled = self._settle()
        for block in blocks:
            for good, table in self._decoder.tables(block, on_loss):
                yield from self._widen_in_order(good, table, settled, results)

    def _widen_in_order(
        self, block: Block, table: Table, settled: InferredSchema, results: str
    ) -> Iterator[tuple[Block, Table]]:
        """Halve a block that contradicts the schema, so that it widens at the very record, wherever blocks end."""
        if table.size == 1 or settled.covers(table):
            settled.see(table, results)
            yield block, table
            return
        for half in (slice(table.size // 2), slice(table.size // 2, None)):
            for part, part_table in self._decoder.tables(block.select(half)):
                yield from self._widen_in_order(part, part_table, settled, results)


def _cut(columns: dict[str, Any], size: int, total: int) -> Iterator[dict[str, Any]]:
    if total == size:
        yield columns
        return
    for start in range(0, total, size):
        rows = slice(start, start + size)
        yield {name: column[rows] for name, column in columns.items()}


def load(source: Source, **options: Any) -> dict[str, Any]:
    """All records of a source as a dict of columns. Takes the options of `Reader`, and infers from every record."""
    reader = Reader(source, **options)
    sample, (blocks, on_loss) = Sample(reader._decoder), reader._start_pass()
    tables = [table for _, table in sample.see(blocks, on_loss)]
    return to_columns(tables, sample.settled)
