"""`Reader` and its batches, and that every other way of reading gives the same values."""

import io

import numpy as np
import pytest
from agreement import check_examples
from support import (
    DTYPES,
    assert_same,
    example,
    frame,
    loaded,
    random_bits,
    read_until_error,
    saved,
    seeds,
    unframe,
    written,
)

import lighttfr
from lighttfr import Dataset, DecodeError, Field, Ragged, Reader, decode
from lighttfr._records.pacing import Pace


@pytest.mark.parametrize("size", [1, 7, 1000, 30_000, 50_000])
def test_batches_of_any_size_over_blocks_and_files(size):
    total = 50 if size == 1 else 20_000
    data = saved({"id": np.arange(total), "pad": np.zeros((total, 30), np.float32)})
    for drop_last in (False, True):
        batches = list(Reader([io.BytesIO(data), io.BytesIO(data)]).batches(size, drop_last))
        assert {len(batch["pad"]) for batch in batches[: None if drop_last else -1]} <= {size}
        count = 2 * total // size * size if drop_last else 2 * total
        assert [i for batch in batches for i in batch["id"].tolist()] == [*range(total), *range(total)][:count]


@pytest.mark.parametrize("size", [32, 500])
def test_batches_of_records_that_vary_in_size(path, size):
    lengths = np.random.default_rng(0).integers(1, 1000, 5000)
    rows = Ragged(np.arange(lengths.sum(), dtype=np.float32), np.cumsum([0, *lengths]))
    lighttfr.save(path, {"x": rows})
    batches = [batch["x"] for batch in Reader(path).batches(size)]
    assert {len(batch) for batch in batches[:-1]} == {size}
    assert_same(np.concatenate([batch.values for batch in batches]), rows.values)

    path.write_bytes(path.read_bytes()[:-1])
    before_error, _ = read_until_error(Reader(path).batches(size))
    assert sum(len(batch["x"]) for batch in before_error) == 4999


def test_only_the_batches_that_span_two_files_are_pieced_together(tmp_path):
    audio = np.random.default_rng(0).random((1003, 16_000), np.float32)
    paths = [tmp_path / name for name in "abc"]
    for path, rows in zip(paths, np.split(audio, [3, 500]), strict=True):
        lighttfr.save(path, {"audio": rows})
    ends = np.cumsum([len(block) for block in Reader(paths)._start_pass(lambda: Pace(32))[0]])
    assert len(ends) > 6 and ends[ends % 32 != 0].tolist() == [3, 500, 1003]
    assert_same(np.concatenate([batch["audio"] for batch in Reader(paths).batches(32)]), audio)


@pytest.mark.parametrize("sizes", [[4], [0, 1, 4, 9]])
def test_short_strings_keep_their_trailing_nuls(sizes):
    strings = [bytes([number % 3] * size) for number in range(60) for size in sizes]
    assert loaded(saved({"x": strings}))["x"].tolist() == strings


def test_batches_bounded_by_bytes():
    data = saved({"x": [b"tiny"] * 3000 + [bytes(1 << 20)] * 40})
    sizes = [len(batch["x"]) for batch in Reader(io.BytesIO(data)).batches(10**6, max_bytes=1 << 22)]
    assert sum(sizes) == 3040
    assert max(sizes[0] - 3000, *sizes[1:]) <= 12


def test_an_empty_file():
    assert (loaded(b""), list(Reader(io.BytesIO())), Reader(io.BytesIO()).schema) == ({}, [], {})
    assert_same(loaded(b"", schema={"x": Field("int8", (2,))}), {"x": np.zeros((0, 2), np.int8)})
    assert saved({"x": np.zeros((0, 3))}) == saved({}) == b""


@pytest.mark.parametrize(
    "payload",
    [b"plain text", lighttfr.serialize_tensor(np.arange(3)), bytes.fromhex("09 0000000000000000 1a05") + b"brain"],
)
def test_other_payloads_point_to_record_reader(payload):
    with pytest.raises(DecodeError, match="RecordReader"):
        decode(payload)
    data = frame(*[example(x=[1])] * 20, payload, example(x=[2]))
    examples, error = read_until_error(Reader(io.BytesIO(data)))
    assert (len(examples), type(error), error.index) == (20, DecodeError, 20)
    reader = Reader(io.BytesIO(data), on_error="skip")
    with pytest.warns(lighttfr.TFRecordWarning, match="not an Example"):
        assert [item["x"] for item in reader] == [1] * 20 + [2]
    assert [(loss.offset, loss.size) for loss in reader.losses] == [(error.offset, len(payload) + 16)]


def test_a_pass_that_was_closed_does_not_end_quietly():
    with Reader(io.BytesIO(saved({"x": np.arange(100_000)}))) as reader:
        batches = reader.batches(np.int16(1000))
        next(batches)
    with pytest.raises(ValueError, match="closed"):
        list(batches)


