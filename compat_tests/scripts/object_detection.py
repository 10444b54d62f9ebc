"""Images with any number of boxes, in two shards, laid out as for the Object Detection API."""

import numpy as np
import tensorflow as tf


def ints(values):
    return tf.train.Feature(int64_list=tf.train.Int64List(value=values))


def floats(values):
    return tf.train.Feature(float_list=tf.train.FloatList(value=values))


def strings(values):
    return tf.train.Feature(bytes_list=tf.train.BytesList(value=values))


random = np.random.default_rng(0)
paths = [f"train-{shard:05}-of-00002" for shard in range(2)]
writers = [tf.io.TFRecordWriter(path) for path in paths]
for number, boxes in enumerate([2, 0, 1, 3, 0]):
    labels = random.integers(2, size=boxes).tolist()
    feature = {
        "image/height": ints([480]),
        "image/filename": strings([f"é{number}.jpg".encode()]),
        "image/encoded": strings([random.bytes(50) + b"\0"]),
        "image/object/bbox/xmin": floats(list(random.random(boxes))),
        "image/object/class/text": strings([(b"cat", b"dog")[label] for label in labels]),
        "image/object/class/label": ints(labels),
    }
    example = tf.train.Example(features=tf.train.Features(feature=feature))
    writers[number % 2].write(example.SerializeToString(deterministic=True))
for writer in writers:
    writer.close()

spec = {
    "image/height": tf.io.FixedLenFeature((), tf.int64, default_value=1),
    "image/format": tf.io.FixedLenFeature((), tf.string, default_value="jpeg"),
    "image/encoded": tf.io.FixedLenFeature((), tf.string),
    "image/object/bbox/xmin": tf.io.VarLenFeature(tf.float32),
    "image/object/class/text": tf.io.VarLenFeature(tf.string),
    "image/object/class/label": tf.io.FixedLenSequenceFeature([], tf.int64, allow_missing=True, default_value=-1),
}
dataset = tf.data.TFRecordDataset(paths)
examples = dataset.map(lambda record: tf.io.parse_single_example(record, spec))
results = [
    list(examples),
    list(dataset.batch(4).map(lambda records: tf.io.parse_example(records, spec))),
    [tf.sparse.to_dense(x, "none") for x in examples.map(lambda example: example["image/object/class/text"]).batch(4)],
]
