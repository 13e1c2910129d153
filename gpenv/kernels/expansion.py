"""A model's predictive mean as plain arrays."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from gpenv import checks
from gpenv.errors import GpenvError
from gpenv.kernels.algebra import Kernel
from gpenv.kernels.means import Mean
from gpenv.numerics import Array, Mask, expansion, threads


@dataclass(frozen=True, eq=False)
class Expansion:
    """f(x) = mean(x) + Σ weights[j] × kernel(x, centres[j]), all in the units of the user's data."""

    centres: Array  # (m, d)
    weights: Array  # (m,)
    kernel: Kernel
    mean: Mean

    @cached_property
    def arrays(self) -> tuple[Array, Mask, Array, Array, Array]:
        """What `gpenv.numerics.expansion` reads."""
        centres = checks.rows(self.centres, name="centres")
        weights = checks.column("weights", checks.finite("weights", self.weights), len(centres))
        d = centres.shape[1]
        return *self.kernel.arrays(d), np.ascontiguousarray(centres.T), weights, self.mean.array(d)

    def __call__(self, X: ArrayLike) -> Array:
        """The value at each row."""
        arrays = self.arrays
        X = checks.rows(X, len(arrays[2]))
        size = 1 + 2**19 // (len(self.weights) + 20)
        return np.concatenate([[], *threads.map_chunks(lambda rows: expansion.values(X[rows], *arrays), len(X), size)])

    def step(self, x: ArrayLike) -> float:
        """The value at one point, with the least overhead."""
        arrays = self.arrays
        try:
            point = np.array(x, np.float64).ravel()
        except (TypeError, ValueError):
            point = checks.floats("x", x)
        if len(point) != len(arrays[2]):
            raise GpenvError(f"step takes one point of {len(arrays[2])} values, but x has shape {np.shape(x)}.")
        value = expansion.value(point, *arrays)
        if not math.isfinite(value):
            checks.finite("x", point)
            raise GpenvError(f"The model overflows at x = {point}. Stay nearer to the data.")
        return value
