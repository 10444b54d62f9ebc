"""One record through protobuf. This path takes every payload, and the vectorised one must agree with it."""

from collections.abc import Collection
from functools import cache
from typing import Any

import numpy as np

from .._advice import with_python_advice
from .._bytes import Array
from .._errors import DecodeError
from . import varint
from .entries import FIELD_1, prefix
from .lists import Record, Stored

_NOT_AN_EXAMPLE = with_python_advice(
    "the payload is not an Example or a SequenceExample", "RecordReader reads any payload as bytes"
)
# Up to this many integers, a Python list is the quicker way out of protobuf.
_FEW = 600


@cache
def _protobuf() -> tuple[Any, Any, Any]:
    # Most programs never get here, and need not wait for protobuf's import.
    from google.protobuf import message, unknown_fields

    return message_of_bits("SequenceExample"), message.DecodeError, unknown_fields.UnknownFieldSet


@cache
def message_of_bits(name: str) -> Any:
    """A class like this one of `example_pb2`, whose float lists hold fixed32, which is the same on the wire.

    Protobuf's pure-Python backend parses every NaN as the same one. Integers keep their bits on any backend.
    """
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    from .. import example_pb2

    file = descriptor_pb2.FileDescriptorProto.FromString(example_pb2.DESCRIPTOR.serialized_pb)
    float_list = next(message for message in file.message_type if message.name == "FloatList")
    float_list.field[0].type = descriptor_pb2.FieldDescriptorProto.TYPE_FIXED32
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(file.SerializeToString())
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(f"{file.package}.{name}"))


def parse(payload: bytes | memoryview, wanted: Collection[str] | None = None) -> Record:
    """The lists of an Example or a SequenceExample, or only the `wanted` ones."""
    # An Example has the same bytes as a SequenceExample with no feature lists.
    sequence_example, protobuf_error, unknown_fields = _protobuf()
    try:
        message = sequence_example.FromString(payload)
    except (protobuf_error, UnicodeDecodeError):
        raise DecodeError(_NOT_AN_EXAMPLE) from None
    context, lists = message.context, message.feature_lists
    features, feature_lists = context.feature, lists.feature_list
    # Protobuf takes a map entry with a stray field for an unknown field, and its feature would vanish.
    for holder in (context, lists):
        unknown = unknown_fields(holder)
        if len(unknown) and any(item.field_number == 1 for item in unknown):
            raise DecodeError(_NOT_AN_EXAMPLE)
    message.DiscardUnknownFields()
    record = Record(
        {name: _stored(features[name]) for name in features if wanted is None or name in wanted},
        {
            name: list(map(_stored, feature_lists[name].feature))
            for name in feature_lists
            if wanted is None or name in wanted
        },
    )
    # Protobuf accepts most other messages, as an Example with nothing in it. Then no byte may be unexplained.
    if not _has_values(features, feature_lists) and message.ByteSize() != len(payload):
        raise DecodeError(_NOT_AN_EXAMPLE)
    return record


def parse_integers(run: bytes) -> Array:
    """The values of an int64 list, from its packed bytes."""
    if run.isascii():
        # No byte says "more follows".
        return np.frombuffer(run, np.uint8).astype(np.int64)
    return _integers(_parse_list("Int64List", prefix(FIELD_1, len(run)) + run))


def parse_strings(bytes_list: bytes) -> list[bytes]:
    strings: list[bytes] = _parse_list("BytesList", bytes_list).value[:]
    return strings


def _parse_list(message: str, data: bytes) -> Any:
    try:
        return message_of_bits(message).FromString(data)
    except _protobuf()[1]:
        raise DecodeError(_NOT_AN_EXAMPLE) from None


def _has_values(features: Any, feature_lists: Any) -> bool:
    for name in features:
        if features[name].WhichOneof("kind"):
            return True
    return any(step.WhichOneof("kind") for name in feature_lists for step in feature_lists[name].feature)


def _stored(feature: Any) -> Stored:
    kind = feature.WhichOneof("kind")
    if kind == "int64_list":
        return _integers(feature.int64_list)
    if kind == "float_list":
        # The values are the end of the serialized list, and copying them from there needs no Python object for each.
        packed = feature.float_list.SerializeToString()
        size = 4 * len(feature.float_list.value)
        return np.frombuffer(bytearray(packed[len(packed) - size :]), "<f4")
    return feature.bytes_list.value[:] if kind else None


def _integers(int64_list: Any) -> Array:
    values = int64_list.value
    # Newer protobuf makes an array by itself, and quickly.
    if len(values) > 8 and hasattr(values, "__array__"):
        return np.array(values, np.int64)
    if len(values) <= _FEW:
        return np.array(values[:], np.int64)
    packed = int64_list.SerializeToString()
    _, first_value = varint.decode(packed, 1)
    integers, _ = varint.unpack(np.frombuffer(packed, np.uint8, offset=first_value), np.zeros(1, np.int64))
    return integers
