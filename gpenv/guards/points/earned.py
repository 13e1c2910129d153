"""How far beyond each healthy measurement it is safe to go, by its margin and by the slopes and errors near it.

Lengths are on the unit box, and margins are shares of the start's.
"""

from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from gpenv.guards.guard import DEFAULT_WARNING
from gpenv.guards.learners import sample
from gpenv.guards.points.margins import MarginModels
from gpenv.guards.points.settings import Settings
from gpenv.numerics import Array, Mask
from gpenv.plants.history import History

_REPEAT = 1e-4  # a shorter step repeats a measurement, and says nothing of a slope
_ERROR_IN_NOISE, _SHORTFALL_IN_NOISE = 3, 2  # standard deviations of the noise that are no fault of the model's
_FEWEST = 10  # measurements that a share or a median is taken among, so that two or three decide nothing
_STD_IN_MEDIANS = 1.48  # of the size of a normal error
_PLANES, _PLANE_ROWS = 40, 4  # the most local planes for a limit, and the measurements in one for each input
_TINY = 1e-12


def _slopes(changes: Array, lengths: Array) -> Array:
    """The changes divided by the lengths. A change under 0, or one between repeats, has the slope 0."""
    return np.where(lengths > _REPEAT, np.maximum(changes, 0.0) / np.maximum(lengths, _REPEAT), 0.0)


def _downhill(U: Array, margins: Array) -> Array:
    """The direction of steepest descent of the plane that fits these margins best."""
    return np.asarray(-np.linalg.lstsq(U - U.mean(axis=0), margins)[0])


def _usual_size(errors: Array) -> Array | float:
    """The std of the errors in each column, which unlike a model's noise is not swollen by a few outliers."""
    known = errors[~np.isnan(errors).any(axis=1)]
    return _STD_IN_MEDIANS * np.median(abs(known), axis=0) if len(known) >= _FEWEST else np.inf


