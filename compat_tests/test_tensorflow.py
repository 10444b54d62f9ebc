"""The real TensorFlow reads what we write, we read what it writes, and the bytes are the same."""

import runpy
import subprocess
import sys
import warnings

import numpy as np
import pytest
from pages import ROOT, run_page
from support import TENSOR_DTYPES, assert_same, random_bits

import lighttfr
from lighttfr import Field

tf = pytest.importorskip("tensorflow")
Fixed = tf.io.FixedLenFeature
COMPRESSIONS = ["", "GZIP", "ZLIB"]


def tf_feature(values):
    values = np.ravel(values).tolist() if isinstance(values, np.ndarray | np.generic) else values
    name = {bytes: "bytes_list", float: "float_list", int: "int64_list"}[type(values[0])]
    return tf.train.Feature(**{name: {"value": values}})


def tf_example(features):
    features = tf.train.Features(feature={name: tf_feature(values) for name, values in features.items()})
    return tf.train.Example(features=features).SerializeToString(deterministic=True)


def tf_write(path, payloads, compression="", level=None):
    with tf.io.TFRecordWriter(str(path), tf.io.TFRecordOptions(compression, compression_level=level)) as writer:
        for payload in payloads:
            writer.write(payload)
    return path


def tf_read(path, compression=""):
    return list(tf.data.TFRecordDataset(str(path), compression).as_numpy_iterator())


def tf_parse(path, spec, compression=""):
    return tf.io.parse_example(tf_read(path, compression), spec)


def ordinary(dtype, shape):
    """Values that survive TensorFlow's way through Python floats."""
    rng = np.random.default_rng(0)
    column = random_bits(rng, dtype, shape)
    return rng.normal(size=shape).astype(column.dtype) if "float" in dtype or "complex" in dtype else column


def as_list(column):
    if column.dtype.kind == "c":
        return column.view(column.real.dtype).astype(np.float32)
    return column.astype(np.float32 if "float" in column.dtype.name else np.int64)


@pytest.mark.parametrize("compression", COMPRESSIONS)
@pytest.mark.parametrize("encoding", ["list", "raw", "tensor"])
@pytest.mark.parametrize("dtype", TENSOR_DTYPES)
def test_both_directions(tmp_path, dtype, encoding, compression):
    column = ordinary(dtype, (10, 2, 3))
    ours = tmp_path / "ours"
    lighttfr.save(ours, {"x": column}, encoding=encoding, compression=compression)
    if encoding == "list":
        rows = as_list(column)
        assert_same(tf_parse(ours, {"x": Fixed(rows.shape[1:], rows.dtype)}, compression)["x"].numpy(), rows)
    else:
        strings = tf_parse(ours, {"x": Fixed([], tf.string)}, compression)["x"]
        if encoding == "tensor":
            rows = [[tf.io.serialize_tensor(row).numpy()] for row in column]
            assert_same(np.stack([tf.io.parse_tensor(string, column.dtype) for string in strings]), column)
        else:
            rows = [[row.tobytes()] for row in column]
            readable = dtype.removeprefix("u") if dtype in ("uint32", "uint64") else dtype
            assert_same(tf.io.decode_raw(strings, readable).numpy().view(column.dtype).reshape(column.shape), column)

    theirs = tf_write(tmp_path / "theirs", [tf_example({"x": row}) for row in rows], compression)
    lighttfr.save(ours, {"x": column}, encoding=encoding, compression=compression, plain=True)
    assert ours.read_bytes() == theirs.read_bytes()
    if encoding == "list" and dtype in ("float64", "complex128"):
        column = column.astype({"float64": "float32", "complex128": "complex64"}[dtype]).astype(dtype)
    schema = None if encoding == "tensor" else {"x": Field(dtype, (2, 3), encoding=encoding)}
    assert_same(lighttfr.load(theirs, schema=schema)["x"], column)


@pytest.mark.parametrize(("compression", "level"), [("", None), ("GZIP", None), ("GZIP", 1), ("GZIP", 9), ("ZLIB", 4)])
def test_large_files_with_companions_are_byte_identical(tmp_path, compression, level):
    rng = np.random.default_rng(0)
    columns = {"a": rng.random((4000, 2, 50), np.float32), "ab": rng.integers(-9, 9**9, 4000), "s": ["é"] * 4000}
    lighttfr.save(tmp_path / "ours", columns, compression=compression, compression_level=level)
    constant = {"a:shape": [2, 50], "s": ["é".encode()], "s:dtype": [b"str"]}
    payloads = (tf_example({"a": a, "ab": ab, **constant}) for a, ab in zip(columns["a"], columns["ab"], strict=True))
    assert (tmp_path / "ours").read_bytes() == tf_write(tmp_path / "theirs", payloads, compression, level).read_bytes()


