"""Fixtures for all test folders."""

import os
import signal
from pathlib import Path

import pytest


def pytest_configure(config):
    config.addinivalue_line("markers", "heavy: slow under QEMU or Wine, so platform_tests/run.sh may leave it out")
    config.addinivalue_line("markers", "more_seeds: heavy, and only repeats a property test with other random data")
    # A shell's background job ignores SIGINT, and so would the processes that tests start and then interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def corpus():
    """The folder of real files that other programs wrote. It is not part of the project."""
    if not os.environ.get("LIGHTTFR_CORPUS"):
        pytest.skip("LIGHTTFR_CORPUS is not set")
    return Path(os.environ["LIGHTTFR_CORPUS"]).resolve()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data.tfrecord"


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """An empty folder that is both the working folder and `~`."""
    monkeypatch.chdir(tmp_path)
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    return tmp_path
