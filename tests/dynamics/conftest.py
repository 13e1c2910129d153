import pickle
import warnings

import filelock
import numpy as np
import pytest
from scipy import signal

import gpenv


def smooth(random, samples, inputs=1):
    return signal.lfilter([0.44], [1, -0.9], random.normal(size=(samples, inputs)), axis=0)


def two_by_two(u):
    """Two lags, of which the first saturates its input and drives the second."""
    first = signal.lfilter([0, 0.3], [1, -0.7], np.tanh(1.5 * u[:, 0]))
    second = signal.lfilter([0, 0.2], [1, -0.8], u[:, 1] + first)
    return np.column_stack([100 + 10 * first, second - first])


@pytest.fixture(scope="session")
def record():
    """Makes inputs, and outputs with noise of 2% of their std, of a plant with two of each."""

    def make(samples=3400, seed=0, noise=0.02, size=1):
        random = np.random.default_rng(seed)
        u = size * smooth(random, samples, 2)
        y = two_by_two(u)
        return u, y + noise * y.std(axis=0) * random.normal(size=y.shape)

    return make


SMALL = {"size": 30, "sample": 100, "starts": 1, "rounds": 0, "mean": "linear"}
KINDS = {
    "lags": lambda: gpenv.Narx(output_lags=[1, 3], input_lags=[[0, 1], [2]], **SMALL),
    "increments": lambda: gpenv.Narx(output_lags=2, input_lags=2, increments=True, **SMALL),
    "filters": lambda: gpenv.Narx(output_lags=1, input_lags=0, filters=True, **SMALL),
    "states": lambda: gpenv.StateSpace(2, 1, delays=0, increments=False),
    "delayed sums": lambda: gpenv.StateSpace(2, 1, delays=[0, 6], increments=True),
    "at rest": lambda: gpenv.StateSpace(2, 1, delays=0, increments=False, at_rest=True),
    "no states": lambda: gpenv.StateSpace(0, 1, delays=0, increments=False),
}
CASES = [
    pytest.param((kind, outputs), marks=[pytest.mark.slow] * (outputs > 1)) for kind in KINDS for outputs in (1, 2)
]


@pytest.fixture(scope="session", params=CASES, ids=str)
def dynamic(request, record, tmp_path_factory):
    """A fitted model of each kind, however poor, and a new recording. The workers share each fit."""
    kind, outputs = request.param
    (u, y), (u_new, y_new) = record(1200), record(200, seed=1)
    columns = slice(None) if outputs == 2 else 1
    own = tmp_path_factory.getbasetemp()
    path = (own.parent if hasattr(request.config, "workerinput") else own) / f"{kind} {outputs}.pickle"
    with filelock.FileLock(f"{path}.lock"), warnings.catch_warnings(action="ignore", category=gpenv.GpenvWarning):
        if not path.exists():
            path.write_bytes(pickle.dumps(KINDS[kind]().fit(u, y[:, columns])))
    return pickle.loads(path.read_bytes()), u_new, y_new[:, columns]
