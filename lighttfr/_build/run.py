"""The public `build`, which checks its options and joins the other modules of this package."""

import operator
import os
from collections.abc import Callable, Iterable, Sized
from contextlib import ExitStack, closing
from numbers import Real
from typing import Any

from .._chunks import iterate
from .._errors import TFRecordError, locate
from .._options import Settings, Unpack, WriterOptions
from .._records.compression import choose
from .._records.deflating import Effort, Level
from .._records.names import Shard
from .._records.urls import StorageOptions, check_slashes, name_as_text, options_for
from .._save import shard_paths
from .._schema.field import Schema
from .._write.encoder import warn_of_unused_names
from .._write.inputs import is_frame
from .drafts import DraftWriter, Layout
from .encoding import EncodingOptions, MainEncoder
from .folder import WorkFolder
from .items import counted, numbered
from .pool import Pool
from .progress import with_progress


def build(
    path: str | os.PathLike[str],
    items: Iterable[Any],
    function: Callable[[Any], Any],
    *,
    shards: int | None = None,
    max_bytes: int | None = None,
    workers: int = 1,
    resume: bool = False,
    storage_options: StorageOptions | None = None,
    **options: Unpack[WriterOptions],
) -> list[str]:
    """Write the examples that `function` makes of `items` as shards, and return their paths, named by `shard_paths`.

    Records are in the order of the items. No shard appears until all are whole, and then they replace any earlier set.

    function: takes an item, and returns an example or None, or yields examples.
    shards: how many files, each for an even share of the items. The default is one.
    max_bytes: in place of `shards`, the most that a file holds before compression, unless one record is larger.
    workers: how many processes call the function. With 1 it is this one. The bytes do not depend on it.
    resume: go on from the shards that an unfinished run has left, and leave them if this run fails too.
    The other options are those of `Writer`.
    """
    settings = Settings.of("build", options)
    compression, schema = settings.compression, settings.schema
    _check_work(items, function, resume)
    _check_numbers(shards, max_bytes, workers)
    first_shard = Shard.parse(shard_paths(path, 1, compression=compression)[0])
    assert first_shard is not None
    check_slashes(name_as_text(path))
    chosen = choose(compression, name_as_text(path))
    layout = Layout(int(shards or 1), max_bytes, chosen, Effort.of(settings.compression_level))
    try:
        encoder = MainEncoder(EncodingOptions(schema, settings.encoding, settings.plain, settings.max_record_size))
        with ExitStack() as cleanup:
            if workers > 1:
                # Before the folder is touched: a spawned worker that runs an unguarded script again fails here.
                pool = cleanup.enter_context(Pool(encoder))
                pool.start(function, workers)
            folder = cleanup.enter_context(WorkFolder(first_shard, options_for(path, storage_options)))
            values, count = iterate(items), len(items) if isinstance(items, Sized) else None
            if count is None and (layout.shards > 1 or resume):
                values, count = counted(values, str(first_shard), cleanup)
            sorted_options = encoder.options._replace(schema=dict(sorted((schema or {}).items())))
            folder.begin({"count of items": count, **vars(layout), **sorted_options._asdict()}, resume)

            start = folder.checkpoint
            if not start.is_complete:
                encoder.kinds.update(start.kinds)
                encoder.first_items.update(start.first_items)
                remaining = numbered(values, count, start.items)
                if workers > 1:
                    results = pool.results(remaining, folder.local_path)
                else:
                    results = encoder.results(function, remaining)
                with (
                    DraftWriter(folder, layout, encoder, threads=workers, sync=resume) as writer,
                    closing(results),
                    closing(with_progress(results, start.items, count)) as shown,
                ):
                    writer.write(shown, count)
            paths = shard_paths(path, folder.checkpoint.shards, compression=compression)
            folder.publish(paths)
    except TFRecordError as error:
        locate(error, path=name_as_text(path))
        raise
    warn_of_unused_names(encoder.unused_names(), name_as_text(path))
    return paths


def _check_work(items: Any, function: Any, resume: bool) -> None:
    if not callable(function):
        raise TypeError(f"build takes a path, the items and then a function; got a {type(function).__name__} for it")
    if isinstance(items, str | bytes | os.PathLike):
        raise TypeError("items is a list or another iterable; for the files of a folder, pass sorted(folder.iterdir())")
    if is_frame(items) or hasattr(items, "itercolumns"):
        raise TypeError(f"a {type(items).__name__} does not iterate over its rows; pass a list or an iterator of them")
    if resume and isinstance(items, set | frozenset):
        raise TypeError("a set has another order in each run, so it cannot be resumed; pass sorted(items)")


def _check_numbers(shards: int | None, max_bytes: int | None, workers: int) -> None:
    if shards is not None and max_bytes is not None:
        raise ValueError("give either shards or max_bytes, not both")
    if max_bytes is not None and not (isinstance(max_bytes, Real) and max_bytes >= 1):
        raise ValueError(f"max_bytes must be a number of 1 or more; got {max_bytes!r}")
    for name, count in {"shards": 1 if shards is None else shards, "workers": workers}.items():
        if not hasattr(count, "__index__") or operator.index(count) < 1:
            raise ValueError(f"{name} must be a whole number of 1 or more; got {count!r}")
