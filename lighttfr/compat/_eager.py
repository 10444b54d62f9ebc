"""The switches that scripts set at their start. All is eager here, so they change nothing."""

from typing import Any


def executing_eagerly() -> bool:
    return True


def switch(*arguments: Any, **options: Any) -> None:
    """Does nothing. A script that goes on to build a graph is refused at its first such name."""
