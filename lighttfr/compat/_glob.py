"""TensorFlow's patterns, which are the C library's: `*`, `?` and `[a-z]` match within one name, hidden or not."""

import fnmatch
import os
import re
from typing import Any

import numpy as np

from .._records.urls import is_name, without_query
from ._os_errors import as_tf_errors
from ._places import place_of, text_of
from ._tensors import Tensor, constant

# On Windows a backslash parts folders. Elsewhere it takes the next character as it is.
_SEPARATORS = "/\\" if os.name == "nt" else "/"
_WILDCARD = re.compile(r"[*?[]" if os.name == "nt" else r"[*?[\\]")


def names_in(names: Any) -> list[Any]:
    """One file name, or any nesting of them, as a flat list."""
    if isinstance(names, bytes) or is_name(names):
        return [names]
    if isinstance(names, Tensor | np.ndarray):
        return list(np.asarray(names).flat)
    return [name for item in names for name in names_in(item)]


def glob(pattern: Any) -> list[str]:
    """The files and folders that match a pattern, or each of a list of them. They are not sorted."""
    with as_tf_errors():
        return [path for name in names_in(pattern) for path in _matches(text_of(name))]


def matching_files(pattern: Any, name: str | None = None) -> Tensor:
    """What `glob` finds, as a sorted string tensor."""
    return constant(sorted(map(os.fsencode, glob(pattern))), "string")


def _matches(pattern: str) -> list[str]:
    wildcard = _WILDCARD.search(without_query(pattern))
    if wildcard is None:
        return [pattern] if place_of(pattern).exists() else []
    start = max(pattern.rfind(separator, 0, wildcard.start()) for separator in _SEPARATORS) + 1
    *folder_parts, last_part = filter(None, re.split(f"[{re.escape(_SEPARATORS)}]", pattern[start:]))
    folders = [pattern[:start] or "./"]
    for part in folder_parts:
        folders = [path + "/" for folder in folders for path in _matches_in(folder, part)]
    return [path for folder in folders for path in _matches_in(folder, last_part)]


def _matches_in(folder: str, part: str) -> list[str]:
    place = place_of(folder)
    try:
        names = place.children() if place.is_folder() else []
    except FileNotFoundError:
        return []
    except PermissionError:
        # Such as "lost+found". A store's refusal is more likely about the credentials, and must be seen.
        if not os.path.isdir(folder):
            raise
        return []
    matches = re.compile(fnmatch.translate(_in_python_syntax(part))).match
    return [folder + name for name in names if matches(name)]


def _in_python_syntax(part: str) -> str:
    """Python's patterns have no backslash escapes, and negate a set only with "!"."""

    def rewrite(match: re.Match[str]) -> str:
        escaped = match[1]
        if escaped is None:
            return "[!"
        return f"[{escaped}]" if escaped in "*?[" else escaped

    return re.sub(r"\\(.)|\[\^", rewrite, part)
