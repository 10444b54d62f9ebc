"""Appending, and what survives a kill, a full disk or a forgotten close."""

import _thread
import errno
import gzip
import io
import os
import queue
import signal
import stat
import subprocess
import sys
import threading
from functools import partial

import numpy as np
import pytest
from support import frame, read_until_error, ten_records

import lighttfr
from lighttfr import Field, RecordReader, RecordWriter, TFRecordError, TFRecordWarning, Writer
from lighttfr._records.outputs import Output

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals, forks or resource limits")
names = pytest.mark.parametrize("name", ["log.tfrecord", "log.tfrecord.gz", "log.zz"])


def python(script, *arguments, **options):
    return subprocess.run(
        [sys.executable, "-c", script, *map(str, arguments)], capture_output=True, text=True, **options
    )


def ids(source):
    return lighttfr.load(source)["id"].tolist()


@names
def test_append_creates_and_continues(tmp_path, name):
    lighttfr.save(tmp_path / f"old-{name}", {"id": [0]})
    for path, start in [(tmp_path / name, 0), (tmp_path / f"old-{name}", 1)]:
        inodes = []
        for number in range(start, 5):
            with Writer(path, "a") as writer:
                writer.write({"id": number})
            Writer(path, "a").close()
            inodes.append(path.stat().st_ino)
        assert ids(path) == list(range(5))
        assert len(set(inodes)) == 1, "a file that was appended to once is continued in place"


@pytest.mark.parametrize("name", ["log.gz", "log.zz"])
@pytest.mark.parametrize("level", range(10))
def test_append_at_every_level(tmp_path, name, level):
    path = tmp_path / name
    lighttfr.save(path, {"id": [0]}, compression_level=level)
    lighttfr.save(path, {"id": [1]}, compression_level=level, mode="a")
    rewritten = path.stat().st_ino
    lighttfr.save(path, {"id": [2]}, compression_level=level, mode="a")
    assert (ids(path), path.stat().st_ino) == ([0, 1, 2], rewritten)


def test_save_appends(path):
    for numbers in ([0, 1], [2]):
        lighttfr.save(path, {"id": numbers}, mode="a")
    with pytest.raises(lighttfr.SchemaError):
        lighttfr.save(path, {"id": [0.5]}, mode="a")
    assert ids(path) == [0, 1, 2]


def test_append_goes_by_content_and_joins_members(path):
    path.write_bytes(b"".join(gzip.compress(frame(*part)) for part in ([b"a"], [], [b"b"])))
    with pytest.raises(TFRecordError, match="compression is 'gzip'"):
        RecordWriter(path, "a", compression="zlib")
    with RecordWriter(path, "a") as writer:
        writer.write(b"c")
    assert gzip.decompress(path.read_bytes()) == frame(b"a", b"b", b"c")
    assert path.read_bytes().count(b"\x1f\x8b\x08") == 1


def test_append_holds_the_kinds_in_the_file(path):
    with Writer(path, schema={"s": Field(sequence=True)}) as writer:
        writer.write_batch({"n": np.arange(5000)})
        writer.write({"late": 0.5, "s": [1, 2]})
    with Writer(path, "a") as writer:
        with pytest.raises(lighttfr.SchemaError, match="int64 list"):
            writer.write({"n": 0.5})
        writer.write({"late": 2**40 + 1, "s": [3]})
    columns = lighttfr.load(path)
    assert (columns["late"][-1], columns["s"][-1].tolist(), columns["s"].sequence) == (2**40 + 1, [3], True)


def test_append_says_how_much_it_dropped(path):
    path.write_bytes(frame(*ten_records()) + frame(b"torn record")[:20] + bytes(4096))
    with pytest.warns(TFRecordWarning, match="dropped 4116 bytes"):
        Writer(path, "a").close()
    assert path.read_bytes() == frame(*ten_records())


@pytest.mark.parametrize(
    "content",
    [
        b"hi\n",
        b"a,b\n" * 9,
        b"\x89PNG\r\n\x1a\n",
        gzip.compress(b"text", mtime=0),
        frame(b"no Example"),
        frame(ten_records()[0])[:30] + frame(ten_records()[1]),
    ],
)
def test_append_leaves_alone_what_it_cannot_continue(path, content):
    path.write_bytes(content)
    for _ in range(2):
        with pytest.raises((lighttfr.CorruptRecordError, lighttfr.DecodeError)):
            Writer(path, "a")
    assert path.read_bytes() == content


