"""The exact Gaussian process of some of the rows."""

import zlib
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

import gpenv
from gpenv import checks
from gpenv.numerics import Array, Indices
from gpenv_models.base import fitting, require_memory
from gpenv_models.exact import Exact, ExactPosterior, evidence
from gpenv_models.hyperparameters import Hyperparameters, Space
from gpenv_models.partition import Partition, rates

_POOL = 20  # random rows for each place, that a greedy choice sees


def _random(prior: Hyperparameters, X: Array, size: int) -> Indices:
    return np.arange(size)


def _clustered(prior: Hyperparameters, X: Array, size: int) -> Indices:
    """The row nearest to the middle of each cell."""
    cells = Partition.of(X, size, scales := rates(prior.kernel, X)).cells
    return np.array([rows[np.argmin((X[rows] - X[rows].mean(axis=0)) ** 2 @ scales**2)] for rows in cells])


def _greedy(prior: Hyperparameters, X: Array, size: int) -> Indices:
    """In turn, the row of which those so far are least sure."""
    X, picks = X[: _POOL * size], np.empty(size, np.intp)
    variance, factor = prior.kernel.diagonal(X), np.empty((size, len(X)))
    for k in range(size):
        pick = picks[k] = np.argmax(variance)
        left = prior.kernel(X[[pick]], X)[0] - factor[:k, pick] @ factor[:k]
        factor[k] = left / np.sqrt(max(variance[pick], 0.0) + prior.noise_variance)
        variance -= factor[k] ** 2
        variance[pick] = -np.inf
    return picks


_RULES = {"random": _random, "clustered": _clustered, "greedy": _greedy}


class SubsetOfData(Exact):
    """It keeps `size` rows and forgets the others. An update past that size chooses among the kept and the new rows.

    subset: "random", "clustered" or "greedy".
    """

    def __init__(self, *, size: int = 500, subset: str = "greedy", **options: Any) -> None:
        super().__init__(**options)
        self.size, self._rule = checks.whole("size", size), _RULES[checks.choice("subset", subset, _RULES)]

    def _subset(self, prior: Hyperparameters, X: Array, y: Array, rule: Any) -> tuple[Array, Array]:
        if len(X) <= self.size:
            return X, y
        # With the seed alone, each update would drop the same place.
        order = np.random.default_rng([self.seed, zlib.crc32(X[-1].tobytes())]).permutation(len(X))
        rows = np.sort(order[rule(prior, X[order], self.size)])
        return X[rows], y[rows]

    @fitting()
    def fit(self, X: ArrayLike, y: ArrayLike, noise_variance: ArrayLike | None = None) -> Self:
        _refuse(noise_variance)
        X, y = checks.data(X, y)
        size = min(self.size, len(X))
        require_memory(size, 3 + min(_POOL, len(X) / size), "A subset", "Give a smaller size.")
        space = Space(self._wishes, X, y)
        prior = self._learn(evidence, space, *self._subset(space.given, X, y, _random), self._steps)
        return self._adopt(ExactPosterior.of(prior, *self._subset(prior, X, y, self._rule)))

    @fitting()
    def update(self, X: ArrayLike, y: ArrayLike, noise_variance: ArrayLike | None = None) -> Self:
        _refuse(noise_variance)
        if (old := self._posterior) is None:
            return self.fit(X, y)
        X, y = checks.data(X, y, old.centres.shape[1])
        if len(X) + len(old.centres) <= self.size:
            return super().update(X, y)
        X, y = np.vstack([old.centres, X]), np.append(old.residuals + self.mean(old.centres), y)
        return self._adopt(ExactPosterior.of(old.prior, *self._subset(old.prior, X, y, self._rule)))


def _refuse(noise_variance: ArrayLike | None) -> None:
    if noise_variance is not None:
        raise gpenv.GpenvError("A subset takes no noise for each row. Use 'exact'.")
