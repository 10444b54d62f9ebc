"""The options that `save`, `build` and the writers share: their types, their defaults, and what is made of them.

`workers` is not among them, since `build` counts processes with it and the others threads.
"""

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict

from ._records.deflating import Level
from ._schema.field import Schema
from ._write.encoder import Encoder

__all__ = ["FileOptions", "Settings", "Unpack", "WriterOptions"]

if sys.version_info >= (3, 11):
    from typing import Unpack
elif TYPE_CHECKING:
    from typing_extensions import Unpack
else:

    class Unpack:
        def __class_getitem__(cls, options: type) -> Any:
            return Any


class FileOptions(TypedDict, total=False):
    """The options for payloads of any kind. `Writer` describes them."""

    compression: str | None
    compression_level: Level
    max_record_size: int | None


class WriterOptions(FileOptions, total=False):
    """Those, and the options for examples."""

    schema: Schema | None
    encoding: str | None
    plain: bool


class Settings(NamedTuple):
    """The `WriterOptions` with their defaults filled in."""

    compression: str | None = "infer"
    compression_level: Level = None
    max_record_size: int | None = None
    schema: Schema | None = None
    encoding: str | None = None
    plain: bool = False

    @staticmethod
    def of(caller: str, options: Mapping[str, Any], allowed: type = WriterOptions) -> "Settings":
        """Refuses an unknown option as Python would."""
        for name in options:
            if name not in allowed.__annotations__:
                raise TypeError(f"{caller}() got an unexpected keyword argument {name!r}")
        return Settings(**options)

    def new_encoder(self) -> Encoder:
        return Encoder(self.schema, self.encoding, self.plain, self.max_record_size)
