"""Framing and compression: payloads in and out, and files that are damaged or are something else."""

import gzip
import io
import pickle
import subprocess
import sys
import zlib

import numpy as np
import pytest
from support import PACKERS, Trickle, flip, frame, header, read_until_error, ten_records

import lighttfr
from lighttfr import CorruptRecordError, RecordReader, RecordWriter, TruncatedRecordError


def write(payloads, **options):
    target = io.BytesIO()
    with RecordWriter(target, **options) as writer:
        for payload in payloads:
            writer.write(payload)
    return target.getvalue()


def read(data, **options):
    return read_until_error(RecordReader(io.BytesIO(data), **options))


@pytest.mark.parametrize(
    ("payloads", "compression", "expected"),
    [
        ([], None, ""),
        ([b""], None, "0000000000000000 29039807 d8ea82a2"),
        ([b"hello"], None, "0500000000000000 eab2043e 68656c6c6f bb1f1c19"),
        ([], "GZIP", "1f8b0800000000000003 03 000000000000000000"),
        ([], "zlib", "789c030000000001"),
    ],
)
def test_bytes_are_tensorflows(payloads, compression, expected):
    assert write(payloads, compression=compression) == bytes.fromhex(expected)
    assert read(bytes.fromhex(expected)) == (payloads, None)


@pytest.mark.heavy
@pytest.mark.parametrize("compression", PACKERS)
def test_payloads_of_all_sizes_cross_blocks(path, compression):
    rng = np.random.default_rng(0)
    payloads = [rng.bytes(size) for size in [0, 1, 3_000_000, *rng.integers(0, 300, 20_000), 40_000, 0]]
    with RecordWriter(path, compression=compression, compression_level=1) as writer:
        for payload in payloads:
            writer.write(payload)
    unpack = {None: bytes, "gzip": gzip.decompress, "zlib": zlib.decompress}[compression]
    assert unpack(path.read_bytes()) == frame(*payloads)
    assert list(RecordReader(path)) == payloads
    assert lighttfr.count(path) == len(payloads)
    assert RecordReader(path).compressions == [compression]


@pytest.mark.parametrize("compression", PACKERS)
def test_a_stream_that_gives_one_byte_at_a_time(compression):
    reader = RecordReader(Trickle(PACKERS[compression](frame(*ten_records()))))
    assert reader.compressions == [compression]
    assert list(reader) == ten_records()
    with pytest.raises(lighttfr.TFRecordError, match="read already"):
        list(reader)


def test_file_objects_stay_open_and_are_read_from_where_they_stand():
    target = io.BytesIO(b"skip")
    target.seek(4)
    with RecordWriter(target) as writer:
        writer.write(bytearray(b"a"))
        writer.write(memoryview(np.arange(2, dtype="<u2")))
    target.seek(4)
    reader = RecordReader(target)
    assert list(reader) == list(reader) == [b"a", b"\0\0\1\0"]
    assert not target.closed


@pytest.mark.parametrize(("name", "start"), [("a.gz", b"\x1f\x8b"), ("a.ZZ", b"x\x9c"), ("a.zlib", b"x\x9c")])
def test_the_suffix_chooses_and_the_option_overrides(tmp_path, name, start):
    lighttfr.save(tmp_path / name, {"x": [1]})
    assert (tmp_path / name).read_bytes().startswith(start)
    for none in (None, ""):
        lighttfr.save(tmp_path / name, {"x": [1]}, compression=none)
        assert RecordReader(tmp_path / name).compressions == [None]
        assert lighttfr.count(tmp_path / name) == 1


@pytest.mark.parametrize("options", [{"compression": "zstd"}, {"compression_level": 12}, {"mode": "r"}])
def test_a_bad_option_leaves_the_file_alone(path, options):
    path.write_bytes(b"old")
    with pytest.raises(ValueError, match="must be"):
        RecordWriter(path, **options)
    assert path.read_bytes() == b"old"


