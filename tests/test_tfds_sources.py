"""A TFDS folder as the source of a `Loader` and of the command line."""

import json
import pickle
import shutil

import numpy as np
import pytest

import lighttfr
from lighttfr import Loader, tfds
from lighttfr.cli import main
from lighttfr.codegen import tf_parser


def episode(number):
    steps = {"action": np.full((number % 3 + 1, 2), number / 3), "text": ["go"] * (number % 3 + 1)}
    return {"id": np.int16(number), "grid": np.ones((number % 2 + 1, number % 3 + 1), np.int8), "steps": steps}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("tfds")
    splits = {"train": map(episode, range(100)), "test": map(episode, range(100, 110))}
    tfds.save(path, splits, name="toy", shards={"train": 5}, steps="steps")
    return str(path)


@pytest.fixture
def run(capsys):
    def run(*arguments, code=0):
        assert main(list(map(str, arguments))) == code, capsys.readouterr().err
        output = capsys.readouterr()
        return output.err if code == 2 else output.out + output.err

    return run


def ids(batches):
    return [number for batch in batches for number in batch["id"].tolist()]


@pytest.mark.parametrize(("suffix", "even"), [("", False), ("/", True), ("/*.tfrecord*", False)])
def test_a_loader_warns_that_a_plain_folder_mixes_its_splits(folder, suffix, even):
    with pytest.warns(lighttfr.TFRecordWarning, match="splits 'test', 'train' are mixed") as caught:
        assert sorted(ids(Loader(folder + suffix, 8, even=even))) == list(range(110))
    assert f"lighttfr.tfds.load({folder!r}, 'train')" in str(caught[0].message)
    assert (len(caught), caught[0].filename) == (1, __file__)


def test_a_loader_warns_of_a_folder_of_one_split_at_a_url(tmp_path):
    pytest.importorskip("fsspec")
    url = f"memory://{tmp_path.name}"
    tfds.save(url, {"eval": {"id": [1, 2]}}, name="my_toy")
    with pytest.warns(lighttfr.TFRecordWarning, match=r"plain files: its features come as stored.*'eval'\)"):
        Loader(url, 8)


def test_a_loader_takes_chosen_shards_without_a_warning(folder, tmp_path):
    assert len(ids(Loader(f"{folder}/*train*", 8))) == len(ids(Loader(f"{folder}/toy-train.tfrecord@5", 8))) == 100
    paths = lighttfr.Reader(folder).paths
    assert (len(ids(Loader(paths, 8))), len(ids(Loader(paths[0], 8)))) == (110, 10)
    for path in paths:
        shutil.copy(path, tmp_path)
    assert len(ids(Loader(tmp_path, 8))) == 110


def test_a_loader_says_where_the_split_goes(folder):
    with pytest.raises(TypeError, match=r"no option 'split'; .*tfds.load\(folder, split\)"):
        Loader(folder, 8, split="train")


def test_a_parser_leaves_out_what_no_record_has_under_its_name(folder):
    schema = pickle.loads(pickle.dumps(tfds.load(folder).schema))
    with pytest.warns(lighttfr.TFRecordWarning, match="leaves out 'grid',"):
        source = tf_parser(schema)
    assert ('"grid":' in source, '"grid/value":' in source, '"steps/action":' in source) == (False, True, True)


@pytest.mark.parametrize("shuffle", [0, 30])
def test_a_loader_gives_each_record_of_a_split_once(folder, shuffle):
    split, expected = tfds.load(folder, "train[7:93]+test[:50%]"), [*range(7, 93), *range(100, 105)]
    found = ids(pickle.loads(pickle.dumps(Loader(split, 8, shuffle=shuffle))))
    assert (sorted(found), found == expected) == (expected, not shuffle)
    parts = [ids(Loader(split, 8, shuffle=shuffle, part=(number, 3), workers=2)) for number in range(3)]
    assert sorted(number for part in parts for number in part) == expected
    assert len(Loader(split, 8, part=(0, 3), even=True)) == 4


def test_a_loader_has_the_schema_of_its_split(folder):
    split = tfds.load(folder)
    batch = next(iter(Loader(split, 50, shuffle=100, pad=0)))
    assert (batch["id"].dtype, batch["steps/action"].shape) == (np.int16, (50, 3, 2))
    for row, number in enumerate(batch["id"]):
        example, steps = split[number], batch["steps/action:mask"][row]
        assert np.array_equal(batch["grid"][row], example["grid"])
        assert np.array_equal(batch["steps/action"][row][steps], example["steps/action"])
        assert batch["steps/text"][row][steps].tolist() == example["steps/text"].tolist()


@pytest.mark.parametrize("shuffle", [0, 30])
def test_a_loader_resumes_in_its_own_split_only(folder, shuffle):
    def loader(split="train[5:]"):
        return Loader(tfds.load(folder, split), 8, shuffle=shuffle)

    first, second = loader(), loader()
    batches = iter(first)
    for _ in range(3):
        next(batches)
    state = json.loads(json.dumps(first.state_dict()))
    second.load_state_dict(state)
    assert ids(second) == ids(batches)
    with pytest.raises(ValueError, match="another loader"):
        loader("train[:-5]").load_state_dict(state)


