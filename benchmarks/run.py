"""Times lighttfr beside TensorFlow, tfx-bsl and the `tfrecord` package. With --publish, rewrites docs/performance.md.

pip install . tensorflow-cpu tfrecord matplotlib pyarrow absl-py tensorflow-metadata
pip install --no-deps tfx-bsl
python benchmarks/run.py --publish --old-python OLD_VENV/bin/python --corpus FOLDER
"""

import argparse
import json
import os
import re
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


class Case(NamedTuple):
    job: str
    workload: str
    variant: str = ""

    def __str__(self):
        return " ".join(filter(None, self))


def cases(corpus, old):
    main = ["coords", "wide", "tabular", "tokens", "images"]
    others = ["coords64", "missing", "strings", "hashes", "features1000"]
    yield from (Case(job, workload) for workload in main for job in ("save", "batches", "write", "iterate"))
    for workload in ("clicks", "frames", "waveform"):
        yield from (Case(job, workload) for job in ("save", "batches", "iterate"))
    yield from (Case(job, workload) for workload in others for job in ("save", "batches"))
    yield from [Case("write", "sensor"), Case("write", "coords64")]
    yield Case("batches", "shuffled")
    if corpus:
        # The tfrecord package fails on the taxi file's features with no kind.
        yield from [Case("batches", "taxi"), Case("batches", "transform"), Case("iterate", "transform")]
    yield from (Case(job, workload, "gzip") for workload in main for job in ("save", "batches"))
    yield Case("batches", "tabular", "2 of 40")
    yield from (Case("batches", workload, "size 32") for workload in main[:4])
    yield from (Case("random", workload) for workload in main)
    yield from (Case("batches", workload, "old") for workload in (main if old else ()))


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
        payloads *= 1 + int(100e6 * scale) // sum(map(len, payloads))
    else:
        columns = workloads.make("tabular" if case.workload == "shuffled" else case.workload, scale)
        compression = "gzip" if case.variant == "gzip" else None
        lighttfr.save(path, columns, schema=sides.schema_for(columns), compression=compression)
        if case.workload != "shuffled":
            return
        rng = np.random.default_rng(0)
        payloads = [shuffle_keys(payload, rng) for payload in lighttfr.RecordReader(path)]
    with lighttfr.RecordWriter(path) as writer:
        for payload in payloads:
            writer.write(payload)


def measure_sizes(case, processes, folder, options):
    """For each side, the `Run`s at all sizes. Only the quickest job is run at more than the first."""
    sizes = options.megabytes if case.job == "batches" and not case.variant else options.megabytes[:1]
    by_size = [measure(case, size / 100, processes, folder, options) for size in sizes]
    return {name: [run for runs in by_size for run in runs[name]] for name in by_size[0]}


def measure(case, scale, processes, folder, options):
    """For each side, its `Run`s, in which the sides take turns."""
    gzip = {"gzip": True} if case.variant == "gzip" else {}
    source = f"{folder}/input"
    write_input(case, source, scale, options.corpus)
    records = lighttfr.count(source)
    racers = {"ours": processes["old" if case.variant == "old" else "lighttfr"], "peer": processes[PEERS[case.job]]}
    if not case.variant and case.job in ("save", "batches") and case.workload in report.MAIN:
        racers["floor"] = processes["floor"]
        # tfx-bsl writes no SequenceExamples.
        if case.job == "batches" or case.workload not in ("clicks", "frames"):
            racers["tfx"] = processes["tfx"]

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
    return {name: [report.Run(*(np.array(run) / records * 1e6)) for run in runs[1:]] for name, runs in times.items()}


def reading_options(case, path, records):
    fields = lighttfr.Reader(path).schema
    schema = {name: [str(field.dtype), field.shape, field.optional] for name, field in fields.items()}
    size = 32 if case.workload in ("images", "waveform") or case.variant == "size 32" else 1024
    features = ["dense_3", "sparse_12"] if case.variant == "2 of 40" else None
    return {"path": path, "schema": schema, "size": size, "features": features, "records": records}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", default="", help="a regular expression for cases, such as 'batches tabular$'")
    parser.add_argument("--runs", type=int, default=5, help="timed runs of each side, after one that warms up")
    parser.add_argument("--megabytes", type=float, nargs="+", default=[31, 110], help="the sizes of the files")
    parser.add_argument("--corpus", type=Path, default=os.environ.get("LIGHTTFR_CORPUS"), help="the real files")
    parser.add_argument("--old-python", help="a Python that has lighttfr, NumPy 1.24 and protobuf 4.25")
    parser.add_argument("--publish", action="store_true", help="rewrite the tables and the chart in docs/")
    options = parser.parse_args()

    processes = {name: Side(name) for name in ("lighttfr", "tf", "tfrecord", "tfx", "floor")}
    if options.old_python:
        processes["old"] = Side("lighttfr", options.old_python)
    results = {}
    with tempfile.TemporaryDirectory(dir="/dev/shm" if os.path.isdir("/dev/shm") else None) as folder:
        for case in cases(options.corpus, options.old_python):
            if re.search(options.only, str(case)):
                times = results[case] = measure_sizes(case, processes, folder, options)
                details = ", ".join(f"{name} {report.median(runs):.2f}" for name, runs in times.items())
                print(f"{case!s:28} {report.ratio(times):>22}   µs a record: {details}", flush=True)
        if options.publish:
            report.publish(results, folder, options)


if __name__ == "__main__":
    main()
