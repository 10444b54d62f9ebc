"""One function for each command but `preview`: it takes the parsed arguments, calls the library and prints.

A function that returns nothing has succeeded. Errors are left to `_main`, which words them and picks the exit code.
"""

import json
import os
from argparse import Namespace
from collections.abc import Callable, Iterable
from itertools import chain, islice
from typing import Any

from .. import Dataset, DecodeError, Field, RecordReader, Report, TFRecordError, _convert, follow
from .. import count as count_records
from .. import repair as repair_records
from .. import verify as verify_records
from .._convert.columns import Scan, rows_in
from .._convert.json_lines import to_line
from .._convert.sources import Sources, is_pipe
from .._convert.targets import Targets
from .._convert.text import counted, printable
from .._convert.tfds_folders import chosen_split
from .._errors import list_names, warn
from .._records.urls import index_name, is_url, without_query
from ._tables import aligned, class_rows, differing_type_rows, fact_rows, feature_rows, value_rows
from ._terminal import PROGRESS, STANDARD_STREAM, UsageError, say, sources_named, target_named, tell

_VALUE_WIDTH = 72


def open_sources(arguments: Namespace) -> Sources:
    return Sources(sources_named(arguments.sources), arguments.storage_options, arguments.split_name)


def _locations(arguments: Namespace) -> list[Any]:
    """The sources, for a command that reads them once and decodes nothing."""
    return chosen_split(sources_named(arguments.sources), arguments.split_name, arguments.storage_options)


def open_targets(arguments: Namespace) -> Targets:
    """For a command that must not replace its own sources."""
    return Targets(arguments.force, sources_named(arguments.sources), arguments.storage_options)


def info(arguments: Namespace) -> None:
    description = _convert.describe(
        sources_named(arguments.sources),
        stats=arguments.stats,
        split_name=arguments.split_name,
        storage_options=arguments.storage_options,
        _progress=PROGRESS,
    )
    if arguments.json:
        print(json.dumps(description, indent=2, allow_nan=False))
        return
    lines = aligned(fact_rows(description))
    if description["features"]:
        lines += ["", *aligned(feature_rows(description, arguments.stats))]
    if differing := differing_type_rows(description):
        lines += ["", *aligned(differing)]
    for line in lines:
        say(line)


def count(arguments: Namespace) -> None:
    with PROGRESS.working("counting"):
        total = count_records(_locations(arguments), storage_options=arguments.storage_options)
    say(str(total))


def head(arguments: Namespace) -> None:
    with open_sources(arguments) as sources:
        records = _examples_or_payloads(sources, arguments.features)
        for number, record in enumerate(islice(records, arguments.records)):
            say(f"record {number}")
            values = record if isinstance(record, dict) else {"payload": record}
            for line in aligned(value_rows(values, _VALUE_WIDTH)):
                say(f"  {line}")


def _examples_or_payloads(sources: Sources, features: list[str] | None) -> Iterable[dict[str, Any] | bytes]:
    """The examples, or the raw payloads if the first record is not an Example and no features are asked for."""
    examples = iter(sources.examples(features))
    try:
        first = list(islice(examples, 1))
    except DecodeError:
        if features:
            raise
        return sources.payloads()
    return chain(first, examples)


def cat(arguments: Namespace) -> None:
    if arguments.follow:
        _cat_following(arguments)
        return
    with open_sources(arguments) as sources, sources.examples(arguments.features, is_last_pass=True) as reader:
        for example in islice(reader, arguments.records):
            print(to_line(example))


def _cat_following(arguments: Namespace) -> None:
    path, *others = arguments.sources
    if others or path == STANDARD_STREAM:
        raise UsageError("--follow takes one file, or the path that a collector names its shards after")
    if arguments.split_name is not None:
        raise UsageError("--follow does not go with --split-name")
    # A feature that no record has had so far may yet come.
    optional = dict.fromkeys(arguments.features or (), Field(optional=True))
    for example in islice(follow(path, schema=optional, features=arguments.features), arguments.records):
        print(to_line(example), flush=True)


def schema(arguments: Namespace) -> None:
    with open_sources(arguments) as sources:
        if arguments.tf and sources.tfds:
            sources.tfds = sources.tfds.stored_as_declared()
        scan = Scan(sources, arguments.features, PROGRESS)
        seen = 0
        for columns in scan:
            seen += rows_in(columns)
            if arguments.records is not None and seen >= arguments.records:
                break
        fields = scan.reader.schema
    if arguments.tf:
        from ..codegen import tf_parser

        lines = tf_parser(_without_mixed_encodings(fields, scan)).rstrip("\n").split("\n")
    else:
        entries = [f"    {name!r}: {field!r}," for name, field in fields.items()]
        lines = ["from lighttfr import Field", "", "schema = {", *entries, "}"]
    print("\n".join(map(printable, lines)))


def _without_mixed_encodings(fields: dict[str, Field], scan: Scan) -> dict[str, Field]:
    """A Field names one encoding, and a parser would misread the records that have another."""
    mixed = scan.names_of_mixed_encoding()
    if mixed:
        warn(f"the parser leaves out {list_names(mixed)}, whose encoding differs between records; see `lighttfr info`")
    return {name: field for name, field in fields.items() if name not in mixed}


