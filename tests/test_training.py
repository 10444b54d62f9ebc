"""The real PyTorch and the real Grain."""

import numpy as np
import pytest

import lighttfr

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")


@pytest.fixture
def source(tmp_path):
    columns = {"id": np.arange(1003), "x": np.ones((1003, 2, 3), np.float32), "name": ["a"] * 1003}
    lighttfr.save(tmp_path / "t.tfrecord.gz", columns, shards=3)
    return tmp_path


@pytest.fixture
def data():
    return pytest.importorskip("torch.utils.data")


def ids(loader):
    return [number for batch in loader for number in np.ravel(batch["id"]).tolist()]


@pytest.mark.parametrize(("start", "workers"), [("fork", 2), ("spawn", 4)])
def test_each_record_once_over_workers(source, data, start, workers):
    options = {"batch_size": 50, "num_workers": workers, "multiprocessing_context": start}
    assert sorted(ids(data.DataLoader(lighttfr.torch.StreamingDataset(source), **options))) == list(range(1003))
    batches = list(data.DataLoader(lighttfr.Dataset(source), shuffle=True, **options | {"num_workers": 2}))
    assert sorted(ids(batches)) == list(range(1003))
    assert (batches[0]["x"].shape, batches[0]["name"]) == ((50, 2, 3), ["a"] * 50)


@pytest.mark.parametrize("even", [False, True])
def test_ranks_seeds_and_epochs(source, data, even):
    def epoch(number, seed=0):
        shares = []
        for rank in range(4):
            stream = lighttfr.torch.StreamingDataset(source, shuffle=100, seed=seed, rank=rank, world_size=4, even=even)
            stream.set_epoch(number)
            shares.append(ids(stream))
        return shares

    shares = epoch(0)
    seen = [number for share in shares for number in share]
    assert len(seen) == len(set(seen)) == (1000 if even else 1003)
    assert not even or list(map(len, shares)) == [250] * 4
    assert shares[0] != sorted(shares[0])
    assert epoch(1) != shares == epoch(0) != epoch(0, seed=1)


def test_persistent_workers_see_the_epoch(source, data):
    stream = lighttfr.torch.StreamingDataset(source, shuffle=50, even=True)
    loader = data.DataLoader(stream, batch_size=100, num_workers=2, persistent_workers=True)
    first = ids(loader)
    stream.set_epoch(1)
    second = ids(loader)
    assert first != second
    assert sorted(first) == sorted(second) == list(range(len(stream)))


def test_grain(source):
    grain = pytest.importorskip("grain")
    pytest.importorskip("absl.flags").FLAGS.mark_as_parsed()
    batches = grain.MapDataset.source(lighttfr.Dataset(source)).shuffle(seed=0).batch(64)
    assert sorted(ids(batches.to_iter_dataset())) == list(range(1003))

    def loader():
        sampler = grain.samplers.IndexSampler(1003, shuffle=True, seed=1, num_epochs=1)
        return iter(grain.DataLoader(data_source=lighttfr.Dataset(source), sampler=sampler, worker_count=0))

    first, resumed = loader(), loader()
    seen = [next(first)["id"] for _ in range(10)]
    resumed.set_state(first.get_state())
    assert sorted(seen + ids(resumed)) == list(range(1003))
