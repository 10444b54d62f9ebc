"""Threads and ISA-L change the speed, and nothing else."""

import importlib.util
import io
import zlib

import numpy as np
import pytest
from support import frame

import lighttfr
from lighttfr import RecordReader, RecordWriter

FAST = pytest.param("fast", marks=pytest.mark.skipif(not importlib.util.find_spec("isal"), reason="needs isal"))
WINDOW_BITS = {"gzip": 31, "zlib": 15}


def payloads(count=40, size=40_000):
    rng = np.random.default_rng(0)
    refrain = rng.bytes(3000)
    return [refrain + rng.integers(0, 4, rng.integers(size), np.uint8).tobytes() * 2 for _ in range(count)]


def one_member(data, compression):
    inflater = zlib.decompressobj(WINDOW_BITS[compression])
    content = inflater.decompress(data)
    assert inflater.eof and not inflater.unused_data
    return content


def compressed(records, **options):
    target = io.BytesIO()
    with RecordWriter(target, **options) as writer:
        for record in records:
            writer.write(record)
    return target.getvalue()


@pytest.mark.parametrize("compression", WINDOW_BITS)
@pytest.mark.parametrize("level", [1, FAST])
def test_any_number_of_threads_makes_one_member(compression, level):
    records = payloads()
    files = [compressed(records, compression=compression, compression_level=level, workers=n) for n in range(4)]
    assert {one_member(data, compression) for data in files} == {frame(*records)}
    assert (files[0], files[2]) == (files[1], files[3])
    assert len(files[2]) < 1.02 * len(files[1])
    assert one_member(compressed([], compression=compression, compression_level=level, workers=2), compression) == b""


@pytest.mark.parametrize("level", [1, FAST])
@pytest.mark.parametrize("workers", [1, 2])
def test_a_flush_holds_every_record_and_an_append_continues_in_place(tmp_path, level, workers):
    path, records = tmp_path / "a.gz", payloads()
    with RecordWriter(path, "a", compression_level=level, workers=workers) as writer:
        for count, record in enumerate(records, 1):
            writer.write(record)
            if count in (1, 2, 3, 30, 31):
                writer.flush()
                assert zlib.decompressobj(31).decompress(path.read_bytes()) == frame(*records[:count])
    before = path.read_bytes()
    with RecordWriter(path, "a", compression_level=level, workers=workers) as writer:
        writer.write(b"more")
    assert path.read_bytes().startswith(before[:-10])
    assert one_member(path.read_bytes(), "gzip") == frame(*records, b"more")


def test_an_append_after_a_crash_in_the_middle_of_a_piece(tmp_path):
    path, records = tmp_path / "a.gz", payloads()
    data = compressed(records, compression="gzip", compression_level=1, workers=2)
    path.write_bytes(data[: data.index(b"\x00\x00\xff\xff") + 4])
    with pytest.warns(lighttfr.TFRecordWarning, match="torn"), RecordWriter(path, "a", workers=2) as writer:
        writer.write(b"more")
    *kept, last = RecordReader(path)
    assert (kept, last) == (records[: len(kept)], b"more") and kept


def test_shards_are_compressed_on_threads(tmp_path):
    values = payloads()
    with lighttfr.ShardWriter(tmp_path / "a.tfrecord.gz", max_records=25, compression_level=1, workers=2) as writer:
        writer.write_batch({"x": values})
    assert lighttfr.load(writer.paths)["x"].tolist() == values


@pytest.mark.parametrize("options", [{"workers": -1}, {"workers": True}, {"compression_level": "quick"}])
def test_bad_options_touch_no_file(tmp_path, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        lighttfr.Writer(tmp_path / "a.gz", **options)
    assert not list(tmp_path.iterdir())
