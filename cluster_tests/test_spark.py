"""`format("tfrecord")` on a real Spark. Starting one is slow, so all tests share a session and run few jobs."""

import datetime as dt
import functools
import itertools
import os
import pickle
import sys
import zlib
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import lighttfr
from lighttfr import Field, Ragged, example_pb2

pytest.importorskip("pyspark")

import pyarrow as pa
from pyspark import TaskContext
from pyspark.errors import PySparkException
from pyspark.ml.linalg import Vectors
from pyspark.sql import SparkSession, functions, types
from pyspark.sql.pandas.types import to_arrow_schema

from lighttfr.spark import register
from lighttfr.spark._options import Options
from lighttfr.spark._reading import SparkReader, schema_of
from lighttfr.spark._writing import SparkWriter

SCALARS = (
    "id long, byte byte, short short, int int, float float, double double, text string, blob binary, flag boolean, "
    "day date, at timestamp, span interval day to second"
)
LISTS = "longs array<long>, bytes array<byte>, doubles array<double>, words array<string>, times array<timestamp>"


@pytest.fixture(scope="module")
def spark():
    os.environ["PYSPARK_PYTHON"] = sys.executable
    # Two threads, and two attempts for each task.
    builder = SparkSession.builder.master("local[2,2]").config("spark.ui.enabled", False)
    builder = builder.config("spark.ui.showConsoleProgress", False).config("spark.log.level", "OFF")
    builder = builder.config("spark.sql.session.timeZone", "Asia/Kolkata").config("spark.sql.shuffle.partitions", 2)
    builder = builder.config("spark.sql.execution.arrow.maxRecordsPerBatch", 100)
    session = builder.config("spark.executorEnv.PYTHONPATH", str(Path(lighttfr.__file__).parents[1])).getOrCreate()
    register(session)
    yield session
    session.stop()


@pytest.fixture
def read(spark):
    def load(path, schema=None, **options):
        paths = list(map(str, path)) if isinstance(path, list) else str(path)
        return spark.read.load(paths, "tfrecord", schema, **options)

    return load


def write(frame, path, mode="overwrite", **options):
    frame.write.save(str(path), "tfrecord", mode, **options)


def rows(frame):
    return sorted((row.asDict() for row in frame.collect()), key=lambda row: row["id"])


def ids(source):
    return sorted(lighttfr.load(source)["id"].tolist())


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def save_examples(path, examples, **options):
    with lighttfr.Writer(path, **options) as writer:
        for example in examples:
            writer.write(example)


def read_here(path, schema=None, **options):
    """What the read tasks give, run in this process. It spares a job where Spark adds nothing to the test."""
    options = Options({"path": str(path), **options})
    reader = SparkReader(options, schema or schema_of(options), is_inferred=schema is None)
    return pa.Table.from_batches(batch for part in reader.partitions() for batch in reader.read(part))


def struct(**columns):
    return types.StructType([types.StructField(name, kind) for name, kind in columns.items()])


def every_type(n):
    at = dt.datetime(1960 + n % 100, 2, 3, 4, 5, 6, n)
    double = [n / 7, -0.0, 5e-324, float("inf"), 1 + 2**-52][n % 5]
    values = [n % 256 - 128, -n, 2**31 - 1 - n, n / 4, double, f"é\0{n}" * (n % 3), b"%d" % n, n % 2 == 0]
    values += [at.date(), at, dt.timedelta(days=-n, microseconds=n)]
    values += [[2**63 - 1 - n] * (n % 3), [-1] * (n % 4), [n / 7] * (n % 2), ["a", ""][: n % 3], [at] * (n % 3)]
    # Each column has its nulls in other rows.
    return [n, *(None if (n + place) % 11 == 0 else value for place, value in enumerate(values))]


# Round trips


