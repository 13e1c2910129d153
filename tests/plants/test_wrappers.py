import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers
from numpy.testing import assert_array_equal

import gpenv

PLANT = gpenv.Plant(
    [gpenv.Input("speed", 1000, 6000), gpenv.Input("load", 0, 100)], [gpenv.Response("exhaust", high=880)], [2000, 20]
)


def exhaust(x):
    return np.array([600 + x[0] * x[1] / 500])


def run(wrap, name="safe-al"):
    """The result or the error, and all inputs that got to the plant."""
    applied = []
    env = wrap(gpenv.FunctionEnv(PLANT, lambda x: applied.append(x.tolist()) or exhaust(x)))
    try:
        outcome = gpenv.run(env, gpenv.make_agent(name, PLANT, budget=8))
    except gpenv.GpenvError as error:
        outcome = error
    assert "step" not in {*vars(env), *vars(env.unwrapped)}
    return outcome, applied


def own(name, step):
    return type(name, (gymnasium.Wrapper,), {"step": step})


def in_kelvin(self, action):
    obs, *rest = self.env.step(action)
    obs += 273.15
    return obs, *rest


def with_reset(self, action):
    result = self.env.step(action)
    self.env.reset()
    return result


ALTERING = {
    "NormalizeObservation": wrappers.NormalizeObservation,
    "RescaleAction": lambda env: wrappers.RescaleAction(env, np.float64(-1), np.float64(1)),
    "Autoreset": wrappers.Autoreset,
    "TransformObservation": lambda env: wrappers.TransformObservation(env, lambda obs: obs / 1000, None),
    "TransformAction": lambda env: wrappers.TransformAction(env, lambda action: 2 * action, None),
    "Kelvin": own("Kelvin", in_kelvin),
    "Resetting": own("Resetting", with_reset),
    "Twice": own("Twice", lambda self, action: self.env.step(action) and self.env.step(action)),
}


@pytest.mark.parametrize("name", ALTERING)
def test_a_wrapper_that_alters_is_refused_by_name_before_the_plant_leaves_its_start(name):
    error, applied = run(lambda env: wrappers.RecordEpisodeStatistics(wrappers.TimeLimit(ALTERING[name](env), 99)))
    assert str(error).startswith(f"The wrapper {name} ")
    assert all(inputs == [2000, 20] for inputs in applied)


def test_a_study_refuses_it_before_any_run():
    with pytest.raises(gpenv.GpenvError, match="NormalizeObservation"):
        gpenv.study(lambda: wrappers.NormalizeObservation(gpenv.FunctionEnv(PLANT, exhaust)), runs=1, jobs=1)


@pytest.mark.parametrize(
    "wrap",
    [
        wrappers.RecordEpisodeStatistics,
        wrappers.ClipAction,
        wrappers.FlattenObservation,
        wrappers.NormalizeReward,
        lambda env: wrappers.TimeLimit(wrappers.RecordEpisodeStatistics(env), 999),
        own("Logging", lambda self, action: self.env.step(action)),
    ],
)
def test_a_wrapper_that_only_watches_changes_nothing(wrap):
    assert_array_equal(run(wrap)[0].inputs, run(lambda env: env)[0].inputs)


def test_a_wrapper_may_hold_a_reading_back():
    result, _ = run(own("Dropout", lambda self, action: (np.array([np.nan]), *self.env.step(action)[1:])))
    assert result.steps == 8 and np.isnan(result.responses).all()


class Bare(gymnasium.Env):
    """It has a plant, and says nothing of costs."""

    plant = PLANT
    action_space = gymnasium.spaces.Box(PLANT.low, PLANT.high, dtype=np.float64)
    observation_space = gymnasium.spaces.Box(0, 9999, (1,), np.float64)
    offset = 0

    def reset(self, *, seed=None, options=None):
        return exhaust(PLANT.safe_start) + self.offset, {}

    def step(self, action):
        return exhaust(action), 0.0, False, False, {}


def test_without_a_cost_the_measurements_decide():
    result = gpenv.run(Bare(), gpenv.make_agent("sobol", PLANT, budget=16))
    assert result.violations == np.count_nonzero(result.responses > 880) > 0
    assert gpenv.study(Bare, "sobol", runs=2, jobs=1, budget=16).risk == 1
    with pytest.raises(gpenv.GpenvError, match=r"safe start .* is over a limit"):
        gpenv.run(type("Hot", (Bare,), {"offset": 500})(), gpenv.make_agent("sobol", PLANT))


def test_a_watcher_may_use_the_attributes_of_what_it_wraps():
    def step(self, action):
        self.env.seen = self.env.episode_lengths + len(self.env.env.plant.inputs)
        return self.env.step(action)

    env = own("Reading", step)(wrappers.RecordEpisodeStatistics(gpenv.FunctionEnv(PLANT, exhaust)))
    assert gpenv.run(env, gpenv.make_agent("sobol", PLANT, budget=3)).steps == 3 and env.env.seen == 4


def test_observations_by_name_pass_a_watcher():
    class Naming(Bare):
        def step(self, action):
            return {"exhaust": 700.0}, 0.0, False, False, {}

    assert gpenv.run(wrappers.RecordEpisodeStatistics(Naming()), gpenv.make_agent("sobol", PLANT, budget=3)).steps == 3


def test_a_controller_is_refused_rescaled_torques_too():
    env = wrappers.RescaleAction(gpenv.make_env("arm"), np.float64(-1), np.float64(1))
    reference = gpenv.control.Reference.from_positions(np.zeros((9, 7)), env.unwrapped.plant.dt)
    with pytest.raises(gpenv.GpenvError, match="RescaleAction"):
        gpenv.control.track(env, reference, 1, 1)
