"""A plant that is a published formula."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

import gpenv
from gpenv import checks
from gpenv.numerics import Array


class PublishedEnv(gpenv.PlantEnv):
    """Action: the inputs of `box`. Observation: a `loss` to minimise, and the responses that must stay under `limits`.

    The label is always 0. The reward is minus the loss.
    """

    box: dict[str, tuple[float, float]]
    limits: ClassVar[dict[str, float]]
    start: tuple[float, ...]
    loss_noise: ClassVar[float]  # the std of the loss's noise
    noise_share: ClassVar[float] = 0.01  # the std of a limited response's noise, as a share of its margin at the start

    def __init__(self, **options: Any) -> None:
        inputs = [gpenv.Input(name, *ends) for name, ends in self.box.items()]
        limited = [gpenv.Response(name, high=high) for name, high in self.limits.items()]
        super().__init__(gpenv.Plant(inputs, [gpenv.Response("loss"), *limited], self.start), **options)
        margins = np.array(list(self.limits.values())) - self.truth([self.start])[0, 1:]
        self._noise = np.append(self.loss_noise, self.noise_share * margins)

    @property
    def budget(self) -> int:
        """The number of measurements that the benchmarks give this env: 60 for each input."""
        return 60 * len(self.box)

    @abstractmethod
    def formula(self, x: Array) -> list[Array]:
        """The loss, and then the limited responses. x has a row for each input."""

    def truth(self, X: ArrayLike) -> Array:
        """The noise-free responses for each row, for scoring."""
        return np.column_stack(self.formula(checks.rows(X, len(self.box)).T))

    def apply(self, inputs: Array) -> gpenv.PlantEnv.Reading:
        true = self.truth([inputs])[0]
        measured = self.np_random.normal(true, self._noise)
        return self.Reading(measured, true, -measured[0])
