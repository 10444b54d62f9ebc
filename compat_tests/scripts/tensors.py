"""2x2 float64 arrays as serialized tensors."""

import numpy as np
import tensorflow as tf


def bytes_feature(value):
    if isinstance(value, type(tf.constant(0))):
        value = value.numpy()
    return tf.train.Feature(bytes_list=tf.train.BytesList(value=[value]))


def parse(record):
    stored = tf.io.parse_single_example(record, {"array": tf.io.FixedLenFeature([], tf.string)})
    return tf.io.parse_tensor(stored["array"], out_type=tf.float64)


with tf.io.TFRecordWriter("tensors.tfrecord", "ZLIB") as writer:
    for array in np.random.default_rng(0).random((4, 2, 2)):
        feature = {"array": bytes_feature(tf.io.serialize_tensor(array)), "name": bytes_feature(b"a\0")}
        example = tf.train.Example(features=tf.train.Features(feature=feature))
        writer.write(example.SerializeToString(deterministic=True))

dataset = tf.data.TFRecordDataset("tensors.tfrecord", "ZLIB")
results = [list(dataset), list(dataset.map(parse, num_parallel_calls=tf.data.AUTOTUNE))]
