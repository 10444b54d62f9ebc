"""Choosing, dropping and renaming in `convert`, and JSON that takes the schema of an existing file."""

import io
import json
import os
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest
from command_line import run
from support import DTYPES, assert_same, example, frame, random_bits, sequence_example, stored, unframe, written

import lighttfr
from lighttfr import Field, Ragged, SchemaError, convert, example_pb2

SCHEMA = {"steps": Field(sequence=True), "uneven": Field(sequence=True), "tensor": Field(encoding="tensor")}


def rich(number):
    return {
        "id": np.int64(number),
        "double": np.full((2, 2), number / 3),
        "pixels": np.full((2, 3), number, np.uint8),
        "text": f"é{number}",
        "tokens": np.arange(number % 3, dtype=np.int64),
        "steps": np.ones((number % 4, 2), np.float32),
        "uneven": [[1], [2, number]],
        "tensor": np.full(2, number, np.int16),
    }


@pytest.fixture(autouse=True)
def source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a").write_bytes(written(map(rich, range(10)), schema=SCHEMA))


def ids(source):
    return [int(record["id"]) for record in lighttfr.Reader(source)]


@pytest.mark.parametrize("name", rich(0))
def test_edits_give_the_bytes_of_writing_the_edited_examples(name):
    def expected(new_names):
        examples = ({new: rich(number)[old] for old, new in new_names.items()} for number in range(10))
        return written(examples, schema={new_names[old]: SCHEMA[old] for old in SCHEMA if old in new_names})

    others = {other: other for other in rich(0) if other != name}
    run(f"convert a only --features {name}")
    run(f"convert a without --drop {name}")
    run(f"convert a renamed --rename {name}=new")
    assert Path("only").read_bytes() == expected({name: name})
    assert Path("without").read_bytes() == expected(others)
    assert Path("renamed").read_bytes() == expected({**others, name: "new"})


def test_a_foreign_record_keeps_its_order_its_unpacked_numbers_and_its_unknown_fields():
    unpacked = b"\x0a\x0b\x0a\x01z\x12\x06\x1a\x04\x08\x01\x08\x02"
    others = [example(b=[1.5])[2:], example(a=None)[2:]]

    def record(*entries):
        return b"\x0a" + bytes([len(b"".join(entries))]) + b"".join(entries) + b"\x18\x07"

    Path("foreign").write_bytes(frame(record(unpacked, *others)))
    run("convert foreign out --drop b --rename z=y")
    assert unframe(Path("out").read_bytes()) == [record(unpacked.replace(b"z", b"y"), others[1])]


def test_a_feature_that_is_only_named_like_a_companion_is_its_own():
    Path("foreign").write_bytes(frame(example({"x": [1], "x:shape": [b"round"], "y": [2], "z:shape": [1]})))
    run("convert foreign out --drop x")
    assert list(lighttfr.load("out")) == ["x:shape", "y", "z:shape"]
    assert "'z:shape' would be read as a companion" in run("convert foreign out2 --rename y=z", code=1)


def test_a_feature_list_that_shares_its_key():
    Path("both").write_bytes(frame(sequence_example({"x": [1], "x:steps:shape": [1, 1, 2]}, {"x": [[2, 3]]})))
    run("convert both dropped --drop x")
    run("convert both renamed --rename x:steps=y")
    assert unframe(Path("dropped").read_bytes()) == [sequence_example({"x:shape": [1, 1, 2]}, {"x": [[2, 3]]})]
    assert lighttfr.load("renamed")["y"][0].shape == (1, 1, 2)


