"""Threads and ISA-L change the speed, and nothing else."""

import gzip
import importlib.util
import io
import itertools
import threading
import zlib
from pathlib import Path

import numpy as np
import pytest
from support import frame, read_until_error, saved

import lighttfr
from lighttfr import RecordReader, RecordWriter
from lighttfr._read.decoder import Decoder

FAST = pytest.param("fast", marks=pytest.mark.skipif(not importlib.util.find_spec("isal"), reason="needs isal"))
WINDOW_BITS = {"gzip": 31, "zlib": 15}


@pytest.fixture(autouse=True)
def isal_makes_several_pieces(monkeypatch):
    monkeypatch.setattr("lighttfr._records.deflating._ISAL_PIECE_SIZE", 1 << 19)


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


@pytest.fixture
def small_files_get_threads(monkeypatch):
    monkeypatch.setattr("lighttfr._records.parts._SMALLEST_FOR_A_THREAD", 1)


@pytest.fixture
def gzip_shards(tmp_path, small_files_get_threads):
    values = payloads(60, 60_000)
    lighttfr.save(tmp_path / "a.gz", {"x": values, "id": np.arange(len(values))}, shards=5, compression_level=1)
    return lighttfr.shard_paths(tmp_path / "a.gz", 5), values


@pytest.fixture
def started_threads(monkeypatch):
    started, start = [], threading.Thread.start
    monkeypatch.setattr(threading.Thread, "start", lambda thread: (started.append(thread), start(thread)))
    return started


def reading_threads():
    return [thread for thread in threading.enumerate() if thread.name == "lighttfr"]


@pytest.mark.parametrize("workers", [0, 2, 3, 9])
def test_shards_that_are_read_on_threads_keep_their_order(tmp_path, monkeypatch, gzip_shards, workers):
    monkeypatch.setattr("lighttfr._records.prefetch._MOST_BYTES_AHEAD", 1)
    paths, values = gzip_shards
    lighttfr.save(tmp_path / "plain", {"x": [b"plain"], "id": [-1]})
    source = [*paths[:2], tmp_path / "plain", *paths[2:]]
    assert lighttfr.load(source, workers=workers)["x"].tolist() == [*values[:24], b"plain", *values[24:]]
    assert list(RecordReader(source, workers=workers)) == list(RecordReader(source))
    parts = lighttfr.Reader(paths, workers=workers).split(2)
    assert sorted(item["id"] for part in parts for item in part) == list(range(60))


def test_an_error_in_a_later_shard_comes_in_its_turn(gzip_shards):
    paths, _ = gzip_shards
    Path(paths[2]).write_bytes(Path(paths[2]).read_bytes()[:-30_000])
    expected, expected_error = read_until_error(RecordReader(paths))
    records, error = read_until_error(RecordReader(paths, workers=4))
    assert (records, str(error)) == (expected, str(expected_error)) and error.path == paths[2]
    with pytest.warns(lighttfr.TFRecordWarning, match="skipped"):
        assert lighttfr.count(paths, workers=4, on_error="skip") == len(expected) + 24


def test_a_pass_that_is_left_keeps_no_thread_and_reads_only_so_far_ahead(gzip_shards, monkeypatch):
    monkeypatch.setattr("lighttfr._records.prefetch._MOST_BYTES_AHEAD", 1)
    monkeypatch.setattr("lighttfr._records.pacing.BLOCK_SIZE", 1 << 16)
    paths, _ = gzip_shards
    before = reading_threads()
    with RecordReader(paths, workers=3) as reader:
        records = iter(reader)
        next(records)
        assert len(reading_threads()) > len(before)
    assert set(reading_threads()) <= set(before)


