"""An image, a float map and a label vector as raw bytes, for `tf.io.decode_raw`."""

import numpy as np

import lighttfr

rng = np.random.default_rng(0)
example = {
    "image": rng.integers(0, 256, (48, 64, 3), np.uint8),
    "depth": rng.random((48, 64), np.float32),
    "label": np.array([0, 1, 0, 0], np.int32),
}

with lighttfr.Writer("raw.tfrecord", encoding="raw") as writer:
    writer.write(example)

# TensorFlow has to be told each dtype and shape. We find them in the record.
(restored,) = lighttfr.Reader("raw.tfrecord")
assert all(np.array_equal(restored[name], value) for name, value in example.items())
print({name: (value.dtype.name, value.shape) for name, value in restored.items()})
