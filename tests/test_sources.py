"""What can be named as a source or a target."""

import os
import threading

import numpy as np
import pytest
from support import flip

import lighttfr
from lighttfr import Dataset, Reader, TFRecordError


def ids(source, **options):
    return [int(item["id"]) for item in Reader(source, **options)]


def make(path, *numbers):
    lighttfr.save(path, {"id": list(numbers)})
    return path


def test_folders_and_globs_come_in_natural_order_without_side_files(tmp_path):
    for number, name in [(2, "part-10.gz"), (1, "part-2.zz"), (0, "part-1")]:
        make(tmp_path / name, number)
    for name in ["_SUCCESS", ".part-1.crc", "part-1.idx", "info.JSON", "label.labels.txt", "README", "map.pbtxt"]:
        (tmp_path / name).write_text("0 1\n")
    (tmp_path / "sub").mkdir()
    assert ids(tmp_path) == ids(f"{tmp_path}/part-*") == ids(tmp_path / "**/*") == [0, 1, 2]
    assert ids([tmp_path / "part-10.gz", f"{tmp_path}/part-?"]) == [2, 0]


def test_a_damaged_shard_is_never_left_out(tmp_path):
    make(tmp_path / "a", 0)
    (tmp_path / "b").write_bytes(flip(make(tmp_path / "b", 1).read_bytes(), 0))
    with pytest.raises(lighttfr.CorruptRecordError, match="b, record 0"):
        ids(tmp_path)


def test_a_name_that_exists_is_no_pattern(tmp_path):
    make(tmp_path / "a1", 0)
    for name in ("a[1]", "a@2", "a.json"):
        assert ids(str(make(tmp_path / name, 7))) == [7]


def test_home_and_a_changed_working_folder(tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    make("~/a.tfrecord", 1)
    assert ids("~/a.*") == ids(f"file://{tmp_path}/a.tfrecord") == [1]
    monkeypatch.chdir(tmp_path)
    dataset = Dataset("a.tfrecord")
    monkeypatch.chdir(tmp_path.parent)
    assert dataset[0]["id"] == 1


@pytest.mark.parametrize(
    ("name", "message"), [("x", "no such"), ("x*", "match"), ("x@3", "no shards"), ("", "holds no")]
)
def test_no_match_says_so(tmp_path, name, message):
    with pytest.raises(TFRecordError, match=message) as caught:
        Reader(tmp_path / name)
    assert isinstance(caught.value, FileNotFoundError)


@pytest.mark.parametrize(
    ("name", "suffix"),
    [("t", ".tfrecord"), ("t.tfrecord.gz", ".tfrecord.gz"), ("t.gz", ".tfrecord.gz"), ("t.tfr", ".tfr")],
)
def test_shards_are_balanced_and_in_order(tmp_path, monkeypatch, name, suffix):
    monkeypatch.chdir(tmp_path)
    lighttfr.save(name, {"id": np.arange(10)}, shards=4)
    names = [f"t-0000{number}-of-00004{suffix}" for number in range(4)]
    assert sorted(os.listdir()) == names == lighttfr.shard_paths(name, 4)
    assert sorted(map(lighttfr.count, names)) == [2, 2, 3, 3]
    assert ids("t@4") == ids(f"{name}@4") == ids(f"t{suffix}@4") == ids(f"{tmp_path}/t@4{suffix}") == list(range(10))


@pytest.mark.parametrize("ending", ["/", "/."])
def test_a_missing_folder_is_a_missing_file(tmp_path, ending):
    with pytest.raises(FileNotFoundError, match="no such file or folder"):
        lighttfr.count(f"{tmp_path}/absent{ending}")


def test_a_gap_in_the_shards(tmp_path):
    for number in (0, 1, 3):
        make(tmp_path / f"t.tfrecord-0000{number}-of-00004", number)
    for source in (tmp_path, tmp_path / "t*", tmp_path / "t.tfrecord@4"):
        with pytest.raises(TFRecordError, match=r"1 of 4 shards are missing: 't\.tfrecord-00002-of-00004'"):
            Reader(source)
    assert ids(tmp_path / "*-0000[01]-*") == [0, 1]


def test_shards_of_an_older_run_are_noticed(tmp_path):
    for shards in (2, 3):
        lighttfr.save(tmp_path / "t", {"id": np.arange(6)}, shards=shards)
    with pytest.warns(lighttfr.TFRecordWarning, match="several sets"):
        Reader(tmp_path)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_named_pipe(path):
    os.mkfifo(path)
    writer = threading.Thread(target=make, args=(path, *range(3000)))
    writer.start()
    assert ids(path) == list(range(3000))
    writer.join()


def test_records_are_read_under_the_name_of_a_side_file_too(tmp_path):
    for number, name in enumerate(["a.log", "images", "labels"]):
        lighttfr.save(tmp_path / name, {"id": [number]}, compression="gzip" if number else None)
    (tmp_path / "b.log").write_text("a log of text")
    assert ids(tmp_path) == [0, 1, 2]
    with pytest.raises(OSError):
        make(f"{tmp_path}/new/", 1)
