"""The `lighttfr` command: parsing, calling and printing. The work is done by the public classes and by `_convert`.

`_main` runs a command line that `_arguments` has parsed, by calling its function in `_commands` or `_preview`.
"""

from ._main import main

__all__ = ["main"]
