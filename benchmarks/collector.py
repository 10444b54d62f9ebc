"""How long a collector's `write` takes, how its memory develops, and what an idle follower costs. Linux only.

The collector writes a reading each millisecond and a 100 kB frame each second, with `flush_seconds=1`. Its files go to
a temporary folder in FOLDER, which should be on the disk that is to be measured.

python benchmarks/collector.py [FOLDER [SECONDS]]
"""

import os
import re
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import lighttfr

RATE = 1000
WRITERS = {
    "Writer": lambda folder: lighttfr.Writer(f"{folder}/log.tfrecord", flush_seconds=1),
    "ShardWriter, gzip": lambda folder: lighttfr.ShardWriter(
        f"{folder}/log.tfrecord.gz", max_seconds=10, flush_seconds=1, keep_bytes=20 << 20
    ),
}


def reading(number, rng):
    record = {"time": time.time(), "acceleration": rng.normal(size=3), "rotation": rng.normal(size=3)}
    return record | {"frame": rng.bytes(100_000)} if number % RATE == 0 else record


def write_times(writer, seconds):
    """The microseconds of each `write`, at the sensor's pace."""
    rng, times, start = np.random.default_rng(0), np.empty(seconds * RATE), time.perf_counter()
    for number in range(len(times)):
        time.sleep(max(0, start + number / RATE - time.perf_counter()))
        record, before = reading(number, rng), time.perf_counter()
        writer.write(record)
        times[number] = (time.perf_counter() - before) * 1e6
    return times


def memory_over_a_million(writer):
    """Resident megabytes after each 100,000 records, written at full speed."""
    rng, sizes = np.random.default_rng(0), []
    for number in range(1, 1_000_001):
        writer.write(reading(number, rng))
        if number % 100_000 == 0:
            sizes.append(int(re.search(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1000)
    return sizes


def idle_share(path, seconds=5):
    """The share of one core that a follower takes while nothing is written."""
    start = time.process_time()
    assert not list(lighttfr.follow(path, timeout=seconds))
    return (time.process_time() - start) / seconds


def main(parent=os.curdir, seconds="60"):
    for name, open_writer in WRITERS.items():
        with tempfile.TemporaryDirectory(dir=parent) as folder, open_writer(folder) as writer:
            idle = idle_share(f"{folder}/log.tfrecord" + ".gz" * ("gzip" in name))
            median, rare, worst = np.percentile(write_times(writer, int(seconds)), [50, 99.9, 100])
            sizes = memory_over_a_million(writer)
        print(f"{name}: write takes {median:.0f} µs, at the 99.9th percentile {rare:.0f}, at worst {worst:.0f}")
        print(f"{name}: memory {sizes[0]:.0f} MB after 100,000 records, {sizes[-1]:.0f} MB after a million")
        print(f"{name}: an idle follower takes {idle:.2%} of a core", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
