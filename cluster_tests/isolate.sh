#!/bin/sh
# Usage: cluster_tests/isolate.sh COMMAND [arguments]
# Runs a command with Ray and Spark bound to 127.0.0.1, and no usage reports. On Linux it has no network but loopback.
set -eu
export RAY_USAGE_STATS_ENABLED=0 RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0
export SPARK_LOCAL_IP=127.0.0.1 SPARK_LOCAL_HOSTNAME=localhost
[ "$(uname)" = Linux ] || exec "$@"
[ "$(id -u)" = 0 ] && flags=-n || flags=-rn
exec unshare $flags sh -c 'ip link set lo up && exec "$@"' sh "$@"
