"""Reading TensorFlow Datasets folders. compat_tests has those that TFDS itself makes."""

import json
import pickle
import zlib

import numpy as np
import pytest
from support import assert_same, example, frame

import lighttfr
from lighttfr import Field, Ragged, tfds


def tensor(dtype, *sizes, **options):
    shape = {"dimensions": list(map(str, sizes))} if sizes else {}
    return {"pythonClassName": "Tensor", "tensor": {"dtype": dtype, "shape": shape, "encoding": "none", **options}}


def sequence(feature):
    return {"sequence": {"feature": feature, "length": "-1"}}


def group(**features):
    return {"featuresDict": {"features": features}}


def folder(path, features, *records, lengths=None):
    """A folder with a shard for each record."""
    info = {"name": "toy", "splits": [{"name": "train", "shardLengths": lengths or ["1"] * len(records)}]}
    (path / "dataset_info.json").write_text(json.dumps(info))
    (path / "features.json").write_text(json.dumps(features), encoding="utf-8-sig")
    for number, record in enumerate(records):
        (path / f"toy-train.tfrecord-{number:05}-of-{len(records):05}").write_bytes(frame(example(record)))
    return path


def raw(*values):
    return np.int64(values).tobytes()


@pytest.fixture
def numbered(tmp_path):
    """Shards of 3, 3, 2 and 2 records in "train", and of 1, 1, 0 and 1 in "test"."""
    splits = {"train": {"id": np.arange(10)}, "test": {"id": np.arange(10, 13)}}
    tfds.save(tmp_path, splits, name="toy", shards=4)
    return tmp_path


def test_dtypes_shapes_and_what_is_not_understood(tmp_path):
    features = group(
        big=tensor("uint64"),
        label={"classLabel": {"numClasses": "3"}},
        maybe=tensor("int32", optional=True),
        odd={"jsonFeature": {"json": "{}"}, "pythonClassName": "mine.Odd"},
        open=tensor("uint8", -1, -1, encoding="bytes"),
        packed=tensor("int32", 2, encoding="zlib"),
        steps=sequence(group(raw=tensor("float64", 2, encoding="bytes"), done=tensor("bool"), image={"image": {}})),
        text={"text": {}},
    )
    packed = zlib.compress(bytes(8))
    record = {"big": [-1], "label": [2], "odd": [1, 2], "open/shape": [1, 2], "open/value": [b"ab"], "packed": [packed]}
    record |= {"steps/raw": [bytes(16)] * 3, "steps/done": [1], "steps/image": [b"png"], "text": [b"hi"]}
    with pytest.warns(lighttfr.TFRecordWarning, match="'odd' comes as stored, because only the class 'mine.Odd'"):
        dataset = tfds.load(folder(tmp_path, features, record, record), "train")
    expected = {
        "big": np.uint64(2**64 - 1),
        "label": np.int64(2),
        "odd": np.int64([1, 2]),
        "open": np.uint8([[97, 98]]),
        "open/shape": np.int64([1, 2]),
        "open/value": np.uint8([[97, 98]]),
        "packed": np.int32([0, 0]),
        "steps/done": np.array([True]),
        "steps/image": np.array([b"png"], object),
        "steps/raw": np.zeros((3, 2)),
        "text": "hi",
    }
    assert isinstance(dataset, lighttfr.Dataset)
    assert_same([dataset[1], *dataset], [expected] * 3)
    for name in ("open", "open/value", "open/shape", "packed", "text"):
        assert_same(tfds.load(tmp_path, features=[name])[0], {name: expected[name]})
    own = {"odd": Field("int8", 2), "packed": Field("bytes"), "text": Field("bytes")}
    assert_same(
        tfds.load(tmp_path, schema=own)[0], expected | {"odd": np.int8([1, 2]), "packed": packed, "text": b"hi"}
    )


@pytest.mark.parametrize(
    "node",
    [
        tensor("int64", encoding="brotli"),
        tensor("quaternion"),
        tensor("int64", 2) | {"pythonClassName": "mine.Scaled"},
        sequence(tensor("int64", -1)),
        {"hologram": {}},
        {"type": "tensorflow_datasets.core.features.text_feature.Text", "content": {"use_encoder": True}},
        [],
    ],
)
def test_what_is_not_understood_comes_as_stored(tmp_path, node):
    with pytest.warns(lighttfr.TFRecordWarning, match="'a/x' comes as stored"):
        dataset = tfds.load(folder(tmp_path, group(a=group(x=node)), {"a/x": [1, 2]}))
    assert_same(dataset[0], {"a/x": np.int64([1, 2])})


