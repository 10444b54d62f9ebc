"""The commands that print what a source holds."""

import json
from argparse import Namespace
from itertools import islice
from typing import Any

from .. import DecodeError, Reader, RecordReader, follow
from .. import count as count_records
from ._columns import Scan, expect_widening, rows_in
from ._describe import abridge, type_of
from ._json_lines import to_line
from ._sources import Sources, streamed
from ._summary import Feature, Summary
from ._terminal import UsageError, printable, say, table, working

_VALUE_WIDTH = 72


def info(arguments: Namespace) -> None:
    with Sources(arguments.sources) as sources:
        summary = Summary(sources, arguments.stats)
    if arguments.json:
        print(json.dumps(_as_json(summary, arguments.stats), indent=2, allow_nan=False))
        return
    features = ["", *table(summary.feature_rows(arguments.stats))] if summary.features else []
    for line in table(summary.facts()) + features:
        say(line)


def count(arguments: Namespace) -> None:
    with working("counting"):
        total = count_records(streamed(arguments.sources))
    say(str(total))


def head(arguments: Namespace) -> None:
    expect_widening()
    with Sources(arguments.sources) as sources:
        records: Reader | RecordReader = Reader(sources.rewound(), features=arguments.features)
        try:
            next(iter(records), None)
        except DecodeError:
            if arguments.features:
                raise
            records = RecordReader(sources.rewound())
        for index, record in enumerate(islice(records, arguments.records)):
            say(f"record {index}")
            values: Any = {"payload": record} if isinstance(record, bytes) else record
            for line in table([(name, type_of(value), abridge(value, _VALUE_WIDTH)) for name, value in values.items()]):
                say(f"  {line}")


def cat(arguments: Namespace) -> None:
    expect_widening()
    if arguments.follow:
        _cat_following(arguments)
        return
    with Reader(streamed(arguments.sources), features=arguments.features) as reader:
        for example in islice(reader, arguments.records):
            print(to_line(example))


def _cat_following(arguments: Namespace) -> None:
    if len(arguments.sources) > 1 or arguments.sources == ["-"]:
        raise UsageError("--follow takes one file, or the path that a ShardWriter was given")
    for example in islice(follow(arguments.sources[0], features=arguments.features), arguments.records):
        print(to_line(example), flush=True)


def schema(arguments: Namespace) -> None:
    with Sources(arguments.sources) as sources:
        scan, seen = Scan(sources, arguments.features), 0
        for columns in scan:
            seen += rows_in(columns)
            if arguments.records is not None and seen >= arguments.records:
                break
        fields = scan.reader.schema
    if arguments.tf:
        from ..codegen import tf_parser

        lines = tf_parser(fields).rstrip("\n").split("\n")
    else:
        entries = [f"    {name!r}: {field!r}," for name, field in fields.items()]
        lines = ["from lighttfr import Field", "", "schema = {", *entries, "}"]
    print("\n".join(map(printable, lines)))


def _as_json(summary: Summary, statistics: bool) -> dict[str, Any]:
    files = zip(summary.files, summary.sizes, strict=True)
    return {
        "records": summary.records,
        "bytes": sum(summary.sizes),
        "files": [{"path": path, "compression": compression, "bytes": size} for (path, compression), size in files],
        "features": {name: _feature_as_json(feature, statistics) for name, feature in summary.features.items()},
        "payloads": summary.payloads,
    }


def _feature_as_json(feature: Feature, statistics: bool) -> dict[str, Any]:
    declared, figures = feature.declared, feature.statistics
    result: dict[str, Any] = {"dtype": feature.dtype, "shape": declared.shape, "encoding": declared.stored_as}
    result |= {"sequence": declared.sequence, "present": feature.present, "sample": feature.sample}
    if not statistics:
        return result
    known = {"min": figures.low, "max": figures.high, "mean": figures.mean}
    return {**result, **(known if figures.finite else dict.fromkeys(known)), "not_finite": figures.not_finite}
