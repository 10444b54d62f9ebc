"""Which format a name on the command line stands for."""

import glob
import os

from .. import RecordReader, TFRecordError
from ._sources import remote
from ._terminal import UsageError

FILE_FORMATS = ("tfrecord", "jsonl", "npy", "npz", "parquet")

_JSON_LINES = (".jsonl", ".ndjson", ".json")
_SUFFIXES = {
    "jsonl": (*_JSON_LINES, *(suffix + ".gz" for suffix in _JSON_LINES)),
    "npy": (".npy",),
    "npz": (".npz",),
    "parquet": (".parquet", ".parq", ".pq"),
}
# TFRecord files go by any name, but whoever types one of these means something else.
_FOREIGN = (
    *(".csv", ".tsv", ".txt", ".xlsx", ".h5", ".hdf5", ".pkl", ".pt", ".arrow", ".feather", ".zip", ".tar"),
    *(".csv.gz", ".tsv.gz", ".tar.gz", ".zst", ".bz2", ".xz"),
)


def format_of(name: str, option: str) -> str:
    lower = name.lower().rstrip("/")
    if lower.endswith(_FOREIGN):
        raise UsageError(
            f"{name}: the formats are {', '.join(FILE_FORMATS)}; if it is one of them, name it with {option}"
        )
    return next((kind for kind, suffixes in _SUFFIXES.items() if lower.endswith(suffixes)), "tfrecord")


def source_format(names: list[str]) -> str:
    kinds = {"images" if _holds_classes(name) else format_of(name, "--from") for name in names}
    if len(kinds) > 1:
        raise UsageError(f"the sources must be of one format, but are {' and '.join(sorted(kinds))}")
    return kinds.pop()


def expand(names: list[str], kind: str) -> list[str]:
    """The files that patterns and folders stand for. For TFRecords, the library does this."""
    files = []
    for name in names:
        if name == "-" or remote(name):
            found = [name]
        elif os.path.isdir(name):
            entries = sorted(os.scandir(name), key=lambda entry: entry.name)
            visible = [entry for entry in entries if not entry.name.startswith((".", "_"))]
            if any(entry.is_dir() for entry in visible):
                raise TFRecordError("subfolders are not searched; use a pattern such as '**/*'", path=name)
            found = [entry.path for entry in visible if entry.name.lower().endswith(_SUFFIXES[kind])]
        else:
            found = [name] if os.path.exists(name) else sorted(glob.glob(os.path.expanduser(name), recursive=True))
        if not found:
            raise TFRecordError(f"no such {kind} file", path=name)
        files += found
    return files


def _holds_classes(name: str) -> bool:
    """Whether this is a folder with subfolders, and with no records of its own."""
    if not os.path.isdir(name) or format_of(name, "--from") != "tfrecord":
        return False
    if not glob.glob(os.path.join(glob.escape(name), "*", "")):
        return False
    try:
        with RecordReader(name) as payloads:
            return next(iter(payloads), None) is None
    except TFRecordError:
        return True
