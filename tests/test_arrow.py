"""Columns through Arrow and Parquet, and tables that other programs made."""

import datetime
import decimal
import io
import json

import numpy as np
import pytest

import lighttfr
from lighttfr import Field, Ragged, SchemaError

pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")

from lighttfr.arrow import from_arrow, to_arrow  # noqa: E402

UNITS = ["Y", "M", "W", "D", "h", "m", "s", "ms", "us", "ns", "ps", "as", "25s"]
TIMES = [f"{kind}64[{unit}]" for kind in ("datetime", "timedelta") for unit in UNITS]
NUMBERS = ["bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
NUMBERS += ["float16", "bfloat16", "float32", "float64", "complex64", "complex128"]


def objects(*items):
    return np.fromiter(items, object, len(items))


def sample(dtype, shape):
    size, random = int(np.prod(shape)), np.random.default_rng(0)
    if dtype in ("str", "bytes"):
        texts = [f"é{n}\0" for n in range(size)]
        return objects(*(texts if dtype == "str" else map(str.encode, texts))).reshape(shape)
    if dtype == "bfloat16":
        pytest.importorskip("ml_dtypes")
    if dtype in TIMES:
        values = random.integers(-200, 200, size).view(dtype)
        values[2:3] = "NaT"
    elif dtype == "bool":
        values = random.random(size) < 0.5
    else:
        kind = Field(dtype).dtype
        values = np.frombuffer(random.bytes(size * kind.itemsize), kind)
    return values.reshape(shape)


def describe(value):
    """Everything about a column, down to its bits, in a form that == compares."""
    if isinstance(value, Ragged):
        return value.sequence, value.row_splits.tolist(), describe(value.values)
    if np.ma.is_masked(value):
        return value.shape, value.mask.tolist(), describe(value.data[~value.mask])
    if not isinstance(value, np.ndarray | np.generic):
        return value
    if value.dtype.kind in "OU":
        return value.shape, [describe(item) for item in value.flat]
    return value.dtype.name, value.shape, np.asarray(value).tobytes()


def through_parquet(*batches):
    stream = io.BytesIO()
    pq.write_table(pa.Table.from_batches(batches), stream)
    return pq.ParquetFile(pa.BufferReader(stream.getvalue())).read()


def assert_survives(columns, schema=None):
    batch = to_arrow(columns, schema)
    batch.validate(full=True)
    for table, rows in ((batch, slice(None)), (through_parquet(batch), slice(None)), (batch[1:], slice(1, None))):
        back = from_arrow(table)
        assert list(back) == list(columns)
        for name, column in columns.items():
            assert describe(back[name]) == describe(column[rows]), name


def masked(array, *rows):
    column = np.ma.MaskedArray(array, np.zeros(array.shape, bool))
    column.mask[list(rows)] = True
    return column


def as_records(table, path):
    lighttfr.save(path, from_arrow(table))
    return [
        {name: value.to_list() if isinstance(value, Ragged) else np.asarray(value).tolist() for name, value in items}
        for items in map(dict.items, lighttfr.Reader(path))
    ]


@pytest.mark.parametrize("dtype", [*NUMBERS, *TIMES, "str", "bytes"])
def test_every_dtype_survives_in_every_form(dtype):
    columns = {}
    for shape in [(), (1,), (3,), (2, 2), (0,), (2, 0, 3)]:
        array = sample(dtype, (4, *shape))
        columns[f"dense {shape}"] = array
        columns[f"masked {shape}"] = masked(array, 1)
        columns[f"ragged {shape}"] = Ragged(array, [0, 1, 1, 4, 4])
        columns[f"even steps {shape}"] = Ragged(array, [0, 1, 2, 3, 4], sequence=True)
        columns[f"nested {shape}"] = Ragged(Ragged(array, [0, 2, 4]), [0, 0, 1, 2, 2], sequence=True)
    columns["shaped"] = objects(sample(dtype, (2, 3)), None, sample(dtype, (0, 2)), sample(dtype, (3, 1, 1)))
    assert_survives(columns)
    assert_survives({name: column[:0] for name, column in columns.items()})


@pytest.mark.parametrize("dtype", TIMES)
def test_times_past_the_range_of_arrow_survive(dtype):
    assert_survives({"t": np.array([2**63 - 1, -(2**63) + 1, -(2**63), 2**31, -(2**31)]).view(dtype)})


def test_rows_that_share_no_type_survive():
    steps = Ragged(np.arange(3), [0, 1, 3])
    assert_survives({"x": objects(np.int64(1), None, np.float32([[2.5]]), b"a", "b")})
    assert from_arrow(to_arrow({"x": objects(steps, np.arange(2))}))["x"][0].to_list() == steps.to_list()


def test_types_are_those_an_arrow_user_expects():
    columns = {
        "x": np.zeros((2, 3, 4), ">f4", order="F"),
        "ids": Ragged([1, 2, 3], [0, 1, 3]),
        "s": np.array(["a", "b"]),
    }
    columns |= {"n": masked(np.arange(2, dtype=np.int64), 0), "day": np.array(["2024-02-29", "NaT"], "M8[D]")}
    batch = to_arrow(columns)
    tensor = pa.fixed_shape_tensor(pa.float32(), [3, 4])
    assert batch.schema.types == [tensor, pa.list_(pa.int64()), pa.string(), pa.int64(), pa.date32()]
    assert batch["n"].to_pylist() == [None, 1]
    assert batch["day"].to_pylist() == [datetime.date(2024, 2, 29), None]


def test_batches_agree_even_where_all_is_missing_and_give_the_same_columns_again(path):
    def full(n):
        shaped = {"image": np.ones((n, n + 1), "uint8"), "any_rank": np.ones([2] * (n - 2))}
        return shaped | {"name": "a", "words": ["a"] * n, "x": np.ones((2, 2)), "t": np.datetime64(n, "s")}

    with lighttfr.Writer(path) as writer:
        for n in range(6):
            writer.write({"id": n} | (full(n) if n > 1 else {}))
    reader = lighttfr.Reader(path)
    batches = [to_arrow(batch, reader.schema) for batch in reader.batches(2)]
    assert all(batch.schema.equals(batches[0].schema, check_metadata=True) for batch in batches)
    lighttfr.save(path.with_name("copy"), from_arrow(through_parquet(*batches)))
    original, copy = lighttfr.load(path), lighttfr.load(path.with_name("copy"))
    assert {k: describe(v) for k, v in copy.items()} == {k: describe(v) for k, v in original.items()}


def test_real_files_survive(corpus):
    checked = 0
    for file in sorted(corpus.rglob("*")):
        try:
            reader = lighttfr.Reader(file)
            columns = next(reader.batches(50)) if file.is_file() else None
        except (lighttfr.TFRecordError, StopIteration):
            continue
        if columns:
            assert_survives(columns, reader.schema)
            checked += 1
    assert checked


FOREIGN = {
    "dictionary": (lambda: pa.array(["a", None, "b"]).dictionary_encode(), ["a", None, "b"]),
    "null in a dictionary": (lambda: pa.array([1, None, 1]).dictionary_encode(null_encoding="encode"), [1, None, 1]),
    "run ends": (lambda: pa.RunEndEncodedArray.from_arrays([2, 3], [7, 8]), [7, 7, 8]),
    "large": (lambda: pa.array([["a"], None, ["b", "c"]], pa.large_list(pa.large_string())), [["a"], None, ["b", "c"]]),
    "string view": (lambda: pa.array(["a", None, "b"], pa.string_view()), ["a", None, "b"]),
    "list view": (
        lambda: pa.ListViewArray.from_arrays([2, 0, 0], [2, 2, 3], [1, 2, 3, 4]),
        [[3, 4], [1, 2], [1, 2, 3]],
    ),
    "fixed binary": (lambda: pa.array([b"ab", None, b"cd"], pa.binary(2)), [b"ab", None, b"cd"]),
    "fixed list": (lambda: pa.array([[1, 2], None, [3, 4]], pa.list_(pa.int8(), 2)), [[1, 2], None, [3, 4]]),
    "matrices": (lambda: pa.array([[[1, 2]], None, [[3, 4], [5, 6]]]), [[[1, 2]], None, [[3, 4], [5, 6]]]),
    "uneven": (lambda: pa.array([[[1], [2, 3]], None, [[4], []]]), [[[1], [2, 3]], None, [[4], []]]),
    "null": (lambda: pa.nulls(3), [None] * 3),
    "lists of nothing": (lambda: pa.array([[], None, []]), [None] * 3),
    "large integers": (lambda: pa.array([2**64 - 1, None, 1], pa.uint64()), [2**64 - 1, None, 1]),
    "time zone": (
        lambda: pa.array([0, None, 60], pa.timestamp("s", "Asia/Tokyo")),
        [datetime.datetime(1970, 1, 1), None, datetime.datetime(1970, 1, 1, 0, 1)],
    ),
}


@pytest.mark.parametrize("case", FOREIGN)
def test_foreign_columns_whole_sliced_and_chunked(case, path):
    make, expected = FOREIGN[case]
    array = make()
    forms = [(array, expected), (array[1:], expected[1:])]
    forms.append((pa.chunked_array([array[2:], array[:0], array]), expected[2:] + expected))
    for column, rows in forms:
        assert [record.get("x") for record in as_records(pa.table({"x": column}), path)] == rows
    assert len(from_arrow(pa.table({"x": pa.chunked_array([], array.type)}))["x"]) == 0


def test_structs_and_maps_become_paths(path):
    table = pa.table(
        {
            "a": [{"b": 1, "c": {"d": "x"}}, None],
            "box": [[{"x": 1, "y": 2}, {"x": 3, "y": 4}], None],
            "m": pa.array([[("k", 1), ("l", 2)], None], pa.map_(pa.string(), pa.int64())),
        }
    )
    first = {"a/b": 1, "a/c/d": "x", "box/x": [1, 3], "box/y": [2, 4], "m/key": ["k", "l"], "m/value": [1, 2]}
    assert as_records(table, path) == [first, {}]


def test_a_permuted_tensor_has_its_logical_shape():
    tensors = np.arange(48, dtype=np.int64).reshape(2, 2, 3, 4)
    storage = pa.FixedSizeListArray.from_arrays(tensors.reshape(-1), 24)
    column = pa.ExtensionArray.from_storage(
        pa.fixed_shape_tensor(pa.int64(), [2, 3, 4], permutation=[2, 0, 1]), storage
    )
    assert describe(from_arrow(pa.table({"x": column}))["x"]) == describe(tensors.transpose(0, 3, 1, 2))


def noted(array, note):
    text = note if isinstance(note, str) else json.dumps(note)
    return pa.table([array], schema=pa.schema([pa.field("x", array.type, metadata={"lighttfr": text})]))


@pytest.mark.parametrize(
    "table",
    [
        pa.table({"x": [decimal.Decimal("1.5")]}),
        pa.table({"x": [datetime.time(1)]}),
        pa.table({"x": [[1, None]]}),
        pa.table({"x": [[[1], None]]}),
        pa.table([[1], [2]], names=["x", "x"]),
        *(noted(pa.array([1]), note) for note in ["{", "[]", {"new": 1}, {"shape": [-1]}, {"rows": "shaped"}]),
        noted(pa.array([b"\xff"]), {"rows": "encoded"}),
        noted(pa.array([{"data": [1], "shape": [2]}]), {"rows": "shaped"}),
    ],
)
def test_what_cannot_be_stored_is_refused_by_name(table):
    with pytest.raises(SchemaError) as caught:
        from_arrow(table)
    assert caught.value.feature == "x"


@pytest.mark.parametrize("dtype", ["bfloat16", "complex64", "datetime64[s]", "O"])
def test_a_note_that_no_longer_fits_changes_no_value(dtype):
    values = np.float32([0.1, 0.2])
    assert describe(from_arrow(noted(pa.array(values), {"dtype": dtype}))["x"]) == describe(values)


@pytest.mark.parametrize("column", [np.arange(3), np.ma.MaskedArray(np.eye(2), np.eye(2)), np.zeros(2, "i1,i1"), 1])
def test_a_bad_column_is_refused_by_name(column):
    with pytest.raises(SchemaError) as caught:
        to_arrow({"a": np.arange(2), "x": column})
    assert caught.value.feature == "x"


@pytest.fixture
def parquet(tmp_path):
    columns = {dtype: sample(dtype, (4,)) for dtype in ["float16", "complex64", "uint64", "str", *TIMES]}
    columns |= {"n": masked(np.arange(4), 1), "x": np.ones((4, 2, 3)), "some": masked(np.ones((4, 2)), 0)}
    columns |= {"ids": Ragged(np.ones((3, 2)), [0, 1, 1, 3, 3]), "image": objects(np.eye(2), None, np.eye(3), None)}
    pq.write_table(pa.table(to_arrow(columns)), tmp_path / "data.parquet")
    return str(tmp_path / "data.parquet")


def test_pandas_can_query(parquet):
    frame = pytest.importorskip("pandas").read_parquet(parquet)
    assert (frame["n"].sum(), frame["x"][0].sum(), frame["datetime64[s]"].count()) == (5, 6, 3)


@pytest.mark.filterwarnings("ignore:Extension type")
def test_polars_can_query(parquet):
    frame = pytest.importorskip("polars").read_parquet(parquet)
    assert (frame["n"].sum(), frame["ids"].list.len().sum(), frame["datetime64[s]"].count()) == (5, 3, 3)


def test_duckdb_can_query(parquet):
    database = pytest.importorskip("duckdb").connect(config={"autoinstall_known_extensions": False})
    query = 'select sum(n), sum(list_sum(x)), count("datetime64[s]"), count(image) from read_parquet(?)'
    assert database.execute(query, [parquet]).fetchone() == (5, 24, 3, 2)
    assert len(database.execute("select * from read_parquet(?)", [parquet]).fetchall()) == 4


def test_a_null_never_turns_integers_into_floats():
    large = 2**53 + 1
    lists = pa.array([[large, None], [1, 2]])
    nested = pa.array([[[1]], [[large, None]]])
    for column in (lists, nested, pa.chunked_array([lists[1:], lists]), lists.cast(pa.list_(pa.int64(), 2))):
        with pytest.raises(SchemaError, match="null"):
            lighttfr.save(io.BytesIO(), {"x": column})
        with pytest.raises(SchemaError, match="null"):
            from_arrow(pa.table({"x": column}))
    with pytest.raises(SchemaError, match="null"):
        lighttfr.encode({"x": pa.array([large, None])})
    for values in ([large, None], [[large], None, [1]]):
        target = io.BytesIO()
        lighttfr.save(target, {"x": pa.array(values)})
        first = next(iter(lighttfr.Reader(io.BytesIO(target.getvalue()))))
        assert first["x"].tolist() == values[0]


def test_a_null_in_a_list_of_pandas_or_polars_is_refused():
    pd, pl = pytest.importorskip("pandas"), pytest.importorskip("polars")
    values = [[2**53 + 1, None], [1]]
    for column in (pd.Series(values, dtype=pd.ArrowDtype(pa.list_(pa.int64()))), pl.Series(values)):
        with pytest.raises(SchemaError, match="null"):
            lighttfr.save(io.BytesIO(), {"x": column})
