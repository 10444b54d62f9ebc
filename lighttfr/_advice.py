"""Messages whose advice only a Python program can follow, such as passing an option or declaring a Field.

The command line shows the library's errors and warnings to people who are not writing Python. So such a message carries
a second wording for them, and keeps it as it passes from one error to another.
"""

from collections.abc import Callable


class TwoWordings(str):
    """A message as Python's users see it. `for_command_line` is what the command line shows in its place."""

    for_command_line: str


def worded(for_python: str, for_command_line: str) -> str:
    message = TwoWordings(for_python)
    message.for_command_line = for_command_line
    return message


def with_python_advice(cause: str, advice: str) -> str:
    """The message "cause; advice", of which the command line shows only the cause."""
    return worded(f"{cause}; {advice}", cause)


def for_command_line(message: str) -> str:
    return message.for_command_line if isinstance(message, TwoWordings) else message


def in_both_wordings(change: Callable[[str], str], message: str) -> str:
    """Change a message without losing its second wording."""
    if isinstance(message, TwoWordings):
        return worded(change(message), change(message.for_command_line))
    return change(message)
