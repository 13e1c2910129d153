"""The speed of single predictions, and the exact model's beside scikit-learn."""

import warnings
from functools import partial

import numpy as np
import threadpoolctl
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

import gpenv
from benchmarks import datasets, machine
from gpenv.kernels import SE


def _at_its_best(measure):
    """The peer's best seconds and its result, with BLAS on one thread and on all."""
    with threadpoolctl.threadpool_limits(1):
        alone = measure()
    return min(alone, measure())


def _models():
    (X, y), scales = datasets.synthetic(1000, 21), np.full(21, 4.0)
    ours = gpenv.make_model("exact", kernel=SE(scales, 1.0), noise_variance=0.01, mean="zero", optimize=False)
    return ours.fit(X, y), GaussianProcessRegressor(RBF(scales), alpha=0.01, optimizer=None).fit(X, y)


def _batch(**std):
    (ours, peer), (X, _) = _models(), datasets.synthetic(20_000, 21, seed=1)
    np.testing.assert_allclose(ours.predict(X, **std), peer.predict(X, **std), atol=1e-8)
    own = machine.seconds_a_call(lambda: ours.predict(X, **std), 1)
    theirs = _at_its_best(lambda: machine.seconds_a_call(lambda: peer.predict(X, **std), 1))
    return f"{own:.2f} s", f"{theirs:.2f} s", f"{theirs / own:.1f}"


def _step():
    (ours, peer), x = _models(), np.full(21, 0.1)
    np.testing.assert_allclose(ours.step(x), peer.predict(x[None])[0], rtol=1e-8)
    own = machine.seconds_a_call(lambda: ours.step(x), 5000)
    theirs = _at_its_best(lambda: machine.seconds_a_call(lambda: peer.predict(x[None]), 300))
    return f"{own * 1e6:.1f} µs", f"{theirs * 1e6:.0f} µs", f"{theirs / own:.0f}"


def _fit():
    X, y = datasets.synthetic(2000, 8)
    gpenv.make_model("exact").fit(X[:50], y[:50])  # loads the compiled code

    def fit_peer():
        kernel = ConstantKernel(1.0) * RBF(np.full(8, np.sqrt(8))) + WhiteKernel(0.1)
        with warnings.catch_warnings(action="ignore"):
            peer, seconds = machine.timed(lambda: GaussianProcessRegressor(kernel).fit(X, y))
        return seconds, peer.log_marginal_likelihood_value_

    ours, own = machine.timed(lambda: gpenv.make_model("exact", mean="zero").fit(X, y))
    theirs, evidence = _at_its_best(fit_peer)
    return (
        f"{own:.1f} s, log evidence {ours.log_evidence():.2f}",
        f"{theirs:.1f} s, log evidence {evidence:.2f}",
        f"{theirs / own:.1f}",
    )


def beside_scikit_learn():
    jobs = {
        "one prediction, 1,000 points of 21 inputs": _step,
        "20,000 at once": _batch,
        "with stds": partial(_batch, return_std=True),
        "exact fit with ARD, 2,000 points of 8 inputs": _fit,
    }
    return [
        dict(zip(["job", "gpenv", "scikit-learn", "times faster"], [name, *job()], strict=True))
        for name, job in jobs.items()
    ]