def test_a_second_writer_is_refused(path):
    with Writer(path) as writer:
        writer.write({"id": 0})
        writer.flush()
        for attempt in (lambda: Writer(path), lambda: Writer(path, "a"), lambda: lighttfr.save(path, {"id": [9]})):
            with pytest.raises(TFRecordError, match="another writer"):
                attempt()
        assert "another writer" in python("import lighttfr, sys; lighttfr.Writer(sys.argv[1], 'a')", path).stderr
    assert ids(path) == [0]


def test_all_works_without_fcntl(path):
    script = "import sys; sys.modules['fcntl'] = None; import lighttfr; lighttfr.Writer(sys.argv[1], 'a').close()"
    assert python(script, path).returncode == 0


def test_threads_share_a_writer(tmp_path):
    with Writer(tmp_path / "a.gz", compression_level=1) as writer:
        work = lambda start: [writer.write({"id": n, "pad": bytes(n * 100)}) for n in range(start, 600, 3)]  # noqa: E731
        threads = [threading.Thread(target=work, args=(start,)) for start in range(3)]
        for action in ("start", "join"):
            for thread in threads:
                getattr(thread, action)()
    assert sorted(ids(tmp_path / "a.gz")) == list(range(600))


@posix
def test_sync_reaches_the_file_and_its_folder(path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor)))
    with Writer(path) as writer:
        writer.write({"id": 0})
        writer.flush()
        assert synced == []
        writer.flush(sync=True)
    assert [status.st_ino for status in synced] == [path.stat().st_ino, path.parent.stat().st_ino]
    assert synced[0].st_size == path.stat().st_size


COLLECTOR = """
import itertools, lighttfr, os, sys
with lighttfr.Writer(sys.argv[1], "a") as writer:
    writer.flush()
    for number in itertools.count(lighttfr.verify(sys.argv[1]).records):
        writer.write({"id": number, "pad": os.urandom(number * 7919 % 50_000)})
        if number % 3 == 0:
            writer.flush()
            print(number, flush=True)
"""


@posix
@pytest.mark.filterwarnings("ignore::lighttfr.TFRecordWarning")
@names
def test_flushed_records_survive_sigkill(tmp_path, name):
    for lines in (1, 9, 4):
        with subprocess.Popen([sys.executable, "-c", COLLECTOR, tmp_path / name], stdout=subprocess.PIPE) as child:
            flushed = [child.stdout.readline() for _ in range(lines)]
            child.kill()
            flushed += child.stdout.readlines()
        examples, _ = read_until_error(lighttfr.Reader(tmp_path / name))
        assert [item["id"] for item in examples] == list(range(len(examples)))
        assert len(examples) > int(flushed[-1])
    Writer(tmp_path / name, "a").close()
    assert ids(tmp_path / name) == list(range(len(examples)))


FULL_DISK = """
import itertools, lighttfr, os, resource, signal, sys
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))
writer = lighttfr.Writer(sys.argv[1])
try:
    for number in itertools.count():
        writer.write({"id": number, "pad": os.urandom(700)})
        writer.flush()
except OSError:
    print(number)
writer.write({"id": -1})
"""


@posix
@names
def test_after_a_full_disk_the_writer_refuses_and_append_continues(tmp_path, name):
    result = python(FULL_DISK, tmp_path / name)
    assert "an earlier write failed" in result.stderr
    with pytest.warns(TFRecordWarning, match="dropped"), Writer(tmp_path / name, "a") as writer:
        writer.write({"id": int(result.stdout)})
    assert ids(tmp_path / name) == list(range(int(result.stdout) + 1))


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "full"), KeyboardInterrupt()])
@pytest.mark.parametrize("shards", [None, 3])
def test_a_failed_save_leaves_the_old_files_and_no_litter(path, monkeypatch, failure, shards):
    lighttfr.save(path, {"id": [1, 2, 3]}, shards=shards)
    before, calls, write = {file: file.read_bytes() for file in path.parent.iterdir()}, [], Output.write

    def fail_third(self, data):
        calls.append(write(self, data))
        if len(calls) == 3:
            if isinstance(failure, OSError):
                raise failure
            # Ctrl-C comes to the main thread, whichever is writing.
            _thread.interrupt_main()

    monkeypatch.setattr(Output, "write", fail_third)
    with pytest.raises(type(failure)):
        lighttfr.save(path, {"id": np.arange(300_000)}, shards=shards)
    assert {file: file.read_bytes() for file in path.parent.iterdir()} == before


