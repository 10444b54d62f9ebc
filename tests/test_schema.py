"""What comes back: declared fields, inferred ones, and records that contradict them."""

import io
import pickle
import warnings

import numpy as np
import pytest
from support import Trickle, assert_same, example, frame, loaded, saved, stream, written

import lighttfr
from lighttfr import Dataset, DecodeError, Field, Ragged, Reader, SchemaError, decode, encode
from lighttfr._errors import WideningWarning

# Few records are decoded one at a time, and many vectorised.
both_paths = pytest.mark.parametrize("times", [1, 10])


def objects(*items):
    return np.fromiter(items, object, len(items))


@both_paths
def test_lists_of_zero_one_and_three_are_all_arrays(times):
    source = stream(*[example(s=bytes), example(s=[b"a"]), example(s=[b"a", b"b", b"c"]), example(s=None)] * times)
    rows = [objects(), objects(b"a"), objects(b"a", b"b", b"c"), objects()]
    assert_same([item["s"] for item in Reader(source)], rows * times)
    source.seek(0)
    assert lighttfr.load(source)["s"].to_list() == [[], [b"a"], [b"a", b"b", b"c"], []] * times


@both_paths
def test_missing_and_kindless(times):
    data = frame(*[example(x=[1, 2], never=None), example(x=None), b""] * times)
    assert_same(list(Reader(io.BytesIO(data))), [{"x": np.int64([1, 2])}, {}, {}] * times)
    assert loaded(data).keys() == {"x"}
    assert loaded(data)["x"].tolist() == [[1, 2], [None, None], [None, None]] * times
    schema = {"x": Field("int32", (2,), default=-1), "name": Field(default="none")}
    assert_same(loaded(data, schema=schema)["x"], np.int32([[1, 2], [-1, -1], [-1, -1]] * times))
    assert loaded(data, schema=schema)["name"].tolist() == ["none"] * 3 * times
    assert_same(list(Reader(io.BytesIO(data), schema=schema))[1], {"name": "none", "x": np.int32([-1, -1])})


@both_paths
@pytest.mark.parametrize(
    ("full", "empty", "options", "value", "default"),
    [
        ({"x": [1]}, {"x": int}, {"dtype": "int64", "shape": ()}, np.int64(1), np.int64(-1)),
        ({"x": [1]}, {"x": float}, {"dtype": "int64", "shape": ()}, np.int64(1), np.int64(-1)),
        ({"x": [1.0, 2.0]}, {"x": float}, {"shape": (2, 1)}, np.float32([[1], [2]]), np.float32([[0], [7]])),
        ({"x": [b"a"]}, {"x": bytes}, {"dtype": "str", "shape": ()}, "a", "none"),
        ({"x": [b"\1\2"]}, {"x": bytes}, {"dtype": "uint8", "shape": (2,)}, np.uint8([1, 2]), np.uint8([9, 9])),
        ({"x": [1], "x:dtype": [b"int32"]}, {"x": int, "x:dtype": [b"int32"]}, {"shape": ()}, np.int32(1), np.int32(5)),
        ({"x": [1, 2], "n": [2]}, {"x": int}, {"shape": ("n",)}, np.int64([1, 2]), np.int64([0, 0])),
        ({"x": [lighttfr.serialize_tensor(1)]}, {"x": bytes}, {"encoding": "tensor"}, np.int64(1), np.int64(-1)),
    ],
)
def test_an_empty_list_is_missing_where_it_cannot_be_a_value(path, times, full, empty, options, value, default):
    path.write_bytes(frame(*[example(full), example(empty)] * times))
    for field in (Field(**options, default=default), Field(**options, optional=True)):
        reading = {"schema": {"x": field}, "features": ["x"]}
        examples = [{"x": value}, {} if field.optional else {"x": default}] * times
        dataset = Dataset(path, **reading)
        assert_same(list(Reader(path, **reading)), examples)
        assert_same(list(dataset), examples)
        assert_same([dataset[0], dataset[1]], examples[:2])
        assert_same(decode(example(empty), **reading), examples[1])

        column = np.array([value, default] * times, object if isinstance(value, str) else None)
        if field.optional:
            column = np.ma.MaskedArray(column)
            column[1::2] = np.ma.masked
        for columns in (lighttfr.load(path, **reading), next(Reader(path, **reading).batches(99)), dataset[:]):
            assert_same(columns, {"x": column})


