"""Serialized tensors, against bytes that TensorFlow wrote."""

import numpy as np
import pytest
from support import TENSOR_DTYPES, assert_same, random_bits

from lighttfr import DecodeError, SchemaError, parse_tensor, serialize_tensor

PAIR = "1204 1202 0802"


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        (np.array([True, False]), f"080a {PAIR} 2202 0100"),
        (np.int8([1, -2]), f"0806 {PAIR} 2202 01fe"),
        (np.int16([1, -2]), f"0805 {PAIR} 2204 0100feff"),
        (np.uint32([1, 2]), f"0816 {PAIR} 2208 01000000 02000000"),
        (np.float16([1, -2]), f"0813 {PAIR} 2204 003c00c0"),
        (np.float64([1, -2]), f"0802 {PAIR} 2210 000000000000f03f 00000000000000c0"),
        (np.array(1, np.float32), "0801 1200 2204 0000803f"),
        (np.zeros(0, np.float32), "0801 1202 1200"),
        (np.zeros((2, 0), np.float32), "0801 1206 12020802 1200"),
        (np.array(b"", object), "0807 1200 4200"),
        (np.array([b"a", b"", b"bc"], object), "0807 1204 12020803 420161 4200 42026263"),
    ],
)
def test_the_written_form(array, expected):
    assert serialize_tensor(array) == bytes.fromhex(expected)
    assert_same(parse_tensor(bytes.fromhex(expected)), array)


@pytest.mark.parametrize("dtype", TENSOR_DTYPES)
def test_every_dtype_comes_back_writable(dtype):
    array = random_bits(np.random.default_rng(0), dtype, (3, 200))
    result = parse_tensor(memoryview(serialize_tensor(array.T)))
    assert_same(result, array.T)
    assert result.flags.writeable


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (f"080a {PAIR} 5a02 0100", np.array([True, False])),
        (f"0804 {PAIR} 3a02 ac02", np.uint8([44, 44])),
        (f"0803 {PAIR} 3801 38feffffffffffffffff01 3803", np.int32([1, -2])),
        (f"0813 {PAIR} 6a05 8078 808003", np.float16([1, -2])),
        (f"0801 {PAIR} 2d0000803f", np.float32([1, 1])),
        (f"0801 {PAIR} 3801", np.float32([0, 0])),
        ("0808 1200 4a08 0000803f 000000c0", np.array(1 - 2j, np.complex64)),
        ("0817 8a010a ffffffffffffffffff01", np.array(2**64 - 1, np.uint64)),
        ("0804 1800 3805 220107 f80101", np.array(7, np.uint8)),
        (f"0807 {PAIR} 2205 0102 616263", np.array([b"a", b"bc"], object)),
        (f"0807 {PAIR} 42026100", np.array([b"a\0", b"a\0"], object)),
    ],
)
def test_typed_fields_as_tensorflow_reads_them(data, expected):
    assert_same(parse_tensor(bytes.fromhex(data)), expected)


@pytest.mark.parametrize(
    "data",
    [
        "",
        "0814",
        f"0801 {PAIR} 2204 0000803f",
        f"0801 {PAIR} 2208 00",
        "080a 1200 2201 02",
        "0801 120d 120b 08ffffffffffffffffff01",
        "0801 1209 1207 08808080808020 2d0000803f",
        "0807 1209 1207 08808080808020 220100",
        "0801 1218 1200 120908808080808080804012090880808080808080 40",
    ],
)
def test_what_is_no_tensor_is_refused(data):
    with pytest.raises(DecodeError):
        parse_tensor(bytes.fromhex(data))


def test_str_is_utf8_and_times_have_no_tensor():
    assert serialize_tensor(["é\0"]) == serialize_tensor(["é\0".encode()])
    with pytest.raises(SchemaError, match="no tensors of datetime64"):
        serialize_tensor(np.datetime64(1, "s"))
