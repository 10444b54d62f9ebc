"""`lighttfr diff`, and what `info` says of files that disagree."""

from pathlib import Path

import numpy as np
import pytest
from command_line import run
from support import example, frame, sequence_example

import lighttfr


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def columns():
    return {"id": np.arange(6, dtype=np.int64), "x": np.full((6, 2, 50), np.nan, np.float32), "name": list("abcdef")}


def test_the_same_records_in_other_files_are_the_same():
    lighttfr.save("a", columns())
    lighttfr.save("b.gz", columns(), shards=3)
    assert run("diff a 'b-*'") == run("diff - a", stdin=Path("a").read_bytes()) == ""


def test_the_order_of_keys_makes_no_difference():
    Path("a").write_bytes(frame(example(x=[1], y=[float("nan")])))
    Path("b").write_bytes(frame(example(y=[float("nan")]) + example(x=[1])))
    assert run("diff a b") == ""


def test_a_feature_with_no_kind_is_an_empty_list_but_a_missing_one_is_not():
    for name, features in [("a", {"x": int}), ("kindless", {"x": None}), ("missing", {})]:
        Path(name).write_bytes(frame(example(x=[1, 2]), example(features), example(x=[1])))
    assert run("diff a kindless") == ""
    assert "differs in 1 record" in run("diff a missing", code=1)


def test_values():
    changed = columns()
    changed["x"][[3, 5], 1, 40] = 7
    changed["name"][4] = None
    lighttfr.save("a", columns())
    lighttfr.save("b", changed)
    assert run("diff a b", code=1).splitlines() == [
        "first differing record: 3",
        "feature 'name': differs in 1 record, first in record 4",
        "  a  str      'e'",
        "  b  missing",
        "feature 'x': differs in 2 records, first in record 3 at [1, 40]",
        "  a  float32  nan",
        "  b  float32  7.0",
    ]
    assert run("diff a b --schema") == ""


def test_features_types_and_counts():
    lighttfr.save("a", {"id": np.arange(3, dtype=np.int64), "old": [b"x"] * 3})
    lighttfr.save("b", {"id": np.arange(4, dtype=np.int32), "new\x1b": np.ones((4, 2), np.uint8)})
    types = [
        "feature 'old': only in a, as bytes () list",
        "feature 'new\\x1b': only in b, as uint8 (2,) raw",
        "feature 'id': int64 () list in a, int32 () list in b",
    ]
    assert run("diff a b --schema", code=1).splitlines() == types
    assert run("diff a b", code=1).splitlines() == [*types, "records: 3 in a, 4 in b", "first differing record: 0"]
    run("convert a short -n 2")
    assert run("diff a short", code=1).endswith("first differing record: 2\n")


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (example(x=[2**53 + 1]), example(x=[2.0**53])),
        (example(x=[b"a"]), example(x=[b"a\0"])),
        (example(x=[1, 2]), example(x=[1, 2, 3])),
        (sequence_example({}, {"x": [[1], [2, 3]]}), sequence_example({}, {"x": [[1, 2], [3]]})),
        (sequence_example({}, {"x": [[1], [2, 3]]}), example(x=[b"ab"])),
        (b"one", b"two"),
        (b"one", example(x=[1])),
    ],
)
def test_small_differences(a, b):
    Path("a").write_bytes(frame(a, a))
    Path("b").write_bytes(frame(a, b))
    assert "differs in 1 record, first in record 1" in run("diff a b", code=1)


def test_a_trailing_axis_of_one_is_a_difference_where_ranks_vary():
    lighttfr.save("a", {"x": [np.ones(2), np.ones((2, 1)), np.ones((2, 1, 1))]})
    lighttfr.save("b", {"x": [np.ones((2, 1)), np.ones(2), np.ones((2, 1))]})
    assert "differs in 3 records" in run("diff a b", code=1)


def test_a_list_of_one_is_the_same_with_and_without_its_shape():
    columns = {"x": [[1], [2, 3]], "steps": [[[1], [2]], [[3], [4, 5]]]}
    for name, plain in [("a", False), ("b", True)]:
        lighttfr.save(name, columns, schema={"steps": lighttfr.Field(sequence=True)}, plain=plain)
    assert run("diff a b") == ""


def test_an_error_is_not_a_difference():
    lighttfr.save("a", columns())
    Path("cut").write_bytes(Path("a").read_bytes()[:-1])
    assert "absent" in run("diff a absent", code=2)
    assert "repair" in run("diff a cut", code=2)


def test_info_names_the_files_whose_type_differs():
    for name, dtype, tokens in [("a", "int64", [[1], [1, 2]]), ("b", "int32", [[1, 2]] * 2), ("c", "int64", [[1]] * 2)]:
        lighttfr.save(name, {"x": np.zeros(2, dtype), "y": np.zeros((2, 2 + (name == "c")), "f4"), "tokens": tokens})
    assert run("info a b c").split("\n\n")[-1].splitlines() == [
        "feature  type differs       in files",
        "x        int64 () list      a, c",
        "x        int32 () list      b",
        "y        float32 (2,) list  a, b",
        "y        float32 (3,) list  c",
    ]
    assert lighttfr.describe(["a", "b", "c"])["features"]["x"]["types"][1]["files"] == ["b"]
    assert "differs" not in run("info a")
