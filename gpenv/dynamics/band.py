"""The band around a free run."""

from typing import NamedTuple

import numpy as np

from gpenv.numerics import Array


class Correction(NamedTuple):
    """How the std of each output is changed so that its band holds the held-out measurements.

    std = factor × √(the model's own variance + floor²)
    """

    factor: Array | float = 1.0
    floor: Array | float = 0.0

    def std(self, own_variances: Array) -> Array:
        return np.asarray(self.factor * np.sqrt(np.maximum(own_variances, 0.0) + self.floor**2))
