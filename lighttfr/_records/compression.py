"""gzip and zlib: telling them by a name or by their first bytes, and inflating them. `deflating` writes them."""

import copy
import zlib
from collections.abc import Callable
from typing import Any

from .._errors import CorruptRecordError, TruncatedRecordError, warn
from .framing import HEADER, read_length

SUFFIXES = {".gz": "gzip", ".zz": "zlib", ".zlib": "zlib", ".gzip": "gzip", ".deflate": "zlib"}
# Other programs take a file of such a name for compressed, in a way that is neither read nor written here.
UNSUPPORTED_SUFFIXES = (".bz2", ".xz", ".lzma", ".zst", ".zstd", ".snappy", ".lz4")
_WINDOW_BITS = {"gzip": 31, "zlib": 15}
_INPUT_CHUNK = 1 << 17


def choose(compression: str | None, path: str | None) -> str | None:
    """The format to write: the one named, or for "infer" the one that the suffix implies."""
    name = str(compression or "").lower()
    if name == "infer":
        lower_path = (path or "").lower()
        if lower_path.endswith(UNSUPPORTED_SUFFIXES):
            suffix = lower_path[lower_path.rindex(".") :]
            warn(f"the name ends in {suffix}, but the records are written plain, with no compression; .gz gives gzip")
        return next((kind for suffix, kind in SUFFIXES.items() if lower_path.endswith(suffix)), None)
    if name and name not in _WINDOW_BITS:
        raise ValueError(f"compression must be 'infer', None, 'gzip' or 'zlib'; got {compression!r}")
    return name or None


def suffix_of(compression: str | None) -> str:
    """The usual suffix of a format that `choose` gave."""
    return next((suffix for suffix, kind in SUFFIXES.items() if kind == compression), "")


def detect(start: bytes) -> str | None:
    """The format of a file, from its first 12 bytes. A plain file can begin like either, so it is ruled out first."""
    if len(start) >= HEADER and read_length(start) is not None:
        return None
    if start.startswith(b"\x1f\x8b\x08"):
        return "gzip"
    # Bytes 4 to 7 are zero in every plain file, also in one whose first header is damaged.
    return "zlib" if _is_zlib_header(start) and any(start[4:8]) else None


def _is_zlib_header(start: bytes) -> bool:
    if len(start) < 2:
        return False
    method, flags = start[:2]
    is_deflate, needs_dictionary = method & 0x8F == 8, flags & 0x20
    return is_deflate and not needs_dictionary and (method << 8 | flags) % 31 == 0


class Inflater:
    """Decompresses one or more members. All that precedes damage is handed out before the error is raised.

    `consumed` counts the compressed bytes that it has used, and `produced` the bytes that it has handed out.
    """

    def __init__(self, compression: str) -> None:
        self.compression = compression
        self.consumed = 0
        self.produced = 0
        self._zlib = zlib.decompressobj(_WINDOW_BITS[compression])
        self._pending = b""
        self._damage: str | None = None

    def checkpoint(self) -> "Inflater":
        """A copy that goes on from here, once its input is positioned at `consumed`."""
        twin = copy.copy(self)
        twin._zlib, twin._pending = self._zlib.copy(), b""
        return twin

    @property
    def is_at_end_of_member(self) -> bool:
        return self._zlib.eof

    @property
    def fetched(self) -> int:
        return self.consumed + len(self._pending)

    def inflate(self, read: Callable[[int], bytes], most: int) -> bytes:
        """The next bytes, `most` at the most. Empty only at the end."""
        while self._damage is None:
            self._pending = self._pending or read(_INPUT_CHUNK)
            exhausted = not self._pending
            if self._zlib.eof:
                if exhausted:
                    return b""
                self._zlib = zlib.decompressobj(_WINDOW_BITS[self.compression])
            output = self._step(most)
            self.produced += len(output)
            if output:
                return output
            if exhausted and not self._zlib.eof:
                raise TruncatedRecordError(f"the {self.compression} stream is unfinished or cut short")
        raise CorruptRecordError(f"the {self.compression} stream is damaged ({self._damage}); the rest is unreadable")

    def _step(self, most: int) -> bytes:
        before = self._zlib.copy()
        try:
            output = self._zlib.decompress(self._pending, most)
        except zlib.error as error:
            self._damage = str(error).rpartition(": ")[2]
            return self._salvage(before)
        rest = self._zlib.unused_data if self._zlib.eof else self._zlib.unconsumed_tail
        self.consumed += len(self._pending) - len(rest)
        self._pending = rest
        return output

    def _salvage(self, state: Any) -> bytes:
        """zlib drops the output of a call that fails, so feed it ever smaller pieces, up to the bad byte."""
        pieces, size = [], len(self._pending)
        while size and self._pending:
            attempt, piece = state.copy(), self._pending[:size]
            try:
                pieces.append(attempt.decompress(piece))
            except zlib.error:
                size //= 2
            else:
                state, self._pending = attempt, self._pending[size:]
                self.consumed += len(piece)
        return b"".join(pieces)
