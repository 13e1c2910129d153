import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpenv


def optimized(env, budget=35, seed=0, **goal):
    agent = gpenv.make_agent("safe-opt", env.unwrapped.plant, budget=budget, seed=seed, **goal)
    run = gpenv.run(env, agent, seed)
    assert run.violations == 0 and run.steps == budget
    return agent


def loss_of(env, agent):
    return env.truth(agent.best())[0, 0]


@pytest.mark.slow
def test_it_closes_in_on_an_optimum_at_the_limit_and_measures_it(bowl):
    agent = optimized(env := bowl(), minimize="loss")
    assert 0.18 < loss_of(env, agent) < 0.195 and agent.was_measured(agent.best())

    mapper = gpenv.make_agent("safe-al", env.plant, budget=35)
    gpenv.run(env, mapper, 0)
    assert env.truth(mapper.best(minimize="loss"))[0, 0] > 0.2


@pytest.mark.slow
def test_it_maximizes_an_objective_that_is_itself_limited(bowl):
    assert 1.17 < optimized(bowl(), maximize="heat").best().sum() < 1.2


def test_with_no_limit_it_goes_to_the_free_optimum(bowl):
    assert_allclose(optimized(bowl(heat=None), 20, minimize="loss").best(), [0.9, 0.9], atol=0.05)


@pytest.mark.slow
def test_an_objective_may_be_missing_in_some_rows(bowl):
    env, gaps = bowl(), itertools.cycle([np.nan, 0, 0])
    patchy = gpenv.FunctionEnv(env.plant, lambda x: env.step(x)[0] + [next(gaps), 0, 0])
    env.reset(seed=0)
    assert loss_of(env, optimized(patchy, minimize="loss")) < 0.2


def test_an_objective_that_is_never_measured_leaves_it_safe_and_is_named(bowl):
    env = bowl()
    agent = optimized(gpenv.FunctionEnv(env.plant, lambda x: env.truth(x)[0] + [np.nan, 0, 0]), 12, minimize="loss")
    with pytest.raises(gpenv.GpenvError, match="loss"):
        agent.best()


def test_a_constant_objective_makes_it_explore(bowl):
    env = bowl()
    agent = optimized(gpenv.FunctionEnv(env.plant, lambda x: [1.0, x.sum(), 0.0]), 20, minimize="loss")
    assert np.ptp(agent.history.inputs, axis=0).min() > 0.1 and agent.is_safe(agent.best())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("plant", "least"),
    [
        ({"a": {"max_step": 0.04}}, 0.18),
        ({"a": {"low": 0.05, "log": True}}, 0.18),
        ({"constraints": [gpenv.Constraint({"a": 1}, high=0.4)]}, 0.26),
        ({"safe_points": [[0.5, 0.4]]}, 0.18),
    ],
    ids=["max_step", "log", "constraint", "safe_points"],
)
def test_it_keeps_all_that_a_plant_states(bowl, plant, least):
    agent = optimized(env := bowl(**plant), minimize="loss")
    assert least < loss_of(env, agent) < least + 0.025 and agent.was_measured(agent.best())
    assert abs(np.diff(agent.history.inputs[:, 0])).max() <= (env.plant.inputs[0].max_step or 1) + 1e-9


@pytest.mark.slow
@pytest.mark.parametrize(
    ("goal", "expected"),
    [
        ({"minimize": "loss", "where": {"a": 0.35}}, [0.35, 0.85]),
        ({"minimize": "loss", "where": {"heat": (None, 0.9)}}, [0.45, 0.45]),
        ({"minimize": "heat", "where": {"flow": 0.25}}, [0.5, 0.5]),
    ],
    ids=["input", "range", "value"],
)
def test_it_measures_for_its_conditions(bowl, goal, expected):
    agent = optimized(bowl(), **goal)
    assert_allclose(agent.best(), expected, atol=0.05)
    assert_allclose(agent.history.inputs[-1], agent.best(), atol=0.03)


@pytest.mark.slow
def test_conditions_that_nothing_safe_meets_end_in_a_message_and_no_violation(bowl):
    agent = optimized(bowl(), 25, minimize="loss", where={"flow": 0.8})
    with pytest.raises(gpenv.GpenvError, match=r"meets where: flow = 0\.8"):
        agent.best()


@pytest.mark.slow
def test_it_answers_other_questions_too(bowl):
    agent = optimized(bowl(), minimize="loss", where={"heat": (None, 0.9)})
    assert_allclose(agent.best(at={"a": 0.4}), [0.4, 0.5], atol=0.01)
    assert agent.best(minimize="heat").sum() <= 0.4


@pytest.mark.slow
def test_with_budget_to_spare_it_finds_a_deeper_valley():
    def loss(x):
        return -np.exp(-(((x - 0.2) / 0.08) ** 2)) - 2 * np.exp(-(((x - 0.7) / 0.08) ** 2))

    plant = gpenv.Plant([gpenv.Input("x", 0, 1)], [gpenv.Response("loss"), gpenv.Response("heat", high=0.9)], [0.15])
    env = gpenv.FunctionEnv(plant, lambda x: env.np_random.normal([loss(x[0]), x[0]], 0.005))
    assert_allclose(optimized(env, 50, minimize="loss").best(), 0.7, atol=0.01)


@pytest.mark.slow
def test_it_measures_for_a_front(bowl):
    X = optimized(bowl(), 50, minimize=["heat", "loss"]).front()
    assert X[0].sum() < 0.05 and 1.15 < X[-1].sum() < 1.2 and abs(X[:, 0] - X[:, 1]).max() < 0.12


@pytest.mark.slow
def test_it_measures_for_a_map(bowl):
    rows = optimized(bowl(), 50, minimize="loss", over={"a": [0.1, 0.5, 0.9]}).map()
    assert_allclose(rows["b"], [0.9, 0.68, 0.28], atol=0.05)
    assert (rows["a"] + rows["b"]).max() < 1.2


@pytest.mark.slow
@pytest.mark.parametrize("goal", [{"minimize": ["heat", "loss"]}, {"minimize": "loss", "over": {"flow": [0.1, 0.2]}}])
def test_a_rebuilt_agent_keeps_its_goal_and_its_choices(bowl, goal, tmp_path):
    env = bowl()
    agent = gpenv.make_agent("safe-opt", env.plant, budget=12, **goal)
    gpenv.run(env, agent, 0, out=tmp_path / "run")
    rebuilt, agent.budget = gpenv.load_run(tmp_path / "run").rebuild_agent(budget=30), 30
    assert rebuilt.goal.arguments() == goal
    assert_allclose(rebuilt.step(), agent.step(), atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["pid-resonant", "engine"])
def test_it_keeps_the_limits_and_finds_the_optimum_of_ordinary_plants(name):
    budget = 15 * len(gpenv.make_env(name).unwrapped.plant.inputs) + 5
    summary = gpenv.study(name, "safe-opt", runs=1, jobs=1, budget=budget, minimize="loss", seed=100).summary()
    assert summary["risk"] == 0 and summary["best_is_safe"] == 1 and summary["median"]["regret"] < 0.02
