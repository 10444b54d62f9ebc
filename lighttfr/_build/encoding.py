"""Examples as payloads, with the bytes that one `Writer` would give them in the order of the items.

An example's bytes depend on earlier ones only through the kinds that its features were first written as, and those
never change. So a worker encodes an example if it has been told the kinds of all its features. It hands any other to
the main process, which meets them in order, and alone commits kinds.
"""

import pickle
from collections.abc import Generator, Iterable
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple, TypeAlias

from .._errors import SchemaError, TFRecordError, locate
from .._records.framing import size_limit
from .._schema.field import Schema
from .._schema.values import as_value
from .._write.inputs import as_example
from .._write.plan import CommittedKind, WritePlanner
from .._write.record import RecordEncoder
from .items import Function, Item, check_is_no_table, examples_of

# An item's number, with one of its payloads, or with None once it has no more.
Result: TypeAlias = tuple[int, bytes | None]
Kinds: TypeAlias = dict[str, CommittedKind]


class EncodingOptions(NamedTuple):
    """The options of `Writer` that decide a payload."""

    schema: Schema | None
    encoding: str | None
    plain: bool
    max_record_size: int | None


class Unencoded(NamedTuple):
    """An example that a worker leaves to the main process. It is pickled at once, as its arrays may be reused."""

    pickled: bytes


class _Encoder:
    def __init__(self, options: EncodingOptions) -> None:
        self.options = options
        planner = WritePlanner(options.schema, options.encoding, options.plain)
        self.kinds = planner.committed
        self.unused_names = planner.unused_names
        self._encode = RecordEncoder(planner, size_limit(options.max_record_size)).encode


class MainEncoder(_Encoder):
    """The encoder of the main process. `first_items` has the number of the item that committed each kind."""

    def __init__(self, options: EncodingOptions) -> None:
        super().__init__(options)
        self.first_items: dict[str, int] = {}

    def encode(self, example: Any, item: Item) -> bytes:
        known = len(self.kinds)
        try:
            payload = self._encode(_flat(example))
        except TFRecordError as error:
            first = self.first_items.get(error.feature or "", item.number)
            raise _refusal(error, item, "" if first == item.number else f"; item {first} first had it") from None
        if len(self.kinds) > known:
            self.first_items.update(dict.fromkeys(self.kinds_after(known), item.number))
        return payload

    def kinds_after(self, known: int) -> Kinds:
        """The kinds that were committed after the first `known`."""
        return dict(islice(self.kinds.items(), known, None)) if known < len(self.kinds) else {}

    def results(self, function: Function, items: Iterable[Item]) -> Generator[Result, None, None]:
        """Do all the work in this process."""
        for item in items:
            for example in examples_of(function, item):
                yield item.number, self.encode(example, item)
            yield item.number, None


class WorkerEncoder(_Encoder):
    """The encoder of a worker, whose `kinds` come from the main process."""

    def encode(self, example: Any, item: Item) -> bytes | Unencoded:
        try:
            flat = _flat(example)
            if all(name in self.kinds or value is None for name, value in flat.items()):
                # The main process can say more about a refusal.
                with suppress(SchemaError):
                    return self._encode(flat)
            return Unencoded(pickle.dumps({name: _picklable(name, value) for name, value in flat.items()}))
        except TFRecordError as error:
            raise _refusal(error, item) from None


def _flat(example: Any) -> dict[str, Any]:
    check_is_no_table(example)
    return as_example(example)


def _picklable(name: str, value: Any) -> Any:
    """A value as plain arrays. Lists of unequal length stay as they are, since only a feature list may have them."""
    with suppress(SchemaError):
        return as_value(value)
    try:
        as_value(value, is_sequence=True)
    except TFRecordError as error:
        raise locate(error, feature=name) from None
    return value


def _refusal(error: TFRecordError, item: Item, remark: str = "") -> TFRecordError:
    return type(error)(f"{item}: {error.args[0]}{remark}", feature=error.feature)
