"""Seeded property tests: feature lists and uniform blocks give the same vectorised as a record at a time."""

import io
from unittest import mock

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
    sequence_example,
    unframe,
    written,
)
from test_paths_agree import mutate, random_list

import lighttfr
from lighttfr import Field, Ragged, example_pb2
from lighttfr._bytes import Spans
from lighttfr._wire.uniform import UniformDecoder

pytestmark = pytest.mark.filterwarnings("ignore::lighttfr.TFRecordWarning")


def never_by_record():
    return mock.patch("lighttfr._read.decoder.read_record", side_effect=AssertionError("read a record at a time"))


def foreign_payloads(rng, count):
    """Feature lists with even, uneven, empty and kindless steps, and some records with none."""
    forms = {name: ([bytes, float, int][rng.integers(3)], rng.choice([0, 1, 1, 3, 40])) for name in ("a", "id", "é")}

    def steps(kind, size):
        lists = [random_list(rng, kind, size or rng.integers(3)) for _ in range(rng.choice([0, 1, 2, 9]))]
        return [*lists, None] if lists and not size and rng.random() < 0.2 else lists

    payloads = []
    for number in range(count):
        lists = {name: steps(*form) for name, form in forms.items() if rng.random() < 0.8}
        payloads.append(sequence_example({"id": [number]}, lists) if rng.random() < 0.9 else example(id=[number]))
    return payloads


@pytest.mark.parametrize("seed", seeds(16, light=3))
def test_foreign_feature_lists_are_all_read_vectorised(seed):
    payloads = foreign_payloads(np.random.default_rng(seed), [20, 90][seed % 2])
    assert check_lists(payloads) == len(payloads)
    check_values(payloads)
    with never_by_record():
        loaded(frame(*payloads))


@pytest.mark.parametrize("seed", seeds(8, light=1))
def test_mutated_feature_lists(seed):
    rng = np.random.default_rng(seed)
    payloads = foreign_payloads(rng, [8, 60][seed % 2])
    for number in range(30):
        check_lists([*payloads, mutate(rng, payloads[number % 8])])
    check_values([*payloads, *(mutate(rng, payload) for payload in payloads[:8])])


@pytest.mark.parametrize(
    "odd",
    [
        sequence_example({}, {"s": [[1], [2.0]]}),
        sequence_example({}, {"s": [[2.0]]}),
        sequence_example({}, {"s": [None, None]}),
        sequence_example({"s": [7]}, {"s": [[1]]}),
        sequence_example({"s": None}, {"s": [[1]]}),
        sequence_example({"s": [7], "s:steps": [8]}, {"s": [[1]]}),
        sequence_example({"s:shape": [2, 1]}, {"s": [[1], [2]]}),
        sequence_example({"s:shape": [3]}, {"s": [[1], [2]]}),
        sequence_example({"s:shape": [0]}, {"s": []}),
        sequence_example({"s:dtype": [b"int8"]}, {"s": []}),
        sequence_example({"s:dtype": [b"int64"]}, {"s": []}),
        sequence_example({"s:dtype": [b"int8"]}, {}),
        sequence_example({}, {"s": [[1]], "s:shape": [[1]]}),
        sequence_example({}, {"s": [[1]]}) * 2,
        example(s=[1, 2]),
        b"",
    ],
)
def test_one_odd_record_among_feature_lists(odd):
    usual = [sequence_example({}, {"s": [[step] for step in range(count)]}) for count in range(1, 9)]
    for payloads in ([*usual, odd], [odd] * 8):
        check_lists(payloads)
        check_values(payloads)


@pytest.mark.parametrize("step", [[b"x" * 128], [0.5] * 40, [300] * 70])
def test_long_steps_of_one_size_with_any_byte_of_a_head_changed(step):
    usual = sequence_example({}, {"s": [step, step]})
    assert check_lists([usual] * 8) == 8
    second_step = len(sequence_example({}, {"s": [step]}))
    for place in range(second_step - 2, second_step + 12):
        for byte in (0x00, 0x0A, 0x12, 0x1A, usual[place] ^ 1):
            check_lists([*[usual] * 7, usual[:place] + bytes([byte]) + usual[place + 1 :]])


@pytest.mark.parametrize("sequence", [False, True])
@pytest.mark.parametrize(
    "lists",
    [[[b"a"], [b"b\0"]], [["a", "é"], ["", "c"]], [[b"a"], [b"b", b"c"]], [["a"], ["b", "c"], None], [[b"a"], []]],
)
def test_a_column_of_lists_of_strings_is_stored_as_each_list_would_be(lists, sequence):
    schema = {"x": Field(sequence=sequence, optional=True)}
    assert saved({"x": lists * 8}, schema=schema) == written([{"x": value} for value in lists * 8], schema=schema)


