"""`lighttfr convert`, between formats and between TFRecord files."""

import gzip
import io
import json
import os
import sys
from pathlib import Path

import numpy as np
import pytest

import lighttfr
from lighttfr.cli import main

PAYLOADS = [b"payload %d" % number for number in range(100)]


@pytest.fixture(autouse=True)
def convert(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def call(line, code=0):
        before = sorted(os.listdir())
        result = main(["convert", *line.split()])
        out, err = capsys.readouterr()
        assert result == code, err
        if code:
            assert sorted(os.listdir()) == before
            assert err.count("\n") == 1
        return err if code else out

    return call


@pytest.fixture
def raw():
    with lighttfr.RecordWriter("raw") as writer:
        for payload in PAYLOADS:
            writer.write(payload)


def payloads(source):
    return list(lighttfr.RecordReader(source))


def arrays(rows=5000):
    random = np.random.default_rng(0)
    return {
        "double": np.r_[np.nan, -0.0, random.normal(size=rows - 2)],
        "image": random.integers(0, 256, (rows, 2, 3), np.uint8),
        "fortran": np.asfortranarray(random.normal(size=(rows, 2, 2)).astype(np.float32)),
        "half": random.normal(size=(rows, 1)).astype(np.float16),
        "big": np.full(rows, 2**64 - 1, np.uint64),
        "flag": np.arange(rows) % 2 == 0,
        "complex": np.arange(rows) * 1j,
        "time": np.arange(rows).astype("datetime64[ns]"),
        "a/text": np.array(["é"] * (rows - 1) + ["the longest"]),
        "bytes": np.array([b"\xff\x00a"] * rows),
    }


def assert_same(actual, expected):
    assert sorted(actual) == sorted(expected)
    for name, array in expected.items():
        assert (actual[name].dtype, actual[name].shape) == (array.dtype, array.shape), name
        assert actual[name].tobytes() == array.tobytes(), name


@pytest.mark.parametrize("middle", ["b.npy", "b.parquet"])
def test_arrays_survive(convert, middle):
    if middle == "b.parquet":
        pytest.importorskip("pyarrow")
    np.savez_compressed("a.npz", **arrays())
    for step in ["a.npz a.tfrecord", f"a.tfrecord {middle}", f"{middle} c.tfrecord.gz", "c.tfrecord.gz c.npz"]:
        assert "5000 records" in convert(step)
    with np.load("c.npz") as result:
        assert_same(result, arrays())


def test_a_plain_npy_is_one_feature(convert):
    np.save("x.npy", np.arange(6, dtype=">i2").reshape(3, 2))
    convert("x.npy a")
    convert("x.npy b --name y")
    convert("b c.npy")
    assert list(lighttfr.load("a")) == ["x"]
    assert_same({"y": np.load("c.npy")}, lighttfr.load("b"))
    assert np.load("c.npy").tolist() == [[0, 1], [2, 3], [4, 5]]


@pytest.mark.parametrize(
    ("other", "message"),
    [(np.array([{}, {}]), "pickled"), (np.arange(3), "same number of rows"), (np.array(1), "single value")],
)
def test_unfit_arrays_are_named(convert, other, message):
    np.savez("a.npz", x=np.arange(2), other=other)
    error = convert("a.npz out", code=1)
    assert message in error
    assert "'other'" in error
    assert "2 records" in convert("a.npz out --features x")


def test_a_second_array_in_one_npy_is_not_dropped(convert):
    with open("a.npy", "wb") as file:
        np.save(file, np.arange(2))
        np.save(file, np.arange(2))
    assert "more data follows" in convert("a.npy out", code=1)


def test_cut_numpy_files(convert):
    np.save("a.npy", np.arange(100))
    np.savez("a.npz", x=np.arange(100))
    for name in ("a.npy", "a.npz"):
        Path(name).write_bytes(Path(name).read_bytes()[:-30])
        assert name in convert(f"{name} out", code=1)


@pytest.mark.parametrize(
    "column", [[1] * 5000 + [None], [None] * 5000 + [1], [1] * 5000 + [[1, 2]], [[1, 2], [3]], [b"a\0", b"b"]]
)
def test_npz_refuses_what_it_would_change(convert, column):
    lighttfr.save("a", {"id": np.arange(len(column)), "x": column})
    assert "feature 'x'" in convert("a out.npz", code=1)


def test_parquet_keeps_what_appears_late(convert):
    parquet = pytest.importorskip("pyarrow.parquet")
    lighttfr.save("a", {"x": [1] * 5000 + [[2, 3]], "late": [None] * 5000 + ["here"]})
    convert("a a.parquet")
    rows = parquet.read_table("a.parquet").to_pylist()
    assert (rows[0], rows[-1], len(rows)) == ({"late": None, "x": [1]}, {"late": "here", "x": [2, 3]}, 5001)


def test_json_lines_as_people_write_them(convert):
    text = '\ufeff{"n": 20, "a": {"b": "é"}, "l": []}\r\n\r\n  \n{"n": 20.5, "a": null, "l": [1, 2]}\n'
    text += '{"l": [3], "o": [{"k": true}, {"k": false}], "n": NaN}'
    Path("a.jsonl.gz").write_bytes(gzip.compress(text.encode()))
    convert("a.jsonl.gz out")
    columns = lighttfr.load("out")
    np.testing.assert_array_equal(columns["n"], [20, 20.5, np.nan])
    assert columns["a/b"].tolist() == ["é", None, None]
    assert columns["l"].to_list() == [[], [1, 2], [3]]
    assert columns["o/k"][2].tolist() == [True, False]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b'{"x": 1', "not valid JSON"),
        (b"[1]", "one object"),
        (b'{"x": "1"}', "a float at a.jsonl, line 1"),
        (b'{"x": 9007199254740993}', "no dtype holds both"),
        (b'{"x": 1, "x": 2}', "twice"),
        (b'{"a/b": 1, "a": {"b": 2}}', "twice"),
        (b'{"y": [1, null]}', "missing in part"),
        (b'{"y": [{"a": 1}, {"b": 1}]}', "differ in their keys"),
        (b'{"y": 100000000000000000000}', "64 bits"),
        (b'{"y": "\xe9"}', "UTF-8"),
        (b'{"y": {"$base64": "?"}}', "ase64"),
        (b"[" * 100_000, "too deeply"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_line_is_named(convert, line, message):
    Path("a.jsonl").write_bytes(b'{"x": 0.5}\n\n' + line + b"\n")
    error = convert("a.jsonl out", code=1)
    assert "a.jsonl, line 3" in error
    assert message in error


def test_json_lines_come_back(convert):
    examples = [
        {"b": "text", "f": {"$float": "NaN"}, "m": [[1, 2], [3, 4]], "s": [[1], [2, 3]], "u": 2**64 - 1},
        {"b": {"$base64": "/w=="}, "f": 0.1, "m": [[5, 6], [7, 8]], "s": [[4], [5]], "u": 0},
        {"b": "", "s": []},
    ]
    Path("a.jsonl").write_text("\n".join(map(json.dumps, examples)))
    convert("a.jsonl a")
    convert("a b.jsonl")
    assert list(map(json.loads, Path("b.jsonl").read_text().splitlines())) == examples


def test_pipes(convert, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b'{"x": 1}\n{"x": 1.5}\n')))
    assert convert("- - --from jsonl --to jsonl") == '{"x": 1.0}\n{"x": 1.5}\n'


