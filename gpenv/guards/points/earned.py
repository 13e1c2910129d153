"""How far beyond each healthy measurement it is safe to go, by its margin and by the errors near it.

Lengths are on the unit box, and margins are shares of the start's.
"""

from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from gpenv.guards.points.margins import MarginModels
from gpenv.guards.points.settings import NOISE_STDS
from gpenv.guards.points.terms import Terms
from gpenv.numerics import SMALL, Array, Indices, Mask
from gpenv.numerics.normal import STD_IN_MEDIANS
from gpenv.plants import stretches
from gpenv.plants.history import History

_REPEAT = 1e-4  # a shorter step repeats a measurement, and says nothing of a slope
_HARMLESS = 0.02  # an error beyond the noise: over a tiny step even this would look steep
_FEWEST = 10  # measurements that a share or a median is taken among, so that two or three decide nothing
_CLIPPED_NOW, _CLIPPED_EVER = 0.2, 0.6  # the share of the distant readings that are flat, or once were
_DISTANT = 0.8  # warnings from the start, beyond which a margin that still reads as there is on a plateau
_SURPRISE = 0.25  # a fall beyond its forecast and the noise, which shows how steep the plant can be
_ONSET = 0.5  # until a margin nearby is under this, a fall has only begun, and may steepen as at a resonance
_ONSET_USED = 0.1  # of the margin, that the unforeseen part of such a fall may cost in a step, if it does not steepen
_MOST_SHORTENING = 5  # of the warning, so that one wild reading does not end all progress


def _slopes(changes: Array, lengths: Array) -> Array:
    """The changes divided by the lengths. A change under 0, or one between repeats, has the slope 0."""
    return np.where(lengths > _REPEAT, np.maximum(changes, 0.0) / np.maximum(lengths, _REPEAT), 0.0)


def _usual_size(errors: Array) -> Array | float:
    """The std of the errors in each column, which unlike a model's noise is not swollen by a few outliers."""
    known = errors[~np.isnan(errors).any(axis=1)]
    return STD_IN_MEDIANS * np.median(abs(known), axis=0) if len(known) >= _FEWEST else np.inf


