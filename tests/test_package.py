"""What is public, and which way imports run."""

import ast
import inspect
import re
import subprocess
import sys
import typing
from pathlib import Path

import pytest
from pages import ROOT

import lighttfr
from lighttfr._options import Settings, WriterOptions

PACKAGE = Path(lighttfr.__file__).parent
PUBLIC = {
    "": "CorruptRecordError Dataset DecodeError Field Loader Loss Ragged Reader RecordReader RecordWriter Report "
    "SchemaError ShardWriter TFRecordError TFRecordWarning TruncatedRecordError Writer build convert count decode "
    "describe encode follow load parse_tensor repair save serialize_tensor shard_paths verify",
    "arrow": "from_arrow to_arrow",
    "cli": "main",
    "codegen": "tf_parser",
    "images": "convert_folder read_folder",
    "ray": "read_tfrecords write_tfrecords",
    "spark": "register",
    "tfds": "load save",
    "torch": "StreamingDataset collate",
}
BASE = {"_advice", "_buffers", "_bytes", "_errors", "_secrets"}
MAY_IMPORT = {
    "_bytes": set(),
    "_secrets": set(),
    "_advice": set(),
    "_errors": {"_advice", "_secrets"},
    "_buffers": {"_bytes"},
    "_records": BASE,
    "_wire": {*BASE, "example_pb2"},
    "_schema": {*BASE, "_wire"},
    "_write": {*BASE, "_records", "_wire", "_schema"},
    "_read": {*BASE, "_records", "_wire", "_schema"},
    "_loading": {*BASE, "_records", "_schema", "_read"},
}
ADAPTERS = {*PUBLIC, "compat"} - {""}
# From the bottom: the layers of MAY_IMPORT, the public classes, _convert, the command line. An adapter may call any
# private layer. _convert uses the public classes, the layers below, and the adapters that read its formats.
CONVERT_MAY_IMPORT = {*lighttfr.__all__, *MAY_IMPORT, "arrow", "images", "tfds"}


def tree(name):
    folder = PACKAGE / name
    return ast.parse((folder / "__init__.py" if folder.is_dir() else folder.with_suffix(".py")).read_text("utf-8"))


@pytest.mark.parametrize("module", PUBLIC)
def test_the_public_names_are_pinned_and_in_the_reference(module):
    assignments = [node for node in tree(module).body if isinstance(node, ast.Assign)]
    (names,) = [ast.literal_eval(node.value) for node in assignments if ast.unparse(node.targets[0]) == "__all__"]
    assert sorted(names) == PUBLIC[module].split()
    reference = (ROOT / "docs/reference.md").read_text("utf-8")
    assert [name for name in names if f"`{name}(" not in reference and f"`{name}`" not in reference] == []


def test_nothing_else_is_public():
    modules = {path.stem for path in PACKAGE.iterdir() if not path.name.startswith("_")}
    assert modules == {*ADAPTERS, "example_pb2", "py"}
    assert {name for name in dir(lighttfr) if not name.startswith("_")} - modules == set(lighttfr.__all__)


@pytest.mark.parametrize("name", lighttfr.__all__)
def test_every_public_member_has_a_docstring_and_a_line_in_the_reference(name):
    item, reference = getattr(lighttfr, name), (ROOT / "docs/reference.md").read_text("utf-8")
    assert item.__doc__
    for member, value in inspect.getmembers(item):
        if not member.startswith("_") and (inspect.isfunction(value) or isinstance(value, property)):
            assert value.__doc__, member
            assert f"`{member}" in reference


def imported_by(path):
    """The top-level parts of the package that a module imports."""
    package = path.relative_to(PACKAGE).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.level > len(package):
            yield from [node.module.partition(".")[0]] if node.module else [alias.name for alias in node.names]


