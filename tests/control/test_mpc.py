"""The predictive controller, on plants whose truth is known."""

import copy
import dataclasses
import functools
import itertools

import daqp
import numpy as np
import pandas
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpenv
from benchmarks import dynamic_plants, predictive
from gpenv.control import Mpc, regulate
from gpenv.control.predictive import trials

LAG = gpenv.Plant([gpenv.Input("u", -1, 1, max_rate=0.2)], [gpenv.Response("y", -1, 1)], [0], dt=1)


class Lag:
    """A plugin's forecaster, with nothing but the protocol: y follows curve(u), and the state ends with a load."""

    def __init__(self, curve=lambda u: 2 * u, std=0.004):
        self.curve, self.std = curve, std

    def start(self, u_past, y_past=()):
        return np.array([self.curve(np.ravel(u_past)[-1]), 0.0])

    def advance(self, state, u=None):
        y = state[0] + (self.curve(u[0]) - state[0]) / 8
        return np.array([y, state[1]]), y + state[1]

    def observe(self, state, u, y):
        state, predicted = self.advance(state, u)
        return state + np.array([0, 0.05 * np.nan_to_num(y[0] - predicted)])

    def forecast(self, state, u):
        states = itertools.accumulate(u, lambda state, row: self.advance(state, row)[0], initial=state)
        return np.sum(list(states)[1:], axis=1), np.full(len(u), self.std)

    def linearize(self, state, u=None):
        raise NotImplementedError


def closed_loop(control, setpoint, samples, curve=lambda u: 2 * u, sensor=lambda k, y: y, y=0.0):
    """The inputs, the responses and the statuses of a lag under the controller."""
    rows = []
    for k in range(samples):
        u = control({"y": setpoint(k) if callable(setpoint) else setpoint}, [sensor(k, y)])[0]
        y += (curve(u) - y) / 8
        rows.append((u, y, control.status))
    inputs, responses, statuses = zip(*rows, strict=True)
    return np.array(inputs), np.array(responses), list(statuses)


@functools.cache
def probed(name):
    return predictive.probed(gpenv.make_env(name), 0)[0]


def test_it_leaves_no_offset_though_the_model_is_wrong_and_keeps_the_rates():
    u, y, statuses = closed_loop(Mpc(LAG, Lag(), "y"), 0.5, 150, curve=lambda u: 1.4 * u + 0.2)
    assert abs(y[-1] - 0.5) < 1e-3 and statuses[-1] == "tracking"
    assert abs(np.diff(u, prepend=0)).max() == pytest.approx(0.2)


@pytest.mark.parametrize(("std", "held"), [(0.001, 0.99), (0.04, 0.9)])
def test_beyond_a_limit_it_says_so_and_backs_off_by_the_band(std, held):
    _, y, statuses = closed_loop(Mpc(LAG, Lag(std=std), "y"), 5.0, 120)
    assert y.max() == pytest.approx(held, abs=0.003) and set(statuses) == {"limited"}


def test_it_says_when_an_input_cannot_reach_a_set_point():
    weak = lambda u: 0.5 * u  # noqa: E731
    u, _, statuses = closed_loop(Mpc(LAG, Lag(weak), "y"), 0.8, 100, curve=weak)
    assert u[-1] == pytest.approx(1) and (statuses[0], statuses[-1]) == ("tracking", "limited")


def test_it_keeps_a_limit_though_the_gain_is_half_as_high_again():
    plant = dataclasses.replace(LAG, inputs=[gpenv.Input("u", -5, 5)])
    _, y, _ = closed_loop(Mpc(plant, Lag(), "y", effort=0.01), 5.0, 60, curve=lambda u: 2.95 * u)
    assert 0.9 < y.max() < 1


def test_it_moves_before_a_future_set_point_however_that_is_given():
    future = [0.0] * 8 + [0.8]
    forms = {"y": future}, np.c_[future], [{"y": value} for value in future], pandas.DataFrame({"y": future})
    firsts = [Mpc(LAG, Lag(), "y")(form, [0.0])[0] for form in forms]
    assert len(set(firsts)) == 1 and firsts[0] != 0
    _, y, _ = closed_loop(Mpc(LAG, Lag(), "y"), lambda k: [0.0] * max(20 - k, 0) + [0.8], 40)
    assert y[10] < 0.05 and y[20] > 0.35