def test_names_are_those_of_the_source():
    run("convert a out --features id,text --rename id=text --rename text=id --where id==4 --where 'text!=x'")
    assert list(lighttfr.Reader("out")) == [{"id": "é4", "text": 4}]


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        ("--drop idd", 1, "'idd': no record has it"),
        ("--rename idd=x", 1, "'pixels'"),
        ("--where idd==1", 1, "no record has it"),
        ("--rename id=text", 1, "would both be named 'text'"),
        ("--rename id=steps", 1, "would both be named 'steps'"),
        ("--rename id=x:shape", 2, "reserved"),
        ("--rename id=", 2, "new name"),
        ("--rename id=x --rename id=y", 2, "twice"),
        ("--rename id=x --drop id", 2, "not among"),
        ("--where id", 2, "quotes"),
        ("--where 'id>1 and id<3'", 2, "one value"),
        ('--where \'id==__import__("os").mkdir("x")\'', 2, "one value"),
        ("--where id==one", 1, "holds numbers"),
        ("--where 'text>3'", 1, "it is text"),
        ("--where pixels==1", 1, "6 values"),
        ("--where tokens==1", 1, "2 values"),
    ],
)
def test_a_wrong_edit_writes_nothing(options, code, message):
    assert message in run(f"convert a out {options}", code=code)
    assert os.listdir() == ["a"]


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("id>=2", [2, 3]),
        (" id < 1.5 ", [0, 1]),
        ("id=1", [1]),
        ("big==9007199254740993", [1]),
        ("big>-1", [0, 1, 2, 3]),
        ("single==0.1", [0]),
        ("single<1e300", [0, 1, 2]),
        ("single<1" + "0" * 400, [0, 1, 2]),
        ("seconds==1700000001", [0]),
        ("single!=nan", [0, 1, 2]),
        ("flag==true", [0, 3]),
        ("some!=5", [2]),
        ("list>6", [3]),
        ('city=="New York"', [0]),
        ("city==007", [2]),
        ("city>'1'", [0, 1]),
        ("raw==é", [1]),
        ("time>=2024-01-03", [2, 3]),
        ("'a<b'==1", [1]),
    ],
)
def test_conditions(condition, expected):
    columns = {
        "id": range(4),
        "big": np.array([2**53, 2**53 + 1, 0, 2**64 - 1], np.uint64),
        "single": np.array([0.1, 0.2, 0.3, np.nan], np.float32),
        "seconds": np.array([1700000001, 0, 1, 2], np.float32),
        "flag": [True, False, False, True],
        "some": [None, 5, 6, None],
        "list": Ragged(np.array([5, 7]), [0, 0, 1, 1, 2]),
        "city": ["New York", "Oslo", "007", None],
        "raw": [b"\xff", "é".encode(), b"", b"x\0"],
        "time": np.arange("2024-01-01", "2024-01-05", dtype="datetime64[D]"),
        "a<b": range(4),
    }
    lighttfr.save("table", columns)
    convert("table", "out", where=condition)
    assert ids("out") == expected


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("time<9999-12-31", [0, 2]),
        ("time>1500", [0, 2]),
        ("time>=2024-06-01T02:00+02:00", [2]),
        ("time==2024-01-01T00:00Z", [0]),
        ("time!=NaT", [0, 2]),
        ("month<2024-01-01T00:00:00.000000001", [0, 1]),
        ("wait<3", [0]),
        ("wait==nat", [1]),
    ],
)
def test_conditions_on_times(condition, expected):
    columns = {
        "id": range(3),
        "time": np.array(["2024-01-01", "NaT", "2024-06-01"], "M8[ns]"),
        "month": np.array(["2024-01", "1000-01", "3000-01"], "M8[M]"),
        "wait": np.array([1, "NaT", 5], "m8[s]"),
    }
    lighttfr.save("table", columns)
    convert("table", "out", where=condition)
    assert ids("out") == expected


@pytest.mark.parametrize("value", ["20240531", "1700000000", "5", "31.05.2024", "2024-13-01"])
def test_what_is_no_date_is_not_taken_for_a_year(value):
    lighttfr.save("table", {"time": np.array(["2024-01-01"], "M8[s]")})
    assert "is not one like 2024-05-31" in run(f"convert table out --where time>{value}", code=1)