class Earned:
    """The distances that the healthy measurements of a history vouch for. Each array has a row for each of them.

    A margin m is taken to last for at least m × `warning`. `lengths` says how far each measurement of the history was
    from all before it.
    """

    def __init__(self, history: History, models: MarginModels, lengths: Array, settings: Settings, warning: float):
        plant, healthy = history.plant, history.healthy
        self._settings, self._warning = settings, warning
        self._inputs = len(plant.inputs)
        self.U = plant.to_unit(history.inputs[healthy])
        self._margins = models.scaled()[healthy]
        self._noise = models.noise
        self._lengths = lengths[healthy, None]
        neighbours = min(len(self.U), 2 * self._inputs + 3)  # itself, one on either side along each input, and two more
        _, self._nearby = KDTree(self.U).query(self.U, k=range(1, neighbours + 1))

        # Where the margin is larger than at the start, an error counts as a share of it.
        expected = models.scaled_forecasts()[healthy]
        errors = (expected - self._margins) / np.maximum(np.minimum(expected, self._margins), 1.0)
        self._errors = np.nan_to_num(errors)

        self._unseen = settings.flat_in_noise * np.minimum(self._noise, _usual_size(errors))  # a fall that noise hides
        self._is_flat = abs(self._margins - 1) <= self._unseen
        self._has_fallen = self._margins < settings.fallen - _ERROR_IN_NOISE * self._noise
        self._is_clipped = self._clipped(plant.to_unit(np.array(plant.safe_start)))
        self._flat_step = settings.flat_step * max(warning / DEFAULT_WARNING, 1.0)

    def _clipped(self, start: Array) -> Mask:
        """For each limit, whether its margin reads as at the start in many places that are far from there."""
        distant = np.linalg.norm(self.U - start, axis=1) > self._warning * self._settings.oblique_factor(self._inputs)
        counts = np.maximum(np.cumsum(distant), _FEWEST)
        shares = np.cumsum(self._is_flat & distant[:, None], axis=0) / counts[:, None]
        now, ever = self._settings.clipped_shares
        return np.asarray((shares[-1] > now) | (shares.max(axis=0) > ever))

    def steps(self) -> Array:
        """How far beyond each measurement the next may lie."""
        settings = self._settings
        by_warning = settings.warning_used * self._warning

        harmful = abs(self._errors) - _ERROR_IN_NOISE * self._noise - settings.harmless_error
        error_slopes = _slopes(harmful, self._lengths)[self._nearby].max(axis=1)
        by_errors = settings.error_used / np.maximum(error_slopes, _TINY)

        on_plateau = self._is_clipped & self._is_flat[self._nearby].any(axis=1)
        flat_steps = self._flat_step * np.maximum(1 - self._unseen, settings.step_near_limit)
        by_flatness = np.where(self._is_flat | on_plateau, flat_steps, np.inf)

        full_steps = np.minimum(np.minimum(by_errors, by_flatness), by_warning)
        return np.asarray(np.min(full_steps * np.clip(self._margins, settings.step_near_limit, 1.0), axis=1))

    @cached_property
    def shortfalls(self) -> Array:
        """The worst by which a forecast near each measurement was too high, with a column for each limit."""
        return np.asarray(np.maximum(self._errors[self._nearby].max(axis=1) - _SHORTFALL_IN_NOISE * self._noise, 0.0))

    def _slopes_of(self, margins: Array) -> Array:
        """The steepest slope from each measurement to one nearby, with a column for each limit."""
        changes = abs(margins[self._nearby] - margins[:, None]) - _ERROR_IN_NOISE * self._noise
        gaps = np.linalg.norm(self.U[self._nearby] - self.U[:, None], axis=2, keepdims=True)
        return np.asarray(np.maximum(_slopes(changes, gaps).max(axis=1), _TINY))

    @cached_property
    def _seen_slopes(self) -> Array:
        return self._slopes_of(np.clip(self._margins, 0.0, 1.0))

    @property
    def steepest_slope(self) -> float:
        """The steepest slope of any margin. A rise past the start's counts as a share, being a fall the other way."""
        rise = np.log(np.maximum(self._margins, 1.0))
        return float(self._slopes_of(np.minimum(self._margins, 1.0) + rise).max())

    @cached_property
    def may_have_kink(self) -> Mask:
        """For each limit, whether it is clipped, and has not been seen to leave its plateau gently."""
        at_edge = np.max(self._seen_slopes, axis=0, initial=0.0, where=self._is_flat)
        length = max(self._warning, DEFAULT_WARNING)  # a shorter warning must not make a slope look gentler
        is_gentle = self._has_fallen.any(axis=0) & (at_edge * length < self._settings.gentle)
        return np.asarray(self._is_clipped & ~is_gentle)

    def radii(self) -> Array:
        """How far beyond each measurement the map may go: about as far as its margin lasts at the slopes nearby."""
        settings, warning, left = self._settings, self._warning, np.clip(self._margins, 0.0, 1.0)
        least, most = settings.map_radii
        lasts = settings.map_used * left / self._seen_slopes[self._nearby].max(axis=1)
        by_slopes = np.clip(lasts, least * warning, most * warning)
        by_warning = left * min(self._inputs * self._flat_step, warning)  # a plateau has no slope to go by
        return np.asarray(np.where(self.may_have_kink, by_warning, by_slopes).min(axis=1))

    def falls(self) -> Array:
        """The directions in which margins were seen to fall, as columns: on the whole, and around single points."""
        slopes = []
        for margins, fallen in zip(self._margins.T, self._has_fallen.T, strict=True):
            U, margins = self.U[fallen], margins[fallen]
            if len(U) > self._inputs:
                slopes.append(_downhill(U, margins))
            if len(U) > _PLANE_ROWS * self._inputs:
                groups = KDTree(U).query(U[sample(len(U), _PLANES)], _PLANE_ROWS * self._inputs)[1]
                slopes += [_downhill(U[rows], margins[rows]) for rows in groups]
        vectors = np.reshape(slopes, (-1, self._inputs)).T
        return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=0), _TINY))
