"""Hyperparameters: what the user asks for, and where the search for them starts and may go.

The data are never rescaled. Starts and bounds follow the data's scales, and the search runs in logarithms,
which has the same effect and leaves every number in the user's units.
"""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

import gpenv
from gpenv import checks
from gpenv.kernels import SE, Kernel, LogNormal, Mean, parse
from gpenv.numerics import Array, threads

_MEANS = ("zero", "constant", "linear", "quadratic")
_NOISE_SHARE = 0.1  # of the targets' variance, before any learning
_SHRUNK_LENGTH = 2  # natural sizes, which `shrink` pulls a length scale towards
# How far below and above its natural size a hyperparameter may go.
_RANGES = {"variance": (1e-8, 1e6), "noise_variance": (1e-10, 1e3), "lengthscale": (1e-4, 1e4)}
_OTHER_RANGE = (1e-4, 1e4)


class Hyperparameters(NamedTuple):
    kernel: Kernel
    mean: Mean
    noise_variance: float


class Gradient(NamedTuple):
    """Of an evidence: by the kernel's `log_parameters`, by the noise variance, and by the mean at each row."""

    kernel: Array
    noise_variance: float
    mean_values: Array


@dataclass
class Wishes:
    """A model's options that concern its hyperparameters, checked."""

    kernel: Kernel
    mean: str | Mean
    noise_variance: float | None
    normalize: bool
    priors: Mapping[str, LogNormal]
    shrink: float = 0.0

    @classmethod
    def checked(cls, kernel: Any, mean: Any, noise_variance: Any, normalize: Any, priors: Any) -> "Wishes":
        kernel = SE() if kernel is None else parse(kernel)
        if isinstance(mean, str):
            checks.choice("mean", mean, _MEANS)
        elif isinstance(mean, Mean):
            mean.require_polynomial()
        else:
            mean = Mean(checks.number("mean, unless it is a name or a gpenv.kernels.Mean,", mean))
        if np.ndim(noise_variance):
            raise gpenv.GpenvError(
                "noise_variance is one number. Give one for each row to 'exact', as in fit(X, y, noise_variance=...)."
            )
        if noise_variance is not None:
            noise_variance = checks.positive("noise_variance", noise_variance)
        priors = {} if priors is None else priors
        if not isinstance(priors, Mapping) or not all(isinstance(prior, LogNormal) for prior in priors.values()):
            raise gpenv.GpenvError(f"priors must map names to gpenv.kernels.LogNormal, not {priors!r}.")
        for name in priors:
            checks.choice("hyperparameter", name, [*kernel.parameter_names, "noise_variance"])
        return cls(kernel, mean, noise_variance, checks.flag("normalize", normalize), priors)


