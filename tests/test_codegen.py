"""The text of generated parsers. `compat_tests/test_generated_parser.py` has TensorFlow run them."""

import ast
import builtins
import itertools

import numpy as np
import pytest

import lighttfr
from lighttfr import Field
from lighttfr.cli import main
from lighttfr.codegen import tf_parser

SHAPES = [None, (), (2, 3), (0,), (None,), (None, 2), (None, None), (None, 2, None), ("height", 3), "sizes"]


def nodes(source, kind):
    return [node for node in ast.walk(ast.parse(source)) if isinstance(node, kind)]


def test_plain_features_get_the_parser_that_one_would_write(path):
    lighttfr.save(path, {"label": [1, 2], "x": np.zeros((2, 2, 10), np.float32)})
    source = tf_parser(lighttfr.Reader(path).schema)
    assert '"label": tf.io.FixedLenFeature([], tf.int64),' in source
    assert '"x": tf.io.FixedLenFeature([2, 10], tf.float32),' in source
    assert [function.name for function in nodes(source, ast.FunctionDef)] == ["parse"]


@pytest.mark.parametrize("dtype", ["uint8", "float64", "complex64", "datetime64[s]", "str"])
def test_the_module_is_self_contained_and_its_lines_are_short(dtype):
    for shape, encoding, flag in itertools.product(SHAPES, [None, "raw", "tensor"], ["optional", "sequence"]):
        source = tf_parser({"x": Field(dtype, shape, encoding=encoding, **{flag: True})})
        assert [ast.unparse(node) for node in nodes(source, ast.Import | ast.ImportFrom)] == ["import tensorflow as tf"]
        defined = {node.name for node in nodes(source, ast.FunctionDef)} | {node.arg for node in nodes(source, ast.arg)}
        defined |= {node.id for node in nodes(source, ast.Name) if isinstance(node.ctx, ast.Store)}
        assert {node.id for node in nodes(source, ast.Name)} <= defined | {"tf", *dir(builtins)}
        assert max(map(len, source.splitlines())) <= 120


@pytest.mark.parametrize("name", ["", "'", '"', "'\"\\", '"""\nimport os', "\r\0", "{x}", "é\u202e", np.str_("x")])
@pytest.mark.parametrize("dtype", ["float64", "str", None])
def test_names_and_defaults_stay_text(name, dtype):
    def generate(text):
        default = text if dtype == "str" else None
        return tf_parser({text: Field(dtype, (), default=default), "y": Field("uint8", (text + "h", 2))})

    source = generate(name)
    assert source.isascii()
    assert list(map(type, nodes(source, ast.AST))) == list(map(type, nodes(generate("plain"), ast.AST)))
    assert dtype is None or name in [node.value for node in nodes(source, ast.Constant)]


def test_a_feature_with_no_one_dtype_is_left_out_with_a_comment():
    source = tf_parser({"mixed": Field()})
    assert '# "mixed" is left out' in source
    assert "mixed" not in ast.unparse(ast.parse(source))


@pytest.mark.filterwarnings("default::lighttfr.TFRecordWarning")
def test_the_command_leaves_out_a_feature_of_two_encodings(tmp_path, capsys):
    for encoding in ("raw", "tensor"):
        lighttfr.save(
            tmp_path / encoding, {"id": [1], "x": np.ones((1, 3), np.uint8)}, schema={"x": Field(encoding=encoding)}
        )
    assert main(["schema", str(tmp_path), "--tf"]) == 0
    parser, warning = capsys.readouterr()
    assert '"id"' in parser and '"x"' not in parser
    assert "leaves out 'x', whose encoding differs" in warning


@pytest.mark.parametrize("schema", ["data.tfrecord", {"x": "float32"}])
def test_only_a_schema_is_accepted(schema):
    with pytest.raises(lighttfr.SchemaError, match="maps names to Fields"):
        tf_parser(schema)
