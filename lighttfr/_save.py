"""Writing columns in one call, all or nothing.

Every file is written aside, and only when all are whole does each take its name.
"""

import os
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import pairwise
from typing import Any

from ._errors import TFRecordError, locate
from ._records.buffer import WriteBuffer
from ._records.compression import choose
from ._records.names import Shard, split_suffix
from ._records.opening import open_sink
from ._records.sources import Target
from ._records.targets import check_all_absent
from ._records.urls import StorageOptions, is_name, name_as_text, options_for
from ._schema.field import Schema
from ._secrets import hide_secrets
from ._write.encoder import Encoder
from ._writer import Writer


def save(
    path: Target,
    columns: Any,
    *,
    shards: int | None = None,
    mode: str = "w",
    schema: Schema | None = None,
    encoding: str | None = None,
    plain: bool = False,
    compression: str | None = "infer",
    compression_level: int | None = None,
    max_record_size: int | None = None,
    storage_options: StorageOptions | None = None,
) -> None:
    """Write a record for each row of `columns`. If anything fails, what was at `path` stays as it was.

    columns: a mapping (an open .npz too), a structured array or a DataFrame. A column is an array whose first axis is
        the records, a masked array, a `Ragged`, or a list with a value or None for each record.
    shards: split the records in order over this many files, named by `shard_paths`.
    The other options are those of `Writer`. With mode="a" refused columns add nothing, but an I/O error may add some.
    """
    if mode == "a" and shards is None:
        with Writer(
            path,
            mode,
            schema=schema,
            encoding=encoding,
            plain=plain,
            compression=compression,
            compression_level=compression_level,
            max_record_size=max_record_size,
            storage_options=storage_options,
        ) as writer:
            writer.write_batch(columns)
        return
    is_stream = hasattr(path, "write")
    targets = [path] if shards is None else shard_paths(path, shards, compression=compression)  # type: ignore[arg-type]
    # The names of shards are plain strings, which bring no options of their own.
    options = options_for(path, storage_options)
    try:
        batch = Encoder(schema, encoding, plain, max_record_size).batch(columns)
        are_absent = mode == "x" and check_all_absent(targets, options)
        with ExitStack() as cleanup:
            sinks = []
            for target, (start, stop) in zip(targets, _even_ranges(batch.size, len(targets)), strict=True):
                # What has gone to a file object cannot be taken back.
                encoded = batch.encode_all_or_nothing() if is_stream else batch.encode(start, stop)
                sink = open_sink(
                    target,
                    mode,
                    compression,
                    compression_level,
                    atomic=True,
                    storage_options=options,
                    is_known_absent=are_absent,
                )
                sinks.append(sink)
                # Only compressing and uploading are slow enough to pay for a thread.
                buffer = WriteBuffer(sink, threaded=sink.is_slow)
                cleanup.callback(buffer.discard)
                buffer.write_all(encoded)
                buffer.finish(then=sink.output.set_aside if len(targets) > 1 else None)
            for sink in sinks:
                sink.output.publish()
    except TFRecordError as error:
        raise locate(error, path=None if is_stream else str(path)) from None


def _even_ranges(records: int, shards: int) -> Iterator[tuple[int, int]]:
    """The first and the end of each shard's records. No two shards differ by more than one record."""
    return pairwise((records * number + shards - 1) // shards for number in range(shards + 1))


def shard_paths(path: str | os.PathLike[str], shards: int, *, compression: str | None = "infer") -> list[str]:
    """The names of `shards` files: "a.tfrecord.gz" gives "a-00000-of-00002.tfrecord.gz" and so on."""
    if shards < 1 or not is_name(path):
        raise ValueError(hide_secrets(f"shards need a path and a count of 1 or more; got {path!r} and {shards}"))
    name = name_as_text(path)
    stem, suffix = split_suffix(name, choose(compression, name))
    return [str(Shard(stem, number, shards, suffix)) for number in range(shards)]
