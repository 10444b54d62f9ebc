"""`build` gives the bytes of one writer from any number of processes, and survives their failures and its own."""

import io
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
import traceback
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from build_functions import large, misbehave, numbered, triple, varied
from support import written

import lighttfr
from lighttfr import Field, SchemaError, TFRecordError, build

CAN_FORK = "fork" in multiprocessing.get_all_start_methods()
needs_fork = pytest.mark.skipif(not CAN_FORK, reason="needs fork and POSIX signals")
# Tests that start workers are heavy, since Windows has to spawn them. `test_spawn` stands in where those are left out.
ONE_AND_TWO = [1, pytest.param(2, marks=pytest.mark.heavy)]


@pytest.fixture(autouse=True)
def start_method(request):
    """Fork where there is one, since that is quick, unless a test asks for another."""
    before = multiprocessing.get_start_method(allow_none=True)
    multiprocessing.set_start_method(getattr(request, "param", "fork" if CAN_FORK else "spawn"), force=True)
    yield
    multiprocessing.set_start_method(before, force=True)
    assert not multiprocessing.active_children()


def contents(paths):
    return [Path(path).read_bytes() for path in paths]


def ids(source):
    return lighttfr.load(source)["id"].tolist()


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("name", "options", "workers"), [("d", {}, 2), ("d.gz", {"shards": 3}, 3), ("d.gz", {"max_bytes": 12_000}, 2)]
)
def test_the_bytes_are_those_of_one_writer(tmp_path, name, options, workers):
    one = build(tmp_path / "new/one" / name, range(110), varied, **options)
    several = build(tmp_path / "several" / name, iter(range(110)), varied, workers=workers, **options)
    assert (len(one) > 1) == bool(options)
    assert one == lighttfr.shard_paths(tmp_path / "new/one" / name, len(one))
    assert sorted(map(str, (tmp_path / "several").iterdir())) == several
    assert contents(one) == contents(several)
    expected = io.BytesIO()
    lighttfr.save(expected, (example for item in range(110) for example in varied(item)))
    assert list(lighttfr.RecordReader(one)) == list(lighttfr.RecordReader(io.BytesIO(expected.getvalue())))


@pytest.mark.parametrize("start_method", ["spawn"], indirect=True)
def test_spawn(tmp_path):
    one, two = (build(tmp_path / f"w{workers}", range(99), varied, shards=2, workers=workers) for workers in (1, 2))
    assert contents(one) == contents(two)
    with pytest.raises(TFRecordError, match="function cannot be pickled"):
        build(tmp_path / "d", [1], lambda item: None, workers=2)


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("guard", "message"), [("True", "died as it started"), ("__name__ == '__main__'", "cannot load the function")]
)
def test_scripts_that_spawned_workers_cannot_follow(tmp_path, guard, message):
    script = tmp_path / "script.py"
    script.write_text(
        f"import lighttfr, multiprocessing\nif {guard}:\n    def function(item): pass\n"
        "    multiprocessing.set_start_method('spawn', force=True)\n"
        "    lighttfr.build('d', [1], function, workers=2)"
    )
    assert message in subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True).stderr
    assert os.listdir(tmp_path) == ["script.py"]


@pytest.mark.heavy
def test_items_with_more_results_than_fit_in_a_message(tmp_path):
    paths = build(tmp_path / "d", range(3), large, max_bytes=2_000_000, workers=2)
    assert ids(paths) == list(range(45))
    assert [lighttfr.count(path) for path in paths] == [19, 19, 7]


@pytest.mark.parametrize(("count", "sizes"), [(0, [0, 0, 0]), (2, [1, 1, 0]), (10, [4, 3, 3])])
def test_shards_share_the_items_evenly(path, count, sizes):
    assert [lighttfr.count(shard) for shard in build(path, range(count), numbered, shards=3)] == sizes


def test_what_a_function_may_return(path):
    results = [None, {"id": 0}, [{"id": 1}, None], (), np.array([(2,), (3,)], [("id", "i8")])]
    assert contents(build(path, results, lambda result: result)) == [written([{"id": i} for i in range(4)])]
    for wrong in (5, "text", b"", np.zeros(0)):
        with pytest.raises(SchemaError, match=r"item 0 .*an example is a mapping"):
            build(path, [wrong], lambda result: result)


def test_tables_are_not_taken_for_items_or_examples(path):
    frame = pytest.importorskip("pandas").DataFrame({"id": [1]})
    with pytest.raises(SchemaError, match="each of its rows"):
        build(path, [0], lambda item: frame)
    with pytest.raises(TypeError, match="its rows"):
        build(path, frame, numbered)


def test_a_second_run_replaces_the_first_set_and_nothing_else(scratch):
    others = ["d.tfrecord", "d-00000-of-00002.tfrecord.gz", "d-2-00000-of-00002.tfrecord", "notes.txt"]
    for name in others:
        (scratch / name).touch()
    for shards in (2, 2, 3, 1):
        paths = build("d.tfrecord", range(shards), numbered, shards=shards)
        assert (sorted(os.listdir()), ids(paths)) == (sorted(others + paths), list(range(shards)))


