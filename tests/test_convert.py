"""`convert` and `describe` as plain functions, and what they promise about targets and the order of sources."""

import gzip
import io
import json
import os
import pickle
import warnings
from pathlib import Path

import numpy as np
import pytest

import lighttfr
from lighttfr import convert, describe
from lighttfr._convert.errors import InapplicableOptionError, OptionError, UnfitArrayError
from lighttfr._convert.progress import Progress
from lighttfr.cli import main

NUMBERS = [1, 2, 10]


@pytest.fixture(autouse=True)
def source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lighttfr.save("a.tfrecord", {"id": np.arange(10, dtype=np.int64), "pair": np.ones((10, 2), np.float32)})
    return tmp_path / "a.tfrecord"


def ids(source):
    return lighttfr.load(source)["id"].tolist()


def test_convert_returns_what_it_wrote_and_prints_nothing(source, capsys):
    result = convert(source, Path("b.tfrecord"), split={"train": 0.8, "val": 0.2}, shuffle=True, seed=3)
    assert result.files == [("b-train.tfrecord", 8), ("b-val.tfrecord", 2)]
    assert sorted(ids([file.path for file in result.files])) == list(range(10))
    assert capsys.readouterr() == ("", "")


def test_file_objects():
    target = io.BytesIO()
    convert(io.BytesIO(b'{"id": 4}\n{"id": 5}\n'), target, source_format="jsonl")
    assert ids(io.BytesIO(target.getvalue())) == [4, 5]
    assert describe(io.BytesIO(target.getvalue()))["bytes"] == len(target.getvalue())


def test_describe_is_what_info_prints(source, capsys):
    assert main(["info", str(source), "--json", "--stats"]) == 0
    assert describe(source, stats=True) == json.loads(capsys.readouterr().out)
    assert list(describe(source, features=["pair"])["features"]) == ["pair"]


def test_progress_sees_every_record(source):
    seen = []

    class Counting(Progress):
        def track(self, items, records_in=None):
            for item in items:
                seen.append(records_in(item) if records_in else 1)
                yield item

    convert(source, "a.npz", _progress=Counting())
    convert("a.npz", "b.tfrecord", _progress=Counting())
    assert sum(seen) == 20


def test_errors_name_keywords_in_python_and_flags_on_the_command_line(source, capsys):
    with pytest.raises(InapplicableOptionError, match="max_size= applies only to") as caught:
        convert(source, "a.npz", max_size=100)
    assert pickle.loads(pickle.dumps(caught.value)).option == "max_size"
    assert main(["convert", "a.tfrecord", "a.npz", "--max-size", "100"]) == 2
    assert capsys.readouterr().err == "lighttfr: --max-size applies only to a TFRecord target\n"

    np.savez("b.npz", x=np.array(1))
    with pytest.raises(UnfitArrayError, match=r"leave it out with features=$") as caught:
        convert("b.npz", "b.tfrecord")
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
    assert main(["convert", "b.npz", "b.tfrecord"]) == 1
    assert capsys.readouterr().err == f"lighttfr: {caught.value}\n".replace("features=", "--features")


@pytest.mark.parametrize(
    "options",
    [{"shards": 0}, {"shards": 2, "max_size": 9}, {"split": {"a": 0.5}}, {"split": {"a/b": 1}}, {"target_format": "x"}],
)
def test_wrong_options_write_nothing(source, options):
    with pytest.raises(OptionError):
        convert(source, "b.tfrecord", **options)
    assert os.listdir() == ["a.tfrecord"]


def test_widening_is_expected_and_the_filters_stay():
    lighttfr.save("late", {"x": [1] * 5000 + [[1, 2]]})
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        before = list(warnings.filters)
        assert describe("late")["features"]["x"]["shape"] == [None]
        convert("late", "late.jsonl")
        assert warnings.filters == before


@pytest.mark.parametrize(
    ("line", "earlier", "held"),
    [
        ("convert a.tfrecord out", None, "out"),
        ("convert a.tfrecord out.jsonl", None, "out.jsonl"),
        ("convert a.tfrecord out.npz", None, "out.npz"),
        ("convert a.tfrecord out --shards 2", "out-00000-of-00002.tfrecord", "out-00001-of-00002.tfrecord"),
        ("convert a.tfrecord out --max-size 300", "out-00000-of-00002.tfrecord", "out-00001-of-00002.tfrecord"),
        ("convert a.tfrecord out --split x=0.5,y=0.5", "out-x.tfrecord", "out-y.tfrecord"),
        ("repair a.tfrecord out", None, "out"),
        ("index a.tfrecord", None, "a.tfrecord.idx"),
        ("preview a.tfrecord -o out", None, "out"),
    ],
)
def test_a_file_that_a_writer_holds_is_never_replaced(line, earlier, held, capsys):
    if earlier:
        Path(earlier).write_bytes(b"old")
    with lighttfr.Writer(held) as writer:
        writer.write({"id": 1})
        before = sorted(os.listdir())
        assert main([*line.split(), "--force"]) == 1
        assert f"{held}: another writer has this file open" in capsys.readouterr().err
        writer.write({"id": 2})
    assert ids(held) == [1, 2]
    assert sorted(os.listdir()) == before
    assert earlier is None or Path(earlier).read_bytes() == b"old"


