"""`tf.strings`: only `split`, with which scripts take a label from a file's path."""

from typing import Any

from . import _scope
from ._ragged import RaggedTensor, splits_of
from ._tensors import Tensor, array_of, constant, one_string
from .errors import UnimplementedError

__all__ = ["split"]
__getattr__ = _scope.refuser("tf.strings")


def split(input: Any, sep: Any = None, maxsplit: int = -1, name: str | None = None) -> Tensor | RaggedTensor:
    """The parts of one string, or a row of parts for each of a vector. With no `sep`, white space parts them."""
    strings, separator = array_of(input, "string"), one_string("" if sep is None else sep, "sep")
    if strings.ndim > 1:
        raise UnimplementedError(f"split takes one string or a vector of them here; got the shape {strings.shape}")
    rows = [string.split(separator or None, maxsplit if maxsplit > 0 else -1) for string in strings.flat]
    parts = constant([part for row in rows for part in row], "string")
    return RaggedTensor(parts, splits_of(list(map(len, rows)), "int64")) if strings.ndim else parts
