"""An S3 server and a Cloud Storage emulator on loopback. The S3 server counts what it serves, and can be made to fail.

The benchmark of cloud storage uses these too.
"""

import logging
import os
import socket
import threading
import time
from contextlib import contextmanager
from typing import NamedTuple

# The clients would otherwise look for credentials at outside addresses.
os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    AWS_DEFAULT_REGION="us-east-1",
    NO_GCE_CHECK="true",
    GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT="false",
)

KEY, SECRET = "AKIDFORTHETESTS", "a-secret-that-must-not-show"


class Request(NamedTuple):
    method: str
    path: str
    query: str
    size: int


class CountingS3:
    """moto's S3 as a WSGI application. `interfere(environ)` may return a status to answer with, or "drop"."""

    def __init__(self, delay=0.0):
        from moto.server import create_backend_app

        self._app, self._lock = create_backend_app("s3"), threading.Lock()
        self.delay, self._under_way = delay, 0
        self.reset()

    def reset(self):
        self.requests, self.most_under_way, self.interfere = [], 0, lambda environ: None

    @property
    def bytes_sent(self):
        return sum(request.size for request in self.requests)

    def __call__(self, environ, start_response):
        with self._lock:
            self._under_way += 1
            self.most_under_way = max(self.most_under_way, self._under_way)
        time.sleep(self.delay)
        fault = self.interfere(environ)
        with self._lock:
            self._under_way -= 1
            if fault in (None, "drop"):
                body = b"".join(self._app(environ, start_response))
            else:
                environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0))
                start_response(fault, [("Content-Type", "application/xml")])
                code = "AccessDenied" if fault.startswith("403") else "InvalidRequest"
                body = f"<Error><Code>{code}</Code><Message>{SECRET} will not do</Message></Error>".encode()
                if environ["REQUEST_METHOD"] == "HEAD":
                    body = b""
            self.requests.append(Request(*map(environ.get, ["REQUEST_METHOD", "PATH_INFO", "QUERY_STRING"]), len(body)))
        return _cut_off(body, environ) if fault == "drop" else [body]


def _cut_off(body, environ):
    yield body[: len(body) // 2]
    environ["werkzeug.socket"].shutdown(socket.SHUT_RDWR)


@contextmanager
def s3_server(delay=0.0):
    """Yields the application, and the storage options that reach it."""
    from werkzeug.serving import make_server

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    app = CountingS3(delay)
    server = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        yield app, {"endpoint_url": f"http://127.0.0.1:{server.server_port}", "key": KEY, "secret": SECRET}
    finally:
        server.shutdown()


@contextmanager
def cloud_storage_emulator(bucket):
    """Yields the storage options that reach it."""
    from gcp_storage_emulator.server import create_server

    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    server = create_server("127.0.0.1", port, in_memory=True, default_bucket=bucket)
    server.start()
    try:
        yield {"endpoint_url": f"http://127.0.0.1:{port}", "token": "anon", "project": "tests"}
    finally:
        server.stop()
