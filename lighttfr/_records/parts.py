"""Splitting files into parts of similar size with no index, so that the parts hold each record exactly once.

The files are laid end to end and cut at equal distances. A cut in a plain file moves to the next record, by a rule
that both neighbours apply alike. A file that cannot seek is read by all who share it, and each keeps its own records.
"""

from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice, pairwise
from typing import Any, NamedTuple

import numpy as np

from .._buffers import BufferPool
from .._bytes import Array, offsets_of
from .._errors import TFRecordError
from .background import map_concurrently
from .compression import Inflater, detect
from .downloads import with_read_ahead
from .files import AnyFile, are_concurrent, read_exactly, read_range
from .framing import HEADER, OVERHEAD, first_header, read_length
from .index import follow_headers
from .pacing import NewPace, Pace
from .prefetch import chain_ahead
from .scan import GONE_OR_CHANGED, Block, OnLoss, lose_rest, scan

# Up to this many files are opened to estimate their size after decompression.
_MOST_PROBED = 1024
# A cut this close to the edge of a file, as a share of one part, moves to the edge.
_SNAP = 0.05
# Opening and checking a smaller file is mostly Python, at which threads only take turns.
_SMALLEST_FOR_A_THREAD, _SMALLEST_DOWNLOAD_FOR_A_THREAD = 1 << 20, 1 << 16
# Multiples of the golden ratio spread evenly over [0, 1), however few there are.
_GOLDEN = 0.6180339887498949


class _Effort(NamedTuple):
    """How much is read to move a cut to a record."""

    # Headers are followed this many steps from the start of the file, before one is searched for at the cut.
    exact_steps: int
    # A header that was found by searching counts once frames follow it for this long. Frames inside a payload stop.
    proof: int
    # The bytes of one read.
    stretch: int


_ON_DISK = _Effort(exact_steps=128, proof=1 << 24, stretch=1 << 18)
_IN_A_STORE = _Effort(exact_steps=16, proof=1 << 16, stretch=1 << 15)
_QUICK_ON_DISK = _Effort(exact_steps=0, proof=1 << 18, stretch=5 << 16)
_SHORTEST_SEARCH, _LONGEST_SEARCH = 1 << 15, 1 << 20


@dataclass(frozen=True)
class Piece:
    """A share of a file, from `begin` to `end` of 1. `size` is that of the whole file when it was split."""

    file: AnyFile
    begin: float = 0.0
    end: float = 1.0
    size: int | None = None

    @property
    def is_whole(self) -> bool:
        return (self.begin, self.end) == (0, 1)

    def is_byte_range(self) -> bool:
        """Whether this share can be read alone, by seeking."""
        return bool(self.size) and self.file.can_seek() and not self.file.compression()


def split(files: list[AnyFile], count: int) -> list[list[Piece]]:
    """The parts are of the files as they are now, so all of them read one version."""
    files, sizes, weights = weigh(files)
    edges = offsets_of(np.array(weights, np.int64)).astype(np.float64)

    def piece(number: int, low: float, high: float) -> Piece:
        shares = (np.array([low, high]) - edges[number]) / weights[number]
        begin, end = shares.clip(0, 1).tolist()
        return Piece(files[number], begin, end, sizes[number])

    parts = []
    for low, high in pairwise(place_cuts(edges, count)):
        first, stop = np.searchsorted(edges, low, "right") - 1, np.searchsorted(edges, high)
        parts.append([piece(number, low, high) for number in range(first, stop)])
    return parts


def weigh(files: list[AnyFile]) -> tuple[list[AnyFile], list[int | None], list[int]]:
    """The files pinned, their sizes, and about how many bytes each holds after decompression, which is at least 1."""
    probe = len(files) <= _MOST_PROBED
    files = map_concurrently(lambda file: file.pinned(thorough=probe or file.is_remote), files, are_concurrent(files))
    sizes = list(map(_size_unless_gone, files))
    # In a store, each part would pay a request for each file.
    weights = [
        _inflated_size(file, size) if probe and not file.is_remote else size or 1
        for file, size in zip(files, sizes, strict=True)
    ]
    return files, sizes, weights


