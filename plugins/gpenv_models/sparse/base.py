"""What the sparse models share: the search for hyperparameters and centres, and fast batches of predictions."""

from typing import Any

import numpy as np
from tqdm import tqdm

from gpenv import checks
from gpenv.numerics import Array, linalg, threads
from gpenv_models import exact
from gpenv_models.base import GaussianProcess, require_memory
from gpenv_models.hyperparameters import Hyperparameters, Space
from gpenv_models.sparse.projection import Projection

SIZE = 500
_PATIENCE = 2.0  # seconds before a progress bar appears


def require_room_for(centres: int) -> None:
    require_memory(centres, 16, "An active set", "Give a smaller size.")


class SparseProcess(GaussianProcess[Projection]):
    """A Gaussian process that learns from all rows, and predicts from `size` centres.

    sample: the first hyperparameters are those of an exact Gaussian process on this many random rows.
    search_rows: the sparse evidence is then climbed on at most this many, by `steps` of L-BFGS.
    memory: the bytes of covariances to keep. The rest are computed again, to the same result.
    progress: whether long fits show a bar on standard error. By default they do in a terminal.
    """

    def __init__(
        self, *, size: int, steps: int, search_rows: int, sample: int = 1000, memory: float = 5e8,
        progress: bool | None = None, **options: Any,
    ) -> None:  # fmt: skip
        super().__init__(**options)
        self.size, self._steps = checks.whole("size", size), checks.whole("steps", steps, least=0)
        self._sample = checks.whole("sample", sample, least=2)
        self._search_rows = checks.whole("search_rows", search_rows, least=2)
        self._memory = checks.positive("memory", memory)
        self._quiet = None if progress is None else not checks.flag("progress", progress)

    def _bar(self, task: str, total: int, unit: str) -> Any:
        return tqdm(desc=task, total=total, unit=unit, disable=self._quiet, delay=_PATIENCE, leave=False)

    def _first_prior(self, space: Space, X: Array, y: Array) -> Hyperparameters:
        require_room_for(min(self.size, len(X)))
        require_memory(min(self._sample, len(X)), 3, "A sample", "Give a smaller sample.")
        return self._learn(exact.evidence, space, *self._some(X, y, self._sample))

    def _moments(self, X: Array) -> tuple[Array, Array]:
        """For many rows, one triangular product takes the place of two solves."""
        posterior = self.posterior
        if len(X) < 256 + 2 * len(posterior.centres) or not len(posterior.centres):
            return super()._moments(X)
        mean, variance, weights, reduction = self.mean(X), np.empty(len(X)), posterior.weights, posterior.reduction

        def fill(rows: slice) -> None:
            cross = self.kernel(posterior.centres, X[rows])
            mean[rows] += weights @ cross
            explained = linalg.squared_norms(linalg.triangular_product(reduction, cross).T)
            variance[rows] = self.kernel.diagonal(X[rows]) - explained

        threads.for_chunks(fill, len(X), 512)
        return mean, np.maximum(variance, 0.0)

    def _restore(self, prior: Hyperparameters, arrays: dict[str, Array]) -> Projection:
        return Projection.from_arrays(prior, arrays)
