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


# With Q = K(all, centres) K(centres, centres)⁻¹ K(centres, all), the log evidences of Schreiter (2020) are:
PLAIN = Correction(0.0, False)  # DTC: log N(y | 0, Q + σ² I) (3.10)
VARIATIONAL = Correction(0.0, True)  # that, less trace(K - Q) / 2σ² (3.11)
INDEPENDENT = Correction(1.0, False)  # FITC: log N(y | 0, Q + diag(K - Q) + σ² I) (3.34)
