"""`lighttfr.compat` by itself. `compat_tests/test_drop_in.py` compares it with TensorFlow."""

import copy
import operator
import pickle
import random
import subprocess
import sys

import numpy as np
import pytest

import lighttfr
from lighttfr import compat as tf
from lighttfr import example_pb2


def extended(kind, values):
    feature = tf.train.Feature()
    getattr(feature, kind).value.extend(values)
    return feature


def serialize(**feature):
    return tf.train.Example(features=tf.train.Features(feature=feature)).SerializeToString()


@pytest.mark.parametrize("convert", [np.asarray, np.asfortranarray, tf.constant])
@pytest.mark.parametrize(
    ("kind", "message", "dtype"),
    [
        ("float_list", tf.train.FloatList, "float64"),
        ("int64_list", tf.train.Int64List, "uint8"),
        ("bytes_list", tf.train.BytesList, "S2"),
    ],
)
def test_an_array_is_flattened_and_never_stored_empty(kind, message, dtype, convert):
    array = np.arange(20).reshape(2, 10).astype(dtype)
    expected = array.ravel().tolist()
    assert message(value=convert(array)).value == expected
    assert getattr(tf.train.Feature(**{kind: {"value": convert(array)}}), kind).value == expected
    try:
        feature = extended(kind, array)
    except TypeError:
        return  # Newer protobufs refuse it, which loses nothing.
    assert getattr(feature, kind).value == expected


def test_lists_still_behave_as_protobuf_lists():
    feature = extended("int64_list", iter([3, 1]))
    values = feature.int64_list.value
    values.append(2)
    values.sort()
    values[:1] = [0, 1]
    del values[-1]
    assert (values, len(values), repr(values), np.array(values).tolist()) == ([0, 1, 2], 3, "[0, 1, 2]", [0, 1, 2])
    assert pickle.loads(pickle.dumps(feature)) == copy.deepcopy(feature) == feature
    assert "value: 2" in str(feature)
    assert isinstance(feature.int64_list, tf.train.Int64List)


@pytest.mark.parametrize("values", [[True, 0], [np.True_, np.False_], np.array([True, False]), [tf.constant(True), 0]])
def test_bools_are_integers(values):
    assert tf.train.Int64List(value=values).value == [1, 0]


def test_tutorial_idiom():
    tensor = tf.io.serialize_tensor(np.eye(2))
    assert isinstance(tensor, type(tf.constant(0)))
    assert not any(isinstance(value, type(tf.constant(0))) for value in (b"", np.eye(2), np.int32(0)))
    assert tensor.numpy() == lighttfr.serialize_tensor(np.eye(2))


def test_a_tensor_never_changes():
    array = np.zeros(2)
    tensor = other = tf.constant(array)
    array[0] = tensor.numpy()[0] = np.asarray(tensor)[0] = 1
    other += 2
    assert (tensor.numpy().tolist(), other.numpy().tolist()) == ([0, 0], [2, 2])
    assert pickle.loads(pickle.dumps(other)).numpy().tolist() == [2, 2]


@pytest.mark.parametrize("values", [2**40, [1, -(2**31) - 1]])
def test_python_integers_do_not_wrap(values):
    with pytest.raises(TypeError, match="do not fit int32"):
        tf.constant(values, tf.int32)


@pytest.mark.parametrize("compression", ["", "GZIP", "ZLIB"])
def test_lighttfr_reads_what_a_script_writes(path, compression):
    with tf.io.TFRecordWriter(path, compression) as writer:
        writer.write(serialize(x=extended("float_list", [1, 2])))
    assert lighttfr.RecordReader(path).compressions == [compression.lower() or None]
    assert lighttfr.load(path)["x"].tolist() == [[1, 2]]


def test_a_script_reads_what_lighttfr_writes(path):
    x = np.arange(12.0).reshape(3, 2, 2)
    lighttfr.save(path, {"x": x}, compression="gzip")
    spec = {"x": tf.io.FixedLenFeature([2, 2], tf.float32), "x:shape": tf.io.FixedLenFeature([2], tf.int64)}
    dataset = tf.data.TFRecordDataset(path).map(lambda record: tf.io.parse_single_example(record, spec)).batch(3)
    for _ in range(2):
        (batch,) = dataset.as_numpy_iterator()
        assert (batch["x"].dtype, batch["x"].tolist()) == (np.float32, x.tolist())
        assert batch["x:shape"].tolist() == [[2, 2]] * 3