class Space:
    """Hyperparameters as a vector: the kernel's logarithms, the noise's, then the mean's whitened coefficients."""

    def __init__(self, wishes: Wishes, X: Array, y: Array) -> None:
        varies = np.ptp(X, axis=0) > 0
        centre, spread = np.where(varies, X.mean(axis=0), X[0]), np.where(varies, X.std(axis=0), 1.0)
        self._mean, basis = _least_squares(wishes.mean, X, y, centre)
        variance = float(np.mean((y - self._mean(X)) ** 2))
        self.informative = len(y) > basis.shape[1] and variance > 1e-26 * np.mean(y**2)
        """False if the mean function alone fits the data, which then say nothing of the kernel."""
        self.variance = variance if self.informative else float(np.var(y)) if np.ptp(y) else 1.0
        self._basis = basis * np.sqrt(self.variance)

        scales = (centre, spread, self.variance)
        unit = (np.zeros_like(centre), np.ones_like(spread), 1.0)
        self._kernel = wishes.kernel.scaled_to(*(scales if wishes.normalize else unit))
        noise = wishes.noise_variance or _NOISE_SHARE * (self.variance if wishes.normalize else 1.0)
        self.given = Hyperparameters(self._kernel, self._mean, noise)
        """The user's values, with the unset ones filled in."""

        self.names = np.array([*self._kernel.parameter_names, "noise_variance", *["mean"] * basis.shape[1]])
        self.first = self._vector(self._kernel, noise)
        self.natural = self._vector(self._kernel.scaled_to(*scales, keep=False), _NOISE_SHARE * self.variance)
        ranges = np.log([_RANGES.get(name, _OTHER_RANGE) for name in self.names]).T
        self.low = np.where(self.names == "mean", -np.inf, np.minimum(self.natural + ranges[0], self.first))
        self.high = np.where(self.names == "mean", np.inf, np.maximum(self.natural + ranges[1], self.first))
        self.strides = np.where(self.names == "period", np.minimum(np.exp(self.first - self.natural) / 5, 1.0), 1.0)
        """A change of a period adds up over the cycles in the data, so it must be small."""
        self._medians, self._precisions = np.zeros((2, len(self.names)))
        is_length = self.names == "lengthscale"
        self._medians[is_length] = self.natural[is_length] + np.log(_SHRUNK_LENGTH)
        self._precisions[is_length] = wishes.shrink
        for name, prior in wishes.priors.items():
            self._impose(self.names == name, prior)

    def _vector(self, kernel: Kernel, noise_variance: float) -> Array:
        return np.concatenate([kernel.log_parameters, [np.log(noise_variance)], np.zeros(self._basis.shape[1])])

    def _impose(self, places: Any, prior: LogNormal) -> None:
        median = np.log(prior.median)
        self.natural[places] = self._medians[places] = median
        self._precisions[places] = prior.spread**-2
        self.low[places] = np.minimum(self.low[places], median - 5 * prior.spread)
        self.high[places] = np.maximum(self.high[places], median + 5 * prior.spread)
        for bounds in (self.low, self.high):
            bounds[places] = np.clip(bounds[places], np.log(prior.low or 1e-300), np.log(prior.high or 1e300))

    def holding(self, name: str) -> "Space":
        """With those hyperparameters fixed at their given values."""
        held = copy.copy(self)
        held.low, held.high = (np.where(self.names == name, self.first, bounds) for bounds in (self.low, self.high))
        return held

    def at(self, vector: Array) -> Hyperparameters:
        split = len(vector) - self._basis.shape[1]
        mean = self._mean.with_coefficients(self._mean.coefficients + self._basis @ vector[split:])
        return Hyperparameters(
            self._kernel.with_log_parameters(vector[: split - 1]), mean, float(np.exp(vector[split - 1]))
        )

    def vector_of(self, values: Hyperparameters) -> Array:
        """The inverse of `at`."""
        vector = self._vector(values.kernel, values.noise_variance)
        change = values.mean.coefficients - self._mean.coefficients
        sizes = np.linalg.norm(self._basis, axis=1, keepdims=True) + 1e-300
        vector[self.names == "mean"] = np.linalg.lstsq(self._basis / sizes, change / sizes[:, 0])[0]
        return vector

    def by_vector(self, gradient: Gradient, noise_variance: float, X: Array) -> Array:
        by_mean = np.einsum("i,ij->j", gradient.mean_values, self._mean.features(X)) @ self._basis
        return np.concatenate([gradient.kernel, [gradient.noise_variance * noise_variance], by_mean])

    def log_prior(self, vector: Array) -> tuple[float, Array]:
        """Up to a constant, with its gradient."""
        gradient = self._precisions * (self._medians - vector)
        return float(0.5 * gradient @ (vector - self._medians)), gradient


def _least_squares(wish: str | Mean, X: Array, y: Array, centre: Array) -> tuple[Mean, Array]:
    """The mean to start from, and changes of its coefficients that each move it by an RMS of 1, independently."""
    if isinstance(wish, Mean) or wish == "zero":
        mean = wish if isinstance(wish, Mean) else Mean()
        return mean, np.zeros((len(mean.coefficients), 0))
    d = len(centre)
    mean = Mean(
        y.mean(), None if wish == "constant" else np.zeros(d), np.zeros((d, d)) if wish == "quadratic" else None, centre
    )
    count = len(mean.coefficients)
    gram, moments = np.zeros((count, count)), np.zeros(count)
    for rows in threads.chunks(len(X), 4096):
        features = mean.features(X[rows])
        gram += features.T @ features / len(X)
        moments += (y[rows] - mean.offset) @ features / len(X)
    sizes = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1.0))
    eigenvalues, directions = np.linalg.eigh(gram / np.outer(sizes, sizes))
    kept = eigenvalues > 1e-10 * eigenvalues[-1]
    basis = directions[:, kept] / np.sqrt(eigenvalues[kept]) / sizes[:, None]
    return mean.with_coefficients(mean.coefficients + basis @ (moments @ basis)), basis
