"""Records to and from files, with TensorFlow's arguments and errors."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

from .. import RecordReader, RecordWriter
from ._os_errors import as_tf_errors
from ._places import text_of
from .errors import FailedPreconditionError


class TFRecordCompressionType:
    """TensorFlow 1's names for "", "ZLIB" and "GZIP"."""

    NONE = 0
    ZLIB = 1
    GZIP = 2


_COMPRESSIONS: dict[Any, str | None] = {
    None: None,
    "": None,
    0: None,
    "ZLIB": "zlib",
    1: "zlib",
    "GZIP": "gzip",
    2: "gzip",
}
# TensorFlow's errors for these are Python's too, so code that catches either keeps working.
_TRANSLATED = (FileNotFoundError, PermissionError)
_WRITERS: WeakValueDictionary[str, RecordWriter] = WeakValueDictionary()


@dataclass
class TFRecordOptions:
    """Only `compression_type` and `compression_level` have an effect. The rest tune zlib, and change no record."""

    compression_type: str | int | None = None
    flush_mode: int | None = None
    input_buffer_size: int | None = None
    output_buffer_size: int | None = None
    window_bits: int | None = None
    compression_level: int | None = None
    compression_method: int | None = None
    mem_level: int | None = None
    compression_strategy: int | None = None

    def __post_init__(self) -> None:
        if self.compression_type not in _COMPRESSIONS:
            raise ValueError(f'compression_type must be "", "GZIP" or "ZLIB"; got {self.compression_type!r}')


class TFRecordWriter:
    """Writes records to a file, replacing it. Only `options` turns compression on; a `.gz` name does not."""

    def __init__(self, path: Any, options: TFRecordOptions | str | int | None = None) -> None:
        if not isinstance(options, TFRecordOptions):
            options = TFRecordOptions(options)
        compression = _COMPRESSIONS[options.compression_type]
        # To zlib, -1 is the default level.
        level = None if compression is None or options.compression_level == -1 else options.compression_level
        name = text_of(path)
        # TensorFlow lets a notebook cell run again while the writer of its last run is still open.
        if earlier := _WRITERS.get(os.path.abspath(name)):
            earlier.close()
        with as_tf_errors(_TRANSLATED):
            self._writer = RecordWriter(name, compression=compression, compression_level=level)
        _WRITERS[os.path.abspath(name)] = self._writer

    def write(self, record: bytes | bytearray | str) -> None:
        """Add one record. A str is stored as UTF-8."""
        if not isinstance(record, bytes | bytearray | str):
            raise TypeError(f"a record is bytes, not {type(record).__name__}; call SerializeToString() or numpy()")
        self._open_writer().write(record.encode() if isinstance(record, str) else record)

    def flush(self) -> None:
        self._open_writer().flush()

    def close(self) -> None:
        self._writer.close()

    def __enter__(self) -> "TFRecordWriter":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _open_writer(self) -> RecordWriter:
        if self._writer.closed:
            raise FailedPreconditionError("the writer is closed")
        return self._writer


def tf_record_iterator(path: Any, options: Any = None) -> Iterator[bytes]:
    """The records of a file. Its compression is recognised from its content, whatever `options` says."""
    with as_tf_errors(_TRANSLATED):
        return _records(RecordReader(text_of(path)))


def _records(reader: RecordReader) -> Iterator[bytes]:
    with as_tf_errors(_TRANSLATED), reader:
        yield from reader
