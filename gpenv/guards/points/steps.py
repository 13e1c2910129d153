"""What the guards allow the next measurement, after those so far. Lengths are on the unit box."""

from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from gpenv.guards.points.earned import Earned
from gpenv.guards.points.forced import forced_lengths
from gpenv.guards.points.frontier import Frontier, spread_directions
from gpenv.guards.points.margins import MarginModels
from gpenv.guards.points.neighbours import neighbours, towards_violation
from gpenv.guards.points.rules import StepEvidence
from gpenv.guards.points.settings import NOISE_STDS
from gpenv.guards.points.slopes import SlopeBounds
from gpenv.guards.points.terms import Terms
from gpenv.numerics import Array, Indices, Mask, threads
from gpenv.plants.history import History

_DIRECTIONS = 20  # divided by delta: the number in which the frontier is checked
_QUICK_GROWTH, _QUICK_FALL = 2.5, 0.2  # in a hurry: of the width, for as far as the steepest slope costs that margin
_BLOCK = 64  # rows whose distances are taken together
_LEAST_FORECAST_STD = 0.06  # an error below this endangers nothing, however sure the model was


def _step_lengths(U: Array, known: Array) -> Array:
    """How far each point was from all before it. Those of the first rows are `known`."""
    lengths = [known]
    for first in range(len(known), len(U), _BLOCK):
        block = U[first : first + _BLOCK]
        distances = cdist(block, U[: first + len(block)])
        distances[:, first:][np.triu_indices(len(block))] = np.inf  # to itself, and to later ones
        lengths.append(distances.min(axis=1))
    return np.concatenate(lengths)