def place_cuts(edges: Array, count: int) -> Array:
    """Equal distances along files that end at `edges`. A cut that is near an edge moves onto it."""
    cuts = np.linspace(0, edges[-1], count + 1)
    after = np.searchsorted(edges, cuts).clip(1, len(edges) - 1)
    edge_before, edge_after = edges[after - 1], edges[after]
    nearest = np.where(cuts - edge_before < edge_after - cuts, edge_before, edge_after)
    return np.where(abs(nearest - cuts) <= _SNAP * edges[-1] / count, nearest, cuts)


def without_sharing(parts: list[list[Piece]]) -> Iterator[list[Piece]]:
    """Give each file that cannot be cut to the part that has its middle."""
    for part in parts:
        pieces = []
        for piece in part:
            if piece.is_whole or piece.is_byte_range():
                pieces.append(piece)
            elif piece.begin <= 0.5 < piece.end:
                pieces.append(Piece(piece.file))
        if pieces:
            yield pieces


def scan_files(files: Iterable[AnyFile], limit: int, on_loss: OnLoss | None) -> Generator[Block, None, None]:
    return scan_pieces(list(map(Piece, files)), limit, on_loss)


def scan_pieces(
    pieces: list[Piece], limit: int, on_loss: OnLoss | None, new_pace: NewPace = Pace, workers: int = 1
) -> Generator[Block, None, None]:
    """One pass. It reads the files as they are at its start, however late it comes to each. See also `scan`."""
    files = with_read_ahead([(piece.file.pinned(thorough=False), piece.is_whole) for piece in pieces])
    pinned = (Piece(file, piece.begin, piece.end, piece.size) for piece, file in zip(pieces, files, strict=True))
    scan_file = partial(scan, limit=limit, on_loss=on_loss, buffers=BufferPool())
    scan_in_turn = partial(scan_file, pace=new_pace())
    # Losses are reported in order and on the caller's thread, so skipping reads one file at a time.
    if workers > 1 and on_loss is None and len(pieces) > 1:

        def begin(piece: Piece) -> tuple[Generator[Block, None, None], bool]:
            if not is_worth_a_thread(piece.file):
                return _scan_or_lose(piece, scan_in_turn, None), False
            # A file that is read before its turn cannot know where the batches will stand, so it has its own pace.
            return _scan_or_lose(piece, partial(scan_file, pace=new_pace(), ahead=False), None), True

        yield from chain_ahead(map(begin, pinned), workers)
    else:
        for piece in pinned:
            yield from _scan_or_lose(piece, scan_in_turn, on_loss)


def is_worth_a_thread(file: AnyFile) -> bool:
    """Whether reading a file is mostly inflating or downloading, during which other threads can run."""
    try:
        if file.is_remote:
            return are_concurrent([file]) and (file.size() or 0) >= _SMALLEST_DOWNLOAD_FOR_A_THREAD
        size = file.size() or 0
        # Deflate stores what it cannot shrink as it is, and inflating that is only a copy.
        return size >= _SMALLEST_FOR_A_THREAD and _inflated_size(file, size) > size
    except (OSError, TFRecordError):
        # Reading meets that in its turn.
        return False


def _scan_or_lose(
    piece: Piece, scan_file: Callable[..., Iterator[Block]], on_loss: OnLoss | None
) -> Generator[Block, None, None]:
    try:
        yield from _scan_piece(piece, scan_file)
    except GONE_OR_CHANGED as error:
        start, end = (int(share * (piece.size or 0)) for share in (piece.begin, piece.end))
        lose_rest(piece.file, start, end, error, on_loss)


def _scan_piece(piece: Piece, scan_file: Callable[..., Iterator[Block]]) -> Generator[Block, None, None]:
    file, size = piece.file, piece.size or 0
    if piece.is_whole:
        yield from scan_file(file)
    elif piece.is_byte_range():
        start, end = (record_from(file, size, int(share * size)) for share in (piece.begin, piece.end))
        if start < end:
            yield from scan_file(file, start=start, end=end)
    else:
        for block in scan_file(file, pace=None):
            if len(mine := rows_in_share(block, piece.begin, piece.end)):
                yield block.select(mine)


def record_from(file: AnyFile, size: int, offset: int, large_record: int | None = None) -> int:
    """Where the first record at or after a cut in a plain file starts.

    A caller that makes many cuts gives the size of a `large_record`, to which the effort on a disk is then fitted.
    """
    if offset in (0, size):
        return offset
    effort = _ON_DISK
    if large_record is not None:
        effort = _QUICK_ON_DISK._replace(proof=_proof_for(large_record, _QUICK_ON_DISK))
    with file.open(seeking=True) as stream:
        return _CutFinder(stream, size, file.is_remote, effort).record_from(offset)