@both_paths
def test_an_empty_list_is_otherwise_a_value_or_an_error(times):
    data = frame(*[example(x=[1]), example(x=int)] * times)
    for field in (Field("int64", (None,), default=[7]), Field("int64", default=7)):
        assert loaded(data, schema={"x": field})["x"].to_list() == [[1], []] * times
    with pytest.raises(SchemaError, match=r"record 1.*0 values"):
        loaded(data, schema={"x": Field("int64", ())})
    only_empty = frame(*[example(x=int)] * times)
    assert_same(loaded(only_empty, schema={"x": Field("int64", (), default=7)})["x"], np.int64([7] * times))
    assert not loaded(only_empty, schema={"x": Field("int64", (0,), optional=True)})["x"].size
    with pytest.raises(SchemaError, match="stored shape"):
        loaded(saved({"x": np.zeros((times, 0, 3))}), schema={"x": Field(shape=(1, 3), optional=True)})


@both_paths
def test_other_dimensions_and_dtypes_that_vary(times):
    values = [np.ones((2, 3), np.uint8), np.ones((1, 4), np.uint8)] * times
    assert_same(loaded(saved({"x": values}))["x"], objects(*values))
    widths = [np.int32(1), np.int64(2**40)] * times
    assert_same(loaded(saved({"x": widths}))["x"], np.array(widths))
    assert_same([item["x"] for item in Reader(io.BytesIO(saved({"x": widths})))], widths)
    kinds = frame(*[example(x=[2**60 + 1]), example(x=[0.5]), example(x=[b"a"]), b""] * times)
    assert_same(loaded(kinds)["x"], objects(*[np.int64(2**60 + 1), np.float32(0.5), b"a", None] * times))


@both_paths
@pytest.mark.parametrize(
    ("features", "field", "expected"),
    [
        ({"x": [1.0] * 6}, Field("float32", (2, 3)), np.ones((2, 3), np.float32)),
        ({"x": [1] * 6}, Field("uint8", (None, 3)), np.ones((2, 3), np.uint8)),
        ({"x": [1]}, Field(shape=(None,)), np.int64([1])),
        ({"x": [-1]}, Field("uint64"), np.uint64(2**64 - 1)),
        ({"x": [5]}, Field("datetime64[s]"), np.datetime64(5, "s")),
        ({"x": [0, 1]}, Field(bool), np.array([False, True])),
        ({"x": ["é".encode()]}, Field(str), "é"),
        ({"x": [b"\1\0\2\0"]}, Field("uint16"), np.uint16([1, 2])),
        ({"x": [bytes(8)]}, Field("float32", encoding="raw"), np.zeros(2, np.float32)),
        ({"x": [bytes(6)], "h": [1], "w": [2]}, Field("uint8", ("h", "w", 3)), np.zeros((1, 2, 3), np.uint8)),
        ({"x": [1, 2], "s": [2, 1]}, Field(shape="s"), np.int64([[1], [2]])),
        ({"x": [b"\1\2"], "x:dtype": [b"uint8"], "x:shape": [2, 1]}, Field("bytes"), b"\1\2"),
        ({"x": [lighttfr.serialize_tensor([1.5])]}, Field(), np.array([1.5])),
        ({"x": [lighttfr.serialize_tensor([1.5])]}, Field("float32"), np.float32([1.5])),
        ({"x": [lighttfr.serialize_tensor(1)]}, Field("bytes"), lighttfr.serialize_tensor(1)),
        ({"x": [bytes.fromhex("0803 1200 3807")]}, Field(encoding="tensor"), np.int32(7)),
        ({"x": [bytes.fromhex("0803 1200 3807")]}, Field(), bytes.fromhex("0803 1200 3807")),
        ({"x": [b"a"], "x:dtype": [b"object"]}, Field(), b"a"),
    ],
)
def test_a_field_says_how_to_read(times, features, field, expected):
    reader = Reader(stream(*[example(features)] * times), schema={"x": field}, features=["x"])
    assert_same(list(reader), [{"x": expected}] * times)
    assert_same(next(reader.batches(99))["x"][0], expected)


