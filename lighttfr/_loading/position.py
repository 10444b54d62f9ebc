"""How far an epoch has come, in a few numbers from which it can go on."""

import operator
from typing import Any, NamedTuple

from .._read.schema import InferredSchema
from .._read.types import FeatureType


class Cursor(NamedTuple):
    """Where a lane stands: at `offset` in the file of one of its stretches, after this many records and bytes."""

    stretch: int = 0
    offset: int = 0
    records: int = 0
    size: int = 0


class Widening(NamedTuple):
    """What the records so far have added to the sampled schema. It decides the types of the batches to come."""

    types: tuple[tuple[str, FeatureType], ...] = ()
    sometimes_missing: tuple[str, ...] = ()

    @staticmethod
    def between(sampled: InferredSchema, now: InferredSchema) -> "Widening":
        types = tuple((name, own) for name, own in now.types.items() if own != sampled.types.get(name))
        return Widening(types, tuple(sorted(now._sometimes_missing - sampled._sometimes_missing)))

    def apply(self, schema: InferredSchema) -> None:
        schema.types.update(self.types)
        schema._sometimes_missing.update(self.sometimes_missing)


class Position(NamedTuple):
    """`given` records into the pool with the number `pool`, which is drawn from `cursors`. At first there are none."""

    pool: int = 0
    cursors: tuple[Cursor, ...] = ()
    given: int = 0
    widening: Widening = Widening()

    def to_json(self) -> dict[str, Any]:
        return {
            "pool": self.pool,
            "cursors": list(map(list, self.cursors)),
            "given": self.given,
            "widened": [
                [name, dtype, None if shape is None else list(shape), encoding, sequence]
                for name, (dtype, shape, encoding, sequence) in self.widening.types
            ],
            "sometimes_missing": list(self.widening.sometimes_missing),
        }

    @staticmethod
    def from_json(value: dict[str, Any]) -> "Position":
        types = tuple(
            (name, FeatureType(dtype, None if shape is None else tuple(shape), encoding, sequence))
            for name, dtype, shape, encoding, sequence in value["widened"]
        )
        cursors = tuple(Cursor(*(whole_number("a cursor", number) for number in cursor)) for cursor in value["cursors"])
        pool, given = (whole_number(name, value[name]) for name in ("pool", "given"))
        return Position(pool, cursors, given, Widening(types, tuple(value["sometimes_missing"])))


START = Position()


def whole_number(name: str, value: Any, least: int = 0) -> int:
    """The value as an int, or an error that says what `name` must be."""
    message = f"{name} must be an integer of {least} or more; got {value!r}"
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(message)
    if operator.index(value) < least:
        raise ValueError(message)
    return operator.index(value)
