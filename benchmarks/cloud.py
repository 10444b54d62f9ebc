"""Times a pass over 200 small shards on an S3 server that adds 30 ms to each request.

pip install . "moto[server]" s3fs
cluster_tests/isolate.sh python benchmarks/cloud.py [ANOTHER CHECKOUT]

It is compared with s3fs fetching the shards one after another, and with the lighttfr of another checkout, if named.
"""

import json
import os
import statistics
import subprocess
import sys
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "cloud_tests"))

from servers import s3_server  # noqa: E402

import lighttfr  # noqa: E402

SHARDS, RECORDS, DELAY, RUNS = 200, 100, 0.03, 5
# The options come through fsspec's own configuration, which any version of lighttfr goes by.
TIMED = """
import fsspec, json, lighttfr, sys, time
fsspec.config.conf["s3"] = json.loads(sys.argv[1])
s3 = fsspec.filesystem("s3")
s3.exists("bucket/warm-up"), lighttfr.encode({{}})
start = time.perf_counter()
assert {} == {}
print(time.perf_counter() - start)
"""
PASS = TIMED.format('sum(len(b["id"]) for b in lighttfr.Reader("s3://bucket").batches(1000))', SHARDS * RECORDS)
IN_TURN = TIMED.format('len([s3.cat_file(f["name"], start=0, end=f["size"]) for f in s3.ls("bucket", True)])', SHARDS)


def seconds(script, checkout, options):
    command = [sys.executable, "-c", script, json.dumps(options)]
    return float(subprocess.check_output(command, cwd=checkout, env=os.environ | {"PYTHONPATH": str(checkout)}))


def main(other=None):
    import fsspec

    sides = {"lighttfr": (PASS, ROOT), "s3fs, in turn": (IN_TURN, ROOT)} | ({other: (PASS, other)} if other else {})
    with s3_server() as (server, options):
        fsspec.filesystem("s3", **options).mkdir("bucket")
        columns = {"id": np.arange(SHARDS * RECORDS), "x": np.ones((SHARDS * RECORDS, 250), np.float32)}
        lighttfr.save("s3://bucket/train.tfrecord", columns, shards=SHARDS, storage_options=options)
        server.delay = DELAY
        runs = [[seconds(*side, options) for side in sides.values()] for _ in range(RUNS)]
    medians = dict(zip(sides, map(statistics.median, zip(*runs, strict=True)), strict=True))
    for name, median in medians.items():
        print(f"{name}: {median:.2f} s, {median / medians['lighttfr']:.1f} times as long")


if __name__ == "__main__":
    main(*sys.argv[1:])
