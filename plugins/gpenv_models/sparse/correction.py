"""What a sparse model does with the prior variance that its centres leave unexplained."""

from typing import NamedTuple

import numpy as np

from gpenv.numerics import Array


class Correction(NamedTuple):
    """A `share` of it counts as noise. If `penalised`, the evidence also pays for the rest."""

    share: float
    penalised: bool

    def penalty(self, noise: Array, left: Array) -> tuple[Array, Array]:
        """Each row's, and its slope by the variance that is left. It depends only on left / noise."""
        weight = 0.5 * self.penalised * (1 - self.share)
        value = np.log1p(self.share * left / noise) / self.share if self.share else left / noise
        return weight * value, weight / (noise + self.share * left)


PLAIN = Correction(0.0, False)  # DTC, (3.10) of Schreiter (2020)
VARIATIONAL = Correction(0.0, True)  # (3.11)
INDEPENDENT = Correction(1.0, False)  # FITC, (3.34)