def test_urls(convert, raw):
    pytest.importorskip("fsspec")
    convert("raw memory://cli/a.tfrecord.gz --force")
    assert "--force" in convert("raw memory://cli/a.tfrecord.gz", code=1)
    assert payloads("memory://cli/a.tfrecord.gz") == PAYLOADS


def test_merge_and_recompress(convert, raw):
    convert("raw raw both.gz")
    assert gzip.decompress(Path("both.gz").read_bytes()) == Path("raw").read_bytes() * 2


def test_shards(convert, raw):
    convert("raw a.tfrecord --shards 3")
    assert [lighttfr.count(path) for path in lighttfr.shard_paths("a.tfrecord", 3)] == [34, 33, 33]
    convert("raw b.tfrecord --shards 102")
    convert("raw c.tfrecord --max-size 1kB")
    assert [os.path.getsize(path) for path in lighttfr.shard_paths("c.tfrecord", 3)] == [978, 988, 624]
    assert payloads("a@3") == payloads("b@102") == payloads("c@3") == PAYLOADS


def test_shuffle_goes_by_seed(convert, raw):
    for name, seed in [("a", 1), ("b", 1), ("c", 2)]:
        convert(f"raw {name} --shuffle --seed {seed}")
    assert PAYLOADS != payloads("a") == payloads("b") != payloads("c")
    assert sorted(payloads("a")) == sorted(PAYLOADS)


def test_split(convert, raw):
    convert("raw a.tfrecord.gz --split train=0.8,val=0.1,test=0.1")
    convert("raw {split}.tfrecord --split train=80,val=10,test=10 --shuffle --shards 2")
    parts = {name: payloads(f"a-{name}.tfrecord.gz") for name in ("train", "val", "test")}
    assert list(map(len, parts.values())) == [80, 10, 10]
    assert sorted(payload for part in parts.values() for payload in part) == sorted(PAYLOADS)
    assert parts["train"] != PAYLOADS[:80]
    assert all(sorted(payloads(f"{name}@2")) == sorted(part) for name, part in parts.items())


@pytest.mark.parametrize(
    "line",
    [
        "raw a --split a=0.5,b=0.4",
        "raw a --shards 2 --max-size 1MB",
        "raw a.npz --shuffle",
        "raw a --like raw",
        "raw a --nested-lists",
        "raw a --compression-level quick",
        "raw a --resize 8",
        "raw - --shards 2",
        "raw a.csv",
        "raw a.npz b",
    ],
)
def test_wrong_usage(convert, raw, line):
    assert convert(line, code=2).startswith("lighttfr: ")


def test_targets_are_safe(convert, raw):
    Path("old").write_bytes(b"old")
    Path("cut").write_bytes(Path("raw").read_bytes()[:-1])
    assert "--force" in convert("raw old", code=1)
    convert("cut old --force", code=1)
    convert("cut shard --max-size 100", code=1)
    assert Path("old").read_bytes() == b"old"
    convert("raw raw --force --compression gzip")
    assert lighttfr.RecordReader("raw").compressions == ["gzip"]
    assert payloads("raw") == PAYLOADS
