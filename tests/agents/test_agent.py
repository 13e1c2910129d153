import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpenv

ENGINE = gpenv.Plant(
    [gpenv.Input("speed", 1000, 6000), gpenv.Input("load", 0, 100)],
    [gpenv.Response("fuel"), gpenv.Response("exhaust", high=880)],
    [2000, 20],
)


class Scripted(gpenv.Agent):
    plant_kinds = ("stationary", "dynamic")

    def __init__(self, plant, rows=((2000, 20),), **options):
        super().__init__(plant, **options)
        self.rows, self.plans = rows, 0

    def plan(self):
        self.plans += 1
        return self.rows


@pytest.fixture
def informed(random):
    """An agent that has seen the engine, whose limit is at a load of 60 and whose fuel is least beyond it."""
    agent, X = gpenv.make_agent(Scripted, ENGINE), ENGINE.from_unit(random.random((100, 2)))
    fuel = ((X[:, 0] - 4000) / 1000) ** 2 + ((X[:, 1] - 90) / 50) ** 2
    agent.update(X, np.column_stack([fuel, 580 + 5 * X[:, 1]]) + random.normal(size=(100, 2)) * [0.001, 1])
    return agent


def test_only_update_adds_data_and_a_plan_is_made_once():
    agent = gpenv.make_agent(Scripted, ENGINE, budget=2)
    assert_array_equal([agent.step(None), agent.step([1, 2])], [[2000, 20]] * 2)
    assert (agent.done, agent.stop_reason, agent.plans, len(agent.history)) == (False, None, 1, 0)
    agent.update([2100, 21], [1, np.nan])
    agent.update([2000, 20], [1, 700], 0.0, False, True, {"label": 1.0})
    assert agent.done and agent.history.inputs[0].tolist() == [2100, 21]
    assert agent.history.healthy.tolist() == [False, True]
    with pytest.raises(gpenv.GpenvError, match=r"done.*budget"):
        agent.step(None)


@pytest.mark.parametrize(
    ("rows", "message"),
    [([[np.nan, 20]], "NaN"), ([[999, 20]], "leaves the box"), ([[1, 2, 3]], "shape"), ([], "no plan"), (None, "NaN")],
)
def test_a_bad_plan_never_becomes_an_action(rows, message):
    with pytest.raises(gpenv.GpenvError, match=message):
        gpenv.make_agent(Scripted, ENGINE, rows=rows).step(None)


@pytest.mark.parametrize(
    ("action", "obs", "message"),
    [
        ([1], [1, 2], "action has shape"),
        ([1, np.nan], [1, 2], "NaN"),
        ([1, 2], [1], "obs has shape"),
        ([1, 2], [1, np.inf], "infinity"),
        ([[1, 2]] * 2, [1, 2], "2 rows"),
    ],
)
def test_a_bad_update_is_named_and_adds_nothing(action, obs, message):
    agent = gpenv.make_agent(Scripted, ENGINE)
    with pytest.raises(gpenv.GpenvError, match=message):
        agent.update(action, obs)
    assert not len(agent.history)


def test_on_a_dynamic_plant_a_plan_is_played_sample_by_sample_and_the_budget_counts_plans():
    plant = gpenv.Plant([gpenv.Input("u", 0, 9, max_rate=20)], [gpenv.Response("y")], [0], dt=0.1)
    result = gpenv.run(
        gpenv.FunctionEnv(plant, lambda u: u), gpenv.make_agent(Scripted, plant, rows=[[1], [2], [0]], budget=2)
    )
    assert (result.inputs[:, 0].tolist(), result.violations) == ([1, 2, 0] * 2, 0)
    with pytest.raises(gpenv.GpenvError, match="serves stationary plants"):
        gpenv.make_agent("safe-al", plant)


def test_models_predict_each_response_in_its_units_and_follow_the_data(informed):
    assert informed.models["exhaust"].step([3000, 80]) == pytest.approx(980, abs=2)
    informed.update([3000, 80], [np.nan, 980])
    assert [len(model.expansion().weights) for model in informed.models.values()] == [100, 101]
    with pytest.raises(gpenv.GpenvError, match="Did you mean 'fuel'"):
        informed.models["feul"]


def test_the_safe_set_fails_closed(informed):
    assert informed.is_safe([[3000, 30], [3000, 61], [3000, -1], [np.nan, 30]]).tolist() == [True, False, False, False]
    new = gpenv.make_agent(Scripted, ENGINE)
    assert not new.is_safe([2000, 20]).any()
    new.update([[2000, 20]] * 3, [[1, 700]] * 3)
    assert new.is_safe([[2000, 20], [5000, 90]]).tolist() == [True, False]


def test_the_best_point_is_safe_and_keeps_fixed_inputs(informed):
    free, fixed = informed.best(minimize="fuel"), informed.best(maximize="exhaust", at={"speed": 2000})
    assert_allclose(free, [4000, 59], rtol=0.08)
    assert fixed[0] == 2000 and 52 < fixed[1] < 60 and free[1] < 60
    for options, message in [
        ({}, "either"),
        ({"minimize": "fuel", "at": {"load": 90}}, "no point safe"),
        ({"minimize": "fuel", "at": {"sped": 1}}, "'speed'"),
    ]:
        with pytest.raises(gpenv.GpenvError, match=message):
            informed.best(**options)


@pytest.mark.parametrize("outside", [-3.01, 3.01])
def test_a_plan_past_either_side_of_the_box_is_not_played(outside, parabola):
    agent = type("Stray", (gpenv.Agent,), {"plan": lambda self: np.array([[outside]])})(parabola().plant)
    with pytest.raises(gpenv.GpenvError, match="leaves the box"):
        agent.step()
