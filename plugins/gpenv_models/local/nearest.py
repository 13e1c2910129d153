"""The transductive local expert, which picks its rows around each query."""

from typing import Any

import numpy as np
from scipy.spatial import KDTree

from gpenv import checks
from gpenv.numerics import Array, threads
from gpenv_models.approximation import Approximation, Conditioned, Layout
from gpenv_models.base import latent_moments, require_memory
from gpenv_models.exact import ExactPosterior
from gpenv_models.hyperparameters import Hyperparameters, Space
from gpenv_models.partition import groups, rates


def by_nearest_rows(posterior: Conditioned, tree: KDTree, scales: Array, count: int, X: Array) -> Array:
    """At each point the mean, and below it the latent variance, given so many rows. `tree` has all rows × `scales`."""
    nearest = tree.query(X * scales, np.arange(min(count, tree.n)) + 1)[1]
    sets, labels = np.unique(np.sort(nearest, axis=1), axis=0, return_inverse=True)  # points may share their rows
    found = np.empty((2, len(X)))
    with threads.single_thread:
        for rows, asked in zip(sets, groups(labels.ravel(), len(sets)), strict=True):
            expert = ExactPosterior.of(posterior.prior, posterior.X[rows], posterior.y[rows])
            found[:, asked] = latent_moments(expert, X[asked])
    return found


class Nearest(Approximation):
    """Each prediction is that of an exact model of the rows nearest to it, in length scales. It has no borders.

    size: those rows. A prediction costs their cube.
    """

    def __init__(self, *, size: int = 100, **options: Any) -> None:
        super().__init__(**options)
        self.size = checks.whole("size", size)

    def _choose(self, space: Space, X: Array, y: Array) -> tuple[Hyperparameters, Layout]:
        require_memory(min(self.size, len(X)), 3, "An expert", "Give a smaller size.")
        return self._learn_in_groups(space, X, y), {}

    def _solve(self, prior: Hyperparameters, X: Array, y: Array, layout: Layout) -> Any:
        scales = rates(prior.kernel, X)
        return KDTree(X * scales), scales

    def _moments(self, X: Array, noisy: bool) -> tuple[Array, Array]:
        tree, scales = self.posterior.solved
        mean, variance = by_nearest_rows(self.posterior, tree, scales, self.size, X)
        return mean, variance + noisy * self.noise_variance
