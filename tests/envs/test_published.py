"""The published plants agree with what their sources report."""

from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from scipy import signal

import gpenv
from gpenv.registry import loader

OPTIMA = {  # the inputs, the loss, and the limits that are reached there
    "simionescu": ([0.84852813, -0.84852813], -0.072, ["outside"]),
    "townsend": ([2.0052938, 1.1944509], -2.0239884, ["outside"]),
    "gramacy": ([0.1954, 0.4044], 0.5998, ["wave"]),
    "branin": ([np.pi, 2.275], 0.397887, []),
    "hartmann": ([0.20169, 0.150011, 0.476874, 0.275332, 0.311652, 0.6573], -3.32237, []),
    "spring": ([0.051689, 0.356718, 11.288966], 0.012665, ["stiffness", "shear"]),
    "truss": ([0.788675, 0.408248], 263.896, ["left_stress"]),
    "welded-beam": ([0.20573, 3.470489, 9.036624, 0.20573], 1.724852, ["shear", "bending", "buckling", "overhang"]),
    "vessel": ([0.8125, 0.4375, 42.098446, 176.636596], 6059.714, ["thin_shell", "missing_volume"]),
    "cantilever": ([6.016, 5.309, 4.494, 3.502, 2.153], 1.340, ["deflection"]),
    "williams-otto": ([4.3894, 80.4948], -75.82, ["reactant", "waste"]),
}


@pytest.mark.parametrize("name", OPTIMA)
def test_the_published_optimum_has_its_loss_and_lies_on_its_limits(name):
    env, (x, loss, reached) = gpenv.make_env(name).unwrapped, OPTIMA[name]
    at_optimum, at_start = env.truth([x, env.start])
    left = env.plant.margins(at_optimum) / env.plant.margins(at_start)
    assert at_optimum[0] == pytest.approx(loss, rel=1e-3) and left.min() > -1e-3
    assert [name for name, share in zip(env.limits, left, strict=True) if share < 1e-3] == reached


ENVS = loader.plugins().offers("env")


@pytest.mark.parametrize("name", [name for name, id in ENVS.items() if ".published." in gymnasium.spec(id).entry_point])
def test_the_start_is_safe_and_the_box_is_not(name):
    env = gpenv.make_env(name).unwrapped
    health = env.plant.health(env.truth(env.plant.from_unit(np.random.default_rng(0).random((300, len(env.box))))))
    assert env.plant.health(env.truth([env.start])[0]) > 0 > health.min()


def test_the_sampled_loop_is_near_the_continuous_one():
    proportional, integral = 0.2, 0.45
    controller = 4 * np.array([proportional, integral])
    times, output = signal.step((controller, np.polyadd([1, 1.4, 4.4, 4, 0], controller)), T=np.linspace(0, 40, 4000))
    (loss, overshoot, _) = gpenv.make_env("pid-resonant").unwrapped.truth([[proportional, integral, 0]])[0]
    assert loss == pytest.approx(np.trapezoid(abs(1 - output), times), rel=0.05)
    assert overshoot == pytest.approx(output.max() - 1, abs=0.01) and overshoot > 0.03


def test_a_hinge_reaches_its_limit_within_its_width():
    env = gpenv.make_env("hinge", inputs=1, width=0.02).unwrapped
    assert env.truth([0.2, 0.68, 0.69, 0.7])[:, 1] == pytest.approx([0, 0, 0.5, 1])


def test_a_tiny_safe_region_is_scored_in_the_box_that_holds_it():
    def in_half_of_the_disk(X):
        assert np.ptp(X, axis=0) == pytest.approx([25, 25], abs=0.1)
        return np.hypot(X[:, 0] - 2.5, X[:, 1] - 7.5) < 5

    env = gpenv.make_env("wide-box")
    agent = SimpleNamespace(plant=env.unwrapped.plant, is_safe=in_half_of_the_disk)
    assert gpenv.score_safe_set(env, agent) == pytest.approx((0.5, 0), abs=0.04)
