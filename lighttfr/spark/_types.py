"""Which Spark types have a stored form: scalars, arrays of them to any depth, and MLlib's vectors."""

from typing import Any, NamedTuple

import pyarrow as pa
from pyspark.sql import types

from .. import SchemaError

# The column of `recordType="ByteArray"`, as spark-tfrecord names it.
PAYLOAD_COLUMN = "byteArray"

# Each scalar type's dtype in a record, and the Arrow type in which Spark takes it. A decimal's has its precision.
_SCALARS = {
    types.BooleanType: ("bool", pa.bool_()),
    types.ByteType: ("int8", pa.int8()),
    types.ShortType: ("int16", pa.int16()),
    types.IntegerType: ("int32", pa.int32()),
    types.LongType: ("int64", pa.int64()),
    types.FloatType: ("float32", pa.float32()),
    types.DoubleType: ("float64", pa.float64()),
    types.DecimalType: ("float64", None),
    types.StringType: ("str", pa.string()),
    types.BinaryType: ("bytes", pa.binary()),
    types.DateType: ("datetime64[D]", pa.date32()),
    types.TimestampType: ("datetime64[us]", pa.timestamp("us", "UTC")),
    types.TimestampNTZType: ("datetime64[us]", pa.timestamp("us")),
    types.DayTimeIntervalType: ("timedelta64[us]", pa.duration("us")),
    types.NullType: (None, pa.null()),
}


class ColumnType(NamedTuple):
    """A Spark column, taken apart.

    dtype: of its scalars in a record, or None if they are always null.
    scalar: their Arrow type.
    lists: the Arrow type of each level of arrays around them, the outermost first. A vector counts as one.
    """

    name: str
    dtype: str | None
    scalar: pa.DataType
    lists: tuple[pa.DataType, ...]
    is_vector: bool = False

    @property
    def depth(self) -> int:
        return len(self.lists)

    @property
    def arrow_type(self) -> pa.DataType:
        return self.lists[0] if self.lists else self.scalar


def column_types(schema: types.StructType) -> list[ColumnType]:
    """Refuses, by name, a column that has no stored form."""
    names: set[str] = set()
    for field in schema:
        if field.name in names:
            raise SchemaError("two columns have this name; rename one", feature=field.name)
        names.add(field.name)
    return [column_type(field.name, field.dataType) for field in schema]


def column_type(name: str, data_type: types.DataType) -> ColumnType:
    if type(data_type).__name__ == "VectorUDT":
        return column_type(name, types.ArrayType(types.DoubleType(), False))._replace(is_vector=True)
    scalar_type, may_hold_nulls = data_type, []
    while isinstance(scalar_type, types.ArrayType):
        may_hold_nulls.append(scalar_type.containsNull)
        scalar_type = scalar_type.elementType
    is_untyped_array = may_hold_nulls and isinstance(scalar_type, types.NullType)
    if type(scalar_type) not in _SCALARS or is_untyped_array:
        advice = "select its parts as columns of their own, cast it, or drop it"
        raise SchemaError(f"a record cannot hold the type {data_type.simpleString()}; {advice}", feature=name)

    dtype, scalar = _SCALARS[type(scalar_type)]
    if isinstance(scalar_type, types.DecimalType):
        scalar = pa.decimal128(scalar_type.precision, scalar_type.scale)
    levels: list[Any] = [scalar]
    for nullable in reversed(may_hold_nulls):
        levels.insert(0, pa.list_(pa.field("element", levels[0], nullable)))
    return ColumnType(name, dtype, scalar, tuple(levels[:-1]))


def check_payload_schema(schema: types.StructType) -> None:
    if [field.dataType for field in schema] != [types.BinaryType()]:
        raise SchemaError(f"recordType ByteArray takes one binary column, not {schema.simpleString()}")
