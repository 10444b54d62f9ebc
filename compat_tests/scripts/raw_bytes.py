"""An image, a float map and labels as raw bytes, in TensorFlow 1's spellings."""

import numpy as np
import tensorflow as tf

tf = tf.compat.v1


def raw(array):
    return tf.train.Feature(bytes_list=tf.train.BytesList(value=[tf.compat.as_bytes(array.tobytes())]))


def parse(record):
    stored = tf.parse_single_example(record, features={name: tf.FixedLenFeature([], tf.string) for name in feature})
    image = tf.reshape(tf.decode_raw(stored["image"], tf.uint8), [6, 4, 3])
    depth = tf.reshape(tf.decode_raw(stored["depth"], tf.float64), (-1, 4))
    return image, depth, tf.decode_raw(stored["labels"], tf.int32)


random = np.random.default_rng(0)
options = tf.python_io.TFRecordOptions(tf.python_io.TFRecordCompressionType.GZIP)
writer = tf.python_io.TFRecordWriter("images.tfrecord.gz", options=options)
for _ in range(5):
    feature = {
        "image": raw(random.integers(256, size=(6, 4, 3), dtype=np.uint8)),
        "depth": raw(random.random((6, 4))),
        "labels": raw(np.array([7, 0, 0], np.int32)),
    }
    writer.write(tf.train.Example(features=tf.train.Features(feature=feature)).SerializeToString(deterministic=True))
writer.close()

dataset = tf.data.TFRecordDataset("images.tfrecord.gz", compression_type="GZIP").map(parse)
results = [
    [parse(record) for record in tf.python_io.tf_record_iterator("images.tfrecord.gz", options)],
    list(dataset.batch(2, drop_remainder=True).map(lambda image, depth, labels: {"x": image[:, 0], "y": depth * 2})),
]
