"""The covariances between a growing set of centres and all rows, a chunk of rows at a time."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from gpenv.kernels import Kernel
from gpenv.numerics import Array, threads

_ROWS = 2048

Result = TypeVar("Result")


class CrossCovariance:
    """It keeps as many chunks as `memory` bytes hold, and computes the others again in each pass."""

    def __init__(self, kernel: Kernel, X: Array, most_centres: int, memory: float) -> None:
        self._kernel, self._X, self._most_centres = kernel, X, most_centres
        self._kept_rows = memory // (8 * most_centres)
        self._kept: dict[int, Array] = {}
        self._known = 0  # centres that the kept chunks hold

    def map(self, function: Callable[[slice, Array], Result], centres: Array) -> Iterator[Result]:
        """`function(rows, K(centres, X[rows]))` for each chunk. `centres` begins with those of the last call."""

        def apply(rows: slice) -> Result:
            X = self._X[rows]
            if rows.stop > self._kept_rows:
                return function(rows, self._kernel(centres, X))
            if rows.start not in self._kept:
                self._kept[rows.start] = np.empty((self._most_centres, len(X)))
            block = self._kept[rows.start][: len(centres)]
            if self._known < len(centres):
                block[self._known :] = self._kernel(centres[self._known :], X)
            return function(rows, block)

        yield from threads.map_chunks(apply, len(self._X), _ROWS)
        self._known = len(centres)
