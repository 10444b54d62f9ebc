"""Uploads go to the final key, and a failure leaves the old object, no litter and no open upload."""

import json
import subprocess
import sys

import pytest

import lighttfr
from lighttfr import RecordWriter, TFRecordWarning, Writer


def in_parts(bucket):
    """Options under which 12 MB take several parts."""
    return bucket.options | {"default_block_size" if bucket.server else "block_size": 5 << 20}


@pytest.mark.parametrize("shards", [None, 2])
@pytest.mark.parametrize("records", [0, 1, 24_000])
def test_save_empty_small_and_in_parts(bucket, kilobytes, records, shards):
    lighttfr.save(bucket / "t.tfrecord", kilobytes(records), shards=shards, storage_options=in_parts(bucket))
    assert len(bucket.names()) == (shards or 1)
    assert lighttfr.verify(bucket.url, storage_options=bucket.options) == lighttfr.Report(records, [])


@pytest.mark.parametrize("name", ["run[1].tfrecord", "lr=[0.1]/a", "a b/é+%20.gz"])
def test_names_that_look_like_patterns(bucket, name):
    lighttfr.save(bucket / name, {"id": [1]}, storage_options=bucket.options)
    assert (bucket.names(), bucket.ids(name)) == ([name], [1])


def test_saving_needs_no_permission_to_delete_copy_or_read(s3):
    def write_only(environ):
        is_allowed = environ["REQUEST_METHOD"] in ("PUT", "POST") and "HTTP_X_AMZ_COPY_SOURCE" not in environ
        return None if is_allowed else "403 Forbidden"

    s3.server.interfere = write_only
    lighttfr.save(s3 / "a", {"id": [0]}, mode="x", storage_options=s3.options)
    lighttfr.save(s3 / "b", {"id": [1, 2]}, shards=2, mode="x", storage_options=s3.options)
    s3.server.reset()
    assert (len(s3.names()), s3.ids()) == (3, [0, 1, 2])


@pytest.mark.parametrize("records", [0, 1, 12_000])
def test_of_two_writers_in_mode_x_one_is_refused(s3, kilobytes, records):
    first, second = (Writer(s3 / "a", "x", storage_options=in_parts(s3)) for _ in range(2))
    second.write_batch(kilobytes(records))
    with first:
        first.write({"id": -1})
    with pytest.raises(FileExistsError):
        second.close()
    assert (s3.ids(), s3.open_uploads()) == ([-1], [])


@pytest.mark.parametrize("shards", [None, 3])
def test_mode_x_after_a_stale_listing(bucket, shards):
    bucket.put("other", {"id": [0]})
    assert bucket.ids() == [0]
    taken = "t-00002-of-00003.tfrecord" if shards else "t.tfrecord"
    bucket.put(taken, {"id": [1]})
    with pytest.raises(FileExistsError):
        lighttfr.save(bucket / "t.tfrecord", {"id": [7, 8, 9]}, mode="x", shards=shards, storage_options=bucket.options)
    assert (bucket.names(), bucket.ids(taken)) == (["other", taken], [1])


@pytest.mark.parametrize("shards", [None, 2])
@pytest.mark.parametrize("failing", ["partNumber=2", "the commit", "a value"])
def test_a_failed_save_leaves_the_old_objects(s3, kilobytes, failing, shards):
    lighttfr.save(s3 / "t", {"id": [1, 2]}, shards=shards, storage_options=s3.options)
    names, columns = s3.names(), kilobytes(30_000)

    def interfere(environ):
        is_commit = environ["REQUEST_METHOD"] == "POST" and "uploadId" in environ["QUERY_STRING"]
        return (
            "400 Bad Request" if failing in environ["QUERY_STRING"] or (is_commit and failing == "the commit") else None
        )

    s3.server.interfere = interfere
    if failing == "a value":
        columns["id"] = [*range(29_999), "text"]
    with pytest.raises(lighttfr.SchemaError if failing == "a value" else OSError):
        lighttfr.save(s3 / "t", columns, shards=shards, storage_options=in_parts(s3))
    assert (s3.names(), s3.ids(), s3.open_uploads()) == (names, [1, 2], [])


def test_an_atomic_writer_that_is_interrupted_leaves_the_old_object(bucket, kilobytes):
    bucket.put("a", {"id": [1]})
    with (
        pytest.raises(KeyboardInterrupt),
        Writer(bucket / "a", atomic=True, storage_options=in_parts(bucket)) as writer,
    ):
        writer.write_batch(kilobytes(12_000 if bucket.server else 10))
        raise KeyboardInterrupt
    assert (bucket.names(), bucket.ids()) == (["a"], [1])
    assert not (bucket.server and bucket.open_uploads())


def test_an_interrupted_writer_stores_its_records(bucket):
    with pytest.raises(KeyboardInterrupt), Writer(bucket / "a.gz", storage_options=bucket.options) as writer:
        writer.write({"id": 1})
        raise KeyboardInterrupt
    assert bucket.ids() == [1]


def test_flushing_warns_once_that_only_close_stores(bucket):
    with RecordWriter(bucket / "a", storage_options=bucket.options) as writer:
        writer.write(b"a")
        with pytest.warns(TFRecordWarning, match="only `close`"):
            writer.flush()
        writer.flush(sync=True)
        assert bucket.names() == []
    assert bucket.names() == ["a"]
    with pytest.warns(TFRecordWarning, match="only `close`"):
        Writer(bucket / "b", flush_seconds=1, storage_options=bucket.options).close()


def run(bucket, script):
    start = "import json, lighttfr, os, sys; url, options = sys.argv[1], json.loads(sys.argv[2])\n"
    command = [sys.executable, "-c", start + script, bucket / "a", json.dumps(bucket.options)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize("mode", ["w", "x"])
def test_a_writer_that_is_never_closed_is_stored_or_says_so(bucket, mode):
    result = run(bucket, f"writer = lighttfr.Writer(url, {mode!r}, storage_options=options); writer.write({{'id': 1}})")
    assert "Traceback" not in result.stderr
    assert bucket.ids() == [1] if bucket.names() else "was never closed, and its records are lost" in result.stderr


def test_a_forked_child_does_not_commit_the_upload(s3):
    script = """
with lighttfr.Writer(url, storage_options=options) as writer:
    writer.write({"id": 1, "pad": bytes(2 << 20)})
    if not os.fork():
        sys.exit()
    os.wait()
    os._exit(0)
"""
    assert "Traceback" not in run(s3, script).stderr
    assert s3.names() == []


def test_repair(bucket):
    bucket.put("a", {"id": [1, 2]})
    bucket.put("a", bucket.client.cat_file(bucket / "a")[:-3])
    with pytest.raises(lighttfr.TFRecordError, match="never overwrites"):
        lighttfr.repair(bucket / "a", bucket / "a", storage_options=bucket.options)
    assert lighttfr.repair(bucket / "a", bucket / "b", storage_options=bucket.options).records == 1
    assert bucket.ids("b") == [1]
