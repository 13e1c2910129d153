"""Searching for a sparse model's hyperparameters and centres together."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gpenv.numerics import Array
from gpenv_models import learning
from gpenv_models.hyperparameters import Gradient, Hyperparameters, Space

SparseEvidence = Callable[[Hyperparameters, Array, Array, Array], tuple[float, Gradient, Array]]
"""The log evidence of X and y with some centres, its gradient by the hyperparameters, and that by the centres."""


@dataclass(frozen=True)
class Ascent:
    """Both as one vector. The centres move only if they have `scales` to move by."""

    evidence: SparseEvidence
    space: Space
    prior: Hyperparameters
    centres: Array
    scales: Array | None = None

    def bounds(self) -> tuple[Array, Array, Array]:
        """The start, the lowest and the highest vector."""
        free, space = np.full(0 if self.scales is None else self.centres.size, np.inf), self.space
        start = np.append(space.vector_of(self.prior), np.zeros(len(free)))
        return start, np.append(space.low, -free), np.append(space.high, free)

    @property
    def strides(self) -> Array:
        return np.append(self.space.strides, np.ones(0 if self.scales is None else self.centres.size))

    def _moved(self, vector: Array) -> Array:
        moves = vector[len(self.space.names) :]
        return self.centres if self.scales is None else self.centres + self.scales * moves.reshape(self.centres.shape)

    def at(self, vector: Array, X: Array) -> tuple[Hyperparameters, Array]:
        return learning.floored(self.space.at(vector[: len(self.space.names)]), X), self._moved(vector)

    def height(self, vector: Array, X: Array, y: Array) -> tuple[float, Array]:
        by_centres = np.zeros(self.centres.shape)

        def evidence(prior: Hyperparameters, X: Array, y: Array) -> tuple[float, Gradient]:
            value, gradient, by_centres[:] = self.evidence(prior, X, y, self._moved(vector))
            return value, gradient

        value, gradient = learning.log_posterior(evidence, self.space, X, y, vector[: len(self.space.names)])
        return value, gradient if self.scales is None else np.append(gradient, self.scales * by_centres)

    def climb(self, X: Array, y: Array, steps: int, report: Callable[[], object]) -> tuple[Hyperparameters, Array]:
        def objective(vector: Array) -> tuple[float, Array]:
            report()
            return self.height(vector, X, y)

        summit = learning.climb(objective, *self.bounds(), len(X), steps, self.strides)
        return (self.prior, self.centres) if summit is None else self.at(summit.vector, X)
