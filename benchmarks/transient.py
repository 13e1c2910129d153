"""The transient agents on the valve: how far they get, and how good a model that gives."""

from functools import cache, partial

import numpy as np

import gpenv
from benchmarks import dynamic_plants, machine

FIRST_SEED = 5000  # the defaults were tuned on seeds under 1000
RUNS = 10


def play_plans(env, agent, seed):
    """As a fast bench does: each plan whole, with no monitor. It gives the number of violations."""
    env.reset(seed=seed)
    violations = 0
    while len(plan := agent.plan()):
        steps = [env.step(action) for action in plan]
        agent.update(plan, [step[0] for step in steps])
        violations += sum(step[4]["cost"] for step in steps)
    return violations


def play_steps(env, agent, seed):
    return gpenv.run(env, agent, seed).violations


@cache
def fresh_signal():
    """2 ms of sines with pulses, which pass 15 V and 4 N within the valve's bounds, and the force free of noise."""
    env = gpenv.make_env("valve", parameters={"force_noise": 0})
    random = np.random.default_rng(1)
    times = np.arange(2000)
    while True:
        waves = np.sin(np.outer(times, 2 * np.pi / random.uniform(120, 900, 6)) + random.uniform(0, 2 * np.pi, 6))
        voltage = 1 + np.minimum(times / 100, 1) * np.clip(6.5 + 2.5 * waves.sum(axis=1), -1, 19)
        env.reset(seed=0)
        steps = [env.step([u]) for u in voltage]
        force = np.array([step[0][0] for step in steps])
        if voltage.max() > 15 and force.max() > 4 and not any(step[4]["cost"] for step in steps):
            return voltage, force


def one_run(make_env, agent_name, play, seed):
    env = make_env()
    plant = env.unwrapped.plant
    agent = gpenv.make_agent(agent_name, plant, seed=seed)
    violations = play(env, agent, seed)
    inputs = agent.history.inputs
    figures = {
        "violations": violations,
        "reached": agent.targets.reached.mean(),
        "samples": len(inputs),
        "peak": inputs[:, 0].max(),
        "coverage": gpenv.metrics.phase_space_coverage(plant, inputs),
        "lowest health": np.nanmin(plant.health(agent.history.responses)),
        "miscalibrated": agent.miscalibrated,
    }
    voltage, force = fresh_signal()
    return figures | {"rmse": gpenv.metrics.rmse(force, agent.models["force"].simulate(voltage))}


def study(make_env, agent_name, play, seeds):
    results = machine.on_all_cores(partial(one_run, make_env, agent_name, play), seeds)
    return {name: np.array([result[name] for result in results]) for name in results[0]}


def _summary(make_env, agent_name, play, runs=RUNS):
    figures = study(make_env, agent_name, play, range(FIRST_SEED, FIRST_SEED + runs))
    median = {name: np.median(values) for name, values in figures.items()}
    return median, {
        "played": "by `step`" if play is play_steps else "by `plan`",
        "runs with a violation": f"{np.count_nonzero(figures['violations'])} of {runs}",
        "targets reached": f"{median['reached']:.0%}",
        "phase space covered": f"{median['coverage']:.0%}",
    }


def valve():
    rows, cases = [], [(name, play) for name in ("bezier-al", "ramp") for play in (play_steps, play_plans)]
    for name, play in [*cases, ("bezier-al-classic", play_steps), ("ramp-classic", play_steps)]:
        median, row = _summary(dynamic_plants.valve, name, play)
        rows.append(
            {
                "agent": f"`{name}`",
                **row,
                "peak": f"{median['peak']:.1f} V",
                "plant time": f"{median['samples'] / 1000:.1f} ms",
                "free-run RMSE": f"{median['rmse']:.3f} N",
            }
        )
    return rows
