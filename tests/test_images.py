"""Folders of images, from Python and from the command line."""

import io

import numpy as np
import pytest

import lighttfr
from lighttfr.cli import main
from lighttfr.images import convert_folder, read_folder

Image = pytest.importorskip("PIL.Image")

FILES = {"cat/1.JPG": "RGB", "cat/2.png": "P", "cat/old/3.jpeg": "CMYK", "dog/é.Png": "RGBA", "dog/z.gif": "L"}


@pytest.fixture
def folder(tmp_path):
    root = tmp_path / "photos"
    for name, mode in FILES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.effect_noise((30, 20), 50).convert(mode).save(root / name)
    (root / ".cache").mkdir()
    (root / "cat/._1.JPG").write_bytes(b"hidden")
    return root


def test_bytes_are_kept(folder, path):
    assert convert_folder(folder, path) == {"cat": 3, "dog": 2}
    examples = list(lighttfr.Reader(path))
    assert examples[0] == {
        "image/class/label": 0,
        "image/class/text": b"cat",
        "image/encoded": (folder / "cat/1.JPG").read_bytes(),
        "image/filename": b"1.JPG",
        "image/format": b"jpeg",
        "image/height": 20,
        "image/width": 30,
    }
    assert [example["image/class/label"] for example in examples] == [0, 0, 0, 1, 1]


def test_resize(folder):
    examples = list(read_folder(folder, resize=(8, 6)))
    assert [example["image/format"] for example in examples] == [b"jpeg", b"png", b"jpeg", b"png", b"png"]
    for example in examples:
        image = Image.open(io.BytesIO(example["image/encoded"]))
        assert image.size == (example["image/width"], example["image/height"]) == (8, 6)
        assert image.format.lower().encode() == example["image/format"]


def test_resize_keeps_16_bits(folder):
    Image.fromarray(np.full((4, 4), 40_000, np.uint16)).save(folder / "cat/0.png")
    encoded = next(read_folder(folder, resize=(2, 2)))["image/encoded"]
    assert np.asarray(Image.open(io.BytesIO(encoded))).tolist() == [[40_000] * 2] * 2


def test_labels(folder):
    assert [e["image/class/label"] for e in read_folder(folder, labels={"dog": 0, "cat": 7})] == [7, 7, 7, 0, 0]
    with pytest.raises(lighttfr.TFRecordError, match="'dog'"):
        read_folder(folder, labels={"cat": 1})


@pytest.mark.parametrize("name", ["cat/1.JPG", "dog/é.Png"])
@pytest.mark.parametrize("kept", [0, -60])
def test_an_unreadable_image_is_named(folder, path, name, kept):
    (folder / name).write_bytes((folder / name).read_bytes()[:kept])
    with pytest.raises(lighttfr.TFRecordError) as caught:
        convert_folder(folder, path)
    assert caught.value.path == str(folder / name)
    assert not path.exists()


def test_other_files_are_reported(folder):
    (folder / "cat/photo.heic").write_bytes(b"")
    with pytest.warns(lighttfr.TFRecordWarning, match="photo.heic"):
        assert len(list(read_folder(folder))) == 5


@pytest.mark.parametrize("name", ["1.JPG", "1.webp"])
def test_a_folder_without_classes_says_what_is_expected(tmp_path, name):
    (tmp_path / "flat").mkdir()
    Image.new("RGB", (4, 4)).save(tmp_path / "flat" / name, "JPEG")
    with pytest.raises(lighttfr.TFRecordError, match="one subfolder a class"):
        lighttfr.convert(tmp_path / "flat", tmp_path / "out.tfrecord")


def test_a_folder_of_images_that_holds_an_earlier_result(folder, path):
    lighttfr.convert(folder, folder / "earlier.tfrecord", n=1)
    with pytest.warns(lighttfr.TFRecordWarning, match="only its TFRecord files are read.*images or tfrecord"):
        assert lighttfr.convert(folder, path).files[0].records == 1


def test_command_counts_by_split_and_class(folder, tmp_path, capsys):
    (tmp_path / "labels.json").write_text('{"cat": 4, "dog": 5}')
    options = ["--split", "train=0.6,val=0.4", "--shuffle", "--resize", "8", "--labels", str(tmp_path / "labels.json")]
    assert main(["convert", str(folder), str(tmp_path / "out.tfrecord"), *options]) == 0
    train, val = (lighttfr.load(tmp_path / f"out-{s}.tfrecord")["image/class/label"].tolist() for s in ("train", "val"))
    assert (len(train), len(val)) == (3, 2)
    assert [line.split() for line in capsys.readouterr().out.splitlines()[-3:]] == [
        ["class", "label", "train", "val"],
        ["cat", "4", str(train.count(4)), str(val.count(4))],
        ["dog", "5", str(train.count(5)), str(val.count(5))],
    ]


def test_files_come_in_natural_order_and_labels_in_string_order(tmp_path):
    for class_name in ("2", "10"):
        (tmp_path / class_name).mkdir()
        for number in (1, 2, 10):
            Image.new("L", (2, 2)).save(tmp_path / class_name / f"{number}.png")
    examples = list(read_folder(tmp_path))
    assert [(e["image/class/text"], e["image/class/label"]) for e in examples] == [(b"10", 0)] * 3 + [(b"2", 1)] * 3
    assert [e["image/filename"] for e in examples] == [b"1.png", b"2.png", b"10.png"] * 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"resize": 32}, "resize is"),
        ({"resize": (3.5, 4)}, "resize is"),
        ({"labels": ["cat"]}, "labels is a dict"),
        ({"folder": "memory://photos"}, "on a local disk"),
    ],
)
def test_bad_arguments_are_not_blamed_on_an_image(tmp_path, arguments, message):
    with pytest.raises((TypeError, ValueError, lighttfr.TFRecordError), match=message):
        read_folder(**{"folder": tmp_path} | arguments)
