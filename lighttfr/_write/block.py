"""Columns as framed records, a block at a time. Large or irregular records go through the record encoder instead."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from .._bytes import offsets_of, warm_allocator
from .._errors import SchemaError, TFRecordError, locate
from .._records.framing import FOOTER, HEADER, MAX_RECORD_SIZE, Frames, seal
from .._wire.encode import BlockEncoder
from .._wire.lists import Constant, Lists
from .inputs import as_columns, stack
from .lists import store_column
from .plan import Form, WritePlanner, convert
from .record import RecordEncoder

# Each feature costs a block a fixed time, so blocks grow with the number of features.
_BLOCK_SIZE_A_FEATURE = 3 << 16
_SMALLEST_BLOCK, _LARGEST_BLOCK = 3 << 20, 1 << 24
_ENTRY_OVERHEAD = 20
# From this size a record gains nothing from array steps; below this count a block does not.
_LARGE_RECORD = 1 << 15
_FEWEST_RECORDS = 8

Features = list[tuple[str, Lists | Constant]]


class Batch:
    """Columns on their way out."""

    def __init__(self, columns: Any, chooser: WritePlanner, records: RecordEncoder, limit: int) -> None:
        self.size, self._columns = as_columns(columns, chooser.is_sequence)
        self._chooser, self._records, self._limit = chooser, records, limit
        count = len(self._columns)
        self._block_size = min(max(_SMALLEST_BLOCK, count * _BLOCK_SIZE_A_FEATURE), _LARGEST_BLOCK)
        weights = sum((column.weights() for column in self._columns.values()), (count + 1) * _ENTRY_OVERHEAD)
        self._weights = weights if isinstance(weights, int) else offsets_of(weights)

    def encode_all_or_nothing(self) -> Iterator[Frames | bytes]:
        """Whatever can be refused is refused before the first result, and then leaves no kinds held."""
        held = dict(self._chooser.held)
        try:
            if self._weight(0, self.size) <= self._block_size:
                return iter(list(self.encode(0, self.size)))
            for _ in self.encode(0, self.size, rehearsal=True):
                pass
        except BaseException:
            self._chooser.held = held
            self._records.forget()
            raise
        return self.encode(0, self.size)

    def encode(self, start: int, stop: int, *, rehearsal: bool = False) -> Iterator[Frames | bytes]:
        """Frames, or single payloads. A rehearsal only checks."""
        while start < stop:
            end = min(self._block_end(start), stop)
            features = self._store(start, end) if self._suits_array_steps(start, end) else None
            # Such a block is too small to pass any but a lowered limit.
            if features is None or not rehearsal or self._limit < MAX_RECORD_SIZE:
                encoder = None if features is None else BlockEncoder(end - start, features)
                if encoder and encoder.sizes.max() <= self._limit:
                    yield seal(*encoder.write(HEADER, FOOTER))
                else:
                    yield from self._one_by_one(start, end)
            start = end
            if self._weight(start, stop) > _LARGEST_BLOCK:
                warm_allocator()

    def _weight(self, start: int, stop: int) -> int:
        weights = self._weights
        return (stop - start) * weights if isinstance(weights, int) else int(weights[stop] - weights[start])

    def _block_end(self, start: int) -> int:
        weights = self._weights
        if isinstance(weights, int):
            return start + max(1, self._block_size // weights)
        return max(start + 1, int(np.searchsorted(weights, weights[start] + self._block_size, "right")) - 1)

    def _suits_array_steps(self, start: int, stop: int) -> bool:
        large = _LARGE_RECORD + 64 * len(self._columns)
        is_small = self._weight(start, stop) < large * (stop - start)
        return is_small and stop - start >= _FEWEST_RECORDS and not self._chooser.has_named_dimensions

    def _store(self, start: int, stop: int) -> Features | None:
        """None if these records are irregular, or if one is refused: taken one by one, they will show which."""
        chooser = self._chooser
        features: Features = []
        forms: list[tuple[str, Form]] = []
        complete = []
        try:
            for name, column in self._columns.items():
                rows, data = column.cut(start, stop)
                if not len(rows):
                    continue
                value = stack(data) if isinstance(data, list) else data
                form = value and chooser.choose(name, value.dtype, value.data.shape[1:], value.sequence)
                if not value or not form or form.sequence:
                    return None
                stored = store_column(
                    name, rows, convert(value, form).data, form, partial(chooser.warn_of_overflow, name)
                )
                if stored is None:
                    return None
                features += stored
                forms.append((name, form))
                complete += [name] * (len(rows) == stop - start)
            chooser.check_required(complete)
        except SchemaError:
            return None
        chooser.hold(forms)
        return features

    def _one_by_one(self, start: int, stop: int) -> Iterator[bytes]:
        columns = [column.values(start, stop) for column in self._columns.values()]
        for index, values in enumerate(zip(*columns, strict=True), start):
            try:
                payload = self._records.encode(dict(zip(self._columns, values, strict=True)))
            except TFRecordError as error:
                raise locate(error, index=index) from None
            yield payload
