"""What differs between machines must not show: integer widths, casts, and protobuf's backends.

These pass on any platform. `platform_tests/run.sh` runs them where they could fail.
"""

import array
import collections
import hashlib
import io
import os
import subprocess
import sys

import numpy as np
import pytest
from support import assert_same, example, frame, header, loaded, masked, saved, stored, unframe, written

import lighttfr
from lighttfr import Field, Ragged, RecordReader
from lighttfr import compat as tf
from lighttfr._wire.keys import group_by_key

PYTHON_INTS = {
    "scalar": (1, [1]),
    "list": ([1, 2], [1, 2]),
    "tuple": ((1, 2), [1, 2]),
    "nested": ([[1, 2], [3, 4]], [[1, 2], [3, 4]]),
    "range": (range(2), [0, 1]),
    "ranges": ([range(2), range(2)], [[0, 1], [0, 1]]),
    "deque": (collections.deque([1, 2]), [1, 2]),
    "objects": (np.array([1, 2], object), [1, 2]),
    "after a bool": ([True, 2], [1, 2]),
    "after an int32": ([np.int32(1), 2], [1, 2]),
    "after an array": ([np.array([1], np.int8), [2]], [[1], [2]]),
}


@pytest.mark.parametrize("name", PYTHON_INTS)
@pytest.mark.parametrize("encoding", [None, "raw", "tensor"])
def test_python_ints_are_int64(name, encoding):
    value, numbers = PYTHON_INTS[name]
    expected = np.array(numbers, np.int64).reshape(np.shape(value))
    payload = lighttfr.encode({"x": expected}, encoding=encoding)
    assert lighttfr.encode({"x": value}, encoding=encoding) == payload
    assert written([{"x": value}] * 2, encoding=encoding) == frame(payload, payload)
    assert saved({"x": [value] * 20}, encoding=encoding) == frame(*[payload] * 20)
    assert lighttfr.serialize_tensor(value) == lighttfr.serialize_tensor(expected)


def test_python_ints_in_columns_and_schemas():
    assert saved({"x": range(20)}) == frame(*(example(x=[number]) for number in range(20)))
    assert Ragged([1, 2, 3], [0, 1, 3]).dtype == Ragged(range(3), [0, 3]).dtype == np.int64
    assert Field(int) == Field("int") == Field("int64")
    schema = {"a": Field(default=7), "b": Field(default=[1, 2])}
    assert_same(lighttfr.decode(b"", schema=schema), {"a": np.int64(7), "b": np.array([1, 2], np.int64)})


@pytest.mark.parametrize("value", [np.int32(1), [np.int32(1), True], [np.ones(2, np.int32)], array.array("i", [1])])
def test_int32_stays_int32(value):
    assert stored(lighttfr.encode({"x": value}))["x:dtype"] == [b"int32"]


def test_python_ints_in_compat():
    assert tf.constant([1], int).dtype == tf.constant([np.int32(1), 2]).dtype == tf.int64
    assert tf.constant([1]).dtype == tf.constant([np.int32(1)]).dtype == tf.int32
    sparse = tf.io.parse_example([example(x=[1, 2])], {"x": tf.io.VarLenFeature(tf.int64)})["x"]
    assert sparse.indices.dtype == sparse.dense_shape.dtype == tf.int64


def test_python_ints_in_arrow():
    pytest.importorskip("pyarrow")
    from lighttfr.arrow import from_arrow, to_arrow

    assert_same(from_arrow(to_arrow({"x": range(2)}))["x"], np.arange(2, dtype=np.int64))
    columns, schema = {"x": [[1, 2], [3]]}, {"x": Field("int32")}
    wide = {"x": [np.array(row, np.int64) for row in columns["x"]]}
    assert to_arrow(columns, schema).equals(to_arrow(wide, schema), check_metadata=True)


def test_row_splits_are_int64():
    rows = [{"x": [1, 2], "steps": Ragged([1, 2, 3], [0, 1, 3])}] * 20 + [{"x": [3], "steps": Ragged([4], [0, 1])}]
    for batch in lighttfr.Reader(io.BytesIO(written(rows)), schema={"x": Field(shape=(None,))}).batches(10):
        for column in (batch["x"], batch["x"][::2], batch["steps"], batch["steps"].values):
            assert column.row_splits.dtype == np.int64


