"""The public writers of one file: `RecordWriter` for payloads, and `Writer` for examples and columns.

A writer joins two halves that know nothing of each other: `_write` makes payloads, and a `WriteBuffer` from `_records`
frames them and gets them to the file. A record is encoded in full before the buffer sees it, so a refused one writes
nothing.
"""

import atexit
import sys
import threading
import weakref
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from ._errors import StoreError, TFRecordError, locate, warn
from ._options import FileOptions, Settings, Unpack, WriterOptions
from ._records.buffer import WriteBuffer, check_flush_seconds
from ._records.deflating import Effort
from ._records.framing import check_size, size_limit
from ._records.opening import open_sink
from ._records.sources import Target
from ._records.urls import StorageOptions, is_url
from ._write.encoder import Encoder, warn_of_unused_names

_Self = TypeVar("_Self", bound="BaseWriter")


class BaseWriter:
    """The base of all writers: it flushes and closes the buffer, also when the user forgets to."""

    def __init__(self, buffer: WriteBuffer, atomic: bool) -> None:
        self._buffer = buffer
        self._atomic = atomic
        self._finalizer = weakref.finalize(self, _finalize, weakref.ref(self), buffer, atomic)

    @property
    def closed(self) -> bool:
        """Whether `close` has been called."""
        return self._buffer.closed

    def flush(self, sync: bool = False) -> None:
        """Make all records so far survive the death of this process, and with `sync` a power cut too."""
        self._buffer.flush(sync)

    def close(self) -> None:
        """Finish the file. Closing again does nothing, and so does closing in a forked child."""
        self._buffer.close()
        is_first_close = self._finalizer.detach() is not None
        # While an exception is on its way, more records were meant to come.
        if is_first_close and not (self._buffer.is_disowned or sys.exc_info()[0]):
            self._review_all_records()

    def _review_all_records(self) -> None:
        """Warn of whatever shows only once all records have been written."""

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *details: object) -> None:
        if failure and self._atomic:
            self._buffer.discard()
        self.close()


def _finalize(writer: "weakref.ref[BaseWriter]", buffer: WriteBuffer, atomic: bool) -> None:
    """Called when an open writer is collected, or among the exit handlers if it lives until then."""
    # A later handler, such as that of `logging`, may still close it. An upload cannot wait: its client shuts down.
    if atomic and writer() is not None and not is_url(buffer.path):
        atexit.register(_AfterExitHandlers(lambda: _close_forgotten(buffer, atomic)))
    else:
        _close_forgotten(buffer, atomic)


class _AfterExitHandlers:
    """An exit handler that acts when `atexit` lets go of it, which is once all handlers have run."""

    def __init__(self, action: Callable[[], None]) -> None:
        self._action = action

    def __call__(self) -> None:
        """Nothing yet: other handlers may be still to run, and `atexit` cannot put one last."""

    def __del__(self) -> None:
        self._action()


def _close_forgotten(buffer: WriteBuffer, atomic: bool) -> None:
    """Finish the file of a writer that nobody has closed."""
    if threading.current_thread().name == "fsspecIO":
        # The garbage collector got here on the very thread that an upload would wait for.
        threading.Thread(target=_close_forgotten, args=(buffer, atomic)).start()
    elif buffer.is_disowned or buffer.closed:
        buffer.close()
    elif atomic:
        # Nothing says that it is complete: the program may be ending on an exception.
        buffer.discard()
        warn(f"the atomic writer of {buffer.path} was never closed, so its records are dropped; use a `with` block")
    else:
        try:
            buffer.close()
        except StoreError as error:
            # At exit, a store's client may have shut down already.
            warn(f"the writer of {buffer.path} was never closed, and its records are lost: {error.args[0]}")
        else:
            warn(f"the writer of {buffer.path} was never closed; use it in a `with` block", ResourceWarning)


