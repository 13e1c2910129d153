"""The exact Gaussian process of a kernel that is 0 between most rows."""

import dataclasses
import math
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

import gpenv
from gpenv import checks
from gpenv.kernels import Wendland
from gpenv.numerics import Array, linalg, threads
from gpenv_models.approximation import Approximation, Layout
from gpenv_models.base import require_memory
from gpenv_models.exact import noisy_covariance
from gpenv_models.hyperparameters import Hyperparameters, Space
from gpenv_models.local.nearest import by_nearest_rows
from gpenv_models.partition import Partition, rates
from gpenv_models.structured import conjugate

_MOST_INPUTS = 5  # with more, the nearest rows are hardly nearer than the rest
_CELL, _NEAREST = 500, 100  # rows in a block of the preconditioner, and those that give a point's std


class _Neighbours(NamedTuple):
    kernel: Any
    scales: Array
    tree: KDTree

    def covariance(self, X: Array) -> sparse.csr_array:
        """Between X and the rows."""
        pairs = KDTree(X * self.scales).sparse_distance_matrix(self.tree, 1.0, output_type="ndarray")
        line = np.outer(pairs["v"], np.arange(len(self.scales)) == np.argmax(self.scales)) / self.scales.max()
        values = self.kernel(np.zeros((1, len(self.scales))), line)[0] if len(line) else np.zeros(0)
        return sparse.csr_array((values, (pairs["i"], pairs["j"])), (len(X), self.tree.n))


class Compact(Approximation):
    """A Wendland kernel and a sparse matrix. The mean is exact; the std is that of the 100 nearest rows, a bit more.

    pairs: of rows within each other's reach, about the most. Learned length scales are cut down to keep to it.
    """

    abilities = (gpenv.Ability.SAFE_STD,)

    def __init__(self, *, pairs: int = 10_000_000, kernel: Any = None, **options: Any) -> None:
        super().__init__(kernel=Wendland() if kernel is None else kernel, **options)
        self._pairs = checks.whole("pairs", pairs)
        if not isinstance(self.kernel, Wendland):
            raise gpenv.GpenvError(f"compact needs one Wendland kernel, not {self.kernel!r}. For that, use 'dtc-me'.")

    def _choose(self, space: Space, X: Array, y: Array) -> tuple[Hyperparameters, Layout]:
        neighbours = math.ceil(self._pairs / len(X))
        if X.shape[1] > _MOST_INPUTS and neighbours < len(X):
            raise gpenv.GpenvError(
                f"compact needs rows with near neighbours, which {len(X):,} rows have in up to {_MOST_INPUTS} inputs "
                f"and not in {X.shape[1]}. Use 'dtc-me'."
            )
        prior = self._learn_in_groups(space, X, y)
        if not self._optimize or neighbours >= len(X):
            return prior, {}
        scaled = X * rates(prior.kernel, X)
        reach = np.median(KDTree(scaled).query(scaled[:: 1 + len(X) // 100], [neighbours + 1])[0])
        if not 0 < reach < 1:
            return prior, {}
        kernel: Any = prior.kernel
        kernel = dataclasses.replace(kernel, lengthscale=kernel.lengthscale * reach)
        short = Space(dataclasses.replace(self._wishes, kernel=kernel, noise_variance=prior.noise_variance), X, y)
        return self._learn_in_groups(short.holding("lengthscale"), X, y), {}

    def _solve(self, prior: Hyperparameters, X: Array, y: Array, layout: Layout) -> Any:
        near = _Neighbours(prior.kernel, scales := rates(prior.kernel, X), KDTree(X * scales))
        reached = near.tree.query_ball_point(near.tree.data[:: 1 + len(X) // 100], 1.0, return_length=True).mean()
        require_memory(len(X), (4 * reached + _CELL) / len(X), "A sparse matrix", "Give shorter length scales.")
        matrix = sparse.vstack(list(threads.map_chunks(lambda rows: near.covariance(X[rows]), len(X), 4096)))
        cells = Partition.of(X, math.ceil(len(X) / _CELL), scales).cells
        factors = threads.map_items(lambda rows: linalg.cholesky(noisy_covariance(prior, X[rows])), cells)

        def by_cells(values: Array) -> Array:
            solved = np.empty(values.shape)
            for rows, factor in zip(cells, factors, strict=True):
                solved[rows, 0] = linalg.solve(factor, values[rows, 0])
            return solved

        residuals = (y - prior.mean(X))[:, None]
        return near, conjugate.solve(lambda v: matrix @ v + prior.noise_variance * v, by_cells, residuals, 1e-5)[:, 0]

    def _means(self, X: Array) -> Array:
        near, weights = self.posterior.solved
        parts = threads.map_chunks(lambda rows: near.covariance(X[rows]) @ weights, len(X), 1024)
        return np.asarray(self.mean(X) + np.concatenate(list(parts)))

    def _moments(self, X: Array, noisy: bool) -> tuple[Array, Array]:
        near = self.posterior.solved[0]
        _, variance = by_nearest_rows(self.posterior, near.tree, near.scales, _NEAREST, X)
        return self._means(X), variance + noisy * self.noise_variance
