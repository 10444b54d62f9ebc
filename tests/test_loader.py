"""`Loader`: each record once, well mixed, padded, and resumed at any batch."""

import io
import json
import pickle
import threading
import tracemalloc
from itertools import islice

import numpy as np
import pytest
from support import PACKERS, flip, frame

import lighttfr
from lighttfr import Field, Loader, Ragged
from lighttfr._loading import mixing, pool
from lighttfr._records import files, skimming

ignore_warnings = pytest.mark.filterwarnings("ignore::lighttfr.TFRecordWarning")


@pytest.fixture
def small_pools(monkeypatch):
    """A few hundred records then take many pools and blocks, as gigabytes do."""
    for name, size in [("_SMALLEST_POOL", 1), ("_LARGEST_READ", 700), ("_SMALLEST_BLOCK", 1), ("_LARGEST_BLOCK", 1500)]:
        monkeypatch.setattr(mixing, name, size)
    monkeypatch.setattr(pool, "_LARGEST_JOINED_POOL", 3000)
    monkeypatch.setattr(mixing, "_SMALLEST_UNMIXED_POOL", 500)
    monkeypatch.setattr("lighttfr._records.parts._SMALLEST_FOR_A_THREAD", 1)


def ids(batches):
    return [number for batch in batches for number in batch["id"].tolist()]


def exactly(column):
    """All that can be seen of a column."""
    if isinstance(column, Ragged):
        return column.row_splits.tolist(), exactly(column.values)
    items = [exactly(item) if isinstance(item, np.ndarray) else item for item in column.tolist()]
    return type(column), column.dtype, column.shape, items


def seen(batches):
    return [{name: exactly(column) for name, column in batch.items()} for batch in batches]


# The records and the compression of each file. Up to 16 files are planned in another way than more.
FOLDERS = {
    "one plain": [(101, None)],
    "one compressed": [(53, "gzip")],
    "few": [(40, None), (0, "gzip"), (1, None), (30, "zlib"), (0, None), (8, None)],
    "many": [(2, None), (0, None), (1, "gzip"), (3, None)] * 4 + [(25, "zlib"), (0, "gzip"), (34, None)],
}


@pytest.fixture(scope="module", params=FOLDERS)
def numbered(request, tmp_path_factory):
    """A folder whose records are numbered and differ in size, and how many there are."""
    folder, total = tmp_path_factory.mktemp("numbered"), 0
    for number, (count, compression) in enumerate(FOLDERS[request.param]):
        records = [{"id": n, "filler": bytes(1 + n * 7 % 40)} for n in range(total, total + count)]
        (folder / f"{number}").write_bytes(PACKERS[compression](frame(*map(lighttfr.encode, records))))
        total += count
    return folder, total