def test_more_effort_is_calmer():
    moves = [
        abs(np.diff(closed_loop(Mpc(LAG, Lag(), "y", effort=each), 0.1, 30)[0], prepend=0)).max() for each in (1, 100)
    ]
    assert moves[1] < moves[0] / 3


def test_a_model_that_folds_is_not_followed_over_its_fold():
    """Heat goes with the square of a current, so its slope promises a cooling that no current gives."""
    plant, square = dataclasses.replace(LAG, safe_start=[0.2]), lambda u: 4 * u**2
    u, y, _ = closed_loop(Mpc(plant, Lag(square), "y"), -0.9, 100, curve=square, y=0.16)
    assert y[-30:].max() < 0.005 and abs(u[-30:]).max() < 0.04


def test_it_enters_inputs_that_the_model_has_not_seen_only_gradually():
    weak, control = lambda u: 0.8 * u, {}
    for name, seen in (("seen", None), ("new", np.array([[-0.1], [0.1]]))):
        model = Lag(weak)
        model.input_range = seen
        control[name] = closed_loop(Mpc(LAG, model, "y"), 0.7, 150, curve=weak)
    assert control["seen"][0][5] > 0.9 > 0.6 > control["new"][0][5]
    assert control["new"][1][-1] == pytest.approx(0.7, abs=0.01)


@pytest.mark.parametrize("fault", [np.nan, np.inf, -999.0, None])
def test_without_readings_it_leads_the_plant_back_and_goes_on_when_they_return(fault):
    control = Mpc(LAG, Lag(), "y")
    closed_loop(control, 0.9, 60)
    inputs = np.array([control({"y": 0.9}, None if fault is None else [fault]) for _ in range(100)])
    assert control.status == "fallback" and np.isfinite(inputs).all()
    assert inputs[1] == pytest.approx(0.45, abs=0.01) and abs(inputs[-1]) < 0.03 and np.ptp(inputs[-40:]) == 0
    _, y, statuses = closed_loop(control, 0.9, 60, y=2 * inputs[-1, 0])
    assert y[-1] == pytest.approx(0.9, abs=0.01) and statuses[-1] == "tracking"


@pytest.mark.parametrize("sample", [0, 50])
def test_a_lone_spike_is_not_believed_and_a_lasting_jump_is(sample):
    _, y, _ = closed_loop(Mpc(LAG, Lag(), "y"), 0.8, 80, sensor=lambda k, y: y - 5 * (k == sample))
    assert y.max() < 0.82
    _, y, _ = closed_loop(Mpc(LAG, Lag(), "y"), 0.0, 200, sensor=lambda k, y: y - 0.8 * (k >= sample))
    assert y[-1] == pytest.approx(0.8, abs=0.01)


def test_a_response_with_one_limit_may_lie_far_from_zero():
    plant, curve = dataclasses.replace(LAG, responses=[gpenv.Response("y", high=3e6 + 1)]), lambda u: 3e6 + 2 * u
    _, y, statuses = closed_loop(Mpc(plant, Lag(curve), "y"), 3e6 + 0.8, 60, curve=curve, y=3e6)
    assert y[-1] - 3e6 == pytest.approx(0.8, abs=0.01) and set(statuses) == {"tracking"}


def delayed_lag(step=0.0):
    """A lag behind a dead time of 10, with a `gain` and a `load` that a test may change, and a sensor of that step."""
    parts = {}

    def measure(u):
        parts["true"] = [parts["lag"](parts["delay"](env.gain * u[0] + env.load))]
        y = env.np_random.normal(parts["true"], 0.01)
        return np.round(y / step) * step if step else y

    def reset(_):
        parts.update(lag=dynamic_plants.lag(8), delay=dynamic_plants.delay(0 if step else 10))

    env = gpenv.FunctionEnv(LAG, measure, reset, lambda _: parts["true"])
    env.gain, env.load = 2.0, 0.0
    return env


