"""Three columns as 85 records, and as one record."""

import numpy as np
import tensorflow as tf


def serialize(x, y, z):
    example = tf.train.Example()
    example.features.feature["x"].float_list.value.extend(np.ravel(x))
    example.features.feature["y"].float_list.value.extend(y.ravel())
    example.features.feature["z"].int64_list.value.extend(z.ravel())
    return example.SerializeToString(deterministic=True)


def read(path, *rows):
    spec = {
        "x": tf.io.FixedLenFeature(rows, tf.float32),
        "y": tf.io.FixedLenFeature((*rows, 2128), tf.float32),
        "z": tf.io.FixedLenFeature((*rows, 155), tf.int64),
    }
    return list(tf.data.TFRecordDataset([path]).map(lambda record: tf.io.parse_single_example(record, spec)))


random = np.random.default_rng(0)
columns = random.random(85), random.random((85, 2128)), random.integers(-(2**40), 2**40, (85, 155))
with tf.io.TFRecordWriter("rows.tfrecord") as writer:
    for row in zip(*columns, strict=True):
        writer.write(serialize(*row))
with tf.io.TFRecordWriter("whole.tfrecord") as writer:
    writer.write(serialize(*columns))

results = [read("rows.tfrecord"), read("whole.tfrecord", 85)]
