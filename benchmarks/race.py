"""The sparse models beside their peers."""

from functools import partial

import numpy as np

import gpenv
from benchmarks import datasets, machine
from gpenv.fitting.static import StaticFit
from gpenv.kernels import SE, Mean
from gpenv_models.hyperparameters import Hyperparameters
from gpenv_models.sparse import correction
from gpenv_models.sparse.evidence import evidence as own_evidence

HEAT, FINAL = 120, 1200  # seconds for each peer, and for the better one
NOISE, LENGTHSCALES = 0.02, np.linspace(3.0, 7.0, 21)
SEED = 5000


def _sarcos(data, size):
    """Standardised, with random rows as centres."""
    X, y = ((part - part.mean(axis=0)) / part.std(axis=0) for part in datasets.public(data, "sarcos")[0])
    return X, y, np.random.default_rng(0).permutation(X)[:size]


def _best_of_five(function):
    return min(machine.timed(function)[1] for _ in range(5))


def _table(own, peers):
    times = {"gpenv": _best_of_five(own), **{name: _best_of_five(peer) for name, peer in peers.items()}}
    return [
        {"library": name, "seconds": f"{seconds:.2f}", "ratio": f"{seconds / times['gpenv']:.1f}"}
        for name, seconds in times.items()
    ]


def evidence(data):
    from benchmarks import peers

    problem, prior = _sarcos(data, 500), Hyperparameters(SE(LENGTHSCALES, 1.0), Mean(), NOISE)
    own = partial(own_evidence, prior, *problem, memory=5e8)
    theirs = {
        "GPy": peers.gpy_evidence_and_gradient(*problem, LENGTHSCALES, NOISE),
        "GPyTorch SGPR": peers.SGPR(*problem, LENGTHSCALES, NOISE).evidence_and_gradient,
    }
    rows = _table(partial(own, correction.VARIATIONAL), theirs)
    kinds = {"plain": correction.PLAIN, "variational": correction.VARIATIONAL, "FITC": correction.INDEPENDENT}
    kinds["PEP"] = correction.Correction(0.5, True)
    values = peers.gpy_evidences(*problem, LENGTHSCALES, NOISE)
    gaps = ", ".join(f"{kind} {abs(own(kinds[kind])[0] / value - 1):.0e}" for kind, value in values.items())
    return [{**row, "relative gap to our evidence": gaps if row["library"] == "GPy" else ""} for row in rows]


def prediction(data):
    from benchmarks import peers

    X, y, centres = _sarcos(data, 1000)
    fixed = {"kernel": SE(LENGTHSCALES, 1.0), "noise_variance": NOISE, "mean": "zero", "optimize": False}
    model = gpenv.make_model("dtc-me", size=1000, **fixed).fit(X, y)
    theirs = peers.predictors(X[::8], y[::8], centres, LENGTHSCALES, NOISE)

    def at_new_points(predict):
        """GPy remembers the covariances of an array that it has seen."""
        return lambda: predict(X[:20_000] + 0.1)

    own = at_new_points(partial(model.predict, return_std=True))
    return _table(own, {name: at_new_points(peer) for name, peer in theirs.items()})


def _as_a_model(X, y):
    return gpenv.make_model("dtc-me", seed=SEED).fit(X, y)


def _as_a_table(X, y):
    names = [f"x{k}" for k in range(X.shape[1])]
    return StaticFit("dtc-me", {"seed": SEED}, names, chooses=True, progress=False).fit(X, y)


def to_the_peers_error(data):
    from benchmarks import peers

    train, (X, y) = datasets.public(data, "sarcos")

    def error(predict):
        return gpenv.metrics.nmse(y, predict(X))

    heats = {learner: peers.learning_curve(learner, *train, 1000, error, HEAT)[-1, 1] for learner in peers.LEARNERS}
    times, errors = peers.learning_curve(best := min(heats, key=heats.get), *train, 1000, error, FINAL).T
    goal = 1.05 * errors[-1]
    theirs = times[np.argmax(errors <= goal)]
    rows = [{"learner": best, "final NMSE": f"{errors[-1]:.4f}", "seconds": f"{theirs:.0f}", "times faster": "1"}]
    for name, learn in {"`dtc-me`": _as_a_model, "`gpenv fit`": _as_a_table}.items():
        learn(train[0][:300], train[1][:300])  # loads the compiled code
        model, seconds = machine.processor_timed(partial(learn, *train))
        reached = error(model.predict)
        ratio = f"{theirs / seconds:.0f}" if reached <= goal else "not reached"
        rows.append(dict(zip(rows[0], (name, f"{reached:.4f}", f"{seconds:.1f}", ratio), strict=True)))
    return rows
