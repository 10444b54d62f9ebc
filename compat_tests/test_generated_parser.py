"""TensorFlow runs the generated parsers, and gets the values that we get."""

import json

import numpy as np
import pytest

import lighttfr
from lighttfr import Field, Ragged, example_pb2
from lighttfr.codegen import tf_parser

tf = pytest.importorskip("tensorflow")
ml_dtypes = pytest.importorskip("ml_dtypes")

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
DTYPES = ["bool", *INTEGERS, "float16", "bfloat16", "float32", "float64", "complex64", "complex128", "datetime64[ns]"]
ENCODINGS = ["list", "raw", "tensor"]
# A shape for each of three records; None leaves the feature out.
SHAPES = {
    "scalar": [(), (), ()],
    "one": [(1,), (1,), (1,)],
    "matrix": [(2, 3), (2, 3), (2, 3)],
    "empty": [(2, 0), (2, 0), (2, 0)],
    "vector": [(3,), (0,), ()],
    "rows": [(1, 2), (0, 2), None],
    "image": [(1, 2, 3), None, (2, 1, 3)],
    "rank": [(), (2, 2), (3,)],
    "optional": [(2,), None, (2,)],
    "optional scalar": [None, (), ()],
}
# A list is the shapes of uneven steps.
STEP_SHAPES = {
    "scalars": [(3,), (1,), (0,)],
    "matrices": [(2, 2, 3), (0, 2, 3), None],
    "empty": [(2, 0), (1, 0), (3, 0)],
    "uneven": [[(2,), (0,), (1,)], (2, 2), None],
    "uneven rows": [[(2, 3), (1, 3)], (1, 1, 3), (0, 1, 3)],
    "widths": [(2, 2, 1), (1, 2, 3), (0, 2, 2)],
    "all vary": [[(2, 3), (1, 3)], (2, 1, 2), None],
}


def values(dtype, shape, seed=0):
    random = np.random.default_rng(seed)
    if dtype in ("bytes", "str"):
        words = ["", "é\0", "abc"] if dtype == "str" else [b"", b"\xff\0", b"abc"]
        return np.array(words, object)[random.integers(3, size=shape), ...]
    dtype = np.dtype(ml_dtypes.bfloat16 if dtype == "bfloat16" else dtype)
    if dtype.kind in "iuM":
        return np.frombuffer(random.bytes(dtype.itemsize * int(np.prod(shape))), dtype).reshape(shape)
    real, imaginary = random.normal(size=(2, *shape))
    return np.asarray(real > 0 if dtype.kind == "b" else real + 1j * imaginary if dtype.kind == "c" else real, dtype)


def parsed(path, schema, compression=None):
    module = {}
    exec(tf_parser(schema), module)
    dataset = tf.data.TFRecordDataset(str(path), compression_type=(compression or "").upper())
    return dataset.map(tf.autograph.experimental.do_not_convert(module["parse"]))


def assert_same(theirs, ours, name):
    if isinstance(theirs, tf.RaggedTensor):
        assert theirs.nrows() == len(ours), name
        cuts = theirs.row_splits.numpy()
        for start, stop, step in zip(cuts[:-1], cuts[1:], ours, strict=True):
            assert_same(theirs.values.numpy()[start:stop], step, name)
        return
    theirs = theirs.numpy() if tf.is_tensor(theirs) else theirs
    theirs, ours = (np.asarray(x, object if isinstance(x, bytes | str) else None) for x in (theirs, ours))
    assert theirs.shape == ours.shape, name
    if ours.dtype == object:
        assert list(theirs.flat) == [x.encode() if isinstance(x, str) else x for x in ours.flat], name
    else:
        assert theirs.dtype == (np.int64 if ours.dtype.kind in "mM" else ours.dtype), name
        assert theirs.tobytes() == ours.tobytes(), name


def check(path, schema=None, compression=None):
    reader = lighttfr.Reader(path, schema=schema)
    list(reader)
    dataset = parsed(path, reader.schema, compression)
    for theirs, ours in zip(dataset, reader, strict=True):
        assert ours.keys() <= theirs.keys()
        for name in reader.schema:
            is_present = theirs.get(name + ":present")
            assert is_present is None or bool(is_present) == (name in ours), name
            if name in ours:
                assert_same(theirs[name], ours[name], name)
            else:
                assert is_present is not None or tf.size(theirs[name]) == 0, name
    return dataset


def write(path, examples, **options):
    with lighttfr.Writer(path, **options) as writer:
        for example in examples:
            writer.write(example)


def write_grid(path, dtypes, encoding, shapes, sequence):
    def value(dtype, shape, seed):
        if not isinstance(shape, list):
            return None if shape is None else values(dtype, shape, seed)
        steps = [values(dtype, step, seed) for step in shape]
        return Ragged(np.concatenate(steps), np.cumsum([0, *map(len, steps)]))

    cases = {f"{dtype} {label}": (dtype, label) for dtype in dtypes for label in shapes}
    if encoding == "tensor":
        cases = {name: case for name, case in cases.items() if "datetime" not in name}
    examples = [{name: value(d, shapes[label][i], i) for name, (d, label) in cases.items()} for i in range(3)]
    schema = {name: Field(dtype, encoding=encoding, sequence=sequence) for name, (dtype, _) in cases.items()}
    write(path, examples, schema=schema)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_dtype_grid(path, encoding):
    write_grid(path, DTYPES + ["bytes", "str"] * (encoding != "raw"), encoding, SHAPES, sequence=False)
    check(path)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_feature_lists(path, encoding):
    dtypes = ["uint64", "float64", "complex128", "bytes"] if encoding == "list" else ["uint32"]
    write_grid(path, dtypes, encoding, STEP_SHAPES, sequence=True)
    check(path)


