"""Reading examples while a collector writes them."""

import os
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain
from typing import Any

from ._read.decoder import Decoder
from ._read.examples import to_examples
from ._read.sample import Sample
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
    if timeout is not None and not timeout >= 0:
        raise ValueError(f"timeout is a number of seconds, or None to wait for ever; got {timeout!r}")
    return only_in_this_process(_examples(check_followable(path), timeout, Decoder(schema, features)))


def _examples(path: str, timeout: float | None, decoder: Decoder) -> Iterator[dict[str, Any]]:
    sample = Sample(decoder)
    with closing(follow_blocks(path, timeout)) as blocks:
        # The sample cannot be waited for, so its records are handed out as they come.
        for _, table in sample.see(sample._head(blocks), None):
            yield from to_examples(table, sample.settled)
        sample.settled.end_sample()
        for block in chain(sample.rest, blocks):
            for _, table in decoder.tables(block):
                sample.settled.see(table, "examples")
                yield from to_examples(table, sample.settled)
