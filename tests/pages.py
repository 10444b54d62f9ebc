"""Runs the Python blocks of a docs page, in order and in one namespace."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
OPTIONAL = {"tensorflow", "torch", "torchdata", "grain", "pyarrow", "pandas", "polars", "duckdb", "PIL", "fsspec"}


def run_page(page):
    """How many blocks ran, and how many were skipped for want of an optional package."""
    namespace, ran, skipped = {"__name__": "__main__"}, 0, 0
    for block in re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL):
        try:
            exec(compile(block, str(page), "exec"), namespace)
            ran += 1
        except ImportError as error:
            if (error.name or "").partition(".")[0] not in OPTIONAL:
                raise
            skipped += 1
    return ran, skipped
