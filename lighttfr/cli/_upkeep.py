"""The commands that check, mend and index files, whatever their payloads are."""

import os
import sys
from argparse import Namespace
from collections.abc import Callable

from .. import Dataset, RecordReader, Report, TFRecordError
from .. import repair as repair_records
from .. import verify as verify_records
from ._sources import Sources, streamed
from ._targets import Targets
from ._terminal import UsageError, counted, say, tell, working


def verify(arguments: Namespace) -> int:
    with working("verifying"):
        report = verify_records(streamed(arguments.sources))
    _show(report, "intact", say)
    return 1 if report.losses else 0


def repair(arguments: Namespace) -> int:
    is_piped = arguments.target == "-"
    target = sys.stdout.buffer if is_piped else arguments.target
    with working("repairing"):
        report = repair_records(streamed(arguments.sources), target, mode="w" if arguments.force else "x")
    _show(report, "saved", tell if is_piped else say)
    return 3 if report.losses else 0


def index(arguments: Namespace) -> None:
    with Sources(arguments.sources) as sources, Targets(arguments.force, arguments.sources) as targets:
        reader = RecordReader(sources.rewound())
        for path, compression in zip(reader.paths, reader.compressions, strict=True):
            if compression:
                advice = "`lighttfr convert` makes an uncompressed copy"
                raise TFRecordError(f"an index cannot point into {compression} data; {advice}", path=path)
        names = _index_names(reader.paths, arguments.output or ("-" if arguments.sources == ["-"] else None))
        drafts = [targets.add(name) for name in names]
        with working("indexing"), Dataset(sources.rewound(), index=False) as dataset:
            dataset.write_index(drafts)
    for name in names:
        if name != "-":
            say(name)


def _index_names(paths: list[str], output: str | None) -> list[str]:
    if output is None:
        return [f"{path}.idx" for path in paths]
    if os.path.isdir(output):
        return [os.path.join(output, f"{os.path.basename(path)}.idx") for path in paths]
    if len(paths) > 1:
        raise UsageError(f"each of the {len(paths)} files gets its own index, so -o must name a folder that exists")
    return [output]


def _show(report: Report, outcome: str, write: Callable[[str], None]) -> None:
    for loss in report.losses:
        write(str(loss))
    lost = f"{counted(sum(loss.size for loss in report.losses), 'byte')} lost in {counted(len(report.losses), 'gap')}"
    write(f"{counted(report.records, 'record')} {outcome}, {lost if report.losses else 'no damage'}")
