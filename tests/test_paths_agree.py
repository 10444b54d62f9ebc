"""Seeded property tests: the vectorised path and the record path agree, on valid and on mutated records."""

from functools import partial

import numpy as np
import pytest
from agreement import check_lists, check_values
from support import (
    DTYPES,
    PURE_PYTHON_PROTOBUF,
    assert_same,
    example,
    frame,
    loaded,
    random_bits,
    saved,
    seeds,
    unframe,
    written,
)

import lighttfr
from lighttfr import Field, example_pb2
from lighttfr._read import block
from lighttfr._schema.companions import DTYPE, FLOAT64, SHAPE
from lighttfr._wire import varint

pytestmark = pytest.mark.filterwarnings("ignore::lighttfr.TFRecordWarning")

NAMES = ["", "a", "a\0", "ab", "é", "a/long/name/of/more/than/one/word", "a/long/name/of/more/than/one/wore", "k" * 125]


def random_list(rng, kind, count):
    if not count:
        return kind
    if kind is bytes:
        return [rng.bytes(size) for size in rng.choice([0, 1, 5, 130], count)]
    if kind is float:
        return rng.random(count).tolist()
    return (rng.integers(-(2**63), 2**63, count) >> rng.integers(0, 64, count) & rng.choice([-1, 2**62 - 1])).tolist()


def delimited(tag, content):
    return example_pb2.BytesList(value=[content]).SerializeToString().replace(b"\x0a", bytes([tag]), 1)


def random_payloads(rng, count):
    """Records with their keys in any order, and some missing or without a kind."""
    kinds = {name: ([bytes, float, int][rng.integers(3)], rng.choice([0, 1, 1, 3, 40])) for name in NAMES}
    payloads = []
    for _ in range(count):
        entries = []
        for number in rng.permutation(len(NAMES))[: rng.integers(5, 9)]:
            kind, size = kinds[NAMES[number]]
            values = None if rng.random() < 0.1 else random_list(rng, kind, size or rng.integers(4))
            whole = example({NAMES[number]: values})
            entries.append(example_pb2.BytesList.FromString(whole).value[0])
        payloads.append(delimited(0x0A, b"".join(entries)))
    return payloads


def mutate(rng, payload):
    position = rng.integers(len(payload))
    byte = bytes([rng.choice([0, 1, 0x0A, 0x12, 0x1A, 0x80, 0xFF, payload[position] ^ 1 << rng.integers(8)])])
    options = [byte, byte, byte, b"", byte + payload[position : position + 1]]
    return payload[:position] + options[rng.integers(len(options))] + payload[position + 1 :]


@pytest.mark.parametrize("seed", seeds(15, light=2))
def test_valid_records_are_all_parsed_vectorised(seed):
    payloads = random_payloads(np.random.default_rng(seed), 40)
    assert check_lists(payloads) == len(payloads)
    check_values(payloads)


@pytest.mark.parametrize("seed", seeds(10, light=1))
def test_mutated_records(seed):
    rng = np.random.default_rng(seed)
    payloads = random_payloads(rng, 10)
    accepted = [check_lists([*payloads, mutate(rng, payloads[n % 10])]) for n in range(40)]
    assert max(accepted) == 11
    check_values([*payloads, *(mutate(rng, payload) for payload in payloads)])


@pytest.mark.parametrize(
    ("feature", "expected"),
    [
        ("1a04 0801 0802", [1, 2]),
        ("1a06 0a0101 0a0102", [1, 2]),
        ("1a03 0a0101 1a03 0a0102", [1, 2]),
        ("1206 0a040000803f 1a04 0a020102", [1, 2]),
        ("1a06 0a04 8100 8200", [1, 2]),
        ("1a06 0a020102 7801", [1, 2]),
        ("1a8500 0a8200 0102", [1, 2]),
    ],
)
def test_unusual_encodings_mean_what_protobuf_says(feature, expected):
    payload = delimited(0x0A, delimited(0x0A, b"\x0a\x01x" + delimited(0x12, bytes.fromhex(feature))))
    twice = example(x=[9, 9]) + example(x=[3, 4])
    columns = loaded(frame(*[example(x=[5, 6])] * 10, payload, twice, example(x=[7, 8]) + b"\x78\x01"))
    assert columns["x"].tolist() == [[5, 6]] * 10 + [expected, [3, 4], [7, 8]]


def test_an_entry_with_a_stray_field_does_not_vanish():
    entry = b"\x0a\x01x" + bytes.fromhex("1205 1a03 0a0101 7801")
    payload = example(y=[1]) + delimited(0x0A, delimited(0x0A, entry))
    if PURE_PYTHON_PROTOBUF:
        assert lighttfr.decode(payload) == {"x": 1, "y": 1}
    else:
        with pytest.raises(lighttfr.DecodeError):
            lighttfr.decode(payload)


def random_column(rng, count):
    dtype = [*DTYPES, "bytes", "str"][rng.integers(len(DTYPES) + 2)]
    inner = [(), (), (1,), (3,), (2, 2)][rng.integers(5)]
    varies, gaps = rng.random() < 0.4, rng.random() < 0.3

    def value():
        shape = (rng.choice([0, 1, 2, 50]), *inner) if varies else inner
        if dtype not in ("bytes", "str"):
            return random_bits(rng, dtype, shape)[()]
        strings = [rng.bytes(rng.choice([0, 3, 90])) for _ in range(int(np.prod(shape)))]
        strings = [string.hex() for string in strings] if dtype == "str" else strings
        return np.array(strings, object).reshape(shape)[()]

    return [None if gaps and rng.random() < 0.3 else value() for _ in range(count)]


