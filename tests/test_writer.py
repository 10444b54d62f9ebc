"""Every way of writing gives the same bytes, and a writer keeps each feature to one kind of list."""

import io
import warnings
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from support import DTYPES, assert_same, loaded, random_bits, saved, seeds, stored, unframe, written

import lighttfr
from lighttfr import Field, Ragged, SchemaError

ENCODINGS = [None, "list", "raw", "tensor"]
SHAPES = [(), (), (0,), (1,), (3,), (2, 3), (1, 1)]
TEXTS = [["", "a\0", "é", "\x08"], [b"", b"a\0", b"\x08", lighttfr.serialize_tensor(1)]]


def pick(rng, options):
    return options[rng.integers(len(options))]


def random_splits(rng, count):
    return np.r_[0, np.cumsum(rng.integers(0, 4, count))]


def random_column(rng, count):
    """A column, and a Field that suits it or None."""
    dtype, shape = pick(rng, DTYPES), pick(rng, SHAPES)
    dense = random_bits(rng, dtype, (count, *shape))
    splits = random_splits(rng, count)
    rows = random_bits(rng, dtype, (splits[-1], *shape))
    match pick(rng, ["dense", "masked", "named", "ragged", "list", "steps", "uneven steps", "text", "numbers"]):
        case "dense":
            return dense, pick(rng, [None, Field(dtype, shape), Field(encoding="raw")])
        case "masked":
            mask = np.zeros(dense.shape, bool)
            mask[rng.random(count) < 0.3] = True
            return np.ma.masked_array(dense, mask), pick(rng, [None, Field(dtype, shape, optional=True)])
        case "named":
            return random_bits(rng, dtype, (count, 2, 3)), Field(dtype, ("height", "width"))
        case "ragged":
            return Ragged(rows, splits), pick(rng, [None, Field(dtype, (None, *shape))])
        case "list":
            return [row if rng.random() < 0.7 else None for row in Ragged(rows, splits)], None
        case "steps":
            return Ragged(rows, splits), Field(sequence=True)
        case "uneven steps":
            inner = random_splits(rng, splits[-1])
            return Ragged(Ragged(random_bits(rng, dtype, (inner[-1],)), inner), splits), None
        case "text":
            texts = pick(rng, TEXTS)
            return [pick(rng, [*texts, texts, None]) for _ in range(count)], None
    # A float comes first, since a writer cannot see the later ones.
    numbers = [0.1, *(pick(rng, [1, -7, 2**40, True, 2.5, 1e-40, None]) for _ in range(count - 1))]
    return numbers, pick(rng, [None, None, Field("float32"), Field("float64")])


def every_way(folder, columns, cuts, options):
    """The bytes from each way of writing. `cuts` divide the records where a way takes them in pieces."""
    examples = [{name: column[row] for name, column in columns.items()} for row in range(cuts[-1])]
    pieces = [{name: column[a:b] for name, column in columns.items()} for a, b in pairwise(cuts)]
    results = {"save": saved(columns, **options), "write": written(examples, **options)}

    lighttfr.save(folder / "saved.tfrecord", columns, shards=3, **options)
    results["shards"] = joined(lighttfr.shard_paths(folder / "saved.tfrecord", 3))

    target = io.BytesIO()
    with lighttfr.Writer(target, **options) as writer:
        for piece in pieces:
            writer.write_batch(piece)
    results["write_batch"] = target.getvalue()

    with lighttfr.ShardWriter(folder / "rolled.tfrecord", max_records=11, **options) as rolling:
        rolling.write(examples[0])
        rolling.write_batch({name: column[1:] for name, column in columns.items()})
    results["ShardWriter"] = joined(rolling.paths)

    for piece in pieces:
        lighttfr.save(folder / "appended.tfrecord", piece, mode="a", **options)
    results["append"] = joined([folder / "appended.tfrecord"])

    target = io.BytesIO()
    with lighttfr.RecordWriter(target) as records:
        for example in examples:
            records.write(lighttfr.encode(example, **options))
    results["encode"] = target.getvalue()
    return results


