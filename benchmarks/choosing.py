"""Every model on the same data, how each family fails, and two of them beside GPyTorch."""

import time
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

import gpenv
from benchmarks import datasets, machine
from gpenv import figures
from gpenv.kernels import SE

SEED = 5000  # the defaults were tuned on seed 0
GLOBAL = ("exact", "dtc-me", "sod", "sor", "fitc", "vfe", "pep", "pitc", "pic", "svgp", "ssgp")
LOCAL = ("nle", "nearest", "moe", "hierarchical", "poe", "gpoe", "bcm", "rbcm", "grbcm")
VARIANTS = (("moe", {"assignment": "learned"}), ("hierarchical", {"levels": 4}))
PEER_SECONDS = 120
_PICTURES = {
    "exact": {},
    "sod": {"size": 20, "subset": "random"},
    "sor": {"size": 8},
    "fitc": {"size": 8},
    "vfe": {"size": 8},
    "ssgp": {"size": 10},
    **{name: {"experts": 6} for name in ("nle", "moe", "poe", "gpoe", "bcm", "grbcm")},
}


def _table(result):
    """Without the RMSE, which says the same as the NMSE."""
    rows = [{**row, "model": f"`{row['model']}`"} for row in result.table()]
    return [{title: cell for title, cell in row.items() if title != "RMSE"} for row in rows]


def _with_variants(result, train, test):
    rows = _table(result)
    for name, options in VARIANTS:
        ((option, value),) = options.items()
        (row,) = _table(gpenv.compare(*train, [name], test=test, seed=SEED, **options))
        rows.append({**row, "model": f"`{name}`, `{option}={value!r}`"})
    return sorted(rows, key=lambda row: float(row["NMSE"]))


def kin40k(data):
    train, test = datasets.public(data, "kin40k")
    result = gpenv.compare(*train, GLOBAL + LOCAL, test=test, seed=SEED)
    result.plot(machine.PICTURES / "choosing.png")
    return _with_variants(result, train, test)


def low_dimensional():
    train, test = datasets.terrain(100_000, SEED), datasets.terrain(10_000, SEED + 1)
    names = ["ski", "compact", "dtc-me", "nle", "nearest", "rbcm"]
    return _with_variants(gpenv.compare(*train, names, test=test, seed=SEED), train, test)


def _beside(name, learner, train, test, size, options):
    from benchmarks import peers

    def error(predict):
        return gpenv.metrics.nmse(test[1], predict(test[0]))

    times, errors = peers.learning_curve(learner, *train, size, error, PEER_SECONDS).T
    with threadpool_limits(1):
        gpenv.make_model(name).fit(train[0][:30], train[1][:30])  # loads the compiled code
        model, seconds = machine.timed(
            partial(gpenv.make_model(name, seed=SEED, **options).fit, *train), time.process_time
        )
    own, reached = error(model.predict), errors <= 1.01 * error(model.predict)
    return {
        "model": f"`{name}`",
        "its NMSE": f"{own:.4f}",
        "after": f"{seconds:.0f} s",
        "GPyTorch's best NMSE": f"{errors.min():.4f}",
        "GPyTorch is within 1% of ours after": f"{times[reached][0]:.0f} s"
        if reached.any()
        else f"over {times[-1]:.0f} s",
    }


def beside_gpytorch(data):
    terrain = datasets.terrain(100_000, SEED), datasets.terrain(10_000, SEED + 1)
    return [
        _beside("svgp", "GPyTorch SVGP", *datasets.public(data, "kin40k"), 500, {}),
        _beside("ski", "GPyTorch SKI", *terrain, 100, {}),
    ]


def _draw_band(axes, model, x):
    mean, std = model.predict(x, return_std=True)
    axes.plot(x, mean, color="#2a6f97", linewidth=1)
    axes.fill_between(x, mean - 2 * std, mean + 2 * std, color="#2a6f97", alpha=0.25, linewidth=0)


