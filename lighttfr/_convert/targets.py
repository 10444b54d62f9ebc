"""Making several files, all or nothing.

Each file is first written as a draft in a hidden folder. Only when all drafts are whole, and every target has been
found replaceable, do they take their places. The folder is beside the target, so that this last step is a rename. The
draft of a URL, a pipe or a file object is in the system's temporary folder, and is copied.
"""

import errno
import os
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack

from .._errors import list_names, warn
from .._records.sources import resolve
from .._records.targets import check_replaceable, publish_file
from .._records.urls import StorageOptions, is_url, locate_path
from .._secrets import hide_in_path
from .errors import OptionError
from .sources import Location, is_pipe

# A draft's name ends as its target's does, which keeps the suffix, but must stay within the file system's limit.
_KEPT_NAME_LENGTH = 40


class Targets:
    """The files that one run makes. They are published when the `with` block ends without an error.

    replace: whether files that exist may be replaced. One that a writer holds never is.
    protected: files that may not be replaced even so.
    """

    def __init__(
        self, replace: bool, protected: Sequence[Location] = (), storage_options: StorageOptions | None = None
    ) -> None:
        self._storage_options = storage_options
        self._replace = replace
        self._protected = {os.path.realpath(path) for path in protected if isinstance(path, str)}
        self._cleanup = ExitStack()
        self._hidden_folders: dict[str | None, str] = {}
        self._drafts: dict[Location, str] = {}
        self._remote_folders: set[str] = set()
        self._scratch_files = 0

    def add(self, target: Location) -> str:
        """Check a target, and return the path to write its draft to."""
        self.check(target)
        draft = self.scratch(target)
        self.assign(draft, target)
        return draft

    def look_up(self, target: Location) -> None:
        """Ask a store about the name that the user gave. An upload would find a missing bucket only after the work."""
        if not isinstance(target, str) or "{split}" in target:
            return
        store, location = locate_path(target, self._storage_options)
        if store is not None and store.is_object_store and store.is_folder(location):
            self._remote_folders.add(target)

    def scratch(self, near: Location) -> str:
        """A path for a temporary file, on the disk of the target `near` and with its suffix."""
        self._scratch_files += 1
        name = os.path.basename(near) if isinstance(near, str) else "stream"
        return os.path.join(self._hidden_folder(near), f"{self._scratch_files}-{name[-_KEPT_NAME_LENGTH:]}")

    def assign(self, draft: str, target: Location) -> None:
        """Make a file from `scratch` the draft of a target."""
        if target in self._drafts:
            raise OptionError(f"{target} would be written twice")
        self._drafts[target] = draft

    def check(self, target: Location) -> None:
        """Raise if a target may not be written."""
        if not isinstance(target, str):
            return
        path = _renamed_to(target)
        is_local_folder = path is not None and (os.path.isdir(path) or not os.path.basename(path))
        if is_local_folder or target in self._remote_folders:
            raise OSError(errno.EISDIR, "this names a folder; name a file in it", hide_in_path(target))
        if path is not None and os.path.realpath(path) in self._protected:
            raise OptionError(f"{target} is the source; choose another target")
        check_replaceable(target, self._replace, self._storage_options)

    def warn_if_read_among(self, sources: Sequence[Location]) -> None:
        """A second run finds the targets of the first in a folder or by a pattern, and so repeats their records."""
        paths = filter(None, map(_renamed_to, self._drafts))
        replaced = {os.path.realpath(path) for path in paths if os.path.isfile(path)}
        if not replaced:
            return
        for source in filter(_is_local_folder_or_pattern, sources):
            read = {os.path.realpath(file.path) for file in resolve(source)}
            # If all are replaced, the files are edited in place.
            if read & replaced and read - replaced:
                advice = "if it is from an earlier run, its records are repeated; write to another folder"
                warn(f"the target {list_names(read & replaced, 3)} was also read as a part of {source}; {advice}")

    def __enter__(self) -> "Targets":
        return self

    def __exit__(self, failure: object, *details: object) -> None:
        with self._cleanup:
            if failure is not None:
                return
            # A file may have appeared, or a writer may have opened one, since the run began.
            for target in self._drafts:
                self.check(target)
            for target, draft in self._drafts.items():
                publish_file(draft, target, self._replace, self._storage_options)

    def _hidden_folder(self, target: Location) -> str:
        path = _renamed_to(target)
        parent = None if path is None else os.path.dirname(os.path.realpath(path))
        if parent not in self._hidden_folders:
            try:
                hidden = tempfile.TemporaryDirectory(prefix=".lighttfr-", dir=parent)
            except OSError as error:
                # Name the folder that the user knows, not the hidden one.
                raise OSError(error.errno, error.strerror, os.path.dirname(path or "") or os.curdir) from None
            self._hidden_folders[parent] = self._cleanup.enter_context(hidden)
        return self._hidden_folders[parent]


def _is_local_folder_or_pattern(source: Location) -> bool:
    path = _renamed_to(source)
    return path is not None and not os.path.isfile(path)


def _renamed_to(target: Location) -> str | None:
    """The local path that a target's draft is renamed to, or None if the draft is copied."""
    if not isinstance(target, str) or is_url(target):
        return None
    _, path = locate_path(target)
    return None if is_pipe(path) else path
