"""The plants that were set aside for the first release. `safe-al` has since been tuned on them too."""

import numpy as np

from gpenv.numerics import Array
from gpenv_envs.suite.base import FormulaEnv


class Peak(FormulaEnv):
    """One input, with a resonance that rises from a low floor."""

    start, goal, noise = (0.05,), (0.8,), (0.01,)

    def formula(self, x: Array) -> list[Array]:
        return [0.2 / np.hypot(1 - (x[0] / 0.7) ** 2, 0.1 * x[0])]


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


class Ridge(FormulaEnv):
    """Ten inputs, of which six matter; two limits; and outliers."""

    start, goal, limits = (0.5,) * 10, (1.0, 0.0, 1.0, 0.0, 1.0, 0.0), ((None, 1.0), (0.0, None))

    def formula(self, x: Array) -> list[Array]:
        along = np.array([1.0, -0.8, 0.7, -0.5, 0.4, -0.3]) @ (x - 0.5)
        return [np.logaddexp(0, 4 * along) / 2, 1 - 2 * (x[1] + x[2] - 1) ** 2 - 0.5 * x[5] ** 2]

    def measured(self, true: Array) -> Array:
        return np.asarray(self.np_random.normal(true, 0.3 if self.np_random.random() < 0.03 else 0.015))
