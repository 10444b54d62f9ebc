"""Other formats, shuffling, splitting and statistics: all that the command line does besides parsing and printing.

Start at `conversion.convert` or `summary.describe`. Both take their input through `sources.Sources`, which can be read
more than once, and `convert` writes through `targets.Targets`, so that a failed run leaves no file. Nothing here
prints: a caller that wants to show progress passes a `progress.Progress`.
"""

from .conversion import Conversion, convert
from .summary import describe

__all__ = ["Conversion", "convert", "describe"]
