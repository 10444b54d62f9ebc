""".npy and .npz files, read and written some rows at a time.

`np.load` and `np.save` take whole arrays, so this module reads and writes the headers itself and streams the rows
between them. Nothing is ever pickled or unpickled: a feature that only a pickle could hold is refused by name.
"""

import math
import os
import tempfile
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as npy

from .. import Ragged, SchemaError, TFRecordError, Writer
from .columns import Scan, batch_size, present_rows, rows_in, write_rows
from .errors import UnfitArrayError
from .progress import Progress
from .selection import Selection
from .sources import Location, Sources

_HEADER_READERS: dict[tuple[int, int], Callable[..., Any]] = {
    (1, 0): npy.read_array_header_1_0,
    (2, 0): npy.read_array_header_2_0,
}


def default_feature_name(file: Location) -> str:
    """The feature that a plain .npy array becomes: the file's name without its suffix."""
    if not isinstance(file, str):
        return "data"
    return os.path.splitext(os.path.basename(file))[0]


def import_npz(sources: Sources, writer: Writer, selection: Selection, progress: Progress) -> None:
    """Write a record for each row. Each array of an archive is a feature."""
    for path, stream in sources.files():
        with ExitStack() as stack:
            try:
                archive = stack.enter_context(zipfile.ZipFile(stream))
                members = {member.removesuffix(".npy"): member for member in archive.namelist()}
                arrays = {}
                for name in selection.columns_to_read(list(members), "array"):
                    member = stack.enter_context(archive.open(members[name]))
                    arrays[name] = _RowReader(member, name)
                _copy_rows(arrays, selection, writer, progress)
            except (ValueError, zipfile.BadZipFile) as error:
                raise _error_in(path, error) from None


def import_npy(sources: Sources, writer: Writer, selection: Selection, name: str, progress: Progress) -> None:
    """Write a record for each row. Plain arrays are all the feature `name`; a structured one has a feature a field."""
    for path, stream in sources.files():
        try:
            rows = _RowReader(stream, name)
            selection.columns_to_read(list(rows.dtype.names or [name]), "array")
            _copy_rows({"" if rows.dtype.names else name: rows}, selection, writer, progress)
            if stream.read(1):
                raise SchemaError("more data follows the first array, as after a second np.save; save one array a file")
        except ValueError as error:
            raise _error_in(path, error) from None


class _RowReader:
    """One .npy array in a stream, read from its first row to its last."""

    def __init__(self, stream: IO[bytes], name: str) -> None:
        self._stream = stream
        self._name = name
        # The whole array, if it cannot be streamed.
        self._loaded: Any = None
        if not self._read_header():
            stream.seek(0)
            self._loaded = npy.read_array(stream, allow_pickle=False)
            self.shape, self.dtype = self._loaded.shape, self._loaded.dtype
        if not self.shape:
            cause = "it is a single value, not a row a record"
            raise UnfitArrayError(cause, "leave it out with {features}", feature=name)
        self.row_bytes = self.dtype.itemsize * math.prod(self.shape[1:])

    def read(self, start: int, count: int) -> Any:
        """The next `count` rows, of which the first is number `start`."""
        if self._loaded is not None:
            return self._loaded[start : start + count]
        data = self._stream.read(count * self.row_bytes)
        if len(data) < count * self.row_bytes:
            raise SchemaError(f"the file ends before the last of its {self.shape[0]} rows", feature=self._name)
        return np.ndarray((count, *self.shape[1:]), self.dtype, data)

    def _read_header(self) -> bool:
        """Set `shape` and `dtype` if NumPy has a reader for this header. Returns whether the rows can be streamed."""
        read_header = _HEADER_READERS.get(npy.read_magic(self._stream))
        if read_header is None:
            return False
        self.shape, is_fortran, self.dtype = read_header(self._stream)
        if self.dtype.hasobject:
            cause = "it is a pickled array, which is never loaded; save numbers or strings"
            raise SchemaError(cause, feature=self._name)
        return not is_fortran and bool(self.dtype.itemsize)


def _copy_rows(arrays: dict[str, _RowReader], selection: Selection, writer: Writer, progress: Progress) -> None:
    """Write arrays side by side, a batch at a time. The fields of an array named "" are columns by themselves."""
    names_by_length = {rows.shape[0]: name for name, rows in arrays.items()}
    if len(names_by_length) > 1:
        found = " but ".join(f"{name!r} has {length}" for length, name in names_by_length.items())
        raise UnfitArrayError(f"the arrays need the same number of rows: {found}", "choose some with {features}")
    total = next(iter(names_by_length), 0)
    size = batch_size(sum(rows.row_bytes for rows in arrays.values()))

    def rows_from(start: int) -> int:
        return int(min(size, total - start))

    for start in progress.track(range(0, total, size), rows_from):
        parts = {name: rows.read(start, rows_from(start)) for name, rows in arrays.items()}
        if "" in parts and parts[""].dtype.names:
            structured = parts.pop("")
            parts |= {field: structured[field] for field in structured.dtype.names}
        features = {
            name: values
            for column, part in parts.items()
            for name, values in _flatten_fields(column, part)
            if selection.reads(name, column)
        }
        write_rows(writer, features, rows_from(start), start)


def _flatten_fields(name: str, array: Any) -> Iterator[tuple[str, Any]]:
    """The plain arrays within an array, with nested fields named "a/b"."""
    if not array.dtype.names:
        yield name, array
        return
    for field in array.dtype.names:
        yield from _flatten_fields(f"{name}/{field}", array[field])


def _error_in(path: str, error: Exception) -> TFRecordError:
    if isinstance(error, TFRecordError):
        error.path = path
        return error
    return TFRecordError(f"not a whole NumPy file: {error}", path=path)


