"""What a name stands for: a local path, or an object in a store that fsspec reaches.

Readers, writers and the command line all ask here, so that they agree on what is a URL.
"""

import os
import re
import sys
from collections.abc import Mapping
from typing import Any, TypeAlias

from .._errors import TFRecordError
from .._secrets import hide_secrets
from .stores import Store, open_store

StorageOptions: TypeAlias = Mapping[str, Any]

_URL = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]+(://|::.*://)")
_BARE_BUCKET = re.compile(r"(s3a?|gc?s)://[^/]*")
_DOUBLED_SLASH = re.compile(r"(s3a?|gc?s)://.*//")
_FLATTENED_URL = re.compile(r"((?:s3a?|gc?s|az|abfss?|hdfs|https?):)[/\\](?![/\\])")


def is_name(value: Any) -> bool:
    """Whether this is a path, a URL or a `UPath`, and not a file object or a list."""
    return isinstance(value, str | os.PathLike) or _is_upath(value)


def name_as_text(name: Any) -> str:
    return str(name) if _is_upath(name) else os.fsdecode(name)


def options_for(name: Any, storage_options: StorageOptions | None) -> dict[str, Any]:
    """The options that a `UPath` brings, overridden by those given."""
    if storage_options is not None and not isinstance(storage_options, Mapping):
        raise TypeError(f"storage_options is a dict, not {type(storage_options).__name__}")
    own = name.storage_options if _is_upath(name) else {}
    return {**own, **(storage_options or {})}


def is_url(name: Any) -> bool:
    """Whether a name is for fsspec. One that exists on disk never is, whatever it looks like."""
    path = name_as_text(name)
    return bool(_URL.match(path)) and not path.startswith("file://") and not os.path.lexists(path)


def check_is_no_bare_bucket(path: str, error: type[ValueError] = ValueError) -> None:
    """Adding a shard's number or a split's name to such a URL would name another bucket."""
    if _BARE_BUCKET.fullmatch(path):
        raise error(hide_secrets(f"a target needs a name as well as a bucket, such as '{path}/data.tfrecord'"))


def check_slashes(path: str) -> None:
    """For callers that make folders, and find their files again by listing those."""
    if fault := doubled_slash_fault(path):
        raise ValueError(fault)
    # With a slash too few, what was meant for a store would go on the local disk.
    match = _FLATTENED_URL.match(path)
    if match and not os.path.lexists(match[1]):
        advice = "pathlib.Path drops one, so pass a str"
        raise ValueError(f"the target looks like a URL with only one slash after {match[1]!r}; {advice}")


def doubled_slash_fault(url: str) -> str | None:
    """What is wrong with a bucket's URL that has "//" in its key. Joining a name to "s3://bucket/out/" makes one."""
    if not _DOUBLED_SLASH.match(url):
        return None
    return hide_secrets(f"{url} has two slashes in a row, which hide its files from a listing of the folder; drop one")


def without_query(url: str) -> str:
    """A URL without its signature or version. Outside HTTP, any other "?" is a wildcard or part of a name."""
    if re.match(r"(.*::)?https?://", url):
        return url.partition("?")[0]
    return re.sub(r"\?(versionId|generation)=.*", "", url)


def index_name(path: str) -> str:
    """Where a file's index goes by default."""
    if is_url(path) and without_query(path) != path:
        # The suffix would become part of the query, and the name would still be that of the data.
        raise TFRecordError("a URL with a query has no name to put an index beside; name a target", path=path)
    return path + ".idx"


def locate_path(name: Any, storage_options: StorageOptions | None = None) -> tuple[Store | None, str]:
    """The store of a URL and the location in it, or None and a local path."""
    path, options = name_as_text(name), options_for(name, storage_options)
    if is_url(path):
        return open_store(path, options)
    if os.path.lexists(path):
        return None, path
    if path.startswith("file://"):
        return None, _path_in_file_url(path)
    return None, os.path.expanduser(path)


def _is_upath(value: Any) -> bool:
    return hasattr(value, "storage_options") and hasattr(value, "joinpath")


def _path_in_file_url(url: str) -> str:
    """`Path.as_uri` escapes spaces and the like, and fsspec's own file URLs do not. A file that exists decides."""
    from urllib.parse import unquote_to_bytes

    path = re.sub(r"^file://(localhost(?=/))?", "", url)
    if sys.platform == "win32":
        path = re.sub(r"^/(?=[a-zA-Z]:)", "", path)
    return path if os.path.lexists(path) else os.fsdecode(unquote_to_bytes(os.fsencode(path)))
