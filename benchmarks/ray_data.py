"""lighttfr.ray beside Ray Data's own TFRecord reader and writer, which need TensorFlow.

    cluster_tests/isolate.sh python -m benchmarks.ray_data

Both sides write the same dataset from the object store, and read the same files into it, in as many blocks. Ray's
writer stores no shapes, so the values are given flat. A first run of each job is not timed: it starts the workers and
imports TensorFlow.
"""

import argparse
import logging
import os
import shutil
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import ray

import lighttfr
from benchmarks import workloads
from cluster_tests.isolation import is_isolated
from lighttfr.arrow import from_arrow, to_arrow
from lighttfr.ray import read_tfrecords, write_tfrecords


def as_lists(column):
    flat = column.reshape(-1)
    return flat if column.ndim == 1 else lighttfr.Ragged(flat, np.arange(len(column) + 1) * column[0].size)


def values(columns):
    return {name: np.ravel(c.values if isinstance(c, lighttfr.Ragged) else c) for name, c in columns.items()}


def check(tables, expected):
    """The same values, in whatever order the tasks finished."""
    parts = [values(table) for table in tables]
    for name, column in values(expected).items():
        np.testing.assert_array_equal(np.sort(np.concatenate([part[name] for part in parts])), np.sort(column))


def measure(name, folder, options):
    """For each job and side, the median seconds; and the records and bytes that these are for."""
    columns = workloads.make(name, options.scale)
    table = pa.table(to_arrow({name: as_lists(column) for name, column in columns.items()}))
    step = -(-len(table) // options.blocks)
    blocks = [table.take(np.arange(start, min(start + step, len(table)))) for start in range(0, len(table), step)]
    dataset = ray.data.from_arrow(blocks).materialize()
    source, target = str(folder / name), str(folder / "out")
    size = sum(map(os.path.getsize, write_tfrecords(dataset, source)))
    jobs = {
        ("read", "lighttfr"): lambda: read_tfrecords(source, override_num_blocks=len(blocks)).materialize(),
        ("read", "ray"): lambda: ray.data.read_tfrecords(source, override_num_blocks=len(blocks)).materialize(),
        ("write", "lighttfr"): lambda: write_tfrecords(dataset, target),
        ("write", "ray"): lambda: dataset.write_tfrecords(target),
    }
    seconds = {key: [] for key in jobs}
    for run in range(options.runs + 1):
        for key, job in jobs.items():
            start = time.perf_counter()
            result = job()
            if run:
                seconds[key].append(time.perf_counter() - start)
            elif key[0] == "read":
                check(map(from_arrow, result.iter_batches(batch_size=None, batch_format="pyarrow")), columns)
            else:
                check([lighttfr.load(os.path.join(target, file)) for file in os.listdir(target)], columns)
            del result
            shutil.rmtree(target, ignore_errors=True)
    return {key: statistics.median(times) for key, times in seconds.items()}, len(table), size


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--scale", type=float, default=1.0, help="times the workload's number of records")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--cores", type=int, default=os.cpu_count())
    parser.add_argument("--blocks", type=int, help="the default is one a core")
    options = parser.parse_args()
    options.blocks = options.blocks or options.cores
    if not is_isolated():
        parser.error("run this through cluster_tests/isolate.sh: Ray's defaults look up outside addresses")
    ray.init(address="local", num_cpus=options.cores, include_dashboard=False, log_to_driver=False)
    ray.data.DataContext.get_current().enable_progress_bars = False
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    print(f"Ray {ray.__version__}, {options.cores} cores, {options.blocks} blocks, medians of {options.runs} runs\n")
    print("| Workload | Job | lighttfr, records/s | Ray's own | Ratio | lighttfr, MB/s a core |\n" + "|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for name in ("coords", "tabular"):
            seconds, records, size = measure(name, Path(folder), options)
            for job in ("read", "write"):
                ours, theirs = seconds[job, "lighttfr"], seconds[job, "ray"]
                rates = f"{records / ours:,.0f} | {records / theirs:,.0f} | {theirs / ours:.1f}"
                print(f"| {name} | {job} | {rates} | {size / 1e6 / ours / options.cores:.0f} |", flush=True)
    ray.shutdown()


if __name__ == "__main__":
    main()
