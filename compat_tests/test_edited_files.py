"""The real TensorFlow still parses its own SequenceExamples after the command line has edited them."""

import json
from pathlib import Path

import pytest

import lighttfr
from lighttfr.cli import main

tf = pytest.importorskip("tensorflow")

CONTEXT = {"label": tf.io.FixedLenFeature([], tf.int64), "weight": tf.io.FixedLenFeature([], tf.float32)}
LISTS = {
    "points": tf.io.FixedLenSequenceFeature([2], tf.float32),
    "frames": tf.io.FixedLenSequenceFeature([], tf.string),
    "tokens": tf.io.RaggedFeature(tf.int64),
}


def record(label):
    message = tf.train.SequenceExample()
    message.context.feature["label"].int64_list.value.append(label)
    message.context.feature["weight"].float_list.value.append(label / 3)
    lists = {name: message.feature_lists.feature_list[name].feature for name in LISTS}
    for step in range(label % 3):
        lists["points"].add().float_list.value.extend([step, 0.1])
        lists["frames"].add().bytes_list.value.append(b"\xff\xd8" if step else b"text")
        lists["tokens"].add().int64_list.value.extend(range(step + 1))
    return message


@pytest.fixture(autouse=True)
def source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with tf.io.TFRecordWriter("a.tfrecord") as writer:
        for label in range(6):
            writer.write(record(label).SerializeToString())


def check_labels_from_2(path):
    payloads = [payload.numpy() for payload in tf.data.TFRecordDataset(path)]
    assert list(map(tf.train.SequenceExample.FromString, payloads)) == list(map(record, range(2, 6)))
    context, lists, lengths = tf.io.parse_sequence_example(payloads, CONTEXT, LISTS)
    assert context["label"].numpy().tolist() == [2, 3, 4, 5]
    assert lengths["points"].numpy().tolist() == [2, 0, 1, 2]
    assert lists["tokens"].to_list()[0] == [[0], [0, 1]]


def test_filtering_through_json(capsys):
    assert main(["cat", "a.tfrecord"]) == 0
    lines = capsys.readouterr().out.splitlines()
    Path("some.jsonl").write_text("\n".join(line for line in lines if json.loads(line)["label"] >= 2))
    assert main(["convert", "some.jsonl", "b.tfrecord", "--like", "a.tfrecord"]) == 0
    check_labels_from_2("b.tfrecord")


def test_filtering_and_renaming_there_and_back():
    assert main(["convert", "a.tfrecord", "b.tfrecord", "--where", "label>=2", "--rename", "points=p,label=y"]) == 0
    assert main(["convert", "b.tfrecord", "c.tfrecord", "--rename", "p=points,y=label"]) == 0
    check_labels_from_2("c.tfrecord")


def test_its_snappy_is_named():
    payloads = tf.data.TFRecordDataset("a.tfrecord")
    tf.data.experimental.TFRecordWriter("snappy", "SNAPPY").write(payloads)
    with pytest.raises(lighttfr.CorruptRecordError, match="TensorFlow's Snappy"):
        lighttfr.repair("snappy", "out")
