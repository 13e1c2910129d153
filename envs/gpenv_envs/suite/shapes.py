"""Safe regions of awkward shapes."""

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


class Valley(FormulaEnv):
    """A curved valley in two of six inputs."""

    start, goal = (0.5, 0.25, 0.5, 0.5, 0.5, 0.5), (1.0, 0.4)

    def formula(self, x: Array) -> list[Array]:
        return [14 * (x[1] - 0.25 - 2 * (x[0] - 0.5) ** 2) ** 2 + (x[0] - 0.5) ** 2]


class Peak(FormulaEnv):
    """One input, with a resonance that rises from a low floor."""

    start, goal, noise = (0.05,), (0.8,), (0.01,)

    def formula(self, x: Array) -> list[Array]:
        return [0.2 / np.hypot(1 - (x[0] / 0.7) ** 2, 0.1 * x[0])]
