"""The hidden folder in which a build keeps its finished shards, as *drafts*, until all are whole.

It lies beside the shards, in a store too, so that a run can be resumed from another machine. Its one other file is the
checkpoint, which is replaced after each draft.
"""

import json
import os
import posixpath
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from .._errors import MissingFileError, TFRecordError, list_names, warn
from .._records.names import Shard
from .._records.outputs import LocalOutput
from .._records.stores import MissingBucketError, Store
from .._records.system import delete, sync_file
from .._records.targets import check_replaceable, open_output, publish_file, published
from .._records.uploads import move_object
from .._records.urls import StorageOptions, locate_path
from .._wire.lists import Kind
from .._write.plan import CommittedKind
from .encoding import Kinds

_CHECKPOINT, _LOCK = "checkpoint.json", "lock"
_START_OVER = "resume=False starts over"


@dataclass(frozen=True)
class Checkpoint:
    """How far a build has come.

    shards: how many drafts are finished. They hold the first `items` items, and the first `records` of the next.
    kinds, first_items: as in `MainEncoder`.
    is_complete: no draft is to follow.
    is_publishing: the earlier set is gone, and drafts may have taken their names.
    """

    shards: int = 0
    items: int = 0
    records: int = 0
    kinds: Kinds = field(default_factory=dict)
    first_items: dict[str, int] = field(default_factory=dict)
    is_complete: bool = False
    is_publishing: bool = False


class _LocalFiles:
    """What a work folder needs of a disk. Names are as the user would write them."""

    def make_folder(self, name: str) -> None:
        os.makedirs(_local(name), exist_ok=True)

    def remove_folder(self, name: str) -> None:
        # Something else may be in it, such as the stand-in that NFS keeps for an open file.
        with suppress(OSError):
            os.rmdir(_local(name))

    def names_in(self, folder: str) -> set[str]:
        with os.scandir(_local(folder) or os.curdir) as entries:
            return {entry.name for entry in entries if not entry.is_dir()}

    def read(self, name: str) -> bytes:
        with open(_local(name), "rb") as file:
            return file.read()

    def delete(self, name: str) -> None:
        delete(_local(name))

    def move(self, name: str, target: str) -> None:
        publish_file(_local(name), target, replace=True)


def _local(name: str) -> str:
    return locate_path(name)[1]


class _StoredFiles:
    """The same for a store. S3 and Cloud Storage have no folders to make."""

    def __init__(self, store: Store, options: StorageOptions) -> None:
        self._store, self._options = store, options

    def make_folder(self, name: str) -> None:
        if not self._store.is_object_store:
            self._call("makedirs", name, exist_ok=True)

    def remove_folder(self, name: str) -> None:
        if not self._store.is_object_store:
            with suppress(TFRecordError):
                self._call("rmdir", name)

    def names_in(self, folder: str) -> set[str]:
        try:
            return set(map(posixpath.basename, self._store.list_files(self._location(folder))))
        except MissingBucketError:
            raise
        except MissingFileError:
            return set()

    def read(self, name: str) -> bytes:
        return bytes(self._call("cat_file", name))

    def delete(self, name: str) -> None:
        self._call("rm_file", name)

    def move(self, name: str, target: str) -> None:
        move_object(self._store, self._location(name), self._location(target))

    def _location(self, name: str) -> str:
        return locate_path(name, self._options)[1]

    def _call(self, method: str, name: str, **options: Any) -> Any:
        location = self._location(name)
        with self._store.errors(location):
            return getattr(self._store.filesystem, method)(location, **options)


