"""Write arrays to a TFRecord file and get them back, with their dtypes, shapes and bits."""

import tempfile

import numpy as np

import lighttfr

rng = np.random.default_rng(0)
columns = {"pose": rng.random((1000, 2, 10)), "label": rng.integers(0, 10, 1000), "name": ["cam0"] * 1000}

with tempfile.TemporaryDirectory() as folder:
    path = f"{folder}/train.tfrecord"
    lighttfr.save(path, columns)
    print(lighttfr.count(path), "records")
    for name, field in lighttfr.Reader(path).schema.items():
        print(f"  {name}: {field}")
    print("the same float64 bits:", np.array_equal(lighttfr.load(path)["pose"], columns["pose"]))
