"""A `Loader` leaves large records in their files until their turn. That must never show in what it gives."""

import gc
import os
from itertools import islice

import numpy as np
import pytest
from support import PACKERS, flip, frame

import lighttfr
from lighttfr import CorruptRecordError, Loader
from lighttfr._loading import mixing
from lighttfr._records import skimming, system


@pytest.fixture(autouse=True)
def skimmed(monkeypatch, tmp_path):
    """The offsets of the frames that were read in their turn."""
    if not system.is_on_local_disk(str(tmp_path)):
        pytest.skip("only Linux skims, and only on a local disk")
    monkeypatch.setattr(mixing, "_SMALLEST_POOL", 1)
    monkeypatch.setattr("lighttfr._read.schema.SAMPLE_RECORDS", 3)
    offsets, read_into = [], skimming.SkimmedFile.read_into

    def noted(self, target, offset):
        offsets.append(offset)
        read_into(self, target, offset)

    monkeypatch.setattr(skimming.SkimmedFile, "read_into", noted)
    return offsets


def payloads(sizes, first=0):
    return [lighttfr.encode({"id": n, "image": b"%04d" % n * (size // 4)}) for n, size in enumerate(sizes, first)]


def records(batches):
    return [pair for batch in batches for pair in zip(batch["id"].tolist(), batch["image"], strict=True)]


def open_files():
    gc.collect()
    return len(os.listdir("/proc/self/fd"))


LARGE = np.random.default_rng(0).integers(5000, 9000, 200).tolist()
FOLDERS = {
    "one size": [([6000] * 100, None)],
    "any size": [(LARGE, None)],
    "large, small, large": [(LARGE[:60] + [40] * 300 + LARGE[60:], None)],
    "with compressed and empty files": [(LARGE[:70], None), (LARGE[:30], "gzip"), ([], None), ([8] * 9, None)] * 2,
}


@pytest.mark.parametrize("options", [{}, {"even": True, "part": (1, 3)}, {"workers": 2, "part": (0, 2)}], ids=str)
@pytest.mark.parametrize("folder", FOLDERS)
def test_records_order_and_states_are_those_of_scanning(tmp_path, monkeypatch, skimmed, folder, options):
    for number, (sizes, compression) in enumerate(FOLDERS[folder]):
        (tmp_path / f"{number}").write_bytes(PACKERS[compression](frame(*payloads(sizes, 1000 * number))))

    def run():
        loader = Loader(tmp_path, 7, shuffle=40, **options)
        return [(records([batch]), loader.state_dict()) for batch in loader]

    by_skimming = run()
    assert skimmed
    resumed = Loader(tmp_path, 7, shuffle=40, **options)
    resumed.load_state_dict(by_skimming[2][1])
    assert records(resumed) == [record for batch, _ in by_skimming[3:] for record in batch]
    skimmed.clear()
    monkeypatch.setattr(skimming, "is_on_local_disk", lambda path: False)
    assert (run(), skimmed) == (by_skimming, [])


@pytest.mark.parametrize(
    ("place", "cause"), [(1, "length fails"), (9, "length fails"), (500, "payload"), (-1, "payload")]
)
def test_damage_is_named_with_its_offset(path, place, cause):
    frames = list(map(frame, payloads(LARGE)))
    offset = sum(map(len, frames[:180]))
    frames[180] = flip(frames[180], place % len(frames[180]))
    path.write_bytes(b"".join(frames))
    with pytest.raises(CorruptRecordError, match=f"{cause}.*lighttfr repair") as caught:
        list(Loader(path, 8, shuffle=50))
    assert (caught.value.path, caught.value.offset) == (str(path), offset)


def test_a_torn_tail_and_a_record_past_the_limit_are_errors(path):
    path.write_bytes(frame(*payloads(LARGE))[:-5])
    with pytest.raises(lighttfr.TruncatedRecordError):
        list(Loader(path, 8, shuffle=50))
    path.write_bytes(frame(*payloads([6000] * 400 + [20_000] + LARGE)))
    with pytest.raises(CorruptRecordError, match="max_record_size"):
        list(Loader(path, 8, shuffle=50, max_record_size=10_000))


@pytest.mark.parametrize("kept", [0, 50, 100])
def test_a_file_that_is_rewritten_after_it_was_skimmed_is_an_error(path, monkeypatch, kept):
    monkeypatch.setattr(mixing, "_LARGEST_BLOCK", 50_000)
    path.write_bytes(frame(*payloads([6000] * 100, 1000)))
    os.utime(path, (0, 0))
    batches = iter(Loader(path, 8, shuffle=1000))
    next(batches)
    path.write_bytes(frame(*payloads([6000] * kept, 2000)))
    with pytest.raises(lighttfr.TFRecordError, match="changed after it was opened"):
        next(islice(batches, 1, None))


def test_few_files_are_open_at_a_time_and_none_afterwards(tmp_path, monkeypatch):
    monkeypatch.setattr(skimming, "_MOST_OPEN_FILES", 5)
    for number, payload in enumerate(payloads(LARGE[:80])):
        (tmp_path / f"{number}").write_bytes(frame(payload))
    loader, before = Loader(tmp_path, 8, shuffle=1000), open_files()
    batches = iter(loader)
    next(batches)
    assert 0 < open_files() - before <= 5
    del batches
    assert open_files() == before
    assert sorted(number for number, _ in records(loader)) == list(range(80))
    assert open_files() == before