def test_the_older_form_of_features_json(tmp_path):
    def node(name, **content):
        return {"type": f"tensorflow_datasets.core.features.module.{name}", "content": content}

    features = node(
        "FeaturesDict",
        box=node("BBoxFeature"),
        sound=node("Audio", shape=[None, 2], dtype="int16", file_format=None, sample_rate=None),
        video=node("Video", shape=[None, 2, 2, 3]),
        steps=node("Dataset", feature=node("Tensor", shape=[], dtype="bool"), length=None),
        all=node("TranslationVariableLanguages", languages=None),
    )
    record = {"box": [0.5] * 4, "sound": [1, 2], "video": [b"png"], "steps": [1]}
    record |= {"all/language": [b"de"], "all/translation": [b"ja"]}
    expected = {"box": np.float32([0.5] * 4), "sound": np.int16([[1, 2]]), "video": np.array([b"png"], object)}
    expected |= {"all/language": np.array(["de"], object), "all/translation": np.array(["ja"], object)}
    assert_same(tfds.load(folder(tmp_path, features, record))[0], expected | {"steps": np.array([True])})


def test_text_may_be_missing_or_not_utf8(tmp_path):
    features = group(text={"text": {}}, words=sequence({"text": {}}))
    records = [{"text": [b"hi"], "words": [b"a"]}, {"text": [b"\xff"], "words": [b"b", b"\xff"]}, {"words": [b"c"]}]
    dataset = tfds.load(folder(tmp_path, features, *records))
    assert not isinstance(dataset[:2]["text"], np.ma.MaskedArray)
    assert [example.get("text") for example in dataset] == dataset[:]["text"].tolist() == ["hi", b"\xff", None]
    assert dataset[:]["words"].to_list() == [["a"], ["b", b"\xff"], ["c"]]


def test_rows_of_unequal_length(tmp_path):
    features = group(x=sequence(tensor("int64", -1, encoding="bytes")), y=sequence(sequence(tensor("int8"))))
    record = {"x": [raw(0), raw(10, 11, 12)], "y/ragged_flat_values": [1, 2], "y/ragged_row_lengths_0": [0, 2]}
    dataset = tfds.load(folder(tmp_path, features, *[record] * 20))
    expected = {"x": Ragged(np.int64([0, 10, 11, 12]), [0, 1, 4]), "y": Ragged(np.int8([1, 2]), [0, 0, 2])}
    assert_same([dataset[3], *dataset.__getitems__(range(20))], [expected] * 21)
    assert dataset[:2]["x"].to_list() == [[[0], [10, 11, 12]]] * 2
    assert_same(tfds.load(tmp_path, schema=dataset.schema)[0], expected)
    assert (dataset.schema["y"].dtype, dataset.schema["y"].shape) == (np.int8, (None, None))
    assert_same(tfds.load(tmp_path, features="y/ragged_flat_values")[0], {"y/ragged_flat_values": np.int64([1, 2])})


@pytest.mark.parametrize(
    ("node", "record", "message"),
    [
        (tensor("int64", 1, encoding="zlib"), {"x": [b"junk"]}, "damaged"),
        (tensor("int64", 1, encoding="zlib"), {"x": [zlib.compress(raw(1))[:-2]]}, "cut short"),
        (tensor("int64", 1, encoding="zlib"), {"x": [zlib.compress(bytes(1 << 20))]}, "more than the 8 bytes"),
        (tensor("int64", 1, encoding="zlib"), {"other": [1]}, "missing"),
        (tensor("int64", 1, encoding="zlib"), {"x": [1]}, "cannot be taken as bytes"),
        (sequence(tensor("int64", -1, 2, encoding="bytes")), {"x": [raw(1, 2, 3), raw(4)]}, "do not fill"),
        (sequence(tensor("int64", -1, -1, encoding="bytes")), {"x/value": [raw(1)]}, "lacks its part 'x/shape'"),
        (
            sequence(sequence(tensor("int8"))),
            {"x/ragged_flat_values": [1], "x/ragged_row_lengths_0": [2, -1]},
            "add up",
        ),
    ],
)
def test_a_bad_value_is_located(tmp_path, node, record, message):
    dataset = tfds.load(folder(tmp_path, group(x=node), record))
    for read in (lambda: dataset[0], lambda: dataset[:], lambda: list(dataset)):
        with pytest.raises(lighttfr.TFRecordError, match=f"00001, record 0, offset 0, feature 'x': .*{message}"):
            read()


@pytest.mark.parametrize(
    ("split", "ids"),
    {
        "train[:2]": [0, 1],
        "train[2:7]": [2, 3, 4, 5, 6],
        "train[-25%:]": [8, 9],
        "train[15%:35%]": [2, 3],
        "train[-1shard] + test[1:-1]": [8, 9, 11],
        "train[:1]+train[:2]": [0, 0, 1],
        "all": list(range(13)),
        "train[5:5]": [],
    }.items(),
)
def test_splits(numbered, split, ids):
    dataset = pickle.loads(pickle.dumps(tfds.load(numbered, split)))
    assert [example["id"] for example in dataset] == dataset[:]["id"].tolist() == ids
    assert [dataset[-1 - row]["id"] for row in range(len(dataset))] == ids[::-1]
    assert repr(dataset).endswith(f", {len(ids)} records)")
    assert repr(dataset) != repr(tfds.load(numbered, "train[1:2]"))