def verify(arguments: Namespace) -> int:
    with PROGRESS.working("verifying"):
        report = verify_records(_locations(arguments), storage_options=arguments.storage_options)
    _print_report(report, "intact", say)
    return 1 if report.losses else 0


def repair(arguments: Namespace) -> int:
    mode = "w" if arguments.force else "x"
    with PROGRESS.working("repairing"):
        report = repair_records(
            _locations(arguments),
            target_named(arguments.target),
            mode=mode,
            storage_options=arguments.storage_options,
        )
    _print_report(report, "saved", _printer_beside(arguments.target))
    return 3 if report.losses else 0


def _print_report(report: Report, outcome: str, print_line: Callable[[str], None]) -> None:
    for loss in report.losses:
        print_line(str(loss))
    damage = "no damage"
    if report.losses:
        lost_bytes = sum(loss.size for loss in report.losses)
        damage = f"{counted(lost_bytes, 'byte')} lost in {counted(len(report.losses), 'gap')}"
    print_line(f"{counted(report.records, 'record')} {outcome}, {damage}")


def _printer_beside(target: str) -> Callable[[str], None]:
    """How to print a report: to standard output, unless the target's data goes there."""
    return tell if target == STANDARD_STREAM else say


def index(arguments: Namespace) -> None:
    output = arguments.output or None
    if output is None and arguments.sources == [STANDARD_STREAM]:
        output = STANDARD_STREAM
    with open_sources(arguments) as sources, open_targets(arguments) as targets:
        reader = sources.payloads()
        for path, compression in zip(reader.paths, reader.compressions, strict=True):
            if compression:
                advice = "`lighttfr convert` makes an uncompressed copy"
                raise TFRecordError(f"an index cannot point into {compression} data; {advice}", path=path)
        names = _index_names(reader.paths, output) if output else _names_beside(arguments)
        drafts = [targets.add(target_named(name)) for name in names]
        with (
            PROGRESS.working("indexing"),
            Dataset(sources.rewound(), index=False, storage_options=sources.storage_options) as dataset,
        ):
            dataset.write_index(drafts)
    for name in names:
        if name != STANDARD_STREAM:
            say(name)


def _names_beside(arguments: Namespace) -> list[str]:
    """The index beside each file. A reader's paths lack the start of a chained URL, which its storage options need."""
    names = []
    for source in arguments.sources:
        if source == STANDARD_STREAM:
            raise UsageError("an index cannot be put beside standard input; name a target with -o")
        # The "::" within the brackets of an IPv6 host chains nothing.
        *outer_links, _ = source.partition("[")[0].split("::") if is_url(source) else [source]
        chain_start = "".join(f"{link}::" for link in outer_links)
        if "://" in chain_start:
            raise UsageError("an index cannot be put inside an archive; name a target with -o")
        # A named pipe is open already, and opening it again would wait for another writer.
        paths = [source] if is_pipe(source) else RecordReader(source, storage_options=arguments.storage_options).paths
        names += [chain_start + index_name(path) for path in paths]
    return names


def _index_names(paths: list[str], output: str) -> list[str]:
    """Where the index of each file goes, given a file or a folder."""
    if os.path.isdir(output):
        return [os.path.join(output, index_name(os.path.basename(without_query(path)))) for path in paths]
    if len(paths) > 1:
        raise UsageError(f"each of the {len(paths)} files gets its own index, so -o must name a folder that exists")
    return [output]


def _renames(pairs: list[tuple[str, str]] | None) -> dict[str, str]:
    renames = dict(pairs or ())
    if len(renames) < len(pairs or ()):
        raise UsageError("--rename names a feature twice")
    return renames


def convert(arguments: Namespace) -> None:
    result = _convert.convert(
        sources_named(arguments.sources),
        target_named(arguments.target),
        force=arguments.force,
        source_format=arguments.source_format,
        target_format=arguments.target_format,
        split_name=arguments.split_name,
        features=arguments.features,
        drop=arguments.drop,
        rename=_renames(arguments.rename),
        where=arguments.where,
        n=arguments.records,
        like=arguments.like,
        name=arguments.name,
        nested_lists=arguments.nested_lists,
        compression=None if arguments.compression == "none" else arguments.compression,
        compression_level=arguments.compression_level,
        shards=arguments.shards,
        max_size=arguments.max_size,
        shuffle=arguments.shuffle,
        split=arguments.split,
        seed=arguments.seed,
        resize=arguments.resize,
        labels=arguments.labels,
        storage_options=arguments.storage_options,
        _progress=PROGRESS,
    )
    rows = []
    for file in result.files:
        name = STANDARD_STREAM if arguments.target == STANDARD_STREAM else file.path
        rows.append([name, counted(file.records, "record")])
    lines = aligned(rows)
    if result.classes:
        lines += ["", *aligned(class_rows(result.classes))]
    print_line = _printer_beside(arguments.target)
    for line in lines:
        print_line(line)
