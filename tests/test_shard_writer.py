"""Rolling shards."""

import os
import subprocess
import sys
import threading
from contextlib import suppress

import numpy as np
import pytest
from support import flip

import lighttfr
from lighttfr import ShardWriter


def contents(paths):
    return [lighttfr.load(path)["id"].tolist() for path in paths]


def visible(folder):
    return sorted(name for name in os.listdir(folder) if not name.startswith("."))


def test_rolls_by_records_and_names_only_whole_shards(tmp_path):
    told = []
    with ShardWriter(
        tmp_path / "log.tfrecord.gz", max_records=10, on_shard=lambda p: told.extend(contents([p]))
    ) as log:
        for number in range(13):
            log.write({"id": number})
        log.flush(sync=True)
        assert visible(tmp_path) == ["log-00000.tfrecord.gz"]
        log.write_batch({"id": np.arange(13, 40)})
    assert told == contents(log.paths) == np.arange(40).reshape(4, 10).tolist()
    assert visible(tmp_path) == [f"log-0000{number}.tfrecord.gz" for number in range(4)]
    assert lighttfr.count(tmp_path) == 40


def test_rolls_by_bytes(tmp_path):
    with ShardWriter(tmp_path / "new/log", max_bytes=1000) as log:
        log.write_batch({"id": range(100)})
        log.write({"id": 100, "pad": bytes(5000)})
        log.write({"id": 101})
    assert [os.path.getsize(path) for path in log.paths[:3]] == [992] * 3
    assert contents(log.paths)[3:] == [list(range(96, 100)), [100], [101]]


def test_rolls_by_age_when_idle_and_makes_no_empty_shard(tmp_path):
    rolled = threading.Event()
    with ShardWriter(tmp_path / "log", max_seconds=0.05, on_shard=lambda _: rolled.set()) as log:
        log.write({"id": 0})
        assert rolled.wait(30)
        log.flush()
    ShardWriter(tmp_path / "log").close()
    assert visible(tmp_path) == ["log-00000.tfrecord"]


def crash(path, body):
    script = (
        f"import lighttfr, os\nlog = lighttfr.ShardWriter({str(path)!r}, max_records=3, on_shard=os.remove)\n{body}"
    )
    subprocess.run([sys.executable, "-c", f"{script}\nos._exit(0)"], check=True)


@pytest.mark.parametrize("name", ["log.tfrecord", "log.tfrecord.gz"])
def test_recovers_and_numbers_on_after_uploads(tmp_path, name):
    crash(tmp_path / name, "log.write_batch({'id': range(7), 'x': [0.5] * 7}); log.flush(); log.write({'id': 8})")
    assert visible(tmp_path) == []
    told = []
    with ShardWriter(tmp_path / name, max_records=3, on_shard=told.append) as log:
        log.write({"id": 9, "x": 1})
    assert [os.path.basename(path)[:9] for path in told] == ["log-00002", "log-00003"]
    assert contents(told) == [[6], [9]]
    assert lighttfr.load(told[1])["x"].dtype == np.float64


@pytest.mark.parametrize(
    ("name", "compression", "suffix"),
    [("log.gzip", "infer", ".tfrecord"), ("log.tfrecord.deflate", "zlib", ".tfrecord.zz")],
)
def test_goes_on_under_the_names_that_version_1_0_gave(tmp_path, name, compression, suffix):
    lighttfr.save(tmp_path / f"{name}-00000{suffix}", {"id": [0, 1]})
    lighttfr.save(tmp_path / f"open{suffix}", {"id": [2]})
    os.rename(tmp_path / f"open{suffix}", tmp_path / f".{name}-00001{suffix}.open")
    (tmp_path / f".{name}{suffix}.count").write_bytes(b"%20d %20d\n" % (1, 1))
    with ShardWriter(tmp_path / name, compression=compression) as log:
        log.write({"id": 3})
    assert visible(tmp_path) == [f"{name}-0000{number}{suffix}" for number in range(3)]
    assert lighttfr.load(tmp_path)["id"].tolist() == [0, 1, 2, 3]
    assert [example["id"] for example in lighttfr.follow(tmp_path / name, timeout=0)] == [0, 1, 2, 3]


def test_an_open_shard_with_no_record_is_dropped(tmp_path):
    crash(tmp_path / "log", "log.write_batch({'id': range(4)})")
    with ShardWriter(tmp_path / "log") as log:
        log.write({"id": 9})
    assert visible(tmp_path) == ["log-00001.tfrecord"]


def test_damage_in_the_open_shard_does_not_stop_the_collector(tmp_path):
    crash(tmp_path / "log", "log.write_batch({'id': range(2)}); log.flush()")
    (shard,) = tmp_path.glob(".*.open")
    shard.write_bytes(flip(shard.read_bytes(), 15) + bytes(100))
    with pytest.warns(lighttfr.TFRecordWarning, match="dropped 131"), ShardWriter(tmp_path / "log") as log:
        assert contents(log.paths) == [[1]]


