"""Random access, and index files."""

import concurrent.futures
import multiprocessing
import os
import pickle
import sys
import tracemalloc

import numpy as np
import pytest
from support import Trickle, assert_same, example, flip, frame, saved, ten_records

import lighttfr
from lighttfr import Dataset, TFRecordWarning
from lighttfr._records.compression import Inflater


@pytest.fixture
def dataset(tmp_path):
    columns = {"id": np.arange(3000), "x": np.arange(300_000, dtype=np.float32).reshape(3000, 10, 10)}
    for name, rows in {"a": slice(1000), "b": slice(0), "c.gz": slice(1000, 2500), "d.zz": slice(2500, None)}.items():
        lighttfr.save(tmp_path / name, {key: column[rows] for key, column in columns.items()}, compression_level=1)
    return Dataset(tmp_path)


def test_indexing_across_shards(dataset):
    everything = lighttfr.load(dataset.paths)
    assert len(dataset) == 3000
    for index in (0, 999, np.int32(1000), 2999, -1, -3000):
        assert_same(dataset[index], {name: column[index] for name, column in everything.items()})
    for index in (slice(990, 1010), slice(None, None, -7), slice(0), [5, 2999, 5, -2], np.arange(3000) % 9 == 0, []):
        assert_same(dataset[index], {name: column[index] for name, column in everything.items()})
    for indexes in ([3, 1], list(range(2999, 0, -50))):
        assert_same(dataset.__getitems__(indexes), [dataset[index] for index in indexes])
    assert [item["id"] for item in dataset] == list(range(3000))
    for bad, error in [(3000, IndexError), ([0, -3001], IndexError), (1.0, TypeError), ("id", TypeError)]:
        with pytest.raises(error):
            dataset[bad]


def check_random_reads(dataset, seed):
    return all(dataset[index]["id"] == index for index in np.random.default_rng(seed).integers(3000, size=150))


def test_threads_forks_and_pickles(dataset):
    assert check_random_reads(dataset, 0)
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert all(pool.map(check_random_reads, [dataset] * 4, range(4)))
    copy = pickle.loads(pickle.dumps(dataset))
    assert repr(copy) == repr(dataset) == repr(Dataset(dataset.paths))
    assert check_random_reads(copy, 1)
    if hasattr(os, "fork"):
        target = lambda seed: os._exit(not check_random_reads(dataset, seed))  # noqa: E731
        children = [multiprocessing.get_context("fork").Process(target=target, args=(seed,)) for seed in range(2)]
        for child in children:
            child.start()
        assert check_random_reads(dataset, 2)
        assert [child.join() or child.exitcode for child in children] == [0, 0]


def test_a_compressed_file_is_not_inflated_from_the_start(tmp_path, monkeypatch):
    lighttfr.save(tmp_path / "a.gz", {"id": np.arange(5000), "pad": np.zeros((5000, 4000), np.uint8)})
    dataset, sizes, inflate = Dataset(tmp_path / "a.gz"), [], Inflater.inflate
    dataset[-1]
    monkeypatch.setattr(Inflater, "inflate", lambda *a: sizes.append(len(data := inflate(*a))) or data)
    assert [dataset[index]["id"] for index in range(4990, 0, -500)] == list(range(4990, 0, -500))
    assert sum(sizes) < 10 * 200_000


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="counts open files through /proc")
@pytest.mark.heavy
@pytest.mark.skipif(sys.platform != "linux", reason="counts open files in /proc")
def test_ten_thousand_shards_keep_few_files_open(tmp_path):
    for number in range(10_000):
        (tmp_path / f"part-{number}").write_bytes(frame(example(id=[number])))
    before, dataset = len(os.listdir("/proc/self/fd")), Dataset(tmp_path)
    assert dataset[:]["id"].tolist() == list(range(10_000))
    assert len(os.listdir("/proc/self/fd")) - before <= 32
    dataset.close()
    assert len(os.listdir("/proc/self/fd")) <= before


def test_memory_a_record(path):
    lighttfr.save(path, {"id": np.arange(200_000)})
    tracemalloc.start()
    dataset = Dataset(path)
    dataset[5]
    in_use = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert in_use < 16 * len(dataset)


def test_a_stream_that_cannot_seek():
    assert Dataset(Trickle(saved({"id": np.arange(50)}), 100))[[49, 0]]["id"].tolist() == [49, 0]


def test_damage_shows_where_it_is(path):
    start = len(frame(*ten_records()[:3]))
    path.write_bytes(flip(frame(*ten_records()), start + 20))
    dataset = Dataset(path)
    assert dataset[4]["id"] == 4
    for index in (3, slice(None)):
        with pytest.raises(lighttfr.CorruptRecordError, match=f"record 3, offset {start}"):
            dataset[index]
    path.write_bytes(frame(*ten_records())[:-3])
    with pytest.raises(lighttfr.TruncatedRecordError, match="record 9"):
        Dataset(path)


def test_a_late_record_widens_the_schema(path):
    lighttfr.save(path, {"x": [1] * 1500 + [[1, 2]]})
    dataset = Dataset(path)
    assert dataset[0]["x"].shape == ()
    with pytest.warns(TFRecordWarning, match="Field"):
        assert dataset[1500]["x"].tolist() == [1, 2]
    assert dataset[0]["x"].shape == (1,)


def test_an_index_is_written_only_when_asked(path):
    path.write_bytes(frame(*[example(a=[1])] * 3))
    dataset = Dataset(path)
    assert os.listdir(path.parent) == [path.name]
    assert dataset.write_index() == [f"{path}.idx"]
    assert path.with_suffix(".tfrecord.idx").read_text() == "0 30\n30 30\n60 30\n"


@pytest.mark.parametrize("text", ["0 30\n30 30\n", "\ufeff0\t30\r\n\r\n 30  30", "0 30\r30 30\r"])
@pytest.mark.parametrize("suffix", [".tfrecord.idx", ".tfindex", ".index"])
def test_an_index_spares_the_scan(path, monkeypatch, suffix, text):
    path.write_bytes(frame(example(a=[1]), example(a=[2])))
    path.with_suffix(suffix).write_bytes(text.encode())
    monkeypatch.setattr("lighttfr._records.index.find_bounds", None)
    assert Dataset(path)[1] == Dataset(path, index=path.with_suffix(suffix))[1] == {"a": 2}


@pytest.mark.parametrize("sizes", [[9, 9, 9], [1, 5, 9, 5, 9], [9, 1, 5, 5, 9], [36, 5, 9, 5], []])
@pytest.mark.parametrize("touch", [False, True])
def test_a_stale_index_is_noticed(path, sizes, touch):
    lighttfr.save(path, {"x": [bytes(size) for size in (5, 1, 9, 5, 9)]})
    (index,) = Dataset(path).write_index()
    lighttfr.save(path, {"x": [bytes(size) for size in sizes]})
    if touch:
        os.utime(index)
    with pytest.warns(TFRecordWarning, match="stale"):
        assert [len(item["x"]) for item in Dataset(path).__getitems__(range(len(sizes)))] == sizes


def test_something_else_under_the_name_of_an_index(path):
    path.write_bytes(frame(example(a=[1])))
    path.with_suffix(".index").write_bytes(b"\xff\x00 binary\n1 2 3")
    with pytest.warns(TFRecordWarning, match="no index"):
        assert len(Dataset(path)) == 1