def test_warns_when_no_items_replace_a_set(path):
    assert lighttfr.count(build(path, [], numbered)) == 0
    build(path, range(3), numbered, shards=2)
    with pytest.warns(lighttfr.TFRecordWarning, match="no items.*00001-of-00002"):
        assert lighttfr.count(build(path, iter([]), numbered)) == 0


def test_no_shard_shows_early_and_no_second_build_starts(path):
    def look(item):
        assert [name for name in os.listdir(path.parent) if not name.startswith(".")] == []
        with pytest.raises(TFRecordError, match="another build"):
            build(path, [], numbered)
        return {"id": item}

    assert ids(build(path, range(4), look, shards=4)) == [0, 1, 2, 3]


@pytest.mark.parametrize("workers", ONE_AND_TWO)
def test_a_failure_names_the_item_keeps_the_traceback_and_changes_nothing(path, workers):
    before = build(path, [7], numbered)
    with pytest.raises(TFRecordError, match=r"item 5 \(15\): the function raised KeyError") as caught:
        build(path, range(10, 30), partial(triple, stop_at=(15, 1)), shards=5, workers=workers)
    assert isinstance(caught.value.__cause__, KeyError)
    assert 'raise KeyError("no such key")' in "".join(traceback.format_exception(caught.value))
    assert ([str(name) for name in path.parent.iterdir()], ids(before)) == (before, [7])


@pytest.mark.parametrize("workers", ONE_AND_TWO)
def test_a_feature_keeps_its_kind_across_shards(path, workers):
    with pytest.raises(SchemaError, match=r"'id': item 300 \('a'\).*from int64.* to bytes.*item 1 first had it"):
        build(path, [None, *range(299), "a"], numbered, shards=4, workers=workers)


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("item", "message"),
    [
        ("unloadable", "raised TwoPartError: 1 and 2"),
        ("unpicklable", "raised ValueError"),
        ("exit", "raised SystemExit"),
        ("die", r"died \(exit code 3\)"),
        ("unstorable", "cannot be stored"),
        (threading.Lock(), "cannot be pickled"),
    ],
)
def test_what_goes_wrong_in_a_worker_is_an_error(path, item, message):
    with pytest.raises(TFRecordError, match=f"item 50 .*{message}"):
        build(path, [*range(50), item, 0], misbehave, workers=2)
    assert not os.listdir(path.parent)


def test_an_item_keeps_its_signature_to_itself(path):
    with pytest.raises(TFRecordError) as caught:
        build(path, ["https://host/a?X-Amz-Signature=" + "secret" * 99], lambda item: 1 / 0)
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    ("name", "options", "workers"),
    [
        ("d", {"shards": 5}, 1),
        ("d.gz", {"shards": 5}, 1),
        ("d", {"max_bytes": 600}, 1),
        pytest.param("d.gz", {"max_bytes": 600}, 2, marks=pytest.mark.heavy),
    ],
)
def test_resuming_gives_the_same_bytes_and_skips_what_is_done(tmp_path, name, options, workers):
    target = tmp_path / "out" / name
    with pytest.raises(TFRecordError, match="item 13"):
        build(target, iter(range(20)), partial(triple, stop_at=(13, 2)), resume=True, workers=workers, **options)
    paths = build(target, range(20), partial(triple, stop_at=(11, 0)), resume=True, workers=workers, **options)
    assert contents(paths) == contents(build(tmp_path / name, range(20), triple, **options))
    assert len(os.listdir(target.parent)) == len(paths)


@pytest.fixture
def unfinished(path):
    with pytest.raises(TFRecordError, match="item 13"):
        build(path, range(20), partial(triple, stop_at=(13, 0)), shards=5, resume=True)
    return path.parent / ".data.tfrecord.build"


def test_resuming_refuses_other_items_or_options(path, unfinished):
    arguments = {"items": range(20), "shards": 5}
    for name, value in {"items": range(21), "shards": 4, "plain": True, "schema": {"x": Field("float32")}}.items():
        with pytest.raises(TFRecordError, match=f"cannot be resumed: its .*{name} was"):
            build(path, function=triple, resume=True, **arguments | {name: value})
    assert ids(build(path, function=partial(triple, stop_at=(0, 0)), resume=True, **arguments)) == list(range(60))


def test_damaged_work_is_not_resumed(path, unfinished):
    checkpoint = (unfinished / "checkpoint.json").read_bytes()
    (unfinished / "checkpoint.json").write_text("[]")
    with pytest.raises(TFRecordError, match="damaged"):
        build(path, range(20), triple, shards=5, resume=True)
    (unfinished / "checkpoint.json").write_bytes(checkpoint)
    (unfinished / "00001.draft").unlink()
    assert ids(build(path, range(20), triple, shards=5, resume=True)) == list(range(60))


