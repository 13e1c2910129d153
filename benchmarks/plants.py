"""Further stationary plants, to check that one set of defaults serves more than the two built-in ones."""

import numpy as np

import gpenv


def _env(truth, start, limits, noise):
    """A plant on the unit box. `limits` has the keywords of each response."""
    inputs = [gpenv.Input(f"x{k}", 0, 1) for k in range(len(start))]
    plant = gpenv.Plant(inputs, [gpenv.Response(f"y{k}", **limit) for k, limit in enumerate(limits)], start)
    env = gpenv.FunctionEnv(plant, lambda x: env.np_random.normal(truth(x), noise), truth=truth)
    return env


def parabola():
    return _env(lambda x: [1 - (6 * x[0] - 3) ** 2], [0.5], [{"low": 0}], 0.02)


def band():
    """A two-sided limit on a bent slope."""
    return _env(lambda x: [x[0] - x[1] + 0.2 * np.sin(6 * x[0])], [0.5, 0.5], [{"low": -0.35, "high": 0.25}], 0.01)


def wall():
    """Flat, and then steep, from a start near a corner."""
    return _env(lambda x: [np.exp(9 * (x[0] + 0.6 * x[1] - 1))], [0.1, 0.1], [{"high": 1}], 0.02)


def engine():
    """Two limits in three inputs, with different units."""

    def truth(x):
        exhaust = 600 + 260 * x[0] * x[1] + 150 * x[1] ** 2 + 120 * (x[2] - 0.6) ** 2
        return [exhaust, 0.2 + 2.5 * x[1] * x[2] ** 2 * (1.2 - x[0])]

    return _env(truth, [0.3, 0.2, 0.4], [{"high": 800}, {"high": 0.9}], [3.0, 0.02])


def bumps():
    """A wavy bowl in four inputs."""
    return _env(
        lambda x: [np.sum((x - 0.45) ** 2) + 0.06 * np.sin(9 * x[0]) * np.cos(7 * x[1])],
        [0.5] * 4,
        [{"high": 0.35}],
        0.005,
    )


BUDGETS = {parabola: 60, band: 120, wall: 120, engine: 180, bumps: 240}