@pytest.mark.parametrize("suffix", ["tfrecord", "jsonl", "jsonl.gz", "npy", "npz", "parquet"])
@pytest.mark.parametrize("named", ["parts/part-*", "parts", "memory://order/part-*"])
def test_parts_come_in_natural_order(suffix, named):
    if suffix == "parquet":
        pytest.importorskip("pyarrow")
    folder = named.removesuffix("/part-*")
    if folder == "parts":
        os.mkdir(folder)
    else:
        pytest.importorskip("fsspec")
    for number in NUMBERS:
        lighttfr.save("one", {"id": [number]})
        convert("one", f"{folder}/part-{number}.{suffix}", force=True)
    pattern = f"{named}.{suffix}" if named.endswith("*") else named
    convert(pattern, "all", source_format=suffix.removesuffix(".gz"), name="id" if suffix == "npy" else None)
    assert ids("all") == NUMBERS


@pytest.mark.parametrize("name", ["c.jsonl", "c.ndjson", "c.jsonl.gz", "c.npz"])
def test_a_converted_copy_is_left_out_of_its_folder(tmp_path, name):
    folder = tmp_path / "own"
    folder.mkdir()
    lighttfr.save(folder / "b.tfrecord", {"id": range(50)})
    assert main(["convert", str(folder / "b.tfrecord"), str(folder / name)]) == 0
    assert lighttfr.count(folder) == 50


def test_the_fast_compression_level(source):
    pytest.importorskip("isal")
    assert main(["convert", "a.tfrecord", "b.gz", "--compression-level", "fast"]) == 0
    convert(source, "c.gz", compression_level="fast")
    lighttfr.save("d.gz", lighttfr.load(source), compression_level="fast")
    assert Path("b.gz").read_bytes() == Path("c.gz").read_bytes() == Path("d.gz").read_bytes()
    assert ids("b.gz") == list(range(10))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"split": "train"}, "split= takes shares.*split_name="),
        ({"split": {"a": "1"}}, "a share above 0"),
        ({"split": {1: 1}}, "a plain name"),
        ({"max_size": "200MB"}, "max_size= is a whole number of bytes"),
        ({"shards": 2.0}, "shards= is a whole number"),
        ({"seed": None}, "seed= is a whole number"),
        ({"n": 2.5}, "records to keep"),
        ({"rename": ["id"]}, "rename= takes a dict"),
        ({"rename": {"id": 1}}, "must be text"),
        ({"features": [1]}, "name of a feature"),
        ({"drop": 1}, "name of a feature"),
        ({"source": {"a.tfrecord": [1]}}, "a source is .* not dict"),
        ({"source": None}, "a source is .* not NoneType"),
        ({"target": ["b"]}, "a target is .* not list"),
    ],
)
def test_an_argument_of_the_wrong_type_is_named(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        convert(**{"source": "a.tfrecord", "target": "b.tfrecord"} | arguments)
    assert os.listdir() == ["a.tfrecord"]


def test_sources_may_be_any_iterable():
    assert describe(Path().glob("*.tfrecord"))["records"] == 10
    assert convert(Path().glob("*.tfrecord"), "b.tfrecord").files == [("b.tfrecord", 10)]


@pytest.mark.parametrize("named", [".", "*.tfrecord"])
def test_a_second_run_that_reads_its_own_target_warns(named):
    convert(named, "a.tfrecord", force=True)
    convert(named, "all.tfrecord", force=True)
    convert(["a.tfrecord", "all.tfrecord"], "all.tfrecord", force=True)
    with pytest.warns(lighttfr.TFRecordWarning, match="all.tfrecord' was also read"):
        assert convert(named, "all.tfrecord", force=True).files[0].records == 30


@pytest.mark.parametrize("name", ["a.npz.gz", "a.parquet.gz", "a.jsonl.zz"])
def test_a_compressed_name_of_another_format_gets_no_records(name):
    with pytest.raises(OptionError, match="name it with target_format="):
        convert("a.tfrecord", name)
    assert convert("a.tfrecord", name, target_format="tfrecord").files[0].records == 10


def test_parquet_as_pandas_names_it():
    parquet = pytest.importorskip("pyarrow.parquet")
    convert("a.tfrecord", "a.parquet.gzip")
    assert parquet.read_table("a.parquet.gzip")["id"].to_pylist() == list(range(10))
    assert convert("a.parquet.gzip", "b.tfrecord").files[0].records == 10


@pytest.mark.parametrize("content", [b'{"id": 1}', gzip.compress(b'{"id": 1}')[:-9]], ids=["plain", "cut"])
def test_json_that_is_no_whole_gzip_file_is_named(content):
    Path("rows.jsonl.gz").write_bytes(content)
    with pytest.raises(lighttfr.TFRecordError, match=r"rows\.jsonl\.gz: it cannot be read as gzip"):
        convert("rows.jsonl.gz", "b.tfrecord")
