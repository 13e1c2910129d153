"""What an insertion criterion sees: first all rows that may be picked, and then a few candidates among them."""

from functools import cached_property

import numpy as np

from gpenv.numerics import Array, Indices, Mask, linalg
from gpenv_models.sparse.cross_covariance import CrossCovariance
from gpenv_models.sparse.projection import RANK_TOLERANCE, Projection

_SMALL_PIVOT = 1e-5  # of the prior variance


class TooCostly(Exception):
    """A criterion asked all rows for what takes a pass over the data for each."""


def _stable(novelty: Array, variances: Array) -> Mask:
    """The rows that may be picked. A tiny pivot waits until the others are as small, or L⁻¹ would blow up."""
    novelty = novelty - RANK_TOLERANCE * variances
    return np.asarray(novelty > np.clip(0.1 * novelty.max(), 0.0, _SMALL_PIVOT * variances))


class Remaining:
    """The rows at `places`, as the active set grows."""

    def __init__(
        self, projection: Projection, places: Indices | slice, cross: CrossCovariance, random: np.random.Generator
    ) -> None:
        self.projection, self._places, self._random = projection, places, random
        rows, kernel = projection.rows, projection.prior.kernel
        self.inputs, self.noise, self.residuals = rows.inputs[places], rows.noise[places], rows.residuals[places]
        self._cross = (
            cross if isinstance(places, slice) and not places.start else CrossCovariance(kernel, self.inputs, 1, 0)
        )
        self._prior_variance = kernel.diagonal(self.inputs, white=False)
        self._variance, self._counted = np.zeros(len(self.inputs)), 0
        self.novelty = np.maximum(self._prior_variance - self._squared_norms(0, projection.factor), 0.0)

    def _squared_norms(self, first: int, *factors: Array) -> Array:
        """Of each row's covariances, whitened by the factors in turn, from the entry `first` on."""
        size = len(self.projection.centres)

        def few(_: slice, block: Array) -> Array:
            whitened = block.T
            for factor in factors:
                whitened = linalg.whiten(factor, whitened)
            return linalg.squared_norms(whitened[:, first:])

        if first == size:
            return np.zeros(len(self.inputs))
        if len(self.inputs) < size or not first:
            return np.concatenate(list(self._cross.map(few, self.projection.centres)))
        inverse_rows = np.eye(size - first, size, first)
        for factor in reversed(factors):
            inverse_rows = linalg.whiten_transposed(factor, inverse_rows)
        norms = self._cross.map(
            lambda _, block: linalg.squared_norms((inverse_rows @ block).T), self.projection.centres
        )
        return np.concatenate(list(norms))

    def places(self, own: Indices) -> Indices:
        """Where some of these rows stand among all."""
        return own + (self._places.start or 0) if isinstance(self._places, slice) else self._places[own]

    def advance(self, projection: Projection, explained: Array) -> None:
        self.projection, self.novelty = projection, np.maximum(self.novelty - explained[self._places], 0.0)
        for name in ("error", "chance"):
            vars(self).pop(name, None)

    @property
    def eligible(self) -> Indices:
        return np.flatnonzero(_stable(self.novelty, self._prior_variance))

    @cached_property
    def error(self) -> Array:
        weights = self.projection.weights
        means = self._cross.map(lambda _, block: weights @ block, self.projection.centres)
        return np.asarray(self.residuals - np.concatenate(list(means)))

    @cached_property
    def chance(self) -> Array:
        return self._random.random(len(self.inputs))

    @property
    def variance(self) -> Array:
        self._variance += self._squared_norms(self._counted, self.projection.factor, self.projection.inner_factor)
        self._counted = len(self.projection.centres)
        return self._variance

    @property
    def slope(self) -> Array:
        raise TooCostly

    curvature = own_curvature = reach = slope


