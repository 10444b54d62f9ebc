"""A folder of photos a class is split with a seed, written through a dataset, and read back as pixels."""

import numpy as np
import tensorflow as tf

random = np.random.default_rng(0)
for number in range(6):
    pixels = random.integers(256, size=(8 + number, 16, 3), dtype=np.uint8)
    tf.io.write_file(f"photos/{'cat' if number % 2 else 'dog'}/{number}.jpg", tf.io.encode_jpeg(pixels))
classes = sorted(tf.io.gfile.listdir("photos"))
with tf.io.gfile.GFile("labels.txt", "w") as file:
    file.write("\n".join(classes))


def serialize(path, content):
    feature = {
        "image": tf.train.Feature(bytes_list=tf.train.BytesList(value=[content.numpy()])),
        "shape": tf.train.Feature(int64_list=tf.train.Int64List(value=tf.io.extract_jpeg_shape(content).numpy())),
        "label": tf.train.Feature(int64_list=tf.train.Int64List(value=[int(b"dog" in path.numpy())])),
    }
    return tf.train.Example(features=tf.train.Features(feature=feature)).SerializeToString(deterministic=True)


def to_record(path):
    return tf.reshape(tf.py_function(serialize, (path, tf.io.read_file(path)), tf.string), ())


paths = tf.data.Dataset.list_files("photos/*/*.jpg", shuffle=False).shuffle(6, 1, reshuffle_each_iteration=False)
for name, split in (("test", paths.take(2)), ("train", paths.skip(2))):
    tf.data.experimental.TFRecordWriter(f"{name}.partial").write(split.map(to_record))
    tf.io.gfile.rename(f"{name}.partial", f"{name}.tfrecord")


def parse(record):
    spec = {"image": tf.io.FixedLenFeature([], tf.string), "shape": tf.io.RaggedFeature(tf.int64)}
    example = tf.io.parse_single_example(record, spec)
    image = tf.image.decode_jpeg(example["image"], channels=3, dct_method="INTEGER_ACCURATE")
    return tf.cast(tf.reshape(image, example["shape"]), tf.float32)


files = tf.data.Dataset.list_files("*.tfrecord", seed=2)
results = list(
    tf.data.TFRecordDataset(files).map(parse, tf.data.experimental.AUTOTUNE).padded_batch(4, [None, 16, 3]).prefetch(1)
)
