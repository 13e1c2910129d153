"""The evidence of a sparse model and its gradient, in two passes over chunks of rows. Symbols are `projection`'s."""

import math

import numpy as np

from gpenv.numerics import Array, linalg, threads
from gpenv_models.hyperparameters import Gradient, Hyperparameters
from gpenv_models.sparse.correction import Correction
from gpenv_models.sparse.projection import RANK_TOLERANCE, jittered_factor, variances

_ROWS = 512  # in a chunk; up to four times as many, which is faster, where that leaves 16 chunks for the threads


def through_factor(prior: Hyperparameters, centres: Array, inverse: Array, whitened: Array) -> tuple[Array, Array]:
    """The gradients by the kernel and the centres, from that by L Lᵀ, which is L⁻ᵀ `whitened` L⁻¹."""
    pull = linalg.triangular_product(inverse, linalg.triangular_product(inverse, whitened, True).T, True)
    np.fill_diagonal(pull, (1 + RANK_TOLERANCE) * pull.diagonal())
    by_kernel, by_centres = prior.kernel.gradients(centres, centres, pull)
    return by_kernel, 2 * by_centres


def evidence(
    prior: Hyperparameters, X: Array, y: Array, centres: Array, correction: Correction, memory: float
) -> tuple[float, Gradient, Array]:
    """The log evidence, its gradient by the hyperparameters, and that by the centres.

    The first pass keeps as much of V as `memory` bytes hold, and the second computes the rest again.
    """
    kernel, size, (smooth, noise) = prior.kernel, len(centres), variances(prior, X)
    inverse, residuals = linalg.inverse(jittered_factor(prior, centres)), y - prior.mean(X)
    left, total_noise, kept = np.empty(len(X)), np.empty(len(X)), dict[int, Array]()
    chunk = _ROWS * min(max(len(X) // (16 * _ROWS), 1), 4)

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

    gram, moments = threads.sum_chunks(sums, len(X), chunk)
    inner_factor = linalg.cholesky(gram + np.eye(size))
    root = linalg.inverse(inner_factor)
    inner_inverse, latent = linalg.triangular_product(root, root.copy(), True), linalg.solve(inner_factor, moments)
    penalty, by_penalty = correction.penalty(noise, left)
    misfit = np.sum(residuals**2 / total_noise) - moments @ latent
    volume = linalg.log_determinant(inner_factor) + np.log(2 * math.pi * total_noise).sum()
    by_mean, by_noise = np.empty((2, len(X)))

    def by_chunk(rows: slice) -> tuple[Array, Array, Array]:
        block, spread = kept.pop(rows.start) if rows.start in kept else scaled(rows), np.sqrt(total_noise[rows])
        errors = residuals[rows] / spread - latent @ block
        by_mean[rows] = errors / spread
        return block, spread, errors

    def pull_back(rows: slice) -> tuple[Array, ...]:
        block, spread, errors = by_chunk(rows)
        pull = inner_inverse @ block
        by_noise[rows] = 0.5 * (errors**2 - 1 + np.einsum("ij,ij->j", pull, block)) / total_noise[rows]
        weighted = block * (2 * total_noise[rows] * (correction.share * by_noise[rows] - by_penalty[rows]))
        pull = (np.outer(latent, errors) - pull - weighted) / spread  # by V
        return *kernel.gradients(centres, X[rows], linalg.triangular_product(inverse, pull, True)), weighted @ block.T

    def pull_back_evenly(rows: slice) -> tuple[Array, ...]:
        """Where all rows have one noise, only the sum of its gradients matters, and the rest is one product."""
        block, _, errors = by_chunk(rows)
        by_noise[rows] = 0.5 * (errors**2 - 1 + (size - np.trace(inner_inverse)) / len(X)) / noise[0]
        return kernel.gradients(centres, X[rows], whole @ np.vstack([block, errors]))

    if correction.share or np.ptp(noise):
        by_kernel, by_centres, through_left = threads.sum_chunks(pull_back, len(X), chunk)
    else:
        whole = np.column_stack([correction.penalised * np.eye(size) - inner_inverse, latent]) / np.sqrt(noise[0])
        whole, through_left = linalg.triangular_product(inverse, whole, True), -float(correction.penalised) * gram
        by_kernel, by_centres = threads.sum_chunks(pull_back_evenly, len(X), chunk)
    by_left = correction.share * by_noise - by_penalty
    whitened = 0.5 * (np.eye(size) - inner_inverse + through_left - np.outer(latent, latent))
    among_kernel, among_centres = through_factor(prior, centres, inverse, whitened)
    by_noise += by_penalty * left / noise
    by_kernel += among_kernel + kernel.diagonal_gradients(X, by_noise)[0]
    by_kernel += kernel.diagonal_gradients(X, by_left - by_noise, white=False)[0]
    value = float(-0.5 * (misfit + volume) - penalty.sum())
    return value, Gradient(by_kernel, float(by_noise.sum()), by_mean), by_centres + among_centres
