"""The files that a command makes. They are written aside, and take their names together when all has gone well."""

import errno
import os
import shutil
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack

from ._sources import is_pipe, remote
from ._terminal import UsageError


class Targets:
    """None may be one of the files in `protected`, even with `force`."""

    def __init__(self, force: bool, protected: Sequence[str] = ()) -> None:
        self._protected = set(map(os.path.realpath, protected))
        self._cleanup = ExitStack()
        self._force = force
        self._folders: dict[str | None, str] = {}
        self._drafts: dict[str, str] = {}
        self._made = 0

    def add(self, name: str) -> str:
        """The path to write to, for a file that is to be called `name`."""
        self.check(name)
        return self.assign(self.scratch(name), name)

    def assign(self, draft: str, name: str) -> str:
        """Have a file from `scratch` be called `name`."""
        if name in self._drafts:
            raise UsageError(f"{name} would be written twice")
        self._drafts[name] = draft
        return draft

    def scratch(self, near: str) -> str:
        """A path for a temporary file, on the disk of the target `near` and with its suffix."""
        folder = None if _is_copied(near) else os.path.dirname(os.path.realpath(near))
        if folder not in self._folders:
            try:
                hidden = tempfile.TemporaryDirectory(prefix=".lighttfr-", dir=folder)
            except OSError as error:
                raise OSError(error.errno, error.strerror, os.path.dirname(near) or os.curdir) from None
            self._folders[folder] = self._cleanup.enter_context(hidden)
        self._made += 1
        return os.path.join(self._folders[folder], f"{self._made}-{os.path.basename(near)[-40:]}")

    def check(self, name: str) -> None:
        """Refuse a name that may not be written."""
        if name == "-":
            return
        url = remote(name)
        if not url and (os.path.isdir(name) or not os.path.basename(name)):
            raise OSError(errno.EISDIR, "this names a folder; name a file in it", name)
        if os.path.realpath(name) in self._protected:
            raise UsageError(f"{name} is the source; choose another target")
        if not self._force and (url[0].exists(url[1]) if url else os.path.isfile(name)):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), name)

    def __enter__(self) -> "Targets":
        return self

    def __exit__(self, failure: object, *details: object) -> None:
        with self._cleanup:
            if failure is None:
                for name in self._drafts:
                    self.check(name)
                for name, draft in self._drafts.items():
                    _publish(draft, name)


def _is_copied(name: str) -> bool:
    return name == "-" or is_pipe(name) or remote(name) is not None


def _publish(draft: str, name: str) -> None:
    if not _is_copied(name):
        if os.path.exists(name):
            shutil.copymode(name, draft)
        os.replace(draft, os.path.realpath(name))
    elif url := remote(name):
        url[0].put_file(draft, url[1])
    else:
        with open(draft, "rb") as content, ExitStack() as stack:
            shutil.copyfileobj(content, sys.stdout.buffer if name == "-" else stack.enter_context(open(name, "wb")))
