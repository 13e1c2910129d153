import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpenv
from gpenv.control import Reference, random_reference, track


def motion(seconds, seed=0):
    return random_reference([-2, -2], [2, 2], seconds, 0.01, seed)


def test_a_perfect_feedforward_carries_the_torque_and_what_cannot_be_had_is_none(masses):
    env = masses()
    alone, perfect = (track(env, motion(10), 20, 6, feedforward) for feedforward in (None, env.inverse_dynamics))
    assert np.all(perfect.joint_rmse < 0.02 * alone.joint_rmse) and perfect.feedforward_share.min() > 0.98
    assert (alone.tool_rmse, alone.violations, alone.latency, alone.feedforward_share.max()) == (None, None, None, 0)
    assert perfect.completed and perfect.latency > 0
    assert track(env, motion(10), 20, 6, tool=lambda q: 2 * q).tool_rmse == pytest.approx(
        2 * np.hypot(*alone.joint_rmse)
    )


def test_the_dataset_pairs_each_torque_with_its_motion(masses):
    X, Y = track(masses(), motion(20), 20, 6).dataset()
    assert_allclose(masses().inverse_dynamics(*np.hsplit(X, 3)), Y, atol=0.04)


@pytest.mark.slow
def test_learning_while_it_controls_wins_back_a_load_and_lasts(masses):
    X, Y = track(masses(), motion(60), 20, 6).dataset()
    model = gpenv.MultiOutput(size=40, sample=200, rounds=0).fit(X[::5], Y[::5])

    def error(load, **options):
        return track(masses(load), motion(15, seed=1), 20, 6, model, **options).joint_rmse.max()

    unloaded, loaded = error(0), error(3)
    assert unloaded < 0.01 * loaded and error(3, learn=True) < 0.4 * loaded and error(3) < 0.05 * loaded


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"feedforward": lambda q, qd, qdd: np.zeros(3)}, r"shape \(3,\)"),
        ({"feedforward": lambda q, qd, qdd: 0.0}, r"shape \(\)"),
        ({"feedforward": lambda q, qd, qdd: q * np.nan}, "NaN"),
        ({"feedforward": gpenv.MultiOutput()}, "no data yet"),
        ({"feedforward": "gravity"}, "fitted model or a function"),
        ({"learn": True}, "needs a feed-forward that is a model"),
        ({"kp": [1, 2, 3]}, "each of the 2 joints"),
        ({"kd": np.nan}, "NaN"),
        ({"reference": random_reference([0], [1], 1, 0.01)}, "has 1 joints"),
        ({"reference": random_reference([0, 0], [1, 1], 1, 0.02)}, "dt = 0.02"),
        ({"reference": np.zeros((5, 2))}, "must be a gpenv.control.Reference"),
    ],
)
def test_a_mistake_is_refused_and_nothing_reaches_the_motors(changes, message, masses):
    env = masses()
    with pytest.raises(gpenv.GpenvError, match=message):
        track(env, **{"reference": motion(1), "kp": 20, "kd": 6, **changes})
    assert not env.sent


@pytest.mark.parametrize(("start", "message"), [([0, 1, 0, 0], "robot is at"), ([0, np.nan, 0, 0], "finite positions")])
def test_it_checks_where_the_robot_is(start, message, masses):
    env = masses()
    env.reset = lambda **_: (np.array(start), {})
    with pytest.raises(gpenv.GpenvError, match=message):
        track(env, motion(1), 20, 6)


def test_a_reference_past_a_joints_limit_is_refused():
    arm = gpenv.make_env("arm").unwrapped
    with pytest.raises(gpenv.GpenvError, match=r"out of reach.*q2 <= 1.39"):
        track(arm, Reference.from_positions(arm.home + np.outer(np.arange(200) / 100, np.eye(7)[1]), 0.01), *arm.gains)


def test_an_episode_that_ends_early_keeps_its_log():
    env = gpenv.make_env("arm", terminate_on_violation=True)
    with pytest.warns(gpenv.GpenvWarning, match="ended its episode"):
        result = track(env, env.unwrapped.reference("circle"), *env.unwrapped.gains, lambda *_: np.full(7, 10.0))
    assert not result.completed and result.violations == 1 and result.tool_rmse > 0


def stiff(k, q, qd, reference):
    return 20 * (reference.q[k] - q) + 6 * (reference.qd[k] - qd)


def test_any_feedback_law_takes_the_place_of_the_gains(masses):
    own, pd = track(masses(), motion(10), controller=stiff), track(masses(), motion(10), 20, 6)
    assert_allclose(own.joint_rmse, pd.joint_rmse, rtol=0.02)
    assert_allclose(own.feedback, own.torques)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "Give the gains"),
        ({"kp": 1, "kd": 1, "controller": stiff}, "takes the place"),
        ({"controller": 3}, "must be a function"),
        ({"controller": lambda *_: [np.nan, 0]}, "controller gave NaN"),
        ({"controller": lambda *_: [0]}, "controller gave the shape"),
    ],
)
def test_a_wrong_feedback_law_sends_nothing(masses, options, cause):
    env = masses()
    with pytest.raises(gpenv.GpenvError, match=cause):
        track(env, motion(1), **options)
    assert not env.sent


def test_a_strangers_robot_is_compared_by_its_joints_or_by_a_tool(masses, tmp_path):
    references, feedforwards = {"wave": motion(5)}, {"mine": lambda q, qd, qdd: qdd + 5 * np.sin(q)}
    by_joints = gpenv.control.compare(masses(), feedforwards, references=references, controller=stiff)
    errors = {name: max(row["wave"]) for name, row in by_joints.measure("joint_rmse").items()}
    assert errors["perfect"] < errors["mine"] < errors["feedback"]
    assert "joint RMSE" in str(by_joints) and f"{1000 * errors['mine']:.2f}" in str(by_joints)
    by_joints.plot(tmp_path / "joints.png")
    by_tool = gpenv.control.compare(masses(), {}, references=references, gains=(20, 6), tool=lambda q: 2 * q)
    assert list(by_tool.results) == ["pd-low", "pd-high", "perfect"] and "tool RMSE" in str(by_tool)
    with pytest.raises(gpenv.GpenvError, match="Give references"):
        gpenv.control.compare(masses(), {}, gains=(20, 6))
