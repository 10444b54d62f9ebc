"""Values, stored by their plan, as the flat lists of an Example and their companions.

`store_value` and `store_steps` do this for one record, and `store_column` and `store_step_column` for all the rows of
a block at once. They are side by side because they must give the same lists. Values have been cast to the plan's dtype
before they get here.
"""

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
from .._wire.lists import Constant, FeatureLists, Kind, Lists, Stored
from .plan import FeaturePlan

# Called when a finite value becomes inf in a float list.
OnOverflow = Callable[[], None]
# The features of a block, by name.
BlockFeatures = list[tuple[str, Lists | FeatureLists | Constant]]


def could_pass_for_tensor(data: Nested, sequence: bool) -> bool:
    """Whether a reader might take this value, if it is stored as bytes, for a serialized tensor."""
    strings = ragged.leaves(data)
    if strings.dtype != object or not strings.size:
        return False
    if strings.size > 1 and not sequence:
        return False
    return tensor.parse_exact(strings.flat[0]) is not None


def marks_false_tensors(plan: FeaturePlan) -> bool:
    """Whether a value that could pass for a tensor gets an `x:dtype` of "bytes" to say that it is none."""
    return plan.dtype == "bytes" and plan.encoding == "list" and plan.with_companions


def constant_companions(name: str, plan: FeaturePlan, shape: Shape, mark_bytes: bool = False) -> dict[str, Stored]:
    """The companions that follow from a value's dtype and shape. `mark_bytes` forces an `x:dtype`."""
    result: dict[str, Stored] = {}
    # A feature list with no steps has no kind, and no tensor to speak for it.
    has_no_steps = plan.sequence and shape[0] == 0
    describes_itself = plan.encoding == "tensor" and not has_no_steps
    if describes_itself or not plan.with_companions:
        return result
    if companions.needs_dtype(plan.dtype, plan.encoding) or mark_bytes or has_no_steps:
        result[name + DTYPE] = [plan.dtype.encode()]
    sizes = tuple(UNEVEN if size is None else size for size in shape)
    if companions.needs_shape(sizes):
        result[name + SHAPE] = np.array(sizes, np.int64)
    return result


def fewest_bytes(plan: FeaturePlan, shape: Shape) -> int:
    """What a value takes at the very least, so that one past the limit is refused before it is copied."""
    count = math.prod(size or 0 for size in shape)
    if plan.encoding != "list" and plan.dtype not in dtypes.TEXT:
        return count * tensor.numpy_dtype(plan.dtype).itemsize
    if plan.has_float64:
        return count * 8
    if plan.kind is Kind.FLOAT:
        return count * 4
    return count


def store_value(array: Array, plan: FeaturePlan, on_overflow: OnOverflow) -> tuple[Stored, bytes | None]:
    """One value's list, and its `x:float64` if the plan has one."""
    if plan.encoding == "tensor":
        return [tensor.serialize(array)], None
    if plan.encoding == "raw":
        return [bytes_of(array).tobytes()], None
    if plan.kind is Kind.BYTES:
        return array.reshape(-1).tolist(), None
    reals = numbers.real_values(array, plan.dtype)
    if not plan.has_float64:
        return _number_list(reals, plan, on_overflow), None
    singles, corrections, unfit = _split_doubles(reals, on_overflow)
    return singles, bytes_of(corrections if unfit is None else reals).tobytes()


def store_steps(data: Nested, plan: FeaturePlan, on_overflow: OnOverflow) -> tuple[list[Stored], bytes | None]:
    """A feature list, and one `x:float64` for all its steps if the plan has one."""
    if plan.encoding != "list":
        steps = list(data) if isinstance(data, Ragged) else [data[step, ...] for step in range(len(data))]
        return [store_value(step, plan, on_overflow)[0] for step in steps], None
    values, float64 = store_value(ragged.leaves(data), plan, on_overflow)
    assert values is not None
    cuts = offsets_of(_counts(data, len(values))).tolist()
    return [values[start:stop] for start, stop in pairwise(cuts)], float64


