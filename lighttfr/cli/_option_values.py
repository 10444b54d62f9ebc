"""What the text of an option means."""

import json
import math
import os
import re
from argparse import ArgumentTypeError
from collections.abc import Callable
from pathlib import Path
from typing import Any


def whole_number(least: int, most: float = math.inf) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or not least <= int(text) <= most:
            bounds = f"of {least} or more" if most == math.inf else f"from {least} to {most}"
            raise ArgumentTypeError(f"expected a whole number {bounds}; got {text!r}")
        return int(text)

    return parse


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def byte_count(text: str) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([kmgt])(i?))?b?", text.lower())
    size = match and int(float(match[1]) * (1024 if match[3] else 1000) ** " kmgt".index(match[2] or " "))
    if not size:
        raise ArgumentTypeError(f"expected a size such as 200MB or 1GiB; got {text!r}")
    return size


def image_size(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([1-9]\d*)(?:[x,]([1-9]\d*))?", text.lower())
    if not match:
        raise ArgumentTypeError(f"expected WIDTHxHEIGHT such as 320x240, or one number for a square; got {text!r}")
    return int(match[1]), int(match[2] or match[1])


def shares(text: str) -> dict[str, float]:
    parts = _assignments(text, float, "train=0.8,val=0.1,test=0.1")
    if not all(re.fullmatch(r"[\w-]+", name) and share > 0 for name, share in parts.items()):
        raise ArgumentTypeError(f"each split needs a plain name and a share above 0; got {text!r}")
    if not any(math.isclose(sum(parts.values()), whole, rel_tol=0.001) for whole in (1, 100)):
        raise ArgumentTypeError(f"the shares must add up to 1 or to 100, not to {sum(parts.values()):g}")
    return parts


def labels(text: str) -> dict[str, int]:
    if "=" in text and not os.path.exists(text):
        return _assignments(text, int, "cat=0,dog=1")
    try:
        mapping = json.loads(Path(text).read_bytes(), object_pairs_hook=_without_repeats)
    except (OSError, ValueError) as error:
        raise ArgumentTypeError(f"expected cat=0,dog=1 or a JSON file, but cannot read {text}: {error}") from None
    if not isinstance(mapping, dict) or any(type(label) is not int for label in mapping.values()):
        raise ArgumentTypeError(f'{text} must map each class to an integer, as in {{"cat": 0, "dog": 1}}')
    return mapping


def _assignments(text: str, parse: Callable[[str], Any], example: str) -> dict[str, Any]:
    try:
        pairs = [(name.strip(), parse(value)) for name, value in (item.split("=") for item in text.split(","))]
    except ValueError:
        raise ArgumentTypeError(f"expected a list such as {example}; got {text!r}") from None
    return _without_repeats(pairs)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(pairs)) < len(pairs):
        raise ArgumentTypeError("a name occurs twice")
    return dict(pairs)
