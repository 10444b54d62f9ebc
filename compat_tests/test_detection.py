"""The real TensorFlow parses what examples/detection.py builds, by the Object Detection API's feature names."""

import hashlib
import subprocess
import sys

import pytest
from pages import ROOT

tf = pytest.importorskip("tensorflow")

TEXTS = ["encoded", "format", "filename", "key/sha256", "source_id"]
FLOATS = ["bbox/xmin", "bbox/xmax", "bbox/ymin", "bbox/ymax", "area"]
SPEC = {
    **{f"image/{name}": tf.io.FixedLenFeature((), tf.string) for name in TEXTS},
    **{f"image/{name}": tf.io.FixedLenFeature((), tf.int64) for name in ("height", "width")},
    **{f"image/object/{name}": tf.io.VarLenFeature(tf.float32) for name in FLOATS},
    **{f"image/object/{name}": tf.io.VarLenFeature(tf.int64) for name in ("class/label", "is_crowd")},
    "image/object/class/text": tf.io.VarLenFeature(tf.string),
}


def test_tensorflow_parses_the_shards(scratch):
    subprocess.run([sys.executable, ROOT / "examples/detection.py"], check=True)
    records = list(tf.data.TFRecordDataset(sorted(tf.io.gfile.glob("shards/train-*-of-00002.tfrecord"))))
    examples = [tf.io.parse_single_example(record, SPEC) for record in records]

    assert [example["image/source_id"].numpy() for example in examples] == [b"%d" % number for number in range(6)]
    for number, (record, example) in enumerate(zip(records, examples, strict=True)):
        assert set(tf.train.Example.FromString(record.numpy()).features.feature) == set(SPEC)
        encoded = example["image/encoded"].numpy()
        assert example["image/key/sha256"].numpy().decode() == hashlib.sha256(encoded).hexdigest()
        assert tf.io.decode_image(encoded).shape[:2] == (example["image/height"], example["image/width"]) == (20, 40)
        expected = {
            "bbox/xmin": [0, 0.25],
            "bbox/xmax": [0.5, 0.75],
            "bbox/ymin": [0.25, 0.25],
            "bbox/ymax": [0.75, 0.75],
            "area": [200, 200],
            "class/label": [1, 2],
            "class/text": [b"cat", b"dog"],
            "is_crowd": [0, 0],
        }
        for name, values in expected.items():
            assert example[f"image/object/{name}"].values.numpy().tolist() == values[: number % 3]
