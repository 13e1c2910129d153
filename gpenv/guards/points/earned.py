"""How far beyond each healthy measurement it is safe to go, by its margin and by the errors near it.

Lengths are on the unit box, and margins are shares of the start's.
"""

from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from gpenv.guards.points.margins import MarginModels
from gpenv.guards.points.settings import NOISE_STDS
from gpenv.guards.points.terms import Terms
from gpenv.numerics import SMALL, Array, Mask
from gpenv.plants import stretches
from gpenv.plants.history import History

_REPEAT = 1e-4  # a shorter step repeats a measurement, and says nothing of a slope
_HARMLESS = 0.02  # an error beyond the noise: over a tiny step even this would look steep
_FEWEST = 10  # measurements that a share or a median is taken among, so that two or three decide nothing
_CLIPPED_NOW, _CLIPPED_EVER = 0.2, 0.6  # the share of the distant readings that are flat, or once were
_STD_IN_MEDIANS = 1.48  # of the size of a normal error


def _slopes(changes: Array, lengths: Array) -> Array:
    """The changes divided by the lengths. A change under 0, or one between repeats, has the slope 0."""
    return np.where(lengths > _REPEAT, np.maximum(changes, 0.0) / np.maximum(lengths, _REPEAT), 0.0)


def _usual_size(errors: Array) -> Array | float:
    """The std of the errors in each column, which unlike a model's noise is not swollen by a few outliers."""
    known = errors[~np.isnan(errors).any(axis=1)]
    return _STD_IN_MEDIANS * np.median(abs(known), axis=0) if len(known) >= _FEWEST else np.inf


class Earned:
    """The distances that the healthy measurements of a history vouch for. Each array has a row for each of them.

    A margin m is taken to last for at least m × `warning`. `lengths` says how far each measurement of the history was
    from all before it.
    """

    def __init__(self, history: History, models: MarginModels, lengths: Array, terms: Terms) -> None:
        plant, healthy = history.plant, history.healthy
        self._terms = terms
        self.U = plant.to_unit(history.inputs[healthy])
        self.margins = models.scaled()[healthy]
        self.chance = NOISE_STDS * models.noise
        """For each limit, a difference that the noise explains."""
        self._lengths = lengths[healthy, None]
        neighbours = min(len(self.U), 2 * len(plant.inputs) + 3)  # itself, one on either side of each input, two more
        _, self._nearby = KDTree(self.U).query(self.U, k=range(1, neighbours + 1))

        # Where the margin is larger than at the start, an error counts as a share of it.
        expected = models.scaled_forecasts()[healthy]
        errors = (expected - self.margins) / np.maximum(np.minimum(expected, self.margins), 1.0)
        self._errors = np.nan_to_num(errors)

        self._unseen = np.minimum(self.chance, NOISE_STDS * _usual_size(errors))  # a fall that noise hides
        self.is_flat: Mask = abs(self.margins - 1) <= self._unseen
        """Whether the margin reads as at the start. A trace does so only if its worst stretch does."""
        self.is_flat &= stretches.are_worst(plant.limits, plant.margins(history.responses[healthy]))

    @cached_property
    def is_clipped(self) -> Mask:
        """For each limit, whether its margin reads as at the start in many places that are far from there."""
        terms = self._terms
        start = terms.plant.to_unit(np.array(terms.plant.safe_start))
        distant = np.linalg.norm(self.U - start, axis=1) > terms.warning * terms.obliquity
        counts = np.maximum(np.cumsum(distant), _FEWEST)
        shares = np.cumsum(self.is_flat & distant[:, None], axis=0) / counts[:, None]
        return np.asarray((shares[-1] > _CLIPPED_NOW) | (shares.max(axis=0) > _CLIPPED_EVER))

    def steps(self) -> Array:
        """How far beyond each measurement the next may lie."""
        terms, settings = self._terms, self._terms.settings
        by_warning = settings.warning_used * terms.warning

        error_slopes = _slopes(abs(self._errors) - self.chance - _HARMLESS, self._lengths)[self._nearby].max(axis=1)
        by_errors = settings.error_used / np.maximum(error_slopes, SMALL)

        on_plateau = self.is_clipped & self.is_flat[self._nearby].any(axis=1)
        flat_steps = terms.flat_step * np.maximum(1 - self._unseen, settings.step_near_limit)
        by_flatness = np.where(self.is_flat | on_plateau, flat_steps, np.inf)

        full_steps = np.minimum(np.minimum(by_errors, by_flatness), by_warning)
        steps = np.min(full_steps * np.clip(self.margins, settings.step_near_limit, 1.0), axis=1)
        return np.asarray(steps / terms.care)

    @cached_property
    def shortfalls(self) -> Array:
        """The worst by which a forecast near each measurement was too high, with a column for each limit."""
        return np.asarray(np.maximum(self._errors[self._nearby].max(axis=1) - self.chance, 0.0))

    @cached_property
    def slopes(self) -> Array:
        """The steepest slope from each measurement to one nearby, with a column for each limit.

        A rise past the start's margin counts as a share, being a fall the other way.
        """
        margins = np.minimum(self.margins, 1.0) + np.log(np.maximum(self.margins, 1.0))
        changes = abs(margins[self._nearby] - margins[:, None]) - self.chance
        gaps = np.linalg.norm(self.U[self._nearby] - self.U[:, None], axis=2, keepdims=True)
        return np.asarray(np.maximum(_slopes(changes, gaps).max(axis=1), SMALL))