def test_the_same_bytes_everywhere():
    """The digest was taken on x86-64 Linux."""
    numbers = range(1000)
    columns = {
        "id": numbers,
        "signed": [(-3) ** (n % 40) for n in numbers],
        "tokens": [[n * k % 70_000 for k in range(n % 50)] for n in numbers],
        "grid": [[[n, 1], [2, 3]] for n in numbers],
        "double": [n / 7 for n in numbers],
        # Rows this long, one starting at each byte of a block, are more than a 32-bit NumPy has a view for.
        "singles": np.arange(1000 * 800).astype(np.float32).reshape(1000, 800),
        "pixels": [np.full(n % 300, n % 256, np.uint8) for n in numbers],
        "words": [["é" * (n % 5)] * (n % 3 + 1) for n in numbers],
        "gaps": [n if n % 3 else None for n in numbers],
    }
    data = saved(columns)
    assert hashlib.sha256(data).hexdigest() == "8cca7326f242cbae330fbfd98c8c249575e4587e9aea076ae067a6f3f6ef8d91"
    assert written({name: column[n] for name, column in columns.items()} for n in numbers) == data
    result = loaded(data)
    assert_same(result["singles"], columns["singles"])
    for name in ("signed", "grid", "double", "gaps"):
        assert result[name].tolist() == columns[name]
    for name in ("tokens", "words"):
        assert result[name].to_list() == columns[name]


@pytest.mark.parametrize("position", [1, 3, 5, 8, 10, 12])
def test_a_length_that_is_right_only_in_its_low_32_bits(position):
    sound = example(x=[b"ab"])
    forged = bytearray(sound)
    forged[position : position + 1] = bytes([sound[position] | 0x80, 0x80, 0x80, 0x80, 0x10])
    for outer in (1, 3, 5, 8, 10):
        # The length at 5 is the key's, which encloses nothing.
        if outer < position and outer != 5:
            forged[outer] += 4
    with pytest.raises(lighttfr.DecodeError) as caught:
        loaded(frame(*[sound] * 20, *[bytes(forged)] * 20))
    assert caught.value.index == 20


def test_more_names_times_records_than_32_bits_hold():
    order, repeats = group_by_key(np.array([1 << 18, 0, 1 << 17], np.intp), np.array([0, 0, (1 << 14) - 1], np.intp))
    assert (order.tolist(), repeats.tolist()) == ([1, 2, 0], [])


def test_an_empty_value_with_an_immense_shape():
    payload = example({"x": int, "x:shape": [0, 2**40]})
    if sys.maxsize > 2**32:
        assert lighttfr.decode(payload)["x"].shape == (0, 2**40)
    else:
        with pytest.raises(lighttfr.DecodeError, match="shape"):
            lighttfr.decode(payload)


@pytest.mark.parametrize(
    ("value", "dtype"), [(np.float32(2**31), "int32"), (2.0**63, "int64"), (2.0**64, "uint64"), (np.inf, "int64")]
)
def test_a_float_past_the_largest_integer_is_refused(value, dtype):
    with pytest.raises(lighttfr.SchemaError):
        lighttfr.decode(lighttfr.encode({"x": value}), schema={"x": Field(dtype)})
    with pytest.raises(lighttfr.SchemaError):
        lighttfr.encode({"x": value}, schema={"x": Field(dtype)})


def test_the_largest_integer_does_not_pass_for_a_float():
    with pytest.raises(lighttfr.SchemaError):
        written([{"x": 0.5}, {"x": 2**63 - 1}])


NANS = """
import numpy as np
from google.protobuf.internal import api_implementation
import lighttfr

assert api_implementation.Type() == "python"
singles = np.array([0x7F800001, 0xFFC12345, 0x7FC00000, 0x3F800000], np.uint32).view(np.float32)
doubles = np.array([0x7FF0000000000001, 0xFFF8123456789ABC], np.uint64).view(np.float64)
values = {"one": singles[:1].reshape(()), "singles": singles, "doubles": doubles, "steps": singles.reshape(2, 2)}
payload = lighttfr.encode(values, schema={"steps": lighttfr.Field(sequence=True)})
for name, value in lighttfr.decode(payload).items():
    print(name, value.tobytes() == values[name].tobytes())
# A float that is not packed.
print("unpacked", lighttfr.decode(bytes.fromhex("0a0e 0a0c 0a0178 1207 1205 0d0100807f"))["x"].view("u4") == 0x7F800001)
"""


