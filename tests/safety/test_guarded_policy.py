"""A dynamic agent that says only what it wants, and the built-in ones under loads and with a backup."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpenv
from benchmarks import loops
from gpenv.safety import GuardedPolicy

VALVE = gpenv.make_env("valve").unwrapped.plant


class Square(GuardedPolicy):
    def act(self, obs):
        return self.plant.high if len(self.history) // 300 % 2 else self.plant.low


class Full(GuardedPolicy):
    def act(self, obs):
        return self.plant.high


@pytest.mark.slow
def test_it_is_watched_as_the_built_in_agents_are_and_ends_at_the_start():
    result = gpenv.run(gpenv.make_env("valve"), Square(VALVE, budget=1200))
    assert result.violations == 0 and result.responses.max() > 4.25 and len(result.inputs) == 1200
    assert_array_equal(result.inputs[-1], VALVE.safe_start)


def test_it_passes_the_kit():
    gpenv.testing.check_agent(Square)


def test_a_result_that_is_not_finite_gives_the_way_out_and_one_of_another_size_an_error():
    class Lost(GuardedPolicy):
        def act(self, obs):
            return [np.nan] if len(self.history) < 40 else [1, 2]

    agent = Lost(VALVE)
    with pytest.raises(gpenv.GpenvError, match=r"Lost\.act returned \[1, 2\]"):
        gpenv.run(gpenv.make_env("valve"), agent)
    assert_array_equal(agent.history.inputs, np.ones((40, 1)))


def played(agent, env, read=lambda row, obs: obs, label=lambda row: 0):
    """The samples over a limit."""
    obs, costs = env.reset(seed=0)[0], 0
    while not agent.done:
        action = agent.step(obs)
        obs, *_, info = env.step(action)
        obs, costs = read(len(agent.history), obs), costs + info["cost"]
        agent.update(action, obs, info={"label": label(len(agent.history))})
    return costs


@pytest.mark.slow
@pytest.mark.parametrize("make", [Full, lambda plant: gpenv.make_agent("bezier-al", plant)], ids=["own", "bezier-al"])
def test_a_frozen_sensor_takes_it_home_and_ends_the_run(make):
    agent = make(VALVE)
    costs = played(agent, gpenv.make_env("valve"), lambda row, obs: obs if row < 700 else agent.history.readings[-1])
    assert not costs and agent.stop_reason == "sensor fault" and agent.suspect == ["force"]
    assert agent.playback.at_start and len(agent.history) < 1000


def test_after_a_failure_it_stops_only_once_it_is_home():
    agent = Full(VALVE, stop_on_violation=True)
    played(agent, gpenv.make_env("valve"), label=lambda row: -(row == 300))
    assert agent.stop_reason.startswith("violation") and agent.playback.at_start
    assert agent.history.inputs[300] > 3 and len(agent.history) < 400


@pytest.mark.slow
def test_bezier_al_meets_a_load_that_its_safe_start_cannot_and_then_says_so():
    env = gpenv.make_env("sump", disturbance=1, disturbed_from=1500)
    agent = gpenv.make_agent("bezier-al", env.unwrapped.plant)
    assert not played(agent, env) and agent.stop_reason.startswith("disturbed")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["bezier-al", "ramp"])
def test_with_a_backup_an_unstable_plant_is_explored(name):
    env = loops.upright_pendulum(max_rate=20)
    agent = gpenv.make_agent(name, env.plant, budget=10, backup=loops.balance)
    result = gpenv.run(env, agent)
    assert result.violations == 0 and result.targets.reached.mean() >= 0.3


@pytest.mark.slow
def test_with_a_backup_and_no_readings_the_run_ends():
    env = loops.upright_pendulum(max_rate=20)
    agent = gpenv.make_agent("bezier-al", env.plant, backup=loops.balance)
    played(agent, env, lambda row, obs: obs if row < 5 else np.nan * obs)
    assert agent.stop_reason.startswith("no healthy reading")


def test_with_a_backup_the_plant_is_at_rest_when_the_budget_is_spent():
    env = loops.upright_pendulum(max_rate=20)
    agent = gpenv.make_agent("bezier-al", env.plant, budget=1, backup=loops.balance)
    assert not played(agent, env) and agent.spent == 1
    assert abs(agent.history.inputs[-1]) < 0.1 * abs(agent.targets.inputs[0])
