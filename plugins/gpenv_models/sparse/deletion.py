"""Greedy deletion."""

from functools import cached_property

import numpy as np

from gpenv.numerics import Array, linalg
from gpenv_models.sparse import criteria
from gpenv_models.sparse.projection import Projection


class Active:
    """What a deletion criterion sees. A row's `novelty` and `curvature` are those it would have if inserted last."""

    def __init__(self, projection: Projection, random: np.random.Generator) -> None:
        self.projection, self._random = projection, random

    @property
    def inputs(self) -> Array:
        return self.projection.centres

    @property
    def weight(self) -> Array:
        return self.projection.weights

    @property
    def error(self) -> Array:
        projection = self.projection
        return np.asarray(projection.rows.residuals[projection.active] - projection.factor @ projection.latent)

    @property
    def chance(self) -> Array:
        return self._random.random(len(self.inputs))

    @property
    def novelty(self) -> Array:
        return 1 / linalg.squared_norms(self._prior_root)

    @property
    def curvature(self) -> Array:
        return 1 / linalg.squared_norms(self._posterior_root)

    @cached_property
    def _prior_root(self) -> Array:
        """Of K⁻¹, with a row for each centre."""
        return linalg.inverse(self.projection.factor).T.copy()

    @cached_property
    def _posterior_root(self) -> Array:
        """Of (L M Lᵀ)⁻¹."""
        return linalg.whiten(self.projection.inner_factor, linalg.inverse(self.projection.factor).T.copy())

    def delete(self, place: int) -> None:
        self.projection = self.projection.without(place)
        for name in vars(self).keys() & {"_prior_root", "_posterior_root"}:
            vars(self)[name] = linalg.without_direction(vars(self)[name], place)


def prune(
    projection: Projection, criterion: criteria.Criterion, size: int, error: float, random: np.random.Generator
) -> Projection:
    """Down to `size` active rows, or until the next deletion would take the RMSE past `error`."""
    active = Active(projection, random)
    while len(projection.active) > size:
        active.delete(int(np.argmin(criteria.scores(criterion, active))))
        if error < np.inf and active.projection.rmse > error:
            break
        projection = active.projection
    return projection
