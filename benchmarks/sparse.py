"""The sparse models, beside the machine's matrix products and beside each other."""

import sys
from functools import partial

import numpy as np

import gpenv
from benchmarks import datasets, machine
from gpenv import figures
from gpenv.kernels import SE
from gpenv_models.sparse.criteria import INSERTION

FIXED = {"kernel": SE(2.0, 1.0), "noise_variance": 0.01, "mean": "zero", "optimize": False}


def _fitted(data, name="dtc-me", **options):
    return machine.timed(partial(gpenv.make_model(name, **options).fit, *data))


def _fastest(data, name="dtc-me", **options):
    return min((_fitted(data, name, **options) for _ in range(3)), key=lambda fit: fit[1])


def _error(model, test):
    return gpenv.metrics.nmse(test[1], model.predict(test[0]))


def _warm_up():
    _fitted(datasets.synthetic(300, 8), size=20, sample=50)


def selection():
    train, test = datasets.synthetic(415_765, 8), datasets.synthetic(50_000, 8, seed=1)
    _warm_up()
    rates = [machine.flops_a_second() for _ in range(3)]
    model, seconds = _fastest(train, size=1000, **FIXED)
    floor = 2 * len(train[0]) * 1000**2 / max(*rates, machine.flops_a_second())
    times = {"seconds": f"{seconds:.1f}", "floor": f"{floor:.1f} s", "in floors": f"{seconds / floor:.2f}"}
    return [times | {"test NMSE": f"{_error(model, test):.4f}"}]


def fit_rows(count):
    _warm_up()
    print(_fitted(datasets.synthetic(count, 8), size=500, kernel="Matern52")[1])


def scaling():
    rows, times = [], []
    for count in (400_000, 4_000_000):
        script = f"from benchmarks.sparse import fit_rows; fit_rows({count})"
        printed, _, memory = machine.command([sys.executable, "-c", script])
        times.append(float(printed))
        growth = f"{times[-1] / times[0]:.1f}"
        rows.append(
            {
                "rows": f"{count:,}",
                "seconds": f"{times[-1]:.0f}",
                "ratio": growth,
                "peak memory": f"{memory / 1e9:.1f} GB",
            }
        )
    return rows


def online():
    rows = []
    _warm_up()
    for count in (2_000, 20_000, 200_000):
        X, y = datasets.synthetic(count + 10_000, 8)
        model, _ = _fitted((X[:count], y[:count]), size=500, **FIXED)
        times = 1000 * np.array([machine.timed(partial(model.update, X[k], y[k]))[1] for k in range(count, len(X))])
        fresh, seconds = _fitted((X, y), active=model.active, **FIXED)
        gap = abs(np.subtract(*(each.predict(X[-2000:] + 0.1, return_std=True) for each in (model, fresh)))).max()
        figures = {f.__name__: f"{f(times):.2f} ms" for f in (np.median, np.mean, np.max)}
        rows.append(
            {
                "rows before": f"{count:,}",
                **figures,
                "a fresh fit": f"{1000 * seconds:.0f} ms",
                "largest gap to it": f"{gap:.0e}",
            }
        )
    return rows


def accuracy(data):
    rows, rate = [], machine.flops_a_second()
    _warm_up()
    for name, size in {"sarcos": 1000, "kin40k": 1000, "pumadyn": 100}.items():
        train, (X, y) = datasets.public(data, name)
        for model_name, points, seeds in (("dtc-me", size, 3), ("fitc", size // 4 if size > 100 else size, 1)):
            models, seconds = zip(
                *(_fitted(train, model_name, size=points, seed=seed) for seed in range(seeds)), strict=True
            )
            predictions = [model.predict(X, return_std=True, noisy=True) for model in models]
            rows.append(
                {
                    "data": name,
                    "model": f"`{model_name}`, {points:,}",
                    "test NMSE, by seed": ", ".join(f"{gpenv.metrics.nmse(y, mean):.4f}" for mean, _ in predictions),
                    "in the 95% band": f"{np.mean([abs(y - mean) < 1.96 * std for mean, std in predictions]):.1%}",
                    "seconds": f"{np.mean(seconds):.1f}",
                    "in floors": f"{np.mean(seconds) * rate / (2 * len(train[0]) * points**2):,.0f}",
                }
            )
    return rows


def criteria(data):
    (train, test), sizes = datasets.public(data, "kin40k"), (125, 250, 500, 1000, 2000)
    learned, _ = _fitted(train, rounds=0)
    fixed = {
        "kernel": learned.kernel,
        "mean": learned.mean,
        "noise_variance": learned.noise_variance,
        "optimize": False,
    }
    curves = {}
    for name in INSERTION:
        fits = [_fastest(train, "dtc", criterion=name, size=size, **fixed) for size in sizes]
        curves[name] = np.array([(seconds, _error(model, test)) for model, seconds in fits])

    def draw(figure):
        axes = figure.subplots()
        for (name, curve), marker in zip(curves.items(), "os^vDP*X", strict=True):
            axes.loglog(*curve.T, marker=marker, markersize=5, linewidth=1, label=name)
        axes.set(
            xlabel="seconds to select", ylabel="test NMSE", title="kin40k with 125, 250, 500, 1,000 and 2,000 points"
        )
        axes.set_yticks([0.02, 0.05, 0.1, 0.2, 0.4], minor=False)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter("")
        axes.legend()

    figures.make(draw, machine.FIGURES / "criteria.png")
    at, least = sizes.index(1000), curves["random"][sizes.index(1000), 0]
    return [
        {
            "criterion": f"`{name}`",
            "test NMSE at 1,000": f"{curve[at, 1]:.4f}",
            "time, as a multiple of `random`'s": f"{curve[at, 0] / least:.1f}",
        }
        for name, curve in curves.items()
    ]
