"""The real PyTorch, the real torchdata and the real Grain."""

import copy
import json
import sys
import traceback
import warnings
from itertools import islice

import numpy as np
import pytest
from support import bfloat16, frame

import lighttfr

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:'set_vital' is deprecated")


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


@pytest.mark.parametrize("is_copy", [False, True])
def test_persistent_workers_see_the_epoch(source, data, is_copy):
    stream = lighttfr.torch.StreamingDataset(source, shuffle=50, even=True)
    stream = copy.deepcopy(stream) if is_copy else stream
    loader = data.DataLoader(stream, batch_size=100, num_workers=2, persistent_workers=True)
    first = ids(loader)
    stream.set_epoch(1)
    second = ids(loader)
    assert first != second
    assert sorted(first) == sorted(second) == list(range(len(stream)))


def test_examples_stay_as_a_reader_gives_them(source, data):
    stream = lighttfr.torch.StreamingDataset(source, shuffle=1e3)
    assert {name: type(value) for name, value in next(iter(stream)).items()} == {
        "id": np.int64,
        "name": str,
        "x": np.ndarray,
    }
    with pytest.raises(ValueError, match="need a batch_size"):
        lighttfr.torch.StreamingDataset(source, pad=0)


def test_floats_stand_for_whole_numbers(source, data):
    orders = []
    for shuffle, epoch in [(float("inf"), 1.0), (2000, 1)]:
        stream = lighttfr.torch.StreamingDataset(source, shuffle=shuffle)
        stream.set_epoch(epoch)
        orders.append(ids(stream))
    assert orders[0] == orders[1]


def test_transform_gets_each_example(source, data):
    factors = iter([10, 20, 30])
    examples = iter(lighttfr.torch.StreamingDataset(source, transform=lambda example: example["id"] * next(factors)))
    assert list(islice(examples, 3)) == [0, 20, 60]
    with pytest.raises(RuntimeError, match="transform raised StopIteration"):
        next(examples)


