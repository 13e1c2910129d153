"""The sparse posterior: all rows, seen through the function's values at a few centres (Schreiter 2020, 3.2 and 3.3).

With L Lᵀ the centres' covariance, V = L⁻¹ K(centres, all) and Λ the rows' noise, it rests on M = I + V Λ⁻¹ Vᵀ
and V Λ⁻¹ y. Both are sums over rows, so V is computed a chunk at a time and never stored.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from gpenv.kernels import Variance
from gpenv.numerics import Array, Indices, linalg, threads
from gpenv_models.hyperparameters import Hyperparameters
from gpenv_models.sparse.cross_covariance import CrossCovariance
from gpenv_models.sparse.rows import Rows

RANK_TOLERANCE = 1e-11  # a row with less of its variance unexplained adds only rounding error


def variances(prior: Hyperparameters, X: Array) -> tuple[Array, Array]:
    """Of each row: that of the smooth function, and the noise with the kernel's white part."""
    smooth = prior.kernel.diagonal(X, white=False)
    return smooth, prior.noise_variance + (prior.kernel.diagonal(X) - smooth)


def jittered_factor(prior: Hyperparameters, centres: Array) -> Array:
    """L, for centres that nothing keeps apart."""
    covariance = prior.kernel(centres, centres)
    np.fill_diagonal(covariance, (1 + RANK_TOLERANCE) * covariance.diagonal() + 1e-100 * prior.noise_variance)
    return linalg.cholesky(covariance)


