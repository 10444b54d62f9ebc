"""The commands that look at, check and mend files, and the conventions that all commands share."""

import io
import json
import os
import re
import signal
import subprocess
import sys
import warnings
import zipfile

import numpy as np
import pytest

import lighttfr
from lighttfr.cli import main

COMMANDS = ["info", "count", "head", "cat", "schema", "verify", "repair", "index", "convert", "preview"]
HOSTILE = "\x1b[2J\x9b\u202e\x7f<script>alert(1)</script>"


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    image = np.arange(10 * 64, dtype=np.uint8).reshape(10, 8, 8)
    lighttfr.save("a.tfrecord", {"id": np.arange(10, dtype=np.int64), "image": image, "name": ["x", None] * 5})
    return (tmp_path / "a.tfrecord").read_bytes()


@pytest.fixture
def run(capsys):
    def call(*arguments, code=0):
        result = main(arguments)
        out, err = capsys.readouterr()
        assert result == code, err
        return out if code in (0, 3) or not err else err

    return call


def piped(data, *arguments):
    return subprocess.run([sys.executable, "-m", "lighttfr", *arguments], input=data, capture_output=True, check=True)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(run, command):
    assert f"example:\n  lighttfr {command} " in run(command, "--help")


@pytest.mark.parametrize(
    "arguments", [[], ["nothing"], ["info"], ["head", "a.tfrecord", "-n", "-1"], ["cat", "-", "-"]]
)
def test_wrong_usage_is_one_line(run, arguments):
    assert run(*arguments, code=2).count("\n") == 1


@pytest.mark.parametrize("command", COMMANDS)
def test_a_missing_source_is_one_line_and_leaves_nothing(run, command, tmp_path):
    target = {"repair": ["out"], "convert": ["out"], "preview": ["-o", "out"]}.get(command, [])
    assert run(command, "absent", *target, code=1) == "lighttfr: absent: no such file or folder\n"
    assert [path.name for path in tmp_path.iterdir()] == ["a.tfrecord"]


def test_info(run, data):
    lines = [line.split() for line in run("info", "a.tfrecord", "--stats").splitlines()]
    assert ["records", "10"] in lines
    assert ["id", "int64", "()", "list", "100%", "0", "9", "4.5", "0"] in lines
    assert ["name", "str", "()", "list", "50.0%", "-", "-", "-", "'x'"] in lines
    report = json.loads(run("info", "a.tfrecord", "a.tfrecord", "--json"))
    assert (report["records"], report["bytes"]) == (20, 2 * len(data))
    assert report["features"]["image"]["shape"] == [8, 8]
    assert report["features"]["image"]["encoding"] == "raw"


def test_statistics_cover_every_batch_and_leave_out_what_is_not_finite(run):
    x = np.r_[np.arange(9000.0), np.nan, np.inf]
    lighttfr.save("x.tfrecord", {"x": x, "huge": np.full(len(x), 1e308)}, encoding="raw")
    features = json.loads(run("info", "x.tfrecord", "--stats", "--json"))["features"]
    assert [features["x"][key] for key in ("min", "max", "mean", "not_finite")] == pytest.approx([0, 8999, 4499.5, 2])
    assert features["huge"]["mean"] == pytest.approx(1e308)
    assert "nan" not in run("preview", "x.tfrecord", "-o", "-").partition("Histograms")[2].partition("First")[0]


def test_other_payloads(run):
    with lighttfr.RecordWriter("other") as writer:
        writer.write(b"hello world")
    assert "not Examples" in run("info", "other")
    assert "b'hello world'" in run("head", "other")
    assert "not an Example" in run("cat", "other", code=1)


@pytest.mark.parametrize("records", [0, 3])
def test_records_without_features(run, records):
    with lighttfr.Writer("empty") as writer:
        for _ in range(records):
            writer.write({})
    assert json.loads(run("info", "empty", "--json"))["records"] == records
    assert run("cat", "empty") == "{}\n" * records


def test_head_abridges(run):
    lighttfr.save("long", {"array": np.zeros((3, 10_000)), "bytes": [b"\xff" * 10_000] * 3})
    out = run("head", "long", "-n", "2")
    assert out.count("record") == 2
    assert "float64 (10000,)" in out
    assert len(out) < 500