@functools.cache
def probed_lag(step=0.0):
    agent = gpenv.make_agent("mpc", LAG)
    assert gpenv.run(delayed_lag(step), agent).violations == 0
    return agent


def gain_of(control):
    run = control.model.forecast(control.model.start([[0.0]]), np.full((50, 1), 0.2))[0]
    return run[-1, 0] / 0.2


@pytest.mark.slow
@pytest.mark.parametrize("gain", [1.0, 3.0])
def test_it_learns_another_gain_and_keeps_the_limits_meanwhile(gain):
    env, control = delayed_lag(), probed_lag().controller()
    env.gain = gain
    result = regulate(env, control, {"y": [1.5, -1.5, 0.5, 0.5]})
    assert result.violations == 0 and gain_of(control) == pytest.approx(gain, rel=0.15)
    assert abs(result.errors[-100:].mean()) < 0.02


def test_a_frozen_controller_takes_a_lasting_error_for_a_load():
    env = delayed_lag()
    env.gain = 1.0
    result = regulate(env, probed_lag().controller(learn=False), {"y": [1.5, -1.5, 0.5]})
    assert result.responses[-20:].mean() == pytest.approx(0.5, abs=0.15)


def test_neither_a_load_nor_a_gap_in_the_readings_spoils_its_model():
    env, control = delayed_lag(), probed_lag().controller()
    obs, costs = env.reset(seed=1)[0], 0
    for k in range(700):
        env.load = 0.5 * (k > 20)
        obs, *_, info = env.step(control({"y": 0.8 * (k >= 100)}, None if 200 <= k < 500 else obs))
        costs += info["cost"]
    assert not costs and gain_of(control) == pytest.approx(2, rel=0.1)


def test_a_coarse_sensor_is_not_taken_for_a_rough_plant():
    control = probed_lag(0.1).controller()
    assert not control.model.surfaces and regulate(delayed_lag(0.1), control, {"y": 0.8}).offset < 0.05


def test_it_stays_at_the_safe_start_until_it_has_a_reading():
    u, y, statuses = closed_loop(Mpc(LAG, Lag(), "y"), 0.5, 60, sensor=lambda k, y: y if k >= 5 else np.nan)
    assert not u[:5].any() and set(statuses[:5]) == {"fallback"} and y[-1] == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize(("value", "status"), [(np.nan, 1), (0.2, -1)])
def test_after_failed_solves_it_plays_out_its_plan_and_then_goes_to_the_safe_start(value, status, monkeypatch):
    control = Mpc(LAG, Lag(), "y")
    closed_loop(control, 0.9, 60)
    monkeypatch.setattr(daqp, "solve", lambda _, gradient, *__, **___: (gradient * 0 + value, 0.0, status, {}))
    u, y, statuses = closed_loop(control, 0.9, 100, y=0.9)
    assert set(statuses) == {"fallback"} and u[5] == pytest.approx(0.45, abs=0.01) and u[-1] == 0 and y.max() < 1


@pytest.mark.parametrize("method", ["forecast", "advance"])
@pytest.mark.parametrize("is_raised", [False, True])
def test_a_model_that_diverges_gives_the_safe_start(method, is_raised):
    def diverged(state, u):
        if is_raised:
            raise gpenv.DivergenceError("Gone.")
        return np.full((2, len(u)), np.nan) if method == "forecast" else (state, np.nan)

    control = Mpc(LAG, Lag(), "y")
    closed_loop(control, 0.9, 60)
    setattr(control.model, method, diverged)
    u, _, statuses = closed_loop(control, 0.9, 6, y=0.9)
    assert u[-1] == 0 and "fallback" in statuses[-2:]


