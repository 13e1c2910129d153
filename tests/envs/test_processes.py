"""The dynamic plants from the literature have their published operating points, and the dangers that are described."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpenv


def response(name, inputs):
    env = gpenv.make_env(name).unwrapped
    env.reset(seed=0)
    return np.array([env.apply(np.atleast_1d(np.array(row, float))).true_responses for row in inputs])


@pytest.mark.parametrize(
    ("name", "inputs", "expected", "tolerance"),
    [
        ("cstr", 300, [324.5], 0.1),
        ("van-de-vusse", 4 / 7, [1.117], 1e-3),
        ("junction", 4, [25 + 3.6 * 16], 0.1),
        ("pendulum", 0.5, [np.pi / 6], 1e-3),
        ("dead-zone", -0.5, [-0.25], 1e-3),
        ("four-tanks", (3.15, 3.15), [12.6, 13.0], 0.2),
        ("neutralizer", 15.6, [7.0], 0.03),
        ("glucose", 50 / 3, [81], 1e-6),
    ],
)
def test_a_steady_state(name, inputs, expected, tolerance):
    assert_allclose(response(name, [inputs] * 3000)[-1], expected, atol=tolerance)


def test_the_reactor_ignites_a_few_kelvin_above_what_it_can_hold():
    assert response("cstr", [302] * 400).max() < 335 and response("cstr", [305] * 400).max() > 400


def test_van_de_vusse_first_moves_the_wrong_way():
    product = response("van-de-vusse", [4 / 7] + [1.0] * 200)[:, 0]
    assert product[2] < product[0] < product[-1]


def test_friction_holds_the_motor_and_stops_it():
    speed = response("dead-zone", [0.24] * 10 + [1] * 10 + [-0.2] * 100)[:, 0]
    assert not speed[:10].any() and speed.max() > 0.1 and speed.min() == speed[-1] == 0


def test_a_pump_fills_the_other_pumps_tank_most():
    first, second = response("four-tanks", [(4, 3.15)] * 1000)[-1] - response("four-tanks", [(3.15, 3.15)])[0]
    assert second > first > 0


def test_glucose_goes_on_falling_after_the_insulin_is_back():
    assert response("glucose", [30] * 4 + [50 / 3] * 100).argmin() > 15
