"""`build` and streams into a bucket: the set appears whole, replaces the last, and can be resumed from the store."""

from functools import partial

import pytest

import lighttfr


def numbered(item, fail_at=None):
    assert item != fail_at
    return {"id": item}


@pytest.mark.parametrize("name", ["t.tfrecord", "run[1]/t.tfrecord.gz"])
def test_a_second_run_replaces_the_first(s3, name):
    s3.put("other", {"id": [0]})
    for shards in (3, 2, 12):
        paths = lighttfr.build(s3 / name, range(9), numbered, shards=shards, workers=2, storage_options=s3.options)
        assert [s3 / name for name in s3.names()] == [s3 / "other", *paths]
        assert lighttfr.load(paths, storage_options=s3.options)["id"].tolist() == list(range(9))


def test_a_failure_leaves_the_old_set_and_nothing_else(s3):
    build = partial(lighttfr.build, s3 / "t", storage_options=s3.options)
    build([7], numbered)
    with pytest.raises(lighttfr.TFRecordError, match="item 5"):
        build(range(9), partial(numbered, fail_at=5), shards=4)
    assert (len(s3.names()), s3.ids(), s3.open_uploads()) == (1, [7], [])


def test_resuming(s3):
    build = partial(lighttfr.build, s3 / "t", range(9), shards=3, resume=True, storage_options=s3.options)
    with pytest.raises(lighttfr.TFRecordError, match="item 7"):
        build(partial(numbered, fail_at=7))
    assert all(name.startswith(".t.tfrecord.build/") for name in s3.names())
    build(partial(numbered, fail_at=5))
    assert (len(s3.names()), s3.ids()) == (3, list(range(9)))


def test_saving_a_stream_in_shards(bucket):
    lighttfr.save(bucket / "t", map(numbered, range(9)), shards=2, storage_options=bucket.options)
    assert (len(bucket.names()), bucket.ids()) == (2, list(range(9)))
