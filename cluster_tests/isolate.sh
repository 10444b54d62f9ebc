#!/bin/sh
# Usage: cluster_tests/isolate.sh COMMAND [arguments]
# Runs a command with Ray bound to 127.0.0.1 and its usage reports off. On Linux it has no network but loopback.
set -eu
export RAY_USAGE_STATS_ENABLED=0 RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0
[ "$(uname)" = Linux ] || exec "$@"
[ "$(id -u)" = 0 ] && flags=-n || flags=-rn
exec unshare $flags sh -c 'ip link set lo up && exec "$@"' sh "$@"