def test_mode_x_and_closing(path):
    writer = RecordWriter(path, "x")
    writer.close()
    writer.close()
    with pytest.raises(ValueError, match="closed"):
        writer.write(b"")
    with pytest.raises(FileExistsError):
        RecordWriter(path, "x")
    with pytest.raises(FileExistsError):
        lighttfr.save(path, {"x": [1]}, mode="x")


@pytest.mark.parametrize("length", [376, 24_184, 35_615, 40_056, 55_928, 559_903])
def test_a_plain_file_that_starts_like_a_compressed_one(length):
    assert read(frame(bytes(length), b"x")) == ([bytes(length), b"x"], None)


@pytest.mark.parametrize("compression", ["gzip", "zlib"])
def test_joined_members_with_an_empty_one_between(compression):
    pack, data = PACKERS[compression], frame(*ten_records())
    assert read(pack(data[:101]) + pack(b"") + pack(data[101:])) == (ten_records(), None)


def test_a_flipped_payload_bit_is_named(path):
    start = len(frame(*ten_records()[:3]))
    path.write_bytes(flip(frame(*ten_records()), start + 20))
    for reader in (RecordReader(path), lighttfr.Reader(path)):
        records, error = read_until_error(reader)
        assert len(records) == 3
        assert isinstance(error, CorruptRecordError)
        assert (error.path, error.index, error.offset) == (str(path), 3, start)
        assert f"{path}, record 3, offset {start}" in str(error)
    batches, error = read_until_error(lighttfr.Reader(path).batches(2))
    assert [batch["id"].tolist() for batch in batches] == [[0, 1], [2]]
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), str(copy), copy.offset) == (CorruptRecordError, str(error), start)


def test_the_same_damage_in_two_records_does_not_cancel():
    size = len(frame(b"equal"))
    for second in range(1, 40):
        records, error = read(flip(flip(frame(*[b"equal"] * 40), 13), second * size + 13))
        assert records == []
        assert isinstance(error, CorruptRecordError)


@pytest.mark.parametrize("length", [2**30, 2**31, 2**64 - 1])
def test_a_huge_length_is_refused(length):
    records, error = read(frame(b"a") + header(length) + b"data")
    assert records == [b"a"]
    assert isinstance(error, TruncatedRecordError if length < 2**31 else CorruptRecordError)
    assert isinstance(read(flip(frame(*ten_records()), 6))[1], CorruptRecordError)


def test_a_wrong_stream_checksum_comes_after_the_records():
    records, error = read(flip(gzip.compress(frame(*ten_records())), -6))
    assert records == ten_records()
    assert isinstance(error, CorruptRecordError)


def npy():
    np.save(target := io.BytesIO(), np.arange(9))
    return target.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n",
        b"<!DOCTYPE html><html>404</html>",
        npy(),
        ten_records()[0],
        b"hello\n",
        gzip.compress(b"a,b\n1,2\n3,4\n5,6\n"),
    ],
)
def test_other_files_are_said_not_to_be_tfrecords(path, content):
    path.write_bytes(content)
    for opener in (lighttfr.count, lighttfr.load, lighttfr.Dataset):
        with pytest.raises(CorruptRecordError, match="not a TFRecord file"):
            opener(path)


def test_wrong_arguments_say_what_is_right(path):
    path.write_bytes(b"")
    with open(path) as text, pytest.raises(TypeError, match="'rb'"):
        RecordReader(text)
    with pytest.raises(TypeError, match="BytesIO"):
        RecordReader(frame(b"a"))
    with RecordWriter(path) as writer, pytest.raises(TypeError, match="Writer takes dicts"):
        writer.write({"x": 1})


def test_three_processes_write_the_same_bytes(tmp_path):
    script = "import lighttfr, sys; lighttfr.save(sys.argv[1], {name: [1.5, 2] for name in {'a', 'ab', 'b', 'c/d'}})"
    for number in range(3):
        subprocess.run([sys.executable, "-c", script, tmp_path / f"{number}.gz"], check=True)
    assert len({path.read_bytes() for path in tmp_path.iterdir()}) == 1
