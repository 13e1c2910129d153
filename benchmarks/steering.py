"""The power study: Table 3.2 of the thesis, on the simulated power steering."""

import sys
from functools import partial

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import NuSVR

import gpenv
from benchmarks import machine
from gpenv import figures, metrics

SEED = 5000  # the defaults were tuned on seeds under 1000
CRITERIA = ("maximum-error", "information-gain", "csato", "matching-pursuit", "smola-bartlett", "random")
SIZES = (10, 20, 40, 80, 160, 500)
SVR_SECONDS = 600


def record(kind, seconds, road, seed):
    """The four signals now and one sample before, and the power."""
    env = gpenv.make_env("eps", road=road)
    env.reset(seed=seed)
    rows = np.array([env.step(action)[0] for action in env.unwrapped.drive(kind, seconds + 0.01, seed)])
    return np.hstack([rows[1:, :4], rows[:-1, :4]]), rows[1:, 4]


def _some(data, count, seed=0):
    rows = np.random.default_rng(seed).permutation(len(data[1]))[:count]
    return data[0][rows], data[1][rows]


def _svr(penalty):
    svr = make_pipeline(StandardScaler(), NuSVR(nu=0.1, C=penalty, cache_size=2000))
    return TransformedTargetRegressor(svr, transformer=StandardScaler())


def _largest_svr(train):
    """With the best of three penalties, on as many rows as the times of two smaller fits say that it can take."""
    X, y = _some(train, 20_000, seed=1)
    penalty = min((1, 10, 100), key=lambda each: metrics.mse(y, _svr(each).fit(*_some(train, 5000)).predict(X)))
    small, large = (
        machine.processor_timed(partial(_svr(penalty).fit, *_some(train, count)))[1] for count in (5000, 20_000)
    )
    count = min(int(round(20_000 * (SVR_SECONDS / large) ** (np.log(4) / np.log(large / small)), -3)), len(train[1]))
    model, seconds = machine.processor_timed(partial(_svr(penalty).fit, *_some(train, count)))
    return f"ν-SVR on {count:,} rows, C = {penalty}", len(model.regressor_[-1].support_), model, seconds


def _learned(train):
    return gpenv.make_model("dtc-me", size=500, kernel="NeuralNetwork", mean="linear", seed=SEED).fit(*train)


def _kept(model):
    """The options with which another model keeps its hyperparameters."""
    return {"kernel": model.kernel, "mean": model.mean, "noise_variance": model.noise_variance, "optimize": False}


def _models(train):
    learned, seconds = machine.processor_timed(partial(_learned, train))
    yield "`dtc-me`, with all learning", len(learned.active), learned, seconds
    fixed = _kept(learned)
    yield (
        "`exact` on a subset",
        10_000,
        *machine.processor_timed(partial(gpenv.make_model("exact", **fixed).fit, *_some(train, 10_000))),
    )
    yield _largest_svr(train)


def _draw(figure, tests, predictions):
    figure.set_size_inches(10, 4)
    for axes, (road, (_, power)) in zip(figure.subplots(1, 2), tests.items(), strict=True):
        minutes = np.arange(len(power)) / 6000
        axes.plot(minutes, np.cumsum(power) / 360_000, color="0.8", linewidth=5, label="measured")
        for name, by_road in predictions.items():
            axes.plot(minutes, np.cumsum(by_road[road]) / 360_000, linewidth=1, label=name.replace("`", ""))
        axes.set(title=f"Simulated everyday drive, {road} road", xlabel="time (min)", ylabel="energy (Wh)")
    axes.legend()


def power():
    train, rows, drawn = record("test-track", 4000, "dry", SEED), [], {}
    tests = {road: record("everyday", 1400, road, SEED + k) for k, road in enumerate(("dry", "wet"), 1)}
    measures = {
        "NRMSE": lambda true, predicted: f"{metrics.nrmse(true, predicted, train[1]):.2%}",
        "largest error": lambda true, predicted: f"{metrics.normalized_max_error(true, predicted, train[1]):.0%}",
        "energy": lambda true, predicted: f"{predicted.sum() / true.sum() - 1:+.1%}",
    }
    for name, points, model, seconds in _models(train):
        predicted, (X, y) = {road: model.predict(X) for road, (X, _) in tests.items()}, _some(train, 40_000, seed=2)
        cells = {
            f"{title}, dry / wet": " / ".join(measure(tests[road][1], predicted[road]) for road in tests)
            for title, measure in measures.items()
        }
        training = measures["NRMSE"](y, model.predict(X))
        rows.append(
            {"method": name, "points": f"{points:,}", "training NRMSE": training, **cells, "seconds": f"{seconds:.0f}"}
        )
        print(*rows[-1].values(), sep=" | ", file=sys.stderr)
        drawn[name] = predicted
    figures.make(lambda figure: _draw(figure, tests, drawn), machine.FIGURES / "energy.png")
    return rows


def by_size():
    """Each criterion's test error on the dry road, from sizes at which it matters up to one at which it does not."""
    train, (X, y) = record("test-track", 4000, "dry", SEED), record("everyday", 1400, "dry", SEED + 1)
    fixed = _kept(_learned(train))

    def error(criterion, size):
        model = gpenv.make_model("dtc", criterion=criterion, size=size, seed=SEED, **fixed).fit(*train)
        return f"{metrics.nrmse(y, model.predict(X), train[1]):.3%}"

    return [{"criterion": f"`{name}`"} | {f"{size} points": error(name, size) for size in SIZES} for name in CRITERIA]
