"""Writes and reads 200 MB and 2 GB, each in a fresh process, for peak memory and for time in proportion. Linux only.

python benchmarks/streaming.py
"""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import workloads

import lighttfr

SIZES = [200_000_000, 2_000_000_000]


def write(path, size):
    columns = workloads.make("wide", 0.1)
    with lighttfr.Writer(path) as writer:
        while os.path.getsize(path) < size:
            writer.write_batch(columns)


def read(path, size):
    assert sum(batch["y"].nbytes for batch in lighttfr.Reader(path).batches(1024)) > 0.9 * size


def main():
    results = {(job, size): [] for job in ("write", "read") for size in SIZES}
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        for _ in range(5):
            for size in SIZES:
                for job in ("write", "read"):
                    output = subprocess.check_output([sys.executable, __file__, job, f"{folder}/data", str(size)])
                    results[job, size].append(tuple(map(float, output.split())))
                os.unlink(f"{folder}/data")
    for (job, size), runs in results.items():
        seconds, peak = statistics.median(run[0] for run in runs), max(run[1] for run in runs)
        print(f"{job} {size / 1e6:5.0f} MB: {seconds:.2f} s, {seconds / size * 1e9:.2f} s a GB, peak {peak:.0f} MB")


if __name__ == "__main__":
    if len(sys.argv) == 1:
        main()
    else:
        start = time.perf_counter()
        {"write": write, "read": read}[sys.argv[1]](sys.argv[2], int(sys.argv[3]))
        peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
        print(time.perf_counter() - start, int(peak) / 1000)
