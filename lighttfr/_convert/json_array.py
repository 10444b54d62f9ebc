"""The items of a JSON file that is one array, read one at a time, so that the file may be larger than memory."""

import codecs
import json
import re
from collections.abc import Iterator
from typing import IO, Any

from .. import SchemaError

_CHUNK = 1 << 16
_WHITESPACE = re.compile(r"[ \t\r\n]*")
# An error this near the end of what has been read may be a token that is cut short, such as "-Infinit".
_LONGEST_TOKEN = 16


def starts_array(stream: IO[bytes]) -> bool:
    """Whether a seekable stream starts with "[". It is left at its start."""
    start = stream.read(_CHUNK)
    stream.seek(0)
    return start.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"[")


class ArrayReader:
    """Iterates over the items of the array in a stream. `place` is that of the latest item, or of an error."""

    def __init__(self, stream: IO[bytes], name: str, decoder: json.JSONDecoder) -> None:
        self._reader = codecs.getreader("utf-8-sig")(stream)
        self._name = name
        self._decoder = decoder
        self._text = ""
        self._position = 0
        self._line = 1
        self._items = 0

    @property
    def place(self) -> str:
        return f"{self._name}, line {self._line}, item {self._items}"

    def __iter__(self) -> Iterator[Any]:
        self._take("[")
        while self._peek() != "]":
            if self._items:
                self._take(",")
            self._items += 1
            item, end = self._decode_item()
            yield item
            self._advance_to(end)
        self._take("]")
        if self._peek():
            raise SchemaError("more follows the array; a file holds one array of objects, or one object a line")

    def _decode_item(self) -> tuple[Any, int]:
        self._peek()
        while True:
            try:
                return self._decoder.raw_decode(self._text, self._position)
            except json.JSONDecodeError as error:
                # The error for a string without an end is at its opening quote.
                may_be_cut = self._text.startswith('"', error.pos) or error.pos > len(self._text) - _LONGEST_TOKEN
                if not (may_be_cut and self._read_more()):
                    self._advance_to(error.pos)
                    raise SchemaError(f"not valid JSON ({error.msg})") from None

    def _take(self, expected: str) -> None:
        found = self._peek()
        if found != expected:
            cause = f"expected {expected!r} or ']', not {found!r}" if found else "the file ends inside the array"
            raise SchemaError(f"not valid JSON ({cause})")
        self._position += 1

    def _peek(self) -> str:
        """Step over whitespace, and return the next character, or "" at the end."""
        while True:
            blank = _WHITESPACE.match(self._text, self._position)
            assert blank is not None
            self._advance_to(blank.end())
            if self._position < len(self._text) or not self._read_more():
                return self._text[self._position : self._position + 1]

    def _advance_to(self, position: int) -> None:
        self._line += self._text.count("\n", self._position, position)
        self._position = position

    def _read_more(self) -> bool:
        """At least double what is held, so that a large item is parsed only a few times."""
        more = self._reader.read(max(_CHUNK, len(self._text) - self._position))
        if more:
            self._text, self._position = self._text[self._position :] + more, 0
        return bool(more)
