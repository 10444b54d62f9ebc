"""`storage_options` and `UPath` reach every place where a URL goes, and no credential comes back out."""

import json
import traceback

import pytest
from PIL import Image
from servers import KEY, SECRET
from upath import UPath

import lighttfr
from lighttfr import Dataset, Reader
from lighttfr.cli import main


def test_a_upath_brings_its_own_options(bucket):
    root = UPath(bucket.url + "/", **bucket.options)
    lighttfr.save(root / "a.tfrecord", {"id": [0, 1]}, shards=2)
    with lighttfr.Writer(root / "b.tfrecord.gz") as writer:
        writer.write({"id": 2})
    assert lighttfr.load(root)["id"].tolist() == lighttfr.load([root / "a@2", root / "b*"])["id"].tolist() == [0, 1, 2]
    assert Reader(root).compressions == [None, None, "gzip"]
    assert lighttfr.repair(root, root / "all").records == 3
    Dataset(root / "all").write_index(root / "lines")
    Dataset(root / "all").write_index()
    assert Dataset(root / "all", index=root / "lines")[2]["id"] == 2
    assert {"lines", "all.idx"} <= set(bucket.names())


@pytest.mark.parametrize("as_upath", [False, True])
def test_tfds_and_images(s3, tmp_path, as_upath):
    name = (lambda part: UPath(s3 / part, **s3.options)) if as_upath else s3.__truediv__
    options = {} if as_upath else {"storage_options": s3.options}
    s3.put("d/1/d-train.tfrecord-00000-of-00001", {"id": [4, 5]})
    s3.put(
        "d/1/dataset_info.json",
        json.dumps({"name": "d", "splits": [{"name": "train", "shardLengths": ["2"]}]}).encode(),
    )
    assert lighttfr.tfds.load(name("d/1"), schema={"id": lighttfr.Field("int64")}, **options)[1]["id"] == 5
    (tmp_path / "cat").mkdir()
    Image.new("RGB", (2, 2)).save(tmp_path / "cat/a.png")
    lighttfr.images.convert_folder(tmp_path, name("photos"), **options)
    assert lighttfr.count(name("photos"), **options) == 1


def test_the_command_line(s3, capsys):
    flags = [part for key, value in s3.options.items() for part in ("--storage-option", f"{key}={value}")]
    flags += ["--storage-option", "use_ssl=false", "--storage-option", 'config_kwargs={"read_timeout": 60}']

    def run(*arguments, code=0):
        assert main([*arguments, *flags]) == code, capsys.readouterr().err
        return capsys.readouterr().out

    s3.put("rows.jsonl", b'{"id": 0}\n{"id": 1}\n')
    run("convert", s3 / "row*.jsonl", s3 / "t.tfrecord", "--shards", "2")
    run("convert", s3 / "rows.jsonl", s3 / "t.tfrecord", "--shards", "2", code=1)
    for name in ("t.npz", "t.parquet", "t.jsonl.gz"):
        run("convert", s3 / "t@2", s3 / name)
        run("convert", s3 / name, s3 / "back", "--force")
        assert run("cat", s3 / "back") == '{"id": 0}\n{"id": 1}\n'
    for command in ("info", "head", "schema", "count", "verify", "index"):
        assert run(command, s3 / "t@2")
    run("repair", s3 / "back", s3 / "mended")
    run("preview", s3 / "mended", "-o", s3 / "page.html")
    assert {"t-00001-of-00002.tfrecord.idx", "page.html"} <= set(s3.names())


def shown(call):
    with pytest.raises(Exception) as caught:
        call()
    return repr(caught.value) + repr(vars(caught.value)) + "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("status", ["403 Forbidden", "400 Bad Request"])
def test_no_credential_shows(s3, status, monkeypatch):
    monkeypatch.setattr("lighttfr._records.downloads._PAUSES_BEFORE_RETRIES", ())
    s3.put("a", {"id": [0]})
    dataset, reader = (kind(s3 / "a", storage_options=s3.options) for kind in (Dataset, Reader))
    s3.server.interfere = lambda _: status
    text = repr(dataset) + repr(reader) + repr(vars(reader))
    text += shown(lambda: dataset[0]) + shown(lambda: list(reader)) + shown(lambda: s3.ids("*"))
    text += shown(lambda: lighttfr.save(s3 / "b", {"id": [0]}, storage_options=s3.options))
    assert "will not do" in text
    assert (SECRET in text, KEY in text) == (False, False)


def test_convert_and_describe_take_a_upath(s3, tmp_path):
    root = UPath(s3.url + "/", **s3.options)
    s3.put("a", {"id": [4, 5]})
    lighttfr.convert(root / "a", root / "b", shards=2)
    lighttfr.convert([root / "b@2"], tmp_path / "c")
    assert lighttfr.load(tmp_path / "c")["id"].tolist() == [4, 5]
    assert lighttfr.describe(root / "b@2")["records"] == 2
    with pytest.raises(ValueError, match="the same storage options"):
        lighttfr.convert(root / "a", UPath(s3 / "d", **s3.options | {"key": "another"}))


def test_a_missing_bucket_is_named_before_a_build_does_any_work(s3):
    url, options = "s3://never-made/d", {"storage_options": s3.options}
    with pytest.raises(FileNotFoundError, match="no such bucket"):
        lighttfr.build(url, [1], pytest.fail, **options)
    with pytest.raises(FileNotFoundError, match="no such bucket"):
        lighttfr.save(url, {"id": [1]}, **options)
    with pytest.raises(FileNotFoundError, match="no such bucket"):
        lighttfr.count(url, **options)
    with pytest.raises(FileNotFoundError, match="no such bucket"):
        lighttfr.convert("not-looked-at.npz", url, **options)


def test_targets_that_name_no_file(s3, recwarn):
    with pytest.raises(ValueError, match="needs a name"):
        lighttfr.save(s3.url, {"id": [1]}, shards=2, storage_options=s3.options)
    with pytest.warns(lighttfr.TFRecordWarning, match="names a folder"):
        lighttfr.save(s3 / "out/", {"id": [1]}, storage_options=s3.options)
    lighttfr.save(s3 / "in/d.tfrecord", {"id": [1]}, shards=1, storage_options=s3.options)
    with pytest.raises(FileNotFoundError, match=r"'d@1\.tfrecord'"):
        s3.ids("in/d.tfrecord")
    Dataset(s3 / "in/", storage_options=s3.options).write_index()
    assert not [warning for warning in recwarn if warning.category is lighttfr.TFRecordWarning]


def test_a_target_that_is_a_folder_with_files(bucket):
    options = {"storage_options": bucket.options}
    bucket.put("data/a.tfrecord", {"id": [1]})
    with pytest.raises(IsADirectoryError, match="name a file in it"):
        lighttfr.convert(bucket / "data/a.tfrecord", bucket / "data", force=True, **options)
    assert bucket.ids("data") == [1]
    lighttfr.convert(bucket / "data/a.tfrecord", bucket / "data", shards=1, **options)
    assert bucket.ids("data@1") == [1]


def test_two_slashes_in_a_target(s3):
    options = {"storage_options": s3.options}
    with pytest.raises(ValueError, match="two slashes"):
        lighttfr.build(s3 / "out//d.tfrecord", [1], pytest.fail, **options)
    assert s3.names() == []
    with pytest.warns(lighttfr.TFRecordWarning, match="two slashes"):
        lighttfr.save(s3 / "out//d.tfrecord", {"id": [1]}, **options)
    assert s3.ids("out//d.tfrecord") == [1]
