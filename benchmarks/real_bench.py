"""Whether the guarded agents keep δ, and still learn, on a bench as it really is."""

import warnings
from functools import partial

import numpy as np

from benchmarks import benches, machine
from gpenv import figures, metrics

FIRST_SEED = 8000  # the defaults were tuned on seeds under 2000
RUNS = {"safe-al": 20, "safe-opt": 10}
_PLANE = ("rattle", "branin")
CASES = {
    "plain": (benches.Bench, _PLANE),
    "grid": (benches.Grid, _PLANE),
    "gears": (benches.Gears, _PLANE),
    "weather": (benches.Weather, _PLANE),
    "mixture": (benches.Mixture, ("engine", "pump")),
    "batches": (benches.Batches, _PLANE),
    "drift": (benches.Drift, _PLANE),
    "warm-up": (benches.WarmUp, _PLANE),
    "sister": (benches.Sister, _PLANE),
    "measured sister": (benches.MeasuredSister, _PLANE),
    "uneven sister": (benches.UnevenSister, _PLANE),
    "wrong prior": (benches.WrongPrior, _PLANE),
}


def _map_figures(agent, X, Y, safe):
    """With gears, those of the gear that does worst."""
    accepted, plant = agent.is_safe(X), agent.plant
    gears = X[:, list(plant.choices)].sum(axis=1)
    columns = zip(plant.response_names, Y[safe].T, strict=True)
    return {
        "accepted": min(accepted[safe & (gears == gear)].mean() for gear in set(gears)),
        "wrongly": np.mean(~safe[accepted]) if accepted.any() else 0.0,
        "error": np.mean([metrics.nrmse(true, agent.models[name].predict(X[safe])) for name, true in columns]),
    }


def one_run(kind, plant, name, seed):
    with warnings.catch_warnings(action="ignore"):
        bench = kind(plant, seed)
        agent, violations = bench.run(name)
        X, Y, safe = bench.sample()
        at_best = bench.truth(agent.best("loss")[None])[0]
        losses = np.append(Y[safe, 0], at_best[0])
        return {
            "unsafe": violations > 0,
            "budget": agent.budget,
            "flagged": bench.was_flagged,
            "unsafe answer": bench.plant.health(at_best) < 0,
            "regret": (at_best[0] - losses.min()) / np.ptp(losses),
            **(_map_figures(agent, X, Y, safe) if name == "safe-al" else {}),
        }


def row(case, name):
    """The counts are of both plants, and the medians of the plant that does worse."""
    (kind, plants), seeds = CASES[case], range(FIRST_SEED, FIRST_SEED + RUNS[name])
    runs = [machine.on_all_cores(partial(one_run, kind, plant, name), seeds) for plant in plants]
    found = {key: np.array([[run[key] for run in of_plant] for of_plant in runs]) for key in runs[0][0]}
    medians = {key: np.median(values, axis=1) for key, values in found.items()}
    counted = {"unsafe runs": "unsafe", "`drifting`": "flagged", "unsafe answers": "unsafe answer"}
    cells = {"case": case, "budget": found["budget"].max()}
    cells |= {title: found[key].sum() for title, key in counted.items()}
    cells["regret"] = f"{medians['regret'].max():.1%}"
    if name == "safe-al":
        cells |= {
            "accepted (least)": f"{medians['accepted'].min():.0%} ({found['accepted'].min():.0%})",
            "wrongly": f"{medians['wrongly'].max():.1%}",
            "NRMSE": f"{medians['error'].max():.2%}",
        }
    return cells


def _rows(name, chosen):
    return (row(case, name) for case in CASES if not chosen or case in chosen)


def _draw_drift(figure):
    figure.set_size_inches(6.4, 2.8)
    with warnings.catch_warnings(action="ignore"):
        agent, _ = benches.Drift("branin", FIRST_SEED).run("safe-al")
    axes, history, (limit,) = figure.subplots(), agent.history, agent.plant.limits
    steps, values = np.arange(1, len(history) + 1), history.responses[:, limit.column]
    axes.plot(steps, values, ".", color="0.7", label="measurements")
    axes.plot(
        steps[history.start.visits], values[history.start.visits], "o", color=figures.DATA, ms=4, label="at the start"
    )
    axes.axhline(limit.bound, color=figures.LIMIT, linestyle="--", linewidth=1, label="limit")
    axes.set(xlabel="measurement", ylabel="response")
    figure.legend(loc="outside upper center", ncols=3)


def exploring(plants):
    figures.make(_draw_drift, machine.PICTURES / "drift.png")
    return _rows("safe-al", plants)


def optimising(plants):
    return _rows("safe-opt", plants)
