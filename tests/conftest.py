import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import settings

import gpenv
from gpenv.registry import loader

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def base_gp():
    """Makes a model with zero mean, k = exp(-(x - z)² / 2), noise variance 0.01, and nothing learned."""

    def make(name="exact", **options):
        fixed = {"kernel": gpenv.kernels.SE(1.0, 1.0), "noise_variance": 0.01, "mean": "zero"}
        return gpenv.make_model(name, **{**fixed, "normalize": False, "optimize": False, **options})

    return make


@pytest.fixture
def numeric_gradient():
    """Central differences of a scalar function by each entry of an array."""

    def differentiate(function, at, step=1e-6):
        at = np.asarray(at, dtype=float)
        steps = step * np.eye(at.size).reshape(-1, *at.shape)
        return np.reshape([(function(at + s) - function(at - s)) / (2 * step) for s in steps], at.shape)

    return differentiate


@pytest.fixture
def parabola():
    """Makes an env whose one response is 1 - x² on [-3, 3], and must stay at 0 or more."""

    def make(start=0.0, noise=0.0, **options):
        plant = gpenv.Plant([gpenv.Input("x", -3, 3)], [gpenv.Response("h", low=0)], [start])
        env = gpenv.FunctionEnv(
            plant, lambda x: env.np_random.normal(1 - x**2, noise), truth=lambda x: 1 - x**2, **options
        )
        return env

    return make


@pytest.fixture
def python(tmp_path):
    """Runs a script in a new process, in the test's folder, and gives what it printed."""

    def run(code, **environment):
        (tmp_path / "script.py").write_text(code)
        done = subprocess.run(
            [sys.executable, "script.py"],
            cwd=tmp_path,
            env={**os.environ, **environment},
            capture_output=True,
            text=True,
            timeout=240,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run


@pytest.fixture
def fresh_registry(monkeypatch):
    """What a test registers is gone after it."""
    monkeypatch.setattr(loader, "_plugins", [])
