"""Float64 coordinates, for a TensorFlow pipeline that expects `FixedLenFeature([2, 10], tf.float32)`."""

import numpy as np

import lighttfr

rng = np.random.default_rng(0)
coord2d, coord3d = rng.random((1000, 2, 10)), rng.random((1000, 3, 10))

lighttfr.save("coordinates.tfrecord", {"train/coord2d": coord2d, "train/coord3d": coord3d})

# TensorFlow sees float32. We get the float64 values back.
assert np.array_equal(lighttfr.load("coordinates.tfrecord")["train/coord3d"], coord3d)

# The same data with one feature an axis, each a `FixedLenFeature([10], tf.float32)`.
axes = {f"train/coord2d_{axis}": coord2d[:, n] for n, axis in enumerate("xy")}
axes |= {f"train/coord3d_{axis}": coord3d[:, n] for n, axis in enumerate("xyz")}
lighttfr.save("axes.tfrecord", axes)
print(lighttfr.Reader("axes.tfrecord").schema)
