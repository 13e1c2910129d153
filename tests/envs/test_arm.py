import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpenv
from gpenv_envs.arm import physics

REST = np.zeros(7)


def arm_with(**parameters):
    return gpenv.make_env("arm", parameters=parameters).unwrapped


def energy(state, body):
    _, axes, _, inertias = physics.place(state[:7], body)
    speeds = np.cumsum(axes * state[7:, None], axis=0)
    kinetic = np.einsum("ij,ijk,ik", speeds, inertias, speeds) + body[:7, physics.ROTOR] @ state[7:] ** 2
    return kinetic / 2 + physics.GRAVITY * inertias[:, 1, 3].sum()  # that entry is the mass times its height


def test_has_its_check_values():
    arm = arm_with()
    torques = [0, -49.50468, -0.95305, -11.39623, -0.00209, -0.93187, 0.00221]
    assert_allclose(arm.rigid_body_torques(REST, REST, REST), torques, atol=1e-5)
    assert_allclose(arm.inverse_dynamics(REST, REST, REST), torques * np.array([1, *[0.05] * 3, 1, 1, 1]), atol=1e-5)
    assert_allclose([arm.tool(REST), arm.tool(arm.home)], [[1.001, -0.188, 0], [0.671, -0.109, 0.123]], atol=5e-4)


def test_without_friction_it_keeps_its_energy():
    arm, drifts = arm_with(), []
    body = type(arm.parameters)(friction=0, counterbalance=0, payload=1).body
    for steps in (2, 8):
        first = state = np.append(arm.home, np.full(7, 0.5))
        for _ in range(300):
            state = physics.advance(state, REST, body, steps)
        drifts.append(abs(energy(state, body) - energy(first, body)))
    assert abs(state - first).max() > 1 and drifts[0] < 0.01 and drifts[1] < drifts[0] / 50


def test_forward_and_inverse_dynamics_agree(random):
    arm, (q, qd, qdd) = arm_with(payload=0.7), random.normal(size=(3, 7))
    rates = physics._rates(np.append(q, qd), arm.inverse_dynamics(q, qd, qdd), arm.parameters.body)
    assert_allclose(rates, np.append(qd, qdd), atol=1e-9)


def test_the_counterbalance_does_not_carry_a_payload(numeric_gradient):
    arm = arm_with()
    added = arm_with(payload=2).inverse_dynamics(arm.home, REST, REST) - arm.plant.safe_start
    assert_allclose(added, numeric_gradient(lambda q: 2 * 9.81 * arm.tool(q)[2], arm.home), atol=1e-6)


def test_the_safe_start_holds_it_and_a_heavy_load_overheats_it():
    arm = arm_with()
    arm.reset(seed=0)
    assert abs([arm.step(arm.plant.safe_start)[0] for _ in range(300)][-1][:7] - arm.home).max() < 0.01
    loaded = arm_with(payload=5)
    still = gpenv.control.Reference.from_positions(np.tile(arm.home, (4000, 1)), 0.01)
    assert gpenv.control.track(loaded, still, *loaded.gains, loaded.inverse_dynamics).violations
    assert loaded.recent[-1][1][14:].max() > 100


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda arm: arm.reference("circle", radius=0.9), "out of reach"),
        (lambda arm: arm.reference("star", centre=[2, 0, 0]), "out of reach"),
        (lambda arm: arm.reference("cirlce"), "Did you mean 'circle'"),
        (lambda arm: arm.reference("random", seconds=1e9), "may have 10,000,000"),
        (lambda arm: arm.reset(options={"q": [0, 0]}), "each of the 7 joints"),
        (lambda arm: arm_with(payload=50), "cannot hold"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(mistake, message):
    with pytest.raises(gpenv.GpenvError, match=message):
        mistake(arm_with())
