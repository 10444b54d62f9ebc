"""`save` takes examples, streams, nested mappings and other libraries' tables, with the bytes that columns give."""

import io
import os
import tracemalloc
from collections import UserDict
from datetime import date, datetime, time, timedelta, timezone

import numpy as np
import pytest
from support import loaded, saved

import lighttfr
from lighttfr import Field, SchemaError

COLUMNS = {
    "id": np.arange(100, dtype=np.int64),
    "a/x": np.arange(300.0).reshape(100, 3),
    "a/name": [f"n{i}" for i in range(100)],
}


def example_at(i):
    return {"id": i, "a": {"x": np.arange(3.0) + 3 * i, "name": f"n{i}"}}


def examples(count=100):
    return (example_at(i) for i in range(count))


def failing():
    yield from ({"id": i, "pad": bytes(100_000)} for i in range(30))
    raise KeyError("mine")


class MapStyle:
    def __len__(self):
        return 100

    def __getitem__(self, index):
        return example_at(index % 100)


@pytest.mark.parametrize("form", [iter, list, tuple, lambda _: MapStyle()])
def test_examples_give_the_bytes_of_columns(form):
    assert saved(form(examples())) == saved(COLUMNS)


@pytest.mark.parametrize(("name", "count", "shards"), [("d", 100, 1), ("d", 100, 3), ("d.gz", 100, 3), ("d.gz", 2, 4)])
def test_a_stream_is_sharded_as_columns_are(tmp_path, name, count, shards):
    contents = []
    for data in ({key: column[:count] for key, column in COLUMNS.items()}, examples(count)):
        lighttfr.save(tmp_path / name, data, shards=shards)
        contents.append({path.name: path.read_bytes() for path in tmp_path.iterdir()})
    assert contents[0] == contents[1]
    assert len(contents[1]) == shards


def test_the_keyword_columns(path):
    lighttfr.save(path, columns=COLUMNS)
    assert path.read_bytes() == saved(COLUMNS)
    with pytest.raises(TypeError, match="only one"):
        lighttfr.save(path, COLUMNS, columns=COLUMNS)


@pytest.mark.parametrize("data", [[], iter(()), [{}, {}], [{f"n{i}": i} for i in range(50)]])
def test_empty_and_sparse_examples(data):
    assert lighttfr.count(io.BytesIO(saved(data))) == (len(data) if isinstance(data, list) else 0)


def test_a_list_promotes_by_later_values_and_a_stream_names_the_record():
    rows = [{"x": 1}, {"y": 0}, {"x": 1.5}]
    assert loaded(saved(rows))["x"].tolist() == [1.0, None, 1.5]
    with pytest.raises(SchemaError, match=r"record 2, feature 'x'.*Field"):
        saved(iter(rows))


def test_a_generator_may_reuse_its_array():
    def refill(array):
        for i in range(20):
            array[:] = i
            yield {"x": array}

    assert loaded(saved(refill(np.zeros(2))))["x"][:, 0].tolist() == list(range(20))


@pytest.mark.parametrize("options", [{}, {"shards": 3}, {"mode": "a"}])
def test_a_failing_stream_changes_nothing(path, options):
    lighttfr.save(path, {"id": [1]})
    with pytest.raises(KeyError, match="mine"):
        lighttfr.save(path, failing(), **options)
    assert (os.listdir(path.parent), lighttfr.count(path)) == ([path.name], 1)


def test_a_failing_stream_leaves_a_file_object_empty():
    target = io.BytesIO()
    with pytest.raises(KeyError):
        lighttfr.save(target, failing())
    assert not target.getvalue()


def test_appending_a_stream_keeps_to_the_file(path):
    lighttfr.save(path, {"x": [0.5]})
    lighttfr.save(path, iter([{"x": 2}]), mode="a")
    assert path.read_bytes() == saved({"x": [0.5, 2.0]})


def test_a_bad_target_does_not_use_up_the_stream(path):
    lighttfr.save(path, COLUMNS, shards=2)
    stream = examples()
    with pytest.raises(FileExistsError):
        lighttfr.save(path, stream, shards=2, mode="x")
    with pytest.raises(FileNotFoundError):
        lighttfr.save(path / "absent", stream, shards=2)
    assert next(stream)["id"] == 0


@pytest.mark.heavy
@pytest.mark.parametrize("shards", [None, 3])
def test_a_stream_takes_bounded_memory(tmp_path, shards):
    tracemalloc.start()
    try:
        lighttfr.save(tmp_path / "d", ({"x": bytes([i % 200]) * 100_000} for i in range(1500)), shards=shards)
        assert tracemalloc.get_traced_memory()[1] < 75e6
    finally:
        tracemalloc.stop()
    assert [example["x"][0] for example in lighttfr.Reader(tmp_path)] == [i % 200 for i in range(1500)]


