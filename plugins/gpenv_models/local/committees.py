"""Products of the experts' predictions. They differ in the power of each, and in what they correct for."""

from typing import Any

import numpy as np

from gpenv import Ability
from gpenv.numerics import Array, threads
from gpenv_models.approximation import Layout
from gpenv_models.exact import ExactPosterior
from gpenv_models.hyperparameters import Hyperparameters
from gpenv_models.local.experts import Experts
from gpenv_models.partition import Partition, rates


class BCM(Experts):
    """The Bayesian committee machine: the product, over the prior that it has counted too often."""

    def _powers(self, gains: Array) -> Array:
        """From each expert's loss of entropy."""
        return np.ones_like(gains)

    def _base(self, X: Array, means: Array, variances: Array) -> tuple[Array, Array]:
        """The mean and the variance that every expert starts from."""
        return self.mean(X), np.maximum(self.kernel.diagonal(X), variances.max(axis=0))

    def _moments(self, X: Array, noisy: bool) -> tuple[Array, Array]:
        mean, variance = self._base(X, *(opinions := self._opinions(X)))
        means, variances = opinions[0], np.minimum(opinions[1], variance)
        powers = self._powers(0.5 * np.log(variance / variances))
        precision = 1 / variance + np.sum(powers * (1 / variances - 1 / variance), axis=0)
        shift = np.sum(powers * (means - mean) / variances, axis=0) / precision
        return mean + shift, 1 / precision + noisy * self.noise_variance


class RBCM(BCM):
    """The robust committee machine: each power is the expert's loss of entropy."""

    def _powers(self, gains: Array) -> Array:
        return gains


class GPoE(BCM):
    """The generalised product of experts: those powers, scaled to a sum of 1, so that nothing needs correcting."""

    def _powers(self, gains: Array) -> Array:
        return np.asarray((gains + 1e-300) / np.sum(gains + 1e-300, axis=0))


class PoE(Experts):
    """The product of experts. It grows surer with each expert, even with one that knows nothing."""

    abilities = (Ability.PRIORS,)

    def _moments(self, X: Array, noisy: bool) -> tuple[Array, Array]:
        means, variances = self._opinions(X)
        variance = 1 / np.sum(1 / variances, axis=0)
        return variance * np.sum(means / variances, axis=0), variance + noisy * self.noise_variance


class GRBCM(BCM):
    """The generalised robust committee machine: all experts also know one random sample, which is their base."""

    def _layout(self, prior: Hyperparameters, X: Array, y: Array) -> Layout:
        """The sample has the label -1."""
        count, labels = self._cell_count(len(X)), np.full(len(X), -1)
        rest = np.sort(np.random.default_rng(self.seed).permutation(len(X))[len(X) // count * (count > 1) :])
        partition = Partition.of(X[rest], max(count - 1, 1), rates(prior.kernel, X))
        labels[rest] = partition.labels
        return {"planes": partition.planes, "labels": labels}

    def _solve(self, prior: Hyperparameters, X: Array, y: Array, layout: Layout) -> Any:
        """The sample's own model comes last."""
        sample, cells = np.flatnonzero(layout["labels"] < 0), self._partition(layout).cells
        if not len(sample):
            return super()._solve(prior, X, y, layout)
        base = ExactPosterior.of(prior, X[sample], y[sample])
        return [*threads.map_items(lambda rows: base.with_rows(X[rows], y[rows]), cells), base]

    def _base(self, X: Array, means: Array, variances: Array) -> tuple[Array, Array]:
        return means[-1], variances[-1]

    def _powers(self, gains: Array) -> Array:
        """The best expert counts once, which is exact."""
        return np.where(np.arange(len(gains))[:, None] == gains.argmax(axis=0), 1.0, gains)
