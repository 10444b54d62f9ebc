"""Other formats, editing, shuffling, statistics and comparing: all that the command line does but parse and print.

Start at `conversion.convert`, `summary.describe` or `comparison.compare`. All take their input through
`sources.Sources`, which can be read more than once, and `convert` writes through `targets.Targets`, so that a failed
run leaves no file. `editing` changes records on the way, and `selection` chooses what an import reads.

Nothing here prints: the command line passes a `progress.Progress` as `_progress`, which is not public.
"""

from .conversion import Conversion, convert
from .summary import describe

__all__ = ["Conversion", "convert", "describe"]