def test_a_file_cut_inside_a_header_is_an_error(path):
    with tf.python_io.TFRecordWriter(path) as writer:
        writer.write(b"whole")
    path.write_bytes(path.read_bytes() + b"\5\0\0")
    records = tf.python_io.tf_record_iterator(path)
    assert next(records) == b"whole"
    with pytest.raises(tf.errors.DataLossError) as caught:
        next(records)
    assert (caught.value.path, caught.value.offset) == (str(path), 21)


def test_a_refusal_names_the_feature():
    with pytest.raises(lighttfr.TFRecordError, match="feature 'y': it is required"):
        tf.io.parse_single_example(serialize(), {"y": tf.io.FixedLenFeature([], tf.int64)})


@pytest.mark.parametrize(
    "name",
    [
        *("keras", "function", "io.decode_csv", "io.gfile.Glob", "image.resize", "train.Saver", "sparse.add"),
        *("data.Dataset.random", "data.experimental.save", "random.uniform", "compat.v1.Session", "compat.v2.matmul"),
    ],
)
def test_other_names_say_what_is_covered(name):
    with pytest.raises(AttributeError, match=f"{name.rpartition('.')[2]} .* covers TFRecord I/O only"):
        operator.attrgetter(name)(tf)


@pytest.mark.parametrize(
    ("owner", "name"),
    [
        (tf.data.TFRecordDataset([]), "window"),
        (tf.data.Options(), "threading"),
        (tf.float32, "real_dtype"),
        (tf.TensorShape([2]), "merge_with"),
        (tf.SparseTensor([[0]], [1], [1]), "eval"),
    ],
)
def test_other_attributes_say_what_is_covered(owner, name):
    for one in (owner, copy.deepcopy(owner)):
        with pytest.raises(AttributeError, match=f"{name} .* covers TFRecord I/O only"):
            getattr(one, name)


def test_a_tensorflow_1_converter_needs_no_tensorflow_and_no_close(path):
    script = """
import sys
import lighttfr.compat.v1 as tf
writer = tf.python_io.TFRecordWriter(sys.argv[1])
label = tf.train.Feature(bytes_list=tf.train.BytesList(value=[tf.compat.as_bytes("é")]))
writer.write(tf.train.Example(features=tf.train.Features(feature={"label": label})).SerializeToString())
assert "tensorflow" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script, path], check=True)
    assert lighttfr.load(path)["label"].tolist() == ["é".encode()]


def test_a_value_under_a_mask_is_never_stored():
    assert str(tf.train.FloatList(value=np.ma.masked_array([1.0, 2.0], [0, 1])).value[:]) == "[1.0, nan]"
    with pytest.raises(ValueError, match="masked"):
        tf.train.Int64List(value=np.ma.masked_array([1, 2], [0, 1]))


def test_a_cell_that_runs_again_replaces_its_unclosed_file(path):
    for record in (b"first run", b"second run"):
        writer = tf.io.TFRecordWriter(path)
        writer.write(record)
    writer.close()
    assert list(tf.python_io.tf_record_iterator(path)) == [b"second run"]


def test_messages_mix_with_those_of_example_pb2():
    example = tf.train.Example(
        features=example_pb2.Features(feature={"x": tf.train.Feature(int64_list={"value": [1]})})
    )
    assert type(example) is example_pb2.Example
    assert tf.train.Example == example_pb2.Example != tf.train.Feature
    assert isinstance(example_pb2.Example(), tf.train.Example)
    assert not isinstance(example, tf.train.Feature)
    assert issubclass(example_pb2.Example, tf.train.Example)
    assert tf.train.Example.FromString(tf.train.Example.SerializeToString(example)) == example
    assert tf.train.Example.DESCRIPTOR is example_pb2.Example.DESCRIPTOR
    assert pickle.loads(pickle.dumps(tf.train.Example)) is tf.train.Example


def test_importing_changes_example_pb2_only_where_protobuf_would_lose_an_array():
    script = """
import contextlib, numpy as np
from lighttfr import example_pb2

values, loses_arrays = example_pb2.FloatList().value, False
with contextlib.suppress(TypeError, ValueError):
    values.extend(np.ones((2, 2)))
    loses_arrays = not values
