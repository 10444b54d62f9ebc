"""Settling a schema from the first records of a source."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np

from .._errors import DecodeError, SchemaError, TFRecordError, list_names
from .._records.scan import Block, OnLoss
from .decoder import Decoder, names_in
from .schema import InferredSchema
from .table import Table

_MOST_RECORDS = 1000
_MOST_BYTES = 1 << 24


class Sample:
    """`rest` is what remains of the block in which the sample ended."""

    def __init__(self, decoder: Decoder) -> None:
        self.settled = decoder.new_schema()
        self.rest: list[Block] = []
        self._decoder = decoder
        self._taken: deque[tuple[Block, Table]] = deque()
        self._error: TFRecordError | None = None
        self._is_complete = False

    def take(self, blocks: Iterable[Block], on_loss: OnLoss | None) -> InferredSchema:
        """An error after the very first record is left for reading to meet in its turn."""
        try:
            self._taken.extend(self.see(self._head(blocks), on_loss))
        except TFRecordError as error:
            if not self._taken or self._is_complete:
                raise
            self._error = error
        self.settled.end_sample()
        return self.settled

    def hand_over(self) -> Iterator[tuple[Block, Table]]:
        """What `take` has decoded, and then the error that it met."""
        while self._taken:
            yield self._taken.popleft()
        if self._error:
            raise self._error

    def see(self, blocks: Iterable[Block], on_loss: OnLoss | None) -> Iterator[tuple[Block, Table]]:
        """Decode all these blocks, and widen the schema to cover them."""
        unseen, first, records = self._decoder.must_occur(), None, 0
        for block in blocks:
            for good, table in self._decoder.tables(block, on_loss):
                self.settled.see(table)
                unseen = {name for name in unseen if name not in table.columns and name not in table.kindless}
                first, records = (first or good) if unseen else None, records + table.size
                yield good, table
        self._is_complete = True
        if first:
            raise _unknown_name(min(unseen), first, records)

    def _head(self, blocks: Iterable[Block]) -> Iterator[Block]:
        records = size = 0
        for block in blocks:
            sizes = size + np.cumsum(block.payloads.sizes)
            count = min(_MOST_RECORDS - records, int(np.searchsorted(sizes, _MOST_BYTES)) + 1, len(block))
            self.rest = [block.select(slice(count, None))] if count < len(block) else []
            yield block.select(slice(count))
            records, size = records + count, int(sizes[count - 1])
            if records >= _MOST_RECORDS or size >= _MOST_BYTES:
                return


def _unknown_name(name: str, block: Block, records: int) -> SchemaError:
    """A name that is asked for and that no record has is most likely misspelt."""
    present: set[str] = set()
    for payload in block.payloads.select(slice(_MOST_RECORDS)).views():
        with suppress(DecodeError):
            present |= names_in(payload)
    return SchemaError(
        f"none of the first {records} records has it; check the name, or declare it with Field(optional=True). "
        f"The features present are: {list_names(present)}",
        path=block.place(0)["path"],
        feature=name,
    )
