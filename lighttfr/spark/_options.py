"""The options of one `load` or `save`, which Spark hands over as strings.

As in Spark's own formats, case does not matter and an unknown option is ignored.
"""

import ast
import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ._paths import from_hadoop

_RECORD_TYPES = ("Example", "SequenceExample", "ByteArray")
_HADOOP_CODECS = "org.apache.hadoop.io.compress."
# Hadoop's default codec, which it also calls deflate, writes a zlib stream.
_CODECS = {
    **dict.fromkeys(("", "none", "uncompressed")),
    **dict.fromkeys(("gzip", "gzipcodec"), "gzip"),
    **dict.fromkeys(("zlib", "deflate", "default", "deflatecodec", "defaultcodec"), "zlib"),
}
# Spark's own formats have these options, and ignoring one would give other rows or files than the user asked for.
_UNSUPPORTED = {
    "pathGlobFilter": "put the pattern in the path",
    "recursiveFileLookup": "end the path in '/**/*'",
    "modifiedBefore": "pass a list of the files",
    "modifiedAfter": "pass a list of the files",
    "basePath": "partition columns are not read from the names of folders",
    "maxRecordsPerFile": "each partition becomes one file, so use repartition",
}


class Options:
    """The options by their meaning. Each is checked when it is asked for."""

    def __init__(self, given: Mapping[str, str]) -> None:
        self._given = {_key(name): value for name, value in given.items()}
        for name, advice in _UNSUPPORTED.items():
            if self._get(name, "false").lower() not in ("false", "0"):
                raise ValueError(f"the option {name} is not supported; {advice}")

    @property
    def paths(self) -> list[str]:
        """What `load` or `save` was given. Spark passes one path as it is, and several as JSON."""
        paths = json.loads(self._get("paths", "[]"))
        if "path" in self._given:
            paths.append(self._given["path"])
        if not paths or not all(paths):
            raise ValueError("a path is needed, as in load(path) or save(path)")
        return list(map(from_hadoop, paths))

    @property
    def record_type(self) -> str:
        return self._one_of("recordType", _RECORD_TYPES)

    @property
    def plain(self) -> bool:
        return self._one_of("plain", ("false", "true")) == "true"

    @property
    def on_error(self) -> str:
        return self._one_of("onError", ("raise", "skip"))

    @property
    def compression(self) -> str | None:
        codec = self._get("codec", self._get("compression", ""))
        name = codec.lower().removeprefix(_HADOOP_CODECS)
        if name not in _CODECS:
            raise ValueError(f"codec must be 'gzip', 'deflate' or 'none', or Hadoop's class for one; got {codec!r}")
        return _CODECS[name]

    @property
    def partitions(self) -> int | None:
        text = self._get("numPartitions", "")
        if not text:
            return None
        if not text.isdecimal() or int(text) < 1:
            raise ValueError(f"numPartitions must be 1 or more; got {text!r}")
        return int(text)

    @property
    def storage_options(self) -> dict[str, Any]:
        """Given as JSON, or as a dict, of which PySpark passes on the `str`."""
        for parse in (json.loads, ast.literal_eval):
            # A parser's own error would quote the credentials.
            with suppress(ValueError, SyntaxError, TypeError):
                if isinstance(options := parse(self._get("storageOptions", "{}")), dict):
                    return options
        raise ValueError("storageOptions must be a dict of plain values, or a JSON object")

    def _get(self, name: str, default: str) -> str:
        return self._given.get(_key(name), default)

    def _one_of(self, name: str, choices: tuple[str, ...]) -> str:
        """The first choice is the default."""
        value = self._get(name, choices[0])
        for choice in choices:
            if choice.lower() == value.lower():
                return choice
        raise ValueError(f"{name} must be one of {', '.join(choices)}; got {value!r}")


def _key(name: str) -> str:
    """Spark's spelling, `storageOptions`, and that of the rest of lighttfr, `storage_options`, are one option."""
    return name.lower().replace("_", "")
