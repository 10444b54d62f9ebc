"""Whether a cluster may be started here. Ray's defaults look up outside addresses."""

import os
import socket
import sys


def is_isolated():
    """True under isolate.sh."""
    is_set = all(
        os.environ.get(f"RAY_{name}") == "0" for name in ("USAGE_STATS_ENABLED", "ENABLE_WINDOWS_OR_OSX_CLUSTER")
    )
    return is_set and (sys.platform != "linux" or _has_only_loopback())


def _has_only_loopback():
    # A new namespace may hold tunnel devices, but they are down and have no route.
    with open("/proc/net/route") as routes:
        return len(routes.readlines()) <= 1 and not any(
            name.startswith(("e", "w")) for _, name in socket.if_nameindex()
        )