def _proof_for(record_size: int, effort: _Effort) -> int:
    """A proof that is longer than any frames inside a record of about this size."""
    return min(max(effort.proof, 4 * record_size), _ON_DISK.proof)


def rows_in_share(block: Block, begin: float, end: float) -> Array:
    """For a file that cannot be cut: the rows of a block that belong to the share from `begin` to `end` of 1."""
    assert block.indexes is not None
    # Each record gets a place from 0 to 1 by its number, the same for all who share the file.
    places = block.indexes * _GOLDEN % 1
    return np.flatnonzero((begin <= places) & (places < end))


def _size_unless_gone(file: AnyFile) -> int | None:
    try:
        return file.size()
    except FileNotFoundError:
        return None


def _inflated_size(file: AnyFile, size: int | None) -> int:
    """About how many bytes the file holds after decompression, judged by its start. A plain file gives `size`."""
    if not size:
        return 1
    try:
        with file.open() as stream:
            start = read_exactly(stream, 1 << 15)
    except GONE_OR_CHANGED:
        return size
    compression = detect(start[:HEADER])
    if compression is None:
        return size
    inflater, pieces = Inflater(compression), iter([start])
    try:
        inflater.inflate(lambda _: next(pieces, b""), 1 << 20)
    except TFRecordError:
        return size
    return max(1, size * inflater.produced // max(1, inflater.consumed))


class _CutFinder:
    """Finds the record at which a cut in a plain file falls. Both neighbours of a cut find the same."""

    def __init__(self, stream: Any, size: int, is_remote: bool, effort: _Effort) -> None:
        self._stream, self._size, self._is_remote = stream, size, is_remote
        self._effort = effort

    def record_from(self, offset: int) -> int:
        """Where the first record at or after `offset` starts."""
        if self._is_remote:
            self._effort = self._effort_in_a_store(offset)
        known = self._follow(0, offset, self._effort.exact_steps)
        # In a store, it would cost each cut a request to look.
        if known >= offset and (self._is_remote or self._is_boundary(known)):
            return known
        found = self._search(offset)
        proof = min(found + self._effort.proof, self._size)
        if found < self._size and self._follow(found, proof) >= proof:
            return found
        if known < offset:
            known = self._follow(known, offset)
        # If damage bars the way from the start or leads it astray, the header that was found is the best there is.
        return known if known >= offset and self._is_boundary(known) else found

    def _effort_in_a_store(self, offset: int) -> _Effort:
        """Each read is a request there, so the effort is fitted to the size of the first record."""
        record = OVERHEAD + (self._length_at(0) or 0)
        steps, _, stretch = _IN_A_STORE
        can_reach_exactly = offset <= steps * record or offset <= stretch
        return _Effort(steps if can_reach_exactly else 0, _proof_for(record, _IN_A_STORE), stretch)

    def _is_boundary(self, position: int) -> bool:
        """Where bytes are missing from a record, its length leads into the middle of a later one."""
        return position == self._size or self._length_at(position) is not None

    def _length_at(self, position: int) -> int | None:
        """The length of the payload, if a sound header is at this position."""
        header = read_range(self._stream, position, HEADER)
        return read_length(header) if len(header) == HEADER else None

    def _follow(self, position: int, goal: int, steps: int | None = None) -> int:
        """The first frame boundary at or after `goal`, or the last that could be reached."""
        for ends in islice(follow_headers(self._stream, position, self._size, self._effort.stretch), steps):
            first_at_goal = int(np.searchsorted(ends, goal))
            position = int(ends[min(first_at_goal, len(ends) - 1)])
            if position >= goal:
                break
        return position

    def _search(self, offset: int) -> int:
        """The first place from `offset` on that holds a sound header, or the end of the file."""
        stretch = _SHORTEST_SEARCH
        while offset < self._size:
            data = read_range(self._stream, offset, min(stretch + HEADER - 1, self._size - offset))
            if (found := first_header(data)) is not None:
                return offset + found
            offset, stretch = offset + stretch, min(2 * stretch, _LONGEST_SEARCH)
        return self._size
