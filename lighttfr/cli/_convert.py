"""The `convert` command. Every route leads through TFRecord, so each format needs one way in and one way out."""

import os
from argparse import Namespace
from collections import Counter
from collections.abc import Callable
from functools import partial

from .. import Writer, count
from ..images import read_folder
from . import _json_lines, _numpy_files, _parquet
from ._distribute import Distribution, compression_options
from ._formats import expand, format_of, source_format
from ._sources import Sources
from ._targets import Targets
from ._terminal import UsageError, counted, progress, say, table, tell

_EXPORTERS = {
    "jsonl": _json_lines.export_records,
    "npy": _numpy_files.export_npy,
    "npz": _numpy_files.export_npz,
    "parquet": _parquet.export_records,
}


def convert(arguments: Namespace) -> None:
    source = arguments.source_format or source_format(arguments.sources)
    target = arguments.target_format or format_of(arguments.target, "--to")
    _check_options(arguments, source, target)
    with Targets(arguments.force) as targets:
        distribution = Distribution(arguments, targets)
        names, classes = arguments.sources, []
        is_last_step = source != "tfrecord" and target == "tfrecord" and distribution.is_plain
        if source != "tfrecord":
            draft = targets.scratch(distribution.first_name)
            options = compression_options(arguments) if is_last_step else {"compression": None}
            classes = _import(arguments, source, partial(Writer, draft, **options))
            names = [draft]
        with Sources(names) as sources:
            if is_last_step:
                files = [(arguments.target, count(targets.assign(draft, arguments.target)))]
            elif target == "tfrecord":
                files = distribution.write(sources)
            else:
                features = arguments.features if source in ("tfrecord", "images") else None
                files = [(arguments.target, _EXPORTERS[target](sources, targets.add(arguments.target), features))]
    lines = table([(name, counted(records, "record")) for name, records in files])
    if classes:
        lines += ["", *_class_table(classes, distribution.split_of, list(arguments.split or [""]))]
    for line in lines:
        (tell if arguments.target == "-" else say)(line)


def _check_options(arguments: Namespace, source: str, target: str) -> None:
    rules = [
        (target == "tfrecord", "a TFRecord target", "shards max_size shuffle split compression compression_level"),
        (source == "images", "a folder of images", "resize labels"),
        (source == "npy", "a .npy source", "name"),
        (target != "tfrecord" or source not in ("tfrecord", "images"), "JSON Lines, NumPy and Parquet", "features"),
    ]
    for holds, case, options in rules:
        for option in options.split():
            if not holds and getattr(arguments, option) is not None:
                raise UsageError(f"--{option.replace('_', '-')} applies only to {case}")
    if source == "images" and len(arguments.sources) > 1:
        raise UsageError("name one folder of images, which has one subfolder a class")


def _import(arguments: Namespace, kind: str, open_writer: Callable[..., Writer]) -> list[tuple[int, bytes]]:
    """Write the sources as records. For images, returns the label and class of each."""
    if kind == "images":
        classes = []
        with open_writer() as writer:
            for example in progress(read_folder(*arguments.sources, labels=arguments.labels, resize=arguments.resize)):
                writer.write(example)
                classes.append((example["image/class/label"], example["image/class/text"]))
        return classes
    with Sources(expand(arguments.sources, kind)) as sources:
        if kind == "jsonl":
            _json_lines.import_records(sources, open_writer, arguments.features)
            return []
        with open_writer() as writer:
            if kind == "npy":
                _numpy_files.import_npy(sources, writer, arguments.features, arguments.name)
            elif kind == "npz":
                _numpy_files.import_npz(sources, writer, arguments.features)
            else:
                _parquet.import_records(sources, writer, arguments.features)
    return []


def _class_table(classes: list[tuple[int, bytes]], split_of: Callable[[int], str], splits: list[str]) -> list[str]:
    counts = Counter((pair, split_of(number)) for number, pair in enumerate(classes))
    rows = [[os.fsdecode(pair[1]), pair[0], *(counts[pair, s] for s in splits)] for pair in sorted(set(classes))]
    return table([["class", "label", *(split or "images" for split in splits)], *rows])