def test_cat_is_strict_json(run):
    with lighttfr.Writer("odd") as writer:
        times = np.datetime64("2020-01-02"), np.timedelta64(5, "s")
        writer.write({"b": [b"\xff", b"ok"], "f": [np.nan, -np.inf, 0.1], "c": 1 + 2j, "d": times[0], "t": times[1]})
    assert json.loads(run("cat", "odd"), parse_constant=pytest.fail) == {
        "b": [{"$base64": "/w=="}, "ok"],
        "c": [1, 2],
        "d": "2020-01-02",
        "f": [{"$float": "NaN"}, {"$float": "-Infinity"}, 0.1],
        "t": 5,
    }
    assert run("cat", "a.tfrecord", "-n", "2", "--features", "id,name") == '{"id": 0, "name": "x"}\n{"id": 1}\n'
    assert "'image'" in run("cat", "a.tfrecord", "--features", "imgae", code=1)


@pytest.mark.parametrize("command", [["info"], ["head"], ["cat"], ["schema"], ["schema", "--tf"], ["preview", "-o-"]])
def test_text_stays_text(run, command):
    lighttfr.save("hostile", {HOSTILE: [HOSTILE], f"n{HOSTILE}": [1]})
    out = run(*command, "hostile")
    assert out.replace("\n", "").isprintable()
    assert command[0] != "preview" or "<script" not in out
    assert command[0] != "cat" or json.loads(out)[HOSTILE] == HOSTILE


def test_schema_is_python_that_covers_every_record(run):
    lighttfr.save("late", {"x": [1] * 5000 + [[1, 2]], "y": [None] * 5000 + [0.5]})
    namespace = {}
    exec(run("schema", "late"), namespace)
    assert namespace["schema"]["x"] == lighttfr.Field("int64", (None,))
    assert lighttfr.load("late", schema=namespace["schema"])["y"][-1] == 0.5
    assert "FixedLenFeature" in run("schema", "a.tfrecord", "--tf")


def test_verify_and_repair(run, data, tmp_path):
    assert run("verify", "a.tfrecord") == "10 records intact, no damage\n"
    (tmp_path / "bad").write_bytes(data[:20] + b"\xff" + data[21:])
    assert re.match(r"bad: \d+ bytes at offset 0: .*\n9 records intact", run("verify", "bad", code=1))
    assert "offset 0" in run("count", "bad", code=1)
    assert "9 records saved" in run("repair", "bad", "good", code=3)
    assert "--force" in run("repair", "a.tfrecord", "good", code=1)
    assert run("count", "good") == "9\n"
    run("repair", "a.tfrecord", "good", "--force")
    assert (tmp_path / "good").read_bytes() == data


def test_index(run, tmp_path):
    def expected():
        sizes = [len(payload) + 16 for payload in lighttfr.RecordReader("a.tfrecord")]
        return "".join(f"{sum(sizes[:number])} {size}\n" for number, size in enumerate(sizes))

    run("index", "a.tfrecord")
    assert (tmp_path / "a.tfrecord.idx").read_text() == expected()
    assert "--force" in run("index", "a.tfrecord", code=1)
    lighttfr.save("a.tfrecord", {"x": [1, 2, 300]})
    run("index", "a.tfrecord", "--force")
    assert (tmp_path / "a.tfrecord.idx").read_text() == expected()
    lighttfr.save("a.gz", {"x": [1]})
    assert "gzip" in run("index", "a.gz", code=1)


@pytest.mark.parametrize("command", [["count"], ["head"], ["cat"], ["schema"], ["verify"], ["index", "-o-"]])
def test_standard_input(run, data, command):
    assert piped(data, *command, "-").stdout.decode() == run(*command, "a.tfrecord")


def test_info_and_repair_through_pipes(data):
    report = json.loads(piped(data, "info", "-", "--json").stdout)
    assert (report["records"], report["bytes"], len(report["features"])) == (10, len(data), 3)
    assert piped(data, "repair", "-", "-").stdout == data


