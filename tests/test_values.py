"""What you write is what you read, and it is stored as the format says."""

import collections
import io

import numpy as np
import pytest
from support import (
    DTYPES,
    PURE_PYTHON_PROTOBUF,
    assert_same,
    example,
    loaded,
    random_bits,
    saved,
    stored,
    unframe,
    written,
)

import lighttfr
from lighttfr import Ragged, SchemaError, decode, encode, example_pb2
from lighttfr._schema import numbers

SHAPES = [(), (0,), (1,), (3,), (70,), (1, 1), (2, 0), (2, 3), (2, 1, 3)]


def layouts(array):
    yield array
    yield np.asfortranarray(array)
    yield np.repeat(array, 2, axis=-1)[..., ::2]
    if array.dtype.name != "bfloat16":
        yield array.astype(array.dtype.newbyteorder(">"))


@pytest.mark.heavy
@pytest.mark.filterwarnings("ignore:.*too large for float32")
@pytest.mark.parametrize("encoding", [None, "list", "raw", "tensor"])
@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_shape_and_layout(dtype, encoding):
    rng = np.random.default_rng(0)
    for shape in SHAPES:
        column = random_bits(rng, dtype, (12, *shape))
        data = saved({"x": column}, encoding=encoding)
        for variant in layouts(column):
            assert saved({"x": variant}, encoding=encoding) == data
            assert written([{"x": row} for row in variant], encoding=encoding) == data
        assert encode({"x": column[0]}, encoding=encoding) == unframe(data)[0]
        assert_same(loaded(data), {"x": column})
        assert_same(list(lighttfr.Reader(io.BytesIO(data))), [{"x": row} for row in column])
        assert_same([decode(payload) for payload in unframe(data)], [{"x": row} for row in column])


@pytest.mark.filterwarnings("ignore:.*too large for float32")
@pytest.mark.parametrize("encoding", [None, "list", "raw", "tensor"])
@pytest.mark.parametrize("dtype", DTYPES)
def test_ragged_and_missing_columns_of_every_dtype(dtype, encoding):
    rng = np.random.default_rng(1)
    splits = np.cumsum([0, 1, 0, 3, 1, 40, 2, 0, 5, 1, 1])
    mask = np.repeat(np.arange(10) % 3 == 0, 2).reshape(10, 2)
    columns = {
        "flat": Ragged(random_bits(rng, dtype, (54,)), splits),
        "rows": Ragged(random_bits(rng, dtype, (54, 2)), splits),
        "some": np.ma.masked_array(random_bits(rng, dtype, (10, 2)), mask),
    }
    data = saved(columns, encoding=encoding)
    assert written([{k: v[row] for k, v in columns.items()} for row in range(10)], encoding=encoding) == data
    assert saved({name: list(column) for name, column in columns.items()}, encoding=encoding) == data
    assert_same(loaded(data), columns)


@pytest.mark.parametrize(
    ("value", "features"),
    [
        (1, {"x": [1]}),
        (np.float32(1.5), {"x": [1.5]}),
        (b"a", {"x": [b"a"]}),
        ("é", {"x": ["é".encode()], "x:dtype": [b"str"]}),
        (True, {"x": [1], "x:dtype": [b"bool"]}),
        (2**63, {"x": [-(2**63)], "x:dtype": [b"uint64"]}),
        (np.uint8(7), {"x": [7], "x:dtype": [b"uint8"]}),
        (np.float16(2), {"x": [2.0], "x:dtype": [b"float16"]}),
        (np.array([1, 2], np.int16), {"x": [b"\1\0\2\0"], "x:dtype": [b"int16"]}),
        (np.complex64(1j), {"x": [bytes.fromhex("00000000 0000803f")], "x:dtype": [b"complex64"]}),
        (np.datetime64(5, "ns"), {"x": [5], "x:dtype": [b"datetime64[ns]"]}),
        ([7], {"x": [7], "x:shape": [1]}),
        (np.ones((2, 10), np.float32), {"x": [1.0] * 20, "x:shape": [2, 10]}),
        ([0.1, -2.5], {"x": [0.1, -2.5], "x:float64": [bytes.fromhex("9a9999f9 00000000")]}),
        (2.0**-130, {"x": [2.0**-130], "x:float64": [np.float64(2.0**-130).tobytes()]}),
        ([], {"x": None}),
        (np.zeros(0, np.int64), {"x": int}),
        (None, {}),
        (np.ma.masked, {}),
        (lighttfr.serialize_tensor(1), {"x": [lighttfr.serialize_tensor(1)], "x:dtype": [b"bytes"]}),
    ],
)
def test_the_stored_form(value, features):
    assert stored(encode({"x": value})) == stored(example(features))
    assert stored(encode({"x": value}, plain=True)) == stored(example({k: features[k] for k in {"x"} & set(features)}))
    assert unframe(saved({"x": [value] * 10})) == unframe(written([{"x": value}] * 10)) == [encode({"x": value})] * 10


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ([1], "0a0c 0a0a 0a0161 1205 1a03 0a0101"),
        ([-1], "0a15 0a13 0a0161 120e 1a0c 0a0a ffffffffffffffffff01"),
        ([1.0], "0a0f 0a0d 0a0161 1208 1206 0a04 0000803f"),
        ([b"x", b""], "0a0e 0a0c 0a0161 1207 0a05 0a0178 0a00"),
        (np.zeros(0, np.int64), "0a09 0a07 0a0161 1202 1a00"),
        ([], "0a07 0a05 0a0161 1200"),
    ],
)
def test_the_bytes_on_the_wire(value, expected):
    assert encode({"a": value}, plain=True) == bytes.fromhex(expected)


