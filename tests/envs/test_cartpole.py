import numpy as np
import pytest
from numpy.testing import assert_allclose

from gpenv_envs.cartpole_policy import physics
from gpenv_envs.cartpole_policy.env import CartPoleParameters, CartPolePolicyEnv


def test_has_its_check_values():
    truth = CartPolePolicyEnv().truth([[5, 4, 30, 4.25, 0], [3, 5, 25, 5, 0.1], [8, 2, 20, 3, 0]])
    assert_allclose(truth[:, 1:], [[0.303060, 0.941073], [2.975261, 1.198647], [4, 4]], atol=1e-6)


def test_the_box_has_its_shares_of_safe_and_of_falling_policies(random):
    env = CartPolePolicyEnv()
    summary = env._summary(env.plant.from_unit(random.random((20_000, 5))))
    assert np.mean(env.plant.health(summary[:, :3]) >= 0) == pytest.approx(0.316, abs=0.01)
    assert summary[:, 3].mean() == pytest.approx(0.185, abs=0.01)


def test_has_its_noise_and_rewards_a_low_loss():
    env = CartPolePolicyEnv()
    env.reset(seed=0)
    steps = [env.step(env.plant.safe_start) for _ in range(1000)]
    assert_allclose(np.std([step[0] for step in steps], axis=0), [0.001**0.5, 0.01, 0.01], rtol=0.08)
    assert steps[0][1] == -steps[0][0][0]


def test_the_loss_is_the_mean_saturating_cost():
    path = physics.roll_out(np.array([[5, 4, 30, 4.25, 0.02]]), CartPoleParameters().body, 10.0)
    scaled = path * np.array([100, 100, 180 / np.pi, 180 / np.pi])[:, None]
    assert physics.summarise(path)[0, 0] == pytest.approx(np.mean(1 - np.exp(-np.sum(scaled**2, axis=1))))


def test_without_force_or_friction_the_energy_drifts_little_and_less_with_a_shorter_step():
    body = cart, pole, length, _, gravity = CartPoleParameters(friction=0).body

    def energy(_, speed, angle, spin):
        coupling = pole * length / 2 * np.cos(angle) * (speed * spin + gravity)
        return (cart + pole) * speed**2 / 2 + pole * length**2 * spin**2 / 6 + coupling

    def drift(step):
        state = start = (0.0, 0.2, 2.0, 0.0)
        for _ in range(round(5 / step)):
            state = physics.advance(state, 0.0, body, step)
        return abs(energy(*state) - energy(*start))

    assert drift(0.05) < 0.02
    assert drift(0.0125) < drift(0.05) / 100
