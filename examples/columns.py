"""Three columns of 85 rows: as 85 records in one call, and as one record."""

import numpy as np

import lighttfr

rng = np.random.default_rng(0)
data = {"x": rng.random(85), "y": rng.random((85, 2128)), "z": rng.integers(0, 10, (85, 155))}

# The first axis of each column is the records.
lighttfr.save("rows.tfrecord", data)
assert lighttfr.count("rows.tfrecord") == 85

# `write` takes one example, so there the arrays stay whole.
with lighttfr.Writer("whole.tfrecord") as writer:
    writer.write(data)
(example,) = lighttfr.Reader("whole.tfrecord")
assert np.array_equal(example["y"], data["y"])
print({name: value.shape for name, value in example.items()})
