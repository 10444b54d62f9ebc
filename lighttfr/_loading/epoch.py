"""One worker's records of one epoch as batches or examples, each with the position that follows it.

The schema starts every epoch as it was sampled, and widens at the very record that contradicts it. So the type of a
batch depends on the records up to its end, and not on earlier epochs, on threads, or on where blocks were cut.
"""

import copy
import math
from collections.abc import Generator, Iterator
from contextlib import closing
from typing import Any, NamedTuple, cast

from .._errors import Loss, TFRecordError
from .._read.decoder import DecodedBlock
from .._read.results import to_batches, to_examples
from .._read.schema import InferredSchema, ResultForm, SchemaTracker
from .mixing import MixedBlock, Mixer
from .position import Position, Widening


class Batch(NamedTuple):
    """Columns, the position after them, and which of them hold str, which an empty object array does not show."""

    columns: dict[str, Any]
    position: Position
    str_names: frozenset[str]


class _Decoded(NamedTuple):
    """What a thread made of a block: its good records, those that it skipped, and the error that ended it."""

    blocks: list[DecodedBlock]
    losses: list[Loss]
    error: TFRecordError | None


class Epoch:
    """One pass over a mixer's blocks from `start` on. `sampled` has the schema to begin with, and is not changed."""

    def __init__(self, mixer: Mixer, sampled: SchemaTracker, start: Position) -> None:
        self._mixer = mixer
        self._start = start
        self._sampled = sampled.schema
        self._tracker = copy.deepcopy(sampled)
        start.widening.apply(self._tracker.schema)
        self._widening = start.widening
        self._str_names = _str_names(self._tracker.schema)
        # The latest block that was decoded, and how many records there were before it.
        self._block: MixedBlock | None = None
        self._records_before = 0

    def batches(self, drop_last: bool) -> Generator[Batch, None, None]:
        size = self._mixer.plan.batch_size
        with closing(self._tables(ResultForm.COLUMNS)) as tables:
            for number, columns in enumerate(to_batches(tables, self._tracker, size, drop_last, math.inf), 1):
                # A batch is made as soon as it is complete, so its last record is in the latest block.
                assert self._block is not None
                last_row = min(number * size - self._records_before, len(self._block)) - 1
                yield Batch(columns, self._position_after(int(self._block.offsets[last_row])), self._str_names)

    def examples(self) -> Generator[tuple[dict[str, Any], Position], None, None]:
        with closing(self._tables(ResultForm.EXAMPLES)) as tables:
            for block, table in tables:
                positions = map(self._position_after, block.offsets.tolist())
                yield from zip(to_examples(table, self._tracker.schema), positions, strict=True)

    def _position_after(self, turn: int) -> Position:
        assert self._block is not None
        return Position(self._block.start.pool, self._block.start.cursors, turn + 1, self._widening)

    def _tables(self, form: ResultForm) -> Generator[DecodedBlock, None, None]:
        mixer = self._mixer
        with (
            closing(mixer.blocks(self._start)) as blocks,
            closing(self._tracker.decoder.threads.map(self._decode, blocks, mixer.threads)) as results,
        ):
            for result in results:
                while mixer.on_loss and result.losses:
                    mixer.on_loss(result.losses.pop(0))
                for whole in result.blocks:
                    for decoded in self._covered(whole, form):
                        self._records_before += len(self._block or ())
                        self._block = cast(MixedBlock, decoded.block)
                        yield decoded
                if result.error:
                    raise result.error

    def _decode(self, block: MixedBlock) -> _Decoded:
        result = _Decoded([], [], None)
        on_loss = result.losses.append if self._mixer.on_loss else None
        try:
            for decoded in self._tracker.decoder.tables(block, on_loss):
                result.blocks.append(decoded)
        except TFRecordError as error:
            return result._replace(error=error)
        return result

    def _covered(self, decoded: DecodedBlock, form: ResultForm) -> Iterator[DecodedBlock]:
        """The same records, in as many tables as it takes for the schema to cover each when its turn comes."""
        schema = self._tracker.schema
        if schema.rows_that_widen(decoded.table) == []:
            yield decoded
            return
        for part in self._tracker.read([decoded.block], None, form):
            self._widening = Widening.between(self._sampled, schema)
            self._str_names = _str_names(schema)
            yield part


def _str_names(schema: InferredSchema) -> frozenset[str]:
    return frozenset(name for name in schema.names() if schema.type_of(name).dtype == "str")
