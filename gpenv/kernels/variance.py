"""A model's latent variance as plain arrays."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpenv.kernels.algebra import Kernel, require_standard_formula
from gpenv.numerics import Array, Mask, expansion, linalg


@dataclass(frozen=True, eq=False)
class Variance:
    """max(k(x, x) - ‖v‖², 0) + ‖M⁻¹ v‖², with v = L⁻¹ k(centres, x).

    The first term is what the centres leave unexplained. The second is what is unknown at the centres themselves.
    """

    centres: Array  # (m, d)
    kernel: Kernel
    factor: Array  # L, lower triangular
    inner_factor: Array  # M, lower triangular; empty, if there is no second term
    has_unexplained: bool = True

    @cached_property
    def arrays(self) -> tuple[Array, Mask, Array, Array, Array, bool]:
        """What `gpenv.numerics.expansion.variance` reads."""
        require_standard_formula(self.kernel)
        factors, terms = self.kernel.arrays(self.centres.shape[1])
        centres, lower, inner = map(np.ascontiguousarray, (self.centres.T, self.factor, self.inner_factor))
        return factors, terms, centres, lower, inner, self.has_unexplained

    @cached_property
    def inverses(self) -> Array:
        """The rows of L⁻¹ and then any of M⁻¹ L⁻¹, which turn the solves into one product."""
        inverse = linalg.inverse(self.factor)
        if not len(self.inner_factor):
            return np.ascontiguousarray(inverse)
        return np.vstack([inverse, linalg.inverse(self.inner_factor) @ inverse])

    def at(self, point: Array) -> float:
        """The variance at one point."""
        return expansion.variance(point, *self.arrays)

    def at_rows(self, X: Array) -> Array:
        """The variance at each of a few finite rows, for a model that is asked very often."""
        return expansion.variances(X, *self.arrays[:3], self.inverses, self.has_unexplained)
