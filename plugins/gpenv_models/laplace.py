"""The probit classifier under Laplace's approximation, for labels and values together (Schreiter 2020, 4.16).

A label c has the likelihood Φ(c g), and a value h the likelihood N(h | g, σ²), where g is the latent function.
Its targets have two columns: a label, and a value that is NaN where only the label counts.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

import gpenv
from gpenv import checks
from gpenv.kernels import Mean, Variance
from gpenv.numerics import Array, linalg
from gpenv_models.base import GaussianProcess, fitting, require_memory
from gpenv_models.hyperparameters import Gradient, Hyperparameters, Space

_NEWTON_STEPS = 100


class _Likelihood(NamedTuple):
    """The log likelihood at given latent values, and its derivatives for each row."""

    total: float
    slope: Array
    root_curvature: Array  # √W, where W is minus the second derivative
    third: Array

    @classmethod
    def at(cls, latent: Array, targets: Array, noise_variance: float) -> "_Likelihood":
        labels, values = targets.T
        labelled, z, error = np.isnan(values), labels * latent, values - latent
        ratio = np.maximum(math.sqrt(2 / math.pi) / special.erfcx(-z / math.sqrt(2)), 1e-200)  # N(z) / Φ(z)
        curvature = ratio * (ratio + z)
        gaussian = -0.5 * (error**2 / noise_variance + math.log(2 * math.pi * noise_variance))
        return cls(
            float(np.where(labelled, special.log_ndtr(z), gaussian).sum()),
            np.where(labelled, labels * ratio, error / noise_variance),
            np.sqrt(np.where(labelled, curvature, 1 / noise_variance)),
            np.where(labelled, labels * (curvature * (2 * ratio + z) - ratio), 0.0),
        )


@dataclass(frozen=True, eq=False)
class LaplacePosterior:
    prior: Hyperparameters
    centres: Array  # (n, d)
    targets: Array  # (n, 2)
    weights: Array  # (n,): the mode is mean + K weights
    likelihood: _Likelihood  # at the mode
    factor: Array  # (n, n): of I + √W K √W
    log_evidence: float  # log p(targets | mode) - ½ weightsᵀ K weights - ½ log det(I + √W K √W) (2.35)

    @classmethod
    def of(cls, prior: Hyperparameters, X: Array, targets: Array) -> Self:
        """Newton's method, with its steps halved until they climb."""
        covariance, mean = prior.kernel(X), prior.mean(X)

        def height(weights: Array) -> tuple[float, Array, _Likelihood]:
            offset = np.einsum("ij,j->i", covariance, weights)
            likelihood = _Likelihood.at(mean + offset, targets, prior.noise_variance)
            return likelihood.total - 0.5 * float(weights @ offset), offset, likelihood

        weights, gain = np.zeros(len(X)), math.inf
        for _ in range(_NEWTON_STEPS):
            value, offset, likelihood = height(weights)
            root = likelihood.root_curvature
            factor = linalg.cholesky(np.eye(len(X)) + root[:, None] * covariance * root)
            if gain <= 1e-12 * (1 + abs(value)):
                return cls(prior, X, targets, weights, likelihood, factor, value - 0.5 * linalg.log_determinant(factor))
            step = root * linalg.solve(factor, root * offset + likelihood.slope / root) - weights
            while (gain := height(weights + step)[0] - value) < -1e-9 * (1 + abs(value)):
                step /= 2
            weights = weights + step
        raise np.linalg.LinAlgError("Newton's method did not find the posterior's mode")

    @property
    def variance(self) -> Variance:
        factor = self.factor / self.likelihood.root_curvature[:, None]
        return Variance(self.centres, self.prior.kernel, factor, np.zeros((0, 0)))

    def roots(self, cross: Array) -> tuple[Array, Array]:
        return linalg.whiten(self.factor, cross * self.likelihood.root_curvature), cross[:, :0]

    def solve(self, cross: Array) -> Array:
        root = self.likelihood.root_curvature
        return root * linalg.solve(self.factor, cross * root)

    def arrays(self) -> dict[str, Array]:
        return {"inputs": self.centres, "targets": self.targets}


