"""Every script in examples/ and every Python block of the docs runs."""

import os
import subprocess
import sys

import pytest
from pages import ROOT, run_page

import lighttfr

# The blocks of this page start Ray, so cluster_tests runs them.
PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if page.name != "distributed.md"]


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda script: script.name)
def test_example(script, scratch):
    if script.name == "train.py":
        pytest.importorskip("torchdata")
    assert subprocess.check_output([sys.executable, "-W", "error::UserWarning", script])
    assert all(lighttfr.count(path) for path in scratch.rglob("[!.]*.tfrecord*"))


@pytest.mark.skipif(os.name != "posix", reason="Windows has no SIGTERM that a process can handle")
def test_the_collector_stops_cleanly_on_sigterm(tmp_path):
    command = [sys.executable, ROOT / "examples/collector.py", tmp_path, "1000000"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as collector:
        next(line for line in collector.stdout if line.startswith(b"finished"))
        collector.terminate()
        assert (collector.communicate()[1], collector.returncode) == (b"", 0)
    assert lighttfr.count(tmp_path) >= 100
    assert not list(tmp_path.glob(".*.open"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, scratch):
    ran, skipped = run_page(page)
    assert ran + skipped == page.read_text(encoding="utf-8").count("```python")
