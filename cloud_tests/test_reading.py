"""Listing, streaming and random access, against S3 and the Cloud Storage emulator."""

import multiprocessing
import pickle

import numpy as np
import pytest

import lighttfr
from lighttfr import Dataset, Reader, TFRecordError, TFRecordWarning, TruncatedRecordError


@pytest.mark.parametrize("name", ["t.tfrecord", "t.tfrecord.gz"])
def test_every_kind_of_source(bucket, name):
    lighttfr.save(bucket / name, {"id": range(30)}, shards=3, storage_options=bucket.options)
    for source in ("", "t-*", "**/*", "t@3"):
        assert bucket.ids(source) == list(range(30))
    urls = [bucket / shard for shard in bucket.names()]
    assert lighttfr.count(urls, storage_options=bucket.options) == 30
    assert lighttfr.verify(urls[1], storage_options=bucket.options).records == 10
    for missing in ("nothing", "n*", "n@2"):
        with pytest.raises(FileNotFoundError):
            bucket.ids(missing)


@pytest.mark.parametrize("name", ["big", "big.gz"])
def test_streaming_parts_and_random_access_over_many_chunks(bucket, kilobytes, name):
    columns = kilobytes(15_000)
    bucket.put(name, columns)
    assert np.array_equal(lighttfr.load(bucket / name, storage_options=bucket.options)["pad"], columns["pad"])
    assert sorted(number for n in range(3) for number in bucket.ids(name, part=(n, 3))) == list(range(15_000))
    dataset = Dataset(bucket / name, storage_options=bucket.options)
    numbers = [14_999, 3, 4, 4, 9000, 6, 0]
    assert dataset[numbers]["id"].tolist() == [row["id"] for row in dataset.__getitems__(numbers)] == numbers
    assert (dataset[-2]["id"], sum(1 for _ in dataset)) == (14_998, 15_000)


def test_parts_of_large_records_that_hold_frames(s3, tmp_path):
    lighttfr.save(tmp_path / "inner", {"id": range(-3000, 0)})
    s3.put("outer", {"id": range(60), "file": [(tmp_path / "inner").read_bytes()] * 60})
    assert [number for n in range(7) for number in s3.ids("outer", part=(n, 7))] == list(range(60))


@pytest.mark.parametrize("source", ["", "*", "a"])
def test_the_next_reader_and_the_next_pass_see_what_another_client_wrote(bucket, source):
    bucket.put("a", {"id": [0, 1]})
    reader = Reader(bucket / source, storage_options=bucket.options)
    assert [row["id"] for row in reader] == [0, 1]
    bucket.put("a", {"id": [2, 3, 4]})
    bucket.put("b", {"id": [5]})
    assert bucket.ids(source) == [2, 3, 4, *([] if source == "a" else [5])]
    # The emulator serves the newest generation, whichever is asked for.
    if bucket.server:
        assert [row["id"] for row in reader] == [2, 3, 4]


def test_work_folders_and_markers_are_left_out(s3):
    s3.put("k/part-0", {"id": [0]})
    s3.put("k/sub/part-1", {"id": [1]})
    for copy in ("k/_temporary/0/part-0", "k/.staging/part-0", "k/sub/.hidden/deep/part-1"):
        s3.put(copy, {"id": [-1]})
    for marker in ("k", "k/", "k/sub/", "k/sub_$folder$", "k/_SUCCESS"):
        s3.client.call_s3("put_object", Bucket=s3.url[5:], Key=marker, Body=b"")
    paths = lambda name: Reader(s3 / name, storage_options=s3.options).paths  # noqa: E731
    assert paths("k/**/*") == [s3 / "k/part-0", s3 / "k/sub/part-1"]
    assert paths("k") == paths("k/") == paths("k/*") == [s3 / "k/part-0"]
    assert s3.ids("k/_temporary/**/*") == s3.ids("k/.staging") == [-1]


def read_all(dataset, reader, results):
    results.put((dataset[[7, 2]]["id"].tolist(), int(dataset[9]["id"]), sum(1 for _ in reader)))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_in_other_processes(bucket, method):
    lighttfr.save(bucket / "t", {"id": range(10)}, shards=2, storage_options=bucket.options)
    dataset, reader = (kind(bucket.url, storage_options=bucket.options) for kind in (Dataset, Reader))
    assert dataset[0]["id"] == next(iter(reader))["id"] == 0
    context = multiprocessing.get_context(method)
    results = context.Queue()
    child = context.Process(target=read_all, args=(dataset, reader, results))
    child.start()
    assert results.get(timeout=120) == ([7, 2], 9, 10)
    child.join()
    assert dataset[1]["id"] == 1


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_in_the_workers_of_a_data_loader(s3, method):
    torch = pytest.importorskip("torch")
    lighttfr.save(s3 / "t", {"id": range(40)}, shards=4, storage_options=s3.options)
    for kind in (Dataset, lighttfr.torch.StreamingDataset):
        data = kind(s3.url, storage_options=s3.options)
        loader = torch.utils.data.DataLoader(data, batch_size=5, num_workers=2, multiprocessing_context=method)
        assert sorted(number for batch in loader for number in batch["id"].tolist()) == list(range(40))


