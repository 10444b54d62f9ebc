"""Reading and writing through a real Ray on one node."""

import importlib.util
import os
from pathlib import Path

import numpy as np
import pytest

import lighttfr
from lighttfr import Field, Ragged

ray = pytest.importorskip("ray")

from lighttfr.ray import _TFRecordDatasource, read_tfrecords, write_tfrecords  # noqa: E402


@pytest.fixture(scope="module", autouse=True)
def _node():
    ray.init(address="local", num_cpus=2, include_dashboard=False, object_store_memory=200 << 20)
    ray.data.DataContext.get_current().execution_options.preserve_order = True
    yield
    ray.shutdown()


def write(path, examples, **options):
    with lighttfr.Writer(path, **options) as writer:
        for example in examples:
            writer.write(example)


def ids(dataset):
    return [n for batch in dataset.iter_batches(batch_size=None) for n in batch["id"].tolist()]


def tasks(source, count=None):
    return _TFRecordDatasource(lighttfr.Reader(source), count).get_read_tasks(-1)


def arrays(n):
    example = {"id": n, "name": f"é{n}", "double": np.full((2, 3), n / 7), "one": np.float16([n])}
    example |= {"flags": np.arange(3) < n % 4, "large": np.uint64([2**64 - 1, n]), "none": np.zeros((0, 2), "i4")}
    example |= {"points": np.full((n % 3 + 1, 2, 2), n, "i2"), "image": np.full((n % 2 + 1, n % 3 + 1), n, "u1")}
    example |= {"times": np.array([n, "NaT"], "M8[us]")}
    return example | ({"some": np.full((2, 2), n, "f4")} if n % 2 else {})


def test_tensorflow_is_absent():
    assert importlib.util.find_spec("tensorflow") is None


def test_every_form_comes_back_as_the_same_records(path, tmp_path):
    def more(n):
        example = {"tokens": np.arange(n % 3 + 2), "words": [["a", "b"], ["c", "d"]], "z": np.full((2,), n + 1j)}
        example |= {"days": np.array([n, "NaT"], "M8[D]"), "at": np.datetime64(n if n % 2 else "NaT", "s")}
        example |= {"waves": np.full((n % 2 + 1, n % 3 + 1), 1j), "steps": np.ones((n % 3 + 1, 2), "c8")}
        return example | {"uneven": Ragged(np.arange(5), [0, 2, 5]), "maybe": n if n % 2 else None}

    write(path, (arrays(n) | more(n) for n in range(30)), schema={"steps": Field(sequence=True)})
    shards = write_tfrecords(read_tfrecords(path, override_num_blocks=3), tmp_path / "out")
    assert shards == lighttfr.Reader(tmp_path / "out").paths
    assert len(shards) == 3
    assert list(lighttfr.RecordReader(shards)) == list(lighttfr.RecordReader(path))


def test_tensors_keep_dtype_and_shape_in_rows_and_through_a_function(path, tmp_path):
    write(path, map(arrays, range(12)))
    dataset = read_tfrecords(path, override_num_blocks=2)
    for n, row in enumerate(dataset.take_all()):
        for name, value in arrays(n).items():
            np.testing.assert_array_equal(row[name], value, strict=True)
    write_tfrecords(dataset.map_batches(lambda batch: batch, batch_size=None), tmp_path / "out")
    assert list(lighttfr.RecordReader(tmp_path / "out")) == list(lighttfr.RecordReader(path))


def test_rays_own_operations_take_the_blocks(path, tmp_path):
    write(path, ({k: v for k, v in arrays(n).items() if k != "times"} for n in range(12)))
    dataset = read_tfrecords(path, override_num_blocks=3)
    assert dataset.limit(5).count() == 5
    assert dataset.to_pandas()["points"][4].shape == (2, 2, 2)
    dataset.random_shuffle(seed=0).write_parquet(tmp_path / "parquet")
    write_tfrecords(ray.data.read_parquet(tmp_path / "parquet"), tmp_path / "out")
    assert sorted(lighttfr.RecordReader(tmp_path / "out")) == sorted(lighttfr.RecordReader(path))


def test_datasets_that_ray_made(tmp_path):
    import pandas as pd

    items = [{"x": np.full((2, n + 1), n, "i2"), "s": np.array([["é", "bc"]]), "a": {"b": n}} for n in range(3)]
    write_tfrecords(ray.data.from_items(items, override_num_blocks=1), tmp_path / "items")
    for item, example in zip(items, lighttfr.Reader(tmp_path / "items"), strict=True):
        np.testing.assert_array_equal(example["x"], item["x"], strict=True)
        assert (example["s"].tolist(), example["a/b"]) == ([["é", "bc"]], item["a"]["b"])
    frame = pd.DataFrame({"x": [0.5, np.nan], "name": ["a", None], "t": [np.ones((2, 2), "u1")] * 2})
    write_tfrecords(ray.data.from_pandas(frame), tmp_path / "frame")
    first, second = lighttfr.Reader(tmp_path / "frame")
    assert (first["name"], sorted(second), np.isnan(second["x"])) == ("a", ["t", "x"], True)
    np.testing.assert_array_equal(second["t"], frame["t"][1], strict=True)


def test_a_plain_file_is_split_and_a_compressed_one_is_inflated_once(tmp_path):
    names = ["a.tfrecord", "b.tfrecord.gz", "c.tfrecord", "d.tfrecord.gz"]
    for n, (name, compression) in enumerate(zip(names, [None, "gzip", "zlib", None], strict=True)):
        lighttfr.save(tmp_path / name, {"id": np.arange(3000) + 3000 * n}, compression=compression)
    assert [len(tasks(tmp_path / name, 4)) for name in names] == [4, 1, 1, 4]
    assert ids(read_tfrecords(tmp_path, override_num_blocks=7)) == list(range(12_000))