def store_column(
    name: str, rows: Array, data: Nested, plan: FeaturePlan, on_overflow: OnOverflow
) -> BlockFeatures | None:
    """The lists and companions for a value in each of `rows`, or None if they have to be stored a record at a time."""
    stored = _store_rows(rows, data, plan, on_overflow, row_splits=None)
    if stored is None:
        return None
    lists, float64 = stored
    features: BlockFeatures = [(name, lists), *_column_companions(name, rows, data, plan)]
    if float64 is not None:
        features.append((name + FLOAT64, _one_string_each(rows, float64)))
    if marks_false_tensors(plan):
        # Only a record's sole string can pass for a tensor.
        alone = np.flatnonzero(lists.counts == 1)
        marked = alone[_pass_for_tensors(lists, offsets_of(lists.counts)[alone])]
        features.append((name + DTYPE, Constant(rows[marked], [b"bytes"])))
    return features


def store_step_column(
    name: str, list_name: str, rows: Array, data: Ragged, plan: FeaturePlan, on_overflow: OnOverflow
) -> BlockFeatures | None:
    """`store_column` for feature lists, which are stored under `list_name`. The rows of `data` are their steps."""
    stored = store_all_steps(data, plan, on_overflow)
    if stored is None:
        return None
    steps, float64 = stored
    counts = np.diff(data.row_splits)
    features: BlockFeatures = [(list_name, FeatureLists(rows, counts, steps))]
    if float64 is not None:
        features.append((name + FLOAT64, _one_string_each(rows, float64)))
    if marks_false_tensors(plan):
        first_strings = offsets_of(steps.counts)[data.row_splits]
        if len(_pass_for_tensors(steps, first_strings[:-1][np.diff(first_strings) > 0])):
            return None
    # Which companions a list has depends on whether it has no step, one, or more.
    for length in (0, 1, 2):
        chosen = np.flatnonzero(np.minimum(counts, 2) == length)
        constants = constant_companions(name, plan, (length, *data.shape[2:]))
        for key, constant in constants.items():
            if key == name + SHAPE and length == 2:
                features.append((key, _shapes_with_lengths(rows[chosen], counts[chosen], np.asarray(constant))))
            else:
                features.append((key, Constant(rows[chosen], constant)))
    return features


def store_all_steps(data: Ragged, plan: FeaturePlan, on_overflow: OnOverflow) -> tuple[Lists, Spans | None] | None:
    """The list of each step in these rows, and each row's `x:float64` if the plan has one. None as for a column."""
    steps = data.values
    if not len(steps):
        return None
    return _store_rows(np.arange(len(steps)), steps, plan, on_overflow, data.row_splits)


def _store_rows(
    rows: Array, data: Nested, plan: FeaturePlan, on_overflow: OnOverflow, row_splits: Array | None
) -> tuple[Lists, Spans | None] | None:
    """A list for each row of `data`, and an `x:float64` for each row, or for each group that `row_splits` gives."""
    flat = ragged.leaves(data)
    if plan.encoding == "tensor":
        if isinstance(data, Ragged) or data.dtype == object:
            return None
        return _one_string_each(rows, _tensors(data, plan.dtype)), None
    if plan.encoding == "raw":
        return _one_string_each(rows, Spans.packed(bytes_of(flat), _counts(data, flat.nbytes))), None
    if plan.kind is Kind.BYTES:
        return Lists(rows, _counts(data, flat.size), Spans.of(flat.reshape(-1).tolist())), None

    reals = numbers.real_values(flat, plan.dtype)
    counts = _counts(data, len(reals))
    if not plan.has_float64:
        return Lists(rows, counts, _number_list(reals, plan, on_overflow)), None
    singles, corrections, unfit = _split_doubles(reals, on_overflow)
    grouped_counts = counts if row_splits is None else np.diff(offsets_of(counts)[row_splits])
    float64 = Spans.packed(bytes_of(corrections), 4 * grouped_counts)
    if unfit is not None:
        float64 = _with_whole_doubles(float64, reals, grouped_counts, unfit)
    return Lists(rows, counts, singles), float64


def _number_list(reals: Array, plan: FeaturePlan, on_overflow: OnOverflow) -> Array:
    values, overflowed = numbers.to_list(reals, plan.dtype)
    if overflowed:
        on_overflow()
    return values


