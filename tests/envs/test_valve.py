import numpy as np
import pytest

import gpenv


def forces(voltages):
    env = gpenv.make_env("valve", parameters={"force_noise": 0})
    env.reset(seed=0)
    steps = [env.step([voltage]) for voltage in voltages]
    return np.array([step[0][0] for step in steps]), np.array([step[4]["cost"] for step in steps])


@pytest.mark.parametrize(
    ("voltage", "force"), [(1, 0.0332), (5, 0.8451), (10, 3.5641), (11.7, 4.9998), (15, 8.5311), (20, 13.098)]
)
def test_has_its_stationary_forces(voltage, force):
    assert forces(np.full(2500, voltage))[0][-1] == pytest.approx(force, rel=2e-3)


def test_a_full_step_reaches_the_limit_after_58_microseconds_and_is_too_fast():
    force, cost = (values[2000:] for values in forces(np.repeat([0.0, 20.0], [2000, 80])))
    assert np.count_nonzero(force <= 5) == 58
    assert np.flatnonzero(cost).tolist() == [0, *range(58, 80)]
