"""A writer, and a reading pass, belong to the process that made them."""

import os
import subprocess
import sys

import pytest

import lighttfr

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="Windows has no fork")
names = pytest.mark.parametrize("name", ["log.tfrecord", "log.tfrecord.gz"])
writers = pytest.mark.parametrize(
    "writer",
    [
        "Writer(path)",
        "Writer(path, atomic=True, flush_seconds=0.01)",
        "Writer(open(path, 'wb'), compression='gzip')",
        "RecordWriter(path)",
        "ShardWriter(path, max_records=2, max_seconds=60)",
    ],
)
START = """
import lighttfr, multiprocessing, os, sys
from lighttfr import *
path = sys.argv[1]
def write(number):
    writer.write(encode({"id": number}) if isinstance(writer, RecordWriter) else {"id": number})
"""


def run(script, path):
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", START + script, path]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


@writers
@names
def test_a_child_that_leaves_the_block_touches_nothing(tmp_path, writer, name):
    script = f"""
with {writer} as writer:
    for number in range(3):
        write(number)
    if not os.fork():
        sys.exit()
    assert os.wait()[1] == 0
    write(3)
"""
    run(script, tmp_path / name)
    assert lighttfr.load(tmp_path)["id"].tolist() == [0, 1, 2, 3]


@writers
def test_a_child_cannot_use_the_writer(tmp_path, writer):
    script = f"""
def flush(_):
    writer.flush()
with {writer} as writer:
    write(0)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        for use in (write, flush):
            try:
                pool.map(use, range(5, 9))
            except TFRecordError as error:
                print(error)
    write(1)
"""
    assert run(script, tmp_path / "log.gz").count("a forked child cannot use it") == 2
    assert lighttfr.load(tmp_path)["id"].tolist() == [0, 1]


def test_a_child_does_not_keep_the_lock_of_a_dead_parent(path):
    script = """
writer = Writer(path)
write(0)
writer.flush()
reading, writing = os.pipe()
if os.fork():
    os._exit(0)
os.close(writing)
os.read(reading, 1)
import time
time.sleep(0.2)
with Writer(path, "a") as writer:
    write(1)
"""
    run(script, path)
    assert lighttfr.load(path)["id"].tolist() == [0, 1]


@names
@pytest.mark.parametrize(
    ("source", "count"),
    [
        ("Reader(path)", 3000),
        ("Reader(path).batches(10)", 300),
        ("RecordReader(path)", 3000),
        ("Dataset(path)", 3000),
        ("follow(path, timeout=0)", 3000),
    ],
)
def test_a_child_cannot_continue_a_pass_but_can_start_one(tmp_path, name, source, count):
    lighttfr.save(tmp_path / name, {"id": range(3000), "pad": [bytes(3000)] * 3000})
    script = f"""
items = iter({source})
next(items)
if not os.fork():
    try:
        next(items)
    except TFRecordError as error:
        print("forked child" in str(error), sum(1 for _ in {source}))
    sys.exit()
os.wait()
print(1 + sum(1 for _ in items))
"""
    assert run(script, tmp_path / name).split() == ["True", str(count), str(count)]