class Steps:
    """The steps from a history with a healthy measurement. `before` is for an earlier state of it, and saves work."""

    def __init__(self, history: History, models: MarginModels, terms: Terms, before: "Steps | None") -> None:
        self.history, self.models, self.terms = history, models, terms
        plant = self._plant = history.plant
        U = plant.to_unit(history.inputs)
        self.lengths: Array = _step_lengths(U, np.empty(0) if before is None else before.lengths)
        self.earned = Earned(history, models, self.lengths, terms)
        self.radii = self.earned.steps()
        """How far each healthy measurement vouches by itself."""
        self.outwards = self.radii * terms.obliquity
        """The longest step beyond each healthy measurement."""
        misses = np.nan_to_num(abs(U - plant.to_unit(history.asked)))
        self._resolution: Array = np.max(misses, axis=0, initial=0.0, where=misses <= terms.warning / 2)
        """For each input, the most by which the bench has missed a setting. A blunder is left out."""

    def _frontier_around(self, U: Array) -> Frontier:
        """A first step must be long enough for the bench's resolution."""
        terms, settings = self.terms, self.terms.settings
        directions = spread_directions(U.shape[1], _DIRECTIONS, terms.delta)
        first = settings.first_step + 2 * self._resolution @ abs(directions)
        harmless = _QUICK_FALL / self.earned.slopes.max() if settings.is_hurried else 0.0

        def growth(widths: Array) -> Array:
            quick = np.minimum(_QUICK_GROWTH * widths, harmless)
            return np.asarray(first + np.maximum(settings.growth * widths, quick))

        return Frontier(U, self.radii, directions, terms.obliquity, growth)

    @cached_property
    def frontier(self) -> Frontier:
        """Where the next measurement may lie."""
        return self._frontier_around(self.earned.U)

    @cached_property
    def settable_frontier(self) -> Frontier:
        """The `frontier` in the settable inputs alone. It takes points whose other inputs are put at 0."""
        return self._frontier_around(self.earned.U * self._plant.settable)

    def _may_go(self, U: Array) -> Mask:
        """For each point, whether it is within the frontier.

        Inputs that are not settable may leave the frontier by themselves. A point must then be within a step of a
        single measurement, and within the frontier of the settable inputs.
        """
        within, settable = self.frontier.contains(U), self._plant.settable
        if settable.all():
            return within
        is_near = np.any(cdist(U, self.earned.U) <= self.radii, axis=1)
        return np.asarray(within | (is_near & self.settable_frontier.contains(U * settable)))

    @cached_property
    def longest(self) -> Array:
        """The longest step from each measurement. It is shorter near a limit, or where little is earned."""
        settings, healthy = self.terms.settings, self.history.healthy
        steps = self.terms.full_step * np.clip(self.models.measured().min(axis=1), settings.step_near_limit, 1.0)
        steps[healthy] = np.minimum(steps[healthy], settings.reach * self.outwards)
        return np.asarray(steps)

    @cached_property
    def slope_bounds(self) -> SlopeBounds:
        """What the healthy measurements prove by each `max_slope`, allowing for their noise."""
        healthy, models = self.history.healthy, self.models
        least = models.unscaled(models.measured()[healthy] - self.terms.nu() * models.noise)
        return SlopeBounds(self._plant, self.history.inputs[healthy], least)

    def _buffer(self, U: Array, mean: Array, nearest: Indices) -> Array:
        """The margin to keep for noise, for errors near the nearest measurement, and for a bench that misses points."""
        rows = np.cumsum(self.history.healthy)[nearest] - 1
        shortfalls = self.earned.shortfalls(rows, np.linalg.norm(U - self.earned.U[rows], axis=1))
        shortfalls[~self.history.healthy[nearest]] = 0.0
        buffer = self.terms.care * self.terms.settings.buffer * self.models.noise + shortfalls
        for miss in np.diag(self._resolution):
            if miss.any():
                buffer = buffer + abs(self.models.predict(U + miss)[0] - mean)
        return np.asarray(buffer)

    @threads.single_thread
    def evidence(self, X: Array, share_of_risk: float = 1.0, may_close_in: bool = False) -> StepEvidence:
        """What the guards need to know of these rows. Only with `may_close_in` may one lie nearer to a violation."""
        models, terms, U = self.models, self.terms, self._plant.to_unit(X)
        nearest = neighbours(self.history, U, models.stretch)
        nearest_margin = models.measured()[nearest.row]
        mean, std = models.predict(U)
        widened = _widened(std, models.noise, terms)
        bound = np.where(std >= 0, mean - terms.nu(share_of_risk) * widened, -np.inf)
        fall = np.maximum(nearest_margin - self.earned.chance - mean, 0.0)
        doubted_rise = np.clip(mean - nearest_margin - self.earned.chance, 0.0, mean - bound)
        buffer = self._buffer(U, mean, nearest.row)
        evidence = StepEvidence(
            X=X,
            within_frontier=self._may_go(U),
            new_ground=self.frontier.new_ground(U),
            distance=nearest.distance,
            longest_step=self.longest[nearest.row],
            is_clear=nearest.is_clear & (may_close_in or ~towards_violation(self.history, U, terms.warning)),
            proved=self.slope_bounds.proves(X),
            mean=mean,
            std=std,
            noise=np.tile(models.noise, (len(X), 1)),
            bound=bound,
            left=bound - fall - doubted_rise,
            buffer=buffer,
            needed=np.maximum(buffer, terms.settings.kept * np.minimum(nearest_margin, 1.0)),
        )
        if self._plant.grid.any() or not self._plant.settable.all():
            return self._with_forced_steps(evidence, nearest.row, fall)
        return evidence

    def _with_forced_steps(self, evidence: StepEvidence, rows: Indices, fall: Array) -> StepEvidence:
        """A forced step is not refused for its length, and may rest on the warning where a model is unsure."""
        warning = self.terms.warning
        lengths = forced_lengths(self._plant, self.history.inputs[rows], evidence.X, warning)
        is_forced = ~np.isnan(lengths) & self.history.healthy[rows]
        by_warning = self.models.after_fall(rows, np.nan_to_num(lengths) / warning)
        by_warning = np.where(is_forced[:, None], np.minimum(by_warning, evidence.mean - fall), -np.inf)
        return evidence._replace(
            within_frontier=evidence.within_frontier | is_forced,
            longest_step=np.maximum(evidence.longest_step, is_forced * evidence.distance),
            bound=np.maximum(evidence.bound, by_warning),
            left=np.maximum(evidence.left, by_warning),
        )

    def answer_evidence(self, X: Array) -> StepEvidence:
        """Amid the measurements the models may judge an answer alone, unless their forecasts have proved wrong."""
        settings = self.terms.settings
        if self.history.miscalibrated:
            evidence = self.evidence(X, settings.answer_risk)
            return evidence._replace(longest_step=settings.step_near_limit * evidence.longest_step)
        evidence = self.evidence(X, settings.answer_risk, may_close_in=True)
        return evidence._replace(longest_step=np.maximum(evidence.longest_step, self.terms.full_step))


def _widened(std: Array, noise: Array, terms: Terms) -> Array:
    """The std with its part above the noise widened, since that part rests on the hyperparameters."""
    return np.asarray(std + (terms.settings.widening - 1) * np.maximum(std - noise, 0.0))


@threads.single_thread
def forecast(models: MarginModels, terms: Terms, x: Array) -> Array:
    """The mean and the std of each of `plant.margins` at a point, as two rows.

    The std holds all that the guards allow for: the widened std, the noise, and a least error.
    """
    (mean,), (std,) = models.predict(terms.plant.to_unit(x[None]))
    parts = _widened(std, models.noise, terms), models.noise, _LEAST_FORECAST_STD
    spread = np.sqrt(sum(part**2 for part in parts))
    centre, low = models.unscaled(mean), models.unscaled(mean - NOISE_STDS * spread)
    return np.array([centre, (centre - low) / NOISE_STDS])
