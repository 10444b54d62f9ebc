"""Times lighttfr beside TensorFlow and the `tfrecord` package. With --publish, rewrites docs/performance.md.

pip install . tensorflow-cpu tfrecord matplotlib
python benchmarks/run.py --publish --old-python OLD_VENV/bin/python --corpus FOLDER
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import report
import sides
import workloads

import lighttfr

PEERS = {"save": "tf", "batches": "tf", "write": "tfrecord", "iterate": "tfrecord", "random": "tfrecord"}
CORPUS = {
    "taxi": "tfx-taxi/data_tfrecord-00000-of-00012.gz",
    "transform": "tfx-transform/transformed_examples-00000-of-00001.gz",
}
# The jobs that go a record at a time get a share of the records, to keep a run short.
SHARES = {"save": 0.5, "write": 0.2, "iterate": 0.3}


class Case(NamedTuple):
    job: str
    workload: str
    variant: str = ""

    def __str__(self):
        return " ".join(filter(None, self))


def cases(corpus, old):
    main = ["coords", "wide", "tabular", "tokens", "images"]
    others = ["coords64", "missing", "strings", "hashes", "features1000"]
    jobs = ["save", "batches", "write", "iterate"]
    yield from (Case(job, workload) for workload in main + others for job in jobs)
    yield Case("batches", "shuffled")
    if corpus:
        # The tfrecord package fails on the taxi file's features with no kind.
        yield from [Case("batches", "taxi"), Case("batches", "transform"), Case("iterate", "transform")]
    yield from (Case(job, workload, "gzip") for workload in main for job in ("save", "batches"))
    yield Case("batches", "tabular", "2 of 40")
    yield from (Case("batches", workload, "size 32") for workload in main[:4])
    yield from (Case("random", workload) for workload in main)
    yield from (Case(job, workload, "old") for workload in (main if old else ()) for job in jobs)


class Side:
    def __init__(self, name, python=sys.executable):
        command = [python, Path(__file__).with_name("sides.py"), name]
        quiet = os.environ | {"TF_CPP_MIN_LOG_LEVEL": "3"}
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=quiet)

    def ask(self, do, **details):
        print(json.dumps({"do": do, **details}), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())


def shuffle_keys(payload, rng):
    """The entries of a map are the values of a BytesList, as far as the wire goes."""
    message = lighttfr.example_pb2.BytesList
    entries = list(message.FromString(message.FromString(payload).value[0]).value)
    shuffled = message(value=[entries[n] for n in rng.permutation(len(entries))])
    return message(value=[shuffled.SerializeToString()]).SerializeToString()


def write_input(case, path, scale, corpus):
    """The file that both sides read."""
    if case.workload in CORPUS:
        payloads = list(lighttfr.RecordReader(corpus / CORPUS[case.workload]))
        payloads *= max(1, int(100_000 * scale) // len(payloads))
    else:
        columns = workloads.make("tabular" if case.workload == "shuffled" else case.workload, scale)
        lighttfr.save(path, columns, compression="gzip" if case.variant == "gzip" else None)
        if case.workload != "shuffled":
            return
        rng = np.random.default_rng(0)
        payloads = [shuffle_keys(payload, rng) for payload in lighttfr.RecordReader(path)]
    with lighttfr.RecordWriter(path) as writer:
        for payload in payloads:
            writer.write(payload)


def measure(case, processes, folder, options):
    """Microseconds a record for each side: the median of runs that take turns."""
    gzip = {"gzip": True} if case.variant == "gzip" else {}
    scale = options.scale * SHARES.get(case.job, 1) * (0.25 if gzip else 1)
    source = f"{folder}/input"
    write_input(case, source, scale, options.corpus)
    records = lighttfr.count(source)
    racers = {"ours": processes["old" if case.variant == "old" else "lighttfr"], "peer": processes[PEERS[case.job]]}
    if not case.variant and case.job in ("save", "batches"):
        racers["floor"] = processes["floor"]

    writes = case.job in ("save", "write")
    for name, side in racers.items():
        if writes:
            details = {"path": f"{folder}/{name}", **gzip}
            side.ask("prepare", job=case.job, options=details, workload=case.workload, scale=scale)
        else:
            side.ask("prepare", job=case.job, options=reading_options(case, source, records) | gzip)
    times = {name: [] for name in racers}
    for _ in range(options.runs + 1):
        for name, side in racers.items():
            times[name].append(side.ask("run"))

    if writes:
        flat = sides.Lighttfr().flat
        found = [sides.digest([lighttfr.load(f"{folder}/{name}")], flat) for name in ("ours", "peer", "input")]
    elif case.job == "random":
        columns, order = lighttfr.load(source), sides.indexes(records)
        expected = sides.digest([{name: column[order] for name, column in columns.items()}], sides.Lighttfr().flat)
        found, records = [racers["ours"].ask("digest"), expected], len(order)
    else:
        ours, peer = (racers[name].ask("digest") for name in ("ours", "peer"))
        found = [ours, {name: peer.get(name) for name in ours}]
    assert found[0] and all(other == found[0] for other in found), f"{case}: the sides disagree"
    return {name: statistics.median(runs[1:]) / records * 1e6 for name, runs in times.items()}


def reading_options(case, path, records):
    fields = lighttfr.Reader(path).schema
    schema = {name: [str(field.dtype), field.shape, field.optional] for name, field in fields.items()}
    size = 32 if case.workload == "images" or case.variant == "size 32" else 1024
    features = ["dense_3", "sparse_12"] if case.variant == "2 of 40" else None
    return {"path": path, "schema": schema, "size": size, "features": features, "records": records}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", default="", help="a regular expression for cases, such as 'batches tabular$'")
    parser.add_argument("--runs", type=int, default=5, help="timed runs of each side, after one that warms up")
    parser.add_argument("--scale", type=float, default=1.0, help="a factor on the number of records")
    parser.add_argument("--corpus", type=Path, default=os.environ.get("LIGHTTFR_CORPUS"), help="the real files")
    parser.add_argument("--old-python", help="a Python that has lighttfr, NumPy 1.24 and protobuf 4.25")
    parser.add_argument("--publish", action="store_true", help="rewrite the tables and the chart in docs/")
    options = parser.parse_args()

    processes = {name: Side(name) for name in ("lighttfr", "tf", "tfrecord", "floor")}
    if options.old_python:
        processes["old"] = Side("lighttfr", options.old_python)
    results = {}
    with tempfile.TemporaryDirectory(dir="/dev/shm" if os.path.isdir("/dev/shm") else None) as folder:
        for case in cases(options.corpus, options.old_python):
            if re.search(options.only, str(case)):
                times = results[case] = measure(case, processes, folder, options)
                details = ", ".join(f"{name} {time:.2f}" for name, time in times.items())
                print(f"{case!s:28} {report.ratio(case, times):>18}   µs a record: {details}", flush=True)
        if options.publish:
            report.publish(results, folder)


if __name__ == "__main__":
    main()
