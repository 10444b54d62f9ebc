"""URLs that need no cloud: web servers, the memory file system, and file URLs. cloud_tests has S3 and Cloud Storage."""

import http.server
import io
import itertools
import multiprocessing
import os
import sys
import threading
import traceback
import zipfile
import zlib

import numpy as np
import pytest
from support import flip, saved

import lighttfr
from lighttfr import Dataset, Reader, TFRecordError, TFRecordWarning
from lighttfr.cli import main

RECORDS = 1200


def ids(source, **options):
    return lighttfr.load(source, **options)["id"].tolist()


def big(first=1000):
    """Several chunks' worth."""
    return saved({"id": np.arange(first, first + RECORDS), "pad": np.zeros((RECORDS, 10_000), np.uint8)})


class Handler(http.server.BaseHTTPRequestHandler):
    """Serves `server.files`. For each of `server.faults`, one download stops after 3 MB, and the fault is called."""

    def do_HEAD(self):
        self.answer()

    def do_GET(self):
        body = self.answer()
        fault = self.server.faults.pop(0) if self.server.faults and len(body) > 3_000_000 else None
        self.server.sent.append(len(body))
        try:
            self.wfile.write(body[:3_000_000] if fault else body)
        except ConnectionError:
            return
        if fault:
            fault()

    def answer(self):
        server, name = self.server, self.path[1:].partition("?")[0]
        body = server.files.get(name) if name else "".join(f'<a href="{n}">{n}</a>' for n in server.files).encode()
        if body is None or server.status or self.headers["Authorization"] != server.authorization:
            self.send_error(server.status or (404 if body is None else 401))
            return b""
        whole, is_range = body, server.has_ranges and "Range" in self.headers
        self.send_response(206 if is_range else 200)
        if is_range:
            first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
            body = whole[first : last + 1]
            self.send_header("Content-Range", f"bytes {first}-{first + len(body) - 1}/{len(whole)}")
        if server.has_sizes:
            self.send_header("Content-Length", str(len(body)))
            self.send_header("ETag", f'"{zlib.crc32(whole[:100])}"')
        self.end_headers()
        return body

    def log_message(self, *_):
        pass


@pytest.fixture
def web(monkeypatch):
    pytest.importorskip("aiohttp")
    pytest.importorskip("fsspec")
    monkeypatch.setattr("lighttfr._records.downloads._PAUSES_BEFORE_RETRIES", (0, 0, 0))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        vars(server).update(files={}, faults=[], sent=[], has_ranges=True, has_sizes=True, status=None)
        server.authorization, server.url = None, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(("has_ranges", "has_sizes"), [(True, True), (False, True), (False, False)])
def test_http_with_and_without_ranges(web, has_ranges, has_sizes):
    web.has_ranges, web.has_sizes = has_ranges, has_sizes
    web.files = {"big.tfrecord": big(0), "small.gz": saved({"id": [RECORDS]}, compression="gzip")}
    urls = [f"{web.url}/{name}" for name in web.files]
    assert ids(urls) == ids(f"{web.url}/*") == ids(f"{web.url}/") == list(range(RECORDS + 1))
    assert sorted(number for n in range(2) for number in ids(urls[0], part=(n, 2))) == list(range(RECORDS))
    assert Dataset(urls)[[1199, 3, 1200]]["id"].tolist() == [1199, 3, 1200]


