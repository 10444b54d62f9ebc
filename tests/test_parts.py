"""`part=(i, n)`: each record exactly once, in parts of similar size."""

import io
import pickle

import numpy as np
import pytest
from support import PACKERS, flip, frame, header

import lighttfr
from lighttfr import Reader, RecordReader
from lighttfr._records import parts
from lighttfr._records.framing import find_headers, first_header


@pytest.mark.parametrize("seed", range(12))
def test_any_number_and_mix_of_files(tmp_path, seed):
    rng, payloads = np.random.default_rng(seed), []
    for number in range(rng.choice([1, 2, 5, 30])):
        own = [b"%08d" % (len(payloads) + n) + bytes(rng.integers(200)) for n in range(rng.choice([0, 1, 300, 900]))]
        (tmp_path / f"{number}").write_bytes(PACKERS[[None, "gzip", "zlib"][rng.integers(3)]](frame(*own)))
        payloads += own
    for count in (1, 2, 3, 7):
        assert [payload for part in RecordReader(tmp_path).split(count, share=False) for payload in part] == payloads
        shares = [list(RecordReader(tmp_path, part=(n, count))) for n in range(count)]
        assert sorted(payload for share in shares for payload in share) == payloads
        assert all(share == sorted(share) for share in shares)
        assert max(map(len, shares)) <= 1.3 * len(payloads) / count + 5


@pytest.mark.parametrize("steps", [0, 128])
def test_frames_inside_a_payload_are_no_records(path, monkeypatch, steps):
    monkeypatch.setattr(parts, "_ON_DISK", parts._ON_DISK._replace(exact_steps=steps))
    payloads = [frame(*[b"inner"] * 500) + b"%d" % number for number in range(40)]
    path.write_bytes(frame(*payloads))
    assert [payload for reader in RecordReader(path).split(9) for payload in reader] == payloads


@pytest.mark.filterwarnings("ignore::lighttfr.TFRecordWarning")
def test_parts_of_a_damaged_file(path):
    payloads = [b"%05d" % number for number in range(100)]
    for position in range(21 * 49, 21 * 51):
        path.write_bytes(flip(frame(*payloads), position))
        found = [payload for reader in RecordReader(path, on_error="skip").split(4) for payload in reader]
        assert found == payloads[: position // 21] + payloads[position // 21 + 1 :]


@pytest.mark.filterwarnings("ignore::lighttfr.TFRecordWarning")
@pytest.mark.parametrize("records", [3, 9])
@pytest.mark.parametrize("missing", [1, 100, 500])
@pytest.mark.parametrize("torn_tail", [b"", header(99)], ids=["whole", "torn"])
def test_bytes_that_are_missing_from_a_record_cost_no_other(path, records, missing, torn_tail):
    whole = frame(*[lighttfr.encode({"id": number, "pad": b"x" * 600}) for number in range(records)])
    hole = len(whole) // records + 50
    path.write_bytes(whole[:hole] + whole[hole + missing :] + torn_tail)
    intact = [0, *range(2, records)]
    for count in range(1, 20):
        assert [one["id"] for part in Reader(path, on_error="skip").split(count) for one in part] == intact
        loader = lighttfr.Loader(path, 1, shuffle=100, seed=count, on_error="skip")
        assert sorted(batch["id"][0] for batch in loader) == intact


def test_a_file_object_and_more_parts_than_records():
    shares = [list(RecordReader(io.BytesIO(frame(b"a", b"b")), part=(n, 5))) for n in range(5)]
    assert sorted(payload for share in shares for payload in share) == [b"a", b"b"]
    with pytest.raises(ValueError, match="0 <= i < n"):
        RecordReader(io.BytesIO(), part=(2, 2))


def test_all_parts_have_one_schema(path):
    lighttfr.save(path, {"x": [[1, 2]] + [1] * 99})
    readers = [pickle.loads(pickle.dumps(reader)) for reader in Reader(path).split(3)] + [Reader(path, part=(2, 3))]
    assert [next(iter(reader))["x"].ndim for reader in readers] == [1] * 4


@pytest.mark.parametrize("length", [0, 1, 300, 70_000])
@pytest.mark.parametrize("before", [b"", b"abc", b"\0", bytes(9), b"x\0\0\0\0y" * 5])
def test_the_first_header_is_found_after_any_bytes(before, length):
    data = before + header(length)
    assert first_header(data) == find_headers(np.frombuffer(data, np.uint8))[0] == len(before)
    assert first_header(data[:-1]) is None