def _split_doubles(doubles: Array, on_overflow: OnOverflow) -> tuple[Array, Array, Array | None]:
    """Singles, corrections, and the positions at which a correction will not do, or None if there are none."""
    singles, corrections, is_unfit = numbers.split_doubles(doubles)
    if is_unfit is None or not is_unfit.any():
        return singles, corrections, None
    unfit = np.flatnonzero(is_unfit)
    if (np.isinf(singles[unfit]) & np.isfinite(doubles[unfit])).any():
        on_overflow()
    return singles, corrections, unfit


def _counts(data: Nested, total: int) -> Array:
    """How `total` items (values, floats or bytes), which stand for all of `data`, divide among its rows."""
    if isinstance(data, Ragged):
        items_a_value = total // max(len(data.values), 1)
        return np.diff(data.row_splits) * items_a_value
    return np.full(len(data), total // max(len(data), 1), np.int64)


def _one_string_each(rows: Array, strings: Spans) -> Lists:
    return Lists(rows, np.ones(len(rows), np.int64), strings)


def _tensors(data: Array, dtype: str) -> Spans:
    """Each row as a serialized tensor. They have one shape, and so one head."""
    head = np.frombuffer(tensor.head(dtype, data.shape[1:]), np.uint8)
    heads = np.broadcast_to(head, (len(data), len(head)))
    contents = bytes_of(data).reshape(len(data), data[0].nbytes)
    tensors = np.concatenate([heads, contents], axis=1)
    return Spans.packed(tensors.reshape(-1), np.full(len(data), tensors.shape[1], np.int64))


def _pass_for_tensors(lists: Lists, positions: Array) -> list[int]:
    """Which of the strings at these positions a reader would take for tensors. Only likely ones are parsed."""
    assert isinstance(lists.values, Spans)
    strings = lists.values.select(positions)
    suspects = np.flatnonzero(tensor.start_like_tensors(strings))
    found = zip(suspects.tolist(), strings.select(suspects).views(), strict=True)
    return [number for number, string in found if tensor.parse_exact(bytes(string)) is not None]


def _with_whole_doubles(corrections: Spans, doubles: Array, counts: Array, unfit: Array) -> Spans:
    """Replace the corrections of each row that has an `unfit` position by the row's doubles."""
    strings = list(map(bytes, corrections.views()))
    cuts = offsets_of(counts)
    unfit_rows = np.unique(np.searchsorted(cuts, unfit, "right") - 1)
    for row in unfit_rows.tolist():
        strings[row] = bytes_of(doubles[cuts[row] : cuts[row + 1]]).tobytes()
    return Spans.of(strings)


def _column_companions(name: str, rows: Array, data: Nested, plan: FeaturePlan) -> BlockFeatures:
    """The `x:dtype` and `x:shape` of a column. Only the shape of a ragged one differs from row to row."""
    # A row of length 1 needs every companion that a row of any length does.
    shape = (1, *data.shape[2:]) if isinstance(data, Ragged) else data.shape[1:]
    constants = constant_companions(name, plan, shape)
    features: dict[str, Lists | Constant] = {key: Constant(rows, stored) for key, stored in constants.items()}
    if isinstance(data, Ragged) and name + SHAPE in constants:
        features[name + SHAPE] = _ragged_shapes(rows, data)
    return list(features.items())


def _ragged_shapes(rows: Array, data: Ragged) -> Lists | Constant:
    lengths = np.diff(data.row_splits)
    inner = data.shape[2:]
    if not inner:
        # A 1-D value needs a shape only if it would otherwise be read as a scalar.
        return Constant(rows[lengths == 1], np.ones(1, np.int64))
    return _shapes_with_lengths(rows, lengths, np.array((0, *inner), np.int64))


def _shapes_with_lengths(rows: Array, lengths: Array, shape: Array) -> Lists:
    """An `x:shape` for each row: this one, with the row's length as its first dimension."""
    shapes = np.tile(shape, (len(rows), 1))
    shapes[:, 0] = lengths
    return Lists(rows, np.full(len(rows), len(shape), np.int64), shapes.reshape(-1))
