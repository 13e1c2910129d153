"""A model's latent variance as plain arrays."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpenv.kernels.algebra import Kernel, require_standard_formula
from gpenv.numerics import Array, Mask, expansion, linalg


@dataclass(frozen=True, eq=False)
class Variance:
    """A model's latent variance at x, as plain arrays: max(k(x, x) - ‖v‖², 0) + ‖M⁻¹ v‖², with v = L⁻¹ k(centres, x).

    The first term is what the centres leave unexplained. The second is what is unknown at the centres themselves.
    """

    centres: Array  # (m, d)
    kernel: Kernel
    factor: Array  # L, lower triangular
    inner_factor: Array  # M, lower triangular; empty, if there is no second term
    has_unexplained: bool = True  # whether the first term counts

    @cached_property
    def arrays(self) -> tuple[Array, Mask, Array]:
        """The kernel's factors and terms, and the centres, as `gpenv.numerics.covariance` reads them."""
        require_standard_formula(self.kernel)
        return *self.kernel.arrays(self.centres.shape[1]), np.ascontiguousarray(self.centres.T)

    @cached_property
    def triangles(self) -> Array:
        """The rows of L and then any of M, end to end, without their zeros."""
        return np.concatenate([linalg.pack(self.factor), linalg.pack(self.inner_factor)])

    @cached_property
    def inverses(self) -> Array:
        """The rows of L⁻¹ and then any of M⁻¹ L⁻¹, which turn the solves into one product."""
        inverse = linalg.inverse(self.factor)
        if not len(self.inner_factor):
            return np.ascontiguousarray(inverse)
        return np.vstack([inverse, linalg.inverse(self.inner_factor) @ inverse])

    def at_rows(self, X: Array) -> Array:
        """The variance at each of a few finite rows, for a model that is asked very often."""
        return expansion.variances(X, *self.arrays, self.inverses, self.has_unexplained)
