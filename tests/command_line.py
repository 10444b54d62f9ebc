"""Runs the command line in this process, for the tests that read what it prints."""

import io
import shlex
import sys
from contextlib import redirect_stderr, redirect_stdout
from unittest import mock

from lighttfr.cli import main


def run(line, code=0, stdin=b""):
    """All that a command line prints, to either stream. It must end with this exit code."""
    output = io.StringIO()
    with redirect_stdout(output), redirect_stderr(output), mock.patch.object(sys, "stdin") as pipe:
        pipe.buffer = io.BytesIO(stdin)
        result = main(shlex.split(line))
    assert result == code, output.getvalue()
    return output.getvalue()
