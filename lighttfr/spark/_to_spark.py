"""Decoded columns as Arrow arrays of exactly the types in a Spark schema.

These start from the decoder's tables and not from a `Reader`'s batches. Only a table tells a missing list from an
empty one, and knows the record that each value came from.
"""

import decimal
from collections import defaultdict
from typing import Any

import numpy as np
import pyarrow as pa

from .. import Ragged, SchemaError
from .._bytes import Array, offsets_of
from .._errors import locate
from .._read.decoder import DecodedBlock
from .._read.table import Column
from .._schema import dtypes, ragged
from ..arrow._dtypes import as_real
from ._types import ColumnType

# The lengths of the lists at each level of a column, the outermost first.
_Levels = list[Array]

_DENSE = 1
_VECTOR = pa.struct(
    [
        pa.field("type", pa.int8(), nullable=False),
        pa.field("size", pa.int32()),
        pa.field("indices", pa.list_(pa.field("element", pa.int32(), nullable=False))),
        pa.field("values", pa.list_(pa.field("element", pa.float64(), nullable=False))),
    ]
)


class ColumnConverter:
    """Makes one column of a Spark schema from decoded blocks.

    is_inferred: the user did not choose the type, so no value may be rounded or flattened to fit it.
    """

    def __init__(self, column_type: ColumnType, nullable: bool, is_inferred: bool) -> None:
        self._type = column_type
        self._is_inferred = is_inferred
        self.field = pa.field(column_type.name, _VECTOR if column_type.is_vector else column_type.arrow_type, nullable)

    def convert(self, decoded: DecodedBlock) -> pa.Array:
        """The column for a block's records. An error says which of them is at fault."""
        block, table = decoded
        column = table.columns.get(self._type.name)
        if column is None or self._type.dtype is None:
            array = pa.nulls(table.size, self._type.arrow_type)
        else:
            try:
                array = self._spread(column, column.data, column.rows, table.size)
            except SchemaError as error:
                row, cause = self._first_unfit(column, error)
                raise locate(cause, feature=self._type.name, **block.place(row)) from None
        if self._type.depth and self._type.name in table.kindless:
            array = _with_empty_lists(array, table.kindless[self._type.name])
        if array.null_count and not self.field.nullable:
            place = block.place(array.is_null().index(True).as_py())
            raise SchemaError("it is missing, but the schema says NOT NULL", feature=self._type.name, **place)
        return _as_vectors(array) if self._type.is_vector else array

    def _first_unfit(self, column: Column, error: SchemaError) -> tuple[int, SchemaError]:
        """The first row that cannot be converted, found by bisection, and its own error."""
        start, stop = 0, len(column.rows)
        while start < stop:
            middle = (start + stop + 1) // 2
            try:
                self._spread(column, column.data[start:middle], np.arange(middle - start), middle - start)
                start = middle
            except SchemaError as narrower:
                error = narrower
                if middle - start == 1:
                    break
                stop = middle
        return int(column.rows[min(start, len(column.rows) - 1)]), error

    def _spread(self, column: Column, data: Any, rows: Array, size: int) -> pa.Array:
        """An array of `size` with `data` in these rows, and nulls in the others."""
        is_sequence = column.type.sequence
        if isinstance(data, list):
            groups = _stack_alike(data)
            array = pa.concat_arrays([self._to_arrow(values, is_sequence) for _, values in groups])
            rows = rows[np.concatenate([positions for positions, _ in groups])]
        else:
            array = self._to_arrow(data, is_sequence)
            if len(array) == size:
                return array
        indexes = np.full(size, -1, np.int64)
        indexes[rows] = np.arange(len(rows))
        return array.take(pa.array(indexes, mask=indexes < 0))

    def _to_arrow(self, values: Array | Ragged, is_sequence: bool) -> pa.Array:
        levels, flat = _take_apart(values)
        array = self._scalars(flat)
        if not self._type.depth:
            return self._one_or_none(array, levels) if levels else array
        if array.null_count and not self._type.lists[-1].value_field.nullable:
            raise SchemaError("it holds NaT, but the schema says that its array has no nulls")
        levels = self._to_depth(levels, len(flat), is_sequence)
        for list_type, lengths in reversed(list(zip(self._type.lists, levels, strict=True))):
            array = pa.ListArray.from_arrays(pa.array(offsets_of(lengths), pa.int32()), array, list_type)
        return array

    def _one_or_none(self, scalars: pa.Array, levels: _Levels) -> pa.Array:
        """Lists as scalars. Many programs write a missing value as an empty list."""
        counts = _values_in_each_row(levels)
        if counts.max() > 1:
            raise self._misfit(f"it has {counts.max()} values")
        return scalars.take(pa.array(np.cumsum(counts) - 1, mask=counts == 0))

    def _to_depth(self, levels: _Levels, count: int, is_sequence: bool) -> _Levels:
        """As many levels around the `count` values as the column has."""
        depth = self._type.depth
        # A list of one value is decoded as a scalar, and so is a step of one value.
        if len(levels) < depth and (depth == 1 or (is_sequence and depth == 2) or not count):
            return levels + [np.ones(count, np.int64)] * (depth - len(levels))
        if len(levels) > depth == 1 and not self._is_inferred:
            return [_values_in_each_row(levels)]
        if len(levels) != depth:
            raise self._misfit(f"it has {len(levels)} dimensions")
        return levels

    def _scalars(self, values: Array) -> pa.Array:
        target, arrow_type = self._type.dtype, self._type.scalar
        assert target is not None
        if not len(values):
            return pa.array([], arrow_type)
        if (values.dtype == object) != (target in dtypes.TEXT):
            raise self._misfit("it holds bytes" if values.dtype == object else f"it holds {values.dtype}")
        try:
            if target in dtypes.TEXT:
                return pa.array(values, arrow_type)
            if pa.types.is_decimal(arrow_type):
                if self._is_inferred and values.dtype.kind not in "iu":
                    raise SchemaError("a decimal is inferred only for integers, and would round anything else")
                return _decimals(values, arrow_type)
            values = dtypes.cast(values, dtypes.name_of(values.dtype), target, rounding=not self._is_inferred)
            return _times(values, arrow_type) if dtypes.is_time(target) else pa.array(values, arrow_type)
        except (SchemaError, pa.ArrowInvalid, ArithmeticError):
            raise self._misfit("it is not UTF-8" if values.dtype == object else f"it holds {_show(values)}") from None

    def _misfit(self, fact: str) -> SchemaError:
        kind = "array<" * self._type.depth + str(self._type.scalar) + ">" * self._type.depth
        whose = "that was inferred from a sample" if self._is_inferred else "in the schema"
        return SchemaError(f"{fact}, which does not fit the type {whose}, {kind}; give a schema that covers it")