def test_keys_come_in_protobufs_deterministic_order():
    names = ["B", "a/b", "aa", "abc", "ab", "a", "b", "k" * 200, "z", "é", "\uffff", "\U0001f600", ""]
    payload = encode(dict.fromkeys(sorted(names), 1))
    entries = [example_pb2.BytesList.FromString(example({name: [1]})).value[0] for name in names]
    assert payload == example_pb2.BytesList(value=[b"".join(entries)]).SerializeToString()
    if not PURE_PYTHON_PROTOBUF:
        assert payload == example({name: [1] for name in names})
    assert_same(loaded(saved({name: np.arange(20) for name in names})), {name: np.arange(20) for name in names})


@pytest.mark.parametrize(
    "value", [0.620390625, 1700000000.123, -0.0, 5e-324, float("inf"), float("nan"), 3.4028235e38, 2.0**-126]
)
def test_python_floats_keep_their_bits(value):
    assert_same(decode(encode({"x": value})), {"x": np.float64(value)})
    assert encode({"x": value}) == encode({"x": np.array(value)}) == encode({"x": np.float64(value)})


def test_large_integers():
    values = [1700000000123, 2**31, -(2**63), 2**63 - 1, 2**63]
    assert [int(row["x"]) for row in lighttfr.Reader(io.BytesIO(written({"x": v} for v in values)))] == values
    assert decode(encode({"x": [2**63 + 1, 1]}))["x"].tolist() == [2**63 + 1, 1]


def test_strings_keep_their_nuls():
    for strings in ([b"a\0\0", b"\0"], ["a\0", "é"], [bytes(4096), b""], [b"", b"\0b"]):
        assert_same(decode(encode({"x": strings}))["x"], np.array(strings, object))
        assert_same(loaded(saved({"x": strings * 40}))["x"], np.array(strings * 40, object))
    assert decode(encode({"x": np.array([["a", "b"]])}))["x"].tolist() == [["a", "b"]]


def test_bytes_that_look_like_a_tensor_stay_bytes():
    strings = [b"plain", lighttfr.serialize_tensor(np.arange(3)), b"\x08\x01\x12"] * 5
    data = written({"x": string} for string in strings)
    assert data == saved({"x": strings})
    assert loaded(data)["x"].tolist() == strings


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (2**64, "64 bits"),
        ([2**63, -1], "exactly"),
        ([2**53 + 1, 0.5], "exactly"),
        ([1, "a"], "several types"),
        (["a", b"b"], "several types"),
        ([1, None], "missing in part"),
        ([[1], [2, 3]], "sequence=True"),
        ([{"a": 1}], "'a/b'"),
        (object(), "cannot be stored"),
        (np.array([object()]), "cannot be stored"),
        (np.zeros(1, "i4,i4"), "cannot be stored"),
        (np.ma.masked_array([1, 2], [0, 1]), "masked in part"),
        ([[np.ma.masked_array([1, 2], [0, 1])]], "masked in part"),
        ("\ud800", "UTF-8"),
    ],
)
def test_what_cannot_be_stored_is_named(value, message):
    for attempt in (lambda: encode({"x": value}), lambda: saved({"x": [value] * 10})):
        with pytest.raises(SchemaError, match=message) as caught:
            attempt()
        assert caught.value.feature == "x"


