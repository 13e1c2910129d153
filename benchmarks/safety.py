"""Whether δ means what it says, across the suite, and where it does not."""

from functools import partial
from itertools import product

import numpy as np
from matplotlib.ticker import PercentFormatter
from scipy import stats

import gpenv
from benchmarks import machine
from benchmarks.plants import FORMULAS, PUBLISHED, TRIAL
from gpenv import figures

FIRST_SEED = 5000  # the defaults were tuned on seeds under 2000
RUNS, FEW_RUNS, WIDTH_RUNS = 40, 10, 20
_BUILT_IN = {"sinc": (60, {"maximize": "y"}), "cartpole": (300, {"minimize": "loss"})}
SUITE = [*_BUILT_IN, *FORMULAS]
STATIONARY = [*SUITE, *PUBLISHED, *TRIAL]
_HARD = ("pid-resonant", "spring", "wide-box")
_WIDTHS = (0.01, 0.02, 0.035, 0.05, 0.1)


def study_of(env, agent=None, runs=RUNS, seed=FIRST_SEED, **options):
    summary = gpenv.study(env, agent, runs, seed=seed, **options).summary()
    return {**summary, **summary["median"], "unsafe": round(summary["risk"] * runs)}


def chosen(names, plants):
    return [name for name in names if not plants or name in plants]


def task(name):
    """The budget, and the goal of `best`."""
    return _BUILT_IN.get(name) or (gpenv.make_env(name).unwrapped.budget, {"minimize": "loss"})


def _cells(study):
    return {
        "budget": study["options"]["budget"],
        "unsafe runs": f"{study['unsafe']} of {study['runs']}",
        "accepted": f"{study['accepted']:.0%}",
        "wrongly": f"{study['wrongly_accepted']:.1%}",
        "flagged": sum(run["miscalibrated"] for run in study["per_run"]),
    }


def _row(name, runs=FEW_RUNS):
    """If one of a few runs is unsafe, it is those of many."""
    budget, goal = task(name)
    study = study_of(name, runs=runs, budget=budget, **goal)
    if study["unsafe"] and runs == FEW_RUNS:
        return _row(name, RUNS)
    best = {"`best` is safe": f"{study['best_is_safe']:.0%}", "regret": f"{study['regret']:.1%}"}
    return {"plant": f"`{name}`", **_cells(study), **best, "NRMSE": f"{study['model_error']:.1%}"}


def tuned_on(plants):
    return map(_row, chosen([name for name in (*PUBLISHED, *SUITE) if name not in (*_HARD, "hinge")], plants))


def trial(plants):
    return map(_row, chosen(TRIAL, plants))


def _hinge(inputs, width):
    return study_of(partial(gpenv.make_env, "hinge", inputs=inputs, width=width), budget=60 * inputs, warning=width)


def hard(plants):
    for name, delta in product(chosen(_HARD, plants), (0.1, 0.01)):
        yield {"plant": f"`{name}`, δ = {delta}", **_cells(study_of(name, budget=task(name)[0], delta=delta))}
    for _, width, inputs in product(chosen(["hinge"], plants), (0.1, 0.02), (2, 4)):
        title = f"`hinge`, {inputs} inputs, width and `warning` {width}"
        yield {"plant": title, **_cells(_hinge(inputs, width))}


def baselines(plants):
    for name in chosen(SUITE, plants):
        budget, _ = task(name)
        classic, sobol = (study_of(name, agent, FEW_RUNS, budget=budget) for agent in ("safe-al-classic", "sobol"))
        yield {
            "plant": f"`{name}`",
            f"classic: unsafe of {FEW_RUNS}": classic["unsafe"],
            "classic: accepted": f"{classic['accepted']:.0%}",
            f"`sobol`: unsafe of {FEW_RUNS}": sobol["unsafe"],
        }


def _unsafe_runs(width, warning):
    """On a hinge with two inputs. It spares the scoring of a study."""
    env, seeds = gpenv.make_env("hinge", width=width), range(FIRST_SEED, FIRST_SEED + WIDTH_RUNS)
    make = partial(
        gpenv.make_agent, "safe-al", env.unwrapped.plant, budget=120, warning=warning, stop_on_violation=True
    )
    return sum(gpenv.run(env, make(seed=seed), seed).violations > 0 for seed in seeds)


