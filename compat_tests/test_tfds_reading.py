"""Folders that the real TensorFlow Datasets prepares, read by it and by lighttfr."""

import io
import json
import wave

import numpy as np
import pytest
from tfds_support import assert_as_in_tfds, examples_of, tf, tfds

import lighttfr

F = tfds.features
PNG = tf.io.encode_png(np.arange(12, dtype=np.uint8).reshape(2, 2, 3)).numpy()
MASK = tf.io.encode_png(np.ones((2, 2, 1), np.uint8)).numpy()
LISTED = ["bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
LISTED += ["float16", "float32", "float64"]
# TensorFlow's decode_raw has no uint32.
RAW = [*(name for name in LISTED if name != "uint32"), "complex64", "complex128"]


def prepare(folder, features, splits, shards=1):
    """A folder made by TFDS's own writer, with its examples in the order given."""

    class Toy(tfds.core.GeneratorBasedBuilder, skip_registration=True):
        name = "toy"
        VERSION = tfds.core.Version("1.0.0")

        def _info(self):
            return tfds.core.DatasetInfo(builder=self, features=F.FeaturesDict(features), disable_shuffling=True)

        def _split_generators(self, manager):
            return {name: self._generate_examples(examples) for name, examples in splits.items()}

        def _generate_examples(self, examples):
            return enumerate(examples)

    builder = Toy(data_dir=folder)
    config = tfds.download.DownloadConfig(num_shards=shards, try_download_gcs=False)
    builder.download_and_prepare(download_config=config)
    return builder.data_path


def tensor(dtype, shape, encoding="none"):
    """A feature, and a function that makes a value for it. Dimensions that vary get the size that it is given."""

    def make(rng, size):
        sizes = [size if dimension is None else dimension for dimension in shape]
        if np.dtype(dtype).kind in "iu":
            return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, sizes, dtype)
        return np.asarray(rng.normal(size=sizes) > 0 if dtype == "bool" else rng.normal(size=sizes)).astype(dtype)

    return F.Tensor(shape=shape, dtype=np.dtype(dtype), encoding=encoding), make


def leaves():
    """Every class that holds no others, with each encoding."""
    found = {f"{dtype}_listed": tensor(dtype, (2,)) for dtype in LISTED}
    found |= {f"{dtype}_{encoding}": tensor(dtype, (2,), encoding) for dtype in RAW for encoding in ("bytes", "zlib")}
    for encoding in ("none", "bytes", "zlib"):
        found[f"scalar_{encoding}"] = tensor("int32", (), encoding)
        found[f"one_{encoding}"] = tensor("float32", (1,), encoding)
    for encoding in ("bytes", "zlib"):
        for number, shape in enumerate([(None,), (None, 3), (2, None), (None, None, 2)]):
            found[f"open{number}_{encoding}"] = tensor("int16", shape, encoding)
    return found | {
        "scalar": (F.Scalar(np.uint8), lambda rng, size: size),
        "strings": (F.Tensor(shape=(2,), dtype=np.str_), lambda rng, size: [b"a\0", b"\xff" * size]),
        "text": (F.Text(), lambda rng, size: "é" * size),
        "not_utf8": (F.Text(), lambda rng, size: b"\xff" * (size - 1)),
        "label": (F.ClassLabel(names=["cat", "dog"]), lambda rng, size: size % 2),
        "box": (F.BBoxFeature(), lambda rng, size: F.BBox(0.0, 0.1, 0.5, 1 / size)),
        "image": (F.Image(), lambda rng, size: PNG),
        "mask": (F.LabeledImage(labels=["sky", "sea"]), lambda rng, size: MASK),
        "clip": (F.Audio(shape=(3,), dtype=np.int16), lambda rng, size: np.int16([1, 2, size])),
        "pair": (F.Translation(["de", "en"]), lambda rng, size: {"de": "ja" * size, "en": "yes"}),
    }


