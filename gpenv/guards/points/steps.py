"""From what the measurements have earned to how far the next may go, and the map. Lengths are on the unit box."""

from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from gpenv.guards.points.earned import Earned
from gpenv.guards.points.frontier import Frontier, spread_directions
from gpenv.guards.points.margins import MarginModels
from gpenv.guards.points.settings import Settings
from gpenv.numerics import Array, Mask
from gpenv.plants.history import History

_LEAST_DELTA = 1e-3  # that adds directions


def step_lengths(U: Array, known: Array) -> Array:
    """How far each point was from all before it. Those of the first rows are `known`."""
    later = [np.linalg.norm(U[:row] - U[row], axis=1).min(initial=np.inf) for row in range(len(known), len(U))]
    return np.append(known, later)


class Steps:
    """The frontiers of a history with a healthy measurement. `before` is for an earlier state of it, and saves work."""

    def __init__(
        self, history: History, models: MarginModels, settings: Settings, warning: float, delta: float,
        before: "Steps | None",
    ) -> None:  # fmt: skip
        plant, self._settings, self._delta = history.plant, settings, delta
        self._inputs, self._settable = len(plant.inputs), plant.settable
        self._oblique_factor = settings.oblique_factor(self._inputs)
        U = plant.to_unit(history.inputs)
        self.lengths: Array = step_lengths(U, np.empty(0) if before is None else before.lengths)
        self.earned = Earned(history, models, self.lengths, settings, warning)
        self.radii = self.earned.steps() / settings.care(delta)
        """How far each healthy measurement vouches by itself."""
        self.outwards = self.radii * self._oblique_factor
        """The longest step beyond each healthy measurement."""
        misses = np.nan_to_num(abs(U - plant.to_unit(history.asked)))
        self.resolution: Array = np.max(misses, axis=0, initial=0.0, where=misses <= warning / 2)
        """For each input, the most by which the bench has missed a setting. A blunder is left out."""

    def _spread(self, count: float) -> Array:
        return spread_directions(self._inputs, round(count / max(self._delta, _LEAST_DELTA)))

    def _factors(self, directions: Array) -> Array:
        """The factor by which a step may be longer in each direction."""
        is_along_input = abs(directions).max(axis=0) == 1
        along_input = min(self._oblique_factor, self._settings.most_along_input)
        return np.where(is_along_input, along_input, self._oblique_factor)

    def _step_frontier(self, U: Array) -> Frontier:
        """The frontier of steps around these points. A first step must be long enough for the bench's resolution."""
        settings, directions = self._settings, self._spread(self._settings.directions)
        first = settings.first_step + 2 * self.resolution @ abs(directions)
        harmless = settings.quick_fall / self.earned.steepest_slope

        def growth(widths: Array) -> Array:
            quick = np.minimum(settings.quick_growth * widths, harmless)
            return np.asarray(first + np.maximum(settings.growth * widths, quick))

        return Frontier(U, self.radii, directions, self._factors(directions), growth)

    @cached_property
    def frontier(self) -> Frontier:
        """Where the next measurement may lie."""
        return self._step_frontier(self.earned.U)

    @cached_property
    def settable_frontier(self) -> Frontier:
        """The `frontier` in the settable inputs alone. It takes points whose other inputs are put at 0."""
        return self.frontier if self._settable.all() else self._step_frontier(self.earned.U * self._settable)

    def may_go(self, U: Array) -> Mask:
        """For each point, whether it is within the frontier.

        Inputs that are not settable may leave the frontier by themselves. A point must then be within a step of a
        single measurement, and within the frontier of the settable inputs.
        """
        within = self.frontier.contains(U)
        if self._settable.all():
            return within
        is_near = np.any(cdist(U, self.earned.U) <= self.radii, axis=1)
        return np.asarray(within | (is_near & self.settable_frontier.contains(U * self._settable)))

    @cached_property
    def map_frontier(self) -> Frontier:
        """Where a point may be called safe."""
        settings = self._settings
        directions = np.hstack([self._spread(settings.map_directions), self.earned.falls()])

        def growth(widths: Array) -> Array:
            return settings.first_step + settings.map_growth * widths

        return Frontier(self.earned.U, self.earned.radii(), directions, self._factors(directions), growth)
