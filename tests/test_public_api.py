"""Programs keep working: every released function, method, argument and flag is listed in public_api.txt, and stays.

Add a line there for each new one. Never remove or change a line.
"""

import argparse
import importlib
import inspect
from pathlib import Path

import pytest
from test_package import PUBLIC

from lighttfr._options import FileOptions, Settings, WriterOptions
from lighttfr.cli._arguments import build_parser

PINNED = Path(__file__).with_name("public_api.txt").read_text("utf-8").splitlines()
SHARED_OPTIONS = {"RecordWriter": FileOptions} | dict.fromkeys(
    ["Writer", "ShardWriter", "save", "build"], WriterOptions
)
NEEDS = {"arrow": "pyarrow", "torch": "torch"}
# Ray and Spark are never installed where this runs. `test_package` pins their names, and `cluster_tests` calls them.
MODULES = [module for module in PUBLIC if module not in ("ray", "spark")]


def arguments_of(name, function):
    """Each with its position unless it is keyword-only, and its default if it has one."""
    parameters = [item for item in inspect.signature(function).parameters.values() if item.name != "self"]
    for position, item in enumerate(parameters):
        if item.kind is item.VAR_KEYWORD or item.name.startswith("_"):
            continue
        place = "" if item.kind is item.KEYWORD_ONLY else f"{position}:"
        yield place + item.name + ("" if item.default is item.empty else f"={item.default!r}")
    if name in SHARED_OPTIONS:
        yield from (f"{option}={Settings._field_defaults[option]!r}" for option in SHARED_OPTIONS[name].__annotations__)


def lines_of(name, item):
    yield name
    if inspect.isfunction(item) or (inspect.isclass(item) and inspect.isfunction(item.__init__)):
        yield from (f"{name} {argument}" for argument in arguments_of(name, item))
    if inspect.isclass(item):
        own_classes = [base for base in item.__mro__ if base.__module__.startswith("lighttfr")]
        for member in sorted({member for base in own_classes for member in vars(base) if member[0] != "_"}):
            yield from lines_of(f"{name}.{member}", getattr(item, member))


def python_api(module):
    imported, prefix = importlib.import_module(f"lighttfr.{module}".rstrip(".")), f"{module}.".lstrip(".")
    return [line for name in imported.__all__ for line in lines_of(prefix + name, getattr(imported, name))]


def command_line():
    (commands,) = [action for action in build_parser()._actions if isinstance(action, argparse._SubParsersAction)]
    return [
        f"$ {command} {flag}"
        for command, parser in commands.choices.items()
        for action in parser._actions
        for flag in action.option_strings
        if action.dest != "help"
    ]


def module_of(line):
    start = line.replace(" ", ".").partition(".")[0]
    return start if start in (*PUBLIC, "$") else ""


@pytest.mark.parametrize("module", MODULES)
def test_functions_members_and_arguments(module):
    if module in NEEDS:
        pytest.importorskip(NEEDS[module])
    assert sorted(python_api(module)) == sorted(line for line in PINNED if module_of(line) == module)


def test_flags():
    assert sorted(command_line()) == sorted(line for line in PINNED if module_of(line) == "$")