def varying_leaves():
    """Those that add a dimension which varies to the stored list, so that TFDS reads them in few places."""
    return {
        "rows": tensor("float32", (None, 3)),
        "columns": tensor("int64", (2, None)),
        "mono": (F.Audio(), lambda rng, size: np.arange(size)),
        "one_sample": (F.Audio(), lambda rng, size: np.int64([7])),
        "stereo": (F.Audio(shape=(None, 2), dtype=np.int16), tensor("int16", (None, 2))[1]),
    }


def sequence_leaves():
    """The classes that are sequences themselves."""
    return {
        "video": (F.Video(shape=(None, 2, 2, 3)), lambda rng, size: [PNG] * size),
        "languages": (F.TranslationVariableLanguages(["de", "en"]), lambda rng, size: {"de": ["ja"] * size, "en": "y"}),
    }


def examples_for(chosen, lengths, *, uneven=False):
    """Features, and 20 examples with each inside sequences of these lengths. None is 0 to 3 items."""
    rng = np.random.default_rng(0)

    def value(make, lengths, seed):
        if not lengths:
            return make(rng, seed % 3 + 1)
        count = seed % 4 if lengths[0] is None else lengths[0]
        items = [value(make, lengths[1:], seed + (index if uneven or lengths[1:] else 0)) for index in range(count)]
        return transposed(items, make, lengths)

    def transposed(items, make, lengths):
        # TFDS takes a sequence of Translations as a dict of lists.
        return {key: [item[key] for item in items] for key in ("de", "en")} if make is pair else items

    pair = chosen.get("pair", (None, None))[1]
    return [{name: value(make, lengths, seed) for name, (_, make) in chosen.items()} for seed in range(20)]


def check(folder, features, examples):
    path = prepare(folder, features, {"train": examples})
    assert_as_in_tfds(lighttfr.tfds.load(path), examples_of(path))
    return path


def test_every_class_alone(tmp_path):
    chosen = leaves() | varying_leaves() | sequence_leaves()
    path = check(tmp_path, {name: feature for name, (feature, _) in chosen.items()}, examples_for(chosen, ()))
    dataset = lighttfr.tfds.load(path)
    assert (dataset[0]["text"], dataset[0]["not_utf8"], dataset[1]["not_utf8"]) == ("é", "", b"\xff")
    assert dataset.class_names == {"label": ["cat", "dog"], "mask": ["sky", "sea"]}


@pytest.mark.parametrize("length", [None, 2])
def test_every_class_in_a_sequence(tmp_path, length):
    chosen = leaves() | (varying_leaves() if length else sequence_leaves())
    chosen.pop("languages", None)
    examples = examples_for(chosen, (length,))
    # TFDS itself fails on an empty sequence of tensors whose shape varies.
    examples = [example for example in examples if len(example["text"])]
    check(tmp_path, {name: F.Sequence(feature, length) for name, (feature, _) in chosen.items()}, examples)


def test_every_class_in_a_dataset(tmp_path):
    chosen = leaves() | {"video": sequence_leaves()["video"]}
    rng = np.random.default_rng(0)
    steps = [{name: make(rng, size) for name, (_, make) in chosen.items()} for size in (1, 3, 2, 2)]
    episodes = [{"steps": steps[number % 5 :]} for number in range(20)]
    path = check(tmp_path, {"steps": F.Dataset({name: feature for name, (feature, _) in chosen.items()})}, episodes)
    assert lighttfr.tfds.load(path).class_names["steps/label"] == ["cat", "dog"]


@pytest.mark.parametrize("depth", [2, 3])
def test_nested_sequences(tmp_path, depth):
    names = ["bool_listed", "uint64_listed", "float16_listed", "float64_bytes", "int8_zlib", "text", "image", "box"]
    chosen = {name: leaves()[name] for name in names}
    features = {name: feature for name, (feature, _) in chosen.items()}
    for _ in range(depth):
        features = {name: F.Sequence(feature) for name, feature in features.items()}
    check(tmp_path, features, examples_for(chosen, (None,) * depth))


