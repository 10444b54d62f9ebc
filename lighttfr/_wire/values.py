"""The values of one feature, gathered from the bodies of all its lists at once.

A *body* is the one run of packed numbers, or for strings the whole list, in which each is a field of its own.
"""

import numpy as np

from .._bytes import Array, Spans, common, offsets_of
from . import varint
from .lists import Kind, Lists
from .spans import FIELD_1, UnusualError, WireSpans


def read_lists(kind: int, bodies: WireSpans) -> Lists:
    if kind == Kind.BYTES:
        fields, counts = bodies.split_in_order()
        return Lists(bodies.rows, counts, fields.only_field(FIELD_1).as_strings())
    runs = bodies.as_strings()
    if kind == Kind.FLOAT:
        return Lists(bodies.rows, runs.sizes >> 2, read_floats(runs))
    return unpack_integers(bodies.rows, runs.join(), offsets_of(runs.sizes))


def read_runs(kind: int, runs: WireSpans) -> Lists:
    """The lists that are each one run."""
    if kind == Kind.BYTES:
        return Lists(runs.rows, np.ones(len(runs.rows), np.int64), runs.as_strings(), are_single=True)
    if kind == Kind.INT64:
        return read_scalar_integers(runs) or read_lists(kind, runs)
    floats = read_lists(kind, runs)
    floats.are_single = common(floats.counts) == 1
    return floats


def read_floats(runs: Spans) -> Array:
    return runs.join().view("<f4")


def unpack_integers(rows: Array, packed: Array, bounds: Array) -> Lists:
    """The lists whose runs lie end to end in `packed`."""
    try:
        values, values_before_each_run = varint.unpack(packed, bounds)
    except ValueError:
        raise UnusualError(rows) from None
    return Lists(rows, np.diff(values_before_each_run), values)


def is_one_integer(bodies: WireSpans, index: int) -> bool:
    """A look at one body, which spares most lists of small integers a vain attempt to read them as scalars."""
    all_but_last_byte = bodies.data.data[bodies.starts[index] : bodies.ends[index] - 1]
    return min(all_but_last_byte, default=varint.MORE) >= varint.MORE


def read_scalar_integers(runs: WireSpans) -> Lists | None:
    """The quick way for runs that hold one integer each. None if any holds more, or none."""
    strings = runs.as_strings()
    if strings.sizes.max() > varint.LONGEST or not is_one_integer(runs, 0):
        return None
    is_single, values = varint.read_if_single(strings)
    if not is_single.all():
        return None
    return Lists(runs.rows, np.ones(len(values), np.int64), values, are_single=True)