def joined(paths):
    return b"".join(Path(path).read_bytes() for path in paths)


def has_undeclared_integers(column, field):
    return field is None and isinstance(column, list) and any(isinstance(item, int) for item in column)


@pytest.mark.filterwarnings("ignore:.*too large for float32", "ignore:.*which no record has")
@pytest.mark.parametrize("seed", seeds(120, light=25))
def test_all_ways_of_writing_agree(tmp_path, seed):
    rng = np.random.default_rng(seed)
    count = pick(rng, [3, 12, 30])
    features = {name: random_column(rng, count) for name in "abc"[: rng.integers(1, 4)]}
    columns = {name: column for name, (column, _) in features.items()}
    schema = {name: field for name, (_, field) in features.items() if field}
    options = {"schema": schema, "encoding": pick(rng, ENCODINGS), "plain": rng.random() < 0.15}
    cuts = sorted({0, count, *rng.integers(1, count, 2).tolist()})
    results = every_way(tmp_path, columns, cuts, options)
    if any(has_undeclared_integers(*feature) for feature in features.values()):
        # These do not know that a float came before: `encode` has no memory, and plain raw bytes have no dtype.
        del results["encode"]
        if options["plain"] and options["encoding"] == "raw":
            del results["append"]
    assert len(unframe(results["save"])) == count
    assert [way for way, data in results.items() if data != results["save"]] == []


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("first", [1.5, np.float32(1.5), 1.5j, np.complex64(1.5j)])
def test_an_integer_after_a_float_takes_its_dtype_in_every_encoding(tmp_path, first, encoding):
    column = [first, 2, True, np.uint8(3)]
    expected = np.array(column, np.asarray(first).dtype)
    results = every_way(tmp_path, {"x": column}, [0, 1, 4], {"encoding": encoding})
    del results["encode"]
    assert set(results.values()) == {saved({"x": expected}, encoding=encoding)}
    assert_same(loaded(results["write"])["x"], expected)
    for attempt in (lambda: saved({"x": [first, 2**53 + 1]}), lambda: written([{"x": first}, {"x": 2**53 + 1}])):
        with pytest.raises(SchemaError, match="does not fit"):
            attempt()


@pytest.mark.parametrize("encoding", ["raw", "tensor"])
def test_appending_to_a_feature_list_promotes_integers_too(path, encoding):
    options = {"schema": {"x": Field(sequence=True)}, "encoding": encoding}
    for steps in ([1.5], [2, 3]):
        lighttfr.save(path, {"x": [steps]}, mode="a", **options)
    assert path.read_bytes() == saved({"x": [[1.5], [2.0, 3.0]]}, **options)


@pytest.mark.filterwarnings("ignore::lighttfr.TFRecordWarning")
@pytest.mark.parametrize(
    ("column", "encoding", "dtype"),
    [([1, 2**63 + 1], None, "uint64"), ([2**63 + 1, 1], "raw", "uint64"), ([2, 1.5], "raw", "float64")],
)
def test_a_dtype_that_only_the_whole_column_shows_can_be_declared(column, encoding, dtype):
    examples = [{"x": value} for value in column]
    data = saved({"x": column}, encoding=encoding)
    assert_same(loaded(data)["x"], np.array(column, dtype))
    assert [value.item() for value in loaded(written(examples, encoding=encoding))["x"]] == column
    assert written(examples, encoding=encoding, schema={"x": Field(dtype)}) == data


@pytest.mark.parametrize(
    ("column", "field"),
    [
        ([2**63, -1], Field()),
        ([0.5, 2**53 + 1], Field("float64")),
        ([1.0, 2**53 + 1], Field("int64")),
        ([np.float32(1), 2**24 + 1], Field("float64")),
    ],
)
def test_a_column_that_no_dtype_holds_is_saved_as_a_writer_writes_it(column, field):
    schema = {"x": field}
    assert saved({"x": column * 5}, schema=schema) == written([{"x": value} for value in column * 5], schema=schema)


