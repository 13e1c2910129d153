"""How far, and for how long, the inputs have been away from the safe start. It needs no model of the plant."""

from typing import NamedTuple, Self

import numpy as np

from gpenv.guards.paths.settings import PathSettings
from gpenv.numerics import Array, Mask, recursions
from gpenv.plants.plant import Plant

TIME_CONSTANTS = np.array([1e-3, 8, 32, 128, 512])  # samples; the first passes a signal through
_SUSTAINED = 2  # the index of the time constant over which a distance counts as sustained
_POLES = np.exp(-1 / TIME_CONSTANTS)


class Exposure(NamedTuple):
    """Low-passes of each input's distance above the start and below it, and of their mean, as shares of the range."""

    start: Array
    width: Array
    state: Array  # a row for each distance, and a column for each time constant

    @classmethod
    def none(cls, plant: Plant) -> Self:
        """The exposure of a plant that has always been at the safe start."""
        signals = 2 * len(plant.inputs) + 1
        return cls(np.array(plant.safe_start), plant.high - plant.low, np.zeros((signals, len(TIME_CONSTANTS))))

    def momentary(self, actions: Array) -> Array:
        """The distances at each row, before they are low-passed."""
        away = (actions - self.start) / self.width
        return np.concatenate([away, -away, abs(away).mean(axis=-1, keepdims=True)], axis=-1).clip(min=0.0)

    def run(self, actions: Array) -> tuple[Array, Self]:
        """The low-passed distances at each of these actions, and the exposure after the last."""
        state = self.state.copy()
        values = recursions.exposures((actions - self.start) / self.width, _POLES, state)
        return values, type(self)(self.start, self.width, state)


class Envelope(NamedTuple):
    """Bounds on each exposure."""

    played: Array  # the most so far
    grown: Array  # the most that the measurements support for the next plan
    caps: Array  # what failures have left

    @property
    def sustained(self) -> Array:
        """The farthest that the inputs have stayed for some dozens of samples, in each direction."""
        return self.played[_SUSTAINED :: len(TIME_CONSTANTS)]

    @property
    def momentary_played(self) -> Array:
        """The farthest that the inputs have been in each direction, however briefly."""
        return self.played[:: len(TIME_CONSTANTS)]

    @property
    def momentary_bounds(self) -> Array:
        """The farthest that the inputs may go in each direction, however briefly."""
        return np.asarray(np.minimum(self.grown, self.caps)[:: len(TIME_CONSTANTS)])

    def box(self, plant: Plant) -> tuple[Array, Array]:
        """The lowest and the highest that each input may be, however briefly."""
        above, below = self.momentary_bounds[:-1].reshape(2, -1) * (plant.high - plant.low)
        return np.maximum(plant.safe_start - below, plant.low), np.minimum(plant.safe_start + above, plant.high)

    @classmethod
    def open(cls, size: int) -> Self:
        """An envelope that bounds nothing."""
        return cls(np.ones(size), np.ones(size), np.full(size, np.inf))

    @classmethod
    def of(
        cls, exposures: Array, measured: Mask, failed: Mask, lag: int, warning: float, settings: PathSettings
    ) -> Self:
        """The envelope of a history's exposures. A row counts once its effect has had `lag` samples to show."""
        measured = measured & ~failed
        played = exposures[measured].max(axis=0, initial=0.0)
        old_enough = exposures[: max(len(exposures) - lag, 0)]
        shown = old_enough[measured[lag:]].max(axis=0, initial=0.0)
        most = settings.most_growth * warning
        first = min(settings.first_growth, most)
        has_moved = played.max() > first / 2
        least = settings.least_growth if has_moved else first
        growth = np.minimum(np.maximum(settings.envelope_growth * shown, least), most)
        return cls(played, shown + growth, _caps(exposures, failed, settings))


def _caps(exposures: Array, failed: Mask, settings: PathSettings) -> Array:
    """A failure caps the exposures that were at their highest when it began, or else the one nearest to that."""
    caps = np.full(exposures.shape[1], np.inf)
    negligible = settings.first_growth / 4
    begins_failure = np.diff(failed, prepend=False) & failed
    for row in np.flatnonzero(begins_failure):
        novelty = exposures[row] / exposures[:row].max(axis=0, initial=negligible)
        blamed = (novelty >= min(settings.back_off, novelty.max())) & (exposures[row] > negligible)
        caps[blamed] = np.minimum(caps, settings.back_off * exposures[row])[blamed]
    return caps