@pytest.mark.parametrize("dtype", [*TENSOR_DTYPES, "bytes"])
def test_tensors(dtype):
    for shape in [(), (1,), (0, 2), (200, 3)]:
        array = np.full(shape, b"a\0b", object) if dtype == "bytes" else np.asarray(ordinary(dtype, shape))
        assert lighttfr.serialize_tensor(array) == tf.io.serialize_tensor(array).numpy()
        assert_same(lighttfr.parse_tensor(tf.make_tensor_proto(array).SerializeToString()), array)


def test_an_empty_list_parses_as_any_kind(path):
    lighttfr.save(path, {"boxes": [[], [1, 2]]})
    boxes = tf_parse(path, {"boxes": tf.io.VarLenFeature(tf.int64)})["boxes"]
    assert tf.RaggedTensor.from_sparse(boxes).to_list() == [[], [1, 2]]


def test_sequence_examples_both_ways(tmp_path):
    records = [
        {"id": 1, "pose": np.float32([[1, 2], [3, 4]]), "words": [[b"a"], [], [b"b", b"c"]]},
        {"id": 2, "pose": np.float32([[5, 6]]), "words": [[b"d", b"e"]]},
    ]
    with lighttfr.Writer(tmp_path / "ours", schema=dict.fromkeys(["pose", "words"], Field(sequence=True))) as writer:
        for record in records:
            writer.write(record)
    spec = {"pose": tf.io.FixedLenSequenceFeature([2], tf.float32), "words": tf.io.RaggedFeature(tf.string)}
    context, lists, lengths = tf.io.parse_sequence_example(
        tf_read(tmp_path / "ours"), {"id": Fixed([], tf.int64)}, spec
    )
    assert (context["id"].numpy().tolist(), lengths["pose"].numpy().tolist()) == ([1, 2], [2, 1])
    assert lists["words"].to_list() == [record["words"] for record in records]

    def steps(rows):
        return {"feature": [tf_feature(row) if len(row) else tf.train.Feature() for row in rows]}

    messages = [
        tf.train.SequenceExample(
            context={"feature": {"id": tf_feature([record["id"]])}},
            feature_lists={"feature_list": {name: steps(record[name]) for name in spec}},
        )
        for record in records
    ]
    columns = lighttfr.load(tf_write(tmp_path / "theirs", [message.SerializeToString() for message in messages]))
    assert_same(columns["pose"].to_padded(0), lists["pose"].numpy())
    assert columns["words"].to_list() == lists["words"].to_list()


@pytest.mark.parametrize("compression", COMPRESSIONS)
def test_tensorflow_reads_every_record_after_appends_and_crashes(path, compression):
    rng = np.random.default_rng(0)
    payloads = [rng.bytes(262_100)]
    tf_write(path, payloads, compression)
    for crash in (None, "unfinished", "torn", None, "zeros", None):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", lighttfr.TFRecordWarning)
            lighttfr.RecordWriter(path, "a").close()
        with lighttfr.RecordWriter(path, "a") as writer:
            payloads.append(rng.bytes(20))
            writer.write(payloads[-1])
            writer.flush()
            flushed = path.stat().st_size
            if crash:
                writer.write(rng.bytes(500))
        if crash:
            kept = path.read_bytes()[: flushed + 200 * (crash != "unfinished")]
            path.write_bytes(kept + bytes(4096 * (crash == "zeros")))
    assert tf_read(path, compression) == payloads


@pytest.mark.parametrize("imports", ["tensorflow, lighttfr.example_pb2", "lighttfr.example_pb2, tensorflow"])
def test_both_import_orders(imports):
    check = "assert tensorflow.train.Example.FromString(lighttfr.encode({'a': 1})).features.feature['a']"
    subprocess.run([sys.executable, "-c", f"import {imports}; {check}; lighttfr.decode(b'')"], check=True)


def run(script):
    return runpy.run_path(str(ROOT / "examples" / script))


