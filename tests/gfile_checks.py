"""What `tf.io.gfile` must do under any folder, be it a path or a URL. Shared with cloud_tests."""

import pytest

from lighttfr import compat as tf

gfile = tf.io.gfile


def check_files(root):
    name = f"{root}/new/a[1].txt"
    gfile.makedirs(f"{root}/new")
    with gfile.GFile(name, "w") as file:
        file.write("é\r\n")
        assert file.tell() == 4
    gfile.GFile(name, "ab").write(b"left open")
    assert (gfile.GFile(name).readlines(), gfile.stat(name).length) == (["é\n", "left open"], 13)
    with gfile.GFile(name, "rb") as file:
        file.seek(-4, 2)
        assert (file.tell(), file.read(2), file.read(), file.read()) == (9, b"op", b"en", b"")
        with pytest.raises(tf.errors.OutOfRangeError):
            file.seek(14)
    gfile.GFile(f"{root}/new/empty", "w").close()
    assert tf.io.read_file(f"{root}/new/empty").numpy() == b""
    for use in (tf.io.read_file, gfile.remove, gfile.rmtree, gfile.listdir, gfile.stat):
        with pytest.raises(tf.errors.NotFoundError):
            use(f"{root}/absent")
    with pytest.raises(tf.errors.FailedPreconditionError):
        gfile.remove(f"{root}/new")


def check_folders(root):
    for name in ("d/a1", "d/a[1]", "d/s/b"):
        tf.io.write_file(f"{root}/{name}", name)
    assert [gfile.exists(f"{root}/{name}") for name in ("d", "d/a1", "d/a")] == [True, True, False]
    assert [gfile.isdir(f"{root}/{name}") for name in ("d", "d/", "d/a1", "x")] == [True, True, False, False]
    assert sorted(gfile.glob(f"{root}/d/*")) == [f"{root}/d/{name}" for name in ("a1", "a[1]", "s")]
    assert gfile.glob([f"{root}/*/?/b", f"{root}/absent/*"]) == [f"{root}/d/s/b"]

    gfile.copy(f"{root}/d/a[1]", f"{root}/d/copy")
    with pytest.raises(tf.errors.AlreadyExistsError):
        gfile.rename(f"{root}/d/a1", f"{root}/d/copy")
    for move in (gfile.copy, gfile.rename):
        move(f"{root}/d/copy", f"{root}/d/copy", overwrite=True)
    gfile.remove(f"{root}/d/a[1]")
    gfile.rename(f"{root}/d", f"{root}/e")
    found = [(folder.replace("\\", "/"), folders, sorted(files)) for folder, folders, files in gfile.walk(f"{root}/e")]
    assert found == [(f"{root}/e", ["s"], ["a1", "copy"]), (f"{root}/e/s", [], ["b"])]
    assert gfile.GFile(f"{root}/e/copy").read() == "d/a[1]"
    gfile.rmtree(f"{root}/e")
    assert not gfile.exists(f"{root}/d") and not gfile.exists(f"{root}/e")


def check_records(root, local_folder):
    local = local_folder / "local.tfrecord"
    with tf.io.TFRecordWriter(local) as writer:
        writer.write(b"one")
    gfile.makedirs(root)
    gfile.rename(local, f"{root}/1.tfrecord")
    with tf.io.TFRecordWriter(f"{root}/2.tfrecord") as writer:
        writer.write(b"two")
    files = tf.data.Dataset.list_files(f"{root}/*.tfrecord", shuffle=False)
    assert list(tf.data.TFRecordDataset(files).as_numpy_iterator()) == [b"one", b"two"]
    gfile.copy(f"{root}/2.tfrecord", local)
    assert list(tf.io.tf_record_iterator(local)) == [b"two"]
