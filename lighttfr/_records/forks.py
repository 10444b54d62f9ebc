"""Telling a forked child from the process that made a writer or started a reading pass.

A child has a copy of every buffer and shares every file position, so whatever it did with them would harm the parent.
One hook marks them all at the fork, which costs less than asking for the process id at each record.
"""

import os
import weakref
from collections.abc import Iterable, Iterator
from typing import Protocol, TypeVar

from .._errors import TFRecordError

_Item = TypeVar("_Item")


class Disownable(Protocol):
    """Something that a forked child must let go of, without touching the file behind it."""

    def disown(self) -> None: ...


_owned: "weakref.WeakSet[Disownable]" = weakref.WeakSet()


def disown_after_fork(item: Disownable) -> None:
    """Have `item.disown()` be called in each child that is forked while it lives."""
    _owned.add(item)


def _disown_all() -> None:
    for item in list(_owned):
        item.disown()
    _owned.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_all)


class _Ownership:
    """A flag that turns false in a forked child."""

    def __init__(self) -> None:
        self.is_ours = True
        disown_after_fork(self)

    def disown(self) -> None:
        self.is_ours = False


def only_in_this_process(items: Iterable[_Item]) -> Iterator[_Item]:
    """The items of a reading pass. It belongs to the process that takes its first item."""
    ownership = _Ownership()
    for item in items:
        yield item
        if not ownership.is_ours:
            raise TFRecordError(
                "this pass belongs to the process that started it, and a forked child cannot continue it; "
                "start a new pass in the child, or give each child one of reader.split(n)"
            )