def assert_resumes_everywhere(make):
    """Returns the batches of an unbroken run."""

    def resume(state):
        resumed = make()
        resumed.load_state_dict(json.loads(json.dumps(state)))
        return resumed

    loader = make()
    loader.set_epoch(3)
    states, batches = [loader.state_dict()], []
    for batch in loader:
        batches += seen([batch])
        states.append(loader.state_dict())
    for done in (len(batches) // 2, len(batches)):
        assert seen(resume(states[done])) == batches[done:]
    # A run that is interrupted after every batch.
    state = states[0]
    for batch in batches:
        loader = resume(state)
        assert seen(islice(loader, 1)) == [batch]
        state = loader.state_dict()
    assert not list(resume(state))
    return batches


# Each record once


def test_without_shuffling_records_are_in_file_order(numbered, small_pools):
    folder, total = numbered
    assert ids(Loader(folder, 8)) == list(range(total))


@pytest.mark.parametrize(("parts", "shuffle"), [(1, 30), (3, 0), (2, 200), (5, 5)])
def test_each_record_once_over_any_files_and_parts(numbered, small_pools, parts, shuffle):
    folder, total = numbered
    options = {"shuffle": shuffle, "seed": parts}
    shares = [list(Loader(folder, 8, part=(n, parts), **options)) for n in range(parts)]
    assert sorted(number for share in shares for number in ids(share)) == list(range(total))
    assert all(len(batch["id"]) == 8 for share in shares for batch in share[:-1])

    loaders = [Loader(folder, 8, part=(n, parts), even=True, **options) for n in range(parts)]
    shares = list(map(list, loaders))
    assert [len(ids(share)) for share in shares] == [total // parts] * parts
    assert list(map(len, shares)) == list(map(len, loaders))
    assert len({number for share in shares for number in ids(share)}) == total - total % parts


@pytest.mark.parametrize("even", [False, True])
@pytest.mark.parametrize("records", [0, 2])
def test_more_parts_than_records(path, records, even):
    lighttfr.save(path, {"id": np.arange(records)})
    shares = [ids(Loader(path, 4, shuffle=10, part=(n, 5), even=even)) for n in range(5)]
    assert sorted(number for share in shares for number in share) == ([] if even else list(range(records)))


@pytest.mark.parametrize("shuffle", [0, 10])
def test_even_leaves_out_other_records_each_epoch(path, shuffle):
    lighttfr.save(path, {"id": np.arange(103)})
    loaders = [Loader(path, 10, shuffle=shuffle, part=(n, 4), even=True) for n in range(4)]
    left_out = []
    for epoch in range(4):
        for loader in loaders:
            loader.set_epoch(epoch)
        left_out.append(set(range(103)).difference(*map(ids, loaders)))
    assert list(map(len, left_out)) == [3] * 4
    assert not set.intersection(*left_out)


def test_length_and_drop_last(path):
    lighttfr.save(path, {"id": np.arange(25)})
    assert len(Loader(path, 10, even=True)) == 3
    dropping = Loader(path, 10, shuffle=5, even=True, drop_last=True)
    assert [len(batch["id"]) for batch in dropping] == [10] * len(dropping) == [10, 10]
    with pytest.raises(TypeError, match="even=True"):
        len(Loader(path, 10))


class Pipe(io.BytesIO):
    def seekable(self):
        return False


@pytest.mark.parametrize("even", [False, True])
@pytest.mark.parametrize("kind", [io.BytesIO, Pipe])
def test_file_objects(path, small_pools, kind, even):
    lighttfr.save(path, {"id": np.arange(60)})
    content = path.read_bytes()
    shares = [ids(Loader(kind(content), 8, shuffle=20, part=(n, 2), even=even, workers=2)) for n in range(2)]
    assert sorted(shares[0] + shares[1]) == list(range(60))
    assert_resumes_everywhere(lambda: Loader(kind(content), 25, shuffle=20, even=even))


@pytest.mark.parametrize("suffix", ["", ".gz"])
@pytest.mark.parametrize("shuffle", [0, 40])
def test_urls(tmp_path, small_pools, suffix, shuffle):
    pytest.importorskip("fsspec")
    url = f"memory://{tmp_path.name}"
    lighttfr.save(f"{url}/a.tfrecord{suffix}", {"id": np.arange(90)}, shards=3)
    shares = [ids(Loader(url, 16, shuffle=shuffle, part=(n, 2))) for n in range(2)]
    assert sorted(shares[0] + shares[1]) == list(range(90))
    assert_resumes_everywhere(lambda: Loader(url, 35, shuffle=shuffle))


def test_frames_inside_a_payload_are_no_records(path):
    inner = frame(*[lighttfr.encode({"id": -1})] * 12_000)
    lighttfr.save(path, {"id": np.arange(7), "file": [inner] * 7})
    assert sorted(n for part in range(2) for n in ids(Loader(path, 4, shuffle=4, part=(part, 2)))) == list(range(7))


def test_a_new_epoch_reads_what_was_appended(path):
    lighttfr.save(path, {"id": np.arange(10)})
    loader = Loader(path, 4, shuffle=10)
    with lighttfr.Writer(path, "a") as writer:
        writer.write({"id": 10})
    assert sorted(ids(loader)) == list(range(11))


def test_a_replaced_file_is_read_as_a_new_loader_would(path):
    lighttfr.save(path, {"id": np.arange(3), "old": np.arange(3)})
    loader = Loader(path, 2)
    lighttfr.save(path, {"id": np.arange(5)})
    assert list(next(iter(loader))) == ["id"]
    resumed = Loader(path, 2)
    resumed.load_state_dict(loader.state_dict())
    assert ids(resumed) == [2, 3, 4]


# The order


def test_the_order_follows_from_seed_and_epoch_alone(tmp_path, small_pools):
    lighttfr.save(tmp_path / "a", {"id": np.arange(120), "x": np.ones((120, 3))}, shards=4)

    def order(epoch=0, **options):
        loader = Loader(tmp_path, 16, shuffle=40, **options)
        loader.set_epoch(epoch)
        return seen(pickle.loads(pickle.dumps(loader)))

    first, second = order(), order(epoch=1)
    assert first == order(workers=3) == order(workers=2, pad=0)
    assert second != first != order(seed=1) != second


@pytest.mark.parametrize("even", [False, True])
@pytest.mark.parametrize(("shards", "suffix"), [(16, ""), (16, ".gz"), (None, ""), (64, "")])
def test_sorted_classes_are_mixed_in_every_batch(tmp_path, monkeypatch, shards, suffix, even):
    monkeypatch.setattr(mixing, "_SMALLEST_POOL", 1)
    lighttfr.save(tmp_path / f"a{suffix}", {"id": np.arange(4800) // 300}, shards=shards)
    batches = Loader(tmp_path, 256, shuffle=1000, part=(1, 2), even=even)
    assert np.mean([len(set(batch["id"].tolist())) for batch in batches]) >= 15


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("name", "size", "shards", "on_error"),
    [("large", 120_000, None, "raise"), ("large", 120_000, None, "skip"), ("many.gz", 10, 250, "raise")],
)
def test_memory_is_bounded_by_the_buffer(tmp_path, name, size, shards, on_error):
    lighttfr.save(tmp_path / name, {"id": np.arange(1000), "image": [bytes(size)] * 1000}, shards=shards)
    loader = Loader(tmp_path, 8, shuffle=50, on_error=on_error)
    tracemalloc.start()
    try:
        assert sum(len(batch["id"]) for batch in loader) == 1000
        assert tracemalloc.get_traced_memory()[1] < 70e6
    finally:
        tracemalloc.stop()


# Resuming


@pytest.mark.parametrize(
    ("shuffle", "even", "workers"), [(0, False, 0), (0, True, 2), (10, False, 2), (10, True, 0)], ids=str
)
def test_resuming_gives_exactly_the_rest(numbered, small_pools, shuffle, even, workers):
    options = {"shuffle": shuffle, "even": even, "part": (1, 2), "workers": workers}
    assert len(assert_resumes_everywhere(lambda: Loader(numbered[0], 11, **options))) >= 3


@ignore_warnings
@pytest.mark.parametrize("shuffle", [0, 20])
def test_resuming_keeps_the_widened_types(path, small_pools, monkeypatch, shuffle):
    monkeypatch.setattr("lighttfr._read.schema.SAMPLE_RECORDS", 10)
    records = [{"id": n, "list": [1, 2], "gap": 1.0, "size": np.int8(1)} for n in range(80)]
    records[20]["list"], records[36]["late"], records[68]["size"] = [1, 2, 3], "text", np.int32(1)
    del records[52]["gap"]
    path.write_bytes(frame(*(lighttfr.encode(record, encoding="list") for record in records)))
    batches = assert_resumes_everywhere(lambda: Loader(path, 16, shuffle=shuffle, workers=2))
    assert batches[-1]["gap"][0] is np.ma.MaskedArray
    assert (batches[-1]["size"][1], "late" in batches[-1]) == (np.int32, True)
    if not shuffle:
        assert batches == seen(lighttfr.Reader(path).batches(16))


@ignore_warnings
@pytest.mark.parametrize("shuffle", [0, 40])
def test_skipping_keeps_batches_full_and_resumable(path, small_pools, shuffle):
    payloads = [lighttfr.encode({"id": 1000 + n}) for n in range(100)]
    payloads[20] = payloads[21] = payloads[50] = b"\xff" * len(payloads[0])
    path.write_bytes(flip(frame(*payloads), len(frame(*payloads[:77])) + 14))
    loader = Loader(path, 16, shuffle=shuffle, on_error="skip", workers=2)
    batches = list(loader)
    assert sorted(ids(batches)) == [1000 + n for n in range(100) if n not in (20, 21, 50, 77)]
    assert {len(batch["id"]) for batch in batches[:-1]} == {16}
    assert sorted(loss.offset // len(frame(payloads[0])) for loss in loader.losses) == [20, 21, 50, 77]
    assert_resumes_everywhere(lambda: Loader(path, 16, shuffle=shuffle, on_error="skip"))


@pytest.mark.heavy
@pytest.mark.parametrize("shuffle", [0, 100])
def test_resuming_near_the_end_does_not_read_what_came_before(path, monkeypatch, shuffle):
    lighttfr.save(path, {"id": np.arange(4000), "image": [bytes(10_000)] * 4000})
    loader = Loader(path, 10, shuffle=shuffle)
    assert len(ids(islice(loader, 395))) == 3950
    resumed = Loader(path, 10, shuffle=shuffle)
    resumed.load_state_dict(loader.state_dict())
    assert len(json.dumps(loader.state_dict())) < 1500

    sizes, readinto = [], files._WatchedFile.readinto
    monkeypatch.setattr(files._WatchedFile, "readinto", lambda *given: sizes.append(readinto(*given)) or sizes[-1])
    read_into = skimming.SkimmedFile.read_into
    monkeypatch.setattr(
        skimming.SkimmedFile, "read_into", lambda *given: sizes.append(len(given[1])) or read_into(*given)
    )
    assert len(ids(resumed)) == 50
    assert 0 < sum(sizes) < path.stat().st_size / 5


def test_resuming_where_reads_end_elsewhere_than_before(path, monkeypatch):
    lighttfr.save(path, {"id": np.arange(400), "image": [bytes(1000)] * 400})
    loader = Loader(path, 10)
    assert len(ids(islice(loader, 35))) == 350
    monkeypatch.setattr(mixing.Pace, "block_size", lambda _: 10_000)
    loader.load_state_dict(loader.state_dict())
    assert ids(loader) == list(range(350, 400))


def test_a_look_at_a_first_batch_does_not_freeze_the_state(path):
    lighttfr.save(path, {"id": np.arange(40)})
    loader, resumed = Loader(path, 10, shuffle=40), Loader(path, 10, shuffle=40)
    batches = iter(loader)
    next(batches), next(iter(loader)), next(batches)
    resumed.load_state_dict(loader.state_dict())
    assert ids(resumed) == ids(batches) == ids(loader)[20:]


def test_a_state_of_files_that_are_newer_than_the_loader(path):
    lighttfr.save(path, {"id": np.arange(5)})
    older = Loader(path, 4)
    lighttfr.save(path, {"id": np.arange(7)})
    newer = Loader(path, 4)
    next(iter(newer))
    older.load_state_dict(newer.state_dict())
    assert ids(older) == [4, 5, 6]


def test_a_state_counts_for_one_iteration_of_its_epoch(path):
    lighttfr.save(path, {"id": np.arange(40)})
    loader = Loader(path, 10, shuffle=40)
    loader.set_epoch(2)
    order = ids(loader)
    next(iter(loader))
    state = loader.state_dict()

    resumed = Loader(path, 10, shuffle=40)
    resumed.load_state_dict(state)
    resumed.set_epoch(state["epoch"])
    assert resumed.state_dict() == state
    assert (ids(resumed), ids(resumed)) == (order[10:], order)
    resumed.load_state_dict(state)
    resumed.set_epoch(3)
    assert order != ids(resumed) != sorted(ids(resumed)) == list(range(40))


@pytest.mark.parametrize(
    "other",
    [
        *({"batch_size": 5}, {"shuffle": 11}, {"seed": 1}, {"part": (0, 2)}, {"even": True}, {"drop_last": True}),
        *({"pad": 0}, {"features": ["id"]}, {"schema": {"x": Field("float32")}}, {"on_error": "skip"}),
    ],
    ids=str,
)
def test_a_state_from_other_options_is_refused(path, other):
    lighttfr.save(path, {"id": np.arange(40), "x": np.arange(40)})
    options = {"batch_size": 4, "shuffle": 10}
    with pytest.raises(ValueError, match="from another loader"):
        Loader(path, **options | other).load_state_dict(Loader(path, **options).state_dict())


@pytest.mark.parametrize("even", [False, True])
def test_a_state_fits_a_copy_but_no_other_files(tmp_path, even):
    for folder, first in [("a", 0), ("copy", 0), ("same size", 1)]:
        (tmp_path / folder).mkdir()
        lighttfr.save(tmp_path / folder / "data", {"id": np.arange(first, first + 40)})
    state = Loader(tmp_path / "a", 4, even=even).state_dict()
    Loader(tmp_path / "copy", 4, even=even).load_state_dict(state)
    with pytest.raises(ValueError, match="the files differ"):
        Loader(tmp_path / "same size", 4, even=even).load_state_dict(state)
    for broken in [None, {}, json.dumps(state), state | {"position": {}}, state | {"epoch": -1}]:
        with pytest.raises(ValueError, match="not what a loader's state_dict"):
            Loader(tmp_path / "a", 4, even=even).load_state_dict(broken)


# Padding and transforming


@pytest.fixture
def uneven(path):
    records = [
        {"tokens": [1, 2, 3], "boxes": np.ones((1, 2)), "words": ["a"], "score": 0.5, "pair": [1, 2]},
        {"tokens": [4], "boxes": np.ones((0, 2)), "words": ["b", "c"], "name": "n", "pair": [3, 4]},
    ]
    path.write_bytes(frame(*map(lighttfr.encode, records)))
    return path


def test_pad(uneven):
    (batch,) = Loader(uneven, 2, pad=-1)
    assert all(type(column) is np.ndarray for column in batch.values())
    assert {name: column.tolist() for name, column in batch.items()} == {
        "boxes": [[[1, 1]], [[-1, -1]]],
        "boxes:mask": [[True], [False]],
        "name": ["", "n"],
        "name:mask": [False, True],
        "pair": [[1, 2], [3, 4]],
        "score": [0.5, -1],
        "score:mask": [True, False],
        "tokens": [[1, 2, 3], [4, -1, -1]],
        "tokens:mask": [[True, True, True], [True, False, False]],
        "words": [["a", ""], ["b", "c"]],
        "words:mask": [[True, False], [True, True]],
    }


def test_a_fill_value_and_a_length_for_each_name(uneven):
    (batch,) = Loader(uneven, 2, pad={"words": "<pad>", "tokens": 9}, pad_to={"tokens": 2, "pair": 3})
    assert (batch["tokens"].tolist(), batch["tokens:mask"].tolist()) == ([[1, 2], [4, 9]], [[1, 1], [1, 0]])
    assert (batch["pair"].tolist(), batch["pair:mask"].tolist()) == ([[1, 2, 0], [3, 4, 0]], [[1, 1, 0]] * 2)
    assert batch["words"].tolist() == [["a", "<pad>"], ["b", "c"]]
    assert isinstance(batch["boxes"], Ragged)


def test_a_number_does_not_pad_bools_with_true(path):
    lighttfr.save(path, {"attend": [np.ones(2, bool), np.ones(1, bool)]})
    assert next(iter(Loader(path, 2, pad=0)))["attend"].tolist() == [[True, True], [True, False]]
    with pytest.raises(lighttfr.SchemaError, match="bool cannot hold the fill value -100; pad takes a dict"):
        next(iter(Loader(path, 2, pad=-100)))


def test_an_empty_source_takes_any_names_to_pad(path):
    path.touch()
    assert not list(Loader(path, 2, pad={"tokens": -1}, pad_to={"tokens": 8}))


def test_arrays_that_vary_in_two_dimensions_cannot_be_padded(path):
    lighttfr.save(path, [{"picture": np.ones((1, 2))}, {"picture": np.ones((2, 3))}])
    with pytest.raises(lighttfr.SchemaError, match=r"'picture'.*first dimension varies$"):
        list(Loader(path, 2, pad_to={"picture": 3}))


@pytest.mark.parametrize("longest", [255, 256, 65_535, 65_536])
@pytest.mark.parametrize("length", [None, 255])
def test_to_padded_at_the_edges_of_narrow_integers(longest, length):
    rows = Ragged(np.ones(longest + 1, np.int8), [0, longest, longest + 1])
    assert rows.to_padded(length=length).sum(axis=1).tolist() == [length or longest, 1]


def test_to_padded_with_a_length():
    rows = Ragged(np.arange(1, 6), [0, 3, 3, 5])
    assert rows.to_padded(9, length=2).tolist() == [[1, 2], [9, 9], [4, 5]]
    assert rows.to_padded(length=4).tolist() == [[1, 2, 3, 0], [0, 0, 0, 0], [4, 5, 0, 0]]
    assert rows.to_padded(length=0).shape == (3, 0)
    assert Ragged(rows, [0, 1, 3]).to_padded(length=1).tolist() == [[[1, 2, 3]], [[0, 0, 0]]]
    with pytest.raises(ValueError, match="0 or more"):
        rows.to_padded(length=-1)


@pytest.mark.parametrize("index", [[2, 0, -1, 1], [], np.array([True, False, True]), slice(None, None, -2)], ids=str)
def test_choosing_rows_of_a_ragged(index):
    inner = Ragged(np.arange(12).reshape(6, 2), [0, 1, 1, 4, 6])
    rows = Ragged(inner, [0, 3, 3, 4], sequence=True)
    assert rows[index].to_list() == [rows[number].to_list() for number in np.arange(3)[index]]
    assert rows[index].sequence
    with pytest.raises(IndexError):
        rows[[3]]


def test_choosing_and_cutting_long_rows():
    rows = Ragged(np.arange(3000), [0, 1000, 1000, 3000])
    assert rows[[2, 1, 0]].to_list() == [list(range(1000, 3000)), [], list(range(1000))]
    assert rows.to_padded(-1, length=1500)[:, -1].tolist() == [-1, -1, 2499]


def test_transform_runs_on_the_workers_and_does_not_move_the_state(path):
    lighttfr.save(path, {"id": np.arange(100)})
    loader = Loader(path, 10, workers=3, transform=lambda batch: (batch["id"][0], threading.current_thread()))
    first, thread = next(iter(loader))
    assert (first, thread is threading.current_thread()) == (0, False)
    loader.load_state_dict(loader.state_dict())
    assert [first for first, _ in loader] == list(range(10, 100, 10))


@pytest.mark.parametrize("workers", [0, 2])
def test_a_transform_cannot_end_the_epoch_silently(uneven, workers):
    weights = iter([1.0])
    with pytest.raises(RuntimeError, match="transform raised StopIteration"):
        list(Loader(uneven, 1, workers=workers, transform=lambda batch: next(weights)))


# Other sources, and mistakes


@pytest.mark.parametrize("name", ["a", "a.gz"])
def test_a_dataset_as_the_source(tmp_path, name):
    lighttfr.save(tmp_path / name, {"id": np.arange(50), "x": np.ones(50)})
    (batch,) = Loader(lighttfr.Dataset(tmp_path, features=["id"]), 50, shuffle=10)
    assert (list(batch), sorted(batch["id"])) == (["id"], list(range(50)))
    with pytest.raises(TypeError, match="its own options"):
        Loader(lighttfr.Dataset(tmp_path), 8, features=["id"])
    with pytest.raises(TypeError, match="not the Reader"):
        Loader(lighttfr.Reader(tmp_path), 8)


def test_an_error_names_the_record(path, monkeypatch):
    monkeypatch.setattr("lighttfr._read.schema.SAMPLE_RECORDS", 10)
    payloads = [lighttfr.encode({"id": n}) for n in range(100)]
    path.write_bytes(frame(*payloads[:60], b"\xff", *payloads[60:]))
    with pytest.raises(lighttfr.DecodeError) as caught:
        list(Loader(path, 8, shuffle=100, workers=2))
    assert (caught.value.path, caught.value.offset) == (str(path), len(frame(*payloads[:60])))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch_size": 0}, "batch_size must be"),
        ({"shuffle": True}, "size of the buffer"),
        ({"seed": None}, "seed must be"),
        ({"part": (2, 2)}, "0 <= i < n"),
        ({"pad": [0]}, "one fill value"),
        ({"pad": 0.5}, "feature 'tokens'.*cannot hold"),
        ({"pad": {"token": 0}}, "no feature 'token'"),
        ({"pad_to": 5}, "a length for each name"),
        ({"transform": "f"}, "a function"),
        ({"even": True, "on_error": "skip"}, "every record"),
    ],
    ids=str,
)
def test_mistakes(uneven, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        list(Loader(uneven, **{"batch_size": 2} | options))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"pad": True}, TypeError, "pad is the fill value"),
        ({"pad": False}, TypeError, "pad is the fill value"),
        ({"num_workers": 2}, TypeError, "no option 'num_workers'; a DataLoader takes"),
        ({"index": False}, TypeError, "only with even=True"),
        ({"part": ("0", "2")}, ValueError, "as integers"),
    ],
)
def test_habits_from_other_loaders_are_refused_by_name(tmp_path, options, error, message):
    lighttfr.save(tmp_path / "a.tfrecord", {"x": [1]})
    with pytest.raises(error, match=message):
        Loader(tmp_path, 1, **options)
