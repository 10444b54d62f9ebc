"""Checks that the array steps and protobuf read payloads alike. The tests and the fuzzer share it."""

import io

import numpy as np
from support import assert_same, frame

import lighttfr
from lighttfr._bytes import Spans, offsets_of
from lighttfr._wire import reference
from lighttfr._wire.decode import decode_block


def check_lists(payloads):
    """Every record that the array steps accept has the lists that protobuf finds. Returns how many they accepted."""
    decoded = decode_block(Spans.of(payloads))
    records = [{} for _ in payloads]
    for name, lists in decoded.lists.items():
        values = lists.values.to_list() if isinstance(lists.values, Spans) else lists.values
        cuts = offsets_of(lists.counts)
        for row, start, stop in zip(lists.rows, cuts, cuts[1:], strict=False):
            records[row][name] = values[start:stop]
    for name, rows in decoded.kindless.items():
        for row in rows:
            records[row][name] = None
    for row in np.setdiff1d(np.arange(len(payloads)), decoded.unusual):
        try:
            features, feature_lists = reference.parse(payloads[row])
        except lighttfr.DecodeError:
            assert decoded.mixed, "only a mixed feature is left unread, and sends every record to protobuf"
            continue
        assert not feature_lists
        actual = {name: records[row][name] for name in sorted(records[row]) if name not in decoded.mixed}
        assert_same(actual, {name: features[name] for name in features if name not in decoded.mixed})
    return len(payloads) - len(decoded.unusual)


def check_values(payloads):
    """A Reader gives each record the values that `decode` gives it alone, and refuses the same records."""
    expected = []
    for payload in payloads:
        try:
            expected.append(lighttfr.decode(payload))
        except lighttfr.TFRecordError:
            expected.append(None)
    reader = lighttfr.Reader(io.BytesIO(frame(*payloads)), on_error="skip")
    try:
        examples = list(reader)
        batches = list(reader.batches(5))
    except lighttfr.SchemaError:
        assert None in expected
        return
    for actual, alone in zip(examples, filter(lambda item: item is not None, expected), strict=True):
        assert all(len(actual[name]) == 0 for name in actual.keys() - alone.keys())
        for name, value in alone.items():
            assert_same(_flat(actual[name]), _flat(value))
    assert all(len(column) == 5 for batch in batches[:-1] for column in batch.values())


def _flat(value):
    if isinstance(value, lighttfr.Ragged):
        return _flat(value.values)
    return np.array([value], object) if isinstance(value, bytes | str) else np.ravel(value)