def evidence(prior: Hyperparameters, X: Array, targets: Array) -> tuple[float, Gradient]:
    """The gradient has a part at a fixed mode, and one through the mode's `drift`, which changes W."""
    posterior, covariance = LaplacePosterior.of(prior, X, targets), prior.kernel(X)
    weights, root, valued = posterior.weights, posterior.likelihood.root_curvature, ~np.isnan(targets[:, 1])
    variances = covariance.diagonal() - linalg.squared_norms(posterior.roots(covariance)[0])
    by_mode = 0.5 * variances * posterior.likelihood.third
    drift = by_mode - posterior.solve(np.einsum("ij,j->i", covariance, by_mode))
    pull = root[:, None] * linalg.evidence_pull(posterior.factor, weights / root) * root
    by_kernel, _ = prior.kernel.gradients(X, None, pull + np.outer(drift, weights))
    by_noise = pull.diagonal() - np.einsum("ij,j->i", covariance, drift) * weights / prior.noise_variance
    return posterior.log_evidence, Gradient(by_kernel, float(by_noise[valued].sum()), weights + drift)


class Laplace(GaussianProcess[LaplacePosterior]):
    """A classifier of labels +1 and -1. A row with a value instead measures the latent function, with noise.

    `predict` gives the latent function, and `probability` the chance of the label +1.
    """

    classifier = True

    def __init__(self, *, mean: str | float | Mean = "zero", **options: Any) -> None:
        super().__init__(mean=mean, **options)

    @fitting()
    def fit(self, X: ArrayLike, labels: ArrayLike, values: ArrayLike | None = None) -> Self:
        """`values` is NaN where a row has none. Where it has one, its label is ignored."""
        X, targets = _data(X, labels, values, None)
        _require_memory(len(X))
        space = Space(self._wishes, X, np.where(np.isnan(targets[:, 1]), targets[:, 0], targets[:, 1]))
        return self._adopt(LaplacePosterior.of(self._learn(evidence, space, X, targets), X, targets))

    @fitting()
    def update(self, X: ArrayLike, labels: ArrayLike, values: ArrayLike | None = None) -> Self:
        """Keeps the hyperparameters, and finds the mode again in O(n³)."""
        if (old := self._posterior) is None:
            return self.fit(X, labels, values)
        X, targets = _data(X, labels, values, old.centres.shape[1])
        _require_memory(len(X) + len(old.centres))
        return self._adopt(
            LaplacePosterior.of(old.prior, np.vstack([old.centres, X]), np.vstack([old.targets, targets]))
        )

    def probability(self, X: ArrayLike) -> Array:
        mean, std = self.predict(X, return_std=True)
        return np.asarray(special.ndtr(mean / np.sqrt(1 + std**2)))

    def _restore(self, prior: Hyperparameters, arrays: dict[str, Array]) -> LaplacePosterior:
        return LaplacePosterior.of(prior, arrays["inputs"], arrays["targets"])


def _require_memory(rows: int) -> None:
    require_memory(rows, 6, "The Laplace classifier", "Fit it to fewer rows.")


def _data(X: ArrayLike, labels: ArrayLike, values: ArrayLike | None, columns: int | None) -> tuple[Array, Array]:
    labels = checks.floats("labels", labels)
    X, _ = checks.data(X, np.zeros(labels.shape), columns)
    values = (
        np.full(len(X), np.nan) if values is None else checks.column("values", checks.floats("values", values), len(X))
    )
    checks.finite("values", np.where(np.isnan(values), 0.0, values))
    labels = np.where(np.isnan(values), labels.ravel(), 1.0)
    if len(wrong := np.flatnonzero(abs(labels) != 1)):
        raise gpenv.GpenvError(
            f"Row {wrong[0]} has the label {labels[wrong[0]]:g} and no value. This model is a classifier: "
            "give labels of +1 and -1, or use 'exact' for regression."
        )
    return X, np.column_stack([labels, values])
