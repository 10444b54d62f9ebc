"""A float and an int array of shape (2, 2, 2), stored flat under the home folder and read in batches."""

import os

import numpy as np
import tensorflow as tf


def parse(record):
    spec = {"floats": tf.io.FixedLenFeature([8], tf.float32), "ints": tf.io.VarLenFeature(tf.int64)}
    stored = tf.io.parse_single_example(record, spec)
    return tf.reshape(stored["floats"], [2, 2, 2]), tf.reshape(tf.sparse.to_dense(stored["ints"]), [2, 2, 2])


path = os.path.expanduser("~/cubes.tfrecord")
with tf.io.TFRecordWriter(path) as writer:
    for start in range(7):
        cube = np.arange(start, start + 8).reshape(2, 2, 2)
        feature = {
            "floats": tf.train.Feature(float_list=tf.train.FloatList(value=(cube / 3).flatten())),
            "ints": tf.train.Feature(int64_list=tf.train.Int64List(value=cube.flatten())),
        }
        example = tf.train.Example(features=tf.train.Features(feature=feature))
        writer.write(example.SerializeToString(deterministic=True))

results = list(tf.data.TFRecordDataset(path).map(parse).batch(3).as_numpy_iterator())
