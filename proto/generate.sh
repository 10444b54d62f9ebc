#!/usr/bin/env bash
# Regenerates lighttfr/example_pb2.py and its stubs. Needs Python 3.12 or older ($PYTHON).
# The generator is pinned: later ones write a version check that older protobuf runtimes fail.
set -euo pipefail
cd "$(dirname "$0")/.."
venv=$(mktemp -d)
trap 'rm -rf "$venv"' EXIT
"${PYTHON:-python3}" -m venv "$venv"
"$venv/bin/pip" install --quiet grpcio-tools==1.62.3 'setuptools<80'
"$venv/bin/python" -m grpc_tools.protoc -Iproto --python_out=. --pyi_out=. lighttfr/example.proto
