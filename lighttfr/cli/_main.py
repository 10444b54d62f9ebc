"""Running a command, so that whatever happens ends in an exit code and at most a line for each problem.

`main` may be called from a program that goes on afterwards. So each change that it makes to the process, to the
SIGTERM handler, standard output and the warnings, is a context manager that undoes it.
"""

import errno
import io
import os
import signal
import sys
import threading
import warnings
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from typing import Any

from .. import TFRecordError, TFRecordWarning
from .._advice import for_command_line
from .._convert.columns import expecting_widening
from .._convert.errors import (
    InapplicableOptionError,
    OptionError,
    SeveralFilesError,
    UnfitArrayError,
    UnknownFormatError,
    without_python_advice,
)
from ._arguments import build_parser, flag_of
from ._terminal import UsageError, tell


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line. Returns 0; 1 for an error or damage; 2 for wrong usage; 3 for a repair that lost data.

    `diff` returns 1 if its sources differ, and 2 for any error.
    """
    with _sigterm_as_interrupt(), _utf8_output():
        error_code = 1
        try:
            arguments = build_parser().parse_args(argv)
            error_code = arguments.error_code
            return _run(arguments)
        except SystemExit:  # --help and --version
            return 0
        except KeyboardInterrupt:
            return 130
        except Exception as error:
            if _is_closed_pipe(error):
                return 0
            tell(f"lighttfr: {_explain(error)}")
            return 2 if isinstance(error, UsageError | OptionError) else error_code


def _run(arguments: Namespace) -> int:
    with _warnings_as_lines(), expecting_widening():
        code: int = arguments.run(arguments) or 0
    sys.stdout.flush()
    return code


def _is_closed_pipe(error: Exception) -> bool:
    if sys.platform == "win32" and isinstance(error, OSError) and error.errno == errno.EINVAL and not error.filename:
        # Windows says this of a closed pipe and of much else. Only another write tells them apart.
        try:
            print(flush=True)
        except OSError:
            return True
    return isinstance(error, BrokenPipeError)


def _explain(error: Exception) -> str:
    """An error in one line, with flags where the library's own message has keywords."""
    if isinstance(error, InapplicableOptionError):
        return f"{flag_of(error.option)} applies only to {error.applies_to}"
    if isinstance(error, UnknownFormatError):
        advice = f"if it is one of them, name it with {flag_of(error.option)}"
        return f"{error.path}: the formats are {', '.join(error.formats)}; {advice}"
    if isinstance(error, SeveralFilesError):
        return "--split, --shards and --max-size make several files, so the target cannot be -"
    if isinstance(error, UnfitArrayError):
        return str(TFRecordError(error.message(flag_of("features")), path=error.path, feature=error.feature))
    if isinstance(error, FileExistsError) and error.filename:
        return f"{error.filename}: exists already; pass --force to replace it"
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, TFRecordError):
        return without_python_advice(error)
    if isinstance(error, UsageError | OptionError | ImportError):
        return str(error)
    return f"{type(error).__name__}: {error}"


@contextmanager
def _sigterm_as_interrupt() -> Iterator[None]:
    """Make SIGTERM raise KeyboardInterrupt, so that being stopped cleans up as Ctrl-C does."""
    previous = signal.getsignal(signal.SIGTERM)
    # Only the main thread may set a handler, and one that was set from C, which shows as None, cannot be put back.
    if previous is None or threading.current_thread() is not threading.main_thread():
        yield
        return
    try:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


@contextmanager
def _warnings_as_lines() -> Iterator[None]:
    """Print each warning once, as one line, without Python's file name and source."""
    shown = set()

    def show(message: Warning | str, *place: Any, **more: Any) -> None:
        text = message.args[0] if isinstance(message, TFRecordWarning) else str(message)
        # Each pass over a source, and each shard, would repeat its warning.
        if text not in shown:
            shown.add(text)
            tell(f"lighttfr: warning: {for_command_line(text)}")

    with warnings.catch_warnings():
        warnings.showwarning = show
        yield


class _BorrowedOutput(io.TextIOWrapper):
    """A text stream over the bytes of the caller's standard output."""

    def close(self) -> None:
        """Leave the caller's stream open, also when this object is collected."""


@contextmanager
def _utf8_output() -> Iterator[None]:
    """Print UTF-8 with plain line feeds on every platform.

    This takes a text stream of its own: the caller's could be reconfigured, but does not tell its newline setting, so
    that could not be put back.
    """
    original = sys.stdout
    if not isinstance(original, io.TextIOWrapper):
        yield
        return
    with suppress(OSError):  # The command's own output will meet the same error, and report it.
        original.flush()
    output = _BorrowedOutput(
        original.buffer,
        encoding="utf-8",
        newline="\n",
        line_buffering=original.line_buffering,
        write_through=original.write_through,
    )
    try:
        with redirect_stdout(output):
            yield
    finally:
        try:
            output.flush()
        except OSError:
            _drop_unwritten(output)


def _drop_unwritten(output: io.TextIOWrapper) -> None:
    """Empty a stream's buffers into the null device. Python would try them again as it exits, and complain."""
    with suppress(OSError), ExitStack() as stack:
        descriptor = output.fileno()
        null = stack.enter_context(open(os.devnull, "wb"))
        saved = os.dup(descriptor)
        stack.callback(os.close, saved)
        stack.callback(os.dup2, saved, descriptor, os.get_inheritable(descriptor))
        os.dup2(null.fileno(), descriptor)
        output.flush()
