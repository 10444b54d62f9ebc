"""A cut at every byte and a flip at every byte, through reading, skipping and appending."""

import gzip
import io
import itertools
import os
import zlib

import numpy as np
import pytest
from support import PACKERS, flip, frame, header, read_until_error, ten_records

import lighttfr
from lighttfr import RecordReader, RecordWriter, TFRecordError
from lighttfr._records import framing

pytestmark = pytest.mark.filterwarnings("ignore::lighttfr.TFRecordWarning")

PAYLOADS = [b"first", b"", bytes(30), b"\xff" * 9, *ten_records()[:2]]
ENDS = list(itertools.accumulate(len(payload) + 16 for payload in PAYLOADS))


def skip(data, **options):
    reader = RecordReader(io.BytesIO(data), on_error="skip", **options)
    return list(reader), [(loss.offset, loss.size) for loss in reader.losses]


def flushed_file(compression):
    """A file with a flush after each record, and its size at each flush."""
    target, sizes = io.BytesIO(), []
    with RecordWriter(target, compression=compression) as writer:
        for payload in PAYLOADS:
            writer.write(payload)
            writer.flush()
            sizes.append(target.tell())
    return target.getvalue(), sizes


def append(path, data, compression):
    """The records after appending one to this content, which must then be one clean stream."""
    path.write_bytes(data)
    with RecordWriter(path, "a", compression=compression) as writer:
        writer.write(b"new")
    if compression:
        inflater = zlib.decompressobj(47)
        inflater.decompress(path.read_bytes())
        assert inflater.eof
        assert not inflater.unused_data
    assert list(path.parent.iterdir()) == [path]
    return list(RecordReader(path))


@pytest.mark.heavy
@pytest.mark.parametrize("compression", PACKERS)
@pytest.mark.parametrize("zeros", [0, 5, 4096])
def test_a_cut_at_every_byte(path, compression, zeros):
    whole, sizes = flushed_file(compression)
    for cut in range(len(whole) + 1):
        data = whole[:cut] + bytes(zeros)
        records, error = read_until_error(RecordReader(io.BytesIO(data)))
        assert records == PAYLOADS[: len(records)]
        assert len(records) >= sum(size <= cut for size in sizes)
        if not zeros:
            is_clean = cut in (0, len(whole)) or (not compression and cut in ENDS)
            assert error is None if is_clean else isinstance(error, lighttfr.TruncatedRecordError), cut
        assert skip(data)[0] == records
        assert append(path, data, compression) == [*records, b"new"], cut


@pytest.mark.heavy
def test_a_flip_at_every_byte_costs_that_record_alone(path):
    whole = frame(*PAYLOADS)
    for position, bit in itertools.product(range(len(whole)), (0, 7)):
        data, hit = flip(whole, position, bit), int(np.searchsorted(ENDS, position, "right"))
        records, error = read_until_error(RecordReader(io.BytesIO(data)))
        assert (records, type(error)) == (PAYLOADS[:hit], lighttfr.CorruptRecordError)
        assert skip(data) == (PAYLOADS[:hit] + PAYLOADS[hit + 1 :], [([0, *ENDS][hit], len(PAYLOADS[hit]) + 16)])
        with pytest.raises(lighttfr.CorruptRecordError, match="repair"):
            append(path, data, None)
        assert path.read_bytes() == data


@pytest.mark.heavy
@pytest.mark.parametrize("compression", ["gzip", "zlib"])
def test_a_flip_at_every_compressed_byte(path, compression):
    whole, sizes = flushed_file(compression)
    for position, bit in itertools.product(range(len(whole)), (0, 5)):
        data = flip(whole, position, bit)
        records, error = read_until_error(RecordReader(io.BytesIO(data)))
        before = sum(size <= position for size in sizes)
        assert records[:before] == PAYLOADS[:before]
        assert error or records == PAYLOADS
        salvaged, losses = skip(data)
        # A damaged stream can repeat an earlier record whole, which only the stream's own checksum shows.
        assert set(salvaged) <= set(PAYLOADS)
        assert (salvaged[: len(records)], bool(losses)) == (records, bool(error))
        try:
            after = append(path, data, compression)
        except TFRecordError:
            assert path.read_bytes() == data
        else:
            assert after == [*salvaged, b"new"]


