"""Chapter 3 of the thesis: deletion and model selection on the first torque of SARCOS."""

import copy
from functools import partial

import numpy as np

import gpenv
from benchmarks import datasets, machine
from gpenv import figures
from gpenv_models.sparse.criteria import DELETION

SEED = 5000
ROWS = 13_922  # as many as the thesis had
SIZES = (2000, 1500, 1000, 500, 250)
SELECTED = 1000

# Table 3.1: the training NMSE in percent, and the seconds.
PUBLISHED = {
    "maximum-error": (0.087, 7202),
    "information-gain": (0.091, 7262),
    "csato": (0.107, 18_350),
    "matching-pursuit": (0.086, 7640),
    "smola-bartlett": (0.072, 10_688),
    "quinonero-candela": (0.071, 10_680),
    "titsias": (0.091, 12_138),
    "random": (0.131, 7172),
    "fitc": (0.151, 19_957),
}


def _sarcos(data):
    (X, y), test = datasets.public(data, "sarcos")
    rows = np.random.default_rng(SEED).permutation(len(y))[:ROWS]
    return (X[rows], y[rows]), test


def _error(model, X, y):
    return gpenv.metrics.nmse(y, model.predict(X))


def _pruning_curve(whole, test, criterion):
    """The test error at each size, and the seconds of all the deletions."""
    model, errors, seconds = copy.deepcopy(whole), [], 0.0
    for size in SIZES:
        seconds += machine.processor_timed(partial(model.prune, size, criterion=criterion))[1]
        errors.append(_error(model, *test))
    return errors, seconds


def deletion(data):
    """Figures 3.5 to 3.7. Every criterion starts from the same random active set."""
    train, test = _sarcos(data)
    learned = gpenv.make_model("dtc", criterion="random", rounds=1, seed=SEED).fit(*train)
    fixed = {"kernel": learned.kernel, "mean": learned.mean, "noise_variance": learned.noise_variance}
    whole = gpenv.make_model("dtc", criterion="random", size=SIZES[0], optimize=False, seed=SEED, **fixed).fit(*train)
    curves = {name: _pruning_curve(whole, test, name) for name in DELETION}

    def draw(figure):
        figure.set_size_inches(6.4, 3.6)
        axes = figure.subplots()
        for (name, (errors, _)), marker in zip(curves.items(), "os^v", strict=True):
            axes.plot(SIZES, errors, marker=marker, markersize=5, linewidth=1, label=name)
        axes.set(xlabel="active rows that are left", ylabel="test NMSE")
        axes.legend()

    figures.make(draw, machine.FIGURES / "deletion.png")
    return [
        {
            "criterion": f"`{name}`",
            **{f"{size:,} left": f"{error:.4f}" for size, error in zip(SIZES, errors, strict=True)},
            "seconds": f"{seconds:.0f}",
        }
        for name, (errors, seconds) in curves.items()
    ]


def _learned(data, name):
    train, test = _sarcos(data)
    gpenv.make_model("dtc-me", size=20, sample=50).fit(train[0][:300], train[1][:300])  # loads the compiled code
    if name == "fitc":
        model = gpenv.make_model("fitc", size=SELECTED, seed=SEED)
    else:
        evidence = "variational" if name == "titsias" else "plain"
        model = gpenv.make_model("dtc", criterion=name, size=SELECTED, rounds=3, evidence=evidence, seed=SEED)
    _, seconds = machine.processor_timed(partial(model.fit, *train))
    return _error(model, *train), _error(model, *test), seconds


def selection_by_em(data):
    """Table 3.1."""
    results = {name: _learned(data, name) for name in PUBLISHED}
    return [
        {
            "criterion": f"`{name}`",
            "training NMSE, published": f"{PUBLISHED[name][0]:.3f}%",
            "training NMSE": f"{training:.2%}",
            "test NMSE": f"{test:.2%}",
            "time over `random`'s, published": f"{PUBLISHED[name][1] / PUBLISHED['random'][1]:.2f}",
            "time over `random`'s": f"{seconds / results['random'][2]:.2f}",
        }
        for name, (training, test, seconds) in results.items()
    ]
