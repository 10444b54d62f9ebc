"""Files and names of other formats: compressions, ArrayRecord, JSON arrays, CSV, and Parquet for Hugging Face."""

import bz2
import gzip
import io
import json
import lzma
import os
import shlex
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from command_line import run
from support import Trickle, assert_same, example, flip, frame, ten_records

import lighttfr
from lighttfr import Ragged
from lighttfr._convert import json_array

RECORDS = frame(*ten_records())


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(("suffix", "decompress"), [(".deflate", zlib.decompress), (".GZIP", gzip.decompress)])
def test_suffixes_of_gzip_and_zlib(suffix, decompress):
    lighttfr.save(f"a.tfrecord{suffix}", {"x": [1]})
    lighttfr.save(f"b.tfrecord{suffix}", {"x": [1]}, shards=1)
    for name in ("a", "b-00000-of-00001"):
        assert decompress(Path(f"{name}.tfrecord{suffix}").read_bytes()) == frame(example(x=[1]))


@pytest.mark.filterwarnings("always::lighttfr.TFRecordWarning")
@pytest.mark.parametrize("suffix", [".bz2", ".xz", ".zst", ".snappy"])
def test_a_suffix_that_promises_another_compression(suffix):
    for options in ({}, {"shards": 2}):
        with pytest.warns(lighttfr.TFRecordWarning, match=f"{suffix}, but the records are written plain"):
            lighttfr.save(f"a{suffix}", {"x": [1]}, **options)
    assert run(f"convert a{suffix} b{suffix} --shards 2").count("written plain") == 1
    assert "warning" not in run(f"convert a{suffix} c{suffix} --compression none")
    assert "neither read nor written" in run(f"convert a{suffix} d.jsonl{suffix}", code=2)


def compress(codec, data):
    return pytest.importorskip("pyarrow").compress(data, codec, asbytes=True)


def hadoop_snappy(data):
    block = compress("snappy", data)
    return struct.pack(">II", len(data), len(block)) + block


def array_record(data):
    writer = pytest.importorskip("array_record.python.array_record_module").ArrayRecordWriter("made", "group_size:1")
    writer.write(data)
    writer.close()
    return Path("made").read_bytes()


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("bzip2", bz2.compress),
        ("xz", lzma.compress),
        ("LZMA", lambda data: lzma.compress(data, lzma.FORMAT_ALONE)),
        ("Zstandard", lambda data: compress("zstd", data)),
        ("LZ4", lambda data: compress("lz4", data)),
        ("Hadoop's Snappy", hadoop_snappy),
        ("ArrayRecord", array_record),
        ("CSV", lambda data: "id,näme\n".encode() + b"1,one\n" * 9),
        ("JSON", lambda data: b'[\n  {"x": 1}, {"x": 2}]'),
    ],
)
def test_an_intact_file_of_another_format_is_named_and_not_repaired(name, pack):
    # Frames of random bytes do not compress, so some of them show through.
    packed = pack(frame(*(np.random.default_rng(seed).bytes(500) for seed in range(5))))
    Path("a.bz2").write_bytes(packed)
    for line in ("count a.bz2", "verify a.bz2", "convert a.bz2 out", "repair a.bz2 out", "repair - out"):
        message = run(line, code=1, stdin=packed)
        assert name in message
        assert "repair" not in message
    with pytest.raises(lighttfr.CorruptRecordError, match=name):
        lighttfr.repair(Trickle(packed, 100), "out")
    assert not os.path.exists("out")


def test_damage_at_the_start_is_still_repaired():
    damaged = [flip(RECORDS, position, bit) for position in range(12) for bit in range(8)]
    for data in [*damaged, b"<html>" + RECORDS[6:], b"x" * 32 + RECORDS[32:]]:
        assert lighttfr.repair(Trickle(data, 1000), io.BytesIO()).records == 9


ROWS = [{"id": 1, "text": 'é, "]', "x": [-1.5e-3, float("-inf")]}, {"id": 2, "text": "😀" * 20, "a": {"b": True}}]