def test_random_reads_over_http_use_the_index_and_exact_ranges(web):
    web.files["a"] = big()
    index = io.BytesIO()
    Dataset(io.BytesIO(web.files["a"])).write_index(index)
    web.files["a.idx"] = index.getvalue()
    dataset = Dataset(f"{web.url}/a")
    assert sum(web.sent) < len(web.files["a.idx"]) + 100
    assert dataset[0]["id"] == 1000
    web.sent.clear()
    assert dataset[[900, 7]]["id"].tolist() == [1900, 1007]
    assert web.sent == [len(web.files["a"]) // RECORDS] * 2


@pytest.mark.parametrize("has_ranges", [True, False])
def test_a_dropped_connection_is_taken_up_again(web, has_ranges):
    web.files["a"], web.has_ranges, web.faults = big(), has_ranges, [lambda: None] * 2
    assert ids(f"{web.url}/a") == list(range(1000, 1000 + RECORDS))
    assert (len(web.sent), web.sent[-1] < web.sent[0]) == (3, has_ranges)


def test_a_timeout_is_taken_up_again(web):
    import aiohttp

    finished = threading.Event()
    web.files["a"], web.faults = big(), [lambda: finished.wait(60)]
    options = {"client_kwargs": {"timeout": aiohttp.ClientTimeout(total=2)}}
    assert ids(f"{web.url}/a", storage_options=options) == list(range(1000, 1000 + RECORDS))
    finished.set()
    assert len(web.sent) >= 2


def test_retries_are_bounded(web):
    web.files["a"], web.has_ranges, web.faults = big(), False, [lambda: None] * 99
    with pytest.raises(OSError, match="http:"):
        ids(f"{web.url}/a")
    assert len(web.sent) <= 8


def test_a_download_is_not_taken_up_in_another_version(web):
    web.files["a"], may_drop = big(), threading.Event()
    web.faults = [lambda: (may_drop.wait(60), web.files.update(a=big(5000)))]
    with pytest.raises(TFRecordError, match="the file changed"):
        for payload in lighttfr.RecordReader(f"{web.url}/a"):
            may_drop.set()
            assert lighttfr.decode(payload)["id"] < 5000


def test_a_dataset_notices_another_version(web):
    web.files["a"] = big()
    dataset = Dataset(f"{web.url}/a")
    assert dataset[0]["id"] == 1000
    web.files["a"] = big(5000)
    with pytest.raises(TFRecordError, match="the file changed"):
        dataset[1]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="Windows has no fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_http_in_a_forked_child(web):
    web.files["a"] = saved({"id": range(5)})
    dataset, context = Dataset(f"{web.url}/a"), multiprocessing.get_context("fork")
    assert dataset[0]["id"] == 0
    results = context.Queue()
    child = context.Process(target=lambda: results.put([dataset[3]["id"], len(list(dataset))]))
    child.start()
    assert results.get(timeout=60) == [3, 5]
    child.join()
    assert dataset[4]["id"] == 4


@pytest.mark.parametrize("habit", ["no length for HEAD", "always just modified", "a new tag each time"])
def test_servers_that_describe_files_loosely(web, monkeypatch, habit):
    send, tags = Handler.send_header, itertools.count()

    def send_loosely(self, name, value):
        if name == "Date":
            self.date = value
        if (name, self.command, habit) == ("Content-Length", "HEAD", "no length for HEAD"):
            value = "0"
        elif (name, habit) == ("ETag", "always just modified"):
            name, value = "Last-Modified", self.date
        elif (name, habit) == ("ETag", "a new tag each time"):
            value = f'"{next(tags)}"'
        send(self, name, value)

    monkeypatch.setattr(Handler, "send_header", send_loosely)
    monkeypatch.setattr(Handler, "date_time_string", lambda _: f"second {next(tags)}")
    web.files["a"] = saved({"id": range(5)})
    assert ids(f"{web.url}/a") == list(range(5))
    if habit != "a new tag each time":
        assert Dataset(f"{web.url}/a")[4]["id"] == 4


def test_headers_are_storage_options(web):
    web.files["a"], web.authorization = saved({"id": [1, 2]}), "Bearer hush"
    assert Dataset(f"{web.url}/a", storage_options={"headers": {"Authorization": "Bearer hush"}})[1]["id"] == 2
    with pytest.raises(PermissionError, match="denied"):
        ids(f"{web.url}/a")


@pytest.mark.parametrize("status", [None, 403, 404, 500])
@pytest.mark.parametrize("query", ["X-Amz-Credential=hush%2F1&X-Amz-Signature=hush", "hush", "f=UTF-8''a; b&sig=hush"])
def test_no_signature_or_password_shows(web, capsys, status, query):
    web.files["a"] = flip(saved({"id": [1, 2, 3]}), 50)
    web.authorization = "Basic bWU6aHVzaA=="
    url = web.url.replace("//", "//me:hush@") + f"/a?{query}"
    dataset, reader = Dataset(url), Reader(url, on_error="skip")
    with pytest.warns(TFRecordWarning) as warned:
        assert len(list(reader)) == 2
    text = f"{dataset!r} {reader.losses} {warned[0].message} {vars(reader)}"
    web.status = status
    for read in (lambda: ids(url), lambda: dataset[1]):
        with pytest.raises(TFRecordError) as caught:
            read()
        text += f"{caught.value!r} {vars(caught.value)} {traceback.format_exception(caught.value)}"
    web.files["a"] = saved({"id": [1]})
    for command in (["info"], ["info", "--json"], ["verify"], ["preview", "-o", "-"]):
        main([*command, url])
    text += str(capsys.readouterr())
    assert "/a?***" in text
    assert "hush" not in text


def test_fsspec_memory(tmp_path):
    pytest.importorskip("fsspec")
    root = f"memory://{tmp_path.name}"
    lighttfr.save(f"{root}/t.tfrecord.gz", {"id": np.arange(10)}, shards=2)
    assert ids(root) == ids(f"{root}/t-*") == ids(f"{root}/t@2") == list(range(10))
    assert Dataset(root)[7]["id"] == 7
    lighttfr.save(f"{root}/plain[1]", {"id": range(100)})
    assert [i for n in range(3) for i in ids(f"{root}/plain[1]", part=(n, 3))] == list(range(100))
    with pytest.raises(lighttfr.SchemaError):
        lighttfr.save(f"{root}/plain[1]", {"id": [1, "a"]})
    with pytest.raises(FileExistsError):
        lighttfr.save(f"{root}/plain[1]", {"id": [1]}, mode="x")
    assert lighttfr.count(f"{root}/plain[1]") == 100
    with pytest.raises(TFRecordError, match="no such"):
        Reader(f"{root}/nothing")


def test_a_file_system_that_renames(tmp_path):
    pytest.importorskip("fsspec")
    for number in range(2):
        lighttfr.save("local://" + (tmp_path / "a").as_posix(), {"id": [number]})
    with pytest.raises(lighttfr.SchemaError):
        lighttfr.save("local://" + (tmp_path / "a").as_posix(), {"id": [2, "a"]})
    assert (os.listdir(tmp_path), ids(tmp_path)) == (["a"], [1])


def test_a_chained_url(tmp_path):
    pytest.importorskip("fsspec")
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("inner.tfrecord", big())
    url = f"zip://*.tfrecord::{(tmp_path / 'a.zip').as_posix()}"
    assert ids(url) == list(range(1000, 1000 + RECORDS))
    assert Dataset(url)[[900, 7]]["id"].tolist() == [1900, 1007]


def test_a_url_without_fsspec_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "fsspec.core", None)
    with pytest.raises(ImportError, match=r"pip install .fsspec\[http\]"):
        Reader("memory://a")


@pytest.mark.parametrize("name", ["a b.tfrecord", "é#1.tfrecord", "100%20.tfrecord"])
def test_file_urls(tmp_path, name):
    lighttfr.save((tmp_path / name).as_uri(), {"id": [1]})
    assert os.listdir(tmp_path) == [name]
    assert ids((tmp_path / name).as_uri()) == ids(f"file://{tmp_path / name}") == [1]


def test_a_glob_leaves_out_sparks_work_folder_on_disk_too(tmp_path):
    for number, folder in enumerate(["day=1", "_temporary/0", "day=1/.staging"]):
        (tmp_path / folder).mkdir(parents=True)
        lighttfr.save(tmp_path / folder / "part-0", {"id": [number]})
    assert (ids(tmp_path / "**/*"), ids(tmp_path / "_temporary/**/*")) == ([0], [1])
