"""Arrays of shape (2, 2, 2) under `~`, read in batches with their shapes; and a flat file, shaped by a schema."""

import os

import numpy as np

import lighttfr
from lighttfr import Field

rng = np.random.default_rng(0)
columns = {"floats": rng.random((10, 2, 2, 2), np.float32), "integers": rng.integers(0, 100, (10, 2, 2, 2))}

os.makedirs(os.path.expanduser("~/lighttfr-example"), exist_ok=True)
lighttfr.save("~/lighttfr-example/shapes.tfrecord", columns)
for batch in lighttfr.Reader("~/lighttfr-example/shapes.tfrecord").batches(4):
    print(batch["floats"].shape, batch["integers"].shape)

# A plain file is what TensorFlow writes: flat lists with no shapes. A schema gives them back.
lighttfr.save("flat.tfrecord", columns, plain=True)
schema = {"floats": Field("float32", (2, 2, 2)), "integers": Field("int64", (2, 2, 2))}
assert np.array_equal(lighttfr.load("flat.tfrecord", schema=schema)["integers"], columns["integers"])
