"""TFDS folders in a store: what opening and reading cost, and that writing is all or nothing."""

import json

import numpy as np
import pytest

from lighttfr import Loader, tfds
from lighttfr.cli import main


def test_opening_1024_shards_takes_a_handful_of_requests(s3, tmp_path):
    tfds.save(tmp_path, {"train": {"id": np.arange(4096)}}, name="toy", shards=1024)
    s3.client.pipe({s3 / f"toy/{path.name}": path.read_bytes() for path in tmp_path.iterdir()})

    s3.server.reset()
    dataset = tfds.load(s3 / "toy", storage_options=s3.options)
    assert (len(dataset), list(dataset.schema)) == (4096, ["id"])
    assert len(s3.server.requests) <= 4

    s3.server.reset()
    assert dataset[2001]["id"] == 2001
    assert all("00500-of-01024" in str(request) for request in s3.server.requests)

    s3.server.reset()
    assert [example["id"] for example in tfds.load(s3 / "toy", "train[-6:]", storage_options=s3.options)] == list(
        range(4090, 4096)
    )
    assert len(s3.server.requests) <= 8


def test_a_loader_fetches_each_shard_once_and_the_command_line_knows_the_folder(s3, capsys):
    tfds.save(s3 / "toy", {"train": {"id": np.arange(40_000)}}, name="toy", shards=20, storage_options=s3.options)
    loader = Loader(tfds.load(s3 / "toy", "train[:90%]", storage_options=s3.options), 1000, shuffle=5000)
    s3.server.reset()
    assert sorted(np.concatenate([batch["id"] for batch in loader])) == list(range(36_000))
    assert [request.method for request in s3.server.requests].count("GET") == 18

    flags = [part for key, value in s3.options.items() for part in ("--storage-option", f"{key}={value}")]
    assert main(["info", s3 / "toy", *flags]) == main(["count", s3 / "toy", "--split-name", "train[:5]", *flags]) == 0
    output = capsys.readouterr().out
    assert "train (40000)" in output
    assert output.endswith("\n5\n")


def save(bucket, ids, **options):
    splits = {"train": ({"id": number} for number in ids)}
    tfds.save(bucket / "toy", splits, name="toy", storage_options=bucket.options, **options)


def test_writing_and_replacing(bucket):
    save(bucket, range(3), shards=3, classes={"id": ["a", "b", "c"]})
    dataset = tfds.load(bucket / "toy", storage_options=bucket.options)
    assert (dataset[:]["id"].tolist(), dataset.class_names) == ([0, 1, 2], {"id": ["a", "b", "c"]})

    save(bucket, range(5))
    assert bucket.names() == ["toy/dataset_info.json", "toy/features.json", "toy/toy-train.tfrecord-00000-of-00001"]
    assert json.loads(bucket.client.cat(bucket / "toy/dataset_info.json"))["splits"][0]["shardLengths"] == ["5"]


def test_a_refused_upload_leaves_the_old_dataset(s3):
    save(s3, range(3), shards=2)
    before = s3.names()
    s3.server.interfere = lambda environ: "403 Forbidden" if "features.json" in environ["PATH_INFO"] else None
    with pytest.raises(PermissionError):
        save(s3, range(10), shards=2)
    s3.server.reset()
    assert (s3.names(), s3.open_uploads()) == (before, [])
    assert tfds.load(s3 / "toy", storage_options=s3.options)[:]["id"].tolist() == [0, 1, 2]
