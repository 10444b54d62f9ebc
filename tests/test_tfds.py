"""TensorFlow Datasets folders."""

import json
import zlib

import numpy as np
import pytest
from support import assert_same, example, frame

import lighttfr
from lighttfr import tfds


def tensor(dtype, *sizes, **options):
    shape = {"dimensions": list(map(str, sizes))} if sizes else {}
    return {"pythonClassName": "Tensor", "tensor": {"dtype": dtype, "shape": shape, "encoding": "none", **options}}


def sequence(feature):
    return {"sequence": {"feature": feature, "length": "-1"}}


def group(**features):
    return {"featuresDict": {"features": features}}


def folder(path, features, record, lengths=("1", "1")):
    info = {"name": "toy", "splits": [{"name": "train", "shardLengths": lengths}]}
    (path / "dataset_info.json").write_text(json.dumps(info))
    (path / "features.json").write_text(json.dumps(features), encoding="utf-8-sig")
    for number in range(2):
        (path / f"toy-train.tfrecord-0000{number}-of-00002").write_bytes(frame(example(record)))
    return path


def test_dtypes_shapes_and_what_is_not_understood(tmp_path):
    features = group(
        big=tensor("uint64"),
        label={"classLabel": {"numClasses": "3"}},
        maybe=tensor("int32", optional=True),
        odd={"jsonFeature": {"json": "{}"}},
        open=tensor("uint8", -1, -1, encoding="bytes"),
        packed=tensor("int32", 2, encoding="zlib"),
        steps=sequence(group(raw=tensor("float64", 2, encoding="bytes"), done=tensor("bool"), image={"image": {}})),
        text={"text": {}},
    )
    packed = zlib.compress(bytes(8))
    record = {"big": [-1], "label": [2], "odd": [1, 2], "open/shape": [1, 2], "open/value": [b"ab"], "packed": [packed]}
    record |= {"steps/raw": [bytes(16)] * 3, "steps/done": [1], "steps/image": [b"png"], "text": [b"hi"]}
    assert_same(
        tfds.load(folder(tmp_path, features, record), "train")[1],
        {
            "big": np.uint64(2**64 - 1),
            "label": np.int64(2),
            "odd": np.int64([1, 2]),
            "open/shape": np.int64([1, 2]),
            "open/value": np.uint8([[97, 98]]),
            "packed": packed,
            "steps/done": np.array([True]),
            "steps/image": np.array([b"png"], object),
            "steps/raw": np.zeros((3, 2)),
            "text": "hi",
        },
    )


def test_mistakes_are_named(tmp_path):
    with pytest.raises(lighttfr.TFRecordError, match=r"no dataset_info\.json"):
        tfds.load(tmp_path, "train")
    folder(tmp_path, [], {"x": [1]}, lengths=["1", "5"])
    with pytest.raises(lighttfr.TFRecordError, match="the splits are 'train'"):
        tfds.load(tmp_path, "test")
    with pytest.raises(lighttfr.TFRecordError, match="2 records, but should have 6"):
        tfds.load(tmp_path, "train")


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
