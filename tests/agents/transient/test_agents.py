import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpenv

AGENTS = ["bezier-al", "ramp", "bezier-al-classic", "ramp-classic"]
VALVE = gpenv.make_env("valve").unwrapped.plant


def assert_within_bounds(plant, inputs):
    (fall, rise), changes = plant.max_changes, np.diff(inputs, axis=0, prepend=[plant.safe_start])
    assert np.all((plant.low <= inputs) & (inputs <= plant.high))
    assert np.all((-fall - 1e-9 <= changes) & (changes <= rise + 1e-9))


def two_lags():
    """Two inputs with unequal rates, and three limits."""
    inputs = [gpenv.Input("a", -1, 1, max_rate=(0.2, 0.1)), gpenv.Input("b", 0, 1, max_rate=0.1)]
    plant = gpenv.Plant(inputs, [gpenv.Response("p", -0.5, 0.5), gpenv.Response("q", high=0.5)], [0, 0], dt=1)
    state = np.zeros(2)

    def measure(u):
        state[:] += (u - state) / [20, 40]
        return env.np_random.normal(state, 0.002)

    env = gpenv.FunctionEnv(plant, measure, lambda _: state.fill(0), lambda _: state)
    return env


def until(condition, name="bezier-al"):
    """An agent on the valve in the middle of a run, and its env."""
    env, agent = gpenv.make_env("valve"), gpenv.make_agent(name, VALVE)
    obs, _ = env.reset(seed=0)
    while not condition(agent):
        obs = env.step(action := agent.step(obs))[0]
        agent.update(action, obs)
    return agent, env


def rising(agent):
    pending = agent.playback.pending[:, 0]
    return len(pending) > 9 and pending[8] > pending[0] + 1 > 5


@pytest.mark.slow
@pytest.mark.parametrize("name", AGENTS[:2])
def test_goes_far_past_the_valves_stationary_limit(name):
    agent = gpenv.make_agent(name, VALVE, budget=50, seed=1)
    result = gpenv.run(gpenv.make_env("valve"), agent, seed=1)
    assert result.violations == 0 and result.inputs.max() > 18 and result.targets.reached.mean() > 0.8
    assert_array_equal(result.targets.reached, agent.targets.reached)


@pytest.mark.slow
def test_whole_plans_are_safe_without_the_monitor_and_end_at_rest():
    env = two_lags()
    agent = gpenv.make_agent("bezier-al", env.plant, budget=20)
    env.reset(seed=0)
    while len(plan := agent.plan()):
        assert_array_equal(plan, agent.plan())
        assert_array_equal(plan[-2:], [env.plant.safe_start] * 2)
        steps = [env.step(action) for action in plan]
        assert not any(step[4]["cost"] for step in steps)
        agent.update(plan, [step[0] for step in steps])
    assert agent.spent >= 15 and abs(agent.history.inputs).max(axis=0).min() > 0.8


@pytest.mark.slow
@pytest.mark.parametrize(("name", "model"), list(zip(AGENTS, ["dtc-me", "exact", "exact", "dtc-me"], strict=True)))
def test_every_agent_keeps_the_box_and_the_rates_and_repeats_by_its_seed(name, model):
    env = two_lags()
    runs = [gpenv.run(env, gpenv.make_agent(name, env.plant, budget=2, model=model)) for _ in range(2)]
    assert_within_bounds(env.plant, runs[0].inputs)
    assert_array_equal(runs[0].inputs, runs[1].inputs)
    assert runs[0].targets.reached.any()
    assert_array_equal(runs[0].inputs[-1], env.plant.safe_start)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "reading", "through"),
    [
        ("bezier-al", np.nan, "step"),
        ("bezier-al", np.nan, "update"),
        ("bezier-al", 4.95, "step"),
        ("ramp-classic", np.nan, "step"),
        ("ramp-classic", 5.01, "step"),
    ],
)
def test_a_missing_or_alarming_reading_sends_it_home_at_full_speed(name, reading, through):
    agent, _ = until(rising, name)
    if through == "update":
        agent.update(agent.step(), [reading])
    else:
        agent.step([reading])
    way = np.append(agent.playback.position, agent.plan())
    assert np.all(np.diff(way) <= 0) and np.argmax(way == 1) == np.ceil((way[0] - 1) / 0.4)


@pytest.mark.slow
def test_it_stays_home_while_the_sensor_is_dead_and_then_stops():
    agent, _ = until(rising)
    known = len(agent.history)
    while not agent.done:
        agent.update(agent.step([np.nan]), [np.nan])
    assert agent.stop_reason.startswith("no healthy reading") and np.all(agent.history.inputs[known + 50 :] == 1)


@pytest.mark.slow
def test_a_rebuilt_agent_keeps_its_targets_and_goes_on_safely(tmp_path):
    env = gpenv.make_env("valve")
    gpenv.run(env, gpenv.make_agent("bezier-al", VALVE, budget=3), out=tmp_path / "run")
    agent = gpenv.load_run(tmp_path / "run").rebuild_agent(budget=6)
    assert agent.targets.reached.tolist() == [True] * 3 + [False] * 3
    assert gpenv.run(env, agent, seed=1).violations == 0 and agent.spent > 4


@pytest.mark.slow
def test_the_classic_agent_breaks_the_limit():
    assert gpenv.run(gpenv.make_env("valve"), gpenv.make_agent("bezier-al-classic", VALVE, budget=30)).violations


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: dataclasses.replace(VALVE, dt=None), "dt"),
        (lambda: gpenv.make_agent("ramp", dataclasses.replace(VALVE, inputs=[gpenv.Input("u", 0, 9)])), "max_rate"),
        (lambda: gpenv.make_agent("ramp", gpenv.make_env("sinc").unwrapped.plant), "serves dynamic plants"),
        (lambda: gpenv.make_agent("safe-al", VALVE), "serves stationary plants"),
        (lambda: gpenv.make_agent("bezier-al", VALVE).is_safe([[1]]), "Only a stationary plant"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(mistake, message):
    with pytest.raises(gpenv.GpenvError, match=message):
        mistake()


def test_it_does_not_return_to_where_a_measurement_failed():
    plant = gpenv.Plant([gpenv.Input("u", 0, 1, max_rate=0.1)], [gpenv.Response("y", high=5)], [0.1], dt=0.1)
    env = gpenv.FunctionEnv(plant, lambda u: env.np_random.normal(u, 0.01), label=lambda u, y: -1.0 * (u[0] > 0.3))
    result = gpenv.run(env, gpenv.make_agent("bezier-al", plant, budget=20))
    assert np.count_nonzero(np.diff(result.labels) < 0) == 1 and result.targets.reached.any()
