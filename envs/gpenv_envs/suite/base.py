"""A plant that is a formula."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

import gpenv
from gpenv import checks
from gpenv.numerics import Array


class FormulaEnv(gpenv.PlantEnv):
    """Action: x1, x2, ... in [0, 1]. Observation: a `loss` to minimise, and the limited responses y1, y2, ...

    The loss is the squared distance from `goal`, in the inputs that matter. The label is always 0. The reward is minus
    the loss, or -5 over a limit.
    """

    start: ClassVar[tuple[float, ...]]
    goal: ClassVar[tuple[float, ...]]  # in the first inputs; the others do not matter
    limits: ClassVar[tuple[tuple[float | None, float | None], ...]] = ((None, 1.0),)
    noise: ClassVar[tuple[float, ...]] = (0.02,)  # standard deviations

    def __init__(self, **options: Any) -> None:
        inputs = [gpenv.Input(f"x{k + 1}", 0, 1) for k in range(len(self.start))]
        responses = [gpenv.Response(f"y{k + 1}", *limit) for k, limit in enumerate(self.limits)]
        super().__init__(gpenv.Plant(inputs, [gpenv.Response("loss"), *responses], self.start), **options)

    @property
    def budget(self) -> int:
        """That of the benchmarks: 60 for each input that matters."""
        return 60 * len(self.goal)

    @abstractmethod
    def formula(self, x: Array) -> list[Array]:
        """The limited responses. x has a row for each input that matters."""

    def measured(self, true: Array) -> Array:
        """One reading of them."""
        return np.asarray(self.np_random.normal(true, self.noise))

    def truth(self, X: ArrayLike) -> Array:
        """The noise-free responses for each row, for scoring."""
        x = checks.rows(X, len(self.start))[:, : len(self.goal)]
        return np.column_stack([np.sum((x - self.goal) ** 2, axis=1), *self.formula(x.T)])

    def apply(self, inputs: Array) -> gpenv.PlantEnv.Reading:
        true = self.truth(inputs)[0]
        measured = np.append(self.np_random.normal(true[0], 0.005), self.measured(true[1:]))
        return self.Reading(measured, true, -measured[0] if self.plant.health(true) >= 0 else -5.0)
