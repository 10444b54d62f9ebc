"""The same code under TensorFlow and under `lighttfr.compat` gives the same files, values and refusals."""

import itertools
import runpy
from pathlib import Path

import numpy as np
import pytest
from comparison import assert_alike, described, evaluator, outcome

from lighttfr import compat

tf = pytest.importorskip("tensorflow")

SCRIPTS = sorted((Path(__file__).parent / "scripts").glob("*.py"))
DTYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 half bfloat16 float32 double complex64 complex128"


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.stem)
def test_script(script, tmp_path, monkeypatch):
    def run(name, import_line):
        folder, copy = tmp_path / name, tmp_path / f"{name}.py"
        folder.mkdir()
        monkeypatch.chdir(folder)
        monkeypatch.setenv("HOME", str(folder))
        copy.write_text(script.read_text("utf-8").replace("import tensorflow as tf", import_line), "utf-8")
        names = runpy.run_path(str(copy))
        assert (names["tf"].constant is compat.constant) == (name == "ours")
        files = filter(Path.is_file, folder.rglob("*"))
        return described(names["results"]), {file.relative_to(folder): file.read_bytes() for file in files}

    values, files = run("ours", "from lighttfr import compat as tf")
    assert files
    assert (values, files) == run("theirs", "import tensorflow as tf")


def feature(kind, *values):
    return tf.train.Feature(**{kind: {"value": values}})


FEATURES = {
    "no kind": tf.train.Feature(),
    "empty": feature("int64_list"),
    "one": feature("int64_list", -1),
    "two": feature("int64_list", 1, 2**40),
    "four": feature("int64_list", 1, 2, 3, 4),
    "no floats": feature("float_list"),
    "floats": feature("float_list", 0.1, 2),
    "strings": feature("bytes_list", b"a\0", b""),
}
SPECS = [
    "FixedLenFeature([], tf.int64)",
    "FixedLenFeature([], tf.int64, 7)",
    "FixedLenFeature(2, tf.int64)",
    "FixedLenFeature([2], tf.int64, 7)",
    "FixedLenFeature([2, 2], tf.int64, [1, 2, 3, 4])",
    "FixedLenFeature([], tf.int64, 1.5)",
    "FixedLenFeature([2], tf.float32, [1, 2])",
    "FixedLenFeature([2], tf.string, ['é', b''])",
    "FixedLenFeature([None], tf.int64)",
    "FixedLenFeature([-1, 2], tf.int64)",
    "FixedLenFeature([0], tf.int64)",
    "FixedLenFeature([2], tf.float64)",
    "FixedLenFeature([], tf.int32)",
    "FixedLenSequenceFeature([], tf.int64)",
    "FixedLenSequenceFeature([], tf.int64, True)",
    "FixedLenSequenceFeature([2], tf.int64, True)",
    "FixedLenSequenceFeature([2], tf.int64, True, -1)",
    "FixedLenSequenceFeature([2], tf.int64, True, [1, 2])",
    "FixedLenSequenceFeature([], tf.string, True)",
    "VarLenFeature(tf.int64)",
    "VarLenFeature(tf.float32)",
    "VarLenFeature(tf.string)",
    "RaggedFeature(tf.int64)",
    "RaggedFeature(tf.float32, row_splits_dtype=tf.int64)",
    "RaggedFeature(tf.string, 'x')",
]
EXAMPLES = {"missing": b""} | {
    name: tf.train.Example(features=tf.train.Features(feature={"x": value})).SerializeToString()
    for name, value in FEATURES.items()
}


def sequence_example(steps):
    lists = tf.train.FeatureLists(feature_list={"x": tf.train.FeatureList(feature=[FEATURES[step] for step in steps])})
    return tf.train.SequenceExample(feature_lists=lists).SerializeToString()


SEQUENCES = {"missing": b""} | {
    str(steps): sequence_example(steps)
    for steps in [(), *((name,) for name in FEATURES), ("two", "two"), ("two", "four")]
}
PARSERS = {
    "single": (EXAMPLES, lambda io, record, spec: io.parse_single_example(record, spec)),
    "batch": (EXAMPLES, lambda io, record, spec: io.parse_example([record, EXAMPLES["two"]], spec)),
    "empty batch": ({"none": None}, lambda io, _, spec: io.parse_example(np.array([], object), spec)),
    "context": (EXAMPLES, lambda io, record, spec: io.parse_single_sequence_example(record, spec)),
    "lists": (SEQUENCES, lambda io, record, spec: io.parse_single_sequence_example(record, None, spec)),
}