def test_a_float_beyond_float32_is_exact_and_warns_once():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        data = written([{"x": 1e300}, {"x": -1e39}])
    assert len(caught) == 1
    assert caught[0].filename.endswith("support.py")
    assert loaded(data)["x"].tolist() == [1e300, -1e39]


def test_columns_of_unequal_length_write_nothing(path):
    with pytest.raises(SchemaError, match="'x' has 85 but 'y' has 84"):
        lighttfr.save(path, {"x": np.zeros(85), "y": np.zeros(84)})
    assert list(path.parent.iterdir()) == []


def test_a_writer_holds_each_feature_to_its_kind():
    assert loaded(written([{"x": 20.5}, {"x": 20}]))["x"].tolist() == [20.5, 20.0]
    assert loaded(written([{"x": np.float32(1)}, {"x": [2, 3]}]))["x"].dtype == np.float32
    assert saved({"x": [20, 20.5]}) == written([{"x": 20.0}, {"x": 20.5}])
    assert stored(unframe(written([{"x": [1, 2]}, {"x": np.uint8([3, 4])}]))[1])["x"] == [3, 4]
    with pytest.raises(SchemaError, match=r"schema=\{'x': Field\('float64'\)\}"):
        written([{"x": 20}, {"x": 20.5}])


@pytest.mark.parametrize("size", [20, 100_000])
def test_what_is_refused_leaves_no_trace(size):
    target = io.BytesIO()
    with lighttfr.Writer(target, schema={"small": Field("int8")}) as writer:
        with pytest.raises(SchemaError):
            writer.write({"a": 1, "small": 300})
        with pytest.raises(SchemaError, match="300 does not fit int8") as caught:
            writer.write_batch({"a": np.zeros(size, int), "small": np.r_[np.zeros(size - 1, int), 300]})
        assert (caught.value.index, caught.value.feature) == (size - 1, "small")
        writer.write({"a": 1.5, "small": 3})
    assert_same(loaded(target.getvalue()), {"a": np.array([1.5]), "small": np.int8([3])})


@pytest.mark.parametrize("way", ["write", "write_batch", "shards", "save", "build"])
def test_a_name_in_the_schema_that_no_record_has_is_warned_of_at_the_end(tmp_path, way):
    path, schema = tmp_path / "a", {"lable": lighttfr.Field("int32"), "x": lighttfr.Field("int32")}
    with pytest.warns(lighttfr.TFRecordWarning, match="names 'lable', which no record has") as caught:
        if way == "save":
            lighttfr.save(path, {"label": [1], "x": [2]}, schema=schema)
        elif way == "build":
            lighttfr.build(path, [{"label": 1, "x": 2}], dict, schema=schema)
        else:
            with (lighttfr.ShardWriter if way == "shards" else lighttfr.Writer)(path, schema=schema) as writer:
                writer.write_batch({"x": [2]}) if way == "write_batch" else writer.write({"x": 2, "lable": None})
                assert not caught
            writer.close()
    assert len(caught) == 1


def test_no_warning_for_a_name_that_the_file_had_or_where_nothing_was_written(tmp_path):
    schema = {"x": lighttfr.Field("int32"), "y": lighttfr.Field()}
    lighttfr.Writer(tmp_path / "a", schema=schema).close()
    lighttfr.save(tmp_path / "a", [{"x": 1}, {"y": []}], schema=schema)
    lighttfr.save(tmp_path / "a", [{"y": 1}], schema=schema, mode="a")
    with pytest.raises(KeyError), lighttfr.Writer(tmp_path / "b", schema=schema) as writer:
        writer.write({"x": 1})
        raise KeyError
    assert lighttfr.count(tmp_path / "a") == 3
