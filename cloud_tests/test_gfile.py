"""`tf.io.gfile` on object stores. It has no `storage_options`, so fsspec's own configuration names the server."""

import fsspec
import pytest
from gfile_checks import check_files, check_folders, check_records


@pytest.fixture
def root(bucket, monkeypatch):
    for protocol in bucket.client.protocol:
        monkeypatch.setitem(fsspec.config.conf, protocol, bucket.options)
    return bucket.url


@pytest.mark.parametrize("check", [check_files, check_folders])
def test_gfile(root, check):
    check(root)


def test_records_move_between_places(root, tmp_path):
    check_records(root, tmp_path)
