"""Makes our compiled messages safe for the values that scripts give them.

Given an N-D array, protobuf 4 and 5 store an empty list without a word. Protobuf 7 refuses it, and refuses the bools
that TensorFlow's tutorial puts in an Int64List. Protobuf also refuses subclasses, so `tf.train` has a stand-in for each
class, which flattens its arguments and returns a message of `example_pb2`.

A stand-in cannot reach `value.extend(array)`, since protobuf creates the nested messages itself. So where protobuf
would lose the array, and only there, the classes of `example_pb2` are amended in place.
"""

from collections.abc import Iterable, Iterator, MutableSequence
from contextlib import suppress
from typing import Any

import numpy as np
from google.protobuf.message import Message

from .. import example_pb2
from ._tensors import Tensor


def _flat(values: Any) -> Any:
    if isinstance(values, np.ma.MaskedArray) and values.dtype.kind == "f":
        values = values.filled(np.nan)
    if np.ma.is_masked(values):
        raise ValueError("a list cannot hold masked values; fill them first")
    if hasattr(values, "__array__"):
        values = np.asarray(values).reshape(-1).tolist()
    if isinstance(values, list | tuple) and not {bool, np.bool_, Tensor}.isdisjoint(map(type, values)):
        return list(map(_plain, values))
    return values


def _plain(value: Any) -> Any:
    if isinstance(value, Tensor) and value.dtype == "bool":
        value = value.numpy()
    return int(value) if isinstance(value, bool | np.bool_) else value


def _flat_fields(fields: dict[str, Any]) -> dict[str, Any]:
    """A dict may stand for a message, at any depth."""
    return {name: _flat_fields(value) if isinstance(value, dict) else _flat(value) for name, value in fields.items()}


class _StandIn(type):
    """The type of a class that answers for the class of the same name in `example_pb2`."""

    def __call__(cls, **fields: Any) -> Any:
        return _real(cls)(**_flat_fields(fields))

    def __getattribute__(cls, name: str) -> Any:
        return super().__getattribute__(name) if name.startswith("__") else getattr(_real(cls), name)

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, _real(cls))

    def __subclasscheck__(cls, subclass: type) -> bool:
        return cls == subclass

    def __eq__(cls, other: object) -> bool:
        return other is cls or other is _real(cls)

    def __hash__(cls) -> int:
        return hash(_real(cls))


def _real(stand_in: type) -> Any:
    return getattr(example_pb2, stand_in.__name__)


def stand_in(name: str) -> Any:
    return _StandIn(name, (Message,), {"__module__": "lighttfr.compat.train"})


def _flatten_on_init(message: Any) -> None:
    original = message.__init__

    def initialize(self: Any, **fields: Any) -> None:
        original(self, **_flat_fields(fields))

    message.__init__ = initialize


class _Values(MutableSequence[Any]):
    """A list's `value`, whose `extend` flattens."""

    def __init__(self, values: Any) -> None:
        self._values = values

    def extend(self, values: Iterable[Any]) -> None:
        self._values.extend(list(_flat(values)))

    def insert(self, index: int, value: Any) -> None:
        self._values.insert(index, value)

    def __getitem__(self, index: Any) -> Any:
        return self._values[index]

    def __setitem__(self, index: Any, value: Any) -> None:
        self._values[index] = value

    def __delitem__(self, index: Any) -> None:
        del self._values[index]

    def __len__(self) -> int:
        return len(self._values)

    def __iter__(self) -> Iterator[Any]:
        yield from self._values

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Iterable) and list(self) == list(other)

    def __repr__(self) -> str:
        return repr(self._values)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_values"), name)


def _flatten_on_extend(message: Any) -> None:
    original = message.__getattribute__

    def get(self: Any, name: str) -> Any:
        return _Values(original(self, name)) if name == "value" else original(self, name)

    message.__getattribute__ = get


def _extend_drops_arrays() -> bool:
    values = example_pb2.FloatList().value
    with suppress(TypeError, ValueError):
        values.extend(np.ones((2, 2)))
        return not values
    return False


def amend_if_arrays_are_lost() -> None:
    if not _extend_drops_arrays():
        return
    for name in example_pb2.DESCRIPTOR.message_types_by_name:
        _flatten_on_init(getattr(example_pb2, name))
    for message in (example_pb2.BytesList, example_pb2.FloatList, example_pb2.Int64List):
        _flatten_on_extend(message)