def test_default_encodings_batch_with_static_shapes(path):
    columns = {dtype: values(dtype, (4, 2, 3)) for dtype in DTYPES} | {"scalar": values("uint8", (4,))}
    lighttfr.save(path, columns | {"optional": np.ma.masked_equal([1.5, 0, 0, 2.5], 0)})
    dataset = check(path)
    assert {dataset.element_spec[dtype].shape for dtype in DTYPES} == {tf.TensorShape([2, 3])}
    batch = next(iter(dataset.batch(4)))
    assert batch["optional"].numpy().tolist() == [1.5, 0, 0, 2.5]
    assert batch["optional:present"].numpy().tolist() == [True, False, False, True]


@pytest.mark.filterwarnings("ignore::lighttfr.TFRecordWarning")
def test_both_forms_of_float64(path):
    rows = [[0.1, 1700000000.123], [1e300, 0.1], [5e-324, -1e-40], [np.nan, -np.inf], [-0.0, 2.0**-126]]
    write(path, [{"x": row, "first": row[0]} for row in rows] + [{"x": np.float32([0.1, 2]), "first": 1.0}])
    records = [example_pb2.Example.FromString(payload) for payload in lighttfr.RecordReader(path)]
    assert {len(record.features.feature["x:float64"].bytes_list.value[0]) for record in records[:-1]} == {8, 16}
    doubles = np.array([record["x"] for record in parsed(path, lighttfr.Reader(path).schema)])
    assert doubles.tobytes() == lighttfr.load(path)["x"].tobytes()


@pytest.mark.parametrize("sequence", [False, True])
def test_odd_names(path, sequence):
    names = ["", "a b", "a/b", "é\U0001f600", "'\"\\", '"""\nraise SystemExit', "{x}", "\0", "x", "x:present", "tf"]
    examples = [dict.fromkeys(names, (0.1, 0.2)), dict.fromkeys(names[:-3], (0.3, 0.4)) | {"x:present": (1.0, 2.0)}]
    write(path, examples, schema={name: Field(sequence=sequence) for name in names})
    first = next(iter(parsed(path, lighttfr.Reader(path).schema)))
    assert [first[name].numpy().tolist() for name in names] == [[0.1, 0.2]] * len(names)


@pytest.mark.parametrize("stored_name", ["x", "x:steps"])
def test_list_named_like_a_context_feature(path, stored_name):
    message = example_pb2.SequenceExample()
    message.context.feature["x"].float_list.value.append(1.5)
    message.feature_lists.feature_list[stored_name].feature.add().int64_list.value.append(7)
    with lighttfr.RecordWriter(path) as writer:
        writer.write(message.SerializeToString())
    assert next(iter(check(path)))["x:steps"].numpy().tolist() == [7]


def test_declared_schema_of_a_plain_file(path):
    schema = {
        "image": Field("uint8", ("height", "width", 3)),
        "map": Field("float32", "map_shape", encoding="raw"),
        "boxes": Field("float32", (None, 4)),
        "frames": Field("int16", (None, "width"), sequence=True),
        "weight": Field("float64", (2,), default=float("nan")),
        "name": Field("str", (), default="it's\n"),
        "span": Field("int32", (2,), default=[1, 2]),
    }
    examples = [
        {"image": values("uint8", (n, n + 1, 3)), "map": values("float32", (n, 2)), "boxes": values("float32", (n, 4))}
        | {"frames": values("int16", (2, n + 1))}
        for n in (1, 2)
    ]
    write(path, [examples[0] | {"weight": [1, 2], "name": "a", "span": [3, 4]}, examples[1]], schema=schema, plain=True)
    check(path, schema)


@pytest.mark.parametrize(
    ("field", "value"),
    [
        (Field("uint16", (None,)), np.zeros(4, np.uint8)),
        (Field("float32", (None, 4)), np.zeros((4, 3), np.float32)),
        (Field("int64", (2,), optional=True), [1, 2, 3]),
        (Field("uint8", (None, 2), sequence=True), Ragged(np.zeros(4, np.uint8), [0, 1, 4])),
    ],
)
def test_a_record_that_contradicts_the_schema_is_an_error(path, field, value):
    write(path, [{"x": value}], schema={"x": Field(sequence=field.sequence)})
    with pytest.raises(tf.errors.InvalidArgumentError):
        list(parsed(path, {"x": field}))


@pytest.mark.filterwarnings("ignore::lighttfr.TFRecordWarning")
def test_corpus(corpus):
    files = [file for file in json.loads((corpus / "manifest.json").read_text()) if "example" in file["payload"]]
    assert files
    for file in files:
        path = corpus / file["path"]
        check(path, compression=lighttfr.RecordReader(path).compressions[0])
