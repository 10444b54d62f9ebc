"""Datasets from files, and a dataset into a file."""

import gzip
import zlib
from collections.abc import Callable, Iterator
from typing import Any

from ._dataset import Dataset
from ._files import TFRecordOptions, TFRecordWriter, tf_record_iterator
from ._glob import names_in
from ._os_errors import as_tf_errors
from ._places import place_of, text_of
from ._tensors import Tensor, string_tensor
from .errors import DataLossError, UnimplementedError


class TFRecordDataset(Dataset):
    """The records of some files, as scalar string tensors. Compression is recognised from each file's content."""

    def __init__(
        self,
        filenames: Any,
        compression_type: str | None = None,
        buffer_size: int | None = None,
        num_parallel_reads: int | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(_strings_of(filenames, tf_record_iterator))


class TextLineDataset(Dataset):
    """The lines of some files, plain or "GZIP", as scalar string tensors without their line ends."""

    def __init__(
        self,
        filenames: Any,
        compression_type: str | None = None,
        buffer_size: int | None = None,
        num_parallel_reads: int | None = None,
        name: str | None = None,
    ) -> None:
        if compression_type not in (None, "", "GZIP"):
            raise UnimplementedError(f'text files are plain or "GZIP" here; got {compression_type!r}')
        super().__init__(_strings_of(filenames, lambda path: _lines(path, bool(compression_type))))


class DatasetWriter:
    """`tf.data.experimental.TFRecordWriter`: writes a dataset of strings as the records of a file."""

    def __init__(self, filename: Any, compression_type: str | None = None) -> None:
        self._filename, self._options = filename, TFRecordOptions(compression_type)

    def write(self, dataset: Dataset) -> None:
        if not isinstance(dataset, Dataset):
            raise TypeError(f"this writer takes a dataset, not {type(dataset).__name__}; see tf.io.TFRecordWriter")
        with TFRecordWriter(self._filename, self._options) as writer:
            for element in dataset:
                if not isinstance(element, Tensor) or element.ndim or element.dtype != "string":
                    raise TypeError("each element of the dataset must be one string, such as a serialized Example")
                writer.write(element.numpy())


def _strings_of(filenames: Any, read: Callable[[Any], Iterator[bytes]]) -> Callable[[], Iterator[Tensor]]:
    # A dataset of names may have no end, or another order on each pass.
    groups = filenames if isinstance(filenames, Dataset) else names_in(filenames)
    return lambda: (string_tensor(data) for group in groups for path in names_in(group) for data in read(path))


def _lines(path: Any, is_gzip: bool) -> Iterator[bytes]:
    with as_tf_errors(), place_of(path).open_to_read() as file:
        try:
            for line in gzip.GzipFile(fileobj=file) if is_gzip else file:
                if line := line.replace(b"\r", b""):
                    yield line.removesuffix(b"\n")
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise DataLossError(str(error), path=text_of(path)) from error