class RecordWriter(BaseWriter):
    """Writes any payloads, given as bytes. The options are those of `Writer`."""

    def __init__(
        self,
        target: Target,
        mode: str = "w",
        *,
        workers: int = 1,
        atomic: bool = False,
        flush_seconds: float | None = None,
        storage_options: StorageOptions | None = None,
        **options: Unpack[FileOptions],
    ) -> None:
        settings = Settings.of("RecordWriter", options, FileOptions)
        check_flush_seconds(flush_seconds)
        self._limit = size_limit(settings.max_record_size)
        effort = Effort.of(settings.compression_level, workers)
        sink = open_sink(target, mode, settings.compression, effort, atomic=atomic, storage_options=storage_options)
        super().__init__(WriteBuffer(sink, flush_seconds), atomic)

    def write(self, payload: bytes | bytearray | memoryview) -> None:
        """Add one record."""
        data = payload if type(payload) is bytes else _flat_bytes(payload)
        try:
            check_size(len(data), self._limit)
        except TFRecordError as error:
            raise locate(error, path=self._buffer.path) from None
        self._buffer.write(data)


def _flat_bytes(payload: Any) -> bytes:
    try:
        return memoryview(payload).tobytes()
    except TypeError:
        advice = "Writer takes dicts" if isinstance(payload, Mapping) else "encode or serialize it first"
        raise TypeError(f"a payload is bytes, not {type(payload).__name__}; {advice}") from None


class ExampleWriter(BaseWriter):
    """The base of `Writer` and `ShardWriter`: it encodes examples and columns into a buffer."""

    def __init__(self, buffer: WriteBuffer, encoder: Encoder, atomic: bool = False) -> None:
        super().__init__(buffer, atomic)
        self._encoder = encoder
        # Bound once, to save `write` a lookup.
        self._encode = encoder.encode

    def write(self, example: Mapping[str, Any]) -> None:
        """Add one record. If it is refused, nothing is written and the writer stays usable."""
        with self._buffer.guard:
            try:
                payload = self._encode(example)
            except TFRecordError as error:
                raise locate(error, path=self._buffer.path) from None
            self._buffer.write(payload)

    def write_batch(self, columns: Any) -> None:
        """Add a record for each row of these columns, given as for `save`. If one is refused, none is written."""
        with self._buffer.guard:
            self._buffer.check_open()
            try:
                encoded = self._encoder.batch(columns).encode_all_or_nothing()
            except TFRecordError as error:
                raise locate(error, path=self._buffer.path) from None
            self._buffer.write_all(encoded)

    def _review_all_records(self) -> None:
        warn_of_unused_names(self._encoder.unused_names(), self._buffer.path)


class Writer(ExampleWriter):
    """Writes examples to one file, in which each feature keeps the kind of list that it first had.

    target: a path, an fsspec URL or a binary file object, which is left open.
    mode: "w" replaces the file, "x" refuses to, and "a" creates or continues it, after trimming a torn tail.
    schema: `Field`s that cast and check some or all features.
    encoding: "list", "raw" or "tensor" for every numeric feature, in place of the default for its dtype.
    plain: write no companions. Shapes and dtypes are then left to the reader's schema, and float64 is rounded.
    compression: "infer" goes by the suffix (.gz, .gzip, .zz, .zlib, .deflate). Otherwise None, "gzip" or "zlib".
    compression_level: 0 to 9; the default is 6. "fast" compresses through ISA-L, and needs the package isal.
    workers: the number of threads that compress.
    max_record_size: lowers the limit of 2 GiB.
    atomic: the file appears only on `close`, and not at all if a `with` block ends in an exception.
    flush_seconds: flush and sync each record within about this long, from a timer thread.
    storage_options: for the fsspec file system of a URL, such as its credentials.
    """

    def __init__(
        self,
        target: Target,
        mode: str = "w",
        *,
        workers: int = 1,
        atomic: bool = False,
        flush_seconds: float | None = None,
        storage_options: StorageOptions | None = None,
        **options: Unpack[WriterOptions],
    ) -> None:
        settings = Settings.of("Writer", options)
        check_flush_seconds(flush_seconds)
        encoder = settings.new_encoder()
        sink = open_sink(
            target,
            mode,
            settings.compression,
            Effort.of(settings.compression_level, workers),
            atomic=atomic,
            inspect=encoder.commit_existing,
            storage_options=storage_options,
        )
        super().__init__(WriteBuffer(sink, flush_seconds), encoder, atomic)
