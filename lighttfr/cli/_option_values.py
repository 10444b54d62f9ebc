"""From the text of an option to its value.

Each function is an argparse `type`. It raises `ArgumentTypeError`, so that argparse adds the flag to the message.
"""

import json
import math
import os
import re
from argparse import ArgumentTypeError
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .._convert.conditions import Condition
from .._convert.distribute import check_split
from .._convert.errors import InvalidSplitError, OptionError
from .._secrets import is_secret_option

_POWERS = {None: 0, "k": 1, "m": 2, "g": 3, "t": 4}


def whole_number(least: int, most: float = math.inf) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or not least <= int(text) <= most:
            bounds = f"of {least} or more" if most == math.inf else f"from {least} to {most}"
            raise ArgumentTypeError(f"expected a whole number {bounds}; got {text!r}")
        return int(text)

    return parse


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def renames(text: str) -> list[tuple[str, str]]:
    return list(_assignments(text, str.strip, "old=new").items())


def condition(text: str) -> Condition:
    try:
        return Condition.parse(text)
    except OptionError as error:
        # A shell takes the rest of an unquoted label>=3 for a redirection.
        raise ArgumentTypeError(f"{error}. Put it in quotes, and repeat the flag for several") from None


def compression_level(text: str) -> int | str:
    if text.lower() == "fast":
        return "fast"
    if not re.fullmatch("0*[0-9]", text):
        raise ArgumentTypeError(f"expected a whole number from 0 to 9, or fast; got {text!r}")
    return int(text)


def storage_value(key: str, text: str) -> Any:
    """What JSON makes of the text, such as a bool, a number or a dict, and otherwise the text itself."""
    try:
        value = json.loads(text.lower() if text in ("True", "False") else text)
    except ValueError:
        return text
    # A password may be all digits.
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    return text if is_number and is_secret_option(key) else value


def byte_count(text: str) -> int:
    """Such as "200MB", in powers of 1000, or "1GiB", in powers of 1024."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([kmgt])(i?))?b?", text.lower())
    size = 0
    if match:
        number, prefix, is_binary = match.groups()
        base = 1024 if is_binary else 1000
        size = int(float(number) * base ** _POWERS[prefix])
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
    try:
        check_split(parts)
    except InvalidSplitError as error:
        raise ArgumentTypeError(f"{error}; got {text!r}") from None
    except OptionError as error:
        raise ArgumentTypeError(str(error)) from None
    return parts


def labels(text: str) -> dict[str, int]:
    """Such as "cat=0,dog=1", or the name of a JSON file with such an object."""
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
    """A list of the form "name=value,name=value"."""
    pairs = []
    try:
        for item in text.split(","):
            name, value = item.split("=")
            pairs.append((name.strip(), parse(value)))
    except ValueError:
        raise ArgumentTypeError(f"expected a list such as {example}; got {text!r}") from None
    return _without_repeats(pairs)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(pairs)) < len(pairs):
        raise ArgumentTypeError("a name occurs twice")
    return dict(pairs)
