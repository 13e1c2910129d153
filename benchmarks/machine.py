"""What the benchmarks share: the machine, its clocks and its cores."""

import multiprocessing
import os
import platform
import re
import subprocess
import sys
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import threadpoolctl
from scipy.linalg import blas

DOCS = Path(__file__).parents[1] / "docs"
PICTURES = DOCS / "pictures"
SOURCES = Path(__file__).parent / "sources" / "README.md"  # the record of the sources' experiments
FIGURES = SOURCES.parent / "pictures"


def description():
    cpus = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.*)", cpus.read_text()) if cpus.exists() else None
    return f"{os.cpu_count()} cores, {name[1] if name else platform.machine()}"


def commit():
    """That of the code which is measured."""
    return subprocess.check_output(["git", "rev-parse", "--short=7", "HEAD"], cwd=DOCS, text=True).strip()


def timed(function, clock=time.perf_counter):
    """Its result, and the seconds that it took."""
    started = clock()
    return function(), clock() - started


def processor_timed(function):
    """The same, in the processor's time on one thread."""
    with threadpoolctl.threadpool_limits(1):
        return timed(function, time.process_time)


def seconds_a_call(function, calls):
    return float(np.median(timeit.repeat(function, number=calls, repeat=9))) / calls


def flops_a_second():
    """Of a large matrix product, on all BLAS threads."""
    matrix = np.asfortranarray(np.random.default_rng(0).random((2000, 2000)))
    return 2 * len(matrix) ** 3 / min(timeit.repeat(lambda: blas.dgemm(1.0, matrix, matrix), number=1, repeat=7))


# A child's peak memory starts at its parent's, so a small process stands between. Linux counts in KiB.
_WATCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


def command(arguments):
    """What a command printed, its seconds, and its peak memory in bytes."""
    output, seconds = timed(lambda: subprocess.check_output([sys.executable, "-c", _WATCHER, *arguments], text=True))
    printed, _, memory = output.rstrip().rpartition("\n")
    return printed, seconds, int(memory)


def on_all_cores(function, items):
    """`map`, in a process for each core, each with one thread."""
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(mp_context=spawn, initializer=_one_thread) as pool:
        return list(pool.map(function, items))


def _one_thread():
    threadpoolctl.threadpool_limits(1)