def test_without_resume_a_run_starts_over(path, unfinished):
    assert ids(build(path, range(20), numbered, shards=5)) == list(range(20))
    assert not unfinished.exists()


def test_a_set_that_is_half_published_is_refused_by_readers_and_can_be_finished(path, monkeypatch):
    paths, replace = build(path, [9, 9, 9], numbered, shards=3), os.replace

    def fail_on_second(source, target):
        if target.endswith("00001-of-00003.tfrecord"):
            raise KeyboardInterrupt
        replace(source, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(os, "replace", fail_on_second)
        build(path, range(3), numbered, shards=3)
    with pytest.raises(FileNotFoundError):
        ids(path.parent / "data@3")
    assert ids(build(path, range(3), lambda item: 1 / 0, shards=3, resume=True)) == ids(paths) == [0, 1, 2]


STALLING = """
import multiprocessing, os, sys, time, lighttfr
def function(item):
    if item == 13:
        while not os.path.exists(".d.tfrecord.build/00002.draft"):
            time.sleep(0.01)
        print("stalled", flush=True)
        time.sleep(600)
    time.sleep(0.11 * (item > 9))
    return {"id": item}
multiprocessing.set_start_method("fork")
lighttfr.build("d", range(20), function, shards=5, workers=2, resume=True)
"""


@needs_fork
@pytest.mark.heavy
@pytest.mark.parametrize("how", ["kill", "interrupt", "ctrl-c"])
def test_a_stopped_run_leaves_no_process_and_can_be_resumed(scratch, how):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", STALLING], start_new_session=True, **pipes) as run:
        run.stdout.readline()
        send = os.killpg if how == "ctrl-c" else os.kill
        send(run.pid, signal.SIGKILL if how == "kill" else signal.SIGINT)
        # The pipes close only when the workers have ended too.
        assert run.communicate(timeout=60)[1].count(b"KeyboardInterrupt") == (how != "kill")
    assert os.listdir() == [".d.tfrecord.build"]
    paths = build("d", range(20), lambda item: {"id": item if item >= 8 else -1}, shards=5, resume=True)
    assert ids(paths) == list(range(20))


@needs_fork
def test_a_dead_worker_is_noticed_though_its_child_has_its_pipe(path):
    def function(item):
        if os.fork():
            os.kill(os.getpid(), signal.SIGKILL)
        while os.path.exists(path.parent / ".data.tfrecord.build"):
            time.sleep(0.01)
        os._exit(0)

    with pytest.raises(TFRecordError, match=r"item 0 .*SIGKILL"):
        build(path, [0], function, workers=2)


@pytest.mark.heavy
def test_a_url(tmp_path):
    pytest.importorskip("fsspec")
    url = f"memory://{tmp_path.name}/new/d.tfrecord"
    build(url, range(9), numbered, shards=3)
    paths = build(url, range(4), numbered, shards=2, workers=2)
    assert lighttfr.Reader(url.rpartition("/")[0]).paths == [path.replace("://", ":///") for path in paths]
    assert ids(paths) == [0, 1, 2, 3]


def test_a_bar_shows_only_on_a_terminal(path, capsys, monkeypatch):
    build(path, range(5), numbered)
    assert capsys.readouterr() == ("", "")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    build(path, range(5), numbered)
    assert "100% |####################| 5/5 items" in capsys.readouterr().err


class Miscounted(list):
    def __len__(self):
        return 2


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"shards": 2, "max_bytes": 9}, ValueError, "not both"),
        ({"shards": 0}, ValueError, "shards"),
        ({"max_bytes": 0}, ValueError, "max_bytes"),
        ({"max_bytes": "1MB"}, ValueError, "max_bytes"),
        ({"workers": None}, ValueError, "workers"),
        ({"items": "photos"}, TypeError, "iterable"),
        ({"items": {1}, "resume": True}, TypeError, "sorted"),
        ({"function": [1]}, TypeError, "then a function"),
        ({"items": Miscounted([1])}, TFRecordError, "only 1"),
        ({"items": Miscounted([1, 2, 3])}, TFRecordError, "more"),
    ],
)
def test_bad_arguments(path, arguments, error, message):
    with pytest.raises(error, match=message):
        build(path, **{"items": [1], "function": numbered} | arguments)
    assert not os.listdir(path.parent)


@pytest.mark.parametrize(("target", "message"), [("s3:/bucket/d", "only one slash"), ("s3://bucket", "needs a name")])
def test_a_url_that_would_put_the_shards_elsewhere(tmp_path, monkeypatch, target, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match=message):
        build(target, [1], numbered)
    assert not os.listdir()


def test_reading_the_name_that_was_built_names_the_shards(tmp_path):
    build(tmp_path / "d.tfrecord.gz", [1, 2], numbered, shards=2)
    with pytest.raises(FileNotFoundError, match=r"'d@2\.tfrecord\.gz'"):
        lighttfr.count(tmp_path / "d.tfrecord.gz")
    assert lighttfr.count(tmp_path / "d@2.tfrecord.gz") == 2
