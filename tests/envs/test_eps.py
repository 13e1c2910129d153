import numpy as np
import pytest

import gpenv
from gpenv_envs.eps import drives, physics


def played(actions, road="dry"):
    """The responses by name, with the cost and the car's place."""
    env = gpenv.make_env("eps", road=road, parameters={"noise": 0}).unwrapped
    env.reset(seed=0)
    rows = [[*step[0], step[4]["cost"], *env.path[-1]] for step in map(env.step, actions)]
    return dict(zip([*env.plant.response_names, "cost", "x", "y"], np.transpose(rows), strict=True))


def at_speed(speed, angles):
    speeds = np.minimum(0.025 * np.arange(1200 + len(angles)), speed)
    return np.column_stack([np.append(np.zeros(1200), angles), speeds])


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "road"), list(zip(drives.DRIVES, ["dry", "wet"] * 3, strict=False)))
def test_a_drive_follows_its_seed_and_keeps_the_limits(kind, road):
    eps = gpenv.make_env("eps").unwrapped
    actions = eps.drive(kind, 130, seed=1)
    assert actions.shape == (13_000, 2) and np.array_equal(actions, eps.drive(kind, 130, seed=1))
    assert not np.array_equal(actions, eps.drive(kind, 130, seed=2))
    run = played(actions, road)
    assert not run["cost"].any() and run["power"].min() < 0 < run["power"].mean()


def test_a_steady_bend_is_that_of_a_neutral_car_and_of_the_assist_curve():
    last = {name: values[-1] for name, values in played(at_speed(16, np.minimum(np.arange(900) / 200, 0.5))).items()}
    wheels = (0.5 - last["torque"] / 100 - last["torque"] / 115) / 16
    assert last["lateral_acceleration"] == pytest.approx(16**2 * wheels / 2.579, rel=0.01)
    assert last["current"] == pytest.approx((4 + 16 / 5) * (last["torque"] - 1), rel=0.01)
    assert last["power"] == pytest.approx(0.035 * last["current"] ** 2, rel=0.02)


def test_a_wet_road_saturates_the_tyres():
    actions = at_speed(20, np.minimum(np.arange(150) / 50, 2))
    dry, wet = (played(actions, road) for road in ("dry", "wet"))
    assert dry["cost"].any() and dry["lateral_acceleration"].max() > 8 > 0.6 * 9.81 > wet["lateral_acceleration"].max()


def test_the_lane_change_stays_in_its_lanes(random):
    run = played(at_speed(*drives.lane_change(random)))
    x, y = run["x"][1200:] - run["x"][1200], run["y"][1200:]
    for start, end, middle, width in ((0, 12, 0, 2.02), (25.5, 36.5, 3.32, 2.61), (49, 61, 0.49, 3)):
        assert abs(y[(start <= x) & (x <= end)] - middle).max() < (width - 1.61) / 2


def test_a_finer_step_gives_the_same_energy():
    actions, energies = gpenv.make_env("eps").unwrapped.drive("parking", 15), []
    for steps in (physics.STEPS, 4 * physics.STEPS):
        state = np.zeros(physics.STATES)
        energies.append(sum(physics.advance(state, *action, (1.05, 1.0, 12.0), steps)[1] for action in actions))
    assert energies[0] == pytest.approx(energies[1], rel=0.005)
