"""A `Loader` on objects in a store."""

from itertools import islice

import pytest

from lighttfr import Loader


def ids(batches):
    return [number for batch in batches for number in batch["id"].tolist()]


@pytest.mark.parametrize("even", [False, True])
def test_each_record_once_and_resumed(bucket, kilobytes, even):
    for number, name in enumerate(["a", "b.gz", "c"]):
        bucket.put(name, kilobytes(2000, 2000 * number))

    def make(part):
        return Loader(bucket.url, 100, shuffle=500, part=(part, 2), even=even, storage_options=bucket.options)

    loader, resumed = make(0), make(0)
    batches = iter(loader)
    first = ids(islice(batches, 23))
    resumed.load_state_dict(loader.state_dict())
    rest = ids(batches)
    assert ids(resumed) == rest
    assert sorted(first + rest + ids(make(1))) == list(range(6000))


def test_a_shuffled_epoch_fetches_little_more_than_the_object(s3, kilobytes):
    size = s3.put("big", kilobytes(64_000))
    loader = Loader(s3 / "big", 256, shuffle=1000, storage_options=s3.options)
    s3.server.reset()
    assert sorted(ids(loader)) == list(range(64_000))
    assert size <= s3.server.bytes_sent <= 1.15 * size
    assert len(s3.server.requests) <= 300
