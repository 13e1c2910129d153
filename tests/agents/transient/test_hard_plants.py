"""Plants that heat themselves, follow the rate of their input, or give no warning; and steady states."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpenv
from gpenv.safety import Outlook
from gpenv_agents.transient.trajectories import Bezier, Point


def simulated(respond, high, noise):
    """An env with one input in [0, 1], whose response is a function of all inputs so far."""
    plant = gpenv.Plant([gpenv.Input("u", 0, 1, max_rate=0.05)], [gpenv.Response("y", high=high)], [0], dt=1)
    past = [0.0] * 100

    def measure(u):
        past.append(u[0])
        return env.np_random.normal(respond(past), noise)

    env = gpenv.FunctionEnv(plant, measure, truth=lambda _: respond(past))
    return env


def lagged(past):
    return np.dot(past[-40:], 0.2 * 0.8 ** np.arange(39, -1, -1))


def rough(past):
    """A surface over the input and its change in three samples, which no index of the two explains."""
    return 0.4 * np.sin(9 * past[-1]) + 8 * (past[-1] - past[-4]) * np.cos(7 * past[-1])


@pytest.mark.slow
def test_a_reactor_that_heats_itself_is_kept_from_igniting():
    env = gpenv.make_env("cstr")
    result = gpenv.run(env, gpenv.make_agent("bezier-al", env.unwrapped.plant, budget=60))
    assert result.violations == 0 and not result.miscalibrated and result.targets.reached.mean() > 0.6
    assert result.responses.max() < 340


@pytest.mark.slow
@pytest.mark.parametrize("name", ["van-de-vusse", "junction", "pendulum", "dead-zone"])
def test_the_limits_are_kept_and_half_of_the_targets_are_reached(name):
    env = gpenv.make_env(name)
    run = gpenv.run(env, gpenv.make_agent("bezier-al", env.unwrapped.plant, budget=15))
    assert run.violations == 0 and run.targets.reached.mean() >= 0.5


@pytest.mark.slow
def test_a_plant_that_sticks_is_explored_by_whole_plans():
    env = gpenv.make_env("dead-zone")
    agent = gpenv.make_agent("bezier-al", env.unwrapped.plant, budget=60, seed=11)
    env.reset(seed=11)
    while len(plan := agent.plan()):
        agent.update(plan, [env.step(action)[0] for action in plan])
    assert agent.targets.reached.mean() > 0.9


@pytest.mark.slow
def test_a_rough_plant_gets_a_surface_and_is_visited_gently(tmp_path):
    env = simulated(rough, high=1, noise=0.005)
    agent = gpenv.make_agent("bezier-al", env.plant, budget=7)
    result = gpenv.run(env, agent, out=tmp_path)
    assert gpenv.load_run(tmp_path).rebuild_agent().playback.memory == agent.playback.memory
    assert Outlook(agent.history, agent.new_model, delta=0.1, budget=7).model.surfaces
    assert result.violations == 0 and result.targets.reached.mean() > 0.7


def test_a_gentle_visit_has_the_targets_rate_only_as_it_arrives():
    plant = simulated(rough, high=1, noise=0).plant
    path = Bezier(plant).gentle_visit(Point(np.array([0.6]), np.array([-0.04])))[:, 0]
    changes = np.diff(path, prepend=0)
    (arrival,) = np.flatnonzero(abs(changes) > 0.0063)
    assert_allclose([path[arrival], changes[arrival], path[-1]], [0.6, -0.04, 0])


def test_a_sharp_peak_on_a_long_path_is_examined():
    env = simulated(lambda past: 10 * (past[-1] - past[-2]), high=0.22, noise=0.002)
    u = np.append(np.zeros(30), 0.4 * np.sin(np.arange(1200) / 25) ** 2)
    agent = gpenv.make_agent("bezier-al", env.plant)
    env.reset(seed=0)
    agent.update(u, [env.step([each])[0] for each in u])
    slow = np.minimum(np.arange(1, 600), np.arange(598, -1, -1))[:, None] / 2000
    assert agent.why_not(slow) == []
    for row in range(200, 204):
        peaked = slow.copy()
        peaked[row:, 0] += np.linspace(0.045, 0, len(slow) - row)
        assert agent.why_not(peaked) != []


@pytest.mark.slow
def test_the_valve_is_held_and_its_band_has_the_steady_force():
    env = gpenv.make_env("valve")
    agent = gpenv.make_agent("bezier-al", env.unwrapped.plant, budget=60, seed=8)
    result = gpenv.run(env, agent, seed=8)
    voltages, counts = np.unique(result.inputs, return_counts=True)
    assert result.violations == 0 and voltages[counts > 500].max() > 11
    quiet = gpenv.make_env("valve", parameters={"force_noise": 0}).unwrapped
    for voltage in (6, 9, 11.6):
        ramp = np.minimum(1 + 0.4 * np.arange(1500), voltage)
        quiet.reset(seed=0)
        force = [quiet.apply(np.array([u])).responses[0] for u in ramp][-1]
        mean, std = agent.models["force"].simulate(ramp, return_std=True)
        assert abs(mean[-1] - force) < 2 * std[-1] < 0.08


@pytest.mark.slow
@pytest.mark.parametrize("jump", [0, 1])
def test_the_self_check_tells_a_run_that_broke_a_limit_from_one_that_did_not(jump):
    env = simulated(lambda past: lagged(past) / 2 + jump * (lagged(past) > 0.2), high=1, noise=0.005)
    result = gpenv.run(env, gpenv.make_agent("bezier-al", env.plant, budget=6, stop_on_violation=True))
    assert (result.violations > 0) == result.miscalibrated == bool(jump)


def test_a_surprise_far_from_the_limit_is_no_alarm_but_a_violation_on_the_way_home_is():
    agent = gpenv.make_agent("ramp", simulated(lagged, high=1, noise=0).plant)
    agent.update([0.0], [0.3], info={"forecast": [[1.0], [0.01]]})
    assert agent.history.surprises[0] > 20 and not agent.miscalibrated
    agent.update([0.0], [1.1], info={"forecast": np.nan})
    assert agent.history.alarms.tolist() == [False, True]


@pytest.mark.slow
def test_a_long_dead_time_is_found_and_breaks_no_limit():
    env = simulated(lambda past: lagged([0.0] * 40 + past[:-200]), high=0.4, noise=0.002)
    agent = gpenv.make_agent("bezier-al", env.plant, budget=10)
    assert gpenv.run(env, agent).violations == 0 and agent.spent >= 4
    assert 150 < Outlook(agent.history, agent.new_model, delta=0.1, budget=10).model.delays[0] <= 200
