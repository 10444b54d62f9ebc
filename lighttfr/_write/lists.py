"""Values in a chosen form, as flat lists: those of one record, and those of a column."""

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from .._bytes import Array, Spans, bytes_of, offsets_of
from .._schema import companions, dtypes, numbers, ragged
from .._schema.companions import DTYPE, FLOAT64, SHAPE, UNEVEN
from .._schema.field import Shape
from .._schema.ragged import Nested, Ragged
from .._wire import tensor
from .._wire.lists import Constant, Kind, Lists, Stored
from .plan import Form

OnOverflow = Callable[[], None]


def could_pass_for_tensor(data: Nested, sequence: bool) -> bool:
    """Whether a reader might take this value, if it is stored as bytes, for a serialized tensor."""
    strings = ragged.leaves(data)
    if strings.dtype != object or not (strings.size == 1 or (sequence and strings.size)):
        return False
    return tensor.parse_exact(strings.flat[0]) is not None


def constant_companions(name: str, form: Form, shape: Shape, mark_bytes: bool = False) -> dict[str, Stored]:
    """The companions that follow from a value's dtype and shape."""
    result: dict[str, Stored] = {}
    # A feature list with no steps has no kind, and no tensor to speak for it.
    has_no_steps = form.sequence and shape[0] == 0
    if form.plain or (form.encoding == "tensor" and not has_no_steps):
        return result
    if companions.needs_dtype(form.dtype, form.encoding) or mark_bytes or has_no_steps:
        result[name + DTYPE] = [form.dtype.encode()]
    sizes = tuple(UNEVEN if size is None else size for size in shape)
    if companions.needs_shape(sizes):
        result[name + SHAPE] = np.array(sizes, np.int64)
    return result


def store_value(array: Array, form: Form, on_overflow: OnOverflow) -> tuple[Stored, bytes | None]:
    """A value's list, and its `x:float64` if the form has one."""
    if form.encoding == "tensor":
        return [tensor.serialize(array)], None
    if form.encoding == "raw":
        return [bytes_of(array).tobytes()], None
    if form.kind is Kind.BYTES:
        return array.reshape(-1).tolist(), None
    reals, values = _numbers(array, form, on_overflow)
    return values, numbers.exact_bytes(reals, values) if form.has_float64 else None


def store_steps(data: Nested, form: Form, on_overflow: OnOverflow) -> tuple[list[Stored], bytes | None]:
    """A feature list, and one `x:float64` for all its steps."""
    if form.encoding != "list":
        steps = list(data) if isinstance(data, Ragged) else [data[step, ...] for step in range(len(data))]
        return [store_value(step, form, on_overflow)[0] for step in steps], None
    values, exact = store_value(ragged.leaves(data), form, on_overflow)
    assert values is not None
    cuts = offsets_of(_counts(data, len(values))).tolist()
    return [values[start:stop] for start, stop in pairwise(cuts)], exact


def store_column(
    name: str, rows: Array, data: Nested, form: Form, on_overflow: OnOverflow
) -> list[tuple[str, Lists | Constant]] | None:
    """A column's lists with their companions, or None if it has to be stored a record at a time."""
    flat, ones = ragged.leaves(data), np.ones(len(rows), np.int64)
    features = _column_companions(name, rows, data, form)
    if form.encoding == "tensor":
        if isinstance(data, Ragged) or data.dtype == object:
            return None
        head = np.frombuffer(tensor.head(form.dtype, data.shape[1:]), np.uint8)
        content = bytes_of(data).reshape(len(rows), data[0].nbytes)
        tensors = np.concatenate([np.broadcast_to(head, (len(rows), len(head))), content], axis=1)
        lists = Lists(rows, ones, Spans.packed(tensors.reshape(-1), ones * tensors.shape[1]))
    elif form.encoding == "raw":
        lists = Lists(rows, ones, Spans.packed(bytes_of(flat), _counts(data, flat.nbytes)))
    elif form.kind is Kind.BYTES:
        strings = Spans.of(flat.reshape(-1).tolist())
        lists = Lists(rows, _counts(data, flat.size), strings)
        if form.dtype == "bytes" and not form.plain:
            alone = np.flatnonzero(lists.counts == 1)
            firsts = offsets_of(lists.counts)[alone]
            suspects = np.flatnonzero(tensor.start_like_tensors(strings.select(firsts)))
            marked = [alone[n] for n in suspects if tensor.parse_exact(flat.flat[firsts[n]]) is not None]
            features.append((name + DTYPE, Constant(rows[marked], [b"bytes"])))
    else:
        reals, values = _numbers(flat, form, on_overflow)
        lists = Lists(rows, _counts(data, len(values)), values)
        if form.has_float64:
            features.append((name + FLOAT64, Lists(rows, ones, _exact_column(reals, values, lists.counts))))
    return [*features, (name, lists)]


def fewest_bytes(form: Form, shape: Shape) -> int:
    """What a value takes at the very least, so that one past the limit is refused before it is copied."""
    count = math.prod(size or 0 for size in shape)
    if form.encoding == "list" or form.dtype in dtypes.TEXT:
        return count * (8 if form.has_float64 else 4 if form.kind is Kind.FLOAT else 1)
    return count * tensor.numpy_dtype(form.dtype).itemsize


def _numbers(array: Array, form: Form, on_overflow: OnOverflow) -> tuple[Array, Array]:
    reals = numbers.real_values(array, form.dtype)
    values, overflowed = numbers.to_list(reals, form.dtype)
    if overflowed:
        on_overflow()
    return reals, values


def _counts(data: Nested, total: int) -> Array:
    """How `total` items, which stand for all the values, divide among the rows."""
    if isinstance(data, Ragged):
        return np.diff(data.row_splits) * (total // max(len(data.values), 1))
    return np.full(len(data), total // max(len(data), 1), np.int64)


def _column_companions(name: str, rows: Array, data: Nested, form: Form) -> list[tuple[str, Lists | Constant]]:
    shape = data.shape[1:]
    constants = constant_companions(name, form, (1, *shape[1:]) if isinstance(data, Ragged) else shape)
    features: dict[str, Lists | Constant] = {key: Constant(rows, stored) for key, stored in constants.items()}
    if isinstance(data, Ragged) and name + SHAPE in constants:
        lengths = np.diff(data.row_splits)
        if len(shape) == 1:
            features[name + SHAPE].rows = rows[lengths == 1]
        else:
            shapes = np.tile(np.array((0, *shape[1:]), np.int64), (len(rows), 1))
            shapes[:, 0] = lengths
            features[name + SHAPE] = Lists(rows, np.full(len(rows), len(shape), np.int64), shapes.reshape(-1))
    return list(features.items())


def _exact_column(doubles: Array, singles: Array, counts: Array) -> Spans:
    narrow, unfit = numbers.corrections(doubles, singles)
    exact = Spans.packed(bytes_of(narrow), 4 * counts)
    if not unfit.any():
        return exact
    strings, cuts = list(map(bytes, exact.views())), offsets_of(counts)
    for row in np.unique(np.searchsorted(cuts, np.flatnonzero(unfit), "right") - 1).tolist():
        strings[row] = bytes_of(doubles[cuts[row] : cuts[row + 1]]).tobytes()
    return Spans.of(strings)