def _draw_process(figure):
    """What a Gaussian process is, for the manual's first explanation."""
    x, line = np.array([0.5, 1.2, 1.8, 3.0, 3.4, 6.5]), np.linspace(0, 9, 300)
    fixed = {"kernel": SE(1.0, 1.0), "noise_variance": 0.002, "mean": "zero", "optimize": False}
    model = gpenv.make_model("exact", **fixed).fit(x, np.sin(x))
    figure.set_size_inches(7, 3)
    axes = figure.subplots()
    curves = axes.plot(line, model.sample(line, 6, SEED).T, color="0.6", linewidth=0.5)
    _draw_band(axes, model, line)
    (dots,) = axes.plot(x, np.sin(x), "o", color="black", markersize=5)
    axes.set(xlabel="input", ylabel="response")
    handles = [dots, curves[0], axes.lines[len(curves)], axes.collections[0]]
    figure.legend(
        handles, ["measurements", "curves that fit them", "mean", "band"], loc="outside upper center", ncols=4
    )


def failings():
    figures.make(_draw_process, machine.PICTURES / "process.png")
    random = np.random.default_rng(SEED)
    x = np.append(random.uniform(-4, -0.5, 60), random.uniform(1, 4, 60))
    y, line, rows = np.sinc(x) + random.normal(0, 0.1, len(x)), np.linspace(-7, 7, 700), []
    fixed = {"kernel": SE(0.6, 0.1), "noise_variance": 0.01, "mean": "zero", "optimize": False, "seed": SEED}
    models = {name: gpenv.make_model(name, **fixed, **options).fit(x, y) for name, options in _PICTURES.items()}

    def draw(figure):
        figure.set_size_inches(11, 6.5)
        for axes, (name, model) in zip(
            figure.subplots(3, 4, sharex=True, sharey=True).flat, models.items(), strict=True
        ):
            axes.plot(x, y, ".", color="0.3", markersize=2)
            _draw_band(axes, model, line)
            axes.set(title=name, ylim=(-1, 1.4))

    figures.make(draw, machine.PICTURES / "failings.png")
    for name in ("poe", "gpoe", "bcm", "rbcm", "grbcm"):
        stds = {
            count: gpenv.make_model(name, experts=count, **fixed).fit(x, y).predict([7.0], True)[1][0]
            for count in (2, 8, 32)
        }
        rows.append(
            {"model": f"`{name}`", **{f"{count} experts": f"{std / 0.1**0.5:.2f}" for count, std in stds.items()}}
        )
    return rows


def extrapolation(data):
    """The survey's experiment, on another series."""
    (x, y), (later, truth) = datasets.series(data, "co2")
    kernels = {
        "SE": "SE",
        "parabola + cycle": "Linear(centre=1925) * Linear(centre=1925) + CentredPeriodic(1, period=1)",
    }
    models = {
        (name, title): gpenv.make_model(name, kernel=kernel, seed=SEED, **options).fit(x, y)
        for title, kernel in kernels.items()
        for name, options in (("exact", {}), ("fitc", {"size": 50}))
    }

    def draw(figure):
        figure.set_size_inches(10, 5)
        for axes, (key, model) in zip(
            figure.subplots(2, 2, sharex=True, sharey=True).flat, models.items(), strict=True
        ):
            axes.plot(later, truth, ".", color="#c1121f", markersize=1.5)
            axes.plot(x[-240:], y[-240:], ".", color="0.3", markersize=1.5)
            _draw_band(axes, model, np.append(x[-240:], later))
            axes.set(title=", ".join(key), xlabel="year", ylabel="CO₂ (ppm)")
            axes.label_outer()

    figures.make(draw, machine.FIGURES / "extrapolation.png")
    rows = []
    for (name, title), model in models.items():
        mean, std = model.predict(later, return_std=True, noisy=True)
        cells = {
            "RMSE (ppm)": f"{gpenv.metrics.rmse(truth, mean):.1f}",
            "in the 95% band": f"{np.mean(abs(truth - mean) <= 1.96 * std):.0%}",
        }
        rows.append({"model": f"`{name}`", "kernel": title, **cells})
    return rows
