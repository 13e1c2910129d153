"""The deterministic training conditional (Schreiter 2020, 3.2)."""

import warnings
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

import gpenv
from gpenv import checks
from gpenv.numerics import Array, Indices
from gpenv_models import learning
from gpenv_models.base import fitting
from gpenv_models.hyperparameters import Hyperparameters, Space
from gpenv_models.sparse import criteria, deletion
from gpenv_models.sparse.amplitude import amplified
from gpenv_models.sparse.base import SIZE, SparseProcess, require_room_for
from gpenv_models.sparse.climbing import Ascent
from gpenv_models.sparse.correction import PLAIN, VARIATIONAL
from gpenv_models.sparse.evidence import evidence as sparse_evidence
from gpenv_models.sparse.projection import Projection
from gpenv_models.sparse.sample import Sample
from gpenv_models.sparse.selection import Selection

_EVIDENCES = {"plain": PLAIN, "variational": VARIATIONAL}
_SIZE_FOR_ERROR = 4000
_TRIED_SIZE = 2 * SIZE
_HELPED = 0.99  # of the error with the usual size, that the tried one must leave at most
_HARMED = 1.05  # times the error
_LARGE_SIZES = ((100_000, 2250), (np.inf, _TRIED_SIZE))  # up to so many rows, the size where more centres help
_SURPLUS = 0.25  # a model that learns selects this many more rows than its size, and prunes them
_TURNOVER = 1 / 8  # of the squared error that makes a revision due, and of the active set that it may replace


class _Backlog(NamedTuple):
    """The rows that have come since the active set was last revised."""

    first: int
    allowance: float  # what is left of the squared error that they may have

    @classmethod
    def none(cls, projection: Projection) -> Self:
        return cls(projection.rows.count, _TURNOVER * projection.rows.count * projection.rmse**2)