@dataclass(frozen=True, eq=False)
class Projection:
    prior: Hyperparameters
    rows: Rows
    centres: Array  # (m, d)
    active: Indices  # the centres' places among the rows, if they are rows
    factor: Array  # (m, m): L
    inner_factor: Array  # (m, m): of M
    moments: Array  # (m,): V Λ⁻¹ y

    @classmethod
    def of(cls, prior: Hyperparameters, X: Array, y: Array) -> Self:
        """With no centres yet."""
        rows, none = Rows.of(X, y - prior.mean(X), variances(prior, X)[1]), np.zeros((0, 0))
        return cls(prior, rows, X[:0], np.zeros(0, np.intp), none, none, np.zeros(0))

    @classmethod
    def at(cls, prior: Hyperparameters, centres: Array) -> Self:
        """With no rows yet."""
        rows, size = Rows.of(centres[:0], np.zeros(0), np.zeros(0)), len(centres)
        factor = jittered_factor(prior, centres)
        return cls(prior, rows, centres, np.zeros(0, np.intp), factor, np.eye(size), np.zeros(size))

    @cached_property
    def explained(self) -> Array:
        """β = L_M⁻¹ V Λ⁻¹ y (3.8), where L_M is the Cholesky factor of M."""
        return linalg.whiten(self.inner_factor, self.moments)

    @cached_property
    def latent(self) -> Array:
        """The posterior mean of L⁻¹ f(centres)."""
        return linalg.whiten_transposed(self.inner_factor, self.explained)

    @cached_property
    def weights(self) -> Array:
        return linalg.whiten_transposed(self.factor, self.latent)

    @property
    def _misfit(self) -> float:
        return float(np.sum(self.rows.residuals**2 / self.rows.noise) - self.explained @ self.explained)

    @property
    def log_evidence(self) -> float:
        volume = linalg.log_determinant(self.inner_factor) + np.log(2 * math.pi * self.rows.noise).sum()
        return float(-0.5 * (self._misfit + volume))

    @property
    def rmse(self) -> float:
        """Over the rows, each weighted by its precision. It needs no covariances."""
        return math.sqrt(max(self._misfit - float(self.latent @ self.latent), 0.0) / np.sum(1 / self.rows.noise))

    @property
    def held_out_rmse(self) -> float:
        """An estimate, by generalised cross-validation."""
        freedom = len(self.centres) - np.sum(linalg.inverse(self.inner_factor) ** 2)
        return self.rmse / max(1 - float(freedom) / self.rows.count, 1e-12)

    def project(self, X: Array) -> Array:
        """Vᵀ for these rows."""
        return linalg.whiten(self.factor, self.prior.kernel(X, self.centres))

    @property
    def variance(self) -> Variance:
        return Variance(self.centres, self.prior.kernel, self.factor, self.inner_factor)

    def roots(self, cross: Array) -> tuple[Array, Array]:
        projected = linalg.whiten(self.factor, cross)
        return projected, linalg.whiten(self.inner_factor, projected)

    def solve(self, cross: Array) -> Array:
        projected = linalg.whiten(self.factor, cross)
        return linalg.whiten_transposed(self.factor, projected - linalg.solve(self.inner_factor, projected))

    @cached_property
    def reduction(self) -> Array:
        """A lower triangular R, such that the data lower the variance at x by ‖R k(centres, x)‖²."""
        inverse = linalg.inverse(self.inner_factor).T.copy()
        lost = (1 + 1e-14 + 2e-16 * len(inverse)) * np.eye(len(inverse)) - linalg.inner(inverse, inverse)
        lower = linalg.cholesky(lost[::-1, ::-1].copy())[::-1, ::-1].T  # lowerᵀ lower = I - M⁻¹
        return np.ascontiguousarray(linalg.whiten_transposed(self.factor, np.ascontiguousarray(lower)))

    def arrays(self) -> dict[str, Array]:
        rows = {name: getattr(self.rows, name) for name in ("inputs", "residuals", "noise")}
        factors = {name: linalg.pack(getattr(self, name)) for name in ("factor", "inner_factor")}
        return rows | factors | {name: getattr(self, name) for name in ("centres", "active", "moments")}

    @classmethod
    def from_arrays(cls, prior: Hyperparameters, arrays: dict[str, Any]) -> Self:
        rows = Rows.of(arrays["inputs"], arrays["residuals"], arrays["noise"])
        factors = linalg.unpack(arrays["factor"]), linalg.unpack(arrays["inner_factor"])
        return cls(prior, rows, arrays["centres"], arrays["active"], *factors, arrays["moments"])

    def with_rows(self, X: Array, y: Array, share: float = 0.0) -> Self:
        """More data for the same centres, in O(m²) a row. A `share` of the variance that those leave is noise."""
        (smooth, noise), residuals = variances(self.prior, X), y - self.prior.mean(X)
        grown = self
        for rows in threads.chunks(len(X), 2048):
            projected = self.project(X[rows])
            noise[rows] += share * np.maximum(smooth[rows] - linalg.squared_norms(projected), 0.0)
            grown = grown.with_whitened(X[rows], residuals[rows], noise[rows], projected)
        return grown

    def with_whitened(self, X: Array, residuals: Array, noise: Array, projected: Array) -> Self:
        """More rows, from their Vᵀ and their residuals, both made independent, with that `noise` left."""
        inner_factor = linalg.with_outer_products(self.inner_factor, projected / np.sqrt(noise[:, None]))
        moments = self.moments + np.einsum("i,ij->j", residuals / noise, projected)
        return replace(self, rows=self.rows.extended(X, residuals, noise), inner_factor=inner_factor, moments=moments)

    def with_active(self, picks: Indices, below: Array, corner: Array, cross: CrossCovariance) -> tuple[Self, Array]:
        """More active rows, in one pass over the data; and the prior variance that they explain at each row.

        `below` and `corner` are their rows of L.
        """
        old, active = len(self.active), np.concatenate([self.active, picks])
        factor, centres = linalg.append(self.factor, below, corner), self.rows.inputs[active]
        inverse_rows = linalg.whiten_transposed(factor, np.eye(len(picks), len(active), old))
        own = inverse_rows[:, old:].copy()
        residuals, noise, explained = self.rows.residuals, self.rows.noise, np.empty(self.rows.count)

        def sums(rows: slice, block: Array) -> tuple[Array, Array, Array]:
            scales = noise[rows] ** -0.5
            projected = linalg.triangular_product(own, block[old:].copy())  # the new rows of V
            if old:
                projected += inverse_rows[:, :old] @ block[:old]
            explained[rows] = linalg.squared_norms(projected.T)
            projected *= scales
            with_old = (projected * scales) @ block[:old].T
            return with_old, projected @ projected.T, projected @ (scales * residuals[rows])

        with_old, with_new, moments = threads.totals(cross.map(sums, centres))
        with_old, with_new = linalg.whiten(self.factor, with_old), np.eye(len(picks)) + with_new
        inner_factor = linalg.extend(self.inner_factor, with_old, with_new)
        grown = type(self)(
            self.prior, self.rows, centres, active, factor, inner_factor, np.append(self.moments, moments)
        )
        return grown, explained

    def without(self, place: int) -> Self:
        """Less one centre, by rotations alone: in O(m²), with no pass over the data."""
        factor, inner_factor, moments = linalg.without_row(self.factor, self.inner_factor, self.moments, place)
        centres, active = np.delete(self.centres, place, axis=0), np.delete(self.active, place)
        return type(self)(self.prior, self.rows, centres, active, factor, inner_factor, moments)

    def leading(self, size: int) -> Self:
        """With the first centres alone."""
        factors = self.factor[:size, :size].copy(), self.inner_factor[:size, :size].copy()
        return type(self)(self.prior, self.rows, self.centres[:size], self.active[:size], *factors, self.moments[:size])
