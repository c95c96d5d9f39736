"""Measure the time and peak memory of calls."""

import statistics
import threading
from contextlib import suppress
from time import perf_counter

import psutil

MAX_RUNS = 9
MAX_SECONDS = 12  # a call is repeated only while its total time stays below this


def watched(call):
    """Return the call's result, its seconds, and the added and the total peak resident MB."""
    process = psutil.Process()
    stop = threading.Event()

    def resident_mb():
        return sum(each.memory_info().rss for each in [process, *children]) / 1e6

    def watch():
        nonlocal peak, children
        n_samples = 0
        while not stop.wait(0.002):
            n_samples += 1
            if n_samples % 500 == 0:  # listing the children is slow
                children = process.children()
            with suppress(psutil.NoSuchProcess):  # the workers end with their run
                peak = max(peak, resident_mb())

    children = []
    before = peak = resident_mb()
    watcher = threading.Thread(target=watch)
    watcher.start()
    start = perf_counter()
    try:
        result = call()
        seconds = perf_counter() - start
    finally:
        stop.set()
        watcher.join()
    return result, seconds, peak - before, peak


def median_seconds(calls, first_seconds, least_runs=0):
    """Time the calls in turn, so that load affects all alike.

    Return (median, runs) for each. ``first_seconds`` are the times of a warm-up run, which counts
    only for a call too slow to repeat.
    """
    times = [[] for _ in first_seconds]
    for turn in range(MAX_RUNS):
        for call, first, taken in zip(calls, first_seconds, times, strict=True):
            if turn < least_runs or first * (turn + 1) < MAX_SECONDS:
                start = perf_counter()
                call()
                taken.append(perf_counter() - start)
    times = [taken or [first] for taken, first in zip(times, first_seconds, strict=True)]
    return [(statistics.median(taken), len(taken)) for taken in times]