def test_a_failed_on_shard_is_told_again(tmp_path):
    with pytest.raises(ZeroDivisionError), ShardWriter(tmp_path / "log", on_shard=lambda _: 1 / 0) as log:
        log.write({"id": 0})
    told = []
    for _ in range(2):
        ShardWriter(tmp_path / "log", on_shard=told.append).close()
    assert contents(told) == [[0]]


def test_nothing_is_overwritten_and_a_second_writer_is_refused(tmp_path):
    lighttfr.save(tmp_path / "log-00007.tfrecord", {"id": [7]})
    with ShardWriter(tmp_path / "log") as log:
        with pytest.raises(lighttfr.TFRecordError, match="another writer"):
            ShardWriter(tmp_path / "log")
        log.write({"id": 8})
    assert visible(tmp_path) == ["log-00007.tfrecord", "log-00008.tfrecord"]
    with pytest.raises(ValueError, match="closed"):
        log.write({"id": 9})


def test_a_failed_on_shard_does_not_cut_a_batch_short(tmp_path):
    told = []

    def fail_once(path):
        told.append(path)
        if len(told) == 1:
            raise OSError("no network")

    with ShardWriter(tmp_path / "log", max_records=10.5, on_shard=fail_once) as log, pytest.raises(OSError):
        log.write_batch({"id": np.arange(35)})
    assert contents([tmp_path]) == [list(range(35))]
    assert told == [log.paths[0], *log.paths]
    with pytest.raises(ValueError, match="a name as well"):
        ShardWriter(f"{tmp_path}/")


def test_keep_bytes_deletes_only_its_own_oldest_shards(tmp_path):
    lighttfr.save(tmp_path / "other-00000.tfrecord", {"id": range(99)})
    with ShardWriter(tmp_path / "log", max_records=10) as log:
        log.write_batch({"id": range(20)})
    size, seen = os.path.getsize(log.paths[0]), []
    with ShardWriter(
        tmp_path / "log", max_records=10, keep_bytes=3 * size, on_shard=lambda p: seen.extend(*contents([p]))
    ) as log:
        log.write_batch({"id": range(20, 70)})
        assert visible(tmp_path) == [*(f"log-0000{n}.tfrecord" for n in (4, 5, 6)), "other-00000.tfrecord"]
    assert seen == list(range(20, 70))
    ShardWriter(tmp_path / "log", keep_bytes=size).close()
    assert visible(tmp_path) == ["log-00006.tfrecord", "other-00000.tfrecord"]


