"""Paths as Spark's users write them, which is Hadoop's way, turned into sources that lighttfr's readers take."""

import glob
import os
import re

from .._records.names import is_side_file
from .._records.sources import match_files
from .._records.urls import StorageOptions, without_query

_INNERMOST_BRACES = re.compile(r"\{([^{}]*)\}")


def from_hadoop(path: str) -> str:
    """Hadoop writes a URL with no host as `file:/data`, and has an old name for S3 that fsspec lacks."""
    path = re.sub(r"^([a-zA-Z][a-zA-Z0-9+.-]+):/(?!/)", r"\1:///", path)
    return re.sub(r"^s3n://", "s3://", path)


def sources_of(path: str, storage_options: StorageOptions) -> list[str]:
    """What to read for one path. Hadoop's globs also have `{a,b}` and `[^a]`, and match folders as well as files."""
    name = without_query(path)
    if os.path.lexists(path) or not (glob.has_magic(name) or _INNERMOST_BRACES.search(name)):
        return [path]
    patterns = []
    for pattern in _alternatives(path.replace("[^", "[!").rstrip("/")):
        # "**" has the files of all folders already.
        patterns += [pattern] if "**" in pattern else [pattern, pattern + "/*"]
    matching = [pattern for pattern in dict.fromkeys(patterns) if _matches_data(pattern, storage_options)]
    # If nothing matches, it is for the reader to say so.
    return matching or [path]


def _alternatives(pattern: str) -> list[str]:
    braces = _INNERMOST_BRACES.search(pattern)
    if braces is None:
        return [pattern]
    before, after = pattern[: braces.start()], pattern[braces.end() :]
    return [found for choice in braces[1].split(",") for found in _alternatives(before + choice + after)]


def _matches_data(pattern: str, storage_options: StorageOptions) -> bool:
    return any(not is_side_file(path, lambda _: False) for path in match_files(pattern, storage_options))
