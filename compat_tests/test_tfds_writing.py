"""Folders that lighttfr writes, opened by the real TensorFlow Datasets."""

import io
import runpy

import numpy as np
import pytest
from pages import ROOT, run_page
from support import random_bits
from tfds_support import assert_as_in_tfds, assert_same_value, examples_of, tf, tfds

import lighttfr
from lighttfr import Field, Ragged
from lighttfr.cli import main

DTYPES = ["bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
DTYPES += ["float16", "bfloat16", "float32", "float64", "complex64", "complex128"]
FORMS = {
    "list": list,
    "stream": iter,
    "columns": lambda examples: {name: [example[name] for example in examples] for name in examples[0]},
}


def check(folder, examples, form, **options):
    """TFDS and lighttfr both give these examples back. Returns TFDS's features."""
    lighttfr.tfds.save(folder, {"train": FORMS[form](examples)}, name="toy", **options)
    read = examples_of(folder)
    for given, found in zip(examples, read, strict=True):
        assert set(given) == set(found)
        for name in given:
            assert_same_value(given[name], found[name], name)
    assert_as_in_tfds(lighttfr.tfds.load(folder), read)
    return tfds.builder_from_directory(str(folder)).info.features


def bits(dtype, shape, seed):
    return random_bits(np.random.default_rng(seed), dtype, shape)


def strings(*items):
    return np.array(items, object)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("with_open_shapes", [False, True])
def test_every_dtype_and_shape(tmp_path, form, with_open_shapes):
    def example(number):
        size = number % 3
        shapes = {"scalar": (), "one": (1,), "fixed": (2, 3), "rows": (size, 2), "list": (size,), "last": (2, size + 1)}
        if with_open_shapes:
            shapes = {"open": (size, number % 2 + 1), "scalar": (), "rows": (size, 2), "empty": (2, 0)}
        values = {f"{dtype}/{kind}": bits(dtype, shapes[kind], number) for dtype in DTYPES for kind in shapes}
        return values | {
            "a/b/text": "é" * size,
            "a/bytes": b"\xff\0" * size,
            "words": strings(*["x", "yz"][:size]),
            "pair": strings("a", "b"),
            "grid": strings(["a", "b"], ["c", "d" * size]),
        }

    features = check(tmp_path, [example(number) for number in range(20)], form, shards=2)
    assert (features["int8"]["rows"].shape, features["float64"]["scalar"].np_dtype) == ((None, 2), np.float64)
    assert isinstance(features["a"]["b"]["text"], tfds.features.Text)


@pytest.mark.parametrize("form", FORMS)
def test_steps(tmp_path, form):
    def episode(number):
        count = (number + 1) % 4
        shapes = {"scalar": (count,), "fixed": (count, 2, 3), "by_episode": (count, number % 2 + 1, number % 3 + 1)}
        values = {f"steps/{dtype}/{kind}": bits(dtype, shapes[kind], number) for dtype in DTYPES for kind in shapes}
        lengths = [2] * count if number < 4 else range(count)
        for dtype in ("float32", "float64", "uint32"):
            values[f"steps/points_{dtype}"] = [bits(dtype, (length, 3), number) for length in lengths]
        values["steps/words"] = [strings(*["a"] * length) for length in lengths]
        return values | {"steps/text": strings(*["go"] * count), "episode_metadata/id": np.int32(number)}

    features = check(tmp_path, [episode(number) for number in range(9)], form, steps="steps")
    assert isinstance(features["steps"], tfds.features.Dataset)
    assert features["steps"]["points_float32"].shape == (None, 3)


@pytest.mark.parametrize("form", FORMS)
def test_rows_of_unequal_length_become_ragged_tensors(tmp_path, form):
    def example(number):
        splits = [0, number % 3, 4] if number % 2 else [0, 4]
        return {dtype: Ragged(bits(dtype, (4, 2), number), splits) for dtype in ("float64", "int8")}

    check(tmp_path, [example(number) for number in range(6)], form)


def encoded(pixels, file_format, mode=None):
    image, content = pytest.importorskip("PIL.Image").fromarray(pixels), io.BytesIO()
    image.convert(mode).save(content, file_format, progressive=True)
    return content.getvalue()


def test_labels_and_images(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (4, 5, 4), np.uint8)
    deep = pixels[..., :1].astype(np.uint16) * 200
    columns = {
        "rgba": [encoded(pixels, "PNG")] * 2,
        "grey": [encoded(pixels[..., 0], "PNG"), encoded(pixels[:2, :, 0], "PNG")],
        "deep": [tf.io.encode_png(deep).numpy()] * 2,
        "mixed": [encoded(pixels, "JPEG", "CMYK"), encoded(pixels[..., 0], "PNG", "P")],
        "frames": [[encoded(pixels[..., 0], "JPEG")] * count for count in (1, 2)],
    }
    images = list(columns)
    columns |= {"label": ["dog", "chat noir"], "objects/label": [[], [2, 0]], "digit": np.int8([9, -1])}
    labels = {"label": ["chat noir", "dog"], "objects/label": ["ä", "b", "c"], "digit": 10}
    lighttfr.tfds.save(tmp_path, {"train": columns}, name="Pets2", version="2.10.0", classes=labels, images=images)

    builder = tfds.builder_from_directory(str(tmp_path))
    features = builder.info.features
    assert (builder.name, str(builder.version), features["digit"].num_classes) == ("Pets2", "2.10.0", 10)
    assert (features["label"].names, features["objects"]["label"].names) == (labels["label"], ["ä", "b", "c"])
    shapes = [(4, 5, 4), (None, 5, 1), (4, 5, 1), (4, 5, 3), (None, 4, 5, 1)]
    assert [features[name].shape for name in images] == shapes
    first, second = tfds.as_numpy(builder.as_dataset("train"))
    assert (first["label"], second["digit"], second["objects"]["label"].tolist()) == (1, -1, [2, 0])
    for name, expected in {"rgba": pixels, "grey": pixels[..., :1], "deep": deep}.items():
        assert_same_value(first[name], expected, name)
    assert (first["mixed"].shape, second["frames"].shape) == ((4, 5, 3), (2, 4, 5, 1))


def test_splits_and_shards(tmp_path):
    splits = {"train": {"id": np.arange(10)}, "dev-2": iter([{"id": 10}, {"id": 11}]), "none": []}
    lighttfr.tfds.save(tmp_path, splits, name="toy", shards=3, schema={"id": Field("int16")})
    builder = tfds.builder_from_directory(str(tmp_path))
    info = builder.info.splits
    assert [info[name].shard_lengths for name in splits] == [[4, 3, 3], [1, 1, 0], [0, 0, 0]]
    assert info["train"].num_bytes == sum(map(len, lighttfr.RecordReader(f"{tmp_path}/toy-train.*")))
    assert [example["id"] for example in examples_of(tmp_path, "train[50%:]+dev-2")] == list(range(5, 12))
    assert len(list(builder.as_dataset("train", shuffle_files=True))) == 10
    assert builder.info.features["id"].np_dtype == np.int16


def test_the_episodes_of_the_example(scratch):
    folder = runpy.run_path(str(ROOT / "examples/episodes.py"))["folder"]
    assert_as_in_tfds(lighttfr.tfds.load(folder), examples_of(folder))


def test_the_page(scratch):
    assert run_page(ROOT / "docs/tfds.md")[1] == 0


def test_the_generated_parser_restores_float64_steps(tmp_path, capsys):
    actions = [np.full((steps, 2), 0.1) for steps in (1, 3)]
    episodes = [{"steps": {"action": action}} for action in actions]
    lighttfr.tfds.save(tmp_path, {"train": episodes}, name="arm", steps="steps")
    assert main(["schema", str(tmp_path), "--tf"]) == 0
    module = {}
    exec(capsys.readouterr().out, module)
    parsed = tf.data.TFRecordDataset(list(map(str, tmp_path.glob("*.tfrecord-*")))).map(module["parse"])
    assert [episode["steps/action"].numpy().tolist() for episode in parsed] == [action.tolist() for action in actions]
