"""Timing jobs that take turns in one process, for the benchmarks that need no peer of their own."""

import time

from report import spread


def times_as_fast(job, yardstick, runs=5):
    """The yardstick's time divided by the job's, as the median and the range of runs after one that warms up."""
    ratios = []
    for _ in range(runs + 1):
        seconds = []
        for work in (job, yardstick):
            start = time.perf_counter()
            work()
            seconds.append(time.perf_counter() - start)
        ratios.append(seconds[1] / seconds[0])
    return spread(ratios[1:])


def drain(results):
    for _ in results:
        pass
