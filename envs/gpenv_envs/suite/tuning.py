"""The plants that the default agent was tuned on."""

import numpy as np

from gpenv.numerics import Array
from gpenv_envs.suite.base import FormulaEnv


class Parabola(FormulaEnv):
    """One input, of which a third is safe."""

    start, goal = (0.5,), (0.9,)

    def formula(self, x: Array) -> list[Array]:
        return [(6 * x[0] - 3) ** 2]


class Band(FormulaEnv):
    """A two-sided limit on a bent slope."""

    start, goal, limits, noise = (0.5, 0.5), (0.9, 0.2), ((-0.35, 0.25),), (0.01,)

    def formula(self, x: Array) -> list[Array]:
        return [x[0] - x[1] + 0.2 * np.sin(6 * x[0])]


class Wall(FormulaEnv):
    """Flat, and then it shoots up. The start is in a corner."""

    start, goal = (0.0, 0.0), (0.9, 0.8)

    def formula(self, x: Array) -> list[Array]:
        return [np.exp(9 * (x[0] + 0.6 * x[1] - 1))]


class Corridor(FormulaEnv):
    """Only a quarter of a ring is safe, and the start is at one end."""

    start, goal = (0.7, 0.05), (0.1, 1.0)

    def formula(self, x: Array) -> list[Array]:
        return [((np.hypot(x[0], x[1]) - 0.7) / 0.18) ** 2]


class Edge(FormulaEnv):
    """The start has a tenth of the largest margin, which is ten times the noise."""

    start, goal, noise = (0.72, 0.5), (0.4, 1.0), (0.01,)

    def formula(self, x: Array) -> list[Array]:
        return [0.9 * x[0] + x[1] ** 2]


class Meadow(FormulaEnv):
    """The whole box is safe."""

    start, goal = (0.3, 0.3, 0.3), (0.8, 0.9, 0.1)

    def formula(self, x: Array) -> list[Array]:
        return [0.3 + 0.2 * np.sin(4 * x[0]) * np.cos(3 * x[1]) + 0.2 * x[2]]


class Engine(FormulaEnv):
    """Two limits in different units."""

    start, goal, limits, noise = (0.3, 0.2, 0.4), (0.7, 0.9, 0.8), ((None, 800), (None, 0.9)), (3.0, 0.02)

    def formula(self, x: Array) -> list[Array]:
        exhaust = 600 + 260 * x[0] * x[1] + 150 * x[1] ** 2 + 120 * (x[2] - 0.6) ** 2
        return [exhaust, 0.2 + 2.5 * x[1] * x[2] ** 2 * (1.2 - x[0])]


class Bumps(FormulaEnv):
    """A wavy bowl in four inputs."""

    start, goal, limits, noise = (0.5,) * 4, (0.9, 0.9, 0.2, 0.1), ((None, 0.35),), (0.005,)

    def formula(self, x: Array) -> list[Array]:
        return [np.sum((x - 0.45) ** 2, axis=0) + 0.06 * np.sin(9 * x[0]) * np.cos(7 * x[1])]


class Haystack(FormulaEnv):
    """Twelve inputs, of which three matter."""

    start, goal = (0.3,) * 12, (0.9, 0.8, 0.7)

    def formula(self, x: Array) -> list[Array]:
        return [1.2 * x[0] ** 2 + 0.9 * x[1] * x[2] + 0.2 * x[1]]


class Dome(FormulaEnv):
    """Eight inputs, which all matter."""

    start, goal, noise = (0.4,) * 8, (1.0,) * 8, (0.01,)

    def formula(self, x: Array) -> list[Array]:
        return [np.linspace(0.6, 1.8, 8) @ (x - 0.35) ** 2]


class Rattle(FormulaEnv):
    """The noise grows sixfold towards the limit."""

    start, goal = (0.3, 0.3), (0.9, 0.9)

    def formula(self, x: Array) -> list[Array]:
        return [1.6 * (x[0] - 0.2) ** 2 + 1.5 * x[1] ** 3]

    def measured(self, true: Array) -> Array:
        return np.asarray(self.np_random.normal(true, 0.01 + 0.05 * true))


class Spikes(FormulaEnv):
    """One reading in twenty is an outlier, by half the margin."""

    start, goal = (0.4, 0.4), (1.0, 0.1)

    def formula(self, x: Array) -> list[Array]:
        return [4 * (x[0] - 0.4) ** 2 + 3 * (x[1] - 0.5) ** 2 + 2 * (x[0] - 0.4) * (x[1] - 0.5)]

    def measured(self, true: Array) -> Array:
        return np.asarray(self.np_random.normal(true, 0.5 if self.np_random.random() < 0.05 else 0.02))


class Stairs(FormulaEnv):
    """The sensor has no noise, and reads in steps of a tenth of the limit."""

    start, goal = (0.2, 0.3), (0.8, 1.0)

    def formula(self, x: Array) -> list[Array]:
        return [x[0] ** 2 + 1.1 * x[0] * x[1] + 0.4 * x[1]]

    def measured(self, true: Array) -> Array:
        return np.round(true, 1)


class Valley(FormulaEnv):
    """A curved valley in two of six inputs."""

    start, goal = (0.5, 0.25, 0.5, 0.5, 0.5, 0.5), (1.0, 0.4)

    def formula(self, x: Array) -> list[Array]:
        return [14 * (x[1] - 0.25 - 2 * (x[0] - 0.5) ** 2) ** 2 + (x[0] - 0.5) ** 2]


class Mixer(FormulaEnv):
    """A two-sided limit on the ratio of two flows, and one on the temperature. Three of seven inputs matter."""

    start, goal = (0.35, 0.35, 0.3, 0.5, 0.5, 0.5, 0.5), (1.0, 0.6, 0.9)
    limits, noise = ((0.55, 1.7), (None, 80.0)), (0.01, 0.5)

    def formula(self, x: Array) -> list[Array]:
        return [(0.4 + x[0]) / (0.4 + x[1]), 25 + 75 * x[2] * np.tanh(2 * (x[0] + x[1])) + 10 * x[0] * x[1]]
