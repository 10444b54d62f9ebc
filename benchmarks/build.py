"""`build` on a function that resizes JPEGs: two workers against one, and peak memory by the number of items.

python benchmarks/build.py [SCALE]

SCALE multiplies the numbers of items. Each run is a fresh process. It needs Pillow, and Linux for the memory.
"""

import io
import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

import lighttfr

ROUNDS = 5
PHOTOS = 16
TIMED_ITEMS, TIMED_SIZE = 1500, (640, 480)
# Small photos, so that the larger count takes seconds.
MEMORY_ITEMS, MEMORY_SIZE = (1000, 100_000), (64, 48)


def resize(path):
    with Image.open(path) as image:
        smaller = image.resize((image.width * 2 // 5, image.height * 2 // 5))
    encoded = io.BytesIO()
    smaller.save(encoded, "JPEG")
    return {"image": encoded.getvalue(), "name": Path(path).name}


def make_photos(folder, size):
    rng = np.random.default_rng(0)
    for number in range(PHOTOS):
        coarse = Image.fromarray(rng.integers(0, 256, (size[1] // 8, size[0] // 8, 3), np.uint8))
        coarse.resize(size).save(f"{folder}/{number}.jpg", quality=90)


def run_here(folder, count, workers):
    items = (f"{folder}/{number % PHOTOS}.jpg" for number in range(count))
    start = time.perf_counter()
    paths = lighttfr.build(f"{folder}/out/train.tfrecord", items, resize, shards=8, workers=workers)
    seconds = time.perf_counter() - start
    main, worker = (
        resource.getrusage(who).ru_maxrss / 1024 for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )
    assert lighttfr.count(paths) == count
    print(json.dumps({"seconds": seconds, "main": main, "worker": worker}))


def run(folder, count, workers):
    return json.loads(subprocess.check_output([sys.executable, __file__, "--run", folder, str(count), str(workers)]))


def main(scale):
    with tempfile.TemporaryDirectory() as folder:
        make_photos(folder, TIMED_SIZE)
        count = max(1, round(TIMED_ITEMS * scale))
        rounds = [[run(folder, count, workers)["seconds"] for workers in (1, 2)] for _ in range(ROUNDS)]
        one, two = map(statistics.median, zip(*rounds, strict=True))
        ratios = [slow / quick for slow, quick in rounds]
        print(f"{count} photos: {one:.2f} s with one worker, {two:.2f} s with two")
        print(f"{statistics.median(ratios):.2f} times as fast ({min(ratios):.2f} to {max(ratios):.2f})")

        make_photos(folder, MEMORY_SIZE)
        for count in (max(1, round(items * scale)) for items in MEMORY_ITEMS):
            peak = run(folder, count, 2)
            print(f"{count} items: {peak['main']:.0f} MiB in the main process, {peak['worker']:.0f} in a worker")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--run"]:
        run_here(sys.argv[2], *map(int, sys.argv[3:]))
    else:
        main(float(sys.argv[1]) if sys.argv[1:] else 1)
