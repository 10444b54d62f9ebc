"""Buckets on local servers. Run these tests under cluster_tests/isolate.sh, which cuts off all other addresses."""

import io
import itertools
from dataclasses import dataclass
from typing import Any

import fsspec
import numpy as np
import pytest
from servers import cloud_storage_emulator, s3_server

import lighttfr

_numbers = itertools.count()


@dataclass
class Bucket:
    """A place of a test's own. `client` stands for another program, and shares no cache with lighttfr."""

    url: str
    options: dict
    client: Any
    server: Any = None

    def __truediv__(self, name):
        return f"{self.url}/{name}"

    def put(self, name, content):
        """Store bytes, or the records for these columns."""
        if not isinstance(content, bytes):
            local = io.BytesIO()
            lighttfr.save(local, content, compression="gzip" if name.endswith(".gz") else None)
            content = local.getvalue()
        self.client.pipe_file(self / name, content)
        return len(content)

    def names(self):
        root = self.client._strip_protocol(self.url)
        return sorted(name.removeprefix(root + "/") for name in self.client.find(self.url))

    def ids(self, name="", **options):
        return lighttfr.load(self / name, storage_options=self.options, **options)["id"].tolist()

    def open_uploads(self):
        return self.client.list_multipart_uploads(self.client._strip_protocol(self.url))


def other_client(protocol, options):
    return fsspec.filesystem(protocol, skip_instance_cache=True, use_listings_cache=False, **options)


@pytest.fixture(scope="session")
def _s3_server():
    with s3_server() as (server, options):
        yield server, options, other_client("s3", options)


@pytest.fixture(scope="session")
def _emulator():
    with cloud_storage_emulator("bucket") as options:
        yield options, other_client("gs", options)


@pytest.fixture
def s3(_s3_server):
    server, options, client = _s3_server
    name = f"bucket-{next(_numbers)}"
    client.mkdir(name)
    server.reset()
    yield Bucket(f"s3://{name}", options, client, server)
    server.reset()
    server.delay = 0


@pytest.fixture
def gcs(_emulator):
    return Bucket(f"gs://bucket/test-{next(_numbers)}-data", *_emulator)


@pytest.fixture(params=["s3", "gcs"])
def bucket(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def kilobytes():
    """A function that gives columns for this many records of 1 kB."""
    pads = np.random.default_rng(0).integers(0, 256, (100_000, 1000), np.uint8)
    return lambda count, first=0: {"id": np.arange(first, first + count), "pad": pads[:count]}
