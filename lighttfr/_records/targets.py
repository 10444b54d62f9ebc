"""From what a user names as a target to the output that writes it, and putting a finished file in its place.

Writers and `convert` share this, so that both respect a writer's lock.
"""

import os
import posixpath
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .._errors import AccessDeniedError, MissingFileError
from .files import name_of
from .outputs import AtomicOutput, LocalOutput, Output, claim, rename_over
from .stores import exists_error
from .system import sync_file
from .uploads import open_upload
from .urls import StorageOptions, is_name, is_url, locate_path, name_as_text

_COPY_SIZE = 1 << 20


def open_output(
    target: Any, mode: str, atomic: bool, storage_options: StorageOptions | None = None, is_known_absent: bool = False
) -> Output:
    """The output for a target. In mode "a" it is only opened, and locked if it is a local file: see `opening`."""
    if hasattr(target, "write"):
        return Output(target, name_of(target))
    if not is_name(target):
        raise TypeError(f"a target is a path, a URL or a binary file object, not {type(target).__name__}")
    store, path = locate_path(target, storage_options)
    if store is not None:
        # Besides the condition of the upload itself, which fails only at its end.
        if mode == "x" and not is_known_absent and store.exists(path):
            raise exists_error(store.url_of(path))
        return open_upload(store, path, mode, atomic)
    if atomic and _can_rename_to(path):
        return AtomicOutput(path, mode)
    output = LocalOutput(path, mode)
    if mode == "w":
        output.cut(0)
    return output


@contextmanager
def published(output: Output) -> Iterator[Output]:
    """Publish an atomic output if the block ends well, and discard it if not."""
    try:
        yield output
        output.finish()
        output.publish()
    finally:
        output.discard()


def check_all_absent(shards: list[Any], storage_options: StorageOptions | None) -> bool:
    """Raise if one of several objects in one folder exists. False if one listing could not tell that."""
    if len(shards) < 2:
        return False
    store, first = locate_path(shards[0], storage_options)
    if store is None or not store.is_object_store:
        return False
    try:
        taken = set(map(posixpath.basename, store.list_files(posixpath.dirname(first))))
    except MissingFileError:
        return True
    except AccessDeniedError:
        return False
    for shard in shards:
        if posixpath.basename(shard) in taken:
            raise exists_error(shard)
    return True


def check_replaceable(target: Any, replace: bool, storage_options: StorageOptions | None = None) -> None:
    """Raise what `publish_file` would raise for a target that exists, or that a writer holds."""
    if hasattr(target, "write"):
        return
    store, path = locate_path(target, storage_options)
    if store is None:
        if os.path.isfile(path):
            claim(path, path, exclusive=not replace).discard()
    elif not replace and store.exists(path):
        raise exists_error(name_as_text(target))


def publish_file(draft: str, target: Any, replace: bool, storage_options: StorageOptions | None = None) -> None:
    """Put a finished local file in a target's place. For a local target, the draft must be on the same disk."""
    is_remote = is_name(target) and is_url(target)
    if is_name(target) and not is_remote:
        _, path = locate_path(target)
        if _can_rename_to(path):
            if os.path.exists(path):
                with open(draft, "r+b") as content:
                    sync_file(content.fileno())
            rename_over(draft, os.path.realpath(path), path, exclusive=not replace)
            return
    mode = "x" if is_remote and not replace else "w"
    with open(draft, "rb") as content, published(open_output(target, mode, True, storage_options)) as output:
        shutil.copyfileobj(content, output, _COPY_SIZE)


def _can_rename_to(path: str) -> bool:
    """Renaming over a device or a pipe would replace it."""
    return bool(os.path.basename(path)) and (os.path.isfile(path) or not os.path.exists(path))