@pytest.mark.parametrize("chunk", [4, 7, 1 << 16])
@pytest.mark.parametrize("options", [{}, {"indent": 2, "ensure_ascii": False}])
def test_a_json_array_is_read_like_its_lines(chunk, options, monkeypatch):
    monkeypatch.setattr(json_array, "_CHUNK", chunk)
    Path("lines.jsonl").write_text("\n".join(map(json.dumps, ROWS)))
    data = json.dumps(ROWS, **options).replace("\n", "\r\n").encode("utf-8-sig")
    Path("array.json").write_bytes(data)
    Path("array.json.gz").write_bytes(gzip.compress(data))
    run("convert lines.jsonl expected")
    for source in ("array.json", "array.json.gz", "- --from jsonl"):
        run(f"convert --force {source.split()[0]} out {' '.join(source.split()[1:])}", stdin=data)
        assert Path("out").read_bytes() == Path("expected").read_bytes()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[{"x": 1},\n{"x": }]', "line 2, item 2: not valid JSON"),
        ('[{"x": 1},\n{"x": 1}', "ends inside the array"),
        ('[{"x": 1},]', "not valid JSON"),
        ('[{"x": 1} {"x": 1}]', "expected ','"),
        ('[{"x": 1}]\n[{"x": 1}]', "more follows"),
        ('[{"x": 1}, 2]', "item 2: each line, or each item"),
        ('[{"x": 1}, {"x": "a"}]', "item 1; no dtype"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=range(8),
)
def test_a_wrong_json_array(text, message):
    Path("a.json").write_text(text)
    assert message in run("convert a.json out", code=1)


@pytest.mark.parametrize(("name", "separator"), [("it's.csv", ","), ("a.tsv", "\t")])
def test_the_line_of_pandas_for_csv_works(name, separator):
    pytest.importorskip("pandas")
    pytest.importorskip("pyarrow")

    def follow_advice(source, target):
        advice = run(shlex.join(["convert", source, target]), code=2)
        exec(shlex.split(advice.partition("python -c")[2])[0])

    Path(name).write_text(f"id{separator}text\n1{separator}one\n")
    follow_advice(name, "out")
    run("convert table.parquet out")
    assert list(lighttfr.Reader("out")) == [{"id": 1, "text": "one"}]
    follow_advice("out", f"back-{name}")
    assert Path(f"back-{name}").read_text() == Path(name).read_text()


def arrays():
    grid = np.arange(48, dtype=np.float32).reshape(3, 4, 4)
    return {
        "grid": grid,
        "vector": grid[:, 0].astype(np.uint8),
        "complex": grid[:, :2, :2] * np.complex64(1j),
        "sometimes": [grid[0], None, grid[2]],
        "sometimes_complex": [grid[0, 0, :2] * np.complex64(1j), None, None],
        "boxes": Ragged(grid[0], [0, 1, 1, 4]),
    }


def test_nested_lists_come_back_as_they_were():
    parquet = pytest.importorskip("pyarrow.parquet")
    lighttfr.save("a", arrays())
    run("convert a a.parquet --nested-lists")
    assert "tensor" not in str(parquet.read_schema("a.parquet"))
    run("convert a.parquet back")
    assert_same(lighttfr.load("back"), lighttfr.load("a"))


@pytest.mark.heavy
def test_hugging_face_loads_nested_lists(tmp_path):
    datasets = pytest.importorskip("datasets")
    lighttfr.save("a", arrays())
    lighttfr.convert("a", "a.parquet", nested_lists=True)
    loaded = datasets.Dataset.from_parquet("a.parquet", cache_dir=str(tmp_path / "cache"))
    grid = arrays()["grid"].tolist()
    assert [row["grid"] for row in loaded] == grid
    assert [row["sometimes"] for row in loaded] == [grid[0], None, grid[2]]
    assert loaded[0]["boxes"] == grid[0][:1]