def test_a_loader_holds_a_shard_to_its_length(tmp_path):
    tfds.save(tmp_path, {"train": {"id": np.arange(3000)}}, name="toy", shards=2)
    lighttfr.save(tmp_path / "toy-train.tfrecord-00001-of-00002", {"id": [1]})
    with pytest.raises(lighttfr.TFRecordError, match="has 1 records, but should have 1500"):
        list(Loader(tfds.load(tmp_path), 8))


def test_info_takes_types_from_features_json(folder, run):
    info = json.loads(run("info", folder, "--json"))
    types = {name: (feature["dtype"], feature["shape"]) for name, feature in info["features"].items()}
    assert types == {
        "grid": ("int8", [None, None]),
        "id": ("int16", []),
        "steps/action": ("float64", [None, 2]),
        "steps/text": ("str", [None]),
    }
    assert (info["records"], info["splits"]) == (110, {"train": 100, "test": 10})
    assert lighttfr.describe(folder, split_name="train[15:45]")["records"] == 30
    assert "train (100), test (10)" in run("info", folder, "--split-name", "test")


def test_every_command_takes_a_split(folder, run, tmp_path):
    split = ["--split-name", "train[19:41]+test[-1:]"]
    lines = [json.loads(line) for line in run("cat", folder, *split, "--features", "id,grid").splitlines()]
    assert ([line["id"] for line in lines], lines[0]["grid"]) == ([*range(19, 41), 109], [[1, 1], [1, 1]])
    assert run("count", folder, *split) == "23\n"
    assert run("count", folder, "--split-name", "train[:0]") == "0\n"
    assert "23 records intact" in run("verify", folder, *split)
    assert "23 records saved" in run("repair", folder, tmp_path / "saved", *split)
    assert "float64 (2, 2)" in run("head", folder, *split, "-n", 1)
    assert "'grid': Field('int8', (None, None)" in run("schema", folder, *split)
    assert "'grid/shape'" in run("schema", folder, *split, "--tf").replace('"', "'")
    assert run("diff", folder, folder, *split) == ""
    run("preview", folder, *split, "-o", tmp_path / "page.html")
    assert "float64 (2, 2)" in (tmp_path / "page.html").read_text("utf-8")


def test_json_like_a_folder_keeps_its_types(tmp_path):
    tfds.save(tmp_path / "d", {"train": {"w": np.arange(3) / 7, "flag": [True, False, True]}}, name="d")
    lighttfr.convert(tmp_path / "d", tmp_path / "d.jsonl")
    lighttfr.convert(tmp_path / "d.jsonl", tmp_path / "copy", like=tmp_path / "d")
    copy = lighttfr.load(tmp_path / "copy")
    assert (copy["w"].tolist(), copy["flag"].dtype) == ([0, 1 / 7, 2 / 7], bool)


def test_convert(folder, run, tmp_path):
    run("convert", folder, tmp_path / "copy.tfrecord", "--split-name", "test", "--features", "grid")
    assert list(lighttfr.load(tmp_path / "copy.tfrecord")) == ["grid/shape", "grid/value"]
    edits = ["--where", "id>=108", "--drop", "steps/text,id", "--rename", "grid=g"]
    run("convert", folder, tmp_path / "some.jsonl", *edits)
    first = json.loads((tmp_path / "some.jsonl").read_text().splitlines()[0])
    assert first == {"g": [[1]], "steps/action": [[36, 36]]}


@pytest.mark.filterwarnings("default::lighttfr.TFRecordWarning")
def test_mistakes_on_the_command_line(folder, run, tmp_path):
    assert "the splits are 'test', 'train'" in run("info", folder, "--split-name", "val", code=1)
    assert "no dataset_info.json" in run("count", tmp_path, "--split-name", "train", code=1)
    assert "--split-name applies only to" in run("head", folder, folder, "--split-name", "train", code=2)
    assert "--split-name applies only to" in run("convert", "a.npz", "b", "--split-name", "train", code=2)
    assert "--split-name" in run("cat", folder, "--follow", "--split-name", "train", code=2)
    assert "only if it is the only source" in run("head", folder, folder)
    assert "check the name" in run("head", folder, "--features", "nothing", code=1)


def test_an_emptied_shard_is_no_shorter_split(folder, run, tmp_path):
    damaged = shutil.copytree(folder, tmp_path / "damaged")
    sorted(damaged.glob("*-train.*"))[1].write_bytes(b"")
    for command in ("count", "verify", "info"):
        assert "this shard has 0 records" in run(command, damaged, "--split-name", "train", code=1)


@pytest.mark.parametrize("function", [lighttfr.load, lighttfr.Dataset, lighttfr.describe])
def test_a_loaded_split_is_no_source(folder, function):
    with pytest.raises(TypeError, match="reads them already"):
        function(tfds.load(folder))


def test_the_robot_episodes(corpus, run):
    features = json.loads(run("info", corpus / "tfds-octo-bridge", "--json"))["features"]
    assert (features["steps/action"]["shape"], features["steps/is_first"]["dtype"]) == ([None, 7], "bool")
