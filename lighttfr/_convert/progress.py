"""How long-running work reports its progress, without knowing how or whether that is shown."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import TypeVar

Item = TypeVar("Item")


class Progress:
    """An observer of the passes over a source. This one shows nothing; a subclass may."""

    def track(self, items: Iterable[Item], records_in: Callable[[Item], int] | None = None) -> Iterator[Item]:
        """Yield the items of one pass. Each is one record, unless `records_in` says how many it holds."""
        yield from items

    def working(self, doing: str) -> AbstractContextManager[None]:
        """A context around a step that cannot count its records as it goes, such as "counting"."""
        return nullcontext()


SILENT = Progress()
