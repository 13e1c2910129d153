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

    def forecast_std(self, own_variances: Array) -> Array:
        own, horizons = np.sqrt(np.maximum(own_variances, 0.0)), np.arange(1, len(own_variances) + 1)
        if self.ahead is None:
            return np.asarray(np.maximum(self.factor, 1.0) * own)
        return np.asarray(own * np.column_stack([np.interp(horizons, HORIZONS, factors) for factors in self.ahead.T]))