def test_nested_columns():
    inner = {"x": COLUMNS["a/x"], "name": COLUMNS["a/name"]}
    assert saved({"id": COLUMNS["id"], "a": UserDict(inner)}) == saved(COLUMNS)
    assert saved({"a": np.array([(1, 2.0)], [("i", "i8"), ("f", "f8")])}) == saved({"a/i": [1], "a/f": [2.0]})


def endless():
    mapping = {}
    mapping["a"] = mapping
    return mapping


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"a": {"b": [1]}, "a/b": [2]}, "'a/b': two values"),
        ({"a": {0: [1]}}, "'a/0': a name must be a str"),
        (endless(), "'a'.*contains itself"),
        ([{"a": 1}, 2], "record 1: an example is a mapping"),
        ([{"a": None}, {"a": object()}], "record 1, feature 'a'"),
        ([{"a": [UserDict(b=1)]}], "'a': a UserDict cannot be stored"),
        (iter([b"payload"]), "RecordWriter"),
        (None, "not NoneType"),
    ],
)
def test_refusals(data, message):
    with pytest.raises(SchemaError, match=message):
        saved(data)


def test_hdf5_groups(tmp_path, monkeypatch):
    h5py = pytest.importorskip("h5py")
    monkeypatch.setattr("lighttfr._chunks._CHUNK_BYTES", 500)
    with h5py.File(tmp_path / "d.h5", "w") as file:
        file["train/x"], file["train/y"] = COLUMNS["a/x"], COLUMNS["id"]
        assert saved(file) == saved({"train/x": COLUMNS["a/x"], "train/y": COLUMNS["id"]})
        file["train/text"], file["train/pair"] = [b"t"] * 100, np.ones(100, [("p", "f4"), ("q", "i2")])
        assert sorted(loaded(saved(file["train"]))) == ["pair/p", "pair/q", "text", "x", "y"]
        del file["train/pair"]
        file["test/x"] = np.arange(5)
        with pytest.raises(SchemaError, match="'test/x' has 5"):
            saved(file)
        file["train/version"] = 3
        with pytest.raises(SchemaError, match="'version'"):
            saved(file["train"])


@pytest.fixture
def table():
    return pytest.importorskip("pyarrow").Table.from_pylist(list(examples()))


def test_arrow_tables_and_streams(table, monkeypatch):
    monkeypatch.setattr("lighttfr._chunks._CHUNK_BYTES", 500)
    for data in (table, table.to_batches()[0], table.to_reader(7), table.to_batches(30), iter(table.to_batches(30))):
        assert saved(data) == saved(COLUMNS)
    with pytest.raises(SchemaError, match="no table"):
        saved(table["id"])
    with pytest.raises(SchemaError, match="'hour'"):
        saved(table.from_pydict({"hour": [time(1)]}))


@pytest.mark.parametrize("permutation", [None, [2, 0, 1]])
@pytest.mark.parametrize("second", [list(range(24, 48)), None])
def test_a_column_of_arrow_tensors_is_as_in_a_table(permutation, second):
    pa, pd = pytest.importorskip("pyarrow"), pytest.importorskip("pandas")
    kind = pa.fixed_shape_tensor(pa.int32(), (2, 3, 4), permutation=permutation)
    tensors = pa.ExtensionArray.from_storage(kind, pa.array([list(range(24)), second], kind.storage_type))
    table = pa.table({"x": tensors})
    for column in (
        tensors,
        pa.chunked_array([tensors[:1], tensors[1:]]),
        table.to_pandas(types_mapper=pd.ArrowDtype)["x"],
    ):
        assert saved({"x": column}) == saved(table)


def test_lists_in_lists_are_judged_by_the_whole_table(monkeypatch):
    pa = pytest.importorskip("pyarrow")
    monkeypatch.setattr("lighttfr._chunks._CHUNK_BYTES", 1)
    table = pa.table({"x": [[[1], [2]], [[1], [2, 3]]]})
    expected = saved(lighttfr.arrow.from_arrow(table))
    assert saved(table) == expected
    with pytest.raises(SchemaError, match=r"record 1, feature 'x'.*sequence=True"):
        saved(table.to_reader(1))
    steps = loaded(saved(table.to_reader(1), schema={"x": Field(sequence=True)}))["x"]
    assert steps.to_list() == table["x"].to_pylist()


def test_polars(table):
    frame = pytest.importorskip("polars").from_arrow(table)
    assert saved(frame) == saved(frame.lazy()) == saved(frame.iter_slices(30)) == saved(COLUMNS)


