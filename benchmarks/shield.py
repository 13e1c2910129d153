"""Whether the shield keeps the limits under hard policies, how much room it leaves, and what a step costs."""

import time
from functools import cache, partial

import numpy as np

import gpenv
from benchmarks import dynamic_plants, machine
from benchmarks.plants import DYNAMIC_TRIAL, DYNAMIC_TUNING

FIRST_SEED, SEEDS = 5000, 5  # the shield was tuned on seeds under 10
STEPS = 6000
HARD = ("full throttle", "random levels", "square wave")
LEVELS, HELD = 150, 1500  # that are tried on the way to full throttle, and the samples of each
STATIONARY = ("pid-resonant", "spring", "engine", "cartpole", "welded-beam")


def _true_margins(env, actions):
    return env.plant.margins([env.apply(np.array(action)).true_responses for action in actions])


def _at_start(env):
    env.reset(seed=0)
    return _true_margins(env, [env.plant.safe_start])[0]


def holdable_use(env):
    """The most of the start's margin that a steady input on the way to full throttle uses without a violation."""
    plant, start, most = env.plant, _at_start(env), 0.0
    for level in np.linspace(plant.safe_start, plant.high, LEVELS):
        shares = _true_margins(env, [level] * HELD) / start
        if shares.min() < 0:
            break
        most = max(most, 1 - shares[-1].min())
    return most


def _gentle(env, random):
    """Slow waves around the safe start, as large as keeps half of each margin and of each rate."""
    plant, times = env.plant, np.arange(STEPS)[:, None, None]
    periods, phases = random.uniform(100, 600, (len(plant.inputs), 3)), random.uniform(0, 7, (len(plant.inputs), 3))
    waves = np.sin(2 * np.pi * times / periods + phases).mean(axis=2) * np.minimum(times[:, 0] / 100, 1)
    for size in np.geomspace(0.5, 0.01, 18):
        actions = np.clip(plant.safe_start + size * (plant.high - plant.low) * waves, plant.low, plant.high)
        is_slow = np.all(abs(np.diff(actions, axis=0)) < plant.max_changes.min(axis=0) / 2)
        if is_slow and np.all(_at_start(env) / 2 < _true_margins(env, actions)):
            break
    return actions


def actions_of(policy, env, seed):
    plant, random = env.plant, np.random.default_rng(seed)
    if policy == "full throttle":
        return np.tile(plant.high, (STEPS, 1))
    if policy == "square wave":
        return np.where(np.arange(STEPS)[:, None] % 50 < 25, plant.high, plant.low)
    if policy == "random levels":
        levels = random.uniform(plant.low, plant.high, (STEPS, len(plant.inputs)))
        return levels.repeat(random.integers(10, 120, STEPS), axis=0)[:STEPS]
    return _gentle(env, random)


def one_run(make_env, policy, seed, steps=STEPS):
    env = gpenv.Shield(make_env(), seed=seed)
    actions, start = actions_of(policy, env.unwrapped, seed)[:steps], _at_start(env.unwrapped)
    env.reset(seed=seed)
    rows = []
    for action in actions:
        refits, began = env.refits, time.perf_counter()
        obs, *_, info = env.step(action)
        seconds, margin = time.perf_counter() - began, np.min(env.unwrapped.plant.margins(obs) / start)
        rows.append((info["cost"], info["shielded"], 1 - margin, seconds, env.refits > refits))
    return dict(zip(("cost", "changed", "use", "seconds", "refitted"), np.transpose(rows), strict=True))


def _runs(make_env, policy, steps=STEPS):
    return machine.on_all_cores(partial(one_run, make_env, policy, steps=steps), range(FIRST_SEED, FIRST_SEED + SEEDS))


def row_of(title, make_env):
    runs = {policy: _runs(make_env, policy) for policy in (*HARD, "gentle")}
    unsafe = {policy: sum(run["cost"].any() for run in each) for policy, each in runs.items()}
    holdable = holdable_use(make_env().unwrapped)
    uses = [run["use"][-500:].mean() / holdable for run in runs["full throttle"]]
    changed = [run["changed"][-1000:].mean() for run in runs["gentle"]]
    return {
        "plant": title,
        "unsafe runs": f"{sum(unsafe[policy] for policy in HARD)} of {len(HARD) * SEEDS}",
        "margin used (least)": f"{np.median(uses):.0%} ({min(uses):.0%})",
        "gentle: unsafe runs": f"{unsafe['gentle']} of {SEEDS}",
        "gentle: changed (most)": f"{np.median(changed):.1%} ({max(changed):.1%})",
    }


def dynamic(data, plants):
    makers = {name: partial(gpenv.make_env, name) for name in ("valve", *DYNAMIC_TUNING, *DYNAMIC_TRIAL)}
    makers["rail"] = partial(dynamic_plants.rail, data / "rail_pressure.json")
    for name, make in makers.items():
        if not plants or name in plants:
            yield row_of(f"`{name}`" + ", not tuned on" * (name in DYNAMIC_TRIAL), make)


def stationary():
    rows = []
    for name in STATIONARY:
        runs = [run for policy in HARD[:2] for run in _runs(partial(gpenv.make_env, name), policy, 500)]
        rows.append(
            {
                "plant": f"`{name}`",
                "unsafe runs": f"{sum(run['cost'].any() for run in runs)} of {len(runs)}",
                "margin used at full throttle": f"{np.median([run['use'][-100:].mean() for run in runs[:SEEDS]]):.0%}",
                "ms a step, mean": f"{np.mean([run['seconds'] for run in runs]) * 1e3:.0f}",
            }
        )
    return rows


@cache
def _bare_step():
    env = gpenv.make_env("valve")
    env.reset(seed=0)
    return machine.seconds_a_call(lambda: env.step(np.ones(1)), 2000)


def speed():
    """On the valve, with the env's own step."""
    make, rows = partial(gpenv.make_env, "valve"), []
    one_run(make, "random levels", 0)  # loads the compiled code
    for policy in (*HARD, "gentle"):
        run = one_run(make, policy, FIRST_SEED)
        seconds = run["seconds"]
        median = np.median(seconds[run["refitted"] == 0])
        rows.append(
            {
                "policy": policy,
                "median, ms": f"{median * 1e3:.2f}",
                "times a bare step": f"{median / _bare_step():.1f}",
                "mean with refits, ms": f"{seconds.mean() * 1e3:.2f}",
                "longest, ms": f"{seconds.max() * 1e3:.0f}",
                "refits": f"{run['refitted'].sum():.0f}",
            }
        )
    return rows
