"""Plain responses, read by awkward sensors."""

import numpy as np

from gpenv.numerics import Array
from gpenv_envs.suite.base import FormulaEnv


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


class Ridge(FormulaEnv):
    """Ten inputs, of which six matter; two limits; and outliers."""

    start, goal, limits = (0.5,) * 10, (1.0, 0.0, 1.0, 0.0, 1.0, 0.0), ((None, 1.0), (0.0, None))

    def formula(self, x: Array) -> list[Array]:
        along = np.array([1.0, -0.8, 0.7, -0.5, 0.4, -0.3]) @ (x - 0.5)
        return [np.logaddexp(0, 4 * along) / 2, 1 - 2 * (x[1] + x[2] - 1) ** 2 - 0.5 * x[5] ** 2]

    def measured(self, true: Array) -> Array:
        return np.asarray(self.np_random.normal(true, 0.3 if self.np_random.random() < 0.03 else 0.015))
