"""What an Arrow type cannot say about a column, kept as JSON in the metadata of its field."""

import json
from dataclasses import dataclass
from typing import Any

from .. import SchemaError

_KEY = b"lighttfr"


@dataclass
class Note:
    """dtype: NumPy's name, where Arrow has no such type.
    shape: what the innermost list holds, flattened, where it could not be a tensor.
    ragged: how many levels of lists are `Ragged`, even if their rows happen to be equally long.
    sequence: the rows are the steps of a feature list.
    nat: a null is NaT, not a missing value.
    rows: for an object array, "shaped" (structs of data and shape) or "encoded" (Examples).
    """

    dtype: str = ""
    shape: tuple[int, ...] = ()
    ragged: int = 0
    sequence: bool = False
    nat: bool = False
    rows: str = ""

    def to_metadata(self) -> dict[bytes, str] | None:
        said = {name: value for name, value in vars(self).items() if value}
        return {_KEY: json.dumps(said)} if said else None

    @classmethod
    def of(cls, field: Any) -> "Note":
        text = (field.metadata or {}).get(_KEY, b"{}")
        try:
            note = cls(**json.loads(text))
            note.shape = tuple(note.shape)
            is_typed = all(type(value) is type(getattr(cls, name)) for name, value in vars(note).items())
            if is_typed and all(type(size) is int and size >= 0 for size in note.shape):
                return note
        except (TypeError, ValueError, RecursionError):
            pass
        raise SchemaError(f"its metadata is damaged, or from a later version of lighttfr: {text[:200]!r}")
