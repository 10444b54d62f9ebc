"""One example or tensor as bytes and back, with no file and no state.

These take the same record-at-a-time paths as a `Writer` and a `Dataset`, so the bytes and the values are the same.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from ._bytes import Array
from ._errors import SchemaError
from ._read.results import to_example
from ._read.schema import SchemaTracker
from ._schema.field import Schema
from ._schema.ragged import Ragged
from ._schema.values import as_value
from ._wire import tensor
from ._write.encoder import Encoder


def encode(
    example: Mapping[str, Any], *, schema: Schema | None = None, encoding: str | None = None, plain: bool = False
) -> bytes:
    """One example as the payload that a `Writer` with these options would store."""
    return Encoder(schema, encoding, plain).encode(example)


def decode(
    payload: bytes | bytearray | memoryview, *, schema: Schema | None = None, features: Iterable[str] | None = None
) -> dict[str, Any]:
    """One serialized Example or SequenceExample as a dict.

    One record cannot show that a list of one value is longer in others: declare a shape of `(None,)` for that.
    """
    tracker = SchemaTracker(schema, features)
    record = tracker.read_single_record(_as_bytes(payload))
    return to_example(record, tracker.schema)


def serialize_tensor(array: Any) -> bytes:
    """The bytes that `tf.io.serialize_tensor` gives for an array of numbers, bytes or str."""
    value = as_value(array)
    if value is None or isinstance(value.data, Ragged):
        raise SchemaError("a tensor has no missing values and no ragged rows; pass an array")
    return tensor.serialize(value.data)


def parse_tensor(data: bytes | bytearray | memoryview) -> Array:
    """The array in a serialized TensorProto. Strings come as an object array of bytes, and a scalar has shape ()."""
    return tensor.parse(_as_bytes(data))


def _as_bytes(data: Any) -> bytes:
    # `bytes(data)` would take an integer too, as that many zeros.
    return data if type(data) is bytes else memoryview(data).tobytes()
