import itertools

import numpy as np
import pytest

import gpenv


def explore(env, seed=0, **options):
    agent = gpenv.make_agent("safe-al", env.unwrapped.plant, seed=seed, **options)
    return agent, gpenv.run(env, agent, seed)


def square(truth, limits, noise=0.01):
    inputs = [gpenv.Input("a", 0, 1), gpenv.Input("b", 0, 1)]
    plant = gpenv.Plant(inputs, [gpenv.Response(f"y{k}", **limit) for k, limit in enumerate(limits)], [0.5, 0.5])
    env = gpenv.FunctionEnv(plant, lambda x: env.np_random.normal(truth(x), noise), truth=truth)
    return env


@pytest.mark.slow
def test_maps_sinc_within_delta_although_its_warning_is_short():
    env, scores, violations = gpenv.make_env("sinc"), [], 0
    for seed in range(20):
        agent, result = explore(env, seed, budget=40, delta=0.1)
        violations += result.violations
        scores.append(gpenv.score_safe_set(env, agent))
    accepted, wrongly = np.median(scores, axis=0)
    assert violations <= 1 and accepted > 0.7 and wrongly < 0.03


@pytest.mark.slow
@pytest.mark.parametrize(
    ("truth", "limits"),
    [
        (lambda x: [x[0] - x[1]], [{"low": -0.3, "high": 0.2}]),
        (lambda x: [x[0] ** 2, x[0] + x[1], x[1]], [{"high": 0.6}, {"low": 0.6}, {}]),
    ],
    ids=["two-sided", "several"],
)
def test_keeps_every_limit(truth, limits):
    env = square(truth, limits)
    agent, result = explore(env, budget=100)
    score = gpenv.score_safe_set(env, agent)
    assert result.violations == 0 and score.accepted > 0.6 and score.wrongly_accepted < 0.01


def test_the_units_change_nothing():
    def inputs(scale, offset):
        env = square(lambda x: [scale * (x[0] + x[1]) + offset], [{"high": scale * 1.4 + offset}], 0.01 * scale)
        return explore(env, budget=20)[1].inputs

    np.testing.assert_allclose(inputs(1e4, 3e5), inputs(1, 0), atol=1e-6)


def test_fills_the_box_if_there_is_no_limit():
    agent, result = explore(square(lambda x: [x[0]], [{}]), budget=12)
    assert np.all(np.ptp(result.inputs, axis=0) > 0.9) and agent.is_safe([0, 1])


def test_a_small_budget_buys_no_long_steps(parabola):
    assert explore(parabola(noise=0.01), budget=7)[1].violations == 0


def test_goes_on_past_missing_readings(parabola):
    dropouts = itertools.cycle([0, 0, np.nan, 0, 0])
    env = gpenv.FunctionEnv(parabola().plant, lambda x: 1 - x**2 + next(dropouts), truth=lambda x: 1 - x**2)
    agent, result = explore(env, budget=60)
    assert np.isnan(result.responses).any() and result.violations == 0
    assert gpenv.score_safe_set(env, agent).accepted > 0.6


def test_keeps_out_of_a_place_where_readings_are_always_missing(parabola):
    env = gpenv.FunctionEnv(parabola().plant, lambda x: np.where(x > 0.4, np.nan, 1 - x**2))
    agent, result = explore(env, budget=60)
    assert result.inputs.max() < 0.55 and not agent.is_safe([0.5]) and agent.is_safe([-0.7])


def test_a_dead_sensor_stops_it_at_the_start(parabola):
    env = gpenv.FunctionEnv(parabola().plant, lambda x: np.nan, truth=lambda x: 1 - x**2)
    agent, result = explore(env)
    assert result.stop_reason.startswith("start not measured") and not result.inputs.any()
    assert not agent.is_safe([0.0])


def test_a_failed_place_is_not_held_safe(parabola):
    agent, _ = explore(parabola(noise=0.01), budget=40)
    assert agent.is_safe([0.5])
    agent.update([0.5], [np.nan], info={"label": -1})
    assert not agent.is_safe([0.5]) and agent.miscalibrated


def test_refuses_a_start_over_a_limit(parabola):
    agent = gpenv.make_agent("safe-al", parabola(start=2.0).plant)
    agent.update([2.0], [-3.0])
    with pytest.raises(gpenv.GpenvError, match=r"over the limit h >= 0.*move safe_start"):
        agent.step()


@pytest.mark.parametrize("readings", [[0.0], [0.3, 0.0, 0.02, 0.25, -0.1]], ids=["on the limit", "noisy"])
def test_stays_at_the_start_and_stops_if_no_step_is_safe(parabola, readings):
    agent, values = gpenv.make_agent("safe-al", parabola().plant), iter(readings * 100)
    while not agent.done:
        agent.update(agent.step(), [next(values)])
    assert agent.stop_reason.startswith("no safe point") and not agent.history.inputs.any()


def test_a_model_that_gives_nan_moves_nothing(parabola):
    class Broken(gpenv.Model):
        abilities = ("safe_std",)

        def fit(self, X, y):
            return self

        def predict(self, X, return_std=False):
            return np.ones(len(X)), np.full(len(X), np.nan)

    with pytest.warns(gpenv.GpenvWarning, match="cannot take priors"):
        _, result = explore(parabola(noise=0.01), model=Broken)
    assert result.stop_reason.startswith("no safe point") and not result.inputs.any()


def test_a_rebuilt_agent_plans_the_same():
    env = gpenv.make_env("cartpole")
    agent, seen = gpenv.make_agent("safe-al", env.unwrapped.plant, budget=60), []

    class Stopper:
        @gpenv.hookimpl
        def gpenv_step_finished(self, agent):
            if len(agent.history) == 45:
                seen.append(agent.plan())
                agent.stop("enough")

    rebuilt = gpenv.run(env, agent, observers=[Stopper()]).rebuild_agent()
    np.testing.assert_allclose(rebuilt.plan(), seen[0], rtol=1e-9)


@pytest.mark.slow
def test_its_models_and_best_point_are_in_the_users_units():
    env = square(lambda x: [1000 * x[0] + 500 * x[1], x[0] + x[1]], [{}, {"low": 0.6}], [1.0, 0.01])
    agent, _ = explore(env, budget=100)
    assert agent.models["y0"].step([0.6, 0.6]) == pytest.approx(900, abs=5)
    a, b = agent.best(minimize="y0", at={"b": 0.4})
    assert b == 0.4 and 0.2 <= a < 0.4
