"""The stochastic variational Gaussian process (Hensman, Fusi and Lawrence 2013). Symbols are `projection`'s."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from gpenv import checks
from gpenv.numerics import Array, linalg, threads
from gpenv_models.hyperparameters import Gradient, Hyperparameters, Space
from gpenv_models.sparse.climbing import Ascent
from gpenv_models.sparse.evidence import through_factor
from gpenv_models.sparse.fitc import VFE
from gpenv_models.sparse.projection import jittered_factor, variances

_ROWS = 256
_REMEMBERED = 8  # rows for each centre that the belief rests on, which sets the natural step


class Belief:
    """A Gaussian over L⁻¹ f(centres), in natural parameters, for data of `count` rows."""

    def __init__(self, size: int, count: int, rate: float) -> None:
        self._precision, self._moments, self._count = np.eye(size), np.zeros(size), count
        self._rate, self._steps = rate, 0

    def step(self, prior: Hyperparameters, X: Array, y: Array, centres: Array) -> tuple[float, Gradient, Array]:
        """The bound and its gradients, as a batch estimates them. Then a natural step towards that batch's optimum."""
        kernel, scale, size = prior.kernel, self._count / len(X), len(centres)
        inverse, factor = linalg.inverse(jittered_factor(prior, centres)), linalg.cholesky(self._precision.copy())
        root, latent = linalg.inverse(factor), linalg.solve(factor, self._moments)
        lost = np.eye(size) - linalg.triangular_product(root, root.copy(), True)  # I less the belief's covariance
        (smooth, noise), residuals = variances(prior, X), y - prior.mean(X)
        weights, (errors, misfit) = scale / noise, np.empty((2, len(X)))

        def sums(rows: slice) -> tuple[Array, ...]:
            projected = linalg.triangular_product(inverse, kernel(centres, X[rows]))
            pull, errors[rows] = lost @ projected, residuals[rows] - latent @ projected
            misfit[rows] = errors[rows] ** 2 + smooth[rows] - np.einsum("ij,ij->j", pull, projected)
            pull = linalg.triangular_product(inverse, (pull + np.outer(latent, errors[rows])) * weights[rows], True)
            scaled, moments = projected * np.sqrt(weights[rows]), projected @ (weights * residuals)[rows]
            return *kernel.gradients(centres, X[rows], pull), scaled @ scaled.T, moments

        by_kernel, by_centres, gram, moments = threads.sum_chunks(sums, len(X), _ROWS)
        lower = np.tril(linalg.inner(lost, gram) + np.outer(latent, moments - gram @ latent))
        among_kernel, among_centres = through_factor(prior, centres, inverse, -0.5 * (lower + np.tril(lower, -1).T))
        by_noise = 0.5 * weights * (misfit / noise - 1)
        by_kernel += among_kernel + kernel.diagonal_gradients(X, by_noise)[0]
        by_kernel += kernel.diagonal_gradients(X, -0.5 * weights - by_noise, white=False)[0]
        divergence = latent @ latent - np.trace(lost) + linalg.log_determinant(factor)
        value = -0.5 * float(weights @ misfit + scale * np.log(2 * math.pi * noise).sum() + divergence)

        self._steps += 1
        rate = max(self._rate, 1 / self._steps)
        self._precision += rate * (np.eye(size) + gram - self._precision)
        self._moments += rate * (moments - self._moments)
        return value, Gradient(by_kernel, float(by_noise.sum()), weights * errors), by_centres + among_centres


class SVGP(VFE):
    """`vfe` learned from minibatches: natural gradients for the belief, and Adam for all else.

    A last natural step on all rows leaves the belief at its optimum, which is `vfe`'s.

    batch: the rows in a step.
    rate: Adam's, which falls to 0 over the steps.
    """

    def __init__(self, *, steps: int = 300, batch: int = 1024, rate: float = 0.01, **options: Any) -> None:
        super().__init__(steps=steps, **{"search_rows": 5000, **options})
        self._batch, self._rate = checks.whole("batch", batch), checks.positive("rate", rate)

    def _ascend(
        self, space: Space, prior: Hyperparameters, centres: Array, X: Array, y: Array, report: Callable[[], object]
    ) -> tuple[Hyperparameters, Array]:
        random, batch = np.random.default_rng(self.seed), min(self._batch, len(X))
        natural = 1.0 if batch == len(X) else min(batch / (_REMEMBERED * len(centres)), 0.5)
        belief = Belief(len(centres), len(X), natural)
        ascent = Ascent(belief.step, space, prior, centres, X.std(axis=0))
        vector, low, high = ascent.bounds()
        sound, (momentum, power), waiting = vector, np.zeros((2, len(vector))), math.ceil(1 / natural)
        for step in range(1 - waiting, self._steps + 1):  # nothing moves before the belief has seen enough rows
            rows = random.choice(len(X), batch, replace=False)
            try:
                gradient = ascent.height(vector, X[rows], y[rows])[1] / len(X)
            except np.linalg.LinAlgError:
                break
            if step > 0 and np.isfinite(gradient).all():
                momentum, power = 0.9 * momentum + 0.1 * gradient, 0.99 * power + 0.01 * gradient**2
                move = momentum / (1 - 0.9**step) / (np.sqrt(power / (1 - 0.99**step)) + 1e-8)
                rate = self._rate * min(2 * (1 - step / (self._steps + 1)), 1.0)
                sound, vector = vector, np.clip(vector + rate * ascent.strides * move, low, high)
                report()
        return ascent.at(sound, X)
