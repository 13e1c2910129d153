"""The evidence of a sparse model and its gradient, in two passes over chunks of rows. Symbols are `projection`'s."""

import math

import numpy as np

from gpenv.numerics import Array, linalg, threads
from gpenv_models.hyperparameters import Gradient, Hyperparameters
from gpenv_models.sparse.correction import Correction
from gpenv_models.sparse.projection import RANK_TOLERANCE, jittered_factor, variances

_ROWS = 512


def evidence(
    prior: Hyperparameters, X: Array, y: Array, centres: Array, correction: Correction, memory: float
) -> tuple[float, Gradient, Array]:
    """The log evidence, its gradient by the hyperparameters, and that by the centres.

    The first pass keeps as much of V as `memory` bytes hold, and the second computes the rest again.
    """
    kernel, size, (smooth, noise) = prior.kernel, len(centres), variances(prior, X)
    inverse, residuals = linalg.inverse(jittered_factor(prior, centres)), y - prior.mean(X)
    left, total_noise, kept = np.empty(len(X)), np.empty(len(X)), dict[int, Array]()

    def scaled(rows: slice) -> Array:
        """V Λ^-½."""
        projected = linalg.triangular_product(inverse, kernel(centres, X[rows]))
        left[rows] = np.maximum(smooth[rows] - linalg.squared_norms(projected.T), 0.0)
        total_noise[rows] = noise[rows] + correction.share * left[rows]
        projected *= total_noise[rows] ** -0.5
        return projected

    def sums(rows: slice) -> tuple[Array, Array]:
        block = scaled(rows)
        if 8 * size * rows.stop <= memory:
            kept[rows.start] = block
        return block @ block.T, block @ (residuals[rows] / np.sqrt(total_noise[rows]))

    gram, moments = threads.sum_chunks(sums, len(X), _ROWS)
    inner_factor = linalg.cholesky(gram + np.eye(size))
    inner_inverse, latent = linalg.solve(inner_factor, np.eye(size)), linalg.solve(inner_factor, moments)
    penalty, by_penalty = correction.penalty(noise, left)
    misfit = np.sum(residuals**2 / total_noise) - moments @ latent
    volume = linalg.log_determinant(inner_factor) + np.log(2 * math.pi * total_noise).sum()
    by_mean, by_noise, by_left = np.empty((3, len(X)))

    def pull_back(rows: slice) -> tuple[Array, ...]:
        block, spread = kept.pop(rows.start) if rows.start in kept else scaled(rows), np.sqrt(total_noise[rows])
        errors, pull = residuals[rows] / spread - latent @ block, inner_inverse @ block
        by_mean[rows] = errors / spread
        by_noise[rows] = 0.5 * (errors**2 - 1 + np.einsum("ij,ij->j", pull, block)) / total_noise[rows]
        by_left[rows] = correction.share * by_noise[rows] - by_penalty[rows]
        weighted = block * (2 * total_noise[rows] * by_left[rows])
        pull = (np.outer(latent, errors) - pull - weighted) / spread  # by V
        by_kernel, by_centres = kernel.gradients(centres, X[rows], linalg.triangular_product(inverse, pull, True))
        return by_kernel, by_centres, weighted @ block.T if correction.share else np.zeros(())

    by_kernel, by_centres, through_left = threads.sum_chunks(pull_back, len(X), _ROWS)
    if not correction.share:
        through_left = -float(correction.penalised) * gram
    whitened = 0.5 * (np.eye(size) - inner_inverse + through_left - np.outer(latent, latent))
    pull = linalg.inner(linalg.inner(inverse.T, whitened), inverse.T)  # by the centres' covariance
    np.fill_diagonal(pull, (1 + RANK_TOLERANCE) * pull.diagonal())
    among_kernel, among_centres = kernel.gradients(centres, centres, pull)
    by_noise += by_penalty * left / noise
    by_kernel += among_kernel + kernel.diagonal_gradients(X, by_noise)[0]
    by_kernel += kernel.diagonal_gradients(X, by_left - by_noise, white=False)[0]
    value = float(-0.5 * (misfit + volume) - penalty.sum())
    return value, Gradient(by_kernel, float(by_noise.sum()), by_mean), by_centres + 2 * among_centres
