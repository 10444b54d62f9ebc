"""The data every benchmark runs on. Each workload is a seeded function from a record count to columns.

A column is an array, a masked array, or a list with one value a record. This module imports NumPy alone, so every
peer's process can use it.
"""

import numpy as np


def coords(rng, n, dtype=np.float32):
    return {"coord2d": rng.random((n, 2, 10)).astype(dtype), "coord3d": rng.random((n, 3, 10)).astype(dtype)}


def wide(rng, n):
    return {
        "x": rng.random(n, np.float32),
        "y": rng.random((n, 2128), np.float32),
        "z": rng.integers(0, 10, (n, 155)),
    }


def tabular(rng, n, floats=13, integers=27):
    columns = {f"dense_{i}": rng.random(n, np.float32) for i in range(floats)}
    return columns | {f"sparse_{i}": rng.integers(0, 10 ** (1 + i % 7), n) for i in range(integers)}


def tokens(rng, n):
    return {"tokens": [rng.integers(0, 50_257, size) for size in rng.integers(16, 1025, n)], "id": np.arange(n)}


def images(rng, n):
    return {"image": [rng.bytes(size) for size in rng.integers(50_000, 150_001, n)], "label": rng.integers(0, 1000, n)}


def coords64(rng, n):
    return coords(rng, n, np.float64)


def missing(rng, n):
    return {name: np.ma.masked_array(column, rng.random(n) < 0.1) for name, column in tabular(rng, n).items()}


def strings(rng, n):
    words = np.array([b"%x" % word for word in rng.integers(0, 16 ** rng.integers(2, 13, 5000))], object)
    return tabular(rng, n, integers=14) | {f"word_{i}": rng.choice(words, n) for i in range(13)}


def hashes(rng, n):
    return tabular(rng, n, integers=0) | {f"hash_{i}": rng.integers(-(2**63), 2**63, n) for i in range(27)}


def features1000(rng, n):
    return tabular(rng, n, floats=325, integers=675)


def clicks(rng, n):
    lengths = rng.integers(5, 101, n)
    return {
        "id": np.arange(n),
        "item": [rng.integers(0, 1_000_000, steps) for steps in lengths],
        "dwell": [rng.random(steps, np.float32) for steps in lengths],
        "context": [rng.random((steps, 7), np.float32) for steps in lengths],
    }


def frames(rng, n):
    embeddings = [[rng.bytes(128) for _ in range(steps)] for steps in rng.integers(5, 11, n)]
    return {"id": np.arange(n), "embedding": embeddings}


def waveform(rng, n):
    return {"audio": rng.random((n, 64_000), np.float32), "label": rng.integers(0, 10, n)}


def sensor(rng, n):
    times = (1.7e9 + np.arange(n) / 100).tolist()
    return {"time": times, "acceleration": rng.standard_normal((n, 3)), "rotation": rng.standard_normal((n, 4))}


# Name: the function, and the number of records that make about 100 MB.
WORKLOADS = {
    "coords": (coords, 315_000),
    "wide": (wide, 11_500),
    "tabular": (tabular, 118_000),
    "tokens": (tokens, 70_000),
    "images": (images, 1_000),
    "clicks": (clicks, 33_500),
    "frames": (frames, 92_000),
    "waveform": (waveform, 392),
    "sensor": (sensor, 420_000),
    "coords64": (coords64, 175_000),
    "missing": (missing, 131_000),
    "strings": (strings, 114_000),
    "hashes": (hashes, 101_000),
    "features1000": (features1000, 4_600),
}
# The columns that are stored as feature lists. The first axis of each record's value is its steps.
FEATURE_LISTS = {"item", "dwell", "context", "embedding"}


def make(name, scale=1.0):
    function, records = WORKLOADS[name]
    return function(np.random.default_rng(0), max(1, int(records * scale)))