def test_a_task_holds_little_at_a_time_even_if_records_grow(path):
    write(path, ({"x": bytes(1 if n < 2000 else 1 << 20)} for n in range(2100)))
    blocks = [(len(block), block.nbytes) for task in tasks(path, 1) for block in task()]
    assert sum(rows for rows, _ in blocks) == 2100
    assert blocks[0][0] >= 2000
    assert max(size for _, size in blocks) < 40 << 20


def test_all_tasks_share_one_schema(path):
    write(path, ({"id": n, "tokens": [n] * (2 if n == 0 else 1)} for n in range(3000)))
    dataset = read_tfrecords(path, features=["tokens"], override_num_blocks=3)
    assert dataset.schema().names == ["tokens"]
    assert dataset.take_all()[-1] == {"tokens": [2999]}


def test_features_that_come_or_go_late_are_kept(path, tmp_path):
    write(path, ({"id": n, "early" if n < 2500 else "late": np.full((2, 2), n)} for n in range(3000)))
    dataset = read_tfrecords(path, override_num_blocks=3)
    assert dataset.take_all()[-1]["late"].tolist() == [[2999] * 2] * 2
    write_tfrecords(dataset.repartition(1), tmp_path / "out")
    assert list(lighttfr.RecordReader(tmp_path / "out")) == list(lighttfr.RecordReader(path))


def test_a_type_that_changes_late_names_the_field_to_declare(path):
    write(path, ({"x": [n] * (1 if n < 2999 else 2)} for n in range(3000)))
    with pytest.raises(lighttfr.SchemaError, match=r"'x': Field\('int64', \(None,\)\)"):
        read_tfrecords(path, override_num_blocks=2).take_all()
    assert read_tfrecords(path, schema={"x": Field("int64", (None,))}).take_all()[-1] == {"x": [2999, 2999]}


def test_damage_crosses_processes_whole_or_is_skipped(path):
    lighttfr.save(path, {"id": np.arange(20_000, 40_000), "x": np.zeros((20_000, 200), "f4")})
    data = bytearray(path.read_bytes())
    start = len(data) // 20_000 * 19_000
    data[start + 20] ^= 1
    path.write_bytes(data)
    with pytest.raises(lighttfr.CorruptRecordError) as caught:
        read_tfrecords(path, override_num_blocks=2).materialize()
    assert (caught.value.path, caught.value.offset) == (str(path), start)
    assert ids(read_tfrecords(path, on_error="skip")) == [n for n in range(20_000, 40_000) if n != 39_000]


def test_modes_and_writer_options(tmp_path):
    (tmp_path / "README.md").write_text("mine")
    write_tfrecords(ray.data.range(9, override_num_blocks=3), tmp_path)
    write_tfrecords(ray.data.range(2, override_num_blocks=1), tmp_path)
    with pytest.raises(FileExistsError):
        write_tfrecords(ray.data.range(1), tmp_path, "x")
    with pytest.raises(TypeError, match="compresion"):
        write_tfrecords(ray.data.range(1), tmp_path, compresion="gzip")
    (added,) = write_tfrecords(ray.data.range(1), tmp_path.as_uri(), "a", compression="GZIP")
    assert added.endswith(".tfrecord.gz")
    assert lighttfr.Reader(tmp_path).compressions == [None, "gzip"]
    assert lighttfr.load(tmp_path)["id"].tolist() == [0, 1, 0]
    assert (tmp_path / "README.md").read_text() == "mine"


def test_a_failed_write_leaves_the_folder_as_it_was(tmp_path):
    before = write_tfrecords(ray.data.range(1), tmp_path)
    with pytest.raises(lighttfr.SchemaError) as caught:
        dataset = ray.data.range(300, override_num_blocks=3)
        write_tfrecords(dataset, tmp_path, concurrency=1, schema={"id": Field("uint8")})
    assert caught.value.feature == "id"
    assert [str(tmp_path / name) for name in os.listdir(tmp_path)] == before


def test_nothing_in_nothing_out(tmp_path):
    write_tfrecords(ray.data.range(2).filter(lambda row: False), tmp_path)
    assert lighttfr.count(tmp_path) == 0
    assert read_tfrecords(tmp_path).take_all() == []


def test_real_files_give_ray_every_record(real_files):
    from ray.data.block import BlockAccessor

    for file, expected in real_files.items():
        blocks = [BlockAccessor.for_block(block) for task in tasks(file, 2) for block in task()]
        assert sum(1 for block in blocks for _ in block.iter_rows(public_row_format=True)) == expected, file
        assert all(len(column) == block.num_rows() for block in blocks for column in block.to_numpy().values())


def test_the_manual(run_docs):
    run_docs("Ray Data")
    given, result = lighttfr.load("poses.tfrecord"), lighttfr.load("doubled")
    np.testing.assert_array_equal(result["pose"], given["pose"] * 2, strict=True)


def test_s3_with_storage_options(monkeypatch):
    s3fs = pytest.importorskip("s3fs")
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "cloud_tests")
    from servers import s3_server

    with s3_server() as (_, options):
        s3fs.S3FileSystem(**options).mkdir("bucket")
        for count in (50, 20):
            paths = write_tfrecords(
                ray.data.range(count, override_num_blocks=2), "s3://bucket/out", storage_options=options
            )
        assert paths == lighttfr.Reader("s3://bucket/out", storage_options=options).paths
        assert ids(read_tfrecords("s3://bucket/out", storage_options=options)) == list(range(20))
        with pytest.raises(FileExistsError):
            write_tfrecords(ray.data.range(1), "s3://bucket/out", "x", storage_options=options)
