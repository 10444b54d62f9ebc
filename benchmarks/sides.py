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
from workloads import FEATURE_LISTS


def rows(columns):
    """The records of a workload as dicts, with missing values left out."""
    return [
        {name: value for name, value in zip(columns, values, strict=True) if value is not np.ma.masked}
        for values in zip(*columns.values(), strict=True)
    ]


def kind_of(column):
    first = column
    while isinstance(first, list) or (isinstance(first, np.ndarray) and first.dtype == object):
        first = first[0]
    return "bytes" if isinstance(first, bytes) else "float" if np.asarray(first).dtype.kind == "f" else "int"


def steps_of(value):
    """A feature list's value as a Python list for each step."""
    return [[step] for step in value] if isinstance(value, list) else value.reshape(len(value), -1).tolist()


def is_sequence(schema):
    return not FEATURE_LISTS.isdisjoint(schema)


def schema_for(columns):
    import lighttfr

    return {name: lighttfr.Field(sequence=True) for name in FEATURE_LISTS.intersection(columns)}


def indexes(count):
    return np.random.default_rng(0).integers(count, size=min(count, 3000)).tolist()


class Lighttfr:
    def __init__(self):
        import lighttfr

        self.library = lighttfr

    def save(self, path, columns, gzip=False):
        return lambda: self.library.save(
            path, columns, schema=schema_for(columns), compression="gzip" if gzip else None
        )

    def write(self, path, columns):
        examples = rows(columns)

        def job():
            with self.library.Writer(path, schema=schema_for(columns)) as writer:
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
        return self.flat(value.values) if isinstance(value, self.library.Ragged) else value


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
        if is_sequence(columns):
            return self.save_sequences(path, columns, dict(features))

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

    def save_sequences(self, path, columns, makers):
        train, examples = self.tf.train, rows(columns)

        def job():
            with self.tf.io.TFRecordWriter(path) as writer:
                for example in examples:
                    context, lists = {}, {}
                    for name, value in example.items():
                        if name in FEATURE_LISTS:
                            lists[name] = train.FeatureList(feature=list(map(makers[name], steps_of(value))))
                        else:
                            context[name] = makers[name]([value.item()])
                    context, lists = train.Features(feature=context), train.FeatureLists(feature_list=lists)
                    writer.write(train.SequenceExample(context=context, feature_lists=lists).SerializeToString())

        return job

    def batches(self, path, size, schema, features=None, gzip=False, **_):
        tf, spec, list_spec = self.tf, {}, {}
        for name in features or schema:
            dtype, shape, optional = schema[name]
            dtype = {"bytes": tf.string, "int64": tf.int64}.get(dtype, tf.float32)
            default = (b"" if dtype == tf.string else 0) if optional else None
            if name in FEATURE_LISTS:
                list_spec[name] = tf.io.FixedLenSequenceFeature(shape[1:], dtype)
            elif None in shape:
                spec[name] = tf.io.RaggedFeature(dtype)
            else:
                spec[name] = tf.io.FixedLenFeature(shape, dtype, default)

        def parse(batch):
            if not list_spec:
                return tf.io.parse_example(batch, spec)
            context, padded, lengths = tf.io.parse_sequence_example(batch, spec, list_spec)
            return context | {name: (padded[name], lengths[name]) for name in padded}

        records = tf.data.TFRecordDataset(path, "GZIP" if gzip else "", buffer_size=4 << 20)
        parsed = records.batch(size).map(parse, tf.data.AUTOTUNE)
        pipeline = parsed.prefetch(tf.data.AUTOTUNE)
        return lambda: pipeline

    def flat(self, value):
        if isinstance(value, tuple):
            value = self.tf.RaggedTensor.from_tensor(*value)
        return (value.values if isinstance(value, self.tf.RaggedTensor) else value).numpy()


class TfrecordPackage:
    def __init__(self):
        import tfrecord

        self.library = tfrecord

    def write(self, path, columns):
        kinds = {name: kind_of(column).removesuffix("s") for name, column in columns.items()}
        examples = rows(columns)

        def python(value):
            if isinstance(value, bytes | float):
                return value
            return value.ravel().tolist() if value.ndim else value.item()

        def job():
            writer = self.library.TFRecordWriter(path)
            for example in examples:
                writer.write({name: (python(value), kinds[name]) for name, value in example.items()})
            writer.close()

        return job

    def iterate(self, path, schema, **_):
        # With no description it returns our companions too, and with one it refuses a record that lacks a feature.
        description = None if any(optional for *_, optional in schema.values()) else list(schema)
        if is_sequence(schema):
            lists = [name for name in schema if name in FEATURE_LISTS]
            context = [name for name in schema if name not in FEATURE_LISTS]
            return lambda: self.library.tfrecord_loader(path, None, context, sequence_description=lists)
        return lambda: self.library.tfrecord_loader(path, None, description)

    def random(self, path, schema, records, **_):
        """It has no random access, so the yardstick is its reading of as many records in file order."""
        return lambda: (row for row, _ in zip(self.iterate(path, schema)(), indexes(records), strict=False))

    def flat(self, value):
        if isinstance(value, list):
            return b"".join(value) if isinstance(value[0], bytes) else np.concatenate(value)
        return value


class TfxBsl:
    """Its C++ coder between payloads and Arrow batches. It does no I/O and checks no CRC."""

    def __init__(self):
        from tfx_bsl.coders import example_coder, sequence_example_coder

        self.examples, self.sequences = example_coder, sequence_example_coder

    def decoded(self, path, size, sequences):
        import lighttfr

        payloads = list(lighttfr.RecordReader(path))
        batches = [payloads[start : start + size] for start in range(0, len(payloads), size)]
        decoder = self.examples.ExamplesToRecordBatchDecoder()
        if sequences:
            decoder = self.sequences.SequenceExamplesToRecordBatchDecoder("lists")
        return lambda: map(decoder.DecodeBatch, batches)

    def batches(self, path, size, schema, **_):
        return self.decoded(path, size, is_sequence(schema))

    def save(self, path, columns):
        size = 32 if "image" in columns or "audio" in columns else 1024
        tables = list(self.decoded(path.replace("tfx", "input"), size, False)())
        return lambda: map(self.examples.RecordBatchToExamplesEncoder().encode, tables)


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
        # The `tfrecord` package gives a SequenceExample as two dicts.
        for name, value in (result[0] | result[1] if isinstance(result, tuple) else result).items():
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
            start, cpu_start = time.perf_counter(), time.process_time()
            for _ in job() or ():
                pass
            answer = time.perf_counter() - start, time.process_time() - cpu_start
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    SIDES = {"lighttfr": Lighttfr, "tf": TensorFlow, "tfrecord": TfrecordPackage, "tfx": TfxBsl, "floor": Floor}
    serve(SIDES[sys.argv[1]]())
