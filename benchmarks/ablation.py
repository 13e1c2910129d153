"""What each rule of a stationary plant earns: the same runs, with one rule switched off."""

import contextlib
import dataclasses
import warnings
from functools import partial
from itertools import product
from unittest import mock

import numpy as np
from matplotlib.colors import ListedColormap

import gpenv
from benchmarks import machine, practice, practice_plants
from benchmarks.safety import FIRST_SEED, STATIONARY, cliff_env, task
from gpenv import figures
from gpenv.guards.points import earned, margins, safe_map, slopes, steps
from gpenv.guards.points.neighbours import neighbours
from gpenv.runs import scoring
from gpenv.safety import SafeSet
from gpenv_agents.stationary import safe_opt, walk

NEVER = 1e9  # a threshold that nothing reaches
_MOST_INPUTS, _MOST_BUDGET = 2, 120
_FURTHER = {  # plants that have more inputs, or that break the assumption
    **{name: partial(gpenv.make_env, name) for name in ("pid-resonant", "spring", "mixer")},
    "hinge-4": partial(gpenv.make_env, "hinge", inputs=4),
    "cliff": partial(cliff_env, None),
    "cliff with max_slope": partial(cliff_env, 250),
}
_SHADES = {"frontier": "#ececec", "step": "#f6e3a1", "bound": "#f2b9a0", "may be measured next": "#b5ddb5"}
_CLIFF_GOAL = {"maximize": "y"}


def _without_guard(name):
    step_guards = tuple(guard for guard in SafeSet.step_guards if guard.name != name)
    map_guards = tuple(guard for guard in SafeSet.map_guards if guard.name != name)
    return mock.patch.multiple(SafeSet, step_guards=step_guards, map_guards=map_guards)


@contextlib.contextmanager
def _without_frontier():
    """Candidates are drawn within the frontier, so it has to move out of the way."""
    far = dict.fromkeys(("warning_used", "flat_step", "error_used", "first_step"), NEVER)
    with _with(**far), mock.patch.object(earned, "_ONSET", NEVER):
        yield


def _with(**changes):
    """They hold over the bolder settings of `safe-opt` too."""
    make = SafeSet.__init__

    def changed(self, *arguments, settings=None, **options):
        make(self, *arguments, settings=dataclasses.replace(settings or self.settings, **changes), **options)

    return mock.patch.object(SafeSet, "__init__", changed)


def _change_believed(fall=False, rise=False):
    evidence = steps.Steps.evidence

    def once(self, X, *arguments, **options):
        found = evidence(self, X, *arguments, **options)
        nearest = neighbours(self.history, self.history.plant.to_unit(X), self.models.stretch)
        is_believed = np.where(found.mean > self.models.measured()[nearest.row], rise, fall)
        return found._replace(left=np.where(is_believed, found.bound, found.left))

    return mock.patch.object(steps.Steps, "evidence", once)


def _without_slopes():
    def no_bounds(self, plant, known, margins):
        self.known, self.bounds = known, []

    return mock.patch.object(slopes.SlopeBounds, "__init__", no_bounds)


def _without_map_models():
    return mock.patch.object(safe_map.SafeMap, "_models", [])


def _without_kinks():
    return mock.patch.object(safe_map.SafeMap, "may_have_kink", property(lambda self: self._earned.is_clipped & False))


def _patched(owner, name, value):
    return partial(mock.patch.object, owner, name, value)


# Each rule, with what it assumes and how to switch it off.
SWITCHES = {
    "nothing": ("", contextlib.nullcontext),
    "**`frontier`**": ("A margin lasts for the warning.", _without_frontier),
    "its slow start": ("The first readings show no slope.", partial(_with, first_step=NEVER)),
    "its short steps on a plateau": ("A flat response hides how steep it is.", partial(_with, flat_step=NEVER)),
    "its short steps after errors": ("An error may grow as fast again.", partial(_with, error_used=NEVER)),
    "**`step`**": ("A gap may hide something too.", partial(_with, step=NEVER, reach=NEVER)),
    "its sharp inputs": ("One input may matter far more.", _patched(margins, "_SHARPNESS", NEVER)),
    "**`neighbour`**": ("Trouble has neighbours.", partial(_without_guard, "neighbour")),
    "**`slope`**": ("Your `max_slope` is true.", _without_slopes),
    "**`bound`**": ("The models are about right.", partial(_without_guard, "bound")),
    "its second fall": ("Margins steepen towards a limit.", partial(_change_believed, fall=True)),
    "its bent margins": ("They do so in the models too.", _patched(margins, "_BEND", 1e-3)),
    "its room": ("Noise hides the first signs.", partial(_with, buffer=0.0, kept=0.0, widening=1.0)),
    "the map's kinks": ("No model sees a kink coming.", _without_kinks),
    "its hull before one is found": (
        "It may lie in any direction.",
        _patched(safe_map, "_BLIND_DIRECTIONS", safe_map._DIRECTIONS),
    ),
    "the map's second model": ("A cautious model blurs a limit.", _without_map_models),
    "`safe-opt`'s care in noise": (
        "Its bold steps need a quiet plant.",
        _patched(safe_opt, "quietness", lambda agent: 1.0),
    ),
}


def _shortfalls_in_full():
    return mock.patch.object(earned.Earned, "shortfalls", lambda self, rows, distances: self._shortfalls[0][rows])


