"""Splitting files into parts of similar size with no index, so that the parts hold each record exactly once.

The files are laid end to end and cut at equal distances. A cut in a plain file moves to the next record, by a rule
that both neighbours apply alike. A file that cannot seek is read by all who share it, and each keeps its own records.
"""

from collections.abc import Generator, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from .._bytes import Array, offsets_of
from .._errors import TFRecordError
from .compression import Inflater, detect
from .files import AnyFile, File, read_exactly
from .framing import HEADER, find_headers
from .index import follow_headers
from .scan import GONE_OR_CHANGED, Block, OnLoss, lose_rest, scan

# Up to this many files are opened to estimate their size after decompression.
_MOST_PROBED = 1024
# A cut this close to the edge of a file, as a share of one part, moves to the edge.
_SNAP = 0.05
# Multiples of the golden ratio spread evenly over [0, 1), however few there are.
_GOLDEN = 0.6180339887498949
# Headers are followed this many steps from the start of a file before a cut is found by searching.
_EXACT_STEPS = 128
# A header that was found by searching counts once frames follow it for this long. Frames inside a payload stop.
_PROOF = 1 << 24
_SEARCH = 1 << 18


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
        file = self.file
        return isinstance(file, File) and file.always_seeks and bool(self.size) and not file.compression()


def split(files: list[AnyFile], count: int) -> list[list[Piece]]:
    """The parts are of the files as they are now, so all of them read one version."""
    probe = len(files) <= _MOST_PROBED
    files = [file.pinned(thorough=probe) for file in files]
    sizes = list(map(_size_unless_gone, files))
    weights = [_weight(file, size) if probe else size or 1 for file, size in zip(files, sizes, strict=True)]
    edges = offsets_of(np.array(weights, np.int64)).astype(np.float64)

    def piece(number: int, low: float, high: float) -> Piece:
        shares = (np.array([low, high]) - edges[number]) / weights[number]
        begin, end = shares.clip(0, 1).tolist()
        return Piece(files[number], begin, end, sizes[number])

    parts = []
    for low, high in pairwise(_cuts(edges, count)):
        first, stop = np.searchsorted(edges, low, "right") - 1, np.searchsorted(edges, high)
        parts.append([piece(number, low, high) for number in range(first, stop)])
    return parts


def _cuts(edges: Array, count: int) -> Array:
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


def scan_piece(piece: Piece, limit: int, on_loss: OnLoss | None, multiple: int) -> Generator[Block, None, None]:
    """The blocks of a piece. The other arguments are those of `scan`."""
    try:
        yield from _scan_piece(piece, limit, on_loss, multiple)
    except GONE_OR_CHANGED as error:
        start, end = (int(share * (piece.size or 0)) for share in (piece.begin, piece.end))
        lose_rest(piece.file, start, end, error, on_loss)


def _scan_piece(piece: Piece, limit: int, on_loss: OnLoss | None, multiple: int) -> Generator[Block, None, None]:
    file, size = piece.file, piece.size or 0
    if piece.is_whole:
        yield from scan(file, limit, on_loss, multiple=multiple)
    elif piece.is_byte_range():
        with file.open(seeking=True) as stream:
            start, end = (_record_from(stream, int(share * size), size) for share in (piece.begin, piece.end))
        if start < end:
            yield from scan(file, limit, on_loss, start, end)
    else:
        for block in scan(file, limit, on_loss):
            assert block.indexes is not None
            # Each record gets a place from 0 to 1 by its number, the same for all who share the file.
            places = block.indexes * _GOLDEN % 1
            mine = np.flatnonzero((piece.begin <= places) & (places < piece.end))
            if len(mine):
                yield block.select(mine)


def _size_unless_gone(file: AnyFile) -> int | None:
    try:
        return file.size()
    except FileNotFoundError:
        return None


def _weight(file: AnyFile, size: int | None) -> int:
    """About how many bytes the file holds after decompression."""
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


def _record_from(stream: Any, offset: int, size: int) -> int:
    """Where the first record at or after `offset` starts."""
    if offset in (0, size):
        return offset
    known = _follow_to(stream, 0, offset, size, _EXACT_STEPS)
    if known >= offset:
        return known
    found = _search(stream, offset, size)
    proof = min(found + _PROOF, size)
    if found < size and _follow_to(stream, found, proof, size) >= proof:
        return found
    known = _follow_to(stream, known, offset, size)
    # If damage bars the way from the start too, the header that was found is the best there is.
    return known if known >= offset else found


def _follow_to(stream: Any, position: int, goal: int, size: int, steps: int = -1) -> int:
    """The first frame boundary at or after `goal`, or the last that could be reached."""
    for step, ends in enumerate(follow_headers(stream, position, size)):
        position = int(ends[min(int(np.searchsorted(ends, goal)), len(ends) - 1)])
        if position >= goal or step == steps:
            break
    return position


def _search(stream: Any, offset: int, size: int) -> int:
    for start in range(offset, size, _SEARCH):
        stream.seek(start)
        found = find_headers(np.frombuffer(read_exactly(stream, min(_SEARCH + HEADER - 1, size - start)), np.uint8))
        if len(found):
            return start + int(found[0])
    return size