@both_paths
@pytest.mark.parametrize(
    ("features", "field", "error", "message"),
    [
        ({"x": [1, 2, 3]}, Field(shape=(2,)), SchemaError, "3 values"),
        ({"x": [300]}, Field("uint8"), SchemaError, "300 does not fit"),
        ({"x": [1.5]}, Field("int64"), SchemaError, "1.5 does not fit"),
        ({"x": [b"8 bytes!"]}, Field("int64"), SchemaError, "encoding='raw'"),
        ({"x": [1]}, Field("str"), SchemaError, "cannot be taken"),
        ({"x": [b"\xff"]}, Field("str"), SchemaError, "UTF-8"),
        ({"x": [1] * 6, "x:shape": [2, 3]}, Field(shape=(3, 2)), SchemaError, "stored shape"),
        ({"x": [1]}, Field(shape=("n",)), SchemaError, "'n'"),
        ({"y": [1], "y:shape": [1]}, Field("int64", ()), SchemaError, "present are: 'y'$"),
        ({"x": [1], "x:shape": [2**40, 2**40]}, Field(), DecodeError, "does not fit"),
        ({"x": [1], "x:shape": [-1, -1]}, Field(), DecodeError, "does not fit"),
        ({"x": [300], "x:dtype": [b"uint8"]}, Field(), DecodeError, "do not fit uint8"),
        ({"x": [b"\xff"], "x:dtype": [b"str"]}, Field(), DecodeError, "UTF-8"),
        ({"x": [1.0], "x:float64": [b"abc"]}, Field(), DecodeError, "3 bytes"),
        ({"x": [b"abc"], "x:dtype": [b"int16"]}, Field(), DecodeError, "whole number"),
    ],
)
def test_a_record_that_does_not_fit_is_named(times, features, field, error, message):
    with pytest.raises(error, match=message) as caught:
        loaded(frame(*[example(features)] * times), schema={"x": field})
    assert (caught.value.feature, caught.value.index, caught.value.offset) == ("x", 0, 0)


@pytest.mark.parametrize("options", [{"schema": {"lable": Field("int64")}}, {"features": ["lable"]}])
def test_a_misspelt_name_lists_those_present(path, options):
    lighttfr.save(path, {"label": np.arange(20), "image": np.ones((20, 2, 2))})
    for attempt in (
        lighttfr.load,
        lambda *a, **k: next(iter(Reader(*a, **k))),
        lambda *a, **k: lighttfr.Dataset(*a, **k)[0],
    ):
        with pytest.raises(SchemaError, match=r"'lable'.*present are: 'image', 'label'$"):
            attempt(path, **options)


def test_a_field_casts_and_checks_on_writing():
    schema = {"x": Field("float32", (None, 2)), "n": Field("uint8", ())}
    assert_same(
        decode(encode({"x": [[1, 0.1]], "n": 2}, schema=schema)), {"n": np.uint8(2), "x": np.float32([[1, 0.1]])}
    )
    assert decode(encode({"b": []}, schema={"b": Field("int64")}))["b"].dtype == np.int64
    for bad in ({"x": [1, 2], "n": 1}, {"n": -1}, {"n": 1.5}, {"n": "a"}, {"x": [[1e39, 0]], "n": 1}, {}):
        with pytest.raises(SchemaError):
            encode(bad, schema=schema)


def test_named_dimensions_are_filled_in_and_checked():
    schema = {"image": Field("uint8", ("height", "width", 3))}
    images = [np.ones((2, size, 3), np.uint8) for size in (1, 4)]
    columns = loaded(saved({"image": images}, schema=schema, plain=True), schema=schema)
    assert_same(columns, {"height": np.int64([2, 2]), "image": objects(*images), "width": np.int64([1, 4])})
    with pytest.raises(SchemaError, match="'height' says 9"):
        encode({"image": images[0], "height": 9}, schema=schema)


def test_the_inferred_schema_reads_and_writes_the_same():
    columns = {
        "a": np.ones((20, 2, 3), np.uint8),
        "b": [None, 0.5] * 10,
        "c": Ragged(range(190), np.cumsum([0, *range(20)])),
        "d": ["text"] * 20,
        "e": np.ones((20, 2), np.float32),
    }
    data = saved(columns, schema={"e": Field(encoding="tensor")})
    reader = Reader(Trickle(data, 100))
    assert reader.schema == {
        "a": Field("uint8", (2, 3)),
        "b": Field("float64", (), optional=True),
        "c": Field("int64", (None,)),
        "d": Field("str", ()),
        "e": Field("float32", (2,), encoding="tensor"),
    }
    assert [field.stored_as for field in reader.schema.values()] == ["raw", "list", "list", "list", "tensor"]
    assert_same(next(reader.batches(20)), loaded(data, schema=reader.schema))
    assert saved(loaded(data), schema=reader.schema) == data


