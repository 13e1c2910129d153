"""The bands around a free run and a forecast."""

from typing import NamedTuple

import numpy as np

from gpenv.numerics import Array

HORIZONS = np.array([1, 2, 5, 10, 20, 50])  # samples ahead, at which the band of a forecast is checked


class Correction(NamedTuple):
    """How the std of each output is changed so that its band holds the held-out measurements.

    In a free run, std = factor × √(the model's own variance + floor²).
    """

    factor: Array | float = 1.0
    floor: Array | float = 0.0
    ahead: Array | None = None  # the factors on a forecast's own std, with a row for each of the `HORIZONS`

    def std(self, own_variances: Array) -> Array:
        return np.asarray(self.factor * np.sqrt(np.maximum(own_variances, 0.0) + self.floor**2))

    def factors_ahead(self, outputs: int) -> Array:
        unchecked = np.maximum(self.factor, 1.0) * np.ones((len(HORIZONS), outputs))
        return unchecked if self.ahead is None else self.ahead

    def forecast_std(self, own_variances: Array) -> Array:
        own, horizons = np.sqrt(np.maximum(own_variances, 0.0)), np.arange(1, len(own_variances) + 1)
        factors = [np.interp(horizons, HORIZONS, column) for column in self.factors_ahead(own.shape[1]).T]
        return np.asarray(own * np.column_stack(factors))

    def widened(self, by: Array) -> "Correction":
        """By a factor for each output."""
        return Correction(self.factor * by, self.floor, self.factors_ahead(len(by)) * by)
