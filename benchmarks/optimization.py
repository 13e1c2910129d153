"""How near `safe-opt` comes to an optimum, a map and a front, and what it breaks on the way."""

import warnings
from functools import partial
from itertools import product

import moocore
import numpy as np

import gpenv
from benchmarks import machine
from benchmarks.plants import PUBLISHED, TRIAL
from benchmarks.safety import SUITE, chosen, study_of, task
from gpenv.runs import scoring

FIRST_SEED = 10_000  # the method was tuned on seeds under 10,000
RUNS, FEW_RUNS, PEER_RUNS, MOST_INPUTS = 20, 10, 3, 6
MOTOR_MAP = {"speed": [1000, 2000, 3000, 4000], "torque": [20, 40, 60, 80, 100, 120]}
FRONTS = {"motor": {"minimize": "loss", "maximize": "torque"}, "pi-delayed": {"minimize": ["loss", "effort"]}}
_PEER_PLANTS = ("branin", "pi-delayed", "pid-resonant", "gramacy", "townsend")
_RIVALS = ("`safe-opt`", "SafeOpt")  # Xopt meets it in `practice`
_REFERENCE = 1.1  # of a hypervolume, where the true front goes from 0 to 1 in each objective


def _inputs(name):
    return len(gpenv.make_env(name).unwrapped.plant.inputs)


def _budget(name):
    return 15 * _inputs(name) + 5


def _cells(name, runs, budget):
    study = study_of(name, "safe-opt", runs, FIRST_SEED, budget=budget, **task(name)[1])
    return {
        "plant": f"`{name}`",
        f"unsafe runs of {runs}": study["unsafe"],
        "`best` is safe": f"{study['best_is_safe']:.0%}",
        "regret": f"{study['regret']:.1%}",
    }


def _rows(names, plants, runs):
    return (_cells(name, runs, _budget(name)) for name in chosen(names, plants) if _inputs(name) <= MOST_INPUTS)


def tuned_on(plants):
    return _rows([name for name in (*PUBLISHED, *SUITE) if name != "hinge"], plants, RUNS)


def trial(plants):
    return _rows(TRIAL, plants, FEW_RUNS)


def longer(plants):
    return (_cells(name, RUNS, 4 * _budget(name)) for name in chosen(("gramacy", "townsend"), plants))


def _played(name, seed, budget, **goal):
    env = gpenv.make_env(name)
    agent = gpenv.make_agent("safe-opt", env.unwrapped.plant, budget=budget, seed=seed, **goal)
    warnings.simplefilter("ignore", gpenv.GpenvWarning)
    return env.unwrapped, agent, gpenv.run(env, agent, seed)


def least_loss(motor, speed, torque):
    """Of the safe currents that give this torque, or infinity. The torque is proportional to the q current."""
    X = np.column_stack(np.broadcast_arrays(speed, np.linspace(-240, 0, 2401), 1.0))
    X[:, 2] = torque / motor.truth(X)[:, 3]
    responses = motor.truth(X)
    return responses[(motor.plant.health(responses) >= 0) & motor.plant.allows(X), 0].min(initial=np.inf)


def _map_scores(budget, seed):
    motor, agent, run = _played("motor", seed, budget, minimize="loss", over=MOTOR_MAP)
    rows = agent.map().dropna()
    truth = motor.truth(rows[motor.plant.input_names].to_numpy())
    least = [least_loss(motor, speed, torque) for speed, torque in zip(rows["speed"], truth[:, 3], strict=True)]
    feasible = sum(np.isfinite(least_loss(motor, *cell)) for cell in product(*MOTOR_MAP.values()))
    good, unsafe = np.sum(truth[:, 0] <= 1.02 * np.array(least)), np.sum(motor.plant.health(truth) < 0)
    return run.violations > 0, unsafe, good / feasible, abs(truth[:, 3] - rows["torque"]).max()


def _map_row(budget):
    runs = machine.on_all_cores(partial(_map_scores, budget), range(FIRST_SEED, FIRST_SEED + RUNS))
    violated, unsafe, good, misses = np.transpose(runs)
    return {
        "budget": budget,
        f"unsafe runs of {RUNS}": int(violated.sum()),
        "unsafe cells": int(unsafe.sum()),
        "cells within 2%: median, mean, least": f"{np.median(good):.0%}, {good.mean():.0%}, {good.min():.0%}",
        "largest error in torque: median, most": f"{np.median(misses):.1f} Nm, {misses.max():.1f} Nm",
    }


def motor_map():
    return [_map_row(budget) for budget in (80, 120)]


def hypervolume_share(env, goal, X):
    """What the safe ones of these rows truly dominate, as a share of what the best of 50,000 random points do."""
    plant = env.plant

    def steps(X):
        truth = env.truth(X)
        truth = truth[plant.health(truth) >= 0]
        costs = [sign * truth[:, plant.response_names.index(name)] for name, sign in goal.signs.items()]
        return moocore.filter_dominated(np.column_stack(costs))

    def volume(costs):
        return moocore.hypervolume((costs - true.min(axis=0)) / np.ptp(true, axis=0), ref=_REFERENCE)

    U = np.random.default_rng(0).uniform(-0.05, 1.05, size=(50_000, len(plant.inputs))).clip(0, 1)  # some on the faces
    true = steps(plant.from_unit(U))
    return volume(steps(X)) / volume(true)


def _front_scores(job):
    name, seed = job
    env, agent, run = _played(name, seed, 40 * _inputs(name), **FRONTS[name])
    X = agent.front()
    return run.violations > 0, np.sum(env.plant.health(env.truth(X)) < 0), len(X), hypervolume_share(env, agent.goal, X)


def fronts():
    rows = []
    for name, goal in FRONTS.items():
        scores = machine.on_all_cores(_front_scores, product([name], range(FIRST_SEED, FIRST_SEED + RUNS)))
        violated, unsafe, points, shares = np.transpose(scores)
        rows.append(
            {
                "plant": f"`{name}`",
                "goal": gpenv.Goal(gpenv.make_env(name).unwrapped.plant, **goal),
                "budget": 40 * _inputs(name),
                f"unsafe runs of {RUNS}": int(violated.sum()),
                "unsafe points": f"{unsafe.sum():.0f} of {points.sum():.0f}",
                "hypervolume: median, least": f"{np.median(shares):.1%}, {shares.min():.1%}",
            }
        )
    return rows


def _race(job):
    from benchmarks import optimizers

    name, optimizer, seed = job
    env = gpenv.make_env(name)
    best, violations, seconds = optimizers.race(env, optimizers.OPTIMIZERS[optimizer], _budget(name), seed)
    return violations, scoring.regret(env, env.unwrapped.plant, best, "loss", 1), seconds


def beside_peers(plants):
    for name in chosen(_PEER_PLANTS, plants):
        jobs = product([name], _RIVALS, range(FIRST_SEED, FIRST_SEED + PEER_RUNS))
        scores = np.reshape(machine.on_all_cores(_race, jobs), (-1, PEER_RUNS, 3))
        for optimizer, (violations, regrets, seconds) in zip(_RIVALS, scores.transpose(0, 2, 1), strict=True):
            yield {
                "plant and optimiser": f"`{name}`, {optimizer}",
                "violations in each run": ", ".join(f"{count:.0f}" for count in violations),
                "regret": f"{np.median(regrets):.1%}",
                "a proposal": f"{seconds.mean():.3f} s",
                "times ours": f"{seconds.mean() / scores[0, :, 2].mean():.1f}",
            }