@pytest.mark.parametrize("seed", seeds(40, light=5))
def test_both_encoders_give_protobufs_bytes_and_read_back(seed):
    rng = np.random.default_rng(seed)
    columns = {name: random_column(rng, 25) for name in NAMES[:5]}
    options = {"encoding": [None, None, "list", "raw", "tensor"][seed % 5], "plain": seed % 7 == 0}
    data = saved(columns, **options)
    assert data == written([{name: column[row] for name, column in columns.items()} for row in range(25)], **options)
    payloads = unframe(data)
    if not PURE_PYTHON_PROTOBUF:
        assert payloads == [example_pb2.Example.FromString(p).SerializeToString(deterministic=True) for p in payloads]
    check_values(payloads)
    check_values([*payloads, *(mutate(rng, payload) for payload in payloads[:5])])
    assert_same(loaded(saved(loaded(data))), loaded(data))


def random_field(rng, column):
    """A Field that fits the column. It declares the dtype, the shape or both, and may flatten the values."""
    arrays = [
        np.asarray(value, object if isinstance(value, bytes | str) else None) for value in column if value is not None
    ]
    shapes = {array.shape for array in arrays}
    shape = arrays[0].shape if len(shapes) == 1 else (None, *arrays[0].shape[1:])
    dtype = None if arrays[0].dtype == object else arrays[0].dtype
    choices = [(dtype, shape), (dtype, shape), (dtype, None), (None, shape), (dtype, (None,))]
    return Field(*choices[rng.integers(len(choices))], optional=True)


@pytest.mark.parametrize("seed", seeds(30, light=4))
def test_declared_fields(seed):
    rng = np.random.default_rng(seed)
    columns = {name: random_column(rng, 25) for name in NAMES[:4]}
    schema = {name: random_field(rng, column) for name, column in columns.items()}
    payloads = unframe(saved(columns, encoding=[None, "list", "raw", "tensor"][seed % 4], plain=seed % 3 == 0))
    check_values(payloads, schema)
    check_values([*payloads, *(mutate(rng, payload) for payload in payloads[:5])], schema)


@pytest.mark.parametrize("owner", [[1, 2], [0.5, 1.5], [b"ab"], None])
@pytest.mark.parametrize("suffix", [SHAPE, DTYPE, FLOAT64])
def test_both_paths_accept_the_same_companions(suffix, owner):
    contents = [[2, 1], int, [2.0], [b"int8"], [b"float16"], [b"int8", b"int8"], [b"junk"], [bytes(8)], bytes, None]
    payloads = [example({"x": owner, "x" + suffix: content}) for content in contents]
    for payload in payloads:
        check_values([payload] * 8)
        # The block path asks about the first record's companion, which must not vouch for the others.
        check_values([payloads[{SHAPE: 0, DTYPE: 3, FLOAT64: 7}[suffix]]] * 8 + [payload])


def ignoring_companion(suffix):
    def plant(read_column, lists, companions, field):
        return read_column(lists, {key: value for key, value in companions.items() if key != suffix}, field)

    return plant


FAULTS = {
    "x:shape": ignoring_companion(SHAPE),
    "x:dtype": ignoring_companion(DTYPE),
    "x:float64": ignoring_companion(FLOAT64),
    "declared shape": lambda read_column, lists, companions, field: read_column(lists, companions, Field(field.dtype)),
    "declared dtype": lambda read_column, lists, companions, field: read_column(
        lists, companions, Field(None, field.shape)
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_check_notices_a_block_path_that_ignores_something(monkeypatch, fault):
    columns = {"a": np.ones((10, 2, 3), np.int32), "b": np.full(10, 0.1), "c": np.ones((10, 4), np.int64)}
    payloads, schema = unframe(saved(columns)), {"c": Field("int16", (2, 2))}
    check_values(payloads, schema)
    monkeypatch.setattr(block, "_read_column", partial(FAULTS[fault], block._read_column))
    with pytest.raises(AssertionError):
        check_values(payloads, schema)


@pytest.mark.parametrize("bits", [7, 21, 28, 29, 56, 57, 63, 64])
def test_long_runs_of_integers_of_every_width(bits):
    rng = np.random.default_rng(bits)
    values = (rng.integers(0, 2**bits, 120_000, np.uint64) >> rng.integers(0, bits, 120_000, np.uint64)).view(np.int64)
    column = lighttfr.Ragged(values, np.sort([0, *rng.integers(120_000, size=99), 120_000]))
    data = saved({"x": column}, plain=True)
    assert unframe(data) == [example(x=row or int) for row in column.to_list()]
    assert_same(loaded(data)["x"], column)


@pytest.mark.parametrize("value", [300, 2**27, 2**55, -1])
@pytest.mark.parametrize("values_after", [0, 1, 130, 140])
def test_an_integer_that_lies_across_two_chunks(value, values_after):
    for bytes_in_first_chunk in range(1, len(varint.encode(value)) + 1):
        values = np.ones(2 * varint._CHUNK - bytes_in_first_chunk + 1 + values_after, np.int64)
        values[-1 - values_after] = value
        packed = np.frombuffer(varint.pack_to_bytes(values), np.uint8)
        assert_same(varint.unpack(packed, np.zeros(1, np.int64))[0], values)
