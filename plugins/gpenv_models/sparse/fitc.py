"""Models with learned pseudo-inputs (Schreiter 2020, 3.3). They differ in their `Correction`."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

import gpenv
from gpenv import Ability, checks
from gpenv.kernels import Variance
from gpenv.numerics import Array, linalg, threads
from gpenv_models.base import fitting
from gpenv_models.hyperparameters import Hyperparameters, Space
from gpenv_models.sparse import criteria
from gpenv_models.sparse.base import SIZE, SparseProcess
from gpenv_models.sparse.climbing import Ascent, SparseEvidence
from gpenv_models.sparse.correction import INDEPENDENT, PLAIN, VARIATIONAL, Correction
from gpenv_models.sparse.evidence import evidence
from gpenv_models.sparse.projection import Projection, variances
from gpenv_models.sparse.selection import Selection

_STRIDE = 0.2  # of a pseudo-input beside the hyperparameters, in the inputs' stds, for each root of their number


class FITC(SparseProcess):
    """The fully independent training conditional: the variance that the pseudo-inputs leave is each row's own noise.

    pseudo_inputs: where they start, and with `optimize=False` where they stay. By default: `size` selected rows.
    """

    _correction: Correction = INDEPENDENT

    def __init__(
        self, *, size: int = SIZE, steps: int = 100, pseudo_inputs: ArrayLike | None = None, **options: Any
    ) -> None:
        self._given = None if pseudo_inputs is None else checks.rows(pseudo_inputs, name="pseudo_inputs")
        size = checks.whole("size", size) if self._given is None else len(self._given)
        super().__init__(size=size, steps=steps, **{"search_rows": 20 * max(size, 1000), **options})

    @property
    def pseudo_inputs(self) -> Array:
        return self.posterior.centres.copy()

    def _evidence(self, prior: Hyperparameters, X: Array) -> SparseEvidence:
        return partial(evidence, correction=self._correction, memory=self._memory)

    def _ascend(
        self, space: Space, prior: Hyperparameters, centres: Array, X: Array, y: Array, report: Callable[[], object]
    ) -> tuple[Hyperparameters, Array]:
        scales, some = _STRIDE * np.sqrt(len(centres)) * X.std(axis=0), self._search_data(X, y)
        return Ascent(self._evidence(prior, some[0]), space, prior, centres, scales).climb(*some, self._steps, report)

    def _search_data(self, X: Array, y: Array) -> tuple[Array, Array]:
        return self._some(X, y, max(self._search_rows, self.size))

    def _with_rows(self, projection: Projection, X: Array, y: Array) -> Projection:
        return projection.with_rows(X, y, self._correction.share)

    def _has_room(self, rows: int) -> bool:
        """Whether so few rows have left pseudo-inputs unused."""
        return self._given is None and rows < self.size

    def _selected(self, prior: Hyperparameters, X: Array, y: Array) -> Array:
        selection = Selection(criteria.maximum_error, self._memory)
        empty = Projection.of(prior, *self._search_data(X, y))
        return selection.grow(empty, self.size, np.random.default_rng(self.seed)).centres

    def _choose(self, space: Space, X: Array, y: Array) -> tuple[Hyperparameters, Array]:
        checks.rows(X, None if self._given is None else self._given.shape[1])
        prior, centres = self._first_prior(space, X, y), self._given
        if centres is None:
            centres = self._selected(prior, X, y)
        if not (self._optimize and space.informative and self._steps and 0 < len(centres) < len(X)):
            return prior, centres
        with self._bar("learning", self._steps, "step") as bar:
            return self._ascend(space, prior, centres, X, y, bar.update)

    @fitting()
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        X, y = checks.data(X, y)
        return self._adopt(self._with_rows(Projection.at(*self._choose(Space(self._wishes, X, y), X, y)), X, y))

    @fitting()
    def update(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Takes in the rows. While there is room for more pseudo-inputs, they are selected anew; then they stay."""
        if self._posterior is None:
            return self.fit(X, y)
        posterior = self._posterior
        X, y = checks.data(X, y, posterior.centres.shape[1])
        if not self._has_room(posterior.rows.count):
            return self._adopt(self._with_rows(posterior, X, y))
        prior, earlier = posterior.prior, posterior.rows.inputs
        X, y = np.vstack([earlier, X]), np.concatenate([posterior.rows.residuals + prior.mean(earlier), y])
        return self._adopt(self._with_rows(Projection.at(prior, self._selected(prior, X, y)), X, y))

    def log_evidence(self) -> float:
        """What the model maximises: less any penalty for the variance that is left."""
        posterior, X = self.posterior, self.posterior.rows.inputs
        (smooth, noise), value = variances(posterior.prior, X), posterior.log_evidence
        for rows in threads.chunks(len(X) * self._correction.penalised, 2048):
            left = np.maximum(smooth[rows] - linalg.squared_norms(posterior.project(X[rows])), 0.0)
            value -= float(self._correction.penalty(noise[rows], left)[0].sum())
        return value


class VFE(FITC):
    """Titsias's variational free energy. Its `log_evidence` is a lower bound of the exact one."""

    _correction = VARIATIONAL


class PowerEP(FITC):
    """Power expectation propagation, which is `vfe` at alpha = 0 and `fitc` at alpha = 1."""

    def __init__(self, *, alpha: float = 0.5, **options: Any) -> None:
        super().__init__(**options)
        if not 0 <= checks.number("alpha", alpha) <= 1:
            raise gpenv.GpenvError(f"alpha must be from 0 to 1, not {alpha!r}.")
        self._correction = Correction(float(alpha), True)


class SoR(FITC):
    """The subset of regressors, which ignores the variance that is left. Its std falls to 0 far from the data."""

    abilities = (Ability.EXPANSION, Ability.PRIORS)
    _correction = PLAIN

    def _variance(self) -> Variance:
        return dataclasses.replace(self.posterior.variance, has_unexplained=False)

    def _moments(self, X: Array) -> tuple[Array, Array]:
        def variance(rows: slice) -> Array:
            return linalg.squared_norms(self.posterior.roots(self.kernel(X[rows], self.posterior.centres))[1])

        return self._expansion(X), np.concatenate([[], *threads.map_chunks(variance, len(X), 2048)])
