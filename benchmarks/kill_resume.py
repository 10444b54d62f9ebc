"""Stops a writer at a random moment, again and again, and checks that no record is lost or written twice. POSIX only.

After SIGKILL every flushed record must be there. After SIGINT and SIGTERM, every record whose `write` returned must be.

python benchmarks/kill_resume.py [CYCLES FOR EACH SIGNAL]
"""

import io
import os
import random
import signal
import sys
import tempfile
import time
import traceback
import warnings

import lighttfr

KINDS = {"plain": "log.tfrecord", "gzip": "log.tfrecord.gz", "zlib": "log.tfrecord.zz", "shards": "log.tfrecord.gz"}
SIGNALS = [signal.SIGKILL, signal.SIGINT, signal.SIGTERM]
# Appending reads the whole file, so a file is started afresh after this many stops.
STOPS_A_FILE = 50


def record(number):
    return {"id": number, "data": random.Random(number).randbytes(40_000 if number % 50 == 0 else number % 300)}


def open_writer(kind, path):
    return lighttfr.ShardWriter(path, max_records=70) if kind == "shards" else lighttfr.Writer(path, "a")


def visible(folder):
    return [f"{folder}/{name}" for name in sorted(os.listdir(folder)) if not name.startswith(".")] or [io.BytesIO()]


def collect(kind, path, pipe, report_every):
    """Reports how many records are safe: after a flush, or with `report_every=1` after each `write`."""
    with open_writer(kind, path) as writer:
        number = lighttfr.verify(visible(os.path.dirname(path))).records
        while True:
            writer.write(record(number))
            number += 1
            if number % 7 == 0:
                writer.flush()
            if number % report_every == 0:
                os.write(pipe, b"%d\n" % number)


def run_child(kind, path, pipe, sent):
    try:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)
        collect(kind, path, pipe, 7 if sent == signal.SIGKILL else 1)
    except (KeyboardInterrupt, SystemExit):
        os._exit(0)
    except BaseException:
        traceback.print_exc()
    os._exit(1)


def stop_once(kind, path, sent):
    """How many records the child had reported as safe. Some signals land in its recovery from the last one."""
    reading, writing = os.pipe()
    signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
    child = os.fork()
    if not child:
        run_child(kind, path, writing, sent)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)
    os.close(writing)
    with open(reading, "rb") as reports:
        lines = [reports.readline()] if random.random() < 0.7 else []
        time.sleep(random.uniform(0, 0.005))
        os.kill(child, sent)
        # Python drops an exception that a handler raises inside a finalizer. A person would press Ctrl-C again.
        deadline = time.monotonic() + 0.5
        while line := reports.readline():
            lines.append(line)
            if time.monotonic() > deadline:
                os.kill(child, sent)
                deadline += 0.5
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code == (-sent if sent == signal.SIGKILL else 0), "the writer failed"
    return max(map(int, lines), default=0)


def stop_often(kind, sent, stops):
    """Returns the number of records in the end."""
    with tempfile.TemporaryDirectory() as folder:
        path, counts = f"{folder}/{KINDS[kind]}", []
        for _ in range(stops):
            counts.append(stop_once(kind, path, sent))
            if counts[-1] and sent != signal.SIGKILL:
                # The files are finished, so they need no recovery.
                assert lighttfr.count(visible(folder)) - counts[-1] in (0, 1), f"{kind}: records were lost or added"
        # A child numbers on from what it finds, so a loss would make the counts fall.
        reported = list(filter(None, counts))
        assert reported == sorted(set(reported)), f"{kind}: records were lost"
        open_writer(kind, path).close()
        examples = list(lighttfr.Reader(visible(folder)))
        assert len(examples) >= max(counts), f"{kind}: records were lost"
        assert examples == [record(number) for number in range(len(examples))], f"{kind}: records differ"
        return len(examples)


def main(cycles):
    warnings.simplefilter("ignore", lighttfr.TFRecordWarning)
    # Imports crc32c here, and not in every child.
    lighttfr.save(io.BytesIO(), {"id": [0]})
    stops = cycles // len(KINDS)
    for sent in SIGNALS:
        for kind in KINDS:
            total = sum(stop_often(kind, sent, min(STOPS_A_FILE, stops - n)) for n in range(0, stops, STOPS_A_FILE))
            print(f"{sent.name} {kind}: {stops} stops, {total} records, none lost, none twice", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
