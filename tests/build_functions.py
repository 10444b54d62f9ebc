"""Functions for the tests of `build`. They are apart so that a spawned worker need not import pytest to load one."""

import os
import sys
import threading

import numpy as np

from lighttfr import Ragged


def numbered(item):
    return {"id": item}


def varied(item):
    """Examples whose bytes depend on those before them."""
    reused = np.zeros(2)
    for part in range(item % 4):
        reused[:] = part
        example = {"id": item, "in": {"reused": reused}, "number": 0.5 if item == 1 else item, "blob": memoryview(b"b")}
        example["narrow"] = np.int8(1) if item == 1 else np.ones(3, np.int8)
        example["steps"] = {1: [], 2: Ragged([1], [0, 1])}.get(item, [[1], [2, 3]])
        yield example | ({f"late{item // 50}": "text"} if item > 70 else {})


def triple(item, stop_at=None):
    for part in range(3):
        if (item, part) == stop_at:
            raise KeyError("no such key")
        yield {"id": 3 * item + part, "x": 0.5 if item == 0 else item}


def large(item):
    return ({"id": 15 * item + part, "pad": bytes(100_000)} for part in range(15))


class TwoPartError(Exception):
    def __init__(self, first, second):
        super().__init__(f"{first} and {second}")


def misbehave(item):
    if item == "unloadable":
        raise TwoPartError(1, 2)
    if item == "unpicklable":
        raise ValueError(threading.Lock())
    if item == "exit":
        sys.exit(4)
    if item == "die":
        os._exit(3)
    if item == "unstorable":
        return {"x": threading.Lock()}
    return None
