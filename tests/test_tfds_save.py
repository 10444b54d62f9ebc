"""Writing TensorFlow Datasets folders. In compat_tests, TFDS itself opens them."""

import json
import tracemalloc

import numpy as np
import pytest
from support import assert_same

import lighttfr
from lighttfr import Field, Ragged, tfds

PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\2\0\0\0\3\x08\x06"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def example(number):
    return {
        "a": {"double": np.float64(number) / 7, "rows": np.full((number % 3, 2), number, np.uint8)},
        "late": [] if number < 30 else [number],
        "never": None,
        "text": "é" * number,
        "weight": 0.5 if number == 20 else number,
    }


def test_a_list_a_stream_and_a_table_give_the_same_folder(tmp_path):
    tfds.save(tmp_path / "list", {"train": list(map(example, range(40)))}, name="toy", shards=3)
    dataset = tfds.load(tmp_path / "list")
    expected = {"a/double": np.float64(5) / 7, "a/rows": np.full((2, 2), 5, np.uint8), "late": np.int64([])}
    assert_same(dataset[5], expected | {"text": "ééééé", "weight": np.float64(5)})
    forms = {"stream": map(example, range(40)), "dataset": dataset, "columns": dataset[:]}
    for form, data in forms.items():
        tfds.save(tmp_path / form, {"train": data}, name="toy", shards=3)
        assert contents(tmp_path / form) == contents(tmp_path / "list"), form


def test_an_arrow_stream_of_episodes(tmp_path):
    pa = pytest.importorskip("pyarrow")
    episodes = [{"steps": [{"kind": "up", "action": [0.5, step]} for step in range(count)]} for count in (2, 0, 3)]
    stream = pa.Table.from_pylist(episodes).to_reader(max_chunksize=2)
    tfds.save(tmp_path, {"train": stream}, name="toy", steps="steps", classes={"steps/kind": ["down", "up"]})
    expected = {"steps/action": np.float64([[0.5, 0], [0.5, 1], [0.5, 2]]), "steps/kind": np.int64([1, 1, 1])}
    assert_same(tfds.load(tmp_path)[2], expected)


@pytest.mark.parametrize("form", [list, iter, lambda episodes: {"steps": [one["steps"] for one in episodes]}])
def test_steps_as_lists_generators_and_arrays(tmp_path, form):
    def refilled():
        state = np.zeros(2, np.float32)
        for step in range(2):
            state[:] = step
            yield {"observation": {"state": state}, "points": np.ones((step, 3), np.int8)}

    by_feature = {"observation": {"state": np.zeros((1, 2), np.float32)}, "points": np.ones((1, 2, 3), np.int8)}
    episodes = [{"steps": []}, {"steps": by_feature}, {"steps": refilled()}]
    tfds.save(tmp_path, {"train": form(episodes)}, name="toy", steps="steps")
    none, one, two = tfds.load(tmp_path)
    assert (none["steps/observation/state"].shape, one["steps/points"].to_list()) == ((0, 2), [[[1] * 3] * 2])
    assert_same(two["steps/observation/state"], np.float32([[0, 0], [1, 1]]))
    assert_same(two["steps/points"], Ragged(np.ones((1, 3), np.int8), [0, 0, 1]))


def test_a_schema_casts_and_opens_dimensions(tmp_path):
    schema = {"x": Field("float32", (None, 2)), "y": Field("int8")}
    tfds.save(tmp_path, {"train": {"x": np.ones((2, 3, 2)), "y": [[], []]}}, name="toy", schema=schema)
    found = tfds.load(tmp_path).schema
    assert [(field.dtype, field.shape) for field in found.values()] == [(np.float32, (None, 2)), (np.int8, (None,))]


@pytest.mark.parametrize("form", [list, iter])
@pytest.mark.parametrize(
    ("examples", "options", "message"),
    [
        ([{"x": np.datetime64(1, "s")}], {}, "'x': TFDS has no dtype datetime64"),
        ([{"x": 1, "y": 1}, {"y": 1}], {}, "'x': 1 of 2 records lack it"),
        ([{"x": np.float32(1)}, {"x": np.float64(1)}], {}, "'x': its values are float32 and float64"),
        ([{"x": 2**24 + 1}, {"x": np.float32(1)}], {}, "'x': its values are float32 and int64"),
        ([{"x": 1}, {"x": [1, 2]}], {}, "'x': its values have the shapes"),
        ([{"x": 1}, {"x": []}], {}, "'x': its values have the shapes"),
        ([{"x": []}], {}, "'x': all its values are"),
        ([{"x": 1, "x/y": 1}], {}, "'x': it is both a value and a group"),
        ([{"x//y": 1}], {}, "'x//y': a name is"),
        ([{"x": [1, 2]}], {"schema": {"x": Field("int8", 3)}}, "'x': .* the Field declares"),
        ([{"x": 300}], {"schema": {"x": Field("int8")}}, "'x': the value 300 does not fit"),
        ([{"x": 2}], {"classes": {"x": 2}}, "'x': the label 2 is none of its 2 classes"),
        ([{"x": 0.5}], {"classes": {"x": 2}}, "'x': a label is an integer"),
        ([{"x": "cow"}], {"classes": {"x": ["cat"]}}, "'x': 'cow' is none of its classes"),
        ([{"x": 0}], {"classes": {"x": ["a\nb"]}}, "'x': a class name is one line"),
        ([{"x": 0}], {"classes": {"x": ["a", "a"]}}, "'x': two of its classes"),
        ([{"x": 0}], {"classes": {"y": 2}}, "classes names 'y', which no record has"),
        ([{"a-b": 0, "a/b": 0}], {"classes": {"a-b": ["x"], "a/b": ["y"]}}, "'a/b': .* the same file"),
        ([{"x": np.zeros((2, 2), np.uint8)}], {"images": "x"}, "'x': an image is the bytes"),
        ([{"x": b"GIF89a"}], {"images": "x"}, "'x': TFDS's images are PNG or JPEG"),
        ([{"x": PNG[:-1]}], {"images": "x"}, "'x': the header of an image is damaged"),
        ([{"x": PNG}, {"x": PNG[:-2] + b"\x10\x06"}], {"images": "x"}, "'x': it mixes images of 8 and 16 bits"),
        ([{"x": 0}], {"steps": "steps"}, "no record has any steps"),
        ([{"steps": 3}], {"steps": "steps"}, "'steps': steps are a list of mappings"),
        ([{"steps": {"a": 1}}], {"steps": "steps"}, "'steps/a': it needs a value for each step"),
        ([{"steps": {"a": [1], "b": [1, 2]}}], {"steps": "steps"}, "record 0: .*'steps/a' has 1 but 'steps/b' has 2"),
        ([{"steps": [{"a": 1}, {"b": 1}]}], {"steps": "steps"}, "step 1 and step 0 differ in 'a', 'b'"),
        ([], {}, "no features"),
    ],
)
def test_what_tfds_cannot_describe_is_refused(tmp_path, form, examples, options, message):
    with pytest.raises(lighttfr.SchemaError, match=message):
        tfds.save(tmp_path / "new/1.0.0", {"train": form(examples)}, name="toy", **options)
    assert contents(tmp_path) == {}