def test_field_is_a_frozen_value():
    field = Field(np.dtype(">f4"), [2, -1], default=np.zeros((2, 1)))
    assert field == pickle.loads(pickle.dumps(field)) == eval(repr(field))
    assert len({field, Field("float32", (2, None), default=[[0.0], [0.0]]), Field()}) == 2
    with pytest.raises(AttributeError):
        field.shape = ()
    for bad in ({"dtype": "flaot"}, {"dtype": object}, {"shape": (1.5,)}, {"encoding": "zip"}):
        with pytest.raises(SchemaError):
            Field(**bad)
    with pytest.raises(SchemaError, match="expected a Field"):
        encode({}, schema={"x": "float32"})


def late_contradiction():
    return written([{"x": 1, "y": [1, 2]}] * 2500 + [{"x": [1, 2], "y": [1, 2, 3], "new": 5}] + [{"x": 3}] * 599)


def test_examples_widen_from_the_very_record_with_one_warning():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        examples = list(Reader(io.BytesIO(late_contradiction())))
    assert ["schema={'x': Field('int64', (None,))}" in str(warning.message) for warning in caught] == [True]
    assert_same([item["x"] for item in examples[2499:2502]], [np.int64(1), np.int64([1, 2]), np.int64([3])])
    assert examples[2500]["new"] == 5


@pytest.mark.parametrize(
    "read",
    [
        lambda path: list(Reader(path)),
        lambda path: list(Reader(path, part=(0, 1))),
        lambda path: list(Dataset(path)),
        lambda path: Dataset(path).__getitems__(range(1500)),
        lambda path: list(map(Dataset(path).__getitem__, range(1500))),
        lambda path: list(lighttfr.follow(path, timeout=0)),
    ],
    ids=["Reader", "part", "Dataset", "getitems", "getitem", "follow"],
)
def test_every_way_of_reading_widens_at_the_same_record(path, read):
    path.write_bytes(frame(*[example(x=[1])] * 1400, example(x=[1, 2]), *[example(x=[3])] * 99))
    with pytest.warns(WideningWarning) as caught:
        values = [item["x"] for item in read(path)]
    assert len(caught) == 1
    assert_same(values, [np.int64(1)] * 1400 + [np.int64([1, 2])] + [np.int64([3])] * 99)


def test_batches_widen_from_the_batch_that_needs_it():
    with pytest.warns(lighttfr.TFRecordWarning) as caught:
        batches = list(Reader(io.BytesIO(late_contradiction())).batches(1000))
    assert len(caught) == 2
    assert [type(batch["y"]) for batch in batches] == [np.ndarray, np.ndarray, Ragged, Ragged]
    assert [batch["new"].count() for batch in batches if "new" in batch] == [1, 0]
    assert batches[2]["x"].to_list()[499:502] == [[1], [1, 2], [3]]
    assert isinstance(loaded(late_contradiction())["x"], Ragged)


@pytest.mark.parametrize("encoding", [None, "raw", "tensor"])
@pytest.mark.parametrize(
    ("shape", "value"), [(("h", "w"), np.ones((2, 3))), ("s", np.float64(1)), (("n", "n"), np.eye(2))]
)
def test_named_dimensions_in_every_encoding(encoding, shape, value):
    schema = {"x": Field("float64", shape)}
    assert_same(decode(encode({"x": value}, schema=schema, encoding=encoding), schema=schema)["x"], value)
    with pytest.raises(SchemaError, match="'n' says 1"):
        encode({"x": np.ones((1, 2))}, schema={"x": Field(shape=("n", "n"))})


def test_an_empty_list_takes_the_declared_shape():
    boxes = loaded(written([{"x": []}, {"x": [[1, 2, 3, 4]]}], schema={"x": Field("float32", (None, 4))}))["x"]
    assert (boxes.shape, boxes.to_list()) == ((2, None, 4), [[], [[1, 2, 3, 4]]])
