"""The DTC posterior: all rows, seen through the function's values at a few active ones (Schreiter 2020, 3.2).

With L Lᵀ the active rows' covariance, V = L⁻¹ K(active, all) and Λ the rows' noise, it rests on M = I + V Λ⁻¹ Vᵀ
and V Λ⁻¹ y. Both are sums over rows, so V is computed a chunk at a time and never stored.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from gpenv.numerics import Array, Indices, linalg, threads
from gpenv_models.cross_covariance import CrossCovariance
from gpenv_models.hyperparameters import Hyperparameters

RANK_TOLERANCE = 1e-11  # a row with less of its variance unexplained adds only rounding error
_BY_ROW = ("inputs", "residuals", "noise", "novelty")


@dataclass(frozen=True, eq=False)
class Projection:
    prior: Hyperparameters
    inputs: Array  # (n, d)
    residuals: Array  # (n,): the targets less the prior mean
    noise: Array  # (n,): Λ, with the kernel's white noise
    novelty: Array  # (n,): the prior variance that the active rows leave, less the rank tolerance
    active: Indices  # (m,)
    factor: Array  # (m, m): L
    inner_factor: Array  # (m, m): of M
    moments: Array  # (m,): V Λ⁻¹ y

    @classmethod
    def of(cls, prior: Hyperparameters, X: Array, y: Array) -> Self:
        """With no active rows yet."""
        smooth = prior.kernel.diagonal(X, white=False)
        noise = prior.noise_variance + (prior.kernel.diagonal(X) - smooth)
        none = np.zeros((0, 0))
        return cls(
            prior,
            X,
            y - prior.mean(X),
            noise,
            (1 - RANK_TOLERANCE) * smooth,
            np.zeros(0, np.intp),
            none,
            none,
            np.zeros(0),
        )

    @cached_property
    def centres(self) -> Array:
        return self.inputs[self.active]

    @cached_property
    def weights(self) -> Array:
        return linalg.whiten_transposed(self.factor, linalg.solve(self.inner_factor, self.moments))

    @property
    def log_evidence(self) -> float:
        explained = linalg.whiten(self.inner_factor, self.moments)
        misfit = np.sum(self.residuals**2 / self.noise) - explained @ explained
        volume = linalg.log_determinant(self.inner_factor) + np.log(2 * math.pi * self.noise).sum()
        return float(-0.5 * (misfit + volume))

    def project(self, X: Array) -> Array:
        """Vᵀ for these rows."""
        return linalg.whiten(self.factor, self.prior.kernel(X, self.centres))

    def roots(self, cross: Array) -> tuple[Array, Array]:
        projected = linalg.whiten(self.factor, cross)
        return projected, linalg.whiten(self.inner_factor, projected)

    def solve(self, cross: Array) -> Array:
        projected = linalg.whiten(self.factor, cross)
        return linalg.whiten_transposed(self.factor, projected - linalg.solve(self.inner_factor, projected))

    def arrays(self) -> dict[str, Array]:
        stored = {name: getattr(self, name) for name in (*_BY_ROW, "active", "moments")}
        return {**stored, "factor": linalg.pack(self.factor), "inner_factor": linalg.pack(self.inner_factor)}

    def with_rows(self, X: Array, y: Array) -> Self:
        """More data for the same active set, in O(m²) a row."""
        new, inner_factor, moments = self.of(self.prior, X, y), self.inner_factor.copy(), self.moments.copy()
        for rows in threads.chunks(len(X), 1024):
            projected = self.project(X[rows])
            new.novelty[rows] -= linalg.squared_norms(projected)
            moments += np.einsum("i,ij->j", new.residuals[rows] / new.noise[rows], projected)
            for vector in projected / np.sqrt(new.noise[rows, None]):
                linalg.add_outer(inner_factor, vector)
        joined: dict[str, Any] = {name: np.concatenate([getattr(self, name), getattr(new, name)]) for name in _BY_ROW}
        return replace(self, inner_factor=inner_factor, moments=moments, **joined)

    def errors(self, cross: CrossCovariance) -> Array:
        """The targets less the posterior mean, at every row."""
        weights = self.weights
        return np.asarray(
            self.residuals - np.concatenate(list(cross.map(lambda _, block: weights @ block, self.centres)))
        )

    def with_active(self, picks: Indices, below: Array, corner: Array, cross: CrossCovariance) -> Self:
        """More active rows, in one pass over the data. `below` and `corner` are their rows of L."""
        old, active = len(self.active), np.concatenate([self.active, picks])
        factor, novelty = linalg.append(self.factor, below, corner), self.novelty.copy()
        inverse_rows = linalg.whiten_transposed(factor, np.eye(len(picks), len(active), old))

        def sums(rows: slice, block: Array) -> Array:
            projected = inverse_rows @ block  # the new rows of V
            novelty[rows] -= linalg.squared_norms(projected.T)
            weighted = projected / self.noise[rows]
            return np.column_stack([weighted @ block[:old].T, weighted @ projected.T, weighted @ self.residuals[rows]])

        with_old, with_new, moments = np.hsplit(
            np.asarray(sum(cross.map(sums, self.inputs[active]))), [old, len(active)]
        )
        inner_factor = linalg.extend(
            self.inner_factor, linalg.whiten(self.factor, with_old), np.eye(len(picks)) + with_new
        )
        novelty[picks] = 0.0
        moments = np.concatenate([self.moments, moments[:, 0]])
        return replace(self, novelty=novelty, active=active, factor=factor, inner_factor=inner_factor, moments=moments)
