"""What the latest readings say of the forecasts. A policy rides the boundary, and so finds every error of a model."""

import numpy as np

from gpenv.guards.paths.rules import LimitTerms
from gpenv.guards.paths.settings import PathSettings
from gpenv.numerics import Array

_SMOOTHING = 1 / 3  # the weight of the newest error
_SMOOTHED_NOISE = (_SMOOTHING / (2 - _SMOOTHING)) ** 0.5  # the share of the noise that is then left
_EXPECTED_NOISE = 3  # standard deviations of that, which do not count


class Correction:
    """Raises the least margins by the largest recent error. It fades over `memory` samples."""

    def __init__(self, limits: list[LimitTerms], noise: Array, memory: int, settings: PathSettings) -> None:
        self._own_limits, self._factor = limits, settings.error_allowance
        self._chance, self._fading = _EXPECTED_NOISE * _SMOOTHED_NOISE * noise, np.exp(-1 / memory)
        self._least_floors = (settings.floor + noise).tolist()
        self._smoothed, self._largest = np.zeros((2, len(limits)))
        self.allowance = 0.0
        """The most that it adds to a least margin."""

    def take(self, errors: Array) -> None:
        """Takes in by how much each margin fell short of its forecast. One that is missing counts for nothing."""
        self._smoothed += _SMOOTHING * np.where(np.isnan(errors), 0.0, errors - self._smoothed)
        self._largest = np.maximum(abs(self._smoothed) - self._chance, self._fading * self._largest)
        self.allowance = self._factor * max(self._largest.tolist(), default=0.0)

    @property
    def limits(self) -> list[LimitTerms]:
        """As a path must keep them now. A floor that earlier errors have raised already is not raised twice."""
        parts = zip(self._own_limits, self._least_floors, (self._factor * self._largest).tolist(), strict=True)
        return [
            LimitTerms(name, slope, max(floor, least_floor + more), closest + more)
            for (name, slope, floor, closest), least_floor, more in parts
        ]
