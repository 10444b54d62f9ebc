"""Reading payloads in file order, whatever they hold.

`BlockReader` has all that `RecordReader` and `Reader` share, which is everything short of decoding. A reader holds no
open file and no position: each iteration is a *pass* of its own, so a reader can be pickled and read again.
"""

import copy
import weakref
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from itertools import chain
from typing import Any, TypeVar

from ._buffers import BufferPool
from ._errors import Loss, warn
from ._records import parts
from ._records.background import check_workers, map_concurrently
from ._records.files import AnyFile, are_concurrent
from ._records.forks import only_in_this_process
from ._records.framing import size_limit
from ._records.pacing import CachePace, NewPace, Pace
from ._records.scan import Block, OnLoss, ignore, scan
from ._records.sources import Source, resolve
from ._records.urls import StorageOptions

_Self = TypeVar("_Self", bound="BlockReader")
_Answer = TypeVar("_Answer")

_MOST_WARNINGS = 10


class BlockReader:
    """The base of both readers: the files of a source, this reader's part of them, and what to do about damage."""

    def __init__(
        self,
        source: Source,
        part: tuple[int, int] | None,
        on_error: str,
        max_record_size: int | None,
        storage_options: StorageOptions | None,
        workers: int = 1,
    ) -> None:
        if on_error not in ("raise", "skip"):
            raise ValueError(f"on_error must be 'raise' or 'skip'; got {on_error!r}")
        if part is not None and not (len(part) == 2 and 0 <= part[0] < part[1]):
            raise ValueError(f"part must be (i, n) with 0 <= i < n; got {part!r}")
        self._skipping = on_error == "skip"
        self._limit = size_limit(max_record_size)
        self._workers = check_workers(workers)
        self._files = resolve(source, storage_options)
        self._part: list[parts.Piece] | None = None
        if part is not None:
            index, count = part
            self._part = parts.split(self._files, count)[index]
        # The passes under way, for `close`. One that its user drops is closed by the garbage collector.
        self._passes: weakref.WeakSet[Generator[Block, None, None]] = weakref.WeakSet()
        self._losses: list[Loss] = []

    @property
    def paths(self) -> list[str]:
        """The files that this reader reads from, in order."""
        return [piece.file.path for piece in self._pieces()]

    @property
    def sizes(self) -> list[int | None]:
        """For each of `paths`, its bytes on disk, or None for a stream."""
        return self._for_each_file(lambda file: file.size())

    @property
    def compressions(self) -> list[str | None]:
        """For each of `paths`, what its content shows it to be: None, "gzip" or "zlib"."""
        return self._for_each_file(lambda file: file.compression())

    @property
    def losses(self) -> list[Loss]:
        """The gaps that `on_error="skip"` has stepped over in the latest pass."""
        return self._losses

    def split(self: _Self, count: int, *, share: bool = True) -> list[_Self]:
        """The readers for `part=(0, count)` up to `part=(count - 1, count)`, planned once. They can be pickled.

        Readers that share a compressed file each inflate all of it. With `share=False` such a file goes whole to one
        reader, and readers with nothing to read are left out.
        """
        if count < 1 or self._part is not None:
            raise ValueError("a reader of a whole source can be split, into one part or more")
        planned = parts.split(self._files, count)
        if not share:
            planned = list(parts.without_sharing(planned))
        return [self._for_part(part) for part in planned]

    def close(self) -> None:
        """End any pass that is under way, and close its file. A pass that runs to its end does so by itself."""
        for blocks in list(self._passes):
            self._passes.remove(blocks)
            blocks.close()

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_passes": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _passes=weakref.WeakSet())

    def _for_part(self: _Self, part: list[parts.Piece]) -> _Self:
        """A reader like this one for one part. It leaves out the other files, so that its pickle is small."""
        reader = copy.copy(self)
        reader._files, reader._part, reader._losses = [], part, []
        return reader

    def _pieces(self) -> list[parts.Piece]:
        """The files, or ranges of files, that this reader reads."""
        if self._part is not None:
            return self._part
        return [parts.Piece(file) for file in self._files]

    def _for_each_file(self, ask: Callable[[AnyFile], _Answer]) -> list[_Answer]:
        files = [piece.file for piece in self._pieces()]
        return map_concurrently(ask, files, are_concurrent(files))

    def _start_pass(self, new_pace: NewPace = Pace) -> tuple[Iterator[Block], OnLoss | None]:
        """The blocks of a new pass, and the function that takes its losses, which is None unless they are skipped."""
        losses = self._losses = []

        def report_loss(loss: Loss) -> None:
            losses.append(loss)
            if len(losses) <= _MOST_WARNINGS:
                last = "; further gaps are only listed in `losses`" if len(losses) == _MOST_WARNINGS else ""
                warn(f"skipped {loss}{last}")

        on_loss = report_loss if self._skipping else None
        blocks = parts.scan_pieces(self._pieces(), self._limit, on_loss, new_pace, self._workers)
        self._passes.add(blocks)
        return chain(blocks, self._refuse_if_closed(blocks)), on_loss

    def _refuse_if_closed(self, blocks: Generator[Block, None, None]) -> Iterator[Block]:
        """A pass that was cut off must not look like the end of the data."""
        if blocks not in self._passes:
            raise ValueError("the reader was closed in the middle of this pass")
        yield from ()

    @contextmanager
    def _preview(self) -> Iterator[Iterator[Block]]:
        """The blocks of the whole source, with no warnings, and without using up a stream."""
        on_loss = ignore if self._skipping else None
        with ExitStack() as stack:
            for file in self._files:
                stack.enter_context(file.keep_for_replay())
            scan_file = partial(scan, limit=self._limit, on_loss=on_loss, buffers=BufferPool(), pace=CachePace())
            blocks = (block for file in self._files for block in scan_file(file))
            yield stack.enter_context(closing(blocks))


class RecordReader(BlockReader):
    """Iterates over the payloads of a source as `bytes`, in file order. Both checksums of every record are checked.

    source: a path, glob, folder, `name@10`, fsspec URL, binary file object, or a list of these.
    part: `(i, n)` reads the i-th of n parts, which together hold each record exactly once.
    on_error: "raise", or "skip" to step over damage, warn, and list it in `losses`.
    max_record_size: lowers the limit of 2 GiB.
    storage_options: for the fsspec file system of a URL, such as its credentials.
    workers: the number of threads that inflate or download files.
    """

    def __init__(
        self,
        source: Source,
        *,
        part: tuple[int, int] | None = None,
        on_error: str = "raise",
        max_record_size: int | None = None,
        storage_options: StorageOptions | None = None,
        workers: int = 1,
    ) -> None:
        super().__init__(source, part, on_error, max_record_size, storage_options, workers)

    def __iter__(self) -> Iterator[bytes]:
        blocks, _ = self._start_pass(CachePace)
        return only_in_this_process(chain.from_iterable(block.payloads.to_list() for block in blocks))


def count(source: Source, **options: Any) -> int:
    """The number of records. Checksums are checked and nothing is decoded. Takes the options of `RecordReader`."""
    blocks, _ = RecordReader(source, **options)._start_pass(CachePace)
    return sum(map(len, blocks))
