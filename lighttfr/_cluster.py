"""What Ray and Spark share: cutting a source into tasks, and collecting the tasks' shards in one folder.

A job that writes has three steps. The driver makes a `ShardJob`, each task gets a pickled copy and writes one shard,
and the driver commits what the tasks report, or aborts. Tasks may be retried, so a commit keeps only what is reported.
"""

import io
import os
import posixpath
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, TypeVar

from ._errors import StoreError, TFRecordError
from ._record_reader import BlockReader
from ._records.background import map_concurrently
from ._records.compression import SUFFIXES, choose, suffix_of
from ._records.stores import open_store
from ._records.system import rename
from ._records.urls import check_slashes, is_url, locate_path, name_as_text, options_for
from ._writer import Writer

_Reader = TypeVar("_Reader", bound=BlockReader)

# A small source is spread over up to this many tasks, each still worth starting. A large one gets more tasks.
_SPREAD = 200
_LEAST_TASK_BYTES = 8 << 20
MOST_TASK_BYTES = 128 << 20

_WRITTEN_SUFFIXES = "|".join(re.escape(suffix_of(compression)) for compression in SUFFIXES.values())
_SHARD = re.compile(rf"part-\d{{19}}-\d{{6,}}\.tfrecord({_WRITTEN_SUFFIXES})?")
STAGING_PREFIX = ".staging-"


def source_bytes(reader: BlockReader) -> int:
    """The size of a reader's files. One of unknown size counts as a full task."""
    return sum(MOST_TASK_BYTES if size is None else size for size in reader.sizes)