@pytest.fixture(params=["jsonl", "npy", "npz", "parquet"])
def with_bad_column(request):
    """A file with the features id, m/a and m/b, and with one named bad that cannot be stored."""
    name = f"in.{request.param}"
    rows = [{"id": number, "m": {"a": 10 + number, "b": 20 + number}} for number in range(2)]
    table = np.zeros(2, [("id", "i8"), ("m", [("a", "i8"), ("b", "i8")]), ("bad", "V3")])
    table["id"], table["m"]["a"], table["m"]["b"] = [0, 1], [10, 11], [20, 21]
    if request.param == "jsonl":
        Path(name).write_text(
            "\n".join(json.dumps(row | {"bad": bad}) for row, bad in zip(rows, [1, "x"], strict=True))
        )
    elif request.param == "npy":
        np.save(name, table)
    elif request.param == "npz":
        np.savez(name, id=table["id"], m=table["m"], bad=np.array([{}]))
    else:
        parquet, pyarrow = pytest.importorskip("pyarrow.parquet"), pytest.importorskip("pyarrow")
        parquet.write_table(pyarrow.Table.from_pylist([row | {"bad": Decimal(1)} for row in rows]), name)
    return name


def test_what_is_left_out_of_another_format_is_not_converted(with_bad_column):
    def converted(**options):
        output = io.BytesIO()
        convert(with_bad_column, output, **options)
        return list(lighttfr.Reader(io.BytesIO(output.getvalue())))

    with pytest.raises(SchemaError, match="'bad'"):
        converted()
    assert converted(drop=["bad", "m/b"]) == [{"id": 0, "m/a": 10}, {"id": 1, "m/a": 11}]
    assert converted(features="m/b", where="m/a>10", rename={"m/b": "b"}) == [{"b": 21}]
    assert converted(drop=["bad", "id", "m/a"], where="id==0") == [{"m/b": 20}]
    assert converted(features=["id", "bad"], drop=["bad", "m/a"]) == [{"id": 0}, {"id": 1}]
    for options in ({"drop": ["bad", "m/c"]}, {"features": "m/c"}, {"features": "id", "where": "m/c>1"}):
        with pytest.raises(SchemaError, match=r"'m/c': no (record|line) has"):
            converted(**options)
    if not with_bad_column.endswith("jsonl"):
        assert converted(features="m", where="m/a>10") == [{"m/a": 11, "m/b": 21}]
        assert converted(drop=["m", "bad"]) == [{"id": 0}, {"id": 1}]


def test_a_function_sees_the_imported_features_that_are_left_out():
    Path("in.jsonl").write_text('{"id": 0, "x": 1, "none": null}\n{"id": 1, "x": 2}')
    convert("in.jsonl", "out", features="id", where=lambda batch: batch["x"] > 1)
    assert list(lighttfr.Reader("out")) == [{"id": 1}]


@pytest.mark.parametrize("gap", [[], [None]])
def test_lists_in_lists_of_parquet_are_judged_by_all_rows(monkeypatch, gap):
    parquet, pyarrow = pytest.importorskip("pyarrow.parquet"), pytest.importorskip("pyarrow")
    monkeypatch.setattr("lighttfr._convert.columns._MOST_BATCH_RECORDS", 2)
    even = [[1], [2]]
    table = pyarrow.table({"x": [even, even, [[1], [2, 3]], *gap], "matrix": [even] * 3 + gap})
    parquet.write_table(table, "in.parquet")
    convert("in.parquet", "out")
    lighttfr.save("whole", table)
    assert run("diff out whole") == ""
    assert lighttfr.load("out")["x"][2].to_list() == [[1], [2, 3]]


def test_a_condition_does_not_depend_on_the_order_of_the_sources():
    lighttfr.save("single", {"x": np.full(5000, 0.1, np.float32)})
    lighttfr.save("double", {"x": [0.1]})
    for sources in (["single", "double"], ["double", "single"]):
        assert convert(sources, "out", where="x==0.1", force=True).files[0].records == 1


