"""Exact Gaussian-process regression (Schreiter 2020, 2.1.1)."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

import gpenv
from gpenv import checks
from gpenv.kernels import Variance
from gpenv.numerics import Array, linalg
from gpenv_models import learning
from gpenv_models.base import GaussianProcess, fitting, require_memory
from gpenv_models.hyperparameters import Gradient, Hyperparameters, Space

_REMEDY = "Use a sparse model, such as 'dtc-me'."
_NO_NOISE = 1e-12  # of the known noise: what stands in for the shared one, whose logarithm must be finite


def noisy_covariance(prior: Hyperparameters, X: Array, noises: Array | None = None) -> Array:
    """`noises` are the rows' own variances, in place of the prior's one."""
    covariance = prior.kernel(X)
    np.fill_diagonal(covariance, covariance.diagonal() + (prior.noise_variance if noises is None else noises))
    return covariance


@dataclass(frozen=True, eq=False)
class ExactPosterior:
    prior: Hyperparameters
    centres: Array  # (n, d): all inputs
    residuals: Array  # (n,): the targets less the prior mean
    factor: Array  # (n, n): of K + σ² I

    @classmethod
    def of(cls, prior: Hyperparameters, X: Array, y: Array, noises: Array | None = None) -> Self:
        return cls(prior, X, y - prior.mean(X), linalg.cholesky(noisy_covariance(prior, X, noises)))

    def with_rows(self, X: Array, y: Array, noises: Array | None = None) -> Self:
        own = noisy_covariance(self.prior, X, noises)
        factor = linalg.extend(self.factor, self.prior.kernel(X, self.centres), own)
        residuals = np.concatenate([self.residuals, y - self.prior.mean(X)])
        return type(self)(self.prior, np.vstack([self.centres, X]), residuals, factor)

    @cached_property
    def weights(self) -> Array:
        return linalg.solve(self.factor, self.residuals)

    @property
    def log_evidence(self) -> float:
        misfit = float(self.residuals @ self.weights)
        return -0.5 * (misfit + linalg.log_determinant(self.factor) + len(self.centres) * math.log(2 * math.pi))

    def evidence(self) -> tuple[float, Gradient]:
        """The log evidence, and its gradient."""
        pull = linalg.evidence_pull(self.factor, self.weights)
        by_kernel, _ = self.prior.kernel.gradients(self.centres, None, pull)
        return self.log_evidence, Gradient(by_kernel, float(np.trace(pull)), self.weights)

    @property
    def variance(self) -> Variance:
        return Variance(self.centres, self.prior.kernel, self.factor, np.zeros((0, 0)))

    def roots(self, cross: Array) -> tuple[Array, Array]:
        return linalg.whiten(self.factor, cross), cross[:, :0]

    def solve(self, cross: Array) -> Array:
        return linalg.solve(self.factor, cross)

    def arrays(self) -> dict[str, Array]:
        return {"inputs": self.centres, "residuals": self.residuals, "factor": linalg.pack(self.factor)}


def evidence(prior: Hyperparameters, X: Array, y: Array) -> tuple[float, Gradient]:
    return ExactPosterior.of(prior, X, y).evidence()


def _evidence_given_noises(prior: Hyperparameters, X: Array, targets: Array) -> tuple[float, Gradient]:
    """Each row of `targets` has a value and its noise variance."""
    return ExactPosterior.of(prior, X, targets[:, 0], targets[:, 1] + prior.noise_variance).evidence()


def _checked_noises(given: ArrayLike, rows: int) -> Array:
    noises = checks.finite("noise_variance", given)
    if np.any(noises <= 0):
        raise gpenv.GpenvError(f"noise_variance must be above 0 in each row, and its least is {noises.min():g}.")
    return checks.column("noise_variance", noises, rows) if noises.ndim else np.full(rows, noises)


class Exact(GaussianProcess[ExactPosterior]):
    """The exact Gaussian process, for up to a few thousand rows. A fit takes O(n³), and an update O(n²).

    steps: the most of L-BFGS, from each start.
    tolerance: a step that gains less log evidence than this for each row is the last.
    scout_rows: with half as many rows again, the starts compete on so many random ones, and only the winner goes on.
    search_rows: the hyperparameters are learned from at most so many random rows. By default, from all.
    """

    def __init__(
        self, *, steps: int = learning.STEPS, scout_rows: int = learning.SCOUT_ROWS, search_rows: int | None = None,
        tolerance: float = learning.TOLERANCE, **options: Any,
    ) -> None:  # fmt: skip
        super().__init__(**options)
        self._tolerance = checks.positive("tolerance", tolerance)
        self._steps, self._scout_rows = checks.whole("steps", steps), checks.whole("scout_rows", scout_rows, least=2)
        self._search_rows = None if search_rows is None else checks.whole("search_rows", search_rows, least=2)

    @fitting()
    def fit(self, X: ArrayLike, y: ArrayLike, noise_variance: ArrayLike | None = None) -> Self:
        """Learns from scratch.

        `noise_variance` is that of each row, if it is known. The model's own is then their median.
        """
        X, y = checks.data(X, y)
        require_memory(len(X), 3, "An exact Gaussian process", _REMEDY)
        if noise_variance is None:
            some = self._some(X, y, self._search_rows or len(X))
            prior = self._learn(evidence, Space(self._wishes, X, y), *some, self._steps)
            return self._adopt(ExactPosterior.of(prior, X, y))
        noises = _checked_noises(noise_variance, len(X))
        space = Space(replace(self._wishes, noise_variance=_NO_NOISE * noises.min()), X, y).holding("noise_variance")
        some = self._some(X, np.column_stack([y, noises]), self._search_rows or len(X))
        prior = self._learn(_evidence_given_noises, space, *some, self._steps)
        typical = prior._replace(noise_variance=float(np.median(noises)))
        return self._adopt(ExactPosterior.of(typical, X, y, noises + prior.noise_variance))

    @fitting()
    def update(self, X: ArrayLike, y: ArrayLike, noise_variance: ArrayLike | None = None) -> Self:
        if self._posterior is None:
            return self.fit(X, y) if noise_variance is None else self.fit(X, y, noise_variance)
        X, y = checks.data(X, y, self._posterior.centres.shape[1])
        require_memory(len(X) + len(self._posterior.centres), 3, "An exact Gaussian process", _REMEDY)
        noises = None if noise_variance is None else _checked_noises(noise_variance, len(X))
        return self._adopt(self._posterior.with_rows(X, y, noises))

    def _restore(self, prior: Hyperparameters, arrays: dict[str, Array]) -> ExactPosterior:
        return ExactPosterior(prior, arrays["inputs"], arrays["residuals"], linalg.unpack(arrays["factor"]))
