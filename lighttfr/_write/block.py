"""Columns as framed records, a block at a time.

Python is slow for each operation and NumPy is fast for each value, so each feature is planned once and stored for a
whole block of rows. A block is a few megabytes, which bounds the memory whatever the size of the columns.

A block that does not suit this goes through the record encoder, which gives the same bytes. So does one with a value
that is refused, because only a record at a time can the error say which record it was.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from .._buffers import BufferPool
from .._bytes import Array, offsets_of
from .._errors import SchemaError, TFRecordError, locate
from .._records.framing import FOOTER, HEADER, MAX_RECORD_SIZE, Frames, seal
from .._schema import ragged
from .._schema.companions import STEPS
from .._schema.field import Shape
from .._schema.ragged import Ragged
from .._schema.values import Value
from .._wire.encode import BlockEncoder
from .inputs import as_columns, stack
from .lists import BlockFeatures, store_column, store_step_column
from .plan import FeaturePlan, WritePlanner
from .record import RecordEncoder

# Each feature costs a block a fixed time, so blocks grow with the number of features.
_BLOCK_SIZE_A_FEATURE = 3 << 16
_SMALLEST_BLOCK, _LARGEST_BLOCK = 3 << 20, 1 << 24
# About what a feature's name and tags take, and also a record's frame.
_ENTRY_OVERHEAD = 20
# Vectorising gains nothing for records from this size, which grows with their features, or for fewer than this count.
_LARGE_RECORD, _LARGE_RECORD_A_FEATURE = 1 << 15, 64
_FEWEST_RECORDS = 8
# A column of feature lists may have steps of this many shapes.
_MOST_GROUPS = 16


class Batch:
    """The columns of one `save` or `write_batch`, which it encodes in blocks. `size` is the number of records."""

    def __init__(self, columns: Any, planner: WritePlanner, records: RecordEncoder, limit: int) -> None:
        self.size, self._columns = as_columns(columns, planner.is_sequence)
        self._planner = planner
        self._records = records
        self._limit = limit
        self._buffers = BufferPool()
        count = len(self._columns)
        self._block_size = min(max(_SMALLEST_BLOCK, count * _BLOCK_SIZE_A_FEATURE), _LARGEST_BLOCK)
        overhead = (count + 1) * _ENTRY_OVERHEAD
        self._sizes = _SizeEstimate(sum((column.estimate_bytes() for column in self._columns.values()), overhead))

    def encode(self, start: int, stop: int) -> Iterator[Frames | bytes]:
        """Encode these records, as a block of frames or a single payload at a time."""
        for first, end in self._blocks(start, stop):
            yield from self._encode_block(first, end, self._store_block(first, end))

    def encode_all_or_nothing(self) -> Iterator[Frames | bytes]:
        """Encode all records. Any refusal comes before the first result, and leaves no kinds committed."""
        committed = dict(self._planner.committed)
        try:
            if self._sizes.between(0, self.size) <= self._block_size:
                return iter(list(self.encode(0, self.size)))
            # The results would take too much memory to keep, so the work is done twice.
            self._check_all()
        except BaseException:
            # The caches go first: they must never outlast the kinds that they rest on.
            self._records.clear_caches()
            self._planner.committed = committed
            raise
        return self.encode(0, self.size)

    def _check_all(self) -> None:
        """Raise whatever `encode` would, with as little of its work as that takes."""
        for start, stop in self._blocks(0, self.size):
            features = self._store_block(start, stop)
            # Once its lists are made, only its size can refuse a record, and these are too small for the usual limit.
            if features is not None and self._limit >= MAX_RECORD_SIZE:
                continue
            for _ in self._encode_block(start, stop, features):
                pass

    def _blocks(self, start: int, stop: int) -> Iterator[tuple[int, int]]:
        while start < stop:
            end = min(self._sizes.end_of_block(start, self._block_size), stop)
            yield start, end
            start = end

    def _encode_block(self, start: int, stop: int, features: BlockFeatures | None) -> Iterator[Frames | bytes]:
        if features is not None:
            encoder = BlockEncoder(stop - start, features)
            if encoder.sizes.max() <= self._limit:
                yield seal(*encoder.write(HEADER, FOOTER, self._buffers))
                return
        yield from self._encode_one_by_one(start, stop)

    def _store_block(self, start: int, stop: int) -> BlockFeatures | None:
        """Make the lists of these records and commit their kinds. None if they must go one by one."""
        if not self._suits_vectorising(start, stop):
            return None
        features: BlockFeatures = []
        plans: dict[str, FeaturePlan] = {}
        in_every_record = []
        try:
            for name, column in self._columns.items():
                rows, data = column.cut(start, stop)
                if not len(rows):
                    continue
                for own_rows, value in _stack_alike(rows, data):
                    stored = None if value is None else self._store_feature(name, own_rows, value)
                    if stored is None or plans.setdefault(name, stored[0]) != stored[0]:
                        return None
                    features += stored[1]
                if len(rows) == stop - start:
                    in_every_record.append(name)
            self._planner.check_required(in_every_record)
        except SchemaError:
            return None
        self._planner.commit(plans.items())
        return features

    def _suits_vectorising(self, start: int, stop: int) -> bool:
        count = stop - start
        if count < _FEWEST_RECORDS or self._planner.has_named_dimensions:
            return False
        large_record = _LARGE_RECORD + _LARGE_RECORD_A_FEATURE * len(self._columns)
        return self._sizes.between(start, stop) < large_record * count

    def _store_feature(self, name: str, rows: Array, value: Value) -> tuple[FeaturePlan, BlockFeatures] | None:
        """One feature's plan and lists. None if it has no kind, or has to be stored a record at a time."""
        plan = self._planner.plan(name, value.dtype, value.data.shape[1:], value.sequence)
        if plan is None:
            return None
        data, on_overflow = plan.cast(value).data, partial(self._planner.warn_of_overflow, name)
        if not plan.sequence:
            lists = store_column(name, rows, data, plan, on_overflow)
        elif (list_name := self._list_name(name)) is not None:
            steps = data if isinstance(data, Ragged) else ragged.from_dense(data)
            lists = store_step_column(name, list_name, rows, steps, plan, on_overflow)
        else:
            return None
        return None if lists is None else (plan, lists)

    def _list_name(self, name: str) -> str | None:
        """The key of a feature list, or None if that differs between records. See `RecordEncoder._list_name`."""
        base = name.removesuffix(STEPS)
        if base == name or base not in self._columns:
            return name
        other = self._columns[base]
        is_plain_everywhere = other.rows is None and not self._is_feature_list(base)
        return base if is_plain_everywhere else None

    def _is_feature_list(self, name: str) -> bool:
        data = self._columns[name].data
        values = data[:1] if isinstance(data, list) else [data]
        return self._planner.is_sequence(name) or any(value.sequence for value in values)

    def _encode_one_by_one(self, start: int, stop: int) -> Iterator[bytes]:
        columns = [column.values(start, stop) for column in self._columns.values()]
        for index, values in enumerate(zip(*columns, strict=True), start):
            try:
                payload = self._records.encode(dict(zip(self._columns, values, strict=True)))
            except TFRecordError as error:
                raise locate(error, index=index) from None
            yield payload


