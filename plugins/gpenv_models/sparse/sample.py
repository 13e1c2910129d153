"""Random rows to try a sparse model on, and others to judge it by."""

from typing import NamedTuple, Self

import numpy as np

from gpenv.kernels import Expansion
from gpenv.numerics import Array
from gpenv_models.sparse.projection import Projection

_MOST_SHARE = 0.8  # of all rows, that are in the sample


class Sample(NamedTuple):
    X: Array
    y: Array
    held_X: Array
    held_y: Array

    @classmethod
    def of(cls, X: Array, y: Array, count: int, seed: int) -> Self:
        order, count = np.random.default_rng(seed).permutation(len(X)), min(count, int(_MOST_SHARE * len(X)))
        own, held = order[:count], order[count : 2 * count]
        return cls(X[own], y[own], X[held], y[held])

    def rmse(self, projection: Projection) -> float:
        """At the held rows. The sample's own would flatter, since its outliers have become centres."""
        fitted = Expansion(projection.centres, projection.weights, projection.prior.kernel, projection.prior.mean)
        return float(np.sqrt(np.mean((self.held_y - fitted(self.held_X)) ** 2)))
