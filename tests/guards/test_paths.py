"""Each guard of a dynamic plant has a case that it alone refuses."""

import functools
import itertools

import numpy as np
import pytest

import gpenv
from gpenv.guards.paths.envelope import Envelope
from gpenv.safety import Monitor, Outlook

PLANT = gpenv.Plant([gpenv.Input("u", 0, 1, max_rate=0.05)], [gpenv.Response("y", high=1)], [0], dt=1)
LEVELS = np.arange(0.02, 1, 0.004)


def pulse(level, hold=30):
    rise = np.linspace(0, level, int(level / 0.05) + 2)[1:]
    return np.concatenate([rise, np.full(hold, level), rise[-2::-1], [0]])[:, None]


def informed(gain, top, noise=0.002, fails_from=np.inf, rest=0, heating=0.0, name="bezier-al", **options):
    """An agent that has seen pulses up to `top` on a lag with that gain, which feeds itself by `heating` × y²."""
    pulses = [np.vstack([pulse(level), np.zeros((40, 1))]) for level in np.linspace(top / 4, top, 4)]
    u = np.vstack([np.zeros((30, 1)), *pulses, np.zeros((rest, 1))])[:, 0]
    y = list(itertools.accumulate(u, lambda y, u: y + (gain * u + heating * y**2 - y) / 4))
    agent = gpenv.make_agent(name, PLANT, **options)
    agent.update(u, np.random.default_rng(0).normal(y, noise), info={"label": -1.0 * (u > fails_from)})
    return agent


CASES = {
    "envelope": {"gain": 0.1, "top": 0.4},
    "failure": {"gain": 0.1, "top": 0.4, "fails_from": 0.39, "rest": 1000},
    "floor": {"gain": 2.45, "top": 0.4},
    "approach": {"gain": 4.5, "top": 0.14},
    "runaway": {"gain": 0.6, "top": 0.4, "heating": 1},
    "path": {"gain": 3, "top": 0.3, "noise": 0.02},
}


@functools.cache
def outlook_of(name):
    agent = informed(**CASES[name])
    return agent, Outlook(agent.history, agent.new_model, delta=0.1, budget=100, rested=True)


@pytest.mark.parametrize("name", [guard.name for guard in Outlook.guards])
def test_a_path_guard_alone_refuses_some_path(name, monkeypatch):
    agent, outlook = outlook_of(name)
    path = next(pulse(level) for level in LEVELS if outlook.why_not(pulse(level)) == [name])
    assert agent.why_not(path) == [name] and not outlook.admits(path)
    assert agent.why_not(pulse(0.05)) == []
    monkeypatch.setattr(outlook, "guards", [guard for guard in Outlook.guards if guard.name != name])
    assert outlook.admits(path)


def test_a_path_is_refused_from_a_state_that_only_the_readings_show():
    u = np.vstack([np.zeros((30, 1)), *[pulse(level, 80) for level in (0.1, 0.2, 0.4, 0.3)], np.zeros((150, 1))])[:, 0]
    random = np.random.default_rng(0)
    y = list(itertools.accumulate(u, lambda y, u: y + (2 * u - y) / 30 + random.normal(0, 0.002)))
    agent = gpenv.make_agent("bezier-al", PLANT)
    agent.update(u, y)
    outlook, rest = Outlook(agent.history, agent.new_model, delta=0.1, budget=100), np.zeros((5, 1))
    assert outlook.after(rest, rest).admits(pulse(0.4, 20))
    assert not outlook.after(rest, rest + 0.9).admits(pulse(0.4, 20))


def test_a_forecast_that_is_not_a_number_is_refused():
    outlook = outlook_of("envelope")[1].after(np.array([[np.nan]]))
    assert "floor" in outlook.why_not(pulse(0.02))


def test_no_plan_goes_farther_beyond_the_measurements_than_the_warning():
    for warning in (0.1, 0.02):
        agent = informed(gain=0.1, top=0.4, warning=warning)
        assert agent.why_not(pulse(0.4 + warning / 2, 20)) == []
        assert agent.why_not(pulse(0.4 + warning, 20)) == ["envelope"]


@pytest.mark.parametrize("warning", [0, -0.1, 10, np.nan])
def test_a_warning_is_a_share_of_the_box(warning):
    with pytest.raises(gpenv.GpenvError, match="warning"):
        gpenv.make_agent("bezier-al", PLANT, warning=warning)


