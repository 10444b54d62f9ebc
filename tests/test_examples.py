"""Every script in examples/ and every Python block of the docs runs."""

import runpy
import sys

import pytest
from pages import ROOT, run_page

import lighttfr

# The blocks of this page start Ray, so cluster_tests runs them.
PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if page.name != "distributed.md"]


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda script: script.name)
def test_example(script, scratch, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [script.name])
    runpy.run_path(str(script))
    assert capsys.readouterr().out
    assert all(lighttfr.count(path) for path in scratch.rglob("[!.]*.tfrecord*"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, scratch):
    ran, skipped = run_page(page)
    assert ran + skipped == page.read_text(encoding="utf-8").count("```python")