def test_a_function_sees_late_features_in_every_batch():
    lighttfr.save("late", {"id": range(9000), "x": [None] * 8998 + [0, 1]})
    convert("late", "out", where=lambda batch: batch["x"] >= 0, drop="x", n=1)
    assert list(lighttfr.Reader("out")) == [{"id": 8998}]
    with pytest.raises(ValueError, match="a bool for each"):
        convert("late", "wrong", where=lambda batch: batch["id"])


def test_edits_go_with_shards_pipes_and_other_formats():
    run("convert - out --where 'id>=2' -n 5 --shards 2 --shuffle", stdin=Path("a").read_bytes())
    assert [lighttfr.count(path) for path in lighttfr.shard_paths("out", 2)] == [3, 2]
    assert sorted(ids("out@2")) == [2, 3, 4, 5, 6]
    run("convert a b.npz --features id,pixels --rename pixels=x --where 'text!=é0'")
    run("convert b.npz c.jsonl --features x --where id==3")
    assert json.loads(Path("c.jsonl").read_text()) == {"x": [[3] * 3] * 2}
    assert run("convert b.npz d --drop y", code=1).startswith("lighttfr: b.npz, feature 'y': no record has it")


def test_any_payloads_can_be_cut_short():
    Path("raw").write_bytes(frame(b"one", b"two"))
    run("convert raw out -n 1")
    assert Path("out").read_bytes() == frame(b"one")
    assert "raw, record 0, offset 0: the payload is not an Example" in run("convert raw out2 --drop x", code=1)


def through_json(name):
    run(f"convert - back --from jsonl --like {name} --force", stdin=run(f"cat {name}").encode())
    return Path("back").read_bytes()


def test_like_gives_back_the_same_bytes():
    assert through_json("a") == Path("a").read_bytes()


@pytest.mark.filterwarnings("ignore:.*too large for float32")
@pytest.mark.parametrize("dtype", DTYPES)
def test_like_gives_back_every_dtype(dtype):
    values = random_bits(np.random.default_rng(1), dtype, (4, 3))
    with np.errstate(invalid="ignore"):
        values[values != values] = 0  # JSON has one NaN.
    lighttfr.save("typed", {"array": values, "scalar": values[:, 0]})
    through_json("typed")
    assert_same(lighttfr.load("back"), lighttfr.load("typed"))


def test_like_adds_no_companions_to_a_foreign_file():
    records = [
        sequence_example({"x": [1.5] * size, "name": [b"a"], "y": [1]}, {"y": [[1, 2]] * size, "f": [[b"\xff"]] * size})
        for size in (1, 2)
    ]
    Path("foreign").write_bytes(frame(*records))
    parse = example_pb2.SequenceExample.FromString
    assert list(map(parse, unframe(through_json("foreign")))) == list(map(parse, records))


@pytest.mark.filterwarnings("always::lighttfr.TFRecordWarning")
def test_like_and_lines_that_differ_from_it():
    Path("foreign").write_bytes(frame(example(x=[1.5, 2.5], y=[1])))
    Path("new.jsonl").write_text('{"x": [1, 100000000000000001], "more": [[0.1]]}')
    assert "left out: 'y'" in run("convert new.jsonl out --like foreign")
    assert stored(unframe(Path("out").read_bytes())[0]).keys() == {"x", "more", "more:shape", "more:float64"}
    assert lighttfr.load("out")["x"].dtype == np.float32
    for line, message in [('{"y": 1.5}', "does not fit int64"), ('{"y": [1, 2]}', "shape"), ("{}", "missing")]:
        Path("new.jsonl").write_text(f'{{"y": 1}}\n{line}')
        error = run("convert new.jsonl out2 --like foreign --features y", code=1)
        assert "line 2, feature 'y'" in error
        assert message in error
        assert "Field" not in error


@pytest.mark.heavy
def test_the_converters_load_on_first_use():
    script = "import sys, lighttfr; assert 'lighttfr._convert' not in sys.modules; print(lighttfr.convert.__module__)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "lighttfr"