def test_imports_run_one_way():
    for path in PACKAGE.rglob("*.py"):
        layer, imported = path.relative_to(PACKAGE).parts[0].removesuffix(".py"), set(imported_by(path))
        if layer in MAY_IMPORT:
            assert imported <= MAY_IMPORT[layer], path
        elif layer == "_convert":
            assert imported <= CONVERT_MAY_IMPORT, path
        elif layer in ("arrow", "images", "tfds"):
            assert not imported & {"_convert", "cli"}, path
        elif layer in ADAPTERS:
            assert "cli" not in imported, path
        elif layer == "__init__":
            assert not imported & ADAPTERS, path
        elif layer == "_chunks":
            # Only once it is handed Arrow data.
            assert imported & {*ADAPTERS, "_convert"} == {"arrow"}, path
        elif layer != "__main__":
            assert not imported & {*ADAPTERS, "_convert"}, path


def test_convert_knows_nothing_of_the_command_line():
    for path in (PACKAGE / "_convert").glob("*.py"):
        found = re.findall(r"argparse|sys\.std|\bprint\(|[ \"]--[a-z]+\b(?!-->)", path.read_text("utf-8"))
        assert found == [], path


def modules_loaded_by(statement):
    script = f"import sys, lighttfr; {statement}; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_importing_loads_nothing_optional():
    core = sorted(set(lighttfr.__all__) - {"convert", "describe"})
    loaded = modules_loaded_by(f"from lighttfr import {', '.join(core)}")
    heavy = {"google.protobuf", "crc32c", "fsspec", "pyarrow", "pandas", "torch", "PIL", "ml_dtypes"}
    assert not loaded & (heavy | {f"lighttfr.{name}" for name in (*ADAPTERS, "_convert")})


def test_a_program_loads_only_the_direction_that_it_uses():
    assert not modules_loaded_by("pass") & {"lighttfr._records", "lighttfr._wire"}
    assert "lighttfr._read" not in modules_loaded_by("lighttfr.Writer")
    assert "lighttfr._write" not in modules_loaded_by("lighttfr.Reader")


def test_loading_a_name_leaves_one_that_the_program_has_replaced():
    script = "import lighttfr; lighttfr.save = 'mine'; lighttfr.shard_paths; print(lighttfr.save)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "mine"


def test_results_pickle_under_their_public_names(tmp_path):
    lighttfr.save(tmp_path / "a", {"x": [[1], [2, 3]]})
    script = "import lighttfr, pickle; print(pickle.dumps([lighttfr.load('a'), lighttfr.Reader('a').schema]))"
    pickled = subprocess.check_output([sys.executable, "-c", script], text=True, cwd=tmp_path)
    assert "Ragged" in pickled and "Field" in pickled and "lighttfr._" not in pickled


WRITERS = {
    "save": lambda path, **options: lighttfr.save(path, {"x": [1]}, **options),
    "build": lambda path, **options: lighttfr.build(path, [], dict, **options),
    "Writer": lambda path, **options: lighttfr.Writer(path, **options),
    "ShardWriter": lambda path, **options: lighttfr.ShardWriter(path, **options),
    "RecordWriter": lambda path, **options: lighttfr.RecordWriter(path, **options),
}


@pytest.mark.parametrize(("name", "option"), [*((name, "compresion") for name in WRITERS), ("RecordWriter", "plain")])
def test_an_unknown_writer_option_is_refused_before_a_file_is_made(tmp_path, name, option):
    with pytest.raises(TypeError, match=rf"^{name}\(\) got an unexpected keyword argument '{option}'"):
        WRITERS[name](tmp_path / "a", **{option: None})
    assert not list(tmp_path.iterdir())


def test_each_writer_option_has_a_type_and_a_default():
    assert WriterOptions.__annotations__ == Settings.__annotations__
    assert typing.get_type_hints(lighttfr.save)["options"]


@pytest.mark.parametrize(
    ("package", "statement", "to_install"),
    [
        ("torch", "import lighttfr.torch", "torch"),
        ("ray", "import lighttfr.ray", '"ray[data]"'),
        ("pyspark", "import lighttfr.spark", "pyspark"),
        ("pyarrow", "import lighttfr.arrow", "pyarrow"),
        ("ml_dtypes", "import lighttfr; lighttfr.Field('bfloat16')", "ml_dtypes"),
    ],
)
def test_a_missing_extra_says_what_to_install(package, statement, to_install):
    script = f"import sys; sys.modules[{package!r}] = None; {statement}"
    assert (
        f"pip install {to_install}\n"
        in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    )
