"""lighttfr.spark beside the other way that needs no JAR: `mapPartitions` with protobuf messages.

    cluster_tests/isolate.sh python -m benchmarks.spark

Both sides write the same cached DataFrame of the workload "tabular", and read the same files, with a given schema and
in as many partitions, into Spark's "noop" sink, which takes every row. Both compute and check the checksums. A first
run of each job, on a tenth of the records, is not timed: it starts the workers and checks the results.
"""

import argparse
import os
import shutil
import statistics
import struct
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import crc32c
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import SparkSession

import lighttfr.spark
from benchmarks import workloads
from cluster_tests.isolation import is_isolated


def checksum(data):
    crc = crc32c.crc32c(data)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def write_partition(folder, columns, number, rows):
    from lighttfr.example_pb2 import Example

    with open(os.path.join(folder, f"part-{number:05}.tfrecord"), "wb") as file:
        for row in rows:
            example = Example()
            features = example.features.feature
            for (name, is_float), value in zip(columns, row, strict=True):
                (features[name].float_list if is_float else features[name].int64_list).value.append(value)
            payload = example.SerializeToString()
            length = struct.pack("<Q", len(payload))
            file.write(length + checksum(length) + payload + checksum(payload))
    yield number


def read_partition(columns, paths):
    from lighttfr.example_pb2 import Example

    for path in paths:
        with open(path, "rb") as file:
            while length := file.read(8):
                length_crc, payload, crc = file.read(4), file.read(*struct.unpack("<Q", length)), file.read(4)
                if (length_crc, crc) != (checksum(length), checksum(payload)):
                    raise OSError(f"{path} is damaged")
                features = Example.FromString(payload).features.feature
                yield [
                    (features[name].float_list if is_float else features[name].int64_list).value[0]
                    for name, is_float in columns
                ]


def columns_of(schema):
    return [(field.name, field.dataType.typeName() == "float") for field in schema]


def write_with_protobuf(frame, folder):
    os.mkdir(folder)
    frame.rdd.mapPartitionsWithIndex(partial(write_partition, folder, columns_of(frame.schema))).collect()


def read_with_protobuf(spark, folder, schema):
    paths = sorted(map(str, Path(folder).glob("part-*")))
    rows = spark.sparkContext.parallelize(paths, len(paths)).mapPartitions(partial(read_partition, columns_of(schema)))
    return spark.createDataFrame(rows, schema, verifySchema=False)


def write_with_lighttfr(frame, folder):
    frame.write.format("tfrecord").mode("overwrite").save(folder)


def read_with_lighttfr(spark, folder, schema):
    partitions = len(list(Path(folder).glob("part-*")))
    return spark.read.format("tfrecord").schema(schema).option("numPartitions", partitions).load(folder)


SIDES = {
    "lighttfr": (write_with_lighttfr, read_with_lighttfr),
    "mapPartitions": (write_with_protobuf, read_with_protobuf),
}


def cached_frame(spark, path, scale, partitions):
    pq.write_table(pa.table(workloads.make("tabular", scale)), path)
    frame = spark.read.parquet(path).repartition(partitions).cache()
    frame.count()
    return frame


def fingerprint(frame):
    return frame.selectExpr("count(*)", "bit_xor(xxhash64(*))").first()


def check(spark, frame, folder):
    """Each side reads the right rows from what either has written."""
    for write, _ in SIDES.values():
        write(frame, folder)
        for _, read in SIDES.values():
            assert fingerprint(read(spark, folder, frame.schema)) == fingerprint(frame)
        shutil.rmtree(folder)


def measure(spark, frame, folder, runs):
    """For each job and side, the seconds of each run."""
    source, target = f"{folder}/source", f"{folder}/target"
    write_with_lighttfr(frame, source)
    seconds = {(job, side): [] for job in ("read", "write") for side in SIDES}
    for _ in range(runs):
        for (job, side), times in seconds.items():
            write, read = SIDES[side]
            start = time.perf_counter()
            if job == "write":
                write(frame, target)
            else:
                read(spark, source, frame.schema).write.format("noop").mode("overwrite").save()
            times.append(time.perf_counter() - start)
            shutil.rmtree(target, ignore_errors=True)
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--scale", type=float, default=8.0, help="times the workload's number of records")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--cores", type=int, default=os.cpu_count())
    options = parser.parse_args()
    if not is_isolated():
        parser.error("run this through cluster_tests/isolate.sh, which keeps Spark's ports off the network")
    os.environ["PYSPARK_PYTHON"] = sys.executable
    builder = SparkSession.builder.master(f"local[{options.cores}]").config("spark.driver.memory", "2g")
    builder = builder.config("spark.ui.enabled", False).config("spark.ui.showConsoleProgress", False)
    spark = builder.config("spark.log.level", "ERROR").getOrCreate()
    lighttfr.spark.register(spark)
    with tempfile.TemporaryDirectory() as folder:
        check(spark, cached_frame(spark, f"{folder}/few", options.scale / 10, options.cores), f"{folder}/check")
        frame = cached_frame(spark, f"{folder}/all", options.scale, options.cores)
        records, seconds = frame.count(), measure(spark, frame, folder, options.runs)
    print(f"Spark {spark.version}, {options.cores} cores, {records:,} records, medians of {options.runs} runs\n")
    print("| Job | lighttfr, records/s | mapPartitions | Ratio | Its range |\n" + "|---" * 5 + "|")
    for job in ("read", "write"):
        ours, theirs = (seconds[job, side] for side in SIDES)
        ratios = [slow / fast for fast, slow in zip(ours, theirs, strict=True)]
        rates = " | ".join(f"{records / statistics.median(times):,.0f}" for times in (ours, theirs))
        print(f"| {job} | {rates} | {statistics.median(ratios):.1f} | {min(ratios):.1f} to {max(ratios):.1f} |")
    spark.stop()


if __name__ == "__main__":
    main()
