"""Reading examples and columns in file order.

`Reader` only joins three parts: `BlockReader` gives blocks of checked payloads, a `SchemaTracker` decodes them into
tables, and `_read/results` shapes those into examples or batches.
"""

import copy
import math
import operator
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any

from ._read.decoder import DecodedBlock
from ._read.results import to_batches, to_columns, to_examples
from ._read.schema import ResultForm, SchemaTracker
from ._record_reader import BlockReader
from ._records.background import check_workers
from ._records.forks import only_in_this_process
from ._records.joining import join_small
from ._records.pacing import NewPace, Pace
from ._records.parts import Piece
from ._records.scan import Block, OnLoss, ignore
from ._records.sources import Source
from ._records.urls import StorageOptions
from ._schema.field import Field, Schema


class Reader(BlockReader):
    """Iterates over the Examples or SequenceExamples of a source as dicts, in file order, as often as you like.

    source: a path, glob, folder, `name@10`, fsspec URL, binary file object, or a list of these.
    schema: `Field`s for some or all features. The rest is inferred from the first 1,000 records or 16 MiB.
    features: read only these.
    part: `(i, n)` reads the i-th of n parts, which together hold each record exactly once.
    on_error: "raise", or "skip" to step over damaged and undecodable records, warn, and list them in `losses`.
    max_record_size: lowers the limit of 2 GiB.
    storage_options: for the fsspec file system of a URL, such as its credentials.
    workers: the number of threads that inflate or download files, and on free-threaded Python that decode.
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
        storage_options: StorageOptions | None = None,
        workers: int = 1,
    ) -> None:
        self._tracker = SchemaTracker(schema, features, check_workers(workers))
        super().__init__(source, part, on_error, max_record_size, storage_options, workers)

    @property
    def schema(self) -> dict[str, Field]:
        """A `Field` for each feature: as declared, completed from the first records, widened by those read since."""
        self._ensure_sample()
        return self._tracker.schema.fields()

    def __iter__(self) -> Iterator[dict[str, Any]]:
        blocks = self._decoded_blocks(ResultForm.EXAMPLES)
        examples_by_block = (to_examples(decoded.table, self._tracker.schema) for decoded in blocks)
        return only_in_this_process(chain.from_iterable(examples_by_block))

    def batches(self, size: int, drop_last: bool = False, *, max_bytes: int | None = None) -> Iterator[dict[str, Any]]:
        """Dicts of columns with `size` records each. The last may be shorter, unless `drop_last` leaves it out.

        With `max_bytes`, a batch also ends once its records have about that size, give or take a block of up to 16 MiB.
        """
        size = operator.index(size)
        if size < 1:
            raise ValueError(f"a batch needs a size of 1 or more; got {size}")
        blocks = self._decoded_blocks(ResultForm.COLUMNS, size)
        return only_in_this_process(to_batches(blocks, self._tracker, size, drop_last, max_bytes or math.inf))

    def _decoded_blocks(self, results: ResultForm, batch_size: int = 1) -> Iterator[DecodedBlock]:
        """One pass over this reader's records."""
        blocks, on_loss = self._start_decoding_pass(partial(Pace, batch_size))
        if self._part is None and not self._tracker.has_sample:
            yield from self._tracker.read_from_start(blocks, on_loss, results, batch_size)
        else:
            self._ensure_sample()
            yield from self._tracker.read(blocks, on_loss, results, batch_size)

    def _start_decoding_pass(self, new_pace: NewPace = Pace) -> tuple[Iterator[Block], OnLoss | None]:
        blocks, on_loss = self._start_pass(new_pace)
        # Joining reads ahead, which would report losses out of order.
        return blocks if on_loss else join_small(blocks), on_loss

    def _ensure_sample(self) -> None:
        """Sample the start of the whole source, even for a part, so that all parts begin with the same schema."""
        if not self._tracker.has_sample:
            with self._preview() as blocks:
                self._tracker.sample(blocks, ignore if self._skipping else None)

    def _for_part(self, part: list[Piece]) -> "Reader":
        self._ensure_sample()
        reader = super()._for_part(part)
        # Each part widens on its own, as it would in another process.
        reader._tracker = copy.deepcopy(self._tracker)
        return reader


def load(source: Source, **options: Any) -> dict[str, Any]:
    """All records of a source as a dict of columns. Takes the options of `Reader`, and infers from every record."""
    reader = Reader(source, **options)
    blocks, on_loss = reader._start_decoding_pass()
    tables = reader._tracker.read_all_as_sample(blocks, on_loss)
    return to_columns(tables, reader._tracker.schema)
