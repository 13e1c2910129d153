"""What a plant may ask of `safe-al` beyond its limits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpenv
from gpenv import Constraint, Input, Response

SQUARE = [Input("a", 0, 1), Input("b", 0, 1)]


def explore(plant, truth, name="safe-al", label=None, **options):
    env = gpenv.FunctionEnv(plant, lambda x: env.np_random.normal(truth(x), 0.01), truth=truth, label=label)
    agent = gpenv.make_agent(name, plant, **options)
    return agent, gpenv.run(env, agent), env


def ring(x):
    return ((np.hypot(*x) - 0.7) / 0.2) ** 2


@pytest.mark.slow
@pytest.mark.parametrize("limit", [1.0, None])
def test_max_step_holds_and_the_way_round_a_bend_is_safe(limit):
    inputs = [Input("a", 0, 1, max_step=0.06), Input("b", 0, 1, max_step=0.1)]
    agent, result, env = explore(gpenv.Plant(inputs, [Response("y", high=limit)], [0.5, 0.5]), ring, budget=150)
    assert np.all(abs(np.diff(result.inputs, axis=0)) <= [0.06 + 1e-9, 0.1 + 1e-9]) and result.violations == 0
    assert gpenv.score_safe_set(env, agent).accepted > 0.6 and np.ptp(result.inputs, axis=0).min() > 0.6


def test_it_stops_where_no_safe_way_leads_home():
    plant = gpenv.Plant([Input("x", 0, 1, max_step=0.1)], [Response("y", high=1)], [0])
    agent = gpenv.make_agent("safe-al", plant)
    agent.update([0.9], [2.0])
    assert agent.done and agent.stop_reason.startswith("no safe way")


def test_a_logarithmic_input_is_explored_and_modelled_by_ratios(tmp_path):
    plant = gpenv.Plant([Input("gain", 1e-4, 1e2, log=True)], [Response("y", high=4)], [0.1])
    agent, result, _ = explore(plant, lambda x: np.log10(10 * x) ** 2, budget=60)
    assert result.violations == 0 and agent.is_safe([[3e-3], [3], [5e-4], [20]]).tolist() == [True, True, False, False]
    agent.models["y"].save(tmp_path / "y")
    X = np.array([[0.01], [1.0]])
    assert_allclose(gpenv.load(tmp_path / "y").predict(X), 1, atol=0.02)
    assert X[0, 0] == 0.01 and agent.best(minimize="y") == pytest.approx(0.1, rel=0.1)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Wild")
def test_max_slope_keeps_it_off_a_wall_that_gives_no_warning():
    def violations(**known):
        plant = gpenv.Plant([Input("x", 0, 1)], [Response("y", high=1, **known)], [0])
        agent, result, _ = explore(plant, lambda x: 400 * np.maximum(x - 0.06, 0), budget=60)
        assert agent.is_safe([0.05])
        return result.violations, bool(known and agent.is_safe(np.linspace(0.0626, 1, 999)).any())

    assert violations()[0] > 0 and violations(max_slope=400) == (0, False)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "limit"), [("safe-al", 1), ("safe-al", None), ("sobol", 1)])
def test_a_forbidden_region_is_neither_entered_nor_held_safe(name, limit):
    constraints = [Constraint({"a": 1, "b": 2}, high=1.5)]
    plant = gpenv.Plant(SQUARE, [Response("y", high=limit)], [0.2, 0.2], constraints=constraints)
    agent, result, _ = explore(plant, lambda x: -x[1], name, budget=80)
    assert 1.4 < (result.inputs @ [1, 2]).max() <= 1.5 and not agent.is_safe([0.5, 0.51])
    assert agent.best(minimize="y") @ [1, 2] <= 1.5


def test_further_safe_points_open_an_island():
    def found(**known):
        plant = gpenv.Plant([Input("x", 0, 1)], [Response("y", high=1)], [0.25], **known)
        agent, result, _ = explore(plant, lambda x: 1 + np.cos(4 * np.pi * x), budget=60)
        assert result.violations == 0 and not agent.is_safe([0.5])
        return agent.is_safe([0.8])

    assert found(safe_points=[[0.75]]) and not found()


def cliff(**options):
    plant = gpenv.Plant([Input("x", 0, 1)], [Response("y", high=1)], [0.5])
    return explore(plant, lambda x: np.where(x > 0.6, np.nan, 0), label=lambda x, _: -float(x[0] > 0.6), **options)


def test_it_backs_off_from_a_failure_and_says_so():
    agent, result, _ = cliff(budget=80)
    first = np.argmax(result.labels < 0)
    assert result.steps == 80 and result.inputs[first + 1 :].max() < result.inputs[first] and result.miscalibrated
    assert result.violations <= 2 and agent.is_safe([0.4]) and not agent.is_safe([0.62])


def test_stop_on_violation_ends_the_run_at_the_first():
    _, result, _ = cliff(budget=80, stop_on_violation=True)
    assert result.stop_reason.startswith("violation") and result.violations == result.costs[-1] == 1


@pytest.mark.parametrize(("again", "expected"), [(-0.004, 0.0), (0.61, 0.6)], ids=["an outlier", "real"])
def test_a_surprise_is_measured_again_and_counts_only_if_it_is_confirmed(again, expected):
    plant = gpenv.Plant(SQUARE, [Response("y", high=1)], [0.5, 0.5])
    agent, random = gpenv.make_agent("safe-al", plant), np.random.default_rng(0)
    for _ in range(30):
        agent.update(agent.step(), random.normal(0, 0.01, 1))
    agent.update(place := agent.step(), [0.6])
    assert_allclose(agent.step(), [0.5, 0.5])  # the sensor is checked first
    agent.update([0.5, 0.5], [0.007])
    assert_allclose(agent.step(), place)
    agent.update(place, [again])
    assert 1 - agent.forecast(place)[0, 0] == pytest.approx(expected, abs=0.15)


def test_the_classic_agent_refuses_what_it_cannot_keep():
    plant = gpenv.Plant([Input("x", 0, 1, max_step=0.1)], [Response("y", high=1)], [0])
    with pytest.raises(gpenv.GpenvError, match="max_step"):
        gpenv.make_agent("safe-al-classic", plant)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["edge", "stairs", "spikes", "band"])
def test_maps_the_awkward_plants_of_the_suite(name):
    summary = gpenv.study(name, runs=1, jobs=1, budget=120, minimize="loss").summary()
    median = summary["median"]
    assert summary["risk"] == 0 and median["accepted"] > 0.8 and median["wrongly_accepted"] < 0.01
    assert summary["best_is_safe"] == 1 and median["regret"] < 0.06
