""".npy and .npz files, read and written some rows at a time. Nothing is ever pickled or unpickled."""

import math
import os
import tempfile
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from .. import Ragged, SchemaError, TFRecordError, Writer
from ._columns import Columns, Scan, batch_size, present_rows, rows_in
from ._sources import Sources
from ._terminal import progress

_HEADER_READERS = {(1, 0): npy.read_array_header_1_0, (2, 0): npy.read_array_header_2_0}
_NO_FIT = "NumPy's files cannot hold that; choose other features with --features, or convert to Parquet or JSON Lines"


def import_npz(sources: Sources, writer: Writer, features: list[str] | None) -> None:
    for path, stream in sources.files():
        with ExitStack() as stack:
            try:
                archive = stack.enter_context(zipfile.ZipFile(stream))
                members = {member.removesuffix(".npy"): member for member in archive.namelist()}
                names = _select(list(members), features)
                _copy({name: _Rows(stack.enter_context(archive.open(members[name])), name) for name in names}, writer)
            except (ValueError, zipfile.BadZipFile) as error:
                raise _at(path, error) from None


def import_npy(sources: Sources, writer: Writer, features: list[str] | None, name: str | None) -> None:
    for path, stream in sources.files():
        # Several files are parts of one feature.
        name = name or ("data" if path == "<stdin>" else os.path.splitext(os.path.basename(path))[0])
        try:
            rows = _Rows(stream, name)
            if rows.dtype.names:
                _copy({"": rows}, writer, _select(list(rows.dtype.names), features))
            else:
                _copy(dict.fromkeys(_select([name], features), rows), writer)
            if stream.read(1):
                raise SchemaError("more data follows the first array, as after a second np.save; save one array a file")
        except ValueError as error:
            raise _at(path, error) from None


def export_npz(sources: Sources, path: str, features: list[str] | None) -> int:
    with tempfile.TemporaryFile(dir=os.path.dirname(path)) as scratch, zipfile.ZipFile(path, "w") as archive:
        parked = _Parked(Scan(sources, features), scratch)
        for name, (dtype, shape) in parked.forms.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                _write_header(member, dtype, (parked.records, *shape))
                for part in parked.parts(name):
                    member.write(part.tobytes())
    return parked.records


def export_npy(sources: Sources, path: str, features: list[str] | None) -> int:
    """One feature is a plain array, and several are a structured one."""
    with tempfile.TemporaryFile(dir=os.path.dirname(path)) as scratch, open(path, "wb") as file:
        parked = _Parked(Scan(sources, features), scratch)
        forms = parked.forms
        if not forms:
            raise TFRecordError("the source has no features, so there is no array to write")
        row = np.dtype([(f"f{number}", *form) for number, form in enumerate(forms.values())])
        row.names = tuple(forms)
        dtype, shape = (row, ()) if len(forms) > 1 else next(iter(forms.values()))
        _write_header(file, dtype, (parked.records, *shape))
        for parts in zip(*map(parked.parts, forms), strict=True):
            rows = np.empty(len(parts[0]), row)
            for name, part in zip(forms, parts, strict=True):
                rows[name] = part
            file.write(rows.tobytes())
    return parked.records


class _Rows:
    """An array in a stream."""

    def __init__(self, stream: IO[bytes], name: str) -> None:
        self._stream, self._name = stream, name
        self._whole: Any = None
        read_header: Callable[..., Any] | None = _HEADER_READERS.get(npy.read_magic(stream))
        shape, is_fortran, dtype = read_header(stream) if read_header else ((), True, np.dtype(bool))
        if dtype.hasobject:
            raise SchemaError("it is a pickled array, which is never loaded; save numbers or strings", feature=name)
        if is_fortran or not dtype.itemsize:  # Its rows do not lie one after another.
            stream.seek(0)
            self._whole = npy.read_array(stream, allow_pickle=False)
            shape, dtype = self._whole.shape, self._whole.dtype
        if not shape:
            raise SchemaError("it is a single value, not a row a record; leave it out with --features", feature=name)
        self.shape, self.dtype = shape, dtype
        self.row_bytes = dtype.itemsize * math.prod(shape[1:])

    def read(self, start: int, count: int) -> Any:
        """The next rows."""
        if self._whole is not None:
            return self._whole[start : start + count]
        data = self._stream.read(count * self.row_bytes)
        if len(data) < count * self.row_bytes:
            raise SchemaError(f"the file ends before the last of its {self.shape[0]} rows", feature=self._name)
        return np.ndarray((count, *self.shape[1:]), self.dtype, data)