def plan_tasks(reader: _Reader, count: int | None, size: int) -> list[_Reader]:
    """A reader for each task: large plain files are split, small ones grouped, and compressed ones kept whole.

    count: how many tasks are wanted, or None to go by `size`, which is `source_bytes`.
    """
    spread = min(_SPREAD, size // _LEAST_TASK_BYTES)
    return reader.split(count or max(spread, size // MOST_TASK_BYTES + 1), share=False)


class Folder:
    """A folder on a disk or in a store, whose entries are handled by name. It can be pickled."""

    def __init__(self, path: str, storage_options: dict[str, Any]) -> None:
        check_slashes(path)
        self._is_local = not is_url(path)
        # Workers have other working folders.
        absolute = os.path.abspath(locate_path(path)[1]) if self._is_local else path
        self._store, self._location = open_store(absolute, storage_options)
        # "file://" names a local folder, but the shards' paths keep that form.
        self.path = path if path.startswith("file://") else absolute

    def path_of(self, name: str) -> str:
        """An entry as readers and writers take it."""
        return posixpath.join(self.path, name)

    def make(self, subfolder: str = "") -> None:
        if not self._store.is_object_store:
            self._store.filesystem.makedirs(self._location_of(subfolder), exist_ok=True)

    def files(self, subfolder: str = "") -> list[str]:
        """The names of the files that are directly in this folder, or in a subfolder."""
        try:
            return list(map(posixpath.basename, self._store.list_files(self._location_of(subfolder))))
        except FileNotFoundError:
            return []

    def subfolders(self) -> list[str]:
        with self._store.errors(self._location):
            self._store.filesystem.invalidate_cache()
            entries = self._store.filesystem.ls(self._location, detail=True)
        return [posixpath.basename(entry["name"].rstrip("/")) for entry in entries if entry["type"] == "directory"]

    def touch(self, name: str) -> None:
        with self._entry(name) as location:
            self._store.filesystem.pipe_file(location, b"")

    def move(self, targets: dict[str, str]) -> None:
        """Give files other names. An object store can only copy them, and there the originals stay."""
        map_concurrently(lambda name: self._move(name, targets[name]), list(targets), self._store.is_concurrent)

    def remove(self, names: Iterable[str]) -> None:
        """Remove files. One that another job has removed first is no error."""
        map_concurrently(self._remove, list(names), self._store.is_concurrent)

    def remove_subfolder(self, name: str) -> None:
        with suppress(FileNotFoundError), self._entry(name) as location:
            if self._store.is_object_store:
                self._store.filesystem.invalidate_cache()
                below = [path.removeprefix(location) for path in self._store.filesystem.find(location)]
                self.remove(name + path for path in below)
            else:
                self._store.filesystem.rm(location, recursive=True)

    def _move(self, name: str, target: str) -> None:
        # fsspec's `mv` takes names for patterns on object stores, and on a disk it may fall back to a visible copy.
        with self._entry(name) as location:
            if self._is_local:
                rename(location, self._location_of(target))
            elif self._store.is_object_store:
                self._store.filesystem.cp_file(location, self._location_of(target))
            else:
                self._store.filesystem.mv(location, self._location_of(target))

    def _remove(self, name: str) -> None:
        with suppress(FileNotFoundError), self._entry(name) as location:
            self._store.filesystem.rm_file(location)

    def _location_of(self, name: str) -> str:
        return posixpath.join(self._location, name) if name else self._location

    @contextmanager
    def _entry(self, name: str) -> Iterator[str]:
        """An entry's location, for a block in which the file system's errors become ours."""
        location = self._location_of(name)
        with self._store.errors(location):
            yield location


class TaskWriter(Writer):
    """The writer of one task's shard."""

    def _review_all_records(self) -> None:
        """A name of the schema that this task's records lack may well be in those of another."""


class ShardJob:
    """One job's shards, named `part-<time>-<task>.tfrecord`. Each appears whole or not at all.

    A task writes under its shard's final name, so a retry replaces what an earlier attempt left.

    options: for `writer_class`, which is `TaskWriter` or has its `write_batch`.
    suffix: what follows ".tfrecord", if not the usual suffix of the compression.
    """

    def __init__(
        self, path: Any, options: dict[str, Any], writer_class: Any = TaskWriter, suffix: str | None = None
    ) -> None:
        writer_class(io.BytesIO(), **options).close()  # A bad option fails here, not in every task.
        storage_options = options_for(path, options.get("storage_options"))
        self._writer_class = writer_class
        self._options = options | {"atomic": True, "storage_options": storage_options}
        self._prefix = f"part-{time.time_ns()}-"
        self._suffix = suffix or suffix_of(choose(options.get("compression"), None))
        self.folder = Folder(name_as_text(path), storage_options)
        self.folder.make()

    def earlier_shards(self) -> list[str]:
        """The names of the shards that other jobs have left in the folder."""
        return [name for name in self.folder.files() if _SHARD.fullmatch(name) and self._prefix not in name]

    def write(self, task: int, batches: Iterable[Any]) -> str | None:
        """Write a task's batches. Returns what to report to `commit`, which is None if there were none."""
        name, writer = self._name_for_attempt(task), None
        with ExitStack() as stack:
            for batch in batches:
                writer = writer or stack.enter_context(self._open(name))
                writer.write_batch(batch)
        return name if writer else None

    def commit(self, reports: Iterable[str | None]) -> list[str]:
        """Keep what the successful tasks reported, and nothing else of this job. Returns the shards' names."""
        written = self._gather(reports, self.folder.files())
        self._remove_own_files(but=written)
        return written

    def abort(self) -> None:
        """Remove what this job has written."""
        self._remove_own_files()

    def _name_for_attempt(self, task: int) -> str:
        return f"{self._prefix}{task:06}.tfrecord{self._suffix}"

    def _open(self, name: str) -> Any:
        return self._writer_class(self.folder.path_of(name), **self._options)

    def _gather(self, reports: Iterable[str | None], present: Iterable[str]) -> list[str]:
        """The reported files, which must be `present`. A job with no records gets an empty one, so it can be read."""
        written = sorted(filter(None, reports))
        if unseen := set(written).difference(present):
            advice = "write to a folder or URL that all nodes share"
            raise TFRecordError(f"{len(unseen)} shards were written, but are not here; {advice}", path=self.folder.path)
        if not written:
            written = [self._name_for_attempt(0)]
            self._open(written[0]).close()
        return written

    def _remove_own_files(self, but: Iterable[str] = ()) -> None:
        # The hidden file of a killed writer has the prefix in the middle of its name.
        self.folder.remove({name for name in self.folder.files() if self._prefix in name}.difference(but))


class StagedShardJob(ShardJob):
    """A job whose tasks write into a hidden subfolder, from which only `commit` brings shards out.

    This is for an engine whose attempts run side by side, and may go on after the job has ended. Each attempt has a
    file of its own, and whatever a late one writes stays out of sight. The price, on an object store, is a copy.
    """

    def __init__(
        self, path: Any, options: dict[str, Any], writer_class: Any = TaskWriter, suffix: str | None = None
    ) -> None:
        super().__init__(path, options, writer_class, suffix)
        self._staging = STAGING_PREFIX + os.urandom(8).hex()
        self.folder.make(self._staging)

    def commit(self, reports: Iterable[str | None]) -> list[str]:
        """Bring out all reported shards, or none."""
        staged = [f"{self._staging}/{name}" for name in self.folder.files(self._staging)]
        final_names = {draft: _without_attempt(draft) for draft in self._gather(reports, staged)}
        try:
            self.folder.move(final_names)
        except BaseException:
            self._remove_own_files()
            raise
        self._remove_staging()
        return list(final_names.values())

    def abort(self) -> None:
        """Remove what is staged. Committed shards stay: by now they may be the only whole copy of the data."""
        self._remove_staging()

    def _name_for_attempt(self, task: int) -> str:
        return f"{self._staging}/{super()._name_for_attempt(task)}.{os.urandom(6).hex()}"

    def _remove_staging(self) -> None:
        # A late attempt may add a file just as the folder goes. No reader sees it, so that is no reason to fail.
        with suppress(StoreError):
            self.folder.remove_subfolder(self._staging)


def _without_attempt(draft: str) -> str:
    return posixpath.basename(draft).rpartition(".")[0]
