"""`tf.io.gfile` on a disk and at URLs. `compat_tests/test_drop_in_files.py` compares it with TensorFlow."""

import subprocess
import sys

import pytest
from gfile_checks import check_files, check_folders, check_records

from lighttfr import compat as tf


@pytest.fixture(params=["path", "memory"])
def root(request, tmp_path):
    if request.param == "path":
        return (tmp_path / "root").as_posix()
    pytest.importorskip("fsspec")
    return f"memory://{tmp_path.name}"


@pytest.mark.parametrize("check", [check_files, check_folders])
def test_gfile(root, check):
    check(root)


def test_records_move_between_places(root, tmp_path):
    check_records(root, tmp_path)


def test_writing_after_close_keeps_the_file(path):
    with tf.io.gfile.GFile(path, "w") as file:
        file.write("kept")
    with pytest.raises(tf.errors.FailedPreconditionError, match="closed"):
        file.write("more")
    assert path.read_text() == "kept"


def test_a_file_left_open_is_written_at_exit(path):
    script = "import sys, lighttfr.compat as tf; file = tf.gfile.Open(sys.argv[1], 'w'); file.write('a\\n')"
    subprocess.run([sys.executable, "-c", script, path], check=True)
    assert path.read_bytes() == b"a\n"