def test_a_torn_record_with_whole_ones_after_it():
    torn = frame(b"t" * 100)
    for kept, later in itertools.product(range(1, len(torn)), (1, 3, 10)):
        payloads = [b"later%d" % number for number in range(later)]
        assert skip(frame(b"a") + torn[:kept] + frame(*payloads)) == ([b"a", *payloads], [(17, kept)])


def test_frames_inside_a_damaged_record_are_not_returned():
    outer = frame(frame(b"inner", b"frames"))
    for position in range(len(outer)):
        assert skip(frame(b"a") + flip(outer, position) + frame(b"b")) == ([b"a", b"b"], [(17, len(outer))])


def test_zeros_in_the_middle_and_at_the_end():
    data = frame(*ten_records())
    assert skip(data + bytes(5_000_000) + data + bytes(4096)) == (
        ten_records() * 2,
        [(len(data), 5_000_000), (2 * len(data) + 5_000_000, 4096)],
    )
    with pytest.raises(lighttfr.CorruptRecordError, match="zeros"):
        lighttfr.count(io.BytesIO(data + bytes(4096)))


@pytest.mark.parametrize("unit", [header(599_996), header(599_996) + frame(b"12345678")])
def test_overlapping_claims_take_linear_work(monkeypatch, unit):
    checked, crc = [], framing._crc32c()
    monkeypatch.setattr(framing, "_crc32c", lambda: lambda data: checked.append(len(data)) or crc(data))
    data = unit * 3000 + bytes(600_000) + frame(b"last")
    assert skip(data)[0][-1] == b"last"
    assert sum(checked) < 3000 * 600_000 / 5


def test_a_damaged_stream_keeps_all_before_the_damage():
    payloads = [np.random.default_rng(number).bytes(500) for number in range(2000)]
    packer = zlib.compressobj(wbits=31)
    data = packer.compress(frame(*payloads)) + packer.flush(zlib.Z_SYNC_FLUSH) + b"\xff" * 100
    assert skip(data) == (payloads, [(2000 * 516, 100)])


def test_skipping_warns_and_verify_and_repair_report(tmp_path):
    start, damaged = len(frame(*ten_records()[:3])), tmp_path / "damaged"
    damaged.write_bytes(data := flip(frame(*ten_records()), start + 20))
    reader = lighttfr.Reader(damaged, on_error="skip")
    for _ in range(2):
        with pytest.warns(lighttfr.TFRecordWarning, match=f"offset {start}") as caught:
            assert [item["id"] for item in reader] == [0, 1, 2, 4, 5, 6, 7, 8, 9]
        assert len(caught) == 1
    loss = lighttfr.Loss(str(damaged), start, start // 3, "the payload fails its checksum")
    assert reader.losses == [loss]
    assert lighttfr.verify(damaged) == lighttfr.repair(damaged, tmp_path / "b.gz") == lighttfr.Report(9, [loss])
    assert gzip.decompress((tmp_path / "b.gz").read_bytes()) == frame(*ten_records()[:3], *ten_records()[4:])
    # On Windows a symbolic link takes a privilege, and Wine only pretends to make one.
    (os.symlink if os.name == "posix" else os.link)(damaged, tmp_path / "link")
    for source, target in [(damaged, damaged), (damaged, tmp_path / "link"), (tmp_path / "dam*", damaged)]:
        with pytest.raises(TFRecordError, match="never overwrites"):
            lighttfr.repair(source, target)
    assert damaged.read_bytes() == data
