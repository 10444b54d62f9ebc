"""SequenceExamples, built in place and by constructors."""

import numpy as np
import tensorflow as tf


def parse(record):
    return tf.io.parse_single_sequence_example(
        record,
        context_features={"length": tf.io.FixedLenFeature([], tf.int64), "tags": tf.io.VarLenFeature(tf.string)},
        sequence_features={
            "frames": tf.io.FixedLenSequenceFeature([2, 2], tf.float32),
            "tokens": tf.io.VarLenFeature(tf.int64),
            "absent": tf.io.FixedLenSequenceFeature([], tf.string, allow_missing=True),
        },
    )


random = np.random.default_rng(0)
with tf.io.TFRecordWriter("sequences.tfrecord") as writer:
    for length in (3, 0, 1):
        frames = [tf.train.Feature(float_list=tf.train.FloatList(value=row)) for row in random.random((length, 4))]
        lists = tf.train.FeatureLists(feature_list={"frames": tf.train.FeatureList(feature=frames)})
        example = tf.train.SequenceExample(feature_lists=lists)
        example.context.feature["length"].int64_list.value.append(length)
        example.context.feature["tags"].bytes_list.value.extend([b"tag"] * length)
        for step in range(length):
            example.feature_lists.feature_list["tokens"].feature.add().int64_list.value.extend(range(step))
        writer.write(example.SerializeToString(deterministic=True))

dataset = tf.data.TFRecordDataset("sequences.tfrecord")
results = [list(dataset.map(parse)), [tf.train.SequenceExample.FromString(x.numpy()).ByteSize() for x in dataset]]