class _Elimination:
    """A symmetric matrix whose rows are eliminated one by one. Only what is asked for is brought up to date."""

    def __init__(self, matrix: Array, most: int) -> None:
        self._matrix, self.diagonal = matrix, matrix.diagonal().copy()
        self.columns, self._count = np.empty((most, len(matrix))), 0

    def eliminate(self, pick: int) -> Array:
        """Gives the multiple of the row `pick` that is taken from each row."""
        done = self.columns[: self._count]
        root = np.sqrt(self.diagonal[pick])
        self.columns[self._count] = column = (self._matrix[pick] - np.einsum("i,ij->j", done[:, pick], done)) / root
        self.diagonal, self._count = self.diagonal - column**2, self._count + 1
        return np.asarray(column / root)


class Candidates:
    """A few rows, of which up to `most` are picked in turn with no pass over the data.

    A pick corrects the errors of its neighbours as if it were fitted exactly, so that they are not picked as well.
    """

    def __init__(self, remaining: Remaining, places: Indices, most: int) -> None:
        self._remaining, self.places, self._projection = remaining, places, remaining.projection
        self.inputs, self.noise = remaining.inputs[places], remaining.noise[places]
        self.projected = self._projection.project(self.inputs)
        covariance = self._projection.prior.kernel(self.inputs, self.inputs)
        self._prior_variance = covariance.diagonal().copy()
        covariance -= linalg.inner(self.projected, self.projected)
        self._covariance, self._left = covariance, _Elimination(covariance, most)
        self.error = remaining.residuals[places] - np.einsum("ij,j->i", self.projected, self._projection.latent)
        self.picks: list[int] = []

    @property
    def stable(self) -> Mask:
        return _stable(self._left.diagonal, self._prior_variance)

    @property
    def novelty(self) -> Array:
        return np.maximum(self._left.diagonal, RANK_TOLERANCE * self._prior_variance)

    @cached_property
    def chance(self) -> Array:
        return self._remaining.chance[self.places]

    @cached_property
    def variance(self) -> Array:
        return self._remaining.variance[self.places]

    def pick(self, place: int) -> Array:
        multiples = self._left.eliminate(place)
        self.error, self._left.diagonal[place] = self.error - multiples * self.error[place], 0.0
        self.picks.append(place)
        return multiples

    @property
    def corner(self) -> Array:
        """The picks' part of their rows of L."""
        return np.tril(self._left.columns[: len(self.picks), self.picks].T)


class MeasuredCandidates(Candidates):
    """One pass over the data gives what each would do to the whole fit, and that stays exact from pick to pick.

    With R the covariance of the candidates and the rows that the active ones leave, it sums R Λ⁻¹ times R, V and y.
    """

    def __init__(self, remaining: Remaining, places: Indices, most: int, cross: CrossCovariance) -> None:
        super().__init__(remaining, places, most)
        projection, count = self._projection, len(places)
        data, regression = projection.rows, linalg.whiten_transposed(projection.factor, self.projected)

        def sums(rows: slice, block: Array) -> Array:
            own = projection.prior.kernel(self.inputs, data.inputs[rows])
            left, scales = own - regression @ block, data.noise[rows] ** -0.5
            own *= scales
            left *= scales
            products = [left @ left.T, (left * scales) @ block.T, left @ (scales * data.residuals[rows])]
            return np.column_stack([*products, linalg.squared_norms(own)])

        total = np.asarray(sum(cross.map(sums, projection.centres)))
        self._reaches, with_active = total[:, :count].copy(), linalg.whiten(projection.factor, total[:, count:-2])
        shared = linalg.whiten(projection.inner_factor, with_active)
        self._curvatures = _Elimination(self._covariance + self._reaches - linalg.inner(shared, shared), most)
        self.slope = total[:, -2] - shared @ projection.explained
        self.own_curvature = self._prior_variance + total[:, -1]

    @property
    def curvature(self) -> Array:
        return np.maximum(self._curvatures.diagonal, self.novelty)

    @property
    def reach(self) -> Array:
        return self._reaches.diagonal()

    def pick(self, place: int) -> Array:
        self._curvatures.diagonal = self.curvature
        self.slope = self.slope - self._curvatures.eliminate(place) * self.slope[place]
        multiples = super().pick(place)
        half = self._reaches[place] - 0.5 * self._reaches[place, place] * multiples
        self._reaches -= np.column_stack([multiples, half]) @ np.vstack([half, multiples])
        return multiples
