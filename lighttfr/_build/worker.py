"""What runs in a worker process, and the messages that it sends.

A worker and the main process take turns, so that neither can block the other with a full pipe. The main process sends
a task, which is a few items. The worker answers with their results, in one *piece* or several. After each piece but
the last it waits for a reply. Tasks and replies bring the kinds that have been committed meanwhile.
"""

import multiprocessing
import os
import pickle
import signal
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple, TypeAlias

from .._errors import TFRecordError
from .._secrets import hide_secrets
from .encoding import EncodingOptions, Unencoded, WorkerEncoder
from .items import Function, Item, examples_of, failure_of

# The first byte of a piece, which says whether its task has more. The rest is a pickled list of entries.
MORE, LAST = b"+", b"."
PIECE_BYTES = 1 << 19
# What a worker shows in place of an item's number.
STARTING, IDLE = -2, -1
_PIECE_SECONDS = 0.1
_ENTRY_BYTES = 64


class _WorkerError(Exception):
    """The traceback of an exception in a worker, as text."""


class Failure(NamedTuple):
    """An error in a worker. The user's exception behind it is pickled by itself, since not every one can be."""

    error: TFRecordError
    pickled_cause: bytes = b""
    traceback: str = ""

    @staticmethod
    def of(error: TFRecordError, cause: BaseException | None) -> "Failure":
        if cause is None:
            return Failure(error)
        pickled = b""
        with suppress(Exception):
            pickled = pickle.dumps(cause)
        return Failure(error, pickled, hide_secrets("".join(traceback.format_exception(cause))))

    def cause(self) -> BaseException | None:
        """The user's exception if it survived, with its traceback as its own cause. Otherwise just the traceback."""
        if not self.traceback:
            return None
        text = _WorkerError(f"in a worker process:\n{self.traceback.rstrip()}")
        try:
            original: BaseException = pickle.loads(self.pickled_cause)
            original.__cause__ = text
        except Exception:
            return text
        return original


Entry: TypeAlias = tuple[int, bytes | Unencoded | Failure | None]


def serve(connection: Any, current_item: Any, function: Function | None, options: EncodingOptions) -> None:
    """Do tasks until None comes. Without a `function`, the first message is its pickle."""
    # Ctrl-C is for the main process. Ignoring it outright would pass on to the programs that the function starts.
    signal.signal(signal.SIGINT, lambda *_: None)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    encoder = WorkerEncoder(options)
    with suppress(EOFError, ConnectionError):
        loaded = _load_function(connection.recv_bytes()) if function is None else function
        current_item.value = IDLE
        while (task := connection.recv()) is not None:
            first, pickled_items, kinds = task
            encoder.kinds.update(kinds)
            _send(_entries(loaded, first, pickled_items, encoder, current_item), connection, encoder)


def _exit_with_parent() -> None:
    """A main process that is killed cannot end its workers."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _load_function(pickled: bytes) -> Function | Failure:
    try:
        function: Function = pickle.loads(pickled)
    except Exception as error:
        advice = "define it in a module that can be imported, not in a notebook or under `if __name__ == '__main__'`"
        return Failure.of(TFRecordError(f"a worker cannot load the function ({error}); {advice}"), error)
    return function


def _entries(
    function: Function | Failure, first: int, pickled_items: list[bytes], encoder: WorkerEncoder, current_item: Any
) -> Iterator[Entry]:
    """The results of a task, up to its first failure."""
    if isinstance(function, Failure):
        yield first, function
        return
    for number, pickled in enumerate(pickled_items, first):
        current_item.value = number
        try:
            item = Item(number, pickle.loads(pickled))
        except Exception as error:
            yield number, Failure.of(TFRecordError(f"a worker cannot unpickle item {number} ({error})"), error)
            break
        try:
            for example in examples_of(function, item):
                yield number, encoder.encode(example, item)
        except TFRecordError as error:
            yield number, Failure.of(error, error.__cause__)
            break
        except (Exception, SystemExit, KeyboardInterrupt) as error:
            yield number, Failure.of(failure_of(item, error), error)
            break
        yield number, None
    current_item.value = IDLE


def _send(entries: Iterator[Entry], connection: Any, encoder: WorkerEncoder) -> None:
    piece: list[Entry] = []
    size, deadline = 0, time.monotonic() + _PIECE_SECONDS
    for entry in entries:
        piece.append(entry)
        content = entry[1].pickled if isinstance(entry[1], Unencoded) else entry[1]
        size += _ENTRY_BYTES + (len(content) if isinstance(content, bytes) else 0)
        if size >= PIECE_BYTES or time.monotonic() > deadline:
            connection.send_bytes(MORE + pickle.dumps(piece))
            encoder.kinds.update(connection.recv())
            piece, size, deadline = [], 0, time.monotonic() + _PIECE_SECONDS
    connection.send_bytes(LAST + pickle.dumps(piece))