def test_nans_keep_their_bits_on_the_pure_python_protobuf():
    environment = {**os.environ, "PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION": "python"}
    lines = subprocess.check_output([sys.executable, "-c", NANS], env=environment, text=True).splitlines()
    assert sorted(lines) == [f"{name} True" for name in ("doubles", "one", "singles", "steps", "unpacked")]


def test_nans_keep_their_bits_in_compat():
    nans = np.array([0x7F800001, 0xFFC12345], np.uint32).view(np.float32)
    payload = lighttfr.encode({"x": nans, "steps": nans}, schema={"steps": Field(sequence=True)})
    specs = {"x": tf.io.FixedLenFeature([2], tf.float32)}
    assert_same(tf.io.parse_single_example(payload, specs)["x"].numpy(), nans)
    steps = {"steps": tf.io.FixedLenSequenceFeature([], tf.float32)}
    assert_same(tf.io.parse_single_sequence_example(payload, specs, steps)[1]["steps"].numpy(), nans)


FILLER_SIZE, FILLERS, SMALL = 1 << 22, 1024, 50


@pytest.fixture
def large(path):
    """A sparse file of small records, 4 GiB of fillers and more small records; and where each record starts."""
    filler = example(filler=[bytes(FILLER_SIZE)])
    start, footer, offsets = header(len(filler)) + filler[:-FILLER_SIZE], masked(filler), []
    with open(path, "wb") as file:
        for number in range(SMALL + FILLERS + SMALL):
            offsets.append(file.tell())
            if SMALL <= number < SMALL + FILLERS:
                file.write(start)
                file.seek(FILLER_SIZE, os.SEEK_CUR)
                file.write(footer)
            else:
                file.write(frame(example(id=[number])))
    assert offsets[-SMALL] > 2**32
    yield path, offsets
    path.unlink()


LAST_IDS = list(range(SMALL + FILLERS, SMALL + FILLERS + SMALL))


def test_random_access_past_four_gibibytes(large):
    path, offsets = large
    with lighttfr.Dataset(path, features=["id"]) as dataset:
        assert len(dataset) == len(offsets)
        assert dataset[-SMALL:]["id"].tolist() == LAST_IDS
        dataset.write_index()
    (index,) = set(path.parent.iterdir()) - {path}
    assert [int(line.split()[0]) for line in index.read_text().splitlines()] == offsets
    with lighttfr.Dataset(path, features=["id"], index=index) as dataset:
        assert dataset[-1] == {"id": LAST_IDS[-1]}


def test_parts_and_damage_past_four_gibibytes(large):
    path, offsets = large
    last_part = {"part": (499, 500)}
    payloads = list(RecordReader(path, **last_part))
    assert payloads[-SMALL:] == [example(id=[number]) for number in LAST_IDS]
    assert len(payloads) == SMALL + 2
    with open(path, "r+b") as file:
        file.seek(offsets[-10])
        file.write(b"damage")
    with pytest.raises(lighttfr.CorruptRecordError) as caught:
        lighttfr.count(path, **last_part)
    assert caught.value.offset == offsets[-10]
    with RecordReader(path, on_error="skip", **last_part) as reader, pytest.warns(lighttfr.TFRecordWarning):
        assert list(reader) == payloads[:-10] + payloads[-9:]
    assert [(loss.offset, loss.size) for loss in reader.losses] == [(offsets[-10], offsets[-9] - offsets[-10])]


def test_appending_past_four_gibibytes(large):
    """This reads the whole file, to find its end."""
    path, offsets = large
    os.truncate(path, offsets[-1] + 5)
    with pytest.warns(lighttfr.TFRecordWarning, match=f"offset {offsets[-1]}"):
        writer = lighttfr.RecordWriter(path, "a")
    with writer:
        writer.write(b"appended")
    with open(path, "rb") as file:
        file.seek(offsets[-2])
        assert unframe(file.read()) == [example(id=[LAST_IDS[-2]]), b"appended"]
