"""1,000 records of 2-D and 3-D coordinates, whole and with one feature an axis."""

import numpy as np
import tensorflow as tf


def floats(values):
    return tf.train.Feature(float_list=tf.train.FloatList(value=values))


random = np.random.default_rng(0)
with tf.io.TFRecordWriter("coordinates.tfrecord") as writer:
    for _ in range(1000):
        flat, solid = random.random((2, 10)), random.random((3, 10))
        feature = {"train/coord2d": floats(flat.reshape(-1)), "train/coord3d": floats(solid.ravel().tolist())}
        feature |= {f"train/{axis}": floats(row) for axis, row in zip("xyz", solid, strict=True)}
        example = tf.train.Example(features=tf.train.Features(feature=feature))
        writer.write(example.SerializeToString(deterministic=True))

spec = {
    "train/coord2d": tf.io.FixedLenFeature([2, 10], tf.float32),
    "train/coord3d": tf.io.FixedLenFeature([3, 10], tf.float32),
    "train/z": tf.io.FixedLenFeature([10], tf.float32),
}
dataset = tf.data.TFRecordDataset("coordinates.tfrecord")
results = [
    list(dataset.skip(3).take(2).map(lambda record: tf.io.parse_single_example(record, spec))),
    list(dataset.batch(300).map(lambda records: tf.io.parse_example(records, spec)).as_numpy_iterator()),
]
