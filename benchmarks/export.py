"""The size and the speed of an exported safe region, and how much of the campaign's it keeps."""

import ctypes
import subprocess
import tempfile
import time

import numpy as np

import gpenv

SEED, ROWS, POINTS, NOISE = 5000, 3000, 10_000, 0.02


def _campaign(inputs, settings, random):
    """An agent that was told rows at so many random settings, of a bowl and a wavy slope with a limit each."""
    signals = [gpenv.Input(f"x{k}", -1, 1) for k in range(inputs)]
    plant = gpenv.Plant(signals, [gpenv.Response("bowl", high=1), gpenv.Response("slope", low=-1)], [0] * inputs)
    X = np.resize(random.uniform(-1, 1, (settings, inputs)), (ROWS, inputs))
    X[:4] = 0
    bowl, slope = 2.7 * np.mean(X**2, axis=1), X.sum(axis=1) / np.sqrt(inputs) + 0.3 * np.sin(4 * X[:, 0])
    agent = gpenv.make_agent("safe-al", plant, budget=ROWS, seed=SEED)
    agent.update(X, random.normal(np.column_stack([bowl, slope]), NOISE))
    return agent


def _timed(function, x):
    started = time.process_time()
    return function(x.ctypes), time.process_time() - started


def _row(inputs, settings):
    random = np.random.default_rng(SEED)
    agent, X = _campaign(inputs, settings, random), random.uniform(-1, 1, (POINTS, inputs))
    with tempfile.TemporaryDirectory() as folder:
        header, source = gpenv.export_c(agent, folder)
        size, library = header.stat().st_size + source.stat().st_size, source.with_suffix(".so")
        subprocess.run(["cc", "-O2", "-shared", "-fPIC", source, "-o", library, "-lm"], check=True)
        is_safe = ctypes.CDLL(str(library)).model_is_safe
        answers, seconds = np.transpose([_timed(is_safe, x) for x in X])
    in_c, in_python = answers > 0, agent.is_safe(X)
    return {
        "inputs, settings": f"{inputs}, {settings:,}",
        "source": f"{size / 1e6:.2f} MB",
        "kept": f"{np.mean(in_c[in_python]):.1%}",
        "accepted only in C": np.count_nonzero(in_c & ~in_python),
        "a call: median, 99th percentile": "{:.1f} ms, {:.1f} ms".format(*1e3 * np.percentile(seconds, [50, 99])),
    }


def region():
    return [_row(*each) for each in ((2, ROWS), (4, ROWS), (4, 150), (6, ROWS), (10, ROWS), (20, ROWS))]
