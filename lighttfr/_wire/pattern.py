"""Finding the values of one record by comparing it with an earlier one.

Records of one source mostly have the same entries in the same order. An entry's head follows from its name, its kind
and its size, so it need not be parsed: it is compared with the head that `entries` would write. A record that differs
in any byte outside its values is left to `reference`.
"""

from collections.abc import Container, Mapping
from functools import lru_cache

from . import entries, varint
from .lists import Kind, Stored, kind_of

# The tag and the longest length with which an entry starts.
_START_SIZE = 6
_MOST_HEADS = 4096


class Pattern:
    """The entries of an Example in their order. Some are constant, and the others are *open*: their values vary.

    `open_names` has the open features in the order of their bodies. A body is the one run of a list, except for the
    features in `string_lists`, where it is the whole list.
    """

    def __init__(
        self, payload: bytes, features: Mapping[str, Stored], constant: Container[str], string_lists: Container[str]
    ) -> None:
        encoded = {name: entries.entry(name, stored) for name, stored in features.items()}
        self.open_names: list[str] = []
        self._open_entries: list[tuple[int, _Heads]] = []
        constants = b""
        for name in sorted(features, key=lambda name: payload.find(encoded[name])):
            if name in constant:
                constants += encoded[name]
                continue
            heads = _Heads(constants, name, kind_of(features[name]), one_run=name not in string_lists)
            self.open_names.append(name)
            self._open_entries.append((len(constants), heads))
            constants = b""
        self._last_constants = constants

    def bodies(self, payload: bytes) -> list[bytes] | None:
        """The body of each open entry, or None if the payload does not follow the pattern."""
        opening = _opening(len(payload))
        if not payload.startswith(opening):
            return None
        position, bodies = len(opening), []
        try:
            for distance, heads in self._open_entries:
                entry_start = position + distance
                head, size = heads[payload[entry_start : entry_start + _START_SIZE]]
                if not payload.startswith(head, position):
                    return None
                start = position + len(head)
                position = start + size
                bodies.append(payload[start:position])
        except ValueError:
            return None
        is_at_end = position + len(self._last_constants) == len(payload) and payload.endswith(self._last_constants)
        return bodies if is_at_end else None


@lru_cache(maxsize=_MOST_HEADS)
def _opening(payload_size: int) -> bytes:
    """What a payload of this size starts with if it is all context. A size that none has gets bytes too many."""
    for opening_size in range(2, _START_SIZE + 1):
        opening = entries.prefix(entries.FIELD_1, payload_size - opening_size)
        if len(opening) == opening_size:
            return opening
    return bytes(payload_size + 1)


class _Heads(dict[bytes, tuple[bytes, int]]):
    """By the first bytes of one feature's entry: all that should come before its body, and the size of that body."""

    def __init__(self, constants: bytes, name: str, kind: Kind, one_run: bool) -> None:
        self._constants, self._name, self._kind, self._one_run = constants, name, kind, one_run

    def __missing__(self, start: bytes) -> tuple[bytes, int]:
        length, content = varint.decode(start, 1)
        entry_size = content + length
        # The head of a body that is too large is as long as the true one, or a few bytes longer.
        size = entry_size - len(self._head(entry_size))
        while (size_with_head := size + len(head := self._head(max(size, 0)))) < entry_size:
            size += 1
        is_a_list = size >= 0 if self._kind is Kind.BYTES and self._one_run else size > 0
        if size_with_head != entry_size or not is_a_list or (self._kind is Kind.FLOAT and size % 4):
            raise ValueError("no entry of this feature has that size")
        found = (self._constants + head, size)
        if len(self) < _MOST_HEADS:
            self[start] = found
        return found

    def _head(self, size: int) -> bytes:
        return entries.head(self._name, self._kind, size, self._one_run)