def _copy(arrays: dict[str, _Rows], writer: Writer, fields: list[str] | None = None) -> None:
    lengths = {rows.shape[0]: name for name, rows in arrays.items()}
    if len(lengths) > 1:
        found = " but ".join(f"{name!r} has {length}" for length, name in lengths.items())
        raise SchemaError(f"the arrays need the same number of rows: {found}; choose some with --features")
    total, size = next(iter(lengths), 0), batch_size(sum(rows.row_bytes for rows in arrays.values()))
    for start in progress(range(0, total, size), lambda _: size):
        columns: Columns = {}
        for name, rows in arrays.items():
            part = rows.read(start, min(size, total - start))
            columns.update(_fields(name, part[fields] if fields else part))
        writer.write_batch(columns)


def _fields(name: str, array: Any) -> Iterator[tuple[str, Any]]:
    if not array.dtype.names:
        yield name, array
    for field in array.dtype.names or ():
        yield from _fields(f"{name}/{field}" if name else field, array[field])


def _select(names: list[str], features: list[str] | None) -> list[str]:
    for name in set(features or ()).difference(names):
        raise SchemaError(f"there is no such array among {names}", feature=name)
    return features or names


def _at(path: str, error: Exception) -> TFRecordError:
    if isinstance(error, TFRecordError):
        error.path = path
        return error
    return TFRecordError(f"not a whole NumPy file: {error}", path=path)


class _Parked:
    """The columns of a source in a scratch file. A header comes first, but is known only after the last record."""

    def __init__(self, scan: Scan, scratch: IO[bytes]) -> None:
        self.records = 0
        self.forms: dict[str, tuple[Any, tuple[int, ...]]] = {}
        self._scratch = scratch
        self._offsets: dict[str, list[int]] = defaultdict(list)
        for number, columns in enumerate(scan):
            self.records += rows_in(columns)
            for name in sorted(columns.keys() | self.forms.keys()):
                if name not in columns or len(self._offsets[name]) < number or not _is_full(columns[name]):
                    raise SchemaError(f"some records lack it, and {_NO_FIT}", feature=name)
                array = _plain_array(name, columns[name])
                dtype, shape = self.forms.get(name, (array.dtype, array.shape[1:]))
                if shape != array.shape[1:] or (dtype.kind in "SU") != (array.dtype.kind in "SU"):
                    raise _varies(name)
                self.forms[name] = np.promote_types(dtype, array.dtype), shape
                self._offsets[name].append(scratch.tell())
                npy.write_array(scratch, array, allow_pickle=False)

    def parts(self, name: str) -> Iterator[Any]:
        for offset in self._offsets[name]:
            self._scratch.seek(offset)
            yield npy.read_array(self._scratch, allow_pickle=False).astype(self.forms[name][0], copy=False)


def _is_full(column: Any) -> bool:
    return isinstance(column, Ragged) or bool(present_rows(column).all())


def _varies(name: str) -> SchemaError:
    return SchemaError(f"its shape or type varies, and {_NO_FIT}", feature=name)


def _plain_array(name: str, column: Any) -> Any:
    if isinstance(column, Ragged):
        lengths = set(np.diff(column.row_splits).tolist())
        if len(lengths) > 1:
            raise _varies(name)
        values = _plain_array(name, column.values)
        return values.reshape(len(column), *lengths, *values.shape[1:])
    array = np.asarray(column)
    if array.dtype.name == "bfloat16":
        raise SchemaError(f"it is bfloat16, and {_NO_FIT}", feature=name)
    if array.dtype != object:
        return array
    items = array.reshape(-1).tolist()
    if set(map(type, items)) not in ({bytes}, {str}, set()):
        raise _varies(name)
    strings = np.array(items, None if items else bytes)
    if strings.tolist() != items:
        raise SchemaError(f"a value ends in a zero byte, and {_NO_FIT}", feature=name)
    return strings.reshape(array.shape)


def _write_header(file: IO[bytes], dtype: Any, shape: tuple[int, ...]) -> None:
    header = {"descr": npy.dtype_to_descr(dtype), "fortran_order": False, "shape": shape}
    try:
        npy.write_array_header_1_0(file, header)
    except ValueError:
        raise SchemaError("the feature names are too many or not Latin-1 for one array; convert to .npz") from None