@pytest.mark.parametrize(
    ("size", "byte_values", "threads"),
    [(3_000_000, 16, 2), (200_000, 16, 0), (1_200_000, 256, 0)],
    ids=["large", "small", "incompressible"],
)
def test_a_shard_gets_one_thread_if_it_is_slow_to_inflate(tmp_path, started_threads, size, byte_values, threads):
    records = list(map(bytes, np.random.default_rng(0).integers(byte_values, size=(10, size // 10), dtype=np.uint8)))
    (tmp_path / "a.gz").write_bytes(gzip.compress(frame(*records), 1))
    assert list(RecordReader([tmp_path / "a.gz"] * 2, workers=2)) == records * 2
    assert len(started_threads) == threads


@pytest.fixture
def decoding_is(monkeypatch):
    """Pretends that there is no GIL, and that each block in turn decodes "slow" or "fast". Returns who decoded."""

    def pretend(*speeds, gil=False):
        turns, threads, decode = itertools.cycle(speeds), [], Decoder._decode

        def recorded(*arguments):
            threads.append(threading.current_thread())
            monkeypatch.setattr("lighttfr._read.threads._SPEED_OF_COPYING", 1e18 if next(turns) == "slow" else 1e-9)
            return decode(*arguments)

        monkeypatch.setattr("lighttfr._read.threads.has_gil", lambda: gil)
        monkeypatch.setattr("lighttfr._records.pacing.BLOCK_SIZE", 1 << 16)
        monkeypatch.setattr(Decoder, "_decode", recorded)
        return threads

    return pretend


@pytest.mark.parametrize(
    ("speeds", "gil", "helped"),
    [(["slow"], False, True), (["fast"], False, False), (["slow", "fast"], False, False), (["slow"], True, False)],
)
@pytest.mark.parametrize(
    "batches", [lighttfr.Loader, lambda path, size, **options: lighttfr.Reader(path, **options).batches(size)]
)
def test_workers_decode_only_what_stays_slow_and_without_the_gil(tmp_path, decoding_is, batches, speeds, gil, helped):
    lighttfr.save(tmp_path / "a", {"id": np.arange(20_000)})
    threads = decoding_is(*speeds, gil=gil)
    ids = [batch["id"] for batch in batches(tmp_path / "a", 100, workers=2)]
    assert np.concatenate(ids).tolist() == list(range(20_000))
    assert (set(threads) != {threading.current_thread()}) == helped


@pytest.mark.parametrize(("name", "helped"), [("a.tfrecord", False), ("a.tfrecord.gz", True)])
@pytest.mark.usefixtures("small_files_get_threads")
def test_a_padding_loader_starts_threads_only_to_inflate(tmp_path, started_threads, decoding_is, name, helped):
    lighttfr.save(tmp_path / name, {"id": np.arange(400), "row": [[1] * (n % 5) for n in range(400)]}, shards=4)
    decoding_is("fast")

    def threads_of_an_epoch(workers):
        started_threads.clear()
        loader = lighttfr.Loader(lighttfr.shard_paths(tmp_path / name, 4), 10, shuffle=100, pad=0, workers=workers)
        assert sorted(np.concatenate([batch["id"] for batch in loader]).tolist()) == list(range(400))
        return len(started_threads)

    assert (threads_of_an_epoch(2) > threads_of_an_epoch(0)) == helped


@pytest.mark.parametrize("speeds", [["slow"], ["slow"] * 5 + ["fast"] * 3], ids=["slow", "changing"])
def test_blocks_that_are_decoded_on_threads_keep_their_order_and_their_errors(decoding_is, speeds):
    decoding_is(*speeds)
    data = saved({"id": np.arange(70_000), "x": np.ones((70_000, 2), np.float32)})
    assert lighttfr.load(io.BytesIO(data), workers=3)["id"].tolist() == list(range(70_000))
    batches, error = read_until_error(lighttfr.Reader(io.BytesIO(data + frame(b"\xff") + data), workers=3).batches(999))
    assert np.concatenate([batch["id"] for batch in batches]).tolist() == list(range(70_000))
    assert (type(error), error.index) == (lighttfr.DecodeError, 70_000)
