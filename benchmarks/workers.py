"""What `workers=2` and `compression_level="fast"` gain over the defaults. Run it on free-threaded Python too.

pip install . isal
python benchmarks/workers.py [--megabytes 35] [--only decoding]
"""

import argparse
import os
import tempfile

import report
import workloads
from turns import drain, times_as_fast

import lighttfr

WORKLOADS = ["coords", "wide", "tabular", "tokens", "images"]


def writing(columns, folder, runs, **options):
    def save(**options):
        lighttfr.save(f"{folder}/out.gz", columns, **options)

    ratio = times_as_fast(lambda: save(**options), save, runs)
    default_size = os.path.getsize(f"{folder}/out.gz")
    save(**options)
    return f"{ratio}, {os.path.getsize(f'{folder}/out.gz') / default_size:.0%} the size"


def writing_fast(columns, folder, runs):
    def save(workers):
        lighttfr.save(f"{folder}/out.gz", columns, compression_level="fast", workers=workers)

    return times_as_fast(lambda: save(2), lambda: save(1), 2 * runs)


def reading(columns, folder, runs, name, shards):
    path = f"{folder}/{name}"
    lighttfr.save(path, columns, shards=shards, workers=2)
    source = lighttfr.shard_paths(path, shards)

    def read(workers):
        drain(lighttfr.Reader(source, workers=workers).batches(32 if "image" in columns else 1024))

    return times_as_fast(lambda: read(2), lambda: read(1), 2 * runs)


def loading(columns, folder, runs):
    path = f"{folder}/in"
    lighttfr.save(path, columns)
    batch_size, shuffle = (32, 1_000) if "image" in columns else (256, 10_000)

    def epoch(workers):
        drain(lighttfr.Loader(path, batch_size, shuffle=shuffle, pad=0, workers=workers))

    return times_as_fast(lambda: epoch(2), lambda: epoch(1), 2 * runs)


JOBS = {
    "Writing gzip, `workers=2`": lambda *setting: writing(*setting, workers=2),
    'Writing gzip, `compression_level="fast"`': lambda *setting: writing(*setting, compression_level="fast"),
    'Writing `"fast"`, `workers=2` vs one': writing_fast,
    "Reading 8 gzip shards, `workers=2`": lambda *setting: reading(*setting, "in.gz", 8),
    "Reading 200 gzip shards, `workers=2`": lambda *setting: reading(*setting, "in.gz", 200),
    "Reading and decoding a plain file, `workers=2`": lambda *setting: reading(*setting, "in", 1),
    "Shuffling, decoding and padding a plain file, `workers=2`": loading,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--megabytes", type=float, default=35, help="of each workload, before compression")
    parser.add_argument("--runs", type=int, default=3, help="for zlib's writing; quicker jobs have twice as many")
    parser.add_argument("--only", default="", help="the jobs that have this word in their title")
    options = parser.parse_args()
    data = [workloads.make(name, options.megabytes / 100) for name in WORKLOADS]
    with tempfile.TemporaryDirectory(dir="/dev/shm" if os.path.isdir("/dev/shm") else None) as folder:
        rows = [
            (title, [job(columns, folder, options.runs) for columns in data])
            for title, job in JOBS.items()
            if options.only in title
        ]
    print(report.table("Times as fast as the default", WORKLOADS, rows))


if __name__ == "__main__":
    main()
