"""What the benchmarks share."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

from foveal.io.labels import read_examples
from foveal.scoring.summary import bootstrap_ratio

DATA = Path(os.environ.get("FOVEAL_DATA", "../shared/data")).absolute()
BONN_SPACING = {"axial_um": 3.872, "lateral_um": 11.182, "slice_um": 89.4}

# Run through a small parent: a child's peak memory starts at its parent's.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, capture_output=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(time.perf_counter() - start, peak / (1e6 if sys.platform == "darwin" else 1e3))
"""


def validation(*names):
    return read_examples([DATA / name / "manifest.csv" for name in names], "val")


def with_interval(pairs):
    """The mean of (subject, value) pairs, with its 95% interval over subjects."""
    sums = defaultdict(lambda: np.zeros(2))
    for subject, value in pairs:
        sums[subject] += (value, 1)
    totals, counts = np.array(list(sums.values())).T
    low, high = bootstrap_ratio(totals, counts)
    return f"{totals.sum() / counts.sum():.2f} ({low or 0:.2f} to {high or 0:.2f})"


def seconds(work, repeats):
    """The median, after one call to warm up."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def measure_call(*arguments):
    """A command's seconds and its largest process's MB."""
    call = [sys.executable, "-m", "foveal", *map(str, arguments)]
    printed = subprocess.check_output([sys.executable, "-c", MEASURE, *call])
    return [float(metric) for metric in printed.split()]


def measure(*arguments, out=None, repeats=3):
    """Of one run into `out`, or the median of several into new folders."""
    runs = []
    for _ in range(1 if out else repeats):
        with tempfile.TemporaryDirectory() as scratch:
            output = [] if arguments[0] == "info" else ["-o", out or scratch]
            runs.append(measure_call(*arguments, *output))
    return np.median(runs, 0)


def command(name, *arguments, out=None):
    duration, megabytes = measure(*arguments, out=out)
    print(f"{name}: {duration:.2f} s, {megabytes:.0f} MB", flush=True)


def chromium(playwright):
    flags = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    return playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)


def show(page, path):
    page.goto(path.as_uri())
    page.evaluate("new Promise(requestAnimationFrame)")
