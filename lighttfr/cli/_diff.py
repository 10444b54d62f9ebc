"""The `diff` command: a line for each way in which two sources differ, and none if they do not."""

from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from .._convert.comparison import Comparison, Pair, ValueDifference, compare, first_unequal_item
from .._convert.sources import Sources, display_name
from .._convert.text import abridge, counted, type_of
from ._tables import aligned, type_text
from ._terminal import PROGRESS, say, sources_named

_VALUE_WIDTH = 60


def diff(arguments: Namespace) -> int:
    first, second = sources_named([arguments.a, arguments.b])
    with Sources([first], arguments.storage_options) as a, Sources([second], arguments.storage_options) as b:
        comparison = compare(a, b, arguments.schema, PROGRESS)
    for line in _lines(comparison, Pair(display_name(first), display_name(second))):
        say(line)
    return 1 if comparison.differs else 0


def _lines(comparison: Comparison, names: Pair) -> Iterator[str]:
    if comparison.are_examples.a != comparison.are_examples.b:
        yield f"only {names.a if comparison.are_examples.a else names.b} holds Examples"
    for source, features in zip(names, comparison.only_in, strict=True):
        for name, feature in features.items():
            yield f"feature {name!r}: only in {source}, as {type_text(feature)}"
    for name, types in comparison.types.items():
        yield f"feature {name!r}: {type_text(types.a)} in {names.a}, {type_text(types.b)} in {names.b}"
    if comparison.records:
        yield f"records: {comparison.records.a} in {names.a}, {comparison.records.b} in {names.b}"
    if comparison.first_record is not None:
        yield f"first differing record: {comparison.first_record}"
    for name, difference in sorted(comparison.values.items()):
        if name not in comparison.only_in.a and name not in comparison.only_in.b:
            subject = f"feature {name!r}" if all(comparison.are_examples) else name
            yield from _value_lines(subject, difference, names)


def _value_lines(subject: str, difference: ValueDifference, names: Pair) -> Iterator[str]:
    heading = f"{subject}: differs in {counted(difference.records, 'record')}, first in record {difference.first}"
    values = difference.values
    # The start of a long array may well be the same in both.
    if (index := first_unequal_item(*values)) is not None:
        heading += f" at {list(index)}"
        values = (values[0][index], values[1][index])
    yield heading
    for line in aligned([[name, *_cells(value)] for name, value in zip(names, values, strict=True)]):
        yield f"  {line}"


def _cells(value: Any) -> list[str]:
    return ["missing", ""] if value is None else [type_of(value), abridge(value, _VALUE_WIDTH)]
