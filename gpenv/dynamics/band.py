"""The band around a free run."""

from typing import NamedTuple

import numpy as np

from gpenv.numerics import Array

BAND = 1.96  # stds on either side, which should hold 95% of the measurements


class Correction(NamedTuple):
    """What held-out free runs ask of each output's std."""

    factor: Array | float = 1.0
    floor: Array | float = 0.0

    def std(self, own_variances: Array) -> Array:
        return np.asarray(self.factor * np.sqrt(np.maximum(own_variances, 0.0) + self.floor**2))
