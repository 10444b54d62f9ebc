"""A reader never mixes two versions of a file, and never takes a shrunken file for a finished one."""

import os
import pickle
import threading
from dataclasses import replace

import numpy as np
import pytest
from support import read_until_error

import lighttfr
from lighttfr import Dataset, Reader, RecordReader, TFRecordError, TFRecordWarning, TruncatedRecordError, Writer

names = pytest.mark.parametrize("name", ["a.tfrecord", "a.tfrecord.gz"])
PADS = np.random.default_rng(0).integers(0, 256, (3000, 4000), np.uint8)


def columns(version, records=3000):
    """Several blocks' worth, compressed too."""
    return {"version": np.full(records, version), "pad": PADS[np.arange(records) % len(PADS)]}


def rewrite_in_place(path, *arguments):
    with Writer(path, compression_level=0) as writer:
        writer.write_batch(columns(*arguments))


def is_refused_as_changed(error):
    return isinstance(error, TFRecordError) and "the file changed" in str(error)


@names
@pytest.mark.parametrize("share", [0, 0.9])
@pytest.mark.parametrize("as_object", [False, True])
def test_a_file_that_shrinks_during_a_pass_is_truncated(tmp_path, name, share, as_object):
    path = tmp_path / name
    rewrite_in_place(path, 0)
    with open(path, "rb") as file:
        records = iter(RecordReader(file if as_object else path))
        frame = len(next(records)) + 16
        os.truncate(path, int(3000 * share) * frame)
        assert isinstance(read_until_error(records)[1], TruncatedRecordError)


@names
@pytest.mark.parametrize("records", [3000, 4000])
def test_a_file_that_is_rewritten_during_a_pass_is_refused(tmp_path, name, records):
    rewrite_in_place(tmp_path / name, 0)
    batches = Reader(tmp_path / name).batches(10)
    next(batches)
    rewrite_in_place(tmp_path / name, 1, records)
    rest, error = read_until_error(batches)
    assert isinstance(error, TFRecordError)
    assert not any(batch["version"].any() for batch in rest)


def test_a_pass_reads_what_a_growing_file_held_at_its_start(path):
    with Writer(path) as writer:
        writer.write_batch(columns(0))
        writer.flush()
        reader = Reader(path)
        examples = iter(reader)
        next(examples)
        writer.write_batch(columns(1, 10))
        writer.flush()
        assert [example["version"] for example in examples] == [0] * 2999
        assert sum(1 for _ in reader) == 3010


def test_appending_at_the_same_moment_is_never_taken_for_a_rewrite(path):
    with Writer(path) as writer:
        writer.write_batch({"id": range(10)})
        writer.flush()
        dataset = Dataset(path)
        appender = threading.Thread(target=lambda: [(writer.write({"id": -1}), writer.flush()) for _ in range(500)])
        appender.start()
        while appender.is_alive():
            assert dataset[9]["id"] == 9


@pytest.mark.parametrize("records", [0, 5, 9])
def test_a_pass_refuses_a_later_file_that_has_changed(tmp_path, records):
    for name in "ab":
        lighttfr.save(tmp_path / name, columns(0, 5))
    payloads = iter(RecordReader(tmp_path))
    next(payloads)
    os.utime(tmp_path / "a")
    lighttfr.save(tmp_path / "b", columns(1, records))
    os.utime(tmp_path / "b", (0, 0))
    rest, error = read_until_error(payloads)
    assert (len(rest), is_refused_as_changed(error), error.path) == (4, True, str(tmp_path / "b"))


@names
@pytest.mark.parametrize("count", [1, 3])
def test_parts_read_the_version_that_was_split(tmp_path, name, count):
    path = tmp_path / name
    lighttfr.save(path, columns(0, 90))
    parts = pickle.loads(pickle.dumps(Reader(path).split(count)))
    lighttfr.save(path, columns(1, 90))
    assert all(is_refused_as_changed(read_until_error(part)[1]) for part in parts)
    os.truncate(path, 0)
    assert all(isinstance(read_until_error(part)[1], TruncatedRecordError) for part in parts)


def test_on_another_machine_a_copy_of_the_file_will_do(path):
    lighttfr.save(path, columns(0, 9))
    dataset = Dataset(path)
    (file,) = dataset._records.files
    dataset._records.files = [replace(file, version=replace(file.version, machine="elsewhere"))]
    lighttfr.save(path, columns(0, 9))
    assert dataset[8]["version"] == 0
    dataset.close()
    lighttfr.save(path, columns(1, 9))
    with pytest.raises(TFRecordError, match="the file changed"):
        dataset[8]


@names
@pytest.mark.parametrize("records", [40, 80, 120])
@pytest.mark.parametrize("in_place", [False, True])
def test_a_dataset_gives_what_it_opened_or_says_that_it_changed(tmp_path, name, records, in_place):
    if os.name == "nt" and not in_place:
        pytest.skip("Windows does not let a file be replaced while a Dataset has it open")
    lighttfr.save(tmp_path / name, columns(0, 80), shards=40)
    dataset = Dataset(tmp_path)
    assert not dataset[:]["version"].any()
    if in_place:
        for path in dataset.paths:
            rewrite_in_place(path, 1, records // 40)
    else:
        lighttfr.save(tmp_path / name, columns(1, records), shards=40)
    for number in range(79, 0, -11):
        try:
            assert dataset[number]["version"] == 0
        except TFRecordError as error:
            assert is_refused_as_changed(error)
    examples, error = read_until_error(dataset)
    assert (examples, is_refused_as_changed(error)) == ([], True)


def test_a_dataset_keeps_its_length_under_an_append(path):
    lighttfr.save(path, {"id": range(10)})
    dataset = Dataset(path)
    with Writer(path, "a") as writer:
        assert dataset[9]["id"] == 9
        writer.write_batch({"id": range(10, 15)})
    assert [example["id"] for example in dataset] == dataset[:]["id"].tolist() == list(range(10))


def test_a_compressed_file_that_is_appended_to_is_not_called_damaged(tmp_path):
    lighttfr.save(tmp_path / "a.gz", {"id": range(10)})
    dataset = Dataset(tmp_path / "a.gz")
    lighttfr.save(tmp_path / "a.gz", {"id": range(10, 15)}, mode="a")
    with pytest.raises(TFRecordError, match="the file changed"):
        dataset[9]


@pytest.mark.parametrize("parts", [None, "before", "after"])
def test_skipping_takes_a_deleted_shard_for_a_loss(tmp_path, parts):
    lighttfr.save(tmp_path / "a", {"id": range(9)}, shards=3)
    strict, reader = Reader(tmp_path), Reader(tmp_path, on_error="skip")
    readers = reader.split(2) if parts == "before" else [reader]
    os.unlink(reader.paths[1])
    readers = reader.split(2) if parts == "after" else readers
    with pytest.warns(TFRecordWarning, match="deleted"):
        assert [example["id"] for part in readers for example in part] == [0, 1, 2, 6, 7, 8]
    assert {loss.path for part in readers for loss in part.losses} == {reader.paths[1]}
    with pytest.raises(FileNotFoundError):
        list(strict)


def test_skipping_takes_the_rest_of_a_changed_file_for_a_loss(path):
    rewrite_in_place(path, 0)
    size, reader = path.stat().st_size, RecordReader(path, on_error="skip")
    payloads = iter(reader)
    frame = len(next(payloads)) + 16
    os.truncate(path, 0)
    with pytest.warns(TFRecordWarning, match="the file changed"):
        read = (1 + len(list(payloads))) * frame
    assert [(loss.offset, loss.size) for loss in reader.losses] == [(read, size - read)]
