"""Cutting a build's results into shards, and writing each as a draft.

Compressing one stream would hold all workers to the speed of one core. So a shard that is to be compressed is first
spooled, and then compressed on a thread of its own while the next ones fill. zlib does not hold the GIL.
"""

import threading
from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass

from .._records.buffer import WriteBuffer
from .._records.deflating import Effort
from .._records.framing import OVERHEAD
from .._records.opening import open_sink
from .._records.spool import Spool
from .._save import even_ranges
from .encoding import MainEncoder, Result
from .folder import Checkpoint, WorkFolder


@dataclass(frozen=True)
class Layout:
    """How records are laid out in files. Without `max_bytes`, each of `shards` takes an even share of the items."""

    shards: int
    max_bytes: float | None
    compression: str | None
    compression_level: Effort


class DraftWriter:
    """Writes the drafts that a folder still lacks, and records a checkpoint after each.

    threads: how many drafts may be compressed at once.
    sync: make each draft survive a power cut before its checkpoint speaks of it.
    """

    def __init__(self, folder: WorkFolder, layout: Layout, encoder: MainEncoder, threads: int, sync: bool) -> None:
        self._folder, self._layout, self._encoder = folder, layout, encoder
        self._threads, self._sync = threads, sync
        self._number = folder.checkpoint.shards
        self._draft: WriteBuffer | Spool | None = None
        self._size = 0
        self._compressors = ThreadPoolExecutor(threads, "lighttfr")
        self._compressing: deque[tuple[Future[None], Checkpoint]] = deque()
        self._is_cancelled = threading.Event()

    def write(self, results: Iterable[Result], count: int | None) -> None:
        """Write the results from the checkpoint's item on, of `count` items in all."""
        start, max_bytes = self._folder.checkpoint, self._layout.max_bytes
        # The number of items after which each shard but the last ends.
        ends = deque([stop for _, stop in even_ranges(count or 0, self._layout.shards)][start.shards : -1])
        items, records = start.items, 0
        self._finish_drafts_ending_at(items, ends)
        for number, payload in results:
            if payload is None:
                items, records = number + 1, 0
                self._finish_drafts_ending_at(items, ends)
                self._record_compressed(most_waiting=self._threads)
                continue
            # A checkpoint can lie within an item, whose first records are then in a draft already.
            if number > start.items or records >= start.records:
                if max_bytes and self._size and self._size + len(payload) + OVERHEAD > max_bytes:
                    self._finish_draft(items, records)
                (self._draft or self._start_draft()).write(payload)
                self._size += len(payload) + OVERHEAD
            records += 1
        self._finish_draft(items, 0, is_last=True)
        self._record_compressed(most_waiting=0)

    def __enter__(self) -> "DraftWriter":
        return self

    def __exit__(self, failure: type[BaseException] | None, *details: object) -> None:
        try:
            # Full shards are worth finishing for a resumed run, unless the user wants to stop now.
            if self._sync and failure and issubclass(failure, Exception):
                with suppress(Exception):
                    self._record_compressed(most_waiting=0)
        finally:
            self._is_cancelled.set()
            self._compressors.shutdown()
            if isinstance(self._draft, Spool):
                self._draft.close()
            elif self._draft:
                self._draft.discard()

    def _start_draft(self) -> WriteBuffer | Spool:
        is_compressed = self._layout.compression is not None
        self._draft = Spool(self._folder.draft(self._number)) if is_compressed else self._open(self._number)
        return self._draft

    def _open(self, number: int) -> WriteBuffer:
        layout, options = self._layout, self._folder.storage_options
        name = self._folder.draft(number)
        sink = open_sink(name, "w", layout.compression, layout.compression_level, atomic=True, storage_options=options)
        return WriteBuffer(sink, protected=False)

    def _finish_drafts_ending_at(self, items: int, ends: deque[int]) -> None:
        """There are several if shards outnumber items."""
        while ends and ends[0] == items:
            ends.popleft()
            self._finish_draft(items, 0)

    def _finish_draft(self, items: int, records: int, is_last: bool = False) -> None:
        draft = self._draft or self._start_draft()
        kinds, first_items = dict(self._encoder.kinds), dict(self._encoder.first_items)
        checkpoint = Checkpoint(self._number + 1, items, records, kinds, first_items, is_complete=is_last)
        if isinstance(draft, Spool):
            self._compressing.append((self._compressors.submit(self._compress, draft, self._number), checkpoint))
        else:
            self._close(draft, self._number)
            self._folder.record(checkpoint)
        self._draft, self._size, self._number = None, 0, self._number + 1
        self._record_compressed(most_waiting=self._threads - 1)

    def _compress(self, spool: Spool, number: int) -> None:
        with closing(spool):
            draft = self._open(number)
            try:
                for frames in spool.take(spool.size):
                    if self._is_cancelled.is_set():
                        return
                    draft.write_all([frames])
                self._close(draft, number)
            finally:
                draft.discard()

    def _close(self, draft: WriteBuffer, number: int) -> None:
        # A flush would add a mark to a compressed stream, and so the finished file is synced instead.
        draft.close()
        if self._sync:
            self._folder.sync_draft(number)

    def _record_compressed(self, most_waiting: int) -> None:
        """Record the checkpoints of compressed drafts, in order, and wait until few enough are left."""
        while self._compressing and (len(self._compressing) > most_waiting or self._compressing[0][0].done()):
            job, checkpoint = self._compressing[0]
            # One that failed stays first in line, so that no later checkpoint is ever recorded.
            job.result()
            self._folder.record(checkpoint)
            self._compressing.popleft()
