"""SequenceExamples: feature lists in and out."""

import io

import numpy as np
import pytest
from support import DTYPES, assert_same, frame, loaded, random_bits, saved, sequence_example, stream, unframe, written

import lighttfr
from lighttfr import Field, Ragged, Reader, SchemaError, decode, encode

STEPS = {"s": Field(sequence=True)}


def test_the_bytes_on_the_wire():
    expected = "0a0c0a0a0a016312051a030a0101 120e0a0c0a017312070a051a030a0102"
    assert encode({"c": 1, "s": [2]}, schema=STEPS, plain=True) == bytes.fromhex(expected)
    assert encode({"s": np.int32([[1, 2]])}, schema=STEPS) == sequence_example(
        {"s:dtype": [b"int32"], "s:shape": [1, 2]}, {"s": [[1, 2]]}
    )


@pytest.mark.filterwarnings("ignore:.*too large for float32")
@pytest.mark.parametrize("encoding", [None, "list", "raw", "tensor"])
@pytest.mark.parametrize("dtype", DTYPES)
def test_steps_of_every_dtype_and_shape(dtype, encoding):
    rng = np.random.default_rng(0)
    values = [random_bits(rng, dtype, shape) for shape in [(0,), (1,), (4,), (0, 2), (3, 1), (3, 0), (2, 3, 2)]]
    values += [Ragged(random_bits(rng, dtype, shape), [0, 1, 1, 4]) for shape in [(4,), (4, 2)]]
    for value in values:
        assert_same(decode(encode({"s": value}, schema=STEPS, encoding=encoding)), {"s": value})


@pytest.mark.parametrize("encoding", ["list", "raw", "tensor"])
def test_a_list_with_no_steps_leaves_the_encoding_as_it_is(encoding):
    data = written([{"s": np.ones((steps, 3), np.uint8)} for steps in (0, 2, 0)], schema=STEPS, encoding=encoding)
    assert Reader(io.BytesIO(data)).schema["s"].stored_as == encoding


def test_text_and_uneven_lists():
    assert decode(encode({"s": ["a", "b\0"]}, schema=STEPS))["s"].tolist() == ["a", "b\0"]
    assert decode(encode({"s": [[1], [], [2.5, 3]]}, schema=STEPS))["s"].to_list() == [[1], [], [2.5, 3]]
    assert decode(encode({"s": [["a"], ["b", "c"]]}, schema=STEPS))["s"].to_list() == [["a"], ["b", "c"]]
    tensors = [lighttfr.serialize_tensor(1)] * 2
    assert decode(encode({"s": tensors}, schema=STEPS))["s"].tolist() == tensors
    with pytest.raises(SchemaError, match="first axis of steps"):
        encode({"s": 1}, schema=STEPS)


def test_foreign_records_need_no_schema():
    data = frame(
        sequence_example({"id": [1]}, {"even": [[1.0, 2.0], [3.0, 4.0]], "uneven": [[1], [2]], "id": [[b"a"]]}),
        sequence_example({"id": [2]}, {"even": [], "uneven": [[1, 2], None, int], "id": [[b"b"], [b"c"]]}),
    )
    first, second = Reader(io.BytesIO(data))
    assert_same(first["even"], np.float32([[1, 2], [3, 4]]))
    assert_same(second["even"], np.zeros((0, 2), np.float32))
    assert (first["uneven"].to_list(), second["uneven"].to_list()) == ([[1], [2]], [[1, 2], [], []])
    columns = loaded(data)
    assert {name: column.to_list() for name, column in columns.items() if name != "id"} == {
        "even": [[[1, 2], [3, 4]], []],
        "id:steps": [[b"a"], [b"b", b"c"]],
        "uneven": [[[1], [2]], [[1, 2], [], []]],
    }
    assert_same(loaded(saved(columns)), columns)
    again = lighttfr.example_pb2.SequenceExample.FromString(unframe(saved(columns))[0])
    assert set(again.feature_lists.feature_list) == {"even", "id", "uneven"}
    assert loaded(data, features=["id:steps"]).keys() == {"id:steps"}
    assert Reader(io.BytesIO(data)).schema["even"] == Field("float32", (None, 2), sequence=True, optional=True)


def test_steps_with_no_kind_are_still_steps():
    data = frame(*(sequence_example({"id": [1]}, {"s": steps}) for steps in ([None, None], [[2**60 + 1], [1, 2]])))
    expected = [[[], []], [[2**60 + 1], [1, 2]]]
    assert loaded(data)["s"].to_list() == [item["s"].to_list() for item in Reader(io.BytesIO(data))] == expected


def test_a_field_shapes_the_steps():
    source = stream(sequence_example({}, {"s": [[bytes(6)], [bytes(6)]]}))
    for shape in [(None, 2, 3), (2, 3)]:
        source.seek(0)
        (item,) = Reader(source, schema={"s": Field("uint8", shape, sequence=True)})
        assert_same(item["s"], np.zeros((2, 2, 3), np.uint8))
    with pytest.raises(SchemaError, match=r"\(None, None\)"):
        decode(sequence_example({}, {"s": [[1], [2, 3]]}), schema={"s": Field("int64", (None,), sequence=True)})
    with pytest.raises(lighttfr.DecodeError, match="different kinds"):
        decode(sequence_example({}, {"s": [[1], [2.0]]}))


def test_a_batch_equals_its_examples():
    column = np.arange(120.0).reshape(10, 4, 3)
    assert saved({"s": column}, schema=STEPS) == written([{"s": row} for row in column], schema=STEPS)
    assert_same(loaded(saved({"s": column}, schema=STEPS))["s"], Ragged(column.reshape(40, 3), np.arange(0, 41, 4)))


def test_empty_object_arrays_go_with_str():
    empty, word = np.array([], object), np.array(["a"], object)
    assert loaded(written([{"s": word}, {"s": empty}], schema=STEPS))["s"].to_list() == [["a"], []]
    assert decode(encode({"s": [word, empty]}, schema=STEPS))["s"].to_list() == [["a"], []]


@pytest.mark.parametrize("reader", [Reader, lighttfr.Dataset])
@pytest.mark.parametrize("before", [0, 1000])
def test_saving_a_reader_keeps_its_feature_lists(path, reader, before):
    examples = [{"id": 0}] * before
    examples += [{"id": 0, "s": np.ones((2, 3), np.float32)}, {"id": 1}, {"id": 2, "s": np.zeros((1, 3), np.float32)}]
    lighttfr.save(path, iter(examples), schema=STEPS)
    copied = io.BytesIO()
    lighttfr.save(copied, reader(path))
    assert copied.getvalue() == path.read_bytes()
