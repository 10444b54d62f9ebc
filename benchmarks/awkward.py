"""Sources whose shape works against vectorising, each beside the plain way to read it.

python benchmarks/awkward.py
"""

import os
import struct
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import report
import sides
import workloads
from crc32c import crc32c
from turns import drain, times_as_fast

import lighttfr
from lighttfr.example_pb2 import SequenceExample

DTYPES = {"float_list": np.float32, "int64_list": np.int64}


def masked_crc(data):
    crc = crc32c(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def values_of(feature):
    kind = feature.WhichOneof("kind")
    values = getattr(feature, kind).value
    return np.array(values, DTYPES[kind]) if kind in DTYPES else values[:]


def protobuf_loop(paths):
    """Each record as arrays, with both checksums checked."""
    for path in paths:
        with open(path, "rb") as file:
            while header := file.read(12):
                length, checksum = struct.unpack("<QI", header)
                payload = file.read(length)
                assert (masked_crc(header[:8]), masked_crc(payload)) == (checksum, *struct.unpack("<I", file.read(4)))
                message = SequenceExample.FromString(payload)
                context = {name: values_of(feature) for name, feature in message.context.feature.items()}
                lists = message.feature_lists.feature_list
                yield context | {name: list(map(values_of, steps.feature)) for name, steps in lists.items()}


def both_ways(source, size, yardstick):
    jobs = [lambda: drain(lighttfr.Reader(source)), lambda: drain(lighttfr.Reader(source).batches(size))]
    return [times_as_fast(job, yardstick) for job in jobs]


def late_gaps(folder):
    rows, rng = np.arange(5000), np.random.default_rng(0)
    columns = {f"x{n}": np.ma.masked_array(rng.random(len(rows), np.float32), rows == 1010 + 7 * n) for n in range(300)}
    lighttfr.save(folder / "gaps", columns)
    return both_ways(folder / "gaps", 256, lambda: lighttfr.load(folder / "gaps"))


def long_records(folder, scale):
    lighttfr.save(folder / "long", workloads.make("waveform", scale))
    return both_ways(folder / "long", 32, lambda: drain(protobuf_loop([folder / "long"])))


def tiny_files(folder):
    columns = workloads.frames(np.random.default_rng(0), 12_000)
    (folder / "tiny").mkdir()
    lighttfr.save(folder / "tiny" / "a", columns, shards=4000, schema=sides.schema_for(columns))
    return both_ways(folder / "tiny", 256, lambda: drain(protobuf_loop(sorted((folder / "tiny").iterdir()))))


SOURCES = {
    "300 features that go missing one by one, vs `load`": late_gaps,
    "45 MB of records of 64,000 floats, vs a protobuf loop": partial(long_records, scale=0.45),
    "500 MB of the same": partial(long_records, scale=5),
    "4,000 files of 3 SequenceExamples, vs a protobuf loop": tiny_files,
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir="/dev/shm" if os.path.isdir("/dev/shm") else None) as temporary:
        results = [(title, measure(Path(temporary))) for title, measure in SOURCES.items()]
    print(report.table("Times as fast", ["Iterating", "`batches`"], results))
