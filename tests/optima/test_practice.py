"""Optima in a corner of many limits, behind a wall of failures, and with inputs that are off."""

import itertools

import numpy as np
import pytest
from scipy import special

import gpenv
from gpenv_agents.stationary import walk

SLOPES = np.random.default_rng(0).uniform(0.2, 1, (4, 6))


def corner_env():
    """The sum of six inputs is to be large, under four linear limits."""
    inputs = [gpenv.Input(f"x{k}", 0, 1) for k in range(6)]
    limits = [gpenv.Response(f"y{k}", high=1) for k in range(4)]
    plant = gpenv.Plant(inputs, [gpenv.Response("sum"), *limits], [0.15] * 6)
    env = gpenv.FunctionEnv(plant, lambda x: env.np_random.normal([x.sum(), *SLOPES @ x], 0.005))
    return env


@pytest.mark.slow
def test_it_walks_along_the_limits_to_their_corner(monkeypatch):
    from scipy import optimize

    def regret():
        env = corner_env()
        agent = gpenv.make_agent("safe-opt", env.plant, maximize="sum", budget=95)
        gpenv.run(env, agent)
        assert np.all(agent.history.inputs @ SLOPES.T < 1)
        return (most - agent.best().sum()) / (most - 0.9)

    most = -optimize.linprog(-np.ones(6), SLOPES, np.ones(4), bounds=(0, 1)).fun
    walked = regret()
    monkeypatch.setattr(walk, "suits", lambda *_: False)
    assert walked < 0.05 and walked < regret() / 2


def chance(X):
    """It rises from 5 to 95% within 2% of the box, across a wall that lies askew."""
    return special.ndtr((np.atleast_2d(X) @ [0.8, 0.6] - 0.7) / 0.006)


def flame_env():
    plant = gpenv.Plant(
        [gpenv.Input(name, 0, 1) for name in "ab"], [gpenv.Response("cost"), gpenv.Response("heat", high=9)], [0.3, 0.3]
    )

    def measure(x):
        if env.np_random.random() < chance(x)[0]:
            return [np.nan, np.nan]
        return env.np_random.normal([np.sum((x - 0.8) ** 2), x.sum()], 0.005)

    env = gpenv.FunctionEnv(plant, measure, label=lambda x, y: -float(np.isnan(y[0])))
    return env


@pytest.mark.slow
def test_it_spends_few_failures_and_answers_clear_of_them():
    failures, answers = [], []
    for seed in range(3):
        env = flame_env()
        agent = gpenv.make_agent("safe-opt", env.plant, minimize="cost", budget=40, seed=seed)
        gpenv.run(env, agent, seed)
        failures.append(np.count_nonzero(agent.history.labels < 0))
        answers.append(agent.best())
    assert 1 <= np.median(failures) <= 3 and chance(answers).max() < 0.01 and np.min(np.dot(answers, [0.8, 0.6])) > 0.6


def test_the_chance_of_failure_is_that_of_a_wall_or_of_a_spot():
    plant, grid = flame_env().plant, np.array(list(itertools.product(np.linspace(0.2, 0.6, 9), repeat=2)))
    for failed, beside in (([0.65, 0.4], (0.3, 1.0)), ([0.425, 0.425], (0.0, 0.01))):
        agent = gpenv.make_agent("safe-opt", plant, minimize="cost")
        agent.update(grid, np.ones(grid.shape))
        assert not agent.failure_chance([failed]).any()
        agent.update(failed, [np.nan, np.nan], info={"label": -1})
        there, aside, at_start = agent.failure_chance([failed, np.add(failed, [0.02, 0.12]), plant.safe_start])
        assert there > 0.3 and beside[0] <= aside <= beside[1] and at_start < 1e-3
    with pytest.raises(gpenv.GpenvError, match="stationary"):
        gpenv.make_agent("bezier-al", gpenv.make_env("valve").unwrapped.plant).failure_chance([[1.0]])


def test_an_answer_stays_safe_with_all_inputs_off_by_their_tolerances():
    grid, answers = np.array([[0.1, 0.1]] * 4 + list(itertools.product(np.linspace(0, 0.7, 12), repeat=2))), []
    for tolerance in (None, 0.05):
        inputs = [gpenv.Input(name, 0, 1, tolerance=tolerance) for name in "ab"]
        plant = gpenv.Plant(inputs, [gpenv.Response("gain"), gpenv.Response("sum", high=1)], [0.1, 0.1])
        agent = gpenv.make_agent("safe-al", gpenv.Plant.from_dict(plant.to_dict()))
        X = grid[grid.sum(axis=1) < 0.99]
        agent.update(X, np.random.default_rng(0).normal(np.c_[X.prod(axis=1), X.sum(axis=1)], 0.002))
        answers.append(agent.best(maximize="gain").sum())
    assert 0.92 < answers[0] < 1 and 0.8 < answers[1] < 0.9


@pytest.mark.parametrize(
    ("tolerance", "options", "cause"),
    [(-1, {}, "from 0 to under"), (0.1, {"dt": 1}, "serves stationary"),
     (0.1, {"constraints": [gpenv.Constraint({"a": 1, "b": 1}, 1, 1)]}, "part of a mixture")],
)  # fmt: skip
def test_a_tolerance_that_cannot_be_kept_is_refused(tolerance, options, cause):
    with pytest.raises(gpenv.GpenvError, match=cause):
        inputs = [gpenv.Input(name, 0, 1, tolerance=tolerance) for name in "ab"]
        gpenv.Plant(inputs, [gpenv.Response("y")], [0.5, 0.5], **options)
