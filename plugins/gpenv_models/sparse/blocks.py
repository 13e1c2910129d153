"""Rows that stay dependent within a block, given the centres. Symbols are `projection`'s, with Λ block diagonal."""

import math
from typing import NamedTuple, Self

import numpy as np

from gpenv.numerics import Array, Indices, linalg, threads
from gpenv_models.exact import noisy_covariance
from gpenv_models.hyperparameters import Gradient, Hyperparameters
from gpenv_models.sparse.evidence import through_factor
from gpenv_models.sparse.projection import Projection


class Block(NamedTuple):
    inputs: Array
    projected: Array  # Vᵀ
    factor: Array  # of its part of Λ
    whitened: Array  # factor⁻¹ Vᵀ
    residuals: Array  # whitened too

    @classmethod
    def of(cls, projection: Projection, X: Array, y: Array) -> Self:
        projected = projection.project(X)
        factor = linalg.cholesky(noisy_covariance(projection.prior, X) - projected @ projected.T)
        whitened, residuals = (linalg.whiten(factor, part) for part in (projected.T, y - projection.prior.mean(X)))
        return cls(X, projected, factor, whitened.T, residuals)

    def errors(self, latent: Array) -> Array:
        """Whitened."""
        return np.asarray(self.residuals - self.whitened @ latent)


def with_blocks(projection: Projection, X: Array, y: Array, cells: list[Indices]) -> Projection:
    for rows in cells:
        block = Block.of(projection, X[rows], y[rows])
        spread = block.factor.diagonal()
        projection = projection.with_whitened(
            block.inputs, spread * block.residuals, spread**2, spread[:, None] * block.whitened
        )
    return projection


def evidence(
    cells: list[Indices], prior: Hyperparameters, X: Array, y: Array, centres: Array
) -> tuple[float, Gradient, Array]:
    """The log evidence, its gradient by the hyperparameters, and that by the centres."""
    empty, size, by_mean = Projection.at(prior, centres), len(centres), np.empty(len(X))
    blocks = threads.map_items(lambda rows: Block.of(empty, X[rows], y[rows]), cells)
    whitened, residuals = np.vstack([b.whitened for b in blocks]), np.concatenate([b.residuals for b in blocks])
    inner_factor, moments = linalg.cholesky(whitened.T @ whitened + np.eye(size)), residuals @ whitened
    inner_inverse, latent = linalg.solve(inner_factor, np.eye(size)), linalg.solve(inner_factor, moments)
    inverse, volume = linalg.inverse(empty.factor), sum(linalg.log_determinant(block.factor) for block in blocks)

    def pull_back(one: slice) -> tuple[Array, ...]:
        block, root = blocks[one.start], linalg.inverse(blocks[one.start].factor)
        weights, solved = root.T @ block.errors(latent), root.T @ block.whitened
        reach, by_mean[cells[one.start]] = solved @ inner_inverse, weights
        by_noise = 0.5 * (np.outer(weights, weights) - root.T @ root + reach @ solved.T)  # by its part of Λ
        weighted = 2 * by_noise @ block.projected
        pull = linalg.triangular_product(inverse, (np.outer(weights, latent) - reach - weighted).T, True)
        by_kernel, by_centres = prior.kernel.gradients(centres, block.inputs, pull)
        by_kernel += prior.kernel.gradients(block.inputs, None, by_noise)[0]
        return by_kernel, by_centres, np.array(np.trace(by_noise)), weighted.T @ block.projected

    by_kernel, by_centres, by_noise, through_left = threads.sum_chunks(pull_back, len(blocks), 1)
    by_factor = 0.5 * (np.eye(size) - inner_inverse + through_left - np.outer(latent, latent))
    among_kernel, among_centres = through_factor(prior, centres, inverse, by_factor)
    volume += linalg.log_determinant(inner_factor) + len(X) * math.log(2 * math.pi)
    value = -0.5 * float(residuals @ residuals - moments @ latent + volume)
    return value, Gradient(by_kernel + among_kernel, float(by_noise), by_mean), by_centres + among_centres