@pytest.mark.parametrize("records", [40_000, 10])
def test_an_object_that_is_replaced_is_never_mixed(s3, kilobytes, records):
    s3.put("a", kilobytes(40_000, 1000_000))
    dataset, reader = (kind(s3 / "a", storage_options=s3.options) for kind in (Dataset, Reader))
    parts, rows = pickle.loads(pickle.dumps(reader.split(2))), iter(reader)
    assert next(rows)["id"] == dataset[0]["id"] == 1000_000
    s3.put("a", kilobytes(records, 2000_000))
    expected = TruncatedRecordError if records == 10 else TFRecordError
    with pytest.raises(expected, match="the file changed"):
        for row in rows:
            assert row["id"] < 2000_000
    for read in (lambda: dataset[5], lambda: dataset[[5, 6]], lambda: list(dataset), lambda: list(parts[1])):
        with pytest.raises(expected, match="the file changed"):
            read()


def test_a_read_names_the_generation_on_cloud_storage(gcs, monkeypatch):
    gcs.put("a", {"id": [0]})
    kind, urls = type(gcs.client), []
    url_of = kind.url
    monkeypatch.setattr(
        kind, "url", lambda *arguments, **options: urls.append(url_of(*arguments, **options)) or urls[-1]
    )
    assert gcs.ids("a") == [0]
    assert urls
    assert all(f"generation={gcs.client.info(gcs / 'a')['generation']}" in url for url in urls)


def test_a_deleted_object_is_a_loss_when_skipping(bucket):
    for number in range(3):
        bucket.put(f"part-{number}", {"id": [number]})
    reader = Reader(bucket.url, on_error="skip", storage_options=bucket.options)
    bucket.client.rm_file(bucket / "part-1")
    with pytest.warns(TFRecordWarning, match="part-1.*deleted"):
        assert [row["id"] for row in reader] == [0, 2]


def test_a_stream_goes_on_after_dropped_connections_but_not_for_ever(s3, kilobytes, monkeypatch):
    monkeypatch.setattr("lighttfr._records.downloads._PAUSES_BEFORE_RETRIES", (0, 0))
    monkeypatch.setattr(type(s3.client), "retries", 1)
    s3.put("a", kilobytes(10_000))
    faults = [None, "drop", "drop", None, "drop"]
    s3.server.interfere = lambda environ: faults.pop(0) if faults and "HTTP_RANGE" in environ else None
    assert (s3.ids("a"), faults) == (list(range(10_000)), [])
    s3.server.reset()
    s3.server.interfere = lambda environ: "drop" if "HTTP_RANGE" in environ else None
    with pytest.raises(OSError) as caught:
        s3.ids("a")
    assert caught.value.path == s3 / "a"
    assert sum(request.method == "GET" for request in s3.server.requests) == 3


def test_an_index_beside_the_data_is_written_and_a_stale_one_noticed(bucket):
    bucket.put("a.tfrecord", {"id": range(10)})
    assert Dataset(bucket / "a.tfrecord", storage_options=bucket.options).write_index() == [bucket / "a.tfrecord.idx"]
    bucket.put("a.tfrecord", {"id": range(12)})
    with pytest.warns(TFRecordWarning, match="stale"):
        assert len(Dataset(bucket.url, storage_options=bucket.options)) == 12


def test_reading_needs_no_permission_to_list(s3):
    for name in "ab":
        s3.put(name, {"id": [0, 1]})
    s3.server.interfere = lambda environ: None if environ["PATH_INFO"][-2:] in ("/a", "/b") else "403 Forbidden"
    assert len(Dataset([s3 / "a", s3 / "b"], storage_options=s3.options)) == 4
    with pytest.raises(PermissionError, match="denied"):
        s3.ids("c")


def test_an_index_that_cannot_be_read_is_done_without(s3):
    lighttfr.save(s3 / "t", {"id": range(6)}, shards=2, storage_options=s3.options)
    Dataset(s3.url, storage_options=s3.options).write_index()
    s3.server.interfere = lambda environ: "403 Forbidden" if environ["PATH_INFO"].endswith(".idx") else None
    assert Dataset(s3.url, storage_options=s3.options)[5]["id"] == 5


def test_the_index_of_a_versioned_url_does_not_replace_the_data(s3):
    s3.client.make_bucket_versioned(s3.url[5:])
    s3.put("a", {"id": [1, 2]})
    url = f"{s3 / 'a'}?versionId={s3.client.info(s3 / 'a')['VersionId']}"
    with pytest.raises(TFRecordError, match="name a target"):
        Dataset(url, storage_options=s3.options | {"version_aware": True}).write_index()
    assert s3.ids("a") == [1, 2]


def test_a_wildcard_before_an_equals_sign(s3):
    s3.put("run1_lr=0.1", {"id": [1]})
    assert s3.ids("run?_lr=*") == [1]


@pytest.mark.parametrize("cache", ["simplecache", "filecache"])
def test_a_cached_copy_of_another_size_is_fetched_again(s3, tmp_path, cache):
    options = {"s3": s3.options, cache: {"cache_storage": str(tmp_path)}}
    for ids in ([1, 2, 3, 4], [8, 9], [5, 6, 7]):
        s3.put("a", {"id": ids})
        assert lighttfr.load(f"{cache}::{s3 / 'a'}", storage_options=options)["id"].tolist() == ids
