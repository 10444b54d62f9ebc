"""Write and read TFRecord files from NumPy arrays, byte-compatible with TensorFlow, without TensorFlow."""

import importlib as _importlib
import typing as _typing

from ._build.run import build
from ._dataset import Dataset
from ._errors import (
    CorruptRecordError,
    DecodeError,
    Loss,
    SchemaError,
    TFRecordError,
    TFRecordWarning,
    TruncatedRecordError,
)
from ._follow import follow
from ._loader import Loader
from ._reader import Reader, load
from ._record_reader import RecordReader, count
from ._recovery import Report, repair, verify
from ._save import save, shard_paths
from ._schema.field import Field
from ._schema.ragged import Ragged
from ._shards import ShardWriter
from ._single import decode, encode, parse_tensor, serialize_tensor
from ._writer import RecordWriter, Writer

if _typing.TYPE_CHECKING:
    from ._convert import convert, describe

__version__ = "1.0.0"

__all__ = [
    "CorruptRecordError",
    "Dataset",
    "DecodeError",
    "Field",
    "Loader",
    "Loss",
    "Ragged",
    "Reader",
    "RecordReader",
    "RecordWriter",
    "Report",
    "SchemaError",
    "ShardWriter",
    "TFRecordError",
    "TFRecordWarning",
    "TruncatedRecordError",
    "Writer",
    "build",
    "convert",
    "count",
    "decode",
    "describe",
    "encode",
    "follow",
    "load",
    "parse_tensor",
    "repair",
    "save",
    "serialize_tensor",
    "shard_paths",
    "verify",
]

_LOADED_ON_USE = ("convert", "describe")

# Tracebacks and pickles then show the public name, which stays when files move.
for _name in __all__:
    if _name not in _LOADED_ON_USE:
        globals()[_name].__module__ = __name__


def __getattr__(name: str) -> _typing.Any:
    """Import a submodule or a converter on first use, so that `import lighttfr` waits for none of them."""
    if name in _LOADED_ON_USE:
        function = getattr(_importlib.import_module(f"{__name__}._convert"), name)
        function.__module__ = __name__
        return function
    if name in ("arrow", "codegen", "compat", "example_pb2", "images", "ray", "tfds", "torch"):
        return _importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *_LOADED_ON_USE})
