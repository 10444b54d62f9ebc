"""Files that other programs wrote."""

import hashlib
import json
import struct

import numpy as np
import pytest
from support import assert_same, loaded, saved, values_of

import lighttfr
from lighttfr import Ragged, example_pb2


def entries(corpus, *payloads):
    manifest = json.loads((corpus / "manifest.json").read_text())
    return [(corpus / entry["path"], entry) for entry in manifest if not payloads or entry["payload"] in payloads]


def test_counts_and_hashes(corpus):
    for path, entry in entries(corpus):
        digest = hashlib.sha256()
        for payload in lighttfr.RecordReader(path):
            digest.update(struct.pack("<Q", len(payload)) + payload)
        assert (lighttfr.count(path), digest.hexdigest()) == (entry["records"], entry["records_sha256"]), path
        assert lighttfr.verify(path) == lighttfr.Report(entry["records"], [])


def by_protobuf(payload):
    message = example_pb2.SequenceExample.FromString(payload)
    features = {name: values_of(feature) for name, feature in message.context.feature.items()}
    for name, steps in message.feature_lists.feature_list.items():
        features[name] = [value for step in steps.feature for value in values_of(step)]
    return {name: values for name, values in features.items() if values}


def flat(item):
    def values(value):
        if isinstance(value, Ragged):
            return values(value.values)
        return [value] if isinstance(value, bytes) else np.ma.compressed(value).tolist()

    return {name: found for name, value in item.items() if (found := values(value))}


def rows(columns):
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]


@pytest.mark.heavy
def test_every_way_of_reading_gives_protobufs_values(corpus):
    for path, _ in entries(corpus, "example", "sequence_example"):
        expected = [by_protobuf(payload) for payload in lighttfr.RecordReader(path)]
        reader, dataset, columns = lighttfr.Reader(path), lighttfr.Dataset(path), lighttfr.load(path)
        every = max(1, len(expected) // 300)
        batched = [row for batch in reader.batches(100) for row in rows(batch)]
        for items in (list(reader), batched, rows(columns), rows(dataset[:])):
            assert len(items) == len(expected)
            assert list(map(flat, items[::every])) == expected[::every], path
        assert [flat(dataset[index]) for index in range(0, len(dataset), every)] == expected[::every], path
        assert_same(loaded(saved(columns)), columns)
        assert_same(lighttfr.load(path, schema=reader.schema), columns)


def test_other_payloads_are_refused(corpus):
    for path, _ in entries(corpus, "other"):
        with pytest.raises(lighttfr.DecodeError, match="RecordReader"):
            lighttfr.load(path)
        for payload in lighttfr.RecordReader(path):
            with pytest.raises(lighttfr.DecodeError):
                lighttfr.decode(payload)


def test_tensors_inside_tensors(corpus):
    for payload in lighttfr.RecordReader(corpus / "speech-tensors/wav_dataset.tfrecord"):
        outer = lighttfr.parse_tensor(payload)
        assert (
            lighttfr.serialize_tensor([lighttfr.serialize_tensor(lighttfr.parse_tensor(t)) for t in outer]) == payload
        )
