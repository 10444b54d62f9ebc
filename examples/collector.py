"""A collector that can be stopped, be killed, or lose power at any moment. Start it again and it goes on.

python examples/collector.py FOLDER [READINGS]

Another terminal can watch it with `lighttfr cat --follow FOLDER/imu.tfrecord.gz`.
"""

import signal
import sys
import threading
import time

import numpy as np

import lighttfr

folder = sys.argv[1] if len(sys.argv) > 1 else "readings"
readings = int(sys.argv[2]) if len(sys.argv) > 2 else 250
path = f"{folder}/imu.tfrecord.gz"
sensor = np.random.default_rng()


def upload(shard):
    # The shard is complete and on disk. It may be sent away and deleted.
    print("finished", shard, "with", lighttfr.count(shard), "records", flush=True)


def watch():
    # A follower may as well be another program.
    for reading in lighttfr.follow(path):
        if np.abs(reading["acceleration"]).max() > 4:
            print("a shock at", reading["time"], flush=True)


# By default SIGTERM ends Python at once. As an exit it leaves the `with` block, which finishes the last shard.
signal.signal(signal.SIGTERM, lambda *_: sys.exit())

with lighttfr.ShardWriter(
    path,
    max_records=100,
    max_seconds=600,
    on_shard=upload,
    flush_seconds=1,  # a power cut costs about a second of readings
    keep_bytes=2 << 30,  # the oldest shards go before the card is full
) as log:
    threading.Thread(target=watch, daemon=True).start()
    for _ in range(readings):
        log.write({"time": time.time(), "acceleration": sensor.normal(size=3).astype(np.float32)})
        time.sleep(0.001)
