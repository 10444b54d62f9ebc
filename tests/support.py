"""Builds and reads files with struct and protobuf alone, so that tests do not check the library against itself."""

import gzip
import io
import struct
import zlib

import numpy as np
import pytest
from crc32c import crc32c
from google.protobuf.internal import api_implementation

import lighttfr
from lighttfr import Ragged, example_pb2

try:
    from ml_dtypes import bfloat16
except ImportError:
    bfloat16 = None

# That backend has another deterministic order of keys and changes NaNs, so its bytes are not TensorFlow's.
PURE_PYTHON_PROTOBUF = api_implementation.Type() == "python"

TENSOR_DTYPES = [
    *("bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"),
    *("float16", "float32", "float64", "complex64", "complex128"),
    *(["bfloat16"] if bfloat16 else []),
]
DTYPES = [*TENSOR_DTYPES, "datetime64[ns]", "datetime64[D]", "timedelta64[ms]"]
PACKERS = {None: bytes, "gzip": lambda data: gzip.compress(data, mtime=0), "zlib": zlib.compress}


def masked(data):
    crc = crc32c(data)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def header(length):
    return struct.pack("<Q", length) + masked(struct.pack("<Q", length))


def frame(*payloads):
    return b"".join(header(len(payload)) + payload + masked(payload) for payload in payloads)


def unframe(data):
    payloads = []
    while data:
        length = struct.unpack_from("<Q", data)[0]
        payloads.append(data[12 : 12 + length])
        assert data.startswith(frame(payloads[-1]))
        data = data[16 + length :]
    return payloads


def feature(values):
    """None has no kind. An empty list is given as its type: int, float or bytes."""
    if values is None:
        return example_pb2.Feature()
    kind, values = (values, []) if isinstance(values, type) else (type(values[0]), values)
    name = {int: "int64_list", float: "float_list", bytes: "bytes_list"}[kind]
    return example_pb2.Feature(**{name: {"value": values}})


def example(features=None, /, **more):
    features = {name: feature(values) for name, values in {**(features or {}), **more}.items()}
    return example_pb2.Example(features={"feature": features}).SerializeToString(deterministic=True)


def sequence_example(context, lists):
    lists = {name: example_pb2.FeatureList(feature=map(feature, steps)) for name, steps in lists.items()}
    return example_pb2.SequenceExample(
        context={"feature": {name: feature(values) for name, values in context.items()}},
        feature_lists={"feature_list": lists},
    ).SerializeToString(deterministic=True)


def values_of(message):
    kind = message.WhichOneof("kind")
    return kind and list(getattr(message, kind).value)


def stored(payload):
    """An Example's features as Python lists."""
    return {name: values_of(f) for name, f in example_pb2.Example.FromString(payload).features.feature.items()}


def stream(*payloads):
    return io.BytesIO(frame(*payloads))


def ten_records():
    return [example(id=[number], text=[b"record %d" % number]) for number in range(10)]


def flip(data, position, bit=0):
    return data[:position] + bytes([data[position] ^ 1 << bit]) + data[position + 1 :]


def read_until_error(records):
    """What an iterable gave, and the TFRecordError that ended it or None."""
    result = []
    try:
        for record in records:
            result.append(record)
    except lighttfr.TFRecordError as error:
        return result, error
    return result, None


def seeds(count, light):
    """The seeds of a property test. Slow platforms run only the first `light` of them."""
    marks = [pytest.mark.heavy, pytest.mark.more_seeds]
    return [pytest.param(seed, marks=[] if seed < light else marks) for seed in range(count)]


def random_bits(rng, dtype, shape):
    """Values from the whole range of a dtype, NaNs with payloads among them."""
    dtype = np.dtype(bfloat16 if dtype == "bfloat16" else dtype)
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    data = rng.integers(0, 256, int(np.prod(shape)) * dtype.itemsize, np.uint8)
    return data.view(dtype).reshape(shape)


def assert_same(actual, expected):
    """The same type, dtype, shape and bits, all the way down."""
    assert type(actual) is type(expected), (actual, expected)
    if isinstance(expected, dict):
        assert list(actual) == sorted(expected)
        for name in expected:
            assert_same(actual[name], expected[name])
    elif isinstance(expected, Ragged):
        assert_same(actual.row_splits, expected.row_splits)
        assert_same(actual.values, expected.values)
    elif isinstance(expected, np.ma.MaskedArray):
        mask = np.ma.getmaskarray(expected)
        assert_same(np.ma.getmaskarray(actual), mask)
        assert_same(actual.data[~mask], expected.data[~mask])
    elif isinstance(expected, list):
        assert len(actual) == len(expected)
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
    elif isinstance(expected, np.ndarray | np.generic):
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        if expected.dtype == object:
            assert_same(list(actual.flat), list(expected.flat))
        else:
            assert actual.tobytes() == expected.tobytes(), (actual, expected)
    else:
        assert actual == expected


def written(examples, **options):
    target = io.BytesIO()
    with lighttfr.Writer(target, **options) as writer:
        for item in examples:
            writer.write(item)
    return target.getvalue()


def saved(columns, **options):
    target = io.BytesIO()
    lighttfr.save(target, columns, **options)
    return target.getvalue()


def loaded(data, **options):
    return lighttfr.load(io.BytesIO(data), **options)


class Trickle:
    """A stream that cannot seek, and gives a few bytes at a time."""

    def __init__(self, data, step=1):
        self._data, self._step = io.BytesIO(data), step

    def read(self, size):
        return self._data.read(min(size, self._step))