def test_every_type_comes_back_exactly_with_its_nulls(spark, read, tmp_path):
    frame = spark.createDataFrame(map(every_type, range(405)), f"{SCALARS}, {LISTS}")
    write(frame, tmp_path)
    result = read(tmp_path)
    assert dict(result.dtypes) == dict(frame.dtypes)
    assert repr(rows(result.select(frame.columns))) == repr(rows(frame))
    assert sorted(path.name[:5] for path in tmp_path.iterdir()) == ["_SUCC", "part-", "part-"]


def test_a_given_schema_restores_what_records_do_not_say(spark, read, tmp_path):
    schema = "id int not null, price decimal(12,4), local timestamp_ntz, nothing void, empty array<string>"
    given = [(n, Decimal(n) / 10, dt.datetime(2020, 1, 1, n), None, []) for n in range(20)]
    frame = spark.createDataFrame(given, schema)
    for plain in (False, True):
        write(frame, tmp_path, plain=plain)
        assert rows(read(tmp_path, schema)) == rows(frame)
    first = example_pb2.Example.FromString(next(iter(lighttfr.RecordReader(tmp_path))))
    assert sorted(first.features.feature) == ["empty", "id", "local", "price"]


@pytest.mark.parametrize("plain", [False, True])
def test_arrays_of_arrays_are_feature_lists_in_a_sequence_example(spark, read, tmp_path, plain):
    forms = [[[1, 2], [3]], [[4], [5]], [], None, [[]], [[], [6]], [[7, 8], [9, 10]]] * 3
    given = [(n, form, form and [list(map(str, step)) for step in form]) for n, form in enumerate(forms)]
    frame = spark.createDataFrame(given, "id long, steps array<array<long>>, words array<array<string>>")
    write(frame, tmp_path, recordType="SequenceExample", plain=plain)
    assert rows(read(tmp_path, recordType="SequenceExample")) == rows(frame)


def test_nested_arrays_are_features_of_several_dimensions(read, path, tmp_path):
    def example(n):
        values = {"id": n, "pose": np.full((2, 3), n / 7), "boxes": np.full((n % 3, 4), n, "f4")}
        return values | {"image": np.full((n % 2 + 1, n % 3 + 1, 2), n)} | ({"some": np.eye(2)} if n % 2 else {})

    examples = list(map(example, range(30)))
    save_examples(path, examples)
    frame = read(path)
    assert rows(frame) == [{"some": None} | {k: np.asarray(v).tolist() for k, v in e.items()} for e in examples]
    write(frame, tmp_path / "out")
    assert list(lighttfr.RecordReader(tmp_path / "out")) == list(lighttfr.RecordReader(path))


def random_value(rng, depth, draw, sizes):
    """Nested lists. A level whose entry in `sizes` is None has lists of any length."""
    if not depth:
        return draw()
    length = rng.integers(4) if sizes[0] is None else sizes[0]
    return [random_value(rng, depth - 1, draw, sizes[1:]) for _ in range(length)]


