"""Reading examples while a collector writes them.

`_records/following` waits for the blocks. They are decoded as a `Reader`'s are, except that no record waits for
the sample: the next one may be hours away.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any

from ._read.results import to_examples
from ._read.schema import ResultForm, SchemaTracker
from ._records.amounts import check_amount
from ._records.following import check_followable, follow_blocks
from ._records.forks import only_in_this_process
from ._schema.field import Schema


def follow(
    path: str | os.PathLike[str],
    *,
    timeout: float | None = None,
    schema: Schema | None = None,
    features: Iterable[str] | None = None,
) -> Iterator[dict[str, Any]]:
    """The examples of a file from its start, and then each as it is flushed, once and in order.

    path: a local file that is being written, or the path that a `ShardWriter` was given. It need not exist yet.
    timeout: end after this many seconds with nothing new. By default it never ends.
    schema, features: as for `Reader`. What is not declared is inferred from the records that have arrived.
    """
    check_amount("timeout", timeout, "seconds", least=0)
    return only_in_this_process(_examples(check_followable(path), timeout, SchemaTracker(schema, features)))


def _examples(path: str, timeout: float | None, tracker: SchemaTracker) -> Iterator[dict[str, Any]]:
    with closing(follow_blocks(path, timeout)) as blocks:
        for decoded in tracker.read_live(blocks, ResultForm.EXAMPLES):
            yield from to_examples(decoded.table, tracker.schema)
