"""Errors whose message names an option.

An option is a keyword in Python and a flag on the command line. So these errors hold the option as data: their own
message names the keyword, and the command line builds its message from the same attributes.
"""

from typing import Any

from .._advice import for_command_line
from .._errors import SchemaError, TFRecordError


def without_python_advice(error: TFRecordError) -> str:
    """An error's place and message, for those who cannot pass options to a reader or a writer."""
    message = for_command_line(error.args[0])
    return str(TFRecordError(message, path=error.path, index=error.index, offset=error.offset, feature=error.feature))


class OptionError(ValueError):
    """The call is wrong, whatever the files hold. This class itself is raised when the message names no option."""


class InapplicableOptionError(OptionError):
    """An option was given for a source or target that it has no meaning for."""

    def __init__(self, option: str, applies_to: str) -> None:
        super().__init__(option, applies_to)
        self.option = option
        self.applies_to = applies_to

    def __str__(self) -> str:
        return f"{self.option}= applies only to {self.applies_to}"


class UnknownFormatError(OptionError):
    """A file's suffix is that of a format which cannot be converted. `option` would override the suffix."""

    def __init__(self, path: str, formats: tuple[str, ...], option: str) -> None:
        super().__init__(path, formats, option)
        self.path = path
        self.formats = formats
        self.option = option

    def __str__(self) -> str:
        formats = ", ".join(self.formats)
        return f"{self.path}: the formats are {formats}; if it is one of them, name it with {self.option}="


class SeveralFilesError(OptionError):
    """The options make several files, but the target is one open stream."""

    def __str__(self) -> str:
        return "split=, shards= and max_size= make several files, so the target cannot be a file object"


class InvalidSplitError(OptionError):
    """A split's name could not be part of a file name, or its share is not positive."""


class UnfitArrayError(SchemaError):
    """A feature cannot go to or from NumPy's files, though the others might.

    `advice` says how to leave it out, with "{features}" in place of the option that does so.
    """

    def __init__(self, cause: str, advice: str = "", **place: Any) -> None:
        self.cause = cause
        self.advice = advice
        super().__init__(self.message(features_option="features=") if advice else cause, **place)

    def message(self, features_option: str) -> str:
        """The cause and the advice, without the place."""
        return f"{self.cause}; {self.advice.format(features=features_option)}"
