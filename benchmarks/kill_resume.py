"""Kills a writer at a random moment, again and again, and checks that no flushed record is lost. POSIX only.

python benchmarks/kill_resume.py [CYCLES]
"""

import io
import os
import random
import signal
import sys
import tempfile
import time
import warnings

import lighttfr

KINDS = {"plain": "log.tfrecord", "gzip": "log.tfrecord.gz", "zlib": "log.tfrecord.zz", "shards": "log.tfrecord.gz"}
# Appending reads the whole file, so a file is started afresh after this many kills.
KILLS_A_FILE = 50


def record(number):
    return {"id": number, "data": random.Random(number).randbytes(40_000 if number % 50 == 0 else number % 300)}


def open_writer(kind, path):
    return lighttfr.ShardWriter(path, max_records=70) if kind == "shards" else lighttfr.Writer(path, "a")


def visible(folder):
    return [f"{folder}/{name}" for name in sorted(os.listdir(folder)) if not name.startswith(".")] or [io.BytesIO()]


def collect(kind, path, pipe):
    writer = open_writer(kind, path)
    number = lighttfr.verify(visible(os.path.dirname(path))).records
    while True:
        writer.write(record(number))
        number += 1
        if number % 7 == 0:
            writer.flush()
            os.write(pipe, b"%d\n" % number)


def kill_once(kind, path):
    """How many records the child had reported as flushed. Some kills land in its recovery from the last one."""
    reading, writing = os.pipe()
    child = os.fork()
    if not child:
        try:
            collect(kind, path, writing)
        finally:
            os._exit(1)
    os.close(writing)
    with open(reading, "rb") as reports:
        lines = [reports.readline()] if random.random() < 0.7 else []
        time.sleep(random.uniform(0, 0.005))
        os.kill(child, signal.SIGKILL)
        assert os.WIFSIGNALED(os.waitpid(child, 0)[1]), "the writer failed"
        return max(map(int, lines + reports.readlines()), default=0)


def main(cycles):
    warnings.simplefilter("ignore", lighttfr.TFRecordWarning)
    # Imports crc32c here, and not in every child.
    lighttfr.save(io.BytesIO(), {"id": [0]})
    for kind, name in KINDS.items():
        kills = total = 0
        while kills < cycles // len(KINDS):
            with tempfile.TemporaryDirectory() as folder:
                flushed = [kill_once(kind, f"{folder}/{name}") for _ in range(min(KILLS_A_FILE, cycles // len(KINDS)))]
                # A child numbers on from what it finds, so a loss would make the counts fall.
                reported = list(filter(None, flushed))
                assert reported == sorted(set(reported)), f"{kind}: flushed records were lost"
                open_writer(kind, f"{folder}/{name}").close()
                examples = list(lighttfr.Reader(visible(folder)))
                assert len(examples) >= max(flushed), f"{kind}: flushed records were lost"
                assert examples == [record(number) for number in range(len(examples))], f"{kind}: records differ"
                kills, total = kills + len(flushed), total + len(examples)
        print(f"{kind}: {kills} kills, {total} records, no flushed record lost")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