@pytest.mark.parametrize("record_type", ["Example", "SequenceExample"])
@pytest.mark.parametrize("seed", range(20))
def test_random_nested_columns_come_back(tmp_path, monkeypatch, record_type, seed):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(TaskContext, "get", lambda: SimpleNamespace(partitionId=lambda: 0))
    draws = {
        types.ShortType(): lambda: int(rng.integers(-9, 9)),
        types.DoubleType(): rng.random,
        types.BooleanType(): lambda: rng.random() < 0.5,
        types.StringType(): lambda: "é" * rng.integers(3),
        types.BinaryType(): lambda: rng.bytes(rng.integers(3)),
    }
    kinds, columns, count = {}, {}, rng.choice([1, 5, 40])
    for (kind, draw), depth in itertools.product(draws.items(), range(4)):
        name, nulls, widest = f"{kind.typeName()}{depth}", rng.choice([0, 0.3]), rng.choice([2, 4])
        uneven = [None] * rng.integers(3 if record_type == "SequenceExample" else 2)
        values = [random_value(rng, depth, draw, uneven + list(rng.integers(1, widest, 3))) for _ in range(count)]
        columns[name] = [None if rng.random() < nulls else value for value in values]
        kinds[name] = functools.reduce(lambda inner, _: types.ArrayType(inner), range(depth), kind)
    schema = struct(**kinds)
    writer = SparkWriter(Options({"path": str(tmp_path), "recordType": record_type}), schema, overwrite=False)
    batch = pa.record_batch(columns, to_arrow_schema(schema))
    writer.commit([writer.write(iter([batch[: count // 2], batch[count // 2 :]]))])
    assert read_here(tmp_path, schema).to_pydict() == columns
    inferred = read_here(tmp_path).to_pydict()
    assert inferred == {name: values for name, values in columns.items() if values != [None] * count}


def test_vectors_are_float_lists(spark, read, tmp_path):
    vectors = [Vectors.dense([0.1, 2, 3]), Vectors.sparse(4, [1, 3], [5, 6]), None, Vectors.sparse(2, [], [])]
    frame = spark.createDataFrame(enumerate(vectors * 2), ["id", "v"])
    write(frame, tmp_path)
    result = [row["v"] if row["v"] is None else row["v"].values.tolist() for row in rows(read(tmp_path, frame.schema))]
    assert result == [[0.1, 2, 3], [0, 5, 0, 6], None, [0, 0]] * 2


def test_byte_arrays_and_hadoops_codecs(spark, read, tmp_path):
    payloads = [b"", b"\xff no Example", b"x" * 1000]
    frame = spark.createDataFrame([(payload,) for payload in payloads], "anything binary").coalesce(1)
    write(frame, tmp_path, recordType="ByteArray", codec="org.apache.hadoop.io.compress.DefaultCodec")
    write(frame, tmp_path, "append", recordType="ByteArray", codec="org.apache.hadoop.io.compress.GzipCodec")
    deflated, gzipped = sorted(tmp_path.glob("part-*"))
    assert (deflated.suffixes, gzipped.suffixes) == ([".tfrecord", ".deflate"], [".tfrecord", ".gz"])
    assert zlib.decompress(deflated.read_bytes()) == zlib.decompress(gzipped.read_bytes(), 31)
    assert [row.byteArray for row in read(tmp_path, recordType="ByteArray").collect()] == payloads * 2


def test_tensorflow_parses_the_output(spark, tmp_path):
    tf = pytest.importorskip("tensorflow")
    schema = (
        "id int, flag boolean, x double, price decimal(5,2), name string, small array<short>, m array<array<float>>"
    )
    given = [(n, True, n / 7, Decimal(n) / 4, f"é{n}", [n] * (n % 3), [[1.0, 2.0], [3.0, n / 2]]) for n in range(20)]
    frame = spark.createDataFrame(given, schema).coalesce(1)
    spec = {name: tf.io.FixedLenFeature([], tf.int64) for name in ("id", "flag")}
    spec |= {name: tf.io.FixedLenFeature([], tf.float32) for name in ("x", "price")}
    spec |= {"name": tf.io.FixedLenFeature([], tf.string), "small": tf.io.RaggedFeature(tf.int64)}

    def records(compression):
        return next(iter(tf.data.TFRecordDataset(tf.io.gfile.glob(f"{tmp_path}/part-*"), compression).batch(20)))

    write(frame, tmp_path, codec="gzip")
    example = tf.io.parse_example(records("GZIP"), spec | {"m": tf.io.FixedLenFeature([2, 2], tf.float32)})
    write(frame, tmp_path, codec="deflate", recordType="SequenceExample", plain=True)
    steps = {"m": tf.io.FixedLenSequenceFeature([2], tf.float32)}
    context, lists, _ = tf.io.parse_sequence_example(records("ZLIB"), spec, steps)
    for parsed in (example, context | lists):
        result = zip(*(parsed[name].numpy() for name in frame.columns), strict=True)
        for (n, flag, x, price, name, small, m), row in zip(result, given, strict=True):
            assert (n, flag, x, price) == (row[0], 1, np.float32(row[2]), row[3])
            assert (name.decode(), small.tolist(), m.tolist()) == row[4:]


def test_nothing_in_nothing_out(spark, read, tmp_path):
    write(spark.range(0), tmp_path)
    assert read(tmp_path).collect() == read(tmp_path, "id long").collect() == []
    write(spark.range(3).select(functions.lit(None).alias("nothing")), tmp_path)
    assert read(tmp_path).count() == 3


def test_the_manual(spark, run_docs, tmp_path):
    namespace = run_docs("Spark", lambda code: code.replace('"/tmp/', f'"{tmp_path}/'))
    assert namespace["spark"] is spark
    assert lighttfr.load(tmp_path / "scores")["score"].tolist() == [n / 7 for n in range(1000)]


# Reading


def test_plain_files_are_split_and_small_ones_grouped(read, path, tmp_path):
    lighttfr.save(path, {"id": np.arange(26_000), "x": np.zeros((26_000, 250), "f4")})
    large = read(path, "id long")
    assert large.rdd.getNumPartitions() == 3
    assert [row.id for row in large.collect()] == list(range(26_000))
    (tmp_path / "small").mkdir()
    lighttfr.save(tmp_path / "small" / "a.tfrecord.gz", {"id": np.arange(400)}, shards=40)
    assert read(tmp_path / "small").rdd.getNumPartitions() == 1
    grouped = read(tmp_path / "small", numPartitions=4)
    assert (grouped.rdd.getNumPartitions(), grouped.count()) == (4, 400)


def test_hadoops_paths(read, tmp_path):
    for n in range(4):
        (tmp_path / f"day={n}").mkdir()
        (tmp_path / f"day={n}" / "_SUCCESS").touch()
        lighttfr.save(tmp_path / f"day={n}" / "part-0", {"id": [n]})
    (tmp_path / "_SUCCESS").touch()
    assert rows(read([f"file:{tmp_path}/day=3", tmp_path / "day={0,1,7}"])) == [{"id": 0}, {"id": 1}, {"id": 3}]
    for pattern, found in {"*": [0, 1, 2, 3], "day=[^1]/": [0, 2, 3], "**/*": [0, 1, 2, 3], "*2/p*": [2]}.items():
        assert read_here(f"{tmp_path}/{pattern}")["id"].to_pylist() == found
    with pytest.raises(FileNotFoundError, match="match"):
        read_here(tmp_path / "month=*")


def test_damage_keeps_its_file_and_offset_or_is_skipped(read, path):
    lighttfr.save(path, {"id": np.arange(1000, 3000)})
    data = bytearray(path.read_bytes())
    start = len(data) // 2000 * 1900
    data[start + 20] ^= 1
    path.write_bytes(data)
    with pytest.raises(PySparkException, match=rf"CorruptRecordError: {path}, .*offset {start}:"):
        read(path, "id long").collect()
    assert read(path, onError="skip").count() == 1999


def test_a_given_schema_limits_what_is_decoded(path):
    save_examples(path, [{"id": n, "bad": 1.0, "bad:shape": [2, 2]} for n in range(10)], plain=True)
    with pytest.raises(lighttfr.DecodeError):
        read_here(path)
    table = read_here(path, struct(absent=types.StringType(), id=types.ByteType()))
    assert table.to_pydict() == {"absent": [None] * 10, "id": list(range(10))}


def test_files_of_other_programs_get_spark_tfrecords_types(path):
    examples = [{"n": n, "f": n / 2, "text": "é", "jpeg": b"\xff\xd8", "some": [1] * (n % 3)} for n in range(9)]
    save_examples(path, [e | {"steps": [1, 2]} for e in examples], plain=True, schema={"steps": Field(sequence=True)})
    inferred = "struct<f:float,jpeg:binary,n:bigint,some:array<bigint>,steps:array<array<bigint>>,text:string>"
    assert schema_of(Options({"path": str(path)})).simpleString() == inferred
    table = read_here(path)
    assert (table["some"].to_pylist()[:3], table["steps"][0].as_py()) == ([[], [1], [1, 1]], [[1], [2]])
    longs = types.ArrayType(types.LongType())
    given = read_here(path, struct(steps=longs, n=longs, f=types.DoubleType()))
    assert given.to_pylist()[1] == {"steps": [1, 2], "n": [1], "f": 0.5}


def test_an_empty_list_is_a_missing_scalar(path):
    lighttfr.save(path, {"label": Ragged(np.arange(4), [0, 1, 1, 2, 2, 3, 3, 4])}, plain=True)
    assert read_here(path, struct(label=types.LongType()))["label"].to_pylist() == [0, None, 1, None, 2, None, 3]


def test_dtypes_that_spark_lacks_lose_nothing(path):
    example = {"u8": np.uint8([255, 0]), "u64": np.uint64(2**64 - 1), "half": np.float16(0.5), "z": 1 + 2j}
    example |= {"fine": np.datetime64(1, "ns"), "coarse": np.datetime64(1000, "ns"), "nat": np.datetime64("NaT", "s")}
    save_examples(path, [example | {"tensor": np.eye(2)}] * 9, schema={"tensor": Field(encoding="tensor")})
    expected = {"u8": [255, 0], "u64": 2**64 - 1, "half": 0.5, "z": [1, 2], "fine": 1, "nat": None}
    expected |= {"coarse": dt.datetime(1970, 1, 1, 0, 0, 0, 1, dt.timezone.utc), "tensor": [[1, 0], [0, 1]]}
    assert read_here(path).to_pylist() == [expected] * 9


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([1, 1.5], pa.float64()),
        ([-1, 2**63 + 1], pa.decimal128(20, 0)),
        ([np.datetime64(1, "s"), np.datetime64(1, "ms")], pa.timestamp("us", "UTC")),
    ],
)
def test_a_feature_of_several_dtypes_gets_a_type_that_holds_them_all(path, values, kind):
    save_examples(path, [{"x": value} for value in values], encoding="raw")
    column = read_here(path)["x"]
    assert column.type == kind
    assert column.to_numpy().tolist() == np.array(values, None if pa.types.is_timestamp(kind) else object).tolist()


@pytest.mark.parametrize(
    ("usual", "odd", "kind", "cause"),
    [
        (1, 2**40, types.IntegerType(), "1099511627776"),
        (1, [1, 2], types.LongType(), "2 values"),
        (1.0, 1.5, types.LongType(), "1.5"),
        (b"a", b"\xff", types.StringType(), "not UTF-8"),
        (None, b"12345678", types.ArrayType(types.LongType()), "holds bytes"),
        (1.0, 1000.0, types.DecimalType(3, 1), "1000"),
        ([[1]], [1, 2], types.ArrayType(types.ArrayType(types.LongType())), "1 dimensions"),
    ],
)
def test_a_value_that_does_not_fit_names_its_record(path, usual, odd, kind, cause):
    save_examples(path, [{"x": odd if n == 13 else usual} for n in range(20)])
    with pytest.raises(lighttfr.SchemaError, match=cause) as caught:
        read_here(path, struct(x=kind))
    assert (caught.value.path, caught.value.index, caught.value.feature) == (str(path), 13, "x")
    assert caught.value.offset > 0


def test_a_null_is_refused_where_the_schema_has_none(path):
    lighttfr.save(path, {"x": [1, None]})
    with pytest.raises(lighttfr.SchemaError, match=r"record 1.*NOT NULL"):
        read_here(path, types.StructType([types.StructField("x", types.LongType(), False)]))


def test_inference_looks_all_over_and_what_it_missed_is_an_error(path):
    save_examples(path, ({"x": np.float32(1), "late": n if n > 4990 else None} for n in range(5000)))
    options = Options({"path": str(path)})
    schema = schema_of(options)
    assert schema.names == ["late", "x"]
    for example, cause in [({"later": 1}, "sample"), ({"x": 0.1}, "float64")]:
        save_examples(path, [example])
        reader = SparkReader(options, schema, is_inferred=True)
        with pytest.raises(lighttfr.SchemaError, match=cause):
            list(reader.read(*reader.partitions()))


def test_real_files_give_every_record(real_files):
    for file, expected in real_files.items():
        if expected:
            table = read_here(file)
            table.validate(full=True)
            assert table.num_rows == expected, file


# Writing


def failing(frame, victim, attempts):
    """The task that has the id `victim` fails there in its first attempts, after it has passed on other rows."""

    def fail(batches):
        for batch in batches:
            if victim in batch["id"].to_pylist() and TaskContext.get().attemptNumber() < attempts:
                raise RuntimeError("this attempt fails")
            yield batch

    return frame.mapInArrow(fail, frame.schema)


def test_a_task_that_fails_once_leaves_no_duplicate(spark, tmp_path):
    frame = failing(spark.range(3000, numPartitions=3), 1900, attempts=1)
    attempt = functions.udf(lambda: TaskContext.get().attemptNumber(), "long").asNondeterministic()
    write(frame.withColumn("attempt", attempt()), tmp_path)
    result = lighttfr.load(tmp_path)
    assert result["id"].tolist() == list(range(3000))
    assert result["attempt"].tolist() == [0] * 1000 + [1] * 1000 + [0] * 1000
    assert len(os.listdir(tmp_path)) == 4


def test_a_failed_job_leaves_the_folder_as_it_was(spark, tmp_path):
    write(spark.range(5), tmp_path)
    before = snapshot(tmp_path)
    with pytest.raises(Exception, match="this attempt fails"):
        write(failing(spark.range(4000, numPartitions=4), 3900, attempts=2), tmp_path)
    assert snapshot(tmp_path) == before


def test_append_and_overwrite(spark, read, tmp_path):
    out = tmp_path / "a [1]"
    (out / "day=1").mkdir(parents=True)
    for name in ("part-00000-c000.tfrecord", "train.tfrecord", "labels", "day=1/part-00000"):
        lighttfr.save(out / name, {"id": [100]})
    for name in (".part-00000-c000.tfrecord.crc", "README.md"):
        (out / name).write_text("no records")
    write(spark.range(2), f"file:{out}", "append")
    assert ids(out) == [0, 1, 100, 100, 100]
    # The old data goes only at the end, so a job may read what it replaces.
    write(read(out).distinct().coalesce(1), out)
    assert ids(out) == [0, 1, 100]
    assert sorted(path.name[:6] for path in out.iterdir()) == ["README", "_SUCCE", "part-1"]


@pytest.fixture
def attempts(tmp_path, monkeypatch):
    """A job that overwrites the id 0, and a function that runs an attempt of a task. Local Spark never speculates."""
    lighttfr.save(tmp_path / "part-0", {"id": [0]})
    (tmp_path / "_SUCCESS").touch()
    writer = SparkWriter(Options({"path": str(tmp_path)}), struct(id=types.LongType()), overwrite=True)

    def attempt(task, value):
        monkeypatch.setattr(TaskContext, "get", lambda: SimpleNamespace(partitionId=lambda: task))
        return pickle.loads(pickle.dumps(writer)).write(iter([pa.record_batch({"id": [value]})]))

    return writer, attempt


def test_only_the_attempts_that_spark_accepts_are_committed(attempts, tmp_path):
    writer, attempt = attempts
    _, accepted, _, other = attempt(0, 1), attempt(0, 2), attempt(0, 3), attempt(1, 4)
    assert ids(f"{tmp_path}/**/*") == [0]
    writer.commit([accepted, other])
    with pytest.raises(FileNotFoundError):
        attempt(0, 5)
    assert (ids(tmp_path), len(os.listdir(tmp_path))) == ([2, 4], 3)


def test_a_commit_that_fails_halfway_is_undone(attempts, tmp_path, monkeypatch):
    writer, attempt = attempts
    messages, replace = [attempt(0, 1), attempt(1, 2)], os.replace

    def fail_at_the_second(source, target):
        assert not (tmp_path / "_SUCCESS").exists()
        if "-000001" in target:
            raise OSError("the disk is gone")
        replace(source, target)

    monkeypatch.setattr(os, "replace", fail_at_the_second)
    with pytest.raises(OSError, match="the disk is gone"):
        writer.commit(messages)
    writer.abort(messages)
    assert sorted(os.listdir(tmp_path)) == ["_SUCCESS", "part-0"]


@pytest.mark.parametrize(
    ("column", "options", "message"),
    [
        ("map('a', 1) AS pairs", {}, "'pairs'.*map<string,int>"),
        ("array(struct(1)) AS points", {}, "'points'.*array<struct"),
        ("array() AS untyped", {}, "'untyped'.*array<void>"),
        ("INTERVAL 1 YEAR AS age", {}, "'age'.*interval year"),
        ("1 AS `x:shape`", {}, "'x:shape'.*reserved"),
        ("1 AS n", {"recordType": "ByteArray"}, "one binary column"),
        ("1 AS n", {"recordType": "Exampel"}, "recordType must be"),
        ("1 AS n", {"codec": "org.apache.hadoop.io.compress.SnappyCodec"}, "codec must be"),
        ("1 AS n", {"maxRecordsPerFile": 5}, "repartition"),
        ("1 AS n", {"storageOptions": "{secret"}, "storageOptions must be"),
    ],
)
def test_what_is_unsupported_is_refused_before_any_task(spark, tmp_path, request, column, options, message):
    spark.sparkContext.setJobGroup(request.node.name, "")
    with pytest.raises(PySparkException, match=message):
        write(spark.range(1).selectExpr("id", column), tmp_path / "out", **options)
    assert not spark.sparkContext.statusTracker().getJobIdsForGroup(request.node.name)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("value", "message"), [("array(1, null)", "holds a null"), ("array(array(1), array(2, 3))", "SequenceExample")]
)
def test_a_value_that_no_record_holds_names_its_column(spark, tmp_path, value, message):
    with pytest.raises(Exception, match=f"'odd'.*{message}"):
        write(spark.sql(f"SELECT {value} AS odd"), tmp_path)
    assert os.listdir(tmp_path) == []


def test_what_spark_itself_refuses(spark, tmp_path):
    writer = spark.range(1).write.format("tfrecord")
    with pytest.raises(PySparkException, match="ErrorIfExists"):
        writer.save(str(tmp_path))
    with pytest.raises(PySparkException, match="partitioning"):
        writer.mode("append").partitionBy("id").save(str(tmp_path))


def test_s3_with_storage_options(spark, read, monkeypatch):
    s3fs = pytest.importorskip("s3fs")
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "cloud_tests")
    from servers import s3_server

    with s3_server() as (_, options):
        store = s3fs.S3FileSystem(**options)
        store.mkdir("bucket")
        store.pipe_file("bucket/out/day=1/part-0", b"")
        for count in (50, 20):
            write(spark.range(count, numPartitions=2), "s3a://bucket/out", storageOptions=options)
        store.invalidate_cache()
        assert [key[:16] for key in store.find("bucket")] == ["bucket/out/_SUCC", *["bucket/out/part-"] * 2]
        assert [row.id for row in read("s3a://bucket/o*", storage_options=options).collect()] == list(range(20))
