"""Once `write` has returned, the record is in the file exactly once after `close`, whatever signals do meanwhile."""

import io
import itertools
import os
import random
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress

import numpy as np
import pytest
from support import example

import lighttfr
from lighttfr import RecordWriter, ShardWriter, TFRecordError, Writer
from lighttfr._records import buffer
from lighttfr._records.sink import Sink

PACKAGE = os.path.dirname(lighttfr.__file__)
posix = pytest.mark.skipif(os.name != "posix", reason="Windows cannot send these signals to a process")
writers = pytest.mark.parametrize("kind", ["Writer", "RecordWriter", "ShardWriter"])
names = pytest.mark.parametrize("name", ["log.tfrecord", "log.tfrecord.gz"])
some_writers = pytest.mark.parametrize(
    ("kind", "name"), [("Writer", "log.tfrecord.gz"), ("RecordWriter", "log.tfrecord"), ("ShardWriter", "log.gz")]
)


@pytest.fixture(autouse=True)
def small_buffer_and_no_syncing(monkeypatch):
    """So that a few small records go through every step, thousands of times in a few seconds."""
    monkeypatch.setattr(buffer, "_BUFFER_SIZE", 150)
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


@contextmanager
def at_line(number, handler):
    """Call `handler` before the package runs its line of this number, as a signal would. Yields a list of the calls."""
    lines, calls = itertools.count(), []

    def trace(frame, event, _):
        if not frame.f_code.co_filename.startswith(PACKAGE):
            return None
        if event == "line" and next(lines) == number:
            calls.append(f"{frame.f_code.co_filename}:{frame.f_lineno}")
            handler()
        return trace

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        yield calls
    finally:
        sys.settrace(previous)


def interrupt():
    raise KeyboardInterrupt


class Run:
    """A writer in a folder of its own, and the ids whose `write` has returned."""

    def __init__(self, kind, folder, name, **options):
        folder.mkdir()
        self.folder, self.path, self.accepted, self.told = folder, folder / name, [], []
        if kind == "ShardWriter":
            options |= {"max_records": 3, "on_shard": self.told.append, "keep_bytes": 1 << 30}
        self.writer = getattr(lighttfr, kind)(self.path, **options)
        self._ids = itertools.count()
        # The first record works out a layout, in hundreds of lines that touch no file.
        self.write()

    def write(self):
        number = next(self._ids)
        self.writer.write(example(id=[number]) if isinstance(self.writer, RecordWriter) else {"id": number})
        self.accepted.append(number)

    def write_flush_and_roll(self):
        self.write()
        self.write()
        self.writer.flush(sync=True)
        self.write()

    def check(self, where):
        ids = lighttfr.load(self.folder)["id"].tolist()
        assert ids == sorted(set(ids)), where
        assert set(self.accepted) <= set(ids), where
        if isinstance(self.writer, ShardWriter):
            assert sorted(set(self.told)) == lighttfr.Reader(self.folder).paths == self.writer.paths, where
            assert not list(self.folder.glob(".*.open")), where
            ShardWriter(self.path).close()
        return ids


def each_line(tmp_path, make, action, handler):
    """Runs `action` once for each of its lines, with the handler called there. Yields each run, and the line."""
    # Under Wine a run's files take ten times as long, so it gets every third line.
    for number in itertools.count(0, 3 if os.name == "nt" else 1):
        run = make(tmp_path / str(number))
        with at_line(number, lambda: handler(run)) as calls:  # noqa: B023
            action(run)
        if not calls:
            assert number > 20
            run.writer.close()
            return
        yield run, calls[0]


@pytest.mark.heavy
@writers
@names
def test_an_interrupt_at_any_line_loses_and_repeats_nothing(tmp_path, kind, name):
    def action(run):
        run.was_interrupted = True
        with suppress(KeyboardInterrupt):
            with run.writer:
                run.write_flush_and_roll()
            run.was_interrupted = False

    unfinished = 0
    for run, where in each_line(tmp_path, lambda at: Run(kind, at, name), action, lambda _: interrupt()):
        assert run.was_interrupted, where
        unfinished += not run.writer.closed
        run.writer.close()
        run.check(where)
    assert unfinished <= 7, "only the first lines of __enter__, __exit__ and close come before any `try`"


@pytest.mark.heavy
@some_writers
def test_the_writer_goes_on_after_an_interrupt_at_any_line(tmp_path, kind, name):
    def action(run):
        with suppress(KeyboardInterrupt):
            run.write_flush_and_roll()

    for run, where in each_line(tmp_path, lambda at: Run(kind, at, name), action, lambda _: interrupt()):
        run.write_flush_and_roll()
        run.writer.close()
        run.check(where)


@pytest.mark.heavy
@some_writers
def test_a_handler_may_flush_at_any_line(tmp_path, kind, name):
    def flush(run):
        run.writer.flush()
        files = [path for path in run.folder.iterdir() if not path.name.endswith(".count")]
        assert lighttfr.verify(files).records >= len(run.accepted)

    for run, where in each_line(tmp_path, lambda at: Run(kind, at, name), Run.write_flush_and_roll, flush):
        run.writer.close()
        assert run.check(where) == run.accepted == [0, 1, 2, 3]


@pytest.mark.heavy
@some_writers
def test_a_handler_may_close_at_any_line(tmp_path, kind, name):
    def action(run):
        try:
            run.write_flush_and_roll()
            run.writer.close()
        except ValueError as error:
            assert "the writer is closed" in str(error)

    for run, where in each_line(tmp_path, lambda at: Run(kind, at, name), action, lambda run: run.writer.close()):
        assert run.writer.closed
        assert run.check(where) == run.accepted, where