def _show(values: Array) -> str:
    return f"{values.dtype} {np.array2string(values, threshold=6)}"


def _stack_alike(values: list[Any]) -> list[tuple[list[int], Array | Ragged]]:
    """Separate values as a few columns, each with the positions of the values that it was made from."""
    positions_by_form: dict[Any, list[int]] = defaultdict(list)
    for position, value in enumerate(values):
        form = type(value), getattr(value, "dtype", None), getattr(value, "shape", ())[1:]
        positions_by_form[form].append(position)
    return [(positions, _stack([values[at] for at in positions])) for positions in positions_by_form.values()]


def _stack(values: list[Any]) -> Array | Ragged:
    if isinstance(values[0], bytes | str):
        return ragged.objects(values)
    return np.array(values) if isinstance(values[0], np.generic) else ragged.from_rows(values)


def _take_apart(values: Array | Ragged) -> tuple[_Levels, Array]:
    """A column's levels, and its values end to end."""
    levels = []
    while isinstance(values, Ragged):
        levels.append(np.diff(values.row_splits))
        values = values.values
    values = as_real(values)
    count = len(values)
    for size in values.shape[1:]:
        levels.append(np.full(count, size, np.int64))
        count *= size
    return levels, values.reshape(-1)


def _values_in_each_row(levels: _Levels) -> Array:
    splits = offsets_of(levels[0])
    for lengths in levels[1:]:
        splits = offsets_of(lengths)[splits]
    return np.diff(splits)


def _with_empty_lists(lists: pa.Array, rows: Array) -> pa.Array:
    """These rows name the feature with no kind of list, as every empty feature list does. It is empty, not missing."""
    indexes = np.arange(len(lists))
    indexes[rows] = len(lists)
    return pa.concat_arrays([lists, pa.array([[]], lists.type)]).take(indexes)


def _times(times: Array, arrow_type: pa.DataType) -> pa.Array:
    ticks = pa.array(times.view(np.int64), mask=np.isnat(times))
    return (ticks.cast(pa.int32()) if arrow_type == pa.date32() else ticks).view(arrow_type)


def _decimals(numbers: Array, arrow_type: pa.DataType) -> pa.Array:
    """By way of each number's shortest text, so that the double nearest to 0.1 becomes 0.1."""
    context = decimal.Context(arrow_type.precision, decimal.ROUND_HALF_UP)
    unit = decimal.Decimal(1).scaleb(-arrow_type.scale)
    return pa.array([context.quantize(decimal.Decimal(str(number)), unit) for number in numbers], arrow_type)


def _as_vectors(lists: pa.Array) -> pa.Array:
    """Lists of doubles as MLlib's dense vectors."""
    kinds = pa.array(np.full(len(lists), _DENSE, np.int8))
    no_size, no_indices = (pa.nulls(len(lists), _VECTOR[name].type) for name in ("size", "indices"))
    return pa.StructArray.from_arrays([kinds, no_size, no_indices, lists], fields=list(_VECTOR), mask=lists.is_null())
