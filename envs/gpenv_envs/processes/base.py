"""A dynamic plant that is a few differential equations."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np

import gpenv
from gpenv.numerics import Array

State = tuple[float, ...]


class ProcessEnv(gpenv.PlantEnv):
    """A run starts at rest at the safe start. The label is always 0. The reward is the health, within ±1."""

    description: ClassVar[gpenv.Plant]
    noise: ClassVar[float]  # the standard deviation of each response
    substeps: ClassVar[int] = 1  # of the integration, in a sample

    def __init__(self, **options: Any) -> None:
        super().__init__(self.description, **options)

    @abstractmethod
    def at_rest(self) -> State:
        """The state after the safe start has been held for ever."""

    @abstractmethod
    def advance(self, state: State, inputs: list[float], h: float) -> State:
        """The state after the time h, which is a substep."""

    def responses(self, state: State) -> list[float]:
        """What is measured of a state, free of noise. By default its first entries."""
        return list(state[: len(self.plant.responses)])

    def restart(self, options: dict[str, Any]) -> None:
        self._state = self.at_rest()

    def apply(self, inputs: Array) -> gpenv.PlantEnv.Reading:
        h = (self.plant.dt or 1.0) / self.substeps
        for _ in range(self.substeps):
            self._state = self.advance(self._state, inputs.tolist(), h)
        true = np.array(self.responses(self._state))
        measured = self.np_random.normal(true, self.noise)
        return self.Reading(measured, true, min(max(self.plant.health(measured), -1.0), 1.0))