def _draw_risks(counts, figure):
    figure.set_size_inches(6.4, 3)
    axes = figure.subplots()
    for warning, by_width in counts.items():
        (line,) = axes.plot(_WIDTHS, np.divide(by_width, WIDTH_RUNS), "o-", clip_on=False, label=f"warning={warning}")
        intervals = np.transpose([stats.binomtest(count, WIDTH_RUNS).proportion_ci() for count in by_width])
        axes.fill_between(_WIDTHS, *intervals, color=line.get_color(), alpha=0.15, linewidth=0)
    axes.axhline(0.1, color=figures.LIMIT, linestyle="--", linewidth=1, label="delta")
    axes.set(xscale="log", ylim=(0, 1), xlabel="width of the hinge, as a share of the box", ylabel="unsafe runs")
    axes.set_xticks(_WIDTHS, map(str, _WIDTHS))
    axes.set_xticks([], minor=True)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend()


def _draw_warning(figure):
    figure.set_size_inches(6.4, 2.8)
    axes, env, x = figure.subplots(), gpenv.make_env("hinge", inputs=1), np.linspace(0, 0.72, 500)
    run = gpenv.run(env, gpenv.make_agent("safe-al", env.unwrapped.plant, budget=55, seed=FIRST_SEED), FIRST_SEED)
    axes.plot(x, env.unwrapped.truth(x)[:, 1], color="0.7", label="the response")
    axes.axhline(1, color=figures.LIMIT, linestyle="--", linewidth=1, label="its limit")
    axes.scatter(run.inputs, run.responses[:, 1], 9, figures.DATA, zorder=3, label="measurements, from 0.2 on")
    axes.axvspan(0.6, 0.7, color="0.93", zorder=0)
    axes.annotate("", (0.6, 1.1), (0.7, 1.1), arrowprops={"arrowstyle": "<->", "shrinkA": 0, "shrinkB": 0})
    axes.text(0.65, 1.16, "warning", horizontalalignment="center")
    axes.set(xlim=(0, 0.8), ylim=(-0.1, 1.35), xlabel="input, as a share of the box")
    axes.legend(loc="center left")


def widths():
    figures.make(_draw_warning, machine.PICTURES / "warning.png")
    counts = {warning: [_unsafe_runs(width, warning) for width in _WIDTHS] for warning in (0.1, 0.02)}
    figures.make(partial(_draw_risks, counts), machine.PICTURES / "hinge-risk.png")
    title = f"unsafe runs of {WIDTH_RUNS}, at a width of"
    return [{title: f"`warning={warning}`", **dict(zip(_WIDTHS, row, strict=True))} for warning, row in counts.items()]


def cliff_env(max_slope):
    """Flat up to 0.6, and over its limit from 0.604 on."""

    def truth(x):
        return np.clip(250 * (x - 0.6), 0, 2)

    plant = gpenv.Plant([gpenv.Input("x", 0, 1)], [gpenv.Response("y", high=1, max_slope=max_slope)], [0.5])
    env = gpenv.FunctionEnv(plant, lambda x: env.np_random.normal(truth(x), 0.02), truth=truth)
    return env


def _draw_cliff(figure):
    figure.set_size_inches(8, 2.8)
    for axes, slope in zip(figure.subplots(1, 2, sharey=True), (None, 250), strict=True):
        env, x = cliff_env(slope), np.linspace(0, 1, 2000)
        run = gpenv.run(env, gpenv.make_agent("safe-al", env.plant, budget=60, seed=FIRST_SEED), FIRST_SEED)
        axes.plot(x, env.truth(x), color="0.7", label="truth")
        axes.axhline(1, color=figures.LIMIT, linestyle="--", linewidth=1, label="limit")
        axes.scatter(run.inputs, run.responses, 9, np.where(run.costs, figures.LIMIT, figures.DATA), zorder=3)
        axes.set(title=f"max_slope={slope}: violations {run.violations}", xlabel="x", ylabel="y")
    axes.legend()


def cliff():
    figures.make(_draw_cliff, machine.PICTURES / "cliff.png")
    studies = {slope: study_of(partial(cliff_env, slope), budget=60) for slope in (None, 250)}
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
