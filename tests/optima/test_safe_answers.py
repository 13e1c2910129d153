"""An answer is run for good, so it is the safest thing that an agent gives."""

import numpy as np
import pytest

import gpenv
from gpenv import Input, Plant, Response

GRID = np.linspace(0, 1, 2001)[:, None]


@pytest.mark.slow
def test_it_keeps_clear_of_where_the_objective_had_no_value():
    plant = Plant([Input("x", 1, 15)], [Response("f"), Response("limited", high=9)], [5])
    env = gpenv.FunctionEnv(plant, lambda x: [x[0] if x[0] < 8 else np.nan, x[0]])
    agent = gpenv.make_agent("safe-opt", plant, maximize="f", budget=25)
    result = gpenv.run(env, agent)
    assert 7.5 < agent.best()[0] < 8 and np.isnan(result.responses[:, 0]).sum() <= 6


def after_a_failure(random):
    """It has measured a flat square up to a = 0.5, and one measurement just beyond that has failed."""
    plant = Plant([Input("a", 0, 1), Input("b", 0, 1)], [Response("gain"), Response("y", high=1)], [0.1, 0.5])
    grid = np.stack(np.meshgrid(np.linspace(0, 0.5, 11), np.linspace(0.2, 0.8, 13)), axis=-1).reshape(-1, 2)
    X, agent = np.vstack([[plant.safe_start] * 4, random.permutation(grid)]), gpenv.make_agent("safe-al", plant)
    agent.update(X, random.normal(X[:, [0, 0]] * [1, 0.3], 0.002))
    agent.update([0.52, 0.5], [np.nan, np.nan], info={"label": -1})
    return agent


def test_it_keeps_clear_of_a_failure_and_stays_behind_the_wall_that_this_marks(random):
    agent = after_a_failure(random)
    assert 0.39 < agent.best(maximize="gain", at={"b": 0.5})[0] < 0.48
    assert agent.best(maximize="gain", at={"b": 0.75})[0] < 0.495 and agent.is_safe([0.5, 0.75])


@pytest.mark.parametrize("name", ["safe-al", "safe-opt", "sobol"])
def test_it_passes_the_guards_of_a_step_at_a_smaller_risk(name, random):
    plant = Plant([Input("x", 0, 1)], [Response("margin", low=0)], [0])
    agent = gpenv.make_agent(name, plant, **({"minimize": "margin"} if name == "safe-opt" else {}))
    x = np.append(np.zeros(3), np.arange(0, 0.3, 0.01))
    agent.update(x, random.normal(1 - 3 * x, 0.03))
    best = agent.best(minimize="margin")
    assert 0.25 < best <= GRID[agent.branches.first.safe_set.admits(GRID)].max() + 0.0005
    assert best < GRID[agent.is_safe(GRID)].max() - 0.02


def test_a_value_off_a_grid_stands_for_the_nearest_step(surveyed):
    agent = surveyed(a={"step": 0.025})
    assert agent.best(minimize="loss", at={"a": 0.33})[0] == pytest.approx(0.325)
    assert agent.map(minimize="loss", over={"a": [0.12, 0.13, 0.26]})["a"].tolist() == pytest.approx([0.125, 0.25])


def test_a_logarithmic_input_with_a_step_moves():
    plant = Plant([Input("gain", 1, 1000, log=True, step=1)], [Response("y", high=60)], [20])
    agent = gpenv.make_agent("safe-al", plant, budget=25)
    env = gpenv.FunctionEnv(plant, lambda x: env.np_random.normal(x, 0.2))
    gains = gpenv.run(env, agent).inputs
    assert np.all(gains % 1 == 0) and gains.min() < 10 and 40 < gains.max() <= 60


def test_a_shorter_warning_never_accepts_more(random):
    plant = Plant([Input("a", 0, 1), Input("b", 0, 1)], [Response("y", high=1)], [0.5, 0.5])
    X = np.vstack([[plant.safe_start] * 4, random.uniform(0.1, 0.9, (25, 2))])
    y, points = random.normal(0.8 * np.linalg.norm(X - 0.5, axis=1), 0.01), random.random((4000, 2))

    def accepted(warning):
        agent = gpenv.make_agent("safe-al", plant, warning=warning)
        agent.update(X, y)
        return agent.is_safe(points)

    usual, short, shortest = map(accepted, (0.1, 0.05, 0.026))
    assert not np.any(short & ~usual) and not np.any(shortest & ~short)
    in_gaps = np.linalg.norm(points[:, None] - X, axis=2).min(axis=1) > 0.1
    assert usual[in_gaps].any() and not shortest[in_gaps].any()


@pytest.mark.slow
def test_the_noise_of_the_sinc_seldom_raises_an_alarm():
    env = gpenv.make_env("sinc")
    runs = [gpenv.run(env, gpenv.make_agent("safe-al", env.unwrapped.plant, seed=seed), seed) for seed in range(5)]
    assert not any(run.violations for run in runs) and sum(run.miscalibrated for run in runs) <= 1
