"""A model's predictive mean as plain arrays."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from gpenv import checks
from gpenv.errors import GpenvError
from gpenv.kernels.algebra import Kernel, require_standard_formula
from gpenv.kernels.means import Mean
from gpenv.kernels.variance import Variance
from gpenv.numerics import Array, Mask, covariance, expansion, radial, threads

_ALIKE = 0.75  # a mean correlation of the centres
_CANCELLING = 1e4  # the terms' sizes over their sum
_CHUNK = 2**19  # covariances in one thread's task
_ROW_COST = 20  # of a row beside its covariances, in covariances


@dataclass(frozen=True, eq=False)
class Expansion:
    """f(x) = mean(x) + Σ weights[j] × kernel(x, centres[j]), all in the units of the user's data."""

    centres: Array  # (m, d)
    weights: Array  # (m,)
    kernel: Kernel
    mean: Mean
    variance: Variance | None = None  # with it, the std is compiled and exported too

    @cached_property
    def arrays(self) -> tuple[Array, Mask, Array, Array, Array]:
        """What `gpenv.numerics.expansion` reads."""
        require_standard_formula(self.kernel)
        self.mean.require_polynomial()
        centres = checks.rows(self.centres, name="centres")
        weights = checks.column("weights", checks.finite("weights", self.weights), len(centres))
        (factors, terms), polynomial = self.kernel.arrays(centres.shape[1]), self.mean.array(centres.shape[1])
        if factors[:, covariance.KIND].tolist() == [covariance.SE] and len(centres):
            # With long length scales every term is near its weight, and these cancel. Their sum is taken out exactly.
            variance, (first,) = factors[0, covariance.VARIANCE], self.kernel(centres[:1], centres)
            if first.mean() > _ALIKE * variance and first @ abs(weights) > _CANCELLING * abs(first @ weights):
                (factors := factors.copy())[0, covariance.KIND] = covariance.SE_LESS_ONE
                polynomial[0] += variance * math.fsum(weights)
        return factors, terms, np.ascontiguousarray(centres.T), weights, polynomial

    def __call__(self, X: ArrayLike) -> Array:
        """The value at each row."""
        size = 1 + _CHUNK // (len(self.weights) + _ROW_COST)
        if not self.kernel.is_compiled:
            X = checks.rows(X, self.centres.shape[1])
            sums = [self.kernel(X[rows], self.centres) @ self.weights for rows in threads.chunks(len(X), size)]
            return np.asarray(self.mean(X) + np.concatenate([[], *sums]))
        arrays = self.arrays
        X = checks.rows(X, len(arrays[2]))
        values = expansion.radial_values if radial.is_radial(*arrays[:2]) else expansion.values
        return np.concatenate([[], *threads.map_chunks(lambda rows: values(X[rows], *arrays), len(X), size)])

    def gradients(self, X: Array) -> Array:
        """The gradient of the value by the inputs, in a row for each of X's."""
        by_mean = self.mean.input_gradient(X)
        if not len(self.weights):
            return by_mean
        return np.asarray(by_mean + self.kernel.gradients(X, self.centres, np.tile(self.weights, (len(X), 1)))[1])

    def step(self, x: ArrayLike) -> float:
        """The value at one point, with the least overhead."""
        if not self.kernel.is_compiled:
            return float(self(_point(x, self.centres.shape[1])[None])[0])
        arrays = self.arrays
        value = expansion.value(point := _point(x, len(arrays[2])), *arrays)
        if not math.isfinite(value):
            raise _not_finite(point)
        return value

    @cached_property
    def has_compiled_std(self) -> bool:
        """Whether it has a variance of the same kernel and centres, and that kernel is compiled."""
        if self.variance is None or not self.kernel.is_compiled:
            return False
        factors, terms = self.kernel.arrays(self.centres.shape[1])
        has_same_kernel = all(map(np.array_equal, self.variance.arrays, (factors, terms)))
        return has_same_kernel and np.array_equal(self.variance.centres, self.centres)

    @cached_property
    def _moment_arrays(self) -> tuple[Array, Mask, Array, Array, Array, Array, bool]:
        assert self.variance is not None
        count, inner = len(self.centres), self.variance.inner_factor
        if self.variance.factor.shape != (count, count) or (len(inner) and inner.shape != (count, count)):
            raise GpenvError(f"The factors of a Variance need a row and a column for each of its {count} centres.")
        return *self.arrays, self.variance.triangles, self.variance.has_unexplained

    def step_with_std(self, x: ArrayLike) -> tuple[float, float]:
        """The value and the latent std at one point, if it `has_compiled_std`."""
        arrays = self._moment_arrays
        point = _point(x, len(arrays[2]))
        value, variance = expansion.moments(point, *arrays)
        if not math.isfinite(value + variance):
            raise _not_finite(point)
        return value, math.sqrt(variance)


class Bundle:
    """Several outputs, each a sum of expansions of the same inputs, for one compiled call."""

    def __init__(self, outputs: Sequence[Sequence[Expansion]]) -> None:
        parts = [(output, *each.arrays) for output, expansions in enumerate(outputs) for each in expansions]
        self._inputs = len(parts[0][3])
        numbers = np.concatenate([array.ravel() for _, factors, _, *rest in parts for array in (factors, *rest)])
        flags = np.concatenate([part[2].ravel() for part in parts])
        sizes = [
            (k, len(factors), len(terms), len(weights), len(mean)) for k, factors, terms, _, weights, mean in parts
        ]
        self.arrays = numbers, flags, np.array(sizes, np.intp)
        """What `gpenv.numerics.expansion.bundled` reads."""

    @classmethod
    def if_compiled(cls, outputs: Sequence[Sequence[Expansion]]) -> Self | None:
        return cls(outputs) if all(each.kernel.is_compiled for parts in outputs for each in parts) else None

    def step(self, x: ArrayLike) -> Array:
        values = expansion.bundled(point := _point(x, self._inputs), *self.arrays)
        if not len(values):
            raise _not_finite(point)
        return values


def _point(x: ArrayLike, inputs: int) -> Array:
    try:
        point = np.array(x, np.float64).ravel()
    except (TypeError, ValueError):
        point = checks.floats("x", x)
    if len(point) != inputs:
        raise GpenvError(f"step takes one point of {inputs} values, but x has shape {np.shape(x)}.")
    return point


def _not_finite(point: Array) -> GpenvError:
    checks.finite("x", point)
    return GpenvError(f"The model overflows at x = {point}. Stay nearer to the data.")
