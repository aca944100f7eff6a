"""Time the default `compare` in runs of the judge.

python benchmarks/comparison.py DATA TRAIT JUDGE OUT
"""

import os
import subprocess
import sys

import numpy as np


def timed(*arguments):
    """Wall-clock and CPU seconds."""
    start = os.times()
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
    spent = os.times_result(np.subtract(os.times(), start))
    return np.array([spent.elapsed, spent.children_user + spent.children_system])


def main(folder, trait, judge, out):
    judging = timed(judge, "score", folder, "--trait", trait)
    comparing = timed("-m", "traitveil", "compare", folder, "--trait", trait, "--out", out)
    for name, (wall, cpu) in {"judge": judging, "compare": comparing}.items():
        print(f"{name}: {wall:.0f} s, {cpu:.0f} CPU-s")
    print("runs of the judge: {:.1f} by the clock, {:.1f} by CPU time".format(*comparing / judging))


if __name__ == "__main__":
    main(*sys.argv[1:])