def test_it_goes_on_from_the_inputs_that_were_applied_or_from_a_running_plant():
    control = Mpc(LAG, Lag(), "y")
    control({"y": 0.9}, [0.0])
    assert control({"y": 0.9}, [0.0], applied=[-0.5]) == pytest.approx(-0.3)
    control.reset(np.full(50, 0.4), np.full(50, 0.8))
    assert_allclose(closed_loop(control, 0.8, 20, y=0.8)[0], 0.4, atol=1e-6)
    with pytest.raises(gpenv.GpenvError, match="as many of each"):
        control.reset(np.zeros(5), np.zeros(4))


def named(**attributes):
    model = Lag()
    vars(model).update(attributes)
    return model


REFUSED = {
    "Unknown response 'z'": (LAG, Lag(), ["z"]),
    "twice": (LAG, Lag(), ["y", "y"]),
    "Name the responses": (LAG, Lag(), []),
    "stationary": (gpenv.Plant([gpenv.Input("u", -1, 1)], LAG.responses, [0]), Lag(), "y"),
    "needs a dynamic model": (LAG, gpenv.make_model("exact"), "y"),
    "dt = 2 s": (LAG, named(dt=2.0), "y"),
    "inputs are .'v'": (LAG, named(input_names=["v"]), "y"),
    "inputs are 2": (LAG, named(inputs=2), "y"),
    "outputs are .'z'": (LAG, named(output_names=lambda: ["z"]), "y"),
    "lacks 'z'": (
        dataclasses.replace(LAG, responses=[*LAG.responses, gpenv.Response("z", high=1)]),
        named(output_names=lambda: ["y"]),
        "y",
    ),
    "from 40 to 60, far from its start": (LAG, named(input_range=np.array([[40.0], [60.0]])), "y"),
    "over its limit at the safe start": (LAG, Lag(lambda u: u + 3), "y"),
    "as wide as its margin, so the model is too poor": (LAG, Lag(std=0.5), "y"),
    "moved by no input": (LAG, Lag(lambda u: 0.001 * u), "y"),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_cannot_be_controlled_is_refused(cause):
    with pytest.raises(gpenv.GpenvError, match=cause):
        Mpc(*REFUSED[cause])


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"weights": {"z": 1}}, "Unknown tracked"), ({"weights": {"y": 0}}, "weight of 'y'"), ({"effort": -1}, "effort"),
     ({"learn": True}, "Only the model of an mpc agent")],
)  # fmt: skip
def test_wrong_options_are_refused(options, cause):
    with pytest.raises(gpenv.GpenvError, match=cause):
        Mpc(LAG, Lag(), "y", **options)


@pytest.mark.parametrize(
    ("setpoints", "obs", "cause"),
    [({"y": np.nan}, [0], "'y' is NaN"), ({"y": [0, np.inf]}, [0], "'y' is NaN"), ({"z": 0}, [0], "Give one for each"),
     ({"y": []}, [0], "a number, or a sequence"), ({"y": 0}, [[0], [0]], "one sample at a time")],
)  # fmt: skip
def test_a_wrong_call_is_refused_and_changes_nothing(setpoints, obs, cause):
    control = Mpc(LAG, Lag(), "y")
    closed_loop(control, 0.5, 3)
    twin = copy.deepcopy(control)
    with pytest.raises(gpenv.GpenvError, match=cause):
        control(setpoints, obs)
    assert control({"y": 0.5}, [0.2]) == twin({"y": 0.5}, [0.2])


def test_a_model_in_doubt_of_its_effect_is_too_poor():
    class Unsure(Lag):
        def forecast(self, state, u):
            mean, std = super().forecast(state, u)
            return mean, std + 2 * trials._MOST_DOUBT * abs(mean)

    with pytest.raises(gpenv.GpenvError, match="beyond doubt"):
        Mpc(LAG, Unsure(), "y")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "oracles"),
    {"evaporator": 0.1325, "level-tanks": 0.1495, "hot-reactor": 0.2702, "column": 0.1906, "crane": 0.3712,
     "sump": 0.4165}.items(),
)  # fmt: skip
def test_from_the_safe_start_it_comes_near_an_mpc_that_knows_the_truth(name, oracles):
    agent = probed(name)
    assert agent.stop_reason.startswith("ready to control") and agent.history.healthy.all()
    for learn in (True, False):
        env = predictive.loaded(functools.partial(gpenv.make_env, name))
        error, offset, violations, _ = predictive.played(env, agent.controller(learn=learn), 1)
        assert error < 1.15 * oracles and offset < 0.02 and not violations