classes = [getattr(example_pb2, name) for name in example_pb2.DESCRIPTOR.message_types_by_name]
before = [dict(vars(message)) for message in classes]
import lighttfr.compat
assert (before != [dict(vars(message)) for message in classes]) == loses_arrays
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    "statement",
    [
        "from lighttfr.compat import gfile; found = gfile.Open",
        "from lighttfr.compat.io import gfile; found = gfile.GFile",
        "from lighttfr.compat.io.gfile import GFile as found",
        "from lighttfr.compat.v1 import gfile; found = gfile.FastGFile",
        "from lighttfr.compat.v1 import *; found = io.gfile.GFile",
        "import lighttfr.compat.v2 as tf; found = tf.compat.v1.gfile.GFile",
        "import lighttfr.compat.v1 as tf; assert tf.__version__[0] == '2'; found = tf.compat.v2.io.gfile.GFile",
    ],
)
def test_ways_to_import(statement):
    names = {}
    exec(statement, names)
    assert names["found"] is tf.io.gfile.GFile


def test_only_flags_need_absl_and_only_images_need_pillow():
    script = """
import sys
sys.modules["absl"] = sys.modules["PIL"] = None
import lighttfr.compat.v1 as tf

tf.logging.info("hidden")
tf.logging.set_verbosity(tf.logging.INFO)
for number in range(4):
    tf.logging.log_every_n(tf.logging.INFO, "every %d", 3, number)
    tf.logging.log_first_n(tf.logging.WARN, "first %d", 1, number)
for use in (lambda: tf.flags.DEFINE_string, lambda: tf.app.run(print), lambda: tf.io.decode_png(b"")):
    try:
        use()
    except ImportError as error:
        print(str(error).split()[-1])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["absl-py", "absl-py", "pillow"]
    assert done.stderr.splitlines() == [
        "INFO:tensorflow:every 0",
        "WARNING:tensorflow:first 0",
        "INFO:tensorflow:every 3",
    ]


def test_a_seed_gives_tensorflows_order_on_every_platform():
    assert list(tf.data.Dataset.range(10).shuffle(10, seed=42).as_numpy_iterator()) == [5, 9, 6, 4, 7, 1, 2, 8, 3, 0]


def test_an_unseeded_shuffle_leaves_pythons_generator_alone():
    state, dataset = random.getstate(), tf.data.Dataset.range(50).shuffle(50)
    assert list(dataset.as_numpy_iterator()) != list(dataset.as_numpy_iterator())
    assert random.getstate() == state


def test_a_function_that_changes_its_element_does_not_change_the_next_pass():
    dataset = tf.data.Dataset.from_tensors({"x": 1}).cache().map(lambda element: element.pop("x")).repeat(3)
    assert list(dataset.as_numpy_iterator()) == [1, 1, 1]


@pytest.mark.parametrize(
    ("partition", "numbers"),
    [("RowSplits", [1, 3]), ("RowSplits", [0, 3, 2]), ("RowStarts", [1]), ("RowLimits", [1]), ("ValueRowIds", [1, 0])],
)
def test_a_partition_that_does_not_fit_is_refused(partition, numbers):
    record = serialize(x=extended("int64_list", [7, 8]), rows=extended("int64_list", numbers))
    spec = tf.io.RaggedFeature(tf.int64, partitions=[getattr(tf.io.RaggedFeature, partition)("rows")])
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"feature 'x': 'rows'.* does not fit its 2 values"):
        tf.io.parse_single_example(record, {"x": spec})


def test_16_bit_colour_is_refused_and_not_rounded():
    pytest.importorskip("PIL")
    with pytest.raises(tf.errors.UnimplementedError, match="16-bit"):
        tf.io.encode_png(np.zeros((2, 2, 3), np.uint16))


def test_a_shape_of_unknown_rank():
    shape = copy.deepcopy(tf.TensorShape(None))
    assert isinstance(shape, tf.TensorShape)
    assert (shape.rank, shape.num_elements(), shape[0], bool(shape), str(shape)) == (
        None,
        None,
        None,
        False,
        "<unknown>",
    )
    assert shape == shape[1:] == tf.TensorShape(shape) != tf.TensorShape([]) != shape
    assert tf.ensure_shape([[1]], shape).shape == [1, 1]
    with pytest.raises(ValueError, match="unknown rank"):
        shape.as_list()
    with pytest.raises(ValueError, match="must be known"):
        tf.io.parse_single_example(b"", {"x": tf.io.FixedLenFeature(shape, tf.int64)})
    assert tf.TensorShape(3) == [3]


def test_a_closed_iterator_gives_no_more(tmp_path):
    lighttfr.save(tmp_path / "a", {"x": [1, 2, 3]})
    records = iter(tf.data.TFRecordDataset(tmp_path / "a"))
    next(records)
    records.close()
    assert list(records) == []
