"""These tests start real clusters, so they run only through run.sh."""

import re
from contextlib import suppress
from pathlib import Path

import pytest
from isolation import is_isolated

import lighttfr


@pytest.fixture(scope="session", autouse=True)
def _refuse_the_network():
    if not is_isolated():
        pytest.exit("run these tests with cluster_tests/run.sh, which cuts them off from the network", returncode=2)


@pytest.fixture
def real_files(corpus):
    """The number of records in each file of the corpus that a `Reader` reads to its end."""
    counts = {}
    for file in filter(Path.is_file, sorted(corpus.rglob("*"))):
        with suppress(lighttfr.TFRecordError):
            counts[file] = sum(1 for _ in lighttfr.Reader(file))
    assert any(counts.values())
    return counts


@pytest.fixture
def run_docs(tmp_path, monkeypatch):
    """Runs the Python blocks under one heading of the manual's page, and returns their variables."""

    def run(heading, edit=lambda code: code):
        page = (Path(__file__).parents[1] / "docs" / "distributed.md").read_text(encoding="utf-8")
        section = page.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
        monkeypatch.chdir(tmp_path)
        namespace = {"__name__": "__main__"}
        for block in re.findall(r"```python\n(.*?)```", section, re.DOTALL):
            exec(edit(block), namespace)
        return namespace

    return run