def random_steps(rng, count):
    dtype = [*DTYPES, "bytes", "str"][rng.integers(len(DTYPES) + 2)]
    inner = [(), (), (1,), (3,), (2, 2), (70,)][rng.integers(6)]
    uneven, gaps = rng.choice([0, 0, 0.5, 1]), rng.random() < 0.3
    lengths = [[0, 1, 2, 30], [2, 3], [1]][rng.integers(3)]

    def array(shape):
        if dtype not in ("bytes", "str"):
            return random_bits(rng, dtype, shape)
        strings = [rng.bytes(rng.choice([0, 3, 130])) for _ in range(int(np.prod(shape)))]
        return np.array([string.hex() for string in strings] if dtype == "str" else strings, object).reshape(shape)

    def value():
        steps = rng.choice(lengths)
        if rng.random() >= uneven:
            return array((steps, rng.integers(1, 3), *inner) if uneven else (steps, *inner))
        splits = np.cumsum([0, *rng.integers(0, 3, steps)])
        return Ragged(array((splits[-1], *inner)), splits)

    return [None if gaps and rng.random() < 0.3 else value() for _ in range(count)]


@pytest.mark.parametrize("seed", seeds(40, light=2))
def test_both_encoders_give_protobufs_bytes_for_feature_lists(seed):
    rng = np.random.default_rng(seed)
    columns = {"a": random_steps(rng, 20), "b:steps": random_steps(rng, 20), "b": list(range(20))}
    schema = {"a": Field(sequence=True), "b:steps": Field(sequence=True)}
    options = {"encoding": [None, None, "list", "raw", "tensor"][seed % 5], "plain": seed % 7 == 0, "schema": schema}
    data = saved(columns, **options)
    with mock.patch("lighttfr._write.record._FEWEST_STEPS_TO_VECTORISE", 1000):
        rows = [{name: column[row] for name, column in columns.items()} for row in range(20)]
        assert data == written(rows, **options)
    assert data == written(rows, **options)
    payloads = unframe(data)
    if not PURE_PYTHON_PROTOBUF:
        parse = example_pb2.SequenceExample.FromString
        assert payloads == [parse(payload).SerializeToString(deterministic=True) for payload in payloads]
    check_values(payloads)
    check_values([*payloads, *(mutate(rng, payload) for payload in payloads[:5])])
    check_values(payloads, lighttfr.Reader(io.BytesIO(data)).schema)
    for shape in [(None,), (None, None), (None, 3), (None, None, 2), (2, 3)]:
        check_values(payloads, {"a": Field(None, shape, optional=True)})


@pytest.mark.parametrize("encoding", [None, "raw", "tensor"])
@pytest.mark.parametrize("dtype", ["int64", "uint8", "float32", "float64"])
@pytest.mark.parametrize("shape", [(), (7,), (2, 3)])
def test_our_own_feature_lists_are_vectorised_both_ways(shape, dtype, encoding):
    splits = np.cumsum([0, *[0, 1, 2, 5, 300] * 12])
    values = np.random.default_rng(0).integers(0, 255, (splits[-1], *shape)).astype(dtype)
    columns = {"s": Ragged(values, splits, sequence=True), "id": np.arange(60)}
    with mock.patch("lighttfr._write.block.Batch._encode_one_by_one", side_effect=AssertionError), never_by_record():
        assert_same(loaded(saved(columns, encoding=encoding)), columns)


def test_a_few_lists_with_very_many_steps_are_vectorised():
    column = Ragged(np.arange(90_000), [0, 10, 50_000, 90_000], sequence=True)
    with never_by_record():
        assert_same(loaded(saved({"s": column})), {"s": column})


def uniform_payloads(rng, count):
    def record():
        small, large = rng.integers(0, 128, 3).tolist(), rng.integers(2**14, 2**21, 2).tolist()
        strings = [rng.bytes(size) for size in (3, 0, 200)]
        features = {"f": rng.random(40).tolist(), "small": small, "large": large, "one": large[:1], "none": None}
        return example(features, strings=strings, word=strings[:1], no_ints=int, no_strings=bytes)

    return [record() for _ in range(count)]


@pytest.mark.parametrize("seed", seeds(6, light=1))
def test_uniform_blocks_and_every_way_to_differ_from_one(seed):
    rng = np.random.default_rng(seed)
    payloads = uniform_payloads(rng, 10)
    assert UniformDecoder().decode(Spans.of(payloads), None)
    check_values(payloads)
    for position in range(seed, len(payloads[0]), 6):
        changed = bytearray(payloads[0])
        changed[position] ^= rng.choice([1, 0x80])
        check_lists([*payloads, bytes(changed)])
        check_lists([bytes(changed)] * 10)


def test_a_uniform_block_in_any_order_and_after_another_template():
    decoder, payloads = UniformDecoder(), Spans.of([example(x=[float(n), 1.0]) for n in range(10)])
    order = np.random.default_rng(0).permutation(10)
    assert decoder.decode(payloads.select(order), None).lists["x"].values[::2].tolist() == order.tolist()
    assert decoder.decode(Spans.of([example(y=[0.0, 1.0])] * 10), None).lists.keys() == {"y"}
