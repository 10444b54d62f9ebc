"""The one way into this package, for `save`, the writers and `encode`.

Single records and batches must agree on each feature's kind of list, so they are encoded with one planner.
"""

from typing import Any

from .._errors import list_names, warn
from .._records.framing import size_limit
from .._records.scan import Block
from .._schema.field import Schema
from .block import Batch
from .plan import WritePlanner
from .record import RecordEncoder


class Encoder:
    """Turns one writer's examples and columns into payloads. The options are those of `Writer`.

    `encode(example)` gives one payload, and `batch(columns)` many. Callers that share an encoder must take turns.
    """

    def __init__(
        self,
        schema: Schema | None = None,
        encoding: str | None = None,
        plain: bool = False,
        max_record_size: int | None = None,
    ) -> None:
        self._limit = size_limit(max_record_size)
        self._planner = WritePlanner(schema, encoding, plain)
        self._records = RecordEncoder(self._planner, self._limit)
        # Bound and not wrapped, since a wrapper would cost every record a call.
        self.encode = self._records.encode

    def batch(self, columns: Any) -> Batch:
        """Convert and check columns. They are encoded as the batch is asked for its records."""
        return Batch(columns, self._planner, self._records, self._limit)

    def commit_existing(self, block: Block) -> None:
        """Keep to the kinds of these records, which are in the file that is being continued."""
        self._planner.commit_existing(block)

    def unused_names(self) -> set[str]:
        """The names in the schema that none of the records so far has."""
        return self._planner.unused_names()


def warn_of_unused_names(names: set[str], path: str | None) -> None:
    """A name that no record has is most likely misspelt, and then its Field has cast and checked nothing."""
    if names:
        place = f"{path}: " if path else ""
        warn(f"{place}the schema names {list_names(names)}, which no record has; check the spelling")
