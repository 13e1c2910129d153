"""What the guards allow a point that is only to be called safe. Lengths are on the unit box."""

from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from gpenv.guards.guard import DEFAULT_WARNING
from gpenv.guards.learners import Learners, predictions, sample
from gpenv.guards.points import map_models
from gpenv.guards.points.frontier import Frontier, spread_directions
from gpenv.guards.points.map_terms import Bound, MapTerms
from gpenv.guards.points.neighbours import neighbours
from gpenv.guards.points.rules import MapEvidence
from gpenv.guards.points.steps import Steps
from gpenv.models.model import Model
from gpenv.numerics import SMALL, Array, Mask, threads

_DIRECTIONS = 1.5  # divided by delta: a map is judged point by point, and needs fewer than a step
_BLIND_DIRECTIONS = 6.0  # the same while a kink may lie in any direction: with few, the hull has far corners
_FALLEN = 0.8  # a margin under this shows in which direction its limit lies
_GENTLE = 0.35  # of the slope that the warning allows: a plateau that ends no more steeply has no kink
_PLANES, _PLANE_ROWS = 40, 4  # the most local planes for a limit, and the measurements in one for each input


def _downhill(U: Array, margins: Array) -> Array:
    """The direction of steepest descent of the plane that fits these margins best."""
    return np.asarray(-np.linalg.lstsq(U - U.mean(axis=0), margins)[0])


class SafeMap:
    """The map of the measurements that these `steps` rest on."""

    def __init__(self, steps: Steps, learners: Learners) -> None:
        self.steps, self._learners = steps, learners
        self._earned, self._terms = steps.earned, steps.terms
        self._has_fallen = self._earned.margins < _FALLEN - self._earned.chance

    @cached_property
    def may_have_kink(self) -> Mask:
        """For each limit, whether it is clipped, and has not been seen to leave its plateau gently."""
        earned = self._earned
        at_edge = np.max(earned.slopes, axis=0, initial=0.0, where=earned.is_flat)
        length = max(self._terms.warning, DEFAULT_WARNING)  # a shorter warning must not make a slope look gentler
        is_gentle = self._has_fallen.any(axis=0) & (at_edge * length < _GENTLE)
        return np.asarray(earned.is_clipped & ~is_gentle)

    def _falls(self) -> Array:
        """The directions in which margins were seen to fall, as columns: on the whole, and around single points."""
        slopes, inputs = [], self._earned.U.shape[1]
        for margins, fallen in zip(self._earned.margins.T, self._has_fallen.T, strict=True):
            U, margins = self._earned.U[fallen], margins[fallen]
            if len(U) > inputs:
                slopes.append(_downhill(U, margins))
            if len(U) > _PLANE_ROWS * inputs:
                groups = KDTree(U).query(U[sample(len(U), _PLANES)], _PLANE_ROWS * inputs)[1]
                slopes += [_downhill(U[rows], margins[rows]) for rows in groups]
        vectors = np.reshape(slopes, (-1, inputs)).T
        return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=0), SMALL))

    @cached_property
    def frontier(self) -> Frontier:
        """Where a point may be called safe. No model sees a kink coming, so before one only the warning counts."""
        terms, settings, U = self._terms, self._terms.settings, self._earned.U
        by_warning = np.clip(self._earned.margins, 0.0, 1.0) * min(U.shape[1] * terms.flat_step, terms.warning)
        radii = np.where(self.may_have_kink, by_warning, settings.reach * terms.warning).min(axis=1)
        is_located = self._has_fallen.sum(axis=0) > _PLANE_ROWS * U.shape[1]
        density = _BLIND_DIRECTIONS if np.any(self.may_have_kink & ~is_located) else _DIRECTIONS
        directions = np.hstack([spread_directions(U.shape[1], density, terms.delta), self._falls()])
        return Frontier(U, radii, directions, terms.obliquity, lambda widths: settings.first_step + widths)

    @cached_property
    def _models(self) -> list[Model]:
        """A second model of each margin. There are none if their kind takes no priors, or has no evidence."""
        if not (self._learners.take_priors and self._learners.have_evidence):
            return []
        U = self._terms.plant.to_unit(self.steps.history.inputs)
        return [map_models.fitted(self._learners, U, margins) for margins in self.steps.models.scaled().T]

    def _confidence(self, surely: bool) -> tuple[float, Array]:
        """The std to keep in the margin models and in each map model. Without the latter, it is that of a step."""
        terms, settings = self._terms, self._terms.settings
        in_map_models = np.where(surely | self.may_have_kink, settings.sure_confidence, 1.0) * terms.z
        return (settings.map_confidence * terms.z if self._models else terms.nu()), in_map_models

    def bounds(self, U: Array, surely: bool) -> Array:
        """The lower confidence bound of each margin, by whichever of the two models puts it lower."""
        stds, map_stds = self._confidence(surely)
        mean, std = self.steps.models.predict(U)
        bounds = np.where(std >= 0, mean - stds * std, -np.inf)
        if not self._models:
            return bounds
        map_mean, map_std = predictions(self._models, U)
        return np.asarray(np.minimum(bounds, map_mean - map_stds * map_std))

    @threads.single_thread
    def evidence(self, X: Array, surely: bool) -> MapEvidence:
        """What the guards need to know of these rows."""
        U = self._terms.plant.to_unit(X)
        nearest = neighbours(self.steps.history, U)
        return MapEvidence(
            X=X,
            within_frontier=self.frontier.contains(U),
            distance=nearest.distance,
            longest_step=self._terms.map_reach,
            is_clear=nearest.is_clear,
            proved=self.steps.slope_bounds.proves(X),
            left=self.bounds(U, surely),
        )

    @threads.single_thread
    def as_terms(self) -> MapTerms:
        """The same as plain arrays and formulas, for the export."""
        history, (stds, map_stds) = self.steps.history, self._confidence(surely=False)
        U, violated = history.plant.to_unit(history.inputs), history.violated_since()
        return MapTerms(
            plant=history.plant,
            directions=self.frontier.directions.T,
            heights=self.frontier.room(np.zeros(U.shape[1])),
            reach=self._terms.map_reach,
            healthy=U[history.healthy],
            violations=U[violated],
            missing=U[~history.healthy & ~violated],
            slopes=self.steps.slope_bounds,
            bounds=[*self.steps.models.bounds(stds), *map(Bound.of, self._models, map_stds)],
        )