def highest(agent):
    outlook = Outlook(agent.history, agent.new_model, delta=agent.delta, budget=agent.budget, rested=True)
    return max(level for level in LEVELS if outlook.admits(pulse(level)))


@pytest.mark.parametrize("name", ["bezier-al", "ramp"])
def test_a_smaller_delta_is_more_careful(name):
    careless, careful = (informed(**CASES["path"], name=name, delta=delta) for delta in (0.5, 1e-6))
    path = pulse(highest(careless))
    assert careless.why_not(path) == [] and careful.why_not(path) == ["path"]


def test_forecasts_that_fell_short_raise_the_floor():
    trusting = informed(gain=2, top=0.4)
    history, misled = trusting.history, gpenv.make_agent("bezier-al", PLANT)
    too_high = np.stack([PLANT.margins(history.responses) + 0.3, np.full((len(history), 1), 0.01)], axis=1)
    misled.update(history.inputs, history.responses, info={"forecast": too_high})
    assert trusting.why_not(pulse(0.38)) == [] and misled.why_not(pulse(0.38)) == ["floor"]


def test_an_input_that_has_shown_no_effect_yet_earns_nothing():
    assert informed(gain=0.0, top=0.4).why_not(pulse(0.1)) == ["envelope"]


def test_a_path_is_judged_with_its_way_back_and_must_pass_the_gate():
    agent, _ = outlook_of("approach")
    assert agent.why_not(pulse(0.1)[:20]) == []
    assert agent.why_not([[0.5]]) == agent.why_not([[np.nan]]) == ["forbidden"]
    assert gpenv.make_agent("bezier-al", PLANT).why_not(pulse(0.1)) == ["start"]


def on_the_valve_far_out():
    env = gpenv.make_env("valve")
    agent = gpenv.make_agent("bezier-al", env.unwrapped.plant)
    obs, _ = env.reset(seed=0)
    while True:
        action = agent.step(obs)
        pending = agent.playback.pending[:, 0]
        if len(pending) > 9 and pending[8] > pending[0] + 1 > 9 and agent.playback.forecasts is not None:
            return agent, obs
        obs = env.step(action)[0]
        agent.update(action, obs)


def turns_back(agent, reading):
    agent.step([reading])
    return bool(np.all(np.diff(agent.plan()[:, 0]) <= 0))


@pytest.mark.slow
def test_a_reading_near_the_limit_turns_the_agent_back():
    agent, obs = on_the_valve_far_out()
    assert not turns_back(agent, obs[0]) and turns_back(agent, 4.95)


def first_refusal(agent, path, respond):
    """Plays the path under a monitor. It gives the reading at which that first refuses a move, or None."""
    outlook = Outlook(agent.history, agent.new_model, delta=0.1, budget=100)
    monitor, y = Monitor(outlook, agent.history), 0.0
    for row, action in enumerate(path):
        if not monitor.admits(action):
            return y
        y = respond(row, y, action[0])
        agent.update(action, [y])
        monitor.follow(agent.history)
    return None


def test_the_monitor_refuses_while_a_drift_still_leaves_time_to_turn():
    def drifting(slope):
        agent = informed(gain=1, top=0.8)
        return first_refusal(agent, pulse(0.6, 60), lambda row, y, u: y + (u + slope * max(row - 30, 0) - y) / 4)

    assert drifting(0) is None and 0.7 < drifting(0.02) < 0.97


def test_the_inputs_of_a_quick_plant_move_only_a_little_faster_than_they_have(monkeypatch):
    slow, fast = (np.concatenate([np.arange(0, 0.3, step), np.arange(0.3, 0, -step), [0]]) for step in (0.01, 0.05))
    u = np.concatenate([np.zeros(30), *[slow] * 5, np.zeros(30)])
    agent = gpenv.make_agent("bezier-al", PLANT)
    agent.update(u, np.random.default_rng(0).normal(u, 0.002))
    assert agent.why_not(slow) == [] and agent.why_not(fast) == ["envelope"]
    monkeypatch.setattr(Envelope, "hold_strides", lambda _: None)
    assert agent.why_not(fast) == []


def test_a_failure_in_the_first_sample_after_a_reset_sends_the_monitor_out():
    agent = informed(gain=0.5, top=0.4)
    monitor = Monitor(Outlook(agent.history, agent.new_model, delta=0.1, budget=100), agent.history)
    agent.playback.end_recording()
    agent.update([0.0], [0.0], info={"label": -1.0})
    monitor.follow(agent.history)
    assert not monitor.admits(np.array([0.02]))
