"""Writing columns, a table or a stream in one call, all or nothing.

Every file is written aside, and only when all are whole does each take its name. A stream goes straight into its file,
unless its records must first be counted, or could not be taken back. Then they wait in a spool.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from itertools import pairwise
from typing import Any

from ._chunks import chunks_of, columns_in_memory
from ._errors import SchemaError, TFRecordError, locate
from ._options import Settings, Unpack, WriterOptions
from ._records.buffer import WriteBuffer
from ._records.compression import choose
from ._records.deflating import Effort
from ._records.names import Shard, split_suffix
from ._records.opening import open_sink
from ._records.sink import Records, Sink
from ._records.sources import Target
from ._records.spool import Spool
from ._records.targets import check_all_absent
from ._records.urls import StorageOptions, check_is_no_bare_bucket, is_name, name_as_text, options_for
from ._secrets import hide_secrets
from ._write.encoder import Encoder, warn_of_unused_names


def save(
    path: Target,
    data: Any = None,
    *,
    shards: int | None = None,
    mode: str = "w",
    workers: int = 1,
    storage_options: StorageOptions | None = None,
    columns: Any = None,
    **options: Unpack[WriterOptions],
) -> None:
    """Write a record for each row or example of `data`. If anything fails, what was at `path` stays as it was.

    data: columns, as a mapping (an open .npz or HDF5 file too), a structured array or a DataFrame; an Arrow table or
        stream; a Hugging Face `Dataset`; or an iterable of examples or of tables. A column is an array whose first axis
        is the records, a masked array, a `Ragged`, or a list with a value or None for each record. The part `b` of a
        nested mapping `a` becomes "a/b".
    shards: split the records evenly and in order over this many files, named by `shard_paths`.
    columns: another name for `data`.
    The other options are those of `Writer`. With mode="a" refused data adds nothing, but an I/O error may add some.
    """
    settings = Settings.of("save", options)
    compression = settings.compression
    if data is not None and columns is not None:
        raise TypeError("`columns` is another name for `data`; pass only one of them")
    data = columns if data is None else data
    is_file_object = hasattr(path, "write")
    targets = [path] if shards is None else shard_paths(path, shards, compression=compression)  # type: ignore[arg-type]
    # The names of shards are plain strings, which bring no options of their own.
    storage_options = options_for(path, storage_options)
    effort = Effort.of(settings.compression_level, workers)
    open_target = partial(
        open_sink, mode=mode, compression=compression, compression_level=effort, storage_options=storage_options
    )
    name = None if is_file_object else str(path)
    try:
        encoder = settings.new_encoder()
        with ExitStack() as cleanup:
            if mode == "a" and shards is None:
                buffer = WriteBuffer(open_target(path, inspect=encoder.commit_existing))
                cleanup.callback(buffer.close)
                buffer.write_all(_encode_all_or_nothing(data, encoder, path, cleanup))
            else:
                are_absent = mode == "x" and check_all_absent(targets, storage_options)
                if is_file_object:
                    # What has gone to a file object cannot be taken back.
                    contents: Iterable[Iterable[Records]] = [_encode_all_or_nothing(data, encoder, path, cleanup)]
                else:
                    contents = _encode_shards(data, encoder, targets, cleanup)
                _write_files(targets, contents, partial(open_target, atomic=True, is_known_absent=are_absent), cleanup)
    except TFRecordError as error:
        raise locate(error, path=name) from error.__cause__
    warn_of_unused_names(encoder.unused_names(), name)


def _write_files(
    targets: list[Any], contents: Iterable[Iterable[Records]], open_target: Callable[[Any], Sink], cleanup: ExitStack
) -> None:
    sinks = []
    for target, encoded in zip(targets, contents, strict=True):
        sink = open_target(target)
        sinks.append(sink)
        buffer = WriteBuffer(sink, protected=False)
        cleanup.callback(buffer.discard)
        buffer.write_all(encoded)
        buffer.finish(then=sink.output.set_aside if len(targets) > 1 else None)
    for sink in sinks:
        sink.output.publish()


def _encode_all_or_nothing(data: Any, encoder: Encoder, target: Target, cleanup: ExitStack) -> Iterable[Records]:
    """All records. Whatever fails does so before the first is given."""
    columns = columns_in_memory(data)
    if columns is not None:
        return encoder.batch(columns).encode_all_or_nothing()
    spool = cleanup.enter_context(closing(Spool(target)))
    spool.write_all(_encode_stream(data, encoder))
    return spool.take(spool.size)


def _encode_shards(data: Any, encoder: Encoder, targets: list[Any], cleanup: ExitStack) -> list[Iterable[Records]]:
    """The records of each target, to be used in order.

    A stream is not touched until the first are asked for, so a target that cannot be opened does not use it up.
    """
    columns = columns_in_memory(data)
    if columns is not None:
        batch = encoder.batch(columns)
        return [batch.encode(start, stop) for start, stop in even_ranges(batch.size, len(targets))]
    if len(targets) == 1:
        return [_encode_stream(data, encoder)]
    spool = cleanup.enter_context(closing(Spool(targets[0])))
    ranges: list[tuple[int, int]] = []

    def records_of(shard: int) -> Iterator[Records]:
        if shard == 0:
            spool.write_all(_encode_stream(data, encoder))
            ranges.extend(even_ranges(spool.size, len(targets)))
        start, stop = ranges[shard]
        yield from spool.take(stop - start)

    return [records_of(shard) for shard in range(len(targets))]


def _encode_stream(data: Any, encoder: Encoder) -> Iterator[Records]:
    """The records of one chunk after another. A refusal counts its record from the start of the stream."""
    done = 0
    for values, is_example in chunks_of(data):
        try:
            if is_example:
                yield encoder.encode(values)
                done += 1
            else:
                batch = encoder.batch(values)
                yield from batch.encode(0, batch.size)
                done += batch.size
        except SchemaError as error:
            if is_example or error.index is not None:
                error.index = done + (error.index or 0)
            raise


def even_ranges(records: int, shards: int) -> Iterator[tuple[int, int]]:
    """The first and the end of each shard's records. No two shards differ by more than one record."""
    return pairwise((records * number + shards - 1) // shards for number in range(shards + 1))


def shard_paths(path: str | os.PathLike[str], shards: int, *, compression: str | None = "infer") -> list[str]:
    """The names of `shards` files: "a.tfrecord.gz" gives "a-00000-of-00002.tfrecord.gz" and so on."""
    if not hasattr(shards, "__index__"):
        raise TypeError(f"shards is a whole number of files; got {shards!r}")
    if shards < 1 or not is_name(path):
        raise ValueError(hide_secrets(f"shards need a path and a count of 1 or more; got {path!r} and {shards}"))
    name = name_as_text(path)
    check_is_no_bare_bucket(name)
    stem, suffix = split_suffix(name, choose(compression, name))
    return [str(Shard(stem, number, shards, suffix)) for number in range(shards)]