@pytest.mark.parametrize(
    "split", ["", "val", "train[3]", "train[:11]", "train[:101%]", "train[1%:2shard]", "train[.:]", "all[:1]", "test+"]
)
def test_a_bad_split_is_refused(numbered, split):
    with pytest.raises(lighttfr.SchemaError, match=r"split|sliced"):
        tfds.load(numbered, split)


def test_only_the_shards_that_are_read_are_opened(numbered):
    shards = sorted(numbered.glob("toy-train*"))
    shards[0].write_bytes(b"not a TFRecord file")
    shards[3].unlink()
    dataset = tfds.load(numbered, "train[:8]")
    assert (len(dataset), len(dataset.paths), list(dataset.schema), dataset[7]["id"]) == (8, 3, ["id"], 7)
    with pytest.raises(lighttfr.CorruptRecordError):
        dataset[0]
    with pytest.raises(FileNotFoundError, match="00003-of-00004"):
        tfds.load(numbered)


def test_index_files(numbered):
    with tfds.load(numbered, "train[4:]") as dataset:
        indexes = dataset.write_index()
    assert tfds.load(numbered, "train[4:]", index=indexes)[:]["id"].tolist() == list(range(4, 10))


def test_class_names(tmp_path):
    label = {"classLabel": {"numClasses": "2"}}
    folder(tmp_path, group(objects=sequence(group(**{"a/b": label})), digit=label), {"digit": [1]})
    (tmp_path / "objects-a.b.labels.txt").write_bytes("\ufeffcat\r\n\r\n chat noir \r\n".encode())
    assert tfds.load(tmp_path).class_names == {"objects/a/b": ["cat", "chat noir"]}


@pytest.mark.parametrize("lengths", [["1", "5"], ["2", "0"], ["1", "0"]])
def test_a_shard_is_held_to_its_length(tmp_path, lengths):
    dataset = tfds.load(folder(tmp_path, group(x=tensor("int8")), {"x": [1]}, {"x": [2]}, lengths=lengths))
    with pytest.raises(lighttfr.TFRecordError, match="has 1 records, but should have"):
        list(dataset)
    if len(dataset) > 1:
        with pytest.raises(lighttfr.TFRecordError, match="has 1 records, but should have"):
            dataset[1]


def test_a_folder_without_features_json_warns_unless_a_schema_is_given(numbered):
    (numbered / "features.json").unlink()
    with pytest.warns(lighttfr.TFRecordWarning, match="all features come as stored.*no features.json"):
        assert_same(tfds.load(numbered)[3], {"id": np.int64(3)})
    assert_same(tfds.load(numbered, schema={"id": Field("int8")})[3], {"id": np.int8(3)})


def test_a_shard_that_is_cut_short_fails_only_when_it_is_read(tmp_path):
    # A feature that is not described makes the first read take a sample, which reaches the second shard.
    folder(tmp_path, group(x=tensor("int8"), y={"hologram": {}}), *[{"x": [1], "y": [2]}] * 2)
    shard = tmp_path / "toy-train.tfrecord-00001-of-00002"
    shard.write_bytes(shard.read_bytes()[:-1])
    with pytest.warns(lighttfr.TFRecordWarning):
        dataset = tfds.load(tmp_path)
    assert_same(dataset[0], {"x": np.int8(1), "y": np.int64(2)})
    for read in (lambda: dataset[1], lambda: list(dataset), lambda: list(lighttfr.Loader(dataset, 1))):
        with pytest.raises(lighttfr.TruncatedRecordError, match="00001-of-00002"):
            read()


def test_mistakes_are_named(tmp_path):
    with pytest.raises(lighttfr.TFRecordError, match=r"no dataset_info\.json"):
        tfds.load(tmp_path, "train")
    folder(tmp_path, group(x=tensor("int8")), {"x": [1]})
    with pytest.raises(lighttfr.TFRecordError, match="the splits are 'train'"):
        tfds.load(tmp_path, "test")
    with pytest.raises(lighttfr.SchemaError, match=r"feature 'y'.*The features present are: 'x'"):
        tfds.load(tmp_path, features=["y"])[0]


def test_real_folders(corpus):
    episodes = tfds.load(corpus / "tfds-octo-bridge", "train")
    for episode in episodes:
        steps = len(episode["steps/is_first"])
        assert (episode["steps/action"].shape, episode["steps/is_first"].dtype) == ((steps, 7), bool)
        assert [image[:2] for image in episode["steps/observation/image_0"]] == [b"\xff\xd8"] * steps
    assert episodes[24]["episode_metadata/episode_id"].dtype == np.int32
    assert isinstance(tfds.load(corpus / "tfds-trax-para_crawl", "train")[9]["de"], str)
    with pytest.raises(FileNotFoundError, match="bridge_dataset-val"):
        tfds.load(corpus / "tfds-octo-bridge", "val")