@pytest.mark.parametrize("suffix", ["", ".gz"])
def test_every_worker_mixes_all_classes(tmp_path, data, suffix):
    columns = {"id": np.arange(16_000) // 1000, "x": np.ones((16_000, 200), np.float32)}
    lighttfr.save(tmp_path / f"a{suffix}", columns, shards=16)
    stream = lighttfr.torch.StreamingDataset(tmp_path, batch_size=256, shuffle=1000)
    batches = data.DataLoader(stream, batch_size=None, num_workers=2)
    assert np.mean([len(batch["id"].unique()) for batch in batches]) >= 15


@pytest.mark.parametrize(("workers", "drop_last"), [(0, False), (3, True), (4, False)])
def test_len_is_right_for_any_number_of_workers(source, data, workers, drop_last):
    found = []
    for rank in range(2):
        options = {"shuffle": 100, "rank": rank, "world_size": 2, "even": True, "drop_last": drop_last}
        stream = lighttfr.torch.StreamingDataset(source, batch_size=50, **options)
        loader = data.DataLoader(stream, batch_size=None, num_workers=workers * rank)
        batches = list(loader)
        assert [len(batch["id"]) for batch in batches] == [50] * 10 + [1] * (not drop_last)
        assert len(batches) == len(loader)
        found += ids(batches)
    assert len(found) == len(set(found))


@pytest.mark.parametrize(
    ("start", "workers", "is_batched"),
    [(None, 0, True), (None, 0, False), ("fork", 2, True), ("fork", 3, False), ("spawn", 2, True)],
)
def test_torchdata_resumes_in_a_later_epoch(source, data, start, workers, is_batched):
    stateful = pytest.importorskip("torchdata.stateful_dataloader")

    def make():
        stream = lighttfr.torch.StreamingDataset(source, shuffle=100, batch_size=50 if is_batched else None)
        options = {"num_workers": workers, "multiprocessing_context": start, "persistent_workers": start == "spawn"}
        return stream, stateful.StatefulDataLoader(stream, batch_size=None if is_batched else 50, **options)

    stream, loader = make()
    stream.set_epoch(1)
    batches = iter(loader)
    first = ids(islice(batches, 7))
    state = json.loads(json.dumps(loader.state_dict()))
    rest = ids(batches)
    assert sorted(first + rest) == list(range(1003))

    _, resumed = make()
    resumed.load_state_dict(state)
    assert ids(resumed) == rest
    assert ids(resumed) == first + rest


@pytest.mark.parametrize("workers", [0, 2])
def test_torchdata_goes_on_after_a_finished_epoch(source, data, workers):
    stateful = pytest.importorskip("torchdata.stateful_dataloader")
    streams = [lighttfr.torch.StreamingDataset(source, shuffle=100, batch_size=50) for _ in range(2)]
    loader, resumed = (stateful.StatefulDataLoader(own, batch_size=None, num_workers=workers) for own in streams)
    first = ids(loader)
    resumed.load_state_dict(loader.state_dict())
    for stream in streams:
        stream.set_epoch(1)
    assert first != ids(resumed) == ids(loader)


@pytest.mark.parametrize("persistent", [False, True])
def test_a_state_that_would_repeat_or_lose_records_is_refused(source, data, persistent):
    stream = lighttfr.torch.StreamingDataset(source, shuffle=100, batch_size=50)
    next(iter(stream))
    state = stream.state_dict()
    loader = data.DataLoader(stream, batch_size=None, num_workers=1, persistent_workers=persistent)
    assert len(ids(loader)) == 1003
    with pytest.raises(RuntimeError, match="StatefulDataLoader"):
        stream.state_dict()

    stream.load_state_dict(state)
    stream.set_epoch(0)
    with pytest.raises(ValueError, match="cannot be resumed by workers") as caught:
        list(loader)
    # Left in a cycle with the error, the DataLoader's iterator would take seconds to shut down.
    traceback.clear_frames(caught.tb)
    del caught
    assert len(ids(stream)) == 953
    assert len(ids(loader)) == 1003

    stream.load_state_dict(state | {"worker": [1, 2]})
    with pytest.raises(ValueError, match="worker 1 of 2"):
        iter(stream)


def test_a_state_of_a_file_that_had_grown(path, data):
    lighttfr.save(path, {"id": np.arange(5)})
    stream = lighttfr.torch.StreamingDataset(path, batch_size=4)
    with lighttfr.Writer(path, "a") as writer:
        writer.write({"id": 5})
    next(iter(stream))
    resumed = lighttfr.torch.StreamingDataset(path, batch_size=4)
    resumed.load_state_dict(stream.state_dict())
    assert ids(resumed) == [4, 5]


@pytest.fixture
def awkward(path):
    """Features that PyTorch's own collation drops or fails on."""
    common = {"big": np.uint64(2**63 + 1), "time": np.datetime64(5, "s"), "small": np.ones(2, np.uint16)}
    if bfloat16:
        common["half"] = np.ones(2, bfloat16)
    records = [
        common | {"words": ["a"], "picture": np.ones((1, 2))},
        common | {"words": ["b", "c"], "picture": np.ones((2, 3)), "boxes": np.ones((2, 4), np.float32), "score": 2},
        common | {"words": ["d"], "picture": np.ones((1, 1)), "boxes": np.ones((1, 4), np.float32), "note": b"x\0"},
    ]
    path.write_bytes(frame(*map(lighttfr.encode, records)))
    return path


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize("form", ["collate", "batches"])
def test_every_feature_is_collated(awkward, data, form, workers):
    if form == "collate":
        (batch,) = data.DataLoader(lighttfr.Dataset(awkward), 3, collate_fn=lighttfr.torch.collate, num_workers=workers)
    else:
        (batch,) = data.DataLoader(lighttfr.torch.StreamingDataset(awkward, batch_size=3), None, num_workers=workers)
    if bfloat16:
        assert (str(batch["half"].dtype), batch.pop("half").tolist()) == ("torch.bfloat16", [[1, 1]] * 3)
    assert [tuple(picture.shape) for picture in batch.pop("picture")] == [(1, 2), (2, 3), (1, 1)]
    assert (batch.pop("words"), batch.pop("note")) == ([["a", ""], ["b", "c"], ["d", ""]], [b"", b"", b"x\0"])
    assert {name: (str(tensor.dtype), tensor.tolist()) for name, tensor in batch.items()} == {
        "big": ("torch.uint64", [2**63 + 1] * 3),
        "boxes": ("torch.float32", [[[0] * 4, [0] * 4], [[1] * 4, [1] * 4], [[1] * 4, [0] * 4]]),
        "boxes:mask": ("torch.bool", [[False, False], [True, True], [True, False]]),
        "note:mask": ("torch.bool", [False, False, True]),
        "score": ("torch.int64", [0, 2, 0]),
        "score:mask": ("torch.bool", [False, True, False]),
        "small": ("torch.uint16", [[1, 1]] * 3),
        "time": ("torch.int64", [5] * 3),
        "words:mask": ("torch.bool", [[True, False], [True, True], [True, False]]),
    }


def test_collate_takes_steps_and_plain_values(data):
    examples = [{"steps": lighttfr.Ragged([1, 2, 3], [0, 1, 3]), "n": []}, {"steps": np.array([[4]]), "n": [7]}]
    batch = lighttfr.torch.collate(examples, pad={"steps": -1})
    assert batch["steps"].tolist() == [[[1, -1], [2, 3]], [[4, -1], [-1, -1]]]
    assert batch["steps:mask"].tolist() == (batch["steps"] > 0).tolist()
    assert (batch["n"].tolist(), str(batch["n"].dtype)) == ([[0], [7]], "torch.int64")


@pytest.mark.parametrize(("examples", "advice"), [({"x": 1}, "batch_size=None"), ([(np.ones(2), 0)], "dicts")])
def test_collate_says_what_it_takes(data, examples, advice):
    with pytest.raises(TypeError, match=advice):
        lighttfr.torch.collate(examples)


def test_transform_runs_in_the_worker_on_padded_arrays(awkward, data):
    def transform(batch):
        return batch["boxes"][:, ::-1], data.get_worker_info().id

    stream = lighttfr.torch.StreamingDataset(awkward, batch_size=3, pad_to={"boxes": 5}, transform=transform)
    ((boxes, worker),) = data.DataLoader(stream, None, num_workers=1, multiprocessing_context="fork")
    assert (boxes[1, :, 0].tolist(), worker) == ([0, 0, 0, 1, 1], 0)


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


def test_grain_reads_a_batch_in_one_call(tmp_path, monkeypatch):
    grain = pytest.importorskip("grain")
    lighttfr.save(tmp_path / "a", {"id": np.arange(64)})
    calls, getitems = [], lighttfr.Dataset.__getitems__
    monkeypatch.setattr(lighttfr.Dataset, "__getitems__", lambda *given: calls.append(1) or getitems(*given))
    shuffled = grain.MapDataset.source(lighttfr.Dataset(tmp_path / "a")).shuffle(seed=0)
    # Grain's `batch` calls this only where an experiment of its own is switched on.
    assert shuffled._getitems(range(32)) == [shuffled[number] for number in range(32)]
    assert len(calls) == 1


def test_ranks_that_would_all_read_the_same_records_are_warned_of(source, data):
    with pytest.warns(lighttfr.TFRecordWarning, match="every process reads part 0 of 2"):
        lighttfr.torch.StreamingDataset(source, world_size=2)
    with pytest.raises(TypeError, match="rank and world_size are integers"):
        lighttfr.torch.StreamingDataset(source, rank="0", world_size="2")


def read_in_a_process_group(rank, source, meeting_place, results):
    from torch import distributed

    early, alone = lighttfr.torch.StreamingDataset(source), lighttfr.torch.StreamingDataset(source, world_size=1)
    distributed.init_process_group("gloo", init_method=meeting_place.as_uri(), rank=rank, world_size=2)
    with pytest.warns(lighttfr.TFRecordWarning, match="created before torch.distributed"):
        assert len(ids(early)) == 1003
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert len(ids(alone)) == 1003
        batches = list(lighttfr.torch.StreamingDataset(source, batch_size=100, shuffle=200, even=True))
    # As in training: a rank with a batch more than the other would fail here.
    seen = []
    for batch in batches:
        both = [batch["id"].clone(), batch["id"].clone()]
        distributed.all_gather(both, batch["id"])
        seen += np.concatenate(both).tolist()
    (results / f"{rank}.json").write_text(json.dumps(seen))
    distributed.destroy_process_group()


@pytest.mark.skipif(sys.platform != "linux", reason="the loopback interface is named here as on Linux")
def test_ranks_come_from_the_process_group(source, data, tmp_path_factory, monkeypatch):
    import torch.multiprocessing

    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    results = tmp_path_factory.mktemp("ranks")
    torch.multiprocessing.spawn(read_in_a_process_group, (source, results / "store", results), nprocs=2)
    first, second = (json.loads((results / f"{rank}.json").read_text()) for rank in range(2))
    assert first == second
    assert len(first) == len(set(first)) == 1002
