"""The survey's experiments on recovering a kernel's structure, and on terrain."""

from functools import partial

import numpy as np

import gpenv
from benchmarks import datasets, machine
from gpenv import figures
from gpenv.kernels import SE, CentredPeriodic, Linear, RationalQuadratic, White

SEED = 5000  # the defaults were tuned on seeds under 10
RATIOS = (10, 1, 0.1)  # of the signal's variance to the noise's
POINTS, SIDE = 300, 140

_FIRST, _SECOND, _THIRD, _FOURTH = (SE(0.25, columns=[k]) for k in range(4))
_CYCLE = CentredPeriodic(1.0, period=0.2, columns=[0])
STRUCTURES = {
    "SE1 + RationalQuadratic1": (1, _FIRST + RationalQuadratic(0.05)),
    "Linear1 * Periodic1": (1, Linear() * _CYCLE),
    "SE1 + RationalQuadratic2": (2, _FIRST + RationalQuadratic(0.2, columns=[1])),
    "SE1 + SE2 * Periodic1 + SE3": (3, _FIRST + _SECOND * _CYCLE + _THIRD),
    "SE1 * SE2": (4, _FIRST * _SECOND),
    "SE1 * SE2 + SE2 * SE3": (4, _FIRST * _SECOND + _SECOND * _THIRD),
    "(SE1 + SE2) * (SE3 + SE4)": (4, (_FIRST + _SECOND) * (_THIRD + _FOURTH)),
    "White": (2, White()),
}
ON_TERRAIN = {
    "`fitc`": ("fitc", {}),
    "`nle`": ("nle", {}),
    "`nearest`": ("nearest", {}),
    "`hierarchical`, 2 levels": ("hierarchical", {}),
    "`hierarchical`, 3 levels": ("hierarchical", {"levels": 3}),
    "`hierarchical`, 4 levels": ("hierarchical", {"levels": 4}),
}


def _recovered(title):
    (inputs, kernel), random = STRUCTURES[title], np.random.default_rng([SEED, list(STRUCTURES).index(title)])
    X = random.random((POINTS, inputs))
    signal = random.multivariate_normal(np.zeros(POINTS), kernel(X), method="eigh")
    noise = random.normal(0, signal.std(), POINTS)
    found = {ratio: gpenv.discover(X, signal + noise / ratio**0.5, seed=SEED).outline for ratio in RATIOS}
    return {"true kernel": f"`{title}`", "inputs": inputs} | {f"at {ratio}": f"`{found[ratio]}`" for ratio in RATIOS}


def structures():
    return machine.on_all_cores(_recovered, STRUCTURES)


def _filled(seed):
    """For each model, its heights in the holes and its seconds."""
    train, (X, _) = datasets.rugged_terrain(SIDE, seed)

    def fill(name, options):
        return gpenv.make_model(name, seed=seed, **options).fit(*train).predict(X)

    return {title: machine.processor_timed(partial(fill, *model)) for title, model in ON_TERRAIN.items()}


def _draw_terrain(figure, train, test, filled):
    holes = {"truth": test[1], "what the models saw": np.full(len(test[1]), np.nan)}
    holes |= {title.replace("`", ""): heights for title, (heights, _) in filled.items()}
    columns, rows = np.round(np.vstack([train[0], test[0]]) * (SIDE - 1)).astype(int).T
    figure.set_size_inches(10, 5.4)
    for axes, (title, heights) in zip(figure.subplots(2, 4).flat, holes.items(), strict=True):
        picture = np.empty((SIDE, SIDE))
        picture[rows, columns] = np.append(train[1], heights)
        axes.imshow(picture, cmap="terrain", vmin=train[1].min(), vmax=train[1].max())
        axes.set_title(title)
        axes.set_axis_off()


def terrain():
    seeds = range(SEED, SEED + 4)
    results, lands = machine.on_all_cores(_filled, seeds), [datasets.rugged_terrain(SIDE, seed) for seed in seeds]
    figures.make(lambda figure: _draw_terrain(figure, *lands[0], results[0]), machine.FIGURES / "terrain.png")
    rows = []
    for title in ON_TERRAIN:
        heights, seconds = zip(*(result[title] for result in results), strict=True)
        errors = [gpenv.metrics.rmse(test[1], own) for (_, test), own in zip(lands, heights, strict=True)]
        by_seed = ", ".join(f"{error:.3f}" for error in errors)
        rows.append(
            {
                "model": title,
                "RMSE, by terrain": by_seed,
                "mean": f"{np.mean(errors):.3f}",
                "seconds": f"{np.mean(seconds):.0f}",
            }
        )
    return rows