@pytest.mark.parametrize(
    ("splits", "options", "message"),
    [
        ({"train": {"x": [1]}}, {"name": "my-data"}, "names a dataset"),
        ({"train": {"x": [1]}}, {"version": "1.0"}, "three numbers"),
        ({"train": {"x": [1]}}, {"shards": 0}, "shards is a count"),
        ({"train": {"x": [1]}}, {"shards": {"test": 1}}, "shards is a count"),
        ({"all": {"x": [1]}}, {}, "names a split"),
        ({"../a": {"x": [1]}}, {}, "names a split"),
        ({"x": np.zeros(3)}, {}, "put columns into a split"),
        ({"train": {"x": [1], "y": [1]}, "test": {"x": [1]}}, {}, "'y': 1 of 2 records lack it"),
    ],
)
def test_bad_arguments(tmp_path, splits, options, message):
    with pytest.raises(ValueError, match=message):
        tfds.save(tmp_path, splits, **{"name": "toy"} | options)


def test_a_failure_leaves_the_old_dataset_and_success_replaces_all_of_it(tmp_path):
    def failing():
        yield {"x": 1}
        raise KeyboardInterrupt

    (tmp_path / "notes.txt").write_text("mine")
    tfds.save(tmp_path, {"old": {"x": [0, 1]}}, name="toy", shards=2, classes={"x": ["a", "b"]})
    before = contents(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        tfds.save(tmp_path, {"old": {"x": [5]}, "new": failing()}, name="toy", shards=2)
    with pytest.raises(lighttfr.SchemaError, match="split 'new', record 1, feature 'x'"):
        tfds.save(tmp_path, {"old": {"x": [5]}, "new": {"x": [1, 300]}}, name="toy", schema={"x": Field("int8")})
    assert contents(tmp_path) == before

    tfds.save(tmp_path, {"new": tfds.load(tmp_path, "old")}, name="toy", classes={"x": 5})
    after = contents(tmp_path)
    assert sorted(after) == ["dataset_info.json", "features.json", "notes.txt", "toy-new.tfrecord-00000-of-00001"]
    assert json.loads(after["dataset_info.json"])["splits"][0]["shardLengths"] == ["2"]


def test_a_url(tmp_path):
    pytest.importorskip("fsspec")
    url = f"memory://{tmp_path.name}/toy"
    for shards in (3, 2):
        tfds.save(url, {"train": iter([{"x": "b"}] * 5)}, name="toy", shards=shards, classes={"x": ["a", "b"]})
    dataset = tfds.load(url)
    assert (dataset[:]["x"].tolist(), dataset.class_names, lighttfr.count(url)) == ([1] * 5, {"x": ["a", "b"]}, 5)


@pytest.mark.heavy
def test_a_stream_takes_bounded_memory(tmp_path):
    episodes = ({"steps": {"x": np.zeros((4, 1 << 15))}} for _ in range(300))
    tracemalloc.start()
    try:
        tfds.save(tmp_path, {"train": episodes}, name="toy", steps="steps")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 150 << 20
    assert len(tfds.load(tmp_path).paths) == 2


def test_a_tensor_that_comes_with_its_parts_can_be_saved_again(tmp_path):
    grids = [np.full(shape, np.nan) for shape in [(1, 2), (3, 1), (2, 2)]]
    tfds.save(tmp_path / "first", {"train": {"x": grids}}, name="toy")
    dataset = tfds.load(tmp_path / "first")
    for form, data in {"dataset": dataset, "list": list(dataset), "columns": dataset[:]}.items():
        tfds.save(tmp_path / form, {"train": data}, name="toy")
        assert contents(tmp_path / form) == contents(tmp_path / "first"), form
    with pytest.raises(lighttfr.SchemaError, match="both a value and a group"):
        tfds.save(tmp_path / "other", {"train": [dataset[0] | {"x/value": np.ones((1, 2))}]}, name="toy")
