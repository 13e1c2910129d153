"""Formulas that behave as machines do, most with several limits."""

import numpy as np

from gpenv.numerics import Array
from gpenv_envs.suite.base import FormulaEnv


class Engine(FormulaEnv):
    """Two limits in different units."""

    start, goal, limits, noise = (0.3, 0.2, 0.4), (0.7, 0.9, 0.8), ((None, 800), (None, 0.9)), (3.0, 0.02)

    def formula(self, x: Array) -> list[Array]:
        exhaust = 600 + 260 * x[0] * x[1] + 150 * x[1] ** 2 + 120 * (x[2] - 0.6) ** 2
        return [exhaust, 0.2 + 2.5 * x[1] * x[2] ** 2 * (1.2 - x[0])]


class Mixer(FormulaEnv):
    """A two-sided limit on the ratio of two flows, and one on the temperature. Three of seven inputs matter."""

    start, goal = (0.35, 0.35, 0.3, 0.5, 0.5, 0.5, 0.5), (1.0, 0.6, 0.9)
    limits, noise = ((0.55, 1.7), (None, 80.0)), (0.01, 0.5)

    def formula(self, x: Array) -> list[Array]:
        return [(0.4 + x[0]) / (0.4 + x[1]), 25 + 75 * x[2] * np.tanh(2 * (x[0] + x[1])) + 10 * x[0] * x[1]]


class Press(FormulaEnv):
    """A two-sided limit on a part's thickness, and one on the force. Three of eight inputs matter."""

    start, goal = (0.4, 0.5, 0.6, 0.2, 0.8, 0.5, 0.5, 0.5), (1.0, 0.1, 0.2)
    limits, noise = ((1.4, 2.5), (None, 300.0)), (0.01, 2.0)

    def formula(self, x: Array) -> list[Array]:
        force = 60 + 260 * x[0] ** 1.5 * (1.3 - 0.6 * x[2]) + 50 * x[1]
        return [1 + 2.2 * np.exp(-force / 250) * (1.2 - 0.7 * x[1] * x[2]), force]


class Pump(FormulaEnv):
    """A two-sided limit on a quantised pressure, and one on the power."""

    start, goal, limits, noise = (0.5, 0.5, 0.3), (1.0, 0.9, 0.5), ((1.0, 6.0), (None, 9.0)), (0.03, 0.1)

    def formula(self, x: Array) -> list[Array]:
        speed = 0.5 + 0.8 * x[0]
        return [5 * speed**2 - 2.5 * x[1] ** 2, 4 * speed**3 * (0.5 + x[1]) * (1 + 0.4 * x[2])]

    def measured(self, true: Array) -> Array:
        return np.round(super().measured(true), 1)


class Reactor(FormulaEnv):
    """Heat that runs away by Arrhenius's law, from a start near a corner."""

    start, goal, limits, noise = (0.05, 0.05, 0.05, 0.9), (1.0, 1.0, 0.7, 0.2), ((None, 120.0),), (1.0,)

    def formula(self, x: Array) -> list[Array]:
        rate = np.exp(6000 * (1 / 340 - 1 / (300 + 70 * x[0]))) * (0.3 + x[1]) * (0.5 + x[2])
        return [30 + 40 * x[0] + 70 * rate / (0.5 + x[3])]


class Spindle(FormulaEnv):
    """Five inputs, and a vibration whose noise grows with it."""

    start, goal = (0.3,) * 5, (0.9, 0.9, 0.9, 0.5, 0.2)

    def formula(self, x: Array) -> list[Array]:
        load = (0.2 + x[0]) * (0.3 + x[1]) * (0.7 + 0.6 * x[2])
        return [0.1 + 1.3 * load * (1 + 0.2 * np.sin(5 * x[3])) + 0.5 * (x[4] - 0.4) ** 2]

    def measured(self, true: Array) -> Array:
        return np.asarray(self.np_random.normal(true, 0.03 * true))