class MaximumErrorDTC(SparseProcess):
    """A sparse Gaussian process that learns from all rows, and predicts from the `size` that it fitted worst.

    size: the most active rows: 500, or up to 2,250 where thousands of rows need more, or 4,000 with `error`. It takes
        fewer if the kernel matrix runs out of rank.
    error: stop at this RMSE on the training rows.
    active: the places of the active rows, in place of a selection.
    block: the most rows to select in one pass over the data. 1 is the thesis's algorithm, and is slow.
    rounds: of selection and `steps` on the hyperparameters, in turn.
    evidence: what those steps climb, "plain" or "variational".
    deletion: the criterion of `prune` and `update`: a name, or a function.
    """

    def __init__(
        self, *, size: int | None = None, error: float | None = None, active: ArrayLike | None = None,
        block: int | None = None, rounds: int = 2, steps: int = 10, evidence: str = "variational",
        deletion: str | criteria.Criterion = "smola-bartlett", **options: Any,
    ) -> None:  # fmt: skip
        self._given = None if active is None else _places(active)
        if self._given is not None and error is not None:
            raise gpenv.GpenvError("active and error each decide the active set. Give only one.")
        self._chooses_size = all(option is None for option in (size, error, active, block))
        if size is None:
            size = len(self._given) if self._given is not None else SIZE if error is None else _SIZE_FOR_ERROR
        super().__init__(
            size=size, steps=steps, **{"search_rows": 5 * max(checks.whole("size", size), 1000), **options}
        )
        self._rounds = checks.whole("rounds", rounds, least=0)
        correction = _EVIDENCES[checks.choice("evidence", evidence, _EVIDENCES)]
        self._objective = partial(sparse_evidence, correction=correction, memory=self._memory)
        self._deletion = criteria.chosen("deletion", deletion, criteria.DELETION)
        self._selection = Selection(
            criteria.maximum_error,
            self._memory,
            block=None if block is None else checks.whole("block", block),
            error=0.0 if error is None else checks.positive("error", error),
        )
        self._backlog = _Backlog(0, 0.0)

    @property
    def active(self) -> Indices:
        """The active rows' places in the data, in the order of their selection."""
        return self.posterior.active.copy()

    def _random(self, projection: Projection) -> np.random.Generator:
        return np.random.default_rng([self.seed, projection.rows.count, len(projection.active)])

    def _select(self, prior: Hyperparameters, X: Array, y: Array, size: int, among: Indices | None) -> Projection:
        empty = Projection.of(prior, X, y)
        with self._bar("selecting", min(size, len(X)), "row") as bar:
            if among is None:
                return self._selection.grow(empty, size, self._random(empty), report=bar.update)
            pivoting = Selection(criteria.csato, self._memory)
            return pivoting.grow(empty, size, self._random(empty), among, bar.update)

    def _settle(self, projection: Projection) -> Self:
        backlog = _Backlog.none(projection)
        self._adopt(projection)
        self._backlog = backlog
        return self

    @fitting()
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        X, y = checks.data(X, y)
        if self._given is not None and self._given.max() >= len(X):
            raise gpenv.GpenvError(f"active names the row {self._given.max()}, and X has {len(X)} rows, from 0.")
        space = Space(self._wishes, X, y)
        prior = self._first_prior(space, X, y)
        size = SIZE if self._chooses_size else self.size
        if self._chooses_size and len(X) > 2 * _TRIED_SIZE:
            self._settle(self._with_own_size(space, prior, X, y))
        else:
            self._settle(self._with_size(space, prior, X, y, size))
        self.size = max(size, len(self.active))
        if 0 < self._selection.error < self.posterior.rmse:
            warnings.warn(
                f"The RMSE is {self.posterior.rmse:.3g} with {len(self.active)} active rows, and not the wanted "
                f"{self._selection.error:g}. The noise's std is {self.noise_variance**0.5:.3g}. "
                "Allow more error, or a larger size.",
                gpenv.GpenvWarning,
                stacklevel=3,
            )
        return self

    def _learns(self, space: Space) -> bool:
        return self._optimize and space.informative and self._rounds > 0

    def _with_own_size(self, space: Space, prior: Hyperparameters, X: Array, y: Array) -> Projection:
        """With many centres, if twice the usual number predict better from a sample."""
        sample = Sample.of(X, y, self._search_rows, self.seed)
        first = self._select(prior, sample.X, sample.y, _TRIED_SIZE, None)
        best = self._improved(space, first, sample) if self._learns(space) and self._steps else first
        if sample.rmse(best) >= _HELPED * sample.rmse(best.leading(SIZE)):
            return self._pruned(space, best.prior, X, y, SIZE)
        size = next(size for rows, size in _LARGE_SIZES if len(X) <= rows)
        require_room_for(size)
        projection = self._select(best.prior, X, y, size, None)
        return projection if best is first else amplified(projection)

    def _improved(self, space: Space, first: Projection, sample: Sample) -> Projection:
        """By one climb with the usual number of centres, since more take too long. One that clearly harms is undone."""
        if not len(first.active):
            return first
        ascent = Ascent(self._objective, space, learning.reopened(space, first.prior), first.centres[:SIZE])
        with self._bar("learning", steps := self._rounds * self._steps, "step") as bar:
            prior, _ = ascent.climb(sample.X, sample.y, steps, bar.update)
        new = amplified(self._select(prior, sample.X, sample.y, _TRIED_SIZE, None))
        return new if sample.rmse(new) < _HARMED * sample.rmse(first) else first

    def _with_size(self, space: Space, prior: Hyperparameters, X: Array, y: Array, size: int) -> Projection:
        if self._learns(space) and self._steps and len(X) > max(size, self._sample):
            prior = self._alternate(space, prior, X, y, size)
        return self._pruned(space, prior, X, y, size)

    def _pruned(self, space: Space, prior: Hyperparameters, X: Array, y: Array, size: int) -> Projection:
        if not self._learns(space) or len(X) <= size or self._selection.error or self._given is not None:
            return self._select(prior, X, y, size, self._given)
        ample = self._select(prior, X, y, size + int(_SURPLUS * size), None)
        return deletion.prune(ample, self._deletion, size, np.inf, self._random(ample))

    def _alternate(self, space: Space, prior: Hyperparameters, X: Array, y: Array, size: int) -> Hyperparameters:
        """The generalised EM of 3.2.1. A round is undone, and is the last, if it did not lower the error."""
        some = self._some(X, y, self._search_rows) if self._given is None else (X, y)
        best, start = self._select(prior, *some, size, self._given), learning.reopened(space, prior)
        with self._bar("learning", self._rounds * self._steps, "step") as bar:
            for _ in range(self._rounds if len(best.active) else 0):
                start, _ = Ascent(self._objective, space, start, best.centres).climb(*some, self._steps, bar.update)
                if (new := self._select(start, *some, size, self._given)).held_out_rmse >= best.held_out_rmse:
                    break
                best = new
        return best.prior

    @fitting()
    def update(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Takes in the rows. They become active while there is room, and later replace others if they are better.

        An insertion takes a pass over all rows, so revisions are spaced to cost O(m²) a row on average.
        """
        if self._posterior is None:
            return self.fit(X, y)
        X, y = checks.data(X, y, self._posterior.centres.shape[1])
        projection, (first, allowance) = self._posterior.with_rows(X, y), self._backlog
        count, size = projection.rows.count, len(projection.active)
        allowance -= float(np.sum((y - self._expansion(X)) ** 2))
        if allowance < 0 and count - first >= count / (4 * size + 1) + size / 16:
            swaps = 1 + int(self.size * max(_TURNOVER, 1 - first / count))
            grown = self._selection.grow(projection, self.size + swaps, self._random(projection), slice(first, None))
            return self._settle(deletion.prune(grown, self._deletion, self.size, np.inf, self._random(grown)))
        if size < self.size and not self._selection.error:
            projection = self._selection.grow(
                projection, self.size, self._random(projection), slice(count - len(X), None)
            )
        self._adopt(projection)
        self._backlog = _Backlog(first, allowance)
        return self

    def prune(
        self, size: int | None = None, *, error: float | None = None, criterion: str | criteria.Criterion | None = None
    ) -> Self:
        """Deletes active rows until `size` are left, or until one more would take the training RMSE past `error`.

        What is left is the model's size from then on.
        """
        if size is None and error is None:
            raise gpenv.GpenvError("Give the size to prune to, or the error to stop at.")
        least = 1 if size is None else checks.whole("size", size)
        most = np.inf if error is None else checks.positive("error", error)
        scoring = self._deletion if criterion is None else criteria.chosen("criterion", criterion, criteria.DELETION)
        self._settle(deletion.prune(self.posterior, scoring, least, most, self._random(self.posterior)))
        self.size, self._chooses_size = min(self.size, max(least, len(self.active))), False
        self.given_options = {**self.given_options, "size": self.size}
        return self

    def state(self) -> dict[str, Any]:
        options = {name: value for name, value in self.given_options.items() if not _is_function(value)}
        for name in self.given_options.keys() - options.keys():
            message = f"A file holds no code, so the loaded model will update by the default {name}, not by yours."
            warnings.warn(message, gpenv.GpenvWarning, stacklevel=2)
        options |= {} if self._given is None else {"active": self._given}
        return {**super().state(), "options": options, "backlog": list(self._backlog)}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        model = super().from_state(state)
        model._backlog, model.size = _Backlog(*state["backlog"]), max(model.size, len(model.active))
        return model


class DTC(MaximumErrorDTC):
    """A sparse Gaussian process that learns from all rows, and predicts from `size` that a `criterion` selects.

    criterion: a name, or a function that scores rows.
    candidates: the fewest random rows that a costly criterion scores for each pick.
    """

    def __init__(
        self, *, criterion: str | criteria.Criterion = "maximum-error", candidates: int = 59, **options: Any
    ) -> None:
        super().__init__(**options)
        scoring = criteria.chosen("criterion", criterion, criteria.INSERTION)
        self._selection = replace(self._selection, criterion=scoring, candidates=checks.whole("candidates", candidates))
        self._chooses_size &= scoring is criteria.maximum_error  # the others may take too long with many centres


def _is_function(option: Any) -> bool:
    return callable(option) and not isinstance(option, gpenv.kernels.Kernel | gpenv.kernels.Mean)


def _places(active: ArrayLike) -> Indices:
    places = np.asarray(active)
    if places.ndim != 1 or not places.size or places.dtype.kind not in "iu" or places.min() < 0:
        raise gpenv.GpenvError(f"active must list places among the rows, as whole numbers from 0, not {active!r}.")
    return np.unique(places).astype(np.intp)