@pytest.mark.skipif(sys.platform != "linux", reason="needs files with no name")
def test_a_killed_save_leaves_no_litter(path):
    script = """
import lighttfr._records.sink, os, sys
lighttfr._records.sink.Sink.finish = lambda _: os.kill(os.getpid(), 9)
lighttfr.save(sys.argv[1], {"id": range(99_999)})
"""
    lighttfr.save(path, {"id": [1]})
    assert python(script, path).returncode == -signal.SIGKILL
    assert (ids(path), os.listdir(path.parent)) == ([1], [path.name])


@posix
def test_save_minds_modes_and_links(path, tmp_path):
    lighttfr.save(path, {"id": [1]})
    (tmp_path / "usual").touch()
    assert path.stat().st_mode == (tmp_path / "usual").stat().st_mode
    path.chmod(0o640)
    (tmp_path / "link").symlink_to(path)
    lighttfr.save(tmp_path / "link", {"id": [2]})
    assert (ids(path), stat.S_IMODE(path.stat().st_mode)) == ([2], 0o640)


def test_an_atomic_writer_publishes_only_on_success(path):
    with pytest.raises(ZeroDivisionError), Writer(path, atomic=True) as writer:
        writer.write({"id": 1})
        writer.write({"id": 1 / 0})
    assert os.listdir(path.parent) == []
    with RecordWriter(path, atomic=True) as writer:
        writer.write(b"a")
        assert not path.exists()
    assert list(RecordReader(path)) == [b"a"]


def test_an_exit_handler_can_be_the_first_to_save_and_convert(tmp_path):
    program = """
import atexit, os, sys, threading, lighttfr

@atexit.register
def finish():
    os.chdir(sys.argv[1])
    lighttfr.save("a.gz", {"x": [1, 2, 3]})
    lighttfr.convert("a.gz", "b.tfrecord")
"""
    subprocess.run([sys.executable, "-c", program, tmp_path], check=True)
    assert lighttfr.load(tmp_path / "b.tfrecord")["x"].tolist() == [1, 2, 3]


@pytest.mark.parametrize("closes", [True, False])
def test_an_atomic_writer_waits_for_the_last_exit_handler(tmp_path, closes):
    script = """
import atexit, sys

@atexit.register
def finish():
    writer.write({"id": 2})
    if sys.argv[2] == "True":
        writer.close()

import lighttfr
writer = lighttfr.Writer(sys.argv[1], atomic=True)
writer.write({"id": 1})
"""
    complaints = python(script, tmp_path / "a.gz", closes).stderr
    assert "Traceback" not in complaints and complaints.count("was never closed") == (not closes)
    assert os.listdir(tmp_path) == (["a.gz"] if closes else [])
    if closes:
        assert ids(tmp_path / "a.gz") == [1, 2]


@posix
def test_a_forgotten_writer_finishes_at_exit_and_not_in_a_fork(tmp_path):
    script = """
import lighttfr, os, sys, warnings
warnings.simplefilter("always")
writer = lighttfr.Writer(sys.argv[1])
writer.write({"id": 1})
if os.fork():
    os.wait()
"""
    assert python(script, tmp_path / "a.gz").stderr.count("ResourceWarning: the writer") == 1
    assert ids(tmp_path / "a.gz") == [1]
    target = io.BytesIO()
    with pytest.warns(ResourceWarning):
        RecordWriter(target).write(b"a")
    assert target.getvalue() == frame(b"a")


