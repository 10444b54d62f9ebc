"""Times shuffled batches: `Loader` beside `tf.data`, and a DataLoader over batches beside the release's over examples.

python benchmarks/loader.py --tf-python TF_VENV/bin/python --torch-python TORCH_VENV/bin/python

It also times `dataset[index_array]` beside the release's.

Each side is a process of its own, and they take turns. A run is one epoch, and includes making the loader.
"""

import argparse
import functools
import io
import json
import os
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

import numpy as np
import workloads

ROOT = Path(__file__).resolve().parent.parent
RELEASE = "1cd24e5"
WORKLOADS = ["coords", "wide", "tabular", "tokens", "images"]
# The release goes a record at a time, so its row gets a share of the records.
DATALOADER_SHARE = 0.5


# The sides. Each gives the batches of one epoch.


def loader(path, size, shuffle, threads, **_):
    import lighttfr

    return lighttfr.Loader(path, size, shuffle=shuffle, workers=threads)


@functools.lru_cache(maxsize=1)
def opened(path, records):
    import lighttfr

    return lighttfr.Dataset(path)


def index_arrays(path, size, records, **_):
    dataset, order = opened(path, records), np.random.default_rng(0).permutation(records)
    return (dataset[order[start : start + size]] for start in range(0, records, size))


def tf_data(path, size, shuffle, schema, **_):
    import tensorflow as tf

    spec = {}
    for name, (dtype, shape) in schema.items():
        stored = {"bytes": tf.string, "int64": tf.int64}.get(dtype, tf.float32)
        spec[name] = tf.io.RaggedFeature(stored) if None in shape else tf.io.FixedLenFeature(shape, stored)
    payloads = tf.data.TFRecordDataset(path, buffer_size=4 << 20).shuffle(shuffle).batch(size)
    return payloads.map(lambda batch: tf.io.parse_example(batch, spec), tf.data.AUTOTUNE).prefetch(tf.data.AUTOTUNE)


def torch_batches(path, size, shuffle, processes, **_):
    from torch.utils.data import DataLoader

    from lighttfr.torch import StreamingDataset

    return DataLoader(StreamingDataset(path, batch_size=size, shuffle=shuffle), batch_size=None, num_workers=processes)


def torch_examples(path, size, shuffle, processes, schema, **_):
    from torch.utils.data import DataLoader

    from lighttfr.torch import StreamingDataset

    collate = pad_tokens if "tokens" in schema else None
    return DataLoader(StreamingDataset(path, shuffle=shuffle), size, num_workers=processes, collate_fn=collate)


def pad_tokens(examples):
    """What a user of the release has to write, since PyTorch's collation takes no lists of varying length."""
    import torch

    rows = [torch.from_numpy(example.pop("tokens")) for example in examples]
    padded = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True)
    return torch.utils.data.default_collate(examples) | {"tokens": padded}


def serve(name):
    """Run an epoch for each line of input, and answer with its seconds and records."""
    side = {side.__name__: side for side in (loader, index_arrays, tf_data, torch_batches, torch_examples)}[name]
    for line in sys.stdin:
        job = json.loads(line)
        counted = next(name for name, (dtype, shape) in job["schema"].items() if None not in shape)
        start = time.perf_counter()
        records = sum(len(batch[counted]) for batch in side(**job))
        print(json.dumps([time.perf_counter() - start, records]), flush=True)


# Taking turns


class Side:
    def __init__(self, function, python, library):
        command = [python, __file__, "--serve", function.__name__]
        variables = os.environ | {"PYTHONPATH": str(library), "TF_CPP_MIN_LOG_LEVEL": "3"}
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=variables
        )

    def run(self, job):
        """Microseconds a record."""
        print(json.dumps(job), file=self.process.stdin, flush=True)
        seconds, records = json.loads(self.process.stdout.readline())
        assert records == job["records"]
        return seconds / records * 1e6

    def close(self):
        self.process.communicate()


def write_job(workload, scale, folder, options):
    import lighttfr

    path = f"{folder}/data.tfrecord"
    lighttfr.save(path, workloads.make(workload, scale))
    size, shuffle = (32, options.shuffle // 10) if workload == "images" else (256, options.shuffle)
    schema = {name: [str(field.dtype), field.shape] for name, field in lighttfr.Reader(path).schema.items()}
    job = {"path": path, "records": lighttfr.count(path), "schema": schema, "size": size, "shuffle": shuffle}
    return job | {"threads": options.workers, "processes": options.num_workers}


def compare(title, ours, peer, scale, folder, options):
    print(f"{title}: times as fast (range), and µs a record")
    for workload in options.only:
        job = write_job(workload, scale, folder, options)
        _, *runs = [(ours.run(job), peer.run(job)) for _ in range(options.runs + 1)]
        own, other = (statistics.median(times) for times in zip(*runs, strict=True))
        ratios = [theirs / mine for mine, theirs in runs]
        spread = f"({min(ratios):.2f} to {max(ratios):.2f})"
        print(f"  {workload:8} {other / own:5.2f} {spread}   {own:.2f} against {other:.2f}", flush=True)
    ours.close()
    peer.close()


def unpack_release(folder):
    archive = subprocess.check_output(["git", "-C", ROOT, "archive", RELEASE, "lighttfr"])
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder)
    return folder


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tf-python", help="a Python that has TensorFlow; without it, that row is left out")
    parser.add_argument("--torch-python", help="a Python that has PyTorch and what lighttfr needs; likewise")
    parser.add_argument("--only", nargs="+", choices=WORKLOADS, default=WORKLOADS)
    parser.add_argument("--scale", type=float, default=1.0, help="a factor on the number of records")
    parser.add_argument("--runs", type=int, default=5, help="timed runs of each side, after one that warms up")
    parser.add_argument("--shuffle", type=int, default=10_000, help="the buffer; images get a tenth of it")
    parser.add_argument("--workers", type=int, default=0, help="the Loader's threads")
    parser.add_argument("--num-workers", type=int, default=0, help="the processes of both DataLoaders")
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        return serve(options.serve)

    with tempfile.TemporaryDirectory(dir="/dev/shm" if os.path.isdir("/dev/shm") else None) as folder:
        release = unpack_release(f"{folder}/release")
        if options.tf_python:
            sides = Side(loader, sys.executable, ROOT), Side(tf_data, options.tf_python, ROOT)
            compare("Loader against tf.data", *sides, options.scale, folder, options)
        if python := options.torch_python:
            sides = Side(torch_batches, python, ROOT), Side(torch_examples, python, release)
            title = "A DataLoader over batches against the release's over examples"
            compare(title, *sides, options.scale * DATALOADER_SHARE, folder, options)
        sides = Side(index_arrays, sys.executable, ROOT), Side(index_arrays, sys.executable, release)
        compare("Index arrays against the release's", *sides, options.scale * DATALOADER_SHARE, folder, options)


if __name__ == "__main__":
    main()
