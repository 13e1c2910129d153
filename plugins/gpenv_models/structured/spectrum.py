"""The sparse spectrum Gaussian process (Lázaro-Gredilla and others, 2010): a linear model of sines and cosines."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

import gpenv
from gpenv import checks, kernels
from gpenv.numerics import Array, covariance, linalg, threads
from gpenv_models import exact
from gpenv_models.approximation import Approximation, Layout
from gpenv_models.base import require_memory
from gpenv_models.hyperparameters import Gradient, Hyperparameters, Space
from gpenv_models.partition import rates
from gpenv_models.sparse.climbing import Ascent

_FREEDOM = {kernels.SE: 10**9, kernels.Matern52: 5, kernels.Matern32: 3, kernels.Matern12: 1}  # of Student's t
_ROWS, _SAMPLE, _SEARCH_ROWS = 1024, 1000, 20_000
_ROWS_TO_MOVE = 4  # for each coordinate of the spectral points: with fewer, moving them overfits


class _Waves(NamedTuple):
    prior: Hyperparameters
    origin: Array
    rates: Array  # 1 / length scale
    frequencies: Array  # (m / 2, d), in radians

    @classmethod
    def of(cls, prior: Hyperparameters, origin: Array, points: Array) -> Self:
        return cls(prior, origin, own := rates(prior.kernel, points), points * own)

    def __call__(self, X: Array) -> Array:
        """The features, whose weights have a standard normal prior."""
        phases, variance = (X - self.origin) @ self.frequencies.T, self.prior.kernel.diagonal(X[:1])
        return np.asarray(np.hstack([np.cos(phases), np.sin(phases)]) * np.sqrt(variance / len(self.frequencies)))

    def solve(self, X: Array, y: Array) -> tuple[Array, Array, float]:
        """The factor of the weights' precision, their mean, and the log evidence."""
        residuals, noise = y - self.prior.mean(X), self.prior.noise_variance
        gram, moments = threads.sum_chunks(
            lambda rows: ((f := self(X[rows])).T @ f, residuals[rows] @ f), len(X), _ROWS
        )
        factor = linalg.cholesky(np.eye(len(gram)) + gram / noise)
        weights = linalg.solve(factor, moments / noise)
        volume = linalg.log_determinant(factor) + len(X) * math.log(2 * math.pi * noise)
        return factor, weights, -0.5 * float((residuals @ residuals - moments @ weights) / noise + volume)


def evidence(prior: Hyperparameters, X: Array, y: Array, points: Array) -> tuple[float, Gradient, Array]:
    """The log evidence, its gradient by the hyperparameters, and that by the spectral points."""
    factor, weights, value = (waves := _Waves.of(prior, X[0], points)).solve(X, y)
    spread, errors, noise = linalg.solve(factor, np.eye(len(factor))), y - prior.mean(X), prior.noise_variance

    def by_frequencies(rows: slice) -> tuple[Array]:
        features = waves(X[rows])
        errors[rows] -= features @ weights
        cos, sin, by_cos, by_sin = np.hsplit(
            np.hstack([features, np.outer(errors[rows], weights) - features @ spread]), 4
        )
        return ((by_sin * cos - by_cos * sin).T @ (X[rows] - waves.origin) / noise,)

    (pull,), freedom = threads.sum_chunks(by_frequencies, len(X), _ROWS), len(factor) - np.trace(spread)
    by_row = np.zeros(covariance.WEIGHTS + 2 * X.shape[1])
    by_row[covariance.VARIANCE] = 0.5 * (weights @ weights - freedom)
    by_row[covariance.WEIGHTS :][: X.shape[1]] = -np.sum(pull * waves.frequencies, axis=0)
    by_noise = float(0.5 * (errors @ errors / noise - len(X) + freedom) / noise)
    return value, Gradient(prior.kernel.factors[0].gather(by_row), by_noise, errors / noise), pull * waves.rates


class SparseSpectrum(Approximation):
    """Its spectral points are drawn from an SE or Matérn kernel's spectrum, and learned where there are rows enough.

    size: the number of sines and cosines together.
    steps: of L-BFGS.
    """

    abilities = (gpenv.Ability.PRIORS,)

    def __init__(self, *, size: int = 500, steps: int = 100, **options: Any) -> None:
        super().__init__(**options)
        self.size, self._steps = checks.whole("size", size, least=2), checks.whole("steps", steps, least=0)
        if type(self.kernel) not in _FREEDOM:
            raise gpenv.GpenvError(f"ssgp needs one SE or Matérn kernel, not {self.kernel!r}. For that, use 'vfe'.")

    def _choose(self, space: Space, X: Array, y: Array) -> tuple[Hyperparameters, Layout]:
        require_memory(self.size, 6, "A spectrum", "Give a smaller size.")
        random, count, freedom = np.random.default_rng(self.seed), self.size // 2, _FREEDOM[type(self.kernel)]  # type: ignore[index]
        points = random.normal(size=(count, X.shape[1])) / np.sqrt(random.chisquare(freedom, (count, 1)) / freedom)
        rows = random.permutation(len(X))[:_SEARCH_ROWS]
        prior = self._learn(exact.evidence, space, X[rows[:_SAMPLE]], y[rows[:_SAMPLE]])
        if self._optimize and space.informative and self._steps:
            scales = np.full(X.shape[1], 0.1 * np.sqrt(count)) if len(rows) >= _ROWS_TO_MOVE * points.size else None
            prior, points = Ascent(evidence, space, prior, points, scales).climb(X[rows], y[rows], self._steps, tuple)
        return prior, {"points": points}

    def _solve(self, prior: Hyperparameters, X: Array, y: Array, layout: Layout) -> Any:
        return (waves := _Waves.of(prior, X[0], layout["points"])), *waves.solve(X, y)

    def log_evidence(self) -> float:
        return float(self.posterior.solved[-1])

    def _means(self, X: Array) -> Array:
        waves, _, weights, _ = self.posterior.solved
        return np.asarray(self.mean(X) + waves(X) @ weights)

    def _moments(self, X: Array, noisy: bool) -> tuple[Array, Array]:
        waves, factor, _, _ = self.posterior.solved
        return self._means(X), linalg.squared_norms(linalg.whiten(factor, waves(X))) + noisy * self.noise_variance
