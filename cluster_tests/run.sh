#!/bin/sh
# Usage, from the project's root: cluster_tests/run.sh PYTHON [pytest arguments]
# Runs the Spark, Ray and Beam tests, whichever PYTHON has installed. They are cut off from the network, because
# Ray's defaults look up outside addresses.
set -eu
python=${1:?usage: cluster_tests/run.sh PYTHON [pytest arguments]}
shift
exec "$(dirname "$0")/isolate.sh" "$python" -m pytest -o testpaths=cluster_tests "$@"
