"""A Spark schema for files that come without one, from records all over the source."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import reduce
from itertools import islice

import numpy as np
from pyspark.sql import types

from .. import Ragged, RecordReader, SchemaError
from .._bytes import Array
from .._read.decoder import DecodedBlock, Decoder
from .._read.types import FeatureType, merge
from .._records.scan import ignore
from .._schema import dtypes, ragged
from ._to_spark import ColumnConverter
from ._types import column_type

# The sample is about this large, and comes from the starts of up to this many parts.
_SAMPLE_BYTES = 16 << 20
_SAMPLED_PARTS = 16
# Each small file is a block, and in a store a request.
_MOST_BLOCKS_OF_A_PART = 16

# Spark has no unsigned or 16-bit floating types, so these take the next wider one.
_SCALARS = {
    "bool": types.BooleanType(),
    "int8": types.ByteType(),
    **dict.fromkeys(("int16", "uint8"), types.ShortType()),
    **dict.fromkeys(("int32", "uint16"), types.IntegerType()),
    **dict.fromkeys(("int64", "uint32"), types.LongType()),
    "uint64": types.DecimalType(20, 0),
    **dict.fromkeys(("float32", "float16", "bfloat16", "complex64"), types.FloatType()),
    **dict.fromkeys(("float64", "complex128"), types.DoubleType()),
    "str": types.StringType(),
    "bytes": types.BinaryType(),
}
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x1f]")


def infer_schema(reader: RecordReader) -> types.StructType:
    sample = list(_sample(reader))
    seen: dict[str, list[FeatureType]] = defaultdict(list)
    for decoded in sample:
        for name, column in decoded.table.columns.items():
            seen[name].append(column.type)
    features = {name: reduce(merge, seen[name]) for name in sorted(seen)}
    # A writer that stores dtypes says which bytes are text. Others leave that to a guess.
    marks_text = any(map(_has_dtype_companion, features.values()))

    fields = []
    for name, feature in features.items():
        if feature.dtype == "bytes" and feature.encoding != "tensor" and not marks_text and _is_text(name, sample):
            feature = feature._replace(dtype="str")
        fields.append(types.StructField(name, _data_type(name, feature, sample)))
    return types.StructType(fields)


def _sample(reader: RecordReader) -> Iterator[DecodedBlock]:
    decoder = Decoder(None, None)
    parts = reader.split(_SAMPLED_PARTS, share=False)
    for part in parts:
        with part:
            blocks, on_loss = part._start_pass()
            bytes_left = _SAMPLE_BYTES // len(parts)
            for block in islice(blocks, _MOST_BLOCKS_OF_A_PART):
                ends = np.cumsum(block.payloads.sizes, dtype=np.int64)
                wanted = block.select(slice(int(np.searchsorted(ends, bytes_left)) + 1))
                yield from decoder.tables(wanted, ignore if on_loss else None)
                bytes_left -= int(ends[-1])
                if bytes_left <= 0:
                    break


def _has_dtype_companion(feature: FeatureType) -> bool:
    return feature.encoding != "tensor" and feature.dtype not in ("float32", "int64", "bytes", None)


def _is_text(name: str, sample: list[DecodedBlock]) -> bool:
    for decoded in sample:
        if column := decoded.table.columns.get(name):
            try:
                if _CONTROL_CHARACTER.search(b" ".join(_strings_in(column.data)).decode()):
                    return False
            except UnicodeDecodeError:
                return False
    return True


def _strings_in(data: bytes | list[bytes] | Array | Ragged) -> list[bytes]:
    if isinstance(data, bytes):
        return [data]
    if isinstance(data, list):
        return [string for value in data for string in _strings_in(value)]
    return list(ragged.leaves(data).flat)


def _data_type(name: str, feature: FeatureType, sample: list[DecodedBlock]) -> types.DataType:
    """The first candidate that holds all of the sample, or else the last. Reading then says what does not fit it."""
    depth = _depth(name, feature)
    *preferred, last = (_nested(scalar, depth) for scalar in _candidates(feature))
    for data_type in preferred:
        converter = ColumnConverter(column_type(name, data_type), nullable=True, is_inferred=True)
        try:
            for decoded in sample:
                converter.convert(decoded)
        except SchemaError:
            continue
        return data_type
    return last


def _depth(name: str, feature: FeatureType) -> int:
    if feature.dtype == "bytes" and feature.encoding == "tensor":
        # Binary columns are read as they are stored, and that is one string for each tensor.
        return 2 if feature.sequence else 0
    if feature.shape is None:
        advice = "give a schema that leaves it out, or that has it as a flat array"
        raise SchemaError(f"its number of dimensions varies, and a column has one type; {advice}", feature=name)
    # Complex numbers have their two parts on a last axis.
    depth = len(feature.shape) + dtypes.is_complex(feature.dtype or "")
    # As in spark-tfrecord, each step of a feature list is an array, even if all have one value.
    return max(depth, 2) if feature.sequence else depth


def _candidates(feature: FeatureType) -> list[types.DataType]:
    """The scalar types that a feature may get, the most fitting first."""
    if feature.dtype is None:
        # Its dtype varies: text among bytes, int64 among uint64, times of several units, or integers among floats.
        return [types.StringType(), types.BinaryType(), _SCALARS["uint64"], types.TimestampType(), types.DoubleType()]
    if not dtypes.is_time(feature.dtype):
        return [_SCALARS[feature.dtype]]
    # Times that Spark's microseconds cannot hold stay ticks.
    unit = np.datetime_data(feature.dtype)[0]
    if feature.dtype.startswith("timedelta"):
        return [types.LongType()] if unit in ("Y", "M") else [types.DayTimeIntervalType(), types.LongType()]
    return [types.DateType() if unit in ("Y", "M", "W", "D") else types.TimestampType(), types.LongType()]


def _nested(data_type: types.DataType, depth: int) -> types.DataType:
    for _ in range(depth):
        data_type = types.ArrayType(data_type)
    return data_type
