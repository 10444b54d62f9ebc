"""Checks that the vectorised path and the record path read payloads alike. The tests and the fuzzer share it."""

import io
from contextlib import contextmanager
from itertools import pairwise
from unittest import mock

import numpy as np
from support import assert_same, frame

import lighttfr
from lighttfr._bytes import Spans, offsets_of
from lighttfr._read.layouts import Layouts
from lighttfr._wire import reference, tabular
from lighttfr._wire.decode import decode_block
from lighttfr._wire.lists import BlockLists
from lighttfr._wire.uniform import UniformDecoder


def check_lists(payloads):
    """Every record that the vectorised parser accepts has the lists that protobuf finds. Returns how many it took."""
    decoded = decode_block(Spans.of(payloads))
    if uniform := UniformDecoder().decode(Spans.of(payloads), None):
        assert_same(_features_by_record(uniform, len(payloads)), _features_by_record(decoded, len(payloads)))
    check_tabular(payloads)
    records = _features_by_record(decoded, len(payloads))
    steps_by_record = _feature_lists_by_record(decoded, len(payloads))
    mixed_lists = {key for key, lists in decoded.feature_lists.items() if lists is None}
    for row in np.setdiff1d(np.arange(len(payloads)), decoded.unusual):
        try:
            features, feature_lists = reference.parse(payloads[row])
        except lighttfr.DecodeError:
            assert decoded.mixed or mixed_lists, "only a mixed feature is left unread, and sends all to protobuf"
            continue
        actual = {name: stored for name, stored in records[row].items() if name not in decoded.mixed}
        assert_same(actual, {name: features[name] for name in features if name not in decoded.mixed})
        assert steps_by_record[row].keys() == feature_lists.keys() - mixed_lists
        for key, steps in steps_by_record[row].items():
            for step, expected in zip(steps, feature_lists[key], strict=True):
                # A step with no kind is an empty one.
                assert_same(step, step[:0] if expected is None else expected)
    return len(payloads) - len(decoded.unusual)


def check_tabular(payloads):
    """If the shortcut for tables takes these records, it finds what protobuf does. Returns whether it took them."""
    with mock.patch.object(tabular, "_FEWEST_RECORDS", 1):
        decoded = tabular.TabularDecoder().decode(Spans.of(payloads), None)
    if decoded is None:
        return False
    for payload, actual in zip(payloads, _features_by_record(decoded, len(payloads)), strict=True):
        features, feature_lists = reference.parse(payload)
        assert_same(actual, dict(sorted(features.items())))
        assert not feature_lists
    return True


def _each_list(lists):
    values = lists.values.to_list() if isinstance(lists.values, Spans) else lists.values
    return [values[start:stop] for start, stop in pairwise(offsets_of(lists.counts))]


def _features_by_record(decoded, count):
    records = [{} for _ in range(count)]
    for name, lists in decoded.lists.items():
        for row, stored in zip(lists.rows, _each_list(lists), strict=True):
            records[row][name] = stored
    for name, rows in decoded.kindless.items():
        for row in rows:
            records[row][name] = None
    return [dict(sorted(record.items())) for record in records]


def _feature_lists_by_record(decoded, count):
    records = [{} for _ in range(count)]
    for key, lists in decoded.feature_lists.items():
        if lists is not None:
            steps = _each_list(lists.steps) if lists.steps else []
            for row, (start, stop) in zip(lists.rows, pairwise(offsets_of(lists.counts)), strict=True):
                records[row][key] = steps[start:stop]
    return records


def check_values(payloads, schema=None):
    """The vectorised path gives what the record path gives, and a Reader what `decode` gives for each record alone."""
    results = _all_results(payloads, schema)
    with records_only():
        assert_same(results, _all_results(payloads, schema))

    alone = [_decode_or_none(payload, schema) for payload in payloads]
    if "refused" in results:
        assert None in alone
        return
    check_examples(results["examples"], [example for example in alone if example is not None])
    assert all(len(column) == 5 for batch in results["batches"][:-1] for column in batch.values())


def check_layouts(path, payloads, **options):
    """`Dataset[i]` gives the same values and errors with its cached layouts as without."""
    path.write_bytes(frame(*payloads))
    # A sample of one record leaves the most widening to the later ones.
    with mock.patch("lighttfr._read.schema.SAMPLE_RECORDS", 1):
        results = _each_record_or_error(path, options)
        with mock.patch.object(Layouts, "read_if_known", return_value=None):
            assert_same(results, _each_record_or_error(path, options))


def _each_record_or_error(path, options):
    dataset, results = lighttfr.Dataset(path, **options), []
    for number in range(len(dataset)):
        try:
            results.append(dataset[number])
        except lighttfr.TFRecordError as error:
            results.append(str(error))
    return results


def check_examples(examples, alone):
    """Examples from one source have the dtypes, shapes and bits of their records when each is decoded alone."""
    for actual, expected in zip(examples, alone, strict=True):
        assert all(len(actual[name]) == 0 for name in actual.keys() - expected.keys())
        for name, value in expected.items():
            assert_same(actual[name], _widened_like(actual[name], value, (other.get(name) for other in alone)))


def _widened_like(actual, value, values_in_all_records):
    """`value` after the only two changes that other records can force on it, if `actual` shows one."""
    if isinstance(actual, np.ndarray) and isinstance(value, np.generic | bytes | str):
        assert any(isinstance(other, np.ndarray) and other.ndim == 1 for other in values_in_all_records)
        return np.array([value], object) if type(value) in (bytes, str) else value.reshape(1)
    if isinstance(actual, lighttfr.Ragged) and isinstance(value, np.ndarray):
        width = value.shape[1] if value.ndim > 1 else 1
        steps = value.reshape(len(value) * width, *value.shape[2:])
        # Steps with no values have no dtype of their own.
        steps = steps if steps.size else steps.astype(actual.dtype)
        return lighttfr.Ragged(steps, np.arange(len(value) + 1) * width)
    return value


@contextmanager
def records_only():
    """A context in which every record counts as unusual, so that nothing is decoded vectorised."""

    def all_unusual(payloads, wanted):
        return BlockLists(unusual=np.arange(len(payloads.sizes), dtype=np.int64))

    with (
        mock.patch("lighttfr._read.decoder.decode_block", all_unusual),
        mock.patch.object(UniformDecoder, "decode", return_value=None),
        mock.patch.object(tabular.TabularDecoder, "decode", return_value=None),
    ):
        yield


def _all_results(payloads, schema):
    data, options = frame(*payloads), {"schema": schema, "on_error": "skip"}
    reader = lighttfr.Reader(io.BytesIO(data), **options)
    try:
        return {
            "batches": list(reader.batches(5)),
            "columns": lighttfr.load(io.BytesIO(data), **options),
            "examples": list(reader),
            "lost": [loss.offset for loss in reader.losses],
            "schema": reader.schema,
        }
    except lighttfr.SchemaError as error:
        return {"refused": error.index}


def _decode_or_none(payload, schema):
    try:
        return lighttfr.decode(payload, schema=schema)
    except lighttfr.TFRecordError:
        return None
