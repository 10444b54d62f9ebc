"""The shortcut for records with the same short features in the same order, held against protobuf."""

import io
from unittest import mock

import numpy as np
import pytest
from agreement import check_tabular, check_values
from support import assert_same, frame

import lighttfr
from lighttfr._wire import entries


def row(rng):
    return {
        "float": rng.random(1, np.float32),
        "floats": rng.random(rng.integers(1, 20), np.float32),
        "int": rng.integers(-(2**63), 2**63, 1) >> rng.integers(64),
        "ints": rng.integers(0, 300, rng.integers(1, 5)),
        "größe": [rng.bytes(rng.integers(100))],
        "": rng.integers(0, 2, 1),
    }


def record(*pairs):
    body = b"".join(entries.entry(name, stored) for name, stored in pairs)
    return entries.prefix(entries.FIELD_1, len(body)) + body


def table(rng, size):
    return [record(*row(rng).items()) for _ in range(size)]


def test_a_table_is_read_by_the_shortcut_alone():
    payloads = table(np.random.default_rng(0), 520)
    assert check_tabular(payloads)
    with mock.patch("lighttfr._read.decoder.decode_block", side_effect=AssertionError):
        columns = lighttfr.load(io.BytesIO(frame(*payloads)))
        chosen = lighttfr.load(io.BytesIO(frame(*payloads)), features=["ints", "float"])
    assert_same(chosen, {name: columns[name] for name in ("float", "ints")})
    check_values(payloads)


@pytest.mark.parametrize("seed", range(3))
def test_a_changed_byte_is_noticed_or_is_in_a_value(seed):
    rng = np.random.default_rng(seed)
    payloads, taken = table(rng, 3), []
    for position in range(len(payloads[seed])):
        for flip in (1, 4, 0x80):
            changed = bytearray(payloads[seed])
            changed[position] ^= flip
            taken.append(check_tabular([*payloads[:seed], bytes(changed), *payloads[seed + 1 :]]))
    assert any(taken) and not all(taken)


A, B = ("a", np.int64([1])), ("b", [b"x"])


@pytest.mark.parametrize(
    "odd",
    [[], [A], [B, A], [A, B, A], [A, B, ("c", [b""])], [A, ("b", None)], [A, ("b", [b"x", b"y"])], [A, ("b", [])]],
)
def test_a_record_with_other_entries_is_left_to_the_general_decoder(odd):
    assert check_tabular([record(A, B)] * 2)
    assert not check_tabular([record(A, B), record(*odd)])
    assert not check_tabular([record(*odd), record(A, B)])


def test_a_key_twice_in_every_record_is_left_to_the_general_decoder():
    assert not check_tabular([record(A, ("a", np.int64([2])))] * 2)


@pytest.mark.parametrize("key_size", [1, 60, 118, 119, 120, 126, 127, 128, 200])
def test_entries_are_taken_while_each_length_is_one_byte(key_size):
    for size in range(0, 130):
        entry = ("k" * key_size, [bytes(size)])
        assert check_tabular([record(entry)] * 2) == (len(entries.entry(*entry)) <= 129)