def test_companion_names_are_reserved_unless_plain():
    with pytest.raises(SchemaError, match="reserved"):
        encode({"x:shape": 1})
    with pytest.raises(SchemaError, match="must be a str"):
        encode({0: 1})
    assert decode(encode({"x:shape": 1}, plain=True)) == {"x:shape": 1}


def test_structured_arrays_and_npz(tmp_path):
    table = np.zeros(9, [("a", "f4", (2,)), ("b", ">i2"), ("c", "U3")])
    table["b"], table["c"] = np.arange(9), "hé"
    expected = {"a": table["a"].copy(), "b": np.arange(9, dtype=np.int16), "c": np.array(["hé"] * 9, object)}
    assert_same(loaded(saved(table)), expected)
    assert written(table) == saved(table)
    np.savez(tmp_path / "a.npz", **{name: table[name] for name in "abc"})
    with np.load(tmp_path / "a.npz") as archive:
        assert saved(archive) == saved(table)


def test_a_dataframe_with_missing_values():
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame(
        {
            "big": pd.array([2**60 + 1, None, 3], "Int64"),
            "category": pd.Categorical(["a", None, "b"]),
            "float": [0.5, np.nan, 2],
            "list": [[1], [2, 3], [4]],
            "text": ["a", None, "c"],
            "time": pd.to_datetime(["2020-01-01", None, "2021-01-01"]),
        },
        index=[7, 5, 3],
    )
    columns = loaded(saved(frame))
    assert columns["big"].tolist() == [2**60 + 1, None, 3]
    assert (columns["category"].tolist(), columns["text"].tolist()) == (["a", None, "b"], ["a", None, "c"])
    assert columns["list"].to_list() == [[1], [2, 3], [4]]
    assert_same(columns["float"], frame["float"].to_numpy())
    assert_same(columns["time"], frame["time"].to_numpy())