def _stack_alike(rows: Array, data: Value | list[Value]) -> list[tuple[Array, Value | None]]:
    """A column's values joined into one, with their rows. None stands for values that are too unlike for that.

    Feature lists are joined by the shape of their steps, which is what their `x:shape` says.
    """
    if not isinstance(data, list):
        return [(rows, data)]
    if not any(value.sequence for value in data):
        return [(rows, stack(data))]
    groups: dict[tuple[str | None, Shape], list[int]] = defaultdict(list)
    for position, value in enumerate(data):
        groups[value.dtype, value.data.shape[1:]].append(position)
    if len(groups) > _MOST_GROUPS or not all(value.data.shape for value in data):
        return [(rows, None)]
    return [
        (rows[positions], Value(dtype, ragged.from_rows([data[position].data for position in positions]), True))
        for (dtype, _), positions in groups.items()
    ]


class _SizeEstimate:
    """About how many bytes the records of a batch take. If all take the same, it needs no memory for each."""

    def __init__(self, sizes: Array | int) -> None:
        self._each = sizes if isinstance(sizes, int) else 0
        self._offsets = None if isinstance(sizes, int) else offsets_of(sizes)

    def between(self, start: int, stop: int) -> int:
        if self._offsets is None:
            return (stop - start) * self._each
        return int(self._offsets[stop] - self._offsets[start])

    def end_of_block(self, start: int, block_size: int) -> int:
        """Where a block from `start` ends if it has at most `block_size` bytes, but at least one record."""
        if self._offsets is None:
            end = start + block_size // self._each
        else:
            end = int(np.searchsorted(self._offsets, self._offsets[start] + block_size, "right")) - 1
        return max(end, start + 1)