def test_the_widest_integers_of_polars_are_refused_by_name():
    pl = pytest.importorskip("polars")
    wide = pl.col("x").cast(pl.Int128)
    for column in (wide, pl.concat_list(wide), pl.struct(wide)):
        with pytest.raises(SchemaError, match="'x': 128-bit"):
            saved(pl.DataFrame({"x": [1]}).select(column))


def test_duckdb(table):
    duckdb = pytest.importorskip("duckdb")
    assert saved(duckdb.from_arrow(table)) == saved(COLUMNS)
    with pytest.raises(SchemaError, match=r"'price'.*decimal"):
        saved(duckdb.sql("select 1.5 as price"))


def test_pandas_in_pieces():
    pd = pytest.importorskip("pandas")
    assert saved(pd.read_csv(io.StringIO("x\n1\n2\n3\n"), chunksize=2)) == saved({"x": [1, 2, 3]})


@pytest.mark.heavy
def test_hugging_face(table, tmp_path):
    datasets = pytest.importorskip("datasets")
    dataset = datasets.Dataset(table)
    assert saved(dataset) == saved(dataset.with_format("numpy")) == saved(COLUMNS)
    assert saved(dataset.to_iterable_dataset()) == saved(COLUMNS)
    assert loaded(saved(dataset.select([5, 2])))["id"].tolist() == [5, 2]
    assert list(loaded(saved(dataset.with_format(columns=["id"])))) == ["id"]
    doubled = dataset.with_transform(lambda batch: {"twice": [2 * i for i in batch["id"]]})
    assert saved(doubled) == saved({"twice": 2 * COLUMNS["id"]})
    with pytest.raises(SchemaError, match=r"several datasets.*'train'"):
        saved(datasets.DatasetDict(train=dataset))

    photo = tmp_path / "photo.png"
    pytest.importorskip("PIL.Image").new("RGB", (2, 2)).save(photo)
    image = datasets.Image()
    features = {"m": datasets.Array2D((2, 3), "int32"), "image": image, "in": {"many": datasets.List(image)}}
    rows = {"m": np.ones((2, 2, 3)).tolist(), "image": [str(photo)] * 2, "in": [{"many": [str(photo)]}] * 2}
    result = loaded(saved(datasets.Dataset.from_dict(rows, datasets.Features(features))))
    assert (result["m"].shape, result["m"].dtype) == ((2, 2, 3), np.int32)
    assert result["image/bytes"][1] == result["in/many/bytes"][1][0] == photo.read_bytes()


@pytest.mark.parametrize("wrap", [lambda image: image, lambda image: [image], lambda image: [(image, image)]])
def test_a_palette_image_is_refused(wrap):
    image = pytest.importorskip("PIL.Image").new("RGB", (3, 2), (0, 0, 255))
    assert lighttfr.encode({"x": wrap(image)}) == lighttfr.encode({"x": wrap(np.asarray(image))})
    for data in ({"x": [wrap(image.convert("P"))]}, iter([{"x": wrap(image.convert("PA"))}])):
        with pytest.raises(SchemaError, match=r"'x'.*convert\('RGB'\)"):
            saved(data)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (date(2024, 2, 29), np.datetime64("2024-02-29")),
        (datetime(2024, 1, 1, 12, 0, 0, 5), np.datetime64("2024-01-01T12:00:00.000005")),
        (datetime(1, 1, 1, tzinfo=timezone(timedelta(hours=2))), np.datetime64("0000-12-31T22", "us")),
        (timedelta(days=-1, microseconds=1), np.timedelta64(1 - 86_400_000_000, "us")),
    ],
)
def test_python_times(value, expected):
    assert lighttfr.encode({"t": value, "list": [value]}) == lighttfr.encode({"t": expected, "list": [expected]})
    assert saved({"t": [value, None]}) == saved({"t": [expected, None]})


def test_a_duration_that_would_overflow():
    with pytest.raises(SchemaError, match="64 bits"):
        lighttfr.encode({"t": timedelta.max})


@pytest.mark.parametrize("unit", ["s", "ns"])
def test_pandas_times_with_a_zone_are_as_from_arrow(unit):
    pd, pa = pytest.importorskip("pandas"), pytest.importorskip("pyarrow")
    times = pd.to_datetime(["2024-07-01 12:00", None]).as_unit(unit).tz_localize(timezone(timedelta(hours=2)))
    frame = pd.DataFrame({"t": times})
    assert saved(frame) == saved({"t": times}) == saved(pa.table(frame))
    for data in (frame, frame.to_dict("records")):
        column = loaded(saved(data))["t"]
        assert (column[0], column.mask.tolist()) == (np.datetime64("2024-07-01T10:00"), [False, True])
