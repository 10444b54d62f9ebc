"""The commands, their options and their help.

A command is named after the function that runs it, and each option of `convert` is stored under the keyword that the
library has for it. The values of options are parsed in `_option_values`.
"""

from argparse import Action, ArgumentParser, Namespace, RawDescriptionHelpFormatter, _ActionsContainer
from collections.abc import Callable
from typing import Any, NoReturn

from .. import __version__
from .._convert.formats import FILE_FORMATS, SOURCE_FORMATS
from . import _commands
from . import _option_values as values
from ._diff import diff
from ._preview import preview
from ._terminal import UsageError

# Every other flag is its keyword with dashes.
_FLAGS = {"source_format": "--from", "target_format": "--to"}
_SOURCE = "a file, pattern, folder, name@10 or URL, or - for standard input"


def flag_of(keyword: str) -> str:
    """The flag for one of the library's keywords."""
    return _FLAGS.get(keyword, "--" + keyword.replace("_", "-"))


class _Parser(ArgumentParser):
    """A parser that raises `UsageError` where argparse would print its usage and exit."""

    def __init__(self, **options: Any) -> None:
        # An abbreviation that works today would break with the next option.
        super().__init__(allow_abbrev=False, formatter_class=RawDescriptionHelpFormatter, **options)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see `{self.prog} --help`)")


class _AddStorageOption(Action):
    """Gathers each KEY=VALUE into one dict."""

    def __call__(self, parser: ArgumentParser, arguments: Namespace, text: Any, flag: str | None = None) -> None:
        key, equals, value = text.partition("=")
        if not (key and equals):
            # The text is not repeated, since it may be a credential.
            parser.error(f"{flag} takes KEY=VALUE")
        arguments.storage_options = {**(arguments.storage_options or {}), key: values.storage_value(key, value)}


