"""Sources whose shape works against vectorising: many tiny files, and features that change one by one."""

import io
from unittest import mock

import numpy as np
import pytest
from support import assert_same, example, flip, frame, read_until_error, saved, sequence_example

import lighttfr
from lighttfr import Dataset, Reader
from lighttfr._read.decoder import Decoder


def counting_decodes():
    return mock.patch.object(Decoder, "_decode", autospec=True, side_effect=Decoder._decode)


def tiny_files(folder, count=40):
    paths = [folder / f"{number}.tfrecord" for number in range(count)]
    for number, path in enumerate(paths):
        path.write_bytes(frame(*(sequence_example({"id": [3 * number + n]}, {"s": [[n]] * 2}) for n in range(3))))
    return paths


def test_tiny_files_are_decoded_together(tmp_path):
    tiny_files(tmp_path)
    with counting_decodes() as decode:
        assert [item["id"] for item in Reader(tmp_path)] == list(range(120))
    assert decode.call_count == 1


@pytest.mark.parametrize("damage", [lambda data: flip(data, len(data) - 5), lambda data: data[:-3]])
def test_damage_among_tiny_files_comes_in_its_turn_with_its_place(tmp_path, damage):
    paths = tiny_files(tmp_path)
    whole = paths[7].read_bytes()
    paths[7].write_bytes(damage(whole))
    items, error = read_until_error(Reader(paths))
    assert (len(items), error.path, error.index, error.offset) == (23, str(paths[7]), 2, len(whole) // 3 * 2)


def test_a_bad_payload_among_tiny_files_keeps_its_place(tmp_path):
    paths = tiny_files(tmp_path)
    first = frame(example(id=[21]))
    paths[7].write_bytes(first + frame(b"\xff"))
    items, error = read_until_error(Reader(paths))
    assert (len(items), error.path, error.index, error.offset) == (22, str(paths[7]), 1, len(first))


def late_changes(count=30):
    rows = np.arange(1500, dtype=np.int64)
    gaps = {f"gap{n}": np.ma.masked_array(rows, rows == 1010 + 7 * n) for n in range(count)}
    return gaps | {f"new{n}": np.ma.masked_array(rows, rows < 1013 + 11 * n) for n in range(count)}


@pytest.mark.parametrize("size", [pytest.param(1, marks=pytest.mark.heavy), 16, 100, 2000])
def test_features_that_come_and_go_change_with_the_very_batch_and_are_decoded_once(size):
    columns = late_changes()
    with counting_decodes() as decode:
        batches = list(Reader(io.BytesIO(saved(columns))).batches(size))
    assert decode.call_count == 2
    for number, batch in enumerate(batches):
        start, stop = number * size, (number + 1) * size
        expected = {
            name: column[start:stop] if column.mask[:stop].any() else column.data[start:stop]
            for name, column in columns.items()
            if not column.mask[:stop].all()
        }
        assert_same(batch, expected)


def test_examples_of_features_that_come_and_go_are_decoded_once():
    columns = late_changes()
    reader = Reader(io.BytesIO(saved(columns)))
    with counting_decodes() as decode:
        names = [set(item) for item in reader]
    assert decode.call_count == 2
    assert names == [{name for name, column in columns.items() if not column.mask[row]} for row in range(1500)]
    assert all(field.optional for field in reader.schema.values())


def test_random_records_in_bulk_from_several_files(tmp_path):
    paths = tiny_files(tmp_path)
    order = np.concatenate([np.random.default_rng(0).integers(120, size=200), np.arange(10, 50), [7, 7]])
    assert Dataset(paths)[order]["id"].tolist() == order.tolist()
    paths[20].write_bytes(flip(paths[20].read_bytes(), 20))
    with pytest.raises(lighttfr.CorruptRecordError) as caught:
        Dataset(paths)[np.arange(100)]
    assert (caught.value.path, caught.value.index) == (str(paths[20]), 0)