@pytest.mark.parametrize("drop_last", [False, True])
def test_the_records_before_an_error_make_a_last_batch(drop_last):
    data = frame(*[example(x=[1])] * 25, b"plain text")
    batches, error = read_until_error(Reader(io.BytesIO(data)).batches(10, drop_last))
    assert [len(batch["x"]) for batch in batches] == ([10, 10] if drop_last else [10, 10, 5])
    assert error.index == 25


def random_source(rng, count, with_steps):
    """A file with a feature for each form that a column can take, and a schema that declares some of them."""
    dtypes = {name: DTYPES[rng.integers(len(DTYPES))] for name in ("scalar", "matrix", "ragged", "gaps", "images")}

    def record():
        values = {
            "scalar": random_bits(rng, dtypes["scalar"], ())[()],
            "matrix": random_bits(rng, dtypes["matrix"], (2, 3)),
            "ragged": random_bits(rng, dtypes["ragged"], (rng.integers(4), 2)),
            "gaps": random_bits(rng, dtypes["gaps"], (2,)) if rng.random() < 0.7 else None,
            "images": random_bits(rng, dtypes["images"], rng.integers(1, 4, 2)),
            "text": rng.bytes(rng.integers(4)).hex(),
            "flat": rng.integers(100, size=4),
            "label": int(rng.integers(10)) if rng.random() < 0.7 else None,
        }
        return values | ({"steps": rng.random((rng.integers(1, 4), 2))} if with_steps else {})

    data = written([record() for _ in range(count)], schema={"steps": Field(sequence=True)} if with_steps else None)
    return data, {"flat": Field("uint8", (2, 2)), "label": Field("int32", (), default=-1)}


def rows_of(columns, rows):
    return {name: column[rows] for name, column in columns.items()}


def check_columns_hold(columns, examples):
    for name, column in columns.items():
        assert len(column) == len(examples)
        for row, item in enumerate(examples):
            if not isinstance(column, np.ma.MaskedArray):
                assert_same(column[row], item[name])
            elif name in item:
                assert not column.mask[row].any()
                assert_same(column.data[row], item[name])
            else:
                assert column.mask[row].all()


@pytest.mark.filterwarnings("ignore:.*too large for float32")
@pytest.mark.parametrize("seed", seeds(16, light=4))
def test_all_ways_of_reading_agree(path, seed):
    rng, count = np.random.default_rng(seed), 50
    data, schema = random_source(rng, count, with_steps=seed % 4 == 3)
    path.write_bytes(data)
    options = {
        "schema": schema if seed % 2 else None,
        "features": ["gaps", "label", "ragged"] if seed % 3 == 2 else None,
    }
    examples, columns = list(Reader(path, **options)), lighttfr.load(path, **options)
    assert isinstance(columns["ragged"], Ragged)
    check_examples(examples, [decode(payload, **options) for payload in unframe(data)])
    check_columns_hold(columns, examples)

    for size in (1, 3, 16, count, 1000):
        expected = [rows_of(columns, slice(start, start + size)) for start in range(0, count, size)]
        assert_same(list(Reader(path, **options).batches(size)), expected)
    assert_same(list(lighttfr.follow(path, timeout=0, **options)), examples)
    assert_same([item for index in range(3) for item in Reader(path, part=(index, 3), **options)], examples)
    assert_same([item for part in Reader(path, **options).split(4) for item in part], examples)

    dataset = Dataset(path, **options)
    assert dataset.schema == Reader(path, **options).schema
    assert_same(list(dataset), examples)
    assert_same([dataset[index] for index in range(count)], examples)
    for indexes in (rng.integers(count, size=3), rng.integers(count, size=40)):
        assert_same(dataset.__getitems__(indexes), [examples[index] for index in indexes])
        assert_same(dataset[indexes], rows_of(columns, indexes))


def test_large_records_that_are_read_ahead_come_before_the_error_behind_them(tmp_path):
    path, records = tmp_path / "large.tfrecord", np.arange(300, dtype=np.float32)[:, None].repeat(16_000, axis=1)
    lighttfr.save(path, {"x": records})
    damaged = bytearray(path.read_bytes())
    damaged[len(damaged) // 300 * 250 + 100] ^= 1
    path.write_bytes(damaged)
    examples, error = read_until_error(lighttfr.Reader(path))
    assert_same(np.stack([example["x"] for example in examples]), records[:250])
    assert (type(error), error.index) == (lighttfr.CorruptRecordError, 250)


def test_examples_lack_just_the_features_that_their_records_lack():
    rng = np.random.default_rng(0)
    records = [
        {
            "f": np.float32(n),
            "m": np.full((2, 2), n),
            "r": np.arange(2 + n % 3),
            "s": f"{n}",
            "t": np.datetime64(n, "s"),
        }
        for n in range(200)
    ]
    records = [{name: value for name, value in record.items() if rng.random() < 0.9} for record in records]
    assert_same(list(Reader(io.BytesIO(written(records)))), records)


@pytest.mark.parametrize("count", [1, 2, 7])
def test_a_few_long_records_of_one_size(count):
    columns = {"audio": np.random.default_rng(0).random((count, 20_000), np.float32), "label": np.arange(count)}
    assert_same(loaded(saved(columns)), columns)
