"""Whether the guarded agents keep δ, and still learn, on a bench as it really is."""

import warnings
from functools import partial

import numpy as np

from benchmarks import benches, machine
from gpenv import metrics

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
    gears, measured = (rows[:, list(plant.choices)].sum(axis=1) for rows in (X, agent.history.inputs))
    columns = zip(plant.response_names, Y[safe].T, strict=True)
    return {
        "accepted": min(accepted[safe & (gears == gear)].mean() for gear in set(gears)),
        "wrongly": np.mean(~safe[accepted]) if accepted.any() else 0.0,
        "least share": min(np.mean(measured == gear) for gear in set(gears)),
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
            "waits": bench.waits,
            "best is safe": bench.plant.health(at_best) >= 0,
            "regret": (at_best[0] - losses.min()) / np.ptp(losses),
            **(_map_figures(agent, X, Y, safe) if name == "safe-al" else {}),
        }


def row(case, plant, name, seeds):
    runs = machine.on_all_cores(partial(one_run, CASES[case][0], plant, name), seeds)
    figures = {key: np.array([run[key] for run in runs]) for key in runs[0]}
    counted = {"unsafe runs": "unsafe", "`drifting`": "flagged", "`best` is safe": "best is safe"}
    cells = {"case": f"{case}, `{plant}`", "budget": figures["budget"][0]}
    cells |= {title: f"{figures[key].sum()} of {len(runs)}" for title, key in counted.items()}
    cells |= {"regret": f"{np.median(figures['regret']):.1%}", "waits": f"{np.median(figures['waits']):.0f}"}
    if name == "safe-al":
        cells |= {
            "accepted (least)": f"{np.median(figures['accepted']):.0%} ({figures['accepted'].min():.0%})",
            "wrongly": f"{np.median(figures['wrongly']):.1%}",
            "least share": f"{figures['least share'].min():.0%}",
            "NRMSE": f"{np.median(figures['error']):.2%}",
        }
    return cells


def _rows(name, chosen):
    for case, (_, plants) in CASES.items():
        for plant in plants if not chosen or case in chosen else ():
            yield row(case, plant, name, range(FIRST_SEED, FIRST_SEED + RUNS[name]))


def exploring(plants):
    return _rows("safe-al", plants)


def optimising(plants):
    return _rows("safe-opt", plants)
