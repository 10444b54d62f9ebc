"""Following a collector: each record once and in order, across partial writes, rolls, restarts and deletions."""

import gzip
import os
import shutil
import subprocess
import sys
import threading
import warnings

import numpy as np
import pytest
from support import example, flip, frame

import lighttfr
from lighttfr import Field, ShardWriter, TFRecordError, TFRecordWarning, Writer, follow
from lighttfr._records import following
from lighttfr.cli import main

names = pytest.mark.parametrize("name", ["log.tfrecord", "log.tfrecord.gz", "log.zz"])


class IdleError(Exception):
    pass


@pytest.fixture
def between_polls(monkeypatch):
    """Follows a path with no real waiting: each time the follower has nothing to read, it runs the next step.

    Returns the ids that came before the first step, between each two, and after the last.
    """

    def run(path, *steps):
        remaining, ids = list(steps), [[]]

        def take_step(seconds):
            if not remaining:
                raise IdleError
            remaining.pop(0)()
            ids.append([])

        monkeypatch.setattr(following, "sleep", take_step)
        with pytest.raises(IdleError):
            for record in follow(path):
                ids[-1].append(record["id"])
        return ids

    return run


def flushed(writer, *ids):
    def step():
        writer.write_batch({"id": list(ids)})
        writer.flush()

    return step


def appending(path, data):
    def step():
        with open(path, "ab") as file:
            file.write(data)

    return step


def restarting(open_writer, *ids):
    def step():
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", TFRecordWarning)
            with open_writer() as writer:
                writer.write_batch({"id": list(ids)})

    return step


def crashing(writer, *ids):
    script = f"import lighttfr, os; w = lighttfr.{writer}; w.write_batch({{'id': {list(ids)}}}); w.flush(); os._exit(0)"
    return lambda: subprocess.run([sys.executable, "-W", "ignore", "-c", script], check=True)