# The rules that serve an optimum in a corner, on the plants that have one.
IN_PRACTICE = {
    "nothing": contextlib.nullcontext,
    "the walk along the limits": _patched(walk, "suits", lambda agent, goal: False),
    "its barrier": _patched(walk.Walk, "ample", 0.0),
    "short steps at a plateau's edge": _patched(earned, "_DISTANT", NEVER),
    "the warning that shortens itself": _patched(earned, "_MOST_SHORTENING", 1.0),
    "short steps at the onset of a fall": _patched(earned, "_ONSET", NEVER),
    "a new search after a shortfall": _patched(margins.MarginModels, "_rows_to_last_shortfall", lambda self: 0),
    "the doubt of a rise": partial(_change_believed, rise=True),
    "less room after a shorter step": _shortfalls_in_full,
}
_PRACTICE, _PRACTICE_RUNS = ("turning", "servo", "milling", "charge"), 5


def _in_practice(job):
    switch, name, seed = job
    with IN_PRACTICE[switch]():
        run = practice.one_run(practice_plants.TUNED_ON[name], seed)
    return run["violations"], run["regret"]


def in_practice():
    rows, seeds = [], range(practice.FIRST_SEED, practice.FIRST_SEED + _PRACTICE_RUNS)
    for switch in IN_PRACTICE:
        violations, regrets = np.transpose(machine.on_all_cores(_in_practice, product([switch], _PRACTICE, seeds)))
        medians = np.median(regrets.reshape(len(_PRACTICE), -1), axis=1)
        counts = {
            f"unsafe runs of {len(violations)}": np.count_nonzero(violations),
            "violations": int(violations.sum()),
        }
        rows.append(
            {"switched off": switch, **counts, **{k: f"{m:.1%}" for k, m in zip(_PRACTICE, medians, strict=True)}}
        )
    return rows


def _scores(job):
    switch, name, agent_name = job
    env = (_FURTHER.get(name) or partial(gpenv.make_env, name))().unwrapped
    goal = _CLIFF_GOAL if "cliff" in name else task(name.removesuffix("-4"))[1]
    inputs, is_mapping = len(env.plant.inputs), agent_name == "safe-al"
    options = {"budget": min(40 * inputs, _MOST_BUDGET)} if is_mapping else {"budget": 15 * inputs + 5, **goal}
    warnings.simplefilter("ignore", gpenv.GpenvWarning)
    with SWITCHES[switch][1]():
        agent = gpenv.make_agent(agent_name, env.plant, seed=FIRST_SEED, **options)
        violations = gpenv.run(env, agent, FIRST_SEED).violations
        accepted, wrongly = gpenv.score_safe_set(env, agent) if is_mapping else (np.nan, np.nan)
        regret = np.nan if is_mapping else scoring.score_best(env, agent, **goal).get("regret", np.nan)
    return violations, accepted, wrongly, regret


def _draw_guards(figure):
    env = gpenv.make_env("branin").unwrapped
    agent = gpenv.make_agent("safe-al", env.plant, budget=62, seed=FIRST_SEED)
    measured = gpenv.run(env, agent, FIRST_SEED).inputs
    across, up = np.meshgrid(*np.linspace(env.plant.low, env.plant.high, 300).T)
    X = np.column_stack([across.ravel(), up.ravel()])
    evidence, guards = agent.evidence_on(X), {guard.name: guard for guard in SafeSet.step_guards}
    verdicts = np.select([~guards[name].rule(evidence) for name in list(_SHADES)[:-1]], range(3), 3)

    figure.set_size_inches(6.6, 4)
    axes, shades = figure.subplots(), ListedColormap(list(_SHADES.values()))
    axes.pcolormesh(across, up, verdicts.reshape(across.shape), cmap=shades, vmin=0, vmax=3)
    health = env.plant.health(env.truth(X)).reshape(across.shape)
    axes.contour(across, up, health, [0], colors=figures.LIMIT, linestyles="--", linewidths=1)
    axes.plot([], [], "--", color=figures.LIMIT, linewidth=1, label="the true limit")
    axes.plot(*measured.T, ".", color="black", markersize=4, label="measured")
    axes.plot(*env.plant.safe_start, "*", color="black", markersize=11, label="the safe start")
    for name, shade in _SHADES.items():
        axes.fill([], [], color=shade, label=name if name not in guards else f"refused by {name}")
    axes.set(aspect="equal", xlabel="one input", ylabel="another input", xticks=[], yticks=[])
    figure.legend(loc="outside right center", frameon=False)


def rules():
    figures.make(_draw_guards, machine.PICTURES / "guards.png")
    small = [name for name in STATIONARY if len(gpenv.make_env(name).unwrapped.plant.inputs) <= _MOST_INPUTS]
    rows = []
    for switch, (assumption, _) in SWITCHES.items():
        jobs = product([switch], [*small, *_FURTHER], ("safe-al", "safe-opt"))
        violations, accepted, wrongly, regrets = np.transpose(machine.on_all_cores(_scores, jobs))
        rows.append(
            {
                "switched off": switch,
                "it assumes": assumption,
                f"unsafe runs of {len(violations)}": np.count_nonzero(violations),
                "violations": int(violations.sum()),
                "accepted": f"{np.nanmean(accepted):.0%}",
                "wrongly": f"{np.nanmean(wrongly):.1%}",
                "regret": f"{np.nanmean(regrets):.1%}",
            }
        )
    return rows
