"""Values and dtypes as Python source. A user's text enters a generated module through `literal` alone."""

import ast
import math
from typing import Any

from .. import Field


def literal(value: Any) -> str:
    """One line of ASCII that evaluates to this value."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, complex):
        return f"complex({literal(value.real)}, {literal(value.imag)})"
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    # A subclass, such as NumPy's str_, has a repr of its own.
    source = ascii(str.__str__(value) if isinstance(value, str) else value)
    return source if '"' in source else source.replace("'", '"')


def wrap(before: str, expression: str, after: str, width: int) -> list[str]:
    """An expression on one line, or else its outermost call with one argument a line."""
    line, node = before + expression + after, ast.parse(expression, mode="eval").body
    call = node.body if isinstance(node, ast.Lambda) else node
    if len(line) <= width or not isinstance(call, ast.Call):
        return [line]
    arguments = [expression[argument.col_offset : argument.end_col_offset] for argument in call.args]
    inner = [f"    {line}" for argument in arguments for line in wrap("", argument, ",", width - 4)]
    return [f"{before}{expression[: call.func.end_col_offset]}(", *inner, f"){after}"]


def is_time(field: Field) -> bool:
    return str(field.dtype).startswith(("datetime", "timedelta"))


def tf_name(field: Field) -> str:
    """TensorFlow's name for the dtype in which a feature comes back."""
    if isinstance(field.dtype, str):
        return "string"
    return "int64" if is_time(field) else str(field.dtype)


def list_name(field: Field) -> str:
    """TensorFlow's name for the kind of list that holds a feature."""
    name = tf_name(field)
    if name == "string" or field.stored_as != "list":
        return "string"
    return "float32" if "float" in name or "complex" in name else "int64"
