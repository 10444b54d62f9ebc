"""The records of a growing file, or of a `ShardWriter`'s shards, as they arrive.

This polls, because that works on every system and on network mounts. An idle poll is a few calls to `stat`.
"""

import math
import os
from collections.abc import Generator
from contextlib import closing
from time import monotonic, sleep
from typing import Any

from .._errors import TFRecordError, warn
from .compression import SUFFIXES
from .scan import Block
from .shard_folder import ShardFolder
from .tail import Tail
from .urls import is_name, is_url, locate_path, name_as_text

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.005, 0.1

# Gives a block whenever there is one, and None whenever there is none yet. It never ends.
_Polls = Generator[Block | None, None, None]


def check_followable(name: Any) -> str:
    """The absolute path that `name` stands for."""
    if not is_name(name):
        raise TypeError(f"follow takes the path of a file or of a ShardWriter, not {type(name).__name__}")
    if is_url(name):
        raise TFRecordError("only local files can be followed", path=name_as_text(name))
    _, path = locate_path(name)
    if os.path.exists(path) and not os.path.isfile(path) and _find_shards(path) is None:
        advice = "name the file, or the path that the ShardWriter was given"
        raise TFRecordError(f"a folder or a pipe cannot be followed; {advice}", path=path)
    return os.path.abspath(path)


def follow_blocks(path: str, timeout: float | None) -> Generator[Block, None, None]:
    """Ends once it has waited `timeout` seconds for a record."""
    patience = math.inf if timeout is None else timeout
    with closing(_poll(path)) as polls:
        idle_since, pause = monotonic(), _SHORTEST_PAUSE
        for block in polls:
            if block:
                yield block
                idle_since, pause = monotonic(), _SHORTEST_PAUSE
                continue
            seconds_left = idle_since + patience - monotonic()
            if seconds_left <= 0:
                return
            sleep(min(pause, seconds_left))
            pause = min(2 * pause, _LONGEST_PAUSE)


def _poll(path: str) -> _Polls:
    """The collector may not have started yet."""
    while not os.path.isfile(path):
        if shards := _find_shards(path):
            yield from _poll_shards(shards)
        yield None
    yield from _poll_file(path)


def _find_shards(path: str) -> ShardFolder | None:
    if os.path.basename(path) in ("", os.curdir, os.pardir):
        return None
    # A writer that was told its compression adds the suffix for it.
    candidates = [ShardFolder(path, compression) for compression in dict.fromkeys([None, *SUFFIXES.values()])]
    for shards in candidates:
        if os.path.exists(shards.counter_path):
            return shards
    if os.path.isdir(candidates[0].folder):
        return next((shards for shards in candidates if shards.finished_numbers()), None)
    return None


def _poll_file(path: str) -> _Polls:
    with closing(Tail()) as tail:
        while True:
            block = tail.next_block() if tail.open(path) or tail.is_open else None
            tail.pause()
            yield block


def _poll_shards(shards: ShardFolder) -> _Polls:
    number = 0
    finished = max(shards.finished_numbers(), default=-1) + 1
    tail = Tail()
    try:
        while True:
            # Counted before looking, or a shard that comes and goes in between would seem deleted.
            if number >= finished and (counts := shards.read_counts()):
                finished = max(finished, counts.finished)
            name = _open_shard(tail, shards, number)
            is_finished = name == shards.finished_path(number)
            is_deleted = name is None and number < finished
            can_read = tail.is_open
            block = tail.next_block() if can_read else None
            if is_finished and not block:
                tail.check_finished()
            tail.pause()
            if block or not (is_finished or is_deleted):
                yield block
                continue
            number = number + 1 if can_read else _skip_deleted(shards, number, finished, tail.records)
            tail.close()
            tail = Tail()
    finally:
        tail.close()


def _open_shard(tail: Tail, shards: ShardFolder, number: int) -> str | None:
    """The name that the shard has now, if any."""
    finished_path = shards.finished_path(number)
    # It may take its final name between the first two looks.
    return next(filter(tail.open, [finished_path, shards.open_path(number), finished_path]), None)


def _skip_deleted(shards: ShardFolder, number: int, finished: int, records_read: int) -> int:
    """Warn of the deleted shards from `number` on, and return the number after them."""
    remaining = [*shards.open_numbers(), *shards.finished_numbers(), finished]
    following = min(other for other in remaining if other > number)
    first, last = shards.finished_path(number), os.path.basename(shards.finished_path(following - 1))
    names = first if following == number + 1 else f"{first} to {last}"
    partly = f", but for the first {records_read} records" if records_read else ""
    warn(f"{names}: deleted before being read{partly}; following goes on with the next shard")
    return following