@names
def test_gives_each_record_as_it_is_flushed(tmp_path, between_polls, name):
    with Writer(tmp_path / name) as writer:
        steps = [flushed(writer, 0, 1), lambda: writer.write({"id": 2}), flushed(writer, 3), writer.close]
        assert between_polls(tmp_path / name, *steps) == [[], [0, 1], [], [2, 3], []]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_waits_at_a_record_that_is_not_whole(path, between_polls, pack):
    data = pack(frame(*(example(id=[number]) for number in range(4))))
    ids = between_polls(path, *(appending(path, data[at : at + 1]) for at in range(len(data))))
    assert [number for step in ids for number in step] == [0, 1, 2, 3]
    if pack is bytes:
        assert [at for at, step in enumerate(ids) if step] == [len(data) // 4 * n for n in (1, 2, 3, 4)]


@names
@pytest.mark.parametrize("tail", ["torn", "zeros", "torn and zeros", "none"])
def test_goes_on_when_the_collector_restarts(tmp_path, between_polls, name, tail):
    path = tmp_path / name

    def tear():
        size = path.stat().st_size
        crashing(f"Writer({str(path)!r}, 'a')", 2**60 + 12345)()
        if "torn" in tail:
            os.truncate(path, size + (path.stat().st_size - size) // 2)
        else:
            os.truncate(path, size)
        appending(path, bytes(100) if "zeros" in tail else b"")()

    restart = lambda *ids: restarting(lambda: Writer(path, "a"), *ids)  # noqa: E731
    steps = [crashing(f"Writer({str(path)!r})", 0, 1), tear, restart(2, 3), restart(4)]
    assert between_polls(path, *steps) == [[], [0, 1], [], [2, 3], [4]]


def test_goes_on_when_a_finished_compressed_file_is_rewritten_by_an_append(tmp_path, between_polls):
    path = tmp_path / "a.gz"
    lighttfr.save(path, {"id": range(100_000)})
    ids = between_polls(path, restarting(lambda: Writer(path, "a"), -1))
    assert ids == [list(range(100_000)), [-1]]


@names
@pytest.mark.parametrize("records", [0, 2, 9])
def test_refuses_a_file_that_is_replaced(tmp_path, between_polls, name, records):
    lighttfr.save(tmp_path / name, {"id": [0, 1]})
    with pytest.raises(TFRecordError, match="no longer holds the 2 records"):
        between_polls(tmp_path / name, restarting(lambda: Writer(tmp_path / name), *range(5, 5 + records)))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("position", [2, 20])
def test_damage_is_an_error_after_the_records_before_it(path, pack, position):
    first = frame(example(id=[0]))
    path.write_bytes(pack(first + flip(frame(example(id=[1]), example(id=[2])), position)))
    records = follow(path, timeout=0)
    assert next(records) == {"id": 0}
    with pytest.raises(lighttfr.CorruptRecordError) as caught:
        next(records)
    assert (caught.value.path, caught.value.index, caught.value.offset) == (str(path), 1, len(first))


@pytest.mark.parametrize("name", ["log.tfrecord", "log.tfrecord.gz"])
def test_a_finished_shard_that_is_cut_short_is_an_error(tmp_path, name):
    with ShardWriter(tmp_path / name, max_records=2) as log:
        log.write_batch({"id": range(4)})
    os.truncate(log.paths[0], os.path.getsize(log.paths[0]) - 3)
    with pytest.raises(lighttfr.TruncatedRecordError):
        list(follow(tmp_path / name, timeout=0))


@pytest.mark.parametrize(("name", "compression"), [("log.tfrecord", "infer"), ("log.gz", "infer"), ("log", "zlib")])
def test_crosses_rolls_and_restarts(tmp_path, between_polls, name, compression):
    path = tmp_path / "new" / name
    writer = f"ShardWriter({str(path)!r}, max_records=3, compression={compression!r})"
    restart = restarting(lambda: ShardWriter(path, max_records=3, compression=compression), 6, 7, 8, 9)
    ids = between_polls(path, lambda: None, crashing(writer, 0, 1, 2, 3), crashing(writer, 4, 5), restart)
    assert ids == [[], [], [0, 1, 2, 3], [4, 5], [6, 7, 8, 9]]


@pytest.mark.skipif(os.name == "nt", reason="on Windows a follower cannot keep a file open while it is deleted")
def test_reads_a_shard_to_its_end_although_it_is_deleted(tmp_path, between_polls):
    with ShardWriter(tmp_path / "log.gz", max_records=3, on_shard=os.remove) as log:
        ids = between_polls(tmp_path / "log.gz", flushed(log, 0), flushed(log, 1, 2, 3), log.close)
    assert ids == [[], [0], [1, 2, 3], []]


def test_refuses_shards_that_are_numbered_anew(tmp_path, between_polls):
    path = tmp_path / "shards/log"
    run = lambda *ids: restarting(lambda: ShardWriter(path, max_records=1), *ids)  # noqa: E731
    with pytest.raises(TFRecordError, match="numbered anew"):
        between_polls(path, run(0, 1), lambda: shutil.rmtree(path.parent), run(100), run(101, 102))


def test_warns_of_shards_that_were_deleted_before_it_reached_them(tmp_path):
    with ShardWriter(tmp_path / "log", max_records=1) as log:
        log.write_batch({"id": range(7)})
    records = follow(tmp_path / "log", timeout=0)
    assert next(records) == {"id": 0}
    for number in (1, 2, 3, 6):
        os.unlink(log.paths[number])
    with pytest.warns(TFRecordWarning) as caught:
        assert [record["id"] for record in records] == [4, 5]
    messages = [str(warning.message) for warning in caught]
    assert any("log-00001.tfrecord to log-00003.tfrecord: deleted" in message for message in messages)
    assert "log-00006.tfrecord: deleted" in messages[-1]


@pytest.mark.parametrize("name", ["log.tfrecord", "log.tfrecord.gz"])
@pytest.mark.parametrize("options", [None, {"max_records": 170, "max_seconds": 0.02}])
def test_beside_a_running_collector(tmp_path, name, options):
    def collect():
        kind = Writer if options is None else ShardWriter
        with kind(tmp_path / name, flush_seconds=0.003, **(options or {})) as writer:
            for number in range(2000):
                writer.write({"id": number, "pad": bytes(3_000_000 if number == 1500 else number)})

    collector = threading.Thread(target=collect)
    collector.start()
    records = follow(tmp_path / name, timeout=60, features=["id"])
    assert [next(records) for _ in range(2000)] == [{"id": number} for number in range(2000)]
    collector.join()


def test_gives_what_a_reader_gives(path):
    lighttfr.save(path, {"x": np.random.default_rng(0).random((1500, 2, 2)), "n": range(1500), "s": ["é"] * 1500})
    options = {"schema": {"n": Field("int32"), "absent": Field("int64", (), default=7)}}
    for followed, read in zip(follow(path, timeout=0, **options), lighttfr.Reader(path, **options), strict=True):
        assert repr(followed) == repr(read)
    with pytest.raises(lighttfr.SchemaError, match="check the name"):
        list(follow(path, timeout=0, features=["misspelt"]))


def test_ends_after_the_timeout_and_refuses_what_cannot_be_followed(tmp_path):
    assert list(follow(tmp_path / "nothing yet", timeout=0.02)) == []
    with pytest.raises(TFRecordError, match="a folder"):
        follow(tmp_path)
    with pytest.raises(ValueError, match="timeout"):
        follow(tmp_path / "a", timeout=-1)
    with pytest.raises(TypeError, match="timeout is a number of seconds; got '1'"):
        follow(tmp_path / "a", timeout="1")
    with pytest.raises(TFRecordError, match="a pattern cannot be followed"):
        follow(tmp_path / "log-*.tfrecord")


@pytest.mark.parametrize("pattern", ["d-0000?-of-00002.tfrecord", "d-0000[01]-of-00002.tfrecord", "d@2", "later-?"])
def test_refuses_every_kind_of_pattern(tmp_path, pattern):
    lighttfr.save(tmp_path / "d", {"id": [0, 1]}, shards=2)
    with pytest.raises(TFRecordError, match="a pattern cannot be followed"):
        follow(tmp_path / pattern)


@pytest.mark.parametrize("name", ["run[1].tfrecord", "imu@100"])
def test_waits_for_a_name_that_only_looks_like_a_pattern(tmp_path, name):
    examples = follow(tmp_path / name, timeout=0)
    lighttfr.save(tmp_path / name, {"id": [4]})
    assert list(examples) == [{"id": 4}]


def test_cat_follows(tmp_path, capsys):
    with ShardWriter(tmp_path / "log.gz", max_records=2, flush_seconds=0.01) as log:
        threading.Timer(0.05, log.write_batch, [{"id": [0, 1, 2]}]).start()
        assert main(["cat", "--follow", str(tmp_path / "log.gz"), "-n", "3"]) == 0
    assert capsys.readouterr().out.splitlines() == ['{"id": 0}', '{"id": 1}', '{"id": 2}']
    assert main(["cat", "--follow", "-"]) == 2
