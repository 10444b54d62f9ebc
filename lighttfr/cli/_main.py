"""Running a command, so that whatever happens ends in an exit code and at most a line for each problem."""

import errno
import io
import os
import signal
import sys
import threading
import warnings
from collections.abc import Sequence

from .. import TFRecordError
from ._arguments import build_parser
from ._terminal import UsageError, tell


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line. Returns 0; 1 for an error or damage; 2 for wrong usage; 3 for a repair that lost data."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="\n")
    if threading.current_thread() is threading.main_thread():
        # So that being stopped cleans up as Ctrl-C does.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: tell(f"lighttfr: warning: {message}")
            arguments = build_parser().parse_args(argv)
            code: int = arguments.run(arguments) or 0
        sys.stdout.flush()
        return code
    except SystemExit:  # --help and --version
        return 0
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        if _is_closed_pipe(error):
            # Python flushes standard output once more as it exits, and would complain.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 0
        tell(f"lighttfr: {_explain(error)}")
        return 2 if isinstance(error, UsageError) else 1


def _is_closed_pipe(error: Exception) -> bool:
    if sys.platform == "win32" and isinstance(error, OSError) and error.errno == errno.EINVAL and not error.filename:
        # Windows says this of a closed pipe and of much else. Only another write tells them apart.
        try:
            print(flush=True)
        except OSError:
            return True
    return isinstance(error, BrokenPipeError)


def _explain(error: Exception) -> str:
    if isinstance(error, FileExistsError) and error.filename:
        return f"{error.filename}: exists already; pass --force to replace it"
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, TFRecordError | UsageError | ImportError):
        return str(error)
    return f"{type(error).__name__}: {error}"
