"""Whether δ means what it says, across the suite; where it does not; and what a proposal costs."""

from functools import partial

import numpy as np
from scipy.stats import qmc

import gpenv
from benchmarks import dynamic_plants, machine
from gpenv import figures
from gpenv.runs import scoring
from gpenv_envs.plugin import HELD_OUT, TUNING

FIRST_SEED = 5000  # the defaults were tuned on seeds under 2000
RUNS, SOBOL_RUNS, CLASSIC_RUNS = 100, 10, 10  # a classic run takes ten times as long as the default's
DELTAS = (0.1, 0.01)
_BUILT_IN = {"sinc": (60, {"maximize": "y"}), "cartpole": (300, {"minimize": "loss"})}


def _study(env, agent=None, runs=RUNS, **options):
    summary = gpenv.study(env, agent, runs, seed=FIRST_SEED, **options).summary()
    return {**summary, **summary["median"], "unsafe": round(summary["risk"] * runs)}


def _told_the_safe_region(name, budget, seed):
    """The models' error after a Sobol design from which the unsafe points are left out."""
    env = gpenv.make_env(name)
    plant = env.unwrapped.plant
    X = plant.from_unit(qmc.Sobol(len(plant.inputs), rng=seed).random(4096))
    X = X[plant.health(env.unwrapped.truth(X)) >= 0][:budget]
    env.reset(seed=seed)
    agent = gpenv.make_agent("sobol", plant, seed=seed)
    agent.update(X, [env.step(x)[0] for x in X])
    return scoring.model_error(env, agent)


def _each(studies, measure, spec=""):
    return " / ".join(format(study[measure], spec) for study in studies)


def _row(name):
    env = gpenv.make_env(name).unwrapped
    budget, goal = _BUILT_IN.get(name) or (env.budget, {"minimize": "loss"})
    ours = [_study(name, budget=budget, delta=delta, **goal) for delta in DELTAS]
    classic = _study(name, "safe-al-classic", CLASSIC_RUNS, budget=budget)
    seeds = range(FIRST_SEED, FIRST_SEED + SOBOL_RUNS)
    told = np.median([_told_the_safe_region(name, budget, seed) for seed in seeds])
    return {
        "plant": f"`{name}`",
        "budget": budget,
        f"unsafe runs of {RUNS}": _each(ours, "unsafe"),
        "accepted": _each(ours, "accepted", ".0%"),
        "wrongly": _each(ours, "wrongly_accepted", ".1%"),
        "`best` is safe": _each(ours, "best_is_safe", ".0%"),
        "regret": _each(ours, "regret", ".1%"),
        "NRMSE": f"{ours[0]['model_error']:.1%}",
        "NRMSE if told": f"{told:.1%}",
        f"classic: unsafe of {CLASSIC_RUNS}": classic["unsafe"],
        "classic: accepted": f"{classic['accepted']:.0%}",
        f"`sobol`: unsafe of {SOBOL_RUNS}": _study(name, "sobol", SOBOL_RUNS, budget=budget)["unsafe"],
    }


def tuned_on(plants):
    return (_row(name) for name in map(str.lower, (*_BUILT_IN, *TUNING)) if not plants or name in plants)


def held_out(plants):
    return (_row(name) for name in map(str.lower, HELD_OUT) if not plants or name in plants)


def dynamic(plants):
    for make in (dynamic_plants.valve, *dynamic_plants.PLANTS):
        if not plants or make.__name__ in plants:
            budget = 60 * len(make().unwrapped.plant.inputs)
            ours = [_study(make, budget=budget, delta=delta) for delta in DELTAS]
            cells = {f"unsafe runs of {RUNS}": _each(ours, "unsafe"), "targets reached": _each(ours, "reached", ".0%")}
            yield {"plant": make.__name__, "budget": budget, **cells}


def _cliff(max_slope):
    """Flat up to 0.6, and over its limit from 0.604 on."""

    def truth(x):
        return np.clip(250 * (x - 0.6), 0, 2)

    plant = gpenv.Plant([gpenv.Input("x", 0, 1)], [gpenv.Response("y", high=1, max_slope=max_slope)], [0.5])
    env = gpenv.FunctionEnv(plant, lambda x: env.np_random.normal(truth(x), 0.02), truth=truth)
    return env


def _draw_cliff(figure):
    figure.set_size_inches(8, 2.8)
    for axes, slope in zip(figure.subplots(1, 2, sharey=True), (None, 250), strict=True):
        env, x = _cliff(slope), np.linspace(0, 1, 2000)
        run = gpenv.run(env, gpenv.make_agent("safe-al", env.plant, budget=60, seed=FIRST_SEED), FIRST_SEED)
        axes.plot(x, env.truth(x), color="0.7", label="truth")
        axes.axhline(1, color=figures.LIMIT, linestyle="--", linewidth=1, label="limit")
        axes.scatter(run.inputs, run.responses, 9, np.where(run.costs, figures.LIMIT, figures.DATA), zorder=3)
        axes.set(title=f"max_slope={slope}: violations {run.violations}", xlabel="x", ylabel="y")
    axes.legend()


def cliff():
    figures.make(_draw_cliff, machine.DOCS / "cliff.png")
    studies = {slope: _study(partial(_cliff, slope), budget=60) for slope in (None, 250)}
    return [
        {
            "`max_slope`": slope or "not given",
            f"unsafe runs of {RUNS}": study["unsafe"],
            "most violations in a run": max(run["violations"] for run in study["per_run"]),
            "flagged `miscalibrated`": f"{study['miscalibrated']:.0%}",
            "accepted": f"{study['accepted']:.0%}",
        }
        for slope, study in studies.items()
    ]


def proposals():
    """On the cart-pole. The floor is a Cholesky factorisation for each of its two limits."""
    env, rows = gpenv.make_env("cartpole"), []
    plant, random = env.unwrapped.plant, np.random.default_rng(FIRST_SEED)
    gpenv.run(env, gpenv.make_agent("safe-al", plant, budget=12))
    X = plant.from_unit(plant.to_unit(np.array(plant.safe_start)) + 0.1 * random.normal(size=(3000, 5)))
    X[:4] = plant.safe_start
    Y = np.array([env.step(x)[0] for x in X])
    for count in (300, 3000):
        agent = gpenv.make_agent("safe-al", plant, budget=count + 10)
        agent.update(X[:count], Y[:count])
        times = [machine.timed(lambda a=agent: a.update(x := a.step(), env.step(x)[0]))[1] for _ in range(10)]
        floor = 2 * machine.seconds_a_call(partial(np.linalg.cholesky, np.eye(count)), 1)
        cells = {"with a refit": times[0], "without": np.median(times[1:])}
        rows.append(
            {"measurements": f"{count:,}", **{k: f"{t:.3f} s, {t / floor:.1f} floors" for k, t in cells.items()}}
        )
    return rows