class Earned:
    """The distances that the healthy measurements of a history vouch for. Each array has a row for each of them.

    A margin m is taken to last for at least m × `warning`. `lengths` says how far each measurement of the history was
    from all before it.
    """

    def __init__(self, history: History, models: MarginModels, lengths: Array, terms: Terms) -> None:
        plant, healthy = history.plant, history.healthy
        self._terms = terms
        self.U = plant.to_unit(history.inputs[healthy])
        self.margins = stretches.whole(plant.limits, models.scaled()[healthy])  # a trace earns by its worst point
        self.chance = NOISE_STDS * models.noise
        """For each limit, a difference that the noise explains."""
        self._lengths = lengths[healthy, None]
        neighbours = min(len(self.U), 2 * len(plant.inputs) + 3)  # itself, one on either side of each input, two more
        _, self._nearby = KDTree(self.U).query(self.U, k=range(1, neighbours + 1))

        # Where the margin is larger than at the start, an error counts as a share of it.
        expected, measured = stretches.whole(plant.limits, np.array([models.scaled_forecasts(), models.scaled()]))
        all_errors = (expected - measured) / np.maximum(np.minimum(expected, measured), 1.0)
        errors = all_errors[healthy]
        self._errors = np.nan_to_num(errors)

        is_surprise = (all_errors > self.chance + _SURPRISE) & (history.labels[:, None] >= 0)
        steepness = _slopes(np.where(is_surprise, all_errors, 0.0), lengths[:, None]).max(axis=0)
        self.warnings: Array = terms.warning / np.clip(terms.warning * steepness, 1.0, _MOST_SHORTENING)
        """For each limit, the `warning`, or a shorter one where the plant has shown itself steeper than that."""
        self._was_broken = np.any(is_surprise & (measured < 0), axis=0)

        self._unseen = np.minimum(self.chance, NOISE_STDS * _usual_size(errors))  # a fall that noise hides
        self.is_flat: Mask = abs(self.margins - 1) <= self._unseen
        """Whether the margin reads as at the start."""

    @cached_property
    def _from_start(self) -> Array:
        """How many warnings each measurement lies from the start."""
        terms = self._terms
        start = terms.plant.to_unit(np.array(terms.plant.safe_start))
        return np.asarray(np.linalg.norm(self.U - start, axis=1) / (terms.warning * terms.obliquity))

    @cached_property
    def is_clipped(self) -> Mask:
        """For each limit, whether its margin reads as at the start in many places that are far from there."""
        distant = self._from_start > 1
        counts = np.maximum(np.cumsum(distant), _FEWEST)
        shares = np.cumsum(self.is_flat & distant[:, None], axis=0) / counts[:, None]
        return np.asarray((shares[-1] > _CLIPPED_NOW) | (shares.max(axis=0) > _CLIPPED_EVER))

    def _on_plateau(self) -> Mask:
        """Whether each margin is on a plateau or at its edge. One that has been larger may just cross the start's."""
        is_capped = self.margins.max(axis=0) < 1 + 2 * self.chance
        shows_plateau = self.is_clipped | (is_capped & (self._from_start[:, None] > _DISTANT))
        return np.asarray((self.is_flat & shows_plateau)[self._nearby].any(axis=1))

    def _lasts(self, errors: Array) -> Array:
        """How far a whole margin lasts, if it goes as fast as the worst of these errors near each measurement grew."""
        slopes = _slopes(errors - self.chance - _HARMLESS, self._lengths)
        return np.asarray(1 / np.maximum(slopes[self._nearby].max(axis=1), SMALL))

    def steps(self) -> Array:
        """How far beyond each measurement the next may lie.

        A shortened warning holds where no model can see a fall coming, and everywhere once one has broken the limit.
        """
        terms, settings = self._terms, self._terms.settings
        by_warning = settings.warning_used * np.where(self._was_broken, self.warnings, terms.warning)

        by_errors = settings.error_used * self._lasts(abs(self._errors))
        onset_steps = np.maximum(_ONSET_USED * self._lasts(self._errors), terms.warning / _MOST_SHORTENING)
        by_onset = np.where(np.all(self.margins[self._nearby] > _ONSET, axis=1), onset_steps, np.inf)

        on_plateau = self._on_plateau()
        flat_steps = np.where(on_plateau, terms.plateau_step, terms.flat_step)
        flat_steps = flat_steps * np.maximum(1 - self._unseen, settings.step_near_limit)
        by_surprises = np.where(self.warnings < terms.warning, settings.error_used * self.warnings, np.inf)
        by_flatness = np.where(self.is_flat | on_plateau, np.minimum(flat_steps, by_surprises), np.inf)

        full_steps = np.minimum(np.min([by_errors, by_onset, by_flatness], axis=0), by_warning)
        steps = np.min(full_steps * np.clip(self.margins, settings.step_near_limit, 1.0), axis=1)
        return np.asarray(steps / terms.care)

    @cached_property
    def _shortfalls(self) -> tuple[Array, Array]:
        """The worst by which a forecast near each measurement was too high, and the same for a unit of its step."""
        excess = np.maximum(self._errors - self.chance, 0.0)
        per_length = np.where(excess > 0, excess / np.maximum(self._lengths, _REPEAT), 0.0)
        return excess[self._nearby].max(axis=1), per_length[self._nearby].max(axis=1)

    def shortfalls(self, rows: Indices, distances: Array) -> Array:
        """How much too high a forecast may be at these distances from the healthy measurements in those rows.

        It may err as those nearby did, and a shorter step than theirs by less.
        """
        worst, per_length = self._shortfalls
        return np.asarray(np.minimum(worst[rows], per_length[rows] * distances[:, None]))

    @cached_property
    def slopes(self) -> Array:
        """The steepest slope from each measurement to one nearby, with a column for each limit.

        A rise past the start's margin counts as a share, being a fall the other way.
        """
        margins = np.minimum(self.margins, 1.0) + np.log(np.maximum(self.margins, 1.0))
        changes = abs(margins[self._nearby] - margins[:, None]) - self.chance
        gaps = np.linalg.norm(self.U[self._nearby] - self.U[:, None], axis=2, keepdims=True)
        return np.asarray(np.maximum(_slopes(changes, gaps).max(axis=1), SMALL))
