"""FITC with blocks of neighbouring rows in place of single ones."""

import math
from functools import partial
from typing import Any

import numpy as np

from gpenv import checks
from gpenv.numerics import Array, linalg, threads
from gpenv_models.approximation import Approximation, Conditioned, Layout
from gpenv_models.base import require_memory
from gpenv_models.hyperparameters import Hyperparameters, Space
from gpenv_models.partition import Partition, groups, rates
from gpenv_models.sparse import blocks
from gpenv_models.sparse.climbing import SparseEvidence
from gpenv_models.sparse.fitc import FITC
from gpenv_models.sparse.projection import Projection


class PITC(FITC):
    """The partially independent training conditional. The rows of an update form blocks of their own.

    block: the most rows in one.
    """

    def __init__(self, *, block: int = 200, **options: Any) -> None:
        super().__init__(**options)
        self._block = checks.whole("block", block)

    def _partition(self, prior: Hyperparameters, X: Array) -> Partition:
        size = min(self._block, len(X))
        require_memory(size, 8 + min(len(X), self._search_rows) / size, "A block", "Give a smaller block.")
        return Partition.of(X, math.ceil(len(X) / self._block), rates(prior.kernel, X))

    def _evidence(self, prior: Hyperparameters, X: Array) -> SparseEvidence:
        return partial(blocks.evidence, self._partition(prior, X).cells)

    def _with_rows(self, projection: Projection, X: Array, y: Array) -> Projection:
        return blocks.with_blocks(projection, X, y, self._partition(projection.prior, X).cells)


class PIC(Approximation):
    """The partially independent conditional: `pitc`, where a new point also depends on the rows of its own block.

    It has the options of `pitc`, but for `memory`. An update takes a pass over all rows.
    """

    def __init__(
        self, *, size: int = 500, block: int = 200, steps: int = 100, pseudo_inputs: Any = None, sample: int = 1000,
        search_rows: int = 20_000, progress: bool | None = None, **options: Any,
    ) -> None:  # fmt: skip
        super().__init__(**options)
        own = {"pseudo_inputs": pseudo_inputs, "sample": sample, "search_rows": search_rows, "progress": progress}
        self._pitc = PITC(size=size, block=block, steps=steps, **own, **options)

    def _choose(self, space: Space, X: Array, y: Array) -> tuple[Hyperparameters, Layout]:
        prior, centres = self._pitc._choose(space, X, y)
        return prior, {"centres": centres, **self._pitc._partition(prior, X)._asdict()}

    def _grown(self, X: Array, y: Array) -> Conditioned:
        old = self.posterior
        centres = old.layout["centres"]
        if self._pitc._has_room(len(old.X)):
            centres = self._pitc._selected(old.prior, X, y)
        layout = {"centres": centres, **self._pitc._partition(old.prior, X)._asdict()}
        return self._conditioned(old.prior, X, y, layout)

    def _solve(self, prior: Hyperparameters, X: Array, y: Array, layout: Layout) -> Any:
        cells = (partition := Partition(layout["planes"], layout["labels"])).cells
        return blocks.with_blocks(Projection.at(prior, layout["centres"]), X, y, cells), partition, cells

    def log_evidence(self) -> float:
        return float(self.posterior.solved[0].log_evidence)

    def _moments(self, X: Array, noisy: bool) -> tuple[Array, Array]:
        posterior, (projection, partition, cells) = self.posterior, self.posterior.solved
        mean, variance = self.mean(X), self.kernel.diagonal(X) + noisy * self.noise_variance

        def fill(pair: Any) -> None:
            points, rows = pair
            block = blocks.Block.of(projection, posterior.X[rows], posterior.y[rows])
            projected = projection.project(X[points])
            local = linalg.whiten(block.factor, self.kernel(X[points], block.inputs) - projected @ block.projected.T)
            mean[points] += projected @ projection.latent + local @ block.errors(projection.latent)
            regained = linalg.squared_norms(linalg.whiten(projection.inner_factor, projected - local @ block.whitened))
            variance[points] += regained - linalg.squared_norms(np.hstack([projected, local]))

        pairs = zip(groups(partition.find(X), len(cells)), cells, strict=True)
        threads.map_items(fill, [pair for pair in pairs if len(pair[0])])
        return mean, variance
