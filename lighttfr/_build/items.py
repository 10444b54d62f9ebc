"""The items of a build: counting them, calling the user's function on one, and naming one in an error."""

import pickle
import reprlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np

from .._chunks import is_table
from .._errors import SchemaError, TFRecordError
from .._records.spool import scratch_file
from .._secrets import hide_secrets
from .._write.inputs import is_example

Function = Callable[[Any], Any]

_LONGEST_LABEL = 200


class Item(NamedTuple):
    """One of the user's items, and its place among them."""

    number: int
    value: Any

    def __str__(self) -> str:
        shortener = reprlib.Repr()
        # Text is cut only once its secrets are hidden, since half a URL could not be recognised.
        shortener.maxstring = shortener.maxother = 1 << 16
        text = hide_secrets(shortener.repr(self.value))
        return f"item {self.number} ({text[:_LONGEST_LABEL]}{'...' if len(text) > _LONGEST_LABEL else ''})"

    def pickled(self) -> bytes:
        try:
            return pickle.dumps(self.value, pickle.HIGHEST_PROTOCOL)
        except Exception as error:
            advice = "pass something plainer, such as a path, and open it in the function"
            raise TFRecordError(f"{self} cannot be pickled ({error}); {advice}") from error


def counted(values: Iterable[Any], near: str, cleanup: ExitStack) -> tuple[Iterator[Any], int]:
    """Values that have no length, and their number. Meanwhile they wait in a scratch file, not in memory."""
    file = cleanup.enter_context(scratch_file(near))
    count = 0
    for value in values:
        file.write(Item(count, value).pickled())
        count += 1
    file.seek(0)
    return (pickle.load(file) for _ in range(count)), count


def numbered(values: Iterable[Any], count: int | None, start: int) -> Iterator[Item]:
    """The items from number `start` on. The shards are planned by `count`, so there must be just that many."""
    seen = 0
    for value in values:
        if seen == count:
            raise TFRecordError(f"the items have a length of {count}, but there are more")
        if seen >= start:
            yield Item(seen, value)
        seen += 1
    if count not in (None, seen):
        raise TFRecordError(f"the items have a length of {count}, but there are only {seen}")


def examples_of(function: Function, item: Item) -> Iterator[Any]:
    """What the function returns or yields for an item. Whatever is no example is left for the encoder to refuse."""
    try:
        result = function(item.value)
        for example in result if _holds_examples(result) else [result]:
            if example is not None:
                yield example
    except Exception as error:
        raise failure_of(item, error) from error


def check_is_no_table(example: Any) -> None:
    """A DataFrame has `items`, and would pass for one example."""
    if is_table(example):
        raise SchemaError(f"the function gave a {type(example).__name__}; yield an example for each of its rows")


def failure_of(item: Item, error: BaseException) -> TFRecordError:
    return TFRecordError(f"{item}: the function raised {type(error).__name__}: {error}")


def _holds_examples(result: Any) -> bool:
    if is_example(result) or is_table(result) or isinstance(result, str | bytes):
        return False
    if isinstance(result, np.ndarray):
        return bool(result.ndim and (result.dtype.names or result.dtype == object))
    return isinstance(result, Iterable)
