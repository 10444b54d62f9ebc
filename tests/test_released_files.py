"""Files that releases wrote keep opening, with the same values. Never rewrite them: add new ones beside them."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from support import assert_same, bfloat16

import lighttfr
from lighttfr import Field, Ragged

FOLDER = Path(__file__).with_name("released") / "v1"
NUMBERS = "bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 float16 float32 float64 complex64 complex128".split()  # noqa: SIM905
SHAPES = {"scalar": (), "one": (1,), "none": (0,), "matrix": (2, 2)}


def grid(dtypes):
    """Each dtype in each shape, the same in all records."""
    values = np.array([-1.1, 0, 2.7, 100])
    example = {}
    for dtype in dtypes:
        is_float = "float" in str(dtype) or "complex" in str(dtype)
        typed = (values if is_float else values.astype(np.int64)).astype(dtype)
        for label, shape in SHAPES.items():
            example[f"{np.dtype(dtype).name}/{label}"] = typed[: int(np.prod(shape))].reshape(shape)[()]
    return [example]


def text(*strings):
    return np.array(strings, object)


TIMES = ["datetime64[s]", "timedelta64[ns]"]
ODD = {
    "bytes": b"a\0",
    "bytes/list": text(b"", b"\xff"),
    "bytes/like a tensor": bytes.fromhex("0801 1200 2204 0000803f"),
    "float64/wide": np.array([2.0**-130, 1e300]),
    "str": "é",
    "str/matrix": text(["a"], ["b"]),
}
STEPS = {
    "bytes": text(b"a", b"b"),
    "float64": np.array([[0.1, 0.2], [0.3, 0.4]]),
    "none": np.zeros((0, 2), np.float32),
    "raw": np.uint8([[1, 2], [3, 4]]),
    "tensor": np.int32([[1], [2]]),
    "uneven": Ragged(np.arange(6, dtype=np.int64).reshape(3, 2), [0, 1, 1, 3]),
    "x:steps": np.int64([1, 2]),
}
SEQUENCES = {name: Field(sequence=True, encoding="tensor" if name == "tensor" else None) for name in STEPS}

# Name: the examples, and the options that they were written with.
FILES = {
    "default.tfrecord": (grid(NUMBERS + TIMES), {}),
    "list.tfrecord.gz": (grid(NUMBERS + TIMES) * 8, {"encoding": "list"}),
    "raw.tfrecord.zz": (grid(NUMBERS + TIMES) * 8, {"encoding": "raw"}),
    "tensor.tfrecord.gz": (grid(NUMBERS) * 8, {"encoding": "tensor"}),
    "odd.tfrecord": ([ODD, {}], {}),
    "plain.tfrecord": ([{"f": np.float32([1, 2]), "i": np.int64(3), "b": b"x"}], {"plain": True}),
    "sequence.tfrecord": ([STEPS | {"x": np.int64(1)}], {"schema": SEQUENCES}),
    **({"bfloat16.tfrecord": (grid([bfloat16]), {})} if bfloat16 else {}),
}


@pytest.mark.parametrize("name", FILES)
def test_the_same_values(name):
    assert_same(list(lighttfr.Reader(FOLDER / name)), FILES[name][0])
    assert_same(lighttfr.Dataset(FOLDER / name)[0], FILES[name][0][0])


def test_missing_and_kindless_values_with_their_index():
    dataset = lighttfr.Dataset(FOLDER / "gaps.tfrecord", index=FOLDER / "gaps.tfrecord.idx")
    assert (dataset[:]["boxes"].to_list(), dataset[:]["label"].tolist()) == ([[1], [], [2, 3]], [None, 4, 5])


def test_a_collector_of_that_release_can_be_continued(tmp_path):
    """It was killed with shard 0 uploaded and shard 1 open."""
    folder = shutil.copytree(FOLDER / "collector", tmp_path / "collector")
    with lighttfr.ShardWriter(folder / "log.tfrecord.gz") as writer:
        writer.write({"id": 3})
    assert [Path(path).name for path in writer.paths] == ["log-00001.tfrecord.gz", "log-00002.tfrecord.gz"]
    assert lighttfr.load(folder)["id"].tolist() == [2, 3]