@pytest.mark.heavy
def test_an_interrupted_batch_leaves_a_prefix(tmp_path):
    def action(run):
        with suppress(KeyboardInterrupt):
            run.writer.write_batch({"id": np.arange(1, 9)})

    for run, where in each_line(tmp_path, lambda at: Run("ShardWriter", at, "log.gz"), action, lambda _: interrupt()):
        run.writer.write({"id": 99})
        run.writer.close()
        *ids, last = run.check(where)
        assert (ids, last) == (list(range(len(ids))), 99)


def test_an_interrupted_first_write_never_lets_a_feature_change_its_kind():
    for number in itertools.count():
        with Writer(io.BytesIO()) as writer:
            with suppress(KeyboardInterrupt), at_line(number, interrupt) as calls:
                writer.write({"x": 1})
            writer.write({"x": 2})
            with pytest.raises(lighttfr.SchemaError):
                writer.write({"x": b"text"})
        if not calls:
            break


class Upload:
    """A file object of the user's own making, which notes the threads that use it."""

    def __init__(self):
        self.content, self.threads = io.BytesIO(), set()

    def write(self, data):
        self.threads.add(threading.get_ident())
        return self.content.write(data)


@pytest.mark.parametrize("compression", [None, "gzip"])
@pytest.mark.parametrize("make", [io.BytesIO, Upload])
@pytest.mark.parametrize("raised", [KeyboardInterrupt, TimeoutError])
def test_a_file_object_gets_every_record_or_an_error_says_so(make, compression, raised):
    def handler():
        raise raised

    errors = 0
    for number in itertools.count():
        target, accepted = make(), 0
        writer = RecordWriter(target, compression=compression)
        try:
            with suppress(raised), at_line(number, handler) as calls:
                for _ in range(4):
                    writer.write(b"%d" % accepted)
                    accepted += 1
                writer.close()
            writer.close()
        except TFRecordError as error:
            assert "records are missing" in str(error)
            errors += 1
            continue
        payloads = list(lighttfr.RecordReader(io.BytesIO(getattr(target, "content", target).getvalue())))
        assert payloads in ([b"%d" % n for n in range(count)] for count in (accepted, accepted + 1)), calls
        if not calls:
            break
    assert bool(errors) == (make is Upload)
    assert getattr(target, "threads", {threading.get_ident()}) == {threading.get_ident()}


def test_a_failure_in_the_background_comes_out_of_close(path, monkeypatch):
    writer = RecordWriter(path)
    done = threading.Event()

    def fail(self, data):
        done.wait(30)
        raise OSError("no space")

    monkeypatch.setattr("lighttfr._records.outputs.Output.write", fail)
    writer.write(bytes(200))
    done.set()
    with pytest.raises(OSError, match="no space"):
        writer.close()
    writer.close()


def test_a_finalizer_may_write_on_the_workers_thread(path, monkeypatch):
    stage, extra = Sink.stage, [{"id": -1}]

    def stage_and_collect_garbage(self, records):
        if extra:
            writer.write(extra.pop())
        stage(self, records)

    monkeypatch.setattr(Sink, "stage", stage_and_collect_garbage)
    with Writer(path) as writer:
        writer.write({"id": 0, "pad": bytes(200)})
    assert lighttfr.load(path)["id"].tolist() == [0, -1]


@posix
def test_a_signal_gets_a_program_out_of_a_stalled_pipe():
    script = """
import lighttfr, os, signal, sys
signal.signal(signal.SIGALRM, lambda *_: sys.exit())
with lighttfr.RecordWriter(open(os.pipe()[1], "wb", buffering=0)) as writer:
    signal.setitimer(signal.ITIMER_REAL, 1)
    while True:
        writer.write(bytes(100_000))
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=120)
    assert "records are missing" in result.stderr


COLLECTOR = """
import itertools, lighttfr, os, signal, sys
kind, path, handler = sys.argv[1:]
writer = getattr(lighttfr, kind)(path, **({"max_records": 40} if kind == "ShardWriter" else {}))
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGTERM, lambda *_: sys.exit() if handler == "exit" else writer.close())
signal.signal(signal.SIGALRM, lambda *_: writer.closed or writer.flush())
accepted = 0
try:
    with writer:
        print(flush=True)
        for number in itertools.count():
            record = {"id": number, "pad": os.urandom(20_000)}
            if handler == "close" and number % 5 == 0:
                signal.setitimer(signal.ITIMER_REAL, 0.0001)
            writer.write(lighttfr.encode(record) if kind == "RecordWriter" else record)
            accepted += 1
finally:
    signal.setitimer(signal.ITIMER_REAL, 0)
    print(accepted)
"""


@posix
@pytest.mark.heavy
@writers
@names
@pytest.mark.parametrize(("sent", "handler"), [("SIGINT", "exit"), ("SIGTERM", "exit"), ("SIGTERM", "close")])
def test_real_signals(tmp_path, kind, name, sent, handler):
    command = [sys.executable, "-c", COLLECTOR, kind, tmp_path / name, handler]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        child.stdout.readline()
        threading.Event().wait(random.Random(f"{kind} {name} {sent} {handler}").uniform(0.02, 0.1))
        child.send_signal(getattr(signal, sent))
        accepted = int(child.communicate(timeout=120)[0])
    files = sorted(tmp_path.glob("log*"))
    ids = [record["id"] for record in lighttfr.Reader(files)] if files else []
    assert ids in (list(range(accepted)), list(range(accepted + 1)))
