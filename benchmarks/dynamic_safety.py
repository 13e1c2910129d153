"""Whether `bezier-al` keeps delta on dynamic plants, how far it gets, and whether its self-check tells."""

from functools import partial

import numpy as np

import gpenv
from benchmarks import dynamic_plants, loops, machine
from benchmarks.plants import DYNAMIC_TUNING

FIRST_SEED = 5000  # the defaults were tuned on seeds under 1000
BUDGET = 60
RUNS, MORE_RUNS = 6, 20  # a plant gets more once a run has broken a limit
STEADY_VOLTAGES = (6, 7, 8, 9, 10, 11, 11.6)


def play(env, agent, seed, whole_plans):
    """The number of violations."""
    obs, _ = env.reset(seed=seed)
    violations = 0
    while not agent.done:
        actions = agent.plan() if whole_plans else [agent.step(obs)]
        steps = [env.step(action) for action in actions]
        agent.update(actions, [step[0] for step in steps])
        violations += sum(step[4]["cost"] for step in steps)
        obs = steps[-1][0]
    return violations


def steady_error(agent):
    """The valve's model after 3 ms at each voltage: its largest error in newtons, and in its own std."""
    env, errors = gpenv.make_env("valve", parameters={"force_noise": 0}).unwrapped, []
    for voltage in STEADY_VOLTAGES:
        ramp = np.minimum(1 + 0.4 * np.arange(3000), voltage)
        env.reset(seed=0)
        force = [env.apply(np.array([u])).responses[0] for u in ramp][-1]
        mean, std = agent.models["force"].simulate(ramp, return_std=True)
        errors.append(abs(mean[-1] - force) / np.array([1, std[-1]]))
    return np.max(errors, axis=0)


def one_run(make_env, whole_plans, delta, seed):
    env = make_env()
    agent = gpenv.make_agent("bezier-al", env.unwrapped.plant, budget=BUDGET, delta=delta, seed=seed)
    violations = play(env, agent, seed, whole_plans)
    figures = {
        "unsafe": violations > 0,
        "flagged": agent.miscalibrated,
        "reached": agent.targets.reached.mean(),
        "samples": len(agent.history),
    }
    if agent.plant.response_names == ["force"]:
        figures["peak"] = agent.history.inputs.max()
        figures["error"], figures["stds"] = steady_error(agent)
    return figures


def study(make_env, whole_plans=False, delta=0.1, runs=RUNS, most_runs=MORE_RUNS):
    run = partial(one_run, make_env, whole_plans, delta)
    results = machine.on_all_cores(run, range(FIRST_SEED, FIRST_SEED + runs))
    if any(result["unsafe"] for result in results):
        results += machine.on_all_cores(run, range(FIRST_SEED + runs, FIRST_SEED + most_runs))
    return {name: np.array([result[name] for result in results]) for name in results[0]}


def _count(flags):
    return f"{np.count_nonzero(flags)} of {len(flags)}"


def _row(title, figures):
    unsafe, flagged, reached = figures["unsafe"], figures["flagged"], figures["reached"]
    return {
        "plant": title,
        "unsafe runs": _count(unsafe),
        "flagged": np.count_nonzero(flagged),
        "reached (least)": f"{np.median(reached):.0%} ({reached.min():.0%})",
        "samples": f"{np.median(figures['samples']):,.0f}",
    }


def _registered(name):
    return partial(gpenv.make_env, name)


def reactor():
    cases = {"`cstr`": {}, "`cstr`, δ = 0.01": {"delta": 0.01}, "`cstr`, by `plan`": {"whole_plans": True}}
    return [_row(title, study(_registered("cstr"), runs=MORE_RUNS, **options)) for title, options in cases.items()]


def tuned_on(plants):
    makers = {name: _registered(name) for name in (*DYNAMIC_TUNING, *loops.GAINS) if name != "cstr"}
    for name, make in (makers | {make.__name__: make for make in dynamic_plants.PLANTS}).items():
        if not plants or name in plants:
            yield _row(f"`{name}`" if name in makers else name, study(make))


def rail(data):
    return [_row("rail", study(partial(dynamic_plants.rail, data / "rail_pressure.json"), most_runs=RUNS))]


def trial(plants):
    for make in dynamic_plants.UNTUNED:
        if not plants or make.__name__ in plants:
            yield _row(make.__name__, study(make))


def no_warning():
    return [_row("trip", study(dynamic_plants.trip, most_runs=RUNS))]


def steady_valve():
    figures = study(_registered("valve"))
    steady = {
        "peak": f"{np.median(figures['peak']):.1f} V",
        "steady error": f"{np.median(figures['error']):.3f} N",
        "within 2 std": _count(figures["stds"] <= 2),
        "within 3 std": _count(figures["stds"] <= 3),
    }
    return [_row("`valve`", figures) | steady]


def new_signal(env):
    """Slow waves around the safe start, as large as keeps a fifth of each margin, and the true responses to them."""
    plant, random, times = env.plant, np.random.default_rng(0), np.arange(1000)[:, None, None]
    periods, phases = random.uniform(50, 500, (len(plant.inputs), 5)), random.uniform(0, 7, (len(plant.inputs), 5))
    waves = np.sin(2 * np.pi * times / periods + phases).mean(axis=2) * np.minimum(times[:, 0] / 50, 1)
    for size in np.geomspace(1, 0.01, 25):
        u = np.clip(plant.safe_start + size * (plant.high - plant.low) * waves, plant.low, plant.high)
        env.reset(seed=0)
        y = np.array([env.apply(row)[1] for row in u])
        if np.all(plant.margins(y) > 0.2 * plant.margins(y[:1])):
            break
    return u, y


def _explored(name, seed):
    env = gpenv.make_env(name).unwrapped
    agent = gpenv.make_agent("bezier-al", env.plant, seed=seed)
    play(env, agent, seed, whole_plans=True)
    model, seconds = machine.timed(lambda: agent.models[env.plant.response_names[0]])
    u, y = new_signal(env)
    return gpenv.metrics.rmse(y[:, 0], model.simulate(u)) / y[:, 0].std(), seconds


def explored():
    """The model of the first response after a run."""
    rows = []
    for name in DYNAMIC_TUNING:
        results = machine.on_all_cores(partial(_explored, name), range(FIRST_SEED, FIRST_SEED + 5))
        errors, seconds = np.transpose(results)
        rows.append(
            {
                "plant": f"`{name}`",
                "tuned on": "no" if name in DYNAMIC_TUNING[-3:] else "yes",
                "error, median": f"{np.median(errors):.1%}",
                "worst": f"{errors.max():.1%}",
                "seconds to fit": f"{np.median(seconds):.0f}",
            }
        )
    return rows