def build_parser() -> ArgumentParser:
    parser = _Parser(
        prog="lighttfr",
        description="Look at, check, compare, mend and convert TFRecord files.",
        epilog="example:\n  lighttfr info train.tfrecord\n\n"
        "exit codes: 0 success, 1 an error or damage found, 2 wrong usage, 3 a repair that lost something\n"
        "of diff: 0 the same, 1 different, 2 an error",
    )
    parser.add_argument("--version", action="version", version=f"lighttfr {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def add(run: Callable[[Namespace], int | None], does: str, *examples: str) -> ArgumentParser:
        name = run.__name__
        epilog = "\n  ".join(["example:", *(f"lighttfr {name} {example}" for example in examples)])
        command = commands.add_parser(name, help=does, description=f"{does[0].upper()}{does[1:]}.", epilog=epilog)
        if run is diff:
            command.add_argument("a", metavar="A", help=_SOURCE)
            command.add_argument("b", metavar="B", help="the source to compare it with")
        else:
            command.add_argument("sources", nargs="+", metavar="SOURCE", help=_SOURCE)
        command.add_argument(
            "--storage-option",
            dest="storage_options",
            action=_AddStorageOption,
            metavar="KEY=VALUE",
            help="an option for the file system of URLs, such as anon=true; may be repeated",
        )
        command.set_defaults(run=run, error_code=1)
        return command

    command = add(_commands.info, "describe the files and their features", "train.tfrecord --stats")
    command.add_argument("--stats", action="store_true", help="add the min, max and mean of numeric features")
    command.add_argument("--json", action="store_true", help="print JSON")

    add(_commands.count, "print the number of records", "'train-*.tfrecord'")

    command = add(_commands.head, "show the first records, abridged", "train.tfrecord -n 2 --features image,label")
    _add_selection(command, 5)

    command = add(_commands.cat, "print records in full, as JSON Lines", "train.tfrecord --features label | jq .label")
    _add_selection(command, None)
    command.add_argument("--follow", action="store_true", help="go on printing records as a collector flushes them")

    command = add(_commands.schema, "print the inferred schema as Python", "train.tfrecord", "train.tfrecord --tf")
    _add_selection(command, None, "stop inferring after about N records")
    command.add_argument("--tf", action="store_true", help="print a module that parses the records with TensorFlow")

    add(_commands.verify, "check every checksum, and say what is lost and where", "train@10")

    command = add(diff, "say how two sources differ", "old.tfrecord new.tfrecord", "train@10 test@2 --schema")
    command.add_argument("--schema", action="store_true", help="compare only the features and their types")
    # As with the system's diff, 1 means that they differ, so it cannot also mean an error.
    command.set_defaults(error_code=2)

    command = add(_commands.repair, "copy the intact records to a new file", "damaged.tfrecord mended.tfrecord")
    _add_target(command, "target")

    command = add(_commands.index, "write a DALI-style index for each file", "'train-*.tfrecord'")
    _add_target(command, "-o", "--output", help="a file, a folder or - (default: each file's name plus .idx)")

    command = add(
        _commands.convert,
        "edit, or convert between TFRecord, .npz, .npy, JSON Lines and Parquet, or from a folder of images",
        "arrays.npz train.tfrecord",
        "train.tfrecord train.parquet",
        "all.tfrecord some.tfrecord --where 'label>=3' --drop debug --rename img=image",
        "'raw-*.tfrecord' all.tfrecord.gz --shuffle --shards 8",
        "photos/ photos.tfrecord --resize 224x224 --split train=0.8,val=0.1,test=0.1",
    )
    _add_convert_options(command)

    command = add(preview, "write a web page of the features and the first records", "train.tfrecord -o page.html")
    _add_target(command, "-o", "--output", required=True, help="the page to write, or -")
    _add_selection(command, 12)
    return parser


def _add_target(command: ArgumentParser, *names: str, **options: Any) -> None:
    options.setdefault("help", "the file to write, or - for standard output")
    command.add_argument(*names, metavar="TARGET", **options)
    command.add_argument("-f", "--force", action="store_true", help="replace files that exist")


def _add_selection(command: _ActionsContainer, default: int | None, does: str = "show the first N records") -> None:
    does += f" (default: {default or 'all'})"
    command.add_argument("-n", dest="records", type=values.whole_number(0), default=default, metavar="N", help=does)
    command.add_argument("--features", type=values.names, action="extend", metavar="A,B", help="only these features")


def _add_convert_options(command: ArgumentParser) -> None:
    _add_target(command, "target")
    by_suffix = "(default: by suffix)"
    command.add_argument("--from", dest="source_format", choices=SOURCE_FORMATS, help=by_suffix)
    command.add_argument("--to", dest="target_format", choices=FILE_FORMATS, help=by_suffix)
    command.add_argument("--name", help="the feature that a .npy source becomes (default: the file's name)")
    command.add_argument("--like", metavar="FILE", help="give a JSON source the schema of this TFRecord source")
    nested = "write arrays to Parquet as nested lists, not tensors, as Hugging Face datasets needs"
    command.add_argument("--nested-lists", action="store_true", help=nested)

    group = command.add_argument_group("for editing; features go by their names in the source")
    where = "keep the records that meet a condition such as 'label>=3'; may be repeated"
    group.add_argument("--where", type=values.condition, action="append", metavar="CONDITION", help=where)
    _add_selection(group, None, "keep the first N records that are left")
    group.add_argument("--drop", type=values.names, action="extend", metavar="A,B", help="leave these features out")
    rename = "rename a feature; may be repeated"
    group.add_argument("--rename", type=values.renames, action="extend", metavar="OLD=NEW", help=rename)

    group = command.add_argument_group("for a TFRecord target")
    compressions = ["none", "gzip", "zlib"]
    group.add_argument("--compression", type=str.lower, choices=compressions, default="infer", help=by_suffix)
    level = "0 to 9, or fast, which needs the package isal (default: 6)"
    group.add_argument("--compression-level", type=values.compression_level, metavar="LEVEL", help=level)
    sharding = group.add_mutually_exclusive_group()
    sharding.add_argument("--shards", type=values.whole_number(1, 99_999), metavar="N", help="write N even shards")
    size = "write shards of at most this size before compression, such as 200MB"
    sharding.add_argument("--max-size", type=values.byte_count, metavar="SIZE", help=size)
    group.add_argument("--shuffle", action="store_true", help="put all records in random order")
    split = "deal records at random into files such as TARGET-train.tfrecord"
    group.add_argument("--split", type=values.shares, metavar="NAME=SHARE,...", help=split)
    seed = "for --shuffle and --split (default: 0)"
    group.add_argument("--seed", type=values.whole_number(0, 2**32 - 1), default=0, metavar="N", help=seed)

    group = command.add_argument_group("for a folder of images, with one subfolder a class")
    group.add_argument("--resize", type=values.image_size, metavar="WxH", help="scale (default: keep the bytes)")
    labels = "cat=0,dog=1 or a JSON file (default: the sorted names count from 0)"
    group.add_argument("--labels", type=values.labels, metavar="MAPPING", help=labels)
