"""The deterministic training conditional with maximum-error selection."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from gpenv import checks
from gpenv.numerics import Array, Indices, linalg
from gpenv_models import exact, selection
from gpenv_models.base import GaussianProcess, explaining_failure, require_memory
from gpenv_models.hyperparameters import Hyperparameters, Space
from gpenv_models.projection import Projection


class MaximumErrorDTC(GaussianProcess[Projection]):
    """A sparse Gaussian process that learns from all rows, and predicts from the `size` that it fitted worst.

    size: the most active rows. It takes fewer if the kernel matrix runs out of rank.
    block: the most rows to select in one pass over the data. 1 is the thesis's algorithm, and is slow.
    sample: the hyperparameters are those of an exact Gaussian process on this many random rows.
    memory: the bytes of covariances to keep while selecting. The rest are computed again, to the same result.
    """

    def __init__(
        self, *, size: int = 500, block: int | None = None, sample: int = 1500, memory: float = 2e9, **options: Any
    ) -> None:
        super().__init__(**options)
        self.size, self._sample = checks.whole("size", size), checks.whole("sample", sample, least=2)
        self._block = None if block is None else checks.whole("block", block)
        self._memory = checks.positive("memory", memory)

    @property
    def active(self) -> Indices:
        """The active rows' places in the data, in the order of their selection."""
        return self.posterior.active.copy()

    @explaining_failure()
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        X, y = checks.data(X, y)
        require_memory(min(self.size, len(X)), 6, "An active set", "Give a smaller size.")
        require_memory(min(self._sample, len(X)), 3, "A sample", "Give a smaller sample.")
        rows = np.sort(np.random.default_rng(self.seed).choice(len(X), min(self._sample, len(X)), replace=False))
        prior = self._learn(exact.evidence, Space(self._wishes, X, y), X[rows], y[rows])
        return self._adopt(selection.grow(Projection.of(prior, X, y), self.size, self._block, self._memory))

    @explaining_failure()
    def update(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Takes in the rows, and makes them active while there is room."""
        if self._posterior is None:
            return self.fit(X, y)
        X, y = checks.data(X, y, self._posterior.inputs.shape[1])
        return self._adopt(selection.grow(self._posterior.with_rows(X, y), self.size, self._block, self._memory))

    def _restore(self, prior: Hyperparameters, arrays: dict[str, Any]) -> Projection:
        factors: dict[str, Array] = {name: linalg.unpack(arrays[name]) for name in ("factor", "inner_factor")}
        return Projection(prior, **{**arrays, **factors})
