"""A collector that can be killed, or lose power, at any moment. Start it again and it goes on.

python examples/collector.py FOLDER [READINGS]
"""

import sys
import time

import numpy as np

import lighttfr

folder = sys.argv[1] if len(sys.argv) > 1 else "readings"
readings = int(sys.argv[2]) if len(sys.argv) > 2 else 250
sensor = np.random.default_rng()


def upload(path):
    # The shard is complete and on disk. It may be sent away and deleted.
    print("finished", path, "with", lighttfr.count(path), "records", flush=True)


with lighttfr.ShardWriter(f"{folder}/imu.tfrecord.gz", max_records=100, max_seconds=600, on_shard=upload) as log:
    for number in range(1, readings + 1):
        log.write({"time": time.time(), "acceleration": sensor.normal(size=3).astype(np.float32)})
        if number % 10 == 0:
            # From here on, these readings survive a power cut.
            log.flush(sync=True)
