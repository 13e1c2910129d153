"""How far, and for how long, the inputs have been away from the safe start. It needs no model of the plant."""

from typing import NamedTuple, Self

import numpy as np

import gpenv
from gpenv.numerics import Array, Mask, recursions

TIME_CONSTANTS = np.array([1e-3, 8, 32, 128, 512])  # samples
_GROWTH = 0.6  # of what has been seen, in one plan
_FIRST_STEP, _LEAST_STEP, _LONGEST_STEP = 0.02, 0.05, 0.15  # of the range
_BACK_OFF = 0.9


class Exposure(NamedTuple):
    """Low-passes of each input's distance above the start and below it, and of their mean, as shares of the range."""

    start: Array
    width: Array
    state: recursions.Complex

    @classmethod
    def none(cls, plant: gpenv.Plant) -> Self:
        signals = 2 * len(plant.inputs) + 1
        return cls(np.array(plant.safe_start), plant.high - plant.low, np.zeros(signals * len(TIME_CONSTANTS), complex))

    def momentary(self, actions: Array) -> Array:
        away = (actions - self.start) / self.width
        return np.concatenate([away, -away, abs(away).mean(axis=-1, keepdims=True)], axis=-1).clip(min=0.0)

    def run(self, actions: Array) -> tuple[Array, Self]:
        """Its values at each row, and itself after them."""
        signals = self.momentary(actions)
        sources, state = np.arange(len(self.state)) // len(TIME_CONSTANTS), self.state.copy()
        poles = np.resize(np.exp(-1 / TIME_CONSTANTS), len(state)).astype(complex)
        values = recursions.low_passes(signals, sources, poles, state, np.arange(len(actions)))
        return np.asarray(values.real, float), self._replace(state=state)


class Envelope(NamedTuple):
    """The most of each exposure that has been played, and the most that the next plan may have."""

    played: Array
    allowed: Array

    @classmethod
    def of(cls, exposures: Array, measured: Mask, failed: Mask, lag: int) -> Self:
        """A row counts once its effect has had `lag` samples to show. A failure caps what was at its highest then."""
        measured, caps = measured & ~failed, np.full(exposures.shape[1], np.inf)
        for row in np.flatnonzero(np.diff(failed, prepend=False) & failed):
            novelty = exposures[row] / exposures[:row].max(axis=0, initial=_FIRST_STEP / 4)
            blamed = (novelty >= min(_BACK_OFF, novelty.max())) & (exposures[row] > _FIRST_STEP / 4)
            caps[blamed] = np.minimum(caps, _BACK_OFF * exposures[row])[blamed]
        played = exposures[measured].max(axis=0, initial=0.0)
        shown = exposures[: max(len(exposures) - lag, 0)][measured[lag:]].max(axis=0, initial=0.0)
        least = _LEAST_STEP if played.max() > _FIRST_STEP / 2 else _FIRST_STEP
        return cls(played, np.minimum(shown + np.clip(_GROWTH * shown, least, _LONGEST_STEP), caps))
