"""Results as rows of text. The terminal and the preview page show the same rows, and each escapes them its own way."""

from collections.abc import Sequence
from typing import Any

from .._convert.conversion import ImageClass
from .._convert.summary import Description
from .._convert.text import abridge, byte_size, counted, printable, type_of

Rows = list[list[str]]

_MOST_PATHS = 5


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Rows as lines for a terminal, in columns."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def figure(value: float) -> str:
    """An integer in full, or a float to six digits."""
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def value_rows(example: dict[str, Any], width: int) -> Rows:
    """The name, type and abridged value of each feature of one record."""
    return [[name, type_of(value), abridge(value, width)] for name, value in example.items()]


def class_rows(classes: list[ImageClass]) -> Rows:
    """A header, and the number of images of each class in each split."""
    splits = [split or "images" for split in classes[0].counts]
    rows = [["class", "label", *splits]]
    for name, label, counts in classes:
        rows.append([name, str(label), *map(str, counts.values())])
    return rows


def fact_rows(description: Description) -> Rows:
    """What is known of a source as a whole, as names and values."""
    paths = [file["path"] for file in description["files"]]
    compressions = {file["compression"] or "none" for file in description["files"]}
    rows = [
        ["files", paths[0] if len(paths) == 1 else f"{len(paths)}, from {paths[0]} to {paths[-1]}"],
        ["compression", ", ".join(sorted(compressions))],
        ["records", str(description["records"])],
        ["size", byte_size(description["bytes"])],
    ]
    if payloads := description["payloads"]:
        sizes = f"{byte_size(payloads['min_bytes'])} to {byte_size(payloads['max_bytes'])}"
        rows.append(["payloads", f"not Examples; {sizes}"])
        rows.append(["cause", payloads["cause"]])
        rows.append(["sample", payloads["sample"]])
    return rows


def feature_rows(description: Description, stats: bool) -> Rows:
    """A header, and a row for each feature."""
    header = ["feature", "dtype", "shape", "encoding", "present"]
    if stats:
        header += ["min", "max", "mean"]
    rows = [[*header, "sample"]]
    for name, feature in description["features"].items():
        present = _percentage(feature["present"], description["records"])
        row = [name, feature["dtype"], _shape(feature), feature["encoding"] or "-", present]
        if stats:
            row += _statistics(feature)
        rows.append([*row, feature["sample"]])
    return rows


def type_text(feature: dict[str, Any]) -> str:
    """Such as "uint8 (28, 28) raw"."""
    return f"{feature['dtype']} {_shape(feature)} {feature['encoding'] or 'mixed'}"


def differing_type_rows(description: Description) -> Rows:
    """A header, and a row for each type of each feature on which the files disagree. Empty if there is none."""
    rows = []
    for name, feature in description["features"].items():
        for variant in feature.get("types", ()):
            paths = variant["files"]
            more = f" and {len(paths) - _MOST_PATHS} more" if len(paths) > _MOST_PATHS else ""
            rows.append([name, type_text(variant), ", ".join(paths[:_MOST_PATHS]) + more])
    return [["feature", "type differs", "in files"], *rows] if rows else []


def _shape(feature: dict[str, Any]) -> str:
    shape = feature["shape"]
    if shape is None:
        text = "varies"
    elif isinstance(shape, list):
        text = str(tuple(shape))
    else:
        text = str(shape)
    return f"{text} steps" if feature["sequence"] else text


def _percentage(part: int, whole: int) -> str:
    """Rounded so that only all is 100%, and only none is 0%."""
    if part == 0:
        return "0%"
    if part == whole:
        return "100%"
    percent = min(max(100 * part / whole, 0.1), 99.9)
    return f"{percent:.1f}%"


def _statistics(feature: dict[str, Any]) -> list[str]:
    cells = ["-" if feature[key] is None else figure(feature[key]) for key in ("min", "max", "mean")]
    if feature["not_finite"]:
        cells[-1] += f" (without {counted(feature['not_finite'], 'non-finite value')})"
    return cells
