"""What every env promises."""

import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from numpy.testing import assert_allclose, assert_array_equal

import gpenv
from gpenv.plants.making import env_ids

every_env = pytest.mark.parametrize("name", env_ids())
UNSAFE = {
    "gpenv/Sinc-v0": [15.0],
    "gpenv/CartPolePolicy-v0": [8.0, 2.0, 20.0, 3.0, 0.0],
    "gpenv/Valve-v0": [20.0],  # too fast
    "gpenv/EPS-v0": [8.0, 0.0],  # too fast
    "gpenv/Parabola-v0": [1.0],
    "gpenv/Arm-v0": [0.0, 0, 0, 0, 30, 10, 10],  # too fast, after two steps
}


STEPS = {"gpenv/Valve-v0": 1, "gpenv/EPS-v0": 1, "gpenv/Arm-v0": 2}  # to a violation, on the dynamic ones
every_machine = pytest.mark.parametrize("name", UNSAFE)  # the suite's envs share one implementation


def started(name, **options):
    env = gymnasium.make(name, **options)
    env.reset(seed=0)
    return env


def pushed(env, name):
    return [env.step(UNSAFE[name]) for _ in range(STEPS.get(name, 1))][-1]


@pytest.mark.slow
@every_env
def test_passes_check_env_with_no_warning_but_that_of_physical_units(name):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        check_env(gymnasium.make(name, render_mode="rgb_array").unwrapped)
    assert [str(each.message) for each in caught if "symmetric and normalized" not in str(each.message)] == []


@every_env
def test_a_seed_repeats_whatever_came_before(name):
    env, runs = gymnasium.make(name), []
    actions = env.unwrapped.plant.from_unit(np.random.default_rng(0).random((20, env.action_space.shape[0])))
    for _ in range(2):
        runs.append([env.reset(seed=7)[0], *(env.step(action)[0] for action in actions)])
        np.random.random()  # noqa: NPY002
    assert_array_equal(*runs)
    assert not np.array_equal(env.reset(seed=8)[0], runs[0][0])


@pytest.mark.slow
@every_machine
def test_sync_and_spawned_vector_envs_agree_and_hide_no_violation(name):
    actions, results = np.array([gymnasium.make(name).unwrapped.plant.safe_start, UNSAFE[name]]), []
    for mode, options in (("sync", {}), ("async", {"context": "spawn"})):
        envs = gymnasium.make_vec(f"gpenv:{name}", 2, mode, options)
        envs.reset(seed=3)
        steps = [envs.step(actions) for _ in range(STEPS.get(name, 3))]
        scored = steps[-1:] if name in STEPS else steps
        envs.close()
        assert [step[4]["cost"].tolist() for step in scored] == [[0.0, 1.0]] * len(scored)
        results.append([np.column_stack([obs, reward, info["health"]]) for obs, reward, _, _, info in steps])
    assert_array_equal(*results)


@every_machine
def test_info_always_has_the_same_floats_and_a_violation_ends_only_on_request(name):
    env = gymnasium.make(name)
    first, (_, _, terminated, _, last) = env.reset(seed=0)[1], pushed(env, name)
    for info in (first, last):
        assert {key: type(value) for key, value in info.items()} == {"health": float, "cost": float, "label": float}
    assert (first["cost"], last["cost"], terminated) == (0, 1, False)
    assert last["label"] == (-1 if name in ("gpenv/Sinc-v0", "gpenv/CartPolePolicy-v0") else 0)
    assert pushed(started(name, terminate_on_violation=True), name)[2] is True
    assert env.spec.max_episode_steps


@every_env
def test_an_action_saturates_may_be_float32_and_must_be_a_number(name):
    high = started(name).unwrapped.plant.high
    assert_array_equal(started(name).step((high + 9).astype(np.float32))[0], started(name).step(high)[0])
    for wrong in (high * np.nan, [*high, 1]):
        with pytest.raises(gpenv.GpenvError, match="not NaN, for each of"):
            started(name).step(wrong)


@pytest.mark.slow
@every_machine
def test_a_frame_shows_the_last_step(name):
    env = started(name, render_mode="rgb_array")
    before = env.render()
    env.step(UNSAFE[name])
    assert (before.shape, before.dtype) == ((480, 640, 3), np.uint8) and not np.array_equal(before, env.render())


def test_sinc_has_its_check_values():
    env, x = started("gpenv/Sinc-v0"), [-5.01, -5, -4.5, -4, 0, 10, 10.5, 11, 11.01]
    y, margin = env.unwrapped.truth(x).T
    assert_allclose(y[4:6], [np.sin(10), 10])
    assert_allclose(margin, [-1, 0, 0.125, 0.5, 0.5, 0.5, 0.125, 0, -1])
    assert [env.step([each])[4]["label"] for each in x] == [-1, 0, 0, 1, 1, 1, 0, 0, -1]
    assert_allclose(np.std([env.step([0])[0] for _ in range(2000)], axis=0), [0.25, 0.1], rtol=0.06)


def test_parameters_can_be_varied_and_are_checked():
    assert started("gpenv/Sinc-v0", parameters={"margin_noise": 0, "band": 0.25}).step([-4.5])[0][1] == 0.5
    for parameters, message in (({"bnad": 1}, "Did you mean 'band'"), ({"y_noise": -1}, "0 or more")):
        with pytest.raises(gpenv.GpenvError, match=message):
            gymnasium.make("gpenv/Sinc-v0", parameters=parameters)
