"""Learned feed-forward control of the arm, and how fast its parts are."""

import copy
import time
from functools import cache

import numpy as np
import threadpoolctl
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF

import gpenv
from benchmarks import datasets, machine
from gpenv import control
from gpenv.kernels import SE
from gpenv.tables import Table

SEED = 5000  # the defaults were tuned on seeds under 1000
SHAPES = ("circle", "eight", "star")


@cache
def _feedforwards():
    """As `gpenv track arm` learns them."""
    X, Y = (part[::3] for part in control.record(gpenv.make_env("arm"), seed=SEED).dataset())
    return {"linear": control.linear_feedforward(X, Y), "learned": gpenv.MultiOutput(seed=SEED).fit(X, Y)}


def _millimetres(results):
    return {shape: f"{1000 * result.tool_rmse:.1f} mm" for shape, result in results.items()}


def tracking():
    comparison = control.compare(gpenv.make_env("arm"), _feedforwards(), SEED + 1)
    return [
        {
            "controller": f"`{name}`",
            **_millimetres(row),
            "least share of a joint's torque": f"{min(result.feedforward_share.min() for result in row.values()):.0%}",
            "violations": sum(result.violations for result in row.values()),
        }
        for name, row in comparison.results.items()
    ]


def payload():
    rows = []
    for mass, learn in ((0, False), (0, True), (0.5, False), (0.5, True)):
        env, results = gpenv.make_env("arm", parameters={"payload": mass}), {}
        for shape in SHAPES:
            model, reference = copy.deepcopy(_feedforwards()["learned"]), env.unwrapped.reference(shape, seconds=24)
            results[shape] = control.track(env, reference, *env.unwrapped.gains, model, SEED + 1, learn=learn)
        violations = sum(result.violations for result in results.values())
        rows.append({"payload": f"{mass} kg", "`learn`": learn, **_millimetres(results), "violations": violations})
    return rows


def _microseconds(function, points):
    times = []
    for point in points:
        started = time.perf_counter()
        function(point)
        times.append(time.perf_counter() - started)
    return 1e6 * np.percentile(times[10:], [50, 99.9])


def latency():
    (X, y), (points, _) = datasets.synthetic(1000, 21), datasets.synthetic(20_000, 21, seed=1)
    Y, fixed = np.outer(y, np.arange(1, 8)), {"noise_variance": 0.01, "mean": "zero", "optimize": False}
    ours = gpenv.MultiOutput("dtc-me", size=1000, kernel=SE(np.full(21, 4.0), 1.0), **fixed).fit(X, Y)
    peers = [GaussianProcessRegressor(RBF(np.full(21, 4.0)), alpha=0.01, optimizer=None).fit(X, each) for each in Y.T]

    def by_peers(x):
        return [peer.predict(x[None])[0] for peer in peers]

    np.testing.assert_allclose(ours.step(points[0]), by_peers(points[0]), rtol=1e-7)
    with threadpoolctl.threadpool_limits(1):
        times = {"gpenv": _microseconds(ours.step, points), "scikit-learn": _microseconds(by_peers, points[:5000])}
    return [
        {
            "library": name,
            "median": f"{median:,.0f} µs",
            "99.9th percentile": f"{tail:,.0f} µs",
            "ratio of medians": f"{median / times['gpenv'][0]:.0f}",
        }
        for name, (median, tail) in times.items()
    ]


def simulators(data):
    table, arm, eps = Table(data / "pr2_rnea_reference.csv"), gpenv.make_env("arm"), gpenv.make_env("eps")
    robot, gaps = arm.unwrapped, []
    for q, qd, qdd, torques, tool in (np.split(row, [7, 14, 21, 28]) for row in table.columns(table.names)):
        gaps.append(abs(np.append(robot.rigid_body_torques(q, qd, qdd) - torques, robot.tool(q) - tool)).max())
    cases = {
        "arm": (arm, control.record(arm, 60).torques, f"{max(gaps):.0e}"),
        "eps": (eps, eps.unwrapped.drive("test-track"), ""),
    }
    rows = []
    for name, (env, actions, gap) in cases.items():
        env.reset(seed=0)
        _, seconds = machine.timed(lambda env=env, actions=actions: [env.step(action) for action in actions])
        rows.append(
            {"env": f"`{name}`", "times faster than real time": f"{60 / seconds:.0f}", "largest gap to Pinocchio": gap}
        )
    return rows
