"""One library's side of each comparison, as a process that does a job whenever `run.py` asks.

Each side has a process of its own, because the `tfrecord` package cannot be imported beside TensorFlow. A job is a
function that does the work and yields its results, if it has any. Those are compared between the sides.
"""

import hashlib
import json
import os
import sys
import time
from collections import defaultdict

import numpy as np
import workloads


def rows(columns):
    """The records of a workload as dicts, with missing values left out."""
    return [
        {name: value for name, value in zip(columns, values, strict=True) if value is not np.ma.masked}
        for values in zip(*columns.values(), strict=True)
    ]


def kind_of(column):
    first = column[0] if isinstance(column, list) or column.dtype == object else column
    return "bytes" if isinstance(first, bytes) else "float" if first.dtype.kind == "f" else "int"


def indexes(count):
    return np.random.default_rng(0).integers(count, size=min(count, 3000)).tolist()


class Lighttfr:
    def __init__(self):
        import lighttfr

        self.library = lighttfr

    def save(self, path, columns, gzip=False):
        return lambda: self.library.save(path, columns, compression="gzip" if gzip else None)

    def write(self, path, columns):
        examples = rows(columns)

        def job():
            with self.library.Writer(path) as writer:
                for example in examples:
                    writer.write(example)

        return job

    def batches(self, path, size, features=None, **_):
        return lambda: self.library.Reader(path, features=features).batches(size)

    def iterate(self, path, **_):
        return lambda: self.library.Reader(path)

    def random(self, path, records, **_):
        dataset, order = self.library.Dataset(path), indexes(records)
        return lambda: map(dataset.__getitem__, order)

    def flat(self, value):
        if isinstance(value, np.ma.MaskedArray):
            return value.filled(b"" if value.dtype == object else 0)
        return value.values if isinstance(value, self.library.Ragged) else value


class TensorFlow:
    def __init__(self):
        import tensorflow

        self.tf = tensorflow

    def save(self, path, columns, gzip=False):
        train = self.tf.train
        makers = {
            "bytes": lambda values: train.Feature(bytes_list=train.BytesList(value=values)),
            "float": lambda values: train.Feature(float_list=train.FloatList(value=values)),
            "int": lambda values: train.Feature(int64_list=train.Int64List(value=values)),
        }
        features = [(name, makers[kind_of(column)]) for name, column in columns.items()]

        def lists(column, start):
            part = column[start : start + 64]
            if isinstance(part, list):
                return [[value] if isinstance(value, bytes) else value.tolist() for value in part]
            return part.reshape(len(part), -1).tolist()

        def job():
            with self.tf.io.TFRecordWriter(path, "GZIP" if gzip else "") as writer:
                for start in range(0, len(next(iter(columns.values()))), 64):
                    for row in zip(*(lists(column, start) for column in columns.values()), strict=True):
                        feature = {n: make(v) for (n, make), v in zip(features, row, strict=True) if v[0] is not None}
                        writer.write(train.Example(features=train.Features(feature=feature)).SerializeToString())

        return job

    def batches(self, path, size, schema, features=None, gzip=False, **_):
        tf, spec = self.tf, {}
        for name in features or schema:
            dtype, shape, optional = schema[name]
            dtype = {"bytes": tf.string, "int64": tf.int64}.get(dtype, tf.float32)
            default = (b"" if dtype == tf.string else 0) if optional else None
            spec[name] = tf.io.RaggedFeature(dtype) if None in shape else tf.io.FixedLenFeature(shape, dtype, default)
        records = tf.data.TFRecordDataset(path, "GZIP" if gzip else "", buffer_size=4 << 20)
        parsed = records.batch(size).map(lambda batch: tf.io.parse_example(batch, spec), tf.data.AUTOTUNE)
        pipeline = parsed.prefetch(tf.data.AUTOTUNE)
        return lambda: pipeline

    def flat(self, value):
        return (value.values if isinstance(value, self.tf.RaggedTensor) else value).numpy()


class TfrecordPackage:
    def __init__(self):
        import tfrecord

        self.library = tfrecord

    def write(self, path, columns):
        kinds = {name: kind_of(column).removesuffix("s") for name, column in columns.items()}
        examples = rows(columns)

        def python(value):
            return value if isinstance(value, bytes) else value.ravel().tolist() if value.ndim else value.item()

        def job():
            writer = self.library.TFRecordWriter(path)
            for example in examples:
                writer.write({name: (python(value), kinds[name]) for name, value in example.items()})
            writer.close()

        return job

    def iterate(self, path, schema, **_):
        # With no description it returns our companions too, and with one it refuses a record that lacks a feature.
        description = None if any(optional for *_, optional in schema.values()) else list(schema)
        return lambda: self.library.tfrecord_loader(path, None, description)

    def random(self, path, schema, records, **_):
        """It has no random access, so the yardstick is its reading of as many records in file order."""
        return lambda: (row for row, _ in zip(self.iterate(path, schema)(), indexes(records), strict=False))

    def flat(self, value):
        return value


class Floor:
    """File I/O and one CRC over the bytes, and nothing else."""

    def __init__(self):
        from crc32c import crc32c

        self.crc = crc32c

    def save(self, path, columns):
        chunk, size = bytes(1 << 20), os.path.getsize(path.replace("floor", "input"))

        def job():
            with open(path, "wb", buffering=0) as file:
                for start in range(0, size, len(chunk)):
                    self.crc(part := memoryview(chunk)[: size - start])
                    file.write(part)

        return job

    def batches(self, path, **_):
        buffer = memoryview(bytearray(1 << 20))

        def job():
            with open(path, "rb", buffering=0) as file:
                while size := file.readinto(buffer):
                    self.crc(buffer[:size])

        return job


def digest(results, flat):
    """A hash of each feature's values, in TensorFlow's three dtypes, however they were grouped."""
    hashes = defaultdict(hashlib.sha256)
    for result in results:
        for name, value in result.items():
            value = flat(value)
            if isinstance(value, bytes) or value.dtype.kind in "OS":
                hashes[name].update(value if isinstance(value, bytes) else b"".join(value.ravel().tolist()))
            else:
                hashes[name].update(np.ravel(value).astype("f4" if value.dtype.kind == "f" else "i8").tobytes())
    return {name: found.hexdigest() for name, found in hashes.items()}


def serve(side):
    job = output = None
    for line in sys.stdin:
        request, answer = json.loads(line), None
        if request["do"] == "prepare":
            options = request["options"]
            output = options["path"] if "workload" in request else None
            if output:
                options["columns"] = workloads.make(request["workload"], request["scale"])
            job = getattr(side, request["job"])(**options)
        elif request["do"] == "digest":
            answer = digest(job(), side.flat)
        else:
            if output and os.path.exists(output):
                os.unlink(output)
            start = time.perf_counter()
            for _ in job() or ():
                pass
            answer = time.perf_counter() - start
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    serve({"lighttfr": Lighttfr, "tf": TensorFlow, "tfrecord": TfrecordPackage, "floor": Floor}[sys.argv[1]]())
