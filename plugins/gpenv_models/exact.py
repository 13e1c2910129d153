"""Exact Gaussian-process regression (Schreiter 2020, 2.1.1)."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from gpenv import checks
from gpenv.numerics import Array, linalg
from gpenv_models import learning
from gpenv_models.base import GaussianProcess, explaining_failure, require_memory
from gpenv_models.hyperparameters import Gradient, Hyperparameters, Space

_REMEDY = "Use a sparse model, such as 'dtc-me'."


def noisy_covariance(prior: Hyperparameters, X: Array) -> Array:
    covariance = prior.kernel(X)
    np.fill_diagonal(covariance, covariance.diagonal() + prior.noise_variance)
    return covariance


@dataclass(frozen=True, eq=False)
class ExactPosterior:
    prior: Hyperparameters
    centres: Array  # (n, d): all inputs
    residuals: Array  # (n,): the targets less the prior mean
    factor: Array  # (n, n): of K + σ² I

    @classmethod
    def of(cls, prior: Hyperparameters, X: Array, y: Array) -> Self:
        return cls(prior, X, y - prior.mean(X), linalg.cholesky(noisy_covariance(prior, X)))

    def with_rows(self, X: Array, y: Array) -> Self:
        factor = linalg.extend(self.factor, self.prior.kernel(X, self.centres), noisy_covariance(self.prior, X))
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

    def roots(self, cross: Array) -> tuple[Array, Array]:
        return linalg.whiten(self.factor, cross), cross[:, :0]

    def solve(self, cross: Array) -> Array:
        return linalg.solve(self.factor, cross)

    def arrays(self) -> dict[str, Array]:
        return {"inputs": self.centres, "residuals": self.residuals, "factor": linalg.pack(self.factor)}


def evidence(prior: Hyperparameters, X: Array, y: Array) -> tuple[float, Gradient]:
    return ExactPosterior.of(prior, X, y).evidence()


class Exact(GaussianProcess[ExactPosterior]):
    """The exact Gaussian process, for up to a few thousand rows. A fit takes O(n³), and an update O(n²).

    steps: the most of L-BFGS, from each start.
    """

    def __init__(self, *, steps: int = learning.STEPS, **options: Any) -> None:
        super().__init__(**options)
        self._steps = checks.whole("steps", steps)

    @explaining_failure()
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        X, y = checks.data(X, y)
        require_memory(len(X), 3, "An exact Gaussian process", _REMEDY)
        prior = self._learn(evidence, Space(self._wishes, X, y), X, y, self._steps)
        return self._adopt(ExactPosterior.of(prior, X, y))

    @explaining_failure()
    def update(self, X: ArrayLike, y: ArrayLike) -> Self:
        if self._posterior is None:
            return self.fit(X, y)
        X, y = checks.data(X, y, self._posterior.centres.shape[1])
        require_memory(len(X) + len(self._posterior.centres), 3, "An exact Gaussian process", _REMEDY)
        return self._adopt(self._posterior.with_rows(X, y))

    def _restore(self, prior: Hyperparameters, arrays: dict[str, Array]) -> ExactPosterior:
        return ExactPosterior(prior, arrays["inputs"], arrays["residuals"], linalg.unpack(arrays["factor"]))
