"""Structured kernel interpolation (Wilson and Nickisch 2015).

With W the interpolation from the grid and R Rᵀ the nodes' covariance, the function is W R z for standard normal z. The
posterior precision of z, I + Rᵀ Wᵀ W R / σ², is nearly diagonal where the rows cover the grid evenly.
"""

import math
import warnings
from functools import cached_property
from typing import Any

import numpy as np

import gpenv
from gpenv import checks, kernels
from gpenv.numerics import Array
from gpenv_models.approximation import Approximation, Layout
from gpenv_models.hyperparameters import Hyperparameters, Space
from gpenv_models.partition import rates
from gpenv_models.structured import conjugate
from gpenv_models.structured.grid import Grid

_MOST_INPUTS = 4
_RADIAL = (kernels.SE, kernels.Matern12, kernels.Matern32, kernels.Matern52)
_STEPS_A_LENGTH = (4.0, 30.0)  # of the grid in a length scale: for the SE kernel, and for rougher ones
_DRAWS = 128


class _Solution:
    def __init__(self, grid: Grid, X: Array, residuals: Array, noise: float, seed: int) -> None:
        self.grid, self._weights, self._seed = grid, grid.interpolation(X) / math.sqrt(noise), seed
        self._gram = (
            self._weights.T @ self._weights if 4 ** X.shape[1] * len(X) > 7 ** X.shape[1] * grid.nodes.prod() else None
        )
        self._diagonal = 1 + grid.eigenvalues[:, None] * len(X) / (noise * grid.nodes.prod())
        self.mean = self._solve(grid.root(self._weights.T @ residuals[:, None] / math.sqrt(noise), True), 1e-7)[:, 0]

    def _solve(self, targets: Array, tolerance: float) -> Array:
        def product(z: Array) -> Array:
            values = self.grid.root(z)
            pulled = self._weights.T @ (self._weights @ values) if self._gram is None else self._gram @ values
            return z + self.grid.root(pulled, True)

        return self.grid.root(conjugate.solve(product, lambda z: z / self._diagonal, targets, tolerance))

    @cached_property
    def draws(self) -> Array:
        """Of the posterior at the nodes, less its mean."""
        random, parts = np.random.default_rng(self._seed), []
        for _ in range(_DRAWS // 16):
            noise, prior = (random.normal(size=(count, 16)) for count in (self._weights.shape[0], len(self._diagonal)))
            parts.append(self._solve(prior + self.grid.root(self._weights.T @ noise, True), 1e-3))
        return np.hstack(parts)


class SKI(Approximation):
    """For very many rows of up to four inputs. The std is estimated from draws, which are made when it is first asked.

    size: the most nodes of the grid. It takes fewer if the length scales allow.
    """

    abilities, most_inputs = (), _MOST_INPUTS

    def __init__(self, *, size: int = 200_000, **options: Any) -> None:
        super().__init__(**options)
        self.size = checks.whole("size", size, least=5**_MOST_INPUTS)

    def _choose(self, space: Space, X: Array, y: Array) -> tuple[Hyperparameters, Layout]:
        if (d := X.shape[1]) > _MOST_INPUTS:
            raise gpenv.GpenvError(
                f"ski needs a grid, which suits up to {_MOST_INPUTS} inputs and not {d}. Use 'svgp'."
            )
        if not isinstance(kernel := self._wishes.kernel, _RADIAL if d == 1 else kernels.SE):
            raise gpenv.GpenvError(
                f"ski needs an SE kernel, or with one input a Matérn one, not {kernel!r}. Use 'svgp'."
            )
        return self._learn_in_groups(space, X, y), {}

    def _solve(self, prior: Hyperparameters, X: Array, y: Array, layout: Layout) -> Any:
        fine, spans = _STEPS_A_LENGTH[not isinstance(prior.kernel, kernels.SE)], np.ptp(X, axis=0)
        lengths, box = 1 / np.maximum(rates(prior.kernel, X), 1e-100), (X.min(axis=0), X.max(axis=0))
        step = np.minimum(lengths / fine, np.where(spans > 0, spans / (60 // X.shape[1] ** 1.5), np.inf))
        while np.prod(spans // step + 4) > self.size:
            step *= 1.05
        if np.any((step > lengths / 1.5) & (spans > 0)):
            message = f"A grid of {self.size:,} nodes is too coarse for the length scales. Give a larger size."
            warnings.warn(message, gpenv.GpenvWarning, stacklevel=2)
        return _Solution(Grid(prior.kernel, *box, step), X, y - prior.mean(X), prior.noise_variance, self.seed)

    def _nearest(self, X: Array) -> tuple[Any, Array]:
        """A point outside the rows' box depends on the nearest one within it: their interpolation and correlation."""
        grid = self.posterior.solved.grid
        inside = X.clip(grid.low, grid.high)
        return grid.interpolation(inside), self.kernel(X - inside, np.zeros((1, X.shape[1])))[:, 0] / grid.variance

    def _means(self, X: Array) -> Array:
        weights, correlation = self._nearest(X)
        return np.asarray(self.mean(X) + correlation * (weights @ self.posterior.solved.mean))

    def _moments(self, X: Array, noisy: bool) -> tuple[Array, Array]:
        (weights, correlation), solution = self._nearest(X), self.posterior.solved
        lost = solution.grid.variance - np.mean((weights @ solution.draws) ** 2, axis=1)
        return self._means(X), solution.grid.variance - correlation**2 * lost + noisy * self.noise_variance