@pytest.mark.parametrize("mode", ["ab", "r+b"])
def test_append_to_a_file_object_makes_the_same_checks(path, mode):
    path.write_bytes(frame(*ten_records()) + bytes(50))
    with open(path, mode) as file, pytest.warns(TFRecordWarning, match="50 bytes"), Writer(file, "a") as writer:
        with pytest.raises(lighttfr.SchemaError):
            writer.write({"id": 0.5})
        writer.write({"id": 10})
    assert ids(path) == list(range(11))
    for content in (gzip.compress(frame(b"a")), b"some text, and no records"):
        path.write_bytes(content)
        with open(path, mode) as file, pytest.raises(TFRecordError):
            Writer(file, "a")
        assert path.read_bytes() == content


@pytest.mark.parametrize("ending", ["1 / 0", "sys.exit(1)", "del writer"])
def test_an_atomic_writer_that_is_never_closed_leaves_the_old_file(path, ending):
    lighttfr.save(path, {"id": range(100)})
    script = (
        f"import lighttfr, sys; writer = lighttfr.Writer(sys.argv[1], atomic=True); writer.write({{'id': 1}}); {ending}"
    )
    assert "its records are dropped" in python(script, path).stderr
    assert (ids(path), os.listdir(path.parent)) == (list(range(100)), [path.name])


@pytest.mark.parametrize("open_writer", [partial(Writer, atomic=True), Writer, lighttfr.ShardWriter])
def test_a_writer_stays_in_its_folder_after_chdir(scratch, open_writer):
    os.makedirs("a/b")
    os.chdir("a")
    lighttfr.save("log.tfrecord", {"id": [0]})
    with open_writer("log.tfrecord") as writer:
        writer.write({"id": 1})
        os.chdir("b")
    assert (1 in ids(scratch / "a"), os.listdir()) == (True, [])


@pytest.mark.parametrize("kind", [Writer, RecordWriter, lighttfr.ShardWriter])
@names
def test_flush_seconds_syncs_new_records_although_nothing_more_is_written(tmp_path, monkeypatch, kind, name):
    def records_on_disk():
        return lighttfr.verify([path for path in tmp_path.iterdir() if not path.name.endswith(".count")]).records

    synced = queue.SimpleQueue()
    monkeypatch.setattr("lighttfr._records.outputs.sync_file", lambda _: synced.put(records_on_disk()))
    with kind(tmp_path / name, flush_seconds=0.01) as writer:
        for number in (1, 2):
            writer.write(b"a" if kind is RecordWriter else {"id": number})
            assert synced.get(timeout=60) == number
        with pytest.raises(queue.Empty):
            synced.get(timeout=0.1)
        writer.write(b"a" if kind is RecordWriter else {"id": 3})
    assert synced.get_nowait() == 3


def refuse(code):
    def call(*_, **__):
        raise OSError(code, os.strerror(code))

    return call


def test_a_mount_that_cannot_sync_folders_or_set_permissions(path, monkeypatch):
    fsync = os.fsync
    monkeypatch.setattr(
        os, "fsync", lambda d: (refuse(errno.EINVAL) if stat.S_ISDIR(os.fstat(d).st_mode) else fsync)(d)
    )
    monkeypatch.setattr(os, "chmod", refuse(errno.EPERM))
    for number in range(2):
        lighttfr.save(path, {"id": [number]})
        with lighttfr.ShardWriter(path.parent / "log") as log:
            log.write({"id": number})
    assert ids(path.parent) == [1, 0, 1]


@posix
def test_a_folder_that_fails_to_sync_is_an_error(path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda d: refuse(errno.EIO)() if stat.S_ISDIR(os.fstat(d).st_mode) else None)
    with Writer(path) as writer, pytest.raises(OSError, match="Input/output"):
        writer.flush(sync=True)


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.EOPNOTSUPP, errno.EXDEV])
def test_a_mount_that_cannot_rename_names_the_way_out(path, monkeypatch, code):
    monkeypatch.setattr(os, "replace", refuse(code))
    with pytest.raises(OSError, match=r"lighttfr.Writer.*URL") as caught:
        lighttfr.save(path, {"id": [1]})
    assert (isinstance(caught.value, TFRecordError), os.listdir(path.parent)) == (True, [])
    with pytest.raises(OSError, match=r"lighttfr.Writer.*URL"), lighttfr.ShardWriter(path) as log:
        log.write({"id": 1})
    with Writer(path) as writer:
        writer.write({"id": 1})
    assert ids(path) == [1]
