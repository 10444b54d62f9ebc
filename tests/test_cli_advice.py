"""The command line needs no Python: not to read a feature that comes late, and not to follow an error's advice."""

import pickle
import re
from pathlib import Path

import pytest
from command_line import run
from support import example, flip, frame, header, ten_records

import lighttfr

PYTHON = re.compile(r"Field|Reader|Writer|lighttfr\.|np\.|\w=|max_record_size|pass (bytes|an array|them)|None")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def late():
    lighttfr.save("late", {"id": range(1002), "jpg": [None] * 1000 + [b"a", b"b"]})
    return Path("late").read_bytes()


@pytest.mark.parametrize("source", ["late", "-"])
def test_cat_of_a_late_feature(late, source):
    assert run(f"cat {source} --features jpg", stdin=late) == "{}\n" * 1000 + '{"jpg": "a"}\n{"jpg": "b"}\n'
    error = run(f"cat {source} --features jpeg", code=1, stdin=late)
    assert error.endswith("feature 'jpeg': no record has it; check the name. The first records have: 'id'\n")


def test_every_command_takes_a_late_feature(late):
    assert "b'b'" in run("head late -n 2000 --features jpg")
    assert run("cat late --follow -n 1002 --features jpg").endswith('{"jpg": "b"}\n')
    assert "Field('bytes', (), optional=True)" in run("schema late --features jpg")
    assert lighttfr.describe("late", features="jpg")["features"]["jpg"]["present"] == 2
    run("preview late -o page.html --features jpg")
    for target in ("out", "out.jsonl"):
        assert "1002 records" in run(f"convert late {target} --features jpg")


@pytest.mark.filterwarnings("always::lighttfr.TFRecordWarning")
@pytest.mark.parametrize(
    ("name", "content", "code", "message"),
    [
        ("a", flip(frame(*ten_records()), 20), 1, "; `lighttfr repair` keeps"),
        ("a", header(2**40), 1, "2 GiB"),
        ("a", frame(b"payload"), 1, "not an Example"),
        ("a", example(x=[b"unframed"]), 1, "no frame"),
        ("a", frame(example({"x": [b"\xff"], "x:dtype": [b"str"]})), 1, "not UTF-8"),
        ("a.jsonl", b'{"x:shape": 1}', 1, "reserved"),
        ("a.jsonl", b'{"x": 1e300}', 0, "too large for float32"),
        ("a.jsonl", b'{"x": 100000000000000000000000}', 1, "64 bits"),
        ("a.jsonl", b'{"x": "\\ud800"}', 1, "UTF-8"),
        ("a.jsonl", b'{"x": [1, null]}', 1, "missing in part"),
        ("a.jsonl", b'{"x": [1, [2]]}', 1, "differ in length"),
    ],
    ids=range(11),
)
def test_no_advice_for_python(name, content, code, message):
    Path(name).write_bytes(content)
    printed = run(f"convert {name} out.jsonl", code=code)
    assert message in printed
    assert not PYTHON.search(printed)


def test_python_keeps_its_advice():
    Path("a").write_bytes(frame(b"payload"))
    with pytest.raises(lighttfr.DecodeError, match="RecordReader reads") as caught:
        lighttfr.load("a")
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
    assert not PYTHON.search(run("info a"))
