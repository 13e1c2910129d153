"""What the local models share: the partition, and the experts."""

import math
from typing import Any

import numpy as np

from gpenv import checks
from gpenv.numerics import Array, threads
from gpenv_models.approximation import Approximation, Conditioned, Layout
from gpenv_models.base import latent_moments, require_memory
from gpenv_models.exact import ExactPosterior
from gpenv_models.hyperparameters import Hyperparameters, Space
from gpenv_models.partition import Partition, rates


def moments(expert: ExactPosterior, X: Array) -> Array:
    """Its means, and below them its variances, which are above 0."""
    mean, variance = latent_moments(expert, X)
    return np.array([mean, np.maximum(variance, 1e-12 * expert.prior.noise_variance)])


class Experts(Approximation):
    """The experts fit and predict in threads. An update extends them, until one has twice its size.

    size: the most rows of an expert.
    experts: their number, in place of a size.
    """

    def __init__(self, *, size: int = 500, experts: int | None = None, **options: Any) -> None:
        super().__init__(**options)
        self.size = checks.whole("size", size)
        self._count = None if experts is None else checks.whole("experts", experts)

    def _cell_count(self, rows: int) -> int:
        count = min(self._count or math.ceil(rows / self.size), rows)
        require_memory(rows, 4 / count, "A set of experts", "Give a smaller size, or use 'dtc-me'.")
        return count

    def _layout(self, prior: Hyperparameters, X: Array, y: Array) -> Layout:
        return Partition.of(X, self._cell_count(len(X)), rates(prior.kernel, X))._asdict()

    def _choose(self, space: Space, X: Array, y: Array) -> tuple[Hyperparameters, Layout]:
        self._cell_count(len(X))  # refuses too many rows before the search
        return (prior := self._learn_in_groups(space, X, y)), self._layout(prior, X, y)

    @staticmethod
    def _partition(layout: Layout) -> Partition:
        return Partition(layout["planes"], layout["labels"])

    def _solve(self, prior: Hyperparameters, X: Array, y: Array, layout: Layout) -> Any:
        return threads.map_items(lambda rows: ExactPosterior.of(prior, X[rows], y[rows]), self._partition(layout).cells)

    def _grown(self, X: Array, y: Array) -> Conditioned:
        old = self.posterior
        partition = self._partition(old.layout).with_rows(X[len(old.X) :])
        if self._count is None and max(map(len, partition.cells)) > 2 * self.size:
            return self._conditioned(old.prior, X, y, self._layout(old.prior, X, y))
        experts, news = old.solved[: len(partition.cells)], [rows[rows >= len(old.X)] for rows in partition.cells]
        grown = [e.with_rows(X[new], y[new]) if len(new) else e for e, new in zip(experts, news, strict=True)]
        return Conditioned(old.prior, X, y, old.layout | partition._asdict(), grown + old.solved[len(grown) :])

    def _opinions(self, X: Array) -> Array:
        """The means and the variances, each with a row for each expert."""
        return np.stack(threads.map_items(lambda expert: moments(expert, X), self.posterior.solved), axis=1)
