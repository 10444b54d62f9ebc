"""Write and read TFRecord files from NumPy arrays, byte-compatible with TensorFlow, without TensorFlow."""

import importlib as _importlib
import typing as _typing

# Not left to a first use: an interrupt in the middle of NumPy's import would break it for the rest of the program.
import numpy as _numpy  # noqa: F401

from ._errors import (
    CorruptRecordError,
    DecodeError,
    Loss,
    SchemaError,
    TFRecordError,
    TFRecordWarning,
    TruncatedRecordError,
)

if _typing.TYPE_CHECKING:
    from ._build.run import build
    from ._convert import convert, describe
    from ._dataset import Dataset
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

__version__ = "1.1.0"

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

# A program waits only for the modules that it uses: one that writes does not load the decoder.
_LOADED_ON_USE = {
    "_build.run": ["build"],
    "_convert": ["convert", "describe"],
    "_dataset": ["Dataset"],
    "_follow": ["follow"],
    "_loader": ["Loader"],
    "_reader": ["Reader", "load"],
    "_record_reader": ["RecordReader", "count"],
    "_recovery": ["Report", "repair", "verify"],
    "_save": ["save", "shard_paths"],
    "_schema.field": ["Field"],
    "_schema.ragged": ["Ragged"],
    "_shards": ["ShardWriter"],
    "_single": ["decode", "encode", "parse_tensor", "serialize_tensor"],
    "_writer": ["RecordWriter", "Writer"],
}
_SUBMODULES = ("arrow", "codegen", "compat", "example_pb2", "images", "ray", "spark", "tfds", "torch")


def _publish(name: str, item: _typing.Any) -> None:
    # Tracebacks and pickles then show the public name, which stays when files move.
    item.__module__ = __name__
    # Loading one name loads its module's others, and the program may have replaced one of those.
    globals().setdefault(name, item)


for _name in globals().keys() & __all__:
    _publish(_name, globals()[_name])


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


# Type checkers would take any misspelt name for one that this gives.
if not _typing.TYPE_CHECKING:

    def __getattr__(name: str) -> _typing.Any:
        """Import a submodule, a class or a function on first use."""
        if name in _SUBMODULES:
            return _importlib.import_module(f"{__name__}.{name}")
        for source, names in _LOADED_ON_USE.items():
            if name in names:
                module = _importlib.import_module(f"{__name__}.{source}")
                for each in names:
                    _publish(each, getattr(module, each))
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