def test_what_tfds_writes_but_cannot_read_back(tmp_path):
    features = {
        "rows": F.Sequence(F.Tensor(shape=(None,), dtype=np.int64, encoding="bytes"), length=2),
        "pairs": F.Sequence(F.Sequence(np.int32, length=2)),
        "grids": F.Sequence(F.Sequence(F.Tensor(shape=(None, None), dtype=np.uint8, encoding="zlib"))),
        "maybe": F.Text(optional=True),
        "lost": F.Sequence(F.Tensor(shape=(None,), dtype=np.int64)),
    }
    grids = [[np.ones((1, 2), np.uint8)], [], [np.zeros((2, 1), np.uint8)]]
    example = {"rows": [[0], [10, 11, 12]], "pairs": [[1, 2]] * 3, "grids": grids, "lost": [[1, 2], [3, 4]]}
    path = prepare(tmp_path, features, {"train": [example | {"maybe": None}, example | {"maybe": "yes"}]})
    with pytest.warns(lighttfr.TFRecordWarning, match="'lost' comes as stored"):
        first, second = lighttfr.tfds.load(path)
    assert first["rows"].to_list() == [[0], [10, 11, 12]]
    assert (first["pairs"].dtype, first["pairs"].tolist()) == (np.int32, [[1, 2]] * 3)
    assert [[grid.tolist() for grid in row] for row in first["grids"]] == [[[[1, 1]]], [], [[[0], [0]]]]
    assert ("maybe" in first, second["maybe"], first["lost"].tolist()) == (False, "yes", [1, 2, 3, 4])


def test_an_audio_file_stays_encoded(tmp_path):
    content = io.BytesIO()
    with wave.open(content, "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(bytes(16))
    features = {"sound": F.Audio(file_format="wav", lazy_decode=True)}
    path = prepare(tmp_path, features, {"train": [{"sound": io.BytesIO(content.getvalue())}]})
    assert lighttfr.tfds.load(path)[0] == {"sound": content.getvalue()}


def test_the_form_of_features_json_that_to_json_gives(tmp_path):
    chosen = leaves() | varying_leaves() | sequence_leaves()
    features = {name: feature for name, (feature, _) in chosen.items()}
    path = prepare(tmp_path, features, {"train": examples_for(chosen, ())})
    expected = examples_of(path)
    content = {name: feature.to_json() for name, feature in features.items()}
    outer = F.FeaturesDict(features).to_json()
    for tree in (outer, {"type": outer["type"], "content": content}):
        (path / "features.json").write_text(json.dumps(tree))
        assert_as_in_tfds(lighttfr.tfds.load(path), expected)


@pytest.fixture(scope="module")
def numbered(tmp_path_factory):
    counts = {"train": range(50), "test": range(100, 107), "extra-1": range(200, 204)}
    splits = {name: [{"id": number} for number in numbers] for name, numbers in counts.items()}
    return prepare(tmp_path_factory.mktemp("splits"), {"id": np.int64}, splits, shards=4)


SPLITS = """
    train all extra-1 train[:2] train[13:] train[-3:] train[5:-20] train[1_0:2_0]
    train[:50%] train[1%:3%] train[33%:67%] train[-10%:] train[:-15%] train[2.5%:97.5%] test[:50%] train[10:50%]
    train[:100%] train[1shard] train[-1shard] train[1shard:3shard] train[:-1shard]
    train+test test[:2]+train[-1:]+test[1:] all+test
"""


@pytest.mark.parametrize("split", SPLITS.split())
def test_splits(numbered, split):
    expected = [int(example["id"]) for example in examples_of(numbered, split)]
    dataset = lighttfr.tfds.load(numbered, split)
    assert [example["id"] for example in dataset] == dataset[:]["id"].tolist() == expected