def test_coordinates(scratch):
    made = run("coordinates.py")
    spec = {"train/coord2d": Fixed([2, 10], tf.float32), "train/coord3d": Fixed([3, 10], tf.float32)}
    for name, column in tf_parse("coordinates.tfrecord", spec).items():
        assert_same(column.numpy(), made[name.removeprefix("train/")].astype(np.float32))
    for name, column in tf_parse("axes.tfrecord", dict.fromkeys(made["axes"], Fixed([10], tf.float32))).items():
        assert_same(column.numpy(), made["axes"][name].astype(np.float32))


def test_columns(scratch):
    data = {name: as_list(column) for name, column in run("columns.py")["data"].items()}
    rows = tf_parse("rows.tfrecord", {name: Fixed(column.shape[1:], column.dtype) for name, column in data.items()})
    whole = tf_parse("whole.tfrecord", {name: Fixed(column.shape, column.dtype) for name, column in data.items()})
    for name, column in data.items():
        assert_same([rows[name].numpy(), whole[name].numpy()[0]], [column, column])


def test_raw_bytes(scratch):
    example = run("raw_bytes.py")["example"]
    for name, strings in tf_parse("raw.tfrecord", dict.fromkeys(example, Fixed([], tf.string))).items():
        assert_same(tf.io.decode_raw(strings[0], example[name].dtype).numpy(), example[name].ravel())


def test_serialized_tensors(scratch):
    matrices = run("tensors.py")["matrices"]
    strings = tf_parse("tensors.tfrecord", {"matrix": Fixed([], tf.string)})["matrix"]
    assert_same(np.stack([tf.io.parse_tensor(string, tf.float64) for string in strings]), matrices)
    tf_write("theirs", [tf_example({"matrix": [tf.io.serialize_tensor(matrix).numpy()]}) for matrix in matrices])
    assert_same(lighttfr.load("theirs"), {"matrix": matrices})


def test_shapes(scratch):
    made = run("shapes.py")
    columns = made["columns"]
    spec = {name: Fixed([2, 2, 2], column.dtype) for name, column in columns.items()}
    parsed = tf_parse(scratch / "lighttfr-example/shapes.tfrecord", spec)
    assert_same({name: parsed[name].numpy() for name in sorted(parsed)}, columns)
    tf_write("theirs", [tf_example({name: column[row] for name, column in columns.items()}) for row in range(10)])
    assert_same(lighttfr.load("theirs", schema=made["schema"]), columns)


def test_the_tensorflow_page(scratch):
    ran, skipped = run_page(ROOT / "docs/tensorflow.md")
    assert ran > 0 == skipped


@pytest.mark.parametrize("compression", ["GZIP", "ZLIB"])
@pytest.mark.parametrize(("level", "workers"), [(None, 2), ("fast", 1), ("fast", 2)])
def test_files_from_several_threads_or_from_isal_are_read_whole_also_after_an_append(path, compression, level, workers):
    rng = np.random.default_rng(0)
    payloads = [rng.integers(0, 9, 150_000, np.uint8).tobytes() for _ in range(40)]
    for part in (payloads[:30], payloads[30:]):
        options = {"compression": compression.lower(), "compression_level": level, "workers": workers}
        with lighttfr.RecordWriter(path, "a", **options) as writer:
            for payload in part:
                writer.write(payload)
    assert tf_read(path, compression) == payloads


def test_a_block_of_feature_lists_has_tensorflows_bytes(path):
    rng = np.random.default_rng(0)
    lengths = rng.integers(1, 200, 60)
    columns = {
        "item": [rng.integers(-5, 10**6, steps) for steps in lengths],
        "context": [rng.random((steps, 7), np.float32) for steps in lengths],
        "frame": [[rng.bytes(128) for _ in range(steps)] for steps in lengths],
    }
    lighttfr.save(
        path, columns | {"id": np.arange(60)}, schema=dict.fromkeys(columns, Field(sequence=True)), plain=True
    )
    for row, payload in enumerate(tf_read(path)):
        lists = {
            name: {"feature": [tf_feature([step] if isinstance(step, bytes) else step) for step in column[row]]}
            for name, column in columns.items()
        }
        context = {"feature": {"id": tf_feature([row])}}
        expected = tf.train.SequenceExample(context=context, feature_lists={"feature_list": lists})
        assert payload == expected.SerializeToString(deterministic=True)
    assert row == 59
