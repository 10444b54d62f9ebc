"""What each job costs in requests and bytes, as the S3 server counts them."""

import threading

import numpy as np
import pytest

import lighttfr
from lighttfr import Dataset
from lighttfr.cli import main

RECORDS = 64_000


@pytest.fixture
def size(s3, kilobytes):
    """That of a large object, "big"."""
    size = s3.put("big", kilobytes(RECORDS))
    s3.server.reset()
    return size


def settled(server):
    """The server, once requests that were made ahead have been answered too."""
    for thread in threading.enumerate():
        if thread.name == "lighttfr":
            thread.join()
    return server


def test_opening_a_dataset_and_reading_random_records(s3, size):
    dataset = Dataset(s3 / "big", storage_options=s3.options)
    assert size <= settled(s3.server).bytes_sent <= size + 10_000

    s3.server.reset()
    assert list(dataset.schema) == ["id", "pad"]
    assert settled(s3.server).bytes_sent <= 1.01 * 1000 * size / RECORDS

    numbers = np.random.default_rng(0).permutation(RECORDS)[:100].tolist()
    s3.server.reset()
    assert [dataset[number]["id"] for number in numbers] == numbers
    assert (len(s3.server.requests), s3.server.bytes_sent <= 110_000) == (100, True)

    s3.server.delay = 0.05
    for batch in (numbers, numbers[:8]):
        s3.server.reset()
        assert [row["id"] for row in dataset.__getitems__(batch)] == batch
        assert s3.server.bytes_sent <= 150_000
        assert s3.server.most_under_way > 1

    s3.server.reset()
    assert dataset[[*range(500, 600), *range(601, 700, 2)]]["id"][-1] == 699
    assert len(s3.server.requests) == 1


@pytest.mark.parametrize("shards", [None, 5])
def test_opening_a_dataset_with_indexes(s3, kilobytes, shards):
    lighttfr.save(s3 / "t.tfrecord", kilobytes(10_000), shards=shards, storage_options=s3.options)
    data = s3.client.du(s3.url)
    Dataset(s3 / "t*", storage_options=s3.options).write_index()
    indexes = s3.client.du(s3.url) - data
    s3.server.reset()
    dataset = Dataset(s3 / "t*", storage_options=s3.options)
    assert indexes <= settled(s3.server).bytes_sent <= indexes + data / 100
    assert dataset[9999]["id"] == 9999


def test_one_part_of_eight(s3, size):
    ids = []
    for part in range(8):
        s3.server.reset()
        reader = lighttfr.Reader(s3 / "big", part=(part, 8), storage_options=s3.options)
        ids += [number for batch in reader.batches(1000) for number in batch["id"].tolist()]
        assert settled(s3.server).bytes_sent <= 1.3 * size / 8
    assert ids == list(range(RECORDS))


@pytest.mark.parametrize("shards", [None, 32])
def test_head(s3, kilobytes, shards, capsys):
    lighttfr.save(s3 / "t", kilobytes(RECORDS), shards=shards, storage_options=s3.options)
    s3.server.reset()
    flags = [f"--storage-option={key}={value}" for key, value in s3.options.items()]
    assert main(["head", "-n", "1", s3.url, *flags]) == 0
    assert "record 0" in capsys.readouterr().out
    assert settled(s3.server).bytes_sent <= 20_000_000


@pytest.mark.parametrize(("shards", "mode", "requests"), [(None, "w", 1), (None, "x", 3), (10, "w", 30), (10, "x", 31)])
def test_save(s3, shards, mode, requests):
    lighttfr.save(s3 / "t", {"id": range(100)}, shards=shards, mode=mode, storage_options=s3.options)
    assert len(s3.server.requests) == requests
    assert s3.ids() == list(range(100))


@pytest.mark.parametrize("source", ["", "part-*"])
def test_a_pass_over_many_small_shards(s3, source):
    for number in range(200):
        s3.put(f"part-{number}", {"id": range(5 * number, 5 * number + 5)})
    reader = lighttfr.Reader(s3 / source, storage_options=s3.options)
    s3.server.reset()
    s3.server.delay = 0.02
    assert [row["id"] for row in reader] == list(range(1000))
    assert (len(s3.server.requests), s3.server.most_under_way >= 4) == (200, True)
