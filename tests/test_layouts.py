"""Seeded property tests: `Dataset[i]` gives the same with its cached layouts as without."""

import pickle
from unittest import mock

import numpy as np
import pytest
from agreement import check_layouts
from support import assert_same, example, saved, seeds, unframe
from test_paths_agree import NAMES, mutate, random_column, random_field

import lighttfr
from lighttfr import Dataset, Field, Ragged
from lighttfr._wire import varint

pytestmark = pytest.mark.filterwarnings("ignore::lighttfr.TFRecordWarning")


@pytest.mark.parametrize("seed", seeds(60, light=8))
def test_valid_and_mutated_records(tmp_path, seed):
    rng = np.random.default_rng(seed)
    columns = {name: random_column(rng, 20) for name in rng.choice(NAMES, 2).tolist()}
    payloads = unframe(saved(columns, encoding=[None, None, "list", "raw", "tensor"][seed % 5], plain=seed % 7 == 0))
    mixed = [*payloads, *(mutate(rng, payload) for payload in payloads * 2), *payloads]
    check_layouts(tmp_path / "a", mixed)
    check_layouts(tmp_path / "a", mixed, schema={name: random_field(rng, column) for name, column in columns.items()})


@pytest.mark.parametrize(
    "usual", [[1], [300, 2], [0.5], [0.5, 1.5], [b"ab"], [b"a", b"b"], [lighttfr.serialize_tensor(1)]]
)
def test_every_other_list_after_a_layout_is_learnt(tmp_path, usual):
    others = [[-1], [2**62], [1, 2], [1, 2, 3], int, float, bytes, None, [2.5], [1.0] * 40, [b""], [b"x" * 200]]
    others += [[b"a", b""], [lighttfr.serialize_tensor(2.0)]]
    for other in others:
        payloads = [example(x=usual, y=[1]), example(x=other, y=[2])] * 3
        check_layouts(tmp_path / "a", payloads)
        check_layouts(tmp_path / "a", payloads, features=["y"])
        check_layouts(tmp_path / "a", payloads, schema={"z": Field("int64", (), default=7)})


def test_usual_records_skip_protobuf_and_are_writable(tmp_path):
    rng = np.random.default_rng(0)
    splits = np.cumsum([0, *rng.integers(2, 3000, 50)])
    columns = {
        "coords": rng.random((50, 2, 3), np.float32),
        "double": rng.random(50),
        "image": np.array([b"\xff" + rng.bytes(size) for size in rng.integers(0, 40_000, 50)], object),
        "label": rng.integers(-5, 2**40, 50),
        "pixels": rng.integers(0, 255, (50, 4), np.uint8),
        "tokens": Ragged(rng.integers(0, 50_000, splits[-1]), splits),
    }
    lighttfr.save(tmp_path / "a", columns)
    dataset = pickle.loads(pickle.dumps(Dataset(tmp_path / "a")))
    dataset[0]
    with mock.patch("lighttfr._wire.reference.parse", side_effect=AssertionError):
        for number in range(50):
            item = dataset[number]
            assert_same(item, {name: column[number] for name, column in columns.items()})
            assert all(item[name].flags.writeable and item[name].flags.aligned for name in ("coords", "pixels"))
    assert_same(pickle.loads(pickle.dumps(dataset))[3], dataset[3])


def test_one_integer_of_every_size():
    for value in [0, -1, -(2**63), *(2**bits + change for bits in range(63) for change in (-1, 0))]:
        run = varint.encode(value)
        assert varint.decode_only(run) == value
        assert {varint.decode_only(other) for other in (run[:-1], run + b"\x01", b"\x01" + run)} == {None}
