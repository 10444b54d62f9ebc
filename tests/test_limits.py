"""Limits are met with a quick refusal, and below them memory follows the block and not the claim or the file."""

import contextlib
import gzip
import io
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from support import example, frame, header, loaded, saved, written

import lighttfr
from lighttfr import CorruptRecordError, Reader, RecordReader, SchemaError
from lighttfr._buffers import BufferPool


@contextlib.contextmanager
def at_most(megabytes):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < megabytes * 1e6
    finally:
        tracemalloc.stop()


@pytest.mark.skipif(sys.maxsize < 2**32, reason="a 32-bit NumPy has no array of that size")
def test_two_gibibytes_are_refused_before_they_are_copied():
    huge = np.broadcast_to(np.float32(0), (1, 2**29))
    with at_most(5):
        for attempt in (lambda: saved({"x": huge}), lambda: lighttfr.encode({"x": huge})):
            with pytest.raises(SchemaError, match="2 GiB"):
                attempt()


def test_max_record_size_on_writing():
    for attempt in (written, lambda rows, **options: saved({"x": [row["x"] for row in rows]}, **options)):
        assert attempt([{"x": bytes(87)}] * 20, max_record_size=100)
        with pytest.raises(SchemaError, match="101 bytes"):
            attempt([{"x": bytes(87)}] * 20 + [{"x": bytes(88)}], max_record_size=100)
    with lighttfr.RecordWriter(io.BytesIO(), max_record_size=3) as writer, pytest.raises(SchemaError):
        writer.write(b"four")


@pytest.mark.parametrize("size", [101, 5_000_000])
def test_max_record_size_on_reading(size):
    data = frame(b"a", frame(bytes(size - 16)), b"b")
    with pytest.raises(CorruptRecordError, match="max_record_size"):
        lighttfr.count(io.BytesIO(data), max_record_size=100)
    with at_most(12), pytest.warns(lighttfr.TFRecordWarning):
        assert list(RecordReader(io.BytesIO(data), max_record_size=100, on_error="skip")) == [b"a", b"b"]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_claimed_length_allocates_nothing(path, pack):
    path.write_bytes(pack(header(2**31 - 1) + bytes(1000)))
    for source in (path, io.BytesIO(path.read_bytes())):
        with at_most(10), pytest.raises(lighttfr.TruncatedRecordError):
            lighttfr.count(source)


def test_a_stream_that_inflates_a_thousand_times():
    data = gzip.compress(frame(example(x=[bytes(1_000_000)]))) * 150
    with at_most(80):
        assert sum(len(item["x"]) for item in Reader(io.BytesIO(data))) == 150_000_000


def test_saving_takes_memory_by_the_block(path):
    columns = {"x": np.broadcast_to(np.float64(0.1), (20_000, 500)), "n": np.broadcast_to(np.int32(-1), (20_000, 100))}
    with at_most(40):
        lighttfr.save(path, columns)
        with lighttfr.Writer(path) as writer:
            writer.write_batch(columns)
    assert path.stat().st_size > 100e6


@pytest.mark.heavy
def test_a_different_name_in_each_record():
    data = frame(*(example({f"name{number}": [number]}) for number in range(8000)))
    reader = Reader(io.BytesIO(data))
    with at_most(60):
        assert list(reader) == [{f"name{number}": number} for number in range(8000)]
        assert len(reader.schema) < 1500
        with pytest.raises(SchemaError, match="sparse"):
            loaded(data)
    assert [sum(column.count() for column in batch.values()) for batch in reader.batches(1000)] == [1000] * 8
    assert loaded(data, features=["name7999"])["name7999"].compressed().tolist() == [7999]


HOST_PROGRAM = """
import re, sys, numpy as np, lighttfr
resident = lambda: int(re.search(r"VmRSS:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1000
assert sum(len(batch["x"]) for batch in lighttfr.Reader(sys.argv[1]).batches(256)) == 60_000
arrays = [np.ones(20_000_000, np.uint8) for _ in range(10)]
before = resident()
del arrays[:9]
print(before - resident())
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the process's memory from /proc")
def test_after_a_large_read_the_host_program_still_returns_memory(path):
    lighttfr.save(path, {"x": np.zeros((60_000, 250), np.float32)})
    assert int(subprocess.check_output([sys.executable, "-c", HOST_PROGRAM, path])) > 170_000_000


def test_a_buffer_is_lent_again_only_when_no_view_of_it_is_left():
    pool = BufferPool()
    address = lambda array: array.__array_interface__["data"][0]  # noqa: E731
    view = pool.borrow(1 << 20)[:8].view("<u4").data
    first = address(np.asarray(view))
    second = pool.borrow(1 << 20)
    assert address(second) != first
    del view
    assert address(pool.borrow(1 << 20)) == first


def test_a_buffer_comes_back_without_python_code_that_would_swallow_an_interrupt():
    pool, events = BufferPool(), []
    buffer = pool.borrow(1 << 20)
    sys.setprofile(lambda frame, event, argument: events.append(event))
    del buffer
    sys.setprofile(None)
    assert "call" not in events