@pytest.mark.parametrize(("parser", "spec"), list(itertools.product(PARSERS, SPECS)))
def test_parsing(parser, spec):
    records, parse = PARSERS[parser]

    def outcomes(module):
        specs = {"x": eval(f"tf.io.{spec}", {"tf": module})}
        return {name: outcome(lambda m, r=record: parse(m.io, r, specs), module) for name, record in records.items()}

    assert outcomes(compat) == outcomes(tf)


@pytest.mark.parametrize("dtype", DTYPES.split())
@pytest.mark.parametrize(
    "code",
    [
        "tf.io.serialize_tensor(np.arange(6).reshape(2, 3).astype(dtype.as_numpy_dtype).T)",
        "tf.io.parse_tensor(tf.io.serialize_tensor(np.ones((), dtype.as_numpy_dtype)), dtype)",
        "tf.io.decode_raw([bytes([0, 1] * 16)] * 3, dtype)",
        "tf.io.decode_raw(bytes([0, 1] * 16), dtype, little_endian=False)",
        "tf.constant(np.array([1, 0]), dtype)",
    ],
)
def test_dtypes(code, dtype):
    assert_alike(lambda module: eval(code, {"tf": module, "np": np, "dtype": getattr(module, dtype)}))


EXPRESSIONS = r"""
[tf.constant(x) for x in (0, 2**31, -2**31, 0.1, 1j, True, "é", b"a\0", [], [[1, 2.5]], [b"a\0", "b"], range(3))]
[tf.constant(x) for x in (np.float64(0.1), [np.ones(2)], np.array([b"a"]), np.array(["é"]), np.ones(2, ">i2"))]
tf.convert_to_tensor([tf.constant(1.5), tf.constant(2.5)])
tf.constant(1.5, tf.int32)
tf.constant("a", tf.int32)
tf.constant(1, tf.string)
tf.constant([], tf.string)
tf.constant(None)
tf.constant([[1], [2, 3]])
tf.constant(np.array([1.5]), tf.int32)
tf.constant(0.1, tf.float64)
tf.constant([2**63 + 1, 1], tf.uint64)
tf.constant([1.0, np.float64(2)])
tf.constant(7, shape=[2, 2])
tf.constant([1, 2, 3, 4], shape=(2, 2))
tf.constant([1, 2, 3], shape=[2, 2])
tf.convert_to_tensor(np.ones(2), np.float32)
tf.convert_to_tensor(tf.constant(1), tf.float32)
tf.convert_to_tensor(1.5, dtype_hint=tf.int32)
[tf.constant([2.0, 3.0]) / 2, 1 - tf.constant(3), tf.constant([b"a", b"b"]) == b"a", list(tf.constant([b"a"]))]
[int(tf.constant(2)), float(tf.constant(0.5)), "ab"[tf.constant(1)], len(tf.constant([1])), np.array(tf.constant([1]))]
[tf.constant([[1]]).shape == (1, 1), tf.constant([1]).shape == [1]]
[tf.constant(1).dtype == tf.int32, tf.int8 == np.int8]
[str(tf.constant([1, 2])), str(tf.constant("a")), f"{tf.constant(0.5):.2f}", repr(tf.float32), str(tf.string)]
tf.reshape(range(6), [tf.constant(2), -1])
tf.reshape([1], [])
tf.reshape([1, 2, 3], [2, -1])
tf.reshape([1, 2], [-2])
[tf.cast(x, tf.int32) for x in ([1.7, -1.7], 2**40 + 1, np.array([True]), tf.constant(3, tf.uint8), 1 + 2j)]
[tf.cast(0.1, tf.float64), tf.cast(np.array([300, -1]), "uint8"), tf.cast([0, 2], tf.bool), tf.cast("a", tf.string)]
tf.cast(tf.SparseTensor([[0]], [1.5], [2]), tf.int64)
tf.cast("1", tf.int32)
[tf.shape(np.ones((2, 3))), tf.shape(1), tf.shape([1], tf.int64), tf.constant([[1]]).get_shape()[:1].as_list()]
[tf.squeeze([[[1], [2]]]), tf.squeeze([[[1], [2]]], -1), tf.squeeze([[1]], [0]), tf.expand_dims([1], -1)]
tf.squeeze([1, 2], 0)
[tf.is_tensor(x) for x in (tf.constant("a"), tf.SparseTensor([[0]], [1], [1]), tf.strings.split([""]), np.ones(1), b"")]
[(s.ndims, s.num_elements()) for s in (tf.constant([1, 2])[:, tf.newaxis].shape, tf.TensorShape([None, 2]))]
[(d.is_floating, d.is_integer) for d in (tf.half, tf.bfloat16, tf.uint8, tf.int64, tf.bool, tf.string, tf.complex64)]
tf.version.VERSION == tf.compat.v1.VERSION == tf.__version__
[tf.stack([tf.constant(1, tf.int64), 3]), tf.stack([[1, 2], [3, 4]], 1), tf.stack(["a", "b"])]
[tf.ensure_shape([[1, 2]], [None, 2]), tf.constant([1]).set_shape([None]), tf.constant(1).set_shape(())]
tf.ensure_shape([1, 2], [3])
tf.constant([1, 2]).set_shape([2, 1])
[tf.py_function(lambda x: x.numpy() * 2, ["a"], tf.string), tf.py_function(lambda: (1, 2), [], [tf.int64, tf.float32])]
[tf.py_function(lambda x: x, [1], [tf.int32]), tf.numpy_function(lambda x: x + 1, [np.ones(2)], [tf.float64])]
[tf.compat.as_str_any(x) for x in (b"a", 1, "a")] + [tf.compat.path_to_str(Path("a")), tf.executing_eagerly()]
[tf.strings.split("a//b/", "/"), tf.strings.split(" a  b "), tf.strings.split(["a b c", ""], " ", 1)]
tf.strings.split(tf.expand_dims(tf.constant("photos/cat/1.jpg"), -1), sep="/").values[-2]
tf.errors.NotFoundError(None, None, "gone").message
tf.sparse.to_dense(tf.SparseTensor([[0, 1]], [5], [2, 2]), -1)
tf.sparse.to_dense(tf.constant([1]))
[tf.io.serialize_tensor(x) for x in (1, 0.1, [1, 2], "a", [b"a\0", b""], np.ones((2, 0)))]
tf.io.parse_tensor(tf.io.serialize_tensor(["a", "b"]), tf.string)
tf.io.parse_tensor(tf.io.serialize_tensor(1), tf.int64)
tf.io.parse_tensor(b"", tf.int32)
tf.io.parse_tensor([tf.io.serialize_tensor(1).numpy()], tf.int32)
tf.io.decode_raw(b"", tf.int16)
tf.io.decode_raw(b"abc", tf.int16)
tf.io.decode_raw([b"ab", b"abcd"], tf.int16)
tf.io.decode_raw([b"ab", b"abcdef"], tf.int16, fixed_length=4)
tf.io.decode_raw(b"abcd", tf.int16, fixed_length=3)
tf.io.parse_single_example(b"", {})
tf.io.parse_single_example(b"", {"x": tf.int64})
tf.io.parse_single_example(b"\x0a\x05a", {"x": tf.io.VarLenFeature(tf.int64)})
tf.io.parse_single_example([b"", b""], {"x": tf.io.VarLenFeature(tf.int64)})
tf.io.parse_example(b"", {"x": tf.io.VarLenFeature(tf.int64)})
tf.io.parse_example([[b""]], {"x": tf.io.VarLenFeature(tf.int64)})
tf.io.parse_single_sequence_example(b"")
tf.train.FloatList(value=tf.constant([1.5, 2])).SerializeToString()
tf.train.Int64List(value=[tf.constant(3)]).SerializeToString()
tf.train.Int64List(value=np.ones(2))
tf.train.BytesList(value=["text"])
tf.io.TFRecordWriter("new", "gzip")
tf.io.TFRecordWriter("absent/new")
tf.io.TFRecordWriter("ten").write(memoryview(b"a"))
(writer := tf.io.TFRecordWriter("ten"), writer.close(), writer.close(), writer.write(b"a"))
(w := tf.io.TFRecordWriter("a.gz"), w.write("é"), w.write(bytearray(2)), w.close(), Path("a.gz").read_bytes())[-1]
tf.io.TFRecordWriter("z", tf.io.TFRecordOptions("ZLIB", compression_level=1)).close() or Path("z").read_bytes()
list(tf.data.TFRecordDataset("absent"))
list(tf.data.TFRecordDataset("damaged"))
list(tf.compat.v1.io.tf_record_iterator("damaged"))
list(tf.data.TFRecordDataset(tf.constant(["ten", "ten"])).skip(8).take(4).batch(3).as_numpy_iterator())
[list(tf.data.TFRecordDataset(Path("ten")).take(-1)), list(tf.data.TFRecordDataset("ten").skip(-1))]
list(tf.data.TFRecordDataset("ten").map(lambda x: [x, {"a": 1, "b": (0.5, [1, 2])}]).batch(6))
list(tf.data.TFRecordDataset("ten").map(lambda x: tf.io.decode_raw(x, tf.uint8)).batch(2))
tf.data.TFRecordDataset("ten").batch(0)
"""


@pytest.mark.parametrize("code", EXPRESSIONS.strip().splitlines())
def test_expression(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with tf.io.TFRecordWriter("ten") as writer:
        for size in range(10):
            writer.write(b"x" * size)
    Path("damaged").write_bytes(Path("ten").read_bytes()[:-1] + b"?")
    assert_alike(evaluator(code, Path=Path))
