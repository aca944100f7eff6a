"""Time each profile obfuscation against reading the same data.

python benchmarks/obfuscation.py DATA TRAIT [METHOD ...]
"""

import sys
import time

import numpy as np

from traitveil import load
from traitveil.defences.methods import DEFENCES, PROFILE_DEFENCES
from traitveil.defences.protocol import Problem

BUDGET = 0.2
REPEATS = 3


def timed(work):
    """The least wall-clock and CPU seconds of a few runs, so that compiling and a cold disk do not count."""
    runs = []
    for _ in range(REPEATS):
        wall, cpu = time.perf_counter(), time.process_time()
        work()
        runs.append((time.perf_counter() - wall, time.process_time() - cpu))
    return np.min(runs, axis=0)


def main(folder, trait, *methods):
    reading = timed(lambda: load(folder).signals())
    print(f"reading: {reading[0]:.3f} s, {reading[1]:.3f} CPU-s")
    data = load(folder)
    problem = Problem(data.signals(), [data.trait(trait)], np.random.default_rng(0), BUDGET)
    for name in methods or PROFILE_DEFENCES:
        editing = timed(lambda name=name: DEFENCES[name].edit(problem))
        wall, cpu = editing / reading
        print(f"{name:20} {editing[1]:.3f} CPU-s   of reading: {wall:.2f} by the clock, {cpu:.2f} by CPU time")


if __name__ == "__main__":
    main(*sys.argv[1:])