class WorkFolder:
    """The work folder for the set that `shard` belongs to. Creating it makes the folders, and locks a local one."""

    def __init__(self, shard: Shard, storage_options: StorageOptions) -> None:
        self.storage_options = storage_options
        self.checkpoint = Checkpoint()
        self._stem, self._suffix = os.path.basename(shard.stem), shard.suffix
        self._parent = shard.stem.removesuffix(self._stem)
        self._folder = f"{self._parent}.{self._stem}{self._suffix}.build"
        self._settings: dict[str, str] = {}
        self._is_kept = True
        store, location = locate_path(self._folder, storage_options)
        self._files = _LocalFiles() if store is None else _StoredFiles(store, storage_options)
        self._files.make_folder(self._folder)
        self.local_path = location if store is None else None
        self._lock = None if store else _lock(os.path.join(location, _LOCK))

    def draft(self, number: int) -> str:
        return self._path(_draft_name(number))

    def sync_draft(self, number: int) -> None:
        """Make a finished draft survive a power cut. A store has seen to that."""
        if self.local_path is not None:
            with open(_local(self.draft(number)), "r+b") as file:
                sync_file(file.fileno())

    def begin(self, settings: dict[str, Any], resume: bool) -> None:
        """Take up the checkpoint of an earlier run with the same settings, or else clear the folder."""
        self._settings = {name: repr(value) for name, value in settings.items()}
        names = self._files.names_in(self._folder)
        if resume and _CHECKPOINT in names:
            found = self._read_checkpoint()
            if found.is_publishing or names.issuperset(map(_draft_name, range(found.shards))):
                self.checkpoint = found
                return
        self._clear(names)
        self._is_kept = resume

    def record(self, checkpoint: Checkpoint) -> None:
        kinds = {name: [kind.name, dtype, sequence] for name, (kind, dtype, sequence) in checkpoint.kinds.items()}
        content = asdict(replace(checkpoint, kinds={})) | {"kinds": kinds, "settings": self._settings}
        with published(open_output(self._path(_CHECKPOINT), "w", True, self.storage_options)) as output:
            output.write(json.dumps(content).encode())
        self.checkpoint = checkpoint

    def publish(self, targets: list[str]) -> None:
        """Put the drafts in the place of any earlier set."""
        if not self.checkpoint.is_publishing:
            self._withdraw_earlier_set(targets)
            self.record(replace(self.checkpoint, is_publishing=True))
        drafts = self._files.names_in(self._folder)
        present = self._files.names_in(self._parent)
        for number, target in enumerate(targets):
            is_moved = _draft_name(number) not in drafts and os.path.basename(target) in present
            if not is_moved:
                self._files.move(self.draft(number), target)
        self._is_kept = False

    def __enter__(self) -> "WorkFolder":
        return self

    def __exit__(self, failure: object, *details: object) -> None:
        """Remove the folder, unless there is something in it to resume."""
        try:
            names = self._files.names_in(self._folder)
            if self._is_kept and _CHECKPOINT in names:
                return
            self._clear(names)
        except OSError:
            # The first failure is the one to tell of.
            if failure:
                return
            raise
        finally:
            if self._lock:
                self._lock.discard()
        if self._lock:
            with suppress(OSError):
                self._files.delete(self._path(_LOCK))
        self._files.remove_folder(self._folder)

    def _path(self, name: str) -> str:
        return f"{self._folder}/{name}"

    def _clear(self, names: set[str]) -> None:
        # The checkpoint goes first, so that it never speaks of drafts that are gone.
        for name in sorted(names - {_LOCK}, key=lambda name: name != _CHECKPOINT):
            self._files.delete(self._path(name))

    def _read_checkpoint(self) -> Checkpoint:
        text = self._files.read(self._path(_CHECKPOINT))
        try:
            content = json.loads(text)
            settings = dict(content.pop("settings"))
            kinds = {name: CommittedKind(Kind[kind], *rest) for name, (kind, *rest) in content.pop("kinds").items()}
            checkpoint = Checkpoint(kinds=kinds, **content)
        except (ValueError, TypeError, KeyError, AttributeError):
            raise TFRecordError(f"the checkpoint of the unfinished build is damaged; {_START_OVER}") from None
        for name, now in self._settings.items():
            if settings.get(name) != now:
                difference = f"its {name} was {settings.get(name)}, and is now {now}"
                raise TFRecordError(f"the unfinished build cannot be resumed: {difference}; {_START_OVER}")
        return checkpoint

    def _withdraw_earlier_set(self, targets: list[str]) -> None:
        """Delete shards of other counts, and the one that is published last.

        A mix of old and new shards then always lacks one, and readers refuse it.
        """
        earlier = [self._parent + name for name in sorted(self._files.names_in(self._parent)) if self._is_shard(name)]
        if earlier and not self.checkpoint.items:
            # Most often a pattern has matched nothing, or a disk is not mounted.
            warn(f"there were no items, so empty shards replace the earlier set: {list_names(earlier, 3)}")
        if self._lock:
            for path in earlier:
                check_replaceable(path, replace=True)
        # From here on the drafts may be the only whole set.
        self._is_kept = True
        overwritten = set(targets[:-1])
        for path in earlier:
            if path not in overwritten:
                self._files.delete(path)

    def _is_shard(self, name: str) -> bool:
        shard = Shard.parse(name)
        return shard is not None and (shard.stem, shard.suffix) == (self._stem, self._suffix)


def _draft_name(number: int) -> str:
    return f"{number:05}.draft"


def _lock(path: str) -> LocalOutput:
    try:
        return LocalOutput(path, "w")
    except TFRecordError:
        raise TFRecordError("another build is writing these shards; wait for it to end") from None