def test_a_closed_pipe_is_quiet():
    lighttfr.save("many", {"x": np.arange(100_000)})
    command = [sys.executable, "-m", "lighttfr", "cat", "many"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 0


def test_preview(run, tmp_path):
    pytest.importorskip("PIL")
    run("preview", "a.tfrecord", "-o", "page.html", "-n", "3")
    page = (tmp_path / "page.html").read_text()
    assert page.count('<img src="data:image/png;base64,') == 3
    assert page.count("<svg") == 2
    assert "<title>from 9: 1 value</title>" in page
    assert "--force" in run("preview", "a.tfrecord", "-o", "page.html", code=1)


@pytest.mark.parametrize("layout", ["fractions", "pixels", "tfds"])
def test_preview_places_boxes(run, layout):
    pytest.importorskip("PIL")
    edges = {"fractions": [0.1, 0.2, 0.5, 0.9], "pixels": [4, 4, 20, 18]}.get(layout)
    example = {"objects/bbox": [0.2, 0.1, 0.9, 0.5], "objects/label": 7}
    if edges:
        names = [f"image/object/bbox/{corner}" for corner in ("xmin", "ymin", "xmax", "ymax")]
        example = {**dict(zip(names, edges, strict=True)), "image/object/class/label": 7}
    with lighttfr.Writer("boxes") as writer:
        writer.write({"image": np.zeros((20, 40, 3), np.uint8), **example})
    assert 'left:10.00%;top:20.00%;width:40.00%;height:70.00%"><span>7<' in run("preview", "boxes", "-o", "-")


def test_real_files(run, corpus):
    for entry in json.loads((corpus / "manifest.json").read_text()):
        report = json.loads(run("info", str(corpus / entry["path"]), "--json", "--stats"))
        assert report["records"] == entry["records"]
        assert (report["payloads"] is not None) == (entry["payload"] == "other"), entry["path"]
        assert run("head", str(corpus / entry["path"])).startswith("record 0\n")


@pytest.mark.parametrize("command", ["index", "preview"])
def test_the_source_is_never_the_target(run, data, tmp_path, command):
    assert "is the source" in run(command, "a.tfrecord", "-o", "a.tfrecord", "--force", code=2)
    assert (tmp_path / "a.tfrecord").read_bytes() == data


def test_a_feature_of_two_types_does_not_go_to_parquet(run):
    pytest.importorskip("pyarrow")
    with lighttfr.RecordWriter("mixed.tfrecord") as writer:
        for value in (1, 2.5):
            writer.write(lighttfr.encode({"x": value}))
    assert "differs between records" in run("convert", "mixed.tfrecord", "mixed.parquet", code=1)


@pytest.mark.parametrize(
    ("arguments", "code"), [(["cat", "a.tfrecord"], 0), (["--help"], 0), (["info", "absent"], 1), (["nothing"], 2)]
)
def test_the_calling_process_is_left_as_it_was(monkeypatch, arguments, code):
    def handler(*_):
        pass

    stdout = io.TextIOWrapper(io.BytesIO(), encoding="ascii", errors="replace", newline="\r\n")
    monkeypatch.setattr(sys, "stdout", stdout)
    filters, showwarning = list(warnings.filters), warnings.showwarning
    previous = signal.signal(signal.SIGTERM, handler)
    try:
        print("before")
        assert main(arguments) == code
        assert signal.getsignal(signal.SIGTERM) is handler
    finally:
        signal.signal(signal.SIGTERM, previous)
    assert (warnings.filters, warnings.showwarning) == (filters, showwarning)
    print("é", flush=True)
    written = stdout.buffer.getvalue()
    assert written.startswith(b"before\r\n")
    assert written.endswith(b"?\r\n")
    assert written.count(b"\r") == 2


def test_a_closed_pipe_stays_the_callers_standard_output(monkeypatch):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "w") as stdout:
        monkeypatch.setattr(sys, "stdout", stdout)
        assert main(["cat", "a.tfrecord"]) == 0
        with pytest.raises(OSError):
            os.write(writing, b"the null device would take this")


def test_index_of_a_chained_url(run, data):
    memory = pytest.importorskip("fsspec").filesystem("memory")
    memory.pipe("/chained/a.tfrecord", data)
    assert run("index", "simplecache::memory://chained/*.tfrecord").startswith("simplecache::memory://")
    assert memory.cat("/chained/a.tfrecord.idx").decode() == run("index", "a.tfrecord", "-o", "-")
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.write("a.tfrecord")
    assert "-o" in run("index", "zip://a.tfrecord::a.zip", code=2)
