"""A Gaussian process over the cells' prototypes gives each cell a level, around which its expert varies."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gpenv.kernels import SE, Expansion, Mean
from gpenv.numerics import Array, linalg
from gpenv_models import composite, learning
from gpenv_models.approximation import Conditioned, Layout
from gpenv_models.exact import ExactPosterior, noisy_covariance
from gpenv_models.hyperparameters import Gradient, Hyperparameters, Space, Wishes
from gpenv_models.local.mixtures import NLE

_CELLS, _STEPS = 8, 30  # that the hyperparameters are learned from, and of L-BFGS


class _Readings(NamedTuple):
    """What each expert's rows say of its level."""

    prototypes: Array
    levels: Array
    variances: Array
    pulls: list[Array]  # the weights that a level of 1 would have

    @classmethod
    def of(cls, experts: list[ExactPosterior]) -> "_Readings":
        pulls = [linalg.solve(expert.factor, np.ones(len(expert.centres))) for expert in experts]
        variances, sums = 1 / np.array([pull.sum() for pull in pulls]), [expert.weights.sum() for expert in experts]
        return cls(np.array([expert.centres.mean(axis=0) for expert in experts]), variances * sums, variances, pulls)


def _top(variances: Array, prior: Hyperparameters, X: Array, y: Array) -> ExactPosterior:
    return ExactPosterior(prior, X, y, linalg.cholesky(noisy_covariance(prior, X) + np.diag(variances)))


def _evidence(variances: Array, prior: Hyperparameters, X: Array, y: Array) -> tuple[float, Gradient]:
    return _top(variances, prior, X, y).evidence()


class Hierarchical(NLE):
    """The covariance is a global one between the cells' prototypes, and within a cell the experts' on top of it."""

    def _choose(self, space: Space, X: Array, y: Array) -> tuple[Hyperparameters, Layout]:
        """The experts' hyperparameters are learned again without the cells' levels."""
        prior = self._learn_in_groups(space, X, y)
        layout = super()._layout(prior, X, y)
        residuals, labels = y - prior.mean(X), layout["labels"]
        if labels.any() and self._optimize:
            within = y - (np.bincount(labels, residuals) / np.bincount(labels))[labels]
            cells = self._partition(layout).cells[:: 1 + labels.max() // _CELLS]
            prior = composite.refined(cells, space, X, within, [prior], _STEPS)
        return prior, layout | self._upper(prior, X, y, layout)

    def _upper(self, prior: Hyperparameters, X: Array, y: Array, layout: Layout) -> Layout:
        """The logarithms of the global SE kernel's hyperparameters, and each level's own variance."""
        experts = self._solve(prior, X, y, layout)
        readings = _Readings.of(experts)
        data, wishes = (readings.prototypes, readings.levels), Wishes(SE(), Mean(), None, True, {})
        upper = (space := Space(wishes, *data)).given
        if len(readings.levels) > 1:
            upper = learning.refined(partial(_evidence, readings.variances), space, *data, [upper], _STEPS)
        return {"upper": np.append(upper.kernel.log_parameters, upper.noise_variance), "solved": experts}

    def _layout(self, prior: Hyperparameters, X: Array, y: Array) -> Layout:
        return (layout := super()._layout(prior, X, y)) | self._upper(prior, X, y, layout)

    def _adopt(self, posterior: Conditioned) -> Any:
        readings, (*logarithms, own) = _Readings.of(posterior.solved), posterior.layout["upper"]
        upper = Hyperparameters(SE(np.ones(posterior.X.shape[1])).with_log_parameters(logarithms), Mean(), own)
        top = _top(readings.variances, upper, readings.prototypes, readings.levels)
        precisions = linalg.solve(top.factor, np.eye(len(top.factor))).diagonal()
        levels = (
            readings.levels - readings.variances * top.weights,
            readings.variances * (1 - readings.variances * precisions),
        )
        self._pulls, self._levels = readings.pulls, np.array(levels) * (len(precisions) > 1)
        return super()._adopt(posterior)

    def _share(self, cell: int, X: Array) -> Array:
        """Of the cell's level, that its rows leave to it."""
        return 1 - Expansion(self.posterior.solved[cell].centres, self._pulls[cell], self.kernel, Mean())(X)

    def _answer(self, cell: int, X: Array) -> Array:
        share = self._share(cell, X)
        return np.asarray(super()._answer(cell, X) + self._levels[:, [cell]] * [share, share**2])

    def _mean_answer(self, cell: int, X: Array) -> Array:
        return np.asarray(super()._mean_answer(cell, X) + self._levels[0, cell] * self._share(cell, X))
