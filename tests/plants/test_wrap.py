import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from numpy.testing import assert_allclose

import gpenv

pytestmark = pytest.mark.filterwarnings("ignore:.*WARN")
PLANT = gpenv.Plant([gpenv.Input("torque", -2, 2)], [gpenv.Response("angle", -0.3, 0.3)], [0], dt=0.05)


def angle(obs, info):
    return [np.arctan2(-obs[1], -obs[0])]


def hang(env):
    env.unwrapped.state = np.array([np.pi, 0.0])


def pendulum(**options):
    return gpenv.wrap(gymnasium.make("Pendulum-v1"), PLANT, **{"responses": angle, "reset": hang, **options})


def test_it_keeps_the_reward_and_the_time_limit_and_adds_health_and_cost():
    env, own = pendulum(), gymnasium.make("Pendulum-v1")
    obs, info = env.reset(seed=0)
    own.reset(seed=0), hang(own)
    assert obs == pytest.approx([0], abs=1e-6) and info["health"] == pytest.approx(0.3)
    costs = 0
    for step in range(1, 201):
        (obs, reward, terminated, truncated, info), expected = env.step([2]), own.step(np.float32([2]))
        assert_allclose([obs[0], reward], [angle(expected[0], {})[0], expected[1]], atol=1e-5)
        assert (terminated, truncated, info["cost"]) == (False, step == 200, abs(obs[0]) > 0.3)
        costs += info["cost"]
    assert costs > 0


@pytest.mark.parametrize("result", [np.array([-1.0, 0, 0]), (np.array([-1.0, 0, 0]), {"own": 1})])
def test_a_controller_gets_the_set_point_and_the_last_observation(result):
    seen = []

    def controller(inputs, obs):
        seen.append((inputs[0], obs[2]))
        return inputs - obs[2]

    env = pendulum(reset=lambda env: hang(env) or result, action=controller)
    assert env.reset()[1].get("own") == (1 if isinstance(result, tuple) else None)
    env.step([1]), env.step([0.5])
    assert_allclose(seen, [(1, 0), (0.5, 0.15)], atol=1e-6)


def test_a_discrete_action_and_the_envs_own_end_pass():
    responses = [gpenv.Response(name) for name in "abcd"]
    plant = gpenv.Plant([gpenv.Input("push", 0, 1)], responses, [0], dt=0.02)
    env = gpenv.wrap(gymnasium.make("CartPole-v1"), plant, action=lambda inputs, obs: round(inputs[0]))
    env.reset(seed=0)
    assert any(env.step([1])[2] for _ in range(12))


@pytest.mark.slow
def test_it_passes_check_env_and_works_in_a_vector_env_behind_a_shield():
    check_env(pendulum(), skip_render_check=True)
    check_env(gpenv.Shield(pendulum()), skip_render_check=True)
    envs = gymnasium.vector.SyncVectorEnv([lambda: gpenv.Shield(pendulum())] * 2)
    envs.reset(seed=0)
    steps = [envs.step(np.array([[2.0], [-2.0]])) for _ in range(700)]
    assert not any(info["cost"].any() for *_, info in steps)
    assert 0.05 < max(abs(obs).max() for obs, *_ in steps) < 0.3


@pytest.mark.parametrize("seed", range(5))
def test_without_its_reset_a_shield_refuses_it(seed):
    env = gpenv.Shield(pendulum(reset=None))
    with pytest.raises(gpenv.GpenvError, match="not at the safe start"):
        env.reset(seed=seed)
        for _ in range(30):
            env.step([0])


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: gpenv.wrap("Pendulum-v1", PLANT), "needs a Gymnasium env"),
        (lambda: pendulum(responses=[0]), "responses must be a function"),
        (lambda: pendulum(responses=None).reset(), r"one value for each of \['angle'\]"),
        (lambda: pendulum(action=lambda inputs, obs: inputs).reset(), "reset must return"),
        (lambda: gpenv.wrap(gymnasium.make("MountainCarContinuous-v0"), PLANT), "go beyond"),
        (lambda: gpenv.wrap(gpenv.make_env("cartpole"), PLANT), "the env takes"),
    ],
)
def test_a_mistake_is_named(call, cause):
    with pytest.raises(gpenv.GpenvError, match=cause):
        call()


def test_a_controllers_nan_is_not_sent():
    env = pendulum(reset=None, action=lambda inputs, obs: np.nan)
    env.reset()
    with pytest.raises(gpenv.GpenvError, match="env's action"):
        env.step([0])


class Own(gymnasium.Env):
    """It observes its action, and judges each step itself."""

    observation_space = gymnasium.spaces.Box(-9, 9, (1,))

    def __init__(self, action_space, **info):
        self.action_space, self.info = action_space, info

    def reset(self, *, seed=None, options=None):
        return np.zeros(1), {}

    def step(self, action):
        assert action in self.action_space
        return np.ravel(action).astype(float), 0.0, False, False, self.info


def counter(**grid):
    return gpenv.Plant([gpenv.Input("n", 0, 4, **grid)], [gpenv.Response("y", high=3)], [0])


def test_an_env_that_resets_by_itself_is_refused():
    with pytest.raises(gpenv.GpenvError, match="Autoreset"):
        gpenv.wrap(gymnasium.wrappers.Autoreset(gymnasium.make("Pendulum-v1")), PLANT, responses=angle)


@pytest.mark.parametrize(
    ("own", "action", "expected"),
    [({"label": -1, "cost": 1}, 1, (-1, 1)), ({"label": 1, "cost": 0}, 4, (1, 1)), ({"label": np.nan}, 1, (-1, 0))],
)
def test_the_worse_of_two_verdicts_counts(own, action, expected):
    env = gpenv.wrap(Own(gymnasium.spaces.Box(0, 4, (1,)), **own), counter())
    env.reset()
    info = env.step([action])[-1]
    assert (info["label"], info["cost"]) == expected


@pytest.mark.parametrize("space", [gymnasium.spaces.Discrete(5), gymnasium.spaces.Box(0, 4, (1,), int)])
def test_an_env_of_whole_numbers_plays_only_what_was_checked(space):
    with pytest.raises(gpenv.GpenvError, match="step=1"):
        gpenv.wrap(Own(space), counter())
    env = gpenv.wrap(Own(space), counter(step=1))
    env.reset()
    assert env.step([2])[0] == [2]
    with pytest.raises(gpenv.GpenvError, match="whole numbers"):
        env.step([2.6])