def export_npz(sources: Sources, path: str, features: list[str] | None, progress: Progress) -> int:
    """Write an array for each feature, and return the number of records."""
    with tempfile.TemporaryFile(dir=os.path.dirname(path)) as scratch, zipfile.ZipFile(path, "w") as archive:
        staged = _StagedColumns(Scan(sources, features, progress), scratch)
        for name, (dtype, shape) in staged.row_types.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                _write_header(member, dtype, (staged.records, *shape))
                for part in staged.parts(name):
                    member.write(part.tobytes())
    return staged.records


def export_npy(sources: Sources, path: str, features: list[str] | None, progress: Progress) -> int:
    """Write one feature as a plain array, or several as a structured one, and return the number of records."""
    with tempfile.TemporaryFile(dir=os.path.dirname(path)) as scratch, open(path, "wb") as file:
        staged = _StagedColumns(Scan(sources, features, progress), scratch)
        names, row_types = list(staged.row_types), list(staged.row_types.values())
        if not names:
            raise TFRecordError("the source has no features, so there is no array to write")
        # The names are set afterwards, because the constructor would replace an empty one.
        structured = np.dtype([(f"f{number}", dtype, shape) for number, (dtype, shape) in enumerate(row_types)])
        structured.names = tuple(names)
        if len(names) == 1:
            _write_header(file, row_types[0].dtype, (staged.records, *row_types[0].shape))
        else:
            _write_header(file, structured, (staged.records,))
        # A structured array of one field has the bytes of the plain one, so this loop serves both.
        for parts in zip(*map(staged.parts, names), strict=True):
            rows = np.empty(len(parts[0]), structured)
            for name, part in zip(names, parts, strict=True):
                rows[name] = part
            file.write(rows.tobytes())
    return staged.records


class _RowType(NamedTuple):
    """The dtype and shape that a feature has in every record."""

    dtype: Any
    shape: tuple[int, ...]


class _StagedColumns:
    """All columns of a source, held in a scratch file.

    An array's header comes first, but its length and the width of its strings are known only after the last record.
    """

    def __init__(self, scan: Scan, scratch: IO[bytes]) -> None:
        self.records = 0
        self.row_types: dict[str, _RowType] = {}
        self._scratch = scratch
        # For each feature, where each of its batches starts in the scratch file.
        self._offsets: dict[str, list[int]] = defaultdict(list)
        for earlier_batches, columns in enumerate(scan):
            self.records += rows_in(columns)
            for name in sorted(columns.keys() | self.row_types.keys()):
                was_missing = len(self._offsets[name]) < earlier_batches
                if was_missing or name not in columns or _has_gaps(columns[name]):
                    raise _unfit(name, "some records lack it")
                self._add(name, _plain_array(name, columns[name]))

    def parts(self, name: str) -> Iterator[Any]:
        """A feature's batches in order, each in the feature's final dtype."""
        for offset in self._offsets[name]:
            self._scratch.seek(offset)
            part = npy.read_array(self._scratch, allow_pickle=False)
            yield part.astype(self.row_types[name].dtype, copy=False)

    def _add(self, name: str, array: Any) -> None:
        new = _RowType(array.dtype, array.shape[1:])
        old = self.row_types.get(name, new)
        mixes_strings_and_numbers = (old.dtype.kind in "SU") != (new.dtype.kind in "SU")
        if old.shape != new.shape or mixes_strings_and_numbers:
            raise _varies(name)
        self.row_types[name] = _RowType(np.promote_types(old.dtype, new.dtype), new.shape)
        self._offsets[name].append(self._scratch.tell())
        npy.write_array(self._scratch, array, allow_pickle=False)


def _has_gaps(column: Any) -> bool:
    """Whether some records lack a value. The empty rows of a `Ragged` are left to the check of their lengths."""
    return not isinstance(column, Ragged) and not present_rows(column).all()


def _plain_array(name: str, column: Any) -> Any:
    """A column as an array that needs no pickle."""
    if isinstance(column, Ragged):
        lengths = set(np.diff(column.row_splits).tolist())
        if len(lengths) > 1:
            raise _varies(name)
        values = _plain_array(name, column.values)
        return values.reshape(len(column), *lengths, *values.shape[1:])
    array = np.asarray(column)
    if array.dtype.name == "bfloat16":
        raise _unfit(name, "it is bfloat16")
    if array.dtype == object:
        return _fixed_width_strings(name, array)
    return array


def _fixed_width_strings(name: str, array: Any) -> Any:
    items = array.reshape(-1).tolist()
    if not items:
        return np.array([], bytes).reshape(array.shape)
    if set(map(type, items)) not in ({bytes}, {str}):
        raise _varies(name)
    strings = np.array(items)
    # NumPy pads strings with zeros, and so drops those at a string's own end.
    if strings.tolist() != items:
        raise _unfit(name, "a value ends in a zero byte")
    return strings.reshape(array.shape)


def _varies(name: str) -> UnfitArrayError:
    return _unfit(name, "its shape or type varies")


def _unfit(name: str, cause: str) -> UnfitArrayError:
    advice = "choose other features with {features}, or convert to Parquet or JSON Lines"
    return UnfitArrayError(f"{cause}, and NumPy's files cannot hold that", advice, feature=name)


def _write_header(file: IO[bytes], dtype: Any, shape: tuple[int, ...]) -> None:
    header = {"descr": npy.dtype_to_descr(dtype), "fortran_order": False, "shape": shape}
    try:
        npy.write_array_header_1_0(file, header)
    except ValueError:
        raise SchemaError("the feature names are too many or not Latin-1 for one array; convert to .npz") from None