def test_keep_bytes_warns_of_a_shard_that_on_shard_has_not_accepted(tmp_path):
    log = ShardWriter(tmp_path / "log", max_records=1, keep_bytes=40, on_shard=lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        log.write({"id": 0})
    with pytest.warns(lighttfr.TFRecordWarning, match="not accepted.*log-00000"), pytest.raises(ZeroDivisionError):
        log.write({"id": 1})
    log.close()
    assert visible(tmp_path) == ["log-00001.tfrecord"]


def test_records_are_taken_and_flushed_while_the_timer_is_in_on_shard(tmp_path):
    entered, may_return = threading.Event(), threading.Event()
    upload = lambda _: (entered.set(), may_return.wait(60))  # noqa: E731
    with ShardWriter(tmp_path / "log", max_seconds=0.02, flush_seconds=0.01, on_shard=upload) as log:
        log.write({"id": 0})
        assert entered.wait(60)
        log.write({"id": 1})
        records = lighttfr.follow(tmp_path / "log", timeout=30)
        assert [next(records), next(records)] == [{"id": 0}, {"id": 1}]
        may_return.set()


@pytest.mark.parametrize("limit", [{"max_records": 2}, {"max_seconds": 0.005}])
def test_on_shard_may_flush_and_write(tmp_path, limit):
    told, notes = [], []

    def note(path):
        log.flush()
        if not log.closed and len(notes) < 5:
            # From the timer, `close` may come between that test and the write.
            with suppress(ValueError):
                log.write({"id": -1 - len(notes)})
                notes.append(-1 - len(notes))
        told.append(path)

    with ShardWriter(tmp_path / "log", on_shard=note, **limit) as log:
        for number in range(20):
            log.write({"id": number})
            threading.Event().wait(0.002)
    assert sorted(*contents([tmp_path])) == sorted([*notes, *range(20)])
    assert told == log.paths
    assert not list(tmp_path.glob(".*.open"))


def test_a_write_from_on_shard_during_close_is_refused(tmp_path):
    log = ShardWriter(tmp_path / "log", on_shard=lambda _: log.write({"id": -1}))
    log.write({"id": 0})
    with pytest.raises(ValueError, match="closed"):
        log.close()
    assert contents([tmp_path]) == [[0]]
    assert not list(tmp_path.glob(".*.open"))


def test_on_shard_may_close(tmp_path):
    told = []
    log = ShardWriter(tmp_path / "log", max_records=20, on_shard=lambda path: (log.close(), told.append(path)))
    log.write_batch({"id": range(30)})
    assert contents(told) == [list(range(20)), list(range(20, 30))]
    ShardWriter(tmp_path / "log").close()


AMOUNTS = ["keep_bytes", "flush_seconds", "max_records", "max_bytes", "max_seconds"]


@pytest.mark.parametrize("option", [*AMOUNTS, "workers", "on_shard"])
def test_names_an_option_that_is_given_as_text(tmp_path, option):
    with pytest.raises(TypeError, match=f"{option} is a .*; got '5'"):
        ShardWriter(tmp_path / "log", **{option: "5"})
    assert os.listdir(tmp_path) == []


def test_keep_bytes_true_deletes_nothing(tmp_path):
    path = tmp_path / "log.gz"
    with ShardWriter(path, max_records=np.inf, max_bytes=np.inf, compression_level=6.0) as writer:
        writer.write_batch({"id": range(3)})
    with pytest.raises(TypeError, match="keep_bytes"):
        ShardWriter(path, keep_bytes=True)
    assert contents(writer.paths) == [[0, 1, 2]]


@pytest.mark.parametrize("option", AMOUNTS)
def test_refuses_an_option_that_is_not_positive(tmp_path, option):
    with pytest.raises(ValueError, match=option):
        ShardWriter(tmp_path / "log", **{option: 0})
    assert os.listdir(tmp_path) == []


def test_shards_age_and_are_deleted_while_on_shard_is_slow(tmp_path):
    entered, may_return = threading.Event(), threading.Event()
    upload = lambda _: (entered.set(), may_return.wait(60))  # noqa: E731
    with (
        pytest.warns(lighttfr.TFRecordWarning, match="not accepted"),
        ShardWriter(tmp_path / "log", max_seconds=0.01, keep_bytes=40, on_shard=upload) as log,
    ):
        for number in range(4):
            log.write({"id": number})
            assert entered.wait(60)
            wait_until(lambda: len(log.paths) > number)  # noqa: B023
        wait_until(lambda: visible(tmp_path) == ["log-00000.tfrecord", "log-00003.tfrecord"])
        may_return.set()


def wait_until(holds):
    assert any(holds() or threading.Event().wait(0.01) for _ in range(6000))


def test_reading_the_name_that_the_writer_was_given_suggests_its_shards(tmp_path):
    with lighttfr.ShardWriter(tmp_path / "imu.tfrecord.gz") as writer:
        writer.write({"id": 1})
    with pytest.raises(FileNotFoundError, match=r"'imu-\*\.tfrecord\.gz'"):
        lighttfr.Reader(tmp_path / "imu.tfrecord.gz")
    assert lighttfr.count(tmp_path / "imu-*.tfrecord.gz") == 1


def test_a_url_that_pathlib_has_flattened_makes_no_local_folder(scratch):
    with pytest.raises(ValueError, match="only one slash"):
        lighttfr.ShardWriter("s3:/bucket/log.tfrecord")
    with pytest.raises(ValueError, match="only one slash"):
        lighttfr.tfds.save("s3:/bucket/pets/1.0.0", {"train": {"x": [1]}}, name="pets")
    assert not list(scratch.iterdir())


def test_a_collector_starts_while_on_shard_still_fails(tmp_path):
    def upload(path):
        raise ConnectionError(path)

    with pytest.raises(ConnectionError), ShardWriter(tmp_path / "log", on_shard=upload) as log:
        log.write({"id": 0})
    log = ShardWriter(tmp_path / "log", on_shard=upload)
    with pytest.raises(ConnectionError, match="log-00000"):
        log.write({"id": 1})
    log.write({"id": 2})
    with pytest.raises(ConnectionError):
        log.close()
    assert contents([tmp_path]) == [[0, 1, 2]]


def test_keep_bytes_warns_when_a_shard_of_no_set_size_takes_all_records_with_it(tmp_path):
    log = ShardWriter(tmp_path / "log", keep_bytes=100)
    log.write_batch({"id": range(50)})
    with pytest.warns(lighttfr.TFRecordWarning, match="newest shard.*max_bytes"):
        log.close()
    assert visible(tmp_path) == []


def test_seconds_may_be_numpy_numbers(tmp_path):
    finished = threading.Event()
    options = {"max_seconds": np.float32(0.05), "flush_seconds": np.float32(0.01)}
    with ShardWriter(tmp_path / "log", on_shard=lambda _: finished.set(), **options) as log:
        log.write({"id": 0})
        assert finished.wait(30)
    with lighttfr.Writer(tmp_path / "one", flush_seconds=np.float32(0.01)) as writer:
        writer.write({"id": 1})
        assert next(lighttfr.follow(tmp_path / "one", timeout=np.float32(30))) == {"id": 1}
    assert list(lighttfr.follow(tmp_path / "log", timeout=np.float32(0.01))) == [{"id": 0}]


def test_says_how_to_go_on_after_a_failure(tmp_path):
    log = ShardWriter(tmp_path / "log", max_records=1)
    lighttfr.save(tmp_path / "log-00000.tfrecord", {"id": [7]})
    with pytest.raises(lighttfr.TFRecordError, match="another program"):
        log.write({"id": 0})
    with pytest.raises(lighttfr.TFRecordError, match="open a new ShardWriter"):
        log.write({"id": 1})
    log.close()
    ShardWriter(tmp_path / "log").close()
    assert contents([tmp_path]) == [[7, 0]]
