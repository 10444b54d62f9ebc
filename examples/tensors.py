"""2x2 float64 arrays as serialized tensors, for `tf.io.parse_tensor`."""

import numpy as np

import lighttfr

matrices = np.random.default_rng(0).random((5, 2, 2))

# This is, byte for byte, the file that TensorFlow writes with `tf.io.serialize_tensor`.
lighttfr.save("tensors.tfrecord", {"matrix": matrices}, encoding="tensor")

# Serialized tensors are recognised, whoever wrote them, so there is no schema to give.
restored = lighttfr.load("tensors.tfrecord")["matrix"]
assert np.array_equal(restored, matrices)
print(restored.dtype, restored.shape)