@pytest.mark.slow
@pytest.mark.parametrize("name", ["crane", "evaporator"])
def test_a_gain_that_rises_by_half_amid_a_run_breaks_no_limit_and_is_not_taken_for_a_fall(name):
    of_best, _, violations = predictive._after_change(name, (1.5, 0))
    assert of_best < 1.2 and not violations


@pytest.mark.slow
def test_behind_a_long_dead_time_it_keeps_the_limit():
    env = dynamic_plants.pipe()
    agent = gpenv.make_agent("mpc", env.plant, budget=2500)
    violations = gpenv.run(env, agent).violations
    result = regulate(env, agent.controller(), {"y0": [0.5, 0.8, 0.45]}, 1200)
    assert violations + result.violations == 0 and result.offset < 0.02


@pytest.mark.slow
def test_blind_under_a_load_it_does_not_go_to_a_safe_start_that_would_overflow():
    env, control = gpenv.make_env("sump", disturbance=1), probed("sump").controller()
    obs, costs = env.reset(seed=0)[0], 0
    for k in range(1000):
        obs, *_, info = env.step(control({"level": 1.25}, obs if k < 400 else [np.nan]))
        costs += info["cost"]
    assert not costs


def test_a_weight_says_which_of_two_set_points_gives_way():
    env, agent, left = gpenv.make_env("column"), probed("column"), []
    for weights in ({"top": 30}, {"bottom": 30}):
        result = regulate(env, agent.controller(weights=weights), {"top": 1.9, "bottom": -1.9}, 40)
        left.append(np.sqrt(np.mean(result.errors**2, axis=0)))
    assert left[0][0] < left[1][0] and left[1][1] < left[0][1]


@pytest.mark.parametrize("learn", [False, True])
def test_it_learns_in_its_own_copy_unless_frozen_and_a_loaded_one_does_the_same(learn, tmp_path):
    env, agent = gpenv.make_env("column", disturbance=1), probed("column")
    control, before = agent.controller(learn=learn, effort=2, weights={"top": 3}), agent.controller().model.misfits
    regulate(env, control, env.unwrapped.setpoints, 20)
    assert np.array_equal(control.model.misfits, before) != learn
    assert_array_equal(agent.controller().model.misfits, before)
    control.save(tmp_path / "control.gpenv")
    runs = [
        regulate(env, each, env.unwrapped.setpoints, 20) for each in (control, gpenv.load(tmp_path / "control.gpenv"))
    ]
    assert_allclose(runs[0].inputs, runs[1].inputs, atol=1e-9)


def test_a_models_signals_are_matched_by_name():
    env, control = gpenv.make_env("column"), probed("column").controller(learn=False)
    plant = control.plant
    reordered = dataclasses.replace(plant, inputs=plant.inputs[::-1], responses=plant.responses[::-1])
    other, obs = Mpc(reordered, control.model, ["bottom", "top"]), env.reset(seed=0)[0]
    for _ in range(10):
        inputs = control([1, 0.5], obs)
        assert_allclose(other([0.5, 1], obs[::-1])[::-1], inputs)
        obs = env.step(inputs)[0]


@pytest.mark.parametrize("kind", [functools.partial(gpenv.StateSpace, 1, 0), gpenv.Narx])
def test_it_controls_with_an_identified_model(kind):
    random = np.random.default_rng(0)
    u = random.uniform(-0.5, 0.5, 40).repeat(8)
    y = random.normal(list(itertools.accumulate(u, lambda y, u: y + (2 * u - y) / 8, initial=0.0))[1:], 0.002)
    _, y, statuses = closed_loop(Mpc(LAG, kind().fit(u, y, dt=1), "y"), lambda k: 0.5 if k < 50 else 2.0, 100)
    assert y[49] == pytest.approx(0.5, abs=0.01) and 0.9 < y.max() < 1 and statuses[-1] == "limited"