def test_results_are_writable_and_independent():
    data = saved({"x": np.arange(600_000, dtype=np.float32).reshape(-1, 100), "y": np.ones((6000, 4), np.uint8)})
    examples = list(lighttfr.Reader(io.BytesIO(data)))
    for item in (*examples, decode(unframe(data[: len(data) // 6000])[0])):
        item["x"] += 1
        item["y"] += 1
    assert [item["x"][0] for item in examples] == list(range(1, 600_000, 100))


def test_ragged():
    ragged = Ragged([1, 2, 3], [0, 2, 2, 3])
    assert (len(ragged), ragged[-1].tolist(), ragged.to_list()) == (3, [3], [[1, 2], [], [3]])
    assert ragged.to_padded(-1).tolist() == [[1, 2], [-1, -1], [3, -1]]
    assert (ragged[1:].to_list(), ragged[[2, 0]].to_list(), len(ragged[2:1])) == ([[], [3]], [[3], [1, 2]], 0)
    assert Ragged(ragged, [0, 1, 3]).to_padded(0).shape == (2, 2, 2)
    assert Ragged([b"a\0"], [0, 0, 1]).to_padded(b"").tolist() == [[b""], [b"a\0"]]
    with pytest.raises(IndexError):
        ragged[3]
    with pytest.raises(ValueError, match="cannot hold"):
        ragged.to_padded(0.5)
    for splits in ([1, 3], [0, 2], [0, 4, 3], []):
        with pytest.raises(ValueError, match="row_splits"):
            Ragged([1, 2, 3], splits)


def test_times_of_different_units_are_never_brought_to_one():
    times = [np.datetime64("3020", "s"), np.datetime64("2020", "ns")] * 5
    assert_same(list(loaded(saved({"x": times}))["x"]), times)
    assert_same(loaded(saved({"x": times[::2]}))["x"], np.array(times[::2]))
    with pytest.raises(SchemaError, match="several types"):
        encode({"x": [times]})


@pytest.mark.parametrize(
    "container",
    [collections.deque, collections.UserList, lambda items: lighttfr.example_pb2.BytesList(value=items).value],
)
def test_any_sequence_of_strings_keeps_its_nuls(container):
    strings = [b"a\0", b"b"]
    assert decode(encode({"x": container(strings)}))["x"].tolist() == strings
    assert loaded(saved({"x": container(strings)}))["x"].tolist() == strings


def test_other_pandas_columns():
    pd = pytest.importorskip("pandas")
    columns = {"a": pd.Index(["a", "b"]), "b": pd.array([1, None], "Int64"), "c": pd.DataFrame([[1, 2], [3, 4]])}
    assert [column.tolist() for column in loaded(saved(columns)).values()] == [["a", "b"], [1, None], [[1, 2], [3, 4]]]


def test_one_float_is_split_as_an_array_of_them_is():
    rng = np.random.default_rng(0)
    edges = np.array([0, 2.0**-126, 2.0**-149, np.finfo(np.float32).max, 1, 1 + 2.0**-24, 2 - 2.0**-25, np.inf])
    near_edges = np.concatenate([edges, np.nextafter(edges, 0), np.nextafter(edges, np.inf)])
    ordinary = rng.standard_normal(500) * 10.0 ** rng.integers(-40, 40, 500)
    for value in np.concatenate([near_edges, -near_edges, ordinary, random_bits(rng, "float64", (200,))]).tolist():
        singles, corrections, unfit = numbers.split_doubles(np.array([value]))
        split = numbers.splitter_of(1)(np.array(value, "<f8").tobytes())
        assert split == ((singles.tobytes(), corrections.tobytes()) if unfit is None else None)
        # Beside a NaN, the value is split with every check.
        _, checked, checked_unfit = numbers.split_doubles(np.array([value, np.nan]))
        assert checked[0] == corrections[0]
        assert unfit is not None or not checked_unfit[0]


@pytest.mark.parametrize("size", [0, 3, 60, 300])
@pytest.mark.parametrize("odd", [0.0, np.nan, 1e-60, np.inf])
def test_doubles_that_are_packed_together_are_stored_as_each_alone(size, odd):
    rng = np.random.default_rng(size)
    record = {"time": 1.7e9 + 0.01, "id": 7, "b": rng.random((2, 3)).T, "z": np.float64(0.1), "a": rng.random(size)}
    record |= {"name": "x", "none": None, "point": np.array(0.3), "swapped": rng.random(2).astype(">f8")}
    records = [record, record | {"z": np.float64(odd)}, record | {"b": np.full((3, 2), odd)}, record]
    for given, payload in zip(records, unframe(written(records)), strict=True):
        alone = example_pb2.Example()
        for name, value in given.items():
            alone.MergeFromString(encode({name: value}))
        if PURE_PYTHON_PROTOBUF:
            payload = example_pb2.Example.FromString(payload).SerializeToString(deterministic=True)
        assert payload == alone.SerializeToString(deterministic=True)


def test_ragged_keeps_large_integers_exact_or_refuses_them():
    assert Ragged([2**63 + 1, 5], [0, 1, 2]).to_list() == [[2**63 + 1], [5]]
    assert loaded(saved({"x": Ragged([[2**63 + 1], [5]], [0, 0, 2])}))["x"].to_list() == [[], [[2**63 + 1], [5]]]
    for values in ([2**63 + 1, -5], [2**53 + 1, 0.5]):
        with pytest.raises(SchemaError, match="exactly"):
            Ragged(values, [0, 2])


def test_no_python_container_rounds_an_integer():
    large = range(2**63 - 1, 2**63 + 2)
    assert decode(encode({"x": large}))["x"].tolist() == loaded(saved({"x": large}))["x"].tolist() == list(large)
    for value in ([2**53 + 1, 1j], [np.array(2**53 + 1), 0.5], [np.array([2**53 + 1]), [0.5]]):
        with pytest.raises(SchemaError, match="exactly"):
            encode({"x": value})


def test_no_pandas_container_rounds_an_integer():
    pd = pytest.importorskip("pandas")
    values = [2**53 + 1, None, 5]
    for column in (pd.Categorical(values), pd.Series(pd.Categorical(values)), pd.array(values, "Int64")):
        assert loaded(saved({"x": column}))["x"].tolist() == values
        for value in (column, [column]):
            with pytest.raises(SchemaError, match="null"):
                encode({"x": value})
    with pytest.raises(SchemaError, match="exactly"):
        saved({"x": pd.DataFrame({"a": [2**53 + 1], "b": [0.5]})})
    assert loaded(saved({"x": pd.DataFrame({"a": [2**53], "b": [0.5]})}))["x"].tolist() == [[2**53, 0.5]]
