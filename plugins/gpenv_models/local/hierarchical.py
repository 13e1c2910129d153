"""A Gaussian process over the cells' prototypes gives each cell a level, around which its expert varies."""

from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from gpenv import checks
from gpenv.kernels import SE, Expansion, Mean
from gpenv.numerics import Array, linalg
from gpenv.numerics.scaling import column_scales
from gpenv_models import composite, learning
from gpenv_models.approximation import Conditioned, Layout
from gpenv_models.exact import ExactPosterior, noisy_covariance
from gpenv_models.hyperparameters import Gradient, Hyperparameters, Space, Wishes
from gpenv_models.local.mixtures import NLE
from gpenv_models.partition import Partition

_CELLS, _STEPS = 8, 30  # that the hyperparameters are learned from, and of L-BFGS
_TOP_CELLS = 300  # of the coarsest level, at most
_MOST_LEVELS = 10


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


def _coarse_level(X: Array, y: Array, count: int, size: int, seed: int) -> NLE:
    """Experts on the means of so many cells, whose kernel then has about the cells' scale."""
    labels = Partition.of(X, count, 1 / column_scales(X)).labels
    means = [np.bincount(labels, column) / np.bincount(labels) for column in (*X.T, y)]
    return NLE(size=size, seed=seed).fit(np.column_stack(means[:-1]), means[-1])


class Hierarchical(NLE):
    """The covariance is a global one between the cells' prototypes, and within a cell the experts' on top of it.

    levels: each beyond those two is a model of ever smaller cells' means, with its own length scales. Each learns what
        the coarser ones have left, and the experts the rest.
    """

    def __init__(self, *, levels: int = 2, **options: Any) -> None:
        super().__init__(**options)
        self._coarse_count = checks.whole("levels", levels, least=2, most=_MOST_LEVELS) - 2
        self._coarse: list[NLE] = []

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        X, left = checks.data(X, y)
        coarse = []
        for count in np.geomspace(min(_TOP_CELLS, len(X) ** 0.5), len(X), self._coarse_count + 1)[:-1]:
            coarse.append(_coarse_level(X, left, round(count), self.size, self.seed))
            left = left - coarse[-1].predict(X)
        super().fit(X, left)
        self._coarse = coarse
        return self

    def update(self, X: ArrayLike, y: ArrayLike) -> Self:
        """The coarse levels stay as they are."""
        if self._posterior is None:
            return self.fit(X, y)
        X, y = checks.data(X, y, self._posterior.X.shape[1])
        return super().update(X, y - sum(level.predict(X) for level in self._coarse))

    def _means(self, X: Array) -> Array:
        return np.asarray(super()._means(X) + sum(level.predict(X) for level in self._coarse))

    def _moments(self, X: Array, noisy: bool) -> tuple[Array, Array]:
        """Where the experts have rows, those make up for the errors of the coarse levels."""
        mean, variance = super()._moments(X, False)
        unexplained = np.minimum(variance / self.kernel.diagonal(X), 1.0) if self._coarse else 0.0
        for level in self._coarse:
            own_mean, own_std = level.predict(X, return_std=True)
            mean, variance = mean + own_mean, variance + unexplained * own_std**2
        return mean, variance + noisy * self.noise_variance

    def state(self) -> dict[str, Any]:
        return super().state() | ({"coarse": self._coarse} if self._coarse else {})

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        model = super().from_state(state)
        model._coarse = state.get("coarse", [])
        return model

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
        """The share of the cell's level that its rows leave in place, at each row of X."""
        return 1 - Expansion(self.posterior.solved[cell].centres, self._pulls[cell], self.kernel, Mean())(X)

    def _answer(self, cell: int, X: Array) -> Array:
        share = self._share(cell, X)
        return np.asarray(super()._answer(cell, X) + self._levels[:, [cell]] * [share, share**2])

    def _mean_answer(self, cell: int, X: Array) -> Array:
        return np.asarray(super()._mean_answer(cell, X) + self._levels[0, cell] * self._share(cell, X))
